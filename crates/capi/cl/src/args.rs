//! Reading C's parameters, and writing its results.
//!
//! # Safety
//! For every function here, a pointer that is not null must be valid for what its count or its
//! terminator says.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::CStr;
use std::ptr::NonNull;

use ironwave::bytemuck::cast_slice;
use ironwave_capi_common::may_hold;

use crate::handle::Kind;
use crate::prelude::*;

pub(crate) fn invalid<T>(reason: &str) -> Result<T> {
    Err(Error::new(CL_INVALID_VALUE, reason))
}

/// A pointer that only the program's own callback looks at.
#[derive(Clone, Copy)]
pub(crate) struct UserData(usize);

impl UserData {
    pub(crate) fn new(pointer: *mut c_void) -> Self {
        Self(pointer.expose_provenance())
    }

    pub(crate) fn get(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

/// Checks that user data comes with a callback.
pub(crate) fn check_callback<F>(callback: &Option<F>, data: *mut c_void) -> Result<()> {
    match callback.is_none() && !data.is_null() {
        true => invalid("there is user data, but no callback"),
        false => Ok(()),
    }
}

pub(crate) fn required<F>(callback: Option<F>) -> Result<F> {
    callback.map_or_else(|| invalid("the callback is null"), Ok)
}

/// Writes through an optional out pointer.
pub(crate) unsafe fn put<T>(out: *mut T, value: T) {
    if !out.is_null() {
        // SAFETY: the caller's promise.
        unsafe { out.write_unaligned(value) };
    }
}

pub(crate) fn pointer(start: *const c_void) -> Result<NonNull<u8>> {
    NonNull::new(start.cast_mut().cast()).map_or_else(|| invalid("a pointer is null"), Ok)
}

/// A list that is empty exactly when it is null.
pub(crate) unsafe fn list<'a, T>(count: impl TryInto<usize>, start: *const T) -> Result<&'a [T]> {
    let fits = |count: &usize| may_hold(start, *count);
    match (count.try_into().ok().filter(fits), start.is_null()) {
        (Some(0), true) => Ok(&[]),
        (Some(count @ 1..), false) if start.is_aligned() => {
            // SAFETY: the caller's promise.
            Ok(unsafe { std::slice::from_raw_parts(start, count) })
        }
        _ => invalid("a list and its length do not agree"),
    }
}

pub(crate) unsafe fn objects<T: Kind>(count: u32, start: *const Handle) -> Result<Vec<Arc<T>>> {
    // SAFETY: the caller's promise.
    unsafe { list(count, start) }?
        .iter()
        .map(|&handle| get(handle))
        .collect()
}

pub(crate) fn borrowed<T>(objects: &[Arc<T>]) -> Vec<&T> {
    objects.iter().map(|object| &**object).collect()
}

/// Names and values up to a zero name, or `None` for a null list.
pub(crate) unsafe fn properties<T: Copy + Default + PartialEq>(
    start: *const T,
) -> Option<Vec<(T, T)>> {
    // SAFETY: the caller's promise, and nothing past the terminator is read.
    let word = |index: usize| unsafe { start.add(index).read_unaligned() };
    let names = (0..)
        .step_by(2)
        .take_while(|&index| word(index) != T::default());
    (!start.is_null()).then(|| names.map(|index| (word(index), word(index + 1))).collect())
}

/// A string, or `None` for null.
pub(crate) unsafe fn text<'a>(start: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: the caller's promise.
    (!start.is_null()).then(|| unsafe { CStr::from_ptr(start) }.to_string_lossy())
}

/// Gives a query's answer to the caller, who has room for `size` bytes at `out`.
pub(crate) unsafe fn answer(
    info: Info,
    size: usize,
    out: *mut c_void,
    needed: *mut usize,
) -> Result<()> {
    let handle = |object: Arc<dyn Object>| expose(object).addr().to_ne_bytes();
    let name_version = |(name, version): (String, u32)| {
        let mut entry = [&version.to_ne_bytes(), name.as_bytes()].concat();
        entry.resize(4 + CL_NAME_VERSION_MAX_NAME_SIZE, 0);
        entry
    };
    let bytes: Vec<u8> = match info {
        Info::Int(value) => value.to_ne_bytes().into(),
        Info::Uint(value) => value.to_ne_bytes().into(),
        Info::Ulong(value) => value.to_ne_bytes().into(),
        Info::Size(value) => value.to_ne_bytes().into(),
        Info::Sizes(values) => cast_slice(&values).into(),
        Info::Properties(values) => cast_slice(&values).into(),
        Info::Text(text) => [&text[..], b"\0"].concat(),
        Info::Versions(names) => names.into_iter().flat_map(name_version).collect(),
        Info::Format(order, channel) => cast_slice(&[order, channel]).into(),
        // The type is PCI Express, and the last three bytes are the address.
        Info::PciBus(bus) => [&1_u32.to_ne_bytes()[..], &[0; 17], &[bus, 0, 0]].concat(),
        Info::Object(object) => object.map(handle).unwrap_or_default().into(),
        Info::Objects(objects) => objects.into_iter().flat_map(handle).collect(),
        _ => return invalid("the answer has no form in C"),
    };
    if !out.is_null() {
        if size < bytes.len() {
            return invalid(&format!(
                "the answer has {} bytes, and there is room for {size}",
                bytes.len()
            ));
        }
        // SAFETY: the caller's promise.
        unsafe { out.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len()) };
    }
    // SAFETY: the caller's promise.
    unsafe { put(needed, bytes.len()) };
    Ok(())
}

