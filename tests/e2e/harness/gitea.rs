//! A real Gitea, with the repository `shop/shop`, into which `kim` and `bot` may push and `eve` may not.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::{Arc, Mutex};

use base64::Engine;

use super::http::{Request, Response, free_port, respond, send, serve, try_send};
use super::{Background, Value, World, checkout, json, list, target, until};

const PASSWORD: &str = "remit-test-password";
const WEBHOOK_SECRET: &str = "the webhook's secret";

pub struct Gitea {
    _server: Background,
    _folder: tempfile::TempDir,
    pub url: String,
    /// The token of `bot`, with no more scopes than the docs ask for.
    pub token: String,
}

impl Gitea {
    /// Starts one, and pushes the world's `main` to it as `origin`.
    pub fn start(world: &World) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::set_permissions(folder.path(), std::fs::Permissions::from_mode(0o755)).unwrap();
        let port = free_port().to_string();
        let mut script = Command::new("sh");
        script.arg(checkout().join("tests/scripts/gitea.sh")).arg(target().join("tools/gitea/bin/gitea"));
        let server = Background::start(script.arg(folder.path().join("gitea")).arg(&port));
        let url = format!("http://127.0.0.1:{port}");
        until("Gitea answers", || try_send("GET", &format!("{url}/api/v1/version"), &[], b"").is_some());

        let mut gitea = Self { _server: server, _folder: folder, url, token: String::new() };
        for name in ["shop", "kim", "bot", "eve"] {
            let email = format!("{name}@example.com");
            let user = json!({ "username": name, "email": email, "password": PASSWORD, "must_change_password": false });
            gitea.api("admin", "POST", "/admin/users", user).has(201);
        }
        gitea.api("shop", "POST", "/user/repos", json!({ "name": "shop", "default_branch": "main" })).has(201);
        for name in ["kim", "bot"] {
            gitea.repo("shop", "PUT", &format!("/collaborators/{name}"), json!({ "permission": "write" })).has(204);
        }
        let token = json!({ "name": "remit", "scopes": ["write:repository", "write:issue", "read:user"] });
        gitea.token =
            gitea.api("bot", "POST", "/users/bot/tokens", token).has(201).json()["sha1"].as_str().unwrap().into();
        world.git(&["remote", "add", "origin", &gitea.clone_url()]);
        gitea.push(world, "main");
        world.git(&["fetch", "-q", "origin"]);
        until("Gitea has the push", || gitea.get("")["empty"] == false);
        gitea
    }

    pub fn clone_url(&self) -> String {
        format!("{}/shop/shop.git", self.url)
    }

    pub fn variables_for_a_server(&self) -> [(String, String); 2] {
        [("GITEA_TOKEN".into(), self.token.clone()), ("REMIT_WEBHOOK_SECRET".into(), WEBHOOK_SECRET.into())]
    }

    /// Pushes as `kim`.
    pub fn push(&self, world: &World, refspec: &str) {
        world.git(&["push", "-q", &self.clone_url().replace("://", &format!("://kim:{PASSWORD}@")), refspec]);
    }

    #[track_caller]
    pub fn api(&self, user: &str, method: &str, path: &str, body: Value) -> Response {
        let login = format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(format!("{user}:{PASSWORD}")));
        let headers = [("authorization", &*login), ("content-type", "application/json")];
        send(method, &format!("{}/api/v1{path}", self.url), &headers, body.to_string().as_bytes())
    }

    /// A request below the repository's own path.
    #[track_caller]
    pub fn repo(&self, user: &str, method: &str, path: &str, body: Value) -> Response {
        self.api(user, method, &format!("/repos/shop/shop{path}"), body)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.repo("kim", "GET", path, json!({})).has(200).json()
    }

    /// Opens an issue as `eve`, and gives its number.
    pub fn issue(&self, title: &str, body: &str) -> u64 {
        self.repo("eve", "POST", "/issues", json!({ "title": title, "body": body })).has(201).json()["number"]
            .as_u64()
            .unwrap()
    }

    /// Creates a label, and gives its id.
    pub fn label(&self, name: &str) -> Value {
        self.repo("kim", "POST", "/labels", json!({ "name": name, "color": "#000000" })).has(201).json()["id"].take()
    }

    /// Labels an issue or a pull request, as `kim`.
    pub fn add_label(&self, number: u64, label: &Value) {
        self.repo("kim", "POST", &format!("/issues/{number}/labels"), json!({ "labels": [label] })).has(200);
    }

    /// Reviews a pull request, with one comment on line 6 of `shop.sh`.
    pub fn review(&self, user: &str, number: u64, text: &str) {
        let comments = json!([{ "path": "shop.sh", "new_position": 6, "body": text }]);
        let review = json!({ "event": "COMMENT", "body": "", "comments": comments });
        self.repo(user, "POST", &format!("/pulls/{number}/reviews"), review).has(200);
    }

    /// The comments on an issue or a pull request, as one text.
    pub fn comments(&self, number: u64) -> String {
        list(&self.get(&format!("/issues/{number}/comments")))
            .iter()
            .map(|comment| comment["body"].as_str().unwrap())
            .collect()
    }

    /// The state of each of a commit's statuses, by its name.
    pub fn statuses(&self, commit: &str) -> BTreeMap<String, String> {
        let statuses = self.get(&format!("/commits/{commit}/status"))["statuses"].take();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        statuses.as_array().into_iter().flatten().map(|one| (text(&one["context"]), text(&one["status"]))).collect()
    }
}

/// Passes Gitea's webhooks on to a server, and keeps each.
#[derive(Clone)]
pub struct Relay {
    to: String,
    pub passed: Arc<Mutex<Vec<Request>>>,
}

impl Relay {
    pub fn start(gitea: &Gitea, server: &str) -> Self {
        let relay = Self { to: format!("{server}/v1/webhooks/shop"), passed: Arc::default() };
        let own = relay.clone();
        let origin = serve(move |request, stream| {
            let answer = own.send(&request);
            respond(stream, answer.status, &[], &answer.text);
            own.passed.lock().unwrap().push(request);
        });
        let events = ["issue_label", "pull_request", "pull_request_label", "pull_request_sync", "pull_request_review"];
        let config = json!({ "url": origin, "content_type": "json", "secret": WEBHOOK_SECRET });
        gitea
            .repo(
                "shop",
                "POST",
                "/hooks",
                json!({ "type": "gitea", "active": true, "events": events, "config": config }),
            )
            .has(201);
        relay
    }

    pub fn send(&self, request: &Request) -> Response {
        let headers = request.headers.iter().filter(|(name, _)| name.starts_with("x-") || *name == "content-type");
        let headers: Vec<_> = headers.map(|(name, value)| (name.as_str(), value.as_str())).collect();
        send("POST", &self.to, &headers, &request.body)
    }
}
