//! The work of `lead` and `coordinator`.

use remit_sdk::{Brief, Failure, Fields, Offer, Order, Settled, Shepherd, Value, delegate, json, parse, report_of};

const RESEARCH: &str = "research";
const CODE: &str = "code";
const REVIEW: &str = "review";

pub fn bid(brief: &Brief) -> Result<Offer, String> {
    if brief.is_ruling() { Err("it can't weigh a question".into()) } else { Ok(brief.offer(0.0, 0.9)) }
}

/// Takes a ticket from research to landing.
///
/// `vet` sees each finding before code is ordered on it. If it returns a note, the finding goes back with that note.
pub fn work(brief: &Brief, vet: impl Fn(&Value) -> Result<Option<String>, Failure>) -> Result<Value, Failure> {
    let max_revisions = brief.config["revisions"].as_u64().unwrap_or(3) as u32;
    let has_researcher = parse(&delegate::jobs()).get(RESEARCH).is_some();
    let mut research = if has_researcher { Some(delegate::assign(&Order::new(RESEARCH, &brief.goal))?) } else { None };
    let mut research_revisions = 0;
    loop {
        let mut finding = json!({});
        if let Some(task) = &research {
            finding = parse(&report_of(task)?.output);
            if let Some(note) = vet(&finding)? {
                research = Some(delegate::revise(task, &note)?);
                continue;
            }
        }
        let change = delegate::assign(&Order::new(CODE, &brief.goal).input(&finding))?;
        let mut shepherd = Shepherd::new(REVIEW, max_revisions);
        shepherd.follow(&change, CODE);
        let (owner_job, rejection) = match shepherd.settle() {
            Some(Settled::Landed { output, .. }) => return Ok(output),
            Some(Settled::Failed { failure, .. }) => return Err(failure),
            Some(Settled::Disputed { owner_job, rejection, .. }) => (owner_job, rejection),
            _ => return Err(Failure::Failed("no change came back".into())),
        };

        let problem = rejection.text("failing_check");
        let may_revise_finding = owner_job == RESEARCH && research_revisions < max_revisions;
        let Some(task) = research.filter(|_| may_revise_finding) else {
            return Err(Failure::Failed(format!("the change was rejected: {problem}")));
        };
        let remedy = rejection.text("what_would_settle_it");
        let note = format!("A change built on this finding was rejected: {problem}. To settle it: {remedy}");
        research = Some(delegate::revise(&task, &note)?);
        research_revisions += 1;
    }
}
