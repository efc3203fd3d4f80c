//! Works out whether an account may push on Gitea, where no one request says so.
//!
//! Only a repository's administrators may ask for an account's permission, and the answer is `read` for a member of a
//! team that writes. Anyone may list the accounts that issues can be assigned to, but that list has the members of
//! teams that only read, too.

use std::collections::BTreeMap;

use anyhow::Result;
use remit_core::types::Hint;
use serde::Deserialize;

use super::LARGEST_PAGES;
use crate::forge::github_style::{Repository, is_write_level};
use crate::forge::{ForgeError, User};

#[derive(Deserialize)]
struct Team {
    id: u64,
    permission: String,
    /// Its access to each part of a repository.
    units_map: Option<BTreeMap<String, String>>,
}

impl Team {
    fn can_push(&self) -> bool {
        let to_code = self.units_map.as_ref().and_then(|units| units.get("repo.code"));
        matches!(self.permission.as_str(), "admin" | "owner") || to_code.is_some_and(|level| is_write_level(level))
    }
}

pub async fn can_write(repository: &Repository, user: &User) -> Result<bool> {
    if !is_listed(repository, &repository.path("assignees"), user).await? {
        return Ok(false);
    }
    // A repository that a person owns has no teams.
    let teams: Vec<Team> = repository.api.get_if_supported(&repository.path("teams")).await?.unwrap_or_default();
    if teams.iter().all(Team::can_push) {
        return Ok(true);
    }

    // The account may be listed only for a team that reads, so look for a grant that lets it push.
    let mut grants = vec![repository.has_write_permission(user).await];
    for team in teams.iter().filter(|team| team.can_push()) {
        grants.push(is_listed(repository, &format!("teams/{}/members{LARGEST_PAGES}", team.id), user).await);
    }
    if grants.iter().any(|grant| matches!(grant, Ok(true))) {
        return Ok(true);
    }
    match grants.into_iter().find_map(Result::err) {
        None => Ok(false),
        Some(error) if matches!(error.downcast_ref(), Some(ForgeError::Denied(_) | ForgeError::NotFound(_))) => Err(
            ForgeError::Denied("it can't see all of the repository's teams and collaborators".to_owned()),
        )
        .or_problem(
            format!("Gitea won't say whether `{}` may push, since the repository has a team that may not", user.login),
            "make the token's account an owner of the organization, and give the token the scope `read:organization`",
        ),
        Some(error) => Err(error),
    }
}

async fn is_listed(repository: &Repository, path: &str, user: &User) -> Result<bool> {
    Ok(repository.api.list::<User>(path).await?.iter().any(|listed| listed.id == user.id))
}
