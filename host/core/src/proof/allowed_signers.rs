//! Reads the keys that someone trusts: public keys, or git's allowed-signers file (see `ssh-keygen(1)`).

use anyhow::Result;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::keys::{HOW_TO_MAKE_A_KEY, PRIVATE_KEY_MARK, PublicKey};
use crate::types::problem;

const HINT: &str = "give a `.pub` file from `ssh-keygen`, or git's allowed-signers file";

#[derive(Debug)]
pub struct AllowedSigners(Vec<AllowedSigner>);

#[derive(Debug)]
struct AllowedSigner {
    key: PublicKey,
    /// Patterns for the namespaces in which it may sign. `None` allows all.
    namespaces: Option<String>,
    /// In seconds since 1970.
    valid_after: Option<i64>,
    valid_before: Option<i64>,
}

impl AllowedSigners {
    /// `name` is what error messages call the file.
    pub fn parse(name: &str, text: &str) -> Result<Self> {
        if text.contains(PRIVATE_KEY_MARK) {
            return Err(problem(format!("`{name}` is a private key"), "give its public half, which ends in `.pub`"));
        }
        let mut signers = Vec::new();
        for (line, number) in text.lines().map(str::trim).zip(1..) {
            if !line.is_empty() && !line.starts_with('#') {
                signers.extend(parse_line(line).map_err(|why| problem(format!("{name}:{number}: {why}"), HINT))?);
            }
        }
        // Git's file may list people's keys of any kind too, so only a file with no usable key is an error.
        signers.retain(|signer| signer.key.check_kind().is_ok());
        if signers.is_empty() {
            return Err(problem(format!("`{name}` has no Ed25519 or ECDSA P-256 public key"), HOW_TO_MAKE_A_KEY));
        }
        Ok(Self(signers))
    }

    /// The keys that may sign in this namespace, at this time in seconds since 1970.
    pub fn keys(&self, namespace: &str, at: i64) -> Vec<&PublicKey> {
        let is_allowed = |signer: &&AllowedSigner| {
            signer.namespaces.as_ref().is_none_or(|patterns| matches_list(patterns, namespace))
                && signer.valid_after.is_none_or(|after| at >= after)
                && signer.valid_before.is_none_or(|before| at <= before)
        };
        self.0.iter().filter(is_allowed).map(|signer| &signer.key).collect()
    }
}

/// Splits at each `is_separator` that is not inside double quotes.
fn split_unquoted(text: &str, is_separator: fn(char) -> bool) -> Vec<&str> {
    let mut is_quoted = false;
    let parts = text.split(|c| {
        is_quoted ^= c == '"';
        !is_quoted && is_separator(c)
    });
    parts.filter(|part| !part.is_empty()).collect()
}

/// Parses `[PRINCIPALS [OPTIONS]] KIND KEY [COMMENT]`. Returns `None` for an authority, which signs only certificates.
fn parse_line(line: &str) -> Result<Option<AllowedSigner>, String> {
    let words = split_unquoted(line, char::is_whitespace);
    let mut pairs = words.windows(2).take(3).enumerate();
    let found = pairs.find_map(|(position, pair)| Some((position, pair.join(" ").parse().ok()?)));
    let (position, key) = found.ok_or("this line has no SSH public key")?;
    let mut signer = AllowedSigner { key, namespaces: None, valid_after: None, valid_before: None };
    let options = if position == 2 { split_unquoted(words[1], |c| c == ',') } else { Vec::new() };
    for option in options {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let value = value.trim_matches('"');
        match name.to_lowercase().as_str() {
            "cert-authority" => return Ok(None),
            "namespaces" => signer.namespaces = Some(value.to_owned()),
            "valid-after" => signer.valid_after = Some(parse_time(value)?),
            "valid-before" => signer.valid_before = Some(parse_time(value)?),
            _ => return Err("this line has an option that `ssh-keygen` doesn't know".to_owned()),
        }
    }
    Ok(Some(signer))
}

/// Parses `YYYYMMDD[HHMM[SS]]`, which is in the machine's time zone unless it ends in `Z`.
fn parse_time(value: &str) -> Result<i64, String> {
    let (digits, zone) = match value.strip_suffix(['Z', 'z']) {
        Some(digits) => (digits, TimeZone::UTC),
        None => (value, TimeZone::system()),
    };
    let time = DateTime::strptime("%Y%m%d%H%M%S", format!("{digits:0<14}")).and_then(|time| zone.to_timestamp(time));
    match time {
        Ok(time) if [8, 12, 14].contains(&digits.len()) => Ok(time.as_second()),
        _ => Err("a time on this line is not like 20260131 or 202601311200Z".to_owned()),
    }
}

/// Matches one of SSH's lists of patterns, in which a leading `!` rules a name out.
fn matches_list(patterns: &str, name: &str) -> bool {
    let matches = |pattern: &str| globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(name));
    let is_ruled_out = patterns.split(',').filter_map(|pattern| pattern.strip_prefix('!')).any(matches);
    !is_ruled_out && patterns.split(',').any(matches)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keys::SigningKey;

    #[test]
    fn a_key_counts_only_in_its_namespaces_and_between_its_dates() {
        const NEW_YEAR_2026: i64 = 1_767_225_600;
        let key = SigningKey::from_seed(1).public();
        for (before_key, counts) in [
            ("", true),
            ("ci@example.com,\"a b\"", true),
            ("* namespaces=\"file,git\"", true),
            ("* namespaces=\"file\"", false),
            ("* namespaces=\"*,!g?t\"", false),
            ("* valid-after=\"20260101Z\",valid-before=\"202601010001Z\"", true),
            ("* valid-before=\"20251231235959Z\"", false),
            ("* valid-after=\"20260102Z\"", false),
        ] {
            let signers = AllowedSigners::parse("f", &format!("# CI\n\n{before_key} {key} a comment")).unwrap();
            assert_eq!(signers.keys("git", NEW_YEAR_2026) == [&key], counts, "{before_key}");
        }
        for before_key in ["* cert-authority", "* valid-after=\"2026\"", "* from=\"x\""] {
            assert!(AllowedSigners::parse("f", &format!("{before_key} {key}")).is_err(), "{before_key}");
        }
    }
}
