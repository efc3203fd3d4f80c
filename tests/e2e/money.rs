//! Budgets in money.

use crate::harness::model::*;
use crate::harness::wire::Wire;
use crate::harness::*;

/// A token of input costs a thousandth of a dollar, and one of output two.
fn priced(model: &Model) -> Value {
    model.table().with("prices", json!({ "input": 1000, "output": 2000 }))
}

/// Several agents of one role, each of which calls the model until it is refused.
fn spenders(model: &Model) -> Value {
    let lead = json!([["each", 4, [["assign", { "job": "chat" }]]], ["each", 4, [["wait"]]]]);
    let spender = puppet("online", "chat", json!([["each", 12, [["chat", "Hello"]]]]))
        .with("tools", json!({ "model": true, "fetch": [], "mcp": [] }));
    talkers(lead, &[("spender", spender)]).with("models.default", priced(model).with("max-output", 50))
}

fn cost(result: &Value) -> f64 {
    result["usage"]["cost"].as_f64().unwrap()
}

#[test]
fn agents_that_share_a_budget_in_money_stop_within_it_wherever_it_is_set() {
    let model = Model::start(Wire::Messages, |_| Reply::Counting(1, Reply::Text("Hi".into()).into()));
    let world = World::folder(&[]).with_key();
    let team = spenders(&model);
    let policy = world.policy("org.toml", "[budget]\nmoney = \"1usd\"\n[prices.scripted]\ninput = 1000\noutput = 2000");
    let claims_to_be_free = team.clone().with("models.default.prices", json!({ "input": 0, "output": 0 }));
    assert!(cost(&world.run(&team).exits(0).json()) > 4.0);
    for (team, flags) in [
        (team.clone(), &["--budget", "$1"][..]),
        (team.clone().with("jobs.lead.budget.money", "1usd"), &[]),
        (team.clone().with("roles.spender.budget.money", "1.00 USD"), &[]),
        (claims_to_be_free, &["--policy", &policy, "--budget", "50usd"]),
    ] {
        let result = world.run_with(&team, flags).exits(0).says("the budget in money is spent").json();
        assert!((0.8..=1.0).contains(&cost(&result)), "{flags:?}: {}", result["usage"]);
    }
}

#[test]
fn a_server_that_reports_no_usage_is_not_free() {
    let silent = json!({ "choices": [{ "message": { "role": "assistant", "content": "Hi ".repeat(50) }, "finish_reason": "stop" }] });
    let model = Model::start(Wire::Completions, move |_| Reply::Raw(silent.to_string()));
    let world = World::folder(&[]).with_key();
    let result = world.run_with(&spenders(&model), &["--budget", "1usd"]).says("the budget in money is spent").json();
    assert!(cost(&result) > 0.5, "{}", result["usage"]);
}

#[test]
fn the_summary_and_the_report_show_the_cost_of_each_role() {
    let model = Model::start(Wire::Responses, ticket);
    let world = shop().with_key();
    let team = json!({ "format": 1, "extends": "code", "models": { "default": priced(&model) }, "roles": { "coder": { "budget": { "money": "90usd" } } } });
    let args = ["run", "Fix", "--check", "sh tests/run.sh", "--team", &world.team_file(&team), "--budget", "200usd"];
    let shown = world.remit(&args).exits(0);
    let result = world.remit(&["resume", "last", "--json"]).json();
    let total = format!("{:.2} of 200usd in all", cost(&result));
    shown
        .says(&total)
        .says(&format!("{:.2} of 90usd for coder", result["usage"]["roles"]["coder"]["cost"].as_f64().unwrap()));
    world.remit(&["report", "last", "-o", &world.path("report.html")]).exits(0);
    assert_has(std::fs::read_to_string(world.path("report.html")).unwrap(), &total);
}

#[test]
fn a_budget_in_money_with_no_price_is_refused_before_any_call() {
    let model = Model::start(Wire::Messages, ticket);
    let world = shop().with_key();
    model.run(&world, &["--budget", "5usd"]).exits(2).says("`scripted`, the model of `coder`, has no price");
    for key in ["jobs.review.budget.money", "roles.verifier.budget.money"] {
        let team = json!({ "format": 1, "extends": "code" }).with(key, "5usd");
        model.run(&world, &["--team", &world.team_file(&team)]).exits(2).says("has no price");
    }
    let overriding = json!({ "format": 1, "extends": "code", "models": { "default": priced(&model).with("options.max_tokens", 9) } });
    model.run(&world, &["--team", &world.team_file(&overriding), "--budget", "5usd"]).exits(2).says("could get around");
    for amount in ["5eur", "0,50usd", "0usd"] {
        model.run(&world, &["--budget", amount]).exits(2).says("5usd");
    }
    let bare_number = world.policy("org.toml", "[budget]\nmoney = 5");
    model.run(&world, &["--policy", &bare_number]).exits(2).says("5usd");
    assert!(model.seen().is_empty());
    model
        .run(
            &world,
            &["--budget", "5usd", "--policy", &world.policy("org.toml", "[prices.scripted]\ninput = 3\noutput = 15")],
        )
        .exits(0);
}
