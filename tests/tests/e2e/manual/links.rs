use std::path::{Path, PathBuf};

use backstay_tests::repository;
use regex_lite::Regex;

fn prose(page: &Path) -> String {
    let text = std::fs::read_to_string(page).unwrap();
    super::parts(&text).into_iter().filter_map(|(language, text)| language.is_none().then_some(text)).collect()
}

fn pages(folder: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(repository(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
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
    for page in [pages("."), pages("docs")].concat() {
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
fn the_readme_leads_to_every_page() {
    let linked = links(Path::new(&repository("README.md")));
    let names = pages("docs").into_iter().map(|page| format!("docs/{}", page.file_name().unwrap().display()));
    assert_eq!(names.filter(|name| !linked.contains(name)).collect::<Vec<_>>(), [""; 0]);
}
