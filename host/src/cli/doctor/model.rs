//! Holds a conversation of two turns with a model, and says what it or its server lacks.

use anyhow::Result;
use remit_core::team::{Model, Rules, Team};
use remit_core::types::{Hint, Refusal, problem, text};
use remit_services::Services;
use remit_services::model::{Call, Chat, Endpoint, Response, ToolResult};
use serde_json::Value;

use super::tools;

const SYSTEM: &str = "You are testing a connection. You act only through tool calls, and make one in each reply.";
const PATH: &str = "notes/next.txt";
const WORD: &str = "marmalade";
const FLAGS_HINT: &str = "start llama.cpp with `--jinja`, or vLLM with `--enable-auto-tool-choice` and the model's \
    `--tool-call-parser`; docs/models.md says more";
const CONTEXT_HINT: &str = "give the model a context of 32,000 tokens or more: `-c` for llama.cpp, `--max-model-len` for vLLM, \
    OLLAMA_CONTEXT_LENGTH for Ollama, or the context length with which LM Studio loads it";
/// No tokenizer gets more bytes than this into a token of JSON and English.
const MOST_BYTES_PER_TOKEN: u64 = 12;

/// Has the model read a file, and then act on what is in it. Returns a line on how that went.
///
/// What would keep every role from working is an error. What would only hinder them is added to `warnings`.
pub async fn try_conversation(
    team: &Team,
    services: &Services,
    model: &Model,
    warnings: &mut Vec<String>,
) -> Result<String> {
    let (name, endpoint) = (&model.name, services.model(&model.key)?);
    let tools = tools::offered_to(model, team, services);
    let offered = text::count(tools.len(), "tool");
    let least_tokens = serde_json::to_string(&tools)?.len() as u64 / MOST_BYTES_PER_TOKEN;
    let mut chat = Chat::new(model.provider, Rules::CURRENT, SYSTEM.into(), tools);

    chat.push_turn(
        &[],
        Some(&format!("Call `read_file` on the path {PATH}, and then do what that file says.")),
        Vec::new(),
    );
    let hint = "it may not take the tools' schemas, or one of the model's `options`";
    let first = send(endpoint, &chat, model, "the first turn, which offers the roles' tools", hint).await?;
    if (1..least_tokens).contains(&first.usage.input_tokens) {
        let tokens = first.usage.input_tokens;
        let finding =
            format!("the server counted only {tokens} tokens of a longer prompt, so it may have left out the tools");
        if first.calls.is_empty() {
            let hint = format!("use a chat template that shows tools to the model, and {CONTEXT_HINT}");
            return Err(problem(format!("{name} called no tool: {finding}"), hint));
        }
        warnings.push(finding);
    }
    let call = first.calls.first().ok_or_else(|| explain_no_call(name, &first))?;
    match serde_json::from_str::<Value>(&call.arguments) {
        Ok(arguments) if call.name == "read_file" && arguments["path"] == PATH => {}
        Ok(_) => warnings.push(format!("{name} was asked to read a file, and called {}", describe_call(&first))),
        Err(_) => warnings.push(format!("the arguments of its call are not JSON: {}", describe_call(&first))),
    }

    chat.push_response(&first);
    let said = format!("Now call `search` with the pattern {WORD}.");
    let result = |call: &Call| ToolResult { call: call.id.clone(), text: said.clone(), is_error: false };
    chat.push_turn(&first.calls.iter().map(result).collect::<Vec<_>>(), None, Vec::new());
    let hint = "it doesn't take a tool's result, or the model's own reply, back; no role could get past its first call";
    let second = send(endpoint, &chat, model, "the second turn, which gives a tool's result", hint).await?;
    if chat.was_prompt_truncated(&second) {
        return Err(problem("the server silently dropped part of the second turn's prompt", CONTEXT_HINT));
    }
    if !second.calls.iter().any(|call| call.name == "search" && call.arguments.contains(WORD)) {
        let did = if second.calls.is_empty() {
            "called no tool".into()
        } else {
            format!("called {}", describe_call(&second))
        };
        warnings
            .push(format!("{name} didn't do what a tool's result asked, and {did}; it may be too weak for a ticket"));
    }

    let tokens = first.usage.tokens() + second.usage.tokens();
    if tokens == 0 {
        warnings.push("the server doesn't count tokens, so budgets and costs rest on Remit's estimates".into());
    }
    warnings.extend(endpoint.quirks());
    let cached = second.usage.cached_tokens;
    Ok(format!("{name} answers and calls tools (two turns with {offered}: {tokens} tokens, {cached} of them cached)"))
}

/// Sends one turn. `hint` is for a server that refuses it.
async fn send(endpoint: &Endpoint, chat: &Chat, model: &Model, turn: &str, hint: &str) -> Result<Response> {
    match endpoint.send(chat, model.max_output).await {
        Ok(Some(response)) if !response.has_filled_context() => Ok(response),
        Ok(_) => Err(problem(format!("the context of {} is too small for {turn}", model.name), CONTEXT_HINT)),
        Err(error) if error.is::<Refusal>() => Err(error).or_problem(format!("the server refused {turn}"), hint),
        Err(error) => Err(error),
    }
}

fn describe_call(reply: &Response) -> String {
    let calls = reply.calls.iter().map(|call| format!("{} {}", call.name, call.arguments));
    format!("`{}`", text::one_line(&calls.collect::<Vec<_>>().join(", "), 200))
}

fn explain_no_call(name: &str, reply: &Response) -> anyhow::Error {
    let said = text::one_line(&reply.text, 200);
    let (why, hint) = if reply.is_refusal {
        (format!("it refused: {said}"), "check the provider's filters for this key")
    } else if reply.truncated {
        ("its reply was cut off first".into(), "raise the model's `max-output`, or have it reason less")
    } else if reply.text.contains("read_file") && reply.text.contains(['{', '<', '(']) {
        (format!("the server passed its call on as text, unparsed: {said}"), FLAGS_HINT)
    } else {
        (
            format!("it said: {said}"),
            "use a model that is trained to call tools; docs/models.md lists the flags that servers need",
        )
    };
    problem(format!("{name} answers, but called no tool; {why}"), hint)
}
