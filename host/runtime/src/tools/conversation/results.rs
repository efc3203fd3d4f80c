//! Puts what the tools return into words for a model.

use remit_core::types::text::{self, head_and_tail};
use remit_store::workspace::{MAX_FILE_BYTES, MAX_LINE_BYTES};
use serde_json::Value;

use super::Citations;
use super::fields::{Fields, from_host};
use crate::tools::bindings::wit::read::{
    Commit, Commits, Document, Excerpt, Passage, Passages, Quotes, UnreadList, UnreadSource,
};
use crate::tools::bindings::wit::types::CommandOutput;
use crate::tools::bindings::wit::{eval, fetch, mail, mcp};
use crate::tools::history::MAX_PATHS;

const MAX_EXCERPT_BYTES: usize = 30_000;
const MAX_HITS: usize = 100;
const MAX_UNREAD: usize = 30;

/// Numbers an excerpt's lines, and says where to continue if there are more.
pub fn excerpt(excerpt: &Excerpt, citations: &mut Citations) -> String {
    let Excerpt { path, first_line, total_lines, bytes, uri, .. } = excerpt;
    let name = path.as_deref().unwrap_or("output");
    if bytes.contains(&0) {
        return format!("{name} is not text");
    }
    let mut shown = String::new();
    let mut last = first_line.saturating_sub(1);
    for line in String::from_utf8_lossy(bytes).lines() {
        if shown.len() > MAX_EXCERPT_BYTES {
            break;
        }
        last += 1;
        shown += &format!("{last}\t{}\n", head_and_tail(line, 2000));
    }
    let more = if last < *total_lines { format!("[more follows: first_line {}]", last + 1) } else { String::new() };
    format!("[{}] {name}, lines {first_line}-{last} of {total_lines}\n{shown}{more}", citations.cite(uri))
}

/// Like [`excerpt`], with what could not be read.
pub fn document(document: &Document, citations: &mut Citations) -> String {
    let mut text = excerpt(&document.excerpt, citations).replace('\u{c}', "");
    if let Some(unread) = &document.unread {
        text += &format!("\n[not read whole: {}]", describe_unread(unread));
    }
    text
}

fn describe_unread(UnreadSource { path, cause, detail }: &UnreadSource) -> String {
    format!("{path} ({cause}: {detail})")
}

pub fn unread(list: &UnreadList) -> String {
    let mut text: String =
        list.sources.iter().take(MAX_UNREAD).map(|unread| format!("- {}\n", describe_unread(unread))).collect();
    if list.count as usize > MAX_UNREAD {
        text += &format!("- and {} more", list.count as usize - MAX_UNREAD);
    }
    text
}

pub fn quotes(found: &Quotes, citations: &mut Citations) -> String {
    if found.quotes.is_empty() {
        return if found.is_mentioned {
            "no passage about it has those words"
        } else {
            "nothing that was read has that name"
        }
        .to_owned();
    }
    found
        .quotes
        .iter()
        .map(|quote| format!("[{}] {}: {}\n", citations.cite(&quote.uri), quote.path, quote.text))
        .collect()
}

pub fn passages(found: &Passages, citations: &mut Citations) -> String {
    let hits: String = found.passages.iter().take(MAX_HITS).map(|found| passage(found, citations)).collect();
    match found.passages.len() {
        // The host gives many more hits than this, so only a file that is too large can have cut the list short.
        0..=MAX_HITS if found.truncated => {
            let limit = text::size(MAX_FILE_BYTES as u64);
            format!("{hits}[more lines may match in a file of over {limit}, which can't be read]")
        }
        0 => "no line matches".to_owned(),
        1..=MAX_HITS => hits,
        _ => hits + "[more lines match; narrow the search]",
    }
}

