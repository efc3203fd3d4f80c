//! Getting a team's components, and holding them to its grants, pins and signers.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use remit_core::team::{Team, TeamFile};
use remit_core::types::{Digest, problem};
use remit_services::registry;
use remit_store::journal::Home;

use crate::scheduler::Component;
use crate::wasm::signature;

/// From `builtin:NAME`, a path, or `oci://…`. A registry is asked only for what isn't stored yet.
pub async fn find_component(home: &Home, name: &str, pin: Option<Digest>) -> Result<Component> {
    if !name.starts_with(registry::SCHEME) {
        return Component::find(name);
    }
    if let Some(bytes) = pin.into_iter().chain(home.pulled(name)).find_map(|digest| home.component(digest).ok()) {
        return Component::new(name, bytes.into());
    }
    let component = Component::new(name, registry::pull(name, crate::wasm::MAX_COMPONENT_BYTES).await?.into())?;
    home.store_pulled(name, component.manifest.digest, &component.bytes)?;
    Ok(component)
}

/// Built-in components are part of the binary, and need no signer.
pub fn check_signer(team: &Team, component: &Component) -> Result<()> {
    let Some(signers) = team.spec.signers.as_ref().filter(|_| !component.name.starts_with(remit_builtins::PREFIX))
    else {
        return Ok(());
    };
    let fault = match signature::signer(&component.bytes) {
        Ok(Some(key)) if signers.iter().any(|signer| signer.0.key_data() == key.key_data()) => return Ok(()),
        Ok(Some(key)) => {
            format!("is signed by {}, which is not among the team's `signers`", key.fingerprint(Default::default()))
        }
        Ok(None) => "is not signed, and the team has `signers`".to_owned(),
        Err(fault) => fault.to_string(),
    };
    Err(problem(
        format!("`{}` {fault}", component.name),
        "get it from someone whom the team trusts, who signs it with `remit role sign`",
    ))
}

pub async fn load_components(home: &Home, file: &TeamFile, team: &Team) -> Result<BTreeMap<String, Component>> {
    let mut components = BTreeMap::new();
    for (name, role) in &team.roles {
        let pin = team.spec.roles.get(name).and_then(|spec| spec.digest);
        let component = find_component(home, &role.component, pin)
            .await
            .with_context(|| format!("the role `{name}` can't be loaded"))?;
        let found = component.manifest.digest;
        if let Some(pinned) = pin.filter(|pinned| *pinned != found) {
            let message = format!("the role `{name}` is pinned to {pinned}, but `{}` is {found}", role.component);
            return Err(file.refuse(
                &["roles", name, "digest"],
                message,
                "get the pinned component, or change the pin if you trust this one",
            ));
        }
        check_signer(team, &component)?;
        if let Some((message, hint)) = component.beyond(team, name) {
            return Err(file.refuse(&["roles", name, "tools"], message, hint));
        }
        components.insert(name.clone(), component);
    }
    Ok(components)
}
