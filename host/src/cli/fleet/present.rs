//! Joins the command line to `remit-fleet`.

use std::sync::Arc;

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_fleet::{Dispatcher, Postgres, Schema, Temporal, WorkerTask};
use remit_runtime::Host;
use remit_server::fleet::Fleet;
use remit_server::{Server, Settings, Worker};

use super::{Dispatch, Use};
use crate::cli::signals::Signals;
use crate::cli::{Exit, serve, startup, ui, worker};

/// The variables that hold a secret of the database. All that start with `TEMPORAL_` are treated alike.
const SECRET_VARIABLES: [&str; 2] = ["PGPASSWORD", "PGSSLPASSWORD"];

pub struct Database {
    store: Postgres,
    /// Unlike the host's, it has the secrets.
    env: HostEnv,
}

impl Database {
    /// Also returns a host that keeps its runs there. It lacks the fleet's secrets, so that no team file can name one.
    pub fn open(host: &Host, address: &str, purpose: Use) -> Result<(Host, Self)> {
        let schema = match purpose {
            Use::ExistingRuns => Schema::MustExist,
            Use::NewData => Schema::MayCreate,
            Use::Server => Schema::MayMigrate,
        };
        let env = host.env().clone();
        let store = Postgres::open(address, &env, host.home(), schema)?;
        let host = Host::with_storage(env.clone(), host.home().clone(), Arc::new(store.clone()))
            .without_variables(|name| SECRET_VARIABLES.contains(&name) || name.starts_with("TEMPORAL_"));
        Ok((host, Self { store, env }))
    }

    pub fn fleet(&self) -> Arc<dyn Fleet> {
        Arc::new(self.store.clone())
    }

    pub async fn serve(&self, host: &Host, settings: Settings, dispatch: Dispatch) -> Result<Exit> {
        let mut signals = Signals::new()?;
        let start = async {
            let temporal = Temporal::connect(&dispatch.temporal, &self.env).await?;
            let server = Server::start(host, settings, Some(self.fleet()), &startup::observer()).await?;
            let Dispatch { task_queues, takeover_after, .. } = &dispatch;
            anyhow::Ok((server, Dispatcher::start(&temporal, &self.store, task_queues, *takeover_after).await?))
        };
        let (server, mut dispatcher) = tokio::select! {
            started = start => started?,
            () = signals.next() => return Ok(Exit::Interrupted),
        };
        ui::out(format!("Serving at {}", server.url()));
        tokio::select! {
            () = signals.next() => {}
            error = dispatcher.failure() => return Err(error),
        }
        server.drain(async {}).await?;
        dispatcher.stop().await;
        Ok(Exit::Done)
    }

    pub async fn work(&self, host: &Host, args: worker::Args) -> Result<Exit> {
        let mut signals = Signals::new()?;
        let worker = Worker::new(host, self.fleet(), args.policy.files, args.sign_key)?;
        let slots = serve::count_or_cores(args.workers);
        let start = async {
            let temporal = Temporal::connect(&args.temporal, &self.env).await?;
            WorkerTask::start(&temporal, &self.store, worker, &args.task_queue, slots).await
        };
        let mut task = tokio::select! {
            task = start => task?,
            () = signals.next() => return Ok(Exit::Interrupted),
        };
        ui::out(format!("Taking tickets from the task queue `{}`, {slots} at a time", args.task_queue));
        let failure = tokio::select! {
            () = signals.next() => None,
            error = task.failure() => Some(error),
        };
        if let Some(error) = failure {
            task.drain(async {}).await;
            return Err(error);
        }
        task.drain(serve::drain_time(args.drain, &mut signals)).await;
        Ok(Exit::Done)
    }
}
