//! `printf` in OpenCL C on AMD's HIP, which reads every printf buffer as one of HIP's records.
//!
//! So the runtime is not told that such a kernel prints. The kernel gets a buffer of ours, and its
//! launch waits for it and prints that, as AMD's own runtimes do.

use std::ptr::null_mut;
use std::sync::Arc;

use ironwave_amdgpu::printf::{Formats, HEADER_SIZE, buffer_header};
use ironwave_core::{Error, Result};

use super::Lane;
use crate::device::Gpu;
use crate::sys::call;
use crate::sys::table::hipHostMallocMapped;

/// Pinned memory, which kernels see at the host's address.
struct Records(*mut u8, Arc<Gpu>);

impl Drop for Records {
    fn drop(&mut self) {
        // SAFETY: it is ours, and the runtime waits for the device before it frees.
        self.1
            .release(|api| unsafe { call!(api, hipHostFree(self.0.cast())) });
    }
}

impl Lane {
    /// Has `launch` start a kernel with the address of an empty buffer, and prints what that gets.
    pub(super) fn print(
        &self,
        formats: &Formats,
        launch: impl FnOnce(u64) -> Result<()>,
    ) -> Result<()> {
        let (gpu, mut start, mut text) = (&self.stream.gpu, null_mut(), Vec::new());
        let size = gpu.info.details.printf_buffer;
        // SAFETY: it only writes the address.
        unsafe {
            call!(
                gpu.api,
                hipHostMalloc(&raw mut start, size, hipHostMallocMapped)
            )
        }?;
        let records = Records(start.cast(), gpu.clone());
        // SAFETY: the memory is larger than the header, and no kernel has it yet.
        unsafe {
            records
                .0
                .cast::<[u8; HEADER_SIZE]>()
                .write(buffer_header(size as u32))
        };
        launch(records.0.addr() as u64)?;
        self.stream.synchronize()?;
        // SAFETY: the kernel has ended, and the runtime gives whole pages that it has written.
        let rendered = formats.render(
            unsafe { std::slice::from_raw_parts(records.0, size) },
            &mut text,
        );
        print!("{}", String::from_utf8_lossy(&text));
        rendered.map_err(|error| Error::Binary(error.to_string()))
    }
}
