//! Picks, from the passages about a name, those that share the most words with a question.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::index::Candidates;
use super::names::Name;
use super::passages::{Kind, Passage, is_break};
use super::rows::{Fit, RowReader, cells, is_question};
use super::sentences::{ends_sentence, is_bare_label, split_label, statements};
use super::words::{self, fold_passage, has_words, stem};
use super::{Document, Index, ItemNames};

pub const MAX_QUOTE_BYTES: usize = 800;
/// What each of the question's words adds to a score, in a passage itself and in its heading.
const IN_TEXT: u32 = 3;
const IN_HEADING: u32 = 2;
/// The score of a heading, a caption or a table's header, which is quoted only if there is nothing better.
const LAST_RESORT: u32 = 1;
/// A statement that has an item's name after no more than this many words is taken to be about that item.
const WORDS_BEFORE_SUBJECT: usize = 3;

/// A passage, with its spaces and line breaks made into single spaces.
pub struct Quote {
    pub file: usize,
    pub lines: (u32, u32),
    pub score: u32,
    /// Whether `sentence` has the name. This breaks a tie.
    has_name: bool,
    /// If the passage is long, this is the part of it around `sentence`, with `…` where it was cut.
    pub text: String,
    /// The sentence or row that fits the question best.
    pub sentence: String,
    /// The cell whose column fits the question, or what follows a label that does, or else the sentence.
    pub value: String,
}

pub struct Quotes {
    /// The best first.
    pub quotes: Vec<Quote>,
    /// Whether any passage is about the name.
    pub is_mentioned: bool,
    pub keywords: Vec<String>,
}

/// Looks in the files that are named after `name` and, if they have nothing, in the others. `read` gives the text that was
/// indexed for a file.
pub fn find_quotes<Error>(
    (index, items): (&Index, &ItemNames),
    (name, question): (&str, &str),
    limit: usize,
    may_read: impl Fn(&str) -> bool,
    read: impl Fn(usize) -> Result<Arc<Document>, Error>,
) -> Result<Quotes, Error> {
    let keywords = words::keywords(question);
    let stems = keywords.iter().map(|word| stem(word).to_owned()).collect();
    let found = Quotes { quotes: Vec::new(), is_mentioned: false, keywords };
    let mut ranking = Ranking { name: items.name(name), stems, limit, must_be_subject: false, found };
    let (own_files, has_exact) = index.own_files(&ranking.name, &may_read);
    for candidates in own_files {
        ranking.add(&candidates, &*read(candidates.file)?);
    }
    if ranking.found.quotes.is_empty() {
        ranking.must_be_subject = has_exact;
        for candidates in index.mentions(&ranking.name, &may_read) {
            ranking.add(&candidates, &*read(candidates.file)?);
        }
    }
    Ok(ranking.found)
}

struct Ranking<'a> {
    name: Name<'a>,
    stems: BTreeSet<String>,
    limit: usize,
    /// Whether a mention counts only at the start of a statement. For a name with a file of its own, others are in passing.
    must_be_subject: bool,
    found: Quotes,
}

/// Why a passage is about the name.
#[derive(Clone, Copy, PartialEq)]
enum Reason {
    /// Its heading, its title or its file has the name.
    Scope,
    /// It has the name itself.
    Mention,
    /// It is a row of a table in which this column is headed by the name.
    Column(usize),
}

/// How a passage answers the question.
struct Answer<'a> {
    score: u32,
    /// The statement that does so best.
    statement: Range<usize>,
    cell: Option<&'a str>,
}

/// One file's passages, with their text.
struct File<'a> {
    number: usize,
    passages: &'a [Passage],
    document: &'a Document,
}

impl File<'_> {
    fn text(&self, index: usize) -> &str {
        self.passages.get(index).and_then(|passage| self.document.text.get(passage.bytes())).unwrap_or_default()
    }
}

