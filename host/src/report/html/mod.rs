//! A run as one page that needs nothing else: no script, no font, no request.
//!
//! All text from outside goes through `escape`, and the page's own policy forbids scripts besides.

mod outcome;
mod sequence;
mod tasks;

use anyhow::Result;
use remit_core::journal::Header;
use remit_core::ledger::Verdict;
use remit_core::types::{Evidence, TaskId, json, text};
use remit_store::workspace::Workspace;
use serde_json::Value;

use super::{History, elapsed, grouped};

/// In any one table or list. The rest are counted.
const MAX_ROWS: usize = 200;
const EXCERPT_BYTES: usize = 3000;

pub struct Page<'a> {
    pub header: &'a Header,
    pub history: &'a History,
    pub workspace: &'a Workspace,
}

fn escape(text: &str) -> String {
    text::inert(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

/// Escaped, shortened, and with `this` set as code.
fn prose(text: &str) -> String {
    let escaped = escape(&text::head_and_tail(text, 6000));
    let parts: Vec<_> = escaped.split('`').collect();
    let part = |(index, part): (usize, &&str)| {
        if index % 2 == 1 { format!("<code>{part}</code>") } else { (*part).to_owned() }
    };
    if parts.len() % 2 == 0 { escaped.clone() } else { parts.iter().enumerate().map(part).collect() }
}

/// `word` is the host's own.
fn badge(word: &str) -> String {
    let tone = match word {
        "achieved" | "already done" | "approved" | "landed" => "good",
        "failed" | "impossible" | "rejected" | "refused" | "gap" => "bad",
        _ => "plain",
    };
    format!("<span class=\"badge {tone}\">{word}</span>")
}

fn link(task: TaskId) -> String {
    format!("<a href=\"#{task}\">{task}</a>")
}

/// Cells are HTML already. With no rows, there is no table.
fn grid(heads: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut rows = rows.into_iter();
    let body: String =
        rows.by_ref().take(MAX_ROWS).map(|cells| format!("<tr><td>{}</td></tr>", cells.join("</td><td>"))).collect();
    let more = match rows.count() {
        0 => String::new(),
        more => format!("<p class=\"dim\">And {} more, which <code>remit log</code> shows.</p>", grouped(more as u64)),
    };
    if body.is_empty() {
        body
    } else {
        format!("<div class=\"scroll\"><table><tr><th>{}</th></tr>{body}</table></div>{more}", heads.join("</th><th>"))
    }
}

impl Page<'_> {
    pub fn render(&self) -> Result<String> {
        let sections = [
            ("questions", "Questions", self.questions()),
            ("items", "Items", self.items()),
            ("diff", "Diff", self.diff()?),
            ("tasks", "Tasks", self.tasks()),
            ("verdicts", "Verdicts", self.verdicts()),
            ("gate", "Gate", self.gate()),
            ("envelopes", "Hand-offs and envelopes", self.sequence()),
            ("denials", "Denials", self.denials()),
            ("roles", "Roles and cost", self.roles()),
        ];
        let shown = || sections.iter().filter(|(_, _, body)| !body.is_empty());
        let nav: String = shown().map(|(id, title, _)| format!("<a href=\"#{id}\">{title}</a>")).collect();
        let body: String = shown()
            .map(|(id, title, body)| format!("<section id=\"{id}\"><h2>{title}</h2>{body}</section>\n"))
            .collect();
        Ok(format!(
            "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
             <title>{} · Remit</title><style>{}</style></head>\n<body><main>{}<nav>{nav}</nav>\n{body}</main></body></html>\n",
            escape(&text::line(&self.header.info.goal, 80)),
            include_str!("page.css"),
            self.outcome(),
        ))
    }

    /// A piece of evidence that opens in place.
    fn evidence(&self, uri: &str) -> String {
        let Ok(evidence) = self.header.info.secret.open(uri) else { return String::new() };
        let content = self.workspace.evidence(&evidence).map_or_else(
            |error| format!("{error:#}"),
            |whole| String::from_utf8_lossy(&evidence.cut(&whole)).replace("\r\n", "\n"),
        );
        format!(
            "<details class=\"evidence\"><summary>{}</summary><pre>{}</pre></details>",
            escape(&evidence.place()),
            escape(&text::head_and_tail(&content, EXCERPT_BYTES))
        )
    }

    fn all_evidence(&self, value: &Value) -> String {
        let mut uris: Vec<_> =
            json::strings(value).into_iter().filter(|text| text.starts_with(Evidence::SCHEME)).collect();
        uris.dedup();
        uris.into_iter().take(8).map(|uri| self.evidence(uri)).collect()
    }

    fn questions(&self) -> String {
        grid(
            &["", "Question", "Ruling"],
            self.history.disputes.iter().map(|dispute| {
                let ruled = match &dispute.ruling {
                    Some(ruling) => format!(
                        "<b>{}</b> by {}. {}",
                        escape(ruling.choice.as_deref().unwrap_or_default()),
                        escape(&ruling.by),
                        prose(&ruling.reason)
                    ),
                    None => badge(if dispute.withdrawn { "withdrawn" } else { "open" }),
                };
                vec![
                    escape(&dispute.question.id),
                    prose(&dispute.question.text) + &self.all_evidence(&json::value(&dispute.question.evidence)),
                    ruled,
                ]
            }),
        )
    }

    fn verdicts(&self) -> String {
        grid(
            &["On", "Verdict", "By", "Why"],
            self.history.reviews.iter().map(|review| {
                let (word, why) = match &review.verdict {
                    Verdict::Approved { reason } => ("approved", prose(reason)),
                    Verdict::Rejected { failing_check, what_would_settle_it, .. } => (
                        "rejected",
                        format!(
                            "{}<div class=\"dim\">To settle it: {}</div>",
                            prose(failing_check),
                            prose(what_would_settle_it)
                        ),
                    ),
                };
                vec![
                    link(review.subject),
                    badge(word),
                    format!("{} <code>{}</code>", escape(&review.role), review.digest.short()),
                    why,
                ]
            }),
        )
    }

    fn gate(&self) -> String {
        let refused = self.history.refused.iter().map(|(task, refused)| {
            let output = refused.detail.output.as_deref().map(|output| {
                format!("<details class=\"evidence\"><summary>output</summary><pre>{}</pre></details>", escape(output))
            });
            (
                *task,
                vec![link(*task), badge("refused"), prose(&refused.reason.to_string()) + &output.unwrap_or_default()],
            )
        });
        let landed = self.history.landed.iter().filter_map(|landed| {
            let checks = landed.checks.iter().flatten().map(|(name, check)| {
                format!(
                    "<code>{}</code>: {} pass, {} turned green, {} new, {} still red. ",
                    escape(name),
                    check.passed,
                    check.turned_green.len(),
                    check.added.len(),
                    check.still_red.len()
                )
            });
            let allowed = landed.consent.as_ref().map(|by| format!("Allowed by {}.", escape(by))).unwrap_or_default();
            Some((landed.task?, vec![link(landed.task?), badge("landed"), checks.collect::<String>() + &allowed]))
        });
        let mut rows: Vec<_> = refused.chain(landed).collect();
        rows.sort_by_key(|(task, _)| *task);
        grid(&["Change", "Result", "Checks"], rows.into_iter().map(|(_, row)| row))
    }

    fn denials(&self) -> String {
        grid(
            &["Task", "Call", "Why"],
            self.history.denials.iter().map(|denial| {
                vec![
                    link(denial.agent.task),
                    format!("<code>{}</code>", escape(&denial.call)),
                    prose(&denial.refusal.message),
                ]
            }),
        )
    }

    fn roles(&self) -> String {
        let (history, usage) = (self.history, self.history.usage_by_role());
        grid(
            &["Role", "Component", "Attempts", "Time", "Tokens in", "Cached", "Tokens out", "Cost"],
            self.header.info.digests.iter().map(|(role, first)| {
                let attempts: Vec<_> = history
                    .tasks
                    .iter()
                    .flat_map(|task| &task.attempts)
                    .filter(|attempt| attempt.role == *role)
                    .collect();
                let digests: std::collections::BTreeSet<_> = attempts
                    .iter()
                    .map(|attempt| attempt.digest)
                    .chain([*first])
                    .map(|digest| digest.short())
                    .collect();
                let time = attempts
                    .iter()
                    .map(|attempt| attempt.ended.unwrap_or(history.now).saturating_sub(attempt.started))
                    .sum();
                let used = usage.get(role.as_str()).copied().unwrap_or_default();
                let mut cells = vec![
                    escape(role),
                    format!("<code>{}</code>", Vec::from_iter(digests).join(" ")),
                    grouped(attempts.len() as u64),
                    elapsed(time),
                ];
                cells.extend([used.input_tokens, used.cached_tokens, used.output_tokens].map(grouped));
                cells.push(used.cost.map_or("–".into(), |cost| format!("{cost:.4}")));
                cells
            }),
        )
    }
}
