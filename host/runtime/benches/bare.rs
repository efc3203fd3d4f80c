//! The floors that `bench/speed.py` compares with: wasmtime and SQLite, with nothing of Remit around them.
//!
//! `bare COMPONENT GOAL TIMES [JOURNAL]` prints the seconds for one new instance and one call, and for
//! reading every record of the journal.
#![allow(clippy::print_stdout)]

use std::hint::black_box;
use std::time::Instant;

use wasmtime::component::{Component, Linker, ResourceTable};
use wasmtime::{Engine, Store};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

wasmtime::component::bindgen!({ path: "../../wit", world: "tools" });
use self::remit::role::types::{Brief, Budget};

#[derive(Default)]
struct Bare(WasiCtx, ResourceTable);

impl WasiView for Bare {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

fn main() -> anyhow::Result<()> {
    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let [component, goal, times, journal @ ..] = &args[..] else { return Ok(()) };
    let (engine, times) = (Engine::default(), times.parse::<u32>()?);
    let (component, mut linker) = (Component::from_file(&engine, component)?, Linker::new(&engine));
    linker.allow_shadowing(true).define_unknown_imports_as_traps(&component)?;
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker)?;
    linker.instance("remit:role/task@0.1.0")?.func_wrap("progress", |_, (_,): (String,)| Ok(()))?;
    let pre = ToolsPre::new(linker.instantiate_pre(&component)?)?;
    let (id, job, creditor, subject, items, paths, constraints) = Default::default();
    let [input, returns, config, context] = ["{}"; 4].map(String::from);
    let budget = Budget { seconds: None, tokens: None };
    let brief = Brief {
        id,
        job,
        creditor,
        subject,
        goal: goal.clone(),
        input,
        items,
        paths,
        constraints,
        returns,
        budget,
        config,
        context,
    };

    let started = Instant::now();
    for _ in 0..times {
        let mut store = Store::new(&engine, Bare::default());
        black_box(pre.instantiate(&mut store)?.remit_role_role().call_work(&mut store, &brief)?).ok();
    }
    println!("{}", started.elapsed().as_secs_f64() / f64::from(times));

    for path in journal {
        let (started, database) = (Instant::now(), rusqlite::Connection::open(path)?);
        let mut select = database.prepare("SELECT * FROM records")?;
        let rows = select.query_map([], |row| <(i64, i64, u8, String, Option<Vec<u8>>, Vec<u8>)>::try_from(row))?;
        black_box(rows.collect::<Result<Vec<_>, _>>()?);
        println!("{}", started.elapsed().as_secs_f64());
    }
    Ok(())
}
