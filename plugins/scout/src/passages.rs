//! Quotes, for each item, the passages that share the most words with the question.

use std::collections::{BTreeMap, BTreeSet};

use remit_sdk::read::{self, Span};
use remit_sdk::{Brief, Failure, Value, all_files, json};

const MAX_PASSAGES: usize = 3;
const MAX_FILES: usize = 50;
const MAX_PASSAGE_LINES: usize = 12;
const MAX_QUOTE_CHARS: usize = 800;
const STOP_WORDS: &str = "a about all an and any are as at be by can did do does each every for from has have how in is it its many \
    much of on one or said say says that the their them there they this to was were what when where which who why with";
const COMPANY_FORMS: [&str; 10] = ["inc", "corp", "corporation", "ltd", "llc", "plc", "co", "gmbh", "sa", "ag"];

/// Splits text into lower-case words without accents, so that a name matches a file that is named after it.
fn normalized_words(text: &str) -> Vec<String> {
    let without_accent = |c: char| {
        let families = ["aàáâãäå", "cç", "eèéêë", "iìíîï", "nñ", "oòóôõöø", "uùúûü", "yýÿ"];
        families.iter().find(|family| family.contains(c)).and_then(|family| family.chars().next()).unwrap_or(c)
    };
    let text: String = text
        .to_lowercase()
        .chars()
        .filter(|c| !('\u{300}'..='\u{36f}').contains(c))
        .map(|c| if c.is_ascii() { c } else { without_accent(c) })
        .collect();
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// A rough stem, good enough for `retention` to match `retained`, and `policies` to match `policy`.
fn stem(word: &str) -> String {
    let word = word.replace("tention", "tain");
    let endings = ["ies", "ing", "ed", "es", "s", "e", "y"];
    endings
        .iter()
        .find_map(|ending| word.strip_suffix(ending).filter(|stem| stem.len() > 2))
        .unwrap_or(&word)
        .chars()
        .take(6)
        .collect()
}

/// Whether the words of `name` appear in `words`, next to each other and in order.
fn mentions(words: &[String], name: &[String]) -> bool {
    !name.is_empty() && words.windows(name.len()).any(|window| window == name)
}

struct Passage {
    score: usize,
    path: String,
    span: Span,
    text: String,
}

/// For each word, the paths that contain it.
type PathIndex<'a> = BTreeMap<String, BTreeSet<&'a str>>;

/// Returns an output that has either passages or a gap for each item.
pub fn quote(brief: &Brief) -> Result<Value, Failure> {
    let is_stop_word = |word: &str| STOP_WORDS.split(' ').any(|stop_word| stop_word == word);
    let keywords: Vec<_> = normalized_words(&brief.goal).into_iter().filter(|word| !is_stop_word(word)).collect();
    let stems: BTreeSet<_> = keywords.iter().map(|word| stem(word)).collect();
    let paths = all_files("")?;
    let mut index = PathIndex::new();
    for path in &paths {
        for word in normalized_words(path) {
            index.entry(word).or_default().insert(path);
        }
    }

    let mut items = BTreeMap::new();
    for item in &brief.items {
        items.insert(item, answer(item, &index, &keywords, &stems)?);
    }
    Ok(json!({ "items": items }))
}

/// The passages for one item, or the reason why there are none.
fn answer(item: &str, index: &PathIndex, keywords: &[String], stems: &BTreeSet<String>) -> Result<Value, Failure> {
    let mut name = normalized_words(item);
    if name.len() > 1 && name.last().is_some_and(|last| COMPANY_FORMS.contains(&last.as_str())) {
        name.pop();
    }
    // Other files count only for an item that has no files of its own.
    let own_files = files_named_after(&name, index);
    let found: Vec<_> = if own_files.is_empty() {
        let other_files = files_that_mention(&name);
        if other_files.is_empty() {
            return Ok(json!({ "gap": "no file mentions it" }));
        }
        other_files.iter().take(MAX_FILES).flat_map(|path| passages_in(path, Some(&name), stems)).collect()
    } else {
        own_files.iter().take(MAX_FILES).flat_map(|path| passages_in(path, None, stems)).collect()
    };
    let quotes = quote_best(found)?;
    if quotes.is_empty() {
        return Ok(json!({ "gap": format!("no passage on it has any of the words: {}", keywords.join(", ")) }));
    }
    Ok(json!({ "passages": quotes }))
}

/// The files whose paths contain the name, either as separate words or run together.
fn files_named_after<'a>(name: &[String], index: &PathIndex<'a>) -> Vec<&'a str> {
    let with_rarest_word =
        name.iter().map(|word| index.get(word)).min_by_key(|paths| paths.map_or(0, BTreeSet::len)).flatten();
    let mut files: Vec<_> = with_rarest_word
        .into_iter()
        .flatten()
        .copied()
        .filter(|path| mentions(&normalized_words(path), name))
        .collect();
    let joined_name = name.concat();
    if name.len() > 1
        && let Some(paths) = index.get(&joined_name)
    {
        files.extend(paths.iter().copied());
    }
    // If there is an `acme.md`, then `acme-2024.md` is probably about Acme too, but `acme-labs.md` is not.
    let is_exact = |path: &str| {
        let mut stems = path.split('/').map(|part| part.rsplit_once('.').map_or(part, |(stem, _)| stem));
        stems.any(|stem| normalized_words(stem).concat() == joined_name)
    };
    let is_dated = |path: &str| {
        let file_name = path.rsplit('/').next().unwrap_or(path);
        normalized_words(file_name).iter().any(|word| word.starts_with(|c: char| c.is_ascii_digit()))
    };
    if files.iter().any(|path| is_exact(path)) {
        files.retain(|path| is_exact(path) || is_dated(path));
    }
    files
}

