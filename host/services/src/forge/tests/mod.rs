//! Tests of the forges' clients, against a mock server on loopback.

mod addresses;
mod api;
mod description;
mod gitea;
mod github;
mod gitlab;
mod mock;

use hmac::{Hmac, KeyInit, Mac};
use remit_core::types::{ObjectId, Problem};
use reqwest::header::HeaderMap;
use serde_json::Value;
use sha2::Sha256;

use super::{CommitState, CommitStatus, ForgeError, Issue, LineComment, NewPull, Pull, Remark, User};

const TOKEN: &str = "token-0123456789abcdef";
const SECRET: &str = "the webhook's secret";
const HEAD: ObjectId = ObjectId([0xab; 20]);
/// A branch whose name means something else in a URL, unless it is encoded.
const BRANCH: &str = "remit/a+b&c#1";

fn alice() -> User {
    User { id: 7, login: "alice".into() }
}

fn issue() -> Issue {
    Issue { number: 3, title: "It crashes".into(), body: "Often.".into(), url: "https://forge.test/issue".into() }
}

fn pull() -> Pull {
    let url = "https://forge.test/pull".into();
    Pull { number: 5, url, is_open: true, base: "main".into(), head: HEAD, body: "A fix.".into() }
}

fn new_pull() -> NewPull {
    NewPull { branch: BRANCH.into(), base: "main".into(), title: "Fix it".into(), body: "A fix.".into() }
}

fn line_comment(line: u32) -> LineComment {
    LineComment { path: "new.rs".into(), line, body: "Why?".into() }
}

fn remark(path: Option<&str>, line: Option<u32>, text: &str) -> Remark {
    Remark { path: path.map(str::to_owned), line, text: text.into() }
}

fn status(state: CommitState, description: &str) -> CommitStatus {
    CommitStatus { state, description: description.into(), url: "https://remit.test/run".into() }
}

fn cause(error: &anyhow::Error) -> &ForgeError {
    error.downcast_ref().unwrap()
}

fn hint(error: &anyhow::Error) -> &str {
    &error.downcast_ref::<Problem>().unwrap().hint
}

fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
    pairs.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect()
}

fn signature(secret: &str, body: &[u8]) -> String {
    hex::encode(Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body).finalize().into_bytes())
}

/// An object with some of its fields added or replaced.
fn with(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}
