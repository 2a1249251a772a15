//! Installs the program and the C libraries under a prefix, which can then be moved.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use ironwave_redirect::{HOOKS, NAMES};

/// Not `lib` itself, where they would replace ROCm's for every program.
const LIBRARY_DIR: &str = "lib/ironwave";
const HEADER: &str = "include/ironwave/agent.h";
const DOCUMENTS: [&str; 5] = [
    "README.md",
    "ARCHITECTURE.md",
    "CHANGELOG.md",
    "LICENSE-APACHE",
    "LICENSE-MIT",
];
/// Where each shell looks under a prefix.
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/ironwave"),
    ("fish", "share/fish/vendor_completions.d/ironwave.fish"),
    ("zsh", "share/zsh/site-functions/_ironwave"),
];

/// Builds everything optimised, and installs it.
pub fn run(prefix: &Path) -> Result<()> {
    let prefix = std::path::absolute(prefix).context("invalid --prefix")?;
    // A prefix that cannot be written is reported before the long build.
    let bin = prefix.join("bin");
    fs::create_dir_all(&bin).with_context(|| format!("cannot create {}", bin.display()))?;
    place(&build()?, &prefix)?;
    println!("installed {}", bin.join("ironwave").display());
    Ok(())
}

/// Builds the program, with no libraries inside it, and the libraries. Gives their directory.
pub(crate) fn build() -> Result<PathBuf> {
    let target = crate::target_dir()?;
    let mut cargo = crate::cargo(&["build", "--release", "--locked", "--no-default-features"]);
    crate::run(cargo.arg("--target-dir").arg(&target))?;
    Ok(target.join("release"))
}

/// Installs what cargo has built in the directory `built`.
pub fn place(built: &Path, prefix: &Path) -> Result<()> {
    place_libraries(built, &prefix.join(LIBRARY_DIR))?;
    let root = crate::root();
    copy(
        &root.join("crates/capi/common").join(HEADER),
        &prefix.join(HEADER),
    )?;
    let documents = prefix.join("share/doc/ironwave");
    for name in DOCUMENTS {
        copy(&root.join(name), &documents.join(name))?;
    }
    for page in fs::read_dir(root.join("docs"))? {
        let page = page?;
        copy(&page.path(), &documents.join("docs").join(page.file_name()))?;
    }
    let program = built.join("ironwave");
    for (shell, file) in COMPLETIONS {
        let script = crate::output(Command::new(&program).args(["completions", shell]))?;
        replace(&prefix.join(file), |temporary| fs::write(temporary, script))?;
    }
    copy(&program, &prefix.join("bin/ironwave"))
}

fn place_libraries(built: &Path, libraries: &Path) -> Result<()> {
    for (name, file) in NAMES {
        let path = libraries.join(name);
        // A library with two names is stored under the last.
        match NAMES.iter().rfind(|it| it.1 == file) {
            #[cfg(unix)]
            Some((last, _)) if *last != name => {
                replace(&path, |temporary| {
                    std::os::unix::fs::symlink(last, temporary)
                })?;
            }
            _ => copy(&built.join(file), &path)?,
        }
    }
    for (name, bytes) in HOOKS {
        replace(&libraries.join(name), |temporary| {
            fs::write(temporary, bytes)
        })?;
    }
    Ok(())
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    let copied = replace(to, |temporary| fs::copy(from, temporary).map(drop));
    copied.with_context(|| format!("cannot install {}", from.display()))
}

/// Makes a file under another name and renames it, so a program that uses the old one goes on.
fn replace(path: &Path, make: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
    let temporary = path.with_file_name(format!(".installing-{}", std::process::id()));
    (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| make(&temporary))
        .and_then(|()| fs::rename(&temporary, path))
        .inspect_err(|_| drop(fs::remove_file(&temporary)))
        .with_context(|| format!("cannot write {}", path.display()))
}
