//! What a run has cost, beside its budgets in money.

use remit_core::history::History;
use remit_core::journal::Header;
use remit_core::types::Money;

/// Such as `1.25`, or `0.0042` for an amount that two decimals would hide.
pub fn amount(cost: f64) -> String {
    if cost > 0.0 && cost < 0.1 { format!("{cost:.4}") } else { format!("{cost:.2}") }
}

/// A line for the run, and one for each role that has used tokens. There is none if no model has prices.
pub fn lines(header: &Header, history: &History) -> Vec<String> {
    let (Some(total), Ok(team)) = (history.usage().cost, header.restore_team()) else { return Vec::new() };
    let against = |cost: f64, budget: Option<Money>| match budget {
        Some(budget) => format!("{} of {budget}", amount(cost)),
        None => amount(cost),
    };
    let mut lines = vec![format!("{} in all", against(total, team.budget_of_run(header.order.budget).money))];
    for (name, usage) in history.usage_by_role() {
        lines.push(match usage.cost {
            Some(cost) => format!("{} for {name}", against(cost, team.roles.get(name).and_then(|role| role.money))),
            None => format!("not counting {name}, whose model has no price"),
        });
    }
    lines
}
