//! Files as people save them, repositories as people have them, and input just past each limit.

use crate::harness::*;

fn as_people_save(text: &str) -> Vec<Vec<u8>> {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(bytes).collect()
    };
    let plain = [
        text.replace('\n', "\r\n"),
        format!("\u{feff}{text}"),
        format!("\n\n{}\n\n", text.replace('\n', "  \n")),
        text.trim_end().to_owned(),
        text.replace('é', "e\u{301}"),
    ];
    plain.into_iter().map(String::into_bytes).chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]).collect()
}

#[test]
fn every_file_that_people_type_gives_the_clean_files_result() {
    let world = World::folder(&[("café.md", "Rétention: 9 jours.\n"), ("privé/café.md", "Rétention: secret.\n")]);
    let team = "format = 1\nextends = 'survey'\njobs.survey.returns = 'schema.json'\nroles.researcher.tools.read.deny = ['privé']\n";
    let files = [
        ("team.toml", team),
        ("schema.json", "{\n\"required\": [\"items\"]\n}\n"),
        ("goal.md", "Rétention?\nEn jours.\n"),
        ("items.txt", "Café\nBar\n"),
    ];
    let survey = || {
        let args = [
            "run",
            "--goal-file",
            &world.path("goal.md"),
            "--team",
            &world.path("team.toml"),
            "--items",
            &world.path("items.txt"),
        ];
        let lines: Vec<_> = world
            .remit(&args)
            .exits(0)
            .stdout
            .lines()
            .filter(|line| !line.contains("evidence"))
            .map(str::to_owned)
            .collect();
        lines.join("\n")
    };
    files.iter().for_each(|(name, text)| drop(world.save(name, text)));
    let clean = survey();
    assert!(clean.contains("9 jours") && !clean.contains("secret"), "{clean}");
    for variant in 0..7 {
        files.iter().for_each(|(name, text)| drop(world.save(name, &as_people_save(text)[variant])));
        assert_eq!(survey(), clean, "variant {variant}");
    }
}

/// Under caps on memory and processor time, so that a slow or greedy refusal fails.
#[track_caller]
fn refused(world: &World, args: &str, cause: &str) {
    let output = world
        .program("sh")
        .args(["-c", &format!("ulimit -d 1000000; ulimit -t 20; exec {REMIT} {args}")])
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && said.contains(cause) && said.len() < 5000,
        "{args}: {:?}\n{said:.2000}",
        output.status
    );
}

#[test]
fn input_just_past_a_limit_is_refused_quickly_and_clearly() {
    let world = World::folder(&[]);
    let survey = "run x --team survey --items";
    refused(
        &world,
        &format!(
            "{survey} {}",
            world.save("many", (0..100_001).map(|number| format!("{number}\n")).collect::<String>())
        ),
        "limit of 100,000",
    );
    refused(&world, &format!("{survey} {}", world.save("long", format!("a\n{}", "x".repeat(513)))), "line 2");
    refused(&world, &format!("{survey} /dev/zero"), "over the limit of 16 MiB");
    refused(
        &world,
        &format!("run --goal-file {}", world.save("goal", "x".repeat((256 << 10) + 1))),
        "over the limit of 256 KiB",
    );
    refused(&world, "inspect /dev/zero", "over the limit of 128 MiB");
    let team = |more: String, cause: &str| {
        refused(
            &world,
            &format!("audit --team {}", world.save("team.toml", format!("format = 1\nextends = 'survey'\n{more}\n"))),
            cause,
        )
    };
    team("#".repeat(1 << 20), "over the limit of 1 MiB");
    team(format!("jobs.survey.takes = {}{}", "[".repeat(100_000), "]".repeat(100_000)), "team.toml:3");
    team((0..257).map(|number| format!("jobs.j{number} = {{}}\n")).collect(), "more than 256 entries");
    team(format!("protect = ['{}']", "{a,b}".repeat(17)), "16 groups");

    let schema = |schema: Value, cause: &str| {
        team(format!("jobs.survey.takes = '{}'", world.save("schema.json", schema.to_string())), cause)
    };
    schema((0..64).fold(json!({}), |inner, _| json!({ "not": inner })), "nested more than 64 deep");
    schema(json!({ "$ref": "#" }), "refers to itself");
    schema(
        json!({ "$ref": "#/$defs/a", "$defs": { "a": { "allOf": [{ "$ref": "#/$defs/b" }] }, "b": { "not": { "$ref": "#/$defs/a" } } } }),
        "refers to itself",
    );
    let doubling: Value = (0..40)
        .map(|level| {
            (level.to_string(), json!({ "allOf": vec![json!({ "$ref": format!("#/$defs/{}", level + 1) }); 2] }))
        })
        .chain([("40".into(), json!({}))])
        .collect();
    schema(json!({ "$ref": "#/$defs/0", "$defs": doubling }), "too many parts");
    schema(json!({ "$ref": "file:///etc/hostname" }), "its own parts");
    schema(json!({ "pattern": "((a{999}){999}){999}" }), "not a usable JSON Schema");
}

