//! `[[require]]` and `[people]`: whose approval a change needs. Team files and policies both have these.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::validate::{MAX_ENTRIES, build_globs, validate_name};
use super::{HUMAN, TeamError, nearest};
use crate::keys::HOW_TO_MAKE_A_KEY;
use crate::people::{PERSON_PREFIX, People};
use crate::types::{Globs, serde_as_text, text};

/// Shorter names, such as `api` and `app`, are too often one letter apart.
const SHORTEST_MISSPELT_NAME: usize = 4;
const MAX_PEOPLE: usize = 5000;

/// One entry of `[[require]]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a [[require]] table")]
pub struct RequireSpec {
    /// The entry applies to a change to any of these paths. If this is left out, it applies to every change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
    /// Each of these must approve the change: a role, "human" for any person, or "@NAME" for one of `[people]`.
    pub approvals: Vec<Approver>,
}

/// Someone whose approval can be required.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Approver {
    Role(String),
    /// One of `[people]`, such as `@kim`.
    Person(String),
    AnyPerson,
}

impl Approver {
    /// Whether an approval from `other` would do for this one.
    pub fn is_met_by(&self, other: &Self) -> bool {
        self == other || matches!((self, other), (Self::AnyPerson, Self::Person(_)))
    }
}

impl From<&str> for Approver {
    fn from(name: &str) -> Self {
        match name.trim() {
            HUMAN => Self::AnyPerson,
            person if person.starts_with(PERSON_PREFIX) => Self::Person(person.to_owned()),
            role => Self::Role(role.to_owned()),
        }
    }
}

impl FromStr for Approver {
    type Err = Infallible;

    fn from_str(name: &str) -> Result<Self, Infallible> {
        Ok(name.into())
    }
}

impl fmt::Display for Approver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Role(name) | Self::Person(name) => name,
            Self::AnyPerson => HUMAN,
        })
    }
}
serde_as_text!(Approver);

impl RequireSpec {
    /// Each approval of this entry that `others` don't require too, with the changes that it is for, in words. Patterns
    /// are compared as text.
    pub fn gaps_in(&self, others: &[Self]) -> Vec<(&Approver, String)> {
        let patterns: Vec<_> = self.paths.as_ref().map_or(vec![None], |paths| paths.iter().map(Some).collect());
        let mut gaps = Vec::new();
        for approver in &self.approvals {
            for pattern in &patterns {
                let requires_it = |other: &Self| {
                    other.approvals.iter().any(|given| approver.is_met_by(given))
                        && other.paths.as_ref().is_none_or(|paths| pattern.is_some_and(|one| paths.contains(one)))
                };
                if !others.iter().any(requires_it) {
                    gaps.push((approver, pattern.map_or_else(|| "every change".to_owned(), |one| format!("`{one}`"))));
                }
            }
        }
        gaps
    }
}

/// Like `verifier, security for auth/**`.
impl fmt::Display for RequireSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let paths = self.paths.as_ref().map_or_else(|| "every change".to_owned(), |paths| paths.join(", "));
        write!(f, "{} for {paths}", text::strings(&self.approvals).join(", "))
    }
}

/// An entry of `[[require]]` that has been validated.
#[derive(Clone, Debug)]
pub struct Requirement {
    pub spec: RequireSpec,
    paths: Option<Globs>,
}

/// A pattern of `[[require]]` that matches no file.
pub struct UnmatchedPattern {
    pattern: String,
    /// A pattern that is one letter different, and would guard more files.
    meant: Option<String>,
}

impl UnmatchedPattern {
    pub fn looks_misspelt(&self) -> bool {
        self.meant.is_some()
    }
}

