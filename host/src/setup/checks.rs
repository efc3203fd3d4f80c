//! Checks that come from a flag, or from a look at the repository.

use anyhow::Result;

use crate::checks::guess_command;
use crate::team::{CheckSpec, TeamFile};
use crate::types::{problem, text};
use crate::workspace::{Origin, Start};

/// These commands take the place of the file's checks.
pub fn set_checks(file: &mut TeamFile, commands: &[String]) {
    let name = |index: usize| if index == 0 { "tests".to_owned() } else { format!("tests-{}", index + 1) };
    let check = |(index, command): (usize, &String)| {
        (name(index), CheckSpec { command: Some(command.clone()), ..CheckSpec::default() })
    };
    file.spec.checks = commands.iter().enumerate().map(check).collect();
}

pub fn guess_check(file: &mut TeamFile, origin: &Origin, start: &Start) -> Result<()> {
    let mut paths = origin.tracked(start.commit)?;
    paths.extend(if start.dirty { origin.uncommitted()? } else { Vec::new() });
    let read = |path: &str| {
        let committed = start.commit.and_then(|commit| origin.file_at(commit, path.as_ref()));
        let bytes = committed.or_else(|| text::read_bytes(&origin.root.join(path), "file", 1 << 20).ok());
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    };
    let command = guess_command(&paths.iter().map(String::as_str).collect::<Vec<_>>(), read).ok_or_else(|| {
        problem(
            "no tests were found, so nothing could show that the work is done",
            "name the command that tests this repository with `--check COMMAND`",
        )
    })?;
    set_checks(file, &[command.to_owned()]);
    Ok(())
}