#[test]
fn a_schema_may_describe_a_tree_and_no_pattern_is_slow() {
    let returns = json!({ "properties": { "name": { "pattern": "^(a+)+$" }, "parts": { "items": { "$ref": "#" } } } });
    let script = json!([["check-output", { "parts": [{ "name": "a".repeat(5000) + "!" }] }], ["return", {}]]);
    let world = World::new(&[]);
    world.run(&talkers(script, &[]).with("jobs.lead.returns", returns)).exits(0);
    assert_has(&world.calls("t1", "task.check-output")[0], "at /parts/0/name");
}

fn fixes_from(world: &World, folder: &str) -> Out {
    world
        .remit(&["run", "triple() is wrong", "--check", "sh tests/run.sh", "--repo", folder])
        .exits(0)
        .says("shop.sh (+1 -1)")
}

#[test]
fn a_worktree_a_detached_head_a_subdirectory_and_a_shallow_or_bare_clone_all_work() {
    let world = shop();
    world.commit();
    world.git(&["worktree", "add", "-q", "--detach", &world.path("linked")]);
    fixes_from(&world, &format!("{}/tests", world.path("linked")));
    assert_eq!(
        world.git(&["log", "-1", "--format=%an", &world.branches()[0]]),
        world.git(&["log", "-1", "--format=%cn", &world.branches()[0]])
    );
    for (name, flag) in [("shallow", "--depth=1"), ("bare", "--bare")] {
        world.git(&["clone", "-q", flag, &format!("file://{}", world.repo.display()), &world.path(name)]);
        fixes_from(&world, &world.path(name));
        world.git(&["-C", &world.path(name), "fsck"]);
    }
}

#[test]
fn with_no_git_identity_commits_are_remits() {
    let mut world = shop();
    world.env.extend(["HOME", "XDG_CONFIG_HOME"].map(|name| (name.to_owned(), world.path("tmp"))));
    fixes_from(&world, ".");
    assert_eq!(world.git(&["log", "-1", "--format=%an <%ae>", &world.branches()[0]]), "Remit <remit@localhost>");
}

#[test]
fn autocrlf_a_submodule_and_lfs_pointers_work_or_say_why_not() {
    let (world, library) = (shop(), World::new(&[("six", "6")]));
    world.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "-q",
        library.repo.to_str().unwrap(),
        "library",
    ]);
    world.put(".gitattributes", "*.bin filter=lfs\n");
    world.spoil("tests/triple.t", "= 6", "= $(cat library/six)");
    world.git(&["config", "core.autocrlf", "true"]);
    std::fs::remove_file(world.repo.join("shop.sh")).unwrap();
    world.git(&["checkout", "-q", "shop.sh"]);
    let out = fixes_from(&world, ".").says("Git LFS are only their pointers");
    assert!(!out.stderr.contains("uncommitted") && !world.landed("shop.sh").contains('\r'));
}

#[test]
fn a_repository_that_libgit2_cannot_read_says_so() {
    let world = World::folder(&[("a", "a")]);
    world.git(&["init", "-q", "--object-format=sha256"]);
    world.commit();
    world.remit(&["run", "x", "--check", "true"]).exits(2).says("sha256").says("Hint: ");
}
