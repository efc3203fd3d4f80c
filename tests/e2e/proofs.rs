//! Signed runs, and `remit verify` (guarantee 12).

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::harness::*;

/// A repository whose branch `work` has the three commits of one signed run.
struct Signed {
    world: World,
    key: Key,
    /// The commits, oldest first.
    commits: Vec<String>,
}

fn three_changes() -> Value {
    let change = |edit: Value| json!(["shepherd", [{ "job": "code", "script": [edit] }]]);
    let lead =
        json!([change(fix_shop()), change(json!(["write", "auth/a", "a\n"])), change(json!(["write", "b", "b\n"]))]);
    guarded_team(lead, json!([["approve"]])).with("require", json!([{ "paths": ["auth"], "approvals": ["security"] }]))
}

impl Signed {
    fn new(kind: &str) -> Self {
        let world = shop();
        world.commit();
        let key = world.key_of_kind("host", kind);
        world.run_with(&three_changes(), &["--sign-key", &key.private, "--branch", "work"]).exits(0);
        let commits = world.git(&["rev-list", "--reverse", "main..work"]).lines().map(str::to_owned).collect();
        Self { world, key, commits }
    }

    fn verify(&self, head: &str, more: &[&str]) -> Out {
        let base: &[_] = if more.contains(&"--base") { &[] } else { &["--base", "main"] };
        let key: &[_] = if more.contains(&"--key") { &[] } else { &["--key", &self.key.public] };
        self.world.remit(&[&["verify", head], base, key, more].concat())
    }

    #[track_caller]
    fn refuses(&self, head: &str, more: &[&str], commit: &str, faults: &[&str], said: &str) {
        let refusal = self.verify(head, &[more, &["--json"]].concat()).exits(1).says(said).json()["refusal"].take();
        assert_eq!(
            (&refusal["faults"], &refusal["commit"]),
            (&json!(faults), &json!(self.world.git(&["rev-parse", commit])))
        );
    }

    /// Runs git as a forger who has even the host's key would.
    fn forge(&self, args: &[&str]) {
        let key = format!("user.signingKey={}", self.key.private);
        self.world.git(&[&["-c", "gpg.format=ssh", "-c", "commit.gpgSign=true", "-c", &key], args].concat());
    }

    fn note(&self, commit: &str) -> String {
        self.world.git(&["notes", "--ref", "remit", "show", commit])
    }

    fn set_note(&self, commit: &str, note: &str) {
        self.world.git(&["notes", "--ref", "remit", "add", "-f", "-F", &self.world.save("note", note), commit]);
    }
}

fn statement_in(note: &str) -> String {
    let envelope: Value = serde_json::from_str(note).unwrap();
    String::from_utf8(STANDARD.decode(envelope["payload"].as_str().unwrap()).unwrap()).unwrap()
}

#[test]
pub fn a_fresh_clone_and_a_public_key_show_who_approved_what() {
    let signed = Signed::new("ed25519");
    let Signed { world, key, commits } = &signed;
    let policy = world.policy("org.toml", "[[require]]\npaths = [\"auth\"]\napprovals = [\"security\"]");
    let more = world.team_file(&guarded_team(one_change(json!([["write", "c", "c\n"]])), json!([["approve"]])));
    world.remit(&["run", "More", "--from", "last", "--team", &more, "--policy", &policy]).exits(0).says("Signed by");

    let stranger = World::folder(&[]);
    stranger.git(&["clone", "-q", world.repo.to_str().unwrap(), "."]);
    let signers =
        stranger.save("signers", format!("# Our host\r\n\r\nci@example.com namespaces=\"git\" {}\r\n", key.line));
    let verify = |more: &[&str]| {
        stranger.remit(&[&["verify", "origin/work", "--base", "main", "--key", &signers], more].concat())
    };
    verify(&[]).exits(1).says("git fetch origin refs/notes/remit:refs/notes/remit");
    stranger.git(&["fetch", "-q", "origin", "refs/notes/remit:refs/notes/remit"]);
    verify(&["--policy", &policy]).exits(0).says("4 commits of 2 signed runs").says("org.toml").says("tests: 2 pass");

    let runs = verify(&["--json"]).exits(0).says("any run that this key signed passes").json()["runs"].take();
    assert_eq!(each(list(&runs[0]["commits"]), "/commit"), json!(commits));
    assert_eq!(each(list(&runs[0]["commits"][1]["approvals"]), "/name"), json!(["verifier", "security"]));
    assert_eq!(each(list(&runs[0]["commits"][2]["approvals"]), "/name"), json!(["verifier"]));
    assert_eq!(runs[1]["policies"][0]["name"], "org.toml");
    assert!(!std::path::Path::new(&stranger.path("home")).exists());

    stranger.commit();
    verify(&[]).exits(0).says("The base has moved on");
}

