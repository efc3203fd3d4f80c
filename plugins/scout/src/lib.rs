//! `scout`: a researcher that uses no model. For a ticket, it ranks suspect lines. For items, it quotes passages.

mod passages;
mod source;
mod suspects;

use remit_sdk::{Brief, Failure, Offer, Role, Value};

struct Scout;
remit_sdk::export!(Scout);

impl Role for Scout {
    fn bid(brief: &Brief) -> Result<Offer, String> {
        if brief.is_ruling() { Err("it can't weigh a question".into()) } else { Ok(brief.offer(0.0, 0.4)) }
    }

    fn work(brief: &Brief) -> Result<Value, Failure> {
        if brief.items.is_empty() { suspects::find(brief) } else { passages::quote(brief) }
    }
}
