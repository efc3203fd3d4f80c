//! All printing. Results go to standard output, and everything else to standard error. A closed pipe is not an error.

use std::io::{IsTerminal, Write};
use std::sync::Mutex;

use remit_core::types::{Hint, Problem, lock, text};
use serde_json::Value;

/// A text style. Each value is its ANSI code.
#[derive(Clone, Copy)]
pub enum Colour {
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

/// Colours text for standard error, if that is a terminal and NO_COLOR is not set.
pub fn paint(colour: Colour, text: &str) -> String {
    let plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) || !is_live_terminal();
    if plain { text.to_owned() } else { format!("\x1b[{}m{text}\x1b[0m", colour as u8) }
}

/// Whether standard error is a terminal that understands escape sequences.
pub fn is_live_terminal() -> bool {
    std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|terminal| terminal != "dumb")
}

/// The first error in writing to standard output. It is reported at exit, because it must not stop a run.
static OUTPUT_ERROR: Mutex<Option<std::io::Error>> = Mutex::new(None);

fn write_out(bytes: &[u8]) {
    let mut stdout = std::io::stdout().lock();
    if let Err(error) = stdout.write_all(bytes).and_then(|()| stdout.flush())
        && error.kind() != std::io::ErrorKind::BrokenPipe
    {
        lock(&OUTPUT_ERROR).get_or_insert(error);
    }
}

/// Fails if any result was lost on its way to standard output.
pub fn finish_output() -> anyhow::Result<()> {
    let lost = lock(&OUTPUT_ERROR).take();
    lost.map_or(Ok(()), Err).or_problem(
        "can't write to standard output",
        "free some disk space, or redirect the output elsewhere; `remit resume RUN` prints a run's result again",
    )
}

/// Prints a result to standard output, as escaped text with a newline.
pub fn out(text: impl AsRef<str>) {
    write_out(format!("{}\n", text::escape(text.as_ref())).as_bytes());
}

/// Prints one line of JSON to standard output, with control and invisible characters escaped.
pub fn json(value: &Value) {
    let mut safe = String::new();
    for c in value.to_string().chars() {
        if c.is_control() || text::is_invisible(c) { safe += &format!("\\u{:04x}", c as u32) } else { safe.push(c) }
    }
    write_out(format!("{safe}\n").as_bytes());
}

/// Prints to standard output: the exact bytes for a pipe or a file, and escaped text for a terminal.
pub fn bytes(bytes: &[u8]) {
    if std::io::stdout().is_terminal() {
        write_out(text::escape(&String::from_utf8_lossy(bytes).replace("\r\n", "\n")).as_bytes());
    } else {
        write_out(bytes);
    }
}

/// Prints to standard error with no escaping. The text may be coloured, and must otherwise be escaped already.
pub fn raw(text: &str) {
    std::io::stderr().lock().write_all(text.as_bytes()).ok();
}

/// Prints a message to standard error, as escaped text with a newline.
pub fn say(text: impl AsRef<str>) {
    raw(&format!("{}\n", text::escape(text.as_ref())));
}

/// Like [`say`], with a coloured label first.
pub fn labelled(colour: Colour, label: &str, text: &str) {
    raw(&format!("{} {}\n", paint(colour, label), text::escape(text)));
}

pub fn note(text: impl AsRef<str>) {
    labelled(Colour::Cyan, "Note:", text.as_ref());
}

pub fn warn(text: impl AsRef<str>) {
    labelled(Colour::Yellow, "Warning:", text.as_ref());
}

/// An error, its causes, and its hint if it has one, each with a label.
fn error_parts(error: &anyhow::Error) -> impl Iterator<Item = (Colour, &'static str, String)> {
    let label = |index| if index == 0 { "Error:" } else { "Caused by:" };
    let causes = error.chain().enumerate().map(move |(index, cause)| (Colour::Red, label(index), cause.to_string()));
    causes.chain(error.downcast_ref::<Problem>().map(|problem| (Colour::Cyan, "Hint:", problem.hint.clone())))
}

/// Prints an error, its causes, and its hint if it has one.
pub fn error(error: &anyhow::Error) {
    for (colour, label, text) in error_parts(error) {
        labelled(colour, label, &text);
    }
}

/// What [`error`] would print, with no colour.
pub fn describe_error(error: &anyhow::Error) -> String {
    error_parts(error).map(|(_, label, text)| format!("{label} {text}")).collect::<Vec<_>>().join("\n")
}
