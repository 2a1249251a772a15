//! Shared virtual memory.

use ironwave::backend::observer::RuntimeEvent;
use ironwave_capi_common::is_mapped;

use crate::entry::guard;
use crate::handle::with_runtime;
use crate::prelude::*;

type Free = Option<unsafe extern "C" fn(Handle, u32, *mut *mut c_void, *mut c_void)>;

pub(crate) unsafe extern "C" fn clSVMAlloc(
    context: Handle,
    flags: u64,
    size: usize,
    alignment: u32,
) -> *mut c_void {
    let start = guard("clSVMAlloc", || {
        get::<Context>(context)?.svm_alloc(flags, size, alignment as usize)
    });
    start.map_or(std::ptr::null_mut(), |start| start.as_ptr().cast())
}

pub(crate) unsafe extern "C" fn clSVMFree(context: Handle, start: *mut c_void) {
    if !start.is_null() {
        // It has no way to return an error.
        let _ = guard("clSVMFree", || {
            get::<Context>(context)?.svm_free(start.cast())
        });
    }
}

returns_status!(
    fn clEnqueueSVMFree(
        handle: Handle,
        len: u32,
        pointers: *mut *mut c_void,
        free: Free,
        data: *mut c_void,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, pointers) = (
            get::<Queue>(handle)?,
            list(len, pointers.cast::<*const u8>())?,
        );
        Events(count, wait, event).enqueue(CL_FALSE, |wait| {
            let Some(free) = free else {
                return queue.enqueue_svm_free(pointers, wait);
            };
            let copy: Vec<_> = pointers
                .iter()
                .map(|it| UserData::new(it.cast_mut().cast()))
                .collect();
            let (theirs, data) = (queue.clone(), UserData::new(data));
            let call = move || {
                let mut pointers: Vec<_> = copy.into_iter().map(UserData::get).collect();
                IS_IN_COMMAND.set(true);
                free(
                    expose(theirs.clone()),
                    len,
                    pointers.as_mut_ptr(),
                    data.get(),
                );
                IS_IN_COMMAND.set(false);
            };
            queue.enqueue_svm_free_with(call, wait)
        })
    }

    fn clEnqueueSVMMemcpy(
        queue: Handle,
        blocking: u32,
        dst: *mut c_void,
        src: *const c_void,
        size: usize,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, dst, src) = (get::<Queue>(queue)?, pointer(dst)?, pointer(src)?);
        // Shared memory that has been freed would be taken for the host's own.
        for address in [dst, src].map(|it| it.addr().get()) {
            if size > 0 && !queue.context().is_svm(address) && !is_mapped(address, 1) {
                with_runtime(|runtime| {
                    runtime.emit(|| RuntimeEvent::UnknownPointer(address as u64))
                });
                return invalid("a pointer is into no memory of the process");
            }
        }
        Events(count, wait, event).enqueue(blocking, |wait| {
            queue.enqueue_svm_copy(dst, src, size, wait)
        })
    }

    fn clEnqueueSVMMemFill(
        queue: Handle,
        start: *mut c_void,
        pattern: *const c_void,
        width: usize,
        size: usize,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, pattern) = (get::<Queue>(queue)?, list(width, pattern.cast())?);
        Events(count, wait, event).enqueue(CL_FALSE, |wait| {
            queue.enqueue_svm_fill(start.cast(), pattern, size, wait)
        })
    }

    fn clEnqueueSVMMap(
        queue: Handle,
        blocking: u32,
        flags: u64,
        start: *mut c_void,
        size: usize,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let queue = get::<Queue>(queue)?;
        Events(count, wait, event).enqueue(blocking, |wait| {
            queue.enqueue_svm_map(flags, start.cast(), size, wait)
        })
    }

    fn clEnqueueSVMUnmap(
        queue: Handle,
        start: *mut c_void,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let queue = get::<Queue>(queue)?;
        Events(count, wait, event)
            .enqueue(CL_FALSE, |wait| queue.enqueue_svm_unmap(start.cast(), wait))
    }

    fn clEnqueueSVMMigrateMem(
        queue: Handle,
        len: u32,
        pointers: *mut *const c_void,
        sizes: *const usize,
        flags: u64,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, pointers) = (
            get::<Queue>(queue)?,
            list(len, pointers.cast::<*const u8>())?,
        );
        let sizes = list(if sizes.is_null() { 0 } else { len }, sizes)?;
        let sizes = sizes.iter().copied().chain(std::iter::repeat(0));
        let ranges: Vec<_> = pointers.iter().copied().zip(sizes).collect();
        Events(count, wait, event).enqueue(CL_FALSE, |wait| {
            queue.enqueue_svm_migrate(&ranges, flags, wait)
        })
    }
);