impl fmt::Display for UnmatchedPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` under [[require]] matches no file here", text::one_line(&self.pattern, 200))?;
        match &self.meant {
            Some(meant) => write!(f, "; did you mean `{}`?", text::one_line(meant, 200)),
            None => Ok(()),
        }
    }
}

impl Requirement {
    pub fn applies_to(&self, changed_paths: &[String]) -> bool {
        self.paths.as_ref().is_none_or(|paths| changed_paths.iter().any(|path| paths.matches(path)))
    }

    /// The patterns of its `paths` that match none of these files.
    pub fn unmatched_patterns(&self, files: &[String]) -> Vec<UnmatchedPattern> {
        let matches_any = |pattern: &String, wanted: &dyn Fn(&String) -> bool| {
            build_globs(&[], std::slice::from_ref(pattern))
                .is_ok_and(|globs| files.iter().any(|file| globs.matches(file) && wanted(file)))
        };
        let is_unguarded = |file: &String| !self.applies_to(std::slice::from_ref(file));
        let unmatched = self.spec.paths.iter().flatten().filter(|pattern| !matches_any(pattern, &|_| true));
        let with_guess = |pattern: &String| UnmatchedPattern {
            pattern: pattern.clone(),
            meant: respellings(pattern, files).into_iter().find(|other| matches_any(other, &is_unguarded)),
        };
        unmatched.map(with_guess).collect()
    }

    /// Validates one file's `[[require]]` and `[people]`. The caller checks the roles that are named.
    pub(crate) fn build_all(specs: &[RequireSpec], people: Option<&People>) -> Result<Vec<Self>, TeamError> {
        if let Some(people) = people {
            validate_people(people)?;
        }
        if specs.len() > MAX_ENTRIES {
            let message = format!("[[require]] has more than {MAX_ENTRIES} entries");
            return Err(TeamError::new(&["require"], message, "join those that need the same approvals"));
        }
        specs.iter().enumerate().map(|(index, spec)| Self::build(&index.to_string(), spec, people)).collect()
    }

    fn build(index: &str, spec: &RequireSpec, people: Option<&People>) -> Result<Self, TeamError> {
        let paths_key = ["require", index, "paths"];
        let approvals_key = ["require", index, "approvals"];
        if spec.paths.as_ref().is_some_and(Vec::is_empty) {
            let hint = "name some paths, or leave `paths` out to cover every change";
            return Err(TeamError::new(&paths_key, "`paths` is empty, so this would apply to no change", hint));
        }
        if spec.approvals.is_empty() || spec.approvals.len() > MAX_ENTRIES {
            let message = format!("`approvals` must have 1 to {MAX_ENTRIES} names");
            return Err(TeamError::new(&approvals_key, message, "name roles, \"human\", or \"@NAME\""));
        }
        for approver in &spec.approvals {
            if let Approver::Person(person) = approver
                && people.is_none_or(|people| people.key_of(person).is_none())
            {
                let message = format!("`{}` is not one of this file's [people]", text::clip(person, 80));
                let names = people.iter().flat_map(|people| people.0.keys()).map(String::as_str);
                let hint = match nearest(person.trim_start_matches(PERSON_PREFIX), names) {
                    Some(meant) => format!("did you mean `{PERSON_PREFIX}{meant}`?"),
                    None => "add their name, without the `@`, and their SSH public key under [people]".to_owned(),
                };
                return Err(TeamError::new(&approvals_key, message, hint));
            }
        }
        let paths = spec.paths.as_deref().map(|paths| build_globs(&paths_key, paths)).transpose()?;
        Ok(Self { spec: spec.clone(), paths })
    }
}

/// The patterns that differ from this one in one part, which is one edit away from the name of a file or a folder.
fn respellings(pattern: &str, files: &[String]) -> Vec<String> {
    let names: BTreeSet<_> = files.iter().flat_map(|file| file.split('/')).collect();
    let parts: Vec<_> = pattern.split('/').collect();
    let mut found = Vec::new();
    for (index, part) in parts.iter().enumerate().filter(|(_, part)| part.len() >= SHORTEST_MISSPELT_NAME) {
        for name in names.iter().filter(|name| strsim::damerau_levenshtein(part, name) == 1) {
            found.push([&parts[..index], &[name], &parts[index + 1..]].concat().join("/"));
        }
    }
    found
}

fn validate_people(people: &People) -> Result<(), TeamError> {
    if people.0.len() > MAX_PEOPLE {
        return Err(TeamError::new(&["people"], format!("[people] has more than {MAX_PEOPLE} entries"), "remove some"));
    }
    let mut owners = BTreeMap::new();
    for (name, key) in &people.0 {
        validate_name("people", name)?;
        key.check_kind().map_err(|message| TeamError::new(&["people", name], message, HOW_TO_MAKE_A_KEY))?;
        if let Some(other) = owners.insert(key.fingerprint(), name) {
            let message = format!("`{name}` has the same key as `{other}`, so their answers couldn't be told apart");
            return Err(TeamError::new(&["people", name], message, "give each person a key of their own"));
        }
    }
    Ok(())
}
