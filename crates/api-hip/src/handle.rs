//! Handles and pointers, and the enumerations that mirror C's.

use std::collections::BTreeMap;
use std::fmt;

use crate::{Error, ErrorCode, Result};

/// Defines an enumeration whose variants are the C constants `<prefix><variant>`, or those named
/// after `as`.
macro_rules! c_enum {
    (@name $prefix:literal $variant:ident) => { concat!($prefix, stringify!($variant)) };
    (@name $prefix:literal $variant:ident $own:literal) => { $own };
    ($(#[$meta:meta])* $name:ident: $prefix:literal {
        $($variant:ident = $value:literal $(as $own:literal)?,)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        #[repr(u32)]
        pub enum $name {
            $(#[doc = concat!("`", c_enum!(@name $prefix $variant $($own)?), "`")] $variant = $value,)*
        }

        impl $name {
            /// Every value, with its name in C.
            #[doc(hidden)]
            pub const ALL: &[(Self, &str)] =
                &[$((Self::$variant, c_enum!(@name $prefix $variant $($own)?))),*];
        }

        impl TryFrom<u32> for $name {
            type Error = crate::Error;

            fn try_from(raw: u32) -> crate::Result<Self> {
                match raw {
                    $($value => Ok(Self::$variant),)*
                    _ => Err(crate::error::invalid(format!("{raw} is no `{}*` value", $prefix))),
                }
            }
        }
    };
}
pub(crate) use c_enum;

pub(crate) trait Handle: Copy + Ord {
    fn new(raw: usize) -> Self;
    /// The error for one that names nothing.
    fn unknown() -> Error;
}

macro_rules! handles {
    ($($(#[$meta:meta])* $name:ident, $noun:literal, $code:ident;)*) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub struct $name(pub(crate) usize);

        impl $name {
            /// The null handle.
            pub const NULL: Self = Self(0);

            /// The handle that C sees as this pointer.
            pub const fn from_raw(raw: usize) -> Self {
                Self(raw)
            }

            /// The pointer that C sees. It points to nothing.
            pub const fn as_raw(self) -> usize {
                self.0
            }
        }

        impl Handle for $name {
            fn new(raw: usize) -> Self {
                Self(raw)
            }

            fn unknown() -> Error {
                let cause = concat!("the ", $noun, " is null, destroyed or of another runtime");
                ErrorCode::$code.because(cause)
            }
        }
    )*};
}

handles! {
    /// `hipCtx_t`
    Ctx, "context", InvalidContext;
    /// `hipArray_t`
    Array, "array", ContextIsDestroyed;
    /// `hipStream_t`. The null handle is the current device's null stream.
    Stream, "stream", ContextIsDestroyed;
    /// `hipEvent_t`
    Event, "event", InvalidHandle;
    /// `hipModule_t`
    Module, "module", InvalidHandle;
    /// `hipFunction_t`
    Function, "function", InvalidHandle;
    /// `hipMemPool_t`
    MemPool, "memory pool", InvalidValue;
    /// `hipGraph_t`
    Graph, "graph", InvalidValue;
    /// `hipGraphNode_t`
    GraphNode, "graph node", InvalidValue;
    /// `hipGraphExec_t`
    GraphExec, "executable graph", InvalidValue;
    /// `hipUserObject_t`
    UserObject, "user object", InvalidValue;
    /// `hipMemGenericAllocationHandle_t`
    AllocationHandle, "allocation handle", InvalidValue;
    /// `hipExecutionCtx_t`
    ExecutionCtx, "execution context", InvalidValue;
}

impl Stream {
    /// `hipStreamLegacy`: the null stream, where a null handle would mean the thread's own.
    pub const LEGACY: Self = Self(1);
    /// `hipStreamPerThread`: the calling thread's own blocking stream on the current device.
    pub const PER_THREAD: Self = Self(2);
}

/// Hands out handles. None is used twice, so a stale one stays stale.
pub(crate) struct Mint(usize);

impl Mint {
    /// `salt` sets the handles of one runtime apart from those of another.
    pub fn new(salt: usize) -> Self {
        Self((salt | 1) << (usize::BITS * 5 / 8))
    }

    pub fn next<H: Handle>(&mut self) -> H {
        self.0 += 16;
        H::new(self.0)
    }
}

/// The live objects of one kind, oldest first.
pub(crate) struct Table<H, V>(pub BTreeMap<H, V>);

impl<H, V> Default for Table<H, V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<H: Handle, V> Table<H, V> {
    pub fn add(&mut self, mint: &mut Mint, value: V) -> H {
        let handle = mint.next();
        self.0.insert(handle, value);
        handle
    }

    pub fn get(&self, handle: H) -> Result<&V> {
        self.0.get(&handle).ok_or_else(H::unknown)
    }

    pub fn get_mut(&mut self, handle: H) -> Result<&mut V> {
        self.0.get_mut(&handle).ok_or_else(H::unknown)
    }

    pub fn remove(&mut self, handle: H) -> Result<V> {
        self.0.remove(&handle).ok_or_else(H::unknown)
    }
}

/// An address in the space that the host and the devices share: `hipDeviceptr_t`, or `void*`.
///
/// It can be a kernel's argument, or a field of one.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct DevicePtr(pub u64);

// SAFETY: it is a transparent wrapper of an integer.
unsafe impl bytemuck::Zeroable for DevicePtr {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for DevicePtr {}

impl DevicePtr {
    /// The null pointer.
    pub const NULL: Self = Self(0);

    /// Whether it is null.
    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    /// The address `bytes` further on.
    #[must_use]
    pub fn byte_add(self, bytes: usize) -> Self {
        Self(self.0.saturating_add(bytes as u64))
    }

    /// The host's pointer, which is usable for pinned, registered and managed memory.
    pub fn as_ptr<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0 as usize)
    }
}

impl<T> From<*const T> for DevicePtr {
    fn from(pointer: *const T) -> Self {
        Self(pointer.expose_provenance() as u64)
    }
}

impl<T> From<*mut T> for DevicePtr {
    fn from(pointer: *mut T) -> Self {
        Self(pointer.expose_provenance() as u64)
    }
}

impl fmt::Debug for DevicePtr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}
