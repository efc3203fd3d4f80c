//! `lead`: has a ticket researched, coded, reviewed and landed, and sends back what is refused.
//!
//! Its `config` may set `revisions`: how often one change is sent back (3).

use remit_sdk::{
    Brief, Failure, Fields, Offer, Order, Role, Settled, Shepherd, Value, delegate, json, parse, report_of,
};

const RESEARCH: &str = "research";
const CODE: &str = "code";
const REVIEW: &str = "review";

struct Lead;
remit_sdk::export!(Lead);

impl Role for Lead {
    fn bid(brief: &Brief) -> Result<Offer, String> {
        if brief.is_ruling() { Err("it can't weigh a question".into()) } else { Ok(brief.offer(0.0, 0.9)) }
    }

    fn work(brief: &Brief) -> Result<Value, Failure> {
        let revisions = brief.config["revisions"].as_u64().unwrap_or(3) as u32;
        let has_researcher = parse(&delegate::jobs()).get(RESEARCH).is_some();
        let mut research = has_researcher.then(|| delegate::assign(&Order::new(RESEARCH, &brief.goal))).transpose()?;
        let mut rounds = 0;
        loop {
            let finding =
                research.as_deref().map_or(Ok(json!({})), |task| report_of(task).map(|found| parse(&found.output)))?;
            let mut shepherd = Shepherd::new(REVIEW, revisions);
            shepherd.follow(&delegate::assign(&Order::new(CODE, &brief.goal).input(&finding))?, CODE);
            match (shepherd.settle(), &research) {
                (Some(Settled::Landed { output, .. }), _) => return Ok(output),
                (Some(Settled::Disputed { owner_job, rejection, .. }), Some(task))
                    if owner_job == RESEARCH && rounds < revisions =>
                {
                    let (fault, remedy) = (rejection.text("failing_check"), rejection.text("what_would_settle_it"));
                    research = Some(delegate::revise(
                        task,
                        &format!("A change built on this finding was rejected: {fault}. To settle it: {remedy}"),
                    )?);
                    rounds += 1;
                }
                (Some(Settled::Disputed { rejection, .. }), _) => {
                    return Err(Failure::Failed(format!(
                        "the change was rejected: {}",
                        rejection.text("failing_check")
                    )));
                }
                (Some(Settled::Failed { failure, .. }), _) => return Err(failure),
                _ => return Err(Failure::Failed("no change came back".into())),
            }
        }
    }
}
