//! Agents that act at random, with traps, delays, duplicates and cancellations. The rules must hold regardless.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};

use super::super::*;
use super::{BASE, landed, ledger, published, team};
use crate::consent::{Cause, Concern, ConsentRequest, ConsentScope, Matter};
use crate::contract::{GateCheck, GateRefusal};
use crate::types::Reason;

const TOKENS: u64 = 600;
const ITEMS: [&str; 4] = ["a", "b", "c", "d"];
const TEAM: &str = r#"
start = "lead"
limits = { agents = 3, tasks = 12, depth = 4 }
decides = { facts = "review", feasibility = "code", acceptance = "review", escalation = "human" }
consent = { tests = "review", dependencies = "never" }
topics.note = {}
jobs = { lead = { attempts = 2, budget.time = "9s" }, code = { attempts = 2, budget.time = "2s" }, review.budget = { time = "2s", tokens = 150 } }
roles.lead = { component = "x", job = "lead", tools = { delegate = true, merge = true, mail = true, board = true } }
roles.coder = { component = "x", job = "code", tools = { read = true, write = true, mail = true } }
roles.spare = { component = "x", job = "code", tools = { read = true, write = true, delegate = true } }
roles.judge = { component = "x", job = "review", tools = { read = true, verdict = true, delegate = true, merge = true } }
roles.critic = { component = "x", job = "review", tools = { read = true, verdict = true, mail = true } }
"#;
/// Some runs have this too. In those, `critic` is also swapped now and then.
const REQUIRED: &str = r#"require = [{ paths = ["f"], approvals = ["critic", "human"] }]"#;

/// What an observer can tell from the effects alone.
#[derive(Default)]
struct World {
    /// Events that are on their way, and may come late or twice.
    in_flight: Vec<Event>,
    ready: BTreeMap<AgentId, Arc<Assignment>>,
    waiting: BTreeMap<AgentId, Arc<Assignment>>,
    reserved: BTreeMap<AgentId, u64>,
    creditors: BTreeMap<TaskId, Option<TaskId>>,
    holders: BTreeMap<TaskId, BTreeSet<String>>,
    ended: BTreeMap<TaskId, Status>,
    /// For each item, the task whose result stands.
    results: BTreeMap<String, TaskId>,
    spent: BTreeMap<TaskId, u64>,
    approvals: usize,
    consents: usize,
    landings: Vec<ObjectId>,
    /// In some runs the agents mostly do what leads to a branch, or too few would get there.
    is_cooperative: bool,
    is_publishing: bool,
    has_branch: bool,
    /// In a run that requires `critic`, the component that it has now.
    required_component: Option<Digest>,
    /// The tasks whose changes that component has approved.
    approved_by_required: BTreeSet<TaskId>,
    stalls: usize,
}

impl World {
    fn head(&self) -> ObjectId {
        self.landings.last().copied().unwrap_or(BASE)
    }

    fn lineage(&self, id: TaskId) -> Vec<TaskId> {
        std::iter::successors(Some(id), |id| self.creditors[id]).collect()
    }

