//! Paths, patterns, links, amounts and ids, and what makes outside text safe to show.

use std::fmt::{Debug, Display};
use std::path::{Component, Path};
use std::str::FromStr;

use remit_core::consent::Matter;
use remit_core::ledger::Budget;
use remit_core::team::Time;
use remit_core::types::{AgentId, Digest, Globs, Money, ObjectId, RepoPath, RunId, RunSecret, TaskId, Tool, text};
use remit_report::markdown;

use crate::{Target, lossy, parts};

pub const TARGET: Target = Target {
    name: "values",
    parsers: &[
        ("path", path),
        ("patterns", patterns),
        ("evidence", evidence),
        ("amount", amount),
        ("id", id),
        ("prose", prose),
    ],
};

fn path(bytes: &[u8]) -> Option<()> {
    let path: RepoPath = lossy(bytes).parse().ok()?;
    let is_ordinary = |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    assert!(Path::new(path.as_str()).components().all(is_ordinary));
    Some(())
}

/// The parts are two patterns and a path. If both match it, they must be known to overlap.
fn patterns(bytes: &[u8]) -> Option<()> {
    let [one, other, path] = parts(bytes).map(lossy);
    let may_overlap = Globs::may_overlap(&one, &other);
    path.parse::<RepoPath>().ok()?;
    for pattern in [one, other] {
        Globs::allowing(&[pattern.into()]).ok().filter(|globs| globs.matches(&path))?;
    }
    assert!(may_overlap);
    Some(())
}

/// Signs the bytes as the host would sign an evidence link, so that they pass the signature check and reach the parser.
fn evidence(bytes: &[u8]) -> Option<()> {
    let body = lossy(bytes);
    let secret = RunSecret::new([1; 32]);
    let signature = secret.derive("evidence", &body).hex();
    let uri = format!("{body}~{}", &signature[..16]);
    assert!(RunSecret::new([2; 32]).verify(&uri).is_err(), "a link from another run was accepted");

    let evidence = secret.verify(&uri).ok()?;
    assert_eq!(secret.verify(&secret.sign(&evidence)).ok().as_ref(), Some(&evidence));
    let whole = "one\ntwo\nthree";
    assert!(whole.contains(&*lossy(&evidence.cited_lines(whole.as_bytes()))));
    Some(())
}

/// Returns whether the text parses. If so, the value must come back the same once it is printed.
fn round_trips<T: FromStr + Display + Debug + PartialEq>(given: &str) -> bool {
    let Ok(value) = given.parse::<T>() else { return false };
    assert_eq!(value.to_string().parse::<T>().ok(), Some(value));
    true
}

fn amount(bytes: &[u8]) -> Option<()> {
    let given = lossy(bytes);
    round_trips::<Money>(&given);
    round_trips::<Time>(&given);
    let Budget { millis, tokens, money } = given.parse().ok()?;
    let limits: Vec<_> = [millis, tokens, money.map(|money| money.0)].into_iter().flatten().collect();
    assert!(limits.len() == 1 && limits[0] > 0, "{limits:?}");
    Some(())
}

fn id(bytes: &[u8]) -> Option<()> {
    let kinds: [fn(&str) -> bool; 7] = [
        round_trips::<RunId>,
        round_trips::<TaskId>,
        round_trips::<AgentId>,
        round_trips::<Digest>,
        round_trips::<ObjectId>,
        round_trips::<Matter>,
        round_trips::<Tool>,
    ];
    kinds.map(|parses| parses(&lossy(bytes))).contains(&true).then_some(())
}

fn prose(bytes: &[u8]) -> Option<()> {
    let given = lossy(bytes);
    assert!(!text::one_line(&text::head_and_tail(&given, 20), 10).contains(char::is_control));
    markdown::run_in_mark(&given);

    let inert = text::without_references(&given);
    assert_eq!(inert.replace(' ', ""), given.replace(' ', ""));
    assert_eq!(text::without_references(&inert), inert, "a reference was left");

    for code in [markdown::code(&given, 100), markdown::block(&given, 100)] {
        let fence = &code[..code.len() - code.trim_start_matches('`').len()];
        assert_eq!(code.matches(fence).count(), 2, "the text can end its own fence in {code:?}");
    }
    (inert != given).then_some(())
}
