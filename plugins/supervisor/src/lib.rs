//! `supervisor`: divides a list of items. The first supervisor orders other supervisors, and they order workers.
//!
//! `width` in its `config` is the most tasks that one supervisor orders. The default is 8. If `items-per-worker` is
//! set, it decides the number of workers instead.

use remit_sdk::delegate::{self, News};
use remit_sdk::{Brief, Failure, Fields, Offer, Order, Role, Value, json, task};

const WORKER_JOB: &str = "research";

struct Supervisor;
remit_sdk::export!(Supervisor);

impl Role for Supervisor {
    fn bid(brief: &Brief) -> Result<Offer, String> {
        if brief.items.is_empty() { Err("there are no items to divide".into()) } else { Ok(brief.offer(0.0, 0.9)) }
    }

    fn work(brief: &Brief) -> Result<Value, Failure> {
        let orders = divide_items(brief);
        delegate::split(&orders)?;
        wait_for_reports(orders.len());
        // Null tells the host to pass on the result or gap that it already holds for an item, unchanged.
        let items: Value = brief.items.iter().map(|item| (item.clone(), Value::Null)).collect();
        Ok(json!({ "items": items }))
    }
}

/// Divides the items that are not yet done into orders of about equal size.
fn divide_items(brief: &Brief) -> Vec<Order> {
    let done: std::collections::BTreeSet<_> = brief.context.texts("done_items").into_iter().collect();
    let items: Vec<_> = brief.items.iter().filter(|item| !done.contains(item.as_str())).cloned().collect();
    let setting = |key: &str| brief.config[key].as_u64().map(|number| (number as usize).max(1));
    let width = setting("width").unwrap_or(8);
    let (job, shares) = match (&brief.creditor, setting("items-per-worker")) {
        (None, _) => (brief.job.as_str(), items.len().isqrt().min(width)),
        (Some(_), None) => (WORKER_JOB, items.len().min(width)),
        (Some(_), Some(each)) => (WORKER_JOB, items.len().div_ceil(each)),
    };
    let share = |index: usize| &items[items.len() * index / shares..items.len() * (index + 1) / shares];
    (0..shares).map(|index| Order::new(job, &brief.goal).items(share(index))).collect()
}

fn wait_for_reports(total: usize) {
    let mut reported = 0;
    loop {
        match delegate::wait(None) {
            News::Report(_) => reported += 1,
            News::Idle => break,
            News::Mail | News::Timeout => continue,
        }
        task::progress(&format!("{reported} of {total} have reported"));
    }
}
