//! Quoting, for each item, the passages that share the most words with the question.

use std::collections::{BTreeMap, BTreeSet};

use remit_sdk::read::{self, Span};
use remit_sdk::{Brief, Failure, Value, all_files, json};

const MAX_PASSAGES: usize = 3;
const MAX_FILES: usize = 50;
const MAX_PASSAGE_LINES: usize = 12;
const MAX_QUOTE_CHARS: usize = 800;
const COMMON: &str = "a about all an and any are as at be by can did do does each every for from has have how in is it its many \
    much of on one or said say says that the their them there they this to was were what when where which who why with";
const COMPANY_FORMS: [&str; 10] = ["inc", "corp", "corporation", "ltd", "llc", "plc", "co", "gmbh", "sa", "ag"];

/// Lower-case words with their accents off, so that a name matches a file called after it.
fn plain(text: &str) -> Vec<String> {
    let bare = |c: char| {
        let families = ["aàáâãäå", "cç", "eèéêë", "iìíîï", "nñ", "oòóôõöø", "uùúûü", "yýÿ"];
        families.iter().find(|family| family.contains(c)).and_then(|family| family.chars().next()).unwrap_or(c)
    };
    let text: String = text
        .to_lowercase()
        .chars()
        .filter(|c| !('\u{300}'..='\u{36f}').contains(c))
        .map(|c| if c.is_ascii() { c } else { bare(c) })
        .collect();
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Crude, but enough for `retention` to meet `retained`, and `policies` to meet `policy`.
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

fn mentions(words: &[String], name: &[String]) -> bool {
    !name.is_empty() && words.windows(name.len()).any(|window| window == name)
}

struct Passage {
    score: usize,
    path: String,
    span: Span,
    text: String,
}

pub fn quote(brief: &Brief) -> Result<Value, Failure> {
    let asked: Vec<_> =
        plain(&brief.goal).into_iter().filter(|word| !COMMON.split(' ').any(|common| common == word)).collect();
    let stems: BTreeSet<_> = asked.iter().map(|word| stem(word)).collect();
    let paths = all_files("")?;
    let mut by_word: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    paths
        .iter()
        .for_each(|path| plain(path).into_iter().for_each(|word| _ = by_word.entry(word).or_default().insert(path)));

    let mut items = BTreeMap::new();
    for item in &brief.items {
        let mut name = plain(item);
        if name.len() > 1 && name.last().is_some_and(|last| COMPANY_FORMS.contains(&last.as_str())) {
            name.pop();
        }
        let rarest =
            name.iter().map(|word| by_word.get(word)).min_by_key(|paths| paths.map_or(0, BTreeSet::len)).flatten();
        let mut own: Vec<_> = rarest
            .into_iter()
            .flatten()
            .filter(|path| mentions(&plain(path), &name))
            .chain(by_word.get(&name.concat()).filter(|_| name.len() > 1).into_iter().flatten())
            .collect();
        // `acme.md` is Acme's; `acme-labs.md` then is probably another's.
        let exact = |path: &str| {
            path.split('/')
                .any(|part| plain(part.rsplit_once('.').map_or(part, |(stem, _)| stem)).concat() == name.concat())
        };
        if own.iter().any(|path| exact(path)) {
            let rest_is_a_date = |path: &str| {
                plain(path.rsplit('/').next().unwrap_or(path))
                    .iter()
                    .any(|word| word.starts_with(|c: char| c.is_ascii_digit()))
            };
            own.retain(|path| exact(path) || rest_is_a_date(path));
        }
        let mut found: Vec<_> = own.iter().take(MAX_FILES).flat_map(|path| passages(path, None, &stems)).collect();
        let mut mentioned = !own.is_empty();
        // What another's file says beside its name is no answer for an item that has files of its own.
        if own.is_empty() {
            let pattern = name
                .iter()
                .map(|word| word.replace(['a', 'c', 'e', 'i', 'n', 'o', 'u', 'y'], r"\S{1,2}"))
                .collect::<Vec<_>>()
                .join(r"[^a-z0-9]+");
            let hits = read::search(&format!("(?i){pattern}"), None).map(|found| found.hits).unwrap_or_default();
            let others: BTreeSet<_> =
                hits.into_iter().filter(|hit| mentions(&plain(&hit.text), &name)).map(|hit| hit.path).collect();
            mentioned |= !others.is_empty();
            found = others.iter().take(MAX_FILES).flat_map(|path| passages(path, Some(&name), &stems)).collect();
        }
        found.sort_by_key(|passage| std::cmp::Reverse(passage.score));
        let best = found.first().map_or(0, |passage| passage.score);
        let mut quoted = Vec::new();
        for Passage { path, span, text, .. } in
            found.into_iter().take(MAX_PASSAGES).filter(|passage| passage.score * 2 > best)
        {
            quoted.push(json!({ "text": text, "evidence": read::read_file(&path, Some(span))?.uri }));
        }
        let gap = if mentioned {
            format!("no passage on it has any of the words: {}", asked.join(", "))
        } else {
            "no file mentions it".to_owned()
        };
        items.insert(item, if quoted.is_empty() { json!({ "gap": gap }) } else { json!({ "passages": quoted }) });
    }
    Ok(json!({ "items": items }))
}

/// A file's paragraphs that touch the question. With `name`, only those that it or their heading names.
fn passages(path: &str, name: Option<&[String]>, stems: &BTreeSet<String>) -> Vec<Passage> {
    let mut text = String::new();
    let mut next = Some(1);
    while let Some(Ok(part)) =
        next.map(|first_line| read::read_file(path, Some(Span { first_line, last_line: u32::MAX })))
    {
        text += &part.text();
        next = part.truncated.then(|| text.lines().count() as u32 + 1);
        text.extend((!text.ends_with('\n')).then_some('\n'));
    }
    if text.contains('\0') {
        return Vec::new();
    }
    let lines: Vec<(&str, u32)> = text.trim_start_matches('\u{feff}').lines().zip(1..).collect();
    let title = lines
        .iter()
        .find(|(line, _)| !line.trim().is_empty())
        .filter(|(line, _)| line.len() < 100 && !line.trim_end().ends_with('.'))
        .map(|(line, _)| plain(line))
        .unwrap_or_default();
    let stands_alone = |line: &str| line.trim().is_empty() || line.starts_with(['#', '|']);
    let (mut found, mut heading) = (Vec::new(), Vec::new());
    for paragraph in
        lines.chunk_by(|one, other| !stands_alone(one.0) && !stands_alone(other.0) && !other.0.starts_with("- "))
    {
        for part in paragraph.chunks(MAX_PASSAGE_LINES) {
            let text = part.iter().map(|(line, _)| line.trim()).collect::<Vec<_>>().join(" ");
            let words = plain(&text);
            let is_title = part.len() == 1
                && words.len() <= 3
                && text.ends_with(char::is_alphabetic)
                && !text.contains([':', '|'])
                && part[0].1 < lines.len() as u32;
            if text.starts_with('#') || is_title {
                heading = words;
                continue;
            }
            let shared = |words: &[String]| {
                words.iter().map(|word| stem(word)).filter(|stem| stems.contains(stem)).collect::<BTreeSet<_>>().len()
            };
            let score = 3 * shared(&words) + 2 * shared(&heading) + usize::from(stems.is_empty());
            if score > 0
                && !words.is_empty()
                && name.is_none_or(|name| [&words, &heading, &title].iter().any(|words| mentions(words, name)))
            {
                let span = Span { first_line: part[0].1, last_line: part[part.len() - 1].1 };
                found.push(Passage { score, path: path.to_owned(), span, text: around_the_question(&text, stems) });
            }
        }
    }
    found
}

/// A long passage is cut down to the stretch where the question's words start.
fn around_the_question(text: &str, stems: &BTreeSet<String>) -> String {
    if text.chars().count() <= MAX_QUOTE_CHARS {
        return text.to_owned();
    }
    let sentences: Vec<_> = text.split_inclusive(". ").collect();
    let first = sentences
        .iter()
        .position(|sentence| plain(sentence).iter().any(|word| stems.contains(&stem(word))))
        .unwrap_or(0);
    let rest = sentences[first..].concat();
    let quote: String = rest.chars().take(MAX_QUOTE_CHARS).collect();
    format!("{}{quote}{}", if first > 0 { "… " } else { "" }, if quote.len() < rest.len() { " …" } else { "" })
}
