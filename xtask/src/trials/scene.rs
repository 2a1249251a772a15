//! A directory outside the checkout, with a git repository of the tree as it is now.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

/// The date of the commit. With a fixed one, a tree that has not changed is not built again.
const DATE: &str = "2000-01-01T00:00:00Z";
/// What makes a quick build quick. The third-party crates keep the workspace's settings.
const UNOPTIMISED: [&str; 5] = [
    "profile.dev.debug=false",
    // Any setting that the checkout's build scripts lack, so that cargo takes none for the other.
    "profile.dev.build-override.debug='line-directives-only'",
    "profile.dev.package.ironwave-agents.opt-level=0",
    "profile.dev.package.ironwave-amdgpu-isa.opt-level=0",
    "profile.dev.package.ironwave-backend-sim.opt-level=0",
];

pub(super) struct Scene {
    directory: PathBuf,
    pub is_release: bool,
}

impl Scene {
    pub fn new(is_release: bool) -> Result<Self> {
        // Cargo keeps a clone and a build for each URL, so a checkout always gets the same one.
        let checkout = BuildHasherDefault::<DefaultHasher>::new().hash_one(crate::root());
        let name = format!("ironwave trïals {:08x}", checkout as u32);
        let directory = std::path::absolute(std::env::temp_dir().join(name))?;
        let _ = fs::remove_dir_all(&directory);
        let created = fs::create_dir(&directory);
        created.with_context(|| format!("cannot create {}", directory.display()))?;
        let scene = Self {
            directory,
            is_release,
        };
        scene.snapshot()?;
        // The linker finds these first, so a build that needs an SDK fails although it is installed.
        fs::create_dir(scene.path("lib"))?;
        for library in ["libOpenCL.so", "libamdhip64.so", "libhiprtc.so"] {
            fs::write(scene.path("lib").join(library), "must not be linked")?;
        }
        Ok(scene)
    }

    /// Takes every file that is not ignored, whether or not the checkout is a repository.
    fn snapshot(&self) -> Result<()> {
        fs::create_dir(self.repository())?;
        let git = |args: &[&str]| {
            let mut git = Command::new("git");
            // No setting of the user's may sign the commit, or point git at another repository.
            git.env_clear()
                .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
            git.envs([("GIT_AUTHOR_DATE", DATE), ("GIT_COMMITTER_DATE", DATE)]);
            git.args(["-c", "user.name=xtask", "-c", "user.email="])
                .args(args);
            git.current_dir(self.repository());
            git
        };
        crate::run(&mut git(&["init", "--quiet", "--initial-branch=main"]))?;
        crate::run(
            git(&["--work-tree"])
                .arg(crate::root())
                .args(["add", "--all"]),
        )?;
        crate::run(&mut git(&["commit", "--quiet", "--message=Snapshot"]))?;
        crate::run(&mut git(&["reset", "--quiet", "--hard"]))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    pub fn repository(&self) -> PathBuf {
        self.path("a clône")
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.repository().display())
    }

    /// A program that has none of the user's settings of Ironwave.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let names = std::env::vars_os().map(|(name, _)| name);
        for name in names.filter(|name| name.as_encoded_bytes().starts_with(b"IRONWAVE_")) {
            command.env_remove(name);
        }
        command.current_dir(&self.directory);
        command
    }

    pub fn cargo(&self, subcommand: &str) -> Result<Command> {
        let mut cargo = self.command(crate::cargo(&[]).get_program());
        cargo.arg(subcommand).env("LIBRARY_PATH", self.path("lib"));
        cargo
            .arg("--target-dir")
            .arg(self.path(&format!("target of {subcommand}")));
        if !self.is_release {
            cargo.env("CARGO_BUILD_BUILD_DIR", crate::target_dir()?);
            cargo.args(UNOPTIMISED.iter().flat_map(|setting| ["--config", setting]));
            cargo.env("CARGO_INCREMENTAL", "0");
        }
        Ok(cargo)
    }

    /// After a failure the directory stays, to be looked at.
    pub fn remove(self) -> Result<()> {
        Ok(fs::remove_dir_all(self.directory)?)
    }
}