    fn see(&mut self, effect: Effect, random: &mut Rng) {
        match effect {
            Effect::Invite { role, brief, .. } => {
                let offer = if random.u8(..10) == 0 {
                    Err(Reason::Quoted("busy".into()))
                } else {
                    Ok(Offer { cost: random.f64(), confidence: 0.5 })
                };
                self.in_flight.push(Event::Bid { task: brief.id, role, offer, stopped: None });
            }
            Effect::Start(assignment) => assert!(self.ready.insert(assignment.agent, assignment).is_none()),
            Effect::Stop(agent) => {
                assert!(self.ready.remove(&agent).is_some() || self.waiting.remove(&agent).is_some())
            }
            Effect::Reply(agent, answer) => {
                let assignment = self.waiting.remove(&agent).expect("an answer with no question");
                if let Ok(Answer::Reserved(tokens)) = answer {
                    self.reserved.insert(agent, tokens);
                }
                self.ready.insert(agent, assignment);
            }
            Effect::Gate(approval) => {
                assert!(
                    !approval.approvals.is_empty()
                        && approval.approvals.iter().all(|review| review.subject_digest == approval.change.digest)
                );
                assert_eq!(approval.head_state.head, self.head(), "a change is checked against a stale head");
                let refused = Box::new(GateRefusal::new(GateCheck::Tests, Reason::Quoted("red".into())));
                let request = consent_needed_by(approval.change.digest);
                let gated = match random.u8(..6) {
                    0 => GateResult::Refused(refused),
                    _ if !request.without(&approval.head_state.consents).is_empty() => {
                        GateResult::Raised { request, refusal: refused }
                    }
                    _ => GateResult::Landed(Box::new(landed(&approval, random))),
                };
                self.in_flight.push(Event::Gated {
                    task: approval.task,
                    gated,
                    readers: self.ready.keys().copied().collect(),
                });
            }
            Effect::Confirm(agent, _) => self
                .in_flight
                .push(Event::Confirmed { agent, objection: random.bool().then(|| Reason::Quoted("red".into())) }),
            Effect::Publish(head_state) => {
                assert!(!self.landings.is_empty(), "nothing has landed, and a branch is published");
                assert_eq!(head_state.head, self.head(), "what is published is not the last landing");
                assert!(self.ended[&TaskId::FIRST].is_success() && self.creditors.len() == self.ended.len());
                assert!(!std::mem::replace(&mut self.is_publishing, true), "it is published twice");
                let published = match random.u8(..4) {
                    0 => Err(Reason::ChangesCancelOut),
                    _ => Ok(published(&head_state)),
                };
                self.in_flight.push(Event::Published { published });
            }
            Effect::Note(note) => self.note(note, random),
        }
    }

    fn note(&mut self, note: Note, random: &mut Rng) {
        match note {
            Note::Opened { task, creditor, .. } => drop(self.creditors.insert(task, creditor)),
            Note::Awarded { agent, role, .. } => drop(self.holders.entry(agent.task).or_default().insert(role)),
            Note::Ended { task, status, .. } => {
                assert!(self.ended.insert(task, status).is_none(), "{task} ended twice")
            }
            Note::Spent { agent, usage } => self
                .lineage(agent.task)
                .into_iter()
                .for_each(|task| *self.spent.entry(task).or_default() += usage.tokens()),
            Note::Reviewed { review } => {
                assert!(
                    self.lineage(review.subject).iter().all(|task| !self.holders[task].contains(&review.role)),
                    "{review:?}"
                );
                self.approvals += usize::from(review.is_approval());
                if review.is_approval() && review.role == "critic" && Some(review.digest) == self.required_component {
                    self.approved_by_required.insert(review.subject);
                }
                self.results.retain(|_, task| review.is_approval() || *task != review.subject);
            }
            Note::Consented { consent } => {
                let owners: &[_] =
                    if consent.shown.matter == Matter::Tests { &["human", "judge", "critic"] } else { &["human"] };
                assert!(
                    consent.shown.matter != Matter::Dependencies && owners.contains(&consent.by.as_str()),
                    "{consent:?}"
                );
                self.consents += 1;
            }
            Note::Landed { landed } => {
                assert!(!self.is_publishing, "a change lands after publishing began");
                self.landings.push(landed.commit);
                if self.required_component.is_some() {
                    assert!(self.approved_by_required.contains(&landed.task.unwrap()), "{landed:?}");
                    assert!(landed.participants.iter().any(|one| one.name == "human"), "{landed:?}");
                }
            }
            Note::Swapped { digest, .. } if self.required_component != Some(digest) => {
                self.required_component = Some(digest);
                self.approved_by_required.clear();
            }
            Note::Over { outcome } => {
                self.has_branch = outcome.published.is_some();
                assert_eq!(self.has_branch, outcome.status == Status::Achieved, "{outcome:?}");
                assert!(
                    outcome.published.is_none_or(|published| self.is_publishing && published.commit == self.head())
                );
            }
            Note::Asked { question, judge: None } if question.is_settled_by_resuming() && random.bool() => {
                self.stalls += 1;
                self.in_flight.push(Event::RetryReviews);
            }
            Note::Asked { question, judge: None } => {
                let ruling =
                    Ruling { by: "human".into(), choice: random.choice(question.choices), reason: "so".into() };
                self.in_flight.push(Event::Ruled { question: question.id, ruling, signature: None, token_of: None });
            }
            _ => {}
        }
    }

