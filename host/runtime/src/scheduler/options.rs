//! The options for driving a run, and the callback that follows its startup.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use remit_core::journal::KeyFile;
use remit_core::policy::PolicyText;
use remit_core::team::SandboxKind;
use remit_core::types::{RunId, text};

use super::Component;
use crate::gate::Baseline;
use crate::setup::keys::{self, AskPassphrase, LoadedKey};

/// How the caller wants a run to be driven.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// Whether to stop the run when all that it can do is wait for a person. If not, it keeps waiting for the answer.
    pub stop_at_question: bool,
    pub observer: Observer,
    /// The private key that signs the run's commits. `None` is the last one that the run, or the run that it follows, had.
    pub sign_key: Option<PathBuf>,
    pub ask_passphrase: Option<AskPassphrase>,
}

impl RunOptions {
    /// Reads the key that these options name, or else the one that a run has recorded.
    pub fn read_sign_key(&self, recorded: Option<&KeyFile>) -> Result<Option<LoadedKey>> {
        match (&self.sign_key, recorded) {
            (Some(path), _) => {
                let loaded = keys::read_private(path, self.ask_passphrase)?;
                if let Some(old) = recorded.filter(|old| old.fingerprint != loaded.file.fingerprint) {
                    self.observer.notify(StartupStep::Warning(&format!(
                        "the run had the key {}, and {} will sign it instead",
                        text::one_line(&old.fingerprint, 100),
                        loaded.file.fingerprint
                    )));
                }
                Ok(Some(loaded))
            }
            (None, Some(file)) => keys::read_recorded(file, self.ask_passphrase).map(Some),
            (None, None) => Ok(None),
        }
    }
}

/// How the caller wants a run to be resumed.
#[derive(Clone, Debug, Default)]
pub struct ResumeOptions {
    /// Policies that the run must meet, besides the machine's.
    pub policies: Vec<PathBuf>,
    /// More of those, which were read on another machine.
    pub policy_texts: Vec<PolicyText>,
    /// For an imported run, the repository to go on in.
    pub repo: Option<PathBuf>,
    pub run: RunOptions,
}

/// A callback for the steps before a run's first task, which are not in the journal. The default one does nothing.
#[derive(Clone, Default)]
pub struct Observer(Option<Arc<OnStep>>);

type OnStep = dyn Fn(StartupStep) + Send + Sync;

impl Observer {
    pub fn new(on_step: impl Fn(StartupStep) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(on_step)))
    }

    pub fn notify(&self, step: StartupStep) {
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

/// Something that happens before a run's first task.
pub enum StartupStep<'a> {
    /// Something that the person should know.
    Note(&'a str),
    /// Something that is allowed, and is probably a mistake.
    Warning(&'a str),
    /// A component is not in the cache, and is being compiled.
    Compiling(&'a Component),
    /// The run exists, and is about to be driven.
    Driving(&'a RunId),
    /// This `[setup]` command is about to run.
    SettingUp(&'a str),
    /// The checks are about to run on the base, in this kind of sandbox.
    Checking(SandboxKind),
    /// This many tests failed, and are being run again to see whether they are flaky.
    RerunningFailures(usize),
    /// Setup or the checks are still running. This has the time so far, and the last line that a command printed.
    StillRunning(Duration, &'a str),
    /// A check has finished on the base.
    Checked(&'a Baseline),
    /// The tests seem to lack dependencies, which these lines of a team file would install.
    MayNeedInstall(&'a str),
    /// Some tests may need the project to be built first, which this line of `[setup]` would do.
    MayNeedBuild(&'a str),
}
