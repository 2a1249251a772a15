//! Building, compiling and linking. Each call is done when it returns.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use ironwave_core::{self as core, Source, Stage};

use super::{Build, Origin, Program, options};
use crate::consts::*;
use crate::error::{bail, ensure};
use crate::object::{holds, lock};
use crate::{Context, Device, Error, Result};

/// Why `clLinkProgram` failed.
#[derive(Debug)]
#[non_exhaustive]
pub struct LinkError {
    /// The error.
    pub error: Error,
    /// The program that holds the log, if the link could begin.
    pub program: Option<Arc<Program>>,
}

impl From<Error> for LinkError {
    fn from(error: Error) -> Self {
        let program = None;
        Self { error, program }
    }
}

impl From<LinkError> for Error {
    fn from(failed: LinkError) -> Self {
        failed.error
    }
}

/// What to make for one device.
struct Job {
    /// The device's position in the program.
    index: usize,
    input: Input,
    stage: Stage,
}

#[derive(PartialEq)]
enum Input {
    /// The program's source.
    Text,
    Executable(Arc<[u8]>),
    Objects(Vec<Arc<[u8]>>),
}

/// What all jobs of one call share.
struct Request<'a> {
    line: &'a str,
    words: Result<Vec<String>>,
    headers: Vec<(&'a str, &'a [u8])>,
    /// The code for a program that the compiler or the linker rejects.
    failure: i32,
}

impl Program {
    /// `clBuildProgram`, for `devices` or else for all.
    ///
    /// # Errors
    /// - `CL_BUILD_PROGRAM_FAILURE`, whose reason is the log, and `CL_INVALID_BUILD_OPTIONS`.
    /// - `CL_COMPILER_NOT_AVAILABLE` if none is installed, and `CL_INVALID_BINARY`.
    /// - `CL_INVALID_DEVICE` if a device is not one of the program's.
    /// - `CL_INVALID_OPERATION` if the program came from a link, has kernel objects, or is being
    ///   built.
    pub fn build(&self, devices: &[Arc<Device>], options: &str) -> Result<()> {
        let job = |index: usize| {
            let input = match &self.origin {
                Origin::Source(_) => Input::Text,
                Origin::Binaries(files) => match files[index].clone() {
                    (Stage::Executable, bytes) => Input::Executable(bytes),
                    (_, bytes) => Input::Objects(vec![bytes]),
                },
                Origin::Link => bail!(CL_INVALID_OPERATION, "a linked program cannot be built"),
            };
            let stage = Stage::Executable;
            Ok(Job {
                index,
                input,
                stage,
            })
        };
        let jobs = self.indices(devices)?.into_iter().map(job);
        let request = Request {
            line: options,
            words: options::for_compiler(options, CL_INVALID_BUILD_OPTIONS),
            headers: Vec::new(),
            failure: CL_BUILD_PROGRAM_FAILURE,
        };
        self.run(&jobs.collect::<Result<Vec<_>>>()?, &request)
    }

    /// `clCompileProgram`. Each header is a name for `#include` and a program with source.
    ///
    /// # Errors
    /// As for [`Program::build`], with `CL_COMPILE_PROGRAM_FAILURE` and
    /// `CL_INVALID_COMPILER_OPTIONS`. `CL_INVALID_OPERATION` if it or a header has no source.
    pub fn compile(
        &self,
        devices: &[Arc<Device>],
        options: &str,
        headers: &[(&str, &Self)],
    ) -> Result<()> {
        let (input, stage) = (|| Input::Text, Stage::Object);
        let jobs = self.indices(devices)?.into_iter();
        let jobs: Vec<Job> = jobs
            .map(|index| Job {
                index,
                input: input(),
                stage,
            })
            .collect();
        self.text()?;
        let headers = headers
            .iter()
            .map(|&(name, header)| Ok((name, header.text()?)));
        let request = Request {
            line: options,
            words: options::for_compiler(options, CL_INVALID_COMPILER_OPTIONS),
            headers: headers.collect::<Result<_>>()?,
            failure: CL_COMPILE_PROGRAM_FAILURE,
        };
        self.run(&jobs, &request)
    }

