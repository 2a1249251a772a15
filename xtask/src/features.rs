//! The features of the `ironwave` crate, each of which must build alone.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::{cargo, output, packages, run};

/// It links ROCm, so the C libraries, which replace ROCm, are never built with it.
const LINK: &str = "hip-link";
/// The one dependency that needs an SDK.
const SDK_CRATE: &str = "hip-runtime-sys";
/// The most crates of other people's that the default build may compile.
const MAX_DEPENDENCIES: usize = 64;

fn all() -> Result<Vec<String>> {
    let packages = packages()?;
    let facade = packages.iter().find(|it| it["name"] == "ironwave");
    let features = facade.and_then(|it| it["features"].as_object());
    let features = features.context("the workspace has no crate `ironwave`")?;
    Ok(features.keys().cloned().collect())
}

/// All but [`LINK`], as cargo takes them. They imply those of the other crates.
pub(crate) fn unlinked() -> Result<Vec<String>> {
    let names = all()?.into_iter().filter(|name| name != LINK);
    Ok(names.map(|name| format!("ironwave/{name}")).collect())
}

/// The folder above `include/hip`, without which `hip-runtime-sys` does not build.
pub(crate) fn hip_root() -> Option<PathBuf> {
    let named = ["HIP_PATH", "ROCM_PATH"].map(std::env::var_os).into_iter();
    let mut roots =
        (named.flatten().map(PathBuf::from)).chain(["/opt/rocm", "/usr"].map(PathBuf::from));
    roots.find(|root| Path::is_file(&root.join("include/hip/hip_runtime_api.h")))
}

/// Type-checks the crate with no feature and with each alone, and counts its dependencies.
pub fn check() -> Result<()> {
    for feature in [String::new()].into_iter().chain(all()?) {
        let with_it = |subcommand| {
            let mut command = cargo(&[subcommand, "--locked", "--package", "ironwave"]);
            command.args(["--no-default-features", "--features", &feature]);
            command
        };
        let options = ["--edges=normal,build", "--prefix=none", "--color=never"];
        let tree = output(with_it("tree").args(options))?;
        let crates = tree.lines().filter(|line| !line.starts_with("ironwave"));
        let crates = BTreeSet::from_iter(crates.map(|line| line.trim_end_matches(" (*)")));
        println!("features = [{feature}]: {} outside crates", crates.len());
        ensure!(
            crates.iter().any(|it| it.starts_with(SDK_CRATE)) == (feature == LINK),
            "`{LINK}` and no other feature may depend on {SDK_CRATE}"
        );
        ensure!(
            feature != "default" || crates.len() <= MAX_DEPENDENCIES,
            "the default build may depend on {MAX_DEPENDENCIES} crates at most"
        );
        let root = hip_root().filter(|_| feature == LINK);
        run(with_it("check").envs(root.map(|root| ("HIP_PATH", root))))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_libraries_get_the_hip_backend_and_never_its_link() {
        let features = unlinked().unwrap();
        let has = |name: &str| features.contains(&format!("ironwave/{name}"));
        assert!(has("hip") && has("tokio") && !has(LINK), "{features:?}");
    }
}
