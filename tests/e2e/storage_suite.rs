//! What every storage must do. Each test here is run on a home, and on PostgreSQL by `fleet::same_suite`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use remit_core::env::HostEnv;
use remit_core::journal::Anchor;
use remit_core::ledger::{Command, CommandRejected};
use remit_core::types::{Digest, RunId};
use remit_store::home::Home;
use remit_store::storage::{ImportRecord, Row, RunLock, Storage};

use crate::harness::*;

/// Each call is like another process.
pub fn open(world: &World) -> Arc<dyn Storage> {
    let env = HostEnv::from_iter(world.variables());
    let home = Home::at(world.path("home").into(), &env).unwrap();
    #[cfg(feature = "fleet")]
    if fleet::Setting::current() != fleet::Setting::Home {
        let schema = remit_fleet::Schema::MayCreate;
        return Arc::new(remit_fleet::Postgres::open(&world.postgres().url(), &env, &home, schema).unwrap());
    }
    Arc::new(home)
}

pub fn id(number: u32) -> RunId {
    format!("20260101-00000{number}-0000000{number}").parse().unwrap()
}

/// Its body is not UTF-8 for a number over 127, and holds a NUL. Every third has the same large result.
pub fn row(seq: u64) -> Row<'static> {
    let large = seq.is_multiple_of(3).then(|| vec![b'x'; 5000]);
    Row {
        seq,
        at: seq * 1000,
        kind: b'a' + (seq % 2) as u8,
        body: vec![b'{', 0, seq as u8].into(),
        large_digest: large.as_ref().map(|large| Digest::of(large).0.to_vec().into()),
        large: large.map(Into::into),
        hash: Digest::of(seq.to_string()).0.to_vec().into(),
    }
}

pub fn anchor(seq: u64) -> Anchor {
    Anchor { seq, hash: Digest::of(seq.to_string()) }
}

/// A run with one row.
pub fn begin(storage: &dyn Storage, number: u32) -> Box<dyn RunLock> {
    let lock = storage.create_run(id(number)).unwrap();
    let mut writer = lock.journal_writer(2).unwrap();
    writer.append(&[row(1)]).unwrap();
    writer.sync(anchor(1)).unwrap();
    lock
}

#[test]
pub fn rows_come_back_exactly_from_any_cursor_and_a_group_is_stored_whole_or_not_at_all() {
    let world = World::folder(&[]);
    let lock = begin(&*open(&world), 1);
    let mut writer = lock.journal_writer(7).unwrap();
    writer.append(&Vec::from_iter((2..=600).map(row))).unwrap();
    assert!(writer.append(&[row(600), row(601)]).is_err());
    writer.sync(anchor(600)).unwrap();

    let reader = open(&world).find_run("last").unwrap().journal().unwrap();
    assert_eq!((reader.format().unwrap(), reader.anchor().unwrap()), (7, Some(anchor(600))));
    for (after, limit) in [(0, 1), (0, 1000), (1, 2), (257, 300), (598, 5), (600, 1), (u64::MAX, 1)] {
        let mut read = Vec::new();
        let mut keep = |row: Row| {
            read.push(format!("{row:?}"));
            Ok(read.len() < limit)
        };
        reader.rows(after, &mut keep).unwrap();
        let expected = (after.saturating_add(1)..=600).take(limit).map(|seq| format!("{:?}", row(seq)));
        assert_eq!(read, Vec::from_iter(expected), "after {after}");
    }
    assert_eq!(reader.last_body(b'b').unwrap().unwrap(), *row(599).body);
    assert_eq!(reader.last_body(b'z').unwrap(), None);
    lock.remove().unwrap();
}

#[test]
pub fn one_holder_has_the_lock_at_a_time_and_looking_does_not_take_it() {
    let world = World::folder(&[]);
    let lock = begin(&*open(&world), 1);
    let other = open(&world).find_run("last").unwrap();
    assert!(other.is_live() && other.try_lock().unwrap().is_none());
    assert_has(other.lock().err().unwrap(), "another process is running");
    lock.journal_writer(2).unwrap().append(&[row(2)]).unwrap();
    drop(lock);
    // A child that another test is just starting holds a copy of a home's lock for a moment.
    until("it is free", || !other.is_live());

    let tries: Vec<_> = std::thread::scope(|scope| {
        let threads = [(); 6].map(|()| scope.spawn(|| other.try_lock().unwrap()));
        threads.into_iter().filter_map(|thread| thread.join().unwrap()).collect()
    });
    let [only] = <[_; 1]>::try_from(tries).ok().unwrap();
    only.remove().unwrap();
}

