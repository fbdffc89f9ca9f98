//! Keeps the engine's folders free of import cycles, and the planner to one caller.

use std::path::{Path, PathBuf};

/// A folder may import only those before it.
const LAYERS: [&str; 11] =
    ["value", "schema", "template", "provider", "progress", "session", "plan", "live", "execute", "run", "command"];

/// Each file under `folder`, with its code. Comments and folders of tests may name anything.
fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let mut found = Vec::new();
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.ends_with("tests") {
            continue;
        }
        if path.is_dir() {
            found.extend(sources(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = std::fs::read_to_string(&path).unwrap();
            found.push((path, text.lines().filter(|line| !line.trim_start().starts_with("//")).collect()));
        }
    }
    found
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

#[test]
fn a_folder_imports_only_those_before_it() {
    for (path, code) in sources(&root()).into_iter().filter(|(path, _)| *path != root().join("lib.rs")) {
        let inner = path.strip_prefix(root()).unwrap();
        let own = LAYERS.iter().position(|layer| inner.starts_with(layer));
        let own = own.unwrap_or_else(|| panic!("{} is in no layer", inner.display()));
        for path in code.split("crate::").skip(1) {
            let folder = path.split(|letter: char| !letter.is_ascii_lowercase()).next().unwrap();
            assert!(LAYERS[..=own].contains(&folder), "{} imports `crate::{folder}`", inner.display());
        }
        let depth = inner.components().count() - usize::from(inner.ends_with("mod.rs"));
        let is_tested = code.contains("#[cfg(test)]mod tests {");
        assert!(
            !code.contains(&"super::".repeat(depth + usize::from(is_tested))),
            "{} leaves its folder",
            inner.display()
        );
    }
}

#[test]
fn the_planner_has_one_caller() {
    let callers = sources(&root()).into_iter().flat_map(|(path, code)| vec![path; code.matches("Plan::make").count()]);
    assert_eq!(callers.collect::<Vec<_>>(), [root().join("run/planning.rs")]);
}
