//! How a caller takes part in a run.

use std::sync::Arc;
use std::time::Duration;

use remit_core::team::SandboxKind;
use remit_core::types::RunId;

use super::Component;
use crate::gate::Baseline;

#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// Whether the run stops once it can only wait for a person. If not, it stays live until it is answered.
    pub stops_at_a_question: bool,
    pub observer: Observer,
}

/// Hears what goes on before a run's first task, which the journal doesn't hold.
#[derive(Clone, Default)]
pub struct Observer(Option<Arc<OnStep>>);

type OnStep = dyn Fn(StartupStep) + Send + Sync;

impl Observer {
    pub fn new(on_step: impl Fn(StartupStep) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(on_step)))
    }

    pub fn tell(&self, step: StartupStep) {
        if let Some(on_step) = &self.0 {
            on_step(step);
        }
    }
}

impl std::fmt::Debug for Observer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Observer")
    }
}

/// What is going on before the first task.
pub enum StartupStep<'a> {
    /// Something that the person should know.
    Note(&'a str),
    /// Something that is allowed, and is probably a mistake.
    Warning(&'a str),
    Compiling(&'a Component),
    /// The run exists, and is about to be driven.
    Driving(&'a RunId),
    SettingUp(&'a str),
    Checking(SandboxKind),
    /// So many tests failed, and are run again to see whether they do so steadily.
    RunningAgain(usize),
    /// It takes a while, and this is the last line that a command printed.
    Waiting(Duration, &'a str),
    Checked(&'a Baseline),
    /// These lines of a team file would install what the tests seem to lack.
    MayNeedInstall(&'a str),
    /// This line of `[setup]` would build what some tests may have been skipped for.
    MayNeedBuild(&'a str),
}
