//! What a fleet stored. This fixture is never made again: a later release adds its own.

use crate::compatibility::{Place, finish_stored_tickets};
use crate::harness::fleet::Setting;
use crate::harness::*;

/// Two of its workflows are open, so they go on only if today's code can replay their histories.
#[test]
#[ignore = "needs PostgreSQL and Temporal"]
fn a_database_in_format_1_and_its_open_workflows_go_on() {
    Setting::Fleet.choose();
    let mut world = World::folder(&[]);
    let _place = Place::unpack(&mut world, "fleet-1.tar.gz", "/tmp/remit-fleet-1");
    succeed(world.postgres().client("psql").args(["-Xq", "-v", "ON_ERROR_STOP=1", "-f", &world.path("database.sql")]));
    world.temporal().restore(&world.path("temporal.db"));
    let open = world.temporal().ask(&["workflow", "list", "--query", "ExecutionStatus = 'Running'"]);
    assert_eq!(list(&open).len(), 2);

    let server = world.serve_with(&["--repo", "shop=.", "--trust", "shop", "--policy", &world.path("policy.toml")]);
    finish_stored_tickets(&world, &server);
    world.temporal().await_no_open_workflow();
    drop(server);
    drop(world);
}
