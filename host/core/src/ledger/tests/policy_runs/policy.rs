//! What a simulated run requires, as plain data for the witness, and as a team file and a policy for the ledger.

use std::sync::Arc;

use fastrand::Rng;

use super::super::team;
use crate::policy::{Policies, PolicyText};
use crate::team::Team;

pub const FOLDERS: [&str; 3] = ["auth", "docs", "src"];
/// The roles that can give a verdict. The first two do the same job.
pub const VERIFIERS: [&str; 3] = ["judge", "critic", "security"];
/// Those in `[people]`.
pub const PEOPLE: [&str; 2] = ["owner", "deputy"];

const ROLES: &str = r#"
start = "lead"
limits = { agents = 3, tasks = 200 }
jobs = { lead = {}, code = { attempts = 2 }, review = {}, audit = {} }
roles.lead = { component = "x", job = "lead", tools = { delegate = true, merge = true, escalate = true } }
roles.coder = { component = "x", job = "code", tools = { read = true, write = true } }
roles.judge = { component = "x", job = "review", tools = { read = true, verdict = true } }
roles.critic = { component = "x", job = "review", tools = { read = true, verdict = true } }
roles.security = { component = "x", job = "audit", tools = { read = true, verdict = true } }
"#;
const KEYS: &str = r#"
people.owner = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIADQ4zSzBBXeULYHSvOvmDxWwfA7zmaGBlv1d04GEury"
people.deputy = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIJFSHQSJRBc4yklFrRZ8nZ0+bWXfbaO2DTjmES9zfytz"
"#;

/// One `[[require]]`.
pub struct Entry {
    /// `None` stands for every change.
    folder: Option<&'static str>,
    approvals: Vec<&'static str>,
    /// Whether a policy has it, and not the team file.
    is_in_policy: bool,
}

pub struct Requirements {
    entries: Vec<Entry>,
    /// Who gives consent to `tests` and to `config`: `human`, `never`, or a job.
    pub tests_owner: &'static str,
    pub config_owner: &'static str,
}

impl Requirements {
    pub fn random(random: &mut Rng) -> Self {
        let entry = |random: &mut Rng| {
            let count = random.usize(1..=3);
            Entry {
                folder: FOLDERS.get(random.usize(..4)).copied(),
                approvals: random.choose_multiple(["critic", "security", "human", "@owner", "@deputy"], count),
                is_in_policy: random.bool(),
            }
        };
        Self {
            entries: (0..random.usize(..=3)).map(|_| entry(random)).collect(),
            tests_owner: random.choice(["human", "review", "audit"]).unwrap(),
            config_owner: random.choice(["human", "audit", "never"]).unwrap(),
        }
    }

    /// Everyone who must approve a change to these paths.
    pub fn approvers_of(&self, paths: &[String]) -> Vec<&'static str> {
        let applies =
            |entry: &&Entry| entry.folder.is_none_or(|folder| paths.iter().any(|path| path.starts_with(folder)));
        self.entries.iter().filter(applies).flat_map(|entry| entry.approvals.clone()).collect()
    }

    pub fn team(&self) -> Arc<Team> {
        let entries_of = |is_policy: bool| -> String {
            let as_toml = |entry: &Entry| {
                let paths = entry.folder.map(|folder| format!("paths = ['{folder}/**']\n")).unwrap_or_default();
                format!("[[require]]\n{paths}approvals = {:?}\n", entry.approvals)
            };
            self.entries.iter().filter(|entry| entry.is_in_policy == is_policy).map(as_toml).collect()
        };
        let Self { tests_owner, config_owner, .. } = self;
        let consent = format!("consent = {{ tests = '{tests_owner}', config = '{config_owner}' }}\n");
        let team = Arc::into_inner(team(&format!("{ROLES}{KEYS}{consent}{}", entries_of(false)))).unwrap();
        let text = format!("format = 1{KEYS}{}", entries_of(true));
        let policies = Policies::parse([PolicyText { name: "policy".into(), text, was_named: true }]).unwrap();
        Arc::new(policies.tighten(team).unwrap())
    }
}
