//! Checks that each quote in a survey's results is in the source that it cites (guarantee 7).

use std::num::NonZeroUsize;

use anyhow::Result;
use lru::LruCache;
use remit_core::survey::{Document, QuoteFinder, lines_of_quote, unquoted};
use remit_core::types::{Evidence, EvidenceSource, ObjectId, Refusal, RunSecret, ToolError, json, text};
use remit_store::workspace::Workspace;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::call_log::MatchBy;
use super::context::AgentContext;

const CALL: &str = "task.check-quotes";
/// Evidence that cites more lines than this is narrowed to those of its quote.
const MAX_CITED_LINES: u32 = 20;
/// Cited lines of up to this size are searched by themselves, and larger ones as part of their whole source.
const SMALL_BYTES: usize = 16 << 10;
const MARGIN_BYTES: usize = 100;
/// How much of the lines that show a value becomes its quote.
const MAX_QUOTE_LENGTH: usize = 2000;
const KEPT_SOURCES: NonZeroUsize = NonZeroUsize::new(4).unwrap();

/// A passage or a finding that says some words are in a source.
struct Claim {
    item: String,
    /// `passages` or `findings`, and its place in that list.
    at: (&'static str, usize),
    evidence: Option<String>,
    words: String,
    /// Whether it is a finding with no quote, so that `words` is its value.
    is_bare_value: bool,
    /// Whether its evidence is of a source that the role may not read.
    is_hidden: bool,
}

/// A value that the host sets in a passage or a finding: narrower evidence, or a quote for a value that had none.
#[derive(Serialize, Deserialize)]
struct Amendment {
    item: String,
    at: (String, usize),
    key: String,
    value: String,
}

impl AgentContext {
    /// Checks an output that is being delivered, and amends it.
    pub(super) async fn with_checked_quotes(&self, mut output: Value) -> wasmtime::Result<Result<Value, ToolError>> {
        Ok(self.check(self.claims(&output)).await?.map(|amendments| {
            for Amendment { item, at: (list, index), key, value } in amendments {
                let entry =
                    output.get_mut("items").and_then(|items| items.get_mut(item)?.get_mut(list)?.get_mut(index));
                if let Some(Value::Object(entry)) = entry {
                    entry.insert(key, value.into());
                }
            }
            output
        }))
    }

    /// Checks an output that is only being tried. Quotes from a source that the role may not read are left for the
    /// delivery, or else it could guess at that source's words for as long as it liked.
    pub(super) async fn try_quotes(&self, output: &Value) -> wasmtime::Result<Result<(), ToolError>> {
        let mut claims = self.claims(output);
        claims.retain(|claim| !claim.is_hidden);
        Ok(self.check(claims).await?.map(drop))
    }

    fn claims(&self, output: &Value) -> Vec<Claim> {
        let has_fields = !self.assignment.brief.context.task.fields.is_empty();
        let is_hidden = |uri: &String| {
            self.run.secret().verify(uri).is_ok_and(|evidence| !self.may_open(&evidence).unwrap_or_default())
        };
        let mut claims = Vec::new();
        let results = output["items"].as_object().filter(|_| self.run.header.survey.is_some());
        for (item, result) in results.into_iter().flatten() {
            for (list, key) in [("passages", "text"), ("findings", "quote")] {
                for (index, entry) in result[list].as_array().into_iter().flatten().enumerate() {
                    let quote = entry[key].as_str().filter(|quote| !quote.trim().is_empty());
                    let is_bare_value = quote.is_none() && list == "findings" && has_fields;
                    let Some(words) = quote.map(str::to_owned).or(is_bare_value.then(|| unquoted(&entry["value"])))
                    else {
                        continue;
                    };
                    let evidence = entry["evidence"].as_str().map(str::to_owned);
                    let is_hidden = evidence.as_ref().is_some_and(is_hidden);
                    claims.push(Claim {
                        item: item.clone(),
                        at: (list, index),
                        evidence,
                        words,
                        is_bare_value,
                        is_hidden,
                    });
                }
            }
        }
        claims
    }

    async fn check(&self, claims: Vec<Claim>) -> wasmtime::Result<Result<Vec<Amendment>, ToolError>> {
        if claims.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let secret = *self.run.secret();
        let check_all = move |workspace: &Workspace| {
            let mut checker = QuoteChecker { workspace, secret, sources: LruCache::new(KEPT_SOURCES) };
            let mut amendments = Vec::new();
            for claim in claims {
                amendments.extend(checker.check(claim)?);
            }
            Ok(amendments)
        };
        self.call_matching(MatchBy::Name, CALL, "", (), self.workspace().search_in_turn(check_all)).await
    }
}

struct CitedSource {
    document: Document,
    /// It is made for the first quote that is not in a few cited lines.
    finder: Option<QuoteFinder>,
}

struct QuoteChecker<'a> {
    workspace: &'a Workspace,
    secret: RunSecret,
    sources: LruCache<ObjectId, CitedSource>,
}

