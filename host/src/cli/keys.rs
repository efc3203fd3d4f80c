//! Reads private keys, and asks for their passphrases at a terminal.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::Result;
use remit_core::keys::SigningKey;
use remit_core::types::text;
use remit_runtime::setup::keys::{self, AskPassphrase};

/// A way to ask for a passphrase, if there is a terminal.
pub fn passphrase_prompt() -> Option<AskPassphrase> {
    fn ask(key: &Path) -> std::io::Result<String> {
        rpassword::prompt_password(format!("Passphrase for {}: ", text::one_line(&key.to_string_lossy(), 200)))
    }
    std::io::stdin().is_terminal().then_some(ask)
}

pub fn read(path: &Path) -> Result<SigningKey> {
    Ok(keys::read_private(path, passphrase_prompt())?.key)
}
