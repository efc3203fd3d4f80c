//! `planner`: a lead that uses a model to split a ticket into parts by path. The parts are coded in parallel, and the
//! model plans again if one fails.
//!
//! `revisions` in its `config` limits how often one change is sent back. The default is 3.

use remit_sdk::{
    Brief, Conversation, Failure, Fields, Order, Role, Settled, Shepherd, Step, Tool, Value, delegate, json, parse,
    report_of, toolkit,
};

const CODE: &str = "code";

struct Planner;
remit_sdk::export!(Planner);

impl Role for Planner {
    fn work(brief: &Brief) -> Result<Value, Failure> {
        let conversation =
            Conversation::new(brief, include_str!("../prompt.md")).with(toolkit::read()).with(toolkit::extras());
        if brief.is_ruling() {
            return conversation.run();
        }
        let research = delegate::assign(&Order::new("research", &brief.goal))?;
        let finding = parse(&report_of(&research)?.output);
        let about = "Have parts coded, reviewed and landed, and wait for how each ended.";
        let tool = Tool::new("carry_out", about, plan_schema(), |plan| carry_out(brief, &finding, plan.list("parts")));
        conversation.knowing("researchers_finding", finding.clone()).with([tool]).run()
    }
}

fn plan_schema() -> Value {
    let part = toolkit::fields(&[
        ("goal", "string", "A short title on the first line, then all that its coder must know."),
        ("paths", "string[]", "The files or globs that it may change."),
        ("after?", "integer[]", "Earlier parts of this plan, counted from 1, that must land first."),
        ("reproduction?", "boolean", "Whether it only adds a test that fails."),
    ]);
    json!({ "type": "object", "required": ["parts"], "properties": { "parts": { "type": "array", "items": part } } })
}

/// Orders a change for each part, waits until all are settled, and tells the model what became of each.
fn carry_out(brief: &Brief, finding: &Value, parts: &[Value]) -> Step {
    let is_incomplete = |part: &Value| part.text("goal").trim().is_empty() || part.texts("paths").is_empty();
    if parts.is_empty() || parts.iter().any(is_incomplete) {
        return Step::Refuse("a plan has at least one part, and each part has a goal and paths".into());
    }
    let order = |part: &Value| Order {
        paths: part.texts("paths").into_iter().map(str::to_owned).collect(),
        after: part.list("after").iter().map(|number| format!("#{number}")).collect(),
        ..Order::new(CODE, part.text("goal"))
            .input(finding)
            .options(&json!({ "reproduction": part["reproduction"] == true }))
    };
    let tasks = match delegate::split(&parts.iter().map(order).collect::<Vec<_>>()) {
        Ok(tasks) => tasks,
        Err(error) => return Step::Refuse(format!("nothing was started: {}", error.message)),
    };
    let mut shepherd = Shepherd::new("review", brief.config["revisions"].as_u64().unwrap_or(3) as u32);
    for task in &tasks {
        shepherd.follow(task, CODE);
    }
    let mut lines = Vec::new();
    let mut all_landed = true;
    while let Some(settled) = shepherd.settle() {
        all_landed &= matches!(settled, Settled::Landed { .. });
        let (task, ending) = match settled {
            Settled::Landed { task, output } => {
                (task, format!("landed: {} Its coder assumed: {}", output.text("root_cause"), output["assumptions"]))
            }
            Settled::Disputed { task, rejection, .. } => {
                (task, format!("was rejected: {}", rejection.text("failing_check")))
            }
            Settled::Failed { task, failure } => (task, format!("did not land: {}", failure.reason())),
            _ => continue,
        };
        let number = tasks.iter().position(|known| *known == task).unwrap_or(0) + 1;
        lines.push(format!("Part {number} {ending}"));
    }
    if all_landed { Step::Say(lines.join("\n")) } else { Step::Refuse(lines.join("\n")) }
}
