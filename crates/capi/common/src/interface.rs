//! The nine functions that an agent calls.

use std::ffi::c_void;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::SeqCst};
use std::time::{SystemTime, UNIX_EPOCH};

use ironwave_api_cl::consts::*;

use crate::Handle;

const VERSION: i32 = 100;
const CAPABILITIES: u64 = (1 << 7) - 1;
const ADD: u32 = 0;
const RELINQUISH: u32 = 1;

/// What the OpenCL library lends to its agents.
#[derive(Clone, Copy)]
pub struct OpenCl {
    /// Gives the platform's handle.
    pub platform: fn() -> Handle,
    /// The entries of the table that the loader calls through.
    pub dispatch: &'static [AtomicPtr<c_void>],
}

/// What a `vdi_agent` points to: the header's table, and behind it the agent's state.
#[repr(C)]
pub(crate) struct Loaded {
    functions: Functions,
    pub(crate) callbacks: [AtomicPtr<c_void>; 18],
    pub(crate) capabilities: AtomicU64,
    opencl: Option<OpenCl>,
}

type Agent<'a> = Option<&'a Loaded>;

#[repr(C)]
struct Functions {
    version: unsafe extern "C" fn(Agent, *mut i32) -> i32,
    platform: unsafe extern "C" fn(Agent, *mut Handle) -> i32,
    time: unsafe extern "C" fn(Agent, *mut i64) -> i32,
    set_callbacks: unsafe extern "C" fn(Agent, *const Handle, usize) -> i32,
    potential_capabilities: unsafe extern "C" fn(Agent, *mut u64) -> i32,
    capabilities: unsafe extern "C" fn(Agent, *mut u64) -> i32,
    set_capabilities: unsafe extern "C" fn(Agent, *const u64, u32) -> i32,
    dispatch: unsafe extern "C" fn(Agent, *mut Handle, usize) -> i32,
    set_dispatch: unsafe extern "C" fn(Agent, *const Handle, usize) -> i32,
}

impl Loaded {
    pub(crate) fn new(opencl: Option<OpenCl>) -> Self {
        Self {
            functions: Functions {
                version,
                platform,
                time,
                set_callbacks,
                potential_capabilities,
                capabilities,
                set_capabilities,
                dispatch,
                set_dispatch,
            },
            callbacks: Default::default(),
            capabilities: AtomicU64::new(0),
            opencl,
        }
    }
}

/// Nanoseconds since 1970.
pub fn now() -> i64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    elapsed.map_or(0, |it| i64::try_from(it.as_nanos()).unwrap_or(i64::MAX))
}

/// # Safety
/// `out` must be null, or valid for a write.
unsafe fn answer<T>(agent: Agent, out: *mut T, value: impl FnOnce(&Loaded) -> T) -> i32 {
    let Some(agent) = agent.filter(|_| !out.is_null()) else {
        return CL_INVALID_VALUE;
    };
    // SAFETY: the caller's promise.
    unsafe { out.write_unaligned(value(agent)) };
    CL_SUCCESS
}

/// The number of entries in `size` bytes at `table`, if that is a whole number up to `most`.
fn entries(table: *const Handle, size: usize, most: usize) -> Option<usize> {
    let count = size / size_of::<Handle>();
    (!table.is_null() && size.is_multiple_of(size_of::<Handle>()) && count <= most).then_some(count)
}

/// The part of the dispatch table that `size` bytes at `table` stand for.
fn dispatch_part(
    agent: Agent,
    table: *const Handle,
    size: usize,
) -> Result<&'static [AtomicPtr<c_void>], i32> {
    let opencl = agent.ok_or(CL_INVALID_VALUE)?.opencl;
    let all = opencl.ok_or(CL_INVALID_OPERATION)?.dispatch;
    Ok(&all[..entries(table, size, all.len()).ok_or(CL_INVALID_VALUE)?])
}

unsafe extern "C" fn version(agent: Agent, out: *mut i32) -> i32 {
    // SAFETY: the agent's promise.
    unsafe { answer(agent, out, |_| VERSION) }
}

unsafe extern "C" fn platform(agent: Agent, out: *mut Handle) -> i32 {
    let opencl = agent.and_then(|agent| agent.opencl);
    let handle = opencl.map_or(std::ptr::null_mut(), |it| (it.platform)());
    // SAFETY: the agent's promise.
    match unsafe { answer(agent, out, |_| handle) } {
        CL_SUCCESS if handle.is_null() => CL_INVALID_PLATFORM,
        status => status,
    }
}

unsafe extern "C" fn time(agent: Agent, out: *mut i64) -> i32 {
    // SAFETY: the agent's promise.
    unsafe { answer(agent, out, |_| now()) }
}

unsafe extern "C" fn set_callbacks(agent: Agent, table: *const Handle, size: usize) -> i32 {
    let given = agent.and_then(|it| Some((it, entries(table, size, it.callbacks.len())?)));
    let Some((agent, count)) = given else {
        return CL_INVALID_VALUE;
    };
    for (index, slot) in agent.callbacks.iter().enumerate() {
        // SAFETY: the agent's promise that the table has `size` bytes.
        let function = (index < count).then(|| unsafe { table.add(index).read_unaligned() });
        slot.store(function.unwrap_or(std::ptr::null_mut()), SeqCst);
    }
    CL_SUCCESS
}

unsafe extern "C" fn potential_capabilities(agent: Agent, out: *mut u64) -> i32 {
    // SAFETY: the agent's promise.
    unsafe { answer(agent, out, |_| CAPABILITIES) }
}

unsafe extern "C" fn capabilities(agent: Agent, out: *mut u64) -> i32 {
    // SAFETY: the agent's promise.
    unsafe { answer(agent, out, |agent| agent.capabilities.load(SeqCst)) }
}

unsafe extern "C" fn set_capabilities(agent: Agent, bits: *const u64, action: u32) -> i32 {
    // SAFETY: the agent's promise.
    let bits = (!bits.is_null()).then(|| unsafe { bits.read_unaligned() });
    match (agent, bits.filter(|it| it & !CAPABILITIES == 0), action) {
        (Some(agent), Some(bits), ADD) => agent.capabilities.fetch_or(bits, SeqCst),
        (Some(agent), Some(bits), RELINQUISH) => agent.capabilities.fetch_and(!bits, SeqCst),
        _ => return CL_INVALID_VALUE,
    };
    CL_SUCCESS
}

unsafe extern "C" fn dispatch(agent: Agent, table: *mut Handle, size: usize) -> i32 {
    let copied = dispatch_part(agent, table, size).map(|part| {
        for (index, entry) in part.iter().enumerate() {
            // SAFETY: the agent's promise that the table has `size` bytes.
            unsafe { table.add(index).write_unaligned(entry.load(SeqCst)) };
        }
    });
    copied.err().unwrap_or(CL_SUCCESS)
}

unsafe extern "C" fn set_dispatch(agent: Agent, table: *const Handle, size: usize) -> i32 {
    let copied = dispatch_part(agent, table, size).map(|part| {
        for (index, entry) in part.iter().enumerate() {
            // SAFETY: the agent's promise that the table has `size` bytes.
            let function = unsafe { table.add(index).read_unaligned() };
            // The loader would call a null entry.
            if !function.is_null() {
                entry.store(function, SeqCst);
            }
        }
    });
    copied.err().unwrap_or(CL_SUCCESS)
}
