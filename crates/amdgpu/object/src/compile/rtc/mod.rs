//! Run-time compilation of HIP source, with hiprtc's rules.
//!
//! ```no_run
//! use ironwave_amdgpu::rtc::Program;
//!
//! let output = Program::new("template <class T> __global__ void one(T *p) { *p = 1; }")
//!     .name_expression("one<float>")
//!     .compile(["--offload-arch=gfx90a"])?;
//! assert_eq!(output.lowered_name("one<float>"), Some("_Z3oneIfEvPT_"));
//! # Ok::<(), ironwave_amdgpu::rtc::CompileError>(())
//! ```

pub(super) mod built_in;
mod link;
mod names;

use std::collections::BTreeMap;
use std::ffi::OsString;

use twox_hash::XxHash3_128;

pub use self::link::Linker;
use self::names::Anchors;
pub use super::CompileError;
use super::flags::Flags;
use super::request::Dialect;
use super::{CompileOptions, Compiled, Compiler, Language, Source, support};

/// Options that ask for what is done anyway, for files that only hiprtc's own steps have, or for
/// what only an old clang knows.
const IGNORED: &[&str] = &[
    "-hip-pch",
    "-xhip",
    "--cuda-device-only",
    "--offload-device-only",
    "-c",
    "-v",
    "-Xarch_device",
    "-nogpuinc",
    "-nocudainc",
    "--no-offload-inc",
    "-nogpulib",
    "-nocudalib",
    "--no-offloadlib",
    "-flegacy-pass-manager",
    "-fno-legacy-pass-manager",
    "-fexperimental-new-pass-manager",
    "-fno-experimental-new-pass-manager",
    "-save-temps",
    "--save-temps",
    "-fno-gpu-rdc",
];

/// hiprtc's dialect from the installed headers: no C or C++ library, so a program may define `uint64_t` or `std::` names itself.
const BARE: &[&str] = &["-D__HIPCC_RTC__", "-imacros", "hip/hip_version.h"];

/// What current hiprtc declares unasked, and older headers do not.
const BARE_PRELUDE: &str = "typedef __PTRDIFF_TYPE__ ptrdiff_t;
#if __has_include(<hip/amd_detail/amd_warp_functions.h>)
#include <hip/amd_detail/amd_warp_functions.h>
#endif
";
const PRELUDE: &str = "#include <hip/hip_fp16.h>\n#line 1\n";

/// HIP source, its headers, and the names to look up in it.
#[derive(Clone, Debug)]
pub struct Program {
    source: Source,
    expressions: Vec<String>,
}

/// A compiled [`Program`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// A code object, or with `-fgpu-rdc` LLVM bitcode for a [`Linker`].
    pub code: Vec<u8>,
    /// Whether `code` is bitcode.
    pub relocatable: bool,
    /// The compiler's warnings.
    pub log: String,
    names: BTreeMap<String, String>,
}

impl Output {
    /// The symbol of the kernel or variable that a [name expression](Program::name_expression)
    /// denotes. White space between tokens does not matter.
    pub fn lowered_name(&self, expression: &str) -> Option<&str> {
        self.names.get(&names::key(expression)).map(String::as_str)
    }
}

impl Program {
    /// A program with this text. It needs no `#include` for HIP's own functions and types.
    pub fn new(text: impl AsRef<[u8]>) -> Self {
        Self {
            source: Source::text(Language::Hip, text),
            expressions: Vec::new(),
        }
    }

    /// Sets the file name that diagnostics and `__FILE__` give.
    #[must_use]
    pub fn named(mut self, name: &str) -> Self {
        self.source = self.source.named(name);
        self
    }

