//! Real models on a real llama.cpp server. Both are too weak to fix anything.

use crate::harness::*;

/// Starts the server on one of the models that the Makefile makes, and gives its address.
fn serve(world: &World, model: &str, flags: &[&str]) -> (Background, String) {
    let (port, tools) = (http::free_port().to_string(), target().join("tools"));
    let mut command = world.program(tools.join("llama/bin/llama-server").to_str().unwrap());
    command.arg("-m").arg(tools.join(model)).args(flags);
    let server =
        Background::start(command.args(["--jinja", "--host", "127.0.0.1", "--port", &port, "-np", "1", "--seed", "1"]));
    let health = format!("import urllib.request; urllib.request.urlopen('http://127.0.0.1:{port}/health')");
    until("the model is loaded", || world.program("python3").args(["-c", &health]).output().unwrap().status.success());
    (server, format!("http://127.0.0.1:{port}"))
}

/// `make test-full` skips the tests in a module of this name.
mod on_request {
    use std::io::Write;

    use super::*;

    #[test]
    #[ignore = "needs llama-server and its model: make test-model"]
    fn a_real_small_model_streams_and_its_nonsense_ends_in_a_clear_failure() {
        let world = shop();
        let (_server, origin) = serve(&world, "smol.gguf", &["-c", "4096"]);
        let model = json!({ "provider": "compatible", "name": "smol", "base-url": origin, "max-output": 60 });
        let team = json!({ "format": 1, "extends": "code", "models": { "default": model }, "checks": { "tests": { "command": "sh tests/run.sh" } } });
        let result = Out::from(world.start_team(&team, &["--budget", "20k"])).exits(1).json();
        assert_has(&result["reason"], "3 times in a row");
        assert!((1000..=20_000).contains(&result["usage"]["tokens"].as_u64().unwrap()) && world.branches().is_empty());
        let reply = &world.calls("t2", "model.send")[0];
        assert!(
            reply["text"] != ""
                && reply["usage"]["input_tokens"].as_u64() > Some(300)
                && reply["usage"]["output_tokens"].as_u64() > Some(0),
            "{reply}"
        );
    }

    #[test]
    #[ignore = "needs a model of 1.8 GB: make test-model"]
    fn a_real_model_calls_the_tools_and_the_demos_ticket_ends_cleanly() {
        let world = World::folder(&[]);
        // The model's own template leaves out the tools.
        let template = checkout().join("tests/scripts/smol_tools.jinja").display().to_string();
        let (_server, origin) = serve(&world, "smol-1.7b.gguf", &["-c", "8192", "--chat-template-file", &template]);
        let model = ["--model", "compatible:smol", "--base-url", &origin];
        let doctor = world.remit(&[&["doctor"], &model[..]].concat());
        let mut stdout = std::io::stdout();
        write!(stdout, "{}", doctor.stdout).unwrap();
        doctor.exits(0).says("smol answers and calls tools");

        let demo = world.path("demo");
        let goal = "pages() drops the last page when it isn't full";
        world.remit(&["demo", &demo]).exits(0).says(goal);
        let flags = ["run", goal, "--repo", &demo, "--check", "sh tests/run.sh", "--budget", "10min"];
        let run = world.remit(&[&flags[..], &model].concat());
        write!(stdout, "{}{}", run.stderr, run.stdout).unwrap();
        assert!([0, 1].contains(&run.code), "the run did not end");
        let mut calls = world.records("call");
        calls.retain(|call| call["name"] == "model.send");
        assert!(calls.iter().all(|call| call.get("error").is_none()), "{calls:?}");
        assert!(calls.iter().any(|call| call["result"]["calls"][0]["name"].is_string()), "it called no tool");
        world.remit(&["replay", "last"]).exits(0).says("no divergence");
    }
}
