//! The size of a repository, of a folder, of a branch to verify and of an export.

use super::*;

fn idle() -> Value {
    talkers(json!([]), &[])
}

/// A commit with 2,000 folders of 999 empty folders each, and one more beside them.
fn commit_of_folders(world: &World) -> String {
    let script = r#"folders() { seq -f "040000 tree $1	$2%g" $3; }
        empty=$(git mktree < /dev/null)
        inner=$(folders $empty a 999 | git mktree)
        tree=$({ folders $inner a 2000; folders $empty b 1; } | git mktree)
        git -c user.name=Test -c user.email=test@localhost commit-tree $tree -m Folders"#;
    succeed(world.program("sh").args(["-c", script]))
}

#[test]
#[ignore = "walks two million folders"]
fn on_request_a_repository_may_not_have_over_two_million_files_and_folders() {
    let world = World::new(&[]);

    world.run_with(&idle(), &["--base", &commit_of_folders(&world)]).exits(2).says("over 2,000,000 files and folders");
}

#[test]
fn a_file_on_the_disk_may_not_be_over_256_mib() {
    for (world, flags) in [(World::folder(&[]), &[][..]), (World::new(&[]), &["--dirty"])] {
        put_sparse(&world, "video", 256 * MIB + 1);
        world.run_with(&idle(), flags).exits(2).says("`video`").says("over the limit of 256 MiB a file");
    }
}

#[test]
#[ignore = "stores 4 GiB"]
fn on_request_a_folder_may_not_be_over_4_gib() {
    let world = World::folder(&[("one-more", "x")]);
    names("video", 16).iter().for_each(|name| put_sparse(&world, name, 256 * MIB));
    world.run(&idle()).exits(2).says("over the limit of 4 GiB").says("name a smaller folder");
}

#[test]
#[ignore = "makes half a million files"]
fn on_request_a_folder_may_not_have_over_500000_files() {
    let world = World::folder(&[("one-more", "")]);
    // Links are much quicker to make than files.
    for folder in names("d", 500) {
        world.put(&format!("{folder}/0"), "");
        let file = |number: usize| world.repo.join(format!("{folder}/{number}"));
        (1..1000).for_each(|number| std::fs::hard_link(file(0), file(number)).unwrap());
    }
    world.run(&idle()).exits(2).says("over the limit of 500,000 files").says("name a smaller folder");
}

#[test]
#[ignore = "makes 100,000 commits"]
fn on_request_a_branch_to_verify_may_have_100000_commits() {
    let world = World::new(&[]);
    add_commits(&world, "long", 100_001, |_| ("Nothing".into(), Vec::new()));
    let key = world.key("host");
    let verify = |head| world.remit(&["verify", head, "--base", "main", "--key", &key.public]);
    verify("long~").exits(1).says("Nothing");
    verify("long").exits(2).says("than the limit of 100,000").says("name a later commit");
}

#[test]
#[ignore = "stores notes of 64 MiB"]
fn on_request_a_note_may_be_64_mib() {
    let world = shop();
    let key = world.key("host");
    world.run_with(&team_that_fixes(), &["--sign-key", &key.private, "--branch", "work"]).exits(0);
    let note = world.git(&["notes", "--ref", "remit", "show", "work"]);
    let verify_padded_to = |bytes: usize| {
        let blob =
            world.git(&["hash-object", "-w", &world.save("note", note.clone() + &" ".repeat(bytes - note.len()))]);
        world.git(&["notes", "--ref", "remit", "add", "-f", "-C", &blob, "work"]);
        world.remit(&["verify", "work", "--base", "main", "--key", &key.public])
    };
    verify_padded_to(64 * MIB + 1).exits(1).says("over the limit of 64 MiB");
    verify_padded_to(64 * MIB).exits(0);
}

/// Imports a file that has an export's first line, and then these bytes.
fn import(frames: &[u8]) -> Out {
    let world = World::folder(&[]);
    world.remit(&["import", &world.save("export", [b"remit export, format 1\n", frames].concat())])
}

/// The start of a file of this length in an export.
fn frame(bytes: usize) -> Vec<u8> {
    [&b"b"[..], &(bytes as u64).to_le_bytes()].concat()
}

#[test]
fn a_file_in_an_import_may_be_512_mib() {
    import(&frame(512 * MIB)).exits(2).says("it is cut off");
    import(&frame(512 * MIB + 1)).exits(2).says("over the limits of 4 GiB in all, 512 MiB for one file");
}

#[test]
#[ignore = "reads ten million objects"]
fn on_request_an_import_may_not_have_over_ten_million_objects() {
    import(&frame(0).repeat(10_000_001)).exits(2).says("and 10,000,000 records and objects");
}

#[test]
#[ignore = "commits a file of 512 MiB"]
fn on_request_a_run_with_a_file_of_over_512_mib_is_not_exported() {
    let world = World::new(&[]);
    put_sparse(&world, "video", 512 * MIB + 1);
    world.commit();
    reader_sees(&world, json!([]));
    let export = world.path("export");
    world.remit(&["export", "last", "-o", &export]).exits(2).says("512 MiB for one file").says("deny the roles");
    assert!(!std::path::Path::new(&export).exists());
}

#[test]
fn a_file_whose_name_no_role_can_give_is_seen_by_commands_and_stays_on_the_branch() {
    use std::os::unix::ffi::OsStrExt;
    let world = shop();
    world.put("odd/back\\slash", "one\n");
    std::fs::write(world.repo.join(std::ffi::OsStr::from_bytes(b"odd/\xff")), "two\n").unwrap();
    world.commit();
    let edits = json!([["list", "odd/**"], ["read", "odd/back\\slash"], ["exec", "odd"], fix_shop()]);
    world
        .run(&shop_team(one_change(edits)).with("checks.tests.retries", 0).with("commands.odd.command", "cat odd/*"))
        .exits(0);
    assert_eq!(world.calls("t2", "read.list-files")[0]["paths"], json!([]));
    assert_has(&world.calls("t2", "read.read-file")[0], "holds a backslash");
    assert_eq!(world.calls("t2", "exec.exec")[0]["text"], "one\ntwo\n");
    assert_eq!(world.git(&["diff", "--name-only", "main", &world.branches()[0]]), "shop.sh");
}

#[test]
fn a_command_sees_lf_where_a_checkout_has_crlf() {
    let world = World::new(&[(".gitattributes", "*.bat eol=crlf\n"), ("run.bat", "echo\r\n")]);
    world.run(&lone_coder(json!([["exec", "sh", ["wc -c < run.bat"]]]))).exits(1);
    assert_eq!(world.calls("t1", "exec.exec")[0]["text"], "5\n");
}

#[test]
fn a_partial_clone_works_only_with_all_of_the_bases_files() {
    let world = shop();
    world.git(&["config", "uploadpack.allowFilter", "true"]);
    let run_in_clone = |name: &str, flag: &str| {
        world.git(&[
            "clone",
            "-q",
            "--filter=blob:none",
            flag,
            &format!("file://{}", world.repo.display()),
            &world.path(name),
        ]);
        world.run_with(&team_that_fixes().with("checks.tests.retries", 0), &["--repo", &world.path(name)])
    };
    run_in_clone("whole", "--checkout").exits(0);
    run_in_clone("empty", "--no-checkout").exits(3).says("partial clone");
}
