//! What `remit verify` reads: a policy, the trusted keys, a note, and a commit's trailers.

use remit_core::keys::PublicKey;
use remit_core::policy::{Policy, PolicyText};
use remit_core::proof::{AllowedSigners, Envelope, EnvelopeError};
use remit_core::types::ObjectId;
use remit_runtime::gate::commit_paragraph;
use remit_store::workspace::CommitInfo;

use crate::{Target, lossy};

pub const TARGET: Target = Target {
    name: "proofs",
    parsers: &[("policy", policy), ("signers", signers), ("note", note), ("trailers", trailers)],
};

fn policy(bytes: &[u8]) -> Option<()> {
    Policy::parse(PolicyText { name: "fuzzed".into(), text: lossy(bytes).into_owned(), was_named: true }).ok().map(drop)
}

fn signers(bytes: &[u8]) -> Option<()> {
    let signers = AllowedSigners::parse("fuzzed", &lossy(bytes)).ok()?;
    (!signers.keys("git", 1_800_000_000).is_empty()).then_some(())
}

/// A note that gets as far as the check of its signature counts as read.
fn note(bytes: &[u8]) -> Option<()> {
    const UNUSED_KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIADQ4zSzBBXeULYHSvOvmDxWwfA7zmaGBlv1d04GEury";
    let key: PublicKey = UNUSED_KEY.parse().unwrap();
    let error = Envelope::open(bytes, &[&key]).expect_err("a note that the key never signed was accepted");
    matches!(error, EnvelopeError::Altered).then_some(())
}

/// The bytes are a commit's message. If a role writes them, the commit that lands must have no trailer from them.
fn trailers(bytes: &[u8]) -> Option<()> {
    let run_in = |message: String| {
        let id = ObjectId([0; 20]);
        CommitInfo { id, tree: id, parents: Vec::new(), message, time: 0 }.trailer("Remit-Run").map(str::to_owned)
    };
    assert_eq!(run_in(commit_paragraph(&lossy(bytes))), None);
    run_in(lossy(bytes).into_owned()).map(drop)
}
