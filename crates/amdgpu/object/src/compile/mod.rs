//! Compiles OpenCL C and HIP to code objects with the installed clang.

mod adapt;
mod build;
mod cache;
mod diagnostics;
mod discover;
mod enqueue;
mod environment;
mod error;
mod flags;
#[doc(hidden)]
pub mod fuzzing;
mod headers;
mod instrument;
mod key;
mod objects;
mod process;
mod request;
pub mod rtc;
mod scratch;
mod support;
mod toolchain;
mod workspace;

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use cache::{Cache, Entry};
use environment::Environment;
pub use error::CompileError;
use flags::Flags;
pub use objects::Object;
pub use request::{CompileOptions, Language, Source};
use toolchain::{Plan, Toolchain};

use crate::{Model, Target};

/// Programs that need the language's headers and each of the device libraries.
const OPENCL_PROBE: &str = "kernel void probe(global float *p) {
    p[get_global_id(0)] = ldexp(sin(p[0]), (int)get_local_size(0));
    barrier(CLK_GLOBAL_MEM_FENCE);
}";
const HIP_PROBE: &str = "__global__ void probe(float *p) {
    p[threadIdx.x] = ldexpf(sinf(p[0]), blockDim.x) + __shfl(p[1], 1);
    __syncthreads();
}";

/// The result of a compilation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// A bare ELF code object, for [`crate::CodeObject::parse`].
    pub code_object: Vec<u8>,
    /// The compiler's warnings.
    pub log: String,
    /// It came from the disk cache.
    pub cached: bool,
}

/// Finds the installed clang or ROCm, runs it, and keeps its results in a disk cache.
///
/// Making one touches no file, and it is `Send + Sync`. These variables steer it:
///
/// | Variable | Meaning |
/// |---|---|
/// | `IRONWAVE_CLANG` | The only clang to use |
/// | `IRONWAVE_DEVICE_LIBS` | The directory of `ocml.bc` |
/// | `IRONWAVE_HIP_PATH` | The directory above `include/hip` |
/// | `IRONWAVE_CACHE_DIR` | Where the cache is, in place of `~/.cache/ironwave` |
/// | `IRONWAVE_CACHE_MIB` | The cache's size, 512 by default; 0 switches it off |
/// | `IRONWAVE_COMPILE_TIMEOUT` | The seconds that a run of clang may take, 600 by default; 0 for no limit |
/// | `IRONWAVE_COMPILE_MIB` | The memory that it may take, 16,384 by default; 0 for no limit |
/// | `IRONWAVE_LINE_TABLES` | If set, all code gets [line tables](CompileOptions::line_tables) |
/// | `IRONWAVE_INSTRUMENT` | With `on` all code is [instrumented](CompileOptions::instrumented), and with `off` none |
#[derive(Debug)]
pub struct Compiler {
    env: Environment,
}

impl Default for Compiler {
    fn default() -> Self {
        Self::new()
    }
}

impl Compiler {
    /// A compiler that follows this process's environment as it is now.
    pub fn new() -> Self {
        Self::with_environment(std::env::vars_os())
    }

