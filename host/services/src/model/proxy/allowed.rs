//! All that an outside agent may send to its model, for each API.
//!
//! Nothing here makes the provider run a tool, fetch an address, look up what it has stored, or charge another price.

use remit_core::types::Provider;

use crate::model::ordered::Ordered;

/// A kind of object that may be sent. Any field that it doesn't name is dropped.
pub struct Kind {
    /// The values of its `type`. An empty one stands for no `type`, and one that ends in `*` for any that starts so.
    pub types: &'static [&'static str],
    /// The fields that are passed on as they are.
    pub fields: &'static [&'static str],
    /// The fields that hold text, or objects of these kinds. An object of any other kind is refused.
    pub nested: &'static [(&'static str, &'static [Kind])],
    /// What else must be true of it.
    pub is_safe: fn(&Ordered) -> bool,
}

const fn kind(types: &'static [&'static str], fields: &'static [&'static str]) -> Kind {
    Kind { types, fields, nested: &[], is_safe: |_| true }
}

impl Kind {
    const fn with(self, nested: &'static [(&'static str, &'static [Kind])]) -> Self {
        Self { nested, ..self }
    }

    const fn only_if(self, is_safe: fn(&Ordered) -> bool) -> Self {
        Self { is_safe, ..self }
    }
}

/// The kind of a whole request.
pub fn request(provider: Provider) -> &'static Kind {
    match provider {
        Provider::Anthropic => &messages::REQUEST,
        Provider::Openai => &responses::REQUEST,
        Provider::Compatible => &completions::REQUEST,
    }
}

/// What is kept of a `cache_control`, in any kind that has that field. A longer `ttl` would cost more.
pub const CACHE_CONTROL: (&str, &[Kind]) = ("cache_control", &[kind(&["ephemeral"], &[])]);

/// How the names of the features start that an agent may ask for in `anthropic-beta`.
pub const ANTHROPIC_BETAS: [&str; 10] = [
    "claude-code-",
    "context-management-",
    "effort-",
    "fine-grained-tool-streaming-",
    "interleaved-thinking-",
    "prompt-caching-",
    "redact-thinking-",
    "structured-outputs-",
    "thinking-",
    "token-efficient-tools-",
];

/// The other headers that are passed on. Each says which dialect of its API a request is in.
pub const HEADERS: [&str; 2] = ["anthropic-version", "x-openai-internal-codex-responses-lite"];

fn is_inline(address: &Ordered) -> bool {
    address.as_str().is_some_and(|address| address.starts_with("data:"))
}

mod messages {
    use super::{Kind, kind};

    const TEXT: Kind = kind(&["text"], &["text", "cache_control"]);
    const SOURCES: &[Kind] = &[kind(&["base64", "text"], &["media_type", "data"])];
    const MEDIA: Kind = kind(&["image", "document"], &["title", "cache_control"]).with(&[("source", SOURCES)]);
    const BLOCKS: &[Kind] = &[
        TEXT,
        MEDIA,
        kind(&["thinking", "redacted_thinking"], &["thinking", "signature", "data"]),
        kind(&["tool_use"], &["id", "name", "input", "cache_control"]),
        kind(&["tool_result"], &["tool_use_id", "is_error", "cache_control"]).with(&[("content", &[TEXT, MEDIA])]),
    ];
    const MESSAGES: &[Kind] = &[kind(&[""], &["role"]).with(&[("content", BLOCKS)])];
    const TOOLS: &[Kind] = &[
        kind(
            &["", "custom"],
            &["name", "description", "input_schema", "strict", "eager_input_streaming", "cache_control"],
        ),
        // The provider defines these two, and the agent runs them.
        kind(&["bash_2*", "text_editor_2*"], &["name", "max_characters", "cache_control"]),
    ];
    const CHOICES: &[Kind] = &[kind(&["auto", "any", "tool", "none"], &["name", "disable_parallel_tool_use"])];
    /// Compaction is left out, because what it costs is missing from a reply's `usage`.
    const EDITS: &[Kind] =
        &[kind(&["clear_*"], &["keep", "trigger", "clear_at_least", "exclude_tools", "clear_tool_inputs"])];
    const CONTEXT_MANAGEMENT: &[Kind] = &[kind(&[""], &[]).with(&[("edits", EDITS)])];

