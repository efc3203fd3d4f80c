use remit_core::env::HostEnv;

use super::{TOKEN, hint};
use crate::forge::ForgeKind::{self, GitHub, GitLab, Gitea};
use crate::forge::Project;

fn shown(project: &Project) -> String {
    format!("{} {} {}", project.kind, project.site, project.path)
}

fn remote(address: &str, kind: ForgeKind) -> Project {
    Project::of_remote(address, Some(kind)).unwrap().unwrap()
}

#[test]
fn remotes_are_read_as_people_paste_them() {
    for (address, kind, expected) in [
        ("https://github.com/acme/app", None, "GitHub https://github.com/ acme/app"),
        (" https://GitHub.com/acme/app.git/\n", None, "GitHub https://github.com/ acme/app"),
        ("http://www.github.com/acme/app/tree/main?x=1#readme", None, "GitHub https://github.com/ acme/app"),
        ("git@github.com:acme/app.git", None, "GitHub https://github.com/ acme/app"),
        ("github.com:/acme/app", None, "GitHub https://github.com/ acme/app"),
        ("ssh://git@ssh.github.com:443/acme/app.git", None, "GitHub https://github.com/ acme/app"),
        ("https://me:hunter2@gitlab.com/a/b/c.git", None, "GitLab https://gitlab.com/ a/b/c"),
        ("https://gitlab.com/a/b/-/tree/main", None, "GitLab https://gitlab.com/ a/b"),
        ("git@codeberg.org:acme/app.git", None, "Gitea https://codeberg.org/ acme/app"),
        ("ssh://git@git.test:2222/acme/app.git", Some(GitLab), "GitLab https://git.test/ acme/app"),
        ("git@[::1]:acme/app.git", Some(Gitea), "Gitea https://[::1]/ acme/app"),
        (
            "https://me:hunter2@git.test:3000/code/acme/app.git",
            Some(Gitea),
            "Gitea https://git.test:3000/code/ acme/app",
        ),
    ] {
        assert_eq!(shown(&Project::of_remote(address, kind).unwrap().unwrap()), expected, "{address}");
    }
}

#[test]
fn a_path_or_an_unknown_host_is_no_project() {
    for path in ["", "/srv/app.git", "../app", "./a:b/c", "file:///srv/acme/app"] {
        assert_eq!(Project::of_remote(path, Some(Gitea)).unwrap(), None, "{path}");
    }
    for address in ["https://git.test/acme/app", "git@github.com.evil.test:acme/app", "https://github.com@git.test/a/b"]
    {
        assert_eq!(Project::of_remote(address, None).unwrap(), None, "{address}");
    }
}

#[test]
fn issues_are_read_as_people_paste_them() {
    for (address, kind, expected) in [
        ("https://github.com/acme/app/issues/12/#issuecomment-1", None, "GitHub https://github.com/ acme/app"),
        ("github.com/acme/app/issues/12?x=1", None, "GitHub https://github.com/ acme/app"),
        ("https://git.test/a/b/c/-/issues/12", None, "GitLab https://git.test/ a/b/c"),
        ("https://git.test/a/b/-/work_items/12", None, "GitLab https://git.test/ a/b"),
        ("https://gitlab.com/a/b/issues/12", None, "GitLab https://gitlab.com/ a/b"),
        ("http://me:hunter2@localhost:3000/code/a/b/issues/12", Some(Gitea), "Gitea http://localhost:3000/code/ a/b"),
    ] {
        let (project, number) = Project::of_issue(address, kind).unwrap();
        assert_eq!((shown(&project).as_str(), number), (expected, 12), "{address}");
    }
}

#[test]
fn a_wrong_address_gets_a_next_step_and_its_password_is_not_shown() {
    for (rest, kind, expected) in [
        ("git.test/a/b/issues/1", None, "--forge github|gitlab|gitea"),
        ("github.com/a/b/issues/1", Some(Gitea), "leave out `--forge`"),
        ("github.com/a/b/pull/1", None, "give an issue's address"),
        ("github.com/a/b/issues/0", None, "copy it from the browser"),
        ("github.com/a/issues/1", None, "copy it from the browser"),
        ("github.com/a/b%2F..%2Fc/issues/1", None, "copy it from the browser"),
        ("github.com:port/a/b/issues/1", None, "copy it from the browser"),
    ] {
        let error = Project::of_issue(&format!("https://me:hunter2@{rest}"), kind).unwrap_err();
        assert!(hint(&error).contains(expected), "{rest}: {}", hint(&error));
        assert!(!format!("{error:?}").contains("hunter2"));
    }
    for address in ["https://me:hunter2@git.test/app", "https://me:1/hunter2@git.test/a/b", "https://me:hunter2/@x/a/b"]
    {
        assert!(!format!("{:?}", Project::of_remote(address, Some(Gitea)).unwrap_err()).contains("hunter2"));
    }
}

#[test]
fn no_address_causes_a_panic() {
    let pieces = ["https://", "ssh://", "github.com", "/", ":", "@", "[", "]", "é", "-", ".git", "issues", "1", ".."];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let address: String = (0..random.usize(..10)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let kind = random.choice(ForgeKind::ALL).filter(|_| random.bool());
        drop(Project::of_remote(&address, kind));
        drop(Project::of_issue(&address, kind));
    }
}

#[test]
fn a_project_is_the_same_by_ssh_and_by_http() {
    let project = remote("https://git.test:3000/code/acme/app", Gitea);
    assert!(project.is(&remote("git@git.test:ACME/App.git", Gitea)));
    for other in ["git.test:3001/code/acme/app", "git.test:3000/other/acme/app", "git.test/acme/b", "x.test/acme/app"] {
        assert!(!project.is(&remote(&format!("https://{other}"), Gitea)), "{other}");
    }
}

#[test]
fn each_forge_has_its_api_in_its_own_place() {
    for (address, kind, root) in [
        ("git@github.com:a/b", GitHub, "https://api.github.com/"),
        ("git@git.test:a/b", GitHub, "https://git.test/api/v3/"),
        ("git@gitlab.com:a/b", GitLab, "https://gitlab.com/api/v4/"),
        ("https://git.test/code/a/b", Gitea, "https://git.test/code/api/v1/"),
    ] {
        assert_eq!(remote(address, kind).api_root().unwrap().as_str(), root);
    }
}

#[tokio::test]
async fn a_token_is_not_sent_over_plain_http() {
    let project = remote("http://git.test/acme/app", Gitea);
    let error = project.connect(Some(TOKEN), &HostEnv::default()).await.err().unwrap();
    assert_eq!(error.to_string(), "the token in GITEA_TOKEN would go to http://git.test/ unencrypted");
    assert!(project.connect(None, &HostEnv::default()).await.is_ok());
}
