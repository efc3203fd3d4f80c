use serde_json::{Value, json};

use super::description::{Description, Gaps};
use super::mock::{Mock, Reply};
use super::*;
use crate::forge::{Action, Forge, ForgeKind, ReviewNotice, Thread, WebhookError};

const PROJECT: &str = "projects/acme%2Fapp";

#[tokio::test]
async fn every_request_works() {
    exercise(None).await;
}

#[tokio::test]
#[ignore = "needs GitLab's API description: `make test-gitlab GITLAB_OPENAPI=FILE`"]
async fn on_request_every_request_and_reply_fits_the_published_description() {
    let mut description = Description::load("gitlab", "test-gitlab");
    let paths: &[_] = if description.is_swagger { &["user", "notes", "discussions"] } else { &[] };
    description.gaps = Gaps { paths, lists: true, errors: true };
    exercise(Some(description)).await;
}

async fn exercise(description: Option<Description>) {
    let mock = Mock::start(ForgeKind::GitLab, description).await;
    reads_the_project(&mock).await;
    reads_and_writes_comments(&mock).await;
    finds_opens_and_edits_merge_requests(&mock).await;
    reads_a_comment_as_a_review(&mock).await;
    posts_a_review(&mock).await;
    sets_statuses(&mock).await;
}

fn merge_request_json() -> Value {
    json!({
        "iid": 5, "web_url": pull().url, "state": "opened", "target_branch": "main", "sha": HEAD,
        "description": "A fix.",
    })
}

fn note(author: u64, body: &str) -> Value {
    json!({ "author": { "id": author }, "body": body, "system": false })
}

fn created() -> Reply {
    Reply::new(201, json!({}))
}

async fn reads_the_project(mock: &Mock) {
    let forge = mock.client().await;
    mock.get(PROJECT, json!({ "default_branch": "trunk" }));
    assert_eq!(forge.default_branch().await.unwrap(), "trunk");
    mock.get(PROJECT, json!({}));
    assert!(hint(&forge.default_branch().await.unwrap_err()).contains("push a first commit"));

    let path = format!("{PROJECT}/members/all/7");
    for (level, state, expected) in [(30, "active", true), (20, "active", false), (50, "blocked", false)] {
        mock.get(&path, json!({ "access_level": level, "state": state }));
        assert_eq!(forge.can_write(&alice()).await.unwrap(), expected);
    }
    mock.get_with(&path, Reply::new(404, json!({ "message": "404 Not found" })));
    assert!(!forge.can_write(&alice()).await.unwrap());

    let json = json!({ "iid": 3, "title": "It crashes", "description": "Often.", "web_url": issue().url });
    mock.get(&format!("{PROJECT}/issues/3"), json);
    assert_eq!(forge.issue(3).await.unwrap(), issue());
}

async fn reads_and_writes_comments(mock: &Mock) {
    let forge = mock.client().await;
    let path = format!("{PROJECT}/issues/3/notes?sort=asc&per_page=100");
    let second_page = format!("{path}&page=2");
    mock.get("user", json!({ "id": 2 }));
    let first = json!([note(7, "hers"), with(note(2, "added a label"), json!({ "system": true }))]);
    mock.get_with(&path, Reply::new(200, first).header("link", mock.link_to(&second_page)));
    mock.get(&second_page, json!([note(2, "ours")]));
    assert_eq!(forge.own_posts(Thread::Issue(3)).await.unwrap(), ["ours"]);

    let harmless = json!({ "body": "\\/merge\n\\/label ~x\n/usr/bin/env\n// a comment\nsee /close" });
    mock.expect("POST", &format!("{PROJECT}/issues/3/notes"), harmless, created());
    forge.comment(Thread::Issue(3), "/mer\rge\r\n/label ~x\n/usr/bin/env\n// a comment\nsee /close").await.unwrap();
}

