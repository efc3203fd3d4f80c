//! Learns from a server's errors what it won't take, and changes later requests to suit it.

use std::collections::BTreeSet;

use super::error::OptionalField;
use super::ordered::{Fields, Ordered};
use super::{ErrorClass, ModelError};

/// The fields in which a request can cap its reply.
pub const CAP_FIELDS: [&str; 3] = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
/// A context with less room than this for a reply counts as full.
const LEAST_CAP: u64 = 1000;

#[derive(Clone, Default, PartialEq)]
pub struct Quirks {
    unwanted: BTreeSet<OptionalField>,
    /// Whether it refuses `cache_control` on a part of a message too, and not only on the request.
    refuses_cache_marks: bool,
    /// The last cap that had to be lowered, and the estimate of that request's input. A longer input has no more room.
    lowered: Option<(u64, u64)>,
}

fn cap_of(request: &Fields) -> Option<u64> {
    CAP_FIELDS.iter().filter_map(|field| request.get(*field)?.as_u64()).min()
}

/// Lowers a request's cap on its reply, if it is above `most`.
pub fn limit_cap(request: &mut Fields, most: u64) {
    let cap = cap_of(request).map_or(most, |own| own.min(most));
    for (_, value) in request.iter_mut().filter(|(field, _)| CAP_FIELDS.contains(&field.as_str())) {
        *value = Ordered::Other(cap.into());
    }
    // Anthropic refuses a budget for thinking that leaves no room for the answer.
    if let Some(Ordered::Object(thinking)) = request.get_mut("thinking")
        && let Some(budget) = thinking.get_mut("budget_tokens").filter(|budget| budget.as_u64() >= Some(cap))
    {
        *budget = Ordered::Other((cap * 3 / 4).into());
    }
}

/// Removes `cache_control` from a request's system prompt, tools and messages, and from the parts of those.
fn remove_cache_marks(fields: &mut Fields) {
    fields.shift_remove(OptionalField::CacheControl.name());
    for key in ["system", "tools", "messages", "content"] {
        let Some(Ordered::List(items)) = fields.get_mut(key) else { continue };
        for item in items {
            if let Ordered::Object(inner) = item {
                remove_cache_marks(inner);
            }
        }
    }
}

impl Quirks {
    /// Changes a request, whose input is about `input` tokens, to suit all that is known.
    pub fn apply(&self, request: &mut Fields, input: u64) {
        for field in &self.unwanted {
            let removed = request.shift_remove(field.name());
            if let Some(cap) = removed.filter(|_| *field == OptionalField::MaxTokens) {
                request.entry("max_completion_tokens".into()).or_insert(cap);
            }
        }
        if self.refuses_cache_marks {
            remove_cache_marks(request);
        }
        if let Some((cap, _)) = self.lowered.filter(|(_, lowered_at)| input >= *lowered_at) {
            limit_cap(request, cap);
        }
    }

    /// Takes note of the error that a request got. Returns whether [`Self::apply`] would now change that request.
    pub fn learn(&mut self, error: &ModelError, request: &Fields, input: u64) -> bool {
        if let ErrorClass::UnwantedField(field) = error.class
            && request.contains_key(field.name())
        {
            self.unwanted.insert(field);
            return true;
        }
        if error.class == ErrorClass::UnwantedField(OptionalField::CacheControl) && !self.refuses_cache_marks {
            self.refuses_cache_marks = true;
            return true;
        }
        let Some(cap) = cap_of(request).filter(|cap| error.blames_cap(*cap) && cap / 2 >= LEAST_CAP) else {
            return false;
        };
        self.lowered = Some((cap / 2, input));
        true
    }

    /// Says in plain words what has been learnt.
    pub fn describe(&self) -> Vec<String> {
        let unwanted = self.unwanted.iter().map(|field| match field {
            OptionalField::MaxTokens => "it refuses `max_tokens`, so Remit sends `max_completion_tokens`".to_owned(),
            other => format!("it refuses the field `{}`, so Remit leaves that out", other.name()),
        });
        let lowered = self.lowered.map(|(cap, _)| {
            format!("it has no room for a reply of `max-output` tokens, so Remit asks for at most {cap}")
        });
        unwanted.chain(lowered).collect()
    }
}
