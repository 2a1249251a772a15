//! `cargo package`: each published crate has its licences, its README and all that it compiles.
//!
//! Cargo's own verification builds every crate again, so only the release trials have it. All
//! trials compare the packages with the files that the compiler read for `cargo install`.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Scene;

const IN_EVERY_PACKAGE: [&str; 3] = ["LICENSE-APACHE", "LICENSE-MIT", "README.md"];

/// `messages` are cargo's, about the build of the program.
pub(super) fn check(scene: &Scene, messages: &str) -> Result<()> {
    let packages = crate::packages()?;
    let published = packages.iter().filter(|it| it["publish"].is_null());
    let published = Vec::from_iter(published.filter_map(|it| Some((it["name"].as_str()?, it))));
    let target = scene.path("packaged");
    let mut cargo = scene.command(crate::cargo(&[]).get_program());
    // Without `--quiet` it warns of each test that is left out.
    cargo
        .args(["package", "--quiet", "--locked", "--target-dir"])
        .arg(&target);
    cargo.args(published.iter().flat_map(|(name, _)| ["--package", name]));
    cargo.args((!scene.is_release).then_some("--no-verify"));
    crate::run(cargo.current_dir(scene.repository()))?;

    let mut contents = BTreeMap::new();
    for (name, package) in published {
        let folder = format!("{name}-{}", env!("CARGO_PKG_VERSION"));
        let archive = target.join(format!("package/{folder}.crate"));
        let list = crate::output(Command::new("tar").arg("-tzf").arg(archive))?;
        let files = list.lines().filter_map(|line| line.split_once('/'));
        let files = BTreeSet::from_iter(files.map(|(_, file)| file.to_owned()));
        for file in IN_EVERY_PACKAGE {
            ensure!(files.contains(file), "the package {name} has no {file}");
        }
        contents.insert(folder_of(package), files);
    }
    let mut compared = 0;
    for message in messages.lines().map(serde_json::from_str::<Value>) {
        let message = message?;
        if let Some(files) = contents.get(&folder_of(&message)) {
            compared += compare(&message, files)?;
        }
    }
    ensure!(compared > contents.len(), "cargo named too few files");
    println!(
        "{} packages hold the {compared} files that were compiled",
        contents.len()
    );
    Ok(())
}

fn directory_of(package: &Value) -> &Path {
    let manifest = Path::new(package["manifest_path"].as_str().unwrap_or_default());
    manifest.parent().unwrap_or(manifest)
}

/// What is the same for a crate in the checkout and in cargo's clone.
fn folder_of(package: &Value) -> OsString {
    directory_of(package).file_name().unwrap_or_default().into()
}

/// Fails unless `files` has all that went into the library of `message`. Gives their number.
fn compare(message: &Value, files: &BTreeSet<String>) -> Result<usize> {
    let artifact = Path::new(message["filenames"][0].as_str().unwrap_or_default());
    let stem = artifact.file_stem().and_then(|stem| stem.to_str());
    let Some(stem) = stem.and_then(|stem| stem.strip_prefix("lib")) else {
        return Ok(0);
    };
    let directory = directory_of(message);
    let workspace = directory.ancestors().nth(2).unwrap_or(directory);
    let rules = fs::read_to_string(artifact.with_file_name(format!("{stem}.d")))?;
    let inputs = rules.lines().filter_map(|line| line.strip_suffix(':'));
    // The libraries that the program embeds come from its dependencies.
    let inputs = Vec::from_iter(inputs.filter(|input| !input.ends_with(".so")));
    for input in &inputs {
        let path = workspace.join(input.replace("\\ ", " "));
        let file = path.strip_prefix(directory).ok().and_then(normalise);
        let is_packaged = file.is_some_and(|file| files.contains(&file));
        ensure!(
            is_packaged,
            "{input} is compiled, and is not in the package"
        );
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
        let directory = tempfile::tempdir().unwrap();
        let message = serde_json::json!({
            "filenames": [directory.path().join("libx-1.rlib")],
            "manifest_path": "/a b/crates/x/Cargo.toml",
        });
        let files = BTreeSet::from(["k.cl".into()]);
        let compared = |input: &str| {
            let rules = format!("x-1.d: {input}\n\n{input}:\n");
            fs::write(directory.path().join("x-1.d"), rules).unwrap();
            compare(&message, &files).ok()
        };
        assert_eq!(compared(r"/a\ b/crates/x/src/../k.cl"), Some(1));
        assert_eq!(compared("crates/x/src/../../k.cl"), None);
        assert_eq!(compared("crates/x/tests/k.cl"), None);
    }
}
