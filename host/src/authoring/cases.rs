//! `role test`: a component in the real host, in a repository and a team that a case describes.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use remit_core::history::History;
use remit_core::ledger::{Order, Status};
use remit_core::team::{TeamFile, TomlSource};
use remit_core::types::{RepoPath, Tool, copy_error, json as to, problem};
use remit_runtime::scheduler::{Component, PreparedRun, RunEnd, RunOptions};
use remit_runtime::setup::team_files;
use remit_runtime::{Host, setup};
use remit_store::files;
use remit_store::journal::{Reader, Select};
use remit_store::workspace::{Checkout, Start, Workspace};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{FORMAT, Like, put, scripted, sdk};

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

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expect {
    status: Option<Status>,
    verdict: Option<String>,
    /// Text in its output, its verdict, or the reason why it gave up.
    says: Option<String>,
    /// Text in the files of its draft.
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

pub fn conformance(like: Like) -> Result<Vec<Case>> {
    sdk(&format!("cases/{}/", like.names().0))
        .map(|(name, text)| parse(format!("conformance: {}", name.trim_end_matches(".toml")), text.to_owned()))
        .collect()
}

pub fn own_cases(folder: &Path) -> Result<Vec<Case>> {
    let mut paths: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "toml"));
    paths.sort();
    paths.iter().map(|path| parse(path.display().to_string(), files::read_text(path, "case", 8 << 20)?)).collect()
}

impl Case {
    /// The `offline` team, with the component in one role and granted what it imports.
    fn team(&self, component: &Component, like: Like, model: &str) -> Result<TeamFile> {
        let (role, job) = like.names();
        let grant =
            |tool: &Tool| (tool.name(), if [Tool::Fetch, Tool::Mcp].contains(tool) { json!([]) } else { json!(true) });
        let mut team = json!({
            "format": 1, "extends": "offline",
            "checks": { "tests": { "command": self.check.as_deref().unwrap_or("true") } },
            "models": { "default": { "provider": "compatible", "name": "scripted", "base-url": model } },
            "roles": { role: { "component": std::path::absolute(&component.name)?, "config": self.config, "tools": component.manifest.tools.iter().map(grant).collect::<Value>() } },
        });
        // A verifier must be allowed to read what it judges, whether or not it does.
        team["roles"][role]["tools"]["read"] = true.into();
        if component.name.contains(':') {
            team["roles"][role]["component"] = component.name.clone().into();
        }
        if like != Like::Lead {
            let config = json!({ "job": job, "change": self.change, "input": self.input, "evidence": self.evidence.as_ref().map_or(json!(false), to::value) });
            let hand = |job: &str| json!({ "component": "builtin:stagehand", "job": job, "config": config, "tools": { "read": true, "write": true, "delegate": true } });
            (team["roles"]["director"], team["roles"]["author"]) = (hand("direct"), hand("stage"));
            (team["start"], team["jobs"]) = (json!("direct"), json!({ "direct": {}, "stage": {} }));
        }
        if !self.items.is_empty() {
            team["jobs"]["research"] = json!({ "returns": "builtin:answers" });
        }
        team_files::parse(self.name.clone(), toml::to_string(&team)?, Path::new(""))
    }

    /// What differs from what the case expects; nothing, if it passes.
    pub async fn run(&self, user_host: &Host, component: &Component, like: Like) -> Result<Vec<String>> {
        let folder = tempfile::tempdir()?;
        let repo = folder.path().join("repo");
        let home = user_host.home().scratch(folder.path().join("home"))?;
        let host = Host::with_storage(user_host.env().clone(), home.clone(), Arc::new(home));
        self.files.iter().try_for_each(|(path, text)| put(&repo.join(path.as_str()), text))?;
        Checkout::init(&repo, "Set the scene")?;
        let (model, _server) = scripted::serve(self.replies.clone()).await?;
        let mut file = self.team(component, like, &model)?;
        setup::add_default_commands(&mut file);
        let (team, checkout) = (Arc::new(file.build()?), Checkout::repository(&repo)?);
        let ticket = PreparedRun {
            components: setup::load_components(user_host, &file.into(), &team).await?,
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
            team,
            checkout,
        };
        let run =
            host.start_prepared(ticket, RunOptions { stops_at_a_question: true, ..RunOptions::default() }).await?;
        if let RunEnd::Refused(error) | RunEnd::Paused(error) | RunEnd::NotSaved(error) = run.end().await? {
            return Err(copy_error(&error));
        }
        let (_, history) = Reader::open(run.stored())?.history(Select::All)?;
        self.compare(&history, &Workspace::of(run.stored())?, like)
    }

    fn compare(&self, history: &History, workspace: &Workspace, like: Like) -> Result<Vec<String>> {
        let unset = || {
            format!(
                "the case could not be set up: {}",
                history.outcome.as_ref().map_or_else(String::new, |outcome| outcome.reason.to_string())
            )
        };
        let task = history.tasks.iter().find(|task| task.job == like.names().1).with_context(unset)?;
        let Some(ending) = &task.ending else { return Ok(vec!["it waits for a person".into()]) };
        let (status, reason) = history
            .outcome
            .as_ref()
            .filter(|_| like == Like::Lead)
            .map_or((ending.status, &ending.reason), |outcome| (outcome.status, &outcome.reason));
        let reason = &reason.to_string();
        let (expect, verdict) = (
            &self.expect,
            to::value(history.reviews.iter().find(|review| review.task == task.id).map(|review| &review.verdict)),
        );
        let said = [to::strings(&task.output), to::strings(&verdict), vec![reason]].concat().join(" | ");

        // The host failed it: for a crash, a limit, a wrong shape or a duty left undone.
        let broke = ending.status == Status::Failed
            && !task.gave_up
            && !task.attempts.is_empty()
            && expect.says.as_ref().is_none_or(|text| !reason.contains(text));
        let mut faults = Vec::from_iter((broke && status == Status::Failed).then(|| reason.clone()));
        faults.extend(
            expect
                .status
                .filter(|wanted| *wanted != status && faults.is_empty())
                .map(|wanted| format!("it ended {status}, not {wanted}: {said}")),
        );
        faults.extend(
            expect
                .verdict
                .iter()
                .filter(|wanted| verdict["verdict"] != **wanted && !broke)
                .map(|wanted| format!("the change was not {wanted}: {said}")),
        );
        faults.extend(
            expect
                .says
                .iter()
                .filter(|wanted| !said.contains(*wanted))
                .map(|wanted| format!("it did not say {wanted:?}, but: {said}")),
        );
        let draft = task
            .change
            .as_ref()
            .map(|change| change.commit)
            .or(history.head())
            .map(|commit| workspace.tree_of(commit))
            .transpose()?;
        for (path, wanted) in &expect.files {
            let file = draft.map(|tree| workspace.entry(tree, path.as_str())).transpose()?.flatten();
            let text = file.map(|file| workspace.blob(file.object)).transpose()?.unwrap_or_default();
            faults.extend(
                (!String::from_utf8_lossy(&text).contains(wanted))
                    .then(|| format!("`{path}` in its draft doesn't hold {wanted:?}")),
            );
        }
        Ok(faults)
    }
}