/// A hit and the lines around it, as `grep` prints them.
fn passage(Passage { hit, before, after }: &Passage, citations: &mut Citations) -> String {
    let first = hit.line.saturating_sub(before.len() as u32);
    let mark = |text: &str| if text.len() < MAX_LINE_BYTES { "" } else { " [the line may be longer]" };
    let around = |(line, text): (u32, &String)| format!("{}-{line}-{text}{}\n", hit.path, mark(text));
    let has_context = !(before.is_empty() && after.is_empty());
    let matched = if has_context { &hit.text } else { hit.text.trim() };
    let mut text: String = (first..).zip(before).map(around).collect();
    text += &format!("[{}] {}:{}: {matched}{}\n", citations.cite(&hit.uri), hit.path, hit.line, mark(&hit.text));
    text.extend((hit.line + 1..).zip(after).map(around));
    if has_context { text + "--\n" } else { text }
}

pub fn commits(page: Commits) -> String {
    let describe = |Commit { id, author, date, message, paths }: &Commit| {
        let title = message.lines().next().unwrap_or_default();
        let note = if paths.len() < MAX_PATHS {
            String::new()
        } else {
            format!(" [only the first {MAX_PATHS} paths are listed; `show_commit` has all]")
        };
        format!("{id} {date} {author}\n  {title}\n  {}{note}\n", paths.join(", "))
    };
    let more = if page.truncated { "[there are older commits]" } else { "[there are no more]" };
    page.commits.iter().map(describe).collect::<String>() + more
}

/// Describes how a command ended, which tests failed, and what it printed.
pub fn command_output(output: &CommandOutput, citations: &mut Citations) -> String {
    let ending = match output.exit_code {
        Some(code) => format!("exited with {code}"),
        None if output.timed_out => "timed out".to_owned(),
        None => "was killed".to_owned(),
    };
    let tests = from_host(&output.tests);
    let failed = [tests.texts("failed"), tests.texts("broken")].concat();
    let test_summary = if tests["reported"] == true {
        format!("; {} passed, {} failed {}", tests["passed"], failed.len(), failed[..failed.len().min(20)].join(", "))
    } else {
        String::new()
    };
    format!("[{}] It {ending}{test_summary}\n{}", citations.cite(&output.uri), head_and_tail(&output.text, 12_000))
}

pub fn checks(checks: &[eval::Check], citations: &mut Citations) -> String {
    let describe = |check: &eval::Check| {
        format!("{}: {}\n{}\n", check.name, check.detail, command_output(&check.output, citations))
    };
    checks.iter().map(describe).collect()
}

pub fn page(page: &fetch::Page, citations: &mut Citations) -> String {
    let body = String::from_utf8_lossy(&page.body);
    format!("[{}] HTTP {}, {}\n{body}", citations.cite(&page.uri), page.status, page.media_type)
}

/// A part that isn't text, such as an image, is shown only by its type.
pub fn mcp_answer(answer: &mcp::Answer, citations: &mut Citations) -> String {
    let describe = |part: &Value| part.optional_string("text").unwrap_or_else(|| format!("[{}]", part.text("type")));
    let parts: Vec<_> = from_host(&answer.content).as_array().into_iter().flatten().map(describe).collect();
    format!("[{}] {}", citations.cite(&answer.uri), parts.join("\n"))
}

pub fn envelope(envelope: &mail::Envelope, citations: &mut Citations) -> String {
    let mail::Envelope { id, sender, kind, topic, payload, reply_to, .. } = envelope;
    let answers = reply_to.as_ref().map(|id| format!(" answering=\"{id}\"")).unwrap_or_default();
    let payload = head_and_tail(&citations.shorten(&from_host(payload)).to_string(), 4000);
    let kind = match kind {
        mail::Kind::Request => "request",
        mail::Kind::Response => "response",
        mail::Kind::Broadcast => "broadcast",
        mail::Kind::Unanswered => "unanswered",
        mail::Kind::Notice => "notice",
    };
    format!("\n\n<mail id=\"{id}\" from=\"{sender}\" kind=\"{kind}\" topic=\"{topic}\"{answers}>\n{payload}\n</mail>")
}