#[test]
fn verify_refuses_and_names_each_way_of_rewriting_a_branch() {
    let signed = Signed::new("ed25519");
    let Signed { world, commits, .. } = &signed;
    let [first, second, third] = [0, 1, 2].map(|index| commits[index].as_str());
    let start_at = |commit: &str| world.git(&["checkout", "-q", "--detach", commit]);
    let add_file = || {
        world.put("back-door", "x");
        world.git(&["add", "back-door"]);
    };

    start_at(third);
    add_file();
    signed.forge(&["commit", "--amend", "--no-edit"]);
    signed.refuses("HEAD", &[], "HEAD", &["amended"], "was amended");
    signed.set_note("HEAD", &signed.note(third));
    signed.refuses("HEAD", &[], "HEAD", &["copied-note", "amended"], "copied from another commit");

    start_at(first);
    signed.forge(&["commit", "--amend", "-m", &world.git(&["log", "-1", "--format=Other words%n%n%b"])]);
    signed.forge(&["cherry-pick", second, third]);
    signed.refuses("HEAD", &[], "HEAD~2", &["amended"], "was amended");

    for (after, message, rest) in
        [(third, ["-m", "More"], &[][..]), (third, ["-C", third], &[]), (first, ["-C", first], &[second, third])]
    {
        start_at(after);
        add_file();
        signed.forge(&[&["commit"], &message[..]].concat());
        rest.iter().for_each(|commit| signed.forge(&["cherry-pick", commit]));
        signed.refuses("HEAD", &[], &format!("HEAD~{}", rest.len()), &["added"], "was added");
    }

    signed.refuses(second, &[], second, &["dropped"], &format!("{third} of the run"));
    start_at(first);
    signed.forge(&["cherry-pick", third]);
    signed.refuses("HEAD", &[], "HEAD", &["dropped"], &format!("{second} of the run"));
    signed.forge(&["cherry-pick", second]);
    signed.refuses("HEAD", &[], "HEAD~1", &["reordered"], "was reordered");

    start_at("main");
    add_file();
    signed.forge(&["commit", "-m", "Move on"]);
    world.git(&["branch", "moved"]);
    signed.forge(&["cherry-pick", first, second, third]);
    signed.refuses("HEAD", &["--base", "moved"], "HEAD~2", &["other-base"], "another base");
    signed.refuses("work", &["--base", first], second, &["other-base"], "in the middle of the run");
    signed.refuses("work", &["--base", "main~1"], "main", &["added"], "no signed run made it");
    signed.refuses("main", &["--base", "work"], "main", &["no-commits"], "nothing to verify");

    start_at(third);
    signed.forge(&["merge", "--no-edit", "moved"]);
    signed.refuses("HEAD", &["--base", "moved"], "HEAD", &["merge"], "is a merge");
    signed.verify("work", &[]).exits(0);
}

