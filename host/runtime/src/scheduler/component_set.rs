//! Finds a team's components, checks them against their roles' grants, and compiles and links them.
//!
//! All of this happens before any of their code runs.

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

/// A component's bytes, with the manifest that was read from them.
pub struct Component {
    /// What messages call it, such as `builtin:lead` or its path.
    pub name: String,
    pub bytes: Cow<'static, [u8]>,
    pub manifest: Manifest,
}

impl Component {
    /// Reads the component that `name` refers to, which is either `builtin:NAME` or a path.
    pub fn find(name: &str) -> Result<Self> {
        use remit_builtins::{COMPONENTS, PREFIX};

        if let Some(builtin) = name.strip_prefix(PREFIX) {
            let Some(bytes) = remit_builtins::find(COMPONENTS, builtin) else {
                let hint = format!("the built-in ones are {}", remit_builtins::names(COMPONENTS));
                return Err(problem(format!("no component is called `{name}`"), hint));
            };
            return Self::new(name, Cow::Borrowed(bytes));
        }
        let path = Path::new(name);
        if remit_builtins::find(COMPONENTS, name).is_some() && !path.exists() {
            let hint = format!("the built-in component is `{PREFIX}{name}`");
            return Err(problem(format!("there is no file `{name}`"), hint));
        }
        let project = if path.exists() { Some(path) } else { path.parent() };
        if let Some(project) = project.filter(|folder| folder.join("role.toml").exists()) {
            let folder = Path::new(".").join(project).components().collect::<std::path::PathBuf>();
            let hint = format!("run `remit role build {}`, and name the `role.wasm` that it writes", folder.display());
            return Err(problem(format!("`{name}` is not a built component"), hint));
        }
        Self::new(name, Cow::Owned(files::read_bytes(path, "component", MAX_COMPONENT_BYTES)?))
    }

    pub fn new(name: &str, bytes: Cow<'static, [u8]>) -> Result<Self> {
        Ok(Self { manifest: Manifest::read(name, &bytes)?, name: name.to_owned(), bytes })
    }

    /// Returns an error message and a hint if the component imports a tool that `role` is not granted (guarantee 1).
    pub fn ungranted_imports(&self, team: &Team, role: &str) -> Option<(String, String)> {
        let grant = &team.roles.get(role)?.grant;
        let ungranted: Vec<_> = self.manifest.tools.iter().filter(|tool| !grant.holds(**tool)).collect();
        if ungranted.is_empty() {
            return None;
        }
        let tools = text::list(&ungranted);
        let lines = text::list(ungranted.iter().map(|tool| tool.example_grant()));
        let message = format!("the role `{role}` is not granted {tools}, which `{}` imports", self.name);
        let mut hint = format!("use another component or, if you mean it, add {lines} under [roles.{role}.tools]");
        if ungranted.contains(&&remit_core::types::Tool::Model) && team.models.is_empty() {
            hint += "; with no team file, `--model PROVIDER:NAME` chooses a team that has a model";
        }
        Some((message, hint))
    }
}

/// The components of one team, each linked to its role's tools.
pub struct ComponentSet {
    host: Host,
    team: Arc<Team>,
    /// The key is a role and a digest, because an attempt keeps its component when the role's is swapped.
    loaded: Mutex<HashMap<(String, Digest), Arc<LinkedRole>>>,
}

/// Checks that a component compiles, and links to the tools that it imports. It needs no team, and fills the cache.
pub fn try_component(host: &Host, component: &Component, observer: &Observer) -> Result<()> {
    compile_and_link(host, component, component.manifest.tools.iter().copied(), observer)?;
    Ok(())
}

fn compile_and_link(
    host: &Host,
    component: &Component,
    tools: impl Iterator<Item = Tool>,
    observer: &Observer,
) -> Result<LinkedComponent> {
    let name = &component.name;
    let on_miss = || observer.notify(StartupStep::Compiling(component));
    let compiled = host.wasm()?.compile(component.manifest.digest, &component.bytes, on_miss).or_problem(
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

    /// Checks a component against the role's grant, then compiles and links it. This blocks while it compiles.
    pub fn load(&self, role: &str, component: &Component, observer: &Observer) -> Result<Arc<LinkedRole>> {
        if let Some((message, hint)) = component.ungranted_imports(&self.team, role) {
            return Err(problem(message, hint));
        }
        let definition = self.team.roles.get(role).with_context(|| format!("the team has no role `{role}`"))?;
        let linked = compile_and_link(&self.host, component, definition.grant.tools(), observer)?;
        let imports = component.manifest.tools.clone();
        let loaded = Arc::new(LinkedRole { role: definition.clone(), component: linked, imports });
        lock(&self.loaded).insert((role.to_owned(), component.manifest.digest), loaded.clone());
        Ok(loaded)
    }

    /// Like [`Self::load`], for a component that is in storage.
    pub fn load_stored(&self, role: &str, digest: Digest) -> Result<Arc<LinkedRole>> {
        let bytes = self.host.storage().component(digest)?;
        let component = Component::new(&digest.to_string(), bytes.into())?;
        self.load(role, &component, &Observer::default())
    }

    /// Returns a role's linked component, and loads it from storage first if necessary.
    pub async fn get(self: &Arc<Self>, role: &str, digest: Digest) -> Result<Arc<LinkedRole>> {
        let key = (role.to_owned(), digest);
        if let Some(loaded) = lock(&self.loaded).get(&key) {
            return Ok(loaded.clone());
        }
        let component_set = self.clone();
        let role = role.to_owned();
        tokio::task::spawn_blocking(move || component_set.load_stored(&role, digest)).await?
    }
}
