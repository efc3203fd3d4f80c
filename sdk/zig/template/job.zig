//! A role for a job of your own. job.zig has the types of its input and output.

const remit = @import("remit");
const job = @import("job.zig");

pub fn work(brief: remit.Brief) !job.Output {
    const input = try remit.json.to(job.Input, brief.input);
    _ = input;
    // Do the work here, and return its output in place of the sample.
    return job.sampleOutput(remit.arena);
}
