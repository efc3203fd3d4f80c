//! Keeps the keys that a run uses out of its export. Any other key may be the repository's test data, so it can stay.

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use memchr::memmem;
use remit_core::journal::KeyFile;
use remit_core::keys::{PublicKey, SigningKey};
use remit_core::team::Team;
use remit_core::types::problem;
use remit_services::SHORTEST_KEY;

use crate::Host;

const KEY_BEGIN: &str = "-----BEGIN OPENSSH PRIVATE KEY-----";
const KEY_LINE_WIDTH: usize = 70;
/// The public key ends within four lines. This leaves room for a long path before each of them.
const KEY_SEARCH_BYTES: usize = 4096;
const WHERE: &str = "in its ticket, its team or a file that a role may read";

pub(super) struct Secrets<'a> {
    /// The name and the value of each variable that holds one of the team's API keys.
    variables: Vec<(&'a str, &'a str)>,
    /// The fingerprints of the keys that sign the run, its export and its answers.
    signers: Vec<String>,
}

impl<'a> Secrets<'a> {
    pub fn of(
        host: &'a Host,
        run_keys: impl Iterator<Item = &'a KeyFile>,
        team: &'a Team,
        export_key: Option<&SigningKey>,
    ) -> Self {
        let variables = team.spec.key_variables().filter_map(|name| Some((name, host.env().text(name)?)));
        let people = team.people.iter().flat_map(|people| people.0.values());
        let mut signers: Vec<_> = people.map(PublicKey::fingerprint).collect();
        signers.extend(run_keys.map(|key| key.fingerprint.clone()));
        signers.extend(export_key.map(|key| key.public().fingerprint()));
        Self { variables: variables.filter(|(_, value)| value.len() >= SHORTEST_KEY).collect(), signers }
    }

    /// Fails if a part of the export holds one of them.
    pub fn refuse_in(&self, part: &[u8]) -> Result<()> {
        if let Some((name, _)) = self.variables.iter().find(|(_, value)| contains(part, value)) {
            return Err(problem(
                format!("the run holds the key in ${name}, {WHERE}"),
                "revoke that key, since the run's roles could see it too, and export again with the new one set",
            ));
        }
        match private_keys_in(part).into_iter().find(|fingerprint| self.signers.contains(fingerprint)) {
            Some(fingerprint) => Err(problem(
                format!("the run holds the private key {fingerprint}, {WHERE}"),
                "replace that key, since the run's roles could see it too, and keep the new one outside the repository",
            )),
            None => Ok(()),
        }
    }
}

fn contains(part: &[u8], text: &str) -> bool {
    memmem::find(part, text.as_bytes()).is_some()
}

/// The fingerprint of each OpenSSH private key in a part.
fn private_keys_in(part: &[u8]) -> Vec<String> {
    let starts = memmem::find_iter(part, KEY_BEGIN);
    starts.filter_map(|start| public_half(&part[start..])).map(|key| key.fingerprint()).collect()
}

/// Finds the public key that comes early in a private key's file, even an encrypted one.
///
/// The text may be in JSON, a diff or a numbered listing. Each of those only puts something before a line's base64.
fn public_half(text: &[u8]) -> Option<PublicKey> {
    let words =
        text[..text.len().min(KEY_SEARCH_BYTES)].split(|byte| !byte.is_ascii_alphanumeric() && !b"+/".contains(byte));
    let lines = words.filter_map(|word| word.get(word.len().checked_sub(KEY_LINE_WIDTH)?..));
    let mut base64 = lines.flatten().copied().collect::<Vec<_>>();
    base64.truncate(base64.len() / 4 * 4);
    let bytes = STANDARD.decode(base64).ok()?;

    // Each field is its length, and then its content.
    let key_at = |offset: usize| {
        let (length, rest) = bytes[offset..].split_first_chunk()?;
        ssh_key::PublicKey::from_bytes(rest.get(..u32::from_be_bytes(*length) as usize)?).ok()
    };
    (0..bytes.len()).find_map(key_at).map(PublicKey::from)
}
