//! Signs components with SSH keys, and verifies their signatures.
//!
//! A signature is the component's last custom section, so it travels with the file. It covers every byte before it.

use anyhow::{Result, anyhow};
use ssh_key::{HashAlg, LineEnding, PrivateKey, PublicKey, SshSig};
use wasmparser::{Chunk, Parser, Payload};

/// The name of the custom section, which is also the SSH signature's namespace.
const NAME: &str = "remit-signature";

/// Splits a component into the bytes that a signature covers, and the signature if there is one.
fn split_signature(bytes: &[u8]) -> (&[u8], Option<&[u8]>) {
    let mut parser = Parser::new(0);
    let mut offset = 0;
    while let Some(rest) = bytes.get(offset..)
        && let Ok(Chunk::Parsed { consumed, payload }) = parser.parse(rest, true)
    {
        match payload {
            Payload::CustomSection(section) if section.name() == NAME && consumed == rest.len() => {
                return (&bytes[..offset], Some(section.data()));
            }
            // The parser consumes only the header of a nested module or component, so its body is skipped here.
            Payload::ModuleSection { unchecked_range: body, .. }
            | Payload::ComponentSection { unchecked_range: body, .. } => offset += body.len(),
            Payload::End(_) => break,
            _ => {}
        }
        offset += consumed;
    }
    (bytes, None)
}

/// Returns the component signed with `key`. Any earlier signature is replaced.
pub fn sign(bytes: &[u8], key: &PrivateKey) -> Result<Vec<u8>> {
    let (signed, _) = split_signature(bytes);
    let pem = key.sign(NAME, HashAlg::Sha512, signed)?.to_pem(LineEnding::LF)?;
    let mut component = signed.to_vec();
    wasm_encoder::ComponentSection::append_to_component(
        &wasm_encoder::CustomSection { name: NAME.into(), data: pem.as_bytes().into() },
        &mut component,
    );
    Ok(component)
}

/// Verifies the component's signature, and returns the key that made it. Returns `None` if it is unsigned.
///
/// An error's message is meant to follow the component's name, as in "`x.wasm` has changed since it was signed".
pub fn signer(bytes: &[u8]) -> Result<Option<PublicKey>> {
    let (signed, Some(pem)) = split_signature(bytes) else { return Ok(None) };
    let signature = SshSig::from_pem(pem).map_err(|_| anyhow!("has a signature that can't be read"))?;
    let key = PublicKey::from(signature.public_key().clone());
    key.verify(NAME, signed, &signature).map_err(|_| anyhow!("has changed since it was signed"))?;
    Ok(Some(key))
}
