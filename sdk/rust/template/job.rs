//! A role for a job of your own. `job.rs` has the types of its input and output.

mod job;

use remit_sdk::{Brief, Failure, Role, Value, serde_json};

struct Worker;
remit_sdk::export!(Worker);

impl Role for Worker {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        let input = serde_json::from_value(brief.input.clone()).map_err(failed)?;
        serde_json::to_value(run(input)?).map_err(failed)
    }
}

fn run(_input: job::Input) -> Result<job::Output, Failure> {
    // Do the work here, and return its output in place of the sample.
    job::sample_output().map_err(failed)
}

fn failed(error: serde_json::Error) -> Failure {
    Failure::Failed(error.to_string())
}
