//! Parses times and sizes as people write them in a team file.

use std::fmt;
use std::str::FromStr;

use crate::types::{Millis, serde_as_text, text};

/// A duration between a millisecond and a year, written like `90s`, `15m` or `1h 30m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub Millis);

impl FromStr for Time {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        const YEAR: Millis = 365 * 24 * 3_600_000;
        humantime::parse_duration(given.trim())
            .ok()
            .and_then(|time| Millis::try_from(time.as_millis()).ok())
            .filter(|millis| (1..=YEAR).contains(millis))
            .map(Self)
            .ok_or_else(|| format!("`{given}` is not a time between 1ms and a year; write it like \"90s\" or \"15m\""))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&text::duration(self.0))
    }
}
serde_as_text!(Time);

/// A number of bytes, written like `64KiB`, `256 MiB` or `2GB`. All of the units are powers of 1,024.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(given: &str) -> Result<Self, String> {
        let lower = given.trim().to_lowercase();
        let (digits, unit) = lower.split_at(lower.find(|c: char| !c.is_ascii_digit()).unwrap_or(lower.len()));
        let scale: Option<u64> = match unit.trim() {
            "b" | "bytes" => Some(1),
            "k" | "kb" | "kib" => Some(1 << 10),
            "m" | "mb" | "mib" => Some(1 << 20),
            "g" | "gb" | "gib" => Some(1 << 30),
            _ => None,
        };
        scale
            .and_then(|scale| digits.parse::<u64>().ok()?.checked_mul(scale))
            .filter(|bytes| *bytes > 0)
            .map(Self)
            .ok_or_else(|| format!("`{given}` is not a size; write it like \"256MiB\""))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&text::size(self.0))
    }
}
serde_as_text!(Size);
