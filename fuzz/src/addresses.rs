//! The addresses of forges and of databases. None is ever connected to.

use remit_core::env::HostEnv;
use remit_services::forge::{ForgeKind, Project};

use crate::included::address::Address;
use crate::{Target, folder_with, lossy};

pub const TARGET: Target = Target {
    name: "addresses",
    parsers: &[("remote", remote), ("issue", issue), ("database", database), ("pgpass", password_file)],
};

fn choices_of_forge() -> impl Iterator<Item = Option<ForgeKind>> {
    ForgeKind::ALL.into_iter().map(Some).chain([None])
}

fn remote(bytes: &[u8]) -> Option<()> {
    let found: Vec<_> = choices_of_forge().filter_map(|kind| Project::of_remote(&lossy(bytes), kind).ok()?).collect();
    found.iter().for_each(check_project);
    (!found.is_empty()).then_some(())
}

fn issue(bytes: &[u8]) -> Option<()> {
    let found: Vec<_> = choices_of_forge().filter_map(|kind| Project::of_issue(&lossy(bytes), kind).ok()).collect();
    for (project, number) in &found {
        assert!(*number > 0);
        check_project(project);
    }
    (!found.is_empty()).then_some(())
}

/// The site is shown to people, and the path goes into requests as it is.
fn check_project(Project { site, path, .. }: &Project) {
    assert!(site.username().is_empty() && site.password().is_none() && site.query().is_none(), "{site}");
    assert!(["http", "https"].contains(&site.scheme()) && site.as_str().ends_with('/'), "{site}");
    assert_eq!(site.join(path).unwrap().as_str(), format!("{site}{path}"));
}

fn database(bytes: &[u8]) -> Option<()> {
    let given = lossy(bytes);
    // With these, the parser would open the files that the input names, or the system's certificates.
    if ["sslrootcert", "sslcert", "sslkey", "passfile", "verify"].iter().any(|word| given.contains(word)) {
        return None;
    }
    let env = HostEnv::from_iter([("PGPORT", "6543"), ("PGPASSWORD", "from the environment")]);
    let address = Address::parse(&given, &env).ok()?;
    assert!(!address.name.contains(char::is_control) && address.config.get_password().is_some());
    Some(())
}

fn password_file(bytes: &[u8]) -> Option<()> {
    let home = folder_with(&[(".pgpass", bytes)]);
    let address = Address::parse("postgresql://kim@db/remit", &HostEnv::from_iter([("HOME", home.path())])).ok()?;
    assert_eq!(address.name, "postgresql://kim@db:5432/remit");
    assert!(!address.config.get_password()?.contains(&b'\n'), "a password goes on past its line");
    Some(())
}
