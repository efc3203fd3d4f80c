//! Following text from role to role: where outside text, private files and a way out meet along one path.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use remit_core::team::{Grant, Role, Team};
use remit_core::types::Tool;

fn outside_text(grant: &Grant) -> Option<Tool> {
    [(Tool::Fetch, &grant.fetch), (Tool::Mcp, &grant.mcp)]
        .into_iter()
        .find(|(_, names)| !names.listed().is_empty())
        .map(|(tool, _)| tool)
}

fn private_files(grant: &Grant) -> Option<Tool> {
    [Tool::Read, Tool::Exec, Tool::Eval].into_iter().find(|tool| grant.holds(*tool))
}

/// A URL or an argument carries data out as well as any body does.
fn way_out(grant: &Grant) -> Option<Tool> {
    outside_text(grant).or(grant.holds(Tool::Deploy).then_some(Tool::Deploy))
}

/// How text can get from one role to another.
fn channel(team: &Team, (from_name, from): (&str, &Role), (to_name, to): (&str, &Role)) -> Option<&'static str> {
    let rules = |role: &Role| team.decides.values().any(|owner| owner.as_ref() == Some(&role.job));
    let channels = [
        (from.grant.delegate.allows(&to.job), "orders"),
        (to.grant.delegate.allows(&from.job), "reports to"),
        (from.grant.mail.allows(to_name) && to.grant.holds(Tool::Mail), "mails"),
        (to.grant.mail.allows(from_name) && from.grant.holds(Tool::Mail), "answers"),
        (
            from.grant.holds(Tool::Write)
                && private_files(&to.grant).or(way_out(&to.grant).filter(|tool| *tool == Tool::Deploy)).is_some(),
            "writes files for",
        ),
        (from.grant.holds(Tool::Escalate) && rules(to), "asks"),
        (to.grant.holds(Tool::Escalate) && rules(from), "rules for"),
        (to.grant.holds(Tool::Board), "shows its progress to"),
    ];
    channels.into_iter().find(|(open, _)| *open).map(|(_, how)| how)
}

/// The shortest such path from each role that takes in outside text.
pub fn warnings(team: &Team) -> Vec<String> {
    let roles: BTreeMap<&str, &Role> = team.roles.iter().map(|(name, role)| (name.as_str(), role)).collect();
    let from = |start: &str, source: Tool| {
        let (mut seen, mut next) = (
            BTreeSet::new(),
            VecDeque::from([(start.to_owned(), false, format!("`{start}` takes in outside text ({source})"))]),
        );
        while let Some((name, mut has_files, mut told)) = next.pop_front() {
            let role = *roles.get(name.as_str())?;
            if let Some(tool) = private_files(&role.grant).filter(|_| !has_files) {
                (has_files, told) = (true, format!("{told}, sees private files ({tool})"));
            }
            if let Some(tool) = way_out(&role.grant).filter(|_| has_files) {
                return Some(format!(
                    "outside text, private files and a way out meet: {told}, and can send them out ({tool})"
                ));
            }
            for (other, other_role) in &roles {
                if let Some(how) =
                    channel(team, (&name, role), (other, other_role)).filter(|_| seen.insert((*other, has_files)))
                {
                    next.push_back((
                        (*other).to_owned(),
                        has_files,
                        format!("{told}, {how} `{other}`, which").replace("which,", "which"),
                    ));
                }
            }
        }
        None
    };
    let found = roles.iter().filter_map(|(name, role)| from(name, outside_text(&role.grant)?));
    found.map(|told| told.replace("which, and", "which").replace("which,", "which")).collect()
}
