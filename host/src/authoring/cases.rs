//! `remit role test`: runs a component in the real host, with the repository and the team that a case describes.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use remit_core::history::{History, Task};
use remit_core::ledger::{Order, Status};
use remit_core::team::{TeamFile, TomlSource};
use remit_core::types::{Hint, RepoPath, Tool, copy_error, json, problem};
use remit_runtime::scheduler::{Component, PreparedRun, RunEnd, RunOptions};
use remit_runtime::setup::team_files;
use remit_runtime::{Host, setup};
use remit_store::files;
use remit_store::journal::{Reader, Select};
use remit_store::workspace::{Checkout, Start, Workspace};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{FORMAT, Like, scripted, sdk_files, write_if_changed};

/// One test of a role, as written in a case file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    #[serde(skip)]
    pub name: String,
    format: u32,
    goal: String,
    check: Option<String>,
    #[serde(default)]
    items: Vec<String>,
    #[serde(default)]
    files: BTreeMap<RepoPath, String>,
    /// For a verifier: each file's new text, or `false` to remove it.
    #[serde(default)]
    change: BTreeMap<RepoPath, Value>,
    /// For a coder: the file that its finding cites.
    evidence: Option<RepoPath>,
    #[serde(default)]
    input: BTreeMap<String, Value>,
    #[serde(default)]
    config: BTreeMap<String, Value>,
    #[serde(default)]
    replies: Vec<scripted::Reply>,
    #[serde(default)]
    expect: Expect,
}

/// What must be true for a case to pass.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expect {
    status: Option<Status>,
    verdict: Option<String>,
    /// Text that must appear in the role's output, its verdict, or its reason for giving up.
    says: Option<String>,
    /// Text that must appear in each of these files of the role's draft.
    files: BTreeMap<RepoPath, String>,
}

fn parse(name: String, text: String) -> Result<Case> {
    let case: Case = TomlSource { name: name.clone(), text }.parse()?;
    if case.format == FORMAT {
        Ok(Case { name, ..case })
    } else {
        Err(problem(format!("`{name}` is in format {}", case.format), "upgrade Remit"))
    }
}

/// The cases that Remit supplies for a job.
pub fn conformance_cases(like: Like) -> Result<Vec<Case>> {
    sdk_files(&format!("cases/{}/", like.role()))?
        .into_iter()
        .map(|(name, text)| parse(format!("conformance: {}", name.trim_end_matches(".toml")), text.to_owned()))
        .collect()
}

/// The cases in a folder, in order of name. A role need not have such a folder.
pub fn read_cases(folder: &Path) -> Result<Vec<Case>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let mut paths: Vec<_> = folder
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
        .or_problem(format!("can't read the folder `{}`", folder.display()), "check its permissions")?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();
    paths.iter().map(|path| parse(path.display().to_string(), files::read_text(path, "case", 8 << 20)?)).collect()
}

impl Case {
    /// The `offline` team, with the component in one of its roles. That role is granted every tool that it imports.
    fn team(&self, component: &Component, like: Like, model_url: &str) -> Result<TeamFile> {
        // `fetch` and `mcp` are granted with an empty list, so that a test can't reach the network.
        let grant = |tool: &Tool| match tool {
            Tool::Fetch | Tool::Mcp => (tool.name(), json!([])),
            _ => (tool.name(), json!(true)),
        };
        let mut tools: Value = component.manifest.tools.iter().map(grant).collect();
        // A verifier must be allowed to read what it judges, whether or not it does.
        tools["read"] = true.into();
        // An outside agent uses its role's model. In a case, it is a program that does nothing.
        if component.manifest.tools.contains(&Tool::Agent) {
            tools["model"] = true.into();
        }
        // A name with a colon is a `builtin:` or `oci://` reference. Any other is a path.
        let reference = if component.name.contains(':') {
            json!(component.name)
        } else {
            json!(std::path::absolute(&component.name)?)
        };
        let mut team = json!({
            "format": 1,
            "extends": "offline",
            "checks": { "tests": { "command": self.check.as_deref().unwrap_or("true") } },
            "models": { "default": { "provider": "compatible", "name": "scripted", "base-url": model_url } },
            "agents": { "idle": { "command": "true" } },
            "roles": { like.role(): { "component": reference, "config": self.config, "tools": tools } },
        });
        // A lead takes the run's first task. Any other role needs `stagehand` to prepare its task and order it.
        if like != Like::Lead {
            let evidence = self.evidence.as_ref().map_or(json!(false), json::value);
            let config = json!({ "job": like.job(), "change": self.change, "input": self.input, "evidence": evidence });
            let tools = json!({ "read": true, "write": true, "delegate": true });
            for (role, job) in [("director", "direct"), ("author", "stage")] {
                team["roles"][role] =
                    json!({ "component": "builtin:stagehand", "job": job, "config": config, "tools": tools });
            }
            team["start"] = json!("direct");
            team["jobs"] = json!({ "direct": {}, "stage": {} });
        }
        if !self.items.is_empty() {
            team["jobs"]["research"] = json!({ "returns": "builtin:answers" });
        }
        team_files::parse(self.name.clone(), toml::to_string(&team)?, Path::new(""))
    }

