//! The calls that objects with a reference count have in common.

use ironwave::cl::Sampler;

use crate::prelude::*;

/// A row gives a kind, its retain and release, and its query with the name of the count.
macro_rules! counted {
    ($($kind:ty: $retain:ident $release:ident $($info:ident $counter:ident)?;)*) => {$(
        returns_status!(
            fn $retain(handle: Handle) -> Result<()> {
                retain::<$kind>(handle)
            }

            fn $release(handle: Handle) -> Result<()> {
                release::<$kind>(handle)
            }

            $(fn $info(
                handle: Handle,
                name: u32,
                size: usize,
                out: *mut c_void,
                needed: *mut usize,
            ) -> Result<()> {
                answer(info::<$kind>(handle, name, $counter)?, size, out, needed)
            })?
        );
    )*};
}

// A queue is one of two kinds, and one query of a program reads its caller's array.
counted! {
    Context: clRetainContext clReleaseContext clGetContextInfo CL_CONTEXT_REFERENCE_COUNT;
    Event: clRetainEvent clReleaseEvent clGetEventInfo CL_EVENT_REFERENCE_COUNT;
    Kernel: clRetainKernel clReleaseKernel clGetKernelInfo CL_KERNEL_REFERENCE_COUNT;
    Mem: clRetainMemObject clReleaseMemObject clGetMemObjectInfo CL_MEM_REFERENCE_COUNT;
    Sampler: clRetainSampler clReleaseSampler clGetSamplerInfo CL_SAMPLER_REFERENCE_COUNT;
    Program: clRetainProgram clReleaseProgram;
}
