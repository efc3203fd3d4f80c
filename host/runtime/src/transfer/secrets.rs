//! Keeps the keys that a run uses out of its export. Any other key may be the repository's test data, so it can stay.

use anyhow::Result;
use memchr::memmem;
use remit_core::journal::Header;
use remit_core::keys::{PublicKey, SigningKey};
use remit_core::team::Team;
use remit_core::types::problem;
use remit_services::SHORTEST_KEY;
use ssh_key::PrivateKey;

use crate::Host;

const KEY_BEGIN: &str = "-----BEGIN OPENSSH PRIVATE KEY-----";
const KEY_END: &str = "-----END OPENSSH PRIVATE KEY-----";
const WHERE: &str = "in its ticket, its team or a file that a role may read";

pub(super) struct Secrets<'a> {
    /// The name and the value of each variable that holds one of the team's API keys.
    variables: Vec<(&'a str, &'a str)>,
    /// The fingerprints of the keys that sign the run, its export and its answers.
    signers: Vec<String>,
}

impl<'a> Secrets<'a> {
    pub fn of(host: &'a Host, header: &Header, team: &'a Team, export_key: Option<&SigningKey>) -> Self {
        let variables = team.spec.key_variables().filter_map(|name| Some((name, host.env().text(name)?)));
        let people = team.people.iter().flat_map(|people| people.0.values());
        let mut signers: Vec<_> = people.map(PublicKey::fingerprint).collect();
        signers.extend(header.sign_key.as_ref().map(|key| key.fingerprint.clone()));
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

/// The fingerprint of each OpenSSH private key in a file, or in a journal's JSON.
fn private_keys_in(part: &[u8]) -> Vec<String> {
    if !contains(part, KEY_BEGIN) {
        return Vec::new();
    }
    let fingerprint = |after_begin: &str| {
        let (body, _) = after_begin.split_once(KEY_END)?;
        let body = body.replace("\\r", "").replace("\\n", "\n");
        let lines: Vec<_> = body.split_whitespace().collect();
        let key = PrivateKey::from_openssh(format!("{KEY_BEGIN}\n{}\n{KEY_END}", lines.join("\n"))).ok()?;
        Some(PublicKey::from(key.public_key().clone()).fingerprint())
    };
    String::from_utf8_lossy(part).split(KEY_BEGIN).skip(1).filter_map(fingerprint).collect()
}
