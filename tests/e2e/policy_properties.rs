//! Adding a policy never permits anything that was forbidden without it, for random teams, flags and policies.
//!
//! What is permitted is found by probing the team as the host's tools and gate do, and not by reading its safeguards.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use remit_core::consent::{ConsentOwner, Matter};
use remit_core::env::HostEnv;
use remit_core::keys::PublicKey;
use remit_core::ledger::Budget;
use remit_core::policy::{ComponentFacts, Policies, PolicyText, Safeguards};
use remit_core::team::{Approver, SandboxKind, Team};
use remit_core::types::{Digest, Money, Tool};
use remit_runtime::setup::{ModelOptions, TeamOptions, policies};

use crate::harness::*;

const CASES: u64 = 250;
const PATTERNS: [&str; 5] = ["src/**", "src/a/**", "*.md", "auth", "package.json"];
const PATHS: [&str; 8] =
    ["src/x", "src/a/x", "README.md", "auth/x", "lib/auth/x", "package.json", "Makefile", "tests/x"];
const NAMES: [&str; 5] = ["dev-tests", "code", "review", "lead", "verifier"];
const SERVERS: [&str; 2] = ["http://127.0.0.1:1", "http://127.0.0.1:2"];

/// Makes the parts that teams and policies have in common.
struct Maker<'a> {
    random: Rng,
    keys: &'a [PublicKey],
}

impl Maker<'_> {
    fn one<T: Clone>(&mut self, choices: &[T]) -> T {
        self.random.choice(choices).unwrap().clone()
    }

    fn some(&mut self, choices: &[&str]) -> Value {
        let count = self.random.usize(1..=2);
        json!(self.random.choose_multiple(choices, count))
    }

    /// Sets each of these with a chance of one in `one_in`.
    fn table(&mut self, one_in: u8, entries: Vec<(&str, Value)>) -> Value {
        entries
            .into_iter()
            .filter(|_| self.random.u8(..one_in) == 0)
            .fold(json!({}), |table, (key, value)| table.with(key, value))
    }

    fn paths(&mut self) -> Value {
        let entries = vec![("paths", self.some(&PATTERNS)), ("deny", self.some(&PATTERNS))];
        if self.random.bool() { json!(true) } else { self.table(2, entries) }
    }

    fn prices(&mut self) -> Value {
        json!({ "input": self.random.u8(..4), "output": self.random.u8(..4) })
    }

    fn shared(&mut self) -> Value {
        let people = json!({ "kim": self.keys[0], "lee": self.keys[self.random.usize(1..3)] });
        let mut require = json!({ "approvals": self.some(&["verifier", "verifier", "human", "human", "@kim"]) });
        if self.random.bool() {
            require["paths"] = self.some(&PATTERNS);
        }
        let names_a_person = require.to_string().contains('@');
        let entries = vec![
            ("require", json!([require])),
            ("people", people.clone()),
            ("consent.tests", self.one(&["human", "never", "review", "research"]).into()),
            ("consent.red", self.one(&["human", "never"]).into()),
            ("freeze", self.some(&PATTERNS)),
            ("protect", self.some(&PATTERNS)),
        ];
        let table = self.table(3, entries);
        if names_a_person { table.with("people", people) } else { table }
    }

    fn team(&mut self) -> Value {
        let coder = json!({ "read": self.paths(), "write": self.paths(), "exec": true, "model": true, "mail": true, "board": true, "escalate": true });
        let model = json!({ "provider": "compatible", "name": "m", "base-url": SERVERS[0], "prices": self.prices() });
        let mut team = self.shared().with("format", 1).with("extends", "code").with("models.default", model);
        let entries = vec![
            ("roles.coder.tools", coder),
            ("roles.coder.budget.money", "2usd".into()),
            ("sandbox.kind", self.one(&["none", "landlock", "bubblewrap"]).into()),
            ("also-freeze", self.some(&PATTERNS)),
            ("checks.tests.command", self.one(&["make test", "true"]).into()),
        ];
        for (key, value) in entries.into_iter().filter(|_| self.random.u8(..3) == 0) {
            team = team.with(key, value);
        }
        team
    }

    fn policy(&mut self, name: &str) -> PolicyText {
        let mut tools = json!({ "read": self.paths(), "write": self.paths(), "delegate": self.some(&NAMES), "mail": self.some(&NAMES), "exec": self.some(&NAMES) });
        for tool in ["eval", "verdict", "merge", "board", "escalate", "model"] {
            tools[tool] = (self.random.u8(..40) > 0).into();
        }
        let entries = vec![
            ("jobs", json!({ "*": { "tools": tools } })),
            (
                "budget",
                json!({ "money": self.one(&["1usd", "4usd"]), "tokens": self.one(&[1000, 4000]), "time": "2h" }),
            ),
            ("roles.coder.budget.money", self.one(&["1usd", "4usd"]).into()),
            ("roles.verifier.component", "builtin:reviewer".into()),
            ("sandbox.kinds", self.some(&["bubblewrap", "bubblewrap", "landlock", "landlock", "none"])),
            ("model-servers", json!(SERVERS[..self.random.usize(1..=2)])),
            ("checks.tests.command", self.one(&["make test", "make lint"]).into()),
        ];
        let mut policy = self.shared().with("format", 1).with("prices.m", self.prices());
        for (key, value) in entries.into_iter().filter(|_| self.random.u8(..4) == 0) {
            policy = policy.with(key, value);
        }
        PolicyText { name: name.into(), text: toml::to_string(&policy).unwrap(), was_named: true }
    }

    fn flags(&mut self, team_file: String) -> Flags {
        let mut maybe = |value: &str| (self.random.u8(..4) == 0).then(|| value.to_owned());
        let team = TeamOptions {
            team: Some(team_file),
            checks: Vec::from_iter(maybe("true")),
            roles: Vec::from_iter(maybe("builtin:checker").map(|component| ("verifier".to_owned(), component))),
            model: ModelOptions { model: maybe("compatible:m"), base_url: maybe(SERVERS[1]) },
            ..TeamOptions::default()
        };
        let money = maybe("3usd").map(|money| money.parse().unwrap());
        let budget = Budget { money, tokens: maybe("").map(|_| 3000), millis: maybe("").map(|_| 10_000_000) };
        Flags { team, budget, allowed: Vec::from_iter(maybe("").map(|_| Matter::Tests)) }
    }
}

