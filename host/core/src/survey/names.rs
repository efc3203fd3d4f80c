//! Finds items' names in folded text, and keeps one item's from being taken for another's.

use std::collections::HashMap;
use std::ops::Range;

use super::words::fold;

const COMPANY_FORMS: [&str; 10] = ["inc", "corp", "corporation", "ltd", "llc", "plc", "co", "gmbh", "sa", "ag"];

/// A name less what a source may leave out: a last part in brackets, and a last `Inc.` or the like.
fn shortened(name: &str) -> String {
    let unbracketed = name.strip_suffix(')').and_then(|rest| rest.rsplit_once(" (")).map_or(name, |(rest, _)| rest);
    let words = fold(unbracketed);
    match words.trim().rsplit_once(' ') {
        Some((rest, last)) if COMPANY_FORMS.contains(&last) && !unbracketed.contains("& Co") => format!(" {rest} "),
        _ => words,
    }
}

/// The names of a run's items.
#[derive(Default)]
pub struct ItemNames {
    /// How many items have each shortened name.
    shortened: HashMap<String, usize>,
    /// Each spelling of each item, and each start of one. It is true for those that are whole.
    spellings: HashMap<String, bool>,
}

impl ItemNames {
    pub fn new(items: &[String]) -> Self {
        let mut names = Self::default();
        for item in items {
            *names.shortened.entry(shortened(item)).or_default() += 1;
        }
        let all: Vec<_> = items.iter().flat_map(|item| names.name(item).spellings).collect();
        for spelling in all {
            for (end, _) in spelling.match_indices(' ').skip(1) {
                *names.spellings.entry(spelling[..=end].to_owned()).or_default() |= end + 1 == spelling.len();
            }
        }
        names
    }

    /// Any name, which need not be an item's. It is kept whole if two items differ only in what would be left out.
    pub fn name(&self, name: &str) -> Name<'_> {
        let is_ambiguous = self.shortened.get(&shortened(name)).is_some_and(|count| *count > 1);
        // A PDF's text loses a hyphen that falls at the end of a line.
        let variants =
            [name.to_owned(), name.replace('-', ""), name.replace(" & ", " and "), name.replace(" and ", " ")];
        let mut spellings = Vec::new();
        for spelling in variants.map(|name| if is_ambiguous { fold(&name) } else { shortened(&name) }) {
            if spelling != " " && !spellings.contains(&spelling) {
                spellings.push(spelling);
            }
        }
        Name { spellings, items: self }
    }

    /// Whether a text is an item's name and nothing else.
    pub fn is_one(&self, text: &str) -> bool {
        [fold(text), shortened(text)].iter().any(|words| self.spellings.get(words) == Some(&true))
    }

    /// Whether a text's first words are an item's name.
    pub fn starts(&self, text: &str) -> bool {
        self.longest_at(&fold(text), 0).is_some()
    }

    /// The longest item's name that begins at this space of a folded text, with the spaces on both its sides.
    fn longest_at(&self, folded: &str, start: usize) -> Option<Range<usize>> {
        let ends = folded[start..].match_indices(' ').skip(1).map(|(at, _)| start + at + 1);
        let known = ends.map_while(|end| Some((end, *self.spellings.get(&folded[start..end])?)));
        known.filter(|(_, is_whole)| *is_whole).last().map(|(end, _)| start..end)
    }

    fn all_in<'a>(&'a self, folded: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        folded.match_indices(' ').filter_map(|(start, _)| self.longest_at(folded, start))
    }
}

/// The ways in which one name may be written, folded.
pub struct Name<'a> {
    pub spellings: Vec<String>,
    pub items: &'a ItemNames,
}

impl Name<'_> {
    /// How many words come before the name's first mention. `Acme` is not mentioned by `Acme Labs` if that is an item too.
    pub fn position_in(&self, folded: &str) -> Option<usize> {
        let is_here = |start: &usize| {
            let Some(spelling) = self
                .spellings
                .iter()
                .filter(|words| folded[*start..].starts_with(*words))
                .max_by_key(|words| words.len())
            else {
                return false;
            };
            let covers = |other: Range<usize>| {
                other.start <= *start && start + spelling.len() <= other.end && other.len() > spelling.len()
            };
            !self.items.all_in(folded).take_while(|other| other.start <= *start).any(covers)
        };
        folded.match_indices(' ').map(|(start, _)| start).position(|start| is_here(&start))
    }

    pub fn is_in(&self, folded: &str) -> bool {
        self.spellings.iter().any(|words| folded.contains(words)) && self.position_in(folded).is_some()
    }

    /// How many words come before the first mention of any item.
    pub fn first_item_in(&self, folded: &str) -> Option<usize> {
        self.items.all_in(folded).next().map(|span| folded[..span.start].matches(' ').count())
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.spellings.iter().take(1).flat_map(|words| words.split_whitespace())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::survey::words::fold_passage;

    #[test]
    fn a_name_is_found_however_it_is_set() {
        for (name, text) in [
            ("Société Générale", "of SOCIE\u{301}TE\u{301}\r\n  GENERALE,"),
            ("Fjord Office Ltd", "ﬀ Fjørd Oﬃce™"),
            ("International Paper", "Interna-\r\n  tional Paper"),
            ("Rolls-Royce", "Rolls-\nRoyce"),
            ("Coca-Cola Company", "COCACOLA COMPANY"),
            ("AT&T", "AT&amp;T's"),
            ("Nestlé Waters", "Nestl&#233;&nbsp;Waters"),
            ("Smith & Jones (UK)", "Smith and Jones"),
            ("Großmann", "GROSS\u{ad}MANN²"),
            ("任天堂", "株式会社任天堂は"),
        ] {
            assert!(ItemNames::new(&[name.into()]).name(name).is_in(&fold_passage(text)), "{name}");
        }
    }

    #[test]
    fn a_part_of_a_word_or_of_another_items_name_is_no_mention() {
        let items = ItemNames::new(&["Acme", "Acme Labs", "New Acme", "Bolt AG", "Bolt plc"].map(String::from));
        for (name, text) in [
            ("Dune", "dunes"),
            ("Inland", "in land"),
            ("Firm 1", "firm 12"),
            ("…", "any text"),
            ("Acme", "Acme Labs and New Acme"),
            ("Bolt plc", "Bolt AG"),
        ] {
            assert!(!items.name(name).is_in(&fold_passage(text)), "{name}");
        }
        assert_eq!(items.name("Acme").position_in(&fold("Acme Labs owns Acme")), Some(3));
    }
}
