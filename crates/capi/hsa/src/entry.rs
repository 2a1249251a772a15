//! Exporting a function, and what happens around each call.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use ironwave::backend::observer::Call;
use ironwave_capi_common::{PerProcess, inconclusive, lock};

use crate::status::{Result, Status};

/// Exports functions under each of their names. The first parameter is the runtime, which must be
/// initialised, and C passes the rest.
///
/// A body gives a `Result`, which becomes an `hsa_status_t`. With `-> T` the function returns the
/// value instead. It then has no way to fail, so an error is printed.
macro_rules! entry_points {
    ($(fn $($name:ident)|+ ($($params:tt)*) $(-> $output:ty)? $body:block)*) => {
        $(entry_points!(@names [$($name)+] [($($params)*) $(-> $output)? $body]);)*
    };
    (@names [$($name:ident)+] $rest:tt) => { $(entry_points!(@one $name $rest);)+ };
    (@one $name:ident [($hsa:pat $(, $param:ident: $type:ty)* $(,)?) -> $output:ty $body:block]) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($param: $type),*) -> $output {
            crate::entry::infallible(stringify!($name), || {
                let $hsa = crate::process::started()?;
                $body
            })
        }
    };
    (@one $name:ident [($hsa:pat $(, $param:ident: $type:ty)* $(,)?) $body:block]) => {
        #[unsafe(no_mangle)]
        pub(crate) unsafe extern "C" fn $name($($param: $type),*) -> crate::status::Status {
            crate::entry::status(stringify!($name), || {
                let $hsa = crate::process::initialised()?;
                $body
            })
        }
    };
}

/// Runs the runtime's own work apart from the calling thread's stack, `errno` and watched memory.
pub(crate) fn call<T>(name: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    let _paused = ironwave_trap::pause();
    ironwave_isolation::call(|| {
        let _call = Call::enter(name);
        catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| {
            let cause = format!("{name}: Ironwave has a bug, and panicked");
            inconclusive(&cause);
            Err(Status::ERROR.because(cause))
        })
    })
}

pub(crate) fn status(name: &'static str, body: impl FnOnce() -> Result) -> Status {
    call(name, body).err().unwrap_or(Status::SUCCESS)
}

pub(crate) fn infallible<T: Default>(name: &'static str, body: impl FnOnce() -> Result<T>) -> T {
    call(name, body).unwrap_or_else(|status| {
        let text = status.text().unwrap_or_default().to_string_lossy();
        let cause = format!("{name} does nothing: {text}");
        inconclusive(&cause);
        say(cause);
        T::default()
    })
}

/// Refuses what Ironwave lacks. A check of the program then cannot pass.
pub(crate) fn lacks(what: &str) -> Status {
    let cause = format!(
        "{}: Ironwave does not support {what}",
        Call::current().unwrap_or("HSA")
    );
    inconclusive(&cause);
    Status::NOT_SUPPORTED.because(cause)
}

/// Prints a message, once.
pub(crate) fn say(message: impl Display) {
    /// A program that fails in ever new words is not worth the memory.
    const MOST: usize = 1000;
    static SAID: PerProcess<Mutex<BTreeSet<String>>> = PerProcess::new();
    let (line, mut said) = (format!("ironwave: {message}\n"), lock(&SAID));
    if said.len() < MOST && said.insert(line.clone()) {
        // With no standard error there is nobody to tell.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}
