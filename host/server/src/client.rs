//! A client of the API, for `--server`. It waits out a server that restarts.

use std::time::{Duration, Instant};

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_core::summary::RunStatus;
use remit_core::types::{Hint, RunId, problem, text};
use remit_runtime::scheduler::{Observer, StartupStep};
use remit_services::http;
use reqwest::{Method, RequestBuilder, Response, StatusCode, header};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

pub use crate::api::Answer;
use crate::api::{EventPage, Offer, RunResult, Submitted};
use crate::submit::NewRun;
use crate::ticket::Fault;
use crate::tokens::new_secret;

const TOKEN_VARIABLE: &str = "REMIT_TOKEN";
const WAIT_SECONDS: u64 = 25;
const TIMEOUT: Duration = Duration::from_secs(WAIT_SECONDS + 60);
/// How long a server that has answered before may be away.
const PATIENCE: Duration = Duration::from_secs(120);
const RETRY_DELAY: Duration = Duration::from_millis(500);

pub struct Client {
    http: reqwest::Client,
    /// With no slash at its end.
    url: String,
    observer: Observer,
    /// The names of the server's repositories.
    pub repos: Vec<String>,
}

impl Client {
    /// Fails at once if the server or the token is wrong. `observer` hears of a lost connection.
    pub async fn connect(url: &Url, env: &HostEnv, observer: Observer) -> Result<Self> {
        if url.scheme() != "https" && !http::is_local(url) {
            return Err(problem(
                format!("the token would go to {url} unencrypted"),
                "use the server's `https://` address",
            ));
        }
        let token = env.text(TOKEN_VARIABLE).ok_or_else(|| {
            let hint = "whoever runs the server can make one with `remit token new NAME`";
            problem(format!("there is no token in {TOKEN_VARIABLE}"), hint)
        })?;
        let bearer = http::secret_header(&format!("Bearer {token}"))
            .or_problem(format!("{TOKEN_VARIABLE} is not a token"), "copy it again")?;
        let builder = http::client(url, env)
            .timeout(TIMEOUT)
            .default_headers([(header::AUTHORIZATION, bearer)].into_iter().collect());
        let url = url.origin().ascii_serialization();
        let mut client = Self { http: http::build(builder).await?, url, observer, repos: Vec::new() };
        let response = client.request(Method::GET, "repos").send().await.map_err(|error| client.unreachable(error))?;
        client.repos = client.read::<Offer>(response).await?.repos;
        Ok(client)
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub async fn submit(&self, new: &NewRun) -> Result<RunId> {
        let request = self.post("runs", new)?.header("idempotency-key", new_secret()?);
        Ok(self.fetch::<Submitted>(request).await?.run)
    }

    /// The events after `cursor`, and the startup messages after the first `startup`. With `wait`, it waits a while for one.
    pub async fn events(&self, run: &RunId, cursor: u64, startup: usize, wait: bool) -> Result<EventPage> {
        let seconds = if wait { WAIT_SECONDS } else { 0 };
        let path = format!("runs/{run}/events?cursor={cursor}&startup={startup}&wait={seconds}");
        self.fetch(self.request(Method::GET, &path)).await
    }

    /// Waits until a run is neither queued nor running, and gives its status.
    pub async fn wait_until_stopped(&self, run: &RunId) -> Result<RunStatus> {
        loop {
            // No run has this many events, so only a stop ends the wait early.
            let path = format!("runs/{run}/events?cursor={}&wait={WAIT_SECONDS}", u32::MAX);
            let EventPage { status, .. } = self.fetch(self.request(Method::GET, &path)).await?;
            if !status.is_active() {
                return Ok(status);
            }
        }
    }

    /// What `remit run --json` prints.
    pub async fn run(&self, run: &RunId) -> Result<Value> {
        self.fetch(self.request(Method::GET, &format!("runs/{run}"))).await
    }

    pub async fn result(&self, run: &RunId) -> Result<RunResult> {
        self.fetch(self.request(Method::GET, &format!("runs/{run}/result"))).await
    }

    pub async fn answer(&self, run: &RunId, answer: &Answer) -> Result<()> {
        self.command(self.post(&format!("runs/{run}/answer"), answer)?).await
    }

    pub async fn tell(&self, run: &RunId, text: &str) -> Result<()> {
        self.command(self.post(&format!("runs/{run}/tell"), &json!({ "text": text }))?).await
    }

    pub async fn cancel(&self, run: &RunId, reason: &str) -> Result<()> {
        let reason: String = url::form_urlencoded::byte_serialize(reason.as_bytes()).collect();
        self.command(self.request(Method::POST, &format!("runs/{run}/cancel?reason={reason}"))).await
    }

    pub async fn resume(&self, run: &RunId) -> Result<()> {
        self.command(self.request(Method::POST, &format!("runs/{run}/resume"))).await
    }

    /// A command is sent only once, as one whose answer was lost may have been carried out.
    async fn command(&self, request: RequestBuilder) -> Result<()> {
        let response = request.send().await.map_err(|error| self.unreachable(error))?;
        self.check(response).await.map(drop)
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}/v1/{path}", self.url))
    }

