//! A run kept somewhere other than a home, through the storage traits alone, as a database would keep it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result};
use remit::{Host, Ticket};
use remit_core::env::HostEnv;
use remit_core::journal::Anchor;
use remit_core::ledger::Command;
use remit_core::types::{Digest, RunId};
use remit_store::home::Home;
use remit_store::storage::*;

use crate::harness::*;

/// One run and its components.
#[derive(Default)]
struct Tables {
    components: BTreeMap<Digest, Vec<u8>>,
    run: Option<RunId>,
    is_locked: bool,
    format: u32,
    rows: Vec<Row<'static>>,
    anchor: Option<Anchor>,
    git_files: BTreeMap<PathBuf, Vec<u8>>,
    commands: Vec<(Command, Option<CommandReply>)>,
}

/// The tables, as one machine reaches them.
#[derive(Clone)]
struct Client {
    tables: Arc<Mutex<Tables>>,
    git_folder: PathBuf,
}

struct Run(Client, RunId);

struct Lock(Client, RunId);

impl Client {
    /// Panics on an async thread, where a real query would hold up other runs.
    fn query(&self) -> MutexGuard<'_, Tables> {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.block_on(async {});
        }
        self.tables.lock().unwrap()
    }
}

impl Storage for Client {
    fn location(&self) -> String {
        "memory".into()
    }

    fn create_run(&self, id: RunId) -> Result<Box<dyn RunLock>> {
        self.query().run = Some(id.clone());
        Run(self.clone(), id).try_lock()?.context("locked")
    }

    fn runs(&self) -> Result<Vec<RunRef>> {
        Ok(self.query().run.iter().map(|id| Arc::new(Run(self.clone(), id.clone())) as RunRef).collect())
    }

    fn store_component(&self, digest: Digest, bytes: &[u8]) -> Result<()> {
        self.query().components.insert(digest, bytes.to_vec());
        Ok(())
    }

    fn component(&self, digest: Digest) -> Result<Vec<u8>> {
        self.query().components.get(&digest).cloned().context("no such component")
    }

    fn remove_unused(&self, _: &std::collections::BTreeSet<Digest>, _: std::time::Duration) -> Result<usize> {
        panic!("nothing is pruned in this test")
    }
}

impl StoredRun for Run {
    fn id(&self) -> &RunId {
        &self.1
    }

    fn location(&self) -> String {
        "memory".into()
    }

    fn try_lock(&self) -> Result<Option<Box<dyn RunLock>>> {
        let was_locked = std::mem::replace(&mut self.0.query().is_locked, true);
        Ok((!was_locked).then(|| Box::new(Lock(self.0.clone(), self.1.clone())) as Box<dyn RunLock>))
    }

    fn journal(&self) -> Result<Box<dyn RowReader>> {
        Ok(Box::new(self.0.clone()))
    }

    fn git_folder(&self) -> Result<PathBuf> {
        let folder = &self.0.git_folder;
        for (path, bytes) in self.0.query().git_files.iter().filter(|(path, _)| !folder.join(path).exists()) {
            std::fs::create_dir_all(folder.join(path).parent().unwrap())?;
            std::fs::create_dir_all(folder.join("refs"))?;
            std::fs::write(folder.join(path), bytes)?;
        }
        Ok(folder.clone())
    }

    fn post(&self, command: &Command) -> Result<PostId> {
        let mut tables = self.0.query();
        tables.commands.push((command.clone(), None));
        Ok(PostId((tables.commands.len() - 1).to_string()))
    }

    fn reply(&self, id: &PostId) -> Result<Option<CommandReply>> {
        Ok(self.0.query().commands[id.0.parse::<usize>()?].1.clone())
    }

    fn withdraw(&self, _: &PostId) -> Result<()> {
        panic!("no command fails in this test")
    }

    fn import_record(&self) -> Result<Option<ImportRecord>> {
        Ok(None)
    }
}

impl RunLock for Lock {
    fn run(&self) -> RunRef {
        Arc::new(Run(self.0.clone(), self.1.clone()))
    }

    fn journal_writer(&self, format: u32) -> Result<Box<dyn RowWriter>> {
        self.0.query().format = format;
        Ok(Box::new(self.0.clone()))
    }

    fn posted(&self) -> Result<Vec<(PostId, Command)>> {
        let tables = self.0.query();
        let open = tables.commands.iter().enumerate().filter(|(_, (_, reply))| reply.is_none());
        Ok(open.map(|(at, (command, _))| (PostId(at.to_string()), command.clone())).collect())
    }

