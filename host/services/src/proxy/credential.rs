//! A package registry's credential, which the proxy adds to requests and redacts from responses.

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
    /// Reads a bearer token, or `user:password`, from an environment variable.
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
        Ok(Self { header: crate::http::secret_header(&header)?, forms })
    }

    /// Whether `bytes` contain any form of the credential, ignoring case.
    pub fn appears_in(&self, bytes: &[u8]) -> bool {
        self.forms
            .iter()
            .any(|form| memmem::find(&bytes.to_ascii_lowercase(), form.to_lowercase().as_bytes()).is_some())
    }

    pub fn redactor(&self) -> Redactor {
        Redactor { forms: self.forms.clone(), pending: Vec::new() }
    }
}

/// Overwrites a credential in a body that arrives in chunks, without changing the body's length.
#[derive(Default)]
pub struct Redactor {
    forms: Vec<String>,
    /// The last bytes received. They are held back because a credential may start in them and end in the next chunk.
    pending: Vec<u8>,
}

impl Redactor {
    /// Takes the next chunk, and returns the bytes that are now safe to send on.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        let mut bytes = [&self.pending, chunk].concat();
        for form in &self.forms {
            for at in memmem::find_iter(&bytes, form).collect::<Vec<_>>() {
                bytes[at..at + form.len()].fill(b'*');
            }
        }
        let longest = self.forms.iter().map(String::len).max().unwrap_or(0);
        self.pending = bytes.split_off(bytes.len().saturating_sub(longest));
        bytes
    }

    /// Returns the bytes that were held back, if any. Call it at the end of the body.
    pub fn finish(&mut self) -> Option<Vec<u8>> {
        if self.pending.is_empty() { None } else { Some(std::mem::take(&mut self.pending)) }
    }
}
