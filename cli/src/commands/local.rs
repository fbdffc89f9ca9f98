//! `local`: manages the emulator behind `--local`.

use backstay_local::emulator::Emulator;
use clap::Subcommand;
use serde::Serialize;

use crate::exit::{Outcome, Problem};

#[derive(Subcommand)]
pub enum LocalCommand {
    /// Stop the emulator. It keeps its contents
    Stop,
    /// Stop the emulator, and forget its contents and its stacks
    Reset,
}

pub async fn run(command: &LocalCommand) -> Result<Outcome, Problem> {
    let emulator = Emulator::in_user_cache()?;
    let text = match command {
        LocalCommand::Stop if emulator.stop().await? => {
            "Stopped the emulator. It keeps its contents for the next --local."
        }
        LocalCommand::Stop => "The emulator is not running.",
        LocalCommand::Reset => {
            emulator.reset().await.map(|()| "Stopped the emulator, and forgot its contents and its stacks.")?
        }
    };
    Ok(Outcome::done(text, Document { running: false }))
}

#[derive(Serialize)]
struct Document {
    running: bool,
}