    fn settle(&self, id: &PostId, reply: CommandReply) -> Result<()> {
        self.0.query().commands[id.0.parse::<usize>()?].1 = Some(reply);
        Ok(())
    }

    fn set_import_record(&self, _: &ImportRecord) -> Result<()> {
        panic!("no run is imported in this test")
    }

    fn remove(self: Box<Self>) -> Result<()> {
        panic!("no run is refused in this test")
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        remit_core::types::lock(&self.0.tables).is_locked = false;
    }
}

impl RowReader for Client {
    fn format(&self) -> Result<u32> {
        Ok(self.query().format)
    }

    fn anchor(&self) -> Result<Option<Anchor>> {
        Ok(self.query().anchor)
    }

    fn rows(&self, after: u64, visit: &mut dyn FnMut(Row<'_>) -> Result<bool>) -> Result<()> {
        let rows = self.query().rows.clone();
        for row in rows.into_iter().skip(after as usize) {
            if !visit(row)? {
                break;
            }
        }
        Ok(())
    }

    fn last_body(&self, kind: u8) -> Result<Option<Vec<u8>>> {
        Ok(self.query().rows.iter().rfind(|row| row.kind == kind).map(|row| row.body.to_vec()))
    }
}

impl RowWriter for Client {
    fn append(&mut self, rows: &[Row<'_>]) -> Result<()> {
        let mut tables = self.query();
        save_files(&self.git_folder, Path::new(""), &mut tables.git_files);
        let owned = |bytes: &[u8]| Cow::Owned(bytes.to_vec());
        tables.rows.extend(rows.iter().map(|row| Row {
            body: owned(&row.body),
            large_digest: row.large_digest.as_deref().map(owned),
            large: row.large.as_deref().map(owned),
            hash: owned(&row.hash),
            seq: row.seq,
            at: row.at,
            kind: row.kind,
        }));
        Ok(())
    }

    fn sync(&mut self, anchor: Anchor) -> Result<()> {
        self.query().anchor = Some(anchor);
        Ok(())
    }
}

fn save_files(top: &Path, folder: &Path, saved: &mut BTreeMap<PathBuf, Vec<u8>>) {
    // A host that only answers a question never asks for the folder.
    for entry in top.join(folder).read_dir().into_iter().flatten().flatten() {
        let path = folder.join(entry.file_name());
        if entry.path().is_dir() {
            save_files(top, &path, saved);
        } else if let Ok(bytes) = std::fs::read(entry.path()) {
            saved.insert(path, bytes);
        }
    }
}

#[test]
fn a_run_moves_between_hosts_that_share_only_a_storage_which_no_async_thread_waits_for() {
    let world = shop();
    let tables = Arc::default();
    let host_on = |machine: &str| {
        let env = HostEnv::from_iter(world.variables());
        let home = Home::at(world.path(machine).into(), &env).unwrap();
        let client = Client { tables: Arc::clone(&tables), git_folder: home.path.join("git") };
        Host::with_storage(env, home, Arc::new(client))
    };
    let team = world.team_file(&shop_team(one_change(json!([fix_shop()]))).with("freeze", json!(["shop.sh"])));
    block_on(async {
        let run = host_on("first").start(Ticket::new("Fix triple()").repo(&world.repo).team(team)).await.unwrap();
        let mut events = run.events(0);
        while events.next().await.unwrap().unwrap().question().is_none() {}
        run.pause();
        assert_eq!(run.outcome().await.unwrap().status, "waiting");
        assert!(!Path::new(&world.path("first/runs")).exists());
        std::fs::remove_dir_all(world.path("first")).unwrap();

        let second = host_on("second");
        second.open("last").await.unwrap().answer("q1", "allow", "").await.unwrap();
        let run = second.resume("last").await.unwrap();
        assert_eq!(run.outcome().await.unwrap().status, "achieved");
        assert_eq!(run.events(0).next().await.unwrap().unwrap().json()["type"], "base-checked");
        let replayed = remit_runtime::scheduler::replay(&second, run.stored()).await.unwrap();
        assert!(replayed.divergence.is_none() && replayed.agents == 3 && replayed.anchored_in_branch);
    });
    assert_has(world.landed("shop.sh"), "* 3");
}
