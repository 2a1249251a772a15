//! Loads EGL and OpenGL, and keeps a context of our own in the program's share group.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use super::Subject;
use crate::sync::{Mutex, lock};
use crate::{Error, Result};

type Handle = *mut c_void;

const NONE: i32 = 0x3038;
const CONFIG_ID: i32 = 0x3028;
const DRAW: i32 = 0x3059;
const READ: i32 = 0x305A;
const CLIENT_TYPE: i32 = 0x3097;
const MAJOR_VERSION: i32 = 0x3098;
const OPENGL_API: u32 = 0x30A2;

/// Declares a table of functions, and how to fill it by name.
macro_rules! table {
    ($table:ident { $($name:ident($($arg:ty),*) $(-> $result:ty)?;)* }) => {
        #[expect(non_snake_case, reason = "the names are the specification's")]
        pub(super) struct $table {
            $(pub $name: unsafe extern "system" fn($($arg),*) $(-> $result)?,)*
        }

        impl $table {
            /// # Safety
            /// `find` must give null, or the function of the name that it is asked for.
            unsafe fn load(find: impl Fn(&str) -> Handle) -> Result<Self> {
                Ok(Self {$(
                    // SAFETY: the caller's promise, and a null pointer is `None`.
                    $name: unsafe {
                        let address = find(concat!(stringify!($name), "\0"));
                        std::mem::transmute::<Handle, Option<unsafe extern "system" fn($($arg),*) $(-> $result)?>>(address)
                    }
                    .ok_or_else(|| unavailable(concat!("it lacks ", stringify!($name))))?,
                )*})
            }
        }
    };
}

table!(Egl {
    eglBindAPI(u32) -> u32;
    eglChooseConfig(Handle, *const i32, *mut Handle, i32, *mut i32) -> u32;
    eglCreateContext(Handle, Handle, Handle, *const i32) -> Handle;
    eglDestroyContext(Handle, Handle) -> u32;
    eglGetCurrentContext() -> Handle;
    eglGetCurrentDisplay() -> Handle;
    eglGetCurrentSurface(i32) -> Handle;
    eglGetError() -> i32;
    eglGetProcAddress(*const c_char) -> Handle;
    eglMakeCurrent(Handle, Handle, Handle, Handle) -> u32;
    eglQueryAPI() -> u32;
    eglQueryContext(Handle, Handle, i32, *mut i32) -> u32;
});

table!(Gl {
    glBindBuffer(u32, u32);
    glBindFramebuffer(u32, u32);
    glBindTexture(u32, u32);
    glCopyBufferSubData(u32, u32, isize, isize, isize);
    glBufferData(u32, isize, *const c_void, u32);
    glDeleteBuffers(i32, *const u32);
    glDeleteFramebuffers(i32, *const u32);
    glFinish();
    glFramebufferTexture2D(u32, u32, u32, u32, i32);
    glGenBuffers(i32, *mut u32);
    glGenFramebuffers(i32, *mut u32);
    glGetBufferParameteri64v(u32, u32, *mut i64);
    glGetError() -> u32;
    glGetTexLevelParameteriv(u32, i32, u32, *mut i32);
    glGetTexParameteriv(u32, u32, *mut i32);
    glIsBuffer(u32) -> u8;
    glIsTexture(u32) -> u8;
    glMapBufferRange(u32, isize, isize, u32) -> *mut c_void;
    glPixelStorei(u32, i32);
    glReadPixels(i32, i32, i32, i32, u32, u32, *mut c_void);
    glTexSubImage2D(u32, i32, i32, i32, i32, i32, u32, u32, *const c_void);
    glUnmapBuffer(u32) -> u8;
});

table!(Desktop {
    glGetTexImage(u32, i32, u32, u32, *mut c_void);
});

pub(super) struct Context {
    egl: Egl,
    gl: Gl,
    /// What OpenGL ES lacks.
    pub desktop: Option<Desktop>,
    api: u32,
    display: Handle,
    /// A context can be current on one thread at a time.
    own: Mutex<Handle>,
}

// SAFETY: EGL's handles belong to no thread, and the context is current only under its lock.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

fn unavailable(reason: &str) -> Error {
    Error::Unsupported(format!("cannot use libEGL.so.1: {reason}"))
}

