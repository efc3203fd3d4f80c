//! Fuzz targets for the parsers that Remit has of its own. `fuzz/run` runs them.
//!
//! A target is a module with a list of parsers. The first byte of an input chooses one of those, which gets the rest.
//! To add a parser, add it to a list, and put a valid input in `seeds/TARGET/PARSER/`. A `.wat` file there is assembled.

mod addresses;
mod components;
#[cfg(feature = "extractor")]
mod documents;
mod edits;
mod exports;
mod included;
mod items;
mod manifests;
mod passages;
#[cfg(feature = "extractor")]
mod pdfs;
mod proofs;
mod replies;
mod reports;
mod requests;
mod schemas;
mod teams;
mod values;

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Context, Result, ensure};
#[cfg(feature = "extractor")]
use included::extractor::{Cause, Extracted, Flaw, Row, Sheet, archive, blocks};
use included::{authoring, tokens};
pub use passages::check_quotes;
use remit_core::types::Digest;

/// Gives any bytes to a parser, and panics if that breaks an invariant. Returns `None` if the parser refused them.
type Check = fn(&[u8]) -> Option<()>;

/// Parsers that are fuzzed together.
pub struct Target {
    pub name: &'static str,
    /// Each with the name of its folder of seeds.
    parsers: &'static [(&'static str, Check)],
}

pub const TARGETS: &[Target] = &[
    #[cfg(feature = "extractor")]
    pdfs::TARGET,
    #[cfg(feature = "extractor")]
    documents::TARGET,
    addresses::TARGET,
    components::TARGET,
    edits::TARGET,
    exports::TARGET,
    items::TARGET,
    manifests::TARGET,
    passages::TARGET,
    proofs::TARGET,
    replies::TARGET,
    reports::TARGET,
    requests::TARGET,
    schemas::TARGET,
    teams::TARGET,
    values::TARGET,
];

impl Target {
    pub fn named(name: &str) -> Result<&'static Self> {
        TARGETS.iter().find(|target| target.name == name).with_context(|| format!("no target is called `{name}`"))
    }

    /// Returns whether the input got past its parser's first checks.
    pub fn run(&self, input: &[u8]) -> bool {
        let Some((choice, bytes)) = input.split_first() else { return false };
        let (_, check) = self.parsers[usize::from(*choice) % self.parsers.len()];
        check(bytes).is_some()
    }

    /// The target's seeds, as inputs for [`Self::run`]. It is an error if a parser has none, or refuses one, since the
    /// fuzzer might then never reach the code that matters.
    pub fn seeds(&self) -> Result<Vec<Vec<u8>>> {
        let mut seeds = Vec::new();
        for ((parser, _), choice) in self.parsers.iter().zip(0..) {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds").join(self.name).join(parser);
            let files: Vec<_> = folder.read_dir().into_iter().flatten().collect();
            ensure!(!files.is_empty(), "`{}` has no seeds", folder.display());
            for file in files {
                let path = file?.path();
                let is_wat = path.extension().is_some_and(|extension| extension == "wat");
                let seed = if is_wat { wat::parse_file(&path)? } else { std::fs::read(&path)? };
                let input = [vec![choice], seed].concat();
                ensure!(self.run(&input), "the seed `{}` is refused by its parser", path.display());
                seeds.push(input);
            }
        }
        Ok(seeds)
    }
}

fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(bytes)
}

/// Divides an input at its form feeds, for a parser that takes several things. A part that is missing is empty.
fn parts<const N: usize>(bytes: &[u8]) -> [&[u8]; N] {
    let mut parts = bytes.splitn(N, |byte| *byte == b'\x0c');
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}

/// A copy with one bit changed, at an offset below `end`. The bytes themselves decide which, so a failure repeats.
fn with_one_bit_changed(bytes: &[u8], end: usize) -> Vec<u8> {
    let [bit, high, low, ..] = Digest::of(bytes).0;
    let mut changed = bytes.to_vec();
    changed[usize::from(u16::from_be_bytes([high, low])) % end] ^= 1 << (bit % 8);
    changed
}

/// A temporary folder with these files, for a parser that takes a path.
fn folder_with(files: &[(&str, &[u8])]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().expect("can't make a temporary folder");
    for (name, bytes) in files {
        std::fs::write(folder.path().join(name), bytes).expect("can't write a temporary file");
    }
    folder
}
