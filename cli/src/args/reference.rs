//! Makes `docs/reference/commands.md` from the definitions, and checks that it is current.

use std::fmt::Write;
use std::path::Path;

use clap::{Arg, Command};

const INTRODUCTION: &str = "# Commands

This page is generated from `--help`: `EXPECTORATE=overwrite cargo test --bin backstay reference` rewrites it. See also
[exit codes](exit-codes.md), and [habits from other tools](../start/other-tools.md).
";

fn page() -> Result<String, std::fmt::Error> {
    let mut root = super::definition().disable_help_subcommand(true);
    root.build();
    let commands = leaves(&root);
    let mut page = format!("{INTRODUCTION}\n| Command | Does |\n|---|---|\n");
    for command in &commands {
        let name = name(command);
        writeln!(page, "| [`{name}`](#{}) | {} |", name.replace(' ', "-"), about(command))?;
    }
    page.push_str("\n## Common options\n\nEvery command takes these.\n");
    table(&mut page, root.get_arguments().filter(|argument| argument.is_global_set()))?;
    for command in commands {
        let usage = command.clone().render_usage().to_string();
        write!(page, "\n## {}\n\n{}.", name(command), about(command))?;
        for alias in command.get_visible_aliases() {
            write!(page, " Also `{alias}`.")?;
        }
        writeln!(page, "\n\n```\n{}\n```", usage.trim_start_matches("Usage: "))?;
        table(&mut page, command.get_arguments().filter(|it| !it.is_global_set() && it.get_id() != "help"))?;
        let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        writeln!(page, "\n```sh\n{}\n```", examples.lines().skip(1).map(str::trim).collect::<Vec<_>>().join("\n"))?;
    }
    Ok(page)
}

fn leaves(command: &Command) -> Vec<&Command> {
    if command.has_subcommands() { command.get_subcommands().flat_map(leaves).collect() } else { vec![command] }
}

fn name(command: &Command) -> &str {
    command.get_bin_name().unwrap_or_default().trim_start_matches("backstay ")
}

fn about(command: &Command) -> String {
    command.get_about().map(ToString::to_string).unwrap_or_default()
}

fn table<'a>(page: &mut String, arguments: impl Iterator<Item = &'a Arg>) -> std::fmt::Result {
    for (row, argument) in arguments.filter(|argument| !argument.is_hide_set()).enumerate() {
        if row == 0 {
            page.push_str("\n| Argument | Meaning |\n|---|---|\n");
        }
        let [spellings, meaning] = [spellings(argument), meaning(argument)?].map(|cell| cell.replace('|', "\\|"));
        writeln!(page, "| {spellings} | {meaning} |")?;
    }
    Ok(())
}

fn spellings(argument: &Arg) -> String {
    let short = argument.get_short().map(|short| format!("-{short}"));
    let aliases = argument.get_visible_aliases().into_iter().flatten().map(|alias| format!("--{alias}"));
    quoted(short.into_iter().chain([argument.to_string()]).chain(aliases))
}

fn meaning(argument: &Arg) -> Result<String, std::fmt::Error> {
    let mut text = argument.get_help().map(ToString::to_string).unwrap_or_default();
    if argument.get_action().takes_values() {
        let values = argument.get_possible_values();
        if !values.is_empty() {
            write!(text, " [values: {}]", quoted(values.iter().map(|value| value.get_name().to_owned())))?;
        }
        for default in argument.get_default_values() {
            write!(text, " [default: `{}`]", default.display())?;
        }
    }
    if let Some(variable) = argument.get_env() {
        write!(text, " [variable: `{}`]", variable.display())?;
    }
    Ok(text)
}

fn quoted(words: impl Iterator<Item = String>) -> String {
    words.map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}

#[test]
fn the_reference_is_current() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("docs/reference/commands.md");
    expectorate::assert_contents(file, &page().unwrap());
}
