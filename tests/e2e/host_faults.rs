//! A fault of the machine pauses a run and names its cause. No role hears of it, and the run resumes afterwards.

use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, mpsc};

use crate::harness::*;

/// A mount namespace, in which a test can give Remit a small disk or a read-only one without being root.
struct Mounts<'a> {
    world: &'a World,
    holder: Child,
}

impl<'a> Mounts<'a> {
    fn new(world: &'a World) -> Self {
        let ready = world.path("mounts-are-ready");
        let hold = ["-rm", "sh", "-c", "touch \"$0\"; read _", &ready];
        let holder = Command::new("unshare").args(hold).stdin(Stdio::piped()).spawn().unwrap();
        until("a mount namespace", || std::fs::exists(&ready).unwrap());
        Self { world, holder }
    }

    fn program(&self, program: &str) -> Command {
        let mut command = self.world.program("nsenter");
        command.args(["-t", &self.holder.id().to_string(), "-U", "-m", "--preserve-credentials"]);
        command.arg(format!("--wdns={}", self.world.repo.display())).arg(program);
        command
    }

    /// In the folder that holds the repository, the home and `tmp`.
    fn shell(&self, line: &str) {
        succeed(self.program("sh").args(["-ec", &format!("cd ..; {line}")]));
    }

    fn start(&self, args: &[&str]) -> Child {
        spawn_piped(self.program(REMIT).args(args))
    }
}

impl Drop for Mounts<'_> {
    fn drop(&mut self) {
        self.holder.kill().and_then(|()| self.holder.wait()).ok();
    }
}

/// Starts a ticket, does `damage` once the base is checked and before the coder begins, and gives how the run stopped.
fn damaged(world: &World, start: impl Fn(&[&str]) -> Child, damage: impl FnOnce()) -> Out {
    let (arrived, has_arrived) = mpsc::channel();
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let origin = http::serve(move |_, stream| {
        arrived.send(()).ok();
        released.lock().unwrap().recv().ok();
        http::respond(stream, 200, &[], "go on");
    });
    let script = json!([
        ["order", { "job": "wait" }],
        ["order", { "job": "code", "script": [["read", "tests/double.t"], fix_shop(), ["exec", "dev-tests"]] }],
        ["order", { "job": "review", "subject": "t3" }],
        ["land", "t3"],
    ]);
    let waiter = puppet("online", "wait", json!([["fetch", origin]]))
        .with("tools", json!({ "model": true, "mcp": [], "fetch": [origin] }));
    let team = shop_team(script)
        .with("jobs.wait", json!({}))
        .with("roles.waiter", waiter)
        .with("models.default", json!({ "provider": "compatible", "name": "unused", "base-url": origin }));
    let child = start(&["run", "Fix triple()", "--json", "--team", &world.team_file(&team)]);
    if has_arrived.recv_timeout(std::time::Duration::from_secs(120)).is_ok() {
        damage();
    }
    drop(release);
    child.into()
}

#[track_caller]
fn assert_paused(out: Out, cause: &str) {
    let stopped = out.exits(3).says(cause).says("remit resume").json();
    assert_eq!(stopped["status"], "waiting");
    assert_has(&stopped["reason"], cause);
}

/// Nobody was told of the fault, and nothing was done twice because of it.
#[track_caller]
fn assert_resumes(world: &World, resumed: Out) {
    assert_eq!(resumed.exits(0).json()["turned_green"], json!(["tests/triple.t"]));
    assert_eq!((world.failures(), world.refusals()), (Vec::new(), String::new()));
    assert!(world.records("call").iter().all(|call| call.get("error").is_none()));
    assert!(world.calls("t3", "exec.exec").iter().all(|output| output["exit_code"] == 0));
}

const RESUME: &[&str] = &["resume", "last", "--json"];

#[test]
fn a_moved_repository_pauses_the_run() {
    let world = shop();
    let moved = world.path("moved");
    let out = damaged(&world, |args| world.start(args), || std::fs::rename(&world.repo, &moved).unwrap());
    assert_paused(out, &format!("the repository is no longer at `{}`", world.repo.display()));

    let too_soon = spawn_piped(world.program(REMIT).current_dir(&moved).args(RESUME));
    Out::from(too_soon).exits(2).says("move it back");
    std::fs::rename(&moved, &world.repo).unwrap();
    assert_resumes(&world, world.remit(RESUME));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_temporary_folder_pauses_the_run() {
    let world = shop();
    let mounts = Mounts::new(&world);
    mounts.shell("mount -t tmpfs -o size=32m tmpfs tmp");
    let out = damaged(&world, |args| mounts.start(args), || mounts.shell("! cat /dev/zero > tmp/filler"));
    assert_paused(out, "is full");
    mounts.shell("rm tmp/filler");
    assert_resumes(&world, mounts.start(RESUME).into());
}

#[test]
#[ignore = "needs user namespaces"]
fn a_check_that_runs_out_of_room_on_the_base_pauses_the_run_and_is_not_remembered() {
    let world = shop();
    let mounts = Mounts::new(&world);
    mounts.shell("mount -t tmpfs -o size=8m tmpfs tmp");
    let check = "head -c 16M /dev/zero > $TMPDIR/big || { rm $TMPDIR/big; exit 1; }; sh tests/run.sh";
    let team = world.team_file(&checked_by(check, json!([fix_shop()])));
    assert_paused(mounts.start(&["run", "Fix triple()", "--json", "--team", &team]).into(), "is full");
    mounts.shell("mount -o remount,size=128m tmp");
    assert_resumes(&world, mounts.start(RESUME).into());
}

#[test]
#[ignore = "needs user namespaces"]
fn an_unwritable_home_pauses_the_run() {
    let world = shop();
    let mounts = Mounts::new(&world);
    let out = damaged(&world, |args| mounts.start(args), || mounts.shell("mount --bind -o ro home home"));
    // The journal's anchor can't be written either.
    assert_has(&out.exits(1).says("remit resume").json()["reason"], "Read-only file system");
    Out::from(mounts.start(RESUME)).exits(2).says("Read-only file system");
    mounts.shell("umount home");
    assert_resumes(&world, mounts.start(RESUME).into());
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_home_pauses_the_run() {
    let world = shop();
    let mounts = Mounts::new(&world);
    mounts.shell("mkdir home; mount -t tmpfs -o size=64m tmpfs home");
    let out = damaged(&world, |args| mounts.start(args), || mounts.shell("! cat /dev/zero > home/filler"));
    let reason = out.exits(1).says("remit resume").json()["reason"].to_string();
    assert!(reason.contains("disk is full") || reason.contains("No space left on device"), "{reason}");
    // The home is copied out, so that it can be looked at from here.
    mounts.shell("rm home/filler; cp -a home kept; umount home; cp -a kept/. home");
    assert_resumes(&world, world.remit(RESUME));
}

#[test]
fn a_name_that_git_or_the_disk_would_refuse_is_the_roles_mistake_and_pauses_nothing() {
    let world = shop();
    let coder =
        json!([["write", "git~1", ""], ["write", "shop.sh/inner", ""], ["write", "x".repeat(300), ""], fix_shop()]);
    world.run(&shop_team(one_change(coder))).exits(0);
    let writes = world.calls("t2", "write.write-file");
    assert!(writes.len() == 3 && writes.iter().all(|write| write["code"].is_string()), "{writes:?}");
}
