//! The fuzzer. `FUZZ_TARGET` names its target, and its arguments are libFuzzer's.
//!
//! With no target it lists them. If `FUZZ_CORPUS` names a folder, the target's seeds are first written there.

#![no_main]
#![allow(clippy::disallowed_methods)]

use std::path::Path;
use std::sync::OnceLock;
use std::{env, fs, process};

use anyhow::Result;
use remit_core::types::Digest;
use remit_fuzz::{TARGETS, Target};

static TARGET: OnceLock<&Target> = OnceLock::new();

fn prepare() -> Result<()> {
    let Ok(name) = env::var("FUZZ_TARGET") else {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        process::exit(0);
    };
    let target = Target::named(&name)?;
    if let Some(corpus) = env::var_os("FUZZ_CORPUS") {
        for seed in target.seeds()? {
            fs::write(Path::new(&corpus).join(Digest::of(&seed).hex()), seed)?;
        }
    }
    TARGET.get_or_init(|| target);
    Ok(())
}

libfuzzer_sys::fuzz_target!(
    init: {
        if let Err(error) = prepare() {
            eprintln!("Error: {error:#}");
            process::exit(2);
        }
    },
    |input: &[u8]| {
        TARGET.wait().run(input);
    }
);
