//! Sharing OpenGL's buffers and 2D textures, by copying at acquire and release.
//!
//! This works on every backend. OpenGL is reached through EGL, which is loaded when the first
//! [`ShareGroup`] is made. The calls go to a context of our own, so the program's state stays as it is.

mod egl;
mod formats;
mod object;
mod subject;
mod transfer;

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

pub use self::object::Object;
pub use self::subject::Subject;
#[cfg(doc)]
use crate::Error;
use crate::Result;

/// The objects of one OpenGL or OpenGL ES 3.1 context, and of those that share with it.
#[derive(Clone)]
pub struct ShareGroup(Arc<egl::Context>);

impl ShareGroup {
    /// The group of the `EGLContext` `context` on the `EGLDisplay` `display`.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if `libEGL.so.1` is missing or lacks a function, and [`Error::Gl`] if
    /// `context` is no context of `display` or cannot be shared.
    ///
    /// # Safety
    /// The display must stay initialised for as long as the group, its objects and their commands
    /// live, and the program must use it through the system's `libEGL.so.1`.
    pub unsafe fn from_egl(display: *mut c_void, context: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { egl::Context::sharing(display, context) }.map(|own| Self(Arc::new(own)))
    }

    /// If the calling thread has a context of this display, waits for its OpenGL commands, and
    /// returns `true`.
    pub fn finish_current(&self) -> bool {
        self.0.finish_current()
    }
}

impl fmt::Debug for ShareGroup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ShareGroup")
    }
}
