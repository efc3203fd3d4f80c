//! The top of the page: the goal, how the run ended, and the main facts about it.

use maud::{Markup, html};
use remit_core::types::{ObjectId, text};

use super::Page;
use super::widgets::{Tone, badge, code, lines, names, plain, prose};
use crate::{cost, elapsed, grouped, tested};

impl Page<'_> {
    pub(super) fn status(&self) -> Markup {
        match &self.history.outcome {
            Some(outcome) if self.header.reviewed.is_some() => {
                badge(outcome.status.into(), if outcome.status.is_success() { "passed" } else { "not passed" })
            }
            Some(outcome) => badge(outcome.status.into(), &outcome.status.to_string()),
            None => badge(Tone::Plain, "waiting"),
        }
    }

    pub fn facts(&self) -> Markup {
        html! { dl { @for (label, value) in self.labelled_facts() { dt { (label) } dd { (value) } } } }
    }

    /// The label and the value of each fact that has a value.
    fn labelled_facts(&self) -> Vec<(&'static str, Markup)> {
        let history = self.history;
        let verification = history.tested(self.header);
        let mut facts = Vec::new();
        if let Some(untested) = verification.as_ref().and_then(|verification| verification.untested.as_ref()) {
            facts.push(("Warning", prose(&tested::warning(untested))));
        }
        if let Some(branch) = &self.header.reviewed {
            let base = at(&branch.base_name, self.header.info.base);
            facts.push(("Review of", html! { (at(&branch.name, branch.commit)) ", against " (base) }));
        }
        if let Some(outcome) = &history.outcome {
            facts.push(("Reason", prose(&outcome.reason.to_string())));
            if outcome.published.is_none() && outcome.status.is_success() && self.header.order.items.is_empty() {
                let output = crate::summary::output_lines(&outcome.output);
                facts.push(("Output", lines(output.iter().map(|line| plain(line)))));
            }
            if let Some(published) = &outcome.published {
                facts.extend([
                    (
                        "Branch",
                        lines(
                            self.header.reviewed.is_none().then(|| at(&published.branch, published.commit)).into_iter(),
                        ),
                    ),
                    ("Signed by", lines(published.signed_by.iter().map(|key| code(key)))),
                    ("Turned green", names(&published.results.turned_green)),
                    ("New tests", names(&published.results.added)),
                    ("Removed tests", names(&published.results.removed)),
                    ("Still red", names(&published.results.excused)),
                    ("Flaky", names(&published.results.flaky)),
                ]);
            }
        }
        let consents = history.consents_used().into_iter().map(|(matter, by)| prose(&format!("{by}, for {matter}")));
        facts.push(("Approved by", lines(history.people_who_approved().into_iter().map(plain))));
        facts.push(("Allowed by", lines(consents)));
        facts.push(("Told", lines(history.told.iter().map(|told| prose(told)))));
        if let Some(verification) = &verification {
            let checks = verification.checks.iter().map(|check| prose(&tested::counts(check)));
            let unopened = verification.unopened.as_deref().map_or_else(|| plain(tested::UNOPENED_UNKNOWN), names);
            let assumptions = verification.assumptions.iter().map(|assumption| prose(assumption));
            let label =
                if history.landed.is_empty() && history.outcome.is_none() { "Checks on the base" } else { "Checks" };
            facts.extend([(label, lines(checks)), ("Not opened", unopened), ("Assumed", lines(assumptions))]);
        }
        let time = html! {
            (elapsed(history.now)) " on the clock; "
            (elapsed(history.agent_time())) " of agents' time in " (text::count(history.tasks.len(), "task"))
        };
        let agents = crate::summary::outside_agents(self.header, history);
        facts.push(("Agent", lines(agents.iter().map(|line| plain(line)))));
        facts.push(("Time", time));
        let usage = history.usage();
        if usage.tokens() > 0 {
            let tokens = html! {
                (grouped(usage.tokens()))
                @if let Some(cost) = usage.cost { ", costing " (cost::amount(cost)) }
            };
            facts.push(("Tokens", tokens));
        }
        facts.push(("Cost", lines(cost::lines(self.header, history).iter().map(|line| plain(line)))));
        facts.push(("Policy", lines(self.header.policies.iter().map(|policy| code(&policy.name)))));
        facts.push(("Run", html! { (code(self.header.info.run.as_str())) " of " (prose(&self.header.team_name)) }));
        facts.retain(|(_, value)| !value.0.is_empty());
        facts
    }
}

fn at(branch: &str, commit: ObjectId) -> Markup {
    let name = branch.strip_prefix("refs/remotes/").unwrap_or(branch);
    html! { @if name != commit.to_string() { (code(name)) " at " } (code(&commit.short())) }
}
