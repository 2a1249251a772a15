//! One allocation of shared virtual memory.

use std::sync::{Arc, Once};

use ironwave_core::{Error, Result};
use opencl_sys as cl;

use crate::context::Shared;
use crate::device::Svm;
use crate::sys::{Raw, raw};

/// While other threads allocate, NVIDIA's driver refuses up to one request in ten that it has room for.
const ATTEMPTS: usize = 8;

pub(super) struct SvmBytes {
    pub pointer: Raw,
    pub level: Svm,
    exposure: Once,
    context: Arc<Shared>,
}

impl SvmBytes {
    pub fn new(context: &Arc<Shared>, size: usize, level: Svm) -> Result<Self> {
        let grain = u64::from(level == Svm::Fine) * cl::CL_MEM_SVM_FINE_GRAIN_BUFFER;
        let flags = cl::CL_MEM_READ_WRITE | grain;
        let mut pointer = std::ptr::null_mut();
        for _ in 0..ATTEMPTS {
            // SAFETY: the context is alive.
            pointer = unsafe { raw!(clSVMAlloc(context.raw(), flags, size, 0)) }?;
            if !pointer.is_null() {
                break;
            }
        }
        if pointer.is_null() {
            return Err(Error::OutOfMemory { requested: size });
        }
        Ok(Self {
            pointer: Raw(pointer),
            level,
            exposure: Once::new(),
            context: context.clone(),
        })
    }

    /// The address, which kernels may from now on find in memory.
    pub fn expose(&self) -> u64 {
        // NVIDIA's driver needs no list of these, and slows each launch for every entry of one.
        if self.context.passes_pointers() {
            let ledger = &self.context.ledger;
            let add = || ledger.change_exposed(|pointers| pointers.push(self.pointer));
            self.exposure.call_once(add);
        }
        self.pointer.0 as u64
    }
}

impl Drop for SvmBytes {
    fn drop(&mut self) {
        if self.exposure.is_completed() {
            let remove = |pointers: &mut Vec<Raw>| pointers.retain(|&it| it != self.pointer);
            self.context.ledger.change_exposed(remove);
        }
        // SAFETY: this context allocated it, and core drops memory that no command uses.
        let _ = unsafe { raw!(clSVMFree(self.context.raw(), self.pointer.0)) };
    }
}
