//! Pointers to what the host served.
//!
//! A pointer carries a keyed hash that only the host can make, so the only ways to hold one are to
//! be served it or to be told it (guarantee 5).

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Digest, ObjectId, Refusal, RepoPath, text};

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
    pub fn label(&self, uri: &str) -> Value {
        let (kind, source) = self.kind_and_name();
        json!({ "uri": uri, "kind": kind, "source": source, "lines": self.lines })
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

/// A run's secret, with which it signs evidence and seeds its agents.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct RunSecret(pub Digest);

impl RunSecret {
    pub fn derive(&self, purpose: &str, subject: &str) -> Digest {
        Digest::of_parts(&[&self.0.0, purpose.as_bytes(), subject.as_bytes()])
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
            .ok_or_else(|| {
                let shown = text::clip(uri, 200);
                Refusal::denied(format!(
                    "the host never served the evidence `{shown}`; cite a uri exactly as a tool gave it"
                ))
            })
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
        let secret = RunSecret(Digest::of("one run"));
        let source = EvidenceSource::File("a b/é:@~+.py".parse().unwrap());
        let evidence = Evidence { source, object: ObjectId([7; 20]), lines: Some((3, 9)) };
        let uri = secret.sign(&evidence);
        assert_eq!(secret.open(&uri).unwrap(), evidence);
        assert!(secret.open(&uri.replace("3-9", "3-8")).is_err());
        assert!(RunSecret(Digest::of("another run")).open(&uri).is_err());
    }
}
