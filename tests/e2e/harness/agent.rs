//! Teams in which a scripted program has an outside agent's seat.

use serde_json::{Value, json};

use super::model::Reply;
use super::server::{Server, answer};
use super::wire::Wire;
use super::{World, checkout};

/// The shell command that fixes `shop`.
pub const FIX: &str = r"sed -i 's/\* 4/* 3/' shop.sh";

/// A model that only ever says hello.
pub fn greeter(wire: Wire) -> Server {
    Server::start(move |request| answer(wire, request, &Reply::Text("Hello.".into())))
}

/// The `offline` team, with this command as its coder. No other role uses the model.
pub fn seated(command: &str, model: Value) -> Value {
    let tools = json!({ "read": { "deny": [".env"] }, "write": true, "model": true, "agent": "own" });
    json!({
        "format": 1, "extends": "offline", "checks": { "tests": { "command": "sh tests/run.sh" } },
        "models": { "default": model }, "agents": { "own": { "command": command } },
        "roles": { "coder": { "component": "builtin:agent", "tools": tools } },
    })
}

/// The command of an agent that takes these steps. `tests/scripts/scripted_agent.py` lists them.
pub fn scripted(steps: Value) -> String {
    let script = checkout().join("tests/scripts/scripted_agent.py");
    format!("python3 {} '{}'", script.display(), steps.to_string().replace('\'', r"'\''"))
}

impl World {
    /// How each run of an outside agent ended.
    pub fn agent_runs(&self) -> Vec<Value> {
        let calls = self.records("call").into_iter().filter(|call| call["name"] == "agent.run");
        calls.map(|mut call| call["result"].take()).collect()
    }

    /// What came of each step of the first scripted agent.
    pub fn agent_saw(&self) -> Vec<String> {
        let printed = self.agent_runs()[0]["answer"].take();
        printed.as_str().unwrap().lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }
}
