//! The list of entry points, and what happens around each call.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fmt;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use ironwave::backend::observer::{Call, RuntimeEvent};
use ironwave_api_hip::{Error, ErrorCode, Result, Stream};
use ironwave_capi_common::{PerProcess, inconclusive};

use crate::Abi;
use crate::param::Param;
use crate::process::{flush_c_output, lock, started};

/// The functions of one topic.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Group {
    /// The topic.
    pub title: &'static str,
    /// Whether they work. If not, each returns `hipErrorNotSupported`.
    pub is_implemented: bool,
    /// The functions.
    pub functions: &'static [Function],
}

/// An exported function.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Function {
    /// The symbols that it is exported as.
    pub names: &'static [&'static str],
    /// What a caller should know about it, if anything.
    pub note: &'static str,
}

/// Exports functions, and lists them as the module's `GROUP`.
///
/// A body gives a `Result`, which becomes a `hipError_t` and the thread's last error. With
/// `-> T` the function returns the value, or `T::default()` on an error. A name that ends in
/// `_spt` has the per-thread stream as its default stream.
macro_rules! entry_points {
    ($title:literal; $(
        $(#[doc = $note:literal])*
        fn $($name:ident)|+ ($($params:tt)*) $(-> $output:ty)? $body:block
    )*) => {
        $(entry_points!(@names [$($name)+] [($($params)*) $(-> $output)? $body]);)*

        pub(crate) const GROUP: crate::Group = crate::Group {
            title: $title,
            is_implemented: true,
            functions: &[$(crate::Function {
                names: &[$(stringify!($name)),+],
                note: concat!($($note),*),
            }),*],
        };
    };
    (@names [$($name:ident)+] $rest:tt) => { $(entry_points!(@one $name $rest);)+ };
    (@one $name:ident [($($param:ident: $type:ty),* $(,)?) -> $output:ty $body:block]) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($param: $type),*) -> $output {
            let params: &[(&str, &dyn crate::param::Param)] = &[$((stringify!($param), &$param)),*];
            crate::entry::call(stringify!($name), params, || $body).unwrap_or_default()
        }
    };
    (@one $name:ident [($($param:ident: $type:ty),* $(,)?) $body:block]) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($param: $type),*) -> i32 {
            let params: &[(&str, &dyn crate::param::Param)] = &[$((stringify!($param), &$param)),*];
            let name = stringify!($name);
            crate::entry::conclude(name, crate::entry::call(name, params, || $body))
        }
    };
}
pub(crate) use entry_points;

// These have no destructor, so they still work while the program's static objects are destroyed.
thread_local! {
    static DEFAULT_STREAM: Cell<Stream> = const { Cell::new(Stream::NULL) };
    pub(crate) static LAST_RESULT: Cell<i32> = const { Cell::new(0) };
    /// The last real error that nobody has read.
    pub(crate) static LAST_ERROR: Cell<i32> = const { Cell::new(0) };
}

static IS_TRACING: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("IRONWAVE_HIP_TRACE").is_some_and(|value| value == "1"));

/// Whether the program has turned the trace on.
pub(crate) static IS_LOGGING: AtomicBool = AtomicBool::new(false);

/// What a null stream means in the function that is running.
pub(crate) fn default_stream() -> Stream {
    DEFAULT_STREAM.get()
}

pub(crate) type Params<'a> = &'a [(&'a str, &'a dyn Param)];

pub(crate) fn call<T>(
    name: &'static str,
    params: Params<'_>,
    body: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let mut body = Some(body);
    let mut value = None;
    isolate(name, params, &mut || {
        value = body.take().map(|body| body()).transpose()?;
        Ok(())
    })?;
    value.ok_or_else(|| ErrorCode::Unknown.because("the call did not run"))
}

fn isolate(name: &'static str, params: Params<'_>, body: &mut dyn FnMut() -> Result) -> Result {
    let mut isolated = || {
        let _paused = ironwave_trap::pause();
        ironwave_isolation::call(|| run(name, params, body))
    };
    match crate::profile::is_wanted() {
        true => crate::profile::around(name, params, isolated),
        false => isolated(),
    }
}

