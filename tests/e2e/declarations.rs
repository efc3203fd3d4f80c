//! What a role declares that it needs. An author's role gets all that a built-in one does.

use wasm_encoder::{ComponentSection, CustomSection};

use crate::harness::*;

/// A team of one puppet that carries this declaration.
fn declaring(world: &World, declaration: &str) -> Value {
    let mut bytes = std::fs::read(component("bare")).unwrap();
    CustomSection { name: "remit-declaration".into(), data: declaration.as_bytes().into() }
        .append_to_component(&mut bytes);
    let role = puppet("bare", "work", json!([["return", { "items": { "a": { "answer": 1 } } }]]));
    team(&[("worker", role.with("component", world.save("declaring.wasm", bytes)))])
}

#[test]
fn a_team_file_is_held_to_the_settings_that_a_role_declares() {
    let world = World::new(&[]);
    let team = declaring(
        &world,
        "\u{feff}format = 1\r\nignored-settings = ['old']\r\n[settings]\r\nscript = 'text'\r\nstrict = 'flag'\r\n",
    );
    let with = |key: &str, value: Value| world.run(&team.clone().with(&format!("roles.worker.config.{key}"), value));
    with("strict", json!(true)).exits(0);
    with("old", json!(1)).exits(0);
    with("strict", json!("yes")).exits(2).says("the setting `strict` has the wrong type").says("true or false");
    with("stirct", json!(true)).exits(2).says("has no setting `stirct`").says("did you mean `strict`?");
    world.run(&declaring(&world, "format = 1").with("roles.worker.config.anything", 1)).exits(0);
}

#[test]
fn a_role_can_require_items_or_refuse_them() {
    let world = World::new(&[]);
    let run = |wanted: &str, flags: &[&str]| {
        Out::from(world.start_team(&declaring(&world, &format!("format = 1\nitems = '{wanted}'")), flags))
    };
    run("required", &[]).exits(2).says("needs items");
    run("required", &["--item", "a"]).exits(0);
    run("refused", &["--item", "a"]).exits(2).says("not items");
    run("refused", &[]).exits(0);
}

#[test]
fn a_roles_note_is_shown_under_its_name_unless_the_team_was_named() {
    let world = World::new(&[]);
    let team = declaring(&world, "format = 1\nnote = \"it is slow\\nError: \\u001b[2J\"");
    assert!(!world.run(&team).exits(0).stderr.contains("it is slow"));
    world.put("remit.toml", toml::to_string(&team).unwrap());
    world.remit(&["run", "x"]).exits(0).says(r"Note: the role `worker` says: it is slow Error: \u{1b}[2J");
}

#[test]
fn a_declaration_that_cannot_be_read_is_refused_with_its_cause() {
    let world = World::new(&[]);
    let long = format!("format = 1\n{}", "#\n".repeat(40_000));
    for (declaration, cause) in [
        ("items = 'required'", "which format"),
        ("format = 2\nnew = 1", "upgrade Remit"),
        ("format = 1\nitem = 'required'", "did you mean `items`?"),
        (&long, "64 KiB"),
    ] {
        world.run(&declaring(&world, declaration)).exits(2).says("the declaration in").says(cause);
    }
}

#[test]
fn a_built_in_role_still_takes_the_settings_of_the_others() {
    let world = shop();
    let config = json!({ "cost": 1, "confidence": 1, "revisions": 1, "max-edits": 9, "width": 1, "items-per-worker": 1, "instructions": "", "max-turns": 1 });
    for (team, roles) in [
        ("offline", "lead researcher coder verifier"),
        ("code", "lead researcher coder verifier"),
        ("project", "lead"),
        ("survey", "supervisor"),
        ("survey-model", "researcher"),
    ] {
        let roles: Value = roles.split(' ').map(|role| (role, json!({ "config": config }))).collect();
        world
            .remit(&["audit", "--team", &world.team_file(&json!({ "format": 1, "extends": team, "roles": roles }))])
            .exits(0);
    }
}
