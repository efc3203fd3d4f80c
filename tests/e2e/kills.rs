//! Guarantee 8, across a whole ticket: the host is killed at seeded points of each stage, and the run is resumed.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Child;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rusqlite::{Connection, OpenFlags};
use rustix::process::Signal;

use crate::harness::agent::{FIX, greeter, scripted};
use crate::harness::server::Server;
use crate::harness::wire::Wire;
use crate::harness::*;

/// What shows that a stage has begun.
enum Sign {
    Always,
    /// The journal has a record with this text.
    Record(&'static str),
    /// The repository has this file.
    File(&'static str),
}

/// The stages of the ticket, in order.
const STAGES: [(&str, Sign); 12] = [
    ("starting", Sign::Always),
    ("setup", Sign::Record(r#"{"header":"#)),
    ("the base check", Sign::Record(r#"{"setup":"#)),
    ("an outside agent", Sign::Record(r#""type":"awarded","agent":"t2.1""#)),
    ("a review", Sign::Record(r#""type":"ended","task":"t2""#)),
    ("a required review", Sign::Record(r#""type":"ended","task":"t3""#)),
    ("the gate", Sign::Record(r#""type":"ended","task":"t4""#)),
    ("keeps", Sign::Record(r#""type":"awarded","agent":"t5.1""#)),
    ("the second change", Sign::Record(r#""type":"ended","task":"t5""#)),
    ("consent", Sign::Record(r#""type":"asked""#)),
    ("signing", Sign::Record(r#""type":"ended","task":"t1""#)),
    ("publishing", Sign::File(".git/refs/notes")),
];

/// An outside agent fixes the shop. A second coder then generates a `Makefile`, which needs consent.
fn team_of_two_changes(model: &Server) -> Value {
    let hello = json!(["post", "/v1/chat/completions", { "messages": [{ "role": "user", "content": "Hello?" }] }]);
    let agent = scripted(json!([["sh", "echo once >> marks"], hello, ["sh", FIX]]));
    let tools = json!({ "read": true, "write": true, "model": true, "agent": "own" });
    let generate = json!([["exec", "generate"], ["exec", "generate"]]);
    let lead = json!([
        ["order", { "job": "fix" }],
        ["order", { "job": "review", "subject": "t2" }],
        ["land", "t2"],
        ["order", { "job": "code", "script": generate }],
        ["order", { "job": "review", "subject": "t5" }],
        ["land", "t5"]
    ]);
    let setup = json!({ "command": "mkdir deps && cp wanted deps", "inputs": ["wanted"], "outputs": ["deps"] });
    guarded_team(lead, json!([["approve"]]))
        .with("jobs.fix", json!({}))
        .with("roles.fixer", json!({ "component": "builtin:agent", "job": "fix", "tools": tools }))
        .with("agents.own.command", agent)
        .with("models.default", model.table(Wire::Completions))
        .with("setup", setup)
        .with("checks.tests", json!({ "command": "test -f deps/wanted && sh tests/run.sh", "retries": 2 }))
        .with("commands.generate", json!({ "command": "echo '# made' >> Makefile", "keeps": ["Makefile"] }))
}

/// One ticket, from an empty home to a signed branch.
struct Ticket {
    world: World,
    key: Key,
    team: String,
    journal: Option<Connection>,
    /// How many of the journal's records have been looked at.
    records_seen: i64,
    stages_begun: BTreeSet<usize>,
    /// The latest of those.
    stage: usize,
    /// The command that is running.
    process: Option<Child>,
    is_waiting_for_consent: bool,
    is_answering: bool,
}

impl Ticket {
    fn new(model: &Server) -> Self {
        let world = shop().with_key();
        world.put("wanted", "nothing\n");
        world.put(".gitignore", "deps\n");
        world.commit();
        Self {
            key: world.key("host"),
            team: world.team_file(&team_of_two_changes(model)),
            world,
            journal: None,
            records_seen: 0,
            stages_begun: BTreeSet::new(),
            stage: 0,
            process: None,
            is_waiting_for_consent: false,
            is_answering: false,
        }
    }

    /// Starts what a person would run next.
    fn start_next_command(&mut self) -> Child {
        self.is_answering = std::mem::take(&mut self.is_waiting_for_consent);
        if self.is_answering {
            self.world.start(&["answer", "last", "allow"])
        } else if self.stage == 0 {
            self.world.start(&["run", "Fix the shop", "--team", &self.team, "--sign-key", &self.key.private])
        } else {
            self.world.start(&["resume", "last"])
        }
    }

    fn new_records(&mut self) -> Vec<String> {
        let read = |path: std::path::PathBuf| {
            let journal =
                Connection::open_with_flags(path.join("journal.db"), OpenFlags::SQLITE_OPEN_READ_WRITE).ok()?;
            journal.query_row("SELECT 1 FROM records", [], |_| Ok(())).ok().map(|()| journal)
        };
        if self.journal.is_none() {
            let runs = std::fs::read_dir(self.world.path("home/runs")).into_iter().flatten().flatten();
            self.journal = runs.map(|run| run.path()).find_map(read);
        }
        let Some(journal) = &self.journal else { return Vec::new() };
        let mut select = journal.prepare_cached("SELECT body FROM records WHERE seq > ? ORDER BY seq").unwrap();
        let bodies = select.query_map([self.records_seen], |row| row.get(0)).unwrap();
        let records: Vec<String> = bodies.map(Result::unwrap).collect();
        self.records_seen += records.len() as i64;
        records
    }

    fn find_stage(&mut self) {
        let records = self.new_records();
        let has_begun = |(_, sign): &(&str, Sign)| match sign {
            Sign::Always => true,
            Sign::Record(text) => records.iter().any(|record| record.contains(text)),
            Sign::File(path) => self.world.repo.join(path).exists(),
        };
        let begun: Vec<_> = (0..STAGES.len()).filter(|index| has_begun(&STAGES[*index])).collect();
        self.stages_begun.extend(begun);
        self.stage = *self.stages_begun.last().unwrap();
    }

    /// Lets the ticket go on until `should_stop` says so of its stage. Returns `false` if it was finished first.
    fn go_on_until(&mut self, mut should_stop: impl FnMut(usize) -> bool) -> bool {
        let began = Instant::now();
        loop {
            assert!(began.elapsed() < Duration::from_secs(120), "it is stuck in {}", STAGES[self.stage].0);
            let mut process = self.process.take().unwrap_or_else(|| self.start_next_command());
            let has_exited = process.try_wait().unwrap().is_some();
            self.find_stage();
            if !has_exited {
                self.process = Some(process);
                if should_stop(self.stage) {
                    return true;
                }
                std::thread::sleep(Duration::from_micros(500));
                continue;
            }
            let out = Out::from(process);
            if out.code == 3 {
                out.says("Makefile");
                self.is_waiting_for_consent = true;
                continue;
            }
            out.exits(0);
            if !self.is_answering {
                return false;
            }
        }
    }

    /// Kills the running command, and returns the stage that the run was in. It is `None` if the command had just ended.
    fn kill(&mut self) -> Option<&'static str> {
        let process = self.process.take().unwrap();
        signal(&process, Signal::KILL);
        let was_killed = Out::from(process).code == -1;
        self.find_stage();
        was_killed.then_some(STAGES[self.stage].0)
    }

    /// Checks the finished ticket, and returns its tree. Its run is replayed when it is dropped.
    fn tree(&self) -> String {
        let world = &self.world;
        let [branch] = &world.branches()[..] else { panic!("not one branch: {:?}", world.branches()) };
        world.remit(&["verify", branch, "--base", "main", "--key", &self.key.public]).exits(0);
        assert_eq!(world.git(&["rev-list", "--count", &format!("main..{branch}")]), "2");
        let log = world.remit(&["log", "last", "--json"]).stdout;
        let count = |kind: &str| log.matches(&format!(r#""type":"{kind}""#)).count();
        assert_eq!(["landed", "reviewed", "asked", "consented", "attempt-failed"].map(count), [2, 4, 1, 1, 0], "{log}");
        assert_eq!(list(&world.remit(&["runs", "--json"]).json()).len(), 1);
        world.git(&["fsck", "--no-dangling"]);
        let left = succeed(world.program("find").args([".git", "-name", "*.lock", "-o", "-name", "remit-*"]));
        assert_eq!((left, world.git(&["status", "--porcelain"])), (String::new(), String::new()));
        // A kill may leave a scratch folder with at most an empty lock file, which is swept only after a minute.
        let unless_bare = "find . -mindepth 1 ! -name 'remit-copies-*' ! \\( -name lock -empty \\)";
        let copies = succeed(world.program("sh").args(["-c", unless_bare]).current_dir(world.path("tmp")));
        assert_eq!(copies, "", "a killed host's copies are left");
        world.git(&["rev-parse", &format!("{branch}^{{tree}}")])
    }
}

/// Runs the ticket with no kill. Returns its tree, and how long each stage took.
fn unbroken_run(model: &Server) -> (String, Vec<Duration>) {
    let mut ticket = Ticket::new(model);
    let mut starts = Vec::new();
    ticket.go_on_until(|stage| {
        starts.resize(stage + 1, Instant::now());
        false
    });
    assert_eq!(ticket.stages_begun.len(), STAGES.len(), "only these stages showed: {:?}", ticket.stages_begun);
    starts.resize(STAGES.len() + 1, Instant::now());
    assert_eq!(
        (ticket.world.landed("marks"), ticket.world.landed("Makefile")),
        ("once".into(), "# made\n# made".into())
    );
    (ticket.tree(), starts.windows(2).map(|pair| pair[1] - pair[0]).collect())
}

/// Runs the ticket, and kills it in up to four stages. Returns its tree, and the stage of each kill.
fn broken_run(model: &Server, durations: &[Duration], seed: u64) -> (String, Vec<&'static str>) {
    let mut random = Rng::with_seed(seed);
    let count = random.usize(1..=4);
    let mut stages = random.choose_multiple(0..STAGES.len(), count);
    stages.sort();
    let mut ticket = Ticket::new(model);
    let mut kills = Vec::new();
    for wanted in stages {
        let delay = durations[wanted].mul_f64(random.f64());
        let mut reached = None;
        if !ticket.go_on_until(|stage| stage >= wanted && reached.get_or_insert_with(Instant::now).elapsed() >= delay) {
            break;
        }
        kills.extend(ticket.kill());
    }
    ticket.go_on_until(|_| false);
    (ticket.tree(), kills)
}

/// `REMIT_KILLS` says how many kills to make, and `REMIT_SEED` is the first run's seed.
#[test]
#[ignore = "needs bubblewrap"]
fn a_ticket_that_is_killed_in_any_stage_makes_the_same_signed_branch() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let model = greeter(Wire::Completions);
    // The first run may have to compile the roles, so it doesn't show how long the stages take.
    unbroken_run(&model);
    let (unbroken_tree, durations) = unbroken_run(&model);
    let mut kills_by_stage = BTreeMap::<_, u64>::new();
    for seed in number("REMIT_SEED", 0).. {
        let (tree, kills) =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| broken_run(&model, &durations, seed)))
                .unwrap_or_else(|_| panic!("seed {seed} failed"));
        assert_eq!(tree, unbroken_tree, "seed {seed}, killed in {kills:?}");
        kills.into_iter().for_each(|stage| *kills_by_stage.entry(stage).or_default() += 1);
        if kills_by_stage.values().sum::<u64>() >= number("REMIT_KILLS", 4) {
            println!("kills up to seed {seed}, by stage: {kills_by_stage:#?}");
            assert!(kills_by_stage.len() == STAGES.len() || number("REMIT_KILLS", 4) < 200, "a stage had no kill");
            break;
        }
    }
}

#[test]
fn a_lock_of_gits_is_removed_only_if_a_killed_remit_left_it() {
    for reference in ["refs/heads/work", "refs/notes/remit"] {
        let world = shop();
        world.put(&format!(".git/{reference}.lock"), "");
        let flags = ["--branch", "work", "--sign-key", &world.key("host").private];
        world.run_with(&team_that_fixes(), &flags).exits(3).says(&format!("{reference}.lock"));
        world.remit(&["resume", "last"]).exits(3);
        world.put(".git/remit-writing", reference);
        world.remit(&["resume", "last"]).exits(0);
        assert_has(world.git(&["show", "work:shop.sh"]), "* 3");
        assert_eq!(succeed(world.program("find").args([".git", "-name", "*.lock", "-o", "-name", "remit-*"])), "");
    }
}
