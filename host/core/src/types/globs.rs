//! Sets of path patterns. A pattern that matches a folder covers all that is in it.

use std::borrow::Cow;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use unicode_normalization::UnicodeNormalization;

use super::text;

const MAX_PATTERNS: usize = 1000;
const MAX_PATTERN_BYTES: usize = 1024;
const MAX_GROUPS: usize = 16;
const WILDCARDS: [char; 6] = ['*', '?', '[', ']', '{', '}'];

#[derive(Clone, Debug, Default)]
pub struct Globs {
    patterns: Vec<String>,
    set: GlobSet,
}

impl Globs {
    /// For patterns that allow: each is matched from the top of the repository, in its own case.
    pub fn allowing(patterns: &[String]) -> Result<Self, String> {
        Self::build(patterns, false)
    }

    /// For patterns that forbid, which err on the wide side: case is ignored, and a pattern with no
    /// slash matches at any depth.
    pub fn forbidding(patterns: &[String]) -> Result<Self, String> {
        Self::build(patterns, true)
    }

    fn build(patterns: &[String], wide: bool) -> Result<Self, String> {
        if patterns.len() > MAX_PATTERNS {
            return Err(format!("{} patterns are more than the limit of {MAX_PATTERNS}", patterns.len()));
        }
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let plain = &*composed(plain(pattern));
            let shown = text::clip(pattern, 100);
            if plain.len() > MAX_PATTERN_BYTES || plain.matches('{').count() > MAX_GROUPS {
                return Err(format!("the pattern `{shown}` is over {MAX_PATTERN_BYTES} bytes or {MAX_GROUPS} groups"));
            }
            if plain.contains('\\') || plain.starts_with('!') || plain.split('/').any(|part| matches!(part, "" | ".."))
            {
                return Err(format!("the pattern `{shown}` can match no path; write it like `src/**` or `docs/*.md`"));
            }
            let anywhere = if wide && !pattern.trim().trim_end_matches('/').contains('/') { "**/" } else { "" };
            for form in [format!("{anywhere}{plain}"), format!("{anywhere}{plain}/**")] {
                let glob = GlobBuilder::new(&form).literal_separator(true).case_insensitive(wide).build();
                set.add(glob.map_err(|error| format!("the pattern `{shown}` is not a glob: {}", error.kind()))?);
            }
        }
        let set = set.build().map_err(|error| error.to_string())?;
        Ok(Self { patterns: patterns.to_vec(), set })
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn matches(&self, path: &str) -> bool {
        self.set.is_match(&*composed(path))
    }

    /// Whether some path could match both patterns. Where that is hard to tell, the answer is yes.
    pub fn may_overlap(one: &str, other: &str) -> bool {
        let (one, other) = (composed(plain(one)), composed(plain(other)));
        for (a, b) in one.split('/').zip(other.split('/')) {
            if [a, b].iter().any(|part| part.contains("**") || part.matches('{').count() != part.matches('}').count()) {
                return true;
            }
            let start = |part: &'_ str| part.split(WILDCARDS).next().unwrap_or_default().to_owned();
            let end = |part: &'_ str| part.rsplit(WILDCARDS).next().unwrap_or_default().to_owned();
            let apart = if a.contains(WILDCARDS) || b.contains(WILDCARDS) {
                !(start(a).starts_with(&start(b)) || start(b).starts_with(&start(a)))
                    || !(end(a).ends_with(&end(b)) || end(b).ends_with(&end(a)))
            } else {
                a != b
            };
            if apart {
                return false;
            }
        }
        true
    }
}

/// An accent is the same accent in either Unicode form.
fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect::<String>().into() }
}

/// Drops what people add without meaning anything by it: spaces, `./`, and slashes at either end.
fn plain(pattern: &str) -> &str {
    match pattern.trim().trim_start_matches("./").trim_matches('/') {
        "." => "**",
        plain => plain,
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
    fn overlap_is_denied_only_where_it_is_certain() {
        for (a, b) in
            [("src/**", "src/a.py"), ("src", "src/a/b"), ("**/*.py", "docs/x"), ("a*", "*b"), ("{a/b,c}", "a")]
        {
            assert!(Globs::may_overlap(a, b), "{a} {b}");
        }
        for (a, b) in [("src/**", "docs/**"), ("src/*.py", "src/*.js"), ("src/a", "src/ab"), ("src/**", "src-old/**")] {
            assert!(!Globs::may_overlap(a, b), "{a} {b}");
        }
    }
}