    /// A compiler that sees these variables in place of the process's environment. Of two with one
    /// name, the later counts.
    pub fn with_environment(
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let variables = variables
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()));
        Self {
            env: Environment(variables.collect()),
        }
    }

    /// Removes the temporary files of builds whose process was killed, as each new build does.
    pub fn remove_abandoned_files(&self) {
        scratch::sweep(&self.env.path("TMPDIR").unwrap_or_else(std::env::temp_dir));
    }

    /// The directory of its cache, which need not exist, and is named even if the cache is off.
    pub fn cache_root(&self) -> Option<std::path::PathBuf> {
        cache::root(&self.env)
    }

    /// What source is compiled for when nothing names a target: the device that `IRONWAVE_TARGET`
    /// chooses, or gfx90a.
    pub fn default_target(&self) -> Result<Target, CompileError> {
        let text = self.env.get(Target::VARIABLE).unwrap_or_default();
        match text.to_string_lossy().trim() {
            "" => Ok(Model::DEFAULT.target()),
            text => Model::device(text)
                .map_err(|reason| CompileError::options(format!("{}: {reason}", Target::VARIABLE))),
        }
    }

    /// Compiles `source`, or takes the result from the cache. Blocks until it is done.
    pub fn compile(
        &self,
        source: &Source,
        options: &CompileOptions,
    ) -> Result<Compiled, CompileError> {
        let _span = tracing::debug_span!("compile", name = ?source.name).entered();
        source.check_size()?;
        let mut flags = Flags::new(source.language, options)?;
        flags.line_tables |= self.env.get("IRONWAVE_LINE_TABLES").is_some();
        flags.is_instrumented = self.instruments(options.is_instrumented) && !flags.relocatable;
        let candidates = self.candidates(source.language, &flags)?;
        self.cached(source, &flags, &candidates, || {
            let mut first_failure = None;
            for (toolchain, plan) in &candidates {
                let error = match build::build(&self.env, toolchain, plan, source, &flags) {
                    Ok(built) => return Ok(built),
                    Err(limit @ CompileError::Limit { .. }) => return Err(limit),
                    Err(error) => error,
                };
                // A toolchain is tested only after a failure, to tell whose fault that was.
                let plain = CompileOptions {
                    code_object_version: flags.code_object_version,
                    dialect: flags.dialect,
                    ..CompileOptions::new(flags.target.clone())
                };
                match self.probe(toolchain, source.language, &plain) {
                    Ok(()) => return Err(error),
                    Err(failure) => first_failure = first_failure.or(Some(failure)),
                }
            }
            Err(first_failure.unwrap_or_else(discover::no_compiler))
        })
    }

    /// The clang that would compile `language` for `target`, or what is missing. Tests use it to
    /// decide whether to skip. It compiles a small program, once for each cache.
    pub fn find(&self, language: Language, target: &Target) -> Result<PathBuf, CompileError> {
        let mut first_failure = None;
        for toolchain in support::toolchains(&self.env, language, target)? {
            match self.probe(&toolchain, language, &CompileOptions::new(target.clone())) {
                Ok(()) => return Ok(toolchain.clang),
                Err(failure) => first_failure = first_failure.or(Some(failure)),
            }
        }
        Err(first_failure.unwrap_or_else(discover::no_compiler))
    }

    /// The processors from gfx9 on that the installed device libraries serve, in ascending order.
    pub fn targets(&self) -> Vec<Target> {
        let toolchains = discover::toolchains(&self.env, Language::OpenCl).unwrap_or_default();
        let files = toolchains.first().map(|it| fs::read_dir(&it.libraries));
        let isa = |file: fs::DirEntry| -> Option<(u32, Target)> {
            let name = file.file_name().into_string().ok()?;
            let isa = name
                .strip_prefix("oclc_isa_version_")?
                .strip_suffix(".bc")?;
            let number = u32::from_str_radix(isa, 16)
                .ok()
                .filter(|&it| it >= 0x900)?;
            Some((number, format!("gfx{isa}").parse().ok()?))
        };
        let files = files.into_iter().flatten().flatten().flatten();
        let mut targets: Vec<(u32, Target)> = files.filter_map(isa).collect();
        targets.sort_by_key(|(number, _)| *number);
        targets.into_iter().map(|(_, target)| target).collect()
    }

    /// The toolchains that have the libraries which these options need.
    fn candidates(
        &self,
        language: Language,
        flags: &Flags,
    ) -> Result<Vec<(Toolchain, Plan)>, CompileError> {
        let mut candidates = Vec::new();
        let mut first_failure = None;
        for toolchain in support::toolchains(&self.env, language, &flags.target)? {
            match toolchain.plan(language, flags) {
                Ok(plan) => candidates.push((toolchain, plan)),
                Err(failure) => first_failure = first_failure.or(Some(failure)),
            }
        }
        match first_failure {
            Some(failure) if candidates.is_empty() => Err(failure),
            _ => Ok(candidates),
        }
    }

    /// Checks that a toolchain compiles a correct program.
    fn probe(
        &self,
        toolchain: &Toolchain,
        language: Language,
        options: &CompileOptions,
    ) -> Result<(), CompileError> {
        let (text, extra) = match language {
            Language::OpenCl => (OPENCL_PROBE, ""),
            Language::Hip => (
                HIP_PROBE,
                "; HIP also needs a C++ library (the package g++)",
            ),
        };
        let source = Source::text(language, text).named("probe");
        let (flags, target) = (Flags::new(language, options)?, &options.target);
        let candidate = [(toolchain.clone(), toolchain.plan(language, &flags)?)];
        let built = self.cached(&source, &flags, &candidate, || {
            build::build(&self.env, toolchain, &candidate[0].1, &source, &flags)
        });
        built.map(drop).map_err(|error| match error {
            CompileError::Build { log: reason, .. } | CompileError::InvalidOptions { reason } => {
                let cause = reason
                    .lines()
                    .find(|line| line.contains("error"))
                    .unwrap_or(reason.trim_end());
                CompileError::missing(
                    format!(
                        "{} cannot compile for {target} with the device libraries in {} ({cause})",
                        toolchain.clang.display(),
                        toolchain.libraries.display()
                    ),
                    format!("{}{extra}", discover::INSTALL),
                )
            }
            other => other,
        })
    }

    /// Takes the result from the cache, or builds it and puts it there.
    fn cached(
        &self,
        source: &Source,
        flags: &Flags,
        candidates: &[(Toolchain, Plan)],
        build: impl FnOnce() -> Result<build::Built, CompileError>,
    ) -> Result<Compiled, CompileError> {
        let key = key::key(
            &self.env,
            source,
            flags,
            candidates.iter().map(|(_, plan)| plan),
        );
        let slot = key.and_then(|key| Some((Cache::open(&self.env)?, key)));
        if let Some(Entry {
            code_object, log, ..
        }) = slot.as_ref().and_then(|(cache, key)| cache.load(*key))
        {
            tracing::debug!("found in the cache");
            return Ok(Compiled {
                code_object,
                log,
                cached: true,
            });
        }
        let build::Built {
            code_object,
            log,
            headers,
        } = build()?;
        if let (Some((cache, key)), Some(headers)) = (slot, headers) {
            cache.store(
                key,
                &Entry {
                    code_object: code_object.clone(),
                    log: log.clone(),
                    headers,
                },
            );
        }
        Ok(Compiled {
            code_object,
            log,
            cached: false,
        })
    }
}
