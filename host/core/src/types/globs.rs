//! Sets of path patterns. A pattern that matches a folder covers all that is in it.

use std::borrow::Cow;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use unicode_normalization::UnicodeNormalization;

use super::text;

const MAX_PATTERNS: usize = 1000;
const MAX_PATTERN_BYTES: usize = 1024;
/// The most `{a,b}` groups in one pattern.
const MAX_GROUPS: usize = 16;
const WILDCARDS: [char; 6] = ['*', '?', '[', ']', '{', '}'];

/// A compiled set of path patterns.
#[derive(Clone, Debug, Default)]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
}

/// How patterns are matched. A mistake in a pattern should allow too little rather than too much.
#[derive(Clone, Copy, PartialEq)]
enum Matching {
    Narrow,
    Wide,
}

impl Globs {
    /// Compiles patterns that allow something. They match narrowly: from the top of the repository, and
    /// case-sensitively.
    pub fn allowing(patterns: &[String]) -> Result<Self, String> {
        Self::build(patterns, Matching::Narrow)
    }

    /// Compiles patterns that forbid something. They match widely: case is ignored, and a pattern with no slash matches
    /// at any depth.
    pub fn forbidding(patterns: &[String]) -> Result<Self, String> {
        Self::build(patterns, Matching::Wide)
    }

    fn build(patterns: &[String], matching: Matching) -> Result<Self, String> {
        if patterns.len() > MAX_PATTERNS {
            return Err(format!("{} patterns are more than the limit of {MAX_PATTERNS}", patterns.len()));
        }
        let is_wide = matching == Matching::Wide;
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let normal = &*to_nfc(trim_pattern(pattern));
            let shown = text::clip(pattern, 100);
            if normal.len() > MAX_PATTERN_BYTES || normal.matches('{').count() > MAX_GROUPS {
                return Err(format!("the pattern `{shown}` is over {MAX_PATTERN_BYTES} bytes or {MAX_GROUPS} groups"));
            }
            if can_never_match(normal) {
                return Err(format!("the pattern `{shown}` can match no path; write it like `src/**` or `docs/*.md`"));
            }
            // As in `.gitignore`, a slash at the start or in the middle ties a pattern to the top of the repository.
            let is_anchored = pattern.trim().trim_end_matches('/').contains('/');
            let prefix = if is_wide && !is_anchored { "**/" } else { "" };
            // The second form matches the contents of a folder that the first form matches.
            for form in [format!("{prefix}{normal}"), format!("{prefix}{normal}/**")] {
                let glob = GlobBuilder::new(&form).literal_separator(true).case_insensitive(is_wide).build();
                set.add(glob.map_err(|error| format!("the pattern `{shown}` is not a glob: {}", error.kind()))?);
            }
        }
        // Each pattern is valid by now, so only the size of their automaton can be at fault.
        let set = set
            .build()
            .map_err(|_| "the patterns are too many and too long to match together; use fewer wildcards and groups")?;
        Ok(Self { patterns: patterns.to_vec(), set })
    }

    /// A pattern that matches exactly this path.
    pub fn escape(path: &str) -> String {
        globset::escape(path)
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn matches(&self, path: &str) -> bool {
        self.set.is_match(&*to_nfc(path))
    }

    /// Whether some path could match both patterns. If that is hard to tell, the answer is yes.
    pub fn may_overlap(one: &str, other: &str) -> bool {
        parts_may_overlap(one, other, may_end_inside_class_or_group)
    }

    /// The same under version 1 of the rules, which overlooks classes such as `[^/]`. Its runs must replay as they ran.
    pub fn may_overlap_in_v1(one: &str, other: &str) -> bool {
        parts_may_overlap(one, other, |part| part.matches('{').count() != part.matches('}').count())
    }
}

/// Compares two patterns from slash to slash, for as long as each part stands for exactly one name.
fn parts_may_overlap(one: &str, other: &str, is_unfinished: impl Fn(&str) -> bool) -> bool {
    let one = to_nfc(trim_pattern(one));
    let other = to_nfc(trim_pattern(other));
    for (a, b) in one.split('/').zip(other.split('/')) {
        if [a, b].into_iter().any(|part| part.contains("**") || is_unfinished(part)) {
            return true;
        }
        if !may_match_same_name(a, b) {
            return false;
        }
    }
    true
}

