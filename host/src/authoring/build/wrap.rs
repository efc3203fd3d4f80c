//! Makes a component of the WASI preview 1 module that a compiler for C, Zig or Go produces.

use anyhow::Result;
use remit_core::types::{Hint, Tool};
use remit_runtime::scheduler::Component;
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasm_encoder::{ComponentImportSection, ComponentSection, ComponentTypeRef, ComponentTypeSection, InstanceType};
use wasmparser::{Parser, Payload, Validator};
use wit_bindgen_core::wit_parser::{Resolve, WorldId};
use wit_component::{ComponentEncoder, StringEncoding};

use crate::authoring::Project;
use crate::authoring::project::world_with;
use crate::authoring::sdk::sdk_file;

const START_CONVERSATION: &str = "[static]conversation.start";

pub fn world_of_all_tools() -> Result<(Resolve, WorldId)> {
    let mut resolve = Resolve::default();
    resolve.push_str("role.wit", sdk_file("role.wit")?)?;
    let package = resolve.push_str("guest.wit", &world_with(Tool::ALL.iter().copied()))?;
    let world = resolve.select_world(&[package], None)?;
    Ok((resolve, world))
}

/// Adds the types of the contract to a module whose compiler knows nothing of WIT.
pub fn embed_world(module: &mut Vec<u8>) -> Result<()> {
    let (resolve, world) = world_of_all_tools()?;
    wit_component::embed_component_metadata(module, &resolve, world, StringEncoding::UTF8)
}

/// The component imports the tools that the module calls. If it has a model do the work, it imports all of those that
/// `role.toml` lists, so that the model is offered them.
pub fn component(project: &Project, module: &[u8]) -> Result<Vec<u8>> {
    let encode = || {
        ComponentEncoder::default()
            .validate(false)
            .module(&without_dwarf(module)?)?
            .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?
            .encode()
    };
    let hint =
        "see that the code uses Remit's SDK and defines the role's work, and that every function it calls exists";
    let mut component = encode().or_problem("can't make a component of the compiled code", hint)?;
    if starts_a_conversation(module)? {
        let imported = Component::new("the role", component.clone().into())?.manifest.tools;
        import_tools(
            &mut component,
            Tool::ALL.iter().filter(|tool| project.tools.contains(tool) && !imported.contains(tool)),
        )?;
    }
    Ok(component)
}

fn starts_a_conversation(module: &[u8]) -> Result<bool> {
    for payload in Parser::new(0).parse_all(module) {
        if let Payload::ImportSection(imports) = payload? {
            return Ok(imports.into_imports().flatten().any(|import| import.name == START_CONVERSATION));
        }
    }
    Ok(false)
}

/// Makes a component import these tools, although it uses none of their functions.
fn import_tools<'a>(component: &mut Vec<u8>, tools: impl Iterator<Item = &'a Tool>) -> Result<()> {
    let empty_instance = Validator::new().validate_all(component)?.as_ref().component_type_count();
    let mut types = ComponentTypeSection::new();
    types.instance(&InstanceType::new());
    types.append_to_component(component);
    let mut imports = ComponentImportSection::new();
    for tool in tools {
        imports.import(format!("remit:role/{tool}@0.1.0").as_str(), ComponentTypeRef::Instance(empty_instance));
    }
    imports.append_to_component(component);
    Ok(())
}

/// Removes a module's DWARF sections, which contain paths from the machine that built it.
///
/// Zig could strip them, but it would also strip the function names, which a backtrace needs.
fn without_dwarf(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut module = wasm_encoder::Module::new();
    for payload in Parser::new(0).parse_all(bytes) {
        let payload = payload?;
        let is_dwarf = matches!(&payload, Payload::CustomSection(section) if section.name().starts_with(".debug"));
        if !is_dwarf && let Some((id, range)) = payload.as_section() {
            module.section(&wasm_encoder::RawSection { id, data: &bytes[range] });
        }
    }
    Ok(module.finish())
}
