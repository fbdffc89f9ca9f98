//! The manual holds: its links lead somewhere, and the tutorial does what it says.

mod links;
mod tutorial;

/// A page's text, cut at its code fences. Prose has no language.
fn parts(page: &str) -> Vec<(Option<&str>, String)> {
    let mut parts = vec![(None, String::new())];
    for line in page.lines() {
        let (language, text) = parts.last_mut().unwrap();
        if let Some(opened) = line.trim_start().strip_prefix("```") {
            let next = language.is_none().then_some(opened);
            parts.push((next, String::new()));
        } else {
            text.extend([line, "\n"]);
        }
    }
    parts
}
