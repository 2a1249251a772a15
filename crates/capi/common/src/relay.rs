//! C agents in a program that has no OpenCL objects: core's notices become the callbacks.
//!
//! A handle here only names its object. It points to a dispatch table all the same, whose every
//! entry refuses, so an agent that passes it to OpenCL gets an error and not a crash.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, LazyLock, Mutex};

use ironwave_api_cl::binding::cl_icd_dispatch;
use ironwave_api_cl::consts::*;
use ironwave_core::{
    Agent, ArgumentValue, CommandId, Endpoint, Interests, Notice, Result, Runtime, Stamp, Work,
};

use crate::{Callback, Class, Handle, fire, lock, now};

/// How many other handles are freed before one is used again.
const QUARANTINE: usize = 4096;

/// Loads the agents, and tells them what `runtime` does. At exit `drain` runs, and they are unloaded.
pub fn relay(runtime: &Runtime, drain: fn()) {
    crate::load(None);
    if !crate::load::agents().is_empty() {
        let (id, runtime) = (runtime.attach(Arc::new(Relay::default())), runtime.clone());
        crate::at_exit(move || {
            drain();
            runtime.detach(id);
            crate::unload();
        });
    }
}

/// An object's class, none for a device, and its numbers.
type Key = (Option<Class>, u64, u64);

#[derive(Default)]
struct Relay(Mutex<Handles>);

#[derive(Default)]
struct Handles {
    live: HashMap<Key, usize>,
    free: VecDeque<usize>,
}

fn key(class: Class, id: &u64) -> Key {
    (Some(class), 0, *id)
}

fn key_of(command: &CommandId) -> Key {
    (Some(Class::Event), command.queue, command.sequence)
}

impl Relay {
    fn handle(&self, key: Key) -> Handle {
        let Handles { live, free } = &mut *lock(&self.0);
        let address = live.entry(key).or_insert_with(|| {
            let reused = (free.len() > QUARANTINE).then(|| free.pop_front());
            let new = || Box::into_raw(Box::new(REFUSALS.as_ptr())).expose_provenance();
            reused.flatten().unwrap_or_else(new)
        });
        std::ptr::with_exposed_provenance_mut(*address)
    }

    fn create(&self, key: Key, command: u32) {
        if let Some(class) = key.0 {
            fire(self.handle(key), Callback::Create(class, command));
        }
    }

    fn free(&self, key: Key) {
        if let Some(class) = key.0 {
            fire(self.handle(key), Callback::Free(class));
        }
        let Handles { live, free } = &mut *lock(&self.0);
        free.extend(live.remove(&key));
    }

    fn status(&self, key: Key, status: i32) {
        fire(self.handle(key), Callback::StatusChanged(status, now()));
    }

    fn set_arg(&self, kernel: Key, index: usize, value: &ArgumentValue) {
        let pointer: [u8; 8];
        let (size, bytes): (usize, Option<&[u8]>) = match value {
            ArgumentValue::Memory { memory, .. } => {
                let handle = self.handle(key(Class::Memory, memory));
                pointer = (handle.addr() as u64).to_ne_bytes();
                (pointer.len(), Some(&pointer))
            }
            ArgumentValue::Address(address) => {
                pointer = address.to_ne_bytes();
                (pointer.len(), Some(&pointer))
            }
            ArgumentValue::Bytes(bytes) => (bytes.len(), Some(bytes)),
            ArgumentValue::Local(size) => (*size, None),
            _ => (0, None),
        };
        let value = bytes.map_or(std::ptr::null(), |it| it.as_ptr().cast());
        let callback = Callback::SetArg(index as i32, size, value);
        fire(self.handle(kernel), callback);
    }
}

impl Agent for Relay {
    fn interests(&self) -> Interests {
        Interests::all() - Interests::WAITS - Interests::TIMES
    }

