//! The team's components: found, held to their grants, compiled and linked, before any of their code runs.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use remit_core::team::Team;
use remit_core::types::{Digest, Hint, Tool, lock, problem, text};
use remit_store::files;

use super::{Observer, StartupStep};
use crate::Host;
use crate::tools::{LinkedComponent, LinkedRole};
use crate::wasm::{MAX_COMPONENT_BYTES, Manifest};

pub struct Component {
    pub name: String,
    pub bytes: Cow<'static, [u8]>,
    pub manifest: Manifest,
}

impl Component {
    /// From `builtin:NAME` or a path.
    pub fn find(name: &str) -> Result<Self> {
        let bytes = match name.strip_prefix(remit_builtins::PREFIX) {
            Some(short) => Cow::Borrowed(remit_builtins::find(remit_builtins::COMPONENTS, short).ok_or_else(|| {
                problem(
                    format!("no component is called `{name}`"),
                    format!("the built-in ones are {}", remit_builtins::names(remit_builtins::COMPONENTS)),
                )
            })?),
            None if remit_builtins::find(remit_builtins::COMPONENTS, name).is_some() && !Path::new(name).exists() => {
                return Err(problem(
                    format!("there is no file `{name}`"),
                    format!("the built-in component is `{}{name}`", remit_builtins::PREFIX),
                ));
            }
            None => Cow::Owned(files::read_bytes(Path::new(name), "component", MAX_COMPONENT_BYTES)?),
        };
        Self::new(name, bytes)
    }

    pub fn new(name: &str, bytes: Cow<'static, [u8]>) -> Result<Self> {
        Ok(Self { manifest: Manifest::read(name, &bytes)?, name: name.to_owned(), bytes })
    }

    /// Guarantee 1: the message and the hint, if the component imports a tool that the role doesn't hold.
    pub fn beyond(&self, team: &Team, role: &str) -> Option<(String, String)> {
        let grant = &team.roles.get(role)?.grant;
        let extra: Vec<_> = self.manifest.tools.iter().filter(|tool| !grant.holds(**tool)).collect();
        let lines = text::list(extra.iter().map(|tool| tool.example_grant()));
        let message = format!("the role `{role}` is not granted {}, which `{}` imports", text::list(&extra), self.name);
        (!extra.is_empty()).then(|| {
            (message, format!("use another component or, if you mean it, add {lines} under [roles.{role}.tools]"))
        })
    }
}

pub struct ComponentSet {
    host: Host,
    team: Arc<Team>,
    /// By digest too, as an attempt keeps its component through a swap.
    loaded: Mutex<HashMap<(String, Digest), Arc<LinkedRole>>>,
}

/// Compiles a component into the cache and links it to all that it imports, with no team.
pub fn try_component(host: &Host, component: &Component, observer: &Observer) -> Result<()> {
    link_to(host, component, component.manifest.tools.iter().copied(), observer).map(drop)
}

fn link_to(
    host: &Host,
    component: &Component,
    tools: impl Iterator<Item = Tool>,
    observer: &Observer,
) -> Result<LinkedComponent> {
    let name = &component.name;
    let compiled = host
        .wasm()?
        .compile(component.manifest.digest, &component.bytes, || observer.tell(StartupStep::Compiling(component)));
    let compiled = compiled.or_problem(
        format!("`{name}` is not a component that can run here"),
        "build it again, with no experimental wasm features",
    )?;
    LinkedComponent::new(compiled, tools.collect()).or_problem(
        format!("`{name}` was built for another contract"),
        "build it against this Remit's wit/role.wit; the cause names what differs",
    )
}

impl ComponentSet {
    pub fn new(host: &Host, team: Arc<Team>) -> Self {
        Self { host: host.clone(), team, loaded: Mutex::default() }
    }

    /// Blocks while the component is compiled, unless it is in the cache.
    pub fn load(&self, role: &str, component: &Component, observer: &Observer) -> Result<Arc<LinkedRole>> {
        if let Some((message, hint)) = component.beyond(&self.team, role) {
            return Err(problem(message, hint));
        }
        let held = self.team.roles.get(role).context("no such role")?;
        let loaded = Arc::new(LinkedRole {
            role: held.clone(),
            component: link_to(&self.host, component, held.grant.tools(), observer)?,
        });
        lock(&self.loaded).insert((role.to_owned(), component.manifest.digest), loaded.clone());
        Ok(loaded)
    }

    pub fn load_stored(&self, role: &str, digest: Digest) -> Result<Arc<LinkedRole>> {
        self.load(
            role,
            &Component::new(&digest.to_string(), self.host.storage().component(digest)?.into())?,
            &Observer::default(),
        )
    }

    pub async fn get(self: &Arc<Self>, role: &str, digest: Digest) -> Result<Arc<LinkedRole>> {
        let (component_set, role) = (self.clone(), role.to_owned());
        let known = lock(&self.loaded).get(&(role.clone(), digest)).cloned();
        match known {
            Some(loaded) => Ok(loaded),
            None => tokio::task::spawn_blocking(move || component_set.load_stored(&role, digest)).await?,
        }
    }
}
