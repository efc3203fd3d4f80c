//! What a role can try with no tool at all.

// This is a guest that looks for the environment on purpose.
#![expect(clippy::disallowed_methods)]

use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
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
        "watch-clock" => loop {
            black_box(SystemTime::now());
        },
        "clock" => json!(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64),
        "random" => json!(RandomState::new().hash_one(0)),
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
