//! Puppets: real components that follow a script from their order's input or their role's `config`.
//!
//! A script is a list of steps such as `["read", "a.txt"]`. `$name.field` in a string stands for a value:
//! `$brief`, `$it` in a loop, or one that `let` kept. A refusal is a value too, and stops nothing.

mod mischief;
pub mod tools;

use remit_sdk::{Brief, Failure, Fields, Offer, Value, json, parse, task};

/// Runs a step if it knows its name.
pub type Tool = fn(&str, &[Value]) -> Option<Value>;

/// Exports a puppet that imports only these tools.
#[macro_export]
macro_rules! puppet {
    ($($tool:ident),*) => {
        struct Puppet;
        remit_sdk::export!(Puppet);

        impl remit_sdk::Role for Puppet {
            fn bid(brief: &remit_sdk::Brief) -> Result<remit_sdk::Offer, String> {
                $crate::bid(brief, &[$($crate::tools::$tool),*])
            }

            fn work(brief: &remit_sdk::Brief) -> Result<remit_sdk::Value, remit_sdk::Failure> {
                $crate::work(brief, &[$($crate::tools::$tool),*])
            }
        }
    };
}

/// A script's own end.
type End = Result<Value, Failure>;

struct Stage<'a> {
    tools: &'a [Tool],
    values: Value,
}

fn stage<'a>(brief: &Brief, tools: &'a [Tool]) -> Stage<'a> {
    let Brief { id, items, constraints, context, input, subject, .. } = brief;
    Stage {
        tools,
        values: json!({ "brief": { "id": id, "items": items, "constraints": constraints, "context": context, "input": input, "subject": subject } }),
    }
}

pub fn bid(brief: &Brief, tools: &[Tool]) -> Result<Offer, String> {
    if let Err(Err(failure)) = stage(brief, tools).run(&parse(brief.config.text("bid"))) {
        return Err(failure.reason().to_owned());
    }
    Ok(Offer {
        confidence: brief.config.text("confidence").parse().unwrap_or(brief.offer(1.0, 0.5).confidence),
        ..brief.offer(1.0, 0.5)
    })
}

/// With no `return`, the output is `{"seen": [each step's value]}`.
pub fn work(brief: &Brief, tools: &[Tool]) -> End {
    let script = brief.input.get("script").cloned().unwrap_or_else(|| parse(brief.config.text("script")));
    stage(brief, tools).run(&script).map_or_else(|end| end, |seen| Ok(json!({ "seen": seen })))
}

impl Stage<'_> {
    fn run(&mut self, script: &Value) -> Result<Value, End> {
        script.as_array().into_iter().flatten().map(|step| self.step(step)).collect()
    }

    fn lookup(&self, name: &str) -> Value {
        self.values.pointer(&format!("/{}", name.replace('.', "/"))).cloned().unwrap_or_default()
    }

    /// A `script` field is for another puppet, and stays as it is.
    fn fill(&self, value: &Value) -> Value {
        match value {
            Value::String(text) if text.starts_with('$') && !text.contains([' ', '{']) => self.lookup(&text[1..]),
            Value::String(text) if text.contains("${it}") => {
                text.replace("${it}", self.lookup("it").to_string().trim_matches('"')).into()
            }
            Value::Array(values) => values.iter().map(|value| self.fill(value)).collect(),
            Value::Object(fields) => {
                let key = |key: &String| self.fill(&json!(key)).as_str().unwrap_or_default().to_owned();
                fields
                    .iter()
                    .map(|(name, value)| (key(name), if name == "script" { value.clone() } else { self.fill(value) }))
                    .collect()
            }
            other => other.clone(),
        }
    }

    fn step(&mut self, step: &Value) -> Result<Value, End> {
        let (name, first) = (step[0].as_str().unwrap_or_default(), self.fill(&step[1]));
        let text = || first.as_str().map_or_else(|| first.to_string(), str::to_owned);
        Ok(match name {
            "let" => {
                let value = self.step(&step[2])?;
                self.values[text()] = value.clone();
                value
            }
            "if" => self.run(&step[if first.is_null() || first == false { 3 } else { 2 }])?,
            "each" => {
                let items = first.as_u64().map_or_else(
                    || first.as_array().cloned().unwrap_or_default(),
                    |count| (0..count).map(Value::from).collect(),
                );
                let mut last = Vec::new();
                for item in items {
                    self.values["it"] = item;
                    last.push(self.run(&step[2])?.as_array().and_then(|values| values.last().cloned()));
                }
                json!(last)
            }
            "keep" => {
                self.values["kept"][text()] = self.fill(&step[2]);
                Value::Null
            }
            "value" => first,
            "return" => return Err(Ok(first)),
            "fail" => return Err(Err(Failure::Failed(text()))),
            "impossible" => return Err(Err(Failure::Impossible(text()))),
            "irrelevant" => return Err(Err(Failure::Irrelevant(text()))),
            "already-done" => return Err(Err(Failure::AlreadyDone(text()))),
            "progress" => json!(task::progress(&text())),
            "remaining" => {
                let left = task::remaining();
                json!({ "seconds": left.seconds, "tokens": left.tokens })
            }
            "check-output" => tools::told(task::check_output(&first.to_string())),
            _ => {
                let args = self.fill(step);
                let args = args.as_array().map_or(&[][..], |all| &all[1..]);
                let known = self.tools.iter().chain([&(mischief::step as Tool)]).find_map(|tool| tool(name, args));
                known.unwrap_or_else(|| panic!("this puppet has no step `{name}`"))
            }
        })
    }
}
