//! The bytes of an export.
//!
//! After a first line that names the format, the file is a list of frames. Each has one byte for its kind, eight for its
//! length (little-endian), and then its content. The last frame has the SHA-256 of every byte before it, followed by an
//! SSH signature of that digest if the export is signed. Nothing is compressed, so nothing can grow as it is read.

use std::io::{ErrorKind, Read, Write};

use anyhow::{Context, Result, anyhow, bail, ensure};
use remit_core::keys::{PublicKey, Purpose, SigningKey};
use remit_core::types::{Digest, problem, text};
use sha2::{Digest as _, Sha256};

use crate::workspace::ObjectKind;

const FIRST_LINE_START: &str = "remit export, format ";
const FORMAT: &str = "1";
const MAX_FIRST_LINE_BYTES: usize = 40;
pub const MAX_BYTES: u64 = 4 << 30;
const MAX_FRAME_BYTES: u64 = 512 << 20;
const MAX_FRAMES: usize = 10_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Manifest,
    /// A journal's record, and its large result if it has one. [`Kind::LargeResult`] comes just before its record.
    Record,
    LargeResult,
    Component,
    Object(ObjectKind),
    End,
}

const KINDS: [(u8, Kind); 8] = [
    (b'M', Kind::Manifest),
    (b'R', Kind::Record),
    (b'L', Kind::LargeResult),
    (b'W', Kind::Component),
    (b'c', Kind::Object(ObjectKind::Commit)),
    (b't', Kind::Object(ObjectKind::Tree)),
    (b'b', Kind::Object(ObjectKind::Blob)),
    (b'E', Kind::End),
];

fn limits() -> String {
    format!(
        "{} in all, {} for one file, and 10,000,000 records and objects",
        text::size(MAX_BYTES),
        text::size(MAX_FRAME_BYTES)
    )
}

/// The digest and the size of the frames so far.
#[derive(Default)]
struct Totals {
    hasher: Sha256,
    bytes: u64,
    frames: usize,
}

impl Totals {
    /// Counts a frame before its content is read or written. Returns whether it is within the limits.
    fn admit(&mut self, head: &[u8], length: u64) -> bool {
        self.hasher.update(head);
        self.bytes = self.bytes.saturating_add(head.len() as u64).saturating_add(length);
        self.frames += 1;
        length <= MAX_FRAME_BYTES && self.bytes <= MAX_BYTES && self.frames <= MAX_FRAMES
    }

    fn digest(&self) -> Digest {
        Digest(self.hasher.clone().finalize().into())
    }
}

pub struct FrameWriter<W> {
    file: W,
    totals: Totals,
}

impl<W: Write> FrameWriter<W> {
    pub fn new(mut file: W) -> Result<Self> {
        let first_line = format!("{FIRST_LINE_START}{FORMAT}\n");
        file.write_all(first_line.as_bytes())?;
        let mut totals = Totals::default();
        totals.admit(first_line.as_bytes(), 0);
        Ok(Self { file, totals })
    }

    pub fn write(&mut self, kind: Kind, content: &[u8]) -> Result<()> {
        let (tag, _) = KINDS.iter().find(|(_, known)| *known == kind).context("a kind of frame has no tag")?;
        let head = [&[*tag][..], &(content.len() as u64).to_le_bytes()].concat();
        if !self.totals.admit(&head, content.len() as u64) {
            let hint = "deny the roles the largest files in later runs, or copy the home and the repository instead";
            return Err(problem(format!("the run is over an export's limits of {}", limits()), hint));
        }
        self.totals.hasher.update(content);
        self.file.write_all(&head)?;
        Ok(self.file.write_all(content)?)
    }

    pub fn finish(mut self, key: Option<&SigningKey>) -> Result<()> {
        let digest = self.totals.digest();
        let signature = key.map(|key| key.sign(Purpose::Export, &digest.0)).transpose()?.unwrap_or_default();
        self.write(Kind::End, &[&digest.0, signature.trim_end().as_bytes()].concat())?;
        Ok(self.file.flush()?)
    }
}

/// What the last frame proves about the others.
pub struct Seal {
    pub digest: Digest,
    pub signer: Option<PublicKey>,
}

/// Gives `visit` each frame but the last. What it has seen can be relied on only once this has returned.
pub fn read(mut file: impl Read, mut visit: impl FnMut(Kind, Vec<u8>) -> Result<()>) -> Result<Seal> {
    let mut totals = Totals::default();
    totals.admit(&read_first_line(&mut file)?, 0);
    loop {
        let digest = totals.digest();
        let head: [u8; 9] = read_array(&mut file)?;
        let [tag, length @ ..] = head;
        let length = u64::from_le_bytes(length);
        let (_, kind) = KINDS.iter().find(|(known, _)| *known == tag).context("it has a part of an unknown kind")?;
        ensure!(totals.admit(&head, length), "it is over the limits of {}", limits());
        let mut content = Vec::new();
        ensure!(file.by_ref().take(length).read_to_end(&mut content)? as u64 == length, "it is cut off");
        if *kind == Kind::End {
            ensure!(file.read(&mut [0])? == 0, "something has been added to its end");
            return check_seal(digest, &content);
        }
        totals.hasher.update(&content);
        visit(*kind, content)?;
    }
}

fn read_array<const N: usize>(file: &mut impl Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    match file.read_exact(&mut bytes) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => bail!("it is cut off"),
        result => Ok(result.map(|()| bytes)?),
    }
}

fn read_first_line(file: &mut impl Read) -> Result<Vec<u8>> {
    let mut line = Vec::new();
    while !line.ends_with(b"\n") && line.len() < MAX_FIRST_LINE_BYTES {
        let Ok([byte]) = read_array(file) else { break };
        line.push(byte);
    }
    match String::from_utf8_lossy(&line).strip_prefix(FIRST_LINE_START).and_then(|rest| rest.strip_suffix('\n')) {
        Some(FORMAT) => Ok(line),
        Some(other) if other.ends_with('\r') => bail!("its line endings have been converted, as if it were text"),
        Some(other) => bail!("it is in format {}, and this Remit reads format {FORMAT}", text::one_line(other, 20)),
        None => bail!("it is not a file that `remit export` wrote"),
    }
}

fn check_seal(digest: Digest, content: &[u8]) -> Result<Seal> {
    let signature = content.strip_prefix(&digest.0).context("it has changed since it was written")?;
    let verify = || {
        PublicKey::that_signed(Purpose::Export, &digest.0, &String::from_utf8_lossy(signature))
            .ok_or_else(|| anyhow!("its signature doesn't match its content"))
    };
    Ok(Seal { digest, signer: (!signature.is_empty()).then(verify).transpose()? })
}
