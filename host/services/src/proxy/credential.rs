//! A registry's credential, which the proxy adds to requests and takes out of answers.

use anyhow::{Context, Result};
use base64::Engine;
use hyper::header::HeaderValue;
use memchr::memmem;
use remit_core::env::HostEnv;

use crate::secrets;

pub struct Credential {
    pub header: HeaderValue,
    /// Each form in which a server might send it back.
    forms: Vec<String>,
}

impl Credential {
    /// A token, or `user:password`.
    pub fn from_variable(env: &HostEnv, name: &str) -> Result<Self> {
        let key = secrets::key(env, name, true)?.context("there is no key")?;
        let (header, mut forms) = match key.split_once(':') {
            Some((_, password)) => {
                let encoded = base64::prelude::BASE64_STANDARD.encode(&key);
                (format!("Basic {encoded}"), vec![encoded, key.clone(), password.to_owned()])
            }
            None => (format!("Bearer {key}"), vec![key]),
        };
        forms.insert(0, header.clone());
        forms.retain(|form| form.len() >= secrets::SHORTEST_KEY);
        let mut header = HeaderValue::try_from(header)?;
        header.set_sensitive(true);
        Ok(Self { header, forms })
    }

    pub fn is_in(&self, bytes: &[u8]) -> bool {
        self.forms
            .iter()
            .any(|form| memmem::find(&bytes.to_ascii_lowercase(), form.to_lowercase().as_bytes()).is_some())
    }

    pub fn blanker(&self) -> Blanker {
        Blanker { forms: self.forms.clone(), held: Vec::new() }
    }
}

/// Overwrites a credential in a body that comes in pieces, and keeps the body's length.
#[derive(Default)]
pub struct Blanker {
    forms: Vec<String>,
    /// The end of what has come, which may be the start of one.
    held: Vec<u8>,
}

impl Blanker {
    pub fn pass(&mut self, piece: &[u8]) -> Vec<u8> {
        let mut bytes = [&self.held, piece].concat();
        for form in &self.forms {
            for at in memmem::find_iter(&bytes, form).collect::<Vec<_>>() {
                bytes[at..at + form.len()].fill(b'*');
            }
        }
        let longest = self.forms.iter().map(String::len).max().unwrap_or(0);
        self.held = bytes.split_off(bytes.len().saturating_sub(longest));
        bytes
    }

    pub fn rest(&mut self) -> Option<Vec<u8>> {
        Some(std::mem::take(&mut self.held)).filter(|rest| !rest.is_empty())
    }
}