#[test]
fn verify_refuses_and_names_a_wrong_note_key_or_policy() {
    let signed = Signed::new("ecdsa");
    let Signed { world, key, commits } = &signed;
    signed.refuses("work", &["--key", &world.key("other").public], "work", &["other-key"], "signed by another key");
    let expired = world.save("expired", format!("* valid-before=\"20200101\" {}", key.line));
    signed.refuses("work", &["--key", &expired], "work", &["other-key"], "check any dates");
    signed.verify("work", &["--key", &key.private]).exits(2).says("is a private key");
    signed.verify("nothing", &[]).exits(2).says("has no commit");

    for rules in [
        "[[require]]\napprovals = [\"security\"]",
        "[[require]]\npaths = [\"untouched\"]\napprovals = [\"security\"]",
        "freeze = [\"b\"]",
        "[consent]\ntests = \"never\"",
        "[budget]\ntokens = 5",
        "[checks.lint]\ncommand = \"make lint\"",
        "[jobs.\"*\".tools]\nread = true",
        &format!("[people]\nkim = {:?}", key.line),
    ] {
        let policy = world.policy("org.toml", rules);
        signed.refuses("work", &["--policy", &policy], &commits[0], &["weaker-policy"], "under a weaker policy than");
    }

    let note = signed.note("work");
    signed.set_note("work", &note[..note.len() / 2]);
    signed.refuses("work", &[], "work", &["bad-envelope"], "is cut off");
    let forged = STANDARD.encode(statement_in(&note).replace("\"passed\":2", "\"passed\":9"));
    signed.set_note("work", &serde_json::from_str::<Value>(&note).unwrap().with("payload", forged).to_string());
    signed.refuses("work", &[], "work", &["bad-envelope"], "changed since it was signed");

    let other = shop();
    other
        .run_with(&shop_team(one_change(json!([fix_shop()]))), &["--sign-key", &key.private, "--branch", "work"])
        .exits(0);
    signed.set_note("work", &other.git(&["notes", "--ref", "remit", "show", "work"]));
    signed.refuses("work", &[], "work", &["copied-note"], "another commit or repository");
}

#[test]
fn unsigned_work_and_uncommitted_edits_are_not_verified() {
    let world = shop();
    let key = world.key("host");
    let team = shop_team(one_change(json!([fix_shop()])));
    let verify = |branch: &str| world.remit(&["verify", branch, "--base", "main", "--key", &key.public]).exits(1);
    world.run_with(&team, &["--branch", "plain"]).exits(0);
    verify("plain").says("has no statement for it");
    world.put("notes", "x");
    world.run_with(&team, &["--branch", "dirty", "--dirty", "--sign-key", &key.private]).exits(0);
    verify("dirty").says("`--dirty` took along");
}

