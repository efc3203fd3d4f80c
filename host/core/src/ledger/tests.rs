//! Tests of the ledger alone: how it retries a failed task, and two simulations of whole runs.

mod policy_runs;
mod simulation;

use fastrand::Rng;
use serde_json::json;

use super::*;
use crate::team::{IncludedSchema, Includes, TeamFile};

const BASE: ObjectId = ObjectId([0; 20]);

/// For a team file that refers to no other file.
struct NoFiles;

impl Includes for NoFiles {
    fn base_team(&self, _: &str) -> Option<anyhow::Result<TeamFile>> {
        None
    }

    fn base_teams(&self) -> Vec<&str> {
        Vec::new()
    }

    fn schema(&self, name: &str) -> anyhow::Result<IncludedSchema> {
        anyhow::bail!("there is no `{name}`")
    }

    fn locate_component(&self, name: &str) -> String {
        name.to_owned()
    }
}

fn team(text: &str) -> Arc<Team> {
    Arc::new(TeamFile::parse("test".into(), format!("format = 1\n{text}"), &NoFiles).unwrap().build().unwrap())
}

fn ledger(team: &Arc<Team>) -> Ledger {
    let digests = team.roles.keys().map(|role| (role.clone(), Digest::of(role))).collect();
    Ledger::new(
        team.clone(),
        RunInfo {
            inherited_from: None,
            run: "1".parse().unwrap(),
            goal: String::new(),
            base: BASE,
            secret: RunSecret::new([1; 32]),
            digests,
            checks: BTreeMap::new(),
            allowed: Vec::new(),
            allowed_by: None,
            draft: None,
        },
    )
    .unwrap()
}

/// What the gate records of a change that it lands.
fn landed(approval: &ApprovedChange, random: &mut Rng) -> Landed {
    Landed {
        task: None,
        commit: ObjectId(std::array::from_fn(|_| random.u8(1..))),
        paths: approval.change.paths.clone(),
        author: approval.author.clone(),
        approvers: Vec::new(),
        participants: approval.participants(),
        consent: None,
        consents: Vec::new(),
        reproductions: BTreeMap::new(),
        checks: None,
        tested: None,
        assumptions: Vec::new(),
    }
}

fn published(head_state: &HeadState) -> Published {
    Published {
        branch: "remit/x".into(),
        commit: head_state.head,
        new_branch_because: None,
        signed_by: None,
        statement: None,
        results: FinalResults::default(),
    }
}

/// The cost and the chance of failure that each role states in its bid.
fn stated(role: &str) -> (f64, f64) {
    match role {
        "a" => (2.0, 0.6),
        "b" => (4.0, 0.3),
        _ => (6.0, 0.05),
    }
}

/// Runs one task whose first `failures` attempts fail. Returns the role of each attempt, and how the run ended.
fn attempts_made(attempts_per_role: u32, failures: usize) -> (Vec<String>, Status) {
    let roles: String = ["c", "a", "b"].map(|name| format!("[roles.{name}]\ncomponent = 'x'\njob = 'work'\n")).concat();
    let mut ledger = ledger(&team(&format!("start = 'work'\n[jobs.work]\nattempts = {attempts_per_role}\n{roles}")));
    let order = Order { job: "work".into(), ..Order::default() };
    let mut effects = ledger.apply(0, Event::Begin { order, base: None, survey: None }).unwrap();
    let mut tried = Vec::new();
    while let Some(effect) = effects.pop() {
        let event = match effect {
            Effect::Invite { role, brief, .. } => {
                let (cost, risk) = stated(&role);
                Event::Bid { task: brief.id, role, offer: Ok(Offer { cost, confidence: 1.0 - risk }), stopped: None }
            }
            Effect::Start(assignment) => {
                tried.push(assignment.role.clone());
                let finish = match tried.len() <= failures {
                    true => Finish::GaveUp { failure: Failure::Failed(String::new()), change: None, stopped: None },
                    false => Finish::Delivered { output: json!(null), change: None, commands_run: Vec::new() },
                };
                Event::Finished { agent: assignment.agent, finish }
            }
            _ => continue,
        };
        effects.extend(ledger.apply(0, event).unwrap());
    }
    (tried, ledger.outcome().unwrap().status)
}

/// Returns the exact chance of success and the mean number of attempts. It runs the ledger once for each possible
/// number of failed attempts, and weights each result by its probability.
fn success_and_attempts(attempts_per_role: u32, cheapest_always_fails: bool) -> (f64, f64) {
    let risk = |role: &String| if cheapest_always_fails && role == "a" { 1.0 } else { stated(role).1 };
    let (mut success, mut mean_attempts) = (0.0, 0.0);
    for failures in 0..100 {
        let (tried, status) = attempts_made(attempts_per_role, failures);
        let mut chance: f64 = tried.iter().take(failures).map(risk).product();
        if status != Status::Achieved {
            return (success, mean_attempts + chance * tried.len() as f64);
        }
        chance *= 1.0 - risk(&tried[failures]);
        success += chance;
        mean_attempts += chance * tried.len() as f64;
    }
    panic!("the ledger never gives up");
}

#[test]
fn one_attempt_a_role_gives_the_success_and_the_cost_that_the_arithmetic_predicts() {
    for (lying, success, attempts) in [(false, 0.991, 1.78), (true, 0.985, 2.30)] {
        let found = success_and_attempts(1, lying);
        assert!((found.0 - success).abs() < 1e-9 && (found.1 - attempts).abs() < 1e-9, "{found:?}");
    }
}

#[test]
fn three_attempts_a_role_almost_never_fail() {
    let all_of_b_and_c_fail = (0.3_f64 * 0.05).powi(3);
    for (lying, failure, attempts) in
        [(false, 0.6_f64.powi(3) * all_of_b_and_c_fail, 2.266), (true, all_of_b_and_c_fail, 4.418)]
    {
        let found = success_and_attempts(3, lying);
        assert!((1.0 - found.0 - failure).abs() < 1e-12 && (found.1 - attempts).abs() < 0.001, "{found:?}");
    }
}

#[test]
fn a_run_that_names_no_component_for_a_role_is_an_error() {
    let team = team("start = 'work'\n[jobs.work]\n[roles.a]\ncomponent = 'x'\njob = 'work'\n");
    let info = RunInfo { digests: BTreeMap::new(), ..ledger(&team).info };
    assert!(matches!(Ledger::new(team.clone(), info), Err(Inconsistent::NoComponent(role)) if role == "a"));
    let swap = Event::Swap { role: "b".into(), digest: Digest::ZERO };
    assert!(matches!(ledger(&team).apply(0, swap), Err(Inconsistent::NoRole(_))));
}
