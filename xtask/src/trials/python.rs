//! Installs the Python package from git and from a wheel, and runs its tests on what is installed.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::Fixture;
use super::fixture::UNOPTIMISED;
use crate::{output, run};

/// Names a Python that has a CPU build of PyTorch, and Triton, but no pytest.
pub(super) const VARIABLE: &str = "IRONWAVE_TEST_PYTHON";
const REQUIREMENTS: &str = "python/tests/requirements.txt";

/// Follows the README, and gives the wheel that pip has built on the way.
pub(super) fn from_git(fixture: &Fixture, base: &OsStr) -> Result<PathBuf> {
    let python = environment(fixture, base, "from git")?;
    // pip keeps the wheel of a URL that names a commit.
    let mut git = Command::new("git");
    let commit = output(
        git.args(["rev-parse", "HEAD"])
            .current_dir(fixture.repository()),
    )?;
    let (url, commit) = (fixture.url().replace(' ', "%20"), commit.trim());
    let (mut pip, cache) = (pip_install(fixture, &python), fixture.path("pip"));
    pip.arg(format!("ironwave[triton] @ git+{url}@{commit}"));
    pip.env_remove("PIP_NO_CACHE_DIR")
        .arg("--cache-dir")
        .arg(&cache);
    pip.env("CARGO_TARGET_DIR", fixture.path("target"));
    pip.env("LIBRARY_PATH", fixture.path("lib"));
    if !fixture.is_release {
        // An unoptimised build embeds the C libraries only below this mark of fetched sources.
        let clones = fixture.path("fetched");
        fs::create_dir(&clones)?;
        fs::write(clones.join(".cargo-ok"), "")?;
        pip.env("TMPDIR", clones);
        let settings = UNOPTIMISED.map(|it| format!(" --config {it}")).concat();
        pip.env("MATURIN_PEP517_ARGS", format!("--profile dev{settings}"));
    }
    run(&mut pip)?;
    run(pytest(fixture, &python).args(["python/tests/plugin/test_package.py", "-k", "tutorial"]))?;
    find_wheel(&cache.join("wheels")).context("pip has kept no wheel")
}

/// Installs the wheel with no compiler in `PATH`, and runs the other tests.
pub(super) fn from_wheel(fixture: &Fixture, base: &OsStr, wheel: &Path) -> Result<()> {
    let python = environment(fixture, base, "from a whéel")?;
    let mut pip = pip_install(fixture, &python);
    run(pip.env("PATH", "").arg("--no-index").arg(wheel))?;
    run(pip_install(fixture, &python).args(["--requirement", REQUIREMENTS]))?;
    run(pytest(fixture, &python).args(["python/tests/plugin", "-n2", "-k", "not tutorial"]))?;
    let targets = "--ironwave-target=gfx942,gfx1100";
    run(pytest(fixture, &python).args([targets, "python/tests/device"]))
}

/// A new virtual environment that sees the packages of `base`. It gives its Python.
fn environment(fixture: &Fixture, base: &OsStr, name: &str) -> Result<PathBuf> {
    let mut venv = fixture.command(base);
    venv.args(["-m", "venv", "--system-site-packages", "--without-pip"]);
    run(venv.arg(fixture.path(name)))?;
    Ok(fixture.path(name).join("bin/python"))
}

fn pip_install(fixture: &Fixture, python: &Path) -> Command {
    let mut pip = fixture.command(python);
    pip.args([
        "-m",
        "pip",
        "install",
        "--quiet",
        "--constraint",
        REQUIREMENTS,
    ]);
    pip.current_dir(fixture.repository());
    pip
}

fn pytest(fixture: &Fixture, python: &Path) -> Command {
    let mut pytest = fixture.command(python);
    pytest.args(["-m", "pytest", "-q", "-p", "no:cacheprovider"]);
    pytest.current_dir(fixture.repository());
    pytest.env("IRONWAVE_CACHE_DIR", fixture.path("cache"));
    pytest.env("TRITON_CACHE_DIR", fixture.path("triton"));
    pytest
}

fn find_wheel(path: &Path) -> Option<PathBuf> {
    match path.extension() == Some("whl".as_ref()) {
        true => Some(path.into()),
        false => (fs::read_dir(path).ok()?.flatten()).find_map(|it| find_wheel(&it.path())),
    }
}
