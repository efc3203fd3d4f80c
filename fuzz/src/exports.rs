//! Exports, and the rows of the journal in them. Anyone can make an export with the right digests, so these do.

use remit_core::history::History;
use remit_core::journal::{Anchor, Record};
use remit_core::types::Digest;
use remit_store::export::CheckedExport;
use remit_store::journal::chain;
use serde_json::{Value, json};

use crate::{Target, folder_with, with_one_bit_changed};

pub const TARGET: Target =
    Target { name: "exports", parsers: &[("frames", frames), ("header", header), ("records", records)] };

fn frame(kind: u8, content: &[u8]) -> Vec<u8> {
    [&[kind][..], &(content.len() as u64).to_le_bytes(), content].concat()
}

/// The bytes are an export without its last frame.
fn frames(bytes: &[u8]) -> Option<()> {
    let open = |file: &[u8]| CheckedExport::open(&folder_with(&[("run.remit", file)]).path().join("run.remit"));
    let sealed = [bytes, &frame(b'E', &Digest::of(bytes).0)].concat();
    assert!(open(&sealed).ok()?.signer().is_none());
    assert!(open(&with_one_bit_changed(&sealed, sealed.len())).is_err(), "a changed export was accepted");
    Some(())
}

/// The bytes are the only record of an export's journal, whose only component is empty.
fn header(body: &[u8]) -> Option<()> {
    let record: Value = serde_json::from_slice(body).ok()?;
    let anchor = Anchor::START.next(0, b'h', body, None);
    let manifest = json!({ "run": record["header"]["charter"]["run"], "journal_format": 2, "anchor": anchor });
    let export = [
        b"remit export, format 1\n".to_vec(),
        frame(b'M', manifest.to_string().as_bytes()),
        frame(b'R', &[&0_u64.to_le_bytes()[..], b"h", body].concat()),
        frame(b'W', b""),
    ];
    frames(&export.concat())
}

/// Each line is a record. They are stored, read back, and made into a history as for a report.
fn records(bytes: &[u8]) -> Option<()> {
    let mut history = History::default();
    let (mut written, mut read) = (Anchor::START, Anchor::START);
    for (line, at) in bytes.trim_ascii_end().split(|byte| *byte == b'\n').zip(0..) {
        let record: Record = serde_json::from_slice(line).ok()?;
        let row = chain::encode(&mut written, at, &mut record.clone()).unwrap();
        let mut changed = row.clone();
        changed.body = with_one_bit_changed(&row.body, row.body.len()).into();
        assert!(chain::verify(&mut read.clone(), &changed).is_err(), "a changed row was accepted");

        chain::verify(&mut read, &row).unwrap();
        let entry = chain::decode(&row).unwrap();
        assert_eq!(json!(entry.record), json!(record));
        history.add_entry(entry);
    }
    assert!(history.in_tree_order().len() <= history.tasks.len());
    history.unlanded();
    history.consents_used();
    history.usage_by_role();
    history.usage();
    history.agent_time();
    Some(())
}