impl Context {
    /// # Safety
    /// As [`ShareGroup::from_egl`](super::ShareGroup::from_egl).
    pub unsafe fn sharing(display: Handle, theirs: Handle) -> Result<Self> {
        // SAFETY: the system's EGL is fit to be loaded, and has these functions by these names.
        let (egl, gl) = unsafe {
            let library = libloading::Library::new("libEGL.so.1");
            // Drivers do not survive being unloaded.
            let library = library.map_err(|error| unavailable(&error.to_string()))?;
            let library = std::mem::ManuallyDrop::new(library);
            let find = |name: &str| library.get::<Handle>(name.as_bytes());
            let egl = Egl::load(|name| find(name).map_or(null_mut(), |symbol| *symbol))?;
            let gl = Gl::load(|name| (egl.eglGetProcAddress)(name.as_ptr().cast()))?;
            (egl, gl)
        };
        // SAFETY: EGL checks handles, each list is terminated, and each out pointer is a local's.
        unsafe {
            let (mut api, mut id, mut config, mut count) = (0, 0, null_mut(), 0);
            if (egl.eglQueryContext)(display, theirs, CLIENT_TYPE, &raw mut api) == 0 {
                return Err(refused(&egl, "it is no context of that display"));
            }
            (egl.eglQueryContext)(display, theirs, CONFIG_ID, &raw mut id);
            if id != 0 {
                let list = [CONFIG_ID, id, NONE];
                (egl.eglChooseConfig)(display, list.as_ptr(), &raw mut config, 1, &raw mut count);
            }
            let (api, before) = (api.cast_unsigned(), (egl.eglQueryAPI)());
            let find = |name: &str| (egl.eglGetProcAddress)(name.as_ptr().cast());
            let desktop = (api == OPENGL_API).then(|| Desktop::load(find));
            let desktop = desktop.transpose()?;
            let list = match api {
                OPENGL_API => [NONE; 3],
                _ => [MAJOR_VERSION, 3, NONE],
            };
            (egl.eglBindAPI)(api);
            let own = (egl.eglCreateContext)(display, config, theirs, list.as_ptr());
            let failure = own.is_null().then(|| refused(&egl, "it cannot be shared"));
            (egl.eglBindAPI)(before);
            failure.map_or(Ok(()), Err)?;
            let own = Mutex::new(own);
            Ok(Self {
                egl,
                gl,
                desktop,
                api,
                display,
                own,
            })
        }
    }

    pub fn finish_current(&self) -> bool {
        // SAFETY: these take no argument, and the second runs only with a current context.
        unsafe {
            let is_current = (self.egl.eglGetCurrentDisplay)() == self.display;
            if is_current {
                (self.gl.glFinish)();
            }
            is_current
        }
    }

    /// Runs `work` with our context current, waits for OpenGL, and gives the thread back its own.
    pub fn with<T>(&self, work: impl FnOnce(&Gl) -> Result<T>) -> Result<T> {
        let (egl, own, none) = (&self.egl, lock(&self.own), null_mut());
        // SAFETY: the display is initialised, and the other handles come from EGL.
        unsafe {
            let (api, display) = ((egl.eglQueryAPI)(), (egl.eglGetCurrentDisplay)());
            let [draw, read] = [DRAW, READ].map(|which| (egl.eglGetCurrentSurface)(which));
            let theirs = (egl.eglGetCurrentContext)();
            if (egl.eglMakeCurrent)(self.display, none, none, *own) == 0 {
                return Err(refused(egl, "it cannot be used without a surface"));
            }
            let result = work(&self.gl);
            (self.gl.glFinish)();
            let code = (self.gl.glGetError)();
            (egl.eglBindAPI)(self.api);
            (egl.eglMakeCurrent)(self.display, none, none, none);
            (egl.eglBindAPI)(api);
            if !theirs.is_null() && (egl.eglMakeCurrent)(display, draw, read, theirs) == 0 {
                return Err(refused(
                    egl,
                    "the thread's own cannot be made current again",
                ));
            }
            let value = result?;
            let reason = || format!("OpenGL gives the error {code:#x} for it");
            (code == 0)
                .then_some(value)
                .ok_or_else(|| Subject::Object.refused(reason()))
        }
    }
}

fn refused(egl: &Egl, reason: &str) -> Error {
    // SAFETY: it takes no argument.
    let code = unsafe { (egl.eglGetError)() };
    Subject::Context.refused(format!("{reason} (EGL error {code:#x})"))
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the context is ours, and is current nowhere.
        unsafe { (self.egl.eglDestroyContext)(self.display, *lock(&self.own)) };
    }
}