#[test]
pub fn runs_are_listed_once_they_have_begun_and_a_half_made_one_can_be_made_again() {
    let world = World::folder(&[]);
    let storage = open(&world);
    let listed = || Vec::from_iter(storage.runs().unwrap().iter().map(|run| run.id().clone()));
    assert_has(storage.find_run("last").err().unwrap(), "there are no runs");
    let (first, half_made) = (begin(&*storage, 1), storage.create_run(id(2)).unwrap());
    assert_eq!(listed(), [id(1)]);
    drop(half_made);
    let second = begin(&*storage, 2);
    assert_eq!(listed(), [id(1), id(2)]);
    assert_eq!(*storage.find_run("00000001").unwrap().id(), id(1));
    drop(second);
    assert!(storage.create_run(id(2)).is_err());

    let record = ImportRecord { format: 1, signer: None, is_trusted: true, base: None, root: Some("/there".into()) };
    assert!(first.run().import_record().unwrap().is_none());
    first.set_import_record(&record).unwrap();
    assert_eq!(open(&world).find_run("00000001").unwrap().local_root().unwrap(), record.root);
    first.remove().unwrap();
    assert!(listed() == [id(2)] && storage.run(&id(1)).unwrap().is_none());
    storage.find_run("last").unwrap().lock().unwrap().remove().unwrap();
}

#[test]
pub fn commands_reach_the_holder_in_order_and_each_gets_its_own_reply() {
    let world = World::folder(&[]);
    let lock = begin(&*open(&world), 1);
    let run = open(&world).find_run("last").unwrap();
    let posts = ["one\0", "two", "three", "four"].map(|text| run.post(&Command::Tell { text: text.into() }).unwrap());
    run.withdraw(&posts[2]).unwrap();
    let posted = lock.posted().unwrap();
    assert_eq!(Vec::from_iter(posted.iter().map(|(id, _)| id)), [&posts[0], &posts[1], &posts[3]]);
    assert!(matches!(&posted[0].1, Command::Tell { text } if text == "one\0"));
    assert!(run.reply(&posts[0]).unwrap().is_none());
    lock.settle(&posts[0], Ok(())).unwrap();
    lock.settle(&posts[1], Err(CommandRejected::EmptyInstruction)).unwrap();
    assert!(matches!(run.reply(&posts[1]).unwrap(), Some(Err(CommandRejected::EmptyInstruction))));
    assert!(matches!(run.reply(&posts[0]).unwrap(), Some(Ok(()))));
    assert_eq!(lock.posted().unwrap().len(), 1);
    lock.remove().unwrap();
    assert!(matches!(run.reply(&posts[3]).unwrap(), Some(Err(CommandRejected::RunHasEnded))));
}

#[test]
pub fn a_component_is_kept_by_its_digest_until_it_is_old_and_unused() {
    let world = World::folder(&[]);
    let storage = open(&world);
    let [used, unused] = [&b"\0asm one"[..], b"\0asm two"].map(|bytes| {
        (0..2).for_each(|_| storage.store_component(Digest::of(bytes), bytes).unwrap());
        Digest::of(bytes)
    });
    let in_use = BTreeSet::from([used]);
    assert_eq!(storage.remove_unused(&in_use, Duration::from_secs(3600)).unwrap(), 0);
    until("it is removed", || storage.remove_unused(&in_use, Duration::ZERO).unwrap() == 1);
    assert_eq!(open(&world).component(used).unwrap(), b"\0asm one");
    assert_has(storage.component(unused).unwrap_err(), "can't be used");
    storage.store_component(unused, b"other bytes").unwrap();
    assert_has(format!("{:#}", storage.component(unused).unwrap_err()), "its bytes have changed");
}
