//! The OpenCL drivers. The environment chooses one, so each measurement is a process.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Set for an engine that compiles nothing at its first launch.
pub const INTERPRETS: &str = "BENCH_ENGINE_INTERPRETS";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Ironwave,
    /// The same with its JIT held to AVX2.
    Avx2,
    Oclgrind,
    /// The system's.
    Pocl,
    /// Those of the active conda environment.
    Pocl7,
    Intel,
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
        let [scale, cores] = [self.scale, self.cores].map(|number| number.to_string());
        let mut child = engine.command(self.checks)?;
        child.args([
            "sim",
            "measure",
            engine.platform(),
            self.work,
            &scale,
            &cores,
        ]);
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
        }
        let output = child
            .output()
            .with_context(|| format!("cannot run {child:?}"))?;
        let errors = String::from_utf8_lossy(&output.stderr);
        let work = self.work;
        ensure!(
            output.status.success(),
            "`{work}` failed on {engine:?}:\n{errors}"
        );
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

impl Engine {
    pub fn platform(self) -> &'static str {
        match self {
            Self::Ironwave | Self::Avx2 => "Ironwave",
            Self::Intel => "Intel(R) OpenCL",
            Self::Oclgrind => "Oclgrind",
            Self::Pocl | Self::Pocl7 => "Portable Computing Language",
        }
    }

    /// What runs this program with the engine as its OpenCL driver. A check that finds an error fails.
    fn command(self, checks: bool) -> Result<Command> {
        let program = std::env::current_exe()?;
        let places = [
            "/usr/lib/oclgrind",
            "/usr/lib64/oclgrind",
            "/usr/lib",
            "/usr/local/lib",
        ];
        let conda = PathBuf::from(std::env::var_os("CONDA_PREFIX").unwrap_or_default());
        let (drivers, package): (Vec<PathBuf>, &str) = match self {
            Self::Ironwave | Self::Avx2 => {
                let mut command = Command::new(program.with_file_name("ironwave"));
                match checks {
                    true => command.args(["check", "--schedules", "1", "--timeout", "0"]),
                    false => command.arg("run"),
                };
                command
                    .env("IRONWAVE_BACKEND", "sim")
                    .env(
                        "IRONWAVE_JIT",
                        if self == Self::Avx2 { "avx2" } else { "on" },
                    )
                    .arg("--")
                    .arg(program);
                return Ok(command);
            }
            Self::Oclgrind => (
                places
                    .map(|place| Path::new(place).join("liboclgrind-rt-icd.so"))
                    .into(),
                "oclgrind",
            ),
            Self::Pocl => (
                vec!["/etc/OpenCL/vendors/pocl.icd".into()],
                "pocl-opencl-icd",
            ),
            Self::Pocl7 => (
                vec![conda.join("etc/OpenCL/vendors/pocl.icd")],
                "pocl=7.1 from conda-forge, and activate its environment",
            ),
            Self::Intel => (
                vec![conda.join("etc/OpenCL/vendors/intel-ocl-cpu.icd")],
                "intel-opencl-rt from conda-forge, and activate its environment",
            ),
        };
        let driver = drivers.into_iter().find(|path| path.is_file());
        let missing = || format!("{self:?}'s driver is missing; install the package {package}");
        let mut command = Command::new(program);
        command.env("OCL_ICD_VENDORS", driver.with_context(missing)?);
        if self == Self::Intel {
            command.env("LD_LIBRARY_PATH", conda.join("lib"));
        }
        Ok(command)
    }
}