impl Ranking<'_> {
    fn add(&mut self, Candidates { file, passages, hits }: &Candidates, document: &Document) {
        let file = File { number: *file, passages, document };
        let Some(hits) = hits else { return self.add_scope(&file, 0..passages.len()) };
        let mut seen_up_to = 0;
        for &hit in hits {
            let text = file.text(hit);
            if hit < seen_up_to || !self.name.is_in(&fold_passage(text)) {
                continue;
            }
            self.found.is_mentioned = true;
            if matches!(passages[hit].kind, Kind::Heading | Kind::Title) {
                seen_up_to = passages[hit].scope_end as usize;
                self.add_scope(&file, hit..seen_up_to);
                continue;
            }
            self.add_passage(&file, hit, Reason::Mention);
            let matches = |text: &str| self.matches(text);
            if let Some(column) = (RowReader { name: &self.name, matches: &matches }).own_column(text) {
                let is_under = |row: &usize| {
                    matches!(passages[*row].kind, Kind::Row | Kind::PartOfRow)
                        && passages[*row].heading == Some(hit as u32)
                };
                (hit + 1..passages.len())
                    .take_while(is_under)
                    .for_each(|row| self.add_passage(&file, row, Reason::Column(column)));
            }
        }
    }

    /// Adds these passages, but for any section that another item's name heads.
    fn add_scope(&mut self, file: &File, scope: Range<usize>) {
        self.found.is_mentioned = true;
        let mut index = scope.start;
        while index < scope.end {
            let text = file.text(index);
            let is_anothers = file.passages[index].kind == Kind::Heading
                && text.starts_with('#')
                && self.name.items.is_one(text)
                && !self.name.is_in(&fold_passage(text));
            if is_anothers {
                index = file.passages[index].scope_end as usize;
            } else {
                self.add_passage(file, index, Reason::Scope);
                index += 1;
            }
        }
    }

    fn add_passage(&mut self, file: &File, index: usize, reason: Reason) {
        let (passage, text) = (&file.passages[index], file.text(index));
        let heading = passage.heading.map(|heading| heading as usize);
        let whole = |score| Answer { score, statement: 0..text.len(), cell: None };
        let answer = match passage.kind {
            _ if !has_words(text) => return,
            Kind::Title => return,
            Kind::Heading => whole(self.matches(text).min(LAST_RESORT)),
            Kind::Text => self.answer_in_text(text, heading.map_or("", |heading| file.text(heading)), reason),
            Kind::Row => self.answer_in_row(file, index, reason),
            Kind::PartOfRow if matches!(reason, Reason::Column(_)) => return,
            Kind::PartOfRow => self.answer_in_text(text, "", reason),
        };
        if answer.score == 0 {
            return;
        }
        let statement = &text[answer.statement.clone()];
        let has_name = self.name.is_in(&fold_passage(statement));
        let rank =
            self.found.quotes.partition_point(|better| (better.score, better.has_name) >= (answer.score, has_name));
        if rank >= self.limit {
            return;
        }
        let start = self.first_of_interest(statement);
        let sentence = shorten(statement, start);
        let labelled = split_label(&sentence).filter(|(label, _)| self.matches(label) > 0).map(|(_, value)| value);
        let quote = Quote {
            file: file.number,
            lines: file.document.lines_of(&passage.bytes()),
            score: answer.score,
            has_name,
            text: shorten(text, answer.statement.start + start),
            value: answer.cell.or(labelled).unwrap_or(&sentence).to_owned(),
            sentence,
        };
        self.found.quotes.insert(rank, quote);
        self.found.quotes.truncate(self.limit);
    }

    /// How many of the question's words a text has.
    fn matches(&self, text: &str) -> u32 {
        let words = fold_passage(text);
        let found: BTreeSet<_> = words.split(' ').map(stem).filter(|stem| self.stems.contains(*stem)).collect();
        found.len() as u32
    }

    fn score(&self, text: &str, heading: &str) -> u32 {
        IN_TEXT * self.matches(text) + IN_HEADING * self.matches(heading) + u32::from(self.stems.is_empty())
    }

    fn answer_in_text<'a>(&self, text: &'a str, heading: &str, reason: Reason) -> Answer<'a> {
        let mut answer = Answer { score: self.score(text, heading), statement: 0..text.len(), cell: None };
        if answer.score == 0 {
            return answer;
        }
        let mut own = statements(text, self.name.items);
        if reason == Reason::Mention {
            self.keep_own(text, &mut own);
            let own_text: Vec<_> = own.iter().map(|statement| &text[statement.clone()]).collect();
            answer.score = if own.is_empty() { 0 } else { self.score(&own_text.join(" "), heading) };
        }
        if is_caption(text) || is_table_of_contents(text) || text.lines().all(is_bare_label) {
            answer.score = answer.score.min(LAST_RESORT);
        }
        answer.statement = self.best(text, own);
        answer
    }

    /// Keeps the statements that are about the name. One that names no subject has that of the one before it.
    fn keep_own(&self, text: &str, statements: &mut Vec<Range<usize>>) {
        let mut is_own = !self.must_be_subject;
        statements.retain(|statement| {
            let words = fold_passage(&text[statement.clone()]);
            is_own = match (self.name.position_in(&words), self.name.first_item_in(&words)) {
                (Some(position), _) => {
                    !self.must_be_subject || position == usize::from(words.starts_with(" the ")) || position == 0
                }
                (None, Some(other)) if other <= WORDS_BEFORE_SUBJECT => false,
                (None, _) => is_own,
            };
            is_own
        });
    }

    fn answer_in_row<'a>(&self, file: &'a File, index: usize, reason: Reason) -> Answer<'a> {
        let row = file.text(index);
        let heading = file.passages[index].heading.map(|heading| heading as usize);
        // In a table with a row for each item, the first row is the header even if it reads like a question.
        let is_items_row = || cells(row).iter().any(|cell| self.name.items.is_one(cell));
        let heading = heading.filter(|first| {
            file.passages[*first].kind != Kind::Row || !is_question(&cells(file.text(*first))) || is_items_row()
        });
        let mut headers = Vec::new();
        if let Some(first) = heading.filter(|heading| file.passages[*heading].kind == Kind::Row) {
            headers.push(file.text(first));
            // A header has a second row where one heading is over several columns.
            let second = file.text(first + 1);
            if first + 1 < index
                && !second.contains(|c: char| c.is_ascii_digit())
                && self.name.first_item_in(&fold_passage(second)).is_none()
            {
                headers.push(second);
            }
        }
        let reader = RowReader { name: &self.name, matches: &|text| self.matches(text) };
        let fit = match reason {
            Reason::Column(column) => reader.in_column(row, column),
            Reason::Scope | Reason::Mention => reader.fit(row, &headers),
        };
        let (score, cell) = match fit {
            Fit::Cell { value, matches, is_in_row } => {
                (matches * if is_in_row { IN_TEXT } else { IN_HEADING }, Some(value))
            }
            Fit::WholeRow => (self.score(row, heading.map_or("", |heading| file.text(heading))), None),
            // A heading over an empty cell is a question that was left blank.
            Fit::Header if matches!(reader.fit(file.text(index + 1), &[row]), Fit::None) => (0, None),
            Fit::Header => (self.score(row, "").min(LAST_RESORT), None),
            Fit::None => (0, None),
        };
        Answer { score, statement: 0..row.len(), cell }
    }

    /// Of these parts of a text, the first that has most of the question's words, and then the name.
    fn best(&self, text: &str, parts: Vec<Range<usize>>) -> Range<usize> {
        let fit = |part: &Range<usize>| {
            let part = &text[part.clone()];
            Reverse((self.matches(part), self.name.is_in(&fold_passage(part))))
        };
        let with_words = parts.into_iter().filter(|part| has_words(&text[part.clone()]));
        with_words.min_by_key(fit).unwrap_or(0..text.len())
    }

    /// Where to start showing a statement: at its start or, if it is long, a little before the name or a keyword.
    fn first_of_interest(&self, statement: &str) -> usize {
        if statement.len() <= MAX_QUOTE_BYTES {
            return 0;
        }
        let bounds: Vec<_> =
            statement.match_indices(is_break).map(|(at, _)| at).step_by(40).chain([statement.len()]).collect();
        let best = self.best(statement, bounds.windows(2).map(|pair| pair[0]..pair[1]).collect()).start;
        statement[..statement.floor_char_boundary(best.saturating_sub(MAX_QUOTE_BYTES / 4))]
            .rfind(is_break)
            .unwrap_or(0)
    }
}

