//! The bindings that are generated from the WIT, and conversions between their types and the host's.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use remit_core::ledger::{Brief, Budget, Failure};
use remit_core::types::{Code, ToolError, json, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

wasmtime::component::bindgen!({
    path: "../../wit",
    world: "tools",
    imports: { default: async | trappable },
    exports: { default: async },
    with: {
        "remit:role/model.chat": remit_services::model::Chat,
        "remit:role/model.conversation": super::conversation::Conversation,
    },
    additional_derives: [serde::Serialize, serde::Deserialize],
});

use wit::types;

pub use self::remit::role as wit;

/// How much is kept of the reason that a role gives for not achieving its task.
const MAX_REASON_BYTES: usize = 8000;

impl From<ToolError> for types::Error {
    fn from(error: ToolError) -> Self {
        let code = match error.code {
            Code::Denied => types::ErrorCode::Denied,
            Code::NotFound => types::ErrorCode::NotFound,
            Code::Invalid => types::ErrorCode::Invalid,
            Code::Conflict => types::ErrorCode::Conflict,
            Code::TooLarge => types::ErrorCode::TooLarge,
            Code::Exhausted => types::ErrorCode::Exhausted,
            Code::Unavailable => types::ErrorCode::Unavailable,
        };
        Self { code, message: error.message, detail: json::value(error.detail).to_string() }
    }
}

impl From<Budget> for types::Budget {
    fn from(budget: Budget) -> Self {
        Self { seconds: budget.millis.map(|millis| millis / 1000), tokens: budget.tokens }
    }
}

impl From<types::Failure> for Failure {
    fn from(failure: types::Failure) -> Self {
        let shorten = |reason: String| text::head_and_tail(&reason, MAX_REASON_BYTES);
        match failure {
            types::Failure::AlreadyDone(reason) => Self::AlreadyDone(shorten(reason)),
            types::Failure::Impossible(reason) => Self::Impossible(shorten(reason)),
            types::Failure::Irrelevant(reason) => Self::Irrelevant(shorten(reason)),
            types::Failure::Failed(reason) => Self::Failed(shorten(reason)),
        }
    }
}

impl From<Failure> for types::Failure {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::AlreadyDone(reason) => Self::AlreadyDone(reason),
            Failure::Impossible(reason) => Self::Impossible(reason),
            Failure::Irrelevant(reason) => Self::Irrelevant(reason),
            Failure::Failed(reason) => Self::Failed(reason),
        }
    }
}

/// Converts a brief to the form that a component receives, and adds the role's config.
pub fn to_wit_brief(brief: &Brief, config: &Value) -> types::Brief {
    types::Brief {
        id: brief.id.to_string(),
        job: brief.job.clone(),
        creditor: brief.creditor.map(|id| id.to_string()),
        subject: brief.subject.map(|id| id.to_string()),
        goal: brief.goal.clone(),
        input: json::text(&brief.input),
        items: brief.items.clone(),
        paths: brief.paths.clone(),
        constraints: brief.constraints.clone(),
        returns: json::text(&brief.returns),
        budget: brief.budget.into(),
        config: json::text(config),
        context: json::text(&json::value(&brief.context)),
    }
}

/// Bytes as they are journaled: as text if they are valid UTF-8, and as base64 if not.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bytes {
    Text(String),
    Base64(#[serde(serialize_with = "to_base64", deserialize_with = "from_base64")] Vec<u8>),
}

fn to_base64<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        match String::from_utf8(bytes) {
            Ok(text) => Self::Text(text),
            Err(error) => Self::Base64(error.into_bytes()),
        }
    }
}

impl From<Bytes> for Vec<u8> {
    fn from(bytes: Bytes) -> Self {
        match bytes {
            Bytes::Text(text) => text.into_bytes(),
            Bytes::Base64(bytes) => bytes,
        }
    }
}