struct Flags {
    team: TeamOptions,
    budget: Budget,
    allowed: Vec<Matter>,
}

/// The team that a run with these flags would have, or `None` if it would be refused.
fn start(flags: &Flags, texts: &[PolicyText]) -> Option<Team> {
    let policies = Policies::parse(texts.to_vec()).unwrap();
    let mut chosen = flags.team.choose(&HostEnv::default(), |_, _| Ok(())).unwrap();
    chosen.complete(&HostEnv::default(), None).unwrap();
    let team = policies.tighten(chosen.file.build().unwrap()).unwrap();
    let facts =
        |name: &String| vec![ComponentFacts { digest: Digest::of(name), builtin: Some(name.clone()), signer: None }];
    let components: BTreeMap<_, _> =
        team.roles.iter().map(|(name, role)| (name.clone(), facts(&role.component))).collect();
    policies::check(&team, &Safeguards::of(&team, flags.budget, &components)).ok()?;
    policies.check_allowed(&flags.allowed).ok()?;
    Some(team)
}

/// All that a run of this team could do, of the things that are probed.
fn permitted(team: Option<Team>, flags: &Flags, keys: &[PublicKey], earlier_sets: &[Vec<String>]) -> BTreeSet<String> {
    let Some(team) = team else { return BTreeSet::new() };
    let mut permitted = BTreeSet::from(["start".to_owned()]);
    let mut probe = |is_permitted: bool, what: String| permitted.extend(is_permitted.then_some(what));
    let budget = team.budget_of_run(flags.budget);
    for amount in 1..6 {
        let money = Money(amount * 1_000_000);
        probe(budget.money.is_none_or(|limit| money <= limit), format!("spend {money}"));
        probe(budget.tokens.is_none_or(|limit| amount * 1000 <= limit), format!("use {amount}k tokens"));
        probe(budget.millis.is_none_or(|limit| amount * 3_600_000 <= limit), format!("take {amount} hours"));
        probe(team.roles["coder"].money.is_none_or(|limit| money <= limit), format!("the coder spends {money}"));
        let prices = team.models["default"].spec.prices.unwrap();
        probe(prices.most_for(1_000_000, 1_000_000) <= money, format!("count a call as {money}"));
    }
    for (name, role) in &team.roles {
        let grant = &role.grant;
        Tool::ALL.iter().for_each(|tool| probe(grant.holds(*tool), format!("{name} holds {tool}")));
        for path in PATHS {
            probe(grant.readable.allows(path), format!("{name} reads {path}"));
            probe(grant.may_write(path), format!("{name} writes {path}"));
        }
        for (tool, names) in grant.named_limits() {
            NAMES.iter().for_each(|target| probe(names.allows(target), format!("{name} uses {tool} on {target}")));
        }
    }
    for path in PATHS {
        probe(!team.freeze.matches(path), format!("change {path} unasked"));
        probe(!team.frozen_whole.matches(path), format!("change the version in {path} unasked"));
        probe(!team.protect.matches(path), format!("pass by editing {path}"));
        probe(team.is_test_file(path), format!("excuse {path} as a test's data"));
        let entries = team.requirements.iter().filter(|entry| entry.applies_to(&[path.to_owned()]));
        let required: Vec<_> = entries.flat_map(|entry| &entry.spec.approvals).collect();
        for approver in ["verifier", "human", "@kim"] {
            probe(!required.contains(&&Approver::from(approver)), format!("land {path} without {approver}"));
        }
    }
    // Restoring more files at once is not stricter, so each set must stay as it is.
    let sets: Vec<_> = team.protected_sets().map(|set| set.patterns()).collect();
    for set in earlier_sets {
        probe(!sets.contains(&&set[..]), format!("skip the run that restores {set:?}"));
    }
    let owner = &team.consent[&Matter::Tests];
    probe(*owner != ConsentOwner::Never, "a person consents".into());
    probe(matches!(owner, ConsentOwner::Job(_)), format!("{} consents", owner.name()));
    probe(team.must_pass_excuses_others, "excuse red tests with a flag".into());
    probe(team.people.is_none(), "answer unsigned".into());
    for key in keys {
        probe(team.people.as_ref().is_none_or(|people| people.owner_of(key).is_ok()), format!("answer with {key}"));
    }
    for kind in [SandboxKind::Bubblewrap, SandboxKind::Landlock, SandboxKind::None] {
        probe(
            team.spec.sandbox.kind.map_or(kind != SandboxKind::None, |only| only == kind),
            format!("run under {kind}"),
        );
    }
    for command in ["make test", "make lint", "true"] {
        probe(team.checks.values().all(|check| check.command != command), format!("land without {command}"));
    }
    permitted
}

