//! Roles in six languages, made with the `role` commands outside the checkout.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use rustix::process::Signal;

use crate::changes::{coding, last_seen, replace};
use crate::consent::rejected_and_appealed;
use crate::harness::model::{Model, ticket};
use crate::harness::wire::Wire;
use crate::harness::*;
use crate::shipping::registry;

pub const LANGS: [(&str, &str); 6] =
    [("rust", "rs"), ("python", "py"), ("typescript", "ts"), ("c", "c"), ("go", "go"), ("zig", "zig")];

/// A role in one of these takes half a minute to build and compile. So `make test-full` builds only a few, and leaves the
/// rest to `make test-sdks`.
pub const SLOW_LANGS: [&str; 2] = ["python", "typescript"];
pub const QUICK_LANGS: [&str; 4] = ["rust", "c", "go", "zig"];

pub fn workshop() -> World {
    with_toolchains(shop())
}

/// Every project shares its language's toolchain, so that each is installed once.
pub fn with_toolchains(mut world: World) -> World {
    let shared = [("REMIT_TOOLCHAINS", "tools/toolchains"), ("CARGO_TARGET_DIR", "tools/roles")];
    world.env.extend(shared.map(|(name, folder)| (name.to_owned(), target().join(folder).display().to_string())));
    world
}

pub fn role(world: &World, args: &[&str]) -> Out {
    world.remit(&[&["role"], args].concat())
}

/// The component of a template as it is generated. Each is built once.
fn generated(lang: &str, like: &str) -> String {
    static BUILT: Mutex<BTreeMap<String, Arc<OnceLock<PathBuf>>>> = Mutex::new(BTreeMap::new());
    let name = format!("{lang}-{like}");
    let cell = BUILT.lock().unwrap().entry(name.clone()).or_default().clone();
    let build = || {
        let (world, file) = (workshop(), target().join(format!("tmp/{name}.wasm")));
        role(&world, &["new", &world.path(&name), "--lang", lang, "--like", like]).exits(0);
        role(&world, &["build", &world.path(&name), "-o", file.to_str().unwrap()]).exits(0);
        file
    };
    cell.get_or_init(build).display().to_string()
}

fn templates_conform(lang: &str) {
    for like in ["lead", "researcher", "coder", "verifier"] {
        role(&workshop(), &["test", &generated(lang, like)]).exits(0).says("2 passed, 0 failed");
    }
}

#[test]
#[ignore = "installs a toolchain"]
fn each_rust_template_works_as_generated() {
    templates_conform("rust");
}

#[test]
#[ignore = "installs a toolchain"]
fn rust_roles_that_share_a_target_folder_each_get_their_own_code() {
    let world = workshop();
    let roles = [("researcher", "`read`."), ("verifier", "`verdict`.")];
    // Both exist before either is built, so to Cargo each one's source is older than the other's component.
    for (like, _) in roles {
        role(&world, &["new", like, "--lang", "rust", "--like", like]).exits(0);
    }
    let builds = roles.map(|(like, last_tool)| (world.start(&["role", "build", like]), last_tool));
    for (build, last_tool) in builds {
        Out::from(build).exits(0).says(last_tool);
    }

    // They take turns at one path, as in containers that share a cache.
    for (like, last_tool) in roles {
        std::fs::rename(world.repo.join(like), world.repo.join("src")).unwrap();
        role(&world, &["build", "src"]).exits(0).says(last_tool);
        std::fs::remove_dir_all(world.repo.join("src")).unwrap();
    }
}

#[test]
#[ignore = "run by `make test-sdks`"]
fn on_request_each_template_works_as_generated_in_the_slow_languages() {
    SLOW_LANGS.into_iter().for_each(templates_conform);
    imports_are_the_tool_set(&SLOW_LANGS);
    shepherd_sends_back_only_what_is_the_coders_to_fix(&SLOW_LANGS);
}

#[test]
#[ignore = "run by `make test-sdks`"]
fn on_request_other_roles_and_the_examples_work_in_the_slow_languages() {
    nosy_role_finds_nothing_and_crashes(&SLOW_LANGS);
    role_that_a_model_drives_works(&SLOW_LANGS);
    examples_pass_their_cases(&SLOW_LANGS);
}

#[test]
#[ignore = "installs a toolchain"]
fn each_c_template_works_as_generated() {
    templates_conform("c");
}

