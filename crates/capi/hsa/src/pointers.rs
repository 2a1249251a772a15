//! The pointers that C passes. Only an entry point's parameters have these types, so the caller has
//! promised that each is null or as its function's header says.

use std::ffi::{CStr, c_char};

use bytemuck::{NoUninit, Pod};
use ironwave_capi_common::may_hold;

use crate::status::{Result, Status, require};

/// What a callback gets back. Only the program knows what it is.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Data(usize);

/// A function that is shown one handle after another.
pub(crate) type Visitor = Option<extern "C" fn(u64, Data) -> Status>;

pub(crate) fn visit(
    handles: impl IntoIterator<Item = u64>,
    visitor: Visitor,
    data: Data,
) -> Result {
    let visitor = visitor.ok_or(Status::INVALID_ARGUMENT)?;
    (handles.into_iter()).try_for_each(|handle| visitor(handle, data).into_result())
}

/// Values to read.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct In<T>(*const T);

impl<T: Copy> In<T> {
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn get(self) -> Result<T> {
        Ok(self.list(1)?[0])
    }

    /// It is valid until the call returns.
    pub fn list<'a>(self, count: usize) -> Result<&'a [T]> {
        if count == 0 {
            return Ok(&[]);
        }
        require(!self.is_null() && self.0.is_aligned() && may_hold(self.0, count))?;
        // SAFETY: the caller's promise.
        Ok(unsafe { std::slice::from_raw_parts(self.0, count) })
    }
}

impl In<c_char> {
    pub fn text(self) -> Result<String> {
        require(!self.is_null())?;
        // SAFETY: the caller's promise.
        Ok(unsafe { CStr::from_ptr(self.0) }.to_string_lossy().into())
    }
}

/// A place for a result.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// What the caller has put there.
    pub fn get(&self) -> Result<T> {
        In(self.0.cast_const()).get()
    }

    pub fn set(&self, value: T) -> Result {
        self.set_all(&[value])
    }

    /// Makes the value only if there is a place for it.
    pub fn make(&self, make: impl FnOnce() -> Result<T>) -> Result {
        require(!self.is_null())?;
        self.set(make()?)
    }

    pub fn set_all(&self, values: &[T]) -> Result {
        require(!self.is_null())?;
        // SAFETY: the caller's promise.
        unsafe { (self.0.cast::<u8>()).copy_from(values.as_ptr().cast(), size_of_val(values)) };
        Ok(())
    }

    pub fn cast<U: Pod>(&self) -> Out<U> {
        Out(self.0.cast())
    }
}

/// The place for an attribute, whose type depends on which one is asked for.
pub(crate) type Info = Out<u8>;

impl Info {
    pub fn put<T: NoUninit>(&self, value: T) -> Result {
        self.set_all(bytemuck::bytes_of(&value))
    }

    /// Fills an array of `len` characters.
    pub fn put_text(&self, text: &str, len: usize) -> Result {
        let mut bytes = Vec::from_iter(text.bytes().take(len - 1));
        bytes.resize(len, 0);
        self.set_all(&bytes)
    }
}
