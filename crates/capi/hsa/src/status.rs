//! `hsa_status_t`, and the status of each of core's errors.

use std::ffi::CStr;

use ironwave::{Error, FaultKind};

use crate::entry::say;

/// A status. Callbacks return ones of their own, so any number is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct Status(pub u32);

pub(crate) type Result<T = (), E = Status> = std::result::Result<T, E>;

macro_rules! statuses {
    ($($name:ident $code:literal $text:literal)*) => {
        #[allow(dead_code, reason = "a program may ask for the text of any")]
        impl Status {
            $(pub const $name: Self = Self($code);)*

            pub fn text(self) -> Option<&'static CStr> {
                let text = match self.0 {
                    0 => "HSA_STATUS_SUCCESS: the call succeeded\0",
                    1 => "HSA_STATUS_INFO_BREAK: a callback ended the iteration\0",
                    0x1000 => "HSA_STATUS_ERROR: the call failed\0",
                    $($code => concat!("HSA_STATUS_ERROR_", stringify!($name), ": ", $text, "\0"),)*
                    _ => return None,
                };
                CStr::from_bytes_with_nul(text.as_bytes()).ok()
            }
        }
    };
}

statuses! {
    INVALID_MEMORY_POOL 40 "there is no such memory pool"
    MEMORY_APERTURE_VIOLATION 41 "a kernel used an address beyond the largest"
    ILLEGAL_INSTRUCTION 42 "a kernel reached an instruction that cannot run"
    MEMORY_FAULT 43 "a kernel used memory that it has no access to"
    OUT_OF_REGISTERS 45 "a kernel needs more registers than there are"
    RESOURCE_BUSY 46 "the resource is in use"
    NOT_SUPPORTED 47 "the runtime does not have this"
    INVALID_ARGUMENT 0x1001 "an argument is not one that the function takes"
    INVALID_QUEUE_CREATION 0x1002 "the agent has no queues of this kind"
    INVALID_ALLOCATION 0x1003 "the memory cannot be allocated there, or was not"
    INVALID_AGENT 0x1004 "there is no such agent"
    INVALID_REGION 0x1005 "there is no such region"
    INVALID_SIGNAL 0x1006 "there is no such signal"
    INVALID_QUEUE 0x1007 "there is no such queue"
    OUT_OF_RESOURCES 0x1008 "memory or another resource has run out"
    INVALID_PACKET_FORMAT 0x1009 "a packet is malformed"
    RESOURCE_FREE 0x100A "the resource cannot be released"
    NOT_INITIALIZED 0x100B "hsa_init has not been called"
    REFCOUNT_OVERFLOW 0x100C "hsa_init has been called too often"
    INCOMPATIBLE_ARGUMENTS 0x100D "the arguments do not suit each other"
    INVALID_INDEX 0x100E "the index is out of range"
    INVALID_ISA 0x100F "there is no such instruction set"
    INVALID_CODE_OBJECT 0x1010 "the code object cannot be used"
    INVALID_EXECUTABLE 0x1011 "there is no such executable, or it is not frozen"
    FROZEN_EXECUTABLE 0x1012 "the executable is frozen"
    INVALID_SYMBOL_NAME 0x1013 "no symbol has this name"
    VARIABLE_ALREADY_DEFINED 0x1014 "the variable has a definition"
    VARIABLE_UNDEFINED 0x1015 "a variable has no definition"
    EXCEPTION 0x1016 "a kernel trapped, or cannot end"
    INVALID_ISA_NAME 0x1017 "no instruction set has this name"
    INVALID_CODE_SYMBOL 0x1018 "there is no such symbol of a code object"
    INVALID_EXECUTABLE_SYMBOL 0x1019 "there is no such symbol of an executable"
    INVALID_FILE 0x1020 "the file cannot be read"
    INVALID_CODE_OBJECT_READER 0x1021 "there is no such reader"
    INVALID_CACHE 0x1022 "there is no such cache"
    INVALID_WAVEFRONT 0x1023 "there is no such wavefront"
    INVALID_SIGNAL_GROUP 0x1024 "there is no such group of signals"
    INVALID_RUNTIME_STATE 0x1025 "the runtime is not in a state for this"
    FATAL 0x1026 "the queue cannot go on"
    IMAGE_FORMAT_UNSUPPORTED 0x3000 "the agent has no images of this format"
    IMAGE_SIZE_UNSUPPORTED 0x3001 "the agent has no images of this size"
    IMAGE_PITCH_UNSUPPORTED 0x3002 "the agent has no images with this pitch"
    SAMPLER_DESCRIPTOR_UNSUPPORTED 0x3003 "the agent has no such sampler"
}

impl Status {
    pub const SUCCESS: Self = Self(0);
    pub const ERROR: Self = Self(0x1000);

    /// A callback's answer, as what ends an iteration or not.
    pub fn into_result(self) -> Result {
        ensure(self == Self::SUCCESS, self)
    }

    /// The same status, once the user has been told what it does not say.
    pub fn because(self, reason: impl std::fmt::Display) -> Self {
        say(reason);
        self
    }

    pub fn of(error: &Error) -> Self {
        match error {
            Error::Kernel {
                kind: FaultKind::Memory,
                ..
            } => Self::MEMORY_FAULT,
            Error::Kernel {
                kind: FaultKind::Instruction,
                ..
            } => Self::ILLEGAL_INSTRUCTION,
            Error::Kernel { .. } => Self::EXCEPTION,
            Error::OutOfMemory { .. } | Error::Limit { .. } => Self::OUT_OF_RESOURCES,
            Error::Invalid {
                what: "image format",
                ..
            } => Self::IMAGE_FORMAT_UNSUPPORTED,
            Error::Invalid {
                what: "image size", ..
            } => Self::IMAGE_SIZE_UNSUPPORTED,
            Error::Pitch(_) => Self::IMAGE_PITCH_UNSUPPORTED,
            Error::Invalid { .. } => Self::INVALID_ARGUMENT,
            Error::Launch { .. } => Self::INCOMPATIBLE_ARGUMENTS,
            Error::Binary(_) => Self::INVALID_CODE_OBJECT,
            _ => Self::ERROR,
        }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match Self::of(&error) {
            status @ (Self::ERROR | Self::INVALID_CODE_OBJECT) => status.because(error),
            status => status,
        }
    }
}

pub(crate) fn ensure(holds: bool, otherwise: Status) -> Result {
    holds.then_some(()).ok_or(otherwise)
}

/// Refuses an argument, unless something holds of it.
pub(crate) fn require(holds: bool) -> Result {
    ensure(holds, Status::INVALID_ARGUMENT)
}
