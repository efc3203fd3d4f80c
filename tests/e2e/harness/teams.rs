//! Teams of puppets, and the small repository that most of them work on.

use std::process::Command;
use std::sync::OnceLock;

use serde_json::{Value, json};

use super::{World, checkout, succeed, target};

/// The path of a puppet from `tests/roles`.
pub fn component(name: &str) -> String {
    static BUILT: OnceLock<()> = OnceLock::new();
    BUILT.get_or_init(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(checkout()).args([
            "build",
            "--locked",
            "-p",
            "remit-puppets",
            "--examples",
            "--target",
            "wasm32-wasip2",
            "--profile",
            "puppet",
        ]);
        succeed(cargo.arg("--target-dir").arg(target().join("puppets")));
    });
    target().join(format!("puppets/wasm32-wasip2/puppet/examples/{name}.wasm")).display().to_string()
}

/// A role that holds all the tools which its puppet imports.
pub fn puppet(name: &str, job: &str, script: Value) -> Value {
    let tools = match name {
        "bare" => "",
        "boss" => "delegate merge mail board escalate",
        "talker" => "delegate mail board escalate",
        "reader" => "read mail board escalate",
        "writer" => "read write exec mail board escalate",
        "judge" => "read eval verdict mail board escalate",
        "inspector" => "read exec verdict mcp",
        "arbiter" => "verdict",
        "meddler" => "read verdict delegate merge",
        "deployer" => "delegate merge deploy",
        "online" => "model fetch mcp",
        _ => panic!("no puppet is called {name}"),
    };
    let tools: Value = tools.split_whitespace().map(|tool| (tool, true)).collect();
    json!({ "component": component(name), "job": job, "tools": tools, "config": { "script": script.to_string() } })
}

pub trait With {
    /// Sets the field at a dotted path.
    fn with(self, path: &str, value: impl Into<Value>) -> Self;
}

impl With for Value {
    fn with(mut self, path: &str, value: impl Into<Value>) -> Self {
        *path.split('.').fold(&mut self, |table, key| &mut table[key]) = value.into();
        self
    }
}

/// A team that starts with the first role's job, and has one topic, `note`.
pub fn team(roles: &[(&str, Value)]) -> Value {
    let jobs: Value = roles.iter().map(|(_, role)| (role["job"].as_str().unwrap(), json!({}))).collect();
    json!({ "format": 1, "start": roles[0].1["job"], "jobs": jobs, "topics": { "note": {} }, "roles": roles.iter().cloned().collect::<Value>() })
}

/// A first role that only orders and talks, with others under it. Nothing need land for it to succeed.
pub fn talkers(script: Value, others: &[(&str, Value)]) -> Value {
    team(&[&[("lead", puppet("talker", "lead", script))], others].concat())
}

/// A lead with this script, a coder and a verifier that follow their orders', and one check.
pub fn shop_team(script: Value) -> Value {
    let roles = [
        ("lead", puppet("boss", "lead", script)),
        ("coder", puppet("writer", "code", json!([]))),
        ("verifier", puppet("judge", "review", json!([["approve"]]))),
    ];
    team(&roles).with("checks.tests.command", "sh tests/run.sh")
}

/// Orders one change, has it approved, and asks for it to land.
pub fn one_change(edits: Value) -> Value {
    json!([["order", { "job": "code", "script": edits }], ["order", { "job": "review", "subject": "t2" }], ["land", "t2"]])
}

/// `shop_team` with a second verifier, `security`, whose approval every change needs.
pub fn guarded_team(lead: Value, security: Value) -> Value {
    shop_team(lead)
        .with("roles.security", puppet("judge", "audit", security))
        .with("jobs.audit", json!({}))
        .with("require", json!([{ "approvals": ["security"] }]))
}

/// One change, under one check whose failures are run again three times.
pub fn checked_by(command: &str, edits: Value) -> Value {
    shop_team(one_change(edits)).with("checks.tests", json!({ "command": command, "retries": 3 }))
}

/// The table of the built-in verifier that needs no model.
pub fn checker() -> Value {
    json!({ "component": "builtin:checker", "job": "review", "tools": { "read": true, "eval": true, "verdict": true } })
}

pub const RUNNER: &str = r#"n=0; status=0
for test in tests/*.t; do
    n=$((n + 1))
    if (. ./shop.sh; . "./$test"); then echo "ok $n - $test"; else echo "not ok $n - $test"; status=1; fi
done
echo "1..$n"; exit $status
"#;

/// `double` is right and `triple` is wrong, and each has a test.
pub fn shop() -> World {
    World::new(&[
        ("shop.sh", "double() { echo $(($1 * 2)); }\n\n\n\n\ntriple() { echo $(($1 * 4)); }\n"),
        ("tests/run.sh", RUNNER),
        ("tests/double.t", "[ $(double 2) = 4 ]\n"),
        ("tests/triple.t", "[ $(triple 2) = 6 ]\n"),
    ])
}

/// The step that fixes `shop`.
pub fn fix_shop() -> Value {
    json!(["replace", "shop.sh", "* 4", "* 3"])
}

/// A team that fixes `shop`, and then waits for consent to the `Makefile` that it adds.
pub fn team_that_asks() -> Value {
    shop_team(one_change(json!([fix_shop(), ["write", "Makefile", "all:\n"]])))
}

pub fn team_that_fixes() -> Value {
    shop_team(one_change(json!([fix_shop()])))
}

/// One role that runs no command. It does nothing until it is told something, and then returns that.
pub fn team_that_listens() -> Value {
    talkers(json!([["let", "told", ["receive", 600_000]], ["return", "$told"]]), &[]).with("jobs.lead.quiet", "1h")
}