    fn act(&mut self, assignment: &Assignment, random: &mut Rng) -> Event {
        let agent = assignment.agent;
        // The first task goes on for long, unless something has landed.
        let one_in = if agent.task == TaskId::FIRST && self.landings.is_empty() { 40 } else { 3 };
        let request = match self.reserved.remove(&agent) {
            Some(tokens) => Request::Spend { usage: Usage { input_tokens: random.u64(..=tokens), ..Usage::default() } },
            None if random.u8(..one_in) == 0 => {
                return Event::Finished { agent, finish: finish(assignment, self.is_cooperative, random) };
            }
            None => {
                let mut subtasks = Vec::new();
                for (task, creditor) in &self.creditors {
                    if *creditor == Some(agent.task) {
                        subtasks.push(*task);
                    }
                }
                self.choose_action(assignment, &subtasks, random).request(&assignment.brief, &subtasks, random)
            }
        };
        Event::Request { agent, request }
    }

    fn choose_action(&self, assignment: &Assignment, subtasks: &[TaskId], random: &mut Rng) -> Action {
        use Action::*;
        let mut actions = vec![Reserve, Receive, Claim, Talk];
        if assignment.role != "coder" && assignment.role != "critic" {
            let task = any_of(subtasks, random);
            actions.extend([
                OrderCode,
                OrderCodeForItems,
                Split,
                OrderReview(task),
                Appeal(task),
                Revise(task),
                Cancel,
                Land(task),
            ]);
            actions.extend([Wait; 4]);
            // Some steer straight for a landing, or too few would get there.
            let delivered = subtasks.iter().filter(|task| self.ended.get(task) == Some(&Status::Achieved));
            for task in delivered.take(2) {
                actions.extend([OrderReview(*task), Land(*task)]);
            }
        }
        if assignment.brief.subject.is_some() {
            actions.extend([Approve; 8]);
            actions.push(Reject);
        }
        if self.is_cooperative && random.u8(..8) > 0 {
            actions.retain(|action| match action {
                OrderCode => subtasks.is_empty(),
                other => matches!(other, OrderReview(_) | Wait | Land(_) | Approve | Reserve),
            });
        }
        actions[random.usize(..actions.len())]
    }
}

/// What an agent can decide to do. Only the chosen action is made into a request, as making them all is slow.
#[derive(Clone, Copy)]
enum Action {
    Reserve,
    Receive,
    Claim,
    Talk,
    OrderCode,
    OrderCodeForItems,
    Split,
    OrderReview(TaskId),
    Appeal(TaskId),
    Revise(TaskId),
    Cancel,
    Land(TaskId),
    Wait,
    Approve,
    Reject,
}

impl Action {
    fn request(self, brief: &Brief, subtasks: &[TaskId], random: &mut Rng) -> Request {
        let other = any_of(subtasks, random);
        let mut order = |job: &str, items: &[String]| {
            let after = Vec::from_iter((random.u8(..8) == 0).then(|| other.to_string()));
            let budget = Budget { tokens: random.bool().then_some(200), ..Budget::default() };
            Order { job: job.into(), items: items.to_vec(), after, budget, ..Order::default() }
        };
        let (first_half, second_half) = brief.items.split_at(brief.items.len() / 2);
        match self {
            Self::Reserve => Request::Reserve { least: 10, most: 100, input: 5 },
            Self::Receive => Request::Receive { timeout: Some(300) },
            Self::Claim => Request::Claim { item: "e".into() },
            Self::Talk => talk(random),
            Self::OrderCode => Request::Assign { order: order("code", &[]) },
            Self::OrderCodeForItems => Request::Assign { order: order("code", first_half) },
            Self::Split => Request::Split { orders: vec![order("lead", first_half), order("review", second_half)] },
            Self::OrderReview(task) => {
                Request::Assign { order: Order { subject: Some(task.to_string()), ..order("review", &[]) } }
            }
            Self::Appeal(task) => {
                let options = json!({ "appeal": "please" });
                Request::Assign { order: Order { subject: Some(task.to_string()), options, ..order("review", &[]) } }
            }
            Self::Revise(task) => Request::Revise { task: task.to_string(), note: String::new() },
            Self::Cancel => Request::Cancel { task: other.to_string(), reason: String::new() },
            Self::Land(task) => Request::Land { task: task.to_string() },
            Self::Wait => Request::Wait { timeout: None },
            Self::Approve => Request::Approve { reason: String::new(), comments: Vec::new() },
            Self::Reject => Request::Reject {
                comments: Vec::new(),
                decision: "facts".into(),
                failing_check: "x".into(),
                what_would_settle_it: "y".into(),
            },
        }
    }
}