#[test]
fn a_statement_holds_no_secret_and_no_path_of_the_host() {
    let mut world = shop();
    let (key, kim) = (world.key("host"), world.key("kim"));
    let folder = world.path("");
    world.env.extend([
        ("DEPLOY_TOKEN".into(), "secret-of-the-host".into()),
        ("MODEL_PASS".into(), "secret-of-the-model".into()),
    ]);
    let command =
        format!("API_KEY=secret-in-a-command sh tests/run.sh {folder}data secret-of-the-host secret-of-the-model");
    let model = json!({ "provider": "compatible", "name": format!("{folder}model.gguf"), "base-url": "http://127.0.0.1:1/secret-in-a-url", "key-env": "MODEL_PASS", "options": { "user": "secret-in-options" } });
    let team = checked_by(&command, json!([fix_shop(), ["write", "Makefile", "x"]]))
        .with("sandbox.env.CONFIG", format!("{folder}secret-in-a-variable"))
        .with("models.default", model)
        .with("roles.verifier.tools.model", true)
        .with("roles.verifier.config.note", "secret-in-a-setting")
        .with("people.kim", kim.line.replace(" kim", " secret-in-a-comment"));
    let policy = world.policy("org.toml", "[budget]\ntime = \"1h\"");
    let flags = [
        "--sign-key",
        &key.private,
        "--policy",
        &policy,
        "--branch",
        "work",
        "--allow",
        "config",
        "--identity",
        &kim.private,
    ];
    world.run_with(&team, &flags).exits(0);

    let statement = statement_in(&world.git(&["notes", "--ref", "remit", "show", "work"]));
    for absent in ["secret-", folder.trim_end_matches('/'), checkout().to_str().unwrap(), "PRIVATE KEY", "hmac"] {
        assert!(!statement.contains(absent), "{absent} is in {statement}");
    }
    assert_has(&statement, "API_KEY=[secret] sh tests/run.sh [path] [secret] [secret]");
    assert_has(&statement, r#""consents":[{"matter":"config","by":"@kim"}]"#);
}

#[test]
fn a_run_that_began_with_a_key_is_never_published_unsigned() {
    let world = shop();
    let key = world.key("host");
    let team = shop_team(one_change(json!([fix_shop()]))).with("require", json!([{ "approvals": ["human"] }]));
    world.run_with(&team, &["--sign-key", &key.private, "--branch", "work"]).exits(3);
    std::fs::rename(&key.private, world.path("moved")).unwrap();
    world.answer("allow").exits(2).says("the run is to be signed").says("--sign-key");
    world.remit(&["resume", "last", "--sign-key", &world.path("moved")]).exits(0);
    world.remit(&["verify", "work", "--base", "main", "--key", &key.public]).exits(0).says("a person, who didn't sign");
}

#[test]
fn the_last_key_that_a_run_was_given_signs_its_branch_its_export_and_its_follow_up() {
    let world = shop();
    let (old, new) = (world.key("old"), world.key("new"));
    let team = shop_team(one_change(json!([fix_shop()]))).with("require", json!([{ "approvals": ["human"] }]));
    let verify = |branch| world.remit(&["verify", branch, "--base", "main", "--key", &new.public]).exits(0);
    for (branch, first_key) in [("unsigned", &[][..]), ("rotated", &["--sign-key", &old.private])] {
        world.run_with(&team, &[&["--branch", branch], first_key].concat()).exits(3);
        world.remit(&["resume", "last", "--sign-key", &new.private]).exits(3);
        world.answer("allow").exits(0);
        verify(branch);
        world.remit(&["replay", "last"]).exits(0);
    }
    let file = world.path("run.remit");
    world.remit(&["export", "last", "-o", &file]).exits(0);
    World::folder(&[]).remit(&["import", &file, "--key", &new.public]).exits(0);

    let more = shop_team(one_change(json!([["write", "b", "b\n"]])));
    world.run_with(&more, &["--from", "last"]).exits(0);
    verify("rotated").says("2 signed runs");
}

#[test]
fn a_run_that_is_given_its_own_key_through_a_pipe_still_knows_where_the_file_is() {
    let world = shop();
    let key = world.key("host");
    let team = shop_team(one_change(json!([fix_shop()]))).with("require", json!([{ "approvals": ["human"] }]));
    world.run_with(&team, &["--branch", "work", "--sign-key", &key.private]).exits(3);
    let piped = r#""$0" resume last --sign-key <(cat "$1"); [ $? = 3 ]"#;
    succeed(world.program("bash").args(["-c", piped, REMIT, &key.private]));
    world.answer("allow").exits(0);
    world.remit(&["verify", "work", "--base", "main", "--key", &key.public]).exits(0);
}

#[test]
fn a_key_that_the_code_under_test_could_read_is_refused() {
    let world = shop();
    let key = std::fs::read(world.key("host").private).unwrap();
    let team = shop_team(json!([]));
    world.put("key", &key);
    world.run_with(&team, &["--sign-key", "key", "--dirty"]).exits(2).says("among the files that the run starts from");
    world.put("keys/host", &key);
    for pattern in ["keys", "keys/*", "k*"] {
        let carrying = team.clone().with("sandbox.carry", json!([pattern]));
        world.run_with(&carrying, &["--sign-key", "keys/host"]).exits(2).says("files that commands are given");
    }
    std::fs::create_dir(world.path("shared")).unwrap();
    let shared = world.save("shared/key", &key);
    let reading = team.clone().with("sandbox.read", json!([world.path("shared")]));
    world.run_with(&reading, &["--sign-key", &shared]).exits(2).says("a folder that the sandbox shows");
    world
        .run_with(&team, &["--sign-key", &world.key_of_kind("old", "rsa").private])
        .exits(2)
        .says("only Ed25519 and ECDSA");
    assert_eq!(world.remit(&["runs", "--json"]).json(), json!([]));
}

#[test]
fn replay_does_not_vouch_for_a_branch_that_has_been_changed() {
    let world = shop();
    world.run_with(&shop_team(one_change(json!([fix_shop()]))), &["--branch", "work"]).exits(0);
    let replay = || world.remit(&["replay", "last", "--json"]);
    assert_eq!(replay().exits(0).json()["anchored_in_branch"], true);
    world.git(&["checkout", "-q", "work"]);
    world.put("back-door", "x");
    world.commit();
    replay().exits(0).says("says nothing about the 1 commit");
    world.git(&["reset", "-q", "--soft", "HEAD~1"]);
    world.git(&["commit", "--amend", "--no-edit"]);
    assert_eq!(replay().exits(1).says("the branch was amended").json()["anchored_in_branch"], false);

    world.git(&["checkout", "-q", "main"]);
    world.commit();
    world.git(&["rebase", "-q", "main", "work"]);
    assert_eq!(replay().exits(0).says("rebased or rewritten").json()["anchored_in_branch"], false);
}

#[test]
#[ignore = "needs cosign"]
fn git_and_cosign_accept_the_proof() {
    for kind in ["ed25519", "ecdsa"] {
        let signed = Signed::new(kind);
        let Signed { world, key, commits } = &signed;
        let signers = format!("gpg.ssh.allowedSignersFile={}", world.save("signers", format!("ci {}\n", key.line)));
        for commit in commits {
            world.git(&["-c", &signers, "verify-commit", commit]);
        }
        world.git(&["fsck", "--strict"]);

        // The docs' own commands are run, so that they are known to work.
        let page = std::fs::read_to_string(checkout().join("docs/proof.md")).unwrap();
        let script = |start: &str| format!("{start}{}", page.split(start).nth(1).unwrap().split("```").next().unwrap());
        let to_pem = script(if kind == "ecdsa" { "# ECDSA" } else { "# Ed25519" });
        let cosign = |commit: &str| {
            let mut shell = world.program("sh");
            let path = format!("{}:{}", target().join("tools/cosign/bin").display(), std::env::var("PATH").unwrap());
            let script = format!(
                "{to_pem}{}",
                script("git notes --ref remit show")
                    .replace("cat-file commit BRANCH", &format!("cat-file commit {commit}"))
            );
            shell.args(["-ec", &script.replace("BRANCH", "work")]).env("PATH", path).env("HOME", world.path("tmp"));
            Out::from(spawn_piped(&mut shell))
        };
        world.put("host.pub", &key.line);
        cosign("work").exits(0).says("Verified OK");
        cosign("work~1").exits(1);
    }
}

#[test]
fn the_offline_team_moves_signed_work_to_a_new_base_as_a_refusal_advises() {
    let world = shop();
    let (key, other) = (world.key("host"), world.key("other"));
    let run = ["run", "triple() is wrong", "--check", "sh tests/run.sh", "--sign-key", &key.private];
    world.remit(&run).exits(0).says("git push --atomic origin").says("refs/notes/remit");
    world.remit(&["resume", "last", "--sign-key", &other.private]).exits(0).says("`--sign-key` changes nothing");
    world.put("newer", "x");
    world.commit();
    let moved = ["run", "--from", "last", "--base", "main", "--branch", "moved", "--sign-key", &other.private];
    world.remit(&moved).exits(0).says("will sign it instead");
    let verified =
        world.remit(&["verify", "moved", "--base", "main", "--key", &other.public, "--json"]).exits(0).json();
    assert_eq!(verified["fork_point"], verified["base"]);
}
