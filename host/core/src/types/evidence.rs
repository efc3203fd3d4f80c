//! Evidence: signed links to things that the host served to a role.
//!
//! A link looks like `evidence://KIND/NAME[;PLACE][:FIRST-LAST]@OBJECT[+TREE]~SIGNATURE`. Only the host can make the signature,
//! so a role can't make a link up. It must have got it from a tool, or from another role.

use hmac::{Hmac, KeyInit, Mac};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::Sha256;

use super::{Digest, ObjectId, Refusal, RepoPath};
use crate::survey::Place;

/// The characters of a name that are percent-encoded in a link, so that they can't be taken for its separators.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
/// How much of the keyed hash a link carries.
const SIGNATURE_BYTES: usize = 8;
const SHA256_BLOCK_BYTES: usize = 64;

/// Where a piece of evidence came from.
#[derive(Clone, Debug, PartialEq)]
pub enum EvidenceSource {
    File(RepoPath),
    /// The text that was extracted from a file, and the place in that file.
    Document {
        path: RepoPath,
        place: Place,
    },
    /// What a command printed, and the tree that it could read.
    Output {
        command: String,
        tree: ObjectId,
    },
    /// The change of the task with this id.
    Change(String),
    /// The web page at this URL.
    Page(String),
    /// A result of the MCP tool with this name.
    Mcp(String),
    /// A file of an installed dependency.
    Dependency(RepoPath),
    /// A past commit, or a file as it was in one, and the tree of the files that it shows.
    History {
        name: String,
        tree: ObjectId,
    },
}

/// What an evidence link points to.
#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    pub source: EvidenceSource,
    /// The blob that holds the content or, for a change, its commit.
    pub object: ObjectId,
    /// The first and last line, counting from 1. `None` means all of it.
    pub lines: Option<(u32, u32)>,
}

impl Evidence {
    pub const SCHEME: &str = "evidence://";

    fn kind_and_name(&self) -> (&'static str, &str) {
        match &self.source {
            EvidenceSource::File(path) => ("file", path.as_str()),
            EvidenceSource::Document { path, .. } => ("document", path.as_str()),
            EvidenceSource::Output { command, .. } => ("output", command),
            EvidenceSource::Change(task) => ("change", task),
            EvidenceSource::Page(url) => ("page", url),
            EvidenceSource::Mcp(tool) => ("mcp", tool),
            EvidenceSource::Dependency(path) => ("dependency", path.as_str()),
            EvidenceSource::History { name, .. } => ("history", name),
        }
    }

    /// Describes where it came from. `uri` is its link.
    pub fn label(&self, uri: &str) -> EvidenceLabel {
        let (kind, source) = self.kind_and_name();
        EvidenceLabel { uri: uri.to_owned(), kind: kind.to_owned(), source: source.to_owned(), lines: self.lines }
    }

    /// Its name and lines, like `src/cart.py:3-9`, or its name and place, like `acme.pdf, page 3`.
    pub fn location(&self) -> String {
        if let EvidenceSource::Document { path, place } = &self.source {
            return format!("{path}, {place}");
        }
        match (self.kind_and_name().1, self.lines) {
            (name, Some((first, last))) if first == last => format!("{name}:{first}"),
            (name, Some((first, last))) => format!("{name}:{first}-{last}"),
            (name, None) => name.to_owned(),
        }
    }

    /// Given the whole content of its source, returns the lines that it points to.
    pub fn cited_lines(&self, whole: &[u8]) -> Vec<u8> {
        let (first, last) = self.lines.unwrap_or((1, u32::MAX));
        let lines = whole.split_inclusive(|byte| *byte == b'\n').zip(1..=last);
        let mut cited: Vec<_> =
            lines.filter(|(_, number)| *number >= first).flat_map(|(line, _)| line).copied().collect();
        if matches!(self.source, EvidenceSource::Document { .. }) {
            // The form feeds only count the pages.
            cited.retain(|byte| *byte != b'\x0c');
        }
        cited
    }

    /// Parses a link whose signature has been removed.
    fn parse(body: &str) -> Option<Self> {
        let (place, objects) = body.strip_prefix(Self::SCHEME)?.split_once('@')?;
        let (kind, place) = place.split_once('/')?;
        let (name, lines) = match place.split_once(':') {
            Some((name, lines)) => {
                let (first, last) = lines.split_once('-')?;
                (name, Some((first.parse().ok()?, last.parse().ok()?)))
            }
            None => (place, None),
        };
        let (name, place) = name.split_once(';').unwrap_or((name, ""));
        let name = percent_decode_str(name).decode_utf8().ok()?.into_owned();
        let (object, tree) = objects.split_once('+').unwrap_or((objects, ""));
        let source = match kind {
            "file" => EvidenceSource::File(name.parse().ok()?),
            "document" => EvidenceSource::Document { path: name.parse().ok()?, place: Place::from_link(place)? },
            "output" => EvidenceSource::Output { command: name, tree: tree.parse().ok()? },
            "change" => EvidenceSource::Change(name),
            "page" => EvidenceSource::Page(name),
            "mcp" => EvidenceSource::Mcp(name),
            "dependency" => EvidenceSource::Dependency(name.parse().ok()?),
            "history" => EvidenceSource::History { name, tree: tree.parse().ok()? },
            _ => return None,
        };
        Some(Self { source, object: object.parse().ok()?, lines })
    }
}

