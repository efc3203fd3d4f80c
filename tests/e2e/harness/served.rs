//! `remit serve` on a world's repository, and a person who uses its API.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use rustix::process::Signal;

use super::fleet::{Setting, Worker};
use super::http::{Response, send};
use super::{Out, REMIT, Value, World, json, signal, spawn_piped, until};

/// It is killed when it is dropped, which must be before its world is.
pub struct Served<'a> {
    world: &'a World,
    args: Vec<String>,
    child: Child,
    pub url: String,
    /// Under [`Setting::Fleet`], it drives the runs.
    _worker: Option<Worker<'a>>,
}

impl World {
    /// Serves the repository as `shop`, with this team.
    pub fn serve(&self, team: &Value, more: &[&str]) -> Served<'_> {
        self.serve_with(&[&["--repo", "shop=.", "--team", &self.team_file(team)], more].concat())
    }

    pub fn serve_with(&self, args: &[&str]) -> Served<'_> {
        if Setting::current() != Setting::Fleet {
            return self.serve_alone(args, None);
        }
        let (of_worker, of_server): (Vec<_>, Vec<_>) =
            args.chunks(2).partition(|flag| ["--workers", "--sign-key"].contains(&flag[0]));
        let worker = self.worker("worker", &of_worker.concat());
        self.serve_alone(&[&of_server.concat()[..], &["--temporal", &self.temporal().address()]].concat(), Some(worker))
    }

    /// A fleet's server with no worker, which has a silent one taken over after `takeover`.
    pub fn serve_fleet(&self, takeover: &str, args: &[&str]) -> Served<'_> {
        self.serve_alone(
            &[args, &["--temporal", &self.temporal().address(), "--takeover-after", takeover]].concat(),
            None,
        )
    }

    fn serve_alone<'a>(&'a self, args: &[&str], worker: Option<Worker<'a>>) -> Served<'a> {
        let args: Vec<_> = args.iter().map(ToString::to_string).chain(self.database_flag(&["serve"])).collect();
        let (child, url) = start(self, &args, "127.0.0.1:0");
        Served { world: self, args, child, url, _worker: worker }
    }

    pub fn token(&self, name: &str, scopes: &str) -> String {
        self.remit(&["token", "new", name, "--scope", scopes]).exits(0).stdout.trim().to_owned()
    }
}

fn start(world: &World, args: &[String], address: &str) -> (Child, String) {
    let log = std::fs::File::options().create(true).append(true).open(world.path("server.log")).unwrap();
    let mut command = world.program(REMIT);
    command.args(["serve", "-v", "--listen", address]).args(args);
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
    let line = BufReader::new(child.stdout.take().unwrap()).lines().next();
    let line = line.unwrap_or_else(|| panic!("{}", std::fs::read_to_string(world.path("server.log")).unwrap()));
    (child, line.unwrap().strip_prefix("Serving at ").unwrap().to_owned())
}

impl Served<'_> {
    /// Someone with a new token.
    pub fn person(&self, name: &str, scopes: &str) -> Person {
        self.person_with(&self.world.token(name, scopes))
    }

    pub fn person_with(&self, token: &str) -> Person {
        Person { url: self.url.clone(), token: token.to_owned() }
    }

    pub fn signal(&self, which: Signal) {
        signal(&self.child, which);
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }

    /// Kills it unless it has ended, and starts it again at the same address.
    pub fn restart(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
        (self.child, _) = start(self.world, &self.args, self.url.split_once("://").unwrap().1);
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.world.path("server.log")).unwrap()
    }

    /// Kills it, so that its files hold still, and checks that neither its home nor its log has any of these secrets.
    #[track_caller]
    pub fn assert_stored_none_of(self, secrets: &[&str]) {
        let world = self.world;
        drop(self);
        let mut grep = world.program("grep");
        grep.args(["-r", "-l", "-F", "-e", &secrets.join("\n"), &world.path("home"), &world.path("server.log")]);
        let found = grep.output().unwrap();
        assert_eq!(found.status.code(), Some(1), "{found:?}");
        if let Some(postgres) = &world.postgres {
            let stored = postgres.dump() + &std::fs::read_to_string(world.path("worker.log")).unwrap();
            assert!(secrets.iter().all(|secret| !stored.contains(secret)));
        }
    }

    /// Waits until this many webhooks have had an outcome with these words.
    #[track_caller]
    pub fn await_webhooks(&self, words: &str, times: usize) {
        let is_it = |line: &&str| line.contains("a webhook is done") && line.contains(words);
        until(words, || self.log().lines().filter(is_it).count() >= times);
    }

    /// Runs the binary with `--server`, and with a home that has no runs.
    pub fn client(&self, person: &Person, args: &[&str]) -> Out {
        self.start_client(person, args).into()
    }

    pub fn start_client(&self, person: &Person, args: &[&str]) -> Child {
        let mut command = self.world.program(REMIT);
        command.env("REMIT_TOKEN", &person.token).env("REMIT_HOME", self.world.path("client-home"));
        spawn_piped(command.args(args).args(["--server", &self.url]))
    }
}

