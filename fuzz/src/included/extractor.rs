//! The extractor's parsers, with the types of `extractor.wit` and in place of the instance that they run in.

#[path = "../../../host/extractor/src/archive.rs"]
pub mod archive;
#[path = "../../../host/extractor/src/blocks.rs"]
pub mod blocks;
#[path = "../../../host/extractor/src/docx.rs"]
pub mod docx;
#[path = "../../../host/extractor/src/html.rs"]
pub mod html;
#[path = "../../../host/extractor/src/pdf/mod.rs"]
pub mod pdf;
#[path = "../../../host/extractor/src/workbook.rs"]
pub mod workbook;

use std::panic::{self, UnwindSafe};
use std::sync::Once;

pub use remit_core::survey::Cause;

pub struct Flaw {
    pub cause: Cause,
    pub detail: String,
}

pub struct Extracted {
    pub text: String,
    pub flaw: Option<Flaw>,
}

pub struct Row {
    pub number: u32,
    pub cells: Vec<String>,
}

pub struct Sheet {
    pub name: String,
    pub rows: Vec<Row>,
}

impl Flaw {
    fn new(cause: Cause, detail: impl Into<String>) -> Self {
        Self { cause, detail: detail.into() }
    }

    fn damaged(error: impl std::fmt::Display) -> Self {
        Self::new(Cause::Damaged, error.to_string())
    }
}

/// Runs a parser. A library's panic would end only its own instance, so it is logged and counts as a refusal. Any other
/// panic still goes to libFuzzer's hook, which aborts.
pub fn contained<T>(parse: impl FnOnce() -> Result<T, Flaw> + UnwindSafe) -> Option<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let abort = panic::take_hook();
        panic::set_hook(Box::new(move |info| match info.location() {
            Some(place) if place.file().contains("/registry/src/") => eprintln!("a library panicked at {place}"),
            _ => abort(info),
        }));
    });
    panic::catch_unwind(parse).ok()?.ok()
}

/// Checks what holds for the text of any document. Returns `None` if there is none.
pub fn check_text(Extracted { text, .. }: Extracted) -> Option<()> {
    let control = text.chars().find(|character| character.is_control() && !matches!(character, '\n' | '\u{c}'));
    assert_eq!(control, None, "in {text:?}");
    text.contains(char::is_alphanumeric).then_some(())
}
