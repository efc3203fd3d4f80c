//! Signs a statement in a DSSE envelope, and opens one.

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{PREDICATE_TYPE, Statement};
use crate::keys::{PublicKey, SigningKey};
use crate::types::text;

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const MAX_SIGNATURES: usize = 16;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<EnvelopeSignature>,
}

#[derive(Debug, Serialize, Deserialize)]
struct EnvelopeSignature {
    /// The key's fingerprint. It is only a hint, because nothing signs it.
    #[serde(default)]
    keyid: String,
    sig: String,
}

/// Why a note holds no statement that can be relied on.
#[derive(Clone, Debug, thiserror::Error)]
pub enum EnvelopeError {
    #[error("is cut off, or is not an envelope: {0}")]
    Damaged(String),
    #[error("is signed by another key ({0})")]
    OtherKey(String),
    #[error("has been changed since it was signed")]
    Altered,
    #[error("holds a statement of the type `{0}`, and this Remit reads `{PREDICATE_TYPE}`")]
    OtherType(String),
}

fn damaged(error: impl ToString) -> EnvelopeError {
    EnvelopeError::Damaged(text::one_line(&error.to_string(), 200))
}

/// The bytes that are signed, which DSSE calls the pre-authentication encoding.
fn signed_bytes(payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {PAYLOAD_TYPE} {} ", PAYLOAD_TYPE.len(), payload.len()).as_bytes(), payload].concat()
}

impl Envelope {
    pub fn sign(statement: &Statement, key: &SigningKey) -> Result<Self> {
        let payload = serde_json::to_vec(statement)?;
        let sig = STANDARD.encode(key.sign_raw(&signed_bytes(&payload))?);
        Ok(Self {
            payload_type: PAYLOAD_TYPE.into(),
            payload: STANDARD.encode(payload),
            signatures: vec![EnvelopeSignature { keyid: key.public().fingerprint(), sig }],
        })
    }

    /// Verifies a note against `keys`. Returns its statement, and the key that signed it.
    pub fn open<'a>(note: &[u8], keys: &[&'a PublicKey]) -> Result<(Statement, &'a PublicKey), EnvelopeError> {
        let envelope: Self = serde_json::from_slice(note).map_err(damaged)?;
        if envelope.payload_type != PAYLOAD_TYPE || !(1..=MAX_SIGNATURES).contains(&envelope.signatures.len()) {
            return Err(damaged(format!("it needs an in-toto payload, and 1 to {MAX_SIGNATURES} signatures")));
        }
        let payload = STANDARD.decode(&envelope.payload).map_err(damaged)?;
        let key = envelope.find_signer(&signed_bytes(&payload), keys)?;

        let statement: Value = serde_json::from_slice(&payload).map_err(damaged)?;
        if statement["predicateType"] != PREDICATE_TYPE {
            let found = statement["predicateType"].as_str().unwrap_or_default();
            return Err(EnvelopeError::OtherType(text::one_line(found, 200)));
        }
        Ok((serde_json::from_value(statement).map_err(damaged)?, key))
    }

    fn find_signer<'a>(&self, message: &[u8], keys: &[&'a PublicKey]) -> Result<&'a PublicKey, EnvelopeError> {
        let mut names_known_key = false;
        for signature in &self.signatures {
            let bytes = STANDARD.decode(&signature.sig).map_err(damaged)?;
            let Some(key) = keys.iter().find(|key| key.fingerprint() == signature.keyid) else { continue };
            if key.verifies_raw(message, &bytes) {
                return Ok(key);
            }
            names_known_key = true;
        }
        if names_known_key {
            return Err(EnvelopeError::Altered);
        }
        let named: Vec<_> = self.signatures.iter().map(|signature| signature.keyid.as_str()).collect();
        Err(EnvelopeError::OtherKey(text::one_line(&named.join(", "), 200)))
    }
}
