//! Policies: what they add to a team, what they refuse, and how that is shown.

use crate::harness::*;

pub fn fixing() -> Value {
    shop_team(one_change(json!([fix_shop()])))
}

pub fn assert_no_run(world: &World) {
    assert_eq!(world.remit(&["runs", "--json"]).json(), json!([]));
}

#[test]
fn a_policy_that_cannot_be_read_stops_the_run_before_it_begins() {
    let mut world = shop();
    world.link("broken", "nowhere");
    let kim = world.key("kim");
    for (file, said) in [
        (world.path("missing.toml"), "can't read the policy"),
        (world.path("repo/broken"), "can't read the policy"),
        (world.path("tmp"), "can't read the policy"),
        (world.save("empty.toml", ""), "doesn't say which format"),
        (world.save("later.toml", "format = 2\nnew = 1"), "reads format 1, not 2"),
        (world.policy("typo.toml", "frozen = []"), "typo.toml:2"),
        (world.policy("single.toml", "[require]\napprovals = [\"human\"]"), "double brackets"),
        (world.policy("key.toml", "[people]\nkim = \"kim.pub\""), "paste the content"),
        (world.policy("below.toml", "[people]\nfreeze = []"), "move the line up"),
        (world.policy("a-team.toml", "extends = \"offline\""), "this is a team file"),
        (world.policy("near.toml", "[[require]]\napprovals = [\"verifer\"]"), "did you mean `verifier`?"),
        (world.policy("inner.toml", "[jobs.code.tools]\nwrit = true"), "did you mean `write`?"),
        (world.policy("path.toml", "[roles.verifier]\ncomponent = \"./v.wasm\""), "pin any other with `digest`"),
        (world.policy("kind.toml", "[sandbox]\nkinds = [\"bwrap\"]"), "use one of those"),
        (world.policy("pasted.toml", &format!("[people]\nkim = \"{}\r\"", kim.line)), "move the quote"),
        (
            world.policy("who.toml", &format!("[[require]]\napprovals = ['@Kim']\n[people]\nkim = '{}'", kim.line)),
            "did you mean `@kim`?",
        ),
    ] {
        world.run_with(&fixing(), &["--policy", &file]).exits(2).says(said);
    }
    let private = std::fs::read_to_string(&kim.private).unwrap();
    for quotes in ["\"", "\"\"\""] {
        let file = world.policy("private.toml", &format!("[people]\nkim = {quotes}{private}{quotes}"));
        let refused = world.run_with(&fixing(), &["--policy", &file]).exits(2).says("holds a private key");
        assert!(private.lines().all(|line| !refused.stderr.contains(line)));
    }
    world.env.push(("REMIT_POLICY".into(), world.path("missing.toml")));
    world.run(&fixing()).exits(2).says("can't read the policy");
    world.remit(&["doctor"]).exits(1).says("FAIL  policy");
    assert_no_run(&world);
}

