//! Sets up Remit's own log, which `-v` and `REMIT_LOG` turn on.

use std::io::Write;

use anyhow::Result;
use remit_core::env::HostEnv;
use remit_core::types::{Hint, problem, text};
use tracing::Level;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::ui;

/// A server logs its warnings even without `verbose`, as nobody else would see them.
pub fn start(verbose: u8, is_server: bool, env: &HostEnv) -> Result<()> {
    let targets = match (env.text("REMIT_LOG"), verbose) {
        (Some(filter), _) => filter.parse::<Targets>().or_problem(
            format!("REMIT_LOG is `{}`, which is not a filter", text::clip(filter, 200)),
            "give a level, such as `debug`, or a list like `remit_exec=debug,remit_runtime=info`",
        )?,
        (None, 0) if is_server => Targets::new().with_default(Level::WARN),
        (None, 0) => return Ok(()),
        (None, 1) => Targets::new().with_default(Level::INFO),
        (None, _) => Targets::new().with_default(Level::DEBUG),
    };
    // A word that is not a level is parsed as a target, so a typo would silently match nothing.
    if let Some((target, _)) = targets.iter().find(|(target, _)| !is_remit_target(target)) {
        return Err(problem(
            format!("REMIT_LOG names `{}`, which is neither a level nor a part of Remit", text::clip(target, 200)),
            "the levels are error, warn, info, debug and trace, and the parts are remit_runtime, remit_exec, remit_services, remit_server and remit_fleet",
        ));
    }
    let subscriber =
        tracing_subscriber::fmt().with_ansi(false).with_max_level(Level::TRACE).with_writer(|| InertStderr).finish();
    // The logs of other libraries are left out, because they can contain API keys.
    Ok(subscriber.with(targets).with(filter_fn(|event| is_remit_target(event.target()))).try_init()?)
}

fn is_remit_target(target: &str) -> bool {
    target.starts_with("remit")
}

/// Writes each log entry as one escaped line, because an entry can quote a command or an error from outside.
struct InertStderr;

impl Write for InertStderr {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        ui::say(text::one_line(&String::from_utf8_lossy(line), usize::MAX));
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
