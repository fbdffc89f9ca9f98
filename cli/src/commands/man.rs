//! `man`, made from the command line's definition.

use std::path::{Path, PathBuf};

use clap::{Arg, Args, Command};
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};
use serde::Serialize;

use crate::args::definition;
use crate::exit::{Outcome, Problem};

#[derive(Args)]
pub struct ManArgs {
    /// The folder for the pages
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub fn run(ManArgs { out: folder }: &ManArgs) -> Result<Outcome, Problem> {
    let mut root = definition().disable_help_subcommand(true);
    root.build();
    fs_err::create_dir_all(folder)?;
    let mut files = Vec::new();
    write_pages(&root, folder, &mut files)?;
    let files: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
    Ok(Outcome::done(files.join("\n"), Document { files }))
}

fn write_pages(command: &Command, folder: &Path, files: &mut Vec<PathBuf>) -> std::io::Result<()> {
    // Left to itself, the generator would call the closing text "extra", and fill its lines.
    let man = Man::new(command.clone().after_help(None::<&str>).mut_args(with_aliases))
        .source(concat!("backstay ", env!("CARGO_PKG_VERSION")));
    let mut page = Vec::new();
    man.render(&mut page)?;
    let closing = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    if let Some((heading, body)) = closing.split_once(":\n") {
        let mut section = Roff::new();
        section.control("SH", [&*heading.to_uppercase()]).control("nf", []);
        for line in body.lines() {
            section.text([roman(line.trim())]);
        }
        section.control("fi", []).to_writer(&mut page)?;
    }
    let file = folder.join(man.get_filename());
    fs_err::write(&file, page)?;
    files.push(file);
    command.get_subcommands().try_for_each(|command| write_pages(command, folder, files))
}

/// The generator leaves aliases out.
fn with_aliases(argument: Arg) -> Arg {
    let aliases = argument.get_visible_aliases().unwrap_or_default().join(", --");
    match argument.get_help().filter(|_| !aliases.is_empty()).map(|help| format!("{help} [alias: --{aliases}]")) {
        Some(help) => argument.help(help),
        None => argument,
    }
}

#[derive(Serialize)]
struct Document {
    files: Vec<String>,
}
