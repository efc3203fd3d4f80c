//! Decodes, shortens and formats text, and makes untrusted text safe to print.

use std::collections::BTreeSet;
use std::fmt::Display;

use anyhow::Result;

use super::problem;

/// Decodes a text file, and converts its line endings to `\n`. It must be UTF-8, or UTF-16 with a byte order mark.
pub fn decode(bytes: &[u8], name: impl Display) -> Result<String> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let first_bad = text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER));
    match first_bad {
        None => Ok(text),
        Some(at) => Err(problem(
            format!("`{name}` is not UTF-8 text at line {}", text[..at].matches('\n').count() + 1),
            "save it as UTF-8",
        )),
    }
}

/// Whether a character has no width, or reorders the text around it.
pub fn is_invisible(c: char) -> bool {
    matches!(c, '\u{061c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}')
}

/// Returns a hint if a line has an invisible character or an unusual space, as pasted text often does.
pub fn odd_space_hint(line: &str) -> Option<String> {
    let (at, c) = line.chars().enumerate().find(|(_, c)| is_invisible(*c) || (c.is_whitespace() && !c.is_ascii()))?;
    Some(format!(
        "character {} of the line is U+{:04X}, which is not a plain space; type that part again",
        at + 1,
        u32::from(c)
    ))
}

/// Escapes control characters and invisible characters, so that printing the text can't affect a terminal. Newlines and
/// tabs are kept.
pub fn escape(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        // Emoji and some scripts need the zero-width joiners.
        let is_joiner = matches!(c, '\u{200c}' | '\u{200d}');
        if (c.is_control() && !matches!(c, '\n' | '\t')) || (is_invisible(c) && !is_joiner) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Turns text into one escaped line, clipped to `limit` characters, so that it can't pass for the host's own output.
pub fn one_line(text: &str, limit: usize) -> String {
    let words: Vec<_> = text.split_whitespace().take(limit).collect();
    escape(&clip(&words.join(" "), limit))
}

/// Puts a space into whatever a forge would take for a mention, for a reference to an issue, or for a command, as in
/// `@ kim` and `fixes # 12`. Code spans are not enough: titles and commit messages have none, and GitLab looks inside.
pub fn without_references(text: &str) -> String {
    const BEFORE_A_NUMBER: [&str; 11] = [
        "#",
        "!",
        "gh-",
        "gl-",
        "issue:",
        "item:",
        "/issues/",
        "/pull/",
        "/pulls/",
        "/work_items/",
        "/merge_requests/",
    ];
    let mut safe = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        let before = &text[..at];
        let follows =
            |mark: &&str| before.get(at.saturating_sub(mark.len())..).is_some_and(|end| end.eq_ignore_ascii_case(mark));
        let is_reference = c.is_ascii_digit() && BEFORE_A_NUMBER.iter().any(follows);
        // An email address mentions nobody.
        let is_mention = (c.is_alphanumeric() || matches!(c, '_' | '.'))
            && before.strip_suffix('@').is_some_and(|rest| !rest.ends_with(|last: char| last.is_ascii_alphanumeric()));
        let is_command = c == '/' && (before.is_empty() || before.ends_with(['\n', '\r']));
        if is_reference || is_mention || is_command {
            safe.push(' ');
        }
        safe.push(c);
    }
    safe
}

/// Keeps the first `limit` characters, and adds `…` if there were more.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Shortens a long text to about `limit` bytes by leaving out its middle.
pub fn head_and_tail(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(limit / 3);
    let tail = text.ceil_char_boundary(text.len() - limit * 2 / 3);
    format!("{}\n[… {} bytes left out …]\n{}", &text[..head], tail - head, &text[tail..])
}

/// Lists names in backticks. After the first ten, it only says how many more there are.
pub fn list<T: Display>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(10).map(|name| format!("`{}`", clip(&name.to_string(), 200))).collect();
    match (shown.is_empty(), names.count()) {
        (true, _) => "none".to_owned(),
        (false, 0) => shown.join(", "),
        (false, more) => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Converts each value to a string.
pub fn strings<T: Display>(values: impl IntoIterator<Item = T>) -> Vec<String> {
    values.into_iter().map(|value| value.to_string()).collect()
}

/// The names without repeats, in their order. Two checks can run the same test.
pub fn distinct<'a>(names: impl IntoIterator<Item = &'a String>) -> Vec<&'a String> {
    let mut seen = BTreeSet::new();
    names.into_iter().filter(|name| seen.insert(*name)).collect()
}

/// Formats a count, like `1 test` or `3 tests`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Formats a size in the largest unit that divides it exactly.
pub fn size(bytes: u64) -> String {
    let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
    match units.iter().find(|(shift, _)| bytes >= 1 << shift && bytes.trailing_zeros() >= *shift) {
        Some((shift, unit)) => format!("{} {unit}", bytes >> shift),
        None => format!("{bytes} bytes"),
    }
}

/// Formats a duration, like `1m 30s`.
pub fn duration(millis: u64) -> String {
    humantime::format_duration(std::time::Duration::from_millis(millis)).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_decode_as_people_save_them() {
        let utf16: Vec<u8> = "\u{feff}é\r\nb".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in ["é\nb".as_bytes(), "\u{feff}é\r\nb".as_bytes(), "é\rb".as_bytes(), &utf16] {
            assert_eq!(decode(bytes, "f").unwrap(), "é\nb");
        }
        assert_eq!(decode(b"a\ncaf\xe9", "f").unwrap_err().to_string(), "`f` is not UTF-8 text at line 2");
    }

    #[test]
    fn what_a_forge_would_act_on_is_broken_and_the_rest_is_kept() {
        for (text, safe) in [
            ("@kim, (@org/team) é@lee", "@ kim, (@ org/team) é@ lee"),
            ("Fixes #12, a/b#3, !4 and GH-5", "Fixes # 12, a/b# 3, ! 4 and GH- 5"),
            ("closes https://forge.test/a/b/-/issues/7", "closes https://forge.test/a/b/-/issues/ 7"),
            ("/close\n/merge", " /close\n /merge"),
        ] {
            assert_eq!(without_references(text), safe);
            assert_eq!(without_references(safe), safe);
        }
        let harmless = "kim@example.org wrote `a != b` in C#, at src/x.py:12 # é1";
        assert_eq!(without_references(harmless), harmless);
    }

    #[test]
    fn escapes_and_overrides_are_spelled_out() {
        assert_eq!(escape("\x1b[2Ja\u{202e}b\r\n"), "\\u{1b}[2Ja\\u{202e}b\\r\n");
        assert_eq!(one_line("a\n  b\x07", 80), "a b\\u{7}");
    }
}
