//! Fetches from a git remote and pushes to it. This runs git itself, so that SSH and credential helpers work as usual.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use base64::Engine;
use remit_core::env::HostEnv;
use remit_core::proof::NOTES_REF;
use remit_core::types::{Hint, HostFault, ObjectId, problem, text};
use tokio::process::Command;
use url::Url;

use crate::{Secrets, http};

const TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// Another host may push its notes between our fetch of them and our push.
const PUSH_ATTEMPTS: usize = 3;
/// These would point git at another repository, as when Remit runs in a hook.
const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

pub struct Remote {
    url: String,
    env: HostEnv,
    /// Git's settings for each command. They go in its environment, so that a token is in no file and no command line.
    settings: Vec<(String, String)>,
    secrets: Secrets,
}

/// A run's commits, to be put on a branch of the remote.
pub struct Push {
    pub branch: String,
    pub commit: ObjectId,
    /// If the remote has the branch already, it is moved only from one of these ancestors of `commit`.
    pub may_move_from: Vec<ObjectId>,
    /// The signed statements, by their commits.
    pub notes: Vec<(ObjectId, Vec<u8>)>,
}

/// The branch holds a commit that the pushed one must not replace, so pushing again is no use.
#[derive(Debug, thiserror::Error)]
#[error("the remote's branch `{branch}` is at {}, which is not this work", .tip.short())]
pub struct BranchMoved {
    branch: String,
    tip: ObjectId,
}

impl Remote {
    pub fn new(url: &str, env: &HostEnv) -> Self {
        // Runs borrow a clone's objects, so git must never remove any.
        let settings = [
            ("core.hooksPath", "/dev/null"),
            ("gc.auto", "0"),
            ("maintenance.auto", "false"),
            ("http.lowSpeedLimit", "1"),
            ("http.lowSpeedTime", "120"),
        ];
        let settings = settings.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        Self { url: url.to_owned(), env: env.clone(), settings, secrets: Secrets::default() }
    }

    /// Where the repository at `root` pushes to, as `origin`.
    pub async fn origin_of(root: &Path, env: &HostEnv) -> Result<Self> {
        let url = Self::new("", env).git(root, &["remote", "get-url", "--push", "origin"]).await;
        let url = url.or_problem("the repository has no remote `origin`", "add it with `git remote add origin URL`")?;
        Ok(Self::new(&url, env))
    }