#[test]
fn a_team_or_flag_that_a_policy_forbids_is_refused_with_the_line() {
    let world = shop();
    let zeros = format!("sha256:{}", "0".repeat(64));
    let signer = world.key("signer").line;
    let with_model = fixing().with("roles.verifier.tools.model", true).with(
        "models.default",
        json!({ "provider": "compatible", "name": "m", "base-url": "http://127.0.0.1:1", "prices": { "input": 0, "output": 0 } }),
    );
    let with_options = with_model.clone().with("models.default.options.max_tokens", 100_000);
    let checks = "[checks.tests]\ncommand = \"sh tests/run.sh\"";
    let checks_and_setup = format!("{checks}\n[setup]\ncommand = \"true\"");
    let making = |output: &str| fixing().with("setup", json!({ "command": "true", "outputs": [output] }));
    let cases: [(&str, Value, &[&str], usize, &str); 19] = [
        (checks, fixing().with("sandbox.kind", "none"), &[], 2, "turns the sandbox off"),
        (
            "[sandbox]\nread = []",
            fixing().with("sandbox.read", json!(["/opt"])),
            &[],
            3,
            "`sandbox.read` has a value that",
        ),
        ("[[require]]\napprovals = [\"security\"]", fixing(), &[], 3, "`security` must approve"),
        ("[consent]\ntests = \"never\"", fixing(), &["--allow", "tests"], 3, "can't override the policy's"),
        (
            "[sandbox]\nkinds = [\"bubblewrap\", \"landlock\"]",
            fixing().with("sandbox.kind", "none"),
            &[],
            3,
            "no sandbox",
        ),
        ("[jobs.\"*\"]\n[jobs.code.tools]\nread = true\nwrite = true", fixing(), &[], 3, "`coder` holds `exec`"),
        (
            "[jobs.lead]\n[jobs.review]\n[jobs.coding]",
            fixing(),
            &[],
            2,
            "the job `code`, for which the policy has no entry",
        ),
        (&format!("[roles.verifier]\ndigest = \"{zeros}\""), fixing(), &[], 3, "pins `verifier`"),
        (
            "[roles.verifier]\ncomponent = \"builtin:maintainer\"",
            fixing(),
            &["--role", "verifier=builtin:checker"],
            3,
            "doesn't allow builtin:checker",
        ),
        ("[roles.verifier]\nconfig = {}", fixing(), &[], 3, "`config` of `verifier` is not"),
        (
            "[roles.verifier.model]\nprovider = \"openai\"\nname = \"m\"",
            with_model.clone(),
            &[],
            2,
            "model of `verifier` is not",
        ),
        (&format!("signers = [{signer:?}]"), fixing(), &[], 2, "is not signed by any of the policy's `signers`"),
        (
            "model-servers = [\"http://127.0.0.1:1\"]",
            with_model.clone(),
            &["--base-url", "http://127.0.0.1:2"],
            2,
            "is at http://127.0.0.1:2",
        ),
        ("[budget]\nmoney = \"1usd\"", with_model, &[], 2, "no price for `m`"),
        ("[budget]\ntokens = 1000", with_options, &[], 2, "`max_tokens`"),
        (&checks_and_setup, making("shop.sh"), &[], 2, "`setup.outputs` could change"),
        ("[sandbox]\ncarry = []", making(".env"), &[], 3, "`setup.outputs` has a value that"),
        (checks, fixing().with("sandbox.env.PATH", "."), &[], 2, "`sandbox.env` could change"),
        (
            checks,
            fixing().with("roles.coder.tools.read", json!({ "deny": ["tests/triple.t"] })),
            &[],
            2,
            "what a writer may `read`",
        ),
    ];
    for (rules, team, flags, line, said) in cases {
        let policy = world.policy("org.toml", rules);
        world
            .run_with(&team, &[&["--policy", &policy], flags].concat())
            .exits(2)
            .says(said)
            .says(&format!("org.toml:{line}:"));
    }
    assert_no_run(&world);
}

#[test]
fn right_work_lands_under_a_policy_that_uses_every_key() {
    let world = shop();
    let rules = r#"
freeze = ["deploy/**"]
protect = ["golden/**"]
model-servers = []
signers = []
[[require]]
approvals = ["verifier"]
[consent]
tests = "never"
[budget]
money = "1usd"
time = "1h"
[sandbox]
kinds = ["bubblewrap", "landlock"]
[checks.suite]
command = "sh tests/run.sh"
[jobs."*"]
[jobs.code.tools]
read = { deny = ["secrets"] }
write = { paths = ["*.sh"] }
exec = true
mail = true
board = true
escalate = true
[roles.verifier]
component = "builtin:checker"
config = {}"#;
    // It is saved as Notepad would save it.
    let policy = world.save("org.toml", format!("\u{feff}format = 1{rules}").replace('\n', "\r\n"));
    let run = world.remit(&[
        "run",
        "triple() is wrong",
        "--check",
        "sh tests/run.sh",
        "--policy",
        &policy,
        "--budget",
        "5usd",
    ]);
    run.exits(0).says("the policy lowers `--budget` to 1usd").says("Policy");
    assert_eq!(each(list(&world.remit(&["resume", "last", "--json"]).json()["checks"]), "/name"), json!(["tests"]));
}

