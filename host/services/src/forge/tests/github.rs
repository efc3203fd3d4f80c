use serde_json::{Value, json};

use super::description::Description;
use super::mock::{Mock, Reply};
use super::*;
use crate::forge::{Action, Event, ForgeKind, ReviewNotice, Thread, WebhookError};

#[tokio::test]
async fn every_request_and_webhook_works() {
    exercise(None).await;
}

#[tokio::test]
#[ignore = "needs GitHub's API description, which `make test-full` installs"]
async fn every_request_reply_and_webhook_fits_the_published_description() {
    exercise(Some(Description::load("github", "test-full"))).await;
}

async fn exercise(description: Option<Description>) {
    let mock = Mock::start(ForgeKind::GitHub, description).await;
    reads_the_repository(&mock).await;
    reads_and_writes_comments(&mock).await;
    finds_opens_and_edits_pull_requests(&mock).await;
    reads_and_posts_reviews(&mock).await;
    sets_statuses(&mock).await;
    reads_webhooks(&mock).await;
}

pub fn issue_json() -> Value {
    json!({ "number": 3, "title": "It crashes", "body": "Often.", "html_url": issue().url, "state": "open" })
}

pub fn pull_json() -> Value {
    json!({
        "number": 5, "html_url": pull().url, "state": "open", "body": "A fix.", "draft": false,
        "base": { "ref": "main", "repo": { "id": 1 } },
        "head": { "ref": BRANCH, "sha": HEAD, "repo": { "id": 1 } },
    })
}

async fn reads_the_repository(mock: &Mock) {
    let forge = mock.client().await;
    mock.get("repos/acme/app", json!({ "default_branch": "trunk" }));
    assert_eq!(forge.default_branch().await.unwrap(), "trunk");

    let path = "repos/acme/app/collaborators/alice/permission";
    for (permission, id, expected) in [("admin", 7, true), ("write", 7, true), ("read", 7, false), ("write", 8, false)]
    {
        mock.get(path, json!({ "permission": permission, "user": { "id": id, "login": "alice" } }));
        assert_eq!(forge.can_write(&alice()).await.unwrap(), expected);
    }
    let not_found = Reply::new(404, json!({ "message": "Not Found" }));
    mock.get_with("repos/acme/app/collaborators/app%5Bbot%5D/permission", not_found);
    assert!(!forge.can_write(&User { id: 9, login: "app[bot]".into() }).await.unwrap());

    mock.get("repos/acme/app/issues/3", issue_json());
    assert_eq!(forge.issue(3).await.unwrap(), issue());
    mock.get("repos/acme/app/issues/3", with(issue_json(), json!({ "body": null })));
    assert_eq!(forge.issue(3).await.unwrap().body, "");
    mock.get("repos/acme/app/issues/3", with(issue_json(), json!({ "pull_request": {} })));
    assert!(forge.issue(3).await.unwrap_err().to_string().contains("is a pull request"));
}

async fn reads_and_writes_comments(mock: &Mock) {
    let forge = mock.client().await;
    let bot = json!({ "id": 2, "login": "bot" });
    let path = "repos/acme/app/issues/5/comments?per_page=100";
    let second_page = format!("{path}&page=2");
    mock.get("user", bot.clone());
    let first = json!([{ "user": alice(), "body": "hers" }, { "user": null, "body": "a ghost's" }]);
    mock.get_with(path, Reply::new(200, first).header("link", mock.link_to(&second_page)));
    mock.get(&second_page, json!([{ "user": bot, "body": "a comment" }]));
    let reviews = json!([
        { "id": 1, "user": bot, "body": "a review", "state": "COMMENTED", "commit_id": HEAD },
        { "id": 2, "user": bot, "body": "unsent", "state": "PENDING", "commit_id": null },
    ]);
    mock.get("repos/acme/app/pulls/5/reviews?per_page=100", reviews);
    assert_eq!(forge.own_posts(Thread::Pull(5)).await.unwrap(), ["a comment", "a review"]);

    mock.get("repos/acme/app/issues/3/comments?per_page=100", json!([]));
    assert!(forge.own_posts(Thread::Issue(3)).await.unwrap().is_empty());

    mock.expect("POST", "repos/acme/app/issues/3/comments", json!({ "body": "Hello" }), Reply::new(201, json!({})));
    forge.comment(Thread::Issue(3), "Hello").await.unwrap();
}

