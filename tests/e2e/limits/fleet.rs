//! What a fleet's database takes, and how long it is waited for.

use super::*;
use crate::harness::fleet::{PASSWORD, Postgres, Setting, Temporal, url_of_database};
use crate::harness::link::{Link, State};

#[test]
#[ignore = "needs PostgreSQL"]
fn on_request_a_takeover_may_not_come_sooner_than_2_seconds_or_later_than_an_hour() {
    Setting::Database.choose();
    let world = World::new(&[]);
    let temporal = format!("127.0.0.1:{}", http::free_port());
    let serve = |time| {
        world
            .remit(&["serve", "--repo", "shop=.", "--listen=0", "--temporal", &temporal, "--takeover-after", time])
            .exits(2)
    };
    for time in ["1999ms", "3601s"] {
        serve(time).says("from 2s to 1h");
    }
    for time in ["2s", "1h"] {
        serve(time).says("can't connect to Temporal");
    }
}

#[test]
#[ignore = "needs PostgreSQL, and waits for 30 seconds"]
fn on_request_a_request_gets_503_if_the_database_is_silent_for_30_seconds() {
    let postgres = Postgres::start();
    let temporal = Temporal::start();
    let link = Link::to(url::Url::parse(&postgres.url()).unwrap().port().unwrap());
    let database = url_of_database(link.port);
    let mut world = shop();
    world.env.push(("PGPASSWORD".into(), PASSWORD.into()));
    let server = world.serve(&team_that_fixes(), &["--database", &database, "--temporal", &temporal.address()]);
    let health = || http::send("GET", &format!("{}/v1/health", server.url), &[], b"");
    health().has(200);
    link.set(State::Stalled);
    health().has(503);
    link.set(State::Up);
    until("the server is well again", || health().status == 200);
}

#[test]
#[ignore = "needs PostgreSQL, and commits a file of 256 MiB"]
fn on_request_a_file_of_over_256_mib_stays_out_of_the_database() {
    Setting::Database.choose();
    let world = World::new(&[("a", "a")]);
    put_sparse(&world, "video", 256 * MIB + 1);
    world.commit();
    reader_sees(&world, json!([["read", "a"]]));
    let export = ["export", "last", "-o", &world.path("export")];
    std::fs::rename(world.repo.join(".git"), world.path("git")).unwrap();
    world.remit(&export).exits(2).says("a git object is missing");
    std::fs::rename(world.path("git"), world.repo.join(".git")).unwrap();
    world.remit(&export).exits(0);
}
