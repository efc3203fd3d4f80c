//! A repository's manifests, lock files and build files.

use remit_core::env::HostEnv;
use remit_exec::checks::Project;
use remit_exec::manifests::{Contents, Format, ManifestChange, lock_names};

use crate::{Target, lossy, parts};

pub const TARGET: Target = Target { name: "manifests", parsers: &[("change", change), ("project", project)] };

/// The parts are a file's name, two versions of it, and a lock file.
fn change(bytes: &[u8]) -> Option<()> {
    let [name, before, after, lock] = parts(bytes);
    let name = lossy(name);
    let format = Format::of(&name)?;
    let mut old = format.read(before).ok()?;
    let mut new = format.read(after).ok()?;
    assert!(format.differences(&new, &new, &[]).is_empty(), "{name} differs from itself");
    let differs = !format.differences(&old, &new, &[]).is_empty();
    assert_eq!(differs, !format.differences(&new, &old, &[]).is_empty(), "{name} differs only one way");
    for lock_name in lock_names(&name) {
        let change = ManifestChange { old: &old, new: &new, folder: "", own_packages: &[] };
        change.leaves_stale(lock_name, &lossy(lock), true);
    }
    new.has_member("packages/a");
    Contents::remove_linter_settings(&mut old, &mut new, "pytest");
    differs.then_some(())
}

/// The parts are a project's paths, one on each line, and what each of those files holds.
fn project(bytes: &[u8]) -> Option<()> {
    let [paths, text] = parts(bytes).map(lossy);
    let paths = paths.lines().map(str::to_owned).collect();
    let project = Project { env: &HostEnv::default(), paths, read: Box::new(|_| text.to_string()) };
    project.formatter();
    let commands = project.test_commands();
    if let Some(setup) = project.setup(commands.first()?) {
        project.lock_command(&setup);
    }
    Some(())
}