/// Whether a passage reads like a page's header or a caption: a short line that is no sentence, and has no figure but a year.
fn is_caption(text: &str) -> bool {
    let is_year = |number: &str| number.len() == 4 && (number.starts_with("19") || number.starts_with("20"));
    text.len() < 100
        && !ends_sentence(text)
        && !text.ends_with('.')
        && !text.contains(['\n', ':'])
        && !text.starts_with("- ")
        && text.split(|c: char| !c.is_ascii_digit()).all(|number| number.is_empty() || is_year(number))
}

/// Whether a passage is a numbered list of captions.
fn is_table_of_contents(text: &str) -> bool {
    let is_number = |word: &str| word.chars().all(|c| c.is_ascii_digit() || c == '.');
    let is_title = |text: &str| !text.starts_with(char::is_lowercase) && is_caption(text);
    let is_entry =
        |line: &str| line.trim().split_once(' ').is_some_and(|(first, rest)| is_number(first) && is_title(rest));
    text.contains('\n') && text.lines().all(is_entry)
}

/// Puts a text on one line. A long one is cut down to the part from `start` on.
fn shorten(text: &str, start: usize) -> String {
    let one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let whole = one_line(text);
    if whole.len() <= MAX_QUOTE_BYTES {
        return whole;
    }
    let rest = one_line(&text[start..]);
    let before = if start > 0 { "… " } else { "" };
    if rest.len() <= MAX_QUOTE_BYTES {
        return format!("{before}{rest}");
    }
    let kept = &rest[..rest.floor_char_boundary(MAX_QUOTE_BYTES)];
    let last_break = kept.rfind(is_break).filter(|at| *at > MAX_QUOTE_BYTES - 40);
    format!("{before}{} …", kept[..last_break.unwrap_or(kept.len())].trim_end())
}
