//! Ids, paths, digests and the other small values that every layer shares.

mod billing;
mod digest;
mod evidence;
mod file_text;
mod globs;
mod guest_stop;
mod ids;
mod item;
pub mod json;
mod money;
mod path;
mod problem;
mod reason;
mod refusal;
pub mod text;
mod tool_error;

pub use billing::{Prices, Provider, Usage};
pub use digest::{Digest, ObjectId};
pub use evidence::{Evidence, EvidenceLabel, EvidenceSource, RunSecret};
pub use file_text::{FileText, MAX_FILE_BYTES, Matches};
pub use globs::Globs;
pub use guest_stop::{Divergence, GuestStop, StopCause};
pub use ids::{AgentId, RunId, TaskId};
pub use item::Item;
pub use money::{Money, MoneyAccount};
pub use path::RepoPath;
pub use problem::{Hint, HostFault, Problem, copy_error, problem};
pub use reason::Reason;
pub use refusal::{BadItems, ItemProblem, Refusal, ShapeError};
pub use tool_error::{Code, ErrorDetail, ToolError};

pub use crate::tools::Tool;

/// Milliseconds on a run's own clock, which stands still while no host is running it.
pub type Millis = u64;

/// Serializes a type as a string, using its `Display` and `FromStr`.
macro_rules! serde_as_text {
    ($name:ty) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                String::json_schema(generator)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;

/// Locks a mutex whose data stays usable even if another holder panicked.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
