//! The process's runtime: started on first use, drained at exit, and left behind by a fork.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, Once};
use std::time::Duration;

use ironwave::{Context, Options, Runtime};
use ironwave_api_hip::{ErrorCode, Hip, Result};
use ironwave_capi_common::{PerProcess, open_unless_inherited};
pub(crate) use ironwave_capi_common::{flush_c_output, lock};

use crate::entry::{explain, say};
use crate::fat_binary::{self, Loaded};
use crate::graph::Lent;
use crate::profile::{self, Watch};

/// How long the end of a program waits for work that the program did not wait for.
const EXIT_LIMIT: Duration = Duration::from_secs(10);

/// A started runtime, and what the C interface keeps about its objects.
pub(crate) struct Process {
    pub hip: Hip,
    pub loaded: Mutex<Loaded>,
    pub lent: Mutex<Lent>,
    pub watch: Watch,
    is_stuck: AtomicBool,
}

static CURRENT: PerProcess<Result<Process>> = PerProcess::new();

/// The runtime, which this starts if need be.
pub(crate) fn process() -> Result<&'static Process> {
    CURRENT
        .slot()
        .get_or_init(start)
        .as_ref()
        .map_err(Clone::clone)
}

pub(crate) fn hip() -> Result<&'static Hip> {
    Ok(&process()?.hip)
}

/// The runtime, for a call that ROCm 7 no longer allows during a capture.
pub(crate) fn hip_outside_capture() -> Result<&'static Hip> {
    if crate::Abi::is_7() {
        hip()?.refuse_while_capturing("a call was made that ROCm 7 forbids during a capture")?;
    }
    hip()
}

/// The runtime, if it has started.
pub(crate) fn started() -> Option<&'static Process> {
    CURRENT.slot().get()?.as_ref().ok()
}

fn start() -> Result<Process> {
    static HOOK: Once = Once::new();
    // SAFETY: the library is never unloaded, so the function stays.
    HOOK.call_once(|| _ = unsafe { libc::atexit(at_exit) });
    let options = || crate::target::choose(Options::new().for_driver());
    let runtime = open_unless_inherited(|| options().open_blocking());
    let runtime = runtime.map_err(|error| ErrorCode::NoDevice.because(error.to_string()))?;
    ironwave_capi_common::relay(&runtime, || at_exit());
    ironwave_capi_common::finish_last(&runtime);
    let hip = Hip::with_context(visible(&runtime)?)?;
    fat_binary::share_managed_variables(&hip);
    Ok(Process {
        hip,
        loaded: Mutex::default(),
        lent: Mutex::default(),
        watch: Watch::new(&runtime),
        is_stuck: AtomicBool::new(false),
    })
}

/// The devices that the environment leaves visible. A list ends at its first bad ordinal.
fn visible(runtime: &Runtime) -> Result<Context> {
    let all = runtime.context()?;
    let mut devices = all.devices().to_vec();
    for name in ["ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"] {
        let Ok(list) = std::env::var(name) else {
            continue;
        };
        devices = ironwave_capi_common::visible(devices, &list);
        if devices.is_empty() {
            return Err(ErrorCode::NoDevice.because(format!("{name}={list} hides every device")));
        }
    }
    match devices == all.devices() {
        true => Ok(all),
        false => Ok(runtime.create_context(&devices)?),
    }
}

extern "C" fn at_exit() {
    let _ = std::panic::catch_unwind(|| started().map(Process::drain));
    let _ = std::panic::catch_unwind(profile::finish);
}

impl Process {
    /// Lets outstanding work finish, so that what it prints and how it fails are not lost.
    pub fn drain(&self) {
        if self.is_stuck.load(SeqCst) {
            return;
        }
        flush_c_output();
        match self.hip.drain(EXIT_LIMIT) {
            Err(error) if error.code() == ErrorCode::NotReady => {
                self.is_stuck.store(true, SeqCst);
                let cause = format!("leaving device work that did not end within {EXIT_LIMIT:?}");
                ironwave_capi_common::inconclusive(&cause);
                say(format_args!("{cause}"));
            }
            Err(error) => explain("exit", &error),
            Ok(()) => {}
        }
    }
}
