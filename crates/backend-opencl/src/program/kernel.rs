//! A kernel, and the native objects that hold its arguments.

use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard};

use ironwave_core::KernelInfo;
use ironwave_core::backend::Kernel;
use opencl_sys as cl;

use crate::context::Shared;
use crate::sys::{self, Call, create, lock, query};

pub(crate) struct ClKernel {
    pub(super) info: KernelInfo,
    pub(super) natives: Mutex<Natives>,
    pub(super) _context: Arc<Shared>,
}

/// The kernel objects of one kernel, which one thread at a time may use. There is at least one.
pub(crate) struct Natives(Vec<Native>);

pub(crate) struct Native {
    pub kernel: sys::Kernel,
    /// The revision of the context's exposed allocations that the driver knows for this object.
    pub declared: u64,
    pointers: Vec<usize>,
    /// What the first parameters hold, so that a launch sets only those that change.
    held: [Option<Held>; 16],
}

/// An argument that the driver has been given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Held {
    /// A driver uses the handle of a freed buffer again, but no allocation has another's number.
    Buffer {
        allocation: u64,
        handle: usize,
    },
    Value {
        len: usize,
        bytes: [u8; 8],
    },
}

impl Held {
    #[inline]
    pub fn value(value: &[u8]) -> Option<Self> {
        let (len, mut bytes) = (value.len(), [0; 8]);
        bytes.get_mut(..len)?.copy_from_slice(value);
        Some(Self::Value { len, bytes })
    }
}

impl Natives {
    pub fn new(kernel: sys::Kernel) -> Self {
        Self(vec![Native::new(kernel, &[])])
    }

    /// The object that is kept for launches in which these parameters receive SVM pointers.
    #[inline]
    pub fn for_pointers(&mut self, pointers: &[usize]) -> Call<&mut Native> {
        match pointers {
            [] => Ok(&mut self.0[0]),
            _ => self.find_or_make(pointers),
        }
    }

    fn find_or_make(&mut self, pointers: &[usize]) -> Call<&mut Native> {
        let known = self.0.iter().position(|it| it.pointers == pointers);
        let index = known.unwrap_or(self.0.len());
        if known.is_none() {
            let first = self.0[0].kernel.raw();
            // SAFETY: the kernel is alive and keeps its program so, and its name is terminated.
            let kernel = unsafe {
                let fact = |what: u32| query!(clGetKernelInfo(first, what));
                let program = fact(cl::CL_KERNEL_PROGRAM).value::<usize>()? as *mut c_void;
                let name: Vec<u8> = fact(cl::CL_KERNEL_FUNCTION_NAME).list()?;
                sys::Kernel::adopt(create!(clCreateKernel(program, name.as_ptr().cast()))?)
            };
            self.0.push(Native::new(kernel, pointers));
        }
        Ok(&mut self.0[index])
    }
}

impl Native {
    fn new(kernel: sys::Kernel, pointers: &[usize]) -> Self {
        Self {
            kernel,
            declared: 0,
            pointers: pointers.to_vec(),
            held: [None; _],
        }
    }

    /// Calls `set`, unless parameter `index` is known to hold `argument` already.
    #[inline(always)]
    pub fn set(
        &mut self,
        index: usize,
        argument: Option<Held>,
        set: impl FnOnce() -> Call,
    ) -> Call {
        let Some(held) = self.held.get_mut(index) else {
            return set();
        };
        if argument.is_none() || *held != argument {
            *held = None;
            set()?;
            *held = argument;
        }
        Ok(())
    }

    /// Must be called when parameters are set in another way.
    pub fn forget_arguments(&mut self) {
        self.held = [None; _];
    }
}

impl ClKernel {
    pub fn lock(&self) -> MutexGuard<'_, Natives> {
        lock(&self.natives)
    }
}

impl Kernel for ClKernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }
}
