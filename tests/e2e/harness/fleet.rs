//! A real PostgreSQL and a real Temporal server, and the workers that use them.

use std::cell::Cell;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use rustix::process::Signal;

use super::http::free_port;
use super::{REMIT, Value, World, checkout, signal, succeed, target, until};

pub const PASSWORD: &str = "database-canary-7c1e9b";

/// Where the worlds of a test keep their runs, and who drives a server's.
#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    Home,
    Database,
    /// Each server gets one worker.
    Fleet,
}

thread_local! {
    static SETTING: Cell<Setting> = const { Cell::new(Setting::Home) };
}

impl Setting {
    /// Holds for the rest of this test.
    pub fn choose(self) {
        SETTING.set(self);
    }

    pub fn current() -> Self {
        SETTING.get()
    }
}

fn tool(name: &str) -> PathBuf {
    let path = target().join("tools/fleet/bin").join(name);
    assert!(path.exists(), "there is no {}; `make test-full` does the set-up", path.display());
    path
}

fn to_log(command: &mut Command, log: &std::path::Path) -> Child {
    let log = std::fs::File::options().create(true).append(true).open(log).unwrap();
    command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap()
}

fn stop(child: &mut Child, how: Signal) {
    if child.try_wait().unwrap().is_none() {
        signal(child, how);
        child.wait().unwrap();
    }
}

/// Waits until a server that was just started is ready, and fails with its log if it ends instead.
fn await_start(server: &mut Child, log: &std::path::Path, mut is_ready: impl FnMut() -> bool) {
    until("the server is ready", || {
        assert!(server.try_wait().unwrap().is_none(), "{}", std::fs::read_to_string(log).unwrap());
        is_ready()
    });
}

pub struct Postgres {
    server: Mutex<Option<Child>>,
    pub folder: tempfile::TempDir,
    pub port: u16,
}

impl Postgres {
    pub fn start() -> Self {
        let postgres = Self { server: Mutex::default(), folder: tempfile::tempdir().unwrap(), port: free_port() };
        postgres.restart();
        postgres
    }

    /// Stops it as a crash would, and starts it again.
    pub fn restart(&self) {
        self.stop();
        let (data, log) = (self.folder.path().join("data"), self.folder.path().join("log"));
        let mut script = Command::new(checkout().join("tests/scripts/postgres.sh"));
        script.arg(tool("")).arg(data).arg(self.port.to_string()).env("PGPASSWORD", PASSWORD);
        let mut server = to_log(&mut script, &log);
        await_start(&mut server, &log, || self.client("pg_isready").output().unwrap().status.success());
        *self.server.lock().unwrap() = Some(server);
    }

    pub fn stop(&self) {
        if let Some(mut server) = self.server.lock().unwrap().take() {
            stop(&mut server, Signal::QUIT);
        }
    }

    /// With no password.
    pub fn url(&self) -> String {
        url_of_database(self.port)
    }

    pub fn client(&self, program: &str) -> Command {
        let mut command = Command::new(tool(program));
        command.args(["--dbname", &self.url()]).env("PGPASSWORD", PASSWORD).env("PGOPTIONS", "-c search_path=remit");
        command
    }

    #[track_caller]
    pub fn sql(&self, query: &str) -> String {
        succeed(self.client("psql").args(["-XAtq", "-c", query]))
    }

    /// All that it holds, with its bytes written as text wherever they are.
    pub fn dump(&self) -> String {
        succeed(self.client("pg_dump").env("PGOPTIONS", "-c bytea_output=escape"))
    }
}

