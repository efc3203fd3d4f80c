//! The top of the page: how the run ended, and what it made.

use anyhow::Result;
use remit_core::types::text;
use serde_json::Value;

use super::{Page, badge, escape, prose};
use crate::report::{elapsed, grouped, tested, work};

const MAX_DIFF_LINES: usize = 5000;
const MAX_ITEMS: usize = 2000;

impl Page<'_> {
    pub(super) fn outcome(&self) -> String {
        let (header, history) = (self.header, self.history);
        let (outcome, usage) = (history.outcome.as_ref(), history.usage());
        let mut facts = Vec::new();
        let names = |names: &[String]| {
            names
                .iter()
                .take(20)
                .map(|name| format!("<code>{}</code>", escape(name)))
                .chain((names.len() > 20).then(|| format!("and {} more", names.len() - 20)))
                .collect::<Vec<_>>()
                .join("<br>")
        };
        facts.extend(outcome.map(|outcome| ("Reason", prose(&outcome.reason.to_string()))));
        if let Some(published) = outcome.and_then(|outcome| outcome.published.as_ref()) {
            facts.push((
                "Branch",
                format!("<code>{}</code> at <code>{}</code>", escape(&published.branch), published.commit.short()),
            ));
            facts.extend(
                [
                    ("Turned green", &published.results.turned_green),
                    ("New tests", &published.results.added),
                    ("Still red", &published.results.excused),
                    ("Flaky", &published.results.flaky),
                ]
                .map(|(label, tests)| (label, names(tests))),
            );
        }
        if let Some(tested) = history.tested() {
            let lines = |lines: Vec<String>| lines.iter().map(|line| prose(line)).collect::<Vec<_>>().join("<br>");
            facts.splice(..0, tested.untested.iter().map(|untested| ("Warning", prose(&tested::warning(untested)))));
            facts.push(("Checks", lines(tested.checks.iter().map(tested::counts).collect())));
            facts.push((
                "Not opened",
                tested.unopened.as_deref().map_or_else(|| "can't be known on this machine".into(), names),
            ));
            facts.push(("Assumed", lines(tested.assumptions)));
        }
        facts.push((
            "Time",
            format!(
                "{} on the clock; {} of agents' time in {}",
                elapsed(history.now),
                elapsed(history.agent_time()),
                text::count(history.tasks.len(), "task")
            ),
        ));
        facts.extend((usage.tokens() > 0).then(|| {
            (
                "Tokens",
                grouped(usage.tokens()) + &usage.cost.map(|cost| format!(", costing {cost:.2}")).unwrap_or_default(),
            )
        }));
        facts.push(("Run", format!("<code>{}</code> of {}", header.info.run, prose(&header.team_name))));
        let facts: String = facts
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(label, value)| format!("<dt>{label}</dt><dd>{value}</dd>"))
            .collect();

        let goal = &header.info.goal;
        let title = text::clip(goal.lines().next().unwrap_or_default(), 160);
        let whole = if title == *goal {
            String::new()
        } else {
            format!("<details><summary>The whole goal</summary><pre>{}</pre></details>", escape(goal))
        };
        format!(
            "<header>{}<h1>{}</h1>{whole}<dl>{facts}</dl></header>",
            badge(&outcome.map_or("waiting".into(), |outcome| outcome.status.to_string())),
            prose(&title)
        )
    }

    pub(super) fn diff(&self) -> Result<String> {
        let so_far = work::so_far(self.header, self.history, self.workspace)?;
        let patch = String::from_utf8_lossy(&self.workspace.patch(so_far.before, so_far.after)?).into_owned();
        let (mut html, mut in_hunk) = (String::new(), false);
        for line in patch.lines().take(MAX_DIFF_LINES) {
            if let Some(paths) = line.strip_prefix("diff --git ") {
                let name = paths.rsplit_once(" b/").map_or(paths, |(_, name)| name);
                html += &format!(
                    "{}<details open class=\"file\"><summary>{}</summary><pre>",
                    if html.is_empty() { "" } else { "</pre></details>" },
                    escape(name)
                );
                in_hunk = false;
                continue;
            }
            in_hunk |= line.starts_with("@@");
            if in_hunk || !["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start)) {
                let class = [('+', "add"), ('-', "del"), (' ', "")]
                    .iter()
                    .find(|(mark, _)| line.starts_with(*mark))
                    .map_or("hunk", |(_, class)| class);
                html += &format!("<span class=\"{class}\">{}</span>", escape(&text::clip(line, 1000)));
            }
        }
        if html.is_empty() {
            return Ok(html);
        }
        let draft = so_far.draft.map(|task| {
            format!("<p class=\"dim\">This includes the draft of {}, which did not land.</p>", super::link(task))
        });
        let rest = patch
            .lines()
            .nth(MAX_DIFF_LINES)
            .map(|_| "<p class=\"dim\">The rest is left out; <code>remit diff</code> shows it all.</p>");
        Ok(format!("{}{html}</pre></details>{}", draft.unwrap_or_default(), rest.unwrap_or_default()))
    }

    pub(super) fn items(&self) -> String {
        let Some(items) = self.history.outcome.as_ref().and_then(|outcome| outcome.output["items"].as_object()) else {
            return String::new();
        };
        let plain = |value: &Value| prose(&value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let row = |(name, result): (&String, &Value)| {
            let list = |key: &str| result[key].as_array().into_iter().flatten();
            let cited = |part: &Value| self.all_evidence(&part["evidence"]);
            let mut parts = Vec::from_iter(result.get("gap").map(|gap| format!("{} {}", badge("gap"), plain(gap))));
            parts.extend(result.get("answer").map(|answer| format!("<div>{}</div>", plain(answer))));
            parts.extend(
                list("passages")
                    .map(|passage| format!("<blockquote>{}</blockquote>{}", plain(&passage["text"]), cited(passage))),
            );
            parts.extend(list("findings").map(|finding| {
                format!("<div>{}: <b>{}</b></div>{}", plain(&finding["key"]), plain(&finding["value"]), cited(finding))
            }));
            parts.extend(list("disputes").map(|dispute| {
                format!(
                    "<div>{} on {}: ruled <b>{}</b></div>",
                    badge("disputed"),
                    plain(&dispute["key"]),
                    plain(&dispute["ruling"]["choice"])
                )
            }));
            parts.extend(parts.is_empty().then(|| plain(result) + &self.all_evidence(result)));
            format!("<tr><th>{}</th><td>{}</td></tr>", escape(name), parts.concat())
        };
        let (gaps, found): (Vec<_>, Vec<_>) = items.iter().partition(|(_, result)| result.get("gap").is_some());
        let mut note =
            format!("{}; {}, shown first.", text::count(items.len(), "item"), text::count(gaps.len(), "gap"));
        note.extend(
            (items.len() > MAX_ITEMS).then_some(" Only 2,000 are here; <code>remit resume</code> prints them all."),
        );
        let rows: String = gaps.into_iter().chain(found).take(MAX_ITEMS).map(row).collect();
        format!("<p class=\"dim\">{note}</p><div class=\"scroll tall\"><table class=\"items\">{rows}</table></div>")
    }
}
