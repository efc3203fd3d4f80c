//! `lead`: orders research and then a change, and takes the change through review until it lands.
//!
//! A rejected change goes back to its coder. If the verifier disputes the finding, that goes back to the researcher.
//! `revisions` in its `config` limits how often either is sent back. The default is 3.

mod ticket;

use remit_sdk::{Brief, Failure, Offer, Role, Value};

struct Lead;
remit_sdk::export!(Lead);

impl Role for Lead {
    fn bid(brief: &Brief) -> Result<Offer, String> {
        ticket::bid(brief)
    }

    fn work(brief: &Brief) -> Result<Value, Failure> {
        ticket::work(brief, |_| Ok(None))
    }
}