/// Where a piece of evidence came from. The host writes this, so a role can't misname a source.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct EvidenceLabel {
    pub uri: String,
    /// One of file, document, output, change, page, mcp, dependency or history.
    pub kind: String,
    /// The path, command, task, URL or MCP tool.
    pub source: String,
    /// The first and last line, counting from 1. It is null for the whole source.
    pub lines: Option<(u32, u32)>,
}

/// A run's secret, with which it signs evidence and seeds its agents.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum RunSecret {
    Hmac {
        #[serde(rename = "hmac-sha256")]
        key: Digest,
    },
    /// The first release used a plain hash of the key and the message. Its runs must keep doing so, because their
    /// journals hold the results.
    Hashed(Digest),
}

impl RunSecret {
    /// `random` must come from a secure source.
    pub fn new(random: [u8; 32]) -> Self {
        Self::Hmac { key: Digest(random) }
    }

    /// Derives a value that can't be computed without the secret, and that differs for each purpose and subject.
    pub fn derive(&self, purpose: &str, subject: &str) -> Digest {
        match self {
            Self::Hmac { key } => {
                // HMAC pads a short key with zeros to one block.
                let mut block = [0; SHA256_BLOCK_BYTES];
                block[..key.0.len()].copy_from_slice(&key.0);
                let mac =
                    Hmac::<Sha256>::new(&block.into()).chain_update(purpose).chain_update([0]).chain_update(subject);
                Digest(mac.finalize().into_bytes().into())
            }
            Self::Hashed(key) => Digest::of_parts(&[&key.0, purpose.as_bytes(), subject.as_bytes()]),
        }
    }

    fn signature(&self, body: &str) -> String {
        hex::encode(&self.derive("evidence", body).0[..SIGNATURE_BYTES])
    }

    /// Makes the link for a piece of evidence.
    pub fn sign(&self, evidence: &Evidence) -> String {
        let (kind, name) = evidence.kind_and_name();
        let lines = evidence.lines.map(|(first, last)| format!(":{first}-{last}")).unwrap_or_default();
        let place = match &evidence.source {
            EvidenceSource::Document { place, .. } => format!(";{}", place.to_link()),
            _ => String::new(),
        };
        let mut body = format!(
            "{}{kind}/{}{place}{lines}@{}",
            Evidence::SCHEME,
            utf8_percent_encode(name, ESCAPED),
            evidence.object
        );
        if let EvidenceSource::Output { tree, .. } | EvidenceSource::History { tree, .. } = &evidence.source {
            body = format!("{body}+{tree}");
        }
        format!("{body}~{}", self.signature(&body))
    }

    /// Verifies a link's signature, and parses it.
    pub fn verify(&self, uri: &str) -> Result<Evidence, Refusal> {
        uri.rsplit_once('~')
            .filter(|(body, signature)| *signature == self.signature(body))
            .and_then(|(body, _)| Evidence::parse(body))
            .ok_or_else(|| Refusal::UnknownEvidence { uri: uri.to_owned() })
    }

    /// Verifies and parses every string in `value` that starts like an evidence link.
    pub fn verify_all<'a>(&self, value: &'a Value) -> Result<Vec<(&'a str, Evidence)>, Refusal> {
        let cited = super::json::strings(value).into_iter().filter(|text| text.starts_with(Evidence::SCHEME));
        cited.map(|uri| Ok((uri, self.verify(uri)?))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_link_that_this_run_signed_opens() {
        let secret = RunSecret::new([1; 32]);
        let source = EvidenceSource::File("a b/é:@~+.py".parse().unwrap());
        let evidence = Evidence { source, object: ObjectId([7; 20]), lines: Some((3, 9)) };
        let uri = secret.sign(&evidence);
        assert_eq!(secret.verify(&uri).unwrap(), evidence);
        assert!(secret.verify(&uri.replace("3-9", "3-8")).is_err());
        assert!(RunSecret::new([2; 32]).verify(&uri).is_err());
    }

    #[test]
    fn a_new_run_signs_with_hmac_and_a_stored_one_as_it_did() {
        let key = Digest([1; 32]);
        let new: RunSecret = serde_json::from_value(serde_json::json!({ "hmac-sha256": key })).unwrap();
        // From Python's `hmac.new(bytes([1] * 32), b"evidence\0x", "sha256")`.
        assert_eq!(
            new.derive("evidence", "x").hex(),
            "5e9df8ed424c8f2a1f3891631bea4b592a135c1b38607af39be1401180b1869f"
        );
        let stored: RunSecret = serde_json::from_value(serde_json::json!(key)).unwrap();
        assert_eq!(stored.derive("evidence", "x"), Digest::of_parts(&[&key.0, b"evidence", b"x"]));
    }
}
