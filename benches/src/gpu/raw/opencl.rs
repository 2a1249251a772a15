//! OpenCL, through the ICD loader.

use std::ffi::{CString, c_char, c_void};
use std::ptr::{NonNull, null, null_mut};

use anyhow::{Context, Result};
use ironwave_core::DeviceInfo;

use super::{Driver, Handle, check, functions, largest_at};
use crate::gpu::{GROUP, LARGEST, OPENCL};

const NONE: Handle = null_mut();
const ALL_DEVICES: u64 = 0xffff_ffff;
const DEVICE_NAME: u32 = 0x102b;
const ALLOC_HOST_PTR: u64 = 1 << 4;
const MAP_READ_WRITE: u64 = 3;

functions! { _cuda;
    platforms = "clGetPlatformIDs" => (u32, *mut Handle, *mut u32) -> i32;
    devices = "clGetDeviceIDs" => (Handle, u64, u32, *mut Handle, Handle) -> i32;
    fact = "clGetDeviceInfo" => (Handle, u32, usize, *mut u8, Handle) -> i32;
    context = "clCreateContext" => (Handle, u32, *const Handle, Handle, Handle, *mut i32) -> Handle;
    queue = "clCreateCommandQueue" => (Handle, Handle, u64, *mut i32) -> Handle;
    buffer = "clCreateBuffer" => (Handle, u64, usize, Handle, *mut i32) -> Handle;
    release = "clReleaseMemObject" => (Handle) -> i32;
    program = "clCreateProgramWithSource"
        => (Handle, u32, *const *const c_char, Handle, *mut i32) -> Handle;
    build = "clBuildProgram" => (Handle, u32, Handle, Handle, Handle, Handle) -> i32;
    kernel = "clCreateKernel" => (Handle, *const c_char, *mut i32) -> Handle;
    argument = "clSetKernelArg" => (Handle, u32, usize, *const c_void) -> i32;
    launch = "clEnqueueNDRangeKernel"
        => (Handle, Handle, u32, *const usize, *const usize, *const usize, u32, Handle, Handle) -> i32;
    finish = "clFinish" => (Handle) -> i32;
    write = "clEnqueueWriteBuffer"
        => (Handle, Handle, u32, usize, usize, *const u8, u32, Handle, Handle) -> i32;
    read = "clEnqueueReadBuffer"
        => (Handle, Handle, u32, usize, usize, *mut u8, u32, Handle, Handle) -> i32;
    map = "clEnqueueMapBuffer"
        => (Handle, Handle, u32, u64, usize, usize, u32, Handle, Handle, *mut i32) -> Handle;
}

pub struct OpenCl {
    call: Functions,
    context: Handle,
    queue: Handle,
    kernel: Handle,
    buffer: Handle,
}

/// Runs a call that gives its status through a pointer.
#[track_caller]
fn create(call: impl FnOnce(*mut i32) -> Handle) -> Result<Handle> {
    let mut code = 0;
    let handle = call(&raw mut code);
    check(code).and(Ok(handle))
}

impl OpenCl {
    /// The first device of any platform that has the name in `info`.
    pub fn new(info: &DeviceInfo) -> Result<Self> {
        let (mut platforms, mut count, text) = ([NONE; 16], 0, CString::new(OPENCL)?);
        // SAFETY: each call has the arguments that OpenCL defines, and room for what it writes.
        unsafe {
            let call = Functions::load("libOpenCL.so.1".as_ref(), false)?;
            check((call.platforms)(16, platforms.as_mut_ptr(), &raw mut count))?;
            let named = |&platform: &Handle| {
                let (mut device, mut name) = (NONE, [0; 256]);
                check((call.devices)(
                    platform,
                    ALL_DEVICES,
                    1,
                    &raw mut device,
                    NONE,
                ))
                .ok()?;
                check((call.fact)(
                    device,
                    DEVICE_NAME,
                    256,
                    name.as_mut_ptr(),
                    NONE,
                ))
                .ok()?;
                name.starts_with(info.name.as_bytes()).then_some(device)
            };
            let device = platforms.iter().take(count as usize).find_map(named);
            let device = device.context("the loader does not list the device")?;
            let context = create(|it| (call.context)(NONE, 1, &raw const device, NONE, NONE, it))?;
            let program = create(|it| (call.program)(context, 1, &text.as_ptr(), NONE, it))?;
            check((call.build)(program, 0, NONE, NONE, NONE, NONE))?;
            Ok(Self {
                queue: create(|it| (call.queue)(context, device, 0, it))?,
                kernel: create(|it| (call.kernel)(program, c"bump".as_ptr(), it))?,
                buffer: create(|it| (call.buffer)(context, 0, LARGEST, NONE, it))?,
                context,
                call,
            })
        }
    }
}

impl Driver for OpenCl {
    fn launch(&self) -> Result<()> {
        let (call, kernel, by) = (&self.call, self.kernel, 1_u32);
        // SAFETY: these are the kernel's arguments.
        unsafe {
            check((call.argument)(
                kernel,
                0,
                8,
                (&raw const self.buffer).cast(),
            ))?;
            check((call.argument)(kernel, 1, 4, (&raw const by).cast()))?;
            check((call.launch)(
                self.queue,
                kernel,
                1,
                null(),
                &GROUP,
                &GROUP,
                0,
                NONE,
                NONE,
            ))
        }
    }

    fn finish(&self) -> Result<()> {
        // SAFETY: the queue is alive.
        check(unsafe { (self.call.finish)(self.queue) })
    }

    fn upload(&self, host: &[u8]) -> Result<()> {
        let (start, len) = (host.as_ptr(), host.len());
        // SAFETY: the slice fits the buffer, and outlives the wait.
        check(unsafe {
            (self.call.write)(self.queue, self.buffer, 0, 0, len, start, 0, NONE, NONE)
        })?;
        self.finish()
    }

    fn download(&self, host: &mut [u8]) -> Result<()> {
        let (start, len) = (host.as_mut_ptr(), host.len());
        // SAFETY: the slice fits the buffer, and the call blocks.
        check(unsafe { (self.call.read)(self.queue, self.buffer, 1, 0, len, start, 0, NONE, NONE) })
    }

    fn pinned(&self) -> Result<NonNull<[u8]>> {
        let (call, queue) = (&self.call, self.queue);
        // SAFETY: the map is of the whole buffer, and blocks.
        largest_at(unsafe {
            let buffer =
                create(|it| (call.buffer)(self.context, ALLOC_HOST_PTR, LARGEST, NONE, it))?;
            create(|it| {
                (call.map)(
                    queue,
                    buffer,
                    1,
                    MAP_READ_WRITE,
                    0,
                    LARGEST,
                    0,
                    NONE,
                    NONE,
                    it,
                )
            })?
        })
    }

    fn allocate_and_free(&self, size: usize) -> Result<()> {
        // SAFETY: it frees what it has just allocated.
        unsafe {
            let buffer = create(|it| (self.call.buffer)(self.context, 0, size, NONE, it))?;
            check((self.call.release)(buffer))
        }
    }
}
