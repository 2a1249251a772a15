//! An OpenCL error code with its cause.

use std::fmt;

use ironwave_core as core;
use ironwave_core::gl::Subject;

use crate::consts::*;

/// The result of an OpenCL call.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a call failed: OpenCL's code, and the reason in words.
///
/// Each function names its own codes. Besides those, a real driver's refusal is
/// `CL_OUT_OF_RESOURCES`, and a call that needs a device gives `CL_INVALID_CONTEXT` if all devices
/// of its context are offline.
///
/// # Examples
/// ```
/// use ironwave::cl::Platform;
/// use ironwave::cl::consts::*;
///
/// let error = Platform::new(ironwave::open()?).devices(0).unwrap_err();
/// assert_eq!(error.code(), CL_INVALID_DEVICE_TYPE);
/// assert_eq!(error.to_string(), "CL_INVALID_DEVICE_TYPE: 0x0 is no device type");
/// # Ok::<(), ironwave::cl::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    code: i32,
    reason: String,
}

/// Returns an error with this code and this formatted reason.
macro_rules! bail {
    ($code:expr, $($reason:tt)+) => {
        return Err($crate::Error::new($code, format!($($reason)+)).into())
    };
}

/// Returns an error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $code:expr, $($reason:tt)+) => {
        if !$condition {
            $crate::error::bail!($code, $($reason)+);
        }
    };
}

pub(crate) use {bail, ensure};

impl Error {
    /// An error with one of the specification's codes.
    pub fn new(code: i32, reason: impl Into<String>) -> Self {
        let reason = reason.into();
        Self { code, reason }
    }

    /// The code, such as `CL_INVALID_VALUE`.
    pub fn code(&self) -> i32 {
        self.code
    }

    /// What was wrong.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    pub(crate) fn unknown_query(name: u32) -> Self {
        Self::new(CL_INVALID_VALUE, format!("{name:#x} is not a known query"))
    }

    fn name(&self) -> Option<&'static str> {
        macro_rules! names {
            ($($name:ident)*) => {
                match self.code {
                    $($name => Some(stringify!($name)),)*
                    _ => None,
                }
            };
        }
        names! {
            CL_DEVICE_NOT_FOUND CL_DEVICE_NOT_AVAILABLE CL_COMPILER_NOT_AVAILABLE
            CL_MEM_OBJECT_ALLOCATION_FAILURE CL_OUT_OF_RESOURCES CL_OUT_OF_HOST_MEMORY
            CL_PROFILING_INFO_NOT_AVAILABLE CL_MEM_COPY_OVERLAP CL_BUILD_PROGRAM_FAILURE
            CL_MAP_FAILURE CL_MISALIGNED_SUB_BUFFER_OFFSET
            CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST CL_COMPILE_PROGRAM_FAILURE
            CL_LINKER_NOT_AVAILABLE CL_LINK_PROGRAM_FAILURE CL_KERNEL_ARG_INFO_NOT_AVAILABLE
            CL_INVALID_VALUE CL_INVALID_DEVICE_TYPE CL_INVALID_PLATFORM CL_INVALID_DEVICE
            CL_INVALID_CONTEXT CL_INVALID_QUEUE_PROPERTIES CL_INVALID_COMMAND_QUEUE
            CL_INVALID_HOST_PTR CL_INVALID_MEM_OBJECT CL_INVALID_SAMPLER CL_INVALID_BINARY
            CL_INVALID_BUILD_OPTIONS CL_INVALID_PROGRAM CL_INVALID_PROGRAM_EXECUTABLE
            CL_INVALID_KERNEL_NAME CL_INVALID_KERNEL_DEFINITION CL_INVALID_KERNEL
            CL_INVALID_ARG_INDEX CL_INVALID_ARG_VALUE CL_INVALID_ARG_SIZE CL_INVALID_KERNEL_ARGS
            CL_INVALID_WORK_DIMENSION CL_INVALID_WORK_GROUP_SIZE CL_INVALID_WORK_ITEM_SIZE
            CL_INVALID_GLOBAL_OFFSET CL_INVALID_EVENT_WAIT_LIST CL_INVALID_EVENT
            CL_INVALID_OPERATION CL_INVALID_BUFFER_SIZE CL_INVALID_GLOBAL_WORK_SIZE
            CL_INVALID_PROPERTY CL_INVALID_COMPILER_OPTIONS CL_INVALID_LINKER_OPTIONS
            CL_INVALID_DEVICE_QUEUE CL_INVALID_D3D10_DEVICE_KHR CL_INVALID_D3D11_DEVICE_KHR
            CL_INVALID_DX9_MEDIA_ADAPTER_KHR CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR
            CL_IMAGE_FORMAT_MISMATCH CL_IMAGE_FORMAT_NOT_SUPPORTED CL_INVALID_IMAGE_SIZE
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR CL_INVALID_IMAGE_DESCRIPTOR
            CL_INVALID_GL_OBJECT CL_INVALID_MIP_LEVEL
        }
    }
}

impl From<core::Error> for Error {
    fn from(error: core::Error) -> Self {
        use core::Error as Core;
        let code = match &error {
            Core::Unavailable { .. } => CL_DEVICE_NOT_FOUND,
            Core::Unsupported(_) | Core::Mapped | Core::Deadlock(_) => CL_INVALID_OPERATION,
            Core::Invalid { .. } => CL_INVALID_VALUE,
            Core::Pitch(_) => CL_INVALID_IMAGE_DESCRIPTOR,
            Core::Gl { what, .. } => match what {
                Subject::Context => CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR,
                Subject::MipLevel => CL_INVALID_MIP_LEVEL,
                Subject::Format => CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                _ => CL_INVALID_GL_OBJECT,
            },
            Core::OutOfMemory { .. } => CL_MEM_OBJECT_ALLOCATION_FAILURE,
            Core::NoCompiler(_) => CL_COMPILER_NOT_AVAILABLE,
            Core::Build { .. } => CL_BUILD_PROGRAM_FAILURE,
            Core::Binary(_) | Core::WrongTarget(_) => CL_INVALID_BINARY,
            Core::NotFound { .. } => CL_INVALID_KERNEL_NAME,
            Core::ArgumentCount { .. } | Core::Argument { .. } => CL_INVALID_KERNEL_ARGS,
            Core::UserEvent(_) => CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
            _ => CL_OUT_OF_RESOURCES,
        };
        Self::new(code, error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => write!(f, "{name}: {}", self.reason),
            None => write!(f, "error {}: {}", self.code, self.reason),
        }
    }
}

// `unwrap` prints with `Debug`, and a compiler's log must stay readable there.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
