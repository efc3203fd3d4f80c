//! Counting a command's processes and memory. Control groups need rights that users lack, so this polls.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use rustix::process::Pid;

use crate::team::Limits;
use crate::types::text;

const INTERVAL: Duration = Duration::from_millis(50);

struct Process {
    id: i32,
    parent: i32,
    group: i32,
    resident_pages: u64,
}

/// Resolves, with the reason, once the command is over a limit.
pub async fn excess(leader: Pid, limits: Limits) -> String {
    loop {
        tokio::time::sleep(INTERVAL).await;
        let (count, pages) =
            tokio::task::spawn_blocking(move || measure(leader.as_raw_pid())).await.unwrap_or_default();
        if count > limits.command_processes {
            return format!("it had more than {} processes (`limits.command-processes`)", limits.command_processes);
        }
        if pages.saturating_mul(rustix::param::page_size() as u64) > limits.command_memory {
            return format!(
                "it used more than {} of memory (`limits.command-memory`)",
                text::size(limits.command_memory)
            );
        }
    }
}

/// The processes in the leader's group and all below them, and their resident pages.
fn measure(leader: i32) -> (usize, u64) {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let all: Vec<_> = entries.filter_map(|entry| read(entry.file_name().to_str()?.parse().ok()?)).collect();
    let mut children: HashMap<i32, Vec<&Process>> = HashMap::new();
    all.iter().for_each(|process| children.entry(process.parent).or_default().push(process));
    let mut next: Vec<_> = all.iter().filter(|process| process.group == leader).collect();
    let (mut seen, mut pages) = (HashSet::new(), 0);
    while let Some(process) = next.pop() {
        if seen.insert(process.id) {
            pages += process.resident_pages;
            next.extend(children.get(&process.id).into_iter().flatten());
        }
    }
    (seen.len(), pages)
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
