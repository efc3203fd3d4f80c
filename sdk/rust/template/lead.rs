//! A lead: has the ticket researched, coded, reviewed and landed.

use remit_sdk::{Brief, Failure, Order, Role, Settled, Shepherd, Value, delegate, parse, report_of};

struct Lead;
remit_sdk::export!(Lead);

impl Role for Lead {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        let finding = parse(&report_of(&delegate::assign(&Order::new("research", &brief.goal))?)?.output);
        let mut shepherd = Shepherd::new("review", 3);
        shepherd.follow(&delegate::assign(&Order::new("code", &brief.goal).input(&finding))?, "code");
        match shepherd.settle() {
            Some(Settled::Landed { output, .. }) => Ok(output),
            Some(Settled::Failed { failure, .. }) => Err(failure),
            _ => Err(Failure::Failed("the verifier disputes the finding".into())),
        }
    }
}
