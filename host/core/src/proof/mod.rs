//! The proof of a run: an in-toto statement, signed in a DSSE envelope.

mod allowed_signers;
mod envelope;
mod statement;

pub use allowed_signers::AllowedSigners;
pub use envelope::{Envelope, EnvelopeError};
pub use statement::{
    CheckRecord, CommitRecord, ConsentRecord, PREDICATE_TYPE, PolicyRecord, RunRecord, Statement, Subject,
};

/// Where git keeps the envelopes. Each is the note of its run's last commit.
pub const NOTES_REF: &str = "refs/notes/remit";