async fn finds_opens_and_edits_pull_requests(mock: &Mock) {
    let forge = mock.client().await;
    mock.get("repos/acme/app/pulls/5", pull_json());
    assert_eq!(forge.pull(5).await.unwrap(), pull());

    let path = "repos/acme/app/pulls?state=open&head=acme%3Aremit%2Fa%2Bb%26c%231";
    let from_fork =
        with(pull_json(), json!({ "number": 4, "head": { "ref": BRANCH, "sha": HEAD, "repo": { "id": 2 } } }));
    mock.get(path, json!([from_fork]));
    assert_eq!(forge.find_pull(BRANCH).await.unwrap(), None);
    mock.get(path, json!([from_fork, pull_json()]));
    assert_eq!(forge.find_pull(BRANCH).await.unwrap(), Some(pull()));

    let request = json!({ "head": BRANCH, "base": "main", "title": "Fix it", "body": "A fix." });
    mock.expect("POST", "repos/acme/app/pulls", request, Reply::new(201, pull_json()));
    assert_eq!(forge.open_pull(&new_pull()).await.unwrap(), pull());

    mock.expect("PATCH", "repos/acme/app/pulls/5", json!({ "body": "New" }), Reply::new(200, pull_json()));
    forge.set_pull_body(5, "New").await.unwrap();
}

async fn reads_and_posts_reviews(mock: &Mock) {
    let forge = mock.client().await;
    let comments = json!([
        { "pull_request_review_id": 1, "path": "a.rs", "line": 1, "body": "another review's" },
        { "pull_request_review_id": 2, "path": "a.rs", "line": 4, "original_line": 3, "body": "moved" },
        { "pull_request_review_id": 2, "path": "a.rs", "original_line": 9, "body": "outdated" },
        { "pull_request_review_id": 2, "path": "a.rs", "line": 7, "side": "LEFT", "body": "removed" },
    ]);
    mock.get("repos/acme/app/pulls/5/comments?per_page=100", comments);
    let notice = ReviewNotice { id: Some(2), author: alice(), body: "Close.".into() };
    assert_eq!(
        forge.review_remarks(5, &notice).await.unwrap(),
        [
            remark(None, None, "Close."),
            remark(Some("a.rs"), Some(4), "moved"),
            remark(Some("a.rs"), Some(9), "outdated"),
            remark(Some("a.rs"), None, "removed")
        ]
    );

    let path = "repos/acme/app/pulls/5/reviews";
    let comment = json!({ "path": "new.rs", "line": 2, "side": "RIGHT", "body": "Why?" });
    let request = json!({ "commit_id": HEAD, "event": "COMMENT", "body": "Fine.", "comments": [comment] });
    mock.expect("POST", path, request.clone(), Reply::new(200, json!({})));
    forge.post_review(5, HEAD, "Fine.", &[line_comment(2)]).await.unwrap();

    mock.expect("POST", path, request, Reply::new(422, json!({ "message": "No", "errors": ["no such line"] })));
    let error = forge.post_review(5, HEAD, "Fine.", &[line_comment(2)]).await.unwrap_err();
    assert!(matches!(cause(&error), ForgeError::Invalid(message) if message.contains("no such line")));
}

async fn sets_statuses(mock: &Mock) {
    let forge = mock.client().await;
    for (state, name, description, sent) in [
        (CommitState::Pending, "pending", "é".repeat(140), "é".repeat(140)),
        (CommitState::Success, "success", "é".repeat(141), "é".repeat(139) + "…"),
        (CommitState::Failure, "failure", "Broken💥".to_owned(), "Broken".to_owned()),
    ] {
        let status = status(state, &description);
        let request = json!({ "context": "remit", "state": name, "description": sent, "target_url": status.url });
        mock.expect("POST", &format!("repos/acme/app/statuses/{HEAD}"), request, Reply::new(201, json!({})));
        forge.set_status(HEAD, &status).await.unwrap();
    }
}

fn signed(event: &str, body: &[u8]) -> HeaderMap {
    headers(&[("x-github-event", event), ("x-hub-signature-256", &format!("sha256={}", signature(SECRET, body)))])
}