async fn finds_opens_and_edits_merge_requests(mock: &Mock) {
    let forge = mock.client().await;
    let one = format!("{PROJECT}/merge_requests/5");
    mock.get(&one, with(merge_request_json(), json!({ "state": "merged" })));
    assert_eq!(forge.pull(5).await.unwrap(), Pull { is_open: false, ..pull() });

    let path = format!("{PROJECT}/merge_requests?state=opened&source_branch=remit%2Fa%2Bb%26c%231&per_page=100");
    let from_fork = json!({ "iid": 4, "source_project_id": 2, "target_project_id": 1 });
    mock.get(&path, json!([from_fork]));
    assert_eq!(forge.find_pull(BRANCH).await.unwrap(), None);
    mock.get(&path, json!([from_fork, { "iid": 5, "source_project_id": 1, "target_project_id": 1 }]));
    mock.get(&one, merge_request_json());
    assert_eq!(forge.find_pull(BRANCH).await.unwrap(), Some(pull()));

    let request =
        json!({ "source_branch": BRANCH, "target_branch": "main", "title": "Fix it", "description": "A fix." });
    mock.expect("POST", &format!("{PROJECT}/merge_requests"), request, Reply::new(201, merge_request_json()));
    assert_eq!(forge.open_pull(&new_pull()).await.unwrap(), pull());

    mock.expect("PUT", &one, json!({ "description": "New\n\\/merge" }), Reply::new(200, merge_request_json()));
    forge.set_pull_body(5, "New\n/merge").await.unwrap();
}

async fn reads_a_comment_as_a_review(mock: &Mock) {
    let forge = mock.client().await;
    let path = format!("{PROJECT}/merge_requests/5/notes/9");
    let notice = ReviewNotice { id: Some(9), author: alice(), body: "Why?".into() };
    mock.get(&path, note(7, "Why?"));
    assert_eq!(forge.review_remarks(5, &notice).await.unwrap(), [remark(None, None, "Why?")]);
    mock.get(&path, with(note(7, "Why?"), json!({ "position": { "new_path": "a.rs", "new_line": 4 } })));
    assert_eq!(forge.review_remarks(5, &notice).await.unwrap(), [remark(Some("a.rs"), Some(4), "Why?")]);
    mock.get_with(&path, Reply::new(404, json!({ "message": "404 Not found" })));
    assert_eq!(forge.review_remarks(5, &notice).await.unwrap(), []);
}

async fn posts_a_review(mock: &Mock) {
    let forge = mock.client().await;
    let request = format!("{PROJECT}/merge_requests/5");
    let expect_reading_the_diff = || {
        let versions = json!([{ "id": 2, "head_commit_sha": "later" }, { "id": 1, "head_commit_sha": HEAD }]);
        mock.get(&format!("{request}/versions?per_page=100"), versions);
        let diff = "@@ -1,2 +1,3 @@\n a\n-b\n+c\n+d\n@@ -20 +21 @@ fn f() {\n e\n";
        let file = json!({ "old_path": "old.rs", "new_path": "new.rs", "diff": diff });
        let version =
            json!({ "base_commit_sha": "b", "start_commit_sha": "s", "head_commit_sha": HEAD, "diffs": [file] });
        mock.get(&format!("{request}/versions/1"), version);
    };
    let position = json!({
        "position_type": "text", "base_sha": "b", "start_sha": "s", "head_sha": HEAD,
        "old_path": "old.rs", "new_path": "new.rs",
    });

    // An earlier attempt got as far as the comment on line 2.
    expect_reading_the_diff();
    mock.get("user", json!({ "id": 2 }));
    let posted = with(note(2, "Why?"), json!({ "position": with(position.clone(), json!({ "new_line": 2 })) }));
    mock.get(&format!("{request}/notes?sort=asc&per_page=100"), json!([posted]));
    for lines in [json!({ "new_line": 3 }), json!({ "new_line": 21, "old_line": 20 })] {
        let comment = json!({ "body": "Why?", "position": with(position.clone(), lines) });
        mock.expect("POST", &format!("{request}/discussions"), comment, created());
    }
    mock.expect("POST", &format!("{request}/notes"), json!({ "body": "Fine." }), created());
    forge.post_review(5, HEAD, "Fine.", &[2, 3, 21].map(line_comment)).await.unwrap();

    // Nothing is posted if one of the lines is not in the diff.
    expect_reading_the_diff();
    let error = forge.post_review(5, HEAD, "Fine.", &[3, 10].map(line_comment)).await.unwrap_err();
    assert!(matches!(cause(&error), ForgeError::Invalid(message) if message.contains("line 10")));
}

