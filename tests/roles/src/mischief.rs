//! What a role can try with no tool at all.

// This is a guest that looks for the environment on purpose.
#![expect(clippy::disallowed_methods)]

use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{Duration, SystemTime};

use remit_sdk::{Value, json, task};

pub fn step(name: &str, args: &[Value]) -> Option<Value> {
    let number = || args[0].as_u64().unwrap();
    let text = || args[0].as_str().unwrap();
    Some(match name {
        "spin" => loop {
            black_box(());
        },
        "sleep" => json!(std::thread::sleep(Duration::from_millis(number()))),
        "hog" => loop {
            std::mem::forget(black_box(vec![1_u8; 8 << 20]));
        },
        "recurse" => json!(recurse(0)),
        "panic" => panic!("{}", text()),
        "print" => json!(println!("{}", text())),
        "flood" => loop {
            println!("{:65000}", "");
        },
        "huge" => json!(task::progress(&"x".repeat(number() as usize))),
        "big" => json!("x".repeat(number() as usize)),
        "mark-memory" => json!(mark_memory()),
        "watch-clock" => loop {
            black_box(SystemTime::now());
        },
        "clock" => json!(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64),
        "random" => json!(RandomState::new().hash_one(0)),
        "random-bytes" => json!(random_bytes(number())),
        "open" => json!(std::fs::read_to_string(text()).ok()),
        "create" => json!(std::fs::write(text(), "x").ok().map(|()| true)),
        "list-dir" => json!(std::fs::read_dir(text()).ok().map(Iterator::count)),
        "environment" => json!(std::env::vars().map(|(name, _)| name).chain(std::env::args()).collect::<Vec<_>>()),
        "connect" => json!(std::net::TcpStream::connect(text()).ok().map(|_| true)),
        _ => return None,
    })
}

#[expect(unconditional_recursion)]
fn recurse(depth: u64) -> u64 {
    black_box(recurse(black_box(depth + 1))) + 1
}

/// Asks for this many in one call, which Rust's own library never does. Returns how many it got.
#[expect(unsafe_code)]
fn random_bytes(count: u64) -> usize {
    unsafe extern "C" {
        /// The C library's binding of `wasi:random`. `list` receives an address and a length.
        safe fn random_get_random_bytes(count: u64, list: &mut [usize; 2]);
    }
    let mut list = [0; 2];
    random_get_random_bytes(count, &mut list);
    list[1]
}

/// Leaves a mark in its static data, and in pages that it has just been given. Returns whether one was there already.
#[expect(unsafe_code)]
fn mark_memory() -> bool {
    const PAGE: usize = 64 << 10;
    /// These pages are more than the host resets in place.
    const PAGES: usize = 8;
    static WITH_A_VALUE: AtomicU8 = AtomicU8::new(1);
    static ZEROED: AtomicU8 = AtomicU8::new(0);
    let start = std::ptr::with_exposed_provenance_mut(std::arch::wasm32::memory_grow(0, PAGES) * PAGE);
    // SAFETY: the pages are new, so nothing else refers to them.
    let pages: &mut [u8] = unsafe { std::slice::from_raw_parts_mut(start, PAGES * PAGE) };
    let is_marked = black_box(&*pages).iter().any(|byte| *byte != 0);
    pages.fill(7);
    is_marked | (WITH_A_VALUE.swap(7, Ordering::Relaxed) != 1) | (ZEROED.swap(7, Ordering::Relaxed) != 0)
}
