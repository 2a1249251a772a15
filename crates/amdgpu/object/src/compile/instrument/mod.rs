//! Instruments code for the checks: for overruns from one variable into the next, pointers that are
//! not aligned, and variables that are never assigned. Machine code shows none of these.
//!
//! Clang's sanitizers do not serve. Theirs for alignment misses the copy of a `float4`, and keeps
//! every variable in memory.

mod ir;
mod rewrite;

use std::fs;

use object::read::elf::{FileHeader, SectionHeader};

use self::rewrite::{Stage, rewrite};
use super::build::{Built, Run, finish};
use super::environment::Environment;
use super::flags::Flags;
use super::headers::Headers;
use super::toolchain::{Plan, Toolchain};
use super::workspace::Workspace;
use super::{CompileError, CompileOptions, Compiled, Compiler, Language, Source, discover};
use crate::CodeObject;

/// The arguments that have clang write a module as text, as it is.
pub(super) const AS_TEXT: [&str; 3] = ["-S", "-Xclang", "-disable-llvm-passes"];
/// The cache must not give what another form of the tests has made.
pub(super) const SOURCE: [&str; 2] = [include_str!("ir.rs"), include_str!("rewrite.rs")];

/// Optimises and instruments the workspace's `code.bc`, which is unoptimised text.
pub(super) fn module(
    env: &Environment,
    toolchain: &Toolchain,
    plan: &Plan,
    run: &mut Run<'_>,
) -> Result<(), CompileError> {
    let [module, early] = ["code.bc", "early.ll"].map(|name| run.path(name));
    let pass = |stage, output: &std::path::Path| {
        let text = fs::read(&module).map_err(CompileError::io("read", &module))?;
        let text = rewrite(&String::from_utf8_lossy(&text), stage);
        fs::write(output, text).map_err(CompileError::io("write", output))
    };
    pass(Stage::Unoptimised, &early)?;
    let mut optimise = env.command(&toolchain.clang);
    optimise.args(&plan.middle).args(["-S", "-emit-llvm"]);
    run.step(optimise.arg(&early).arg("-o").arg(&module))?;
    pass(Stage::Optimised, &module)
}

impl CodeObject {
    /// The unoptimised module that `-fembed-bitcode` has left in it.
    fn bitcode(&self) -> Option<&[u8]> {
        let (endian, elf) = (object::LittleEndian, self.elf());
        let sections = object::elf::FileHeader64::parse(elf)
            .ok()?
            .sections(endian, elf)
            .ok()?;
        let (_, section) = sections.section_by_name(endian, b".llvmbc")?;
        section.data(endian, elf).ok().filter(|it| !it.is_empty())
    }
}

impl Compiler {
    /// The options that have a user's own build keep what [`Compiler::instrument`] needs.
    pub const CHECKED_FLAGS: &str = "-gline-tables-only -Xclang -fembed-bitcode=bitcode";

    /// Whether code is instrumented, if its options say `is_asked`.
    pub(super) fn instruments(&self, is_asked: bool) -> bool {
        match self.env.get("IRONWAVE_INSTRUMENT") {
            Some(value) => !value.eq_ignore_ascii_case("off"),
            None => is_asked,
        }
    }

    /// Compiles a code object again, [instrumented](CompileOptions::instrumented), if it was built
    /// with [`Compiler::CHECKED_FLAGS`].
    pub fn instrument(&self, object: &CodeObject) -> Option<Result<Compiled, CompileError>> {
        let bitcode = object.bitcode().filter(|_| self.instruments(true))?;
        let options = CompileOptions::new(object.target().clone());
        Some(self.recompile(bitcode, &options.code_object_version(object.version())))
    }

    fn recompile(
        &self,
        bitcode: &[u8],
        options: &CompileOptions,
    ) -> Result<Compiled, CompileError> {
        let mut flags = Flags::new(Language::Hip, options)?;
        flags.is_instrumented = true;
        let empty = Source::text(Language::Hip, "");
        let source = Source {
            text: bitcode.into(),
            ..empty.clone()
        };
        let candidates = self.candidates(Language::Hip, &flags)?;
        let build = |(toolchain, plan): &(Toolchain, Plan)| {
            let workspace = Workspace::new(&self.env, &empty, "")?;
            let mut run = Run::new(&self.env, &workspace, "the embedded bitcode".into());
            let input = run.path("embedded.bc");
            fs::write(&input, bitcode).map_err(CompileError::io("write", &input))?;
            let mut print = self.env.command(&toolchain.clang);
            print.args(&plan.middle).args(AS_TEXT).arg("-emit-llvm");
            run.step(print.arg(&input).arg("-o").arg(run.path("code.bc")))?;
            module(&self.env, toolchain, plan, &mut run)?;
            Ok(Built {
                code_object: finish(&self.env, toolchain, plan, &flags, &mut run)?,
                log: String::new(),
                headers: Some(Headers::default()),
            })
        };
        // A clang cannot read a newer one's bitcode, so each gets a turn.
        self.cached(&source, &flags, &candidates, || {
            let mut attempts = candidates.iter().map(build);
            let first = attempts
                .next()
                .unwrap_or_else(|| Err(discover::no_compiler()));
            first.or_else(|error| attempts.find(Result::is_ok).unwrap_or(Err(error)))
        })
    }
}
