//! Handles: the one way from a C pointer to an object, and the program's reference counts.
//!
//! A handle is the address of a cell that holds only the dispatch table, which the loader reads.
//! Cells are never freed, so the loader can read a stale handle too. This library never reads
//! through a handle: it looks the address up, and the object's type is the tag.
//!
//! A handle lasts as long as its object, which its children can keep alive after its last release.
//! A forked child knows only those of the platform and its devices, which name its own there.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::AtomicPtr;
use std::sync::{LazyLock, Mutex, Weak};

use ironwave::backend::observer::{RuntimeEvent, Tracked};
use ironwave_capi_common::{PerProcess, lock};

use crate::platform::platform;
use crate::prelude::*;

pub(crate) type Handle = *mut c_void;

/// How many other cells are handed out before one is used again, so that a stale handle is
/// refused and not taken for a new object.
const QUARANTINE: usize = 1 << 16;

/// A kind of object, and the error for a handle that is not of that kind.
pub(crate) trait Kind: Object {
    const NAME: &str;
    const INVALID: i32;
}

macro_rules! kinds {
    ($($kind:ty: $name:literal, $code:ident;)*) => {$(
        impl Kind for $kind {
            const NAME: &str = $name;
            const INVALID: i32 = $code;
        }
    )*};
}

kinds! {
    Platform: "platform", CL_INVALID_PLATFORM;
    Device: "device", CL_INVALID_DEVICE;
    Context: "context", CL_INVALID_CONTEXT;
    Queue: "command queue", CL_INVALID_COMMAND_QUEUE;
    ironwave::cl::DeviceQueue: "device-side queue", CL_INVALID_DEVICE_QUEUE;
    Mem: "memory object", CL_INVALID_MEM_OBJECT;
    ironwave::cl::Sampler: "sampler", CL_INVALID_SAMPLER;
    Program: "program", CL_INVALID_PROGRAM;
    Kernel: "kernel", CL_INVALID_KERNEL;
    Event: "event", CL_INVALID_EVENT;
}

struct Entry {
    object: Weak<dyn Object>,
    /// The program's references, and the one strong pointer that stands for all of them.
    count: u32,
    held: Option<Arc<dyn Object>>,
    /// Makes those references a leak, while checks are on.
    tracked: Option<Tracked>,
}

/// No object may be dropped under this lock, since that takes it again.
#[derive(Default)]
struct Table {
    entries: BTreeMap<usize, Entry>,
    /// The oldest first.
    free: VecDeque<usize>,
}

static TABLE: PerProcess<Mutex<Table>> = PerProcess::new();

/// The cells of the platform and then of its devices, which are the same in every process.
static ROOTS: LazyLock<[AtomicPtr<c_void>; 256]> =
    LazyLock::new(|| std::array::from_fn(|_| AtomicPtr::new(dispatch())));

fn dispatch() -> Handle {
    crate::table::entries().as_ptr().cast_mut().cast()
}

fn root_of(object: &dyn Any) -> Option<usize> {
    let index = match object.downcast_ref::<Device>() {
        Some(device) => device.is_online().then(|| device.core().index() + 1),
        None => object.is::<Platform>().then_some(0),
    };
    Some(std::ptr::from_ref(ROOTS.get(index?)?).expose_provenance())
}

/// The handle of `object`, without a new reference.
pub(crate) fn expose(object: Arc<dyn Object>) -> Handle {
    let make = || {
        let mut table = lock(&TABLE);
        let reused = || (table.free.len() > QUARANTINE).then(|| table.free.pop_front())?;
        let new = || Box::into_raw(Box::new(dispatch())).expose_provenance();
        let address = root_of(&*object).or_else(reused).unwrap_or_else(new);
        let entry = Entry {
            object: Arc::downgrade(&object),
            count: 0,
            tracked: None,
            // A device has no count, and its handle is good for the life of the process.
            held: (&*object as &dyn Any)
                .is::<Device>()
                .then(|| object.clone()),
        };
        table.entries.insert(address, entry);
        address
    };
    let take_back = |address: usize| {
        let mut table = lock(&TABLE);
        table.entries.remove(&address);
        table.free.push_back(address);
    };
    std::ptr::with_exposed_provenance_mut(object.header().bind(make, take_back))
}

