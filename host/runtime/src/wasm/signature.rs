//! Signing a component with an SSH key. The signature is its last custom section, so it goes wherever the
//! file does, and it covers every byte before it.

use anyhow::{Result, anyhow};
use ssh_key::{HashAlg, LineEnding, PrivateKey, PublicKey, SshSig};
use wasmparser::{Chunk, Parser, Payload};

/// The section's name, and the signature's namespace.
const NAME: &str = "remit-signature";

/// The signed bytes, and the signature if there is one.
fn split(bytes: &[u8]) -> (&[u8], Option<&[u8]>) {
    let (mut parser, mut at) = (Parser::new(0), 0);
    while let Some(Ok(Chunk::Parsed { consumed, payload })) = bytes.get(at..).map(|rest| parser.parse(rest, true)) {
        match payload {
            Payload::CustomSection(section) if section.name() == NAME && at + consumed == bytes.len() => {
                return (&bytes[..at], Some(section.data()));
            }
            Payload::ModuleSection { unchecked_range: inner, .. }
            | Payload::ComponentSection { unchecked_range: inner, .. } => at += inner.len(),
            Payload::End(_) => break,
            _ => {}
        }
        at += consumed;
    }
    (bytes, None)
}

/// The component with this signature in place of any that it had.
pub fn sign(bytes: &[u8], key: &PrivateKey) -> Result<Vec<u8>> {
    let (signed, _) = split(bytes);
    let pem = key.sign(NAME, HashAlg::Sha512, signed)?.to_pem(LineEnding::LF)?;
    let mut whole = signed.to_vec();
    wasm_encoder::ComponentSection::append_to_component(
        &wasm_encoder::CustomSection { name: NAME.into(), data: pem.as_bytes().into() },
        &mut whole,
    );
    Ok(whole)
}

/// Whose key signed the component. An error completes a sentence that starts with its name.
pub fn signer(bytes: &[u8]) -> Result<Option<PublicKey>> {
    let (signed, Some(pem)) = split(bytes) else { return Ok(None) };
    let signature = SshSig::from_pem(pem).map_err(|_| anyhow!("has a signature that can't be read"))?;
    let key = PublicKey::from(signature.public_key().clone());
    key.verify(NAME, signed, &signature).map_err(|_| anyhow!("has changed since it was signed"))?;
    Ok(Some(key))
}
