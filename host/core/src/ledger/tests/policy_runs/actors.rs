//! Everyone outside the ledger: agents, people, an operator and the gate. Their events arrive in a random order.

use std::collections::BTreeMap;
use std::ops::ControlFlow::{self, Break, Continue};

use fastrand::Rng;
use serde_json::json;

use super::super::super::*;
use super::super::landed;
use super::policy::{FOLDERS, PEOPLE, VERIFIERS};
use crate::consent::{Cause, Concern, ConsentRequest, ConsentScope};
use crate::contract::{GateCheck, GateRefusal};

/// How many different changes there are. With so few, two tasks often deliver the same one.
const CHANGES: u8 = 12;

/// The change of this number. Its commit is the number, repeated.
fn change(number: u8, base: ObjectId) -> Change {
    let folders = [number % 3, number / 3 % 3].map(|index| FOLDERS[usize::from(index)]);
    let mut paths = folders.map(|folder| format!("{folder}/file")).to_vec();
    paths.dedup();
    Change { commit: ObjectId([number; 20]), base, paths, digest: Digest::of([number]), read: Vec::new() }
}

/// Why a change needs consent. The changes below 6 raise no `config`, which some policies never allow.
pub fn causes_in(change: &Change) -> &'static [Cause] {
    match change.commit.0[0] {
        1 | 4 => &[Cause::OldTestFails],
        6 | 7 => &[Cause::Frozen],
        8 => &[Cause::OldTestFails, Cause::Frozen],
        9 => &[Cause::Ci],
        _ => &[],
    }
}

/// Whether a person must allow red tests before this head is published.
pub fn is_red(head: ObjectId) -> bool {
    head.0[0].is_multiple_of(4)
}

fn request_for(scope: ConsentScope, causes: &[Cause]) -> ConsentRequest {
    ConsentRequest::new(scope, causes.iter().map(|cause| Concern::new(*cause, "file")), &[])
}

fn delivered(output: serde_json::Value, change: Option<Change>) -> Finish {
    Finish::Delivered { output, change, commands_run: Vec::new() }
}

/// What an agent does next: it makes a call, or it ends.
type Step = ControlFlow<Finish, Request>;

/// An agent, and whether it has given its verdict.
struct Agent {
    assignment: Arc<Assignment>,
    has_judged: bool,
    is_waiting: bool,
}

pub struct Actors {
    random: Rng,
    /// In a calm run nobody rejects, refuses or fails. Roles are still swapped, and instructions given.
    pub is_calm: bool,
    agents: BTreeMap<AgentId, Agent>,
    in_flight: Vec<Event>,
    /// The coders' tasks that have delivered a change which has not landed.
    unlanded: Vec<TaskId>,
    coding: Vec<TaskId>,
    landings: usize,
    /// The lead ends the run once this many changes have landed.
    wanted_landings: usize,
    lead_steps: usize,
    interruptions_left: u8,
}

