//! Commands on shared virtual memory.

use std::collections::BTreeSet;
use std::ptr::NonNull;
use std::sync::Arc;

use ironwave_core::backend::HostPtr;
use ironwave_core::backend::observer::Call;
use ironwave_core::command::{CopyBuffer, HostFn, Marker, RawTransfer};
use ironwave_core::surface::RawMap;
use ironwave_core::{Buffer, Command};

use super::map::check_map;
use super::transfer::{check_host, check_migration, fill};
use super::{Queue, WaitList};
use crate::consts::*;
use crate::error::ensure;
use crate::{Error, Event, Result};

impl Queue {
    /// `clEnqueueSVMFree` with no callback.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` if a pointer is listed twice, or is not the start of an allocation.
    pub fn enqueue_svm_free(
        self: &Arc<Self>,
        pointers: &[*const u8],
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        let _call = Call::enter("clEnqueueSVMFree");
        let pointers = pointers.iter().filter(|pointer| !pointer.is_null());
        let mut seen = BTreeSet::new();
        for &pointer in pointers.clone() {
            self.svm(pointer, 0)?;
            ensure!(
                self.context.is_svm_start(pointer.addr()) && seen.insert(pointer),
                CL_INVALID_VALUE,
                "{pointer:?} is listed twice, or is not the start of an allocation"
            );
        }
        let event = self.submit(CL_COMMAND_SVM_FREE, wait, &[], Marker)?;
        // Core keeps the memory for all that is enqueued by now, which includes this command.
        pointers
            .copied()
            .try_for_each(|it| self.context.svm_free_behind(it, event.core().ok()))?;
        Ok(event)
    }

    /// `clEnqueueSVMFree` with a callback, which does the freeing.
    ///
    /// # Errors
    /// Only [those of every enqueue](Self#errors).
    pub fn enqueue_svm_free_with(
        self: &Arc<Self>,
        free: impl FnOnce() + Send + 'static,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        self.submit(CL_COMMAND_SVM_FREE, wait, &[], HostFn::new(free))
    }

    /// `clEnqueueSVMMemcpy`.
    ///
    /// # Errors
    /// `CL_MEM_COPY_OVERLAP`, and `CL_INVALID_VALUE` if a side leaves its allocation.
    ///
    /// # Safety
    /// A side that is not shared virtual memory of this context must be valid for `size` bytes.
    /// The host must leave both alone until the command has finished.
    pub unsafe fn enqueue_svm_copy(
        self: &Arc<Self>,
        dst: NonNull<u8>,
        src: NonNull<u8>,
        size: usize,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        let (from, to) = (src.addr().get(), dst.addr().get());
        ensure!(
            from.abs_diff(to) >= size,
            CL_MEM_COPY_OVERLAP,
            "the source and the destination overlap"
        );
        let bytes = |start: NonNull<u8>| NonNull::slice_from_raw_parts(start, size);
        let (from, to) = (
            self.context.svm_range(from, size)?,
            self.context.svm_range(to, size)?,
        );
        check_host(src, size).and(check_host(dst, size))?;
        let command = match (&from, &to) {
            (Some(from), Some(to)) => CopyBuffer::new(from, to).lower(),
            // SAFETY: the caller's promise.
            (Some(from), None) => unsafe { RawTransfer::read(from, bytes(dst)) }.lower(),
            // SAFETY: the caller's promise.
            (None, Some(to)) => unsafe { RawTransfer::write(to, bytes(src)) }.lower(),
            (None, None) => {
                let (src, dst) = (HostPtr::new(src), HostPtr::new(dst));
                // SAFETY: the caller's promise.
                HostFn::new(move || unsafe { dst.get().copy_from(src.get(), size) }).lower()
            }
        };
        self.submit(CL_COMMAND_SVM_MEMCPY, wait, &[], command)
    }

    /// `clEnqueueSVMMemFill`.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` if the range is not within one allocation, or for a pattern that
    /// [`Queue::enqueue_fill`] refuses.
    pub fn enqueue_svm_fill(
        self: &Arc<Self>,
        pointer: *const u8,
        pattern: &[u8],
        size: usize,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        let fill = fill(&self.svm(pointer, size)?, pointer.addr(), pattern)?;
        self.submit(CL_COMMAND_SVM_MEMFILL, wait, &[], fill)
    }

    /// `clEnqueueSVMMap`.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` for wrong flags, or a range that is empty or not within one allocation.
    pub fn enqueue_svm_map(
        self: &Arc<Self>,
        flags: u64,
        pointer: *const u8,
        size: usize,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        check_map(flags, size)?;
        let range = self.svm(pointer, size)?;
        // SAFETY: this surface makes no `Mapped`.
        let event = self.submit(CL_COMMAND_SVM_MAP, wait, &[], unsafe {
            RawMap::begin(&range)
        })?;
        self.context.note_svm_map(pointer.addr(), size);
        Ok(event)
    }

    /// `clEnqueueSVMUnmap`. For memory that is not mapped it only orders.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` if `pointer` is not shared virtual memory of this context.
    pub fn enqueue_svm_unmap(
        self: &Arc<Self>,
        pointer: *const u8,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        let size = self.context.take_svm_map(pointer.addr());
        let range = self.svm(pointer, size.unwrap_or(0))?;
        // SAFETY: this surface makes no `Mapped`.
        let event = self.submit(CL_COMMAND_SVM_UNMAP, wait, &[], unsafe {
            RawMap::end(&range)
        });
        event.inspect_err(|_| {
            size.map_or((), |size| self.context.note_svm_map(pointer.addr(), size))
        })
    }

    /// `clEnqueueSVMMigrateMem` of ranges, each a pointer and a size. It only orders.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` for wrong flags, no range, or one that is not within one allocation.
    pub fn enqueue_svm_migrate(
        self: &Arc<Self>,
        ranges: &[(*const u8, usize)],
        flags: u64,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        ensure!(
            !ranges.is_empty(),
            CL_INVALID_VALUE,
            "the list of pointers is empty"
        );
        check_migration(flags)?;
        for &(pointer, size) in ranges {
            self.svm(pointer, size)?;
        }
        self.submit(CL_COMMAND_SVM_MIGRATE_MEM, wait, &[], Marker)
    }

    fn svm(&self, pointer: *const u8, size: usize) -> Result<Buffer<u8>> {
        self.context
            .svm_range(pointer.addr(), size)?
            .ok_or_else(|| {
                let reason = format!("{pointer:?} is not shared virtual memory of this context");
                Error::new(CL_INVALID_VALUE, reason)
            })
    }
}