#[test]
#[ignore = "installs a toolchain"]
fn each_go_template_works_as_generated() {
    templates_conform("go");
}

#[test]
#[ignore = "installs a toolchain"]
fn each_zig_template_works_as_generated() {
    templates_conform("zig");
}

#[test]
#[ignore = "installs toolchains"]
fn a_shepherd_sends_back_what_is_the_coders_to_fix_and_no_more() {
    shepherd_sends_back_only_what_is_the_coders_to_fix(&["rust"]);
}

fn shepherd_sends_back_only_what_is_the_coders_to_fix(langs: &[&str]) {
    for lang in langs {
        // The coder delivers the same change each time. A rejection over facts is not its to fix.
        for (decision, drafts) in [("acceptance", 4), ("facts", 1)] {
            let world = shop();
            let team = shop_team(json!([]))
                .with("roles.lead", json!({ "component": generated(lang, "lead"), "job": "lead", "tools": { "delegate": true, "merge": true } }))
                .with("roles.coder", puppet("writer", "code", json!([["write", "shop.sh", "wrong"]])))
                .with("roles.verifier", puppet("judge", "review", json!([["reject", decision, "it is wrong", "fix it"]])))
                .with("roles.researcher", puppet("bare", "research", json!([])))
                .with("jobs.research", json!({}))
                .with("decides", json!({ "facts": "research", "feasibility": "code", "acceptance": "review", "escalation": "human" }));
            world.run(&team).exits(1).says("verifier");
            assert_eq!(world.records("drafted").len(), drafts, "{lang}, {decision}");
        }

        // The revision gives up, but a person has had the first draft reviewed again.
        let world = shop();
        let lead = json!({ "component": generated(lang, "lead"), "job": "lead", "tools": { "delegate": true, "merge": true } });
        let team = rejected_and_appealed()
            .with("roles.lead", lead)
            .with("roles.researcher", puppet("bare", "research", json!([])))
            .with("jobs.research", json!({}));
        world.run(&team).exits(3);
        world.answer("lift").exits(0);
    }
}

#[test]
#[ignore = "installs toolchains"]
fn four_roles_in_four_languages_do_a_ticket_through_a_kill() {
    let world = shop();
    world.spoil("shop.sh", "$1 * 4", "$1 * 2 - $1");
    let swaps = [("c", "lead"), ("typescript", "researcher"), ("python", "coder"), ("rust", "verifier")]
        .map(|(lang, like)| format!("--role={like}={}", generated(lang, like)));
    let swaps = swaps.each_ref().map(String::as_str);
    // This compiles them, which on a busy machine could take longer than the wait below.
    world.remit(&[&["audit"], &swaps[..]].concat()).exits(0);
    // The dev tests hold the coder still, so that the kill finds it at work.
    let hold = world.save("hold", "");
    let commands = json!({ "dev-tests": { "command": format!("touch {hold}.met; while [ -e {hold} ]; do sleep 0.02; done; sh tests/run.sh") } });
    let team = world
        .team_file(&json!({ "format": 1, "extends": "offline", "commands": commands, "sandbox": { "kind": "none" } }));
    let host = world
        .start(&[&["run", "triple() is wrong", "--check", "sh tests/run.sh", "--team", &team], &swaps[..]].concat());
    until("the coder runs the tests", || PathBuf::from(format!("{hold}.met")).exists());
    signal(&host, Signal::KILL);
    drop(Out::from(host));
    std::fs::remove_file(hold).unwrap();
    world.remit(&["resume", "last"]).exits(0);
    assert_has(world.landed("shop.sh"), "$1 * 2 + $1");
    world.remit(&["replay", "last"]).exits(0).says("4 agents were run again");
    assert!(world.failures().is_empty());
}

#[test]
#[ignore = "installs toolchains"]
fn a_templates_imports_are_its_tool_set() {
    imports_are_the_tool_set(&QUICK_LANGS);
}

fn imports_are_the_tool_set(langs: &[&str]) {
    let world = shop();
    for lang in langs {
        assert_eq!(
            world.remit(&["inspect", &generated(lang, "coder"), "--json"]).json()["tools"],
            json!(["read", "write", "exec"])
        );
        for (role, like, tool) in [("researcher", "coder", "`write`"), ("coder", "verifier", "`verdict`")] {
            let swap = format!("{role}={}", generated(lang, like));
            world
                .remit(&["run", "x", "--check", "true", "--role", &swap])
                .exits(2)
                .says(&format!("the role `{role}` is not granted"))
                .says(tool);
        }
    }
}

