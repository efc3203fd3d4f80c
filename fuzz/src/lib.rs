//! Fuzz targets for the host's parsers. Each function takes any bytes, and panics if a parser breaks an invariant.

use remit_core::policy::{Policy, PolicyText};
use remit_core::proof::{AllowedSigners, Envelope};
use remit_core::survey::{Document, FileEntries, Index, ItemNames, find_quotes, lines_of_quote};
use remit_core::types::{Evidence, Globs, Item, Provider, RepoPath, RunSecret, text};
use remit_exec::checks::reports::{self, Artifacts, File};
use remit_exec::checks::{is_runner, shell};
use remit_exec::manifests::{Format, ManifestChange, lock_names};
use remit_runtime::wasm::Manifest;
use remit_services::model;

/// Fuzzes the parsers of repository paths, patterns and items, and the functions that shorten text.
pub fn paths(bytes: &[u8]) {
    let given = String::from_utf8_lossy(bytes);
    if let Ok(path) = given.parse::<RepoPath>() {
        let is_ordinary =
            |part| matches!(part, std::path::Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        assert!(std::path::Path::new(path.as_str()).components().all(is_ordinary));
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
    assert!(!text::one_line(&text::head_and_tail(&given, 20), 10).contains(char::is_control));
}

/// Signs the bytes as the host would sign an evidence link, so that they pass the signature check and reach the parser.
pub fn evidence(bytes: &[u8]) -> Option<Evidence> {
    let body = String::from_utf8_lossy(bytes);
    let secret = RunSecret::new([1; 32]);
    let signature = secret.derive("evidence", &body).hex();
    let uri = format!("{body}~{}", &signature[..16]);
    assert!(RunSecret::new([2; 32]).verify(&uri).is_err(), "a link from another run was accepted");

    let evidence = secret.verify(&uri).ok()?;
    assert_eq!(secret.verify(&secret.sign(&evidence)).ok().as_ref(), Some(&evidence));
    let whole = "one\ntwo\nthree";
    assert!(whole.contains(&*String::from_utf8_lossy(&evidence.cited_lines(whole.as_bytes()))));
    Some(evidence)
}

/// Fuzzes the readers of manifests and lock files. The bytes are two versions of a file, with a form feed between.
pub fn manifests(bytes: &[u8]) {
    const MANIFESTS: &str = "package.json Cargo.toml pyproject.toml requirements.txt pom.xml go.mod Gemfile setup.py \
        setup.cfg build.gradle CMakeLists.txt package-lock.json yarn.lock Cargo.lock pnpm-lock.yaml Gemfile.lock go.sum";
    let (before, after) = bytes.split_at(bytes.iter().position(|byte| *byte == 0x0c).unwrap_or(0));
    let after = after.strip_prefix(b"\x0c").unwrap_or(after);
    for (name, format) in MANIFESTS.split(' ').filter_map(|name| Some((name, Format::of(name)?))) {
        let (Ok(old), Ok(new)) = (format.read(before), format.read(after)) else { continue };
        assert!(format.differences(&new, &new, &[]).is_empty(), "{name} differs from itself");
        format.differences(&old, &new, &[]);
        for lock in lock_names(name) {
            ManifestChange { old: &old, new: &new, folder: "", own_packages: &[] }.leaves_stale(
                lock,
                &String::from_utf8_lossy(after),
                true,
            );
        }
    }
}

/// Fuzzes the parsers of shell command lines and test reports.
pub fn reports(bytes: &[u8]) {
    let printed = String::from_utf8_lossy(bytes);
    for command in shell::parse(&printed) {
        is_runner(&command);
    }
    let files = ["pytest-1.jsonl", "go-1.jsonl", "cargo-1.list"]
        .map(|name| File { name: name.into(), text: printed.to_string() });
    let artifacts = Artifacts { output: &printed, exit_code: Some(1), ..Artifacts::default() };
    for artifacts in [
        artifacts,
        Artifacts { check_reports: &files[..1], ..artifacts },
        Artifacts { hook_reports: &files[..1], ..artifacts },
        Artifacts { hook_reports: &files[1..], ..artifacts },
    ] {
        let Ok(results) = reports::read(artifacts, str::to_owned) else { continue };
        assert!(results.tests.values().any(|state| state.is_red()), "a command that failed is green");
    }
}

/// Fuzzes the parser of each model provider's streamed responses.
pub fn streams(bytes: &[u8]) {
    for provider in [Provider::Anthropic, Provider::Openai, Provider::Compatible] {
        let mut chat = model::Chat::new(provider, remit_core::team::Rules::CURRENT, String::new(), Vec::new());
        let Ok(response) = model::stream::read(&chat, bytes) else { continue };
        let ids: std::collections::BTreeSet<_> =
            response.calls.iter().map(|call| &call.id).filter(|id| !id.is_empty()).collect();
        assert!(ids.len() == response.calls.len() && (ids.is_empty() || !response.truncated));
        chat.push_response(&response);
        chat.push_turn(&[], None, Vec::new());
        chat.shorten();
    }
}

/// Fuzzes the parsers of what `remit verify` reads: a policy, the trusted keys, and a note.
pub fn proofs(bytes: &[u8]) {
    const UNUSED_KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIADQ4zSzBBXeULYHSvOvmDxWwfA7zmaGBlv1d04GEury";
    let text = String::from_utf8_lossy(bytes);
    Policy::parse(PolicyText { name: "fuzzed".into(), text: text.to_string(), was_named: true }).ok();
    if let Ok(signers) = AllowedSigners::parse("fuzzed", &text) {
        signers.keys("git", 0);
    }
    let is_refused = UNUSED_KEY.parse().is_ok_and(|key| Envelope::open(bytes, &[&key]).is_err());
    assert!(is_refused, "a note that the key never signed was accepted");
}

/// Fuzzes how a text is divided and quoted. Whatever the host offers as a quote must pass its own check.
pub fn passages(bytes: &[u8]) -> usize {
    let document = std::sync::Arc::new(Document::new(String::from_utf8_lossy(bytes).into_owned(), None));
    let items = ItemNames::new(&["Acme".into(), "Acme records".into()]);
    let mut index = Index::default();
    for path in ["bolt.txt", "bolt.csv"] {
        index.add(path, FileEntries::new(path, &document.text, &items));
    }
    index.finish();
    let mut quotes = 0;
    for (name, question) in [("Acme", "records"), ("Bolt", "")] {
        let read = |_| Ok::<_, std::convert::Infallible>(document.clone());
        let Ok(ranking) = find_quotes((&index, &items), (name, question), 100, |_| true, read);
        for quote in &ranking.quotes {
            for words in [&quote.text, &quote.sentence] {
                assert!(
                    lines_of_quote(words, document.text_of(quote.lines)).is_some(),
                    "{words:?} in {:?}",
                    document.text
                );
            }
        }
        quotes += ranking.quotes.len();
    }
    quotes
}

/// Fuzzes the reading of a component's manifest.
pub fn imports(bytes: &[u8]) {
    Manifest::read("fuzzed", bytes).ok();
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_hosts_own_quotes_pass_its_check() {
        let parts: Vec<_> =
            "Acme~records~ ~ ~\n~\r\n~\n\n~. ~.~-~-\n~|~#~: ~,~200~7~é~\u{301}~ﬁ~。~記録~…~$~\u{ad}~\u{a0}~(~)~²~>~\"~n~'~t~Inc."
                .split('~')
                .collect();
        let mut random = fastrand::Rng::with_seed(20);
        let mut quotes = 0;
        for _ in 0..300 {
            // With only a few kinds of part, a text has long lines, sentences or words.
            let chosen = random.choose_multiple(parts.iter(), 6);
            let text: String = (0..random.usize(..900)).map(|_| *chosen[random.usize(..chosen.len())]).collect();
            quotes += super::passages(text.as_bytes());
        }
        assert!(quotes > 1000, "{quotes}");
    }

    #[test]
    fn fuzzed_evidence_gets_past_the_signature() {
        let pointer = format!("evidence://file/src/a%20b.py:2-3@{}", "07".repeat(20));
        assert_eq!(super::evidence(pointer.as_bytes()).unwrap().location(), "src/a b.py:2-3");
        assert_eq!(super::evidence(pointer.replace("src", "..").as_bytes()), None);
    }
}