    /// Runs the case in a temporary repository and home. Returns each way in which it failed, so none if it passed.
    pub async fn run(&self, user_host: &Host, component: &Component, like: Like) -> Result<Vec<String>> {
        let folder = tempfile::tempdir()?;
        let repo = folder.path().join("repo");
        let home = user_host.home().scratch(folder.path().join("home"))?;
        let host = Host::with_storage(user_host.env().clone(), home.clone(), Arc::new(home));
        for (path, text) in &self.files {
            write_if_changed(&repo.join(path.as_str()), text)?;
        }
        Checkout::init(&repo, "Set the scene")?;
        let (model_url, _server) = scripted::serve(self.replies.clone()).await?;
        let mut chosen = setup::ChosenTeam::from(self.team(component, like, &model_url)?);
        chosen.complete(host.env(), None)?;
        let team = Arc::new(chosen.file.build()?);
        let checkout = Checkout::repository(&repo)?;
        let prepared = PreparedRun {
            components: setup::load_components(user_host, &chosen, &team).await?,
            start: Start { commit: checkout.commit("HEAD")?, ..Start::default() },
            order: Order {
                job: team.start.clone(),
                goal: self.goal.clone(),
                items: self.items.clone(),
                input: json!({}),
                ..Order::default()
            },
            team_name: self.name.clone(),
            must_pass: Vec::new(),
            allowed: Vec::new(),
            identity: None,
            sign_key: None,
            branch: None,
            first_base: None,
            inherited_landings: Vec::new(),
            draft: None,
            team,
            checkout,
        };
        let run = host.start_prepared(prepared, RunOptions { stop_at_question: true, ..RunOptions::default() }).await?;
        if let RunEnd::Refused(error) | RunEnd::Paused(error) | RunEnd::NotSaved(error) = run.end().await? {
            return Err(copy_error(&error));
        }
        let (_, history) = Reader::open(run.stored())?.history(Select::All)?;
        self.compare(&history, &Workspace::open_run(run.stored())?, like)
    }

    /// Compares a finished run with what the case expects, and returns the differences.
    fn compare(&self, history: &History, workspace: &Workspace, like: Like) -> Result<Vec<String>> {
        let task = history.tasks.iter().find(|task| task.job == like.job()).with_context(|| {
            let reason = history.outcome.as_ref().map_or_else(String::new, |outcome| outcome.reason.to_string());
            format!("the case could not be set up: {reason}")
        })?;
        let Some(ending) = &task.ending else { return Ok(vec!["it waits for a person".into()]) };
        // A lead is judged by how the whole run ended.
        let (status, reason) = match &history.outcome {
            Some(outcome) if like == Like::Lead => (outcome.status, outcome.reason.to_string()),
            _ => (ending.status, ending.reason.to_string()),
        };
        let review = history.reviews.iter().find(|review| review.task == task.id);
        let verdict = json::value(review.map(|review| &review.verdict));
        let all_text = [json::strings(&task.output), json::strings(&verdict), vec![&reason]].concat().join(" | ");

        // The host fails a role that crashes, exceeds a limit, returns the wrong shape or leaves required work undone.
        // That fails the case too, unless the case expects that very reason.
        let expect = &self.expect;
        let failed_by_host = ending.status == Status::Failed && !task.gave_up && !task.attempts.is_empty();
        let failed_unexpectedly = failed_by_host && expect.says.as_ref().is_none_or(|text| !reason.contains(text));

        let mut failures = Vec::new();
        if failed_unexpectedly && status == Status::Failed {
            failures.push(reason);
        } else if let Some(expected) = expect.status
            && expected != status
        {
            failures.push(format!("it ended {status}, not {expected}: {all_text}"));
        }
        if let Some(expected) = &expect.verdict
            && verdict["verdict"] != *expected
            && !failed_unexpectedly
        {
            failures.push(format!("the change was not {expected}: {all_text}"));
        }
        if let Some(expected) = &expect.says
            && !all_text.contains(expected)
        {
            failures.push(format!("it did not say {expected:?}, but: {all_text}"));
        }
        failures.extend(self.compare_files(task, history, workspace)?);
        Ok(failures)
    }

    /// Looks for the expected text in the task's draft or, if it has none, in what the run landed.
    fn compare_files(&self, task: &Task, history: &History, workspace: &Workspace) -> Result<Vec<String>> {
        let commit = task.change.as_ref().map(|change| change.commit).or(history.head());
        let tree = commit.map(|commit| workspace.tree_of(commit)).transpose()?;
        let mut failures = Vec::new();
        for (path, expected) in &self.expect.files {
            let entry = tree.map(|tree| workspace.entry(tree, path.as_str())).transpose()?.flatten();
            // A file that doesn't exist is treated as empty.
            let content = entry.map(|entry| workspace.blob(entry.object)).transpose()?.unwrap_or_default();
            if !String::from_utf8_lossy(&content).contains(expected) {
                failures.push(format!("`{path}` in its draft doesn't contain {expected:?}"));
            }
        }
        Ok(failures)
    }
}