thread_local! {
    /// Whether the thread runs a callback that is itself a command, which holds up its queue.
    pub(crate) static IS_IN_COMMAND: Cell<bool> = const { Cell::new(false) };
}

/// The three parameters that end every `clEnqueue` function.
#[derive(Clone, Copy)]
pub(crate) struct Events(pub u32, pub *const Handle, pub *mut Handle);

impl Events {
    pub(crate) unsafe fn wait_list(self) -> Result<Vec<Arc<Event>>> {
        // SAFETY: the caller's promise.
        let wait = unsafe { objects(self.0, self.1) };
        wait.map_err(|error| Error::new(CL_INVALID_EVENT_WAIT_LIST, error.reason()))
    }

    /// [`Events::enqueue`] for a map of `mem`, which gives a pointer too.
    pub(crate) unsafe fn map(
        self,
        mem: &Mem,
        blocking: u32,
        enqueue: impl FnOnce(&[Arc<Event>]) -> Result<(NonNull<u8>, Arc<Event>)>,
    ) -> Result<*mut c_void> {
        let mut start = std::ptr::null_mut();
        let keep = |(pointer, event): (NonNull<u8>, _)| {
            start = pointer.as_ptr();
            event
        };
        // SAFETY: the caller's promise.
        let mapped = unsafe { self.enqueue(blocking, |wait| enqueue(wait).map(keep)) };
        // The program gets no pointer with which to end a map whose wait failed.
        mapped.inspect_err(|_| mem.forget_map(start))?;
        Ok(start.cast())
    }

    /// Calls `enqueue` with the wait list, waits if `blocking`, and hands out the event.
    pub(crate) unsafe fn enqueue(
        self,
        blocking: u32,
        enqueue: impl FnOnce(&[Arc<Event>]) -> Result<Arc<Event>>,
    ) -> Result<()> {
        // If only the wait were refused, the command would use the caller's memory after the error.
        if blocking != CL_FALSE && IS_IN_COMMAND.get() {
            let reason = "a blocking call would wait for the callback that makes it";
            return Err(Error::new(CL_INVALID_OPERATION, reason));
        }
        // SAFETY: the caller's promise.
        let (event, out) = (enqueue(&unsafe { self.wait_list() }?)?, self.2);
        if blocking != CL_FALSE {
            event.wait_as_blocking_call()?;
        }
        if !out.is_null() {
            // SAFETY: the caller's promise.
            unsafe { put(out, hand_out(event)) };
        }
        Ok(())
    }
}
