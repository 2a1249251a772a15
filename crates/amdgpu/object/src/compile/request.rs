//! What to compile, and how.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ironwave_wording::decode_source;

use super::CompileError;
use crate::Target;
use crate::limits::MAX_SOURCE_BYTES;

/// A language that kernels are written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Language {
    /// OpenCL C; version 1.2 unless `-cl-std` says otherwise.
    OpenCl,
    /// HIP; C++17 unless `-std` says otherwise. `<hip/hip_runtime.h>` is included by itself.
    Hip,
}

impl Language {
    /// The language that a file's extension stands for.
    pub fn from_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "cl" | "ocl" => Some(Self::OpenCl),
            "hip" | "cu" | "cpp" | "cc" | "cxx" => Some(Self::Hip),
            _ => None,
        }
    }
}

/// A program's text, with the headers that exist only in memory. Each is UTF-16 with a byte-order
/// mark, or in any encoding that extends ASCII.
#[derive(Clone, Debug)]
pub struct Source {
    pub(super) language: Language,
    pub(super) text: Vec<u8>,
    pub(super) name: PathBuf,
    /// Where `#include "..."` looks after the headers in memory; empty for the working directory.
    pub(super) directory: PathBuf,
    pub(super) headers: Vec<(String, Vec<u8>)>,
}

impl Source {
    /// Source held in memory. Its `#include "..."` lines are looked up in the working directory.
    pub fn text(language: Language, text: impl AsRef<[u8]>) -> Self {
        let name = match language {
            Language::OpenCl => "source.cl",
            Language::Hip => "source.hip",
        };
        Self {
            language,
            text: decode_source(text.as_ref()).into(),
            name: name.into(),
            directory: PathBuf::new(),
            headers: Vec::new(),
        }
    }

    /// Reads a file. Its `#include "..."` lines are looked up beside it.
    pub fn file(language: Language, path: impl AsRef<Path>) -> Result<Self, CompileError> {
        let path = path.as_ref();
        let text = read_source(path).map_err(CompileError::io("read", path))?;
        let directory = path.parent().unwrap_or(Path::new("")).into();
        Ok(Self {
            language,
            text: decode_source(&text).into(),
            name: path.into(),
            directory,
            headers: Vec::new(),
        })
    }

    /// Sets the file name that diagnostics, `__FILE__` and debug information give.
    #[must_use]
    pub fn named(mut self, name: impl Into<PathBuf>) -> Self {
        self.name = name.into();
        self
    }

    /// Adds a header that `#include` finds under `name`, a relative path, before any on disk.
    /// Of two headers with one name, the first counts.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, text: impl AsRef<[u8]>) -> Self {
        self.headers
            .push((name.into(), decode_source(text.as_ref()).into()));
        self
    }

    pub(super) fn check_size(&self) -> Result<(), CompileError> {
        let headers = self.headers.iter().map(|(_, text)| text.len());
        if (self.text.len() + headers.sum::<usize>()) as u64 <= MAX_SOURCE_BYTES {
            return Ok(());
        }
        let (name, mib) = (self.name.display(), MAX_SOURCE_BYTES >> 20);
        let reason = format!("{name} has more than {mib} MiB");
        Err(CompileError::Limit { reason })
    }
}

fn read_source(path: &Path) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    File::open(path)?
        .take(MAX_SOURCE_BYTES + 1)
        .read_to_end(&mut text)?;
    if text.len() as u64 > MAX_SOURCE_BYTES {
        return Err(io::Error::other(format!(
            "it has more than {} MiB",
            MAX_SOURCE_BYTES >> 20
        )));
    }
    Ok(text)
}

/// Which rules HIP source and its options follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    /// hipcc's.
    Plain,
    /// hiprtc's options, with the installed headers.
    Rtc,
    /// hiprtc's options, with the header that ROCm builds into it and nothing else.
    RtcBuiltIn,
}

/// The target and the options of one compilation.
#[derive(Clone, Debug)]
pub struct CompileOptions {
    pub(super) target: Target,
    pub(super) code_object_version: Option<u32>,
    pub(super) args: Vec<OsString>,
    /// Stops at bitcode that can refer to other programs.
    pub(super) relocatable: bool,
    pub(super) largest_groups: bool,
    pub(super) dialect: Dialect,
    pub(super) line_tables: bool,
    pub(super) is_instrumented: bool,
}

impl CompileOptions {
    /// Optimised code for `target`.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            code_object_version: None,
            args: Vec::new(),
            relocatable: false,
            largest_groups: false,
            dialect: Dialect::Plain,
            line_tables: false,
            is_instrumented: false,
        }
    }

    /// Adds options. Each is one argument, and is not split at spaces.
    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Lets OpenCL C kernels that declare no work-group size run in groups of up to 1,024
    /// work-items, and not clang's 256. They may then use fewer registers.
    #[must_use]
    pub fn largest_groups(mut self) -> Self {
        self.largest_groups = true;
        self
    }

    /// Records each instruction's line and the source's text, for
    /// [`CodeObject::source_place`](crate::CodeObject::source_place). The optimisation is the same.
    #[must_use]
    pub fn line_tables(mut self) -> Self {
        self.line_tables = true;
        self
    }

    /// Adds the tests whose failures the checks report as [markers](crate::marker), and has the checks
    /// see unassigned variables. The results of a correct program stay the same.
    #[must_use]
    pub fn instrumented(mut self) -> Self {
        self.is_instrumented = true;
        self
    }

    /// Asks for code object version 4, 5 or 6, and not the one that suits the compiler found.
    #[must_use]
    pub fn code_object_version(mut self, version: u32) -> Self {
        self.code_object_version = Some(version);
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_headers_share_one_limit() {
        let mut source = Source::text(Language::OpenCl, "");
        source.text = vec![0; MAX_SOURCE_BYTES as usize];
        assert!(source.check_size().is_ok());
        let error = source.header("a.h", " ").check_size().unwrap_err();
        assert!(
            error
                .to_string()
                .contains("source.cl has more than 256 MiB")
        );
    }
}
