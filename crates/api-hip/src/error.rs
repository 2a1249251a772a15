//! HIP's error codes, and the reason that goes with each.

use std::borrow::Cow;
use std::ffi::CStr;
use std::fmt;

use ironwave_core::{self as core, FaultKind};

/// The result of a HIP call.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a HIP call failed: HIP's code, and the reason in words.
///
/// # Examples
/// ```
/// use ironwave::hip::{ErrorCode, Hip};
///
/// let hip = Hip::new(&ironwave::open()?)?;
/// let error = hip.set_device(99).unwrap_err();
/// assert_eq!(error.code(), ErrorCode::InvalidDevice);
/// assert!(error.to_string().starts_with("hipErrorInvalidDevice: "));
/// # Ok::<(), ironwave::hip::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    code: ErrorCode,
    reason: Cow<'static, str>,
    is_as_on_hardware: bool,
}

impl Error {
    /// What the C call returns.
    pub fn code(&self) -> ErrorCode {
        self.code
    }

    /// What went wrong.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// `hipErrorNotSupported` for a call that AMD's runtime refuses too.
    #[doc(hidden)]
    pub fn as_on_hardware(reason: &'static str) -> Self {
        Self {
            is_as_on_hardware: true,
            ..ErrorCode::NotSupported.because(reason)
        }
    }

    /// Whether the call failed only because Ironwave or its backend lacks something.
    #[doc(hidden)]
    pub fn is_unimplemented(&self) -> bool {
        self.code == ErrorCode::NotSupported && !self.is_as_on_hardware
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "hipError{:?}: {}", self.code, self.reason)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl From<core::Error> for Error {
    fn from(error: core::Error) -> Self {
        use core::Error as Core;
        let code = match &error {
            Core::Unavailable { .. } => ErrorCode::NoDevice,
            Core::Unsupported(_) | Core::NoCompiler(_) => ErrorCode::NotSupported,
            Core::Pitch(_)
            | Core::Invalid { .. }
            | Core::ArgumentCount { .. }
            | Core::Argument { .. } => ErrorCode::InvalidValue,
            Core::OutOfMemory { .. } => ErrorCode::OutOfMemory,
            Core::File { .. } => ErrorCode::FileNotFound,
            Core::Build { .. } => ErrorCode::InvalidSource,
            Core::WrongTarget(_) => ErrorCode::NoBinaryForGpu,
            Core::Binary(_) => ErrorCode::InvalidImage,
            Core::NotFound { .. } => ErrorCode::NotFound,
            Core::Launch { .. } => ErrorCode::InvalidConfiguration,
            Core::Kernel { kind, .. } => match kind {
                FaultKind::Memory => ErrorCode::IllegalAddress,
                FaultKind::Trap => ErrorCode::Assert,
                FaultKind::Endless => ErrorCode::LaunchTimeOut,
                _ => ErrorCode::LaunchFailure,
            },
            Core::Panic(_) | Core::DeviceLost(_) => ErrorCode::LaunchFailure,
            Core::Deadlock(_) => ErrorCode::IllegalState,
            Core::Timeout(_) => ErrorCode::NotReady,
            _ => ErrorCode::Unknown,
        };
        code.because(error.to_string())
    }
}

/// `hipErrorInvalidValue`.
pub(crate) fn invalid(reason: impl Into<Cow<'static, str>>) -> Error {
    ErrorCode::InvalidValue.because(reason)
}

/// `hipErrorInvalidValue` unless `condition` holds.
pub(crate) fn require(condition: bool, otherwise: &'static str) -> Result {
    ErrorCode::InvalidValue.unless(condition, otherwise)
}

impl ErrorCode {
    /// An error with this code.
    pub fn because(self, reason: impl Into<Cow<'static, str>>) -> Error {
        Error {
            code: self,
            reason: reason.into(),
            is_as_on_hardware: false,
        }
    }

    /// An error with this code, unless `condition` holds.
    #[doc(hidden)]
    pub fn unless(self, condition: bool, reason: &'static str) -> Result {
        condition.then_some(()).ok_or_else(|| self.because(reason))
    }
}

const fn terminated(text: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(text) => text,
        Err(_) => c"",
    }
}

macro_rules! codes {
    ($($name:ident = $value:literal, $text:literal;)*) => {
        /// `hipError_t`, but for `hipSuccess`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[repr(i32)]
        pub enum ErrorCode {
            $(#[doc = concat!("`hipError", stringify!($name), "`")] $name = $value,)*
        }

        impl ErrorCode {
            /// Every code.
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The code that has this number in C.
            pub fn from_raw(raw: i32) -> Option<Self> {
                Self::ALL.iter().copied().find(|code| *code as i32 == raw)
            }

            /// `hipGetErrorName`
            pub fn name(self) -> &'static CStr {
                terminated(match self {
                    $(Self::$name => concat!("hipError", stringify!($name), "\0"),)*
                })
            }

            /// `hipGetErrorString`
            pub fn description(self) -> &'static CStr {
                terminated(match self {
                    $(Self::$name => concat!($text, "\0"),)*
                })
            }
        }
    };
}

