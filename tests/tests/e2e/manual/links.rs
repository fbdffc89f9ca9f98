use std::path::{Path, PathBuf};

use backstay_tests::repository;
use regex_lite::Regex;

fn prose(page: &Path) -> String {
    let text = std::fs::read_to_string(page).unwrap();
    super::parts(&text).into_iter().filter_map(|(language, text)| language.is_none().then_some(text)).collect()
}

fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn is_page(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "md")
}

/// At any depth.
fn pages_under(folder: impl AsRef<Path>) -> Vec<PathBuf> {
    let files = entries(folder).flat_map(|path| if path.is_dir() { pages_under(path) } else { vec![path] });
    files.filter(|path| is_page(path)).collect()
}

/// The targets of the links that stay in the repository.
fn links(page: &Path) -> Vec<String> {
    let (link_or_code, text) = (Regex::new(r"`[^`]*`|\]\(([^)\s]+)\)").unwrap(), prose(page));
    let targets = link_or_code.captures_iter(&text).filter_map(|found| Some(found.get(1)?.as_str().to_owned()));
    targets.filter(|target| !target.contains("://")).collect()
}

/// As GitHub makes them from headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|each: char| !each.is_alphanumeric() && !"-_".contains(each), "")
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in entries(repository(".")).filter(|path| is_page(path)).chain(pages_under(repository("docs"))) {
        for link in links(&page) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).iter().any(|each| each == anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}

#[test]
fn the_readme_and_the_index_lead_to_every_page() {
    let pages = pages_under(repository("docs"));
    assert!(pages.iter().any(|page| page.ends_with("start/tutorial.md")), "{pages:?}");
    for index in ["README.md", "docs/README.md"] {
        let index = PathBuf::from(repository(index));
        let linked: Vec<PathBuf> = links(&index).iter().map(|link| index.with_file_name(link)).collect();
        let missing: Vec<_> = pages.iter().filter(|page| **page != index && !linked.contains(page)).collect();
        assert!(missing.is_empty(), "{} does not link to {missing:?}", index.display());
    }
}
