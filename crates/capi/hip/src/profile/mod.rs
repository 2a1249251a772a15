//! The two interfaces through which profilers see calls and commands: a tracer's callback, and
//! records that the library keeps.

mod calls;
mod commands;
mod records;
mod tracer;

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use ironwave::backend::observer::Call;
use ironwave_api_hip::{DevicePtr, ErrorCode};
use ironwave_capi_common::PerProcess;

pub use self::calls::{TracedCall, traced_calls};
pub(crate) use self::commands::Watch;
pub(crate) use self::records::finish;
use crate::Abi;
use crate::entry::{Params, entry_points};
use crate::param::{Opt, Out, Text};
use crate::process::{Process, lock, started};

/// Whether the program has ever asked for either.
static IS_WANTED: AtomicBool = AtomicBool::new(false);

#[inline]
pub(crate) fn is_wanted() -> bool {
    IS_WANTED.load(SeqCst)
}

/// Makes a call, and shows it to the profilers. Their code runs outside the library's isolation.
#[cold]
pub(crate) fn around<T>(name: &'static str, params: Params<'_>, call: impl FnOnce() -> T) -> T {
    started().inspect(|it| it.watch.begin(it.hip.context().runtime()));
    let traced = tracer::enter(name, params);
    let record = records::open(name, params);
    let correlation = traced.as_ref().map_or(0, |it| it.correlation());
    let result = Call::tagged([correlation, record.map_or(0, |it| it + 1)], call);
    record.inspect(|record| records::close(*record, name, params));
    if let Some(traced) = traced {
        traced.leave();
    }
    result
}

/// A name that stays for as long as the process.
fn lasting(name: &str) -> &'static CStr {
    static NAMES: PerProcess<Mutex<HashMap<String, &'static CStr>>> = PerProcess::new();
    let mut names = lock(&NAMES);
    names.get(name).copied().unwrap_or_else(|| {
        let text = &*Box::leak(CString::new(name).unwrap_or_default().into_boxed_c_str());
        names.insert(name.into(), text);
        text
    })
}

/// The nanoseconds on one of the host's clocks.
fn now(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: it only writes the time.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

entry_points! {
    "Profiling";

    /// They do nothing.
    fn hipProfilerStart | hipProfilerStop() {
        Ok(())
    }

    /// From ROCm 6. It is shown commands, and the calls that ROCm 7.2 has a number for.
    fn hipRegisterTracerCallback(callback: Option<tracer::Callback>) -> () {
        let cause = "a tracer of ROCm 5, whose structs changed within that version";
        ErrorCode::NotSupported.unless(Abi::get() >= Abi::V6, cause)?;
        tracer::register(callback);
        IS_WANTED.store(true, SeqCst);
        Ok(())
    }

    fn hipApiName(id: u32) -> Text {
        Ok(calls::numbered(id).map_or(c"unknown", |call| lasting(call.name)).into())
    }

    fn hipGetCmdName(kind: u32) -> Text {
        Ok(tracer::name_of_kind(kind).into())
    }

    /// The records have no kernel arguments.
    fn hipProfilerEnableExt(first: Opt<u64>) {
        IS_WANTED.store(true, SeqCst);
        first.set(records::enable())
    }

    fn hipProfilerDisableExt(end: Opt<u64>) {
        let (count, was_last) = records::disable();
        started().filter(|_| was_last).inspect(|it| Process::drain(it));
        end.set(count)
    }

    fn hipProfilerGetRecordsExt(
        chunks: Out<DevicePtr>, chunk_count: Out<usize>, chunk_size: Out<usize>, total: Out<usize>,
    ) {
        let (list, count) = records::list();
        chunks.set(list)?;
        chunk_count.set(count.div_ceil(records::CHUNK))?;
        chunk_size.set(records::CHUNK).and(total.set(count))
    }

    fn hipProfilerRegisterChunkCallbackExt(callback: Option<records::Callback>, data: DevicePtr) {
        records::register(callback, data);
        Ok(())
    }
}
