//! The few calls of OpenCL's loader that the host program makes, as a C program would make them.

use std::ffi::{CStr, CString, c_char, c_void};
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, ensure};
use libloading::Library;

pub type Handle = *mut c_void;

const PLATFORM_NAME: u32 = 0x902;
const ALL_DEVICES: u64 = 0xffff_ffff;
const READ_WRITE: u64 = 1;
const READ_ONLY_COPY: u64 = 4 | 32;
const ONE_FLOAT: [u32; 2] = [0x10b0, 0x10de];
const OUT_OF_ORDER: u64 = 1;

macro_rules! api {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        #[expect(non_snake_case, reason = "the names are OpenCL's")]
        struct Api {
            $($name: unsafe extern "C" fn($($parameter),*) -> $result,)*
        }

        impl Api {
            fn load() -> Result<Self> {
                // SAFETY: the loader has these signatures, and is never unloaded.
                unsafe {
                    let library = Library::new("libOpenCL.so.1").context("install ocl-icd-libopencl1")?;
                    let library = Box::leak(Box::new(library));
                    Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* })
                }
            }
        }
    };
}

api! {
    clGetPlatformIDs(u32, *mut Handle, *mut u32) -> i32;
    clGetPlatformInfo(Handle, u32, usize, *mut u8, *mut usize) -> i32;
    clGetDeviceIDs(Handle, u64, u32, *mut Handle, *mut u32) -> i32;
    clCreateContext(*const isize, u32, *const Handle, Handle, Handle, *mut i32) -> Handle;
    clCreateCommandQueue(Handle, Handle, u64, *mut i32) -> Handle;
    clCreateProgramWithSource(Handle, u32, *const *const u8, *const usize, *mut i32) -> Handle;
    clBuildProgram(Handle, u32, *const Handle, *const c_char, Handle, Handle) -> i32;
    clCreateKernel(Handle, *const c_char, *mut i32) -> Handle;
    clCreateBuffer(Handle, u64, usize, Handle, *mut i32) -> Handle;
    clCreateImage2D(Handle, u64, *const [u32; 2], usize, usize, usize, *const u32, *mut i32) -> Handle;
    clSetKernelArg(Handle, u32, usize, *const c_void) -> i32;
    clEnqueueWriteBuffer(Handle, Handle, u32, usize, usize, *const u32, u32, Handle, Handle) -> i32;
    clEnqueueReadBuffer(Handle, Handle, u32, usize, usize, *mut u32, u32, Handle, Handle) -> i32;
    clEnqueueNDRangeKernel(
        Handle, Handle, u32, *const usize, *const usize, *const usize, u32, *const Handle, Handle
    ) -> i32;
    clCreateUserEvent(Handle, *mut i32) -> Handle;
    clSetUserEventStatus(Handle, i32) -> i32;
    clFinish(Handle) -> i32;
}

/// Makes a call that returns a status.
macro_rules! call {
    ($api:expr, $name:ident($($argument:expr),*)) => {{
        // SAFETY: each use passes live handles, and pointers to as many bytes as it names.
        let status = unsafe { ($api.$name)($($argument),*) };
        ensure!(status == 0, "{} failed with {status}", stringify!($name));
    }};
}

/// Makes a call that returns an object.
macro_rules! create {
    ($api:expr, $name:ident($($argument:expr),*)) => {{
        let mut status = 0;
        // SAFETY: as in `call`.
        let handle = unsafe { ($api.$name)($($argument,)* &raw mut status) };
        ensure!(status == 0, "{} failed with {status}", stringify!($name));
        handle
    }};
}

/// A queue and a built program on the first device of a platform. The process's end frees them.
pub struct Host {
    api: Api,
    device: Handle,
    context: Handle,
    queue: Handle,
    program: Handle,
}

/// A kernel with its two buffers.
pub struct Job<'a> {
    host: &'a Host,
    kernel: Handle,
    output: Handle,
    words: usize,
}

impl Host {
    /// Uses the first platform, which must have this name.
    pub fn open(name: &str, source: &str) -> Result<Self> {
        let api = Api::load()?;
        let (mut platform, mut device, mut text) = (null_mut(), null_mut(), [0; 256]);
        call!(api, clGetPlatformIDs(1, &raw mut platform, null_mut()));
        let (size, room) = (text.len(), text.as_mut_ptr());
        call!(
            api,
            clGetPlatformInfo(platform, PLATFORM_NAME, size, room, null_mut())
        );
        let found = CStr::from_bytes_until_nul(&text)?.to_string_lossy();
        ensure!(found == name, "the platform is {found}, not {name}");
        call!(
            api,
            clGetDeviceIDs(platform, ALL_DEVICES, 1, &raw mut device, null_mut())
        );
        let context = create!(
            api,
            clCreateContext(null(), 1, &device, null_mut(), null_mut())
        );
        let queue = create!(api, clCreateCommandQueue(context, device, 0));
        let (start, len) = (source.as_ptr(), source.len());
        let program = create!(api, clCreateProgramWithSource(context, 1, &start, &len));
        call!(
            api,
            clBuildProgram(program, 1, &device, c"".as_ptr(), null_mut(), null_mut())
        );
        Ok(Self {
            api,
            device,
            context,
            queue,
            program,
        })
    }

