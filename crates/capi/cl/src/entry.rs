//! The shims that make C functions of bodies which return a `Result`.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use ironwave::backend::observer::{Call, RuntimeEvent};

use crate::prelude::*;

/// Whether each call that fails says why on standard error.
static EXPLAINS: LazyLock<bool> = LazyLock::new(|| {
    std::env::var_os("IRONWAVE_CL_ERRORS").is_some_and(|it| !it.is_empty() && it != "0")
});

/// Writes a line to standard error, which may be closed.
pub(crate) fn warn(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "ironwave: {text}");
}

/// The error of a call that fails through no fault of the program, which a check cannot then judge.
pub(crate) fn lack(name: &str, code: i32, reason: &str) -> Error {
    ironwave_capi_common::inconclusive(format_args!("{name}: {reason}"));
    Error::new(code, reason)
}

/// Runs the body of the entry point `name`. No panic gets past this.
pub(crate) fn guard<T>(name: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T, i32> {
    let _paused = ironwave_trap::pause();
    ironwave_isolation::call(|| run(name, body))
}

fn run<T>(name: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T, i32> {
    let _call = Call::enter(name);
    let panicked = |_| Err(lack(name, CL_OUT_OF_RESOURCES, "Ironwave has a bug"));
    let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(panicked);
    let _ = catch_unwind(crate::agents::leaving);
    result.map_err(|error| {
        if *EXPLAINS {
            warn(format_args!("{name}: {error}"));
        }
        // A program that ignores an error goes on as if the call had done its job.
        if let Some(runtime) = crate::platform::platform().opened() {
            let reason = error.to_string();
            runtime.emit(|| RuntimeEvent::Refused(&reason));
        }
        error.code()
    })
}

/// Defines entry points that return a status. Each body may rely on the caller having kept the
/// specification's promises about pointers, and on nothing about handles.
macro_rules! returns_status {
    ($(fn $name:ident($($arg:ident: $type:ty),* $(,)?) -> Result<()> $body:block)*) => {$(
        #[allow(unused_unsafe)]
        pub(crate) unsafe extern "C" fn $name($($arg: $type),*) -> i32 {
            // SAFETY: the C caller's promise.
            let result = $crate::entry::guard::<()>(stringify!($name), || unsafe { $body });
            result.err().unwrap_or(CL_SUCCESS)
        }
    )*};
}

/// The same for those that return a pointer, and their status through one more parameter.
macro_rules! creates {
    ($(fn $name:ident($($arg:ident: $type:ty),* $(,)?) -> Result<Handle> $body:block)*) => {$(
        #[allow(unused_unsafe)]
        pub(crate) unsafe extern "C" fn $name($($arg: $type,)* status: *mut i32) -> Handle {
            // SAFETY: the C caller's promise.
            let result = $crate::entry::guard::<Handle>(stringify!($name), || unsafe { $body });
            // SAFETY: the C caller's promise.
            unsafe { put(status, result.err().unwrap_or(CL_SUCCESS)) };
            result.unwrap_or(std::ptr::null_mut())
        }
    )*};
}

pub(crate) use {creates, returns_status};