/// A random subtask, or `t2` if the agent has none.
fn any_of(subtasks: &[TaskId], random: &mut Rng) -> TaskId {
    random.choice(subtasks).copied().unwrap_or_else(|| "t2".parse().unwrap())
}

fn talk(random: &mut Rng) -> Request {
    match random.u8(..5) {
        0 => Request::Send { to: format!("t{}", random.u8(1..6)), topic: "note".into(), payload: Arc::default() },
        1 => Request::Respond { reply_to: format!("e{}", random.u8(1..4)), payload: Arc::default() },
        2 => Request::Receive { timeout: None },
        3 => Request::Escalate {
            decision: if random.bool() { "facts" } else { "escalation" }.into(),
            question: String::new(),
            choices: Vec::from_iter(random.bool().then(|| "go on".into())),
            evidence: Vec::new(),
        },
        _ => Request::Broadcast { topic: "note".into(), payload: Arc::default() },
    }
}

/// Half of all changes raise a matter: one that a job owns, a person does, or nobody may allow.
fn consent_needed_by(change: Digest) -> ConsentRequest {
    let causes = [Cause::OldTestFails, Cause::OldTestFails, Cause::Frozen, Cause::Dependency];
    let cause = (0..).zip(causes).find(|(index, _)| Digest::of([*index]) == change);
    let concerns = cause.map(|(_, cause)| Concern::new(cause, "f"));
    ConsentRequest::new(ConsentScope { change: Some(change), inputs: None }, concerns, &[])
}

fn finish(assignment: &Assignment, is_cooperative: bool, random: &mut Rng) -> Finish {
    let writes = ["coder", "spare"].contains(&assignment.role.as_str());

    let change = writes.then(|| Change {
        commit: BASE,
        base: assignment.head,
        paths: vec!["f".into()],
        digest: Digest::of([random.u8(..8)]),
        read: Vec::new(),
    });
    let failures = [Failure::Failed, Failure::Failed, Failure::Impossible, Failure::Irrelevant, Failure::AlreadyDone];
    let result = |item: &String| {
        (
            item.clone(),
            if is_cooperative || random.bool() { json!({ "by": assignment.agent.task }) } else { Value::Null },
        )
    };
    let items: Value = assignment.brief.items.iter().map(result).collect();
    match failures.get(random.usize(..20)) {
        Some(failure) => Finish::GaveUp { failure: failure("no".into()), change, stopped: None },
        None => {
            Finish::Delivered { output: json!({ "items": items, "reason": "so" }), change, commands_run: Vec::new() }
        }
    }
}

