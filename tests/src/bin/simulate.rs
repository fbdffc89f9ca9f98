//! Runs the simulator long.

use std::io::{Write, stdout};
use std::process::ExitCode;
use std::time::Instant;

use backstay_tests::sim::Batch;
use clap::Parser;

/// Plays generated histories of a stack against a faulty cloud, and shrinks the first that violates a property.
#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 100_000)]
    histories: u64,
    /// The seed of the first history. Each of the others has the next.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// One for each core, unless given.
    #[arg(long)]
    threads: Option<usize>,
}

fn main() -> std::io::Result<ExitCode> {
    let Arguments { histories, seed, threads } = Arguments::parse();
    let threads = threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    let (started, mut out) = (Instant::now(), stdout());
    match (Batch { seed, histories, threads }).run() {
        Ok(tally) => {
            for (what, count) in &tally.0 {
                writeln!(out, "{count:>10}  {what}")?;
            }
            writeln!(out, "{histories} histories from seed {seed}, no violation, in {:.0?}", started.elapsed())?;
            Ok(ExitCode::SUCCESS)
        }
        Err(counterexample) => writeln!(out, "{counterexample}").map(|()| ExitCode::FAILURE),
    }
}