    /// The kernel gets `input`, an output of the same size, and that size.
    pub fn job(&self, name: &str, input: &[u32]) -> Result<Job<'_>> {
        let buffer = self.buffer(input.len())?;
        self.write(buffer, input)?;
        self.job_on(name, buffer, input.len())
    }

    /// The same where the input is an image of floats.
    pub fn image_job(&self, name: &str, input: &[u32], width: usize) -> Result<Job<'_>> {
        let (context, height, texels) = (self.context, input.len() / width, input.as_ptr());
        let image = create!(
            self.api,
            clCreateImage2D(
                context,
                READ_ONLY_COPY,
                &ONE_FLOAT,
                width,
                height,
                0,
                texels
            )
        );
        self.job_on(name, image, input.len())
    }

    fn buffer(&self, words: usize) -> Result<Handle> {
        Ok(create!(
            self.api,
            clCreateBuffer(self.context, READ_WRITE, 4 * words, null_mut())
        ))
    }

    fn job_on(&self, name: &str, input: Handle, words: usize) -> Result<Job<'_>> {
        let (api, name, output) = (&self.api, CString::new(name)?, self.buffer(words)?);
        let kernel = create!(api, clCreateKernel(self.program, name.as_ptr()));
        for (index, memory) in (0..).zip([input, output]) {
            let value = (&raw const memory).cast();
            call!(
                api,
                clSetKernelArg(kernel, index, size_of::<Handle>(), value)
            );
        }
        let count = u32::try_from(words)?;
        call!(api, clSetKernelArg(kernel, 2, 4, (&raw const count).cast()));
        Ok(Job {
            host: self,
            kernel,
            output,
            words,
        })
    }

    /// Another queue.
    pub fn queue(&self, is_in_order: bool) -> Result<Handle> {
        let properties = if is_in_order { 0 } else { OUT_OF_ORDER };
        Ok(create!(
            self.api,
            clCreateCommandQueue(self.context, self.device, properties)
        ))
    }

    pub fn finish(&self, queue: Handle) -> Result<()> {
        call!(self.api, clFinish(queue));
        Ok(())
    }

    pub fn user_event(&self) -> Result<Handle> {
        Ok(create!(self.api, clCreateUserEvent(self.context)))
    }

    pub fn complete(&self, user_event: Handle) -> Result<()> {
        call!(self.api, clSetUserEventStatus(user_event, 0));
        Ok(())
    }

    fn write(&self, buffer: Handle, words: &[u32]) -> Result<()> {
        let (size, from, none) = (size_of_val(words), words.as_ptr(), null_mut());
        call!(
            self.api,
            clEnqueueWriteBuffer(self.queue, buffer, 1, 0, size, from, 0, none, none)
        );
        Ok(())
    }
}

impl Job<'_> {
    pub fn clear(&self) -> Result<()> {
        self.host.write(self.output, &vec![0; self.words])
    }

    /// Launches the kernel so many times, and waits.
    pub fn run(&self, [grid, group]: &[Vec<usize>; 2], launches: usize) -> Result<()> {
        let (Host { api, queue, .. }, none) = (self.host, null_mut());
        let (rank, grid, group) = (grid.len() as u32, grid.as_ptr(), group.as_ptr());
        for _ in 0..launches {
            call!(
                api,
                clEnqueueNDRangeKernel(
                    *queue,
                    self.kernel,
                    rank,
                    null(),
                    grid,
                    group,
                    0,
                    null(),
                    none
                )
            );
        }
        call!(api, clFinish(*queue));
        Ok(())
    }

    /// Launches one work-group of `items`, from the work-item `first` on, behind `events`.
    pub fn launch(
        &self,
        queue: Handle,
        first: usize,
        items: usize,
        events: &[Handle],
    ) -> Result<()> {
        let list = events.first().map_or(null(), |_| events.as_ptr());
        let (kernel, count, none) = (self.kernel, events.len() as u32, null_mut());
        call!(
            self.host.api,
            clEnqueueNDRangeKernel(queue, kernel, 1, &first, &items, &items, count, list, none)
        );
        Ok(())
    }

    /// Writes each of `parts` to its place in the output without blocking, and then waits.
    pub fn write_parts(&self, parts: impl Iterator<Item = Vec<u32>>) -> Result<()> {
        let (Host { api, queue, .. }, none) = (self.host, null_mut());
        let (mut lent, mut at) = (Vec::new(), 0);
        for part in parts {
            let (size, from) = (size_of_val(&part[..]), part.as_ptr());
            lent.push(part);
            call!(
                api,
                clEnqueueWriteBuffer(*queue, self.output, 0, at, size, from, 0, none, none)
            );
            at += size;
        }
        self.host.finish(*queue)
    }

    pub fn output(&self) -> Result<Vec<u32>> {
        let (Host { api, queue, .. }, none) = (self.host, null_mut());
        let mut words = vec![0; self.words];
        let (size, to) = (4 * self.words, words.as_mut_ptr());
        call!(
            api,
            clEnqueueReadBuffer(*queue, self.output, 1, 0, size, to, 0, none, none)
        );
        Ok(words)
    }
}
