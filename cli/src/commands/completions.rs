//! `completions`, made from the command line's definition.

use clap::Args;
use clap_complete::Shell;
use serde::Serialize;

use crate::args::definition;
use crate::exit::Outcome;

#[derive(Args)]
pub struct CompletionsArgs {
    /// The shell to write it for
    shell: Shell,
}

pub fn run(&CompletionsArgs { shell }: &CompletionsArgs) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut definition(), "backstay", &mut script);
    let script = String::from_utf8_lossy(&script);
    Outcome::done(script.clone(), Document { shell: shell.to_string(), script: &script })
}

#[derive(Serialize)]
struct Document<'a> {
    shell: String,
    script: &'a str,
}
