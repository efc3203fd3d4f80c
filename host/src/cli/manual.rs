//! The commands that document Remit itself: `completions`, `schema` and the hidden `reference`.

use clap::CommandFactory;

use super::{Cli, Exit, ui};

#[derive(clap::Args)]
pub struct Completions {
    /// The shell to print the script for
    shell: clap_complete::Shell,
}

pub fn completions(args: &Completions) -> Exit {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "remit", &mut script);
    ui::bytes(&script);
    Exit::Done
}

pub fn schema() -> Exit {
    ui::out(format!("{:#}", remit_core::team::file_schema()));
    Exit::Done
}

/// Prints every command's `--help` as one Markdown page, which becomes `docs/commands.md`.
pub fn reference() -> Exit {
    let mut top = Cli::command().term_width(100).disable_help_subcommand(true);
    top.build();
    let mut page = "# Commands\n\n`make docs` generates this page from `--help`.".to_owned();
    let mut stack = vec![top];
    while let Some(mut command) = stack.pop() {
        let help = command.render_help().to_string();
        let help: Vec<_> = help.lines().map(str::trim_end).collect();
        page += &format!("\n\n## {}\n\n```text\n{}\n```", command.get_bin_name().unwrap_or("remit"), help.join("\n"));
        let subcommands: Vec<_> = command.get_subcommands().filter(|command| !command.is_hide_set()).cloned().collect();
        stack.extend(subcommands.into_iter().rev());
    }
    ui::out(page);
    Exit::Done
}
