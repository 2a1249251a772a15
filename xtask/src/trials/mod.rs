//! Installs Ironwave in each way that users do, outside the checkout, and runs kernels on each.
//!
//! The quick trials build unoptimised, and take the third-party crates from the checkout's target.
//! They leave the archive to xtask's test `run`, which packs what the tests have built.

mod fixture;
mod packages;
mod program;
mod python;

use std::fs;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use self::fixture::Fixture;
use crate::{dist, output};

/// Stops at the first trial that fails. With `is_release` every build is the one that users make.
pub fn run(is_release: bool) -> Result<()> {
    let fixture = trial("a repository of the working tree", || {
        Fixture::new(is_release)
    })?;
    trial("cargo install", || install(&fixture))?;
    trial("a crate that depends on the library", || depend(&fixture))?;
    trial("cargo package", || packages::check(&fixture))?;
    match std::env::var_os(python::VARIABLE) {
        Some(base) => {
            let wheel = trial("pip install from git", || python::from_git(&fixture, &base))?;
            trial("a wheel, and the Python package's tests", || {
                python::from_wheel(&fixture, &base, &wheel)
            })?;
        }
        None => println!("skipped: pip install (set {})", python::VARIABLE),
    }
    if is_release {
        trial("a backend in a crate of its own", || plug_in(&fixture))?;
        trial("cargo xtask dist", || unpack(&fixture))?;
    }
    fixture.remove()
}

fn trial<T>(name: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    let value = work().map_err(|error| error.context(format!("the trial of {name} failed")))?;
    println!("ok: {name} ({} s)", start.elapsed().as_secs());
    Ok(value)
}

fn install(fixture: &Fixture) -> Result<()> {
    let root = fixture.path("instâlled here");
    let mut cargo = fixture.cargo("install");
    cargo.args(["--git", &fixture.url(), "ironwave-cli"]);
    if !fixture.is_release {
        cargo.args(["--debug", "--locked"]);
    }
    crate::run(cargo.arg("--root").arg(&root))?;
    let has_unpacked = program::exercise(fixture, &root.join("bin/ironwave"))?;
    ensure!(has_unpacked, "the libraries came from elsewhere");
    Ok(())
}

/// The `cargo run` of a new crate, with the repository's file `main` and `dependencies` by git URL.
fn new_crate(fixture: &Fixture, name: &str, dependencies: &[&str], main: &str) -> Result<Command> {
    let (directory, repository) = (
        fixture.path(&format!("my créate {name}")),
        fixture.repository(),
    );
    fs::create_dir_all(directory.join("src"))?;
    let mut manifest = format!(
        "[package]\nname = {name:?}\nedition = \"2024\"\n\n[workspace]\n\n[dependencies]\n"
    );
    for dependency in dependencies {
        manifest += &format!("{dependency} = {{ git = {:?} }}\n", fixture.url());
    }
    fs::write(directory.join("Cargo.toml"), manifest)?;
    fs::copy(repository.join(main), directory.join("src/main.rs"))?;
    if !fixture.is_release {
        fs::copy(repository.join("Cargo.lock"), directory.join("Cargo.lock"))?;
    }
    let mut run = fixture.cargo("run");
    run.current_dir(directory);
    Ok(run)
}

fn depend(fixture: &Fixture) -> Result<()> {
    let example = "crates/ironwave/examples/vector_add.rs";
    let printed = output(&mut new_crate(fixture, "newcomer", &["ironwave"], example)?)?;
    ensure!(
        printed == "[11.0, 22.0, 33.0, 44.0]\n",
        "it printed {printed:?}"
    );
    Ok(())
}

fn plug_in(fixture: &Fixture) -> Result<()> {
    let crates = [
        "ironwave-core",
        "ironwave-conformance",
        "ironwave-backend-sim",
    ];
    let mut run = new_crate(
        fixture,
        "backend",
        &crates,
        "crates/conformance/tests/outside.rs",
    )?;
    let printed = output(run.arg("--release"))?;
    let result = printed
        .lines()
        .rfind(|line| line.starts_with("test result: ok"));
    println!("{}", result.context("the suite did not run")?);
    Ok(())
}

fn unpack(fixture: &Fixture) -> Result<()> {
    let directory = fixture.path("unpäcked here");
    fs::create_dir(&directory)?;
    let mut tar = Command::new("tar");
    crate::run(tar.arg("-xzf").arg(dist::run()?).current_dir(&directory))?;
    let has_unpacked =
        program::exercise(fixture, &directory.join(dist::name()).join("bin/ironwave"))?;
    ensure!(!has_unpacked, "the archive has its libraries twice");
    Ok(())
}