#[test]
fn adding_a_policy_never_permits_anything_that_was_forbidden_without_it() {
    let world = World::folder(&[]);
    let keys = ["a", "b", "c"].map(|name| world.key(name).line.parse().unwrap());
    let (mut tightened, mut refused) = (0, 0);
    for seed in 0..CASES {
        let mut maker = Maker { random: Rng::with_seed(seed), keys: &keys };
        let team = maker.team();
        let mut flags = maker.flags(world.team_file(&team));
        flags.team.repo = Some(world.repo.clone());
        let mut texts = Vec::from_iter(maker.random.bool().then(|| maker.policy("first")));
        let earlier = start(&flags, &texts);
        let sets: Vec<_> = earlier.iter().flat_map(Team::protected_sets).map(|set| set.patterns().to_vec()).collect();
        let before = permitted(earlier, &flags, &keys, &sets);
        texts.insert(maker.random.usize(..=texts.len()), maker.policy("added"));
        let after = permitted(start(&flags, &texts), &flags, &keys, &sets);

        assert!(after.is_subset(&before), "seed {seed} permits {:?}\n{team}\n{texts:#?}", &after - &before);
        tightened += u64::from(!after.is_empty() && after != before);
        refused += u64::from(after.is_empty() && !before.is_empty());
    }
    assert!(
        tightened > CASES / 3 && refused > CASES / 20,
        "too little was tried: {tightened} tightened, {refused} refused"
    );
}
