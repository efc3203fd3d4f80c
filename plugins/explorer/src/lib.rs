//! `explorer`: a `researcher` that can also use the web pages and MCP tools in its grant.

use remit_sdk::{Brief, Conversation, Failure, Role, Value, toolkit};

struct Explorer;
remit_sdk::export!(Explorer);

impl Role for Explorer {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        Conversation::new(brief, include_str!("../../researcher/prompt.md"))
            .with(toolkit::read())
            .with(toolkit::fetch())
            .with(toolkit::mcp())
            .with_mail()
            .run()
    }
}
