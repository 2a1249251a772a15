//! A simulator with a queue, the ways to build a test kernel, and the listing of tests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use ironwave_amdgpu::{Compiler, Language};
use ironwave_backend_sim::{Config, Simulator};
use ironwave_core::{Arguments, Buffer, Context, Error, Event, FaultKind, Grid, Pod, Program};
use ironwave_core::{Queue, QueueOptions, Result, Runtime, Source};
use libtest_mimic::Trial;

use crate::gpus::{self, Gpu, gpu};

/// Lists tests that take no argument.
macro_rules! plain {
    ($($test:ident),* $(,)?) => {
        vec![$($crate::support::trial($crate::support::name!($test), None, $test)),*]
    };
}

/// Lists tests once for each of some builds, on each GPU of that build or on those that `on` accepts.
macro_rules! for_builds {
    ($builds:expr; $($test:ident),* $(,)?) => {
        for_builds![$builds, on |_| true; $($test),*]
    };
    ($builds:expr, on $accepts:expr; $($test:ident),* $(,)?) => {
        $builds.iter().enumerate().flat_map(|(index, &build)| {
            let accepts: fn($crate::gpus::Gpu) -> bool = $accepts;
            let gpus = build.gpus(index == 0).filter(move |gpu| accepts(*gpu));
            gpus.flat_map(move |gpu| [$(build.trial(gpu, $crate::support::name!($test), $test)),*])
        })
    };
}

macro_rules! name {
    ($test:ident) => {
        concat!(module_path!(), "::", stringify!($test)).trim_start_matches("sim::")
    };
}

pub(crate) use {for_builds, name, plain};

/// A test, shown as skipped if it names a tool that is `missing`.
pub fn trial(name: &str, missing: Option<&str>, test: impl FnOnce() + Send + 'static) -> Trial {
    let trial = Trial::test(name, || {
        test();
        Ok(())
    });
    match missing {
        Some(tool) => trial
            .with_kind(format!("needs {tool}"))
            .with_ignored_flag(true),
        None => trial,
    }
}

/// Where a test's machine code comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Build {
    Committed,
    Compiled(Language, &'static str),
    Hipcc(&'static str),
}

pub const OPENCL: [Build; 3] = [
    Build::Committed,
    Build::Compiled(Language::OpenCl, "-O0"),
    Build::Compiled(Language::OpenCl, "-O3 -cl-std=CL2.0"),
];

pub const OPENCL_ABIS: [Build; 4] = [
    Build::Compiled(
        Language::OpenCl,
        "-O0 -cl-std=CL2.0 -mcode-object-version=4",
    ),
    Build::Compiled(Language::OpenCl, "-O3 -mcode-object-version=4"),
    Build::Compiled(Language::OpenCl, "-O3 -mcode-object-version=6"),
    Build::Compiled(
        Language::OpenCl,
        "-O3 -mllvm -amdgpu-kernarg-preload-count=8",
    ),
];

pub const HIP: [Build; 4] = [
    Build::Committed,
    Build::Compiled(Language::Hip, "-O0"),
    Build::Hipcc("-O0"),
    Build::Hipcc("-O3"),
];

pub fn kernel_path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("kernels")
        .join(file)
}

impl Build {
    /// The GPUs that it runs on. The first build of a test runs on all, and the others on fewer,
    /// since each takes a compilation.
    pub fn gpus(self, is_first: bool) -> impl Iterator<Item = Gpu> {
        let (main, sampled): (&[Gpu], &[Gpu]) = match self {
            Self::Hipcc(_) => (&[], &[]),
            Self::Compiled(_, options) if options.contains("-mcode-object") => (&[], &[]),
            _ if is_first => (&gpus::MAIN, &gpus::SAMPLED),
            Self::Compiled(_, options) if options.contains("preload") => (&gpus::MAIN[..1], &[]),
            Self::Compiled(Language::Hip, "-O3") => (&gpus::MAIN, &[]),
            Self::Compiled(Language::OpenCl, options) if options.contains("-O0") => {
                (&gpus::MAIN, &[])
            }
            _ => (&[], &[]),
        };
        [gpus::DEFAULT].iter().chain(main).chain(sampled).copied()
    }