    /// `clLinkProgram`, for `devices` or else for all of the context.
    ///
    /// # Errors
    /// - `CL_LINK_PROGRAM_FAILURE`, whose reason is the log, and `CL_INVALID_LINKER_OPTIONS`.
    /// - `CL_LINKER_NOT_AVAILABLE` or `CL_COMPILER_NOT_AVAILABLE` if there is no tool for it.
    /// - `CL_INVALID_VALUE` for no input, and `CL_INVALID_DEVICE` or `CL_INVALID_CONTEXT` for a
    ///   device or an input from outside the context.
    /// - `CL_INVALID_OPERATION` if no input is compiled, or only some are for a device.
    pub fn link(
        context: &Arc<Context>,
        devices: &[Arc<Device>],
        options: &str,
        inputs: &[&Self],
    ) -> Result<Arc<Self>, LinkError> {
        ensure!(
            !inputs.is_empty(),
            CL_INVALID_VALUE,
            "the list of programs is empty"
        );
        let has_all = devices.iter().all(|device| context.contains(device));
        ensure!(has_all, CL_INVALID_DEVICE, "a device is not in the context");
        for input in inputs {
            context.check_same(&input.context, "a program")?;
        }
        let (words, is_library) = options::for_linker(options, CL_INVALID_LINKER_OPTIONS)?;
        let stage = if is_library {
            Stage::Library
        } else {
            Stage::Executable
        };
        let mut chosen = context.devices().to_vec();
        chosen.retain(|device| devices.is_empty() || holds(devices, device));

        let mut jobs = Vec::new();
        for (index, device) in chosen.iter().enumerate() {
            let name = &device.facts().name;
            ensure!(
                device.facts().details.linker,
                CL_LINKER_NOT_AVAILABLE,
                "{name} has no linker"
            );
            let objects: Vec<_> = inputs
                .iter()
                .filter_map(|it| it.object_for(device))
                .collect();
            let has_all = objects.is_empty() || objects.len() == inputs.len();
            ensure!(
                has_all,
                CL_INVALID_OPERATION,
                "only some of the programs are compiled for {name}"
            );
            if !objects.is_empty() {
                let input = Input::Objects(objects);
                jobs.push(Job {
                    index,
                    input,
                    stage,
                });
            }
        }
        ensure!(
            !jobs.is_empty(),
            CL_INVALID_OPERATION,
            "the programs are neither compiled objects nor libraries"
        );
        let program = Self::new(context, chosen, Origin::Link);
        let request = Request {
            line: options,
            words: Ok(words),
            headers: Vec::new(),
            failure: CL_LINK_PROGRAM_FAILURE,
        };
        match program.run(&jobs, &request) {
            Ok(()) => Ok(program),
            Err(error) => Err(LinkError {
                error,
                program: Some(program),
            }),
        }
    }

    /// Some drivers take an executable binary as built, and programs rely on that.
    pub(crate) fn load_unbuilt_binaries(&self) -> Result<()> {
        let is_unbuilt =
            |it: &Build| it.status == CL_BUILD_NONE && it.stage == Some(Stage::Executable);
        let is_due = lock(&self.builds).iter().all(is_unbuilt);
        if is_due { self.build(&[], "") } else { Ok(()) }
    }

    fn text(&self) -> Result<&[u8]> {
        match &self.origin {
            Origin::Source(text) => Ok(text),
            _ => bail!(CL_INVALID_OPERATION, "the program has no source"),
        }
    }

    fn object_for(&self, device: &Arc<Device>) -> Option<Arc<[u8]>> {
        let build = self.build_of(device).ok()?;
        build
            .binary
            .filter(|_| matches!(build.stage, Some(Stage::Object | Stage::Library)))
    }

    fn indices(&self, devices: &[Arc<Device>]) -> Result<Vec<usize>> {
        match devices {
            [] => Ok((0..self.devices.len()).collect()),
            _ => devices.iter().map(|device| self.index_of(device)).collect(),
        }
    }

