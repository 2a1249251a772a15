//! Shows a program the files of the simulated driver, by wrapping the C library's calls on paths.
//!
//! A mount would need a privilege or a user namespace, and a plain container gives neither. No
//! wrapper allocates or locks, because allocators and signal handlers call these functions.

mod children;
mod frees;
mod tools;

use core::ffi::{CStr, c_char, c_void};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use crate::text::{Text, bytes_of};

/// The driver's paths, and where each is in the machine's directory.
const PLACES: [(&str, &str); 5] = [
    ("/sys/class/kfd", "/sys/class/kfd"),
    ("/sys/devices/virtual/kfd", "/sys/class/kfd"),
    ("/sys/class/drm", "/sys/class/drm"),
    ("/sys/module/amdgpu", "/sys/module/amdgpu"),
    ("/dev/kfd", "/dev/kfd"),
];

unsafe extern "C" {
    fn dlsym(handle: isize, name: *const c_char) -> *mut c_void;
    fn getenv(name: *const c_char) -> *const c_char;
}

/// The definition of a function that comes after ours.
struct Next(&'static str, AtomicPtr<c_void>);

impl Next {
    /// The name must end with NUL.
    const fn new(name: &'static str) -> Self {
        Self(name, AtomicPtr::new(null_mut()))
    }

    fn get(&self) -> *mut c_void {
        const RTLD_NEXT: isize = -1;
        if self.1.load(Relaxed).is_null() {
            // SAFETY: the name is a C string.
            self.1
                .store(unsafe { dlsym(RTLD_NEXT, self.0.as_ptr().cast()) }, Relaxed);
        }
        self.1.load(Relaxed)
    }
}

/// Every wrapped function takes six integers or pointers at most, and gives one. All of them travel
/// in registers, so one type serves: the callee ignores those that it does not take.
type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize) -> usize;

/// # Safety
/// The arguments must be right for the function, and the one at `path` must be its path.
unsafe fn forward(next: &Next, arguments: [usize; 6], path: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        match place_of(arguments[path] as *const u8) {
            Some(place) => divert(next, arguments, path, place),
            None => forward_unchanged(next, arguments),
        }
    }
}

/// # Safety
/// The arguments must be right for the function.
unsafe fn forward_unchanged(next: &Next, [a, b, c, d, e, f]: [usize; 6]) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        let function = core::mem::transmute::<*mut c_void, Option<Function>>(next.get());
        function.map_or(usize::MAX, |function| function(a, b, c, d, e, f))
    }
}

/// The place of a driver's path, and the rest of that path.
///
/// # Safety
/// `path` must be null or a C string.
unsafe fn place_of<'a>(path: *const u8) -> Option<[&'a [u8]; 2]> {
    PLACES
        .iter()
        .filter(|_| !path.is_null())
        .find_map(|(theirs, ours)| {
            // SAFETY: the caller's promise. The comparison stops at the terminator.
            let rest = unsafe {
                let has_prefix = theirs
                    .bytes()
                    .zip(0..)
                    .all(|(byte, at)| *path.add(at) == byte);
                has_prefix.then(|| bytes_of(path.add(theirs.len()).cast()))?
            };
            matches!(rest, [] | [b'/', ..]).then_some([ours.as_bytes(), rest])
        })
}

/// It is apart, so that other calls need no room on the stack.
///
/// # Safety
/// As for [`forward`].
#[inline(never)]
unsafe fn divert(
    next: &Next,
    mut arguments: [usize; 6],
    path: usize,
    [place, rest]: [&[u8]; 2],
) -> usize {
    // SAFETY: the name is a C string, and so is the value unless it is null.
    let variable = |name: &CStr| unsafe { bytes_of(getenv(name.as_ptr())) };
    let (machine, backend) = (variable(crate::MACHINE), variable(c"IRONWAVE_BACKEND"));
    let mut diverted = Text::<4096>::EMPTY;
    // A hardware backend needs the real driver.
    if !machine.is_empty()
        && (crate::text::is_simulator(backend) || variable(c"IRONWAVE_RUNTIME") == b"rocm")
        && let Some(diverted) = diverted.set(&[machine, place, rest])
    {
        arguments[path] = diverted.as_ptr() as usize;
    }
    // SAFETY: the caller's promise.
    unsafe { forward_unchanged(next, arguments) }
}

/// Each row is the position of the path among the arguments, and the functions that have it there.
macro_rules! wrap {
    ($($path:literal: $($name:ident)*;)*) => {
        #[allow(non_upper_case_globals)]
        mod next {
            use super::Next;
            $($(pub static $name: Next = Next::new(concat!(stringify!($name), "\0"));)*)*
        }

        $($(#[unsafe(no_mangle)]
        unsafe extern "C" fn $name(a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> usize {
            // SAFETY: the C caller's promise.
            unsafe { forward(&next::$name, [a, b, c, d, e, f], $path) }
        })*)*

        /// Looks them up before the program has threads or signal handlers.
        #[used]
        #[unsafe(link_section = ".init_array")]
        static START: extern "C" fn() = {
            extern "C" fn start() {
                $($(next::$name.get();)*)*
            }
            start
        };
    };
}

wrap! {
    0: open open64 __open_2 __open64_2 fopen fopen64 opendir scandir scandir64 chdir
        stat stat64 lstat lstat64 access eaccess euidaccess getxattr lgetxattr listxattr llistxattr;
    1: openat openat64 __openat_2 __openat64_2 fstatat fstatat64 statx faccessat
        __xstat __xstat64 __lxstat __lxstat64;
    2: __fxstatat __fxstatat64;
}
