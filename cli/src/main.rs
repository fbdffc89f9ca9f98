//! The `backstay` command: arguments, input discovery, rendering and exit codes. It holds no deployment logic.

mod actor;
mod app;
mod args;
mod backend;
mod commands;
mod config;
mod exit;
mod gate;
mod input;
mod key;
mod offline;
mod readiness;
mod render;
mod shell;
mod signals;
mod timings;

use std::process::ExitCode;
use std::sync::Arc;

use backstay_engine::secret::Vault;
use clap::{CommandFactory, FromArgMatches};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::app::App;
use crate::args::{Cli, Command};
use crate::config::Settings;
use crate::exit::{Exit, Problem};
use crate::render::Terminal;
use crate::timings::Stopwatch;

/// One thread is enough to wait for AWS, and lets the journal batch what happens in the same instant.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let began = jiff::Timestamp::now();
    let cli = match parse_arguments() {
        Ok(cli) => cli,
        Err(error) => return refuse_usage(&error),
    };
    let vault = Arc::new(Vault::new(key::load));
    let mut terminal = Terminal::new(vault.clone(), cli.common.json);
    if cli.command.is_timed() {
        terminal.stopwatch = Stopwatch::started(began);
    }
    trace(cli.common.verbose);
    report_panics(terminal.clone());
    let (outcome, stack) = match Settings::load(&cli.common, cli.command.path()) {
        Ok(mut settings) => {
            settings.allow_commands |= matches!(&cli.command, Command::Deploy(args) if args.checks.allow_commands);
            let mut app = App::new(&cli.common, settings, vault, terminal.clone());
            app.offline = matches!(cli.command, Command::Plan { offline: true, .. });
            (Box::pin(commands::run(&app, &cli.command)).await, app.stack_name())
        }
        Err(problem) => (Err(problem), cli.common.stack_name),
    };
    let timings = Box::pin(terminal.stopwatch.stop()).await.unwrap_or_else(|error| {
        terminal.say(&terminal.plain(&format!("There are no timings, because the journal cannot be read: {error}")));
        None
    });
    // Not a return, which would wait for a prompt that an interrupt has left reading the terminal.
    std::process::exit(terminal.conclude(outcome, stack.as_deref(), timings.as_ref()) as i32)
}

/// CI systems set a variable that has no value to nothing, so that counts as unset.
fn parse_arguments() -> Result<Cli, clap::Error> {
    let command = Cli::command().mut_args(|argument| match argument.get_env().and_then(std::env::var_os) {
        Some(value) if value.is_empty() => argument.env(None),
        _ => argument,
    });
    Cli::from_arg_matches(&command.try_get_matches()?)
}

fn refuse_usage(error: &clap::Error) -> ExitCode {
    let _ = error.print();
    if !error.use_stderr() {
        return ExitCode::SUCCESS;
    }
    if std::env::args_os().any(|argument| argument == "--json") {
        let text = error.to_string();
        let problem =
            Problem::usage(text.lines().next().unwrap_or_default().trim_start_matches("error: "), "see --help");
        Terminal::new(Arc::new(Vault::new(key::load)), true).print_failure(serde_json::json!({}), &problem);
    }
    ExitCode::from(Exit::Usage as u8)
}

/// Only backstay's own events are logged. Those of the AWS libraries can hold request bodies, and so secrets.
fn trace(verbosity: u8) {
    if verbosity > 0 {
        let own = Targets::new().with_target("backstay", if verbosity == 1 { Level::DEBUG } else { Level::TRACE });
        tracing_subscriber::registry()
            .with(tracing_subscriber::fmt::layer().with_writer(std::io::stderr))
            .with(own)
            .init();
    }
}

/// The standard report would print the panic's message without masking it.
fn report_panics(terminal: Terminal) {
    std::panic::set_hook(Box::new(move |panic| terminal.say(&terminal.plain(&format!("backstay {panic}")))));
}