    fn post(&self, path: &str, body: &impl serde::Serialize) -> Result<RequestBuilder> {
        Ok(self
            .request(Method::POST, path)
            .header(header::CONTENT_TYPE, "application/json")
            .body(serde_json::to_vec(body)?))
    }

    async fn fetch<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.read(self.send(request).await?).await
    }

    /// A proxy answers 502 to 504 for a server that is away. A follower waits out a rate limit too.
    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let is_following =
            request.try_clone().and_then(|copy| copy.build().ok()).is_some_and(|built| built.method() == Method::GET);
        let is_away = |response: &Response| {
            let is_own = response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
            response.status() == StatusCode::SERVICE_UNAVAILABLE
                || (is_following && response.status() == StatusCode::TOO_MANY_REQUESTS)
                || (!is_own && matches!(response.status().as_u16(), 502 | 504))
        };
        let mut lost_at: Option<Instant> = None;
        while let Some(copy) = request.try_clone().filter(|_| lost_at.is_none_or(|at| at.elapsed() < PATIENCE)) {
            if let Some(response) = copy.send().await.ok().filter(|response| !is_away(response)) {
                return Ok(response);
            }
            lost_at.get_or_insert_with(|| {
                self.observer.notify(StartupStep::Note("the server is away or busy; trying again for two minutes"));
                Instant::now()
            });
            tokio::time::sleep(RETRY_DELAY).await;
        }
        request.send().await.map_err(|error| self.unreachable(error))
    }

    fn unreachable(&self, error: reqwest::Error) -> anyhow::Error {
        let message = format!("can't reach {}: {}", self.url, http::cause(error));
        problem(
            message,
            "check the address, its `http` or `https`, and that the server is running; for a certificate of your own, \
             set SSL_CERT_FILE, and give the server one with `CA:FALSE`",
        )
    }

    /// Returns the body of a success, and turns any other answer into an error.
    async fn check(&self, response: Response) -> Result<Vec<u8>> {
        let status = response.status();
        let body = response.bytes().await.map_err(|error| self.unreachable(error))?;
        if status.is_success() {
            return Ok(body.into());
        }
        Err(serde_json::from_slice(&body)
            .map(Fault::into_error)
            .unwrap_or_else(|_| self.not_remit(&status.to_string())))
    }

    async fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        serde_json::from_slice(&self.check(response).await?).map_err(|error| self.not_remit(&error.to_string()))
    }

    fn not_remit(&self, sign: &str) -> anyhow::Error {
        let message = format!("{} doesn't answer as a Remit server does: {}", self.url, text::one_line(sign, 200));
        problem(message, "check the address, and that this Remit is no older than the server's")
    }
}
