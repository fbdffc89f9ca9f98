//! What backstay installs and runs on the user's machine. Nothing here talks to AWS.

pub mod build;
pub mod cache;
pub mod emulator;
pub mod hash;
pub mod open_files;
pub mod python;
pub mod sam;

/// The end of a program's output, which is where it says what went wrong.
pub fn tail(output: &[u8]) -> String {
    last_lines(output, 8)
}

fn last_lines(output: &[u8], most: usize) -> String {
    let text = String::from_utf8_lossy(output);
    let mut lines: Vec<&str> = text.lines().rev().filter(|line| !line.trim().is_empty()).take(most).collect();
    lines.reverse();
    lines.join("\n")
}
