//! Watches a command's processes and memory. Control groups need privileges that users lack, so this polls `/proc`.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::{Context, Result};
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

/// Resolves once the command has too many processes or uses too much memory, and returns the limit that it exceeded.
pub async fn wait_until_over_limit(leader: Pid, limits: Limits) -> Result<Limit> {
    loop {
        tokio::time::sleep(INTERVAL).await;
        let processes = tokio::task::spawn_blocking(move || process_tree(leader.as_raw_pid()))
            .await
            .context("can't list the command's processes")?;
        let pages: u64 = processes.iter().map(|process| process.resident_pages).sum();
        if processes.len() > limits.command_processes {
            return Ok(Limit::Processes(limits.command_processes));
        }
        if pages.saturating_mul(rustix::param::page_size() as u64) > limits.command_memory {
            return Ok(Limit::Memory(limits.command_memory));
        }
    }
}

pub fn process_ids(leader: i32) -> Vec<i32> {
    process_tree(leader).iter().map(|process| process.id).collect()
}

/// The processes in the leader's group, and all of their descendants.
fn process_tree(leader: i32) -> Vec<Process> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let all: Vec<_> = entries.filter_map(|entry| read_process(entry.file_name().to_str()?.parse().ok()?)).collect();
    let mut children: HashMap<i32, Vec<&Process>> = HashMap::new();
    for process in &all {
        children.entry(process.parent).or_default().push(process);
    }
    let mut pending: Vec<_> = all.iter().filter(|process| process.group == leader).collect();
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    while let Some(process) = pending.pop() {
        if seen.insert(process.id) {
            found.push(process.clone());
            pending.extend(children.get(&process.id).into_iter().flatten());
        }
    }
    found
}

fn read_process(id: i32) -> Option<Process> {
    let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
    // A process chooses its own name, which can hold any bytes, so the fields are read from the last parenthesis on.
    let stat = String::from_utf8_lossy(&stat);
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    Some(Process {
        id,
        parent: fields.get(1)?.parse().ok()?,
        group: fields.get(2)?.parse().ok()?,
        resident_pages: fields.get(21)?.parse().ok()?,
    })
}

/// The number of threads on the machine, or a very large number if that can't be read.
pub fn threads_on_machine() -> u64 {
    let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
    load.split(['/', ' ']).nth(4).and_then(|threads| threads.parse().ok()).unwrap_or(u64::MAX / 2)
}
