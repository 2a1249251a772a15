//! Why a compilation fails.

use std::io;
use std::path::{Path, PathBuf};

/// Why source could not be turned into a code object.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CompileError {
    /// The program has errors.
    #[error("{name} does not compile:\n{}", .log.trim_end())]
    Build {
        /// The source's file name.
        name: String,
        /// The compiler's diagnostics.
        log: String,
    },
    /// An option is malformed or unknown.
    #[error("invalid build options: {reason}")]
    InvalidOptions {
        /// What is wrong.
        reason: String,
    },
    /// The compiler, the linker, a device library or HIP's headers are not installed.
    #[error("{problem}; {remedy}")]
    MissingTool {
        /// What is missing.
        problem: String,
        /// What to install or set.
        remedy: String,
    },
    /// The source is too large, or the compiler took too much time or memory or printed too much.
    #[error("the build was stopped: {reason}")]
    Limit {
        /// Which limit was passed, and what sets it.
        reason: String,
    },
    /// A file could not be read or written, or a program could not be started.
    #[error("cannot {action} {}: {error}", .path.display())]
    Io {
        /// What was tried.
        action: &'static str,
        /// On which file.
        path: PathBuf,
        /// The system's reason.
        error: io::Error,
    },
}

impl CompileError {
    /// Whether the machine is to blame, and neither the source nor its options.
    pub fn is_environmental(&self) -> bool {
        matches!(
            self,
            Self::MissingTool { .. } | Self::Limit { .. } | Self::Io { .. }
        )
    }

    pub(super) fn options(reason: impl Into<String>) -> Self {
        Self::InvalidOptions {
            reason: reason.into(),
        }
    }

    pub(super) fn missing(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::MissingTool {
            problem: problem.into(),
            remedy: remedy.into(),
        }
    }

    pub(super) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Io {
            action,
            path: path.into(),
            error,
        }
    }
}
