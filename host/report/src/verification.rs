//! Shows what `remit verify` found: who approved what, under which policy.

use remit_core::ledger::{CheckResult, Participant};
use remit_core::proof::{CheckRecord, ConsentRecord};
use remit_core::types::json;
use remit_core::types::text::{self, one_line};
use remit_runtime::verify::{Refusal, Verification, VerifiedRun};
use serde_json::{Value, json};

use super::table;

/// Everything in a statement is outside text, because whoever holds the key can sign anything.
const MAX_CELL_CHARS: usize = 400;

/// The runs that were verified, with a last line on the whole branch if all of it was.
pub fn text(verification: &Verification) -> String {
    let mut paragraphs: Vec<_> = verification.runs.iter().map(describe_run).collect();
    if let (None, Some(fork_point)) = (&verification.refusal, verification.fork_point) {
        let commits = verification.runs.iter().map(|run| run.titles.len()).sum();
        let mut last = format!(
            "Verified: {} of {}, from {} to {}.",
            text::count(commits, "commit"),
            text::count(verification.runs.len(), "signed run"),
            fork_point.short(),
            verification.head.short()
        );
        if fork_point != verification.base {
            last += &format!(
                "\nThe base has moved on to {}, so the chain starts at the fork point. No run has checked the two together.",
                verification.base.short()
            );
        }
        paragraphs.push(last);
    }
    paragraphs.join("\n\n")
}

fn describe_run(VerifiedRun { record, signer, titles }: &VerifiedRun) -> String {
    let mut rows = Vec::new();
    let mut add = |label: &str, entries: Vec<String>| {
        for (index, entry) in entries.iter().enumerate() {
            rows.push(vec![format!("  {}", if index == 0 { label } else { "" }), one_line(entry, MAX_CELL_CHARS)]);
        }
    };
    let policies: Vec<_> = record.policies.iter().map(|one| format!("{} ({})", one.name, one.digest.short())).collect();
    let roles = record.safeguards.roles.iter();
    let models = roles.filter_map(|(name, role)| Some((name, role.model.as_ref()?)));

    add("Signed by", vec![signer.clone()]);
    add("Policy", if policies.is_empty() { vec!["none".to_owned()] } else { policies });
    add("Required", text::strings(&record.safeguards.require));
    add("Models", models.map(|(role, model)| format!("{role}: {} at {}", model.name, model.server)).collect());
    add("Checks", record.checks.iter().map(describe_check).collect());
    add("Not opened", record.unopened.clone().unwrap_or_else(|| vec![super::tested::UNOPENED_UNKNOWN.to_owned()]));
    add("Sandbox", vec![record.sandbox.to_string()]);
    add("Allowed by", record.consents.iter().map(describe_consent).collect());
    for (commit, title) in record.commits.iter().zip(titles) {
        add(&commit.commit.short(), vec![title.clone()]);
        add("  Author", vec![describe_participant(&commit.author)]);
        add("  Approved by", commit.approvals.iter().map(describe_participant).collect());
        add("  Allowed by", commit.consents.iter().map(describe_consent).collect());
    }
    format!("Run {}\n{}", record.run, table(&rows))
}

fn describe_participant(Participant { name, component }: &Participant) -> String {
    component.map_or_else(|| describe_name(name), |digest| format!("{name} ({})", digest.short()))
}

fn describe_name(name: &str) -> String {
    if name == remit_core::team::HUMAN { "a person, who didn't sign".to_owned() } else { name.to_owned() }
}

fn describe_consent(consent: &ConsentRecord) -> String {
    format!("{}, for {}", describe_name(&consent.by), consent.matter)
}

fn describe_check(check: &CheckRecord) -> String {
    let CheckRecord { name, by_test, passed, failed, skipped, .. } = check.clone();
    let counts = super::tested::counts(&CheckResult { name, by_test, passed, failed, skipped, flaky: Vec::new() });
    let flaky = if check.flaky > 0 { format!(", {} flaky", check.flaky) } else { String::new() };
    format!("{counts}{flaky} ({})", check.command)
}

/// One sentence that names the commit and what is wrong with it.
pub fn describe_refusal(refusal: &Refusal) -> String {
    let title = if refusal.title.is_empty() { String::new() } else { format!(" ({})", one_line(&refusal.title, 80)) };
    format!(
        "the commit {}{title} {}",
        refusal.commit,
        one_line(&text::strings(&refusal.faults).join("; and it "), 2000)
    )
}

/// The object that `remit verify --json` prints.
pub fn as_json(verification: &Verification) -> Value {
    let run = |run: &VerifiedRun| {
        let mut fields = json::value(&run.record);
        fields["signer"] = run.signer.as_str().into();
        fields
    };
    let refusal = verification.refusal.as_ref().map(|refusal| {
        let faults: Vec<_> = refusal.faults.iter().map(|fault| fault.code()).collect();
        json!({ "commit": refusal.commit, "faults": faults, "reason": describe_refusal(refusal) })
    });
    json!({
        "verified": refusal.is_none(),
        "head": verification.head,
        "base": verification.base,
        "fork_point": verification.fork_point,
        "runs": verification.runs.iter().map(run).collect::<Vec<_>>(),
        "refusal": refusal,
    })
}
