//! Pointers to what the host served.
//!
//! A pointer carries a keyed hash that only the host can make, so the only ways to hold one are to
//! be served it or to be told it (guarantee 5).

use hmac::{Hmac, KeyInit, Mac};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::Sha256;

use super::{Digest, ObjectId, Refusal, RepoPath};

const KEPT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Clone, Debug, PartialEq)]
pub enum EvidenceSource {
    File(RepoPath),
    /// What a command printed, and the tree that it could read.
    Output {
        command: String,
        tree: ObjectId,
    },
    /// A task's change; the object is its commit.
    Change(String),
    Page(String),
    Mcp(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    pub source: EvidenceSource,
    pub object: ObjectId,
    pub lines: Option<(u32, u32)>,
}

impl Evidence {
    pub const SCHEME: &str = "evidence://";

    fn kind_and_name(&self) -> (&'static str, &str) {
        match &self.source {
            EvidenceSource::File(path) => ("file", path.as_str()),
            EvidenceSource::Output { command, .. } => ("output", command),
            EvidenceSource::Change(task) => ("change", task),
            EvidenceSource::Page(url) => ("page", url),
            EvidenceSource::Mcp(tool) => ("mcp", tool),
        }
    }

    /// Where it came from, in the host's words.
    pub fn label(&self, uri: &str) -> EvidenceLabel {
        let (kind, source) = self.kind_and_name();
        EvidenceLabel { uri: uri.to_owned(), kind: kind.to_owned(), source: source.to_owned(), lines: self.lines }
    }

    /// `src/cart.py:3-9`
    pub fn place(&self) -> String {
        match (self.kind_and_name().1, self.lines) {
            (name, Some((first, last))) if first == last => format!("{name}:{first}"),
            (name, Some((first, last))) => format!("{name}:{first}-{last}"),
            (name, None) => name.to_owned(),
        }
    }

    /// The lines that it points to, of all that its source holds.
    pub fn cut(&self, whole: &[u8]) -> Vec<u8> {
        let (first, last) = self.lines.unwrap_or((1, u32::MAX));
        let lines = whole.split_inclusive(|byte| *byte == b'\n').zip(1..=last);
        lines.filter(|(_, number)| *number >= first).flat_map(|(line, _)| line).copied().collect()
    }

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
        let name = percent_decode_str(name).decode_utf8().ok()?.into_owned();
        let (object, tree) = objects.split_once('+').unwrap_or((objects, ""));
        let source = match kind {
            "file" => EvidenceSource::File(name.parse().ok()?),
            "output" => EvidenceSource::Output { command: name, tree: tree.parse().ok()? },
            "change" => EvidenceSource::Change(name),
            "page" => EvidenceSource::Page(name),
            "mcp" => EvidenceSource::Mcp(name),
            _ => return None,
        };
        Some(Self { source, object: object.parse().ok()?, lines })
    }
}

/// Where a piece of evidence came from. The host writes this, so a role can't misname a source.
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct EvidenceLabel {
    pub uri: String,
    /// file, output, change, page or mcp.
    pub kind: String,
    pub source: String,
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
    /// The first release hashed the key together with the message. Its runs keep doing so, as their journals hold the results.
    Hashed(Digest),
}

impl RunSecret {
    /// `random` must come from a secure source.
    pub fn new(random: [u8; 32]) -> Self {
        Self::Hmac { key: Digest(random) }
    }

    /// A value that only a holder of the secret can work out, and that differs for each purpose and subject.
    pub fn derive(&self, purpose: &str, subject: &str) -> Digest {
        match self {
            Self::Hmac { key } => {
                // HMAC pads a short key with zeros to one block.
                let mut block = [0; 64];
                block[..32].copy_from_slice(&key.0);
                let mac =
                    Hmac::<Sha256>::new(&block.into()).chain_update(purpose).chain_update([0]).chain_update(subject);
                Digest(mac.finalize().into_bytes().into())
            }
            Self::Hashed(key) => Digest::of_parts(&[&key.0, purpose.as_bytes(), subject.as_bytes()]),
        }
    }

    fn signature(&self, body: &str) -> String {
        hex::encode(&self.derive("evidence", body).0[..8])
    }

    pub fn sign(&self, evidence: &Evidence) -> String {
        let (kind, name) = evidence.kind_and_name();
        let lines = evidence.lines.map(|(first, last)| format!(":{first}-{last}")).unwrap_or_default();
        let mut body =
            format!("{}{kind}/{}{lines}@{}", Evidence::SCHEME, utf8_percent_encode(name, KEPT), evidence.object);
        if let EvidenceSource::Output { tree, .. } = &evidence.source {
            body = format!("{body}+{tree}");
        }
        format!("{body}~{}", self.signature(&body))
    }

    pub fn open(&self, uri: &str) -> Result<Evidence, Refusal> {
        uri.rsplit_once('~')
            .filter(|(body, signature)| *signature == self.signature(body))
            .and_then(|(body, _)| Evidence::parse(body))
            .ok_or_else(|| Refusal::UnknownEvidence { uri: uri.to_owned() })
    }

    /// Checks every string in `value` that claims to be evidence, and returns them opened.
    pub fn open_all<'a>(&self, value: &'a Value) -> Result<Vec<(&'a str, Evidence)>, Refusal> {
        let cited = super::json::strings(value).into_iter().filter(|text| text.starts_with(Evidence::SCHEME));
        cited.map(|uri| Ok((uri, self.open(uri)?))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_this_run_minted_opens() {
        let secret = RunSecret::new([1; 32]);
        let source = EvidenceSource::File("a b/é:@~+.py".parse().unwrap());
        let evidence = Evidence { source, object: ObjectId([7; 20]), lines: Some((3, 9)) };
        let uri = secret.sign(&evidence);
        assert_eq!(secret.open(&uri).unwrap(), evidence);
        assert!(secret.open(&uri.replace("3-9", "3-8")).is_err());
        assert!(RunSecret::new([2; 32]).open(&uri).is_err());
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