    /// It may hold a password, so it is not for messages.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Signs in with a token, if the remote is reached by HTTPS or on loopback.
    pub fn use_token(&mut self, user: &str, token: &str) {
        let is_private = |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && http::is_local(url));
        let Some(url) = Url::parse(&self.url).ok().filter(is_private) else { return };
        let login = base64::engine::general_purpose::STANDARD.encode(format!("{user}:{token}"));
        let key = format!("http.{}/.extraHeader", url.origin().ascii_serialization());
        self.settings.push((key, format!("Authorization: Basic {login}")));
        self.settings.push(("http.followRedirects".into(), "false".into()));
        self.secrets.add(token);
        self.secrets.add(&login);
    }

    /// Brings the bare repository in `folder` up to date, and creates it if need be. The remote's branches become
    /// `origin/NAME`, and its default branch `HEAD` and `origin/HEAD`. `more` is another ref to fetch, such as a pull request's.
    pub async fn fetch_into(&self, folder: &Path, more: Option<&str>) -> Result<()> {
        if !folder.join("refs").exists() {
            std::fs::create_dir_all(folder)?;
            self.git(folder, &["init", "--quiet", "--bare", "--template="]).await?;
        }
        let default = format!("refs/remotes/origin/{}", self.default_branch(folder).await?);
        for head in ["HEAD", "refs/remotes/origin/HEAD"] {
            self.git(folder, &["symbolic-ref", head, &default]).await?;
        }
        let more = more.map(|name| format!("+{name}:{name}"));
        let mut args = vec!["fetch", "--quiet", "--prune", "--no-tags", "--", &self.url];
        args.push("+refs/heads/*:refs/remotes/origin/*");
        args.extend(more.as_deref());
        self.git(folder, &args).await.map(drop)
    }

    async fn default_branch(&self, folder: &Path) -> Result<String> {
        let listing = self.git(folder, &["ls-remote", "--symref", "--", &self.url, "HEAD"]).await?;
        let named = listing.lines().find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
        named.map(str::to_owned).ok_or_else(|| problem("the remote has no default branch", "push a first commit to it"))
    }

    /// The commit that a branch of the remote is at.
    pub async fn tip(&self, branch: &str) -> Result<Option<ObjectId>> {
        self.find(&self.env.temp_dir(), &format!("refs/heads/{branch}")).await
    }

    async fn find(&self, folder: &Path, reference: &str) -> Result<Option<ObjectId>> {
        let listing = self.git(folder, &["ls-remote", "--", &self.url, reference]).await?;
        Ok(listing.lines().find_map(|line| line.strip_suffix(reference)?.strip_suffix('\t')?.parse().ok()))
    }

    /// Pushes a branch together with its notes, which are added to those that the remote has. It is safe to repeat.
    ///
    /// This works in a repository of its own, which borrows the objects of the one in `git_folder`.
    pub async fn push(&self, git_folder: &Path, push: &Push) -> Result<()> {
        let scratch = tempfile::tempdir_in(self.env.temp_dir())?;
        let folder = scratch.path();
        self.git(folder, &["init", "--quiet", "--bare", "--template="]).await?;
        std::fs::write(
            folder.join("objects/info/alternates"),
            git_folder.join("objects").as_os_str().as_encoded_bytes(),
        )?;
        if git_folder.join("shallow").exists() {
            std::fs::copy(git_folder.join("shallow"), folder.join("shallow"))?;
        }

        let reference = format!("refs/heads/{}", push.branch);
        let tip = self.find(folder, &reference).await?;
        if let Some(tip) = tip.filter(|tip| *tip != push.commit && !push.may_move_from.contains(tip)) {
            return Err(BranchMoved { branch: push.branch.clone(), tip }).or_problem(
                "nothing was pushed",
                "put the work on a branch of another name, with `remit run --from RUN --branch NAME`; or move that branch out of the way, and try again",
            );
        }
        let lease = format!("--force-with-lease={reference}:{}", tip.map(|tip| tip.to_string()).unwrap_or_default());
        let branch = format!("{}:{reference}", push.commit);
        let mut args = vec!["push", "--quiet", "--atomic", &lease, "--", &self.url, &branch];
        if push.notes.is_empty() {
            return self.git(folder, &args).await.map(drop);
        }
        args.push(NOTES_REF);
        for _ in 1..PUSH_ATTEMPTS {
            self.add_notes(folder, push).await?;
            if self.git(folder, &args).await.is_ok() {
                return Ok(());
            }
        }
        self.add_notes(folder, push).await?;
        self.git(folder, &args).await.map(drop)
    }

    /// Makes the notes in `folder` those of the remote, and then adds ours.
    async fn add_notes(&self, folder: &Path, push: &Push) -> Result<()> {
        if self.find(folder, NOTES_REF).await?.is_some() {
            let refspec = format!("+{NOTES_REF}:{NOTES_REF}");
            self.git(folder, &["fetch", "--quiet", "--no-tags", "--", &self.url, &refspec]).await?;
        }
        let identity = ["-c", "user.name=Remit", "-c", "user.email=remit@localhost"];
        for (commit, note) in &push.notes {
            let commit = commit.to_string();
            std::fs::write(folder.join("note"), note)?;
            let blob = self.git(folder, &["hash-object", "-w", "--no-filters", "note"]).await?;
            if self.git(folder, &["notes", "--ref", NOTES_REF, "list", &commit]).await.ok().as_ref() != Some(&blob) {
                let add = ["notes", "--ref", NOTES_REF, "add", "--force", "-C", &blob, &commit];
                self.git(folder, &[&identity[..], &add].concat()).await?;
            }
        }
        Ok(())
    }

    /// Runs git in `folder`, and returns what it printed.
    async fn git(&self, folder: &Path, args: &[&str]) -> Result<String> {
        let mut git = Command::new("git");
        git.current_dir(folder).args(args).env_clear().envs(self.env.all()).env("GIT_TERMINAL_PROMPT", "0");
        for name in REPOSITORY_VARIABLES {
            git.env_remove(name);
        }
        if folder.join("objects").is_dir() && folder.join("HEAD").is_file() {
            // With `safe.bareRepository`, git uses a bare repository only if it is named.
            git.env("GIT_DIR", folder);
        }
        let given = self.env.text("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
        for (index, (key, value)) in (given..).zip(&self.settings) {
            git.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        git.env("GIT_CONFIG_COUNT", (given + self.settings.len()).to_string()).stdin(Stdio::null()).kill_on_drop(true);

        let run = async {
            let output = tokio::time::timeout(TIMEOUT, git.output()).await.context("it took more than 30 minutes")?;
            let output = output.context("git is not installed")?;
            if !output.status.success() {
                bail!(self.secrets.redact(&text::head_and_tail(String::from_utf8_lossy(&output.stderr).trim(), 2000)));
            }
            Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
        };
        run.await.map_err(|error| anyhow!(HostFault(format!("{error:#}")))).or_problem(
            format!("`git {}` failed", args[0]),
            "check the remote's address, and that the token or SSH key may read and push to it",
        )
    }
}