async fn sets_statuses(mock: &Mock) {
    let forge = mock.client().await;
    let path = format!("{PROJECT}/statuses/{HEAD}");
    let request = |state: &str| {
        let description = "é".repeat(254) + "…";
        json!({ "name": "remit", "state": state, "description": description, "target_url": "https://remit.test/run" })
    };
    let long = "é".repeat(256);
    for (state, name) in
        [(CommitState::Pending, "pending"), (CommitState::Success, "success"), (CommitState::Failure, "failed")]
    {
        mock.expect("POST", &path, request(name), Reply::new(200, json!({})));
        forge.set_status(HEAD, &status(state, &long)).await.unwrap();
    }
    for (existing, is_a_repeat) in [(json!([{ "status": "pending" }]), true), (json!([]), false)] {
        mock.expect("POST", &path, request("pending"), Reply::new(400, json!({ "message": "No" })));
        mock.get(&format!("{PROJECT}/repository/commits/{HEAD}/statuses?name=remit"), existing);
        assert_eq!(forge.set_status(HEAD, &status(CommitState::Pending, &long)).await.is_ok(), is_a_repeat);
    }
}

async fn client() -> std::sync::Arc<dyn Forge> {
    Mock::start(ForgeKind::GitLab, None).await.client().await
}

fn read(forge: &dyn Forge, event: &str, fields: Value) -> Result<Option<Action>, WebhookError> {
    let common = json!({ "user": { "id": 7, "username": "alice" }, "project": { "path_with_namespace": "acme/app" } });
    let headers = headers(&[("x-gitlab-event", event), ("x-gitlab-token", SECRET)]);
    let event = forge.read_webhook(SECRET, &headers, with(common, fields).to_string().as_bytes())?;
    Ok(event.inspect(|event| assert_eq!(event.sender, alice())).map(|event| event.action))
}

fn hooked_merge_request() -> Value {
    json!({
        "iid": 5, "url": pull().url, "state": "opened", "target_branch": "main", "description": "A fix.",
        "last_commit": { "id": HEAD }, "draft": false,
    })
}

fn label_change(previous: &[&str], current: &[&str]) -> Value {
    let labels = |titles: &[&str]| titles.iter().map(|title| json!({ "title": title })).collect::<Value>();
    json!({ "labels": { "previous": labels(previous), "current": labels(current) } })
}

#[tokio::test]
async fn only_the_labels_that_an_open_issue_has_just_got_are_told_of() {
    let forge = client().await;
    let labelled = Some(Action::IssueLabelled { issue: issue(), labels: vec!["remit".into()] });
    for (action, state, changes, expected) in [
        ("open", "opened", json!({}), &labelled),
        ("update", "opened", label_change(&["old"], &["old", "remit"]), &labelled),
        ("update", "opened", label_change(&["old", "remit"], &["remit"]), &None),
        ("update", "opened", json!({}), &None),
        ("update", "closed", label_change(&[], &["remit"]), &None),
    ] {
        let attributes = json!({
            "iid": 3, "title": "It crashes", "description": "Often.", "url": issue().url, "state": state, "action": action,
        });
        let fields = json!({ "object_attributes": attributes, "labels": [{ "title": "remit" }], "changes": changes });
        assert_eq!(&read(&*forge, "Issue Hook", fields.clone()).unwrap(), expected, "{fields}");
        assert_eq!(read(&*forge, "Confidential Issue Hook", fields), Ok(None));
    }
}

