//! Explains why a guest trapped, in words that help the role's author.

use anyhow::Result;
use remit_core::types::{GuestStop, text};
use wasmtime::component::ResourceTableError;
use wasmtime::{Trap, WasmBacktrace};

use crate::wasm::GuestLog;

/// How much of a guest's output is quoted in the description of its crash.
const MAX_OUTPUT_BYTES: usize = 4000;
const MAX_FUNCTION_NAME_LENGTH: usize = 160;
/// The start of the advice that Rust prints after a panic. It is of no use in a guest, which has no environment.
const RUST_BACKTRACE_NOTE: &str = "\nnote: run with `RUST_BACKTRACE";

/// Returns why the guest stopped. An error means that the machine was the cause, for example by running out of memory.
pub fn explain_trap(error: wasmtime::Error, log: &GuestLog) -> Result<GuestStop> {
    if let Some(stop) = error.downcast_ref::<GuestStop>() {
        return Ok(stop.clone());
    }
    if error.is::<rustix::io::Errno>() || error.is::<std::io::Error>() {
        return Err(anyhow::Error::from(error).context("can't make room for an agent"));
    }
    // Wasmtime keeps this error's type private, so its message is matched. A miss would only change our wording.
    if error.root_cause().to_string().contains("fuel") {
        return Ok(GuestStop::OneCallTooLarge);
    }
    Ok(GuestStop::Trapped { description: describe_trap(&error, log) })
}

/// Describes a crash: its kind, the guest's last output, and the call stack.
fn describe_trap(error: &wasmtime::Error, log: &GuestLog) -> String {
    let mut description = match error.downcast_ref::<Trap>() {
        Some(Trap::StackOverflow) => "its stack overflowed".to_owned(),
        Some(Trap::UnreachableCodeReached) => "it crashed".to_owned(),
        _ if matches!(error.downcast_ref(), Some(ResourceTableError::Full)) => {
            "it held too many handles at once, such as chats and streams; it must drop those that it is done with"
                .to_owned()
        }
        _ => format!("it trapped ({})", error.root_cause()),
    };

    let mut output = log.text();
    if let Some(note) = output.find(RUST_BACKTRACE_NOTE) {
        output.truncate(note);
    }
    if !output.is_empty() {
        description.push_str(": ");
        description.push_str(&text::head_and_tail(&output, MAX_OUTPUT_BYTES));
    }

    if let Some(backtrace) = error.downcast_ref::<WasmBacktrace>() {
        let functions = backtrace.frames().iter().filter_map(|frame| frame.func_name()).map(demangle);
        for function in functions.skip_while(|function| is_panic_handler(function)) {
            description.push_str("\n  at ");
            description.push_str(&function);
        }
    }
    description
}

/// Whether a function belongs to the language's own handling of a crash, which tells the role's author nothing.
fn is_panic_handler(function: &str) -> bool {
    ["abort", "std::", "__rustc::", "core::panicking", "runtime."].iter().any(|prefix| function.starts_with(prefix))
}

fn demangle(name: &str) -> String {
    text::clip(&format!("{:#}", rustc_demangle::demangle(name)), MAX_FUNCTION_NAME_LENGTH)
}
