//! Random runs under random policies, which mostly get as far as publishing. Nothing may land without all that its
//! policy requires (guarantee 11), and a run in which nobody objects must make its branch.

mod actors;
mod policy;
mod witness;

use std::collections::BTreeMap;

use actors::Actors;
use fastrand::Rng;
use policy::Requirements;
use witness::Witness;

use super::super::*;
use super::ledger;

/// How many different policies the runs share. Making a team takes longer than a run does.
const POLICIES: u64 = 256;

/// How often each thing happened.
type Tally = BTreeMap<&'static str, u64>;

fn simulate(requirements: &Requirements, team: &Arc<Team>, seed: u64, tally: &mut Tally) {
    let mut ledger = ledger(team);
    let mut actors = Actors::new(seed);
    let mut witness = Witness::new(requirements, &ledger, seed, tally);
    let mut event = Event::Begin { order: Order { job: "lead".into(), ..Order::default() }, base: None, survey: None };
    for now in 0.. {
        assert!(now < 20_000, "seed {seed}: the run does not end");
        witness.see_event(&event);
        for effect in ledger.apply(now, event).unwrap() {
            witness.see_effect(&effect);
            actors.carry_out(effect);
        }
        if let Some(outcome) = ledger.outcome() {
            assert!(outcome.published.is_some() || !actors.is_calm, "seed {seed}: right work was lost: {outcome:?}");
            break;
        }
        event = actors.next_event(&ledger).unwrap_or_else(|| panic!("seed {seed}: the run is stuck"));
    }
    *tally.entry("runs").or_default() += 1;
}

/// `REMIT_RUNS` says how many must reach publishing; `make test-ledger` asks for a million.
#[test]
#[expect(clippy::disallowed_methods)]
fn nothing_lands_without_all_that_its_policy_requires() {
    let wanted: u64 = std::env::var("REMIT_RUNS").map_or(500, |count| count.parse().unwrap());
    let policies: Vec<_> = (0..POLICIES).map(|seed| Requirements::random(&mut Rng::with_seed(seed))).collect();
    let teams: Vec<_> = policies.iter().map(Requirements::team).collect();
    let simulate_from = |first_seed: u64| {
        let mut tally = Tally::new();
        for seed in (first_seed..).step_by(2) {
            if tally.get("runs that reached publishing").is_some_and(|reached| reached * 2 >= wanted) {
                break;
            }
            let index = Rng::with_seed(!seed).usize(..policies.len());
            simulate(&policies[index], &teams[index], seed, &mut tally);
        }
        tally
    };
    let mut tally = Tally::new();
    std::thread::scope(|scope| {
        for thread in [0, 1].map(|first_seed| scope.spawn(move || simulate_from(first_seed))) {
            for (what, count) in thread.join().unwrap() {
                *tally.entry(what).or_default() += count;
            }
        }
    });
    println!("{tally:#?}");
    for what in witness::COUNTED {
        let count = tally.get(what).copied().unwrap_or(0);
        assert!(count * 100 > wanted, "too little was tried: {count} {what}");
    }
}