    pub static REQUEST: Kind = kind(
        &[""],
        &[
            "model",
            "max_tokens",
            "stream",
            "thinking",
            "output_config",
            "cache_control",
            "stop_sequences",
            "temperature",
            "top_p",
            "top_k",
        ],
    )
    .with(&[
        ("system", &[TEXT]),
        ("messages", MESSAGES),
        ("tools", TOOLS),
        ("tool_choice", CHOICES),
        ("context_management", CONTEXT_MANAGEMENT),
    ]);
}

mod responses {
    use super::{Kind, is_inline, kind};

    const PARTS: &[Kind] = &[
        kind(&["input_text", "output_text", "summary_text", "reasoning_text", "text"], &["text", "annotations"]),
        kind(&["refusal"], &["refusal"]),
        kind(&["input_image"], &["image_url", "detail"]).only_if(|part| is_inline(part.get("image_url"))),
    ];
    const OWN_TOOL: Kind =
        kind(&["function", "custom"], &["name", "description", "parameters", "strict", "format", "defer_loading"]);
    const TOOLS: &[Kind] = &[
        OWN_TOOL,
        kind(&["namespace"], &["name", "description"]).with(&[("tools", &[OWN_TOOL])]),
        // The provider defines these, and the agent runs them.
        kind(&["local_shell", "apply_patch"], &[]),
        kind(&["tool_search"], &["description", "parameters", "execution"])
            .only_if(|tool| tool.get("execution").as_str() == Some("client")),
    ];
    const ITEMS: &[Kind] = &[
        // Without its content, the API would take an item's id as a reference to one that it has stored.
        kind(&["", "message"], &["id", "role", "status", "phase"])
            .with(&[("content", PARTS)])
            .only_if(|item| !item.get("content").is_null()),
        kind(&["reasoning", "compaction"], &["id", "encrypted_content", "status"])
            .with(&[("summary", PARTS), ("content", PARTS)]),
        kind(
            &["function_call", "custom_tool_call", "local_shell_call", "apply_patch_call", "tool_search_call"],
            &["id", "call_id", "name", "namespace", "status", "arguments", "input", "action", "operation", "execution"],
        ),
        kind(
            &["function_call_output", "custom_tool_call_output", "local_shell_call_output", "apply_patch_call_output"],
            &["id", "call_id", "name", "status"],
        )
        .with(&[("output", PARTS)]),
        kind(&["additional_tools", "tool_search_output"], &["id", "role", "call_id", "status", "execution"])
            .with(&[("tools", TOOLS)]),
        kind(&["configuration_update"], &["id", "reasoning", "text"]),
    ];
    const CHOICES: &[Kind] = &[kind(&["function", "custom"], &["name"])];

    pub static REQUEST: Kind = kind(
        &[""],
        &[
            "model",
            "max_output_tokens",
            "stream",
            "store",
            "include",
            "reasoning",
            "text",
            "parallel_tool_calls",
            "prompt_cache_key",
            "truncation",
            "temperature",
            "top_p",
        ],
    )
    .with(&[("instructions", &[]), ("input", ITEMS), ("tools", TOOLS), ("tool_choice", CHOICES)]);
}

mod completions {
    use super::{Kind, is_inline, kind};

    const PARTS: &[Kind] = &[
        kind(&["text"], &["text", "cache_control"]),
        kind(&["refusal"], &["refusal"]),
        kind(&["image_url"], &["image_url"]).only_if(|part| is_inline(part.get("image_url").get("url"))),
    ];
    const CALLS: &[Kind] = &[kind(&["", "function"], &["id", "function", "extra_content"])];
    const MESSAGES: &[Kind] = &[kind(
        &[""],
        &[
            "role",
            "name",
            "tool_call_id",
            "refusal",
            "reasoning",
            "reasoning_content",
            "reasoning_details",
            "extra_content",
            "cache_control",
        ],
    )
    .with(&[("content", PARTS), ("tool_calls", CALLS)])];
    const FUNCTIONS: &[Kind] = &[kind(&["function"], &["function", "cache_control"])];

    pub static REQUEST: Kind = kind(
        &[""],
        &[
            "model",
            "max_tokens",
            "max_completion_tokens",
            "stream",
            "stream_options",
            "parallel_tool_calls",
            "reasoning",
            "reasoning_effort",
            "verbosity",
            "response_format",
            "prompt_cache_key",
            "cache_control",
            "stop",
            "seed",
            "temperature",
            "top_p",
            "top_k",
            "frequency_penalty",
            "presence_penalty",
        ],
    )
    .with(&[("messages", MESSAGES), ("tools", FUNCTIONS), ("tool_choice", FUNCTIONS)]);
}
