//! The host's own parsers under a fuzzer. They are compiled from the host's source, without its other parts.
#![allow(dead_code, unused_imports, unexpected_cfgs)]

#[path = "../../host/src/plugin/imports.rs"]
mod imports;
#[path = "../../host/src/services/model/mod.rs"]
mod model;
#[path = "../../host/src/types/mod.rs"]
mod types;

#[path = "../../host/src/checks"]
mod checks {
    pub mod reports;
    pub mod runners;
    pub mod shell;
}

use checks::reports::{self, File, Left};
use types::{Globs, Item, Provider, RepoPath, RunSecret, text};

pub fn paths(bytes: &[u8]) {
    let given = String::from_utf8_lossy(bytes);
    if let Ok(path) = given.parse::<RepoPath>() {
        let plain = |part| matches!(part, std::path::Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        assert!(std::path::Path::new(path.as_str()).components().all(plain));
    }
    if let [one, other, path] = given.split('\n').collect::<Vec<_>>()[..] {
        let matches = |pattern: &str| Globs::allowing(&[pattern.to_owned()]).is_ok_and(|globs| globs.matches(path));
        assert!(
            Globs::may_overlap(one, other) || path.parse::<RepoPath>().is_err() || !matches(one) || !matches(other)
        );
    }
    if let Ok(item) = given.parse::<Item>() {
        assert!(item.name().parse::<Item>().is_ok_and(|again| again == item));
    }
    assert!(RunSecret::default().open(&given).is_err());
    assert!(!text::line(&text::head_and_tail(&given, 20), 10).contains(char::is_control));
}

pub fn reports(bytes: &[u8]) {
    let printed = String::from_utf8_lossy(bytes);
    checks::shell::parse(&printed).iter().for_each(|command| _ = checks::runners::is_runner(command));
    let files = ["pytest-1.jsonl", "go-1.jsonl", "cargo-1.list"]
        .map(|name| File { name: name.into(), text: printed.to_string() });
    let left = Left { output: &printed, exit_code: Some(1), ..Left::default() };
    for left in [
        left,
        Left { named: &files[..1], ..left },
        Left { hooked: &files[..1], ..left },
        Left { hooked: &files[1..], ..left },
    ] {
        let Ok(results) = reports::read(left, str::to_owned) else { continue };
        assert!(results.tests.values().any(|state| state.is_red()), "a command that failed is green");
    }
}

pub fn streams(bytes: &[u8]) {
    for provider in [Provider::Anthropic, Provider::Openai, Provider::Compatible] {
        let mut chat = model::Chat::new(provider, String::new(), Vec::new());
        let Ok(response) = model::stream::read(&chat, bytes) else { continue };
        let ids: std::collections::BTreeSet<_> =
            response.calls.iter().map(|call| &call.id).filter(|id| !id.is_empty()).collect();
        assert!(ids.len() == response.calls.len() && (ids.is_empty() || !response.truncated));
        chat.hear(&response);
        chat.say(&[], None);
        chat.shorten();
    }
}

pub fn imports(bytes: &[u8]) {
    imports::Manifest::read("fuzzed", bytes).ok();
}
