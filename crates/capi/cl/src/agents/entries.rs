//! The entry points that tell agents more than the others do. They stand in for the plain ones.

use std::mem::offset_of;
use std::sync::atomic::Ordering::SeqCst;

use ironwave::cl::binding::cl_icd_dispatch;
use ironwave_capi_common::{Callback, fire};

use super::{events, objects};
use crate::prelude::*;
use crate::{event, kernel, memory};

pub(super) fn install() {
    macro_rules! replace {
        ($($name:ident)*) => {$(
            let index = offset_of!(cl_icd_dispatch, $name) / size_of::<Handle>();
            crate::table::entries()[index].store($name as Handle, SeqCst);
        )*};
    }
    replace!(clSetKernelArg clSetKernelArgSVMPointer clSetUserEventStatus clEnqueueMigrateMemObjects);
}

unsafe extern "C" fn clSetKernelArg(
    handle: Handle,
    index: u32,
    size: usize,
    value: *const c_void,
) -> i32 {
    // SAFETY: the C caller's promise.
    let status = unsafe { kernel::clSetKernelArg(handle, index, size, value) };
    if status == CL_SUCCESS {
        fire(handle, Callback::SetArg(index as i32, size, value));
    }
    status
}

unsafe extern "C" fn clSetKernelArgSVMPointer(
    handle: Handle,
    index: u32,
    pointer: *const c_void,
) -> i32 {
    // SAFETY: the C caller's promise.
    let status = unsafe { kernel::clSetKernelArgSVMPointer(handle, index, pointer) };
    if status == CL_SUCCESS {
        let (size, value) = (size_of_val(&pointer), (&raw const pointer).cast());
        fire(handle, Callback::SetArg(index as i32, size, value));
    }
    status
}

unsafe extern "C" fn clSetUserEventStatus(handle: Handle, status: i32) -> i32 {
    // SAFETY: the C caller's promise.
    let set = || unsafe { event::clSetUserEventStatus(handle, status) };
    match get::<Event>(handle) {
        Ok(event) => events::set_user_event(event, status, set),
        Err(_) => set(),
    }
}

unsafe extern "C" fn clEnqueueMigrateMemObjects(
    queue: Handle,
    len: u32,
    mems: *const Handle,
    flags: u64,
    count: u32,
    wait: *const Handle,
    event: *mut Handle,
) -> i32 {
    // SAFETY: the C caller's promise.
    let status =
        unsafe { memory::clEnqueueMigrateMemObjects(queue, len, mems, flags, count, wait, event) };
    if let (CL_SUCCESS, Ok(queue)) = (status, get::<Queue>(queue)) {
        let device = (flags & CL_MIGRATE_MEM_OBJECT_HOST == 0).then(|| queue.device());
        // SAFETY: the C caller's promise.
        for mem in unsafe { list(len, mems) }.unwrap_or_default() {
            objects::acquire(mem.addr(), device, true);
        }
    }
    status
}
