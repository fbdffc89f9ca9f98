//! Runs the simulator long.

use std::io::{Write, stdout};
use std::num::NonZeroUsize;
use std::process::ExitCode;
use std::time::Instant;

use backstay_tests::sim::{Batch, Scale, Shape, block_on};
use clap::Parser;

/// Plays generated histories of one stack or several against a faulty cloud, and shrinks the first that violates a property.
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
    /// Instead, take one stack of this many resources through its life, and print what each command costs.
    #[arg(long, value_name = "N", conflicts_with_all = ["histories", "seed", "threads"])]
    scale: Option<NonZeroUsize>,
    #[arg(long, value_enum, default_value_t = Shape::Wide, requires = "scale")]
    shape: Shape,
}

fn main() -> std::io::Result<ExitCode> {
    let Arguments { histories, seed, threads, scale, shape } = Arguments::parse();
    if let Some(resources) = scale {
        let scale = Scale { resources: resources.get(), shape };
        return match block_on(scale.run(|cost| drop(writeln!(stdout(), "{cost}")))) {
            Ok(()) => Ok(ExitCode::SUCCESS),
            Err(why) => writeln!(stdout(), "{why}").map(|()| ExitCode::FAILURE),
        };
    }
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
