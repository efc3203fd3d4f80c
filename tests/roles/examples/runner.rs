//! The role that the benchmarks time. It has no script to read, so that what is timed is the host.
//!
//! Its goal is a word and a count, such as `envelopes 1000`.

use remit_sdk::delegate::{self, News};
use remit_sdk::{Brief, Failure, Order, Role, Value, escalate, exec, mail, read, task, write};

struct Runner;
remit_sdk::export!(Runner);

impl Role for Runner {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        let (word, count) = brief.goal.split_once(' ').map_or(("", 0), |(word, count)| (word, count.parse().unwrap()));
        let order = |goal: &str| delegate::assign(&Order::new(&brief.job, goal));
        let wait = || while !matches!(delegate::wait(None), News::Idle) {};
        let payload = if word.is_empty() { String::new() } else { format!(r#"{{"text": "{}"}}"#, "x".repeat(256)) };
        match word {
            "envelopes" => {
                let other = order(&format!("echo {}", count / 2))?;
                for _ in 0..count / 2 {
                    mail::request(&other, "note", &payload)?;
                    mail::receive(None)?;
                }
            }
            "echo" => {
                for _ in 0..count {
                    mail::respond(&mail::receive(None)?.unwrap().id, &payload)?;
                }
            }
            "tasks" => (0..count).try_for_each(|_| order("").map(|_| wait()))?,
            "crowd" => {
                (0..count).try_for_each(|_| order("stand 1").map(drop))?;
                (0..count).try_for_each(|_| mail::receive(None).map(drop))?;
            }
            "stand" => {
                mail::request("creditor", "note", &payload)?;
                mail::receive(Some(3_600_000))?;
            }
            "calls" => (0..count).for_each(|_| task::progress("step")),
            "pause" => {
                (0..count).for_each(|_| task::progress("step"));
                escalate::escalate("escalation", "Go on?", &[], &[])?;
            }
            "search" => (0..count).try_for_each(|_| read::search("needle_[0-9]+", None).map(drop))?,
            "edits" => {
                for number in 0..count {
                    write::write_file("edited", format!("{number}\n").as_bytes())?;
                    exec::exec("nothing", &[])?;
                }
            }
            "keeps" => {
                for _ in 0..count {
                    exec::exec("keeps", &[])?;
                    exec::exec("loses", &[])?;
                }
            }
            _ => {}
        }
        // As a failure, since a role that can write would otherwise owe a change.
        Err(Failure::Irrelevant(String::new()))
    }
}
