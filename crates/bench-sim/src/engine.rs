//! The three OpenCL drivers. The environment chooses one, so each measurement is a process.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use ironwave::report::journal::{self, Entry};

/// Set for an engine that compiles nothing at its first launch.
pub const INTERPRETS: &str = "BENCH_ENGINE_INTERPRETS";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Ironwave,
    Oclgrind,
    Pocl,
}

/// One measurement to make.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub work: &'a str,
    pub scale: usize,
    pub cores: usize,
    pub checks: bool,
}

pub struct Cost {
    pub seconds: f64,
    pub bytes: f64,
}

impl<'a> Trial<'a> {
    pub fn new(work: &'a str) -> Self {
        Self {
            work,
            scale: 1,
            cores: 1,
            checks: false,
        }
    }

    pub fn on(self, engine: Engine) -> Result<Cost> {
        let (driver, journals) = (engine.driver()?, tempfile::tempdir()?);
        let [scale, cores] = [self.scale, self.cores].map(|number| number.to_string());
        let mut child = Command::new(std::env::current_exe()?);
        child.args(["measure", engine.platform(), self.work, &scale, &cores]);
        child
            .env("OCL_ICD_VENDORS", &driver)
            .env("IRONWAVE_BACKEND", "sim");
        for threads in [
            "OCLGRIND_NUM_THREADS",
            "POCL_MAX_PTHREAD_COUNT",
            "POCL_CPU_MAX_CU_COUNT",
        ] {
            child.env(threads, &cores);
        }
        if engine == Engine::Oclgrind {
            child.env(INTERPRETS, "1");
        }
        if self.checks {
            child
                .env("OCLGRIND_DATA_RACES", "1")
                .env("OCLGRIND_UNINITIALIZED", "1");
            child.env(journal::DIRECTORY, journals.path());
        }
        let output = child.stderr(Stdio::inherit()).output()?;
        ensure!(
            output.status.success(),
            "`{}` failed on {engine:?}",
            self.work
        );
        if self.checks && engine == Engine::Ironwave {
            expect_clean(journals.path())?;
        }
        let text = String::from_utf8(output.stdout)?;
        let (seconds, bytes) = text
            .trim()
            .split_once(' ')
            .context("a child printed no result")?;
        Ok(Cost {
            seconds: seconds.parse()?,
            bytes: bytes.parse()?,
        })
    }
}

/// Fails unless the checks ran to the end and found nothing.
fn expect_clean(journals: &Path) -> Result<()> {
    let text = std::fs::read_to_string(journals.join("0")).context("the checks were off")?;
    let last = Entry::from_line(text.lines().last().unwrap_or_default().as_bytes())?;
    let errors = |found: &[ironwave::report::Finding]| {
        found
            .iter()
            .any(|it| it.severity == ironwave::report::Severity::Error)
    };
    ensure!(
        matches!(&last, Entry::Ended(found) if !errors(found)),
        "the checks ended with {last:?}"
    );
    Ok(())
}

impl Engine {
    pub fn platform(self) -> &'static str {
        match self {
            Self::Ironwave => "Ironwave",
            Self::Oclgrind => "Oclgrind",
            Self::Pocl => "Portable Computing Language",
        }
    }

    /// What the loader takes in `OCL_ICD_VENDORS`.
    fn driver(self) -> Result<PathBuf> {
        let places = [
            "/usr/lib/oclgrind",
            "/usr/lib64/oclgrind",
            "/usr/lib",
            "/usr/local/lib",
        ];
        let (paths, remedy): (Vec<PathBuf>, &str) = match self {
            Self::Ironwave => (
                vec![std::env::current_exe()?.with_file_name("libironwave_cl.so")],
                "run `cargo xtask bench sim`",
            ),
            Self::Oclgrind => (
                places
                    .map(|place| Path::new(place).join("liboclgrind-rt-icd.so"))
                    .into(),
                "install the package oclgrind",
            ),
            Self::Pocl => (
                vec!["/etc/OpenCL/vendors/pocl.icd".into()],
                "install the package pocl-opencl-icd",
            ),
        };
        let found = paths.into_iter().find(|path| path.is_file());
        found.with_context(|| format!("{self:?}'s driver is missing; {remedy}"))
    }
}
