//! ROCm's HIP, or CUDA's driver API, whose calls here have the same parameters.

use std::ptr::{NonNull, null_mut};

use anyhow::Result;
use ironwave_backend_hip::interop;
use ironwave_core::{Context, Kernel};

use super::{Driver, Handle, check, functions, largest_at};
use crate::gpu::{GROUP, LARGEST};

functions! { cuda;
    allocate = if cuda { "cuMemAlloc_v2" } else { "hipMalloc" } => (*mut Handle, usize) -> i32;
    free = if cuda { "cuMemFree_v2" } else { "hipFree" } => (Handle) -> i32;
    pin = if cuda { "cuMemHostAlloc" } else { "hipHostMalloc" } => (*mut Handle, usize, u32) -> i32;
    stream = if cuda { "cuStreamCreate" } else { "hipStreamCreateWithFlags" }
        => (*mut Handle, u32) -> i32;
    finish = if cuda { "cuStreamSynchronize" } else { "hipStreamSynchronize" } => (Handle) -> i32;
    upload = if cuda { "cuMemcpyHtoDAsync_v2" } else { "hipMemcpyHtoDAsync" }
        => (Handle, *const u8, usize, Handle) -> i32;
    download = if cuda { "cuMemcpyDtoHAsync_v2" } else { "hipMemcpyDtoHAsync" }
        => (*mut u8, Handle, usize, Handle) -> i32;
    launch = if cuda { "cuLaunchKernel" } else { "hipModuleLaunchKernel" }
        => (Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *mut Handle, *mut Handle) -> i32;
}

pub struct Hip {
    call: Functions,
    stream: Handle,
    function: Handle,
    buffer: Handle,
    _kernel: Kernel,
}

impl Hip {
    /// `context` is of the first device, which this thread's earlier calls have left current.
    pub fn new(context: &Context, kernel: &Kernel) -> Result<Self> {
        const NON_BLOCKING: u32 = 1;
        let is_cuda = context.devices()[0].info().driver.starts_with("CUDA");
        let (mut stream, mut buffer) = (null_mut(), null_mut());
        // SAFETY: the library is that driver, and the calls only write their results.
        let call = unsafe {
            let call = Functions::load(interop::library(context)?, is_cuda)?;
            check((call.stream)(&raw mut stream, NON_BLOCKING))?;
            check((call.allocate)(&raw mut buffer, LARGEST))?;
            call
        };
        Ok(Self {
            call,
            stream,
            function: interop::function(kernel, 0)?,
            buffer,
            _kernel: kernel.clone(),
        })
    }
}

impl Driver for Hip {
    fn launch(&self) -> Result<()> {
        let (mut buffer, mut by, group) = (self.buffer, 1_u32, GROUP as u32);
        let mut args: [Handle; 2] = [(&raw mut buffer).cast(), (&raw mut by).cast()];
        let (kernel, stream, args) = (self.function, self.stream, args.as_mut_ptr());
        // SAFETY: these are the kernel's arguments.
        check(unsafe {
            (self.call.launch)(kernel, 1, 1, 1, group, 1, 1, 0, stream, args, null_mut())
        })
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        check(unsafe { (self.call.finish)(self.stream) })
    }

    fn upload(&self, host: &[u8]) -> Result<()> {
        // SAFETY: the slice fits the buffer, and outlives the wait.
        check(unsafe { (self.call.upload)(self.buffer, host.as_ptr(), host.len(), self.stream) })?;
        self.finish()
    }

    fn download(&self, host: &mut [u8]) -> Result<()> {
        let (start, len) = (host.as_mut_ptr(), host.len());
        // SAFETY: as above.
        check(unsafe { (self.call.download)(start, self.buffer, len, self.stream) })?;
        self.finish()
    }

    fn pinned(&self) -> Result<NonNull<[u8]>> {
        let mut start = null_mut();
        // SAFETY: it only writes the address.
        check(unsafe { (self.call.pin)(&raw mut start, LARGEST, 0) })?;
        largest_at(start)
    }

    fn allocate_and_free(&self, size: usize) -> Result<()> {
        let mut start = null_mut();
        // SAFETY: it frees what it has just allocated.
        unsafe {
            check((self.call.allocate)(&raw mut start, size))?;
            check((self.call.free)(start))
        }
    }
}
