//! Finds a team's components, and checks them against its grants, pins and signers.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use remit_core::keys::PublicKey;
use remit_core::team::Team;
use remit_core::types::{Digest, problem};
use remit_services::registry;
use remit_store::blocking;
use remit_store::storage::Storage;

use super::ChosenTeam;
use super::policies::builtin_name;
use crate::Host;
use crate::scheduler::Component;
use crate::wasm::signature;

/// Finds a component by `builtin:NAME`, a path, or `oci://…`. A registry is asked only if the home has no copy.
pub async fn find_component(host: &Host, name: &str, pin: Option<Digest>) -> Result<Component> {
    if !name.starts_with(registry::SCHEME) {
        return blocking(|| Component::find(name));
    }
    let home = host.home();
    let stored = blocking(|| pin.into_iter().chain(home.pulled(name)).find_map(|digest| home.component(digest).ok()));
    if let Some(bytes) = stored {
        return Component::new(name, bytes.into());
    }
    pull_component(host, name).await
}

/// Downloads the component that a reference names now, and keeps it for use offline.
pub async fn pull_component(host: &Host, reference: &str) -> Result<Component> {
    let bytes = registry::pull(host.env(), reference, crate::wasm::MAX_COMPONENT_BYTES).await?;
    blocking(|| {
        let component = Component::new(reference, bytes.into())?;
        host.home().store_pulled(reference, component.manifest.digest, &component.bytes)?;
        Ok(component)
    })
}

/// Refuses a component that none of the team's `signers` signed. Built-in components are part of the binary, so they
/// need no signature.
pub fn check_signer(team: &Team, component: &Component) -> Result<()> {
    let Some(signers) = team.spec.signers.as_ref().filter(|_| builtin_name(&component.bytes).is_none()) else {
        return Ok(());
    };
    let cause = match signature::signer(&component.bytes).map(|key| key.map(PublicKey::from)) {
        Ok(Some(key)) if signers.contains(&key) => return Ok(()),
        Ok(Some(key)) => {
            format!("is signed by {}, which is not among the team's `signers`", key.fingerprint())
        }
        Ok(None) => "is not signed, and the team has `signers`".to_owned(),
        Err(error) => error.to_string(),
    };
    Err(problem(
        format!("`{}` {cause}", component.name),
        "get it from someone whom the team trusts, who signs it with `remit role sign`",
    ))
}

/// Finds and checks the component of each role.
pub async fn load_components(host: &Host, chosen: &ChosenTeam, team: &Team) -> Result<BTreeMap<String, Component>> {
    let file = &chosen.file;
    let mut components = BTreeMap::new();
    for (name, role) in &team.roles {
        let pin = team.spec.roles.get(name).and_then(|spec| spec.digest);
        let component = match chosen.stored.get(name) {
            Some(digest) => blocking(|| Component::new(&role.component, host.storage().component(*digest)?.into())),
            None => find_component(host, &role.component, pin).await,
        };
        let component = component.with_context(|| format!("the role `{name}` can't be loaded"))?;
        let found = component.manifest.digest;
        if let Some(pinned) = pin.filter(|pinned| *pinned != found) {
            let message = format!("the role `{name}` is pinned to {pinned}, but `{}` is {found}", role.component);
            return Err(file.error_at(
                &["roles", name, "digest"],
                message,
                "get the pinned component, or change the pin if you trust this one",
            ));
        }
        check_signer(team, &component)?;
        if let Some((message, hint)) = component.ungranted_imports(team, name) {
            return Err(file.error_at(&["roles", name, "tools"], message, hint));
        }
        if !chosen.replaced_roles.contains(name) {
            component.manifest.declaration.check_settings(file, name, &role.component)?;
        }
        components.insert(name.clone(), component);
    }
    Ok(components)
}