/// Whether the slash after this part of a pattern may be inside a `[…]` class or a `{…}` group.
fn may_end_inside_class_or_group(part: &str) -> bool {
    // The `]` of a named class, such as `[:upper:]`, doesn't end the class around it.
    if part.contains("[:") {
        return true;
    }
    let mut open_groups = 0;
    let mut characters = part.chars();
    while let Some(character) = characters.next() {
        match character {
            '{' => open_groups += 1,
            '}' => open_groups -= 1,
            '[' => {
                // A class's first member, which follows any negation, may be `]`.
                if matches!(characters.next(), Some('!' | '^')) {
                    characters.next();
                }
                if !characters.any(|member| member == ']') {
                    return true;
                }
            }
            _ => {}
        }
    }
    open_groups != 0
}

/// Whether two parts of patterns could match the same name. It compares only the text before the first wildcard and
/// after the last.
fn may_match_same_name(a: &str, b: &str) -> bool {
    if !a.contains(WILDCARDS) && !b.contains(WILDCARDS) {
        return a == b;
    }
    let [prefix_a, prefix_b] = [a, b].map(|part| part.split_once(WILDCARDS).map_or(part, |(prefix, _)| prefix));
    let [suffix_a, suffix_b] = [a, b].map(|part| part.rsplit_once(WILDCARDS).map_or(part, |(_, suffix)| suffix));
    let prefixes_agree = prefix_a.starts_with(prefix_b) || prefix_b.starts_with(prefix_a);
    let suffixes_agree = suffix_a.ends_with(suffix_b) || suffix_b.ends_with(suffix_a);
    prefixes_agree && suffixes_agree
}

/// Whether a pattern has a backslash, a negation, or an empty or `..` part.
fn can_never_match(pattern: &str) -> bool {
    pattern.contains('\\') || pattern.starts_with('!') || pattern.split('/').any(|part| matches!(part, "" | ".."))
}

/// Normalizes Unicode, so that an accented letter matches however it is encoded.
fn to_nfc(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect::<String>().into() }
}

/// Removes spaces, a leading `./`, and slashes at either end. A pattern of just `.` means everything.
fn trim_pattern(pattern: &str) -> &str {
    match pattern.trim().trim_start_matches("./").trim_matches('/') {
        "." => "**",
        trimmed => trimmed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allowing_is_narrow_and_forbidding_is_wide() {
        let allow = Globs::allowing(&["src/**".into(), "./docs/".into(), "*.md".into()]).unwrap();
        assert!(["src/a/b.py", "docs/x", "README.md"].iter().all(|path| allow.matches(path)));
        assert!(!["src-old/x", "SRC/a", "lib/src/a", "lib/a.md"].iter().any(|path| allow.matches(path)));

        let deny = Globs::forbidding(&[".env".into(), "secrets/".into(), "/top".into()]).unwrap();
        assert!([".env", "app/.ENV", "a/secrets/key", "top"].iter().all(|path| deny.matches(path)));
        assert!(![".envy", "a/top"].iter().any(|path| deny.matches(path)));
    }

    #[test]
    fn a_pattern_that_can_never_match_is_an_error() {
        for pattern in ["../x", "src\\a", "", "!keep", "a//b", "[a"] {
            assert!(Globs::forbidding(&[pattern.into()]).is_err(), "{pattern:?}");
        }
    }

    #[test]
    fn overlap_is_ruled_out_only_when_it_is_impossible() {
        for (a, b) in
            [("src/**", "src/a.py"), ("src", "src/a/b"), ("**/*.py", "docs/x"), ("a*", "*b"), ("{a/b,c}", "a")]
        {
            assert!(Globs::may_overlap(a, b), "{a} {b}");
        }
        for (a, b) in [("src/**", "docs/**"), ("src/*.py", "src/*.js"), ("src/a", "src/ab"), ("src/**", "src-old/**")] {
            assert!(!Globs::may_overlap(a, b), "{a} {b}");
        }
    }

    #[test]
    fn a_slash_or_a_brace_in_a_class_hides_no_overlap() {
        for (pattern, path) in [
            ("src/[^/]*.py", "src/a.py"),
            ("[]/]x", "]x"),
            ("[!]/]x", "ax"),
            ("{[}]/a,b/c}", "b/c"),
            ("[^[:upper:]/]x", "ax"),
        ] {
            assert!(Globs::allowing(&[pattern.into()]).unwrap().matches(path), "{pattern}");
            assert!(Globs::may_overlap(pattern, &Globs::escape(path)), "{pattern}");
        }
        let page = Globs::escape("app/[id]/page.tsx");
        assert!(!Globs::may_overlap(&page, "app/*/layout.tsx"));
    }
}
