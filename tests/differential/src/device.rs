//! Builds and runs programs through Ironwave's public API.

use ironwave::report::Kind;
use ironwave::sim::{Config, Jit, Simulator};
use ironwave::{BackendKind, Grid, Options, Queue, Runtime, Source};
use ironwave_amdgpu::{CompileError, Compiler, Target};

use crate::compare::Failure;
use crate::program::{Gpu, Kernel, Language, Program, UNWRITTEN};

/// How much the compiler optimises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    /// Not at all: variables live in scratch memory, and built-ins are calls.
    O0,
    /// Fully.
    O3,
}

impl Level {
    /// Both levels.
    pub const ALL: [Self; 2] = [Self::O0, Self::O3];
}

impl Language {
    /// Whether a compiler is installed. One that is there but broken counts, so that its tests fail.
    pub fn has_compiler(self, gpu: Gpu) -> bool {
        let language = match self {
            Self::OpenCl => ironwave_amdgpu::Language::OpenCl,
            Self::Hip => ironwave_amdgpu::Language::Hip,
        };
        let target = gpu.target.parse::<Target>();
        let found = target.map(|target| Compiler::new().find(language, &target));
        !matches!(found, Ok(Err(CompileError::MissingTool { .. })))
    }
}

/// The simulator or PoCL.
pub struct Device {
    queue: Queue,
    name: &'static str,
    /// PoCL 3 has no generic address space, so it gets OpenCL C 1.2.
    standard: &'static str,
    /// The simulator, if its checks are on.
    checked: Option<Simulator>,
}

impl Device {
    /// A simulator whose schedule comes from `seed`. Half of all seeds have the checks on,
    /// and half of either kind have all code compiled, to either width of vectors.
    pub(crate) fn simulator(seed: u64, gpu: Gpu) -> Result<Self, Failure> {
        let checks = seed.is_multiple_of(2);
        let jit = if seed & 2 == 0 { Jit::Always } else { Jit::Off };
        let config = Config::default()
            .with_target(gpu.target)
            .with_seed(seed)
            .with_jit(jit)
            .with_avx512(seed & 4 == 0);
        let simulator = Simulator::new(config.with_checks(checks));
        Ok(Self {
            queue: Runtime::new(simulator.clone())?.queue()?,
            checked: checks.then_some(simulator),
            name: "the simulator",
            standard: "-cl-std=CL2.0",
        })
    }

    /// PoCL's first device, or `None` if it is not installed.
    pub fn pocl() -> Result<Option<Self>, Failure> {
        let Ok(runtime) = Options::new()
            .with_backend(BackendKind::OpenCl)
            .open_blocking()
        else {
            return Ok(None);
        };
        let is_pocl =
            |device: &&ironwave::Device| device.info().platform == "Portable Computing Language";
        let Some(device) = runtime.devices().iter().find(is_pocl) else {
            return Ok(None);
        };
        let queue = runtime
            .create_context(std::slice::from_ref(device))?
            .queue()?;
        Ok(Some(Self {
            queue,
            name: "PoCL",
            checked: None,
            standard: "-cl-std=CL1.2",
        }))
    }

    /// The output of each kernel.
    pub(crate) fn run(&self, program: &Program, level: Level) -> Result<Vec<Vec<u8>>, Failure> {
        let source = match program.language {
            Language::OpenCl => Source::opencl(program.text()).with_option(self.standard),
            Language::Hip => Source::hip(program.text()).with_option("-ffp-contract=off"),
        };
        let source = program
            .options
            .iter()
            .fold(source, |source, &option| source.with_option(option));
        let source = program.gpu.options().fold(source, Source::with_option);
        let source = match level {
            Level::O0 => source.with_option("-cl-opt-disable"),
            Level::O3 => source,
        };
        let place = format!("seed {}, {} at -{level:?}", program.seed, self.name);
        let built = self
            .queue
            .context()
            .build_blocking(&source.with_option("-w"));
        let built = built.map_err(|error| Failure(format!("{place}: {error}")))?;
        let run = |kernel: &Kernel| {
            self.launch(&built, kernel).map_err(|error| {
                Failure(format!(
                    "{place}: {error}\n\n{}{}",
                    program.prelude(),
                    kernel.text
                ))
            })
        };
        let outputs = program.kernels.iter().map(run).collect();
        let mut findings = self.checked.iter().flat_map(Simulator::findings);
        match findings.find(|finding| finding.kind == Kind::Uninitialized) {
            Some(finding) => Err(Failure(format!("{place}: a false alarm: {finding:#?}"))),
            None => outputs,
        }
    }

    #[allow(unsafe_code)]
    fn launch(&self, built: &ironwave::Program, kernel: &Kernel) -> ironwave::Result<Vec<u8>> {
        let input = self.queue.upload(&kernel.input)?;
        let output = self.queue.upload(&vec![UNWRITTEN; kernel.output_size()])?;
        let grid = Grid::groups(kernel.groups, kernel.group_size);
        // SAFETY: a kernel of this crate indexes only the arrays that it added to its input and its
        // output, by a work-item's number or by a remainder of the array's length.
        unsafe {
            self.queue
                .launch(&built.kernel(&kernel.name)?, grid, (&input, &output))
        }?;
        Ok(self.queue.download(&output)?.wait()?)
    }
}
