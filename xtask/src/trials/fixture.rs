//! A directory outside the checkout, with a git repository of the tree as it is now.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

/// The date of the commit. With a fixed one, cargo keeps one copy of a tree that has not changed.
const DATE: &str = "2000-01-01T00:00:00Z";
/// What makes a quick build quick. The third-party crates keep the workspace's settings.
pub(super) const UNOPTIMISED: [&str; 5] = [
    "profile.dev.debug=false",
    "profile.dev.package.ironwave-agents.opt-level=0",
    "profile.dev.package.ironwave-amdgpu-isa.opt-level=0",
    "profile.dev.package.ironwave-backend-sim.opt-level=0",
    "profile.dev.package.ironwave-checkers.opt-level=0",
];

pub(super) struct Fixture {
    directory: PathBuf,
    pub is_release: bool,
}

impl Fixture {
    pub fn new(is_release: bool) -> Result<Self> {
        // Cargo keeps a clone for each URL, so a checkout always gets the same one.
        let checkout = BuildHasherDefault::<DefaultHasher>::new().hash_one(crate::root());
        let name = format!("ironwave trïals {:08x}", checkout as u32);
        let directory = std::path::absolute(std::env::temp_dir().join(name))?;
        let _ = fs::remove_dir_all(&directory);
        let created = fs::create_dir(&directory);
        created.with_context(|| format!("cannot create {}", directory.display()))?;
        let fixture = Self {
            directory,
            is_release,
        };
        fixture.snapshot()?;
        if !is_release {
            fixture.borrow_dependencies()?;
        }
        // The linker finds these first, so a build that needs an SDK fails although it is installed.
        fs::create_dir(fixture.path("lib"))?;
        for library in ["libOpenCL.so", "libamdhip64.so", "libhiprtc.so"] {
            fs::write(fixture.path("lib").join(library), "must not be linked")?;
        }
        Ok(fixture)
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

    /// Borrows the third-party crates that the checkout has built.
    ///
    /// The checkout's target directory itself will not do: cargo takes one commit's build of an
    /// installed crate for another's, and each would overwrite the checkout's C libraries.
    fn borrow_dependencies(&self) -> Result<()> {
        let built = crate::target_dir()?.join("debug");
        for part in [".fingerprint", "build", "deps"] {
            let ours = self.path("target/debug").join(part);
            fs::create_dir_all(&ours)?;
            for entry in fs::read_dir(built.join(part))? {
                let entry = entry?;
                let (from, name) = (entry.path(), entry.file_name());
                if name.to_string_lossy().contains("ironwave") {
                    continue;
                } else if part == ".fingerprint" {
                    // Cargo may write to these.
                    fs::create_dir(ours.join(&name))?;
                    for file in fs::read_dir(&from)? {
                        let file = file?;
                        fs::copy(file.path(), ours.join(&name).join(file.file_name()))?;
                    }
                } else {
                    #[cfg(unix)]
                    std::os::unix::fs::symlink(from, ours.join(name))?;
                }
            }
        }
        Ok(())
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

    pub fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = self.command(crate::cargo(&[]).get_program());
        cargo
            .arg(subcommand)
            .arg("--target-dir")
            .arg(self.path("target"));
        cargo
            .env("LIBRARY_PATH", self.path("lib"))
            .env("CARGO_INCREMENTAL", "0");
        if !self.is_release {
            cargo.args(UNOPTIMISED.iter().flat_map(|setting| ["--config", setting]));
        }
        cargo
    }

    /// Where the compiler wrote for `cargo install`.
    pub fn compiled(&self) -> PathBuf {
        self.path(if self.is_release {
            "target/release/deps"
        } else {
            "target/debug/deps"
        })
    }

    /// After a failure the directory stays, to be looked at.
    pub fn remove(self) -> Result<()> {
        Ok(fs::remove_dir_all(self.directory)?)
    }
}
