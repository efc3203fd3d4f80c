//! Joins the text of a PDF's pages. A sentence that runs on to the next page stays in one paragraph, so the footer and the
//! header that come between its halves are moved out of its way, each within its own page.

use std::collections::HashMap;

use super::layout::ends_sentence;

const NEW_PAGE: char = '\u{c}';
/// How many paragraphs at each end of a page may be its header or its footer.
const MAX_MARGIN_PARAGRAPHS: usize = 3;
const MAX_MARGIN_BYTES: usize = 200;
/// A shorter last paragraph with no full stop is more likely to be a label.
const MIN_RUN_ON_BYTES: usize = 30;

struct Page<'a> {
    before: Vec<&'a str>,
    body: Vec<&'a str>,
    after: Vec<&'a str>,
}

/// What is left of a header or a footer that is the same on every page.
fn without_numbers(paragraph: &str) -> String {
    paragraph.chars().filter(|c| c.is_alphabetic()).collect()
}

fn divide<'a>(texts: &'a [String]) -> Vec<Page<'a>> {
    let paragraphs_of = |text: &'a String| text.trim_end().split_terminator("\n\n").collect::<Vec<_>>();
    let pages: Vec<_> = texts.iter().map(paragraphs_of).collect();
    let mut counts = HashMap::new();
    for page in &pages {
        let is_at_an_end =
            |index: &usize| *index < MAX_MARGIN_PARAGRAPHS || index + MAX_MARGIN_PARAGRAPHS >= page.len();
        for index in (0..page.len()).filter(is_at_an_end) {
            *counts.entry(without_numbers(page[index])).or_insert(0) += 1;
        }
    }
    let is_margin = |paragraph: &&&str| {
        let words = without_numbers(paragraph);
        paragraph.len() <= MAX_MARGIN_BYTES
            && !ends_sentence(paragraph)
            && (words.is_empty() || counts.get(&words) > Some(&1))
    };
    let divide_page = |mut before: Vec<&'a str>| {
        let mut body = before.split_off(before.iter().take(MAX_MARGIN_PARAGRAPHS).take_while(is_margin).count());
        let after =
            body.split_off(body.len() - body.iter().rev().take(MAX_MARGIN_PARAGRAPHS).take_while(is_margin).count());
        Page { before, body, after }
    };
    pages.into_iter().map(divide_page).collect()
}

fn runs_on(page: &Page, next: &Page) -> bool {
    let (Some(last), Some(first)) = (page.body.last(), next.body.first()) else { return false };
    last.len() > MIN_RUN_ON_BYTES
        && !ends_sentence(last)
        && [last, first].iter().all(|text| !text.starts_with(['#', '|']))
}

pub fn join(texts: &[String]) -> String {
    let pages = divide(texts);
    let mut text = String::new();
    let mut is_continued = false;
    for (index, page) in pages.iter().enumerate() {
        if index > 0 {
            text += if is_continued { "\n" } else { "\n\n" };
            text.push(NEW_PAGE);
        }
        let Page { before, body, after } = page;
        let (opening, rest) = body.split_at(usize::from(is_continued));
        is_continued = pages.get(index + 1).is_some_and(|next| runs_on(page, next))
            && (!rest.is_empty() || (before.is_empty() && after.is_empty()));
        let (middle, closing) = rest.split_at(rest.len().saturating_sub(usize::from(is_continued)));
        text += &[opening, before, middle, after, closing].concat().join("\n\n");
    }
    text + "\n"
}