#[test]
fn a_policy_narrows_a_grant_and_the_denial_names_its_line() {
    let world = shop();
    world.put("secrets/key", "x");
    world.commit();
    let tools = "[jobs.\"*\"]\n[jobs.code.tools]\nexec = []\nmail = true\nboard = true\nescalate = true";
    let wide = world.policy(
        "wide.toml",
        &format!("{tools}\nread = {{ deny = [\"secrets\"] }}\nwrite = {{ paths = [\"*.sh\", \"a\"] }}"),
    );
    let other = world.policy("other.toml", &format!("{tools}\nread = true\nwrite = {{ paths = [\"shop.*\", \"b\"] }}"));
    let script =
        json!([["read", "secrets/key"], ["write", "a", "x"], ["write", "b", "x"], ["exec", "dev-tests"], fix_shop()]);
    world.run_with(&shop_team(one_change(script)), &["--policy", &wide, "--policy", &other]).exits(0);
    assert_has(&world.calls("t2", "read.read-file")[0]["message"], "wide.toml:8");
    let writes = world.calls("t2", "write.write-file");
    assert_has(&writes[0]["message"], "other.toml:9");
    assert_has(&writes[1]["message"], "wide.toml:9");
    assert_eq!(world.calls("t2", "exec.exec")[0]["code"], "denied");
}

#[test]
fn a_policy_freezes_more_and_takes_consent_away_from_a_job() {
    let world = shop();
    let team =
        shop_team(one_change(json!([fix_shop(), ["write", "deploy/keys", "x"]]))).with("consent.config", "review");
    let run = |owner: &str| {
        let policy = world.policy("org.toml", &format!("freeze = [\"deploy\"]\n[consent]\nconfig = \"{owner}\""));
        world.run_with(&team, &["--policy", &policy])
    };
    run("human").exits(3).says("deploy/keys");
    assert_eq!(world.records("asked")[0]["of"], Value::Null);
    run("never").exits(1);
    assert!(world.branches().is_empty());
}

#[test]
fn a_run_keeps_its_policy_and_is_not_resumed_under_a_stricter_one() {
    let mut world = shop();
    let lead =
        json!([["escalate", "escalation", "Go on?"], ["shepherd", [{ "job": "code", "script": [fix_shop()] }], 0]]);
    let mut team = guarded_team(lead, json!([["reject", "acceptance", "no", "nothing"]]));
    team.as_object_mut().unwrap().remove("require");
    let digest = world.remit(&["inspect", &component("judge"), "--json"]).json()["digest"].take();
    let rules = format!("[[require]]\napprovals = [\"security\"]\n[roles.security]\ndigest = {digest}");
    let policy = world.policy("org.toml", &rules);
    world.run_with(&team, &["--policy", &policy]).exits(3);
    world.policy("org.toml", "");
    world.remit(&["swap", "last", "security=builtin:checker"]).exits(2).says("the policy pins `security`");
    world.remit(&["answer", "last", "yes"]).exits(0);

    let stricter = world.policy("new.toml", &format!("freeze = [\"docs\"]\n{rules}"));
    world
        .remit(&["resume", "last", "--policy", &stricter])
        .exits(2)
        .says("today's policy forbids it")
        .says("new.toml:2");
    world.env.push(("REMIT_POLICY".into(), world.policy("reworded.toml", &format!("# The same.\n{rules}"))));
    world.remit(&["resume", "last"]).exits(1);
    assert_has(world.refusals(), "`security` rejected");

    world.env.clear();
    world.remit(&["run", "--from", "last", "--role", "security=builtin:checker"]).exits(2).says("the policy pins");
}

