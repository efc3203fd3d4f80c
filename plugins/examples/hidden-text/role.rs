//! A verifier that rejects text which a person reading the diff would not see, or would see in another order.

use remit_sdk::{Brief, Failure, Role, Value, eval};

struct HiddenText;
remit_sdk::export!(HiddenText);

/// Zero-width spaces, direction overrides, and the tag characters that can carry a prompt.
fn is_hidden(c: char) -> bool {
    matches!(c, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
}

impl Role for HiddenText {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        let diff = eval::diff()?;
        let mut file = "";
        let mut problems = Vec::new();
        for line in diff.lines() {
            file = line.strip_prefix("+++ b/").unwrap_or(file);
            let hidden = line.strip_prefix('+').and_then(|added| added.chars().find(|c| is_hidden(*c)));
            if let Some(c) = hidden {
                problems.push(format!("{file} gains the hidden character U+{:04X}", u32::from(c)));
            }
        }
        problems.dedup();
        problems.extend(eval::run_checks()?.iter().filter_map(|check| brief.fault_in(check)));
        Ok(match problems.is_empty() {
            true => brief.approve("all that it adds can be seen, and the checks hold")?,
            false => brief.reject("acceptance", &problems.join("; "), "each is gone, or written as an escape")?,
        })
    }
}