impl QuoteChecker<'_> {
    fn check(
        &mut self,
        Claim { item, at, evidence, words, is_bare_value, is_hidden }: Claim,
    ) -> Result<Vec<Amendment>> {
        let Some(uri) = evidence else { return Err(Refusal::QuoteWithoutEvidence { item }.into()) };
        let evidence = self.secret.verify(&uri)?;
        // The quote that the host would add is text from the source.
        if is_bare_value && is_hidden {
            return Err(Refusal::QuoteNeeded { item, value: words, place: evidence.location() }.into());
        }
        let workspace = self.workspace;
        let source = self.sources.try_get_or_insert_mut(evidence.object, || CitedSource::open(workspace, &evidence))?;
        let (first, last) = evidence.lines.unwrap_or((1, u32::MAX));
        let is_cited = |found: &(u32, u32)| found.0 >= first && found.1 <= last;
        // A value such as `7` is almost anywhere, so it shows nothing unless it is in the very lines that were cited.
        let found = match source.find(&words, (first, last)) {
            Some(found) if is_cited(&found) || !is_bare_value => found,
            _ if is_bare_value => {
                return Err(Refusal::QuoteNeeded { item, value: words, place: evidence.location() }.into());
            }
            _ => return Err(Refusal::QuoteNotInSource { item, quote: words, place: evidence.location() }.into()),
        };

        let amend = |key: &str, value| Amendment {
            item: item.clone(),
            at: (at.0.to_owned(), at.1),
            key: key.to_owned(),
            value,
        };
        let mut amendments = Vec::new();
        if is_bare_value {
            let lines: Vec<_> = source.document.text_of(found).split_whitespace().collect();
            amendments.push(amend("quote", text::clip(&lines.join(" "), MAX_QUOTE_LENGTH)));
        }
        if evidence.lines.is_some() && (!is_cited(&found) || last - first >= MAX_CITED_LINES) {
            let mut narrowed = Evidence { lines: Some(found), ..evidence };
            if let EvidenceSource::Document { place, .. } = &mut narrowed.source {
                *place = source.document.place_of(found).unwrap_or(*place);
            }
            amendments.push(amend("evidence", self.secret.sign(&narrowed)));
        }
        Ok(amendments)
    }
}

impl CitedSource {
    fn open(workspace: &Workspace, evidence: &Evidence) -> Result<Self> {
        let mut text = String::from_utf8_lossy(&workspace.evidence(evidence)?).into_owned();
        let mut unit = None;
        match &evidence.source {
            EvidenceSource::Document { place, .. } => unit = Some(place.unit),
            // A tool's result is kept as JSON, whose escapes a model never saw.
            EvidenceSource::Mcp(_) if evidence.lines.is_none() => {
                if let Ok(result) = json::parse("the result", &text) {
                    text = json::strings(&result).join("\n");
                }
            }
            _ => {}
        }
        Ok(Self { document: Document::new(text, unit), finder: None })
    }

    /// The lines that have these words, among the cited ones if they do.
    fn find(&mut self, words: &str, cited: (u32, u32)) -> Option<(u32, u32)> {
        let lines = self.document.text_of(cited);
        // In a very long line, a quote that was copied exactly is checked where it is.
        let exact = words.trim_matches(['…', ' ']);
        let nearby = match lines.len() {
            ..=SMALL_BYTES => Some(0..lines.len()),
            _ => memchr::memmem::find(lines.as_bytes(), exact.as_bytes()).map(|at| {
                lines.floor_char_boundary(at.saturating_sub(MARGIN_BYTES))
                    ..lines.ceil_char_boundary(at + exact.len() + MARGIN_BYTES)
            }),
        };
        if let Some(nearby) = nearby
            && let Some((first, last)) = lines_of_quote(words, &lines[nearby.clone()])
        {
            let lines_before =
                cited.0 - 1 + memchr::memchr_iter(b'\n', &lines.as_bytes()[..nearby.start]).count() as u32;
            return Some((lines_before + first, lines_before + last));
        }
        self.finder.get_or_insert_with(|| QuoteFinder::new(&self.document.text)).find(words, cited.0)
    }
}
