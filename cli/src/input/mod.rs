//! Finds and reads the template that a path stands for.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use backstay_engine::diagnostic::Diagnostic;
use backstay_engine::template::{MAX_FILE_BYTES, Template};

use crate::args::LONGEST_STACK_NAME;
use crate::exit::Problem;

const TEMPLATE_NAMES: [&str; 3] = ["template.yaml", "template.yml", "template.json"];

pub struct Input {
    pub file: PathBuf,
    pub template: Template,
    pub warnings: Vec<Diagnostic>,
}

impl Input {
    /// Only a valid template gets through.
    pub fn load(path: &Path) -> Result<Self, Problem> {
        let file = discover(path)?;
        let mut bytes = Vec::new();
        // One byte over the limit is enough for the parser to refuse it.
        fs_err::File::open(&file)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        let name = file.strip_prefix(".").unwrap_or(&file).display().to_string();
        let template = Template::parse(&name, &bytes)?;
        let findings = template.validate();
        if findings.iter().any(Diagnostic::is_error) {
            return Err(findings.into());
        }
        Ok(Self { file, template, warnings: findings })
    }

    /// The name of the template's folder, made into a stack name.
    pub fn default_stack_name(&self) -> Result<String, Problem> {
        let folder = fs_err::canonicalize(Path::new(".").join(self.file.parent().unwrap_or(Path::new(""))))?;
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let words: Vec<&str> = name.split(|each: char| !each.is_ascii_alphanumeric() && each != '-').collect();
        let mut name = words.join("-").trim_matches('-').to_owned();
        if name.starts_with(|first: char| first.is_ascii_digit()) {
            name.insert_str(0, "stack-");
        }
        name.truncate(LONGEST_STACK_NAME);
        if name.is_empty() {
            return Err(Problem::usage("the template's folder has no name that suits a stack", "pass --stack-name"));
        }
        Ok(name)
    }
}

fn discover(path: &Path) -> Result<PathBuf, Problem> {
    let shown = path.display();
    if !path.exists() {
        return Err(Problem::refused(
            format!("there is no `{shown}`"),
            "give a template, or a folder with a template.yaml",
        ));
    }
    if !path.is_dir() {
        return Ok(path.to_owned());
    }
    let found: Vec<PathBuf> = TEMPLATE_NAMES.iter().map(|name| path.join(name)).filter(|file| file.is_file()).collect();
    match &found[..] {
        [only] => Ok(only.clone()),
        [] if ["cdk.json", "manifest.json"].iter().any(|name| path.join(name).is_file()) => Err(Problem::refused(
            format!("`{shown}` is a CDK app or assembly, which backstay cannot deploy"),
            "a synthesised template without assets can be given as a file",
        )),
        [] => Err(Problem::refused(
            format!("`{shown}` has no {}", TEMPLATE_NAMES.join(", ")),
            "give the template's own path",
        )),
        _ => Err(Problem::refused(
            format!("`{shown}` has more than one template"),
            "give the path of the one that you mean",
        )),
    }
}

/// An argument without `=` is not quoted, since it may be a secret that a missing quote has split off.
pub fn pairs(flag: &str, arguments: &[String]) -> Result<BTreeMap<String, String>, Problem> {
    let pair = |(place, argument): (usize, &String)| match argument.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err(Problem::usage(
            format!("{flag} number {place} is not KEY=VALUE"),
            format!("write it as {flag} KEY=VALUE"),
        )),
    };
    (1..).zip(arguments).map(pair).collect()
}