fn run(name: &'static str, params: Params<'_>, body: &mut dyn FnMut() -> Result) -> Result {
    DEFAULT_STREAM.set(match name.ends_with("_spt") {
        true => Stream::PER_THREAD,
        false => Stream::NULL,
    });
    let _call = Call::enter(name);
    let checked = || {
        let _span = tracing::debug_span!("hip", call = name).entered();
        // Any call may let a kernel print, and that must come after what the host has printed.
        flush_c_output();
        match params.iter().find(|(_, param)| param.is_missing()) {
            Some((param, _)) => Err(ErrorCode::InvalidValue.because(format!("`{param}` is null"))),
            None => body(),
        }
    };
    let result = catch_unwind(AssertUnwindSafe(checked)).unwrap_or_else(|_| {
        inconclusive(format_args!("{name}: Ironwave has a bug, and panicked"));
        Err(ErrorCode::Unknown.because("Ironwave has a bug, and panicked"))
    });
    if *IS_TRACING || IS_LOGGING.load(Relaxed) {
        let params: Vec<String> = params.iter().map(|(n, p)| format!("{n}: {p:x?}")).collect();
        let outcome = result
            .as_ref()
            .map_or_else(Error::to_string, |()| "hipSuccess".into());
        say(format_args!("{name}({}) = {outcome}", params.join(", ")));
    }
    result.inspect_err(|error| {
        explain(name, error);
        tell_checks(error);
    })
}

/// A program that ignores an error goes on as if the call had done its job.
#[cold]
fn tell_checks(error: &Error) {
    if let Some(process) = started().filter(|_| error.code() != ErrorCode::NotReady) {
        (process.hip.context().runtime()).emit(|| RuntimeEvent::Refused(error.reason()));
    }
}

/// Turns a result into a `hipError_t`, and keeps it for `hipGetLastError`.
pub(crate) fn conclude(name: &str, result: Result) -> i32 {
    let code = code_of(&result);
    // AMD's runtime does not keep this one, and MIOpen destroys some events twice.
    if code == ErrorCode::ContextIsDestroyed as i32 && name == "hipEventDestroy" {
        return code;
    }
    LAST_RESULT.set(code);
    if code != 0 && code != ErrorCode::NotReady as i32 {
        LAST_ERROR.set(code);
        crate::version::on_error(code);
    }
    code
}

pub(crate) fn code_of(result: &Result) -> i32 {
    result
        .as_ref()
        .map_or_else(|error| error.code() as i32, |()| 0)
}

/// What `hipPeekAtLastError` gives.
pub(crate) fn last_error() -> i32 {
    match Abi::get() >= Abi::V7 {
        true => LAST_ERROR.get(),
        false => LAST_RESULT.get(),
    }
}

/// Says why a call failed, once, where its code alone would leave the user guessing. Programs
/// rarely check a launch, and one that does not run would otherwise pass in silence.
pub(crate) fn explain(name: &str, error: &Error) {
    /// A program that fails in ever new words is not worth the memory.
    const MOST: usize = 1000;
    static SAID: PerProcess<Mutex<BTreeSet<String>>> = PerProcess::new();
    let is_about_call = match error.code() {
        ErrorCode::Assert
        | ErrorCode::IllegalAddress
        | ErrorCode::LaunchFailure
        | ErrorCode::LaunchTimeOut
        | ErrorCode::NoBinaryForGpu
        | ErrorCode::NoDevice => false,
        ErrorCode::InvalidImage | ErrorCode::Unknown => true,
        _ if error.is_unimplemented() => true,
        _ if name.contains("Launch") => true,
        _ => return,
    };
    let message = match is_about_call {
        true => format!("{name}: {error}"),
        false => error.to_string(),
    };
    if error.is_unimplemented() {
        inconclusive(&message);
    }
    let mut said = lock(&SAID);
    if said.len() < MOST && said.insert(message.clone()) {
        say(format_args!("{message}"));
    }
}

pub(crate) fn say(message: fmt::Arguments<'_>) {
    // With no standard error there is nobody to tell.
    let _ = std::io::stderr().write_all(format!("ironwave: {message}\n").as_bytes());
}
