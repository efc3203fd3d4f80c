//! Gets a model's key, from a variable or from a command.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use remit_core::env::HostEnv;
use remit_core::team::KeySource;
use remit_core::types::{Hint, text};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::Mutex;

use crate::{Secrets, secrets, shell};

const MAX_AGE: Duration = Duration::from_secs(300);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(60);
/// How long its pipes are still read after it has exited.
const DRAIN_TIME: Duration = Duration::from_millis(500);
const MAX_OUTPUT_BYTES: u64 = 64 << 10;

pub enum Key {
    /// The value of a variable, if it is set.
    Fixed(Option<String>),
    FromCommand(KeyCommand),
}

pub struct KeyCommand {
    line: String,
    folder: PathBuf,
    env: HostEnv,
    secrets: Secrets,
    /// The key that it last printed, and when.
    latest: Mutex<Option<(String, SystemTime)>>,
}

impl Key {
    /// A command runs in `folder`. Each key that it prints is added to `secrets`.
    pub fn new(source: KeySource, folder: &Path, env: &HostEnv, secrets: &Secrets) -> Result<Self> {
        Ok(match source {
            KeySource::Variable { name, is_required } => Self::Fixed(secrets::key(env, name, is_required)?),
            KeySource::Command(line) => Self::FromCommand(KeyCommand {
                line: line.to_owned(),
                folder: folder.to_owned(),
                env: env.clone(),
                secrets: secrets.clone(),
                latest: Mutex::default(),
            }),
        })
    }

    /// The key to send now.
    pub async fn current(&self) -> Result<Option<String>> {
        match self {
            Self::Fixed(key) => Ok(key.clone()),
            Self::FromCommand(command) => command.key_other_than(None).await.map(Some),
        }
    }

    /// Tries to replace a key that the server has refused. Returns whether there is now another.
    pub async fn renew(&self, refused: Option<&str>) -> Result<bool> {
        match self {
            Self::Fixed(_) => Ok(false),
            Self::FromCommand(command) => Ok(Some(command.key_other_than(refused).await?.as_str()) != refused),
        }
    }
}

impl KeyCommand {
    /// Returns the latest key, and runs the command first if that is missing, old or `refused`.
    async fn key_other_than(&self, refused: Option<&str>) -> Result<String> {
        let mut latest = self.latest.lock().await;
        if let Some((key, printed)) = &*latest
            && printed.elapsed().is_ok_and(|age| age < MAX_AGE)
            && Some(key.as_str()) != refused
        {
            return Ok(key.clone());
        }
        let ran = tokio::time::timeout(COMMAND_TIMEOUT, self.run()).await.context("it took over a minute").flatten();
        let key = ran.or_problem(
            format!("the `key-command` `{}` gave no key", text::one_line(&self.line, 200)),
            "run it yourself, and log in if it asks; it must print only the key",
        )?;
        self.secrets.add(&key);
        *latest = Some((key.clone(), SystemTime::now()));
        Ok(key)
    }

    async fn run(&self) -> Result<String> {
        let mut command = shell::command(&self.line, &self.folder);
        command.envs(self.env.all()).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let (mut output, mut errors) = (Vec::new(), Vec::new());
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let read = async { tokio::try_join!(read_all(stdout, &mut output), read_all(stderr, &mut errors)) };
        // It may leave a process behind, such as a helper that caches the login, which keeps its pipes open.
        let ended = async {
            child.wait().await.ok();
            tokio::time::sleep(DRAIN_TIME).await
        };
        tokio::select! {
            biased;
            read = read => read.map(drop)?,
            () = ended => {}
        }
        let status = child.wait().await?;
        let (output, errors) = (String::from_utf8_lossy(&output), String::from_utf8_lossy(&errors));
        // What it wrote to standard output may be a key, so that is never quoted.
        ensure!(status.success(), "it ended with {status}: {}", text::one_line(&self.secrets.redact(&errors), 500));
        let key = output.trim();
        ensure!(!key.is_empty(), "it printed nothing");
        ensure!(key.bytes().all(|byte| byte.is_ascii_graphic()), "it printed more than one word");
        Ok(key.to_owned())
    }
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>, bytes: &mut Vec<u8>) -> Result<()> {
    let mut pipe = pipe.context("it has no pipe")?;
    while pipe.read_buf(bytes).await? > 0 {
        ensure!(bytes.len() as u64 <= MAX_OUTPUT_BYTES, "it printed over {}", text::size(MAX_OUTPUT_BYTES));
    }
    Ok(())
}
