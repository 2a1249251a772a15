//! The births and ends of objects.
//!
//! An agent may query an object in its `Free` callback, so this module holds a reference to each
//! one. An object ends when that reference is the only one left.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Mutex;

use ironwave_capi_common::{Callback, Class, PerProcess, fire, lock};

use crate::handle::Kind;
use crate::prelude::*;

static OBJECTS: PerProcess<Mutex<Objects>> = PerProcess::new();

#[derive(Default)]
struct Objects {
    /// By handle.
    live: BTreeMap<usize, Known>,
    /// The handles that the program no longer holds, by the order of birth.
    suspects: BTreeMap<u64, usize>,
    births: u64,
}

struct Known {
    object: Arc<dyn Object>,
    class: Class,
    birth: u64,
    /// It is an event that has more statuses to come.
    is_pending: bool,
    /// For a memory object, the handle of the device that used it last.
    holder: usize,
}

/// Fires `Create` for an object that is new.
pub(super) fn announce<T: Kind>(object: &Arc<T>) {
    let class = match T::INVALID {
        CL_INVALID_CONTEXT => Class::Context,
        CL_INVALID_COMMAND_QUEUE => Class::Queue,
        CL_INVALID_EVENT => Class::Event,
        CL_INVALID_MEM_OBJECT => Class::Memory,
        CL_INVALID_SAMPLER => Class::Sampler,
        CL_INVALID_PROGRAM => Class::Program,
        CL_INVALID_KERNEL => Class::Kernel,
        _ => return,
    };
    let handle = expose(object.clone());
    let command = match class {
        Class::Event => object.info(CL_EVENT_COMMAND_TYPE).ok(),
        _ => None,
    };
    let command = command.and_then(|it| it.number()).unwrap_or(0) as u32;
    let mut objects = lock(&OBJECTS);
    if objects.live.contains_key(&handle.addr()) {
        return;
    }
    objects.births += 1;
    let known = Known {
        object: object.clone(),
        class,
        birth: objects.births,
        is_pending: class == Class::Event && command != CL_COMMAND_USER,
        holder: 0,
    };
    objects.live.insert(handle.addr(), known);
    drop(objects);
    fire(handle, Callback::Create(class, command));
    let object: Arc<dyn Any + Send + Sync> = object.clone();
    if let Some(user) = object
        .downcast()
        .ok()
        .filter(|_| command == CL_COMMAND_USER)
    {
        super::events::user_event_made(user);
    }
}

/// Notes that a memory object is now on `device`, or with none on the host. Fires `Acquired` if
/// that is news, or a migration.
pub(super) fn acquire(mem: usize, device: Option<&Arc<Device>>, is_migration: bool) {
    let device = device.map_or(Handle::default(), |it| expose(it.clone()));
    let replace = |known: &mut Known| std::mem::replace(&mut known.holder, device.addr());
    let before = lock(&OBJECTS).live.get_mut(&mem).map(replace);
    if before.is_some_and(|it| is_migration || it != device.addr()) && !device.is_null() {
        let mem = std::ptr::with_exposed_provenance_mut(mem);
        fire(mem, Callback::Acquired(device));
    }
}

/// Notes that the object may end as soon as its children have.
pub(super) fn suspect(handle: Handle) {
    let Objects { live, suspects, .. } = &mut *lock(&OBJECTS);
    if let Some(known) = live.get(&handle.addr()).filter(|it| !it.is_pending) {
        suspects.insert(known.birth, handle.addr());
    }
}

/// Notes that an event's last status has been told.
pub(super) fn settled(event: Handle) {
    if let Some(known) = lock(&OBJECTS).live.get_mut(&event.addr()) {
        known.is_pending = false;
    }
    if !crate::handle::is_held(event) {
        suspect(event);
    }
}

/// Fires `Free` for each object that nothing else holds, the oldest first, and drops it.
pub(super) fn sweep() {
    loop {
        let mut objects = lock(&OBJECTS);
        let Objects { live, suspects, .. } = &mut *objects;
        let is_alone = |handle: &&usize| {
            (live.get(handle)).is_some_and(|known| Arc::strong_count(&known.object) == 1)
        };
        let Some(&handle) = suspects.values().find(is_alone) else {
            return;
        };
        let Some(known) = live.remove(&handle) else {
            return;
        };
        suspects.remove(&known.birth);
        drop(objects);
        let handle = std::ptr::with_exposed_provenance_mut(handle);
        fire(handle, Callback::Free(known.class));
    }
}