    /// Does each job, records how it went, and returns the first error.
    fn run(&self, jobs: &[Job], request: &Request<'_>) -> Result<()> {
        let mut builds = lock(&self.builds);
        ensure!(
            self.kernels.load(SeqCst) == 0,
            CL_INVALID_OPERATION,
            "the program still has kernel objects"
        );
        let is_busy = jobs
            .iter()
            .any(|job| builds[job.index].status == CL_BUILD_IN_PROGRESS);
        ensure!(
            !is_busy,
            CL_INVALID_OPERATION,
            "another build of the program has not finished"
        );
        jobs.iter()
            .for_each(|job| builds[job.index].status = CL_BUILD_IN_PROGRESS);
        drop(builds);

        let mut results: Vec<Result<Build>> = Vec::new();
        for job in jobs {
            let twin = jobs.iter().position(|other| self.is_same_work(other, job));
            let known = twin.and_then(|at| results.get(at)).cloned();
            results.push(known.unwrap_or_else(|| self.make(job, request)));
        }
        let mut replaced = Vec::new();
        let mut builds = lock(&self.builds);
        for (job, result) in jobs.iter().zip(&results) {
            let mut build = result.clone().unwrap_or_else(|error| Build {
                log: error.reason().to_owned(),
                ..Build::new(CL_BUILD_ERROR)
            });
            build.options = request.line.to_owned();
            replaced.push(std::mem::replace(&mut builds[job.index], build));
        }
        drop(builds);
        results.into_iter().try_for_each(|result| result.map(drop))
    }

    /// Core loads a program on all devices of its context at once.
    fn loads(&self, job: &Job) -> bool {
        job.stage == Stage::Executable && self.devices[job.index].is_online()
    }

    fn is_same_work(&self, a: &Job, b: &Job) -> bool {
        let (a_device, b_device) = (&self.devices[a.index], &self.devices[b.index]);
        let is_alike = a_device.facts().name == b_device.facts().name;
        a.input == b.input
            && (is_alike || (a.input == Input::Text && self.loads(a) && self.loads(b)))
    }

    fn make(&self, job: &Job, request: &Request<'_>) -> Result<Build> {
        let words = request.words.as_ref().map_err(Clone::clone)?;
        let source = match &job.input {
            Input::Text => {
                let source = words
                    .iter()
                    .fold(Source::opencl(self.text()?), Source::with_option);
                let headers = request.headers.iter();
                headers.fold(source, |source, (name, text)| {
                    source.with_header(*name, text)
                })
            }
            Input::Objects(objects) => {
                let math = words.iter().filter(|word| options::is_for_linker(word));
                math.fold(Source::objects(objects), Source::with_option)
            }
            Input::Executable(bytes) => Source::binary(bytes),
        };
        let made = self.translate(job, source.with_largest_groups(), self.context.core().ok());
        made.map_err(|error| match error {
            core::Error::Build { log } => Error::new(request.failure, log),
            core::Error::NoCompiler(_) => {
                // Few programs print the log when the code is this one.
                self.context.report(&error);
                error.into()
            }
            core::Error::Binary(_) | core::Error::WrongTarget(_)
                if matches!(job.input, Input::Executable(_)) =>
            {
                error.into()
            }
            _ => Error::new(request.failure, error.to_string()),
        })
    }

    fn translate(
        &self,
        job: &Job,
        mut source: Source,
        context: Option<&core::Context>,
    ) -> core::Result<Build> {
        let mut build = Build::new(CL_BUILD_SUCCESS);
        build.stage = Some(job.stage);
        match &job.input {
            Input::Executable(bytes) => build.binary = Some(bytes.clone()),
            Input::Text if self.loads(job) => {}
            _ => {
                let device = self.devices[job.index].core();
                let made = self
                    .context
                    .runtime()
                    .translate_blocking(device, &source, job.stage)?;
                source = Source::binary(&made.bytes);
                (build.binary, build.log) = (Some(made.bytes.into()), made.log);
            }
        }
        if let Some(context) = context.filter(|_| self.loads(job)) {
            let loaded = context.build_blocking(&source)?;
            build.log += &loaded.log();
            build.loaded = Some(Arc::new(loaded));
        }
        Ok(build)
    }
}