    pub fn missing(self) -> Option<&'static str> {
        self.missing_for(gpus::DEFAULT)
    }

    fn missing_for(self, gpu: Gpu) -> Option<&'static str> {
        static FOUND: Mutex<BTreeMap<(&str, bool), bool>> = Mutex::new(BTreeMap::new());
        let finds = |language: Language| {
            let find = || Compiler::new().find(language, &gpu.target()).is_ok();
            *(FOUND
                .lock()
                .unwrap()
                .entry((gpu.0, language == Language::Hip)))
            .or_insert_with(find)
        };
        let has_hipcc = || {
            let path = std::env::var_os("PATH").unwrap_or_default();
            std::env::split_paths(&path).any(|folder| folder.join("hipcc").is_file())
        };
        match self {
            Self::Committed if gpu == gpus::DEFAULT => None,
            Self::Committed | Self::Compiled(Language::Hip, _) => {
                (!finds(Language::Hip)).then_some("clang and HIP's headers")
            }
            Self::Compiled(..) => (!finds(Language::OpenCl)).then_some("clang"),
            Self::Hipcc(_) => (!has_hipcc()).then_some("hipcc"),
        }
    }

    pub fn trial(self, gpu: Gpu, name: &str, test: fn(Build)) -> Trial {
        let name = match self {
            Self::Committed => name.to_owned(),
            Self::Compiled(_, options) => format!("{name} [{options}]"),
            Self::Hipcc(options) => format!("{name} [hipcc {options}]"),
        };
        let name = match gpu {
            gpus::DEFAULT => name,
            _ => format!("{name} on {gpu}"),
        };
        trial(&name, self.missing_for(gpu), move || {
            gpu.enter(|| test(self))
        })
    }

    pub fn source(self, file: &str) -> Source {
        let path = kernel_path(file);
        match self {
            Self::Committed if gpu() != gpus::DEFAULT => Source::from_file(path).unwrap(),
            Self::Committed => Source::from_file(path.with_extension("hsaco")).unwrap(),
            Self::Compiled(_, options) => {
                let source = Source::from_file(path).unwrap();
                options.split(' ').fold(source, Source::with_option)
            }
            Self::Hipcc(option) => Source::binary(hipcc(path, option)),
        }
    }

    pub fn rig(self, file: &str) -> Rig {
        Rig::new(Config::default(), self.source(file))
    }
}

/// The bundle that `hipcc --genco` makes. Each is compiled once a run.
fn hipcc(path: PathBuf, option: &'static str) -> Vec<u8> {
    type Bundles = BTreeMap<(PathBuf, &'static str), Vec<u8>>;
    static BUNDLES: Mutex<Bundles> = Mutex::new(Bundles::new());
    let compile = |(path, option): &(PathBuf, &str)| {
        let folder = tempfile::tempdir().unwrap();
        let out = folder.path().join("out.hsaco");
        let mut command = Command::new("hipcc");
        command.args(["--genco", "--offload-arch=gfx90a", option]);
        let output = command.arg(path).arg("-o").arg(&out).output().unwrap();
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        std::fs::read(out).unwrap()
    };
    let mut bundles = BUNDLES.lock().unwrap();
    bundles
        .entry((path, option))
        .or_insert_with_key(compile)
        .clone()
}

pub struct Rig {
    pub sim: Simulator,
    pub context: Context,
    pub queue: Queue,
    pub program: Program,
}

impl Rig {
    pub fn new(config: Config, source: impl Into<Source>) -> Self {
        let config = match config.has_target() {
            true => config,
            false => config.with_target(gpu().0),
        };
        let source = gpu().1.into_iter().fold(source.into(), Source::with_option);
        let sim = Simulator::new(config.with_captured_output(true));
        let runtime = Runtime::new(sim.clone()).unwrap();
        let context = runtime.create_context(runtime.devices()).unwrap();
        Self {
            program: context.build_blocking(&source).unwrap(),
            queue: context.queue().unwrap(),
            context,
            sim,
        }
    }

    pub fn manual_queue(&self, device: usize) -> Queue {
        let options = QueueOptions::new().with_device(device).with_manual_order();
        self.context.queue_with(options).unwrap()
    }

    pub fn launch_on(
        &self,
        queue: &Queue,
        kernel: &str,
        grid: impl Into<Grid>,
        args: impl Arguments,
    ) -> Result<Event> {
        // SAFETY: the simulator stops a kernel that leaves its memory.
        unsafe { queue.launch(&self.program.kernel(kernel)?, grid, args) }
    }

    pub fn run(&self, kernel: &str, grid: impl Into<Grid>, args: impl Arguments) -> Result<()> {
        self.launch_on(&self.queue, kernel, grid, args)?.wait()
    }

    pub fn zeros<T: Pod>(&self, len: usize) -> Buffer<T> {
        let buffer = self.queue.zeros(len).unwrap();
        self.queue.finish_blocking().unwrap();
        buffer
    }

    pub fn upload<T: Pod + Send>(&self, data: &[T]) -> Buffer<T> {
        self.queue.upload(data).unwrap()
    }

    pub fn read<T: Pod + Send>(&self, buffer: &Buffer<T>) -> Vec<T> {
        self.queue.download(buffer).unwrap().wait().unwrap()
    }
}

/// Checks that a kernel failed in this way, with each of `parts` in its message.
#[track_caller]
pub fn assert_fault(result: Result<()>, expected: FaultKind, parts: &[&str]) {
    let error = result.expect_err("the kernel should fail");
    assert!(
        matches!(error, Error::Kernel { kind, .. } if kind == expected),
        "{error}"
    );
    assert_says(&error, parts);
}

#[track_caller]
pub fn assert_says(error: &Error, parts: &[&str]) {
    for part in parts {
        assert!(error.to_string().contains(part), "no `{part}` in: {error}");
    }
}
