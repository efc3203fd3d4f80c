//! Finds the project in a git remote or an issue's address. No error quotes an address, since one may hold a password.

use std::sync::Arc;

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_core::types::problem;
use url::Url;

use super::api::Api;
use super::gitea::Gitea;
use super::github::GitHub;
use super::gitlab::GitLab;
use super::{Forge, ForgeKind};

/// The public forges: the kind, the host of its pages, and its other hosts.
const WELL_KNOWN: [(ForgeKind, &str, &[&str]); 4] = [
    (ForgeKind::GitHub, "github.com", &["www.github.com", "ssh.github.com"]),
    (ForgeKind::GitLab, "gitlab.com", &["www.gitlab.com", "altssh.gitlab.com"]),
    (ForgeKind::Gitea, "gitea.com", &[]),
    (ForgeKind::Gitea, "codeberg.org", &[]),
];

/// One repository on a forge.
#[derive(Clone, Debug, PartialEq)]
pub struct Project {
    pub kind: ForgeKind,
    /// The forge's front page. It ends with a slash.
    pub site: Url,
    /// Such as `owner/name`, or `group/subgroup/name`.
    pub path: String,
}

impl Project {
    /// The project that a git remote names, by HTTP or by SSH. Without `kind`, only the well-known hosts are recognised.
    /// Returns `None` for any other host then, and for a remote that is a path or a `file://` URL.
    pub fn of_remote(remote: &str, kind: Option<ForgeKind>) -> Result<Option<Self>> {
        let Some(url) = remote_as_url(remote.trim()) else { return Ok(None) };
        let malformed = || {
            problem(
                "the remote's address doesn't name a repository on a forge",
                "use the address that the repository's page gives for cloning, such as `https://HOST/OWNER/NAME.git`",
            )
        };
        let Some(address) = Address::parse(&url) else {
            return if kind.is_some() { Err(malformed()) } else { Ok(None) };
        };
        let Some(kind) = address.kind(kind)? else { return Ok(None) };
        address.project(kind, &address.segments).ok_or_else(malformed).map(Some)
    }

    /// The project and the number in the address of an issue's page.
    pub fn of_issue(address: &str, kind: Option<ForgeKind>) -> Result<(Self, u64)> {
        let malformed = || {
            problem(
                "the address is not that of an issue's page",
                "copy it from the browser; it looks like `https://HOST/OWNER/NAME/issues/12`",
            )
        };
        let address = address.trim();
        let url = if address.contains("://") { address.to_owned() } else { format!("https://{address}") };
        let address = Address::parse(&url).ok_or_else(malformed)?;
        let [before @ .., page, number] = address.segments.as_slice() else { return Err(malformed()) };
        if matches!(page.as_str(), "pull" | "pulls" | "merge_requests") {
            return Err(problem("the address is a pull request's, and not an issue's", "give an issue's address"));
        }
        let number = number.parse().ok().filter(|number| *number > 0).ok_or_else(malformed)?;
        if !matches!(page.as_str(), "issues" | "work_items") {
            return Err(malformed());
        }
        let looks_like_gitlab = before.last().is_some_and(|segment| segment == "-");
        let Some(kind) = address.kind(kind)?.or(looks_like_gitlab.then_some(ForgeKind::GitLab)) else {
            return Err(problem(
                "the issue's address doesn't show which kind of forge it is on",
                "add `--forge github|gitlab|gitea`",
            ));
        };
        Ok((address.project(kind, before).ok_or_else(malformed)?, number))
    }

    /// Whether both are the same repository. Forges ignore the case of a path.
    ///
    /// An SSH remote doesn't show the port or the folder of the forge's pages, so those count only if both have one.
    pub fn is(&self, other: &Self) -> bool {
        let ports_differ = self.site.port().zip(other.site.port()).is_some_and(|(ours, theirs)| ours != theirs);
        let folders = [self.site.path(), other.site.path()];
        let folders_differ = !folders.contains(&"/") && folders[0] != folders[1];
        self.kind == other.kind
            && self.site.host() == other.site.host()
            && self.path.eq_ignore_ascii_case(&other.path)
            && !ports_differ
            && !folders_differ
    }

