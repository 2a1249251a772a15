//! Shared virtual memory: allocations that the host and every device see at one address.

use std::ptr::NonNull;

use ironwave_core::backend::observer::{Call, RuntimeEvent, Tracked};
use ironwave_core::surface::AddressMap;
use ironwave_core::{Buffer, MemoryKind};

use super::Context;
use crate::consts::*;
use crate::error::{bail, ensure};
use crate::mem::KERNEL_ACCESS;
use crate::object::lock;
use crate::{Error, Result};

/// An allocation may be padded by this much. It is eight huge pages.
const MAX_ALIGNMENT: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Svm {
    allocations: AddressMap<(Buffer<u8>, Option<Tracked>)>,
    /// The address and the size of each map that has not ended.
    maps: Vec<(usize, usize)>,
}

impl Context {
    /// `clSVMAlloc`. The memory lasts until [`Context::svm_free`], or the context's end.
    /// An `alignment` of 0 suits every type.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` for wrong flags or a wrong alignment, `CL_INVALID_OPERATION` if a device
    /// lacks this kind of memory, and those of [`Mem::new`](crate::Mem::new) for the size.
    pub fn svm_alloc(&self, flags: u64, size: usize, alignment: usize) -> Result<NonNull<u8>> {
        let _call = Call::enter("clSVMAlloc");
        let (fine, atomics) = (
            flags & CL_MEM_SVM_FINE_GRAIN_BUFFER != 0,
            flags & CL_MEM_SVM_ATOMICS != 0,
        );
        let known = KERNEL_ACCESS | CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS;
        let is_valid =
            flags & !known == 0 && (flags & KERNEL_ACCESS).count_ones() <= 1 && (fine || !atomics);
        ensure!(
            is_valid,
            CL_INVALID_VALUE,
            "{flags:#x} are not flags of shared virtual memory"
        );
        let (needed, kind) = match (fine, atomics) {
            (_, true) => (CL_DEVICE_SVM_ATOMICS, MemoryKind::Pinned),
            (true, _) => (CL_DEVICE_SVM_FINE_GRAIN_BUFFER, MemoryKind::Pinned),
            _ => (CL_DEVICE_SVM_COARSE_GRAIN_BUFFER, MemoryKind::Managed),
        };
        if let Some(device) = self.online().find(|it| it.svm_capabilities() & needed == 0) {
            let name = &device.facts().name;
            bail!(
                CL_INVALID_OPERATION,
                "{name} has no shared virtual memory of this kind"
            );
        }
        self.check_size(size)?;
        let alignment = if alignment == 0 { 128 } else { alignment };
        ensure!(
            alignment.is_power_of_two() && alignment <= MAX_ALIGNMENT,
            CL_INVALID_VALUE,
            "the alignment {alignment} is no power of two up to {MAX_ALIGNMENT}"
        );

        // Padding comes only where it is needed, since it blunts the simulator's bounds.
        let mut padding = 0;
        let (buffer, start) = loop {
            let whole = self
                .core()?
                .buffer_in::<u8>(kind, 0, size.saturating_add(padding))?;
            let start = whole.host_ptr().map_or(0, |it| it.addr().get());
            let skip = start.wrapping_neg() % alignment;
            if skip <= padding {
                let buffer = whole.slice(skip..skip + size)?;
                break (buffer.clone(), buffer.host_ptr());
            }
            padding = alignment - 1;
        };
        let shared = start.filter(|it| buffer.device_address() == Some(it.addr().get() as u64));
        let unusable = || Error::new(CL_OUT_OF_RESOURCES, "the backend gave no shared address");
        let start = shared.ok_or_else(unusable)?;
        let entry = (buffer, self.runtime().track("allocation", size));
        let added =
            (lock(&self.svm).allocations).insert(start.addr().get() as u64, size as u64, entry);
        added.map(|()| start).map_err(|_| unusable())
    }

    /// `clSVMFree`. Commands that were enqueued before it can still use the memory, though
    /// OpenCL does not promise that.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` if `pointer` is not the start of a live allocation.
    pub fn svm_free(&self, pointer: *const u8) -> Result<()> {
        let _call = Call::enter("clSVMFree");
        self.svm_free_behind(pointer, None)
    }

    /// The same as a command, which is `at`.
    pub(crate) fn svm_free_behind(
        &self,
        pointer: *const u8,
        at: Option<&ironwave_core::Event>,
    ) -> Result<()> {
        let freed = lock(&self.svm).allocations.remove(pointer.addr() as u64);
        match &freed {
            Some((buffer, _)) => buffer.note_freed(at),
            None => (self.runtime()).emit(|| RuntimeEvent::UnknownPointer(pointer.addr() as u64)),
        }
        ensure!(
            freed.is_some(),
            CL_INVALID_VALUE,
            "{pointer:?} is not the start of an allocation"
        );
        Ok(())
    }

    /// Whether `address` lies in an allocation.
    #[doc(hidden)]
    pub fn is_svm(&self, address: usize) -> bool {
        lock(&self.svm).allocations.find(address as u64).is_some()
    }

    /// Whether an allocation starts at `address`.
    pub(crate) fn is_svm_start(&self, address: usize) -> bool {
        let svm = lock(&self.svm);
        matches!(svm.allocations.find(address as u64), Some((_, 0)))
    }

    /// The memory from `address` to the end of its allocation, if it lies in one.
    pub(crate) fn svm_from(&self, address: usize) -> Option<Buffer<u8>> {
        let svm = lock(&self.svm);
        let ((buffer, _), offset) = svm.allocations.find(address as u64)?;
        buffer.slice(offset as usize..).ok()
    }

    /// The `size` bytes at `address`, or `None` if they are the host's own.
    pub(crate) fn svm_range(&self, address: usize, size: usize) -> Result<Option<Buffer<u8>>> {
        let Some(rest) = self.svm_from(address) else {
            self.runtime()
                .emit(|| RuntimeEvent::UnknownPointer(address as u64));
            return Ok(None);
        };
        let left = rest.len();
        if size > left {
            let reason = format!("{size} bytes pass the allocation's end, {left} bytes on");
            rest.note_overrun(0, size, &reason);
            return Err(Error::new(CL_INVALID_VALUE, reason));
        }
        Ok(Some(rest.slice(..size)?))
    }

    pub(crate) fn note_svm_map(&self, address: usize, size: usize) {
        lock(&self.svm).maps.push((address, size));
    }

    /// Forgets a map at `address`, and gives its size.
    pub(crate) fn take_svm_map(&self, address: usize) -> Option<usize> {
        let maps = &mut lock(&self.svm).maps;
        let index = maps.iter().rposition(|map| map.0 == address)?;
        Some(maps.remove(index).1)
    }

    /// Checks the size of a new allocation.
    pub(crate) fn check_size(&self, size: usize) -> Result<()> {
        let most = self
            .devices
            .iter()
            .map(|it| it.facts().max_allocation)
            .max();
        let most = most.unwrap_or(0);
        let is_valid = (1..=most).contains(&(size as u64));
        ensure!(
            is_valid,
            CL_INVALID_BUFFER_SIZE,
            "the size is {size}, and must be 1 to {most} bytes"
        );
        Ok(())
    }
}