codes! {
    InvalidValue = 1, "invalid argument";
    OutOfMemory = 2, "out of memory";
    NotInitialized = 3, "initialization error";
    Deinitialized = 4, "driver shutting down";
    ProfilerDisabled = 5, "profiler disabled";
    ProfilerNotInitialized = 6, "profiler is not initialized";
    ProfilerAlreadyStarted = 7, "profiler already started";
    ProfilerAlreadyStopped = 8, "profiler already stopped";
    InvalidConfiguration = 9, "invalid configuration argument";
    InvalidPitchValue = 12, "invalid pitch argument";
    InvalidSymbol = 13, "invalid device symbol";
    InvalidDevicePointer = 17, "invalid device pointer";
    InvalidMemcpyDirection = 21, "invalid copy direction for memcpy";
    InsufficientDriver = 35, "driver version is insufficient for runtime version";
    MissingConfiguration = 52, "__global__ function call is not configured";
    PriorLaunchFailure = 53, "unspecified launch failure in prior launch";
    InvalidDeviceFunction = 98, "invalid device function";
    NoDevice = 100, "no ROCm-capable device is detected";
    InvalidDevice = 101, "invalid device ordinal";
    InvalidImage = 200, "device kernel image is invalid";
    InvalidContext = 201, "invalid device context";
    ContextAlreadyCurrent = 202, "context is already current context";
    MapFailed = 205, "mapping of buffer object failed";
    UnmapFailed = 206, "unmapping of buffer object failed";
    ArrayIsMapped = 207, "array is mapped";
    AlreadyMapped = 208, "resource already mapped";
    NoBinaryForGpu = 209, "no kernel image is available for execution on the device";
    AlreadyAcquired = 210, "resource already acquired";
    NotMapped = 211, "resource not mapped";
    NotMappedAsArray = 212, "resource not mapped as array";
    NotMappedAsPointer = 213, "resource not mapped as pointer";
    ECCNotCorrectable = 214, "uncorrectable ECC error encountered";
    UnsupportedLimit = 215, "limit is not supported on this architecture";
    ContextAlreadyInUse = 216, "exclusive-thread device already in use by a different thread";
    PeerAccessUnsupported = 217, "peer access is not supported between these two devices";
    InvalidKernelFile = 218, "invalid kernel file";
    InvalidGraphicsContext = 219, "invalid OpenGL or DirectX context";
    InvalidSource = 300, "device kernel image is invalid";
    FileNotFound = 301, "file not found";
    SharedObjectSymbolNotFound = 302, "shared object symbol not found";
    SharedObjectInitFailed = 303, "shared object initialization failed";
    OperatingSystem = 304, "OS call failed or operation not supported on this OS";
    InvalidHandle = 400, "invalid resource handle";
    IllegalState = 401, "the operation cannot be performed in the present state";
    NotFound = 500, "named symbol not found";
    NotReady = 600, "device not ready";
    IllegalAddress = 700, "an illegal memory access was encountered";
    LaunchOutOfResources = 701, "too many resources requested for launch";
    LaunchTimeOut = 702, "the launch timed out and was terminated";
    PeerAccessAlreadyEnabled = 704, "peer access is already enabled";
    PeerAccessNotEnabled = 705, "peer access has not been enabled";
    SetOnActiveProcess = 708, "cannot set while device is active in this process";
    ContextIsDestroyed = 709, "context is destroyed";
    Assert = 710, "device-side assert triggered";
    HostMemoryAlreadyRegistered = 712, "part or all of the requested memory range is already mapped";
    HostMemoryNotRegistered = 713, "pointer does not correspond to a registered memory region";
    LaunchFailure = 719, "unspecified launch failure";
    CooperativeLaunchTooLarge = 720, "too many blocks in cooperative launch";
    NotSupported = 801, "operation not supported";
    StreamCaptureUnsupported = 900, "operation not permitted when stream is capturing";
    StreamCaptureInvalidated = 901, "operation failed due to a previous error during capture";
    StreamCaptureMerge = 902, "operation would result in a merge of separate capture sequences";
    StreamCaptureUnmatched = 903, "capture was not ended in the same stream as it began";
    StreamCaptureUnjoined = 904, "capturing stream has unjoined work";
    StreamCaptureIsolation = 905, "dependency created on uncaptured work in another stream";
    StreamCaptureImplicit = 906, "the legacy stream would depend on a capturing blocking stream";
    CapturedEvent = 907, "operation not permitted on an event last recorded in a capturing stream";
    StreamCaptureWrongThread = 908, "capture was begun by another thread";
    GraphExecUpdateFailure = 910, "the graph update was not performed";
    InvalidChannelDescriptor = 911, "invalid channel descriptor";
    InvalidTexture = 912, "invalid texture";
    InvalidResourceType = 914, "the resource is of the wrong type";
    InvalidResourceConfiguration = 915, "the resource cannot be divided so";
    StreamDetached = 916, "the stream's context is destroyed";
    Unknown = 999, "unknown error";
    RuntimeMemory = 1052, "runtime memory call returned error";
    RuntimeOther = 1053, "runtime call other than memory returned error";
    InvalidClusterSize = 1054, "invalid cluster size";
}
