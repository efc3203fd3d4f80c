//! An error of each kind, in the shape that its server gives it.

use serde_json::json;

use super::*;

/// The status of a reply that began well, and has the error inside.
const INSIDE: u16 = 200;

fn said(message: &str) -> Value {
    json!({ "error": { "message": message } })
}

fn coded(code: &str) -> Value {
    json!({ "error": { "code": code, "message": "No." } })
}

fn typed(kind: &str) -> Value {
    json!({ "type": "error", "error": { "type": kind, "message": "No." } })
}

fn failed(code: &str) -> Value {
    json!({ "type": "response.failed", "response": coded(code) })
}

fn spend_limit(code: &str) -> Value {
    json!({ "error": { "type": "rate_limit_error", "details": { "error_code": code } } })
}

fn through_openrouter(raw: Value) -> Value {
    json!({ "error": { "code": 400, "message": "Provider returned error", "metadata": { "raw": raw } } })
}

#[rustfmt::skip]
fn samples() -> Vec<(&'static str, u16, Value, ErrorClass)> {
    let flagged = json!({ "error": { "code": 403, "message": "Your input was flagged", "metadata": { "flagged_input": "prompt is too long" } } });
    vec![
        ("Ollama", 500, said("error parsing tool call: raw='{\"a\": context length', err=unexpected end"), BadToolCall),
        ("Ollama", INSIDE, said("XML syntax error on line 3: unexpected EOF"), BadToolCall),
        ("llama.cpp", 500, said("Failed to parse input at pos 12: <tool_call>"), BadToolCall),
        ("llama.cpp", 500, said("Failed to parse tool call arguments as JSON"), BadToolCall),
        ("llama.cpp", INSIDE, said("The model produced output that does not match the expected format"), BadToolCall),
        ("Groq", 400, coded("tool_use_failed"), BadToolCall),
        ("OpenRouter", 403, flagged, Refused),
        ("OpenRouter", 403, said("m requires moderation on p."), Refused),
        ("Azure", 400, coded("content_filter"), Refused),
        ("Azure", INSIDE, coded("content_filter"), Refused),
        ("OpenAI", INSIDE, failed("bio_policy"), Refused),
        ("OpenAI", INSIDE, failed("misalignment_policy_violation"), Refused),
        ("OpenAI", INSIDE, failed("invalid_prompt"), Refused),
        ("OpenAI", INSIDE, failed("image_file_not_found"), Refused),
        ("OpenAI", INSIDE, failed("data_residency_mismatch"), Refused),
        ("any", 400, said("the tool `billing_report` has a bad schema"), Refused),
        ("OpenRouter", 402, said("More credits are needed"), Quota),
        ("OpenAI", 429, typed("insufficient_quota"), Quota),
        ("OpenAI", INSIDE, failed("insufficient_quota"), Quota),
        ("Anthropic", INSIDE, typed("billing_error"), Quota),
        ("OpenAI", 429, coded("billing_not_active"), Quota),
        ("OpenAI", 400, coded("billing_hard_limit_reached"), Quota),
        ("Anthropic", 429, spend_limit("enforced_spend_limit_reached"), Quota),
        ("Anthropic", 429, spend_limit("contract_spend_limit_reached"), Quota),
        ("Anthropic", 400, said("Your credit balance is too low"), Quota),
        ("Anthropic", 400, said("You have reached your specified workspace API usage limits."), Quota),
        ("OpenAI", 429, said("Request too large for m on tokens per min (TPM): Limit 30000, Requested 34102."), OverMinuteLimit),
        ("any", 429, said("Slow down, or see billing_plans"), RateLimit),
        ("Anthropic", INSIDE, typed("rate_limit_error"), RateLimit),
        ("OpenAI", INSIDE, failed("slow_down"), RateLimit),
        ("OpenRouter", INSIDE, json!({ "choices": [{ "error": { "code": 429, "message": "Busy" } }] }), RateLimit),
        ("OpenAI", 400, said("max_tokens is too large: 9."), ReplyCap),
        ("Groq", 400, said("`max_completion_tokens` must be less than or equal to `8192`"), ReplyCap),
        ("OpenAI", 400, said("Invalid 'max_output_tokens': integer above maximum value."), ReplyCap),
        ("Gemini", 400, said("it has a maxOutputTokens value of 9 but the supported range is from 1 to 8"), ReplyCap),
        ("Bedrock", 400, json!({ "message": "The maximum tokens you requested exceeds the model limit" }), ReplyCap),
        ("OpenAI", 404, said("Item with id 'rs_1' not found."), Refused),
        ("a gateway", 413, json!("<html>Too big</html>"), Overflow),
        ("OpenAI", INSIDE, failed("context_length_exceeded"), Overflow),
        ("llama.cpp", 400, typed("exceed_context_size_error"), Overflow),
        ("Anthropic", INSIDE, typed("request_too_large"), Overflow),
        ("Anthropic", 400, said("prompt is too long: 9 tokens > 8 maximum"), Overflow),
        ("OpenRouter", 400, through_openrouter(said("prompt is too long").to_string().into()), Overflow),
        ("OpenRouter", INSIDE, through_openrouter(coded("context_length_exceeded")), Overflow),
        ("Bedrock", 400, json!({ "message": "Input is too long for requested model." }), Overflow),
        ("Ollama", 500, said("the input length exceeds the context length"), Overflow),
        ("LM Studio", INSIDE, json!({ "error": "The number of tokens to keep is greater than the context length" }), Overflow),
        ("vLLM", INSIDE, json!({ "object": "error", "message": "This model's maximum context length is 8" }), Overflow),
        ("OpenAI", 400, said("Your input exceeds the context window"), Overflow),
        ("llama.cpp", 500, said("Context size has been exceeded."), Overflow),
        ("Anthropic", 400, said("input length and `max_tokens` exceed context limit"), Overflow),
        ("xAI", 400, json!({ "code": "invalid-argument", "error": "This model's maximum prompt length is 8" }), Overflow),
        ("Gemini", 400, json!([said("The input token count (9) exceeds the maximum number of tokens allowed")]), Overflow),
        ("Groq", 400, said("Please reduce the length of the messages or completion"), Overflow),
        ("LM Studio", 400, json!({ "error": "Cannot truncate prompt with n_keep (9) >= n_ctx (8)" }), Overflow),
        ("OpenAI", 400, said("Encrypted content is not supported with this model."), UnwantedField(OptionalField::Include)),
        ("Azure", 400, said("Use 'max_completion_tokens' instead."), UnwantedField(OptionalField::MaxTokens)),
        ("any", 422, json!({ "detail": [{ "loc": ["body", "stream_options"] }] }), UnwantedField(OptionalField::StreamOptions)),
        ("any", 400, said("cache_control: Extra inputs are not permitted"), UnwantedField(OptionalField::CacheControl)),
        ("Ollama", 400, said("m does not support tools"), NoTools),
        ("OpenRouter", 404, said("No endpoints found that support tool use."), NoTools),
        ("llama.cpp", 500, said("tools param requires --jinja flag"), NoTools),
        ("vLLM", 400, said("\"auto\" tool choice requires --enable-auto-tool-choice"), NoTools),
        ("OpenAI", 403, coded("model_not_found"), NotFound),
        ("OpenRouter", 400, said("m is not a valid model ID"), NotFound),
        ("LM Studio", 400, said("No models loaded."), NotFound),
        ("Gemini", 400, json!([said("API key not valid.")]), Key),
        ("xAI", 400, json!({ "error": "Incorrect API key provided" }), Key),
        ("any", 401, said("No."), Key),
        ("Anthropic", INSIDE, typed("authentication_error"), Key),
        ("Anthropic", INSIDE, typed("permission_error"), Key),
        ("any", 302, json!(""), NotFound),
        ("Azure", 404, coded("DeploymentNotFound"), NotFound),
        ("Anthropic", INSIDE, typed("not_found_error"), NotFound),
        ("any", 408, said("No."), Transient),
        ("Anthropic", 529, typed("overloaded_error"), Transient),
        ("OpenAI", INSIDE, failed("server_error"), Transient),
    ]
}

#[test]
fn each_error_gets_its_class_and_each_row_of_the_table_decides_one() {
    let mut deciding = Vec::new();
    for (server, status, body, class) in samples() {
        let error = match status {
            INSIDE => ModelError::from_event(&body),
            _ => Some(ModelError::from_response(status, &body.as_str().map_or(body.to_string(), str::to_owned))),
        };
        assert_eq!(error.map(|error| error.class), Some(class), "{server}: {body}");
        deciding.extend(Report::read((status != INSIDE).then_some(status), &body).row());
    }
    let untested: Vec<_> = TABLE.iter().filter(|row| !deciding.contains(row)).collect();
    assert!(untested.is_empty(), "{untested:?}");
}

#[test]
fn the_providers_own_words_come_through_openrouter() {
    let body = through_openrouter(said("Invalid `signature`").to_string().into()).to_string();
    assert_eq!(
        ModelError::from_response(400, &body).message,
        "Provider returned error: Invalid `signature` (HTTP 400)"
    );
}

#[test]
fn an_overflow_blames_the_cap_only_if_it_names_it() {
    let error = ModelError::from_response(400, "maximum context length is 16384, and you asked for 32000 more");
    assert!(error.blames_cap(32_000) && !error.blames_cap(2000));
}
