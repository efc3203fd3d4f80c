//! What a component may be, and what it may hold, print and pass to the host.

use wasm_encoder::{ComponentSection, ComponentSectionId, CustomSection, InstanceSection, ModuleArg, RawSection};
use wasmparser::{Parser, Payload};

use super::*;

fn bare() -> Vec<u8> {
    std::fs::read(component("bare")).unwrap()
}

fn with_section(name: &str, data: &[u8]) -> Vec<u8> {
    let mut bytes = bare();
    CustomSection { name: name.into(), data: data.into() }.append_to_component(&mut bytes);
    bytes
}

/// How many core modules, memories and tables a component has. Each module of a puppet has one instance.
fn core_items(component: &[u8]) -> [usize; 3] {
    let [mut modules, mut memories, mut tables] = [0; 3];
    for payload in Parser::new(0).parse_all(component) {
        match payload.unwrap() {
            Payload::ModuleSection { .. } => modules += 1,
            Payload::MemorySection(section) => memories += section.count() as usize,
            Payload::TableSection(section) => tables += section.count() as usize,
            _ => {}
        }
    }
    [modules, memories, tables]
}

/// Runs a puppet that also has this many instances of a module with these fields.
fn run_with_module(fields: &str, instances: usize) -> Out {
    let mut bytes = bare();
    let [index, ..] = core_items(&bytes);
    let module = wat::parse_str(format!("(module {fields})")).unwrap();
    RawSection { id: ComponentSectionId::CoreModule.into(), data: &module }.append_to_component(&mut bytes);
    let mut section = InstanceSection::new();
    for _ in 0..instances {
        section.instantiate(index as u32, Vec::<(&str, ModuleArg)>::new());
    }
    section.append_to_component(&mut bytes);
    let world = World::new(&[]);
    let role = puppet("bare", "work", json!([])).with("component", world.save("role.wasm", bytes));
    world.run(&team(&[("worker", role)]))
}

#[test]
fn a_component_may_be_128_mib() {
    let world = World::folder(&[]);
    // The section's id, its length and its name take 7 bytes.
    let padded = |bytes: usize| {
        let component = with_section("x", &vec![0; bytes - bare().len() - 7]);
        assert_eq!(component.len(), bytes);
        world.remit(&["inspect", &world.save("role.wasm", component)])
    };
    padded(128 * MIB).exits(0);
    padded(128 * MIB + 1).exits(2).says("over the limit of 128 MiB");
}

#[test]
fn a_declaration_may_be_64_kib() {
    let world = World::folder(&[]);
    let declaring = |bytes: usize| {
        let declaration = format!("format = 1\n{}", "#".repeat(bytes - 11));
        world.remit(&["inspect", &world.save("role.wasm", with_section("remit-declaration", declaration.as_bytes()))])
    };
    declaring(64 * KIB).exits(0);
    declaring(64 * KIB + 1).exits(2).says("over the limit of 64 KiB");
}

#[test]
#[ignore = "compiles eight components"]
fn on_request_a_component_may_have_64_memories_tables_and_instances_and_a_million_elements() {
    let [instances, memories, tables] = core_items(&bare());
    run_with_module(&"(memory 0)".repeat(64 - memories), 1).exits(0);
    run_with_module(&"(memory 0)".repeat(65 - memories), 1).exits(1).says("memory count too high at 65");
    run_with_module(&"(table 0 funcref)".repeat(64 - tables), 1).exits(0);
    run_with_module(&"(table 0 funcref)".repeat(65 - tables), 1).exits(1).says("table count too high at 65");
    run_with_module("", 64 - instances).exits(0);
    run_with_module("", 65 - instances).exits(1).says("instance count too high at 65");
    run_with_module("(table 1000000 funcref)", 1).exits(0);
    run_with_module("(table 1000001 funcref)", 1).exits(1).says("a table of more than 1000000 elements");
}

#[test]
fn a_role_may_ask_for_1_mib_of_random_bytes() {
    assert_eq!(reader_sees(&World::new(&[]), json!([["random-bytes", MIB]])), json!([MIB]));
    assert_has(ended_by("bare", json!([["random-bytes", MIB + 1]]), |team| team), "1048576");
}

#[test]
fn a_role_may_hold_4096_handles() {
    let holding = |chats: usize| {
        let script = json!([["each", chats, [["hold-chat", 0]]]]);
        World::new(&[]).run(&online(script, unused_model(), json!([]), json!([])))
    };
    assert_taken(&holding(4096).seen());
    holding(4097).exits(1).says("it held too many handles at once");
}

#[test]
#[ignore = "waits for 30 seconds"]
fn on_request_a_bid_has_30_seconds_however_long_its_job_may_be_quiet() {
    let sleeper = puppet("bare", "work", json!([])).with("config.bid", json!([["sleep", 40_000]]).to_string());
    let team = talkers(json!([["order", { "job": "work" }]]), &[("sleeper", sleeper)]).with("jobs.work.quiet", "1h");
    assert_has(&World::new(&[]).run(&team).seen()[0]["detail"]["declined"]["sleeper"], "no bid within 30s");
}

#[test]
fn a_role_may_print_16_mib_and_the_last_16_kib_is_kept() {
    // With its line ends, this prints 16 MiB less 16 KiB, and then 16 KiB.
    let printing = |last_line: String| {
        let filler = json!(["each", 1023, [["print", "$big"]]]);
        json!([["let", "big", ["big", 16 * KIB - 1]], filler, ["print", last_line], ["return", {}]])
    };
    let (world, last_line) = (World::new(&[]), "y".repeat(16 * KIB - 1));
    world.run(&team(&[("lead", puppet("bare", "lead", printing(last_line.clone())))])).exits(0);
    let log = world.remit(&["log", "last", "--json"]).says(&format!("\"{last_line}")).stdout;
    assert!(!log.contains("xxxx"));
    assert_has(ended_by("bare", printing(last_line + "y"), |team| team), "it printed more than 16 MiB");
}

#[test]
fn one_call_may_pass_32_mib() {
    World::new(&[]).run(&talkers(json!([["huge", 32 * MIB]]), &[])).exits(0);
    assert_has(ended_by("bare", json!([["huge", 32 * MIB + 1]]), |team| team), "more than 32 MiB in one call");
}

#[test]
fn json_may_be_8_mib_and_64_deep() {
    let nested = |depth| json!(["check-output", (0..depth).fold(json!(1), |inner, _| json!([inner]))]);
    let text = |bytes: usize| with_big(bytes - "\"\"".len(), json!(["check-output", "$big"]));
    let seen =
        World::new(&[]).run(&talkers(json!([text(8 * MIB), text(8 * MIB + 1), nested(64), nested(65)]), &[])).seen();
    assert_taken(&seen[0]);
    assert_has(&seen[1], "is 8388609 bytes, and the limit is 8 MiB");
    assert_taken(&seen[2]);
    assert_has(&seen[3], "nested more than 64 deep");
}
