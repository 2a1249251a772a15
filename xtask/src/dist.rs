//! An installation as one archive, which works wherever it is unpacked.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::install;

/// The name of the archive's one directory.
pub fn name() -> String {
    let (version, processor) = (env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    format!("ironwave-{version}-{processor}-linux")
}

/// Builds everything optimised, packs it, and gives the archive.
pub fn run() -> Result<PathBuf> {
    let archive = crate::target_dir()?.join(format!("dist/{}.tar.gz", name()));
    pack(&install::build()?, &archive)?;
    Ok(archive)
}

/// Packs what cargo has built in the directory `built`. The archive's extension chooses how.
pub fn pack(built: &Path, archive: &Path) -> Result<()> {
    let stage = archive.with_file_name(".packing");
    if stage.exists() {
        fs::remove_dir_all(&stage)?;
    }
    install::place(built, &stage.join(name()))?;
    let file = archive.file_name().unwrap_or_default();
    let mut tar = Command::new("tar");
    tar.args(["--create", "--auto-compress", "--sort=name"]);
    tar.args(["--owner=0", "--group=0", "--mode=u=rwX,go=rX", "--file"]);
    crate::run(tar.arg(file).arg(name()).current_dir(&stage))?;
    fs::rename(stage.join(file), archive)?;
    Ok(fs::remove_dir_all(stage)?)
}
