//! What each crate must not know.

use std::path::Path;
use std::process::Command;

use crate::harness::*;

#[test]
fn no_crate_builds_what_belongs_to_a_layer_above_it() {
    for (package, forbidden) in [
        ("remit-core", &["wasmtime", "git2", "rusqlite", "reqwest", "hyper", "tokio", "clap"][..]),
        ("remit-store", &["wasmtime", "reqwest", "clap"]),
        ("remit-services", &["wasmtime", "git2", "clap"]),
        ("remit-exec", &["wasmtime", "clap"]),
        ("remit-runtime", &["clap", "tracing-subscriber", "axum", "maud"]),
        ("remit-server", &["clap", "tracing-subscriber", "remit-fleet"]),
        ("remit-fleet", &["clap"]),
        // Without the feature, as `make demo` builds it.
        ("remit", &["remit-fleet", "temporalio-client", "tokio-postgres"]),
        ("remit-builtins", &["remit-core", "wasmtime"]),
    ] {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(checkout()).args(["tree", "--locked", "--prefix", "none", "--package", package]);
        let tree = succeed(&mut cargo);
        let built: Vec<_> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
        assert_eq!(built[0], package);
        assert!(!forbidden.iter().any(|name| built.contains(name)), "{package} builds one of {forbidden:?}:\n{tree}");
    }
}

/// The ledger is in the crate that they depend on for ids and team files, so the compiler can't hold this.
#[test]
fn commands_and_services_know_nothing_of_the_ledger() {
    fn check(path: &Path) {
        if path.is_dir() {
            path.read_dir().unwrap().for_each(|entry| check(&entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            assert!(!std::fs::read_to_string(path).unwrap().contains("ledger::"), "{}", path.display());
        }
    }
    for folder in ["host/exec/src", "host/services/src"] {
        assert!(checkout().join(folder).is_dir());
        check(&checkout().join(folder));
    }
}
