//! The callback of `hipRegisterTracerCallback`, and the structs that it is passed.

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use super::calls;
use super::commands::{Activity, Kind};
use crate::entry::Params;

/// It is given a domain, an operation and a struct, and returns 0 for what it wants.
pub(super) type Callback = unsafe extern "C" fn(u32, u32, *mut c_void) -> i32;
type Phase = Option<unsafe extern "C" fn(u32, *mut TraceData)>;

/// `ACTIVITY_DOMAIN_HIP_OPS` and `ACTIVITY_DOMAIN_HIP_API`
const COMMANDS: u32 = 2;
const CALLS: u32 = 3;

static CALLBACK: AtomicPtr<()> = AtomicPtr::new(ptr::null_mut());

/// `hip_api_data_t`, and what follows it for the tracer.
#[repr(C)]
struct TraceData {
    correlation: u64,
    phase: u64,
    args: [u8; 1496],
    phase_data: usize,
    scratch: [u64; 2],
    enter: Phase,
    exit: Phase,
}

/// `activity_record_t`
#[repr(C)]
struct ActivityRecord {
    domain: u32,
    kind: u32,
    operation: u32,
    correlation: u64,
    times: [u64; 2],
    node: u32,
    queue: u64,
    bytes_or_name: usize,
}

pub(super) fn register(callback: Option<Callback>) {
    CALLBACK.store(callback.map_or(ptr::null_mut(), |it| it as *mut ()), SeqCst);
}

/// Whether there is a tracer, and it wants this.
fn offer(domain: u32, operation: u32, data: *mut c_void) -> bool {
    // SAFETY: it is null, or what `register` was given. `data` is the domain's struct, or null to
    // ask about a command.
    unsafe {
        let callback = std::mem::transmute::<*mut (), Option<Callback>>(CALLBACK.load(SeqCst));
        callback.is_some_and(|callback| callback(domain, operation, data) == 0)
    }
}

/// A call that the tracer follows. It may keep pointers into the data until the call ends.
pub(super) struct Traced(u32, NonNull<TraceData>);

pub(super) fn enter(name: &str, params: Params<'_>) -> Option<Traced> {
    let call = calls::named(name).filter(|_| !CALLBACK.load(SeqCst).is_null())?;
    // SAFETY: zeros are valid for every field.
    let data = Box::new(unsafe { std::mem::zeroed::<TraceData>() });
    let traced = Traced(call.id, NonNull::from(Box::leak(data)));
    let data = traced.1.as_ptr();
    offer(CALLS, call.id, data.cast()).then_some(())?;
    // SAFETY: the data is live. The parameters have their C types, which is what the offsets are
    // for, and the tracer has given a function of this type.
    unsafe {
        let args = (&raw mut (*data).args).cast::<u8>();
        for (&(_, param), &offset) in params.iter().zip(&call.offsets) {
            ptr::copy(
                ptr::from_ref(param).cast(),
                args.add(offset),
                size_of_val(param),
            );
        }
        (*data).enter.inspect(|enter| enter(call.id, data));
    }
    Some(traced)
}

impl Traced {
    pub fn correlation(&self) -> u64 {
        // SAFETY: the data is live.
        unsafe { (*self.1.as_ptr()).correlation }
    }

    pub fn leave(self) {
        let data = self.1.as_ptr();
        // SAFETY: the data is live, and the tracer has given a function of this type.
        unsafe { (*data).exit.inspect(|exit| exit(self.0, data)) };
    }
}

impl Drop for Traced {
    fn drop(&mut self) {
        // SAFETY: it is the box that `enter` leaked.
        drop(unsafe { Box::from_raw(self.1.as_ptr()) });
    }
}

/// Whether the tracer wants to hear when such a command has ended.
pub(super) fn wants(kind: Kind) -> bool {
    offer(COMMANDS, kind.operation(), ptr::null_mut())
}

pub(super) fn report(activity: &Activity, correlation: u64) {
    let operation = activity.kind.operation();
    let mut record = ActivityRecord {
        domain: COMMANDS,
        kind: activity.kind as u32,
        operation,
        correlation,
        times: activity.times,
        // The driver's first node is the host.
        node: activity.device as u32 + 1,
        queue: activity.queue,
        bytes_or_name: activity.bytes_or_name,
    };
    offer(COMMANDS, operation, (&raw mut record).cast());
}

pub(super) fn name_of_kind(kind: u32) -> &'static CStr {
    let names = [
        (Kind::Launch, c"KernelExecution"),
        (Kind::Download, c"CopyDeviceToHost"),
        (Kind::Upload, c"CopyHostToDevice"),
        (Kind::Copy, c"CopyDeviceToDevice"),
        (Kind::Marker, c"Marker"),
        (Kind::Fill, c"FillBuffer"),
    ];
    let known = names.into_iter().find(|it| it.0 as u32 == kind);
    known.map_or(c"Unknown command kind", |it| it.1)
}
