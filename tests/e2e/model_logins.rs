//! Where a model's requests go, and how they carry its key.

use crate::harness::model::KEY;
use crate::harness::server::*;
use crate::harness::wire::Wire;
use crate::harness::*;

fn setting(mut world: World, variables: &[(&str, &str)]) -> World {
    world.env.extend(variables.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())));
    world
}

#[test]
fn a_gateway_in_the_environment_gets_the_key_and_is_held_to_the_policy() {
    for (wire, variable, key) in [
        (Wire::Messages, "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
        (Wire::Messages, "ANTHROPIC_BASE_URL", "ANTHROPIC_AUTH_TOKEN"),
        (Wire::Responses, "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    ] {
        let gateway = Server::start(move |request| delivery(wire, request));
        // If the variable were ignored, the request for the vendor would come to this proxy, and go no further.
        let proxy = Server::start(|_| refusal(403, "No."));
        let world = setting(shop(), &[(variable, &gateway.origin), (key, KEY), ("HTTPS_PROXY", &proxy.origin)]);
        let team = researcher_with(json!({ "provider": wire.provider(), "name": "scripted" }));
        world.run(&team).exits(0);
        assert_eq!(gateway.received()[0].headers["authorization"], format!("Bearer {KEY}"));
        let policy =
            world.policy("policy.toml", "model-servers = ['https://api.anthropic.com', 'https://api.openai.com']");
        world.run_with(&team, &["--policy", &policy]).exits(2).says(&format!("is at {}", gateway.origin));
        setting(world, &[(variable, "gateway.example")])
            .run(&team)
            .exits(2)
            .says(&format!("{variable} is not an http"));
        assert!(proxy.received().is_empty());
    }
}

#[test]
fn a_run_that_began_at_the_vendor_is_not_resumed_with_a_gateways_key() {
    let world = World::new(&[]).with_key();
    let idle = puppet("online", "chat", json!([])).with("tools.fetch", json!([])).with("tools.mcp", json!([]));
    let team = talkers(json!([["escalate", "escalation", "Go on?", ["yes"]]]), &[("idle", idle)]);
    world.run(&team.with("models.default", json!({ "provider": "openai", "name": "unused" }))).exits(3);
    let world = setting(world, &[("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")]);
    world.answer("yes").exits(2).says("OPENAI_BASE_URL now names another server");
}

#[test]
fn classic_azure_gets_its_query_its_header_for_the_key_and_the_teams_own_headers() {
    let server = Server::start(|request| match request.number {
        0 => refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        _ => answer(
            Wire::Completions,
            request,
            &model::call("deliver", json!({ "summary": request.headers["x-gateway-auth"] })),
        ),
    });
    let model = json!({
        "provider": "compatible", "name": "mine", "base-url": format!("{}/openai/deployments/mine", server.origin),
        "query": { "api-version": "2024-10-21", "note": "a&b" }, "key-header": "api-key", "key-env": "AZURE_KEY",
        "headers": { "X-Team": "shop" }, "headers-env": { "X-Gateway-Auth": "GATEWAY" },
    });
    let world = setting(shop(), &[("AZURE_KEY", KEY)]);
    world.run(&researcher_with(model.clone())).exits(2).says("GATEWAY has no value for the header");
    let world = setting(world, &[("GATEWAY", "Bearer gateway-0123456789")]);
    assert_eq!(world.run(&researcher_with(model)).exits(0).json()["output"]["summary"], "[key]");
    let sent = &server.received()[1];
    assert_eq!(sent.path, "/openai/deployments/mine/chat/completions?api-version=2024-10-21&note=a%26b");
    assert_eq!((sent.headers["api-key"].as_str(), sent.headers["x-team"].as_str()), (KEY, "shop"));
    assert!(!sent.headers.contains_key("authorization") && sent.body["max_tokens"].is_null());
    assert_eq!(sent.body["max_completion_tokens"], 32_000);
}

#[test]
fn a_secret_or_a_broken_header_in_the_team_file_is_refused_and_not_quoted() {
    let world = shop();
    let model = json!({ "provider": "compatible", "name": "m", "base-url": "http://127.0.0.1:1" });
    for (key, value, cause) in [
        ("headers.Authorization", KEY, "looks like a secret"),
        ("query.api_key", KEY, "looks like a secret"),
        ("headers-env.X-Auth", KEY, "is not a variable's name"),
        ("headers.X-Team", "a\r\nb: c", "has a line break"),
        ("headers.Host", "elsewhere", "that Remit must set itself"),
        ("key-command", " ", "that is not empty"),
        ("key-command", "echo 'log in first' >&2; false", "log in first"),
        ("key-command", "echo two words", "more than one word"),
    ] {
        assert!(!world.run(&researcher_with(model.clone().with(key, value))).exits(2).says(cause).stderr.contains(KEY));
    }
}

#[test]
fn a_key_from_a_command_is_renewed_when_it_expires_and_is_never_stored() {
    let server = Server::start(|request| match (request.number, request.headers["authorization"].as_str()) {
        (0 | 1, _) => answer(
            Wire::Messages,
            request,
            &model::call("search", json!({ "pattern": request.headers["authorization"] })),
        ),
        (_, "Bearer short-lived-key-1") => refusal(401, "The token has expired."),
        _ => delivery(Wire::Messages, request),
    });
    let world = shop();
    let command = format!("echo >> {0}; echo short-lived-key-$(wc -l < {0})", world.path("logins"));
    let team = server.researcher(Wire::Messages).with("models.default.key-command", command.clone());
    world.run(&team).exits(0);
    let keys: String =
        server.received().iter().map(|request| request.headers["authorization"].chars().last().unwrap()).collect();
    assert_eq!(keys, "1112");
    assert!(!world.remit(&["log", "last", "--json"]).stdout.contains("short-lived-key-1"));

    // It runs outside the sandbox, so it needs trust, and a policy can rule it out.
    let under = |commands: Value| {
        world.run_with(&team, &["--policy", &world.policy("policy.toml", &format!("key-commands = {commands}"))])
    };
    under(json!([])).exits(2).says("added to the policy's `key-commands`");
    under(json!([command])).exits(0);
    world.put("remit.toml", toml::to_string(&team).unwrap());
    world.remit(&["run", "x"]).exits(2).says("outside the sandbox");
}

#[test]
fn a_key_command_may_leave_a_process_behind() {
    let server = Server::start(|request| delivery(Wire::Messages, request));
    let world = shop();
    // It stays for as long as the test's folder does.
    let command = format!("while [ -d {} ]; do sleep 1; done & echo {KEY}", world.path("tmp"));
    world.run(&server.researcher(Wire::Messages).with("models.default.key-command", command)).exits(0);
    assert_eq!(server.received()[0].headers["authorization"], format!("Bearer {KEY}"));
}

#[test]
fn the_model_flag_keeps_the_teams_limit_on_a_reply_and_drops_another_providers_key() {
    let server = Server::start(|request| delivery(Wire::Completions, request));
    let flags = ["--model", "compatible:m", "--base-url", &server.origin];
    for table in [json!({}), json!({ "provider": "anthropic", "key-env": "OPENAI_API_KEY" })] {
        setting(shop(), &[("OPENAI_API_KEY", KEY)])
            .run_with(&researcher_with(table.with("max-output", 2000)), &flags)
            .exits(0);
    }
    assert!(
        server
            .received()
            .iter()
            .all(|sent| sent.body["max_tokens"] == 2000 && !sent.headers.contains_key("authorization"))
    );
}
