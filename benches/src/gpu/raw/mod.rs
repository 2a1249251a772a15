//! The drivers, called by hand as a C program would. Nothing is freed before the process ends.

mod hip;
mod opencl;

use std::ffi::c_void;
use std::ptr::NonNull;

use anyhow::Result;

pub use self::hip::Hip;
pub use self::opencl::OpenCl;

type Handle = *mut c_void;

/// One stream, the kernel, and a buffer for the largest transfer.
pub trait Driver {
    fn launch(&self) -> Result<()>;
    fn finish(&self) -> Result<()>;
    /// Copies to the start of the buffer, and waits.
    fn upload(&self, host: &[u8]) -> Result<()>;
    fn download(&self, host: &mut [u8]) -> Result<()>;
    /// New pinned memory for the largest transfer.
    fn pinned(&self) -> Result<NonNull<[u8]>>;
    fn allocate_and_free(&self, size: usize) -> Result<()>;
}

#[inline]
#[track_caller]
fn check(code: i32) -> Result<()> {
    let place = std::panic::Location::caller();
    anyhow::ensure!(code == 0, "the raw call at {place} gave {code}");
    Ok(())
}

fn largest_at(start: Handle) -> Result<NonNull<[u8]>> {
    let start = NonNull::new(start.cast()).ok_or(anyhow::anyhow!("the address is null"))?;
    Ok(NonNull::slice_from_raw_parts(start, crate::gpu::LARGEST))
}

/// Declares a table of functions, each with the expression that gives its name.
macro_rules! functions {
    ($is_cuda:ident; $($field:ident = $name:expr => ($($type:ty),*) -> $output:ty;)*) => {
        struct Functions {
            $($field: unsafe extern "C" fn($($type),*) -> $output,)*
        }

        impl Functions {
            /// # Safety
            /// The file must be the driver that these signatures are of.
            unsafe fn load(file: &std::path::Path, $is_cuda: bool) -> anyhow::Result<Self> {
                // SAFETY: the caller's promise, and the library is never unloaded.
                unsafe {
                    let library = std::mem::ManuallyDrop::new(libloading::Library::new(file)?);
                    Ok(Self { $($field: *library.get($name.as_bytes())?,)* })
                }
            }
        }
    };
}

use functions;
