//! `cargo package`: each published crate has its licences, its README and all that it compiles.
//!
//! Cargo's own verification builds every crate again, so only the release trials have it. All
//! trials compare the packages with the files that the compiler read for `cargo install`.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Fixture;

/// The files of each package, by the name of its folder.
type Contents<'a> = BTreeMap<&'a OsStr, BTreeSet<String>>;

const IN_EVERY_PACKAGE: [&str; 3] = ["LICENSE-APACHE", "LICENSE-MIT", "README.md"];

pub(super) fn check(fixture: &Fixture) -> Result<()> {
    let packages = crate::packages()?;
    let published = packages.iter().filter(|it| it["publish"].is_null());
    let published = Vec::from_iter(published.filter_map(|it| Some((it["name"].as_str()?, it))));
    let target = fixture.path("packaged");
    let mut cargo = fixture.command(crate::cargo(&[]).get_program());
    // Without `--quiet` it warns of each test that is left out.
    cargo
        .args(["package", "--quiet", "--locked", "--target-dir"])
        .arg(&target);
    cargo.args(published.iter().flat_map(|(name, _)| ["--package", name]));
    cargo.args((!fixture.is_release).then_some("--no-verify"));
    crate::run(cargo.current_dir(fixture.repository()))?;

    let mut contents = Contents::new();
    for (name, package) in published {
        let folder = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        let archive = target.join(format!("package/{folder}.crate"));
        let list = crate::output(Command::new("tar").arg("-tzf").arg(archive))?;
        let files = list.lines().filter_map(|line| line.split_once('/'));
        let files = BTreeSet::from_iter(files.map(|(_, file)| file.to_owned()));
        for file in IN_EVERY_PACKAGE {
            ensure!(files.contains(file), "the package {name} has no {file}");
        }
        let manifest = Path::new(package["manifest_path"].as_str().unwrap_or_default());
        contents.insert(manifest.iter().nth_back(1).unwrap_or_default(), files);
    }
    let mut compared = 0;
    for entry in fs::read_dir(fixture.compiled())? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.starts_with("ironwave") && name.ends_with(".d") {
            compared += compare(
                &fs::read_to_string(fixture.compiled().join(name))?,
                &contents,
            )?;
        }
    }
    ensure!(compared > contents.len(), "cargo named too few files");
    println!("{} packages hold all that was compiled", contents.len());
    Ok(())
}

/// Fails unless a package has all inputs of the compiler's Makefile `rules`. Gives their number.
fn compare(rules: &str, contents: &Contents<'_>) -> Result<usize> {
    let inputs = rules.lines().filter_map(|line| line.strip_suffix(':'));
    // The libraries that the program embeds come from its dependencies.
    let inputs = Vec::from_iter(inputs.filter(|it| !it.ends_with(".so")).map(Path::new));
    // The first is the crate's root, in `src`.
    let directory = inputs.first().and_then(|root| root.ancestors().nth(2));
    let directory = directory.context("the compiler named no source")?;
    let files = directory.file_name().and_then(|name| contents.get(name));
    let files = files.with_context(|| format!("{} is not packaged", directory.display()))?;
    for input in &inputs {
        let file = input.strip_prefix(directory).ok().and_then(normalise);
        let is_packaged = file.is_some_and(|file| files.contains(&file));
        ensure!(is_packaged, "{} is not in its package", input.display());
    }
    Ok(inputs.len())
}

/// A relative path without its `..`, unless that leaves the directory.
fn normalise(path: &Path) -> Option<String> {
    let mut parts = Vec::new();
    for part in path.to_str()?.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_from_outside_the_package_is_refused() {
        let files = BTreeSet::from(["src/lib.rs".into(), "k.cl".into()]);
        let contents = Contents::from([(OsStr::new("x"), files)]);
        let compared = |input: &str| {
            let rules = format!("x.d: all\n\ncrates/x/src/lib.rs:\ncrates/x/{input}:\n");
            compare(&rules, &contents).ok()
        };
        assert_eq!(compared("src/../k.cl"), Some(2));
        assert_eq!(compared("src/../../k.cl"), None);
        assert_eq!(compared("tests/k.cl"), None);
    }
}
