//! The real ledger under seeded chance: the arithmetic of repair, and a simulation of whole runs.

mod simulation;

use serde_json::json;

use super::*;
use crate::team::{IncludedSchema, Includes, TeamFile};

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
    let (digests, checks) = Default::default();
    Ledger::new(
        team.clone(),
        RunInfo {
            inherited_from: None,
            run: "1".parse().unwrap(),
            goal: String::new(),
            base: ObjectId::default(),
            secret: RunSecret::default(),
            digests,
            checks,
        },
    )
}

/// The share of rounds that succeed, and the mean number of attempts, with `attempts` for each role.
fn repair(attempts: u32, cheapest_always_fails: bool) -> (f64, f64) {
    const ROUNDS: u32 = 100_000;
    let roles: String = ["a", "b", "c"].map(|name| format!("[roles.{name}]\ncomponent = 'x'\njob = 'work'\n")).concat();
    let team = team(&format!("start = 'work'\n[jobs.work]\nattempts = {attempts}\n{roles}"));
    let stated = |role: &str| [(2.0, 0.6), (4.0, 0.3), (6.0, 0.05)][usize::from(role.as_bytes()[0] - b'a')];
    let (mut random, mut successes, mut tries) = (fastrand::Rng::with_seed(7), 0, 0);
    for _ in 0..ROUNDS {
        let mut ledger = ledger(&team);
        let mut effects =
            ledger.apply(0, Event::Begin { order: Order { job: "work".into(), ..Order::default() }, base: None });
        while let Some(effect) = effects.pop() {
            let event = match effect {
                Effect::Invite { role, brief, .. } => {
                    let (cost, risk) = stated(&role);
                    Event::Bid {
                        task: brief.id,
                        role,
                        offer: Ok(Offer { cost, confidence: 1.0 - risk }),
                        stopped: None,
                    }
                }
                Effect::Start(assignment) => {
                    tries += 1;
                    let fails =
                        random.f64() < stated(&assignment.role).1 || (cheapest_always_fails && assignment.role == "a");
                    let finish = match fails {
                        true => Finish::GaveUp { failure: Failure::Failed(String::new()), change: None, stopped: None },
                        false => Finish::Delivered { output: json!(null), change: None, ran: json!(null) },
                    };
                    Event::Finished { agent: assignment.agent, finish }
                }
                _ => continue,
            };
            effects.extend(ledger.apply(0, event));
        }
        successes += u32::from(ledger.outcome().unwrap().status == Status::Achieved);
    }
    (f64::from(successes) / f64::from(ROUNDS), f64::from(tries) / f64::from(ROUNDS))
}

#[test]
fn one_attempt_a_role_gives_the_success_and_the_cost_that_the_arithmetic_predicts() {
    for (lying, success, attempts) in [(false, 0.991, 1.78), (true, 0.985, 2.30)] {
        let found = repair(1, lying);
        assert!((found.0 - success).abs() < 0.002 && (found.1 - attempts).abs() < 0.02, "{found:?}");
    }
}

#[test]
fn three_attempts_a_role_almost_never_fail() {
    for (lying, attempts) in [(false, 2.266), (true, 4.418)] {
        let found = repair(3, lying);
        assert!(found.0 > 0.9999 - 0.002 && (found.1 - attempts).abs() < 0.02, "{found:?}");
    }
}
