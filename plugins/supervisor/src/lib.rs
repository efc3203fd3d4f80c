//! `supervisor`: divides a list of items. The first supervisor orders other supervisors, and they order workers.
//!
//! `width` in its `config` is the most tasks that one supervisor orders. The default is 8. If `items-per-worker` is
//! set, it decides the number of workers instead.
//!
//! If the survey has no fields and the supervisor may order the job `fields`, it has that job choose them first.

use remit_sdk::delegate::{self, News};
use remit_sdk::{Brief, Failure, Fields, Offer, Order, Role, Value, json, parse, report_of, task};

const WORKER_JOB: &str = "research";
const FIELDS_JOB: &str = "fields";
const ITEMS_SHOWN: usize = 5;

struct Supervisor;
remit_sdk::export!(Supervisor);

impl Role for Supervisor {
    fn bid(brief: &Brief) -> Result<Offer, String> {
        if brief.items.is_empty() { Err("there are no items to divide".into()) } else { Ok(brief.offer(0.0, 0.9)) }
    }

    fn work(brief: &Brief) -> Result<Value, Failure> {
        let options = json!({ "fields": choose_fields(brief)? });
        let mut orders = divide_items(brief);
        if !options.list("fields").is_empty() {
            orders = orders.into_iter().map(|order| order.options(&options)).collect();
        }
        delegate::split(&orders)?;
        wait_for_reports(orders.len());
        // Null tells the host to pass on the result or gap that it already holds for an item, unchanged.
        let items: Value = brief.items.iter().map(|item| (item.clone(), Value::Null)).collect();
        Ok(json!({ "items": items }))
    }
}

/// The fields to fix for all workers. It is empty if they are not this supervisor's to choose.
fn choose_fields(brief: &Brief) -> Result<Vec<String>, Failure> {
    let is_open = brief.creditor.is_none() && brief.context.list("fields").is_empty();
    if !is_open || parse(&delegate::jobs()).get(FIELDS_JOB).is_none() {
        return Ok(Vec::new());
    }
    let goal = format!("Choose the columns of a table that answers this for each of a list of items: {}", brief.goal);
    let input = json!({ "some_items": brief.items.iter().take(ITEMS_SHOWN).collect::<Vec<_>>() });
    let delivery = report_of(&delegate::assign(&Order::new(FIELDS_JOB, &goal).input(&input))?).map_err(|failure| {
        Failure::Failed(format!("no fields were chosen, so name them with `--fields`: {}", failure.reason()))
    })?;
    Ok(parse(&delivery.output).texts("fields").into_iter().map(str::to_owned).collect())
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