    /// Adds a header that `#include` finds under `name`, a relative path, before any on disk.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, text: impl AsRef<[u8]>) -> Self {
        self.source = self.source.header(name, text);
        self
    }

    /// Asks for the symbol of a kernel or device variable, such as `scale<float>` or `&ns::table`.
    /// A template is instantiated.
    #[must_use]
    pub fn name_expression(mut self, expression: impl Into<String>) -> Self {
        self.expressions.push(expression.into());
        self
    }

    /// Compiles with the installed clang, for the target that an option names, or else for the one
    /// in `IRONWAVE_TARGET`, or gfx90a.
    ///
    /// # Errors
    /// - [`CompileError::Build`] if the source or a name expression has errors.
    /// - [`CompileError::InvalidOptions`] if an option is malformed or unknown.
    /// - [`CompileError::MissingTool`] if clang, the linker or HIP's headers are not installed.
    /// - [`CompileError::Limit`] or [`CompileError::Io`] if the compiler is stopped or cannot run.
    pub fn compile(
        &self,
        options: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<Output, CompileError> {
        self.compile_with(&Compiler::new(), options)
    }

    /// The same, with the clang and the ROCm that `compiler` finds.
    ///
    /// # Errors
    /// As for [`Program::compile`].
    pub fn compile_with(
        &self,
        compiler: &Compiler,
        options: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<Output, CompileError> {
        let mut args: Vec<OsString> = options.into_iter().map(Into::into).collect();
        let appended = compiler.env.get("HIPRTC_COMPILE_OPTIONS_APPEND");
        let appended = appended.unwrap_or_default().to_string_lossy();
        args.extend(appended.split_whitespace().map(OsString::from));
        while let Some(at) = args.windows(2).position(|pair| pair == ["-x", "hip"]) {
            args.drain(at..at + 2);
        }
        let choice = |arg: &&OsString| *arg == "-fgpu-rdc" || *arg == "-fno-gpu-rdc";
        let relocatable = args.iter().rfind(choice).is_some_and(|a| a == "-fgpu-rdc");
        args.retain(|arg| arg != "-fgpu-rdc" && !IGNORED.iter().any(|ignored| arg == ignored));
        let mut options = CompileOptions::new(compiler.default_target()?).args(args);
        options.dialect = Dialect::Rtc;
        // Programs that are linked together must not share the names that are made up for them.
        let unique = XxHash3_128::oneshot(format!("{self:?}{options:?}").as_bytes());
        if relocatable {
            options = options.args([format!("-cuid={unique:x}")]);
            options.relocatable = true;
        }

        let anchors = Anchors::new(unique, &self.expressions);
        let Compiled {
            code_object: code,
            log,
            ..
        } = self.build(compiler, &options, &anchors)?;
        let names = match relocatable {
            _ if self.expressions.is_empty() => BTreeMap::new(),
            true => anchors.in_ir(&link::disassemble(compiler, &code)?),
            false => anchors.in_code_object(&code, &Flags::new(Language::Hip, &options)?.target)?,
        };
        Ok(Output {
            code,
            relocatable,
            log,
            names,
        })
    }

    /// With ROCm's built-in header a program sees just what AMD's hiprtc shows it. Without it the
    /// headers are mostly older than the program, and lack things in hiprtc's dialect that they have
    /// in hipcc's. So that is tried next.
    fn build(
        &self,
        compiler: &Compiler,
        options: &CompileOptions,
        anchors: &Anchors,
    ) -> Result<Compiled, CompileError> {
        let attempt = |before: &[&str], options: &CompileOptions| {
            let (before, after) = (before.concat(), anchors.source());
            let source = Source {
                text: [before.as_bytes(), &self.source.text, after.as_bytes()].concat(),
                ..self.source.clone()
            };
            compiler.compile(&source, options)
        };
        // A bad option is named even where there is no compiler.
        let target = Flags::new(Language::Hip, options)?.target;
        let toolchains = support::toolchains(&compiler.env, Language::Hip, &target)?;
        if toolchains[0]
            .hip
            .as_ref()
            .is_some_and(|hip| hip.built_in.is_some())
        {
            let dialect = Dialect::RtcBuiltIn;
            return attempt(
                &[],
                &CompileOptions {
                    dialect,
                    ..options.clone()
                },
            );
        }
        let errors = |error: &CompileError| match error {
            CompileError::Build { log, .. } => log.matches("error: ").count(),
            _ => usize::MAX,
        };
        match attempt(&[BARE_PRELUDE, PRELUDE], &options.clone().args(BARE)) {
            Err(first @ CompileError::Build { .. }) => attempt(&[PRELUDE], options)
                .map_err(|second| std::cmp::min_by_key(first, second, errors)),
            result => result,
        }
    }
}
