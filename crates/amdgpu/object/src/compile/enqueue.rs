//! Builds our own library for `enqueue_kernel`, for the programs that call it.

use std::ffi::OsString;
use std::fs;

use super::CompileError;
use super::build::Run;
use super::environment::Environment;
use super::flags::Flags;
use super::toolchain::{FULL_SUPPORT, Toolchain};
use crate::enqueue::{Request, TRAP};

pub(super) const SOURCE: &str = include_str!("enqueue.cl");

/// Each function of the library has one of these in its symbol.
const SIGNS: [&str; 7] = [
    "__enqueue_kernel_",
    "__get_kernel_",
    "ocl_clkevent",
    "get_default_queue",
    "create_user_event",
    "_Z10ndrange_",
    "ocl_queue",
];

/// Whether `text` names a function of the library.
pub(super) fn defines(text: &[u8]) -> bool {
    (SIGNS.iter()).any(|sign| memchr::memmem::find(text, sign.as_bytes()).is_some())
}

/// The arguments that link the library into `bitcode`, if that needs it. They go before those of
/// the device libraries, since the first definition counts.
pub(super) fn library(
    env: &Environment,
    toolchain: &Toolchain,
    flags: &Flags,
    bitcode: &[u8],
    run: &mut Run<'_>,
) -> Result<Vec<OsString>, CompileError> {
    if toolchain.hip.is_some() || toolchain.major < FULL_SUPPORT || !defines(bitcode) {
        return Ok(Vec::new());
    }
    let [source, library] = ["enqueue.cl", "enqueue.bc"].map(|name| run.path(name));
    fs::write(&source, SOURCE).map_err(CompileError::io("write", &source))?;
    let is_detailed = flags.front.iter().any(|arg| arg == "-g");
    let mut macros = vec![
        ("TRAP", TRAP.into()),
        ("DETAILED", is_detailed.into()),
        ("LANES", if flags.wave64 { 64 } else { 32 }),
    ];
    macros.extend(Request::ALL.iter().map(|&(it, name)| (name, it as u32)));
    run.step(
        env.command(&toolchain.clang)
            .args([
                "-c",
                "-emit-llvm",
                "-O2",
                "-nogpulib",
                "-cl-std=CL2.0",
                "-w",
            ])
            .args([
                "--target=amdgcn-amd-amdhsa",
                &format!("-mcpu={}", flags.target),
            ])
            .args(["-Xclang", "-mcode-object-version=none"])
            .args(
                macros
                    .iter()
                    .map(|(name, value)| format!("-D{name}={value}")),
            )
            .arg(&source)
            .arg("-o")
            .arg(&library),
    )?;
    let link = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang"].map(OsString::from);
    Ok(link.into_iter().chain([library.into()]).collect())
}
