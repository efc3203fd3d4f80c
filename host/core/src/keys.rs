//! SSH keys, with which hosts sign their work and people sign their answers.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use p256::ecdsa::signature::{Signer as _, Verifier};
use ssh_key::{Algorithm, EcdsaCurve, HashAlg, LineEnding, PrivateKey, Signature, SshSig};

use crate::types::{problem, serde_as_text};

const P256: Algorithm = Algorithm::Ecdsa { curve: EcdsaCurve::NistP256 };
pub(crate) const NOT_A_PUBLIC_KEY: &str = "this is not an SSH public key, like \"ssh-ed25519 AAAA… name\"";
/// Ends the first and the last line of a private key's file.
pub(crate) const PRIVATE_KEY_MARK: &str = "PRIVATE KEY-----";
pub const HOW_TO_MAKE_A_KEY: &str = "`ssh-keygen -t ed25519` makes a key that will do";

/// What a signature is for. One that was made for one purpose is not valid for another.
#[derive(Clone, Copy)]
pub enum Purpose {
    Commit,
    Answer,
    Export,
}

impl Purpose {
    /// The namespace of the SSH signature.
    pub fn namespace(self) -> &'static str {
        match self {
            Self::Commit => "git",
            Self::Answer => "remit-answer",
            Self::Export => "remit-export",
        }
    }
}

/// An SSH public key, written as in an `id_*.pub` file. Keys that differ only in their comments are equal.
#[derive(Clone, Debug)]
pub struct PublicKey(ssh_key::PublicKey);

impl PublicKey {
    /// Verifies an SSH signature, as `ssh-keygen -Y sign` writes it, and returns the key that made it.
    pub fn that_signed(purpose: Purpose, message: &[u8], signature: &str) -> Option<Self> {
        let signature = SshSig::from_pem(signature.trim()).ok()?;
        let key = ssh_key::PublicKey::from(signature.public_key().clone());
        key.verify(purpose.namespace(), message, &signature).ok()?;
        Some(Self(key))
    }

    /// Verifies a signature from [`SigningKey::sign_raw`].
    pub fn verifies_raw(&self, message: &[u8], signature: &[u8]) -> bool {
        let parsed = match self.0.algorithm() {
            Algorithm::Ed25519 => Signature::new(Algorithm::Ed25519, signature).ok(),
            _ => p256::ecdsa::Signature::from_der(signature).ok().and_then(|parsed| parsed.try_into().ok()),
        };
        parsed.is_some_and(|parsed| Verifier::verify(&self.0, message, &parsed).is_ok())
    }

    /// Such as `SHA256:…`, as `ssh-keygen -l` shows it.
    pub fn fingerprint(&self) -> String {
        self.0.fingerprint(HashAlg::Sha256).to_string()
    }

    pub fn comment(&self) -> String {
        self.0.comment().to_string()
    }

    /// Fails unless Remit can sign and verify with keys of this kind.
    pub fn check_kind(&self) -> Result<(), String> {
        match self.0.algorithm() {
            Algorithm::Ed25519 | P256 => Ok(()),
            other => Err(format!("the key is of the kind {other}, and Remit takes only Ed25519 and ECDSA P-256")),
        }
    }
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        self.0.key_data() == other.0.key_data()
    }
}

impl From<ssh_key::PublicKey> for PublicKey {
    fn from(key: ssh_key::PublicKey) -> Self {
        Self(key)
    }
}

impl FromStr for PublicKey {
    type Err = &'static str;

    fn from_str(given: &str) -> Result<Self, Self::Err> {
        ssh_key::PublicKey::from_openssh(given.trim()).map(Self).map_err(|_| NOT_A_PUBLIC_KEY)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.to_openssh().map_err(|_| fmt::Error)?)
    }
}
serde_as_text!(PublicKey);

/// An SSH private key that is ready to sign.
#[derive(Clone)]
pub struct SigningKey(Arc<PrivateKey>);

impl SigningKey {
    /// `key` must have been decrypted.
    pub fn new(key: PrivateKey) -> Result<Self> {
        let key = Self(Arc::new(key));
        key.public().check_kind().map_err(|message| problem(message, HOW_TO_MAKE_A_KEY))?;
        Ok(key)
    }

    pub fn private(&self) -> &PrivateKey {
        &self.0
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.public_key().clone())
    }

    /// Makes an SSH signature, in the text form that git and `ssh-keygen -Y verify` read.
    pub fn sign(&self, purpose: Purpose, message: &[u8]) -> Result<String> {
        Ok(self.0.sign(purpose.namespace(), HashAlg::Sha512, message)?.to_pem(LineEnding::LF)?)
    }

    /// Makes a signature with nothing of SSH's around it: Ed25519's 64 bytes, or ECDSA's two numbers in DER.
    pub fn sign_raw(&self, message: &[u8]) -> Result<Vec<u8>> {
        let signature: Signature = self.0.try_sign(message).map_err(|error| anyhow!("can't sign: {error}"))?;
        Ok(match signature.algorithm() {
            Algorithm::Ed25519 => signature.as_bytes().to_vec(),
            _ => p256::ecdsa::Signature::try_from(&signature)?.to_der().as_bytes().to_vec(),
        })
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SigningKey({})", self.public().fingerprint())
    }
}

#[cfg(test)]
impl SigningKey {
    /// The same seed always gives the same key.
    pub fn from_seed(seed: u8) -> Self {
        Self::new(ssh_key::private::Ed25519Keypair::from_seed(&[seed; 32]).into()).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_holds_for_one_message_and_one_purpose() {
        let key = SigningKey::from_seed(1);
        let signature = key.sign(Purpose::Answer, b"allow").unwrap();
        assert_eq!(PublicKey::that_signed(Purpose::Answer, b"allow", &signature), Some(key.public()));
        assert_eq!(PublicKey::that_signed(Purpose::Answer, b"refuse", &signature), None);
        assert_eq!(PublicKey::that_signed(Purpose::Commit, b"allow", &signature), None);
    }
}
