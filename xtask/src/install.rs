//! Installs the program and the C libraries under a prefix, which can then be moved.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

/// Not `lib` itself, where they would replace ROCm's for every program.
const LIBRARY_DIR: &str = "lib/ironwave";
const HEADER: &str = "include/ironwave/agent.h";

/// Builds everything optimised, and installs it.
pub fn run(prefix: &Path) -> Result<()> {
    let prefix = std::path::absolute(prefix).context("invalid --prefix")?;
    // A prefix that cannot be written is reported before the long build.
    create_directories(&prefix)?;
    let xtask = std::env::current_exe().context("cannot find cargo's target directory")?;
    let target = xtask
        .ancestors()
        .nth(2)
        .context("cannot find cargo's target directory")?;
    crate::run(crate::cargo(&["build", "--release", "--locked", "--target-dir"]).arg(target))?;
    place(&target.join("release"), &prefix)?;
    println!("installed {}", prefix.join("bin/ironwave").display());
    Ok(())
}

/// Installs what cargo has built in the directory `built`.
pub fn place(built: &Path, prefix: &Path) -> Result<()> {
    create_directories(prefix)?;
    let libraries = prefix.join(LIBRARY_DIR);
    let copy = |from: &str, to: &Path| {
        let from = built.join(from);
        replace(to, |temporary| fs::copy(&from, temporary).map(drop))
            .with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
    };
    for (ours, theirs) in [("hip", "amdhip64"), ("hiprtc", "hiprtc")] {
        for major in 5..=7 {
            let soname = format!("lib{theirs}.so.{major}");
            copy(
                &format!("libironwave_{ours}{major}.so"),
                &libraries.join(soname),
            )?;
        }
        #[cfg(unix)]
        {
            let (link, to) = (
                libraries.join(format!("lib{theirs}.so")),
                format!("lib{theirs}.so.6"),
            );
            replace(&link, |temporary| {
                std::os::unix::fs::symlink(&to, temporary)
            })
            .with_context(|| format!("cannot make the link {}", link.display()))?;
        }
    }
    for name in ["libironwave_cl.so", "libironwave_redirect.so"] {
        copy(name, &libraries.join(name))?;
    }
    let header = crate::root().join("crates/capi-agent").join(HEADER);
    replace(&prefix.join(HEADER), |temporary| {
        fs::copy(&header, temporary).map(drop)
    })
    .with_context(|| format!("cannot install {}", header.display()))?;
    copy("ironwave", &prefix.join("bin/ironwave"))
}

fn create_directories(prefix: &Path) -> Result<()> {
    for directory in ["bin", "include/ironwave", LIBRARY_DIR].map(|name| prefix.join(name)) {
        fs::create_dir_all(&directory)
            .with_context(|| format!("cannot create {}", directory.display()))?;
    }
    Ok(())
}

/// Makes a file under another name and renames it, so a program that uses the old one goes on.
fn replace(path: &Path, make: impl FnOnce(&Path) -> std::io::Result<()>) -> std::io::Result<()> {
    let temporary = path.with_file_name(format!(".installing-{}", std::process::id()));
    let result = make(&temporary).and_then(|()| fs::rename(&temporary, path));
    result.inspect_err(|_| drop(fs::remove_file(&temporary)))
}
