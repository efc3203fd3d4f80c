//! A lead: orders research and then a change, and takes the change through review until it lands.

use remit_sdk::{Brief, Failure, Order, Role, Settled, Shepherd, Value, delegate, parse, report_of};

struct Lead;
remit_sdk::export!(Lead);

impl Role for Lead {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        let research = delegate::assign(&Order::new("research", &brief.goal))?;
        let finding = parse(&report_of(&research)?.output);
        let change = delegate::assign(&Order::new("code", &brief.goal).input(&finding))?;

        // The shepherd orders reviews, sends the change back at most 3 times, and asks for it to land.
        let mut shepherd = Shepherd::new("review", 3);
        shepherd.follow(&change, "code");
        match shepherd.settle() {
            Some(Settled::Landed { output, .. }) => Ok(output),
            Some(Settled::Failed { failure, .. }) => Err(failure),
            _ => Err(Failure::Failed("the verifier disputes the finding".into())),
        }
    }
}
