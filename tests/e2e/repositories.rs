//! Checkouts as people really have them.

use crate::harness::*;

fn fixed(world: &World, more: &[&str]) -> Out {
    world.start_team(&checked_by("sh tests/run.sh", json!([fix_shop()])), more).into()
}

#[test]
fn a_sparse_or_split_index_stops_nothing_and_dirty_deletes_nothing_outside_the_cone() {
    for setting in [
        "sparse-checkout set --cone --no-sparse-index tests",
        "sparse-checkout set --cone --sparse-index tests",
        "update-index --split-index",
    ] {
        let world = shop();
        ["archive/old/ledger", "gone", "edited"].iter().for_each(|path| world.put(path, "12\n"));
        world.commit();
        world.git(&setting.split(' ').collect::<Vec<_>>());
        world.put("note", "new\n");
        world.put("edited", "13\n");
        std::fs::remove_file(world.repo.join("gone")).unwrap();
        let index = std::fs::read(world.repo.join(".git/index")).unwrap();
        let result = fixed(&world, &["--dirty"]).exits(0).json();
        assert_eq!(std::fs::read(world.repo.join(".git/index")).unwrap(), index);
        let changes = world.git(&["diff", "--name-status", "main", result["branch"].as_str().unwrap()]);
        assert_eq!(changes, "M\tedited\nD\tgone\nA\tnote\nM\tshop.sh", "{setting}");
    }
}

#[test]
fn dirty_stores_line_ends_as_git_would() {
    let world = shop();
    world.put(".gitattributes", "*.bat eol=crlf\n*.txt text\n*.auto text=auto\n*.raw -text\n");
    world.commit();
    let files = ["a.bat", "b.txt", "c.auto", "d.raw", "e.plain"];
    files.iter().for_each(|path| world.put(path, b"caf\xe9\r\nb\r\n"));
    world.put("f.auto", b"\0\r\n");
    fixed(&world, &["--dirty"]).exits(0);
    for path in files.iter().chain(&["f.auto"]) {
        assert_eq!(
            world.git(&["rev-parse", &format!("{}:{path}", world.branches()[0])]),
            world.git(&["hash-object", path]),
            "{path}"
        );
    }
}

#[test]
#[ignore = "needs root or sudo, to give a folder to another user"]
fn another_users_repository_is_opened_where_the_environment_says_that_it_is_safe() {
    let mut world = shop();
    let give = |world: &World, user: &str| {
        let line = "if [ $(id -u) = 0 ]; then chown \"$@\"; else sudo -n chown \"$@\"; fi";
        succeed(world.program("sh").args(["-c", line, "sh", user, "."]));
    };
    let own = rustix::process::geteuid().as_raw().to_string();
    give(&world, "54321");
    world.env.push(("GIT_CONFIG_NOSYSTEM".into(), "1".into()));
    world.env.push(("HOME".into(), world.path("tmp")));
    let refused = fixed(&world, &[]);
    let safe = [("GIT_CONFIG_COUNT", "1"), ("GIT_CONFIG_KEY_0", "safe.directory"), ("GIT_CONFIG_VALUE_0", "*")];
    world.env.extend(safe.map(|(name, value)| (name.to_owned(), value.to_owned())));
    let allowed = fixed(&world, &[]);
    give(&world, &own);
    refused.exits(2).says("belongs to another user").says("safe.directory");
    allowed.exits(0);
}

#[test]
fn carry_takes_patterns_and_refuses_an_entry_that_matches_nothing() {
    let world = World::new(&[(".gitignore", "*.mo\n"), ("locale/de.po", "")]);
    ["locale/de.mo", "locale/new/fr.mo"].iter().for_each(|path| world.put(path, ""));
    let team = |entry: &str| {
        checked_by("cat locale/de.mo locale/new/fr.mo", json!([["write", "a", ""]]))
            .with("sandbox.carry", json!([entry]))
    };
    world.run(&team("locale/**/*.mo")).exits(0);
    world.run(&team("locale/**/*.mo").with("sandbox.kind", "landlock")).exits(0);
    world.run(&team("locales")).exits(2).says("`locales` under `sandbox.carry` matches no");
}

#[test]
fn installed_packages_that_git_does_not_ignore_are_nobodys_edits() {
    let world = shop();
    [".venv/pyvenv.cfg", ".venv/lib/a.py", "node_modules/a/index.js"].iter().for_each(|path| world.put(path, ""));
    assert!(!fixed(&world, &[]).exits(0).stderr.contains("uncommitted"));
    let result = fixed(&world, &["--dirty"]).exits(0).json();
    assert_eq!(world.git(&["diff", "--name-only", "main", result["branch"].as_str().unwrap()]), "shop.sh");
}

#[test]
fn a_colon_in_the_repositorys_path_works_until_a_folder_in_it_must_go_on_path() {
    let mut world = shop();
    let moved = world.repo.with_file_name("shop:2");
    std::fs::rename(&world.repo, &moved).unwrap();
    world.repo = moved;
    fixed(&world, &[]).exits(0);

    world.put(".git/info/exclude", "node_modules\n");
    world.put_script("node_modules/.bin/tool", "#!/bin/sh\n");
    // Only bubblewrap puts the copy at the repository's path. Landlock puts it in the temporary folder.
    let temporary = world.path("tmp:2");
    std::fs::create_dir(&temporary).unwrap();
    world.env.push(("TMPDIR".into(), temporary));
    let stderr = fixed(&world, &[]).exits(2).stderr;
    assert_has(stderr, "has a colon in its path");
}

#[test]
#[ignore = "needs user namespaces"]
fn dirty_does_not_take_a_file_that_it_may_not_read_for_a_removed_one() {
    let world = shop();
    world.put("private/notes", "keep me\n");
    world.commit();
    let team = world.team_file(&checked_by("sh tests/run.sh", json!([fix_shop()])).with("sandbox.kind", "none"));
    succeed(world.program("chmod").args(["600", "private"]));
    // In a user namespace of its own, even root is held to a folder's mode.
    let output = world.program("unshare").args(["-U", REMIT, "run", "x", "--dirty", "--team", &team]).output().unwrap();
    succeed(world.program("chmod").args(["700", "private"]));

    assert_eq!(output.status.code(), Some(2), "{output:?}");
    assert_has(String::from_utf8_lossy(&output.stderr), "private/notes");
    assert!(world.branches().is_empty());
}