impl Drop for Served<'_> {
    #[allow(clippy::print_stderr)]
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
        if std::thread::panicking() {
            eprintln!("The server's log:\n{}", self.log());
        } else {
            assert!(!self.log().contains("panicked at host"), "{}", self.log());
        }
    }
}

pub struct Person {
    url: String,
    pub token: String,
}

impl Person {
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, more: &[(&str, &str)], body: &[u8]) -> Response {
        let bearer = format!("Bearer {}", self.token);
        let headers = [&[("authorization", &*bearer), ("content-type", "application/json")], more].concat();
        send(method, &format!("{}{path}", self.url), &headers, body)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        self.call("GET", path, &[], b"")
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Response {
        self.call("POST", path, &[], body.to_string().as_bytes())
    }

    /// Submits a goal for `shop`, and gives the run's id.
    #[track_caller]
    pub fn submit(&self, goal: &str) -> String {
        self.submit_with(json!({ "repo": "shop", "goal": goal }))
    }

    #[track_caller]
    pub fn submit_with(&self, ticket: Value) -> String {
        self.post("/v1/runs", ticket).has(202).json()["run"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn command(&self, run: &str, verb: &str, body: Value) -> Response {
        self.post(&format!("/v1/runs/{run}/{verb}"), body)
    }

    #[track_caller]
    pub fn run(&self, run: &str) -> Value {
        self.get(&format!("/v1/runs/{run}")).has(200).json()
    }

    /// The newest first.
    #[track_caller]
    pub fn runs(&self) -> Vec<Value> {
        super::list(&self.get("/v1/runs?limit=200").has(200).json()["runs"]).to_vec()
    }

    #[track_caller]
    pub fn newest_run(&self) -> String {
        self.runs()[0]["run"].as_str().unwrap().to_owned()
    }

    /// Follows a run's events until one is `wanted`, or else until it stops. Gives those that came.
    #[track_caller]
    pub fn events_until(&self, run: &str, wanted: impl Fn(&Value) -> bool) -> Vec<Value> {
        let (mut events, mut cursor) = (Vec::new(), 0);
        until("the run stops", || {
            let page = self.get(&format!("/v1/runs/{run}/events?cursor={cursor}&wait=20")).has(200).json();
            let new = super::list(&page["events"]);
            events.extend(new.iter().cloned());
            cursor = page["cursor"].as_u64().unwrap();
            new.iter().any(&wanted) || (new.is_empty() && page["status"] != "queued" && page["status"] != "running")
        });
        events
    }

    /// Waits until a run stops, which must be with this status, and gives its JSON.
    #[track_caller]
    pub fn wait(&self, run: &str, status: &str) -> Value {
        self.events_until(run, |_| false);
        let stopped = self.run(run);
        assert_eq!(stopped["status"], status, "{stopped}");
        stopped
    }

    /// Signs in as a browser would, and gives the cookie.
    #[track_caller]
    pub fn sign_in(&self) -> String {
        let form = format!("token={}", self.token);
        let response = send("POST", &format!("{}/sign-in", self.url), &[FORM], form.as_bytes()).has(303);
        response.headers["set-cookie"].split(';').next().unwrap().to_owned()
    }
}

pub const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");
