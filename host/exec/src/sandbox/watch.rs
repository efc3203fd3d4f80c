//! Counting a command's processes and memory. Control groups need rights that users lack, so this polls.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use remit_core::checks::Limit;
use remit_core::team::Limits;
use rustix::process::Pid;

const INTERVAL: Duration = Duration::from_millis(50);

#[derive(Clone)]
struct Process {
    id: i32,
    parent: i32,
    group: i32,
    resident_pages: u64,
}

/// Resolves, with the limit, once the command is over a limit.
pub async fn excess(leader: Pid, limits: Limits) -> Limit {
    loop {
        tokio::time::sleep(INTERVAL).await;
        let own = tokio::task::spawn_blocking(move || below(leader.as_raw_pid())).await.unwrap_or_default();
        let pages: u64 = own.iter().map(|process| process.resident_pages).sum();
        if own.len() > limits.command_processes {
            return Limit::Processes(limits.command_processes);
        }
        if pages.saturating_mul(rustix::param::page_size() as u64) > limits.command_memory {
            return Limit::Memory(limits.command_memory);
        }
    }
}

pub fn processes(leader: i32) -> Vec<i32> {
    below(leader).iter().map(|process| process.id).collect()
}

/// The processes in the leader's group, and all below them.
fn below(leader: i32) -> Vec<Process> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let all: Vec<_> = entries.filter_map(|entry| read(entry.file_name().to_str()?.parse().ok()?)).collect();
    let mut children: HashMap<i32, Vec<&Process>> = HashMap::new();
    all.iter().for_each(|process| children.entry(process.parent).or_default().push(process));
    let mut next: Vec<_> = all.iter().filter(|process| process.group == leader).collect();
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    while let Some(process) = next.pop() {
        if seen.insert(process.id) {
            found.push(process.clone());
            next.extend(children.get(&process.id).into_iter().flatten());
        }
    }
    found
}

fn read(id: i32) -> Option<Process> {
    let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
    // A process names itself, with any bytes; the fields start after the last bracket.
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    Some(Process {
        id,
        parent: fields.get(1)?.parse().ok()?,
        group: fields.get(2)?.parse().ok()?,
        resident_pages: fields.get(21)?.parse().ok()?,
    })
}

pub fn threads_on_machine() -> u64 {
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    load.split(['/', ' ']).nth(4).and_then(|threads| threads.parse().ok()).unwrap_or(u64::MAX / 2)
}
