//! What is read from a component before it is compiled.

use std::sync::LazyLock;

use remit_core::team::Declaration;
use remit_runtime::wasm::{Manifest, signature};
use ssh_key::PrivateKey;
use ssh_key::private::Ed25519Keypair;

use crate::{Target, with_one_bit_changed};

pub const TARGET: Target = Target {
    name: "components",
    parsers: &[("manifest", manifest), ("signature", signed), ("declaration", declaration)],
};

fn manifest(bytes: &[u8]) -> Option<()> {
    let manifest = Manifest::read("fuzzed", bytes).ok()?;
    assert!(manifest.wasi.iter().all(|name| name.starts_with("wasi:") && !name.starts_with("wasi:http")));
    Some(())
}

fn signed(bytes: &[u8]) -> Option<()> {
    static KEY: LazyLock<PrivateKey> = LazyLock::new(|| Ed25519Keypair::from_seed(&[1; 32]).into());
    let is_signed = |bytes: &[u8]| {
        signature::signer(bytes).is_ok_and(|key| key.is_some_and(|key| key.key_data() == KEY.public_key().key_data()))
    };
    assert!(!is_signed(bytes), "a component that the key never signed was accepted");

    let manifest = Manifest::read("fuzzed", bytes).ok()?;
    let signed = signature::sign(bytes, &KEY).unwrap();
    assert!(is_signed(&signed));
    assert_eq!(Manifest::read("signed", &signed).unwrap().tools, manifest.tools);
    let section = signed.windows(15).rposition(|name| name == b"remit-signature").unwrap();
    assert!(!is_signed(&with_one_bit_changed(&signed, section)), "a changed component was accepted");
    Some(())
}

fn declaration(bytes: &[u8]) -> Option<()> {
    Declaration::parse("fuzzed", bytes).ok().map(drop)
}