/// The files whose text contains the name.
fn files_that_mention(name: &[String]) -> BTreeSet<String> {
    // These letters may have an accent in the file, so the search is loose and its hits are checked afterwards.
    let words: Vec<_> =
        name.iter().map(|word| word.replace(['a', 'c', 'e', 'i', 'n', 'o', 'u', 'y'], r"\S{1,2}")).collect();
    let pattern = format!("(?i){}", words.join(r"[^a-z0-9]+"));
    let hits = read::search(&pattern, None).map(|found| found.hits).unwrap_or_default();
    hits.into_iter().filter(|hit| mentions(&normalized_words(&hit.text), name)).map(|hit| hit.path).collect()
}

/// Quotes the top passages, with evidence. Each must score more than half of the best score.
fn quote_best(mut passages: Vec<Passage>) -> Result<Vec<Value>, Failure> {
    passages.sort_by_key(|passage| std::cmp::Reverse(passage.score));
    let best = passages.first().map_or(0, |passage| passage.score);
    let mut quotes = Vec::new();
    for passage in passages.into_iter().take(MAX_PASSAGES).filter(|passage| passage.score * 2 > best) {
        let evidence = read::read_file(&passage.path, Some(passage.span))?.uri;
        quotes.push(json!({ "text": passage.text, "evidence": evidence }));
    }
    Ok(quotes)
}

/// Reads a file in as many parts as that takes. If a read fails, returns the text so far.
fn read_whole_file(path: &str) -> String {
    let mut text = String::new();
    let mut first_line = 1;
    while let Ok(part) = read::read_file(path, Some(Span { first_line, last_line: u32::MAX })) {
        text += &part.text();
        first_line = text.lines().count() as u32 + 1;
        if !text.ends_with('\n') {
            text.push('\n');
        }
        if !part.truncated {
            break;
        }
    }
    text
}

/// A file's paragraphs that share words with the question. If `name` is given, the paragraph, its heading or the
/// file's title must also contain it.
fn passages_in(path: &str, name: Option<&[String]>, stems: &BTreeSet<String>) -> Vec<Passage> {
    let text = read_whole_file(path);
    if text.contains('\0') {
        return Vec::new();
    }
    let lines: Vec<(&str, u32)> = text.trim_start_matches('\u{feff}').lines().zip(1..).collect();
    let title = lines
        .iter()
        .find(|(line, _)| !line.trim().is_empty())
        .filter(|(line, _)| line.len() < 100 && !line.trim_end().ends_with('.'))
        .map(|(line, _)| normalized_words(line))
        .unwrap_or_default();
    let stands_alone = |line: &str| line.trim().is_empty() || line.starts_with(['#', '|']);
    let paragraphs =
        lines.chunk_by(|(line, _), (next, _)| !stands_alone(line) && !stands_alone(next) && !next.starts_with("- "));
    let mut found = Vec::new();
    let mut heading = Vec::new();
    for paragraph in paragraphs {
        for part in paragraph.chunks(MAX_PASSAGE_LINES) {
            let text = part.iter().map(|(line, _)| line.trim()).collect::<Vec<_>>().join(" ");
            let words = normalized_words(&text);
            let is_title = part.len() == 1
                && words.len() <= 3
                && text.ends_with(char::is_alphabetic)
                && !text.contains([':', '|'])
                && part[0].1 < lines.len() as u32;
            if text.starts_with('#') || is_title {
                heading = words;
                continue;
            }
            let count_matches = |words: &[String]| {
                words.iter().map(|word| stem(word)).filter(|stem| stems.contains(stem)).collect::<BTreeSet<_>>().len()
            };
            let score = 3 * count_matches(&words) + 2 * count_matches(&heading) + usize::from(stems.is_empty());
            let is_about_item = |name| [&words, &heading, &title].iter().any(|words| mentions(words, name));
            if score > 0 && !words.is_empty() && name.is_none_or(is_about_item) {
                let span = Span { first_line: part[0].1, last_line: part[part.len() - 1].1 };
                found.push(Passage { score, path: path.to_owned(), span, text: shorten_quote(&text, stems) });
            }
        }
    }
    found
}

/// Shortens a long passage, starting at the first sentence that has one of the question's words.
fn shorten_quote(text: &str, stems: &BTreeSet<String>) -> String {
    if text.chars().count() <= MAX_QUOTE_CHARS {
        return text.to_owned();
    }
    let sentences: Vec<_> = text.split_inclusive(". ").collect();
    let first = sentences
        .iter()
        .position(|sentence| normalized_words(sentence).iter().any(|word| stems.contains(&stem(word))))
        .unwrap_or(0);
    let rest = sentences[first..].concat();
    let quote: String = rest.chars().take(MAX_QUOTE_CHARS).collect();
    format!("{}{quote}{}", if first > 0 { "… " } else { "" }, if quote.len() < rest.len() { " …" } else { "" })
}
