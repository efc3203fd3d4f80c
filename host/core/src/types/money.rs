//! Amounts of money, for budgets.

use std::fmt;
use std::str::FromStr;

use super::{serde_as_text, text};

const MICROS_PER_DOLLAR: u64 = 1_000_000;
const DECIMALS: usize = 6;
const MAX_DOLLARS: u64 = 1_000_000_000;

/// Millionths of a US dollar, written like `5usd`, `0.25 USD` or `$5`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Money(pub u64);

impl Money {
    /// Rounds up, so that many small costs are never counted as less than they were.
    pub fn from_dollars(dollars: f64) -> Self {
        Self::from_micros(dollars * MICROS_PER_DOLLAR as f64)
    }

    /// Rounds up, but not for the error of floating-point arithmetic.
    pub fn from_micros(micros: f64) -> Self {
        Self((micros - 1e-6).ceil() as u64)
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    pub fn minus(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl FromStr for Money {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        let parse = || {
            let lower = given.trim().to_lowercase();
            let number = lower.strip_suffix("usd").or_else(|| lower.strip_prefix('$'))?.trim();
            let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
            let digits = format!("{whole}{fraction:0<DECIMALS$}");
            let is_plain = fraction.len() <= DECIMALS && digits.bytes().all(|byte| byte.is_ascii_digit());
            digits.parse().ok().filter(|micros| is_plain && (1..=MAX_DOLLARS * MICROS_PER_DOLLAR).contains(micros))
        };
        parse().map(Self).ok_or_else(|| {
            format!("`{}` is not an amount of US dollars; write it like \"5usd\" or \"0.25usd\"", text::clip(given, 40))
        })
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = format!("{}.{:0DECIMALS$}", self.0 / MICROS_PER_DOLLAR, self.0 % MICROS_PER_DOLLAR);
        f.pad(&format!("{}usd", number.trim_end_matches('0').trim_end_matches('.')))
    }
}

/// What has been spent of a budget in money, and what is reserved for model calls in progress.
#[derive(Clone, Copy, Debug, Default)]
pub struct MoneyAccount {
    pub spent: Money,
    pub reserved: Money,
}

serde_as_text!(Money);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_parse_exactly_or_not_at_all() {
        for (given, shown) in
            [("5usd", "5usd"), (" $0.10", "0.1usd"), ("10 USD", "10usd"), (".000001usd", "0.000001usd")]
        {
            assert_eq!(given.parse::<Money>().unwrap().to_string(), shown);
        }
        for given in ["5", "5eur", "0,50usd", "1,000usd", "-1usd", "+1usd", "0usd", "usd", "1e3usd", "0.0000001usd"] {
            assert!(given.parse::<Money>().is_err(), "{given}");
        }
    }
}
