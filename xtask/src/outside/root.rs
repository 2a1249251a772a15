//! A Debian system with ROCm 7 in a directory, so that this machine's own packages stay as they are.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::suites::Suite;

/// Where everything that is not Debian's goes.
pub(super) const HOME: &str = "/opt/outside";

/// The compiler and hiprtc's header, and the interpreter of our scripts.
const BASE: &str = "--include=hipcc,libamdhip64-dev,python3";

/// Debian's unstable has ROCm 6, and its experimental has ROCm 7.
const PREFERENCES: &str = "\
Package: *roc* *hip* *hsa* *miopen* *rccl* *comgr* *amd-smi*
Pin: release a=experimental
Pin-Priority: 600
";

/// Mounts last only as long as the command, whose namespace they are in.
const ENTER: &str = r#"for dir in dev proc sys; do mount --rbind "/$dir" "$0/$dir" || exit; done
exec chroot "$0" env --chdir=/tmp "$@""#;

/// Its directory, and the target that programs in it are run on.
pub(super) struct Root(PathBuf, String);

impl Root {
    /// Takes the system in `dir`, or makes one there.
    pub fn open(dir: PathBuf, target: &str) -> Result<Self> {
        if !dir.join("etc/debian_version").exists() {
            let query = ["indextargets", "--format", "$(REPO_URI)", "Label: Debian"];
            let mirrors = crate::output(Command::new("apt-get").args(query))?;
            let mirror = mirrors.lines().next();
            let mirror = mirror.context("apt knows no mirror of Debian; run `apt-get update`")?;
            let ageing = ["dump", "Acquire::Check-Valid-Until"];
            let ageing = crate::output(Command::new("apt-config").args(ageing))?;
            let pin = format!(r#"echo '{PREFERENCES}' >"$1/etc/apt/preferences.d/rocm""#);
            let mut make = Command::new("mmdebstrap");
            make.args(["--variant=apt", BASE, "--setup-hook", &pin]);
            make.args(ageing.lines().map(|line| format!("--aptopt={line}")));
            let sources = ["sid", "experimental"].map(|suite| format!("deb {mirror} {suite} main"));
            crate::run(make.arg("sid").arg(&dir).args(sources))?;
        }
        Ok(Self(dir, target.into()))
    }

    /// Where `path` of the system is on this machine.
    pub fn path(&self, path: &str) -> PathBuf {
        self.0.join(path.trim_start_matches('/'))
    }

    pub fn target(&self) -> &str {
        &self.1
    }

    pub fn log(&self, suite: &Suite) -> PathBuf {
        self.path(&format!("{HOME}/{}.log", suite.name))
    }

    /// A command that runs in the system: any `NAME=VALUE`, a program, and its arguments.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-c", ENTER]);
        command.arg(&self.0).args(words);
        command.env(ironwave_amdgpu::Target::VARIABLE, &self.1);
        command
    }

    /// Installs the build in `built`, and our scripts.
    pub fn install_ironwave(&self, built: &Path) -> Result<()> {
        let home = self.path(HOME);
        crate::install::place(built, &home)?;
        let scripts = crate::root().join("xtask/outside");
        crate::run(
            Command::new("cp")
                .arg("-rT")
                .arg(scripts)
                .arg(home.join("scripts")),
        )
    }

    /// Installs what `suite` needs, unless that was done before.
    pub fn install(&self, suite: &Suite) -> Result<()> {
        let stamp = self.path(&format!("{HOME}/{}.installed", suite.name));
        let wanted = [suite.packages, suite.wheels].join("\n");
        if fs::read_to_string(&stamp).is_ok_and(|installed| installed == wanted) {
            return Ok(());
        }
        let apt = ["DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"];
        crate::run(self.command(&apt).arg("update"))?;
        let install = ["install", "--no-install-recommends"];
        crate::run((self.command(&apt).args(install)).args(suite.packages.split_whitespace()))?;
        if !suite.wheels.is_empty() {
            // This machine's pip knows its way to the index.
            let version = "import platform; print(platform.python_version(), end='')";
            let version = crate::output(&mut self.command(&["python3", "-c", version]))?;
            let mut pip = Command::new("python3");
            pip.args([
                "-m",
                "pip",
                "install",
                "--quiet",
                "--upgrade",
                "--no-compile",
            ]);
            pip.args([
                "--only-binary=:all:",
                "--python-version",
                &version,
                "--target",
            ]);
            pip.arg(self.path(&format!("{HOME}/{}", suite.name)));
            crate::run(pip.args(suite.wheels.split_whitespace()))?;
        }
        Ok(fs::write(stamp, wanted)?)
    }
}
