//! The pages agree with each other, and with the code.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::PAGES;
use crate::page::{Page, root};

fn leads_somewhere(from: &str, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let path = match file {
        "" => root().join(from),
        _ => root().join(from).with_file_name(file),
    };
    path.exists() && (anchor.is_empty() || Page::read(path).anchors.contains(&anchor.into()))
}

#[test]
fn a_missing_file_or_heading_is_noticed() {
    let anchors = Page::parse("# A `b`, c\n## A b c\n[x](y)").anchors;
    assert_eq!(anchors, ["a-b-c", "a-b-c-1"]);
    assert!(leads_somewhere("docs/cli.md", "../README.md#licence"));
    assert!(!leads_somewhere("docs/cli.md", "#licence"));
    assert!(!leads_somewhere("docs/cli.md", "README.md"));
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in PAGES {
        let mut links = Page::read(page).links;
        links.retain(|link| !link.contains("://") && !leads_somewhere(page, link));
        broken.extend(links.iter().map(|link| format!("{page}: {link}")));
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_readme_lists_every_page() {
    let links = Page::read("README.md").links;
    let is_listed = |page: &&str| *page == "README.md" || links.iter().any(|it| it == page);
    let unlisted = Vec::from_iter(PAGES.iter().copied().filter(|page| !is_listed(page)));
    assert_eq!(unlisted, [""; 0]);
}

#[test]
fn no_example_escapes_the_compiler() {
    for page in PAGES {
        let languages = Page::read(page).languages;
        let escapes = |it: &String| it.contains("ignore") || it == "rs";
        assert!(!languages.iter().any(escapes), "{page}: {languages:?}");
    }
}

/// The variables in `text` that stand between two of `quote`.
fn variables(text: &str, quote: char) -> impl Iterator<Item = String> {
    let starts = text
        .match_indices("IRONWAVE_")
        .map(|(at, _)| text.split_at(at));
    starts.filter_map(move |(before, rest)| {
        let end = rest.find(|it: char| !it.is_ascii_uppercase() && !"_0123456789".contains(it))?;
        let is_name = end > "IRONWAVE_".len();
        (is_name && before.ends_with(quote) && rest[end..].starts_with(quote))
            .then(|| rest[..end].into())
    })
}

fn variables_under(path: &Path, found: &mut BTreeSet<String>) {
    match fs::read_dir(path) {
        Ok(entries) => entries.for_each(|entry| variables_under(&entry.unwrap().path(), found)),
        Err(_) => found.extend(variables(
            &fs::read_to_string(path).unwrap_or_default(),
            '"',
        )),
    }
}

fn crates_under(directory: PathBuf) -> Vec<PathBuf> {
    if directory.join("Cargo.toml").exists() {
        return vec![directory];
    }
    let entries = fs::read_dir(directory).unwrap();
    entries
        .flat_map(|it| crates_under(it.unwrap().path()))
        .collect()
}

#[test]
fn compatibility_names_the_variables_that_are_read_and_the_crates() {
    let page = Page::read("docs/compatibility.md").text;
    let mut read = BTreeSet::new();
    for directory in crates_under(root().join("crates")) {
        let manifest = fs::read_to_string(directory.join("Cargo.toml")).unwrap();
        if !manifest.contains("publish = false") {
            variables_under(&directory.join("src"), &mut read);
            let name = manifest.split('"').nth(1).unwrap();
            let name = name.trim_end_matches(|it: char| it.is_ascii_digit());
            assert!(page.contains(&format!("`{name}")), "{name} is not named");
        }
    }
    variables_under(&root().join("python/ironwave"), &mut read);
    let named = BTreeSet::from_iter(variables(&page, '`'));
    let on_one_side = Vec::from_iter(read.symmetric_difference(&named));
    assert_eq!(on_one_side, [""; 0]);
}

fn files_that_say(path: &Path, words: &str, found: &mut Vec<PathBuf>) {
    match fs::read_dir(path) {
        Ok(entries) => entries.for_each(|it| files_that_say(&it.unwrap().path(), words, found)),
        Err(_) if fs::read_to_string(path).unwrap().contains(words) => found.push(path.into()),
        Err(_) => {}
    }
}

#[test]
fn one_file_of_the_simulator_knows_the_checkers() {
    let (simulator, mut found) = (root().join("crates/backend-sim/src"), Vec::new());
    files_that_say(&simulator, "ironwave_checkers", &mut found);
    assert_eq!(found, [simulator.join("checks.rs")]);
}