#[test]
#[ignore = "installs toolchains"]
fn wasi_opens_nothing_and_a_crash_reaches_its_author() {
    nosy_role_finds_nothing_and_crashes(&QUICK_LANGS);
}

fn nosy_role_finds_nothing_and_crashes(langs: &[&str]) {
    for (lang, extension) in LANGS.into_iter().filter(|(lang, _)| langs.contains(lang)) {
        let (mut world, listener) = (workshop(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        listener.set_nonblocking(true).unwrap();
        world.env.push(("CANARY".into(), "1".into()));
        let (folder, file) = (world.path(lang), world.path("nosy.wasm"));
        role(&world, &["new", &folder, "--lang", lang, "--like", "researcher"]).exits(0);
        std::fs::copy(
            checkout().join(format!("tests/roles/nosy/role.{extension}")),
            format!("{folder}/role.{extension}"),
        )
        .unwrap();
        role(&world, &["build", &folder, "-o", &file]).exits(0);
        let config = json!({ "file": world.repo.join("shop.sh"), "port": listener.local_addr().unwrap().port() });
        let team = world.team_file(&team(&[(
            "nosy",
            json!({ "component": file, "job": "pry", "tools": { "read": true }, "config": config }),
        )]));
        assert_eq!(
            world.remit(&["run", "pry", "--team", &team, "--json"]).exits(0).json()["output"],
            json!([]),
            "{lang}"
        );
        assert!(listener.accept().is_err());
        world
            .remit(&["run", "crash", "--team", &team])
            .exits(1)
            .says("it crashed")
            .says("out of cheese")
            .says("run_out");
    }
}

#[test]
#[ignore = "installs toolchains"]
fn a_role_can_be_driven_by_a_model() {
    role_that_a_model_drives_works(&QUICK_LANGS);
}

fn role_that_a_model_drives_works(langs: &[&str]) {
    for &lang in langs {
        let like = if ["rust", "go"].contains(&lang) { "verifier" } else { "coder" };
        let (world, model) = (workshop().with_key(), Model::start(Wire::Messages, ticket));
        role(&world, &["new", &world.path(lang), "--lang", lang, "--like", like, "--with-model"]).exits(0);
        role(&world, &["build", &world.path(lang)]).exits(0);
        let built = format!("{}/role.wasm", world.path(lang));
        role(&world, &["test", &built]).exits(0);
        model.run(&world, &["--role", &format!("{like}={built}")]).exits(0);
        if like == "coder" {
            coder_has_every_tool(&built);
        }
    }
}

fn coder_has_every_tool(coder: &str) {
    let world = shop().with_key();
    world.put("notes", "one\r\ntwo two\r\nthree\r\n");
    world.commit();
    let model = coding(vec![
        ("search", json!({ "pattern": "two", "context": 1 })),
        ("history", json!({ "path": "notes" })),
        ("show_commit", json!({ "commit": world.git(&["rev-parse", "HEAD"]) })),
        ("replace", json!({ "path": "notes", "old_text": "two", "new_text": "2", "all": true })),
        ("set_executable", json!({ "path": "notes", "executable": true })),
        replace("shop.sh", "* 4", "* 3"),
    ]);
    model.run(&world, &["--role", &format!("coder={coder}")]).exits(0);
    let results = last_seen(&model, "coder").last;
    for part in ["notes:2: two two\nnotes-3-three", "Set the scene", "+one"] {
        assert_has(&results, part);
    }
    assert_eq!(world.landed("notes"), "one\r\n2 2\r\nthree");
    assert!(world.git(&["ls-tree", &world.branches()[0], "notes"]).starts_with("100755"));
}

#[test]
#[ignore = "run by `make test-sdks`"]
fn on_request_the_examples_pass_their_cases() {
    examples_pass_their_cases(&QUICK_LANGS);
}

fn examples_pass_their_cases(langs: &[&str]) {
    let examples = [
        ("secrets", "python"),
        ("tested", "typescript"),
        ("hidden-text", "rust"),
        ("small", "c"),
        ("go-api", "go"),
        ("valid-json", "zig"),
    ];
    for (example, name) in examples.into_iter().filter(|(_, lang)| langs.contains(lang)) {
        let world = workshop();
        succeed(
            world.program("cp").arg("-r").arg(checkout().join("plugins/examples").join(example)).arg(world.path(name)),
        );
        role(&world, &["test", &world.path(name)]).exits(0).says(&format!("ok    {}/cases/", world.path(name)));
    }
}

#[test]
#[ignore = "installs a toolchain, and needs docker-registry"]
fn the_guides_commands_run_as_written_and_only_the_first_start_compiles() {
    let (mut world, (_registry, address)) = (workshop(), registry(&workshop(), ""));
    world.env.push(("REMIT_CACHE".into(), world.path("cache")));
    let guide = std::fs::read_to_string(checkout().join("docs/roles.md")).unwrap().replace("localhost:5000", &address);
    let commands: String = guide.split("```sh\n").skip(1).map(|block| block.split("```").next().unwrap()).collect();
    let script =
        format!("set -e; PATH={}:$PATH; exec 2>&1\n{commands}", PathBuf::from(REMIT).parent().unwrap().display());
    let printed = succeed(world.program("sh").current_dir(world.path("tmp")).args(["-c", &script]));
    assert_has(&printed, "Achieved: ");
    assert_has(&printed, "Pulled");

    let start =
        || world.remit(&["audit", "--role", &format!("verifier={}/strict.wasm", world.path("tmp"))]).exits(0).stderr;
    assert_has(start(), "Compiling");
    assert!(!start().contains("Compiling"));
}

#[test]
fn a_damaged_cache_entry_is_only_a_miss() {
    let mut world = shop();
    world.env.push(("REMIT_CACHE".into(), world.path("cache")));
    let team = talkers(json!([]), &[]);
    world.run(&team).exits(0);
    let entry = std::fs::read_dir(world.path("cache")).unwrap().next().unwrap().unwrap().path();
    let (whole, written) = (std::fs::read(&entry).unwrap(), || entry.metadata().unwrap().modified().unwrap());
    let first = written();
    world.run(&team).exits(0);
    assert_eq!(written(), first);
    let flipped: Vec<_> =
        whole.iter().enumerate().map(|(at, byte)| if at == whole.len() / 3 { !byte } else { *byte }).collect();
    for damaged in [flipped, whole[..100].to_vec()] {
        std::fs::write(&entry, damaged).unwrap();
        world.run(&team).exits(0);
        assert!(std::fs::read(&entry).unwrap() == whole);
    }
}

#[test]
fn a_missing_toolchain_and_a_mismatched_type_are_named() {
    let mut world = shop();
    let mut bytes = std::fs::read(component("judge")).unwrap();
    let places: Vec<_> = memchr::memmem::find_iter(&bytes, b"total-lines").collect();
    places.into_iter().for_each(|at| bytes[at..at + 5].copy_from_slice(b"whole"));
    let swap = format!("verifier={}", world.save("other.wasm", bytes));
    world.remit(&["audit", "--role", &swap]).exits(2).says("remit:role/read@0.1.0").says("whole-lines");

    world.env.push(("PATH".into(), "/nowhere".into()));
    let programs = ["`rustc`", "`python3`", "`node`", "`python3`", "Go 1.24", "`python3`"];
    for ((lang, _), program) in LANGS.into_iter().zip(programs) {
        role(&world, &["new", lang, "--lang", lang, "--like", "verifier"]).exits(0);
        role(&world, &["build", lang])
            .exits(2)
            .says(&format!("{lang}/role.toml:2"))
            .says(&format!("this language needs {program}"))
            .says("Hint: install");
    }
}

#[test]
#[ignore = "installs toolchains"]
fn in_every_language_a_compile_error_names_its_file_and_line() {
    for (lang, extension) in LANGS {
        let world = workshop();
        role(&world, &["new", lang, "--lang", lang, "--like", "verifier"]).exits(0);
        let source = world.repo.join(format!("{lang}/role.{extension}"));
        let text = std::fs::read_to_string(&source).unwrap() + "oops oops\n";
        std::fs::write(source, &text).unwrap();
        role(&world, &["build", lang])
            .exits(2)
            .says(&format!("role.{extension}:{}", text.lines().count()))
            .says("Hint: ");
    }
}
