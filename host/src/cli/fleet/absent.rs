//! A build without the feature `fleet`, in which there can be no [`Database`].

use std::sync::Arc;

use anyhow::Result;
use remit_core::types::problem;
use remit_runtime::Host;
use remit_server::Settings;
use remit_server::fleet::Fleet;

use super::{Dispatch, Use};
use crate::cli::{Exit, worker};

pub enum Database {}

impl Database {
    pub fn open(_: &Host, _: &str, _: Use) -> Result<(Host, Self)> {
        Err(problem(
            "this Remit was built without the feature `fleet`, which `--database` needs",
            "use the release archive, or build it with `--features fleet`",
        ))
    }

    pub fn fleet(&self) -> Arc<dyn Fleet> {
        match *self {}
    }

    pub async fn serve(&self, _: &Host, _: Settings, _: Dispatch) -> Result<Exit> {
        match *self {}
    }

    pub async fn work(&self, _: &Host, _: worker::Args) -> Result<Exit> {
        match *self {}
    }
}
