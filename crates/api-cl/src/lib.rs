//! OpenCL 3.0 over any Ironwave [`Runtime`](ironwave_core::Runtime): its objects, its rules and
//! its error codes.
//!
//! An object is an `Arc`, and holds on to what it was made from. Flags, query names and error
//! codes are the specification's, in [`consts`]. A call that takes a raw pointer or runs a kernel
//! is `unsafe`. What this documentation hides serves the C library, and may change in any release.
//!
//! ```no_run
//! use ironwave_api_cl::consts::*;
//! use ironwave_api_cl::{Context, Kernel, KernelArg, Mem, NdRange, Platform, Program, Queue};
//!
//! # fn example(runtime: ironwave_core::Runtime) -> ironwave_api_cl::Result<()> {
//! let devices = Platform::new(runtime).devices(CL_DEVICE_TYPE_DEFAULT)?;
//! let context = Context::new(&devices, Default::default())?;
//! let queue = Queue::new(&context, &devices[0], 0)?;
//! let text = "kernel void twice(global int *p) { p[get_global_id(0)] *= 2; }";
//! let program = Program::with_source(&context, text);
//! program.build(&[], "")?;
//! let kernel = Kernel::new(&program, "twice")?;
//! let numbers = Mem::with_data(&context, CL_MEM_READ_WRITE, &[1, 2, 3])?;
//! kernel.set_arg(0, KernelArg::Mem(Some(&numbers)))?;
//! // SAFETY: the kernel stays within its buffer.
//! unsafe { queue.enqueue_nd_range(&kernel, NdRange::new(&[3]), &[]) }?;
//! assert_eq!(queue.read::<i32>(&numbers, 0, 3, &[])?, [2, 4, 6]);
//! # Ok(())
//! # }
//! ```

pub mod consts;
mod context;
mod device;
mod device_queue;
mod error;
mod event;
mod gl;
mod kernel;
mod mem;
mod object;
mod platform;
mod program;
mod properties;
mod queue;
mod sampler;

pub use ironwave_core::BusAddress;
pub use ironwave_core::surface::HostBlock;

pub use self::context::{Context, ContextOptions};
pub use self::device::Device;
pub use self::device_queue::DeviceQueue;
pub use self::error::{Error, Result};
pub use self::event::Event;
pub use self::kernel::{Kernel, KernelArg};
pub use self::mem::{ImageShape, Mem};
pub use self::object::{Info, Object};
pub use self::platform::Platform;
pub use self::program::{LinkError, Program};
pub use self::queue::{ImageAt, NdRange, Pixels, Queue, Rect, WaitList};
pub use self::sampler::Sampler;

use self::object::Header;

/// What only the C library needs.
#[doc(hidden)]
pub mod binding {
    pub use opencl_sys::cl_icd::cl_icd_dispatch;
    pub use opencl_sys::{cl_image_desc, cl_image_format};

    pub use crate::kernel::ArgKind;
    pub use crate::object::Header;
}