/// Calls `visit` with the runtime. It is open once there is an object with a count.
pub(crate) fn with_runtime<R>(visit: impl FnOnce(&ironwave::Runtime) -> R) -> Option<R> {
    platform().runtime().ok().map(visit)
}

/// The handle of `object`, with a reference that the program must release.
pub(crate) fn hand_out<T: Kind>(object: Arc<T>) -> Handle {
    let handle = count_up(object.clone());
    crate::agents::handed_out(&object);
    handle
}

fn count_up<T: Kind>(object: Arc<T>) -> Handle {
    let handle = expose(object.clone());
    if let Some(entry) = lock(&TABLE).entries.get_mut(&handle.addr()) {
        if entry.held.is_none() {
            entry.tracked = with_runtime(|runtime| runtime.track(T::NAME, 0)).flatten();
        }
        entry.count = entry.count.saturating_add(1);
        entry.held.get_or_insert_with(|| object.clone());
    }
    handle
}

/// The object, if the handle is of a live one of this kind.
pub(crate) fn find<T: Kind>(handle: Handle) -> Option<Arc<T>> {
    let object = lock(&TABLE).entries.get(&handle.addr())?.object.upgrade()?;
    (object as Arc<dyn Any + Send + Sync>).downcast().ok()
}

/// The live objects of this kind.
pub(crate) fn all<T: Kind>() -> impl Iterator<Item = Arc<T>> {
    let addresses = Vec::from_iter(lock(&TABLE).entries.keys().copied());
    (addresses.into_iter()).filter_map(|it| find(std::ptr::with_exposed_provenance_mut(it)))
}

pub(crate) fn get<T: Kind>(handle: Handle) -> Result<Arc<T>> {
    find(handle).map_or_else(|| get_unknown(handle), Ok)
}

#[cold]
fn get_unknown<T: Kind>(handle: Handle) -> Result<Arc<T>> {
    let is_root = ROOTS.as_ptr_range().contains(&handle.cast_const().cast());
    match T::INVALID {
        // A child may have these from its parent.
        CL_INVALID_PLATFORM if is_root => _ = platform(),
        CL_INVALID_DEVICE if is_root => {
            for device in platform().devices(CL_DEVICE_TYPE_ALL).unwrap_or_default() {
                expose(device);
            }
        }
        CL_INVALID_MEM_OBJECT => {
            let is_stale = lock(&TABLE).free.contains(&handle.addr());
            if is_stale {
                with_runtime(|runtime| runtime.emit(|| RuntimeEvent::StaleObject(T::NAME)));
            }
        }
        _ => {}
    }
    find(handle).ok_or_else(|| Error::new(T::INVALID, format!("{handle:?} is no live {}", T::NAME)))
}

pub(crate) fn retain<T: Kind>(handle: Handle) -> Result<()> {
    get::<T>(handle).map(count_up).map(drop)
}

pub(crate) fn release<T: Kind>(handle: Handle) -> Result<()> {
    // It outlives the lock.
    let object = get::<T>(handle)?;
    let mut table = lock(&TABLE);
    let entry = table.entries.get_mut(&handle.addr());
    let Some(entry) = entry.filter(|entry| entry.count > 0) else {
        let reason = format!("the {} has been released more often than retained", T::NAME);
        return Err(Error::new(T::INVALID, reason));
    };
    entry.count -= 1;
    if entry.count == 0 {
        (entry.held, entry.tracked) = (None, None);
        drop(table);
        if let Some(event) = (&*object as &dyn Any).downcast_ref::<Event>() {
            event.abandon();
        }
        crate::agents::released(handle);
    }
    Ok(())
}

/// Whether the program holds a reference.
pub(crate) fn is_held(handle: Handle) -> bool {
    (lock(&TABLE).entries.get(&handle.addr())).is_some_and(|it| it.count > 0)
}

/// The answer of a `clGet*Info` function, whose query for the reference count is `counter`.
pub(crate) fn info<T: Kind>(handle: Handle, name: u32, counter: u32) -> Result<Info> {
    let object = get::<T>(handle)?;
    if name != counter {
        return object.info(name);
    }
    let count = lock(&TABLE)
        .entries
        .get(&handle.addr())
        .map_or(0, |it| it.count);
    Ok(Info::Uint(count.max(1)))
}
