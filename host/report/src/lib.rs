//! Views of a run or a team, as text, JSON, HTML or Markdown. The command line prints them, and the server sends them.

pub mod audit;
pub mod cost;
pub mod events;
pub mod html;
pub mod limits;
pub mod markdown;
mod place;
pub mod question;
pub mod result;
pub mod review;
pub mod sarif;
pub mod spans;
pub mod spreadsheet;
pub mod startup;
pub mod summary;
pub mod survey;
pub mod table;
mod tested;
pub mod trace;
pub mod verification;
pub mod work;

pub use place::{Place, page_of_run};
use remit_core::history::History;
use remit_core::types::{Millis, text};
pub use table::table;

/// A duration for people to read, such as `0.4s`, `12s` or `3m 20s`.
pub fn elapsed(millis: Millis) -> String {
    match millis / 1000 {
        0..10 => format!("{:.1}s", millis as f64 / 1000.0),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// A number with commas between its thousands, such as `1,788`.
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// Outside text as one escaped, quoted shell argument.
pub fn shell_word(word: &str, max_chars: usize) -> String {
    // Quoting fails only for a NUL, which `one_line` has already escaped.
    shlex::try_quote(&text::one_line(word, max_chars)).unwrap_or_default().into_owned()
}

/// A goal's first line.
pub fn title_of(goal: &str, max_chars: usize) -> String {
    text::one_line(goal.lines().next().unwrap_or_default(), max_chars)
}
