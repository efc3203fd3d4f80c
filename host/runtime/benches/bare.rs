//! Times Wasmtime and SQLite without Remit, as the baselines that `bench/speed.py` compares with.
//!
//! `bare COMPONENT GOAL TIMES [JOURNAL]` prints the mean number of seconds to make an instance and call its `work`. If
//! a journal is given, it then prints the seconds to read all of its records.
#![allow(clippy::print_stdout)]

use std::hint::black_box;
use std::time::Instant;

use wasmtime::component::{Component, Linker, ResourceTable};
use wasmtime::{Engine, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

wasmtime::component::bindgen!({ path: "../../wit", world: "tools" });
use self::remit::role::types::{Brief, Budget};

/// The columns of one row in a journal's `records` table.
type RecordRow = (i64, i64, u8, String, Option<Vec<u8>>, Vec<u8>);

/// The least state that an instance needs in order to use WASI.
#[derive(Default)]
struct BareState {
    wasi: WasiCtx,
    table: ResourceTable,
}

impl WasiView for BareState {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

fn main() -> anyhow::Result<()> {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    // A plain `cargo bench` passes no arguments, and then there is nothing to measure.
    let [component, goal, times, journals @ ..] = &args[..] else { return Ok(()) };
    println!("{}", time_instance(component, goal, times.parse()?)?);
    for journal in journals {
        println!("{}", time_journal_read(journal)?);
    }
    Ok(())
}

/// Returns the mean number of seconds to instantiate a component and call its `work` function.
fn time_instance(path: &str, goal: &str, times: u32) -> anyhow::Result<f64> {
    let engine = Engine::default();
    let component = Component::from_file(&engine, path)?;
    let mut linker = Linker::new(&engine);
    linker.allow_shadowing(true).define_unknown_imports_as_traps(&component)?;
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
    linker.instance("remit:role/task@0.1.0")?.func_wrap("progress", |_, (_,): (String,)| Ok(()))?;
    let pre = ToolsPre::new(linker.instantiate_pre(&component)?)?;
    let brief = minimal_brief(goal);

    let started = Instant::now();
    for _ in 0..times {
        let mut store = Store::new(&engine, BareState::default());
        black_box(pre.instantiate(&mut store)?.remit_role_role().call_work(&mut store, &brief)?).ok();
    }
    Ok(started.elapsed().as_secs_f64() / f64::from(times))
}

fn minimal_brief(goal: &str) -> Brief {
    Brief {
        id: String::new(),
        job: String::new(),
        creditor: None,
        subject: None,
        goal: goal.to_owned(),
        input: "{}".to_owned(),
        items: Vec::new(),
        paths: Vec::new(),
        constraints: Vec::new(),
        returns: "{}".to_owned(),
        budget: Budget { seconds: None, tokens: None },
        config: "{}".to_owned(),
        context: "{}".to_owned(),
    }
}

/// Returns the number of seconds to open a journal and read all of its records.
fn time_journal_read(path: &str) -> anyhow::Result<f64> {
    let started = Instant::now();
    let database = rusqlite::Connection::open(path)?;
    let mut select = database.prepare("SELECT * FROM records")?;
    let rows = select.query_map([], |row| RecordRow::try_from(row))?;
    black_box(rows.collect::<Result<Vec<_>, _>>()?);
    Ok(started.elapsed().as_secs_f64())
}
