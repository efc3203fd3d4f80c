//! Finds the paths along which private files could leak: outside text reaches a role that sees private files, and
//! from there a role that can send data out.

use std::collections::{BTreeSet, VecDeque};

use remit_core::team::{Grant, Role, Team};
use remit_core::types::Tool;

/// One step on a path from outside text to a way out.
#[derive(Clone, Copy)]
enum Step<'a> {
    /// The current role sees private files with this tool.
    SeesFiles(Tool),
    /// The current role passes text to another, which becomes the current role.
    Passes { verb: &'static str, to: &'a str },
}

/// A path that the search has yet to extend.
struct Path<'a> {
    /// The name of the role at the end of the path.
    name: &'a str,
    role: &'a Role,
    has_seen_files: bool,
    steps: Vec<Step<'a>>,
}

/// One warning for each role that takes in outside text and has such a path. It describes the shortest path.
pub fn warnings(team: &Team) -> Vec<String> {
    let mut warnings = Vec::new();
    for (name, role) in &team.roles {
        if let Some(source) = outside_text_tool(&role.grant)
            && let Some((steps, way_out)) = shortest_leak(team, name, role)
        {
            warnings.push(describe(name, source.name(), &steps, way_out));
        }
    }
    warnings
}

/// The same, where the ticket is an issue's text. Every role is told the run's goal, so the shortest of all paths is given.
pub fn warnings_about_issues(team: &Team) -> Option<String> {
    let leaks = team.roles.iter().filter_map(|(name, role)| Some((name, shortest_leak(team, name, role)?)));
    let (name, (steps, way_out)) = leaks.min_by_key(|(_, (steps, _))| steps.len())?;
    Some(describe(name, "the issue", &steps, way_out))
}

/// Searches breadth first from one role. Returns the steps, and the tool with which the last role can send data out.
fn shortest_leak<'a>(team: &'a Team, name: &'a str, role: &'a Role) -> Option<(Vec<Step<'a>>, Tool)> {
    // A role can be visited twice: once before private files are seen, and once after.
    let mut visited = BTreeSet::new();
    let mut queue = VecDeque::from([Path { name, role, has_seen_files: false, steps: Vec::new() }]);
    while let Some(Path { name, role, mut has_seen_files, mut steps }) = queue.pop_front() {
        if !has_seen_files && let Some(tool) = private_files_tool(&role.grant) {
            has_seen_files = true;
            steps.push(Step::SeesFiles(tool));
        }
        if has_seen_files && let Some(tool) = way_out_tool(&role.grant) {
            return Some((steps, tool));
        }
        for (next_name, next_role) in &team.roles {
            if let Some(verb) = channel(team, (name, role), (next_name, next_role))
                && visited.insert((next_name, has_seen_files))
            {
                let mut steps = steps.clone();
                steps.push(Step::Passes { verb, to: next_name });
                queue.push_back(Path { name: next_name, role: next_role, has_seen_files, steps });
            }
        }
    }
    None
}

/// Writes a path as one sentence. A clause that follows the name of a new role starts with "which".
fn describe(start: &str, source: &str, steps: &[Step], way_out: Tool) -> String {
    let mut clauses = vec![format!("`{start}` takes in outside text ({source})")];
    let mut follows_new_role = false;
    for step in steps {
        let subject = if follows_new_role { "which " } else { "" };
        clauses.push(match step {
            Step::SeesFiles(tool) => format!("{subject}sees private files ({tool})"),
            Step::Passes { verb, to } => format!("{subject}{verb} `{to}`"),
        });
        follows_new_role = matches!(step, Step::Passes { .. });
    }
    let conjunction = if follows_new_role { "which" } else { "and" };
    clauses.push(format!("{conjunction} can send them out ({way_out})"));
    format!("outside text, private files and a way out meet: {}", clauses.join(", "))
}

/// A tool with which a role takes in text from outside.
fn outside_text_tool(grant: &Grant) -> Option<Tool> {
    [(Tool::Fetch, &grant.fetch), (Tool::Mcp, &grant.mcp)]
        .into_iter()
        .find(|(_, names)| !names.listed().is_empty())
        .map(|(tool, _)| tool)
}

/// A tool with which a role sees the repository's files.
fn private_files_tool(grant: &Grant) -> Option<Tool> {
    [Tool::Read, Tool::Exec, Tool::Agent, Tool::Eval].into_iter().find(|tool| grant.holds(*tool))
}

/// A tool with which a role can send data out. Those that fetch text count, as a URL or an argument can carry data.
fn way_out_tool(grant: &Grant) -> Option<Tool> {
    outside_text_tool(grant).or(grant.holds(Tool::Deploy).then_some(Tool::Deploy))
}

/// How text can get from one role to another, as the verb for the warning. `None` if it can't.
fn channel(team: &Team, (from_name, from): (&str, &Role), (to_name, to): (&str, &Role)) -> Option<&'static str> {
    let owns_a_decision = |role: &Role| team.decides.values().any(|owner| owner.as_ref() == Some(&role.job));
    let uses_files = private_files_tool(&to.grant).is_some() || to.grant.holds(Tool::Deploy);
    let channels = [
        (from.grant.delegate.allows(&to.job), "orders"),
        (to.grant.delegate.allows(&from.job), "reports to"),
        (from.grant.mail.allows(to_name) && to.grant.holds(Tool::Mail), "mails"),
        (to.grant.mail.allows(from_name) && from.grant.holds(Tool::Mail), "answers"),
        (from.grant.holds(Tool::Write) && uses_files, "writes files for"),
        (from.grant.holds(Tool::Escalate) && owns_a_decision(to), "asks"),
        (to.grant.holds(Tool::Escalate) && owns_a_decision(from), "rules for"),
        (to.grant.holds(Tool::Board), "shows its progress to"),
    ];
    channels.into_iter().find(|(is_open, _)| *is_open).map(|(_, verb)| verb)
}