    fn notify(&self, notice: &Notice, _: Stamp) {
        use {Class as C, Notice as N};
        match notice {
            N::ContextCreated { context, .. } => self.create(key(C::Context, context), 0),
            N::ContextFreed { context, .. } => self.free(key(C::Context, context)),
            N::QueueCreated { queue, .. } => self.create(key(C::Queue, queue), 0),
            N::QueueFreed { queue, .. } => self.free(key(C::Queue, queue)),
            N::CommandEnqueued { command, work, .. } => {
                self.create(key_of(command), command_type(work));
                self.status(key_of(command), CL_QUEUED);
            }
            N::CommandSubmitted { command, .. } => self.status(key_of(command), CL_SUBMITTED),
            N::CommandStarted { command, .. } => self.status(key_of(command), CL_RUNNING),
            N::CommandFinished {
                command, result, ..
            } => self.status(key_of(command), final_status(result)),
            N::CommandFreed { command, .. } => self.free(key_of(command)),
            N::UserEventCreated { event, .. } => {
                self.create(key(C::Event, event), CL_COMMAND_USER);
                self.status(key(C::Event, event), CL_SUBMITTED);
            }
            N::UserEventSet { event, result, .. } => {
                self.status(key(C::Event, event), final_status(result));
            }
            N::UserEventFreed { event, .. } => self.free(key(C::Event, event)),
            N::MemoryCreated { memory, .. } => self.create(key(C::Memory, memory), 0),
            N::MemoryAcquired { memory, device, .. } => {
                let callback = Callback::Acquired(self.handle((None, 0, *device as u64)));
                fire(self.handle(key(C::Memory, memory)), callback);
            }
            N::MemoryFreed { memory, .. } => self.free(key(C::Memory, memory)),
            N::SamplerCreated { sampler, .. } => self.create(key(C::Sampler, sampler), 0),
            N::SamplerFreed { sampler, .. } => self.free(key(C::Sampler, sampler)),
            N::ProgramCreated { program, .. } => self.create(key(C::Program, program), 0),
            N::ProgramBuilt { program, .. } => {
                fire(self.handle(key(C::Program, program)), Callback::Build);
            }
            N::ProgramFreed { program, .. } => self.free(key(C::Program, program)),
            N::KernelCreated { kernel, .. } => self.create(key(C::Kernel, kernel), 0),
            N::KernelArgumentSet {
                kernel,
                index,
                value,
                ..
            } => self.set_arg(key(C::Kernel, kernel), *index, value),
            N::KernelFreed { kernel, .. } => self.free(key(C::Kernel, kernel)),
            _ => {}
        }
    }
}

fn final_status(result: &Result<()>) -> i32 {
    let code = |error| ironwave_api_cl::Error::from(error).code();
    result.clone().map_or_else(code, |()| CL_COMPLETE)
}

fn command_type(work: &Work) -> u32 {
    match work {
        Work::Launch { .. } => CL_COMMAND_NDRANGE_KERNEL,
        Work::Copy { from, to, .. } => match (from, to) {
            (Endpoint::Host, Endpoint::Device) => CL_COMMAND_WRITE_BUFFER,
            (Endpoint::Device, Endpoint::Host) => CL_COMMAND_READ_BUFFER,
            _ => CL_COMMAND_COPY_BUFFER,
        },
        Work::Fill { .. } => CL_COMMAND_FILL_BUFFER,
        Work::HostFn => CL_COMMAND_NATIVE_KERNEL,
        Work::Map => CL_COMMAND_MAP_BUFFER,
        Work::Unmap => CL_COMMAND_UNMAP_MEM_OBJECT,
        _ => CL_COMMAND_MARKER,
    }
}

/// In the C calling convention a function may ignore the arguments that it is given.
type Refusal = extern "C" fn() -> isize;

static REFUSALS: LazyLock<Vec<Refusal>> = LazyLock::new(|| {
    extern "C" fn error() -> isize {
        CL_INVALID_OPERATION as isize
    }
    extern "C" fn null() -> isize {
        0
    }
    let mut table = vec![error as Refusal; size_of::<cl_icd_dispatch>() / size_of::<Refusal>()];
    macro_rules! return_null {
        ($($name:ident)*) => {
            $(table[std::mem::offset_of!(cl_icd_dispatch, $name) / size_of::<Refusal>()] = null;)*
        };
    }
    return_null! {
        clCreateContext clCreateCommandQueue clCreateCommandQueueWithProperties clCreateBuffer
        clCreateBufferWithProperties clCreateSubBuffer clCreateImage clCreateImage2D clCreateImage3D
        clCreateImageWithProperties clCreatePipe clCreateSampler clCreateSamplerWithProperties
        clCreateProgramWithSource clCreateProgramWithBinary clCreateProgramWithBuiltInKernels
        clCreateProgramWithIL clLinkProgram clCreateKernel clCloneKernel clCreateUserEvent
        clEnqueueMapBuffer clEnqueueMapImage clSVMAlloc clCreateFromGLBuffer clCreateFromGLTexture
        clCreateFromGLTexture2D clCreateFromGLTexture3D clCreateFromGLRenderbuffer
        clCreateEventFromGLsyncKHR clCreateFromEGLImageKHR clCreateEventFromEGLSyncKHR
    }
    table
});
