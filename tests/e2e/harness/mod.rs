//! A home and a repository of a test's own, and the binary to run on them.

pub mod agent;
mod caps;
pub mod fleet;
pub mod gitea;
pub mod http;
mod keys;
pub mod link;
pub mod model;
pub mod served;
pub mod server;
mod teams;
pub mod wire;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use fleet::{Postgres, Setting, Temporal};
pub use keys::Key;
pub use serde_json::{Value, json};
pub use teams::*;

pub const REMIT: &str = env!("CARGO_BIN_EXE_remit");

pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").canonicalize().unwrap()
}

pub fn target() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

/// The Python that has the vendors' client libraries, which `make test-full` installs.
pub fn python_with_clients() -> String {
    target().join("tools/clients/bin/python").display().to_string()
}

/// Runs a program that must succeed, and gives what it printed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output =
        command.output().unwrap_or_else(|error| panic!("can't run {command:?}: {error}; `make test` does the set-up"));
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{text}{}", String::from_utf8_lossy(&output.stderr));
    text.trim_end().to_owned()
}

/// Starts a program with no input, and captures what it prints.
pub fn spawn_piped(command: &mut Command) -> Child {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Waits for something that is sure to happen. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn until(what: &str, mut happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !happened() {
        assert!(started.elapsed() < Duration::from_secs(120), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// Runs async code on a multi-threaded runtime. The limit only keeps a broken test from hanging.
pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(async { tokio::time::timeout(Duration::from_secs(600), work).await }).unwrap()
}

pub struct Out {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Child> for Out {
    fn from(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        caps::assert_not_stopped(output.status);
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let out = Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        };
        assert!(!out.stderr.contains("panicked at host"), "{}", out.stderr);
        out
    }
}

impl Out {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, part: &str) -> Self {
        assert_has(format!("{}\n{}", self.stdout, self.stderr), part);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {}\n{}", self.stdout, self.stderr))
    }

    /// The value of each step of the first task's script.
    #[track_caller]
    pub fn seen(self) -> Value {
        self.exits(0).json()["output"]["seen"].take()
    }
}

pub struct World {
    _dir: tempfile::TempDir,
    pub repo: PathBuf,
    pub env: Vec<(String, String)>,
    /// Holds the runs, unless the test's [`Setting`] is the home.
    postgres: Option<Postgres>,
    temporal: OnceLock<Temporal>,
}

impl World {
    /// A plain folder.
    pub fn folder(files: &[(&str, &str)]) -> Self {
        let dir = tempfile::Builder::new().prefix("world-").tempdir().unwrap();
        let postgres = (Setting::current() != Setting::Home).then(Postgres::start);
        let env = Vec::from_iter(postgres.as_ref().map(|_| ("PGPASSWORD".into(), fleet::PASSWORD.into())));
        let repo = dir.path().canonicalize().unwrap().join("repo");
        let world = Self { repo, _dir: dir, env, postgres, temporal: OnceLock::new() };
        ["repo", "tmp"].iter().for_each(|name| std::fs::create_dir(world.path(name)).unwrap());
        files.iter().for_each(|(path, text)| world.put(path, text));
        world
    }

    pub fn new(files: &[(&str, &str)]) -> Self {
        let world = Self::folder(files);
        world.git(&["init", "-q", "-b", "main"]);
        world.commit();
        world
    }

    /// A copy of one of the repositories under `tests/repos`.
    pub fn sample(name: &str) -> Self {
        let world = Self::folder(&[]);
        succeed(Command::new("cp").arg("-r").arg(checkout().join("tests/repos").join(name).join(".")).arg(&world.repo));
        world.git(&["init", "-q", "-b", "main"]);
        world.commit();
        world
    }

    /// Beside the repository.
    pub fn path(&self, name: &str) -> String {
        self.repo.with_file_name(name).display().to_string()
    }

    pub fn save(&self, name: &str, bytes: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    pub fn put(&self, path: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.repo.join(path).parent().unwrap()).unwrap();
        std::fs::write(self.repo.join(path), bytes).unwrap();
    }

    pub fn put_script(&self, path: &str, text: &str) {
        self.put(path, text);
        succeed(self.program("chmod").args(["+x", path]));
    }

    pub fn link(&self, path: &str, to: impl AsRef<Path>) {
        std::fs::create_dir_all(self.repo.join(path).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(to, self.repo.join(path)).unwrap();
    }

    /// Puts a fault in a file, and commits it.
    pub fn spoil(&self, path: &str, right: &str, wrong: &str) {
        let text = std::fs::read_to_string(self.repo.join(path)).unwrap();
        assert_has(&text, right);
        self.put(path, text.replacen(right, wrong, 1));
        self.commit();
    }

    pub fn commit(&self) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", "Set the scene"]);
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        succeed(self.program("git").args(["-c", "user.name=Test", "-c", "user.email=test@localhost"]).args(args))
    }

    pub fn branches(&self) -> Vec<String> {
        self.git(&["for-each-ref", "--format=%(refname:short)", "refs/heads/remit"])
            .lines()
            .map(str::to_owned)
            .collect()
    }

    /// A file on the one branch that a run made.
    #[track_caller]
    pub fn landed(&self, path: &str) -> String {
        let [branch] = &self.branches()[..] else { panic!("not one branch: {:?}", self.branches()) };
        self.git(&["show", &format!("{branch}:{path}")])
    }

    /// A program in the repository, with the test tools on its PATH.
    pub fn program(&self, program: &str) -> Command {
        let mut command = if program == REMIT { caps::remit() } else { Command::new(program) };
        let path = format!("{}:{}", target().join("tools/venv/bin").display(), std::env::var("PATH").unwrap());
        command
            .current_dir(&self.repo)
            .env("PATH", path)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("TMPDIR", self.path("tmp"));
        command.env("REMIT_HOME", self.path("home")).env("REMIT_CACHE", target().join("tmp/compiled"));
        for name in [
            "ANTHROPIC_API_KEY",
            "ANTHROPIC_AUTH_TOKEN",
            "ANTHROPIC_BASE_URL",
            "OPENAI_API_KEY",
            "OPENAI_BASE_URL",
            "OTEL_EXPORTER_OTLP_ENDPOINT",
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
            "CARGO_TARGET_DIR",
            "REMIT_POLICY",
            "PGSSLMODE",
            "TEMPORAL_API_KEY",
            "TEMPORAL_NAMESPACE",
        ] {
            command.env_remove(name);
        }
        command.envs(self.env.iter().cloned());
        command
    }

    /// The variables that the binary would get.
    pub fn variables(&self) -> Vec<(OsString, OsString)> {
        let mut variables: BTreeMap<_, _> = std::env::vars_os().collect();
        for (name, value) in self.program(REMIT).get_envs() {
            match value {
                Some(value) => variables.insert(name.into(), value.into()),
                None => variables.remove(name),
            };
        }
        variables.into_iter().collect()
    }

    pub fn start(&self, args: &[&str]) -> Child {
        spawn_piped(self.program(REMIT).args(self.database_flag(args)).args(args))
    }

    /// `--database`, if the world has one and this command takes it.
    pub fn database_flag(&self, args: &[&str]) -> Option<String> {
        let stores_nothing = ["init", "trust", "audit", "doctor", "inspect", "verify", "role"];
        let takes_it = args.first().is_some_and(|command| !stores_nothing.contains(command));
        self.postgres.as_ref().filter(|_| takes_it).map(|postgres| format!("--database={}", postgres.url()))
    }

    pub fn remit(&self, args: &[&str]) -> Out {
        self.start(args).into()
    }

    /// Runs the binary at a terminal, and types a line once it has shown the prompt.
    pub fn at_a_terminal(&self, prompt: &str, line: &str, args: &[&str]) -> Out {
        let mut typist = self.program("python3");
        typist
            .arg(checkout().join("tests/scripts/typist.py"))
            .args([prompt, line, REMIT])
            .args(self.database_flag(args))
            .args(args);
        spawn_piped(&mut typist).into()
    }

    pub fn team_file(&self, team: &Value) -> String {
        self.save("team.toml", toml::to_string(team).unwrap())
    }

    /// Saves a policy whose first line is its format, so that `rules` start on line 2.
    pub fn policy(&self, name: &str, rules: &str) -> String {
        self.save(name, format!("format = 1\n{rules}\n"))
    }

    pub fn run_with(&self, team: &Value, more: &[&str]) -> Out {
        self.start_team(team, more).into()
    }

    pub fn start_team(&self, team: &Value, more: &[&str]) -> Child {
        self.start(&[&["run", "Do as the script says", "--json", "--team", &self.team_file(team)], more].concat())
    }

    pub fn run(&self, team: &Value) -> Out {
        self.start_team(team, &[]).into()
    }

    /// The last run's records of one type; none before it has begun.
    pub fn records(&self, kind: &str) -> Vec<Value> {
        let log = self.remit(&["log", "last", "--json"]).stdout;
        log.lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|record| record["type"] == kind)
            .collect()
    }

    /// The result or the error of each such call that a task's agents made.
    pub fn calls(&self, task: &str, name: &str) -> Vec<Value> {
        let own =
            |call: &Value| call["name"] == name && call["agent"].as_str().unwrap().starts_with(&format!("{task}."));
        self.records("call")
            .into_iter()
            .filter(own)
            .map(|call| call.get("result").unwrap_or(&call["error"]).clone())
            .collect()
    }

    /// Why the gate refused each change that it did.
    pub fn refusals(&self) -> String {
        self.records("refused").iter().map(|note| note["refused"]["reason"].as_str().unwrap()).collect()
    }

    pub fn failures(&self) -> Vec<String> {
        self.records("attempt-failed").iter().map(|failure| failure["reason"].as_str().unwrap().to_owned()).collect()
    }

    /// Answers the open question, and goes on.
    pub fn answer(&self, choice: &str) -> Out {
        self.remit(&["answer", "last", choice]).exits(0);
        self.remit(&["resume", "last", "--json"])
    }
}

/// One field of each of a list of values.
pub fn each<'a>(values: impl IntoIterator<Item = &'a Value>, pointer: &str) -> Value {
    values.into_iter().map(|value| value.pointer(pointer).cloned().unwrap_or_default()).collect()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

/// Whether a process has this word in its command line.
pub fn is_running(word: &str) -> bool {
    let lines = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|entry| std::fs::read(entry.path().join("cmdline")).ok());
    lines.into_iter().any(|line| String::from_utf8_lossy(&line).contains(word))
}

pub fn signal(child: &Child, signal: rustix::process::Signal) {
    rustix::process::kill_process(rustix::process::Pid::from_child(child), signal).unwrap();
}

/// Every run of every test must replay with no divergence.
impl Drop for World {
    fn drop(&mut self) {
        let has_tables = |postgres: &Postgres| postgres.sql("SELECT to_regclass('format') IS NOT NULL") == "t";
        if !std::thread::panicking() && self.postgres.as_ref().is_none_or(has_tables) {
            list(&self.remit(&["runs", "--json"]).json())
                .iter()
                .for_each(|run| drop(self.remit(&["replay", run["run"].as_str().unwrap()]).exits(0)));
        }
    }
}

/// A server that a test starts, and that ends with it.
pub struct Background(Child);

impl Background {
    pub fn start(command: &mut Command) -> Self {
        Self(
            command
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()
                .unwrap_or_else(|error| panic!("can't start {command:?}: {error}; `make test-full` does the set-up")),
        )
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}
