//! Links the bitcode of separately compiled programs into one code object.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::CompileError;
use crate::compile::build::Run;
use crate::compile::flags::refuse_argument_file;
use crate::compile::toolchain::Toolchain;
use crate::compile::workspace::Workspace;
use crate::compile::{Compiler, Language, Source, discover};
use crate::{Target, load};

const BITCODE: &[u8] = b"BC\xc0\xde";

/// Links programs that were compiled with `-fgpu-rdc`, for the processor that they were compiled for.
#[derive(Clone, Debug, Default)]
pub struct Linker {
    inputs: Vec<Vec<u8>>,
    args: Vec<OsString>,
}

impl Linker {
    /// A linker with no input.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds LLVM bitcode, bare or in an offload bundle.
    ///
    /// # Errors
    /// [`CompileError::InvalidOptions`] if it is no bitcode, or a bundle with none for the target
    /// in `IRONWAVE_TARGET`, or gfx90a.
    pub fn add(&mut self, input: &[u8]) -> Result<(), CompileError> {
        let (bitcode, _) = load::unbundle(input, &Compiler::new().default_target()?)
            .map_err(|error| CompileError::options(error.to_string()))?;
        if !bitcode.starts_with(BITCODE) {
            return Err(CompileError::options(
                "the input is not LLVM bitcode; compile it with -fgpu-rdc",
            ));
        }
        self.inputs.push(bitcode.into_owned());
        Ok(())
    }

    /// Adds an option of LLVM's code generator: what follows `-mllvm` on clang's command line.
    pub fn llvm_option(&mut self, option: impl Into<OsString>) {
        self.args.extend(["-mllvm".into(), option.into()]);
    }

    /// Optimises the inputs together, and gives the code object.
    ///
    /// # Errors
    /// [`CompileError::InvalidOptions`] with no input, [`CompileError::Build`] for an undefined
    /// symbol or another error of the linker, and the others of
    /// [`Program::compile`](super::Program::compile).
    pub fn link(&self) -> Result<Vec<u8>, CompileError> {
        if self.inputs.is_empty() {
            return Err(CompileError::options("there is nothing to link"));
        }
        self.args
            .iter()
            .try_for_each(|arg| refuse_argument_file(arg))?;
        let compiler = Compiler::new();
        let text = disassemble(&compiler, &self.inputs[0]).unwrap_or_default();
        let named = text.split(r#""target-cpu"=""#).nth(1);
        let named = named.and_then(|rest| rest.split('"').next()?.parse::<Target>().ok());
        let target = named.map_or_else(|| compiler.default_target(), Ok)?;
        transform(&compiler, &self.inputs, |toolchain| {
            let mut command = compiler.env.command(&toolchain.linker);
            command.args(["-shared", "--no-undefined", "-plugin-opt=O3"]);
            command.arg(format!("-plugin-opt=mcpu={}", target.processor()));
            command.arg("-plugin-opt=-amdgpu-internalize-symbols");
            command.args(&self.args);
            command
        })
    }
}

/// Bitcode as text.
pub(super) fn disassemble(compiler: &Compiler, bitcode: &[u8]) -> Result<String, CompileError> {
    let text = transform(compiler, &[bitcode], |toolchain| {
        let mut command = compiler.env.command(&toolchain.clang);
        command.args([
            "--target=amdgcn-amd-amdhsa",
            "-nogpulib",
            "-S",
            "-emit-llvm",
        ]);
        command
    })?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// Runs a tool on bitcode files. A toolchain cannot read a newer one's, so each gets a turn.
fn transform(
    compiler: &Compiler,
    inputs: &[impl AsRef<[u8]>],
    tool: impl Fn(&Toolchain) -> Command,
) -> Result<Vec<u8>, CompileError> {
    let workspace = Workspace::new(&compiler.env, &Source::text(Language::Hip, ""), "")?;
    let mut files = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        let file = PathBuf::from(format!("input{index}.bc"));
        let path = workspace.root().join(&file);
        fs::write(&path, input).map_err(CompileError::io("write", &path))?;
        files.push(file);
    }
    let output: &Path = &workspace.root().join("output");
    let mut first_failure = None;
    let (mut toolchains, mut seen) = (
        discover::toolchains(&compiler.env, Language::Hip)?,
        HashSet::new(),
    );
    toolchains.retain(|toolchain| seen.insert(toolchain.clang.clone()));
    for toolchain in toolchains {
        let mut command = tool(&toolchain);
        command.current_dir(workspace.root());
        command.args(&files).arg("-o").arg(output);
        let mut run = Run::new(&compiler.env, &workspace, "the linked program".into());
        match run.step(&mut command) {
            Ok(_) => return fs::read(output).map_err(CompileError::io("read", output)),
            Err(limit @ CompileError::Limit { .. }) => return Err(limit),
            Err(failure) => first_failure = first_failure.or(Some(failure)),
        }
    }
    Err(first_failure.unwrap_or_else(discover::no_compiler))
}