pub fn url_of_database(port: u16) -> String {
    format!("postgresql://remit@127.0.0.1:{port}/remit")
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

pub struct Temporal {
    server: Mutex<Option<Child>>,
    pub folder: tempfile::TempDir,
    pub port: u16,
}

impl Temporal {
    pub fn start() -> Self {
        let temporal = Self { server: Mutex::default(), folder: tempfile::tempdir().unwrap(), port: free_port() };
        temporal.restart();
        temporal
    }

    /// Kills it, and starts it again with what it had stored.
    pub fn restart(&self) {
        self.stop();
        let log = self.folder.path().join("log");
        let mut command = Command::new(tool("temporal"));
        command.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", &self.port.to_string()]);
        command.arg("--db-filename").arg(self.folder.path().join("temporal.db")).env("HOME", self.folder.path());
        command.args(["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=OFF"]);
        let mut server = to_log(&mut command, &log);
        await_start(&mut server, &log, || {
            TcpStream::connect(self.address()).is_ok()
                && self.client(&["workflow", "count"]).output().unwrap().status.success()
        });
        *self.server.lock().unwrap() = Some(server);
    }

    pub fn stop(&self) {
        if let Some(mut server) = self.server.lock().unwrap().take() {
            stop(&mut server, Signal::KILL);
        }
    }

    /// Starts it again, with this file in place of what it had stored.
    pub fn restore(&self, database: &str) {
        self.stop();
        for log in ["temporal.db-wal", "temporal.db-shm"] {
            std::fs::remove_file(self.folder.path().join(log)).ok();
        }
        std::fs::copy(database, self.folder.path().join("temporal.db")).unwrap();
        self.restart();
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    fn client(&self, args: &[&str]) -> Command {
        let mut command = Command::new(tool("temporal"));
        command.args(args).args(["--address", &self.address(), "--output", "json"]).env("HOME", self.folder.path());
        command
    }

    #[track_caller]
    pub fn ask(&self, args: &[&str]) -> Value {
        serde_json::from_str(&succeed(&mut self.client(args))).unwrap()
    }

    pub fn await_no_open_workflow(&self) {
        let open = ["workflow", "list", "--query", "ExecutionStatus = 'Running'"];
        until("every workflow has ended", || self.ask(&open).as_array().is_some_and(Vec::is_empty));
    }
}

impl Drop for Temporal {
    fn drop(&mut self) {
        self.stop();
    }
}

/// `remit worker`, with a home and a temporary folder of its own. It is killed when it is dropped.
pub struct Worker<'a> {
    world: &'a World,
    name: String,
    args: Vec<String>,
    child: Child,
}

impl World {
    pub fn postgres(&self) -> &Postgres {
        self.postgres.as_ref().unwrap()
    }

    pub fn temporal(&self) -> &Temporal {
        self.temporal.get_or_init(Temporal::start)
    }

    pub fn worker(&self, name: &str, flags: &[&str]) -> Worker<'_> {
        self.worker_at(name, &self.temporal().address(), &self.postgres().url(), flags)
    }

    pub fn worker_at(&self, name: &str, temporal: &str, database: &str, flags: &[&str]) -> Worker<'_> {
        let args = [&["worker", "-v", "--temporal", temporal, "--database", database], flags].concat();
        let args: Vec<_> = args.iter().map(ToString::to_string).collect();
        Worker { world: self, name: name.to_owned(), child: start_worker(self, name, &args), args }
    }
}

fn start_worker(world: &World, name: &str, args: &[String]) -> Child {
    let (folder, log) = (PathBuf::from(world.path(name)), PathBuf::from(world.path(&format!("{name}.log"))));
    std::fs::create_dir_all(folder.join("tmp")).unwrap();
    let starts = || std::fs::read_to_string(&log).unwrap_or_default().matches("Taking tickets from").count();
    let before = starts();
    let mut command = world.program(REMIT);
    command.args(args).current_dir(&folder).env("REMIT_HOME", folder.join("home")).env("TMPDIR", folder.join("tmp"));
    let mut child = to_log(&mut command, &log);
    until("the worker has started", || starts() > before || child.try_wait().unwrap().is_some());
    assert!(starts() > before, "{}", std::fs::read_to_string(&log).unwrap());
    child
}

impl Worker<'_> {
    pub fn signal(&self, which: Signal) {
        signal(&self.child, which);
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        until("the worker ends", || self.has_ended());
        self.child.wait().unwrap().code()
    }

    /// Kills it unless it has ended, and starts it again.
    pub fn restart(&mut self) {
        stop(&mut self.child, Signal::KILL);
        self.child = start_worker(self.world, &self.name, &self.args);
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.world.path(&format!("{}.log", self.name))).unwrap()
    }

    #[track_caller]
    pub fn await_log(&self, words: &str) {
        until(words, || self.log().contains(words));
    }
}

impl Drop for Worker<'_> {
    #[allow(clippy::print_stderr)]
    fn drop(&mut self) {
        stop(&mut self.child, Signal::KILL);
        if std::thread::panicking() {
            eprintln!("The log of {}:\n{}", self.name, self.log());
        } else {
            assert!(!self.log().contains("panicked at"), "{}", self.log());
        }
    }
}
