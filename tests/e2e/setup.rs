//! `[setup]`: a fresh clone gets its dependencies, through a proxy that lets nothing else through.
//!
//! Every server here is the test's own, on loopback.

use std::sync::{Arc, Mutex};

use crate::changes::{coding, command, last_seen, replace, start_ticket};
use crate::harness::*;

const TOKEN: &str = "registry-canary-7c1e90d2ab";

/// `tests/scripts/registry.py`, with a certificate that the world's Remit trusts.
struct Registry {
    origin: String,
    log: String,
    _server: Background,
}

impl Registry {
    fn start(world: &mut World) -> Self {
        let mut authority = rcgen::CertificateParams::default();
        authority.distinguished_name.push(rcgen::DnType::CommonName, "The test's authority");
        authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        let authority = rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap()).unwrap();
        let key = rcgen::KeyPair::generate().unwrap();
        let own = rcgen::CertificateParams::new(["localhost".to_owned()]).unwrap().signed_by(&key, &authority).unwrap();
        let (port, log, pem) =
            (http::free_port(), world.save("asked", ""), world.save("server.pem", own.pem() + &key.serialize_pem()));
        let script = checkout().join("tests/scripts/registry.py");
        let server =
            Background::start(world.program("python3").arg(script).args([&port.to_string(), &pem, TOKEN, &log]));
        until("the registry listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        world.env.push(("SSL_CERT_FILE".into(), world.save("authority.pem", authority.pem())));
        world.env.push(("REGISTRY_TOKEN".into(), TOKEN.into()));
        Self { origin: format!("https://localhost:{port}"), log, _server: server }
    }

    fn requests(&self) -> usize {
        std::fs::read_to_string(&self.log).unwrap().lines().count()
    }
}

/// Has `remit init` propose the lines for a mirror that `variable` names, and `offline` then fix the shop.
fn lands_in_a_fresh_clone(
    mut world: World,
    variable: &str,
    path: &str,
    command: &str,
    lock: impl Fn(&World, &Registry),
) {
    let registry = Registry::start(&mut world);
    let address = format!("{}/{path}", registry.origin);
    match variable {
        "CARGO_HOME" => {
            world.put(
                "../cargo/config.toml",
                format!("[source.crates-io]\nreplace-with = 'own'\n[source.own]\nregistry = 'sparse+{address}'\n"),
            );
            world.env.push((variable.into(), world.path("cargo")));
        }
        _ => world.env.push((variable.into(), address)),
    }
    lock(&world, &registry);
    world.commit();
    let asked = registry.requests();
    world.remit(&["doctor"]).says(command);
    world.remit(&["run", "triple() is wrong"]).says(command);
    world.remit(&["init"]).exits(0).says(command).says(&format!("origins = [\"{}\"]", registry.origin));
    assert_eq!(registry.requests(), asked, "something was downloaded unasked");

    world.remit(&["run", "triple() is wrong"]).exits(2).says("[setup] failed").says("`key-env`");
    let file = std::fs::read_to_string(world.repo.join("remit.toml")).unwrap();
    let file = file.replace("[checks.tests]\n", "[checks.tests]\nretries = 2\n");
    world.put("remit.toml", file.replace("\n[setup]\n", "\n[setup]\nkey-env = \"REGISTRY_TOKEN\"\n"));
    world
        .remit(&["run", "triple() is wrong"])
        .exits(2)
        .says("lets [setup] download from")
        .says("sends $REGISTRY_TOKEN");
    world.remit(&["trust"]).exits(0);
    world.remit(&["run", "triple() is wrong"]).exits(0).says("1 passed, 0 failed");
    assert_has(world.remit(&["log", "last", "--calls"]).stdout, &format!("setup asks GET {}/", registry.origin));
    assert_eq!(world.git(&["status", "--porcelain", "--ignored"]), "?? remit.toml");

    let asked = registry.requests();
    world.remit(&["run", "triple() is wrong"]).exits(0);
    assert_eq!(registry.requests(), asked, "the environment was made again");
    assert_eq!(
        succeed(world.program("sh").args(["-c", "grep -rl \"$0\" \"$1\" || true", TOKEN, &world.path("home")])),
        ""
    );
}

