//! `--output` and `--strict`: what is done with a survey's table once the run has ended.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use remit_core::survey::Table;
use remit_core::types::{Hint, RunId, problem};
use remit_report::spreadsheet::Format;
use remit_runtime::setup::RunRequest;
use tempfile::NamedTempFile;

use super::{Exit, ui};

#[derive(clap::Args, Clone, Debug, Default)]
pub struct TableArgs {
    /// Write a survey's table to this .csv or .xlsx file
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Exit with 1 if a survey has a source that was not read whole, or an item that no worker finished
    #[arg(long)]
    pub strict: bool,
}

impl TableArgs {
    pub fn is_given(&self) -> bool {
        self.output.is_some() || self.strict
    }

    /// Refuses, before any work is done, what could not be done after it.
    pub fn check(&self, has_items: bool) -> Result<()> {
        if !has_items && self.is_given() {
            return Err(problem(
                "only a survey has a table, and this run has no items",
                "leave out `--output` and `--strict`",
            ));
        }
        self.output.as_deref().map(begin_file).transpose().map(drop)
    }

    /// Like [`Self::check`], for a new run. It also keeps the table from being read as a source.
    pub fn prepare(&self, request: &mut RunRequest) -> Result<()> {
        self.check(!request.items.is_empty() || request.items_file.is_some() || request.from.is_some())?;
        let real = |path: &Option<PathBuf>| path.as_ref()?.canonicalize().ok();
        if real(&self.output).is_some() && real(&self.output) == real(&request.items_file) {
            return Err(problem("`--output` would overwrite the list of items", "name another file"));
        }
        if request.from.is_some() && real(&self.output).is_some() {
            return Err(problem(
                "a follow-up's table has only the rows that it surveys, and `--output` would replace a file with it",
                "name a new file; or, for one whole table, run the first command again",
            ));
        }
        request.own_files.extend(self.output.clone());
        Ok(())
    }

    /// Writes the table, and returns the exit code. `resume` is the command that prints the run's result again.
    pub fn finish(&self, run: &RunId, table: Option<&Table>, exit: Exit, resume: &str) -> Exit {
        let Some(table) = table else {
            if self.output.is_some() && exit == Exit::Waiting {
                ui::note(format!("there is no table until the run ends, so give `--output` to `{resume}` too"));
            } else if self.output.is_some() {
                ui::warn("the run has no table, so `--output` wrote nothing");
            }
            return exit;
        };
        if let Some(path) = &self.output {
            if let Err(error) = write(path, run, table) {
                ui::error(&error);
                ui::note(format!("the survey is kept; `{resume} --output FILE` writes its table"));
                return Exit::NotDone;
            }
            ui::say(format!("Wrote the table to {}.", path.display()));
        }
        if self.strict && exit == Exit::Done && !table.is_all_read() {
            let why = table.warning().unwrap_or_else(|| "no worker finished with some of its items".to_owned());
            ui::say(format!("With `--strict`, the survey fails: {why}."));
            return Exit::NotDone;
        }
        exit
    }
}

/// The format that a path asks for, and a new file beside it that can take its place.
fn begin_file(path: &Path) -> Result<(Format, NamedTempFile)> {
    let format = Format::of(path).filter(|_| !path.is_dir()).ok_or_else(|| {
        problem(format!("`{}` is not a .csv or .xlsx file", path.display()), "give `--output` a name like `table.xlsx`")
    })?;
    let folder = std::path::absolute(path)?.with_file_name("");
    if !folder.is_dir() {
        return Err(problem(
            format!("can't write `{}`, as its folder doesn't exist", path.display()),
            "make the folder first",
        ));
    }
    // Like any new file, it gets the permissions that the umask allows.
    let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o666);
    let file = tempfile::Builder::new()
        .permissions(permissions)
        .tempfile_in(folder)
        .map_err(|error| std::io::Error::from(error.kind()));
    Ok((
        format,
        file.or_problem(format!("can't write `{}`", path.display()), "name a file in a folder that you may write")?,
    ))
}

fn write(path: &Path, run: &RunId, table: &Table) -> Result<()> {
    let (format, mut file) = begin_file(path)?;
    let mut save = || anyhow::Ok(file.write_all(&format.render(run, table)?)?);
    save()
        .and_then(|()| Ok(file.persist(path).map(drop)?))
        .or_problem(format!("can't write `{}`", path.display()), "name another file")
}
