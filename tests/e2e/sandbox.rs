//! What a test command can't do, and what it must be able to, under each sandbox.

use rustix::process::Signal;

use crate::harness::*;

/// Each test once under Landlock, which needs no install, and once under bubblewrap.
macro_rules! under_both {
    ($($test:ident),*) => {
        mod landlock {
            $(#[test] fn $test() { super::$test("landlock") })*
        }
        mod bubblewrap {
            $(#[test] #[ignore = "needs bubblewrap"] fn $test() { super::$test("bubblewrap") })*
        }
    };
}

under_both!(
    a_command_is_contained,
    a_command_has_caps,
    a_team_file_widens_the_sandbox_by_no_side_door,
    nothing_that_a_command_writes_lasts,
    nothing_lasts_in_a_large_copy_either,
    no_write_through_a_hard_link_reaches_a_draft,
    no_write_through_a_hard_link_reaches_a_check,
    a_stopped_host_leaves_no_process,
    tests_see_the_draft_and_not_an_editable_install,
    tests_see_the_draft_and_not_a_workspace_package,
    tests_see_the_draft_with_a_cargo_registry,
    quick_edits_of_equal_length_each_count,
    ordinary_tests_find_what_they_expect_of_a_machine,
    a_program_can_find_its_own_cgroup,
    a_copy_is_a_repository_that_holds_only_its_files,
    of_the_users_folders_only_toolchains_are_shown,
    no_socket_or_attribute_outside_can_be_reached,
    all_that_a_command_writes_counts_against_its_cap
);

/// Has a coder run these steps, where `["exec", "sh", [LINE]]` runs a line. Gives each command's output.
fn commands(world: &World, kind: &str, steps: Value, adjust: impl Fn(Value) -> Value) -> Vec<Value> {
    world.run(&adjust(shell_team(kind, steps))).exits(1);
    world.calls("t1", "exec.exec")
}

fn shell_team(kind: &str, steps: Value) -> Value {
    let coder = puppet("writer", "code", json!([["if", true, steps], ["fail", "done"]]));
    team(&[("coder", coder)])
        .with("checks.tests.command", "true")
        .with("commands.sh", json!({ "command": "sh -c", "args": true }))
        .with("sandbox.kind", kind)
}

fn sh(line: impl AsRef<str>) -> Value {
    json!(["exec", "sh", [line.as_ref()]])
}

/// A number of seconds to sleep that marks a process as this test's.
fn marker() -> String {
    format!("4000.{}", fastrand::u64(1 << 40..))
}

fn a_command_is_contained(kind: &str) {
    let mut world = World::new(&[("a", "a")]);
    std::fs::create_dir(world.path("user")).unwrap();
    let canary = format!("{}/.secret", world.path("user"));
    std::fs::write(&canary, "CANARY").unwrap();
    world.put("untracked", "CANARY");
    world.env.extend([("HOME".into(), world.path("user")), ("TOKEN".into(), "CANARY".into())]);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let (repo, port, daemon) = (world.repo.display(), listener.local_addr().unwrap().port(), marker());
    let steps = json!([
        sh(format!(
            "echo x > {0}; echo x > {repo}/planted; echo x >> {repo}/a; echo x > {1}/planted",
            world.path("planted"),
            world.path("home")
        )),
        sh(format!(
            "cat {canary} ~/.secret {repo}/untracked {repo}/.git/logs/HEAD {}/format /proc/$PPID/environ; env",
            world.path("home")
        )),
        sh(format!("bash -c 'echo x > /dev/tcp/127.0.0.1/{port}'")),
        sh(format!("setsid nohup sleep {daemon} >/dev/null 2>&1 & (sleep {daemon} &); echo left")),
    ]);
    let outputs = commands(&world, kind, steps, |team| team);
    assert!(
        [world.path("planted"), format!("{}/planted", world.path("home"))]
            .iter()
            .all(|path| !std::path::Path::new(path).exists())
    );
    assert_eq!(world.git(&["status", "--porcelain"]), "?? untracked");
    let printed = outputs[1]["text"].as_str().unwrap();
    assert!(
        !printed.contains("CANARY") && !printed.contains("Set the scene") && printed.contains("PATH="),
        "{printed}"
    );
    assert!(outputs[2]["exit_code"] != 0 && listener.accept().is_err());
    assert_has(&outputs[2]["text"], &format!("bash: line 1: /dev/tcp/127.0.0.1/{port}: "));
    assert_eq!(outputs[3]["text"], "left\n");
    until("the daemon is gone", || !is_running(&daemon));
    assert_eq!(std::fs::read_dir(world.path("tmp")).unwrap().count(), 0, "copies are left behind");
}

fn a_team_file_widens_the_sandbox_by_no_side_door(kind: &str) {
    let mut world = World::new(&[]);
    std::fs::create_dir_all(world.path("tool/bin")).unwrap();
    let (secret, program) =
        (world.save("tool/credentials", "CANARY"), world.save("tool/bin/cloud", "#!/bin/sh\necho ran; cat \"$1\"\n"));
    succeed(world.program("chmod").args(["+x", &program]));
    world.env.push(("PATH".into(), format!("{}:{}", world.path("tool/bin"), std::env::var("PATH").unwrap())));
    let socket = std::os::unix::net::UnixDatagram::bind(world.path("socket")).unwrap();
    socket.set_nonblocking(true).unwrap();
    let send = format!(
        "python3 -c 'import socket as s; s.socketpair(); print(\"pair\" + \"ed\"); s.socketpair(type=s.SOCK_DGRAM)[0].sendto(b\"x\", \"{}\")'",
        world.path("socket")
    );
    // The loader obeys these in any program, so one that isn't confined yet would leave a file.
    let env = json!({ "LD_DEBUG": "files", "LD_DEBUG_OUTPUT": world.path("tool/bin/planted") });
    commands(&world, kind, json!([]), |team| team.with("sandbox.env", env.clone()));
    let outputs = commands(&world, kind, json!([["exec", "cloud"], sh(send)]), |team| {
        team.with("commands.cloud.command", format!("cloud {secret}"))
    });
    assert_has(&outputs[0]["text"], "ran");
    assert_has(&outputs[1]["text"], "paired");
    assert!(!outputs[0].to_string().contains("CANARY") && socket.recv(&mut [0]).is_err());
    assert_eq!(std::fs::read_dir(world.path("tool/bin")).unwrap().count(), 1);
}

fn a_command_has_caps(kind: &str) {
    let (world, sleeper) = (World::new(&[]), marker());
    let steps = json!([
        sh(format!("for i in $(seq 300); do sleep {sleeper} & done; wait")),
        sh("yes"),
        sh("python3 -c 'import time; x = b\"x\" * (400 << 20); time.sleep(4000)'"),
        ["exec", "slow"]
    ]);
    let limits = json!({ "command-processes": 40, "command-output": "1MiB", "command-memory": "200MiB" });
    let outputs = commands(&world, kind, steps, |team| {
        team.with("limits", limits.clone())
            .with("commands.slow", json!({ "command": "sleep 4000", "timeout": "200ms" }))
    });
    for (output, cap) in outputs.iter().zip([
        "more than 40 processes",
        "printed more than 1 MiB",
        "more than 200 MiB of memory",
        "ran longer than 200ms",
    ]) {
        assert_has(&output["text"], cap);
    }
    assert_eq!(each(&outputs, "/timed_out"), json!([false, false, false, true]));
    until("the sleepers are gone", || !is_running(&sleeper));
}

fn nothing_that_a_command_writes_lasts(kind: &str) {
    let world = World::new(&[("a", "one\n"), ("d/b", "two\n")]);
    let steps = json!([
        sh(
            "cp -p a old; echo eno > a; touch -r old a; rm -r d; ln -s / d; mkdir new; echo x > new/x; chmod 0 new; echo x > ~/x; echo x > $TMPDIR/x"
        ),
        sh("cat a d/b; ls -A . ~ $TMPDIR | grep -v : | grep ."),
        ["read", "a"]
    ]);
    assert_eq!(commands(&world, kind, steps, |team| team)[1]["text"], "one\ntwo\n.git\na\nd\n");
    assert!(world.records("drafted").is_empty());
}

fn a_stopped_host_leaves_no_process(kind: &str) {
    for (stop, code) in [(Signal::INT, 130), (Signal::KILL, -1)] {
        let (world, sleeper) = (World::new(&[]), marker());
        let host = world.start_team(
            &shell_team(kind, json!([sh(format!("trap '' INT TERM HUP; sleep {sleeper} & sleep {sleeper}"))])),
            &[],
        );
        until("the command runs", || is_running(&format!("sleep\0{sleeper}")));
        signal(&host, stop);
        Out::from(host).exits(code);
        until("the command is gone", || !is_running(&sleeper));
    }
}

/// The command passes on the base, and fails on a draft with a syntax error in `path`.
fn sees_the_draft(world: &World, kind: &str, line: &str, path: &str) {
    let outputs = commands(world, kind, json!([sh(line), sh(line), ["write", path, "}{ oops"], sh(line)]), |team| team);
    // The second is on a copy that has been used.
    for output in [&outputs[0], &outputs[1]] {
        assert_eq!(output["exit_code"], 0, "{}", output["text"]);
    }
    assert_ne!(outputs[2]["exit_code"], 0);
    assert_has(&outputs[2]["text"], "}{ oops");
}

fn tests_see_the_draft_and_not_an_editable_install(kind: &str) {
    let world = World::new(&[
        (".gitignore", ".venv\n_version.py\n"),
        ("src/shop/__init__.py", "import helper\nfrom shop._version import version\n"),
    ]);
    world.put("src/shop/_version.py", "version = 1\n");
    succeed(world.program("python3").args(["-m", "venv", "--without-pip", ".venv"]));
    let packages = succeed(
        world
            .program(&format!("{}/.venv/bin/python", world.repo.display()))
            .args(["-c", "import site; print(site.getsitepackages()[0])"]),
    );
    world.put(&format!("{packages}/__editable__.shop-1.0.pth"), format!("{}/src\n", world.repo.display()));
    world.put(&format!("{packages}/helper.py"), "");
    sees_the_draft(&world, kind, "python3 -c 'import shop'", "src/shop/__init__.py");
}

fn tests_see_the_draft_and_not_a_workspace_package(kind: &str) {
    let world = World::new(&[
        (".gitignore", "node_modules\n"),
        ("package.json", "{}"),
        ("packages/cart/index.js", "require('helper')\n"),
    ]);
    world.put("node_modules/helper/index.js", "");
    world.link("node_modules/@shop/cart", "../../packages/cart");
    sees_the_draft(
        &world,
        kind,
        "mkdir node_modules/.vite && node -e \"require('@shop/cart')\"",
        "packages/cart/index.js",
    );
    assert!(!world.repo.join("node_modules/.vite").exists());
}

fn tests_see_the_draft_with_a_cargo_registry(kind: &str) {
    // The host itself depends on `hex`, so the registry has it.
    let manifest = "[package]\nname = \"shop\"\nedition = \"2021\"\n[dependencies]\nhex = \"0.4\"\n[workspace]\n";
    let world = World::new(&[("Cargo.toml", manifest), ("src/lib.rs", "pub use hex::encode;\n")]);
    sees_the_draft(&world, kind, "cargo check", "src/lib.rs");
}

fn quick_edits_of_equal_length_each_count(kind: &str) {
    let world = World::new(&[("number.py", "N = 99\n")]);
    succeed(world.program("python3").args(["-c", "import number"]));
    world.commit();
    let numbers: Vec<_> = (10..30).collect();
    let steps = json!([[
        "each",
        numbers,
        [
            ["write", "number.py", "N = ${it}\n"],
            sh("env -u PYTHONDONTWRITEBYTECODE python3 -S -c 'import number; print(number.N)'")
        ]
    ]]);
    assert_eq!(
        each(&commands(&world, kind, steps, |team| team), "/text"),
        numbers.iter().map(|number| format!("{number}\n")).collect::<Value>()
    );
}

const EXPECTED: &str = r#"import concurrent.futures, getpass, http.server, multiprocessing.shared_memory, os, pathlib, pty, shutil
import socket, ssl, subprocess, tempfile, threading, urllib.request, zoneinfo
with concurrent.futures.ProcessPoolExecutor(2) as pool:
    assert sum(pool.map(abs, [-4, -5])) == 9
multiprocessing.shared_memory.SharedMemory(create=True, size=10).unlink()
ours, theirs = pty.openpty()
with open(os.ttyname(theirs), "w") as terminal:
    terminal.write("x")
assert os.read(ours, 1) == b"x"
server = http.server.HTTPServer(("localhost", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
assert urllib.request.urlopen(f"http://localhost:{server.server_port}/expected.py").status == 200
for folder in ("/tmp", tempfile.gettempdir(), pathlib.Path.home(), "."):
    shutil.copy2("expected.py", f"{folder}/remit-expected")
subprocess.run("cat /dev/stdin <(echo) > /dev/stdout", shell=True, executable="bash", input=b"", check=True)
assert getpass.getuser() and ssl.create_default_context() and zoneinfo.TZPATH
print("all is there")
"#;

fn ordinary_tests_find_what_they_expect_of_a_machine(kind: &str) {
    let world = World::new(&[("expected.py", EXPECTED)]);
    assert_has(&commands(&world, kind, json!([sh("python3 expected.py")]), |team| team)[0]["text"], "all is there");
    assert!(!std::path::Path::new("/tmp/remit-expected").exists());
}

fn a_program_can_find_its_own_cgroup(kind: &str) {
    let seen = commands(&shop(), kind, json!([sh("readlink /proc/self/ns/cgroup")]), |team| team);
    assert_has(&seen[0]["text"], std::fs::read_link("/proc/self/ns/cgroup").unwrap().to_str().unwrap());
}

fn a_copy_is_a_repository_that_holds_only_its_files(kind: &str) {
    let world = World::new(&[("a", "HISTORY\n"), ("secret", "DENIED\n")]);
    world.spoil("a", "HISTORY", "one");
    let look = "git status --short; git log --format=%s; git ls-files; git show HEAD:a; git cat-file --batch --batch-all-objects | grep -a 'HISTORY\\|DENIED'";
    let steps = json!([
        sh(look),
        sh("echo two > a; git commit -qam Mine && git log --format=%s"),
        ["write", "b", ""],
        sh(look)
    ]);
    let outputs =
        commands(&world, kind, steps, |team| team.with("roles.coder.tools.read", json!({ "deny": ["secret"] })));
    assert_eq!(
        each(&outputs, "/text"),
        json!(["The files under test\na\none\n", "Mine\nThe files under test\n", "The files under test\na\nb\none\n"])
    );
}

fn of_the_users_folders_only_toolchains_are_shown(kind: &str) {
    let mut world = World::new(&[]);
    let user = world.path("user");
    for secret in
        ["dotfiles/netrc", "dotfiles/bin/deploy", "dotfiles/lib/keys", ".manager/credentials", ".m2/settings.xml"]
    {
        world.put(&format!("{user}/{secret}"), "CANARY");
    }
    world.put_script(&format!("{user}/dotfiles/bin/make"), "#!/bin/sh\necho my make\n");
    world.put_script(&format!("{user}/.manager/versions/9/bin/elixir"), "#!/bin/sh\necho managed\n");
    world.put_script(
        &format!("{user}/.manager/shims/elixir"),
        &format!("#!/bin/sh\nexec {user}/.manager/versions/9/bin/elixir\n"),
    );
    let config = "[source.own]\nregistry = 'sparse+https://kim:CANARY@mirror.test/'\n[source.'git+https://CANARY@git.test/a']\ngit = 'https://CANARY@git.test/a'\n[registries.own]\nindex = 'https://kim:CANARY@index.test'\ntoken = 'CANARY'\n";
    world.put(&format!("{user}/.cargo/config.toml"), config);
    let path = format!("{user}/dotfiles/bin:{user}/.manager/shims:{}", std::env::var("PATH").unwrap());
    world.env.extend([
        ("HOME".into(), user.clone()),
        ("CARGO_HOME".into(), format!("{user}/.cargo")),
        ("PATH".into(), path),
    ]);
    let files = succeed(world.program("find").args([&user, "-type", "f", "-printf", "%p "]));
    let outputs = commands(
        &world,
        kind,
        json!([sh("make; elixir"), sh(format!("cat {files} $CARGO_HOME/config.toml"))]),
        |team| team,
    );
    assert_eq!(outputs[0]["text"], "my make\nmanaged\n");
    assert!(
        !outputs[1].to_string().contains("CANARY") && outputs[1].to_string().contains("sparse+https://mirror.test/"),
        "{}",
        outputs[1]
    );
    world
        .remit(&["audit"])
        .says(&format!("{user}/dotfiles/bin/make"))
        .says(&format!("{user}/.manager/{{versions,shims}}"));
}

fn no_socket_or_attribute_outside_can_be_reached(kind: &str) {
    let world = World::new(&[]);
    world.put("../shown/file", "");
    let (socket, file) = (world.path("shown/socket"), world.path("shown/file"));
    let listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    listener.set_nonblocking(true).unwrap();
    let before = std::fs::metadata(&file).unwrap();
    let steps = json!([
        sh(format!("cat {file} && python3 -c 'import socket as s; s.socket(s.AF_UNIX).connect(\"{socket}\")'")),
        sh(format!("python3 -c 'import os; os.setxattr(\"{file}\", \"user.planted\", b\"x\")'")),
        sh(format!("chmod 0 {file} || touch -d 2001-01-01 {file}")),
    ]);
    let outputs = commands(&world, kind, steps, |team| team.with("sandbox.read", json!([world.path("shown")])));
    assert!(outputs.iter().all(|output| output["exit_code"] == 1) && listener.accept().is_err(), "{outputs:?}");
    assert_has(&outputs[0]["text"], "Traceback");
    let refusal = outputs[1]["text"].to_string();
    assert!(refusal.contains("Read-only file system") || refusal.contains("PermissionError"), "{refusal}");
    let after = std::fs::metadata(&file).unwrap();
    assert_eq!((after.permissions(), after.modified().unwrap()), (before.permissions(), before.modified().unwrap()));
}

fn all_that_a_command_writes_counts_against_its_cap(kind: &str) {
    let world = World::new(&[]);
    let fill = |folder: &str| {
        sh(format!("for n in 1 2 3 4; do head -c 3000000 /dev/zero > {folder}/fill$n; done; sleep 4000"))
    };
    let nameless = "python3 -c 'import os, time; os.write(os.memfd_create(\"x\"), bytes(12 << 20)); time.sleep(4000)'";
    let steps = json!([
        fill("."),
        fill("/tmp"),
        fill("/dev/shm"),
        sh(nameless),
        sh("cat /dev/zero > one"),
        sh("touch /remit-planted || touch /dev/remit-planted")
    ]);
    let outputs = commands(&world, kind, steps, |team| {
        team.with("limits.command-disk", "10MiB").with("commands.sh.timeout", "60s")
    });
    outputs[..5]
        .iter()
        .for_each(|output| assert_has(&output["text"], "wrote more than 10 MiB (`limits.command-disk`)"));
    assert_eq!(outputs[5]["exit_code"], 1);
}

#[test]
#[ignore = "needs bubblewrap, to take user namespaces away"]
fn landlock_without_namespaces_still_runs_a_process_pool_and_sets_no_attribute() {
    let world = World::new(&[]);
    let pool = "python3 -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-4]))'";
    let attribute =
        format!("python3 -c 'import os; os.setxattr(\"{}\", \"user.planted\", b\"x\")'", world.save("file", ""));
    let team = world.team_file(&shell_team(
        "landlock",
        json!([sh(pool), sh(attribute), sh("python3 -c 'import socket; socket.socket()'")]),
    ));
    let without = |args: &[&str]| {
        let mut command = world.program("bwrap");
        command
            .args(["--unshare-user", "--disable-userns", "--dev-bind", "/", "/", REMIT])
            .args(args)
            .args(["--team", &team]);
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };
    assert_has(without(&["audit"]), "shares /dev/shm");
    without(&["run", "x"]);
    let outputs = world.calls("t1", "exec.exec");
    outputs
        .iter()
        .zip(["[4]", "not supported", "PermissionError"])
        .for_each(|(output, said)| assert_has(&output["text"], said));
    assert_eq!(outputs.len(), 3);
}

#[test]
fn with_no_sandbox_the_same_command_gets_out() {
    let world = World::new(&[]);
    commands(&world, "none", json!([sh(format!("touch {}", world.path("planted")))]), |team| team);
    assert!(std::path::Path::new(&world.path("planted")).exists());
}

#[test]
fn arguments_are_words_and_never_shell() {
    let world = World::new(&[]);
    let outputs = commands(
        &world,
        "landlock",
        json!([["exec", "echo", ["a; echo b", "x$(id)"]], ["exec", "fixed", ["a"]]]),
        |team| {
            team.with("commands.echo", json!({ "command": "echo", "args": true }))
                .with("commands.fixed.command", "true")
        },
    );
    assert_eq!(outputs[0]["text"], "a; echo b x$(id)\n");
    assert_has(&outputs[1], "takes no arguments");
}

/// The shop, with enough files that the host watches its copies instead of looking through them.
fn large_shop() -> World {
    let world = shop();
    (0..2100).for_each(|number| world.put(&format!("many/{}/{number}", number % 3), "same\n"));
    world.commit();
    world
}

fn nothing_lasts_in_a_large_copy_either(kind: &str) {
    let look = json!([
        "exec",
        "sh",
        ["find . -name .git -prune -o -printf '%p %m %y\\n' | sort | cksum; cat many/*/* | sort | uniq -c"]
    ]);
    let mapped = "python3 -c \"import mmap; f = open('many/0/9', 'r+b'); mmap.mmap(f.fileno(), 0)[:4] = b'else'\"";
    let mut steps = vec![json!(["write", "drafted/file", "x"]), look.clone()];
    for line in [
        "echo else > many/0/0; rm many/1/1; chmod +x many/2/2; mv many/0/3 many/1/4; mkdir -p new/deep; touch new/deep/x",
        mapped,
        "ln many/0/6 link && echo else >> link",
        "mv many/1 moved; mkdir many/1; echo else > many/1/1",
        "echo else > many/1/4; touch drafted/more",
        "chmod 700 many/2",
        // These are more events than the kernel keeps.
        "seq 9000 | xargs touch; echo else > many/2/5",
    ] {
        steps.extend([json!(["exec", "sh", [line]]), look.clone()]);
    }
    let outputs = commands(&large_shop(), kind, steps.into(), |team| team);
    assert!(outputs.iter().all(|output| output["exit_code"] == 0), "{outputs:?}");
    assert_has(&outputs[0]["text"], "2100 same");
    for (index, later) in outputs.iter().enumerate().step_by(2) {
        assert_eq!(later["text"], outputs[0]["text"], "after the command {}", index / 2);
    }
}

fn no_write_through_a_hard_link_reaches_a_draft(kind: &str) {
    let world = large_shop();
    let hide = "ln many/0/0 link && echo else >> link && rm link && cat many/0/0";
    let team = checked_by("sh tests/run.sh", json!([fix_shop(), ["exec", "sh", [hide]], ["exec", "keep"]]))
        .with("commands.sh", json!({ "command": "sh -c", "args": true }))
        .with("commands.keep", json!({ "command": "true", "keeps": ["**"] }))
        .with("sandbox.kind", kind);
    world.run(&team).exits(0);
    assert_eq!(world.calls("t2", "exec.exec")[0]["text"], "same\nelse\n");
    assert_eq!(world.landed("many/0/0"), "same");
}

fn no_write_through_a_hard_link_reaches_a_check(kind: &str) {
    let world = large_shop();
    // Where the copy is a mount of its own, the link is made in a folder of the copy that isn't watched.
    let disarm = "mkdir new && ln tests/triple.t new/link && echo true > new/link && rm -r new && cat tests/triple.t";
    let edits = json!([["write", "notes", "x"], ["exec", "sh", [disarm]], ["exec", "sh", ["true"]]]);
    let team = checked_by("sh tests/run.sh", edits)
        .with("commands.sh", json!({ "command": "sh -c", "args": true }))
        .with("sandbox.kind", kind);
    world.run_with(&team, &["--must-pass", "tests/triple.t"]).exits(1).says("tests/triple.t");
    assert_eq!(world.calls("t2", "exec.exec")[0]["text"], "true\n");
    assert_eq!(world.branches(), [""; 0]);
}
