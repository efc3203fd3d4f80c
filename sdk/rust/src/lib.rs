//! Write a Remit role in Rust: implement [`Role`], name it in [`export!`], and build for `wasm32-wasip2`.
//!
//! Each tool is a module. A component imports only the tools that its code calls, and it can do nothing else.

mod brief;
mod conversation;
mod judging;
mod orders;
mod shepherd;
pub mod toolkit;

#[doc(hidden)]
#[allow(clippy::too_many_arguments)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        world: "tools",
        pub_export_macro: true,
        export_macro_name: "export_bindings",
        default_bindings_module: "remit_sdk::bindings",
    });
}

pub use bindings::exports::remit::role::role::Offer;
pub use bindings::remit::role::types::{Budget, CommandOutput, Error, ErrorCode, Failure};
pub use bindings::remit::role::{
    agent, board, delegate, deploy, escalate, eval, exec, fetch, mail, mcp, merge, model, read, task, verdict, write,
};
pub use brief::{Brief, Fields, parse};
pub use conversation::{Conversation, Step, Tool};
pub use orders::{Order, report_of};
pub use serde_json::{self, Value, json};
pub use shepherd::{Settled, Shepherd};
pub use task::cite;

/// What a role implements. Each attempt at a task runs in a new instance of the component.
pub trait Role {
    /// Offers to take the task, or declines with a reason. No tool can be called here.
    fn bid(brief: &Brief) -> Result<Offer, String> {
        Ok(brief.offer(1000.0, 0.5))
    }

    /// Does the task. The output must match the schema in `brief.returns`.
    fn work(brief: &Brief) -> Result<Value, Failure>;
}

impl<R: Role> bindings::exports::remit::role::role::Guest for Exported<R> {
    fn bid(brief: bindings::remit::role::types::Brief) -> Result<Offer, String> {
        R::bid(&brief.into())
    }

    fn work(brief: bindings::remit::role::types::Brief) -> Result<String, Failure> {
        R::work(&brief.into()).map(|output| output.to_string())
    }
}

#[doc(hidden)]
pub struct Exported<R>(std::marker::PhantomData<R>);

/// Exports a type that implements [`Role`] as the component's role.
#[macro_export]
macro_rules! export {
    ($role:ty) => {
        #[allow(unsafe_code)]
        const _: () = {
            type Exported = $crate::Exported<$role>;
    $crate::bindings::export_bindings!(Exported with_types_in $crate::bindings);
        };
    };
}

/// Lets a role use `?` on a tool call, so that a refusal fails the attempt.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Failed(error.message)
    }
}

impl Failure {
    /// The reason, whichever kind of failure this is.
    pub fn reason(&self) -> &str {
        let (Self::AlreadyDone(reason) | Self::Impossible(reason) | Self::Irrelevant(reason) | Self::Failed(reason)) =
            self;
        reason
    }
}

impl read::Excerpt {
    /// The excerpt as text. Bytes that aren't UTF-8 become U+FFFD.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

/// Lists every path that matches a glob, fetching as many pages as that takes.
pub fn all_files(glob: &str) -> Result<Vec<String>, Error> {
    let mut paths: Vec<String> = Vec::new();
    loop {
        let page = read::list_files(glob, paths.last().map(String::as_str))?;
        paths.extend(page.paths);
        if !page.truncated {
            return Ok(paths);
        }
    }
}

/// Shortens a long text to about `limit` bytes, by keeping its start and its end.
pub fn head_and_tail(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = (0..=limit / 3).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0);
    let tail = (text.len() - limit * 2 / 3..text.len()).find(|at| text.is_char_boundary(*at)).unwrap_or(text.len());
    format!("{}\n[… {} bytes left out …]\n{}", &text[..head], tail - head, &text[tail..])
}