impl Actors {
    pub fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        Self {
            is_calm: random.u8(..4) == 0,
            agents: BTreeMap::new(),
            in_flight: Vec::new(),
            unlanded: Vec::new(),
            coding: Vec::new(),
            landings: 0,
            wanted_landings: random.usize(1..=2),
            lead_steps: 0,
            interruptions_left: random.u8(..4),
            random,
        }
    }

    /// True once in `times`, and never in a calm run.
    fn misbehaves(&mut self, times: u8) -> bool {
        !self.is_calm && self.random.u8(..times) == 0
    }

    pub fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Invite { role, brief, .. } => {
                let offer = if role != "lead" && self.misbehaves(15) {
                    Err(Reason::Quoted("busy".into()))
                } else {
                    Ok(Offer { cost: self.random.f64(), confidence: 0.5 })
                };
                self.in_flight.push(Event::Bid { task: brief.id, role, offer, stopped: None });
            }
            Effect::Start(assignment) => {
                self.agents.insert(assignment.agent, Agent { assignment, has_judged: false, is_waiting: false });
            }
            Effect::Stop(agent) => drop(self.agents.remove(&agent)),
            Effect::Reply(agent, _) => self.agents.get_mut(&agent).unwrap().is_waiting = false,
            Effect::Gate(approval) => {
                let gated = self.gate(&approval);
                self.in_flight.push(Event::Gated { task: approval.task, gated, readers: Vec::new() });
            }
            Effect::Confirm(..) => unreachable!("no agent says that its task is already done"),
            Effect::Publish(head_state) => self.in_flight.push(publish(&head_state)),
            Effect::Note(Note::Opened { task, job, .. }) if job == "code" => self.coding.push(task),
            Effect::Note(Note::Ended { task, status: Status::Achieved, .. }) if self.coding.contains(&task) => {
                self.unlanded.push(task)
            }
            Effect::Note(Note::Landed { landed }) => {
                self.unlanded.retain(|task| Some(*task) != landed.task);
                self.landings += 1;
            }
            Effect::Note(_) => {}
        }
    }

    fn gate(&mut self, approval: &ApprovedChange) -> GateResult {
        let check = self.random.choice([GateCheck::Tests, GateCheck::TouchPoints]).unwrap();
        let refusal = Box::new(GateRefusal::new(check, Reason::Quoted("no".into())));
        let scope = ConsentScope { change: Some(approval.change.digest), inputs: None };
        let request = request_for(scope, causes_in(&approval.change));
        if self.misbehaves(8) {
            GateResult::Refused(refusal)
        } else if request.without(&approval.head_state.consents).is_empty() {
            GateResult::Landed(Box::new(landed(approval, &mut self.random)))
        } else {
            GateResult::Raised { request, refusal }
        }
    }

    /// Returns `None` if nobody can do anything.
    pub fn next_event(&mut self, ledger: &Ledger) -> Option<Event> {
        if self.interruptions_left > 0 && self.random.u8(..20) == 0 {
            self.interruptions_left -= 1;
            if let Ok(event) = ledger.admit_command(self.interruption()) {
                return Some(event);
            }
        }
        let ready: Vec<_> = self.agents.iter().filter(|(_, agent)| !agent.is_waiting).map(|(id, _)| *id).collect();
        let questions: Vec<_> = ledger.questions().collect();
        let choice = self.random.choice(0..ready.len() + questions.len() + self.in_flight.len())?;
        Some(if let Some(agent) = ready.get(choice) {
            self.act(*agent)
        } else if let Some(question) = questions.get(choice - ready.len()) {
            self.answer(question, ledger)
        } else {
            self.in_flight.swap_remove(choice - ready.len() - questions.len())
        })
    }

    /// An operator's `tell` or `swap`. A swap may bring back a component that the role has had.
    fn interruption(&mut self) -> Command {
        let role = self.random.choice(VERIFIERS).unwrap().to_owned();
        match self.random.u8(..5) {
            0 | 1 => Command::Tell { text: "also this".into() },
            2 => Command::Swap { digest: Digest::of(&role), role },
            version => Command::Swap { digest: Digest::of(format!("{role} {version}")), role },
        }
    }

    /// Anyone may try to answer, whoever the question is for. An answer that isn't admitted is then sent all the same,
    /// as a forged journal could.
    fn answer(&mut self, question: &Question, ledger: &Ledger) -> Event {
        if question.is_settled_by_resuming() && self.random.bool() {
            return Event::RetryReviews;
        }
        let name = if self.misbehaves(10) { "stranger" } else { self.random.choice(PEOPLE).unwrap() };
        // The first choice is the one that lets the work go on.
        let choice = if self.misbehaves(6) { question.choices.last() } else { question.choices.first() };
        let ruling = Ruling { by: format!("@{name}"), choice: choice.cloned(), reason: "lift".into() };
        let (question, token_of) = (question.id.clone(), Some(name.to_owned()));
        let forged = Event::Ruled {
            question: question.clone(),
            ruling: ruling.clone(),
            signature: None,
            token_of: token_of.clone(),
        };
        ledger.admit_command(Command::Answer { question, ruling, signature: None, token_of }).unwrap_or(forged)
    }

    fn act(&mut self, agent: AgentId) -> Event {
        let assignment = self.agents[&agent].assignment.clone();
        let step = match assignment.role.as_str() {
            "lead" => self.lead(),
            _ if self.misbehaves(15) => {
                Break(Finish::GaveUp { failure: Failure::Failed("no".into()), change: None, stopped: None })
            }
            "coder" => {
                let number = self.random.u8(..if self.is_calm { CHANGES / 2 } else { CHANGES });
                Break(delivered(json!({}), Some(change(number, assignment.head))))
            }
            _ => self.verifier(&assignment),
        };
        match step {
            Continue(request) => {
                self.agents.get_mut(&agent).unwrap().is_waiting = true;
                Event::Request { agent, request }
            }
            Break(finish) => Event::Finished { agent, finish },
        }
    }

    /// The lead knows nothing of the policy. It orders whichever review it likes, or none, and asks to land.
    fn lead(&mut self) -> Step {
        self.lead_steps += 1;
        if self.landings >= self.wanted_landings || (!self.is_calm && self.lead_steps > 60) {
            return Break(delivered(json!({}), None));
        }
        let order_code = Request::Assign { order: Order { job: "code".into(), ..Order::default() } };
        let Some(task) = self.random.choice(&self.unlanded).map(TaskId::to_string) else {
            return Continue(if self.random.bool() { order_code } else { Request::Wait { timeout: None } });
        };
        let job = self.random.choice(["review", "review", "audit"]).unwrap().to_owned();
        let review = Order { job, subject: Some(task.clone()), ..Order::default() };
        Continue(match self.random.u8(..if self.is_calm { 10 } else { 15 }) {
            0..3 => Request::Land { task },
            3..5 => Request::Assign { order: review },
            5..10 => Request::Wait { timeout: None },
            10 => order_code,
            11 => Request::Revise { task, note: String::new() },
            12 => Request::Assign { order: Order { options: json!({ "appeal": "please" }), ..review } },
            13 => Request::Cancel { task: format!("t{}", self.random.u8(2..12)), reason: String::new() },
            _ => {
                let question = "May the rejection be lifted?".into();
                Request::Escalate { decision: "escalation".into(), question, choices: Vec::new(), evidence: Vec::new() }
            }
        })
    }

    fn verifier(&mut self, assignment: &Assignment) -> Step {
        if let Some(question) = &assignment.brief.context.task.question {
            let choice = if self.misbehaves(6) { question.choices.last() } else { question.choices.first() };
            return Break(delivered(json!({ "choice": choice, "reason": "so" }), None));
        }
        if self.random.u8(..4) == 0 {
            return Continue(Request::Instructions { known: 0 });
        }
        if std::mem::replace(&mut self.agents.get_mut(&assignment.agent).unwrap().has_judged, true) {
            return Break(delivered(json!({}), None));
        }
        Continue(if self.misbehaves(8) {
            let (failing_check, what_would_settle_it) = ("x".into(), "y".into());
            Request::Reject { decision: "acceptance".into(), failing_check, what_would_settle_it, comments: Vec::new() }
        } else {
            Request::Approve { reason: String::new(), comments: Vec::new() }
        })
    }
}

fn publish(head_state: &HeadState) -> Event {
    let causes: &[_] = if is_red(head_state.head) { &[Cause::StillRed] } else { &[] };
    let request = request_for(ConsentScope::of_head(head_state.head), causes);
    if !request.without(&head_state.consents).is_empty() {
        return Event::PublishingNeedsConsent { request };
    }
    Event::Published { published: Ok(super::super::published(head_state)) }
}