async fn reads_webhooks(mock: &Mock) {
    let forge = mock.client().await;
    let read = |event: &str, action: &str, fields: Value| {
        let common = json!({ "action": action, "sender": alice(), "repository": { "full_name": "Acme/App" } });
        let body = mock.webhook(event, with(common, fields));
        let event = forge.read_webhook(SECRET, &signed(event, &body), &body).unwrap();
        event.map(|Event { sender, action }| {
            assert_eq!(sender, alice());
            action
        })
    };
    let label = json!({ "name": "remit" });
    let labels = vec!["remit".to_owned()];
    let closed = json!({ "state": "closed" });

    let labelled =
        json!({ "issue": with(issue_json(), json!({ "labels": [{ "name": "old" }, label] })), "label": label });
    let expected = Action::IssueLabelled { issue: issue(), labels: labels.clone() };
    assert_eq!(read("issues", "labeled", labelled.clone()), Some(expected));
    assert_eq!(read("issues", "unlabeled", labelled), None);
    assert_eq!(read("issues", "opened", json!({ "issue": issue_json() })), None);
    assert_eq!(read("issues", "labeled", json!({ "issue": with(issue_json(), closed.clone()), "label": label })), None);

    let labelled = json!({ "pull_request": pull_json(), "label": label });
    assert_eq!(
        read("pull_request", "labeled", labelled),
        Some(Action::PullLabelled { pull: pull(), labels, has_changed: false })
    );
    for action in ["opened", "reopened", "ready_for_review", "synchronize"] {
        let changed = read("pull_request", action, json!({ "pull_request": pull_json() }));
        assert_eq!(changed, Some(Action::PullChanged { pull: pull() }));
    }
    let draft = with(pull_json(), json!({ "draft": true }));
    assert_eq!(read("pull_request", "synchronize", json!({ "pull_request": draft })), None);
    let closing = read("pull_request", "closed", json!({ "pull_request": with(pull_json(), closed) }));
    assert_eq!(closing, Some(Action::PullClosed { number: pull().number }));

    for (state, is_acted_on) in [("commented", true), ("changes_requested", true), ("approved", false)] {
        let review = json!({ "id": 2, "user": alice(), "state": state, "body": null });
        let action = read("pull_request_review", "submitted", json!({ "pull_request": pull_json(), "review": review }));
        let review = ReviewNotice { id: Some(2), author: alice(), body: String::new() };
        assert_eq!(action, is_acted_on.then_some(Action::Reviewed { pull: pull(), review }));
    }
}

#[tokio::test]
async fn a_forged_webhook_is_refused_before_it_is_parsed() {
    let forge = Mock::start(ForgeKind::GitHub, None).await.client().await;
    let body = b"not JSON";
    let good = signature(SECRET, body);
    for forged in
        [format!("sha256={}", signature("wrong", body)), format!("sha256={}", &good[..8]), "sha256=".into(), good]
    {
        let headers = headers(&[("x-hub-signature-256", &forged)]);
        assert_eq!(forge.read_webhook(SECRET, &headers, body), Err(WebhookError::BadSignature));
    }
    assert_eq!(forge.read_webhook(SECRET, &HeaderMap::new(), body), Err(WebhookError::BadSignature));
    let with_no_secret = headers(&[("x-hub-signature-256", &format!("sha256={}", signature("", body)))]);
    assert_eq!(forge.read_webhook("", &with_no_secret, body), Err(WebhookError::BadSignature));
}

#[tokio::test]
async fn a_signed_webhook_must_be_json_about_this_project() {
    let forge = Mock::start(ForgeKind::GitHub, None).await.client().await;
    let read = |event, body: &str| forge.read_webhook(SECRET, &signed(event, body.as_bytes()), body.as_bytes());
    assert_eq!(read("ping", "{}"), Ok(None));
    let other = r#"{"repository": {"full_name": "acme/other"}}"#;
    assert_eq!(read("issues", other), Err(WebhookError::OtherProject("acme/other".into())));
    for body in ["", "[]", r#"{"action": "labeled", "repository": {"full_name": "acme/app"}, "issue": 1}"#] {
        assert!(matches!(read("issues", body), Err(WebhookError::Malformed(_))), "{body}");
    }

    let mut form = signed("issues", b"payload=%7B%7D");
    form.extend(headers(&[("content-type", "application/x-www-form-urlencoded")]));
    let error = forge.read_webhook(SECRET, &form, b"payload=%7B%7D").unwrap_err();
    assert!(error.to_string().contains("choose the content type application/json"));
}
