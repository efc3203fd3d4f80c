//! Tests of the client that the forges share.

use std::time::{Duration, Instant};

use remit_core::env::HostEnv;
use serde_json::{Value, json};

use super::mock::{Mock, Reply};
use super::{TOKEN, cause, hint};
use crate::forge::api::{Api, MAX_ATTEMPTS, MAX_PAGES, MAX_REPLY_BYTES};
use crate::forge::{ForgeError, ForgeKind};

async fn start() -> (Mock, Api) {
    let mock = Mock::start(ForgeKind::GitHub, None).await;
    let api = Api::new(&mock.project, Some(TOKEN), &HostEnv::default()).await.unwrap();
    (mock, api)
}

async fn error_for(reply: Reply) -> anyhow::Error {
    let (mock, api) = start().await;
    mock.get_with("x", reply);
    api.list::<u32>("x").await.unwrap_err()
}

fn failure(status: u16) -> Reply {
    Reply::new(status, json!({ "message": "no" }))
}

fn in_seconds(seconds: i64) -> i64 {
    jiff::Timestamp::now().as_second() + seconds
}

#[tokio::test]
async fn a_list_with_a_count_and_no_links_is_read_to_its_end() {
    let (mock, api) = start().await;
    // The count may take in items that the token can't see.
    for (page, items) in [(1, json!([1, 2])), (2, json!([3])), (3, Value::Null)] {
        mock.get_with(&format!("x?limit=2&page={page}"), Reply::new(200, items).header("x-total-count", 4));
    }
    assert_eq!(api.list::<u32>("x?limit=2&page=1").await.unwrap(), [1, 2, 3]);
}

#[tokio::test]
async fn a_list_with_too_many_pages_is_an_error() {
    let (mock, api) = start().await;
    for _ in 0..MAX_PAGES {
        mock.get_with("x", Reply::new(200, json!([1])).header("link", mock.link_to("x")));
    }
    assert!(cause(&api.list::<u32>("x").await.unwrap_err()).to_string().contains("more than 100 pages"));
}

#[tokio::test]
async fn the_token_follows_no_link_and_no_redirect_to_another_server() {
    let other = Mock::start(ForgeKind::GitHub, None).await;
    let error = error_for(Reply::new(200, json!([1])).header("link", other.link_to("x"))).await;
    assert!(cause(&error).to_string().contains("another host"));

    let error = error_for(failure(301).header("location", &other.project.site)).await;
    assert!(cause(&error).to_string().contains(&format!("it has moved to {}", other.project.site)));
    assert!(hint(&error).contains("use its new address"));
}

#[tokio::test]
async fn a_short_rate_limit_is_waited_out_even_for_a_post() {
    let (mock, api) = start().await;
    let spent = failure(403).header("x-ratelimit-remaining", 0).header("x-ratelimit-reset", in_seconds(-5));
    for reply in [failure(429).header("retry-after", 0), spent, Reply::new(201, json!(1))] {
        mock.expect("POST", "x", json!({}), reply);
    }
    let started = Instant::now();
    assert_eq!(api.post::<u32>("x", json!({})).await.unwrap(), 1);
    assert!(started.elapsed() >= Duration::from_secs(1));
}

#[tokio::test]
async fn a_long_rate_limit_is_left_to_the_caller() {
    for reply in [
        failure(403).header("retry-after", 600),
        failure(403).header("x-ratelimit-remaining", 0).header("x-ratelimit-reset", in_seconds(600)),
        failure(429).header("x-ratelimit-remaining", 0).header("x-ratelimit-reset", in_seconds(600)),
        failure(429).header("ratelimit-remaining", 0).header("ratelimit-reset", in_seconds(600)),
    ] {
        let error = error_for(reply).await;
        assert!(matches!(cause(&error), ForgeError::RateLimited { wait } if (500..=600).contains(&wait.as_secs())));
    }
}

#[tokio::test]
async fn a_get_is_sent_again_after_a_fault_but_not_for_ever() {
    let (mock, api) = start().await;
    for reply in [failure(502), Reply::HangUp, Reply::new(200, json!(1))] {
        mock.get_with("x", reply);
    }
    assert_eq!(api.get::<u32>("x").await.unwrap(), 1);

    for _ in 0..MAX_ATTEMPTS {
        mock.get_with("x", failure(503));
    }
    assert!(matches!(cause(&api.get::<u32>("x").await.unwrap_err()), ForgeError::Unavailable(_)));
}

#[tokio::test]
async fn a_post_that_may_have_been_taken_is_not_sent_again() {
    let (mock, mut api) = start().await;
    api.timeout = Duration::from_secs(2);
    for reply in [failure(502), Reply::HangUp, Reply::Never] {
        mock.expect("POST", "x", json!({}), reply);
        assert!(matches!(cause(&api.post::<u32>("x", json!({})).await.unwrap_err()), ForgeError::Unavailable(_)));
    }
}

#[tokio::test]
async fn an_error_names_the_request_the_cause_and_the_next_step() {
    let error = error_for(failure(403).header("x-ratelimit-remaining", 9)).await;
    assert_eq!(
        format!("{error:#}"),
        "the request `GET /api/v3/x` to GitHub failed: the token is missing, wrong or too narrow: 403 Forbidden: no"
    );
    assert!(hint(&error).contains("GITHUB_TOKEN"));
    assert!(matches!(cause(&error_for(failure(401)).await), ForgeError::Denied(_)));
    assert!(matches!(cause(&error_for(failure(404)).await), ForgeError::NotFound(_)));
    assert!(matches!(cause(&error_for(failure(422)).await), ForgeError::Invalid(_)));
    assert!(hint(&error_for(Reply::new(200, json!("a page"))).await).contains("--forge"));
}

#[tokio::test]
async fn no_error_shows_the_token() {
    let where_it_is_clipped = format!("{}{TOKEN}", "x".repeat(370));
    for reply in [
        Reply::new(401, json!({ "message": format!("bad token {TOKEN}") })),
        Reply::new(401, json!({ "message": where_it_is_clipped })),
        Reply::new(422, json!({ "errors": [{ "value": TOKEN }] })),
        Reply::new(200, json!([TOKEN])),
        failure(302).header("location", format!("/login?token={TOKEN}")),
    ] {
        let shown = format!("{:?}", error_for(reply).await);
        assert!(shown.contains("[key]") && !shown.contains(&TOKEN[..8]), "{shown}");
    }
}

#[tokio::test]
async fn a_reply_that_is_too_large_is_an_error() {
    let error = error_for(Reply::new(200, json!("x".repeat(MAX_REPLY_BYTES)))).await;
    assert!(cause(&error).to_string().contains("over 16 MiB"));
}
