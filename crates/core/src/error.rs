//! The errors that every call can return.

use std::fmt;
use std::time::Duration;

/// The result of an Ironwave call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call or a command failed.
///
/// A command that fails because an earlier one did carries the earlier one's error unchanged.
///
/// Each function lists the errors of its own. Besides those, any call that reaches a real driver
/// can give [`Error::Driver`] or [`Error::OutOfMemory`], and any use of a lost device can give
/// [`Error::DeviceLost`].
///
/// # Examples
/// ```
/// use ironwave::Error;
///
/// let queue = ironwave::open()?.queue()?;
/// let error = queue.buffer::<u8>(1 << 50).unwrap_err();
/// assert_eq!(error, Error::OutOfMemory { requested: 1 << 50 });
///
/// let error = queue.zeros::<u8>(4)?.slice(2..9).unwrap_err();
/// assert_eq!(error.to_string(), "invalid range: 2..9 is not within 4 elements");
/// # Ok::<(), ironwave::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The backend cannot be used: it is not built in, or has no driver or no device.
    #[error("the {backend} backend is not available: {reason}")]
    Unavailable {
        /// The backend's name.
        backend: String,
        /// What is missing, and what to install.
        reason: String,
    },
    /// The backend or the device cannot do this.
    #[error("not supported: {0}")]
    Unsupported(String),
    /// A value that the caller passed is wrong.
    #[error("invalid {what}: {reason}")]
    Invalid {
        /// The value, as a noun.
        what: &'static str,
        /// What is wrong with it.
        reason: String,
    },
    /// The rows or the slices of an image cannot lie that far apart.
    #[error("invalid pitch: {0}")]
    Pitch(String),
    /// An OpenGL context, buffer or texture cannot be shared.
    #[error("invalid {what}: {reason}")]
    Gl {
        /// What it is.
        what: crate::gl::Subject,
        /// What is wrong with it.
        reason: String,
    },
    /// An allocation does not fit.
    #[error("out of memory: cannot allocate {requested} bytes")]
    OutOfMemory {
        /// The size asked for, in bytes.
        requested: usize,
    },
    /// There are as many objects of a kind as the device allows.
    #[error("there can be only {limit} {what}")]
    Limit {
        /// The objects, as a plural noun.
        what: &'static str,
        /// How many there can be.
        limit: usize,
    },
    /// The buffer's memory is mapped on the host.
    #[error("the buffer is mapped on the host: drop its `Mapped` first")]
    Mapped,
    /// A file cannot be read.
    #[error("cannot read {path}: {reason}")]
    File {
        /// The file's path.
        path: String,
        /// The system's reason.
        reason: String,
    },
    /// No compiler for this source is installed. The text says what to install.
    #[error("{0}")]
    NoCompiler(String),
    /// The compiler rejected the source or its options.
    #[error("the program did not build:\n{log}")]
    Build {
        /// The compiler's diagnostics.
        log: String,
    },
    /// A program binary is sound, but has no code for the device.
    #[error("cannot load the program binary: {0}")]
    WrongTarget(String),
    /// A program binary is corrupt, or is of a kind that the backend does not load.
    #[error("cannot load the program binary: {0}")]
    Binary(String),
    /// The program has no kernel or variable of this name.
    #[error("the program has no {what} named `{name}`{}", Known(known))]
    NotFound {
        /// `"kernel"` or `"variable"`.
        what: &'static str,
        /// The name asked for.
        name: String,
        /// The names that it does have, where the backend can list them.
        known: Vec<String>,
    },
    /// A launch has too few or too many arguments.
    #[error("kernel `{kernel}({signature})` takes {expected} arguments, but {given} were given")]
    ArgumentCount {
        /// The kernel's name.
        kernel: String,
        /// Its parameters, as source text.
        signature: String,
        /// The number of parameters.
        expected: usize,
        /// The number of arguments.
        given: usize,
    },
    /// An argument does not match its parameter.
    #[error("argument {index} (`{name}`) of kernel `{kernel}`: {reason}")]
    Argument {
        /// The kernel's name.
        kernel: String,
        /// The argument's position, from 0.
        index: usize,
        /// The parameter's name, or `arg<index>` where the program records none.
        name: String,
        /// What was expected and what was given.
        reason: String,
    },
    /// The grid or the local memory of a launch is not possible.
    #[error("cannot launch kernel `{kernel}`: {reason}")]
    Launch {
        /// The kernel's name.
        kernel: String,
        /// The limit that it breaks.
        reason: String,
    },
    /// A kernel went wrong while it ran.
    #[error("kernel `{kernel}` {kind}: {detail}")]
    Kernel {
        /// The kernel's name.
        kernel: String,
        /// The kind of fault.
        kind: FaultKind,
        /// Where it happened, and to what.
        detail: String,
    },
    /// A write to a bus address reached no buffer.
    #[error("bus fault: {0}")]
    BusFault(String),
    /// A host function, or a job on a background thread, panicked. The text is its message.
    #[error("a host function or a background job panicked: {0}")]
    Panic(String),
    /// A user event was failed, or dropped before it was set.
    #[error("a user event failed: {0}")]
    UserEvent(String),
    /// The wait could never end.
    #[error("deadlock: {0}")]
    Deadlock(String),
    /// The wait ran out of time. The work goes on.
    #[error("the work did not finish within {0:?}")]
    Timeout(Duration),
    /// The device stopped working, as real devices do after a kernel faults.
    #[error("the device failed: {0}")]
    DeviceLost(String),
    /// The driver refused a call.
    #[error("{call} failed with {name} ({code})")]
    Driver {
        /// The driver's function.
        call: &'static str,
        /// The driver's error code.
        code: i32,
        /// The code's name.
        name: String,
    },
}

impl Error {
    /// An [`Error::Invalid`].
    pub fn invalid(what: &'static str, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self::Invalid { what, reason }
    }
}

// `main` and `unwrap` print with `Debug`, and a compiler's log must stay readable there.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// How a running kernel went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// It touched memory that it was not given.
    Memory,
    /// It executed a trap, as a failed assertion does.
    Trap,
    /// It reached an instruction that is illegal or not supported.
    Instruction,
    /// It passed the step limit, or can be shown never to end.
    Endless,
    /// It is a Rust closure, and panicked.
    Panic,
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Memory => "made an invalid memory access",
            Self::Trap => "trapped",
            Self::Instruction => "reached an instruction that cannot run",
            Self::Endless => "does not end",
            Self::Panic => "panicked",
        })
    }
}

struct Known<'a>(&'a [String]);

impl fmt::Display for Known<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 12;
        if self.0.is_empty() {
            return Ok(());
        }
        let shown = &self.0[..self.0.len().min(SHOWN)];
        write!(f, "; it has `{}`", shown.join("`, `"))?;
        match self.0.len() - shown.len() {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
