//! Lays out the limits of a team and its policies.

use remit_core::policy::Limit;
use remit_core::types::text::one_line;

use super::table;

const MAX_VALUE_CHARS: usize = 2000;

/// A row for each limit. The value is last, because it can be long.
pub fn text(limits: &[Limit]) -> String {
    let mut rows = vec![["Limit", "Set by", "Value"].map(str::to_owned).to_vec()];
    for Limit { key, value, set_by } in limits {
        rows.push(vec![one_line(key, 200), one_line(set_by, 300), one_line(value, MAX_VALUE_CHARS)]);
    }
    table(&rows)
}
