//! Tests of where Gitea differs from GitHub. The replies and webhooks have the shapes that Gitea 1.25 sends.

use serde_json::{Value, json};

use super::github::{issue_json, pull_json};
use super::mock::{Mock, Reply};
use super::*;
use crate::forge::{Action, ForgeKind, Labelling, ReviewNotice, Thread, WebhookError};

fn bob() -> Value {
    json!({ "id": 8, "login": "bob" })
}

#[tokio::test]
async fn who_may_push_is_found_out_without_admin_access_where_that_is_certain() {
    let mock = Mock::start(ForgeKind::Gitea, None).await;
    let forge = mock.client().await;
    let writers = json!({ "id": 1, "permission": "none", "units_map": { "repo.code": "write" } });
    let readers = json!({ "id": 2, "permission": "none", "units_map": { "repo.code": "read", "repo.pulls": "write" } });
    let expect_teams = |teams: Reply| {
        mock.get("repos/acme/app/assignees", json!([alice()]));
        mock.get_with("repos/acme/app/teams", teams);
    };

    mock.get("repos/acme/app/assignees", json!([bob()]));
    assert!(!forge.can_write(&alice()).await.unwrap());
    for teams in [Reply::new(405, json!({})), Reply::new(200, json!([writers]))] {
        expect_teams(teams);
        assert!(forge.can_write(&alice()).await.unwrap());
    }

    let read_only = || Reply::new(200, json!({ "permission": "read", "user": alice() }));
    for (permission, members, expected) in [
        (read_only(), Reply::new(200, json!([alice()])), Some(true)),
        (read_only(), Reply::new(200, json!([bob()])), Some(false)),
        (Reply::new(403, json!({})), Reply::new(404, json!({})), None),
    ] {
        expect_teams(Reply::new(200, json!([writers, readers])));
        mock.get_with("repos/acme/app/collaborators/alice/permission", permission);
        mock.get_with("teams/1/members?limit=50&page=1", members);
        let answer = forge.can_write(&alice()).await;
        assert_eq!(answer.inspect_err(|error| assert!(hint(error).contains("read:organization"))).ok(), expected);
    }
}

#[tokio::test]
async fn two_single_comments_are_both_read_and_a_reply_by_someone_else_is_not() {
    let mock = Mock::start(ForgeKind::Gitea, None).await;
    let review = |id: u64, commit: &str| json!({ "id": id, "user": alice(), "body": "", "state": "COMMENT", "commit_id": commit });
    let comment = |user: Value, line: u32| json!({ "user": user, "path": "a.rs", "position": line, "body": "Why?" });
    let reviews =
        json!([review(1, "old"), review(2, "new"), review(3, "new"), with(review(4, "new"), json!({ "user": bob() }))]);
    mock.get("repos/acme/app/pulls/5/reviews?limit=50&page=1", reviews);
    mock.get("repos/acme/app/pulls/5/reviews/2/comments", json!([comment(json!(alice()), 4), comment(bob(), 4)]));
    mock.get("repos/acme/app/pulls/5/reviews/3/comments", json!([comment(json!(alice()), 0)]));

    let notice = ReviewNotice { id: None, author: alice(), body: String::new() };
    let remarks = mock.client().await.review_remarks(5, &notice).await.unwrap();
    assert_eq!(remarks, [remark(Some("a.rs"), Some(4), "Why?"), remark(Some("a.rs"), None, "Why?")]);
}

#[tokio::test]
async fn the_timeline_says_who_last_added_a_label_and_whether_a_webhook_is_about_that() {
    let mock = Mock::start(ForgeKind::Gitea, None).await;
    let entry = |id: u64, minute: u32, user: Value, body: &str, label: Value| json!({ "id": id, "created_at": format!("2026-01-01T10:{minute:02}:00+01:00"), "user": user, "body": body, "label": label });
    let timeline = json!([
        entry(1, 1, bob(), "1", json!({ "name": "remit" })),
        entry(2, 2, bob(), "", json!({ "name": "remit" })),
        entry(3, 3, json!(alice()), "1", json!({ "name": "remit" })),
        entry(4, 3, json!(alice()), "1", json!({ "name": "easy" })),
        entry(5, 4, bob(), "1", json!({ "name": "bug" })),
        entry(6, 5, bob(), "", json!({ "name": "old" })),
        entry(7, 6, bob(), "1", Value::Null),
    ]);
    for (listed, is_news) in [("remit easy old", true), ("remit easy old bug", false), ("remit easy", false)] {
        mock.get("repos/acme/app/issues/3/timeline", timeline.clone());
        let listed: Vec<_> = listed.split(' ').map(str::to_owned).collect();
        let labelling = mock.client().await.last_labelling(Thread::Issue(3), "remit", &listed).await.unwrap();
        assert_eq!(labelling, Some(Labelling { id: 3, by: alice(), is_news }), "{listed:?}");
    }
}

#[tokio::test]
async fn webhooks_are_checked_and_read() {
    let forge = Mock::start(ForgeKind::Gitea, None).await.client().await;
    let read_signed_with = |secret: &str, event: &str, action: &str, fields: Value| {
        let common = json!({ "action": action, "sender": alice(), "repository": { "full_name": "acme/app" } });
        let body = with(common, fields).to_string().into_bytes();
        let headers = headers(&[("x-gitea-event", event), ("x-gitea-signature", &signature(secret, &body))]);
        forge.read_webhook(SECRET, &headers, &body).map(|event| event.map(|event| event.action))
    };
    let read = |event, action, fields| read_signed_with(SECRET, event, action, fields).unwrap();
    assert_eq!(read_signed_with("wrong", "issues", "opened", json!({})), Err(WebhookError::BadSignature));

    let labelled =
        json!({ "issue": with(issue_json(), json!({ "labels": [{ "name": "remit" }], "pull_request": null })) });
    assert_eq!(read("issues", "opened", labelled.clone()), None);
    let expected = Action::IssueLabelled { issue: issue(), labels: vec!["remit".into()] };
    assert_eq!(read("issues", "label_updated", labelled), Some(expected));

    for (old_title, expected) in [("wip: Fix", Some(Action::PullChanged { pull: pull() })), ("Fix", None)] {
        let edit = json!({ "pull_request": pull_json(), "changes": { "title": { "from": old_title } } });
        assert_eq!(read("pull_request", "edited", edit), expected);
    }

    let reviewed = json!({ "pull_request": pull_json(), "review": { "content": "Close." } });
    let review = ReviewNotice { id: None, author: alice(), body: "Close.".into() };
    let expected = Action::Reviewed { pull: pull(), review };
    assert_eq!(read("pull_request_rejected", "reviewed", reviewed.clone()), Some(expected));
    assert_eq!(read("pull_request_approved", "reviewed", reviewed), None);
}
