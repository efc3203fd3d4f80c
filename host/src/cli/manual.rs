//! `remit completions`, `remit schema` and the command reference: what the binary says about itself.

use clap::CommandFactory;

use super::{Cli, Exit, ui};

#[derive(clap::Args)]
pub struct Completions {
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

/// Every command's `--help`, as Markdown.
pub fn reference() -> Exit {
    let mut top = Cli::command().term_width(100).disable_help_subcommand(true);
    top.build();
    let (mut page, mut next) = ("# Commands\n\n`make docs` generates this page from `--help`.".to_owned(), vec![top]);
    while let Some(mut command) = next.pop() {
        let help = command.render_help().to_string();
        let help: Vec<_> = help.lines().map(str::trim_end).collect();
        page += &format!("\n\n## {}\n\n```text\n{}\n```", command.get_bin_name().unwrap_or("remit"), help.join("\n"));
        next.extend(
            command
                .get_subcommands()
                .filter(|inner| !inner.is_hide_set())
                .cloned()
                .collect::<Vec<_>>()
                .into_iter()
                .rev(),
        );
    }
    ui::out(page);
    Exit::Done
}
