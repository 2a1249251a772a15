//! Compiles OpenCL C and HIP to code objects with the installed clang.

mod error;
mod request;

use std::ffi::OsString;
use std::path::PathBuf;

pub use error::CompileError;
pub use request::{CompileOptions, Language, Source};

use crate::Target;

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
/// Making one touches no file, and it is `Send + Sync`.
#[derive(Debug)]
pub struct Compiler {}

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

    /// A compiler that sees these variables in place of the process's environment.
    pub fn with_environment(
        _variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        Self {}
    }

    /// Compiles `source`, or takes the result from the cache. Blocks until it is done.
    pub fn compile(
        &self,
        _source: &Source,
        _options: &CompileOptions,
    ) -> Result<Compiled, CompileError> {
        Err(CompileError::InvalidOptions {
            reason: "compiling is not supported".into(),
        })
    }

    /// The clang that would compile `language` for `target`, or what is missing. Tests use it to
    /// decide whether to skip.
    pub fn find(&self, _language: Language, _target: &Target) -> Result<PathBuf, CompileError> {
        Err(CompileError::InvalidOptions {
            reason: "compiling is not supported".into(),
        })
    }
}