#[test]
fn audit_and_doctor_show_each_limit_and_the_file_that_set_it() {
    let mut world = shop();
    let team = "format = 1\nextends = \"offline\"\nalso-freeze = [\"deploy\"]\n[checks.tests]\ncommand = \"true\"\nwhen = [\"src\"]";
    world.put("remit.toml", team);
    world.env.push(("REMIT_POLICY".into(), world.policy("org.toml", "[budget]\nmoney = \"2usd\"")));
    let named = world.policy("repo.toml", "[[require]]\npaths = [\"auth\"]\napprovals = [\"verifier\"]");
    let audit = world.remit(&["audit", "--json", "--policy", &named]).exits(0).json();
    for (key, value, set_by) in [
        ("also-freeze", "deploy", "remit.toml:3"),
        ("checks.tests.when", "src", "remit.toml:6"),
        ("jobs.ticket.budget", "time: 4h", "built in"),
        ("protect", "29 default patterns", "built in"),
        ("budget.money", "2usd", "org.toml:3"),
        ("require", "verifier for auth", "repo.toml:2"),
    ] {
        let limit =
            list(&audit["limits"]).iter().find(|limit| limit["key"] == key).unwrap_or_else(|| panic!("no {key}"));
        assert_eq!(limit["value"], value);
        assert!(limit["set_by"].as_str().unwrap().ends_with(set_by), "{limit}");
    }
    assert!(list(&audit["freeze"]).contains(&json!("deploy")) && list(&audit["freeze"]).contains(&json!("Makefile")));
    world.remit(&["audit"]).says("org.toml:3");
    world.remit(&["doctor"]).says("org.toml:3").says("remit.toml:6");
    let unmet = world.policy("unmet.toml", "[[require]]\napprovals = [\"security\"]");
    world.remit(&["audit", "--policy", &unmet]).exits(2).says("Who can do what").says("`security` must approve");
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_machines_policy_applies_without_being_named() {
    let world = shop();
    let policy = world.policy("org.toml", "[[require]]\napprovals = [\"security\"]");
    let audit = |mount: &[&str]| {
        let mut bwrap = world.program("bwrap");
        bwrap.args(["--dev-bind", "/", "/", "--tmpfs", "/etc"]).args(mount).args([
            "/etc/remit/policy.toml",
            REMIT,
            "audit",
        ]);
        Out::from(spawn_piped(&mut bwrap)).exits(2)
    };
    audit(&["--ro-bind", &policy]).says("/etc/remit/policy.toml:3");
    audit(&["--symlink", "nowhere"]).says("can't read the policy");
}

#[test]
fn the_audit_points_at_names_in_a_policy_that_apply_to_nothing() {
    let world = shop();
    let audit = |text: &str| {
        world.remit(&["audit", "--team", "offline", "--deny-warnings", "--policy", &world.policy("org.toml", text)])
    };
    audit("[jobs.coder.tools]\nread = true\n[jobs.'*']").exits(1).says("org.toml:2").says("did you mean `code`?");
    audit("[roles.verifer]\nconfig = {}").exits(1).says("did you mean `verifier`?");
    audit("[[require]]\npaths = ['shop.sh', 'lib/cor/**']\napprovals = ['verifier']")
        .exits(0)
        .says("`lib/cor/**` under [[require]] matches no file")
        .says("no policy pins `verifier`");
    let meant = "[[require]]\npaths = ['tests']\napprovals = ['verifier']\n\
        [roles.verifier]\ncomponent = 'builtin:checker'\n[roles.security]\n[jobs.deploy]\n[jobs.'*']";
    assert_eq!(audit(meant).exits(0).says("no limit").stderr, "");
}

#[test]
fn a_required_path_that_is_one_letter_from_an_unguarded_one_is_warned_of() {
    let world = shop();
    let policy = |paths: &str| {
        let pinned = "[roles.verifier]\ncomponent = 'builtin:checker'";
        world.policy("org.toml", &format!("[[require]]\npaths = {paths}\napprovals = ['verifier']\n{pinned}"))
    };
    let offline = |command: &[&str], paths: &str| {
        world.remit(
            &[command, &["--team", "offline", "--check", "sh tests/run.sh", "--policy", &policy(paths)]].concat(),
        )
    };
    let audit = |paths: &str| offline(&["audit", "--deny-warnings"], paths);
    let meant = "did you mean `tests/**`?";
    let warned = audit("['tesst/**']").exits(1).says(meant);
    assert_eq!(warned.stderr.matches("matches no file").count(), 1, "{}", warned.stderr);
    offline(&["doctor"], "['tesst/**']").says(meant);
    offline(&["run", "Fix triple()"], "['tesst/**']").exits(0).says(meant);
    audit("['test/**', 'tests/**']").exits(0);
    audit("['texts/*.md', 'billing/**']").exits(0);
}