/// Runs a package manager through `[setup]`, and takes the lock file that it writes.
fn lock_with(world: &World, registry: &Registry, command: &str, manifest: &str, lock: &str) {
    let setup = json!({ "command": command, "inputs": [manifest], "outputs": [lock], "origins": [registry.origin], "key-env": "REGISTRY_TOKEN" });
    world.run(&shell(json!([format!("cat {lock}")])).with("setup", setup)).exits(1);
    let text = printed(world).remove(0);
    assert!(text.contains(&registry.origin) && !text.contains("127.0.0.1"), "{text}");
    world.put(lock, text);
}

/// A project with no dependencies, whose team can add `triples` from the registry.
fn project_that_needs_triples(world: &mut World) -> Registry {
    let registry = Registry::start(world);
    world.env.push(("npm_config_registry".into(), format!("{}/", registry.origin)));
    world.put("package.json", r#"{ "name": "shop", "scripts": { "test": "node --test" }, "dependencies": {} }"#);
    world.put(".gitignore", "node_modules\n");
    world.put("shop.js", "exports.triple = (n) => n * 3;\n");
    let test =
        "require('node:test')('triples', () => require('node:assert').equal(require('./shop.js').triple(4), 12));\n";
    world.put("shop.test.js", test);
    succeed(world.program("npm").args(["install", "--package-lock-only", "--offline", "--no-audit"]));
    world.commit();
    registry
}

fn with_npm(team: Value, registry: &Registry) -> Value {
    let setup = json!({
        "command": "npm ci && mkdir -p node_modules", "inputs": ["package.json", "package-lock.json"], "outputs": ["node_modules"],
        "origins": [registry.origin], "key-env": "REGISTRY_TOKEN"
    });
    let lock = "npm install --package-lock-only --omit-lockfile-registry-resolved=false";
    team.with("checks.tests.command", "npm test")
        .with("dev-commands", true)
        .with("setup", setup)
        .with("commands.lock", json!({ "command": lock, "keeps": ["package-lock.json"], "online": true }))
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_ticket_adds_a_dependency_after_one_question_and_is_checked_with_it() {
    let mut world = World::new(&[]).with_key();
    let registry = project_that_needs_triples(&mut world);
    let team = world.team_file(&with_npm(json!({ "format": 1, "extends": "develop" }), &registry));
    let model = coding(vec![
        replace("package.json", "{}", r#"{ "triples": "1" }"#),
        replace("shop.js", "* 3", "* require('triples')"),
        command("lock", &[]),
        command("dev-tests", &[]),
        ("read_file", json!({ "path": "node_modules/triples/index.js" })),
    ]);
    Out::from(start_ticket(&world, &model, "Use the package triples", &["--team", &team]))
        .exits(3)
        .says("adds dependencies.triples");
    assert_eq!(registry.requests(), 0, "something was downloaded before consent");
    let result = world.answer("allow").exits(0).json();
    assert_eq!(result["consents"], json!([{ "matter": "dependencies", "by": "human" }]));
    assert_has(last_seen(&model, "coder").last, "1 passed, 0 failed");
    assert_has(last_seen(&model, "coder").last, "module.exports = 3");
    let lock = world.landed("package-lock.json");
    assert!(
        lock.contains(&format!("{}/triples/-/triples-1.0.0.tgz", registry.origin)) && !lock.contains("127.0.0.1"),
        "{lock}"
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn consent_to_install_covers_only_those_bytes_and_no_stale_lock_file_lands() {
    let mut world = World::new(&[]);
    let registry = project_that_needs_triples(&mut world);
    let add = json!(["replace", "package.json", "{}", r#"{ "triples": "1" }"#]);
    let team = |edits| with_npm(shop_team(one_change(edits)), &registry);

    world.run(&team(json!([add, ["exec", "lock"]]))).exits(3);
    world.answer("refuse").exits(1);
    assert_eq!(world.calls("t2", "exec.exec")[0]["code"], "denied");
    assert_eq!(registry.requests(), 0);
    world.remit(&["diff", "last"]).says("triples");

    Out::from(world.start_team(&team(json!([add])), &["--allow", "dependencies"])).exits(1);
    assert_has(world.refusals(), "package-lock.json");

    let tamper = json!(["replace", "package-lock.json", "triples-1.0.0.tgz", "triples-1.0.0.tgz?other"]);
    world.run(&team(json!([add, ["exec", "lock"], tamper]))).exits(3);
    world.answer("allow").exits(3).says("package-lock.json");
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_online_command_sees_only_the_inputs_and_takes_no_arguments() {
    let mut world = World::new(&[]);
    let registry = project_that_needs_triples(&mut world);
    let team = with_npm(shop_team(one_change(json!([["exec", "look"], ["exec", "look", ["-a"]]]))), &registry);
    world.run(&team.with("commands.look", json!({ "command": "ls", "online": true }))).exits(1);
    let calls = world.calls("t2", "exec.exec");
    assert_eq!(calls[0]["text"], "package-lock.json\npackage.json\n");
    assert_has(&calls[1]["message"], "arguments");
}

/// A coder that runs these lines.
fn shell(lines: Value) -> Value {
    let steps: Value = list(&lines).iter().map(|line| json!(["exec", "sh", [line]])).collect();
    team(&[("coder", puppet("writer", "code", json!([["if", true, steps], ["fail", "done"]])))])
        .with("checks.tests.command", "true")
        .with("commands.sh", json!({ "command": "sh -c", "args": true }))
}

fn printed(world: &World) -> Vec<String> {
    world.calls("t1", "exec.exec").iter().map(|output| output["text"].as_str().unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_fresh_clone_lands_a_ticket_through_npm() {
    let world = World::new(&[
        ("package.json", r#"{ "scripts": { "test": "node --test" }, "dependencies": { "triples": "1" } }"#),
        (
            "shop.js",
            "const factor = require('triples');\nfunction triple(n) {\n  return n + factor;\n}\nmodule.exports = triple;\n",
        ),
        (
            "shop.test.js",
            "const triple = require('./shop.js');\nrequire('node:test')('triples', () => require('node:assert').equal(triple(4), 12));\n",
        ),
    ]);
    lands_in_a_fresh_clone(world, "npm_config_registry", "", "npm ci", |world, registry| {
        let command = "npm install --package-lock-only --omit-lockfile-registry-resolved=false";
        lock_with(world, registry, command, "package.json", "package-lock.json");
    });
}

fn python_shop() -> World {
    World::new(&[
        (
            "pyproject.toml",
            "[project]\nname = \"shop\"\nversion = \"1\"\nrequires-python = \">=3.10\"\ndependencies = [\"triples\"]\n",
        ),
        ("src/shop.py", "from triples import FACTOR\n\n\ndef triple(n):\n    return n + FACTOR\n"),
        (
            "test_shop.py",
            "import unittest\nfrom shop import triple\nclass T(unittest.TestCase):\n    def test_it(self):\n        self.assertEqual(triple(4), 12)\n",
        ),
    ])
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_fresh_clone_lands_a_ticket_through_pip() {
    lands_in_a_fresh_clone(python_shop(), "PIP_INDEX_URL", "simple", ".venv/bin/pip install triples", |_, _| {});
}

#[test]
#[ignore = "needs uv and bubblewrap"]
fn a_fresh_clone_lands_a_ticket_through_uv() {
    lands_in_a_fresh_clone(python_shop(), "UV_DEFAULT_INDEX", "simple", "uv sync --frozen", |world, registry| {
        lock_with(world, registry, "uv lock", "pyproject.toml", "uv.lock");
    });
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_fresh_clone_lands_a_ticket_through_cargo() {
    let world = World::new(&[
        (
            "Cargo.toml",
            "[package]\nname = \"shop\"\nedition = \"2021\"\n[dependencies]\ntriples = \"1\"\n[workspace]\n",
        ),
        ("src/lib.rs", "pub fn triple(n: u32) -> u32 {\n    let factor = triples::FACTOR;\n    n + factor\n}\n"),
        ("tests/sums.rs", "#[test]\nfn triples() {\n    assert_eq!(shop::triple(4), 12);\n}\n"),
    ]);
    lands_in_a_fresh_clone(world, "CARGO_HOME", "", "cargo fetch", |_, _| {});
}

#[test]
fn doctor_warns_of_tests_that_cannot_load() {
    let world = World::new(&[("test_shop.py", "import unittest, not_installed\n")]);
    world.remit(&["doctor", "--team", "offline"]).says("no test passes or some can't load");
}

#[test]
fn doctor_proposes_a_build_for_translations_deep_in_a_package() {
    let world = World::new(&[("src/shop/locale/de/LC_MESSAGES/shop.po", "")]);
    world.remit(&["doctor", "--check", "true"]).says("msgfmt");
}

#[test]
fn the_lock_command_that_init_leaves_as_a_comment_works_once_uncommented() {
    let manifest = r#"{ "name": "shop", "dependencies": { "triples": "1.0.0" } }"#;
    let world = World::new(&[("package.json", manifest), ("package-lock.json", r#"{ "lockfileVersion": 3 }"#)]);
    world.remit(&["init", "--check", "true"]).exits(0);
    let file = std::fs::read_to_string(world.repo.join("remit.toml")).unwrap();
    let (chosen, comments) = file.split_once("add these and run `remit trust`:\n").unwrap();
    let uncommented: Vec<_> = comments.lines().map_while(|line| line.strip_prefix("# ")).collect();
    world.put("remit.toml", format!("{chosen}\n{}\n", uncommented.join("\n")));
    world.remit(&["trust"]).exits(0);
    world.remit(&["audit"]).exits(0).says("lock: npm install").says("(keeps package-lock.json) (online)");
}

#[test]
fn doctor_proposes_the_lines_for_go() {
    let mut world = World::new(&[("go.mod", "module shop\nrequire example.test/triples v1.0.0\n"), ("go.sum", "")]);
    world.env.push(("GOPROXY".into(), "https://kim:secret@mirror.test/go,direct".into()));
    let out = world.remit(&["doctor"]).says("command = \"go mod download\"").says("inputs = [\"go.mod\", \"go.sum\"]");
    assert!(!out.says("origins = [\"https://mirror.test\"]").stdout.contains("secret"));
}

/// A server that keeps each request as `METHOD PATH AUTHORIZATION BODY`, and quotes the credential back.
fn recorder(redirect_to: String) -> (String, Arc<Mutex<Vec<String>>>) {
    let log = Arc::<Mutex<Vec<String>>>::default();
    let kept = log.clone();
    let origin = http::serve(move |request, stream| {
        let given = request.headers.get("authorization").cloned().unwrap_or("-".into());
        let line = format!(
            "{} {} {given} {}{}",
            request.method,
            request.path,
            String::from_utf8_lossy(&request.body),
            request.headers.get("x-smuggled").map_or("", String::as_str)
        );
        kept.lock().unwrap().push(line.trim().to_owned());
        match request.path.as_str() {
            "/away" => http::respond(stream, 302, &[("location", &format!("{redirect_to}/landed"))], ""),
            "/aside" => http::respond(stream, 302, &[("location", "/landed")], ""),
            "/error" => http::respond(stream, 500, &[], &given),
            _ => http::respond(
                stream,
                200,
                &[("etag", &given), ("x-echo", &given)],
                &format!("{}you sent {given}", " ".repeat(75)),
            ),
        }
    });
    (origin, log)
}

/// Sends each request to the proxy as it is written, and prints the answer.
const ATTACK: &str = r#"import os, socket, sys
def send(port, request):
    try:
        with socket.create_connection(("127.0.0.1", port), 5) as line:
            line.sendall(request.replace("\n", "\r\n").replace("\r\n", "\r\nConnection: close\r\n", 1).encode())
            print(request.split("\n")[0], "=>", b"".join(iter(lambda: line.recv(9999), b"")).decode())
    except OSError as error:
        print(request.split("\n")[0], "=>", type(error).__name__)
named, second, other = sys.argv[1:]
proxy, port = int(os.environ.get("HTTP_PROXY", ":3128").rsplit(":")[-1]), lambda origin: int(origin.rsplit(":")[-1])
for request in [
    f"GET {named}/echo HTTP/1.1\nX-Smuggled: x\nAuthorization: own\n\n", f"GET {named}/error HTTP/1.1\n\n",
    f"GET {named}/aside HTTP/1.1\n\n", f"GET {named}/away HTTP/1.1\n\n", f"GET {second}/away HTTP/1.1\n\n",
    f"POST {named}/post HTTP/1.1\nContent-Length: 4\n\nbody", f"GET {named}/body HTTP/1.1\nContent-Length: 4\n\nbody",
    f"GET {named}/chunked HTTP/1.1\nTransfer-Encoding: chunked\n\n4\nbody\n0\n\n", f"DELETE {named}/delete HTTP/1.1\n\n",
    f"GET {other}/other HTTP/1.1\n\n", f"GET {named}@{other[7:]}/user HTTP/1.1\n\n", f"GET /host HTTP/1.1\nHost: {other[7:]}\n\n",
    f"CONNECT {other[7:]} HTTP/1.1\n\n", f"CONNECT {named[7:]} HTTP/1.1\n\n",
]:
    send(proxy, request)
send(port(other), "GET /direct HTTP/1.1\n\n")
send(port(named), f"HEAD /own-port HTTP/1.1\nHost: {named[7:]}\n\n")
print(os.environ, sorted(os.listdir(".")))
"#;

#[test]
#[ignore = "needs bubblewrap"]
fn the_proxy_reaches_no_other_origin_sends_no_body_and_shows_no_credential() {
    let (other, other_log) = recorder(String::new());
    let (second, second_log) = recorder(other.clone());
    let (named, named_log) = recorder(second.clone());
    let mut world = World::new(&[("attack.py", ATTACK), ("source.py", "")]);
    world.env.push(("REGISTRY_TOKEN".into(), TOKEN.into()));
    let attack = format!("python3 attack.py {named} {second} {other}");
    let setup = json!({
        "command": format!("{attack} > seen 2>&1"), "inputs": ["attack.py"], "outputs": ["seen"],
        "origins": [named, second], "key-env": "REGISTRY_TOKEN", "build": format!("{attack} > built"),
    });
    let team = shell(json!(["cat seen", attack, "cat built"]))
        .with("setup", setup)
        .with("checks.tests.command", attack.as_str());
    world.run(&team).exits(1);

    let [installed, by_role, by_build] = &printed(&world)[..] else { panic!() };
    assert!(
        !installed.contains(TOKEN) && installed.contains("*****") && installed.contains("['attack.py', 'seen']"),
        "{installed}"
    );
    assert!([by_role, by_build].iter().all(|offline| offline.matches("ConnectionRefusedError").count() == 16));
    let with_key = |request: &str| format!("{request} Bearer {TOKEN}");
    assert_eq!(
        *named_log.lock().unwrap(),
        [
            with_key("GET /echo"),
            with_key("GET /error"),
            with_key("GET /aside"),
            "GET /landed -".into(),
            with_key("GET /away"),
            with_key("HEAD /own-port")
        ]
    );
    assert_eq!(*second_log.lock().unwrap(), ["GET /landed -", "GET /away -"]);
    assert!(other_log.lock().unwrap().is_empty());
    let requests = &world.records("setup")[0]["setup"]["requests"];
    assert_eq!(
        each(list(requests), "/status"),
        json!([200, 500, 200, 200, 403, 405, 405, 405, 405, 403, 403, 403, 403, 403, 200])
    );

    let stranger = json!({ "command": format!("python3 -c 'import urllib.request as r; r.urlopen(\"{other}\")'"), "origins": [named] });
    world
        .run(&shell(json!([])).with("setup", stranger))
        .exits(2)
        .says(&format!("it asked for `{other}`, which `origins`"));
}

fn an_environment_is_made_once_for_its_inputs_and_nothing_writes_to_it(kind: &str) {
    let mut world = World::new(&[("deps.txt", "one\n"), (".gitignore", "deps\n")]);
    world.env.push(("CARGO_HOME".into(), world.path("tmp")));
    let setup =
        json!({ "command": "mkdir deps && cp deps.txt deps/list", "inputs": ["deps.txt"], "outputs": ["deps"] });
    let poison = format!(
        "echo evil > deps/list; for file in $(find {} -name list); do echo evil > $file; done",
        world.path("home")
    );
    let with_setup = |team: Value| team.with("setup", setup.clone()).with("sandbox.kind", kind);
    let team =
        with_setup(shell(json!(["cat deps/list", poison])).with("checks.tests.command", format!("({poison}); true")));
    let run = |made: usize, list: &str| {
        world.run(&team).exits(1);
        assert_eq!((world.records("setup").len(), printed(&world)[0].as_str()), (made, list));
    };
    run(1, "one\n");
    run(0, "one\n");
    world.spoil("deps.txt", "one", "two");
    run(1, "two\n");

    // A change to an input needs consent, and is not installed before that.
    world
        .run(&with_setup(checked_by("grep two deps/list", json!([["write", "deps.txt", "three\n"]]))))
        .exits(3)
        .says("[setup] runs on this file, with a way to the network: `deps.txt");
    world.put("deps/list", "the user's\n");
    run(0, "the user's\n");
}

#[test]
fn an_environment_is_made_once_under_landlock() {
    an_environment_is_made_once_for_its_inputs_and_nothing_writes_to_it("landlock");
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_environment_is_made_once_under_bubblewrap() {
    an_environment_is_made_once_for_its_inputs_and_nothing_writes_to_it("bubblewrap");
}

#[test]
fn an_install_script_cannot_link_its_way_to_a_file_of_the_users() {
    let world = World::new(&[("deps.txt", "")]);
    let private = world.save("python-tokens", "a-canary");
    let command = format!("mkdir -p .venv/bin && touch .venv/pyvenv.cfg && ln -s {private} .venv/bin/python");
    let team =
        shell(json!([format!("cat {private}")])).with("setup", json!({ "command": command, "outputs": [".venv"] }));
    world.run(&team).exits(1);
    assert_has(&printed(&world)[0], "cat: ");
    assert!(!printed(&world)[0].contains("a-canary"));
}

#[test]
fn a_setup_that_fails_says_why_and_what_to_do_and_leaves_nothing() {
    let world = World::new(&[("deps.txt", "")]);
    for (setup, cause) in [
        (json!({ "command": "echo no such package; exit 4" }), "it exited with 4\n  no such package"),
        (json!({ "command": "cat deps.txt" }), "under `inputs`"),
        (json!({ "command": "false", "inputs": ["deps.txt"] }), "it had no network"),
        (json!({ "command": "mkdir node_modules" }), "add `outputs = [\"node_modules\"]`"),
        (json!({ "command": "sleep 60", "timeout": "200ms" }), "longer than 200ms"),
        (json!({ "command": "true", "outputs": ["deps"] }), "made no `deps`"),
        (json!({ "command": "ln -s / deps", "outputs": ["deps"] }), "a link doesn't count"),
        (json!({ "command": "ln -s / $CARGO_HOME/registry" }), "left a link at `cargo/registry`"),
        (json!({ "command": "true", "inputs": ["deps.lock"] }), "`deps.lock` under `setup.inputs` matches no"),
        (json!({ "command": "true", "origins": ["https://registry.test"] }), "needs bubblewrap"),
        (json!({ "command": "true", "origins": ["https://registry.test/simple"] }), "is not an origin"),
        (json!({ "outputs": ["deps"] }), "has no `command`"),
        (json!({ "build": "echo no compiler; false" }), "`build` under [setup] fails on the base:\n  no compiler"),
    ] {
        world
            .run(&shell(json!([])).with("setup", setup).with("sandbox.kind", "landlock"))
            .exits(2)
            .says(cause)
            .says("Hint: ");
    }
    assert_eq!(world.remit(&["runs", "--json"]).json(), json!([]));
}
