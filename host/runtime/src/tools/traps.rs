//! Tells why a guest's call ended in an error, in words that help its author.

use anyhow::Result;
use remit_core::types::{GuestStop, text};
use wasmtime::Trap;

use crate::wasm::GuestLog;

/// Why the guest stopped. An error means that the machine failed it, as when no memory can be mapped.
pub fn explain(error: wasmtime::Error, log: &GuestLog) -> Result<GuestStop> {
    if let Some(stop) = error.downcast_ref::<GuestStop>() {
        return Ok(stop.clone());
    }
    if error.is::<rustix::io::Errno>() || error.is::<std::io::Error>() {
        return Err(anyhow::Error::from(error).context("can't make room for an agent"));
    }
    // Wasmtime keeps this error's type private. Only the wording of the reason depends on the match.
    if error.root_cause().to_string().contains("fuel") {
        return Ok(GuestStop::OneCallTooLarge);
    }
    Ok(GuestStop::Trapped { description: describe_trap(&error, log) })
}

/// The kind of crash, what the guest printed last, and where it was.
fn describe_trap(error: &wasmtime::Error, log: &GuestLog) -> String {
    let cause = error.root_cause().to_string();

    let cause = match error.downcast_ref::<Trap>() {
        Some(Trap::StackOverflow) => "its stack overflowed".to_owned(),
        Some(Trap::UnreachableCodeReached) => "it crashed".to_owned(),
        _ => format!("it trapped ({cause})"),
    };
    let frames =
        error.downcast_ref::<wasmtime::WasmBacktrace>().map(wasmtime::WasmBacktrace::frames).unwrap_or_default();
    let frames: Vec<_> = frames
        .iter()
        .filter_map(|frame| frame.func_name())
        .map(demangle)
        .skip_while(|name| is_panicking(name))
        .map(|name| format!("\n  at {name}"))
        .collect();
    let printed =
        text::head_and_tail(log.text().split("\nnote: run with `RUST_BACKTRACE").next().unwrap_or_default(), 4000);
    format!("{cause}{}{printed}{}", if printed.is_empty() { "" } else { ": " }, frames.concat())
}

/// The frames in which a runtime deals with a crash, which tell its author nothing.
fn is_panicking(frame: &str) -> bool {
    ["abort", "std::", "__rustc::", "core::panicking"].iter().any(|start| frame.starts_with(start))
}

fn demangle(name: &str) -> String {
    text::clip(&format!("{:#}", rustc_demangle::demangle(name)), 160)
}
