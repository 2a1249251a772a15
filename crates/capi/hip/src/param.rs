//! The types of the exported functions' parameters. Only a C caller makes these.

use std::ffi::{CStr, c_char};
use std::fmt;

use ironwave_api_hip::{
    AllocationHandle, Ctx, DevicePtr, Dim3, Error, ErrorCode, Event, ExecutionCtx, Extent,
    Function, Graph, GraphExec, GraphNode, Location, MemPool, Module, PitchedPtr, Result, Stream,
    UserObject,
};
use ironwave_capi_common::{is_mapped, may_hold};

use crate::entry::default_stream;

pub(crate) fn invalid(cause: &'static str) -> Error {
    ErrorCode::InvalidValue.because(cause)
}

pub(crate) fn require(condition: bool, otherwise: &'static str) -> Result {
    ErrorCode::InvalidValue.unless(condition, otherwise)
}

/// A number as C's `int`, or the largest one.
pub(crate) fn int(number: usize) -> i32 {
    i32::try_from(number).unwrap_or(i32::MAX)
}

/// The flags that `raw` stands for, if all its bits are known.
pub(crate) fn flags<F: bitflags::Flags<Bits = u32>>(raw: u32) -> Result<F> {
    F::from_bits(raw).ok_or_else(|| invalid("a flag is unknown"))
}

/// A parameter. Each is checked before a function's body runs.
pub(crate) trait Param: fmt::Debug {
    fn is_missing(&self) -> bool {
        false
    }
}

macro_rules! plain {
    ($($type:ty),*) => { $(impl Param for $type {})* };
}

plain!(
    u8, u16, i32, u32, u64, usize, f32, DevicePtr, Dim3, Extent, PitchedPtr, Dev, CStream
);
plain!(
    AllocationHandle,
    ExecutionCtx,
    UserObject,
    Ctx,
    Event,
    Function,
    Graph,
    GraphExec,
    GraphNode,
    MemPool,
    Module
);
impl<F: fmt::Debug> Param for Option<F> {}

/// A device's ordinal.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(crate) struct Dev(i32);

impl Dev {
    pub fn new(ordinal: usize) -> Self {
        Self(int(ordinal))
    }

    /// A negative ordinal is as absent as a large one.
    pub fn get(self) -> usize {
        usize::try_from(self.0).unwrap_or(usize::MAX)
    }

    pub fn location(self) -> Location {
        match self.0 {
            -1 => Location::Cpu,
            _ => Location::Device(self.get()),
        }
    }
}

/// `hipStream_t`, in which null means the default stream of the function that was called.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(crate) struct CStream(pub Stream);

impl CStream {
    pub fn get(self) -> Stream {
        match self.0 {
            Stream::NULL => default_stream(),
            stream => stream,
        }
    }
}

/// A pointer to one or more `T`, which may be null unless `REQUIRED`.
#[repr(transparent)]
pub(crate) struct Pointer<T, const REQUIRED: bool>(*mut T);

/// A pointer that the function reads through.
pub(crate) type In<T> = Pointer<T, true>;
/// A pointer that the function writes through.
pub(crate) type Out<T> = Pointer<T, true>;
/// A pointer that may be null.
pub(crate) type Opt<T> = Pointer<T, false>;

impl<T, const REQUIRED: bool> Param for Pointer<T, REQUIRED> {
    fn is_missing(&self) -> bool {
        REQUIRED && self.is_null()
    }
}

impl<T, const REQUIRED: bool> Pointer<T, REQUIRED> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn address(self) -> DevicePtr {
        self.0.into()
    }

    pub fn raw(self) -> *mut T {
        self.0
    }

    /// The same pointer, where another argument says what it points to.
    pub fn cast<U>(self) -> Pointer<U, REQUIRED> {
        Pointer(self.0.cast())
    }

    /// The element at `index` of an array that another argument gives the length of.
    pub fn at(self, index: usize) -> Self {
        match self.is_null() {
            true => self,
            false => Self(self.0.wrapping_add(index)),
        }
    }

    pub fn get(self) -> Result<T> {
        require(!self.is_null(), "a pointer is null")?;
        // SAFETY: the C caller's pointer is valid, since it is not null.
        Ok(unsafe { self.0.read_unaligned() })
    }

    /// Writes a result. Through an optional pointer that is null, it writes nothing.
    pub fn set(self, value: T) -> Result {
        if !self.is_null() {
            // SAFETY: the C caller's pointer is valid, since it is not null.
            unsafe { self.0.write_unaligned(value) };
        }
        Ok(())
    }

    /// Refuses a `count` of elements that cannot be true.
    pub fn check_count(self, count: usize) -> Result {
        require(may_hold(self.0, count), "a list cannot be that long")
    }

    pub fn list(self, count: usize) -> Result<Vec<T>> {
        self.check_count(count)?;
        (0..count).map(|index| self.at(index).get()).collect()
    }

    pub fn set_all(self, values: impl IntoIterator<Item = T>) -> Result {
        let mut values = values.into_iter().enumerate();
        values.try_for_each(|(index, value)| self.at(index).set(value))
    }
}

impl<T> From<DevicePtr> for Opt<T> {
    fn from(address: DevicePtr) -> Self {
        Self(address.as_ptr())
    }
}

impl<T> Opt<T> {
    pub fn null() -> Self {
        Self(std::ptr::null_mut())
    }

    pub fn required(self) -> Option<In<T>> {
        (!self.is_null()).then_some(Pointer(self.0))
    }

    /// A pointer for C to use for as long as `target` stays.
    pub fn to(target: &mut [T]) -> Self {
        Self(target.as_mut_ptr())
    }
}

impl<const REQUIRED: bool> Pointer<u8, REQUIRED> {
    pub fn is_mapped(self, len: usize) -> bool {
        is_mapped(self.0.addr(), len)
    }

    /// `len` bytes that the caller leaves alone until the function returns.
    pub fn bytes<'call>(self, len: usize) -> Result<&'call [u8]> {
        require(!self.is_null(), "a pointer is null")?;
        self.check_count(len)?;
        // SAFETY: the C caller's pointer is valid for what the function is defined to read.
        Ok(unsafe { std::slice::from_raw_parts(self.0, len) })
    }
}

impl<const REQUIRED: bool> Pointer<c_char, REQUIRED> {
    pub fn c_str<'call>(self) -> Result<&'call CStr> {
        require(!self.is_null(), "a string is null")?;
        // SAFETY: the C caller's string is valid, since it is not null.
        Ok(unsafe { CStr::from_ptr(self.0) })
    }

    pub fn text(self) -> Result<String> {
        Ok(self.c_str()?.to_string_lossy().into_owned())
    }

    /// Writes as much of `text` as fits `room` bytes with a terminator.
    pub fn set_text(self, text: &str, room: i32) -> Result {
        require(room > 0, "the buffer has no room")?;
        let bytes = text.bytes().take(room as usize - 1).chain([0]);
        self.cast().set_all(bytes)
    }
}

impl<T, const REQUIRED: bool> Clone for Pointer<T, REQUIRED> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const REQUIRED: bool> Copy for Pointer<T, REQUIRED> {}

impl<T, const REQUIRED: bool> fmt::Debug for Pointer<T, REQUIRED> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A `const char*` result.
#[repr(transparent)]
pub(crate) struct Text(*const c_char);

impl From<&'static CStr> for Text {
    fn from(text: &'static CStr) -> Self {
        Self(text.as_ptr())
    }
}

impl Default for Text {
    fn default() -> Self {
        c"".into()
    }
}