fn simulate(team: &Arc<Team>, seed: u64) -> World {
    let (mut random, mut ledger, mut world, mut now) = (Rng::with_seed(seed), ledger(team), World::default(), 0);
    world.is_cooperative = seed.is_multiple_of(4);
    world.required_component = (!team.requirements.is_empty()).then(|| Digest::of("critic"));
    let items = ITEMS.map(String::from).to_vec();
    world.in_flight.push(Event::Begin {
        survey: None,
        base: None,
        order: Order {
            job: "lead".into(),
            items,
            budget: Budget { tokens: Some(TOKENS), ..Budget::default() },
            ..Order::default()
        },
    });
    for step in 0.. {
        assert!(step < 5000, "seed {seed}: the run does not end");
        now += if random.u8(..40) == 0 { random.u64(..1500) } else { 1 };
        let acting =
            random.choice(world.ready.values()).cloned().filter(|_| world.in_flight.is_empty() || random.bool());
        let event = match acting {
            _ if step > 0 && random.u16(..2000) == 0 => Event::Cancel { reason: "enough".into() },
            _ if step > 0 && !world.is_publishing && random.u16(..300) == 0 => Event::Told { text: "so".into() },
            _ if step > 0 && world.required_component.is_some() && random.u8(..100) == 0 => {
                Event::Swap { role: "critic".into(), digest: Digest::of(format!("at step {step}")) }
            }
            Some(assignment) => world.act(&assignment, &mut random),
            None if !world.in_flight.is_empty() => world.in_flight.swap_remove(random.usize(..world.in_flight.len())),
            None => {
                now = now.max(ledger.next_tick().unwrap_or_else(|| panic!("seed {seed}: the run is stuck")));
                Event::Tick
            }
        };
        match &event {
            Event::Request { agent, .. } => world.waiting.extend(world.ready.remove_entry(agent)),
            Event::Swap { .. } => {}
            // A change goes to the gate again once a person has approved it, and the gate answers each visit once.
            Event::Gated { .. } if world.required_component.is_some() => {}
            _ if random.u8(..10) == 0 => world.in_flight.push(event.clone()),
            _ => {}
        }
        ledger.apply(now, event).unwrap().into_iter().for_each(|effect| world.see(effect, &mut random));
        assert!(world.ready.len() <= team.limits.agents, "seed {seed}: too many agents at work");
        check_results(&ledger, &mut world, seed);
        if ledger.outcome().is_some() {
            break;
        }
    }
    assert!(world.creditors.keys().eq(world.ended.keys()), "seed {seed}: a task never ended");
    assert!(world.ready.is_empty() && world.waiting.is_empty(), "seed {seed}: an agent outlives the run");
    for (id, spent) in &world.spent {
        let terms = &ledger.task(*id).terms;
        let limits = terms.budget.tokens.into_iter().chain(team.jobs[&terms.job].tokens);
        assert!(limits.into_iter().all(|limit| *spent <= limit), "seed {seed}: {id} spent {spent}");
    }
    let shown = ledger.outcome().unwrap().output["items"].clone();
    assert!(
        ITEMS.iter().all(|item| shown[item].get("gap").is_some() != world.results.contains_key(*item)),
        "seed {seed}: {shown}"
    );
    world
}

/// A result gives way only when it was rejected or its task revised.
fn check_results(ledger: &Ledger, world: &mut World, seed: u64) {
    world.results.retain(|_, task| ledger.task(*task).revised_as.is_none());
    for item in ITEMS {
        let by = ledger
            .coverage
            .result(item)
            .and_then(|result| result["by"].as_str())
            .map(|task| task.parse::<TaskId>().unwrap());
        let before = world.results.get(item).copied();
        if let (None, Some(by)) = (before, by) {
            world.results.insert(item.into(), by);
        }
        assert!(before.is_none() || before == by, "seed {seed}: {item} was {before:?}'s and is now {by:?}'s");
    }
}

#[test]
fn the_rules_hold_through_three_thousand_random_runs() {
    simulate_many(3_000);
}

#[test]
#[ignore = "too slow to run after each edit"]
fn the_rules_hold_through_ten_thousand_random_runs() {
    simulate_many(10_000);
}

fn simulate_many(runs: u64) {
    let teams = [team(TEAM), team(TEAM), team(&format!("{TEAM}{REQUIRED}"))];
    let worlds: Vec<_> = std::thread::scope(|scope| {
        let simulate = |seed: u64| simulate(&teams[seed as usize % teams.len()], seed);
        let half = |first| scope.spawn(move || (first..runs).step_by(2).map(simulate).collect::<Vec<_>>());
        [half(0), half(1)].into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let total = |count: fn(&World) -> usize| worlds.iter().map(count).sum::<usize>();
    let endings: BTreeSet<_> = worlds.iter().flat_map(|world| world.ended.values().map(ToString::to_string)).collect();
    assert!(endings.len() > 5, "too few kinds of ending were tried: {endings:?}");
    for (what, found, least_per_thousand_runs) in [
        ("approvals", total(|world| world.approvals), 50),
        ("landings", total(|world| world.landings.len()), 5),
        (
            "required approvals that landed",
            total(|world| world.required_component.map_or(0, |_| world.landings.len())),
            1,
        ),
        ("stalled reviews", total(|world| world.stalls), 5),
        ("consents", total(|world| world.consents), 2),
        ("results", total(|world| world.results.len()), 50),
        ("branches", total(|world| usize::from(world.has_branch)), 10),
        ("failures to publish", total(|world| usize::from(world.is_publishing && !world.has_branch)), 2),
    ] {
        assert!(found as u64 > least_per_thousand_runs * runs / 1000, "too little was tried: {found} {what}");
    }
}