#[tokio::test]
async fn a_merge_request_changes_only_with_new_commits_or_by_becoming_ready() {
    let forge = client().await;
    let changed = Some(Action::PullChanged { pull: pull() });
    let [labelled, both] = [false, true]
        .map(|has_changed| Some(Action::PullLabelled { pull: pull(), labels: vec!["bug".into()], has_changed }));
    for (attributes, changes, expected) in [
        (json!({ "action": "open" }), json!({}), &changed),
        (json!({ "action": "reopen" }), json!({}), &changed),
        (json!({ "action": "update", "oldrev": "abc" }), json!({}), &changed),
        (json!({ "action": "update" }), json!({ "draft": { "previous": true, "current": false } }), &changed),
        (json!({ "action": "update" }), label_change(&[], &["bug"]), &labelled),
        (json!({ "action": "update", "oldrev": "abc" }), label_change(&[], &["bug"]), &both),
        (json!({ "action": "update", "oldrev": "abc", "draft": true }), label_change(&[], &["bug"]), &labelled),
        (json!({ "action": "update" }), json!({ "title": { "previous": "a", "current": "b" } }), &None),
        (json!({ "action": "update", "oldrev": "abc", "draft": true }), json!({}), &None),
        (json!({ "action": "update", "oldrev": "abc", "state": "closed" }), json!({}), &None),
        (
            json!({ "action": "merge", "state": "merged" }),
            json!({}),
            &Some(Action::PullClosed { number: pull().number }),
        ),
        (json!({ "action": "open", "last_commit": null }), json!({}), &None),
        (json!({ "action": "open", "work_in_progress": true }), json!({}), &None),
        (json!({ "action": "approved" }), json!({}), &None),
    ] {
        let fields = json!({ "object_attributes": with(hooked_merge_request(), attributes), "changes": changes });
        assert_eq!(&read(&*forge, "Merge Request Hook", fields.clone()).unwrap(), expected, "{fields}");
    }
}

#[tokio::test]
async fn a_merge_request_that_is_opened_with_some_other_label_has_changed() {
    let attributes = with(hooked_merge_request(), json!({ "action": "open" }));
    let fields = json!({ "object_attributes": attributes, "labels": [{ "title": "bug" }], "changes": {} });
    let action = read(&*client().await, "Merge Request Hook", fields).unwrap().unwrap();
    assert_eq!(action.clone().for_label("remit"), Action::PullChanged { pull: pull() });
    assert_eq!(action.clone().for_label("Bug"), action);
}

#[tokio::test]
async fn only_a_new_comment_by_a_person_on_a_merge_request_is_a_review() {
    let forge = client().await;
    let read_note = |differences: Value| {
        let note =
            json!({ "id": 9, "note": "Why?", "noteable_type": "MergeRequest", "system": false, "action": "create" });
        let fields = json!({ "object_attributes": with(note, differences), "merge_request": hooked_merge_request() });
        read(&*forge, "Note Hook", fields).unwrap()
    };
    let review = ReviewNotice { id: Some(9), author: alice(), body: "Why?".into() };
    assert_eq!(read_note(json!({})), Some(Action::Reviewed { pull: pull(), review }));
    assert_eq!(read_note(json!({ "system": true })), None);
    assert_eq!(read_note(json!({ "action": "update" })), None);
    assert_eq!(read_note(json!({ "noteable_type": "Issue" })), None);
}

#[tokio::test]
async fn a_webhook_needs_the_secret_and_must_be_about_this_project() {
    let forge = client().await;
    for forged in [headers(&[]), headers(&[("x-gitlab-token", "")]), headers(&[("x-gitlab-token", &SECRET[..5])])] {
        assert_eq!(forge.read_webhook(SECRET, &forged, b"not JSON"), Err(WebhookError::BadSignature));
    }
    let other = json!({ "project": { "path_with_namespace": "acme/app/other" } });
    assert_eq!(read(&*forge, "Issue Hook", other), Err(WebhookError::OtherProject("acme/app/other".into())));
    let malformed = read(&*forge, "Issue Hook", json!({ "object_attributes": [] }));
    assert!(matches!(malformed, Err(WebhookError::Malformed(_))));
}
