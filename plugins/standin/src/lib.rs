//! `standin`: holds a seat in which no work is to be done. It imports no tool.
//!
//! If its `config` has an `output`, it delivers that, with the draft that it was handed. If not, it declines every task.

use remit_sdk::{Brief, Failure, Offer, Role, Value};

struct StandIn;
remit_sdk::export!(StandIn);

impl Role for StandIn {
    fn bid(brief: &Brief) -> Result<Offer, String> {
        if brief.config["output"].is_object() {
            Ok(brief.offer(0.0, 1.0))
        } else {
            Err("it only holds the seat".into())
        }
    }

    fn work(brief: &Brief) -> Result<Value, Failure> {
        let mut output = brief.config["output"].clone();
        output["ticket_id"] = brief.ticket_id().into();
        Ok(output)
    }
}
