//! The 18 callbacks, and calling them.

use std::ffi::c_void;
use std::sync::atomic::Ordering::SeqCst;

use crate::Handle;
use crate::interface::Loaded;

/// A kind of object. Its value is the bit of its capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is the OpenCL object of that name")]
pub enum Class {
    Context,
    Queue,
    Event,
    Memory,
    Sampler,
    Program,
    Kernel,
}

impl Class {
    /// The place of its `Create` in the table of callbacks. `Free` follows, and then any third.
    fn first_slot(self) -> usize {
        [0, 2, 4, 7, 10, 12, 15][self as usize]
    }
}

/// One callback, with the arguments that follow the agent and the object.
#[derive(Clone, Copy, Debug)]
pub enum Callback {
    /// An object was made. For an event, the number is its command type.
    Create(Class, u32),
    /// An object is about to go.
    Free(Class),
    /// An event reached a status at a time.
    StatusChanged(i32, i64),
    /// A device took a memory object.
    Acquired(Handle),
    /// A program's build ended.
    Build,
    /// A kernel's argument at an index got a size and a value.
    SetArg(i32, usize, *const c_void),
}

/// Calls `callback` on `object` for each agent that wants it, the last loaded first.
/// No lock may be held.
#[expect(clippy::not_unsafe_ptr_arg_deref, reason = "it only passes handles on")]
pub fn fire(object: Handle, callback: Callback) {
    let (class, place) = match callback {
        Callback::Create(class, _) => (class, 0),
        Callback::Free(class) => (class, 1),
        Callback::StatusChanged(..) => (Class::Event, 2),
        Callback::Acquired(_) => (Class::Memory, 2),
        Callback::Build => (Class::Program, 2),
        Callback::SetArg(..) => (Class::Kernel, 2),
    };
    for agent in crate::load::agents().iter().rev() {
        let function = agent.callbacks[class.first_slot() + place].load(SeqCst);
        if function.is_null() || agent.capabilities.load(SeqCst) >> class as u32 & 1 == 0 {
            continue;
        }
        macro_rules! call {
            ($($value:ident: $type:ty),*) => {{
                type Function = unsafe extern "C" fn(&Loaded, Handle, $($type),*);
                // SAFETY: the agent gave this function for this slot, whose type the header fixes.
                unsafe { std::mem::transmute::<Handle, Function>(function)(agent, object, $($value),*) }
            }};
        }
        // All devices of a context share one address space, so taking memory moves nothing.
        let elapsed = 0;
        match callback {
            Callback::Create(Class::Event, command) => call!(command: u32),
            Callback::Create(..) | Callback::Free(_) | Callback::Build => call!(),
            Callback::StatusChanged(status, time) => call!(status: i32, time: i64),
            Callback::Acquired(device) => call!(device: Handle, elapsed: i64),
            Callback::SetArg(index, size, value) => {
                call!(index: i32, size: usize, value: *const c_void)
            }
        }
    }
}
