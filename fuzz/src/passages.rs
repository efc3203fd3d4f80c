//! How a survey divides a text, and quotes it.

use std::convert::Infallible;
use std::sync::Arc;

use remit_core::survey::{Document, FileEntries, Index, ItemNames, Unit, find_quotes, lines_of_quote};

use crate::{Target, lossy, parts};

pub const TARGET: Target = Target { name: "passages", parsers: &[("text", text), ("question", question)] };

fn text(bytes: &[u8]) -> Option<()> {
    let quotes = check_quotes(bytes, &["Acme", "Acme records"], &[("Acme", "records"), ("Bolt", "")]);
    (quotes > 0).then_some(())
}

/// The parts are an item's name, a question about it, and a text.
fn question(bytes: &[u8]) -> Option<()> {
    let [name, question, text] = parts(bytes);
    let name = lossy(name);
    (check_quotes(text, &[&name], &[(&name, &lossy(question))]) > 0).then_some(())
}

/// Whatever the host offers as a quote must pass its own check. Returns how many it offered.
pub fn check_quotes(text: &[u8], items: &[&str], questions: &[(&str, &str)]) -> usize {
    let document = Arc::new(Document::new(lossy(text).into_owned(), Some(Unit::Page)));
    let items = ItemNames::new(&remit_core::types::text::strings(items));
    let mut index = Index::default();
    for path in ["bolt.txt", "bolt.csv"] {
        index.add(path, FileEntries::new(path, &document.text, &items));
    }
    index.finish();
    let mut quotes = 0;
    for question in questions {
        let read = |_| Ok::<_, Infallible>(document.clone());
        let Ok(ranking) = find_quotes((&index, &items), *question, 100, |_| true, read);
        for quote in &ranking.quotes {
            document.place_of(quote.lines);
            for words in [&quote.text, &quote.sentence] {
                let lines = lines_of_quote(words, document.text_of(quote.lines));
                assert!(lines.is_some(), "{words:?} in {:?}", document.text);
            }
        }
        quotes += ranking.quotes.len();
    }
    quotes
}