    /// Makes a client. With no token, it can read only what is public.
    pub async fn connect(&self, token: Option<&str>, env: &HostEnv) -> Result<Arc<dyn Forge>> {
        let api = Api::new(self, token, env).await?;
        Ok(match self.kind {
            ForgeKind::GitHub => Arc::new(GitHub::new(api, &self.path)),
            ForgeKind::GitLab => Arc::new(GitLab::new(api, &self.path)),
            ForgeKind::Gitea => Arc::new(Gitea::new(api, &self.path)),
        })
    }

    /// The address under which the forge's API is. It ends with a slash.
    pub(super) fn api_root(&self) -> Result<Url> {
        Ok(self.site.join(match self.kind {
            ForgeKind::GitHub if self.site.host_str() == Some("github.com") => "https://api.github.com/",
            ForgeKind::GitHub => "api/v3/",
            ForgeKind::GitLab => "api/v4/",
            ForgeKind::Gitea => "api/v1/",
        })?)
    }
}

/// Spells git's `user@host:path` as a URL. Returns `None` for a remote on this machine.
fn remote_as_url(remote: &str) -> Option<String> {
    if let Some((scheme, _)) = remote.split_once("://") {
        return (!scheme.eq_ignore_ascii_case("file")).then(|| remote.to_owned());
    }
    // As in git, a colon marks a host only if it comes before the first slash.
    let before_slash = remote.split('/').next()?;
    let host_start = before_slash.rfind('@').map_or(0, |at| at + 1);
    let host_end = before_slash.find(']').unwrap_or(host_start).max(host_start);
    let colon = host_end + before_slash[host_end..].find(':')?;
    Some(format!("ssh://{}/{}", &remote[host_start..colon], &remote[colon + 1..]))
}

/// What matters of a URL. Its user, password, query and fragment are dropped.
struct Address {
    /// The scheme, host and port of the forge's pages.
    origin: Url,
    segments: Vec<String>,
    well_known: Option<ForgeKind>,
}

impl Address {
    fn parse(text: &str) -> Option<Self> {
        let url = Url::parse(text).ok()?;
        let host = url.host_str()?.to_ascii_lowercase();
        let well_known = WELL_KNOWN.iter().find(|(_, main, others)| *main == host || others.contains(&host.as_str()));
        let origin = match (well_known, url.scheme()) {
            (Some((_, main, _)), _) => format!("https://{main}"),
            (None, "http" | "https") => url.origin().ascii_serialization(),
            // The port of SSH says nothing about that of the pages.
            (None, "ssh" | "git" | "git+ssh" | "ssh+git") => format!("https://{host}"),
            (None, _) => return None,
        };
        Some(Self {
            origin: Url::parse(&origin).ok()?,
            segments: url.path_segments()?.filter(|segment| !segment.is_empty()).map(str::to_owned).collect(),
            well_known: well_known.map(|(kind, ..)| *kind),
        })
    }

    /// A well-known host of another kind than `chosen` is refused, since it would be sent the wrong forge's token.
    fn kind(&self, chosen: Option<ForgeKind>) -> Result<Option<ForgeKind>> {
        match (self.well_known, chosen) {
            (Some(known), Some(chosen)) if known != chosen => {
                Err(problem(format!("{} is {known}, and not {chosen}", self.origin), "leave out `--forge`"))
            }
            (known, chosen) => Ok(known.or(chosen)),
        }
    }

    /// The project that these segments of the address name.
    fn project(&self, kind: ForgeKind, segments: &[String]) -> Option<Project> {
        let (folder, path): (&[String], &[String]) = match kind {
            // Groups nest, and `-` ends the project's path.
            ForgeKind::GitLab => (&[], segments.split(|segment| segment == "-").next()?),
            // Gitea may be served from a folder of its host.
            ForgeKind::Gitea if self.well_known.is_none() => segments.split_at(segments.len().checked_sub(2)?),
            ForgeKind::Gitea | ForgeKind::GitHub => (&[], segments.get(..2)?),
        };
        let path = path.join("/");
        let path = path.strip_suffix(".git").unwrap_or(&path);
        let is_valid = path.contains('/') && path.split('/').all(is_name) && folder.iter().all(|name| is_name(name));
        let mut site = self.origin.clone();
        site.path_segments_mut().ok()?.pop_if_empty().extend(folder).push("");
        is_valid.then(|| Project { kind, site, path: path.to_owned() })
    }
}

/// Whether a forge could give this name to an account, a group or a repository. Such a name is safe in a URL as it is.
fn is_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.+~".contains(c))
}
