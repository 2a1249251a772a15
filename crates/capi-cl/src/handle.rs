//! Handles: the one way from a C pointer to an object, and the program's reference counts.
//!
//! A handle is the address of a cell that holds only the dispatch table, which the loader reads.
//! Cells are never freed, so the loader can read a stale handle too. This library never reads
//! through a handle: it looks the address up, and the object's type is the tag.
//!
//! A handle lasts as long as its object, which its children can keep alive after its last release.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError, Weak};

use ironwave::backend::witness::{Fact, Tracked};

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
struct Table {
    entries: BTreeMap<usize, Entry>,
    /// The oldest first.
    free: VecDeque<usize>,
}

static TABLE: Mutex<Table> = Mutex::new(Table {
    entries: BTreeMap::new(),
    free: VecDeque::new(),
});

fn table() -> MutexGuard<'static, Table> {
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Lives in an object, and takes back its handle.
struct Lease(usize);

impl Drop for Lease {
    fn drop(&mut self) {
        let mut table = table();
        table.entries.remove(&self.0);
        table.free.push_back(self.0);
    }
}

/// The handle of `object`, without a new reference.
pub(crate) fn expose(object: Arc<dyn Object>) -> Handle {
    let address = object.header().bind(|| {
        let mut table = table();
        let reused = (table.free.len() > QUARANTINE).then(|| table.free.pop_front());
        let new = || Box::into_raw(Box::new(crate::table::entries().as_ptr())).expose_provenance();
        let address = reused.flatten().unwrap_or_else(new);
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
        (address, Lease(address))
    });
    std::ptr::with_exposed_provenance_mut(address)
}

/// Calls `visit` with the runtime. It is open once there is an object with a count.
fn with_runtime<R>(visit: impl FnOnce(&ironwave::Runtime) -> R) -> Option<R> {
    let platform = crate::platform::platform(std::ptr::null_mut()).ok()?;
    platform.runtime().ok().map(visit)
}

/// The handle of `object`, with a reference that the program must release.
pub(crate) fn hand_out<T: Kind>(object: Arc<T>) -> Handle {
    let handle = count_up(object.clone());
    crate::agents::handed_out(&object);
    handle
}

fn count_up<T: Kind>(object: Arc<T>) -> Handle {
    let handle = expose(object.clone());
    if let Some(entry) = table().entries.get_mut(&handle.addr()) {
        if entry.held.is_none() {
            entry.tracked = with_runtime(|runtime| runtime.track(T::NAME, 0)).flatten();
        }
        entry.count = entry.count.saturating_add(1);
        entry.held.get_or_insert_with(|| object.clone());
    }
    handle
}

pub(crate) fn get<T: Kind>(handle: Handle) -> Result<Arc<T>> {
    let object = table()
        .entries
        .get(&handle.addr())
        .and_then(|it| it.object.upgrade());
    let object = object.and_then(|it| (it as Arc<dyn Any + Send + Sync>).downcast().ok());
    if object.is_none()
        && T::INVALID == CL_INVALID_MEM_OBJECT
        && table().free.contains(&handle.addr())
    {
        with_runtime(|runtime| runtime.tell(|| Fact::StaleObject(T::NAME)));
    }
    object.ok_or_else(|| Error::new(T::INVALID, format!("{handle:?} is no live {}", T::NAME)))
}

pub(crate) fn retain<T: Kind>(handle: Handle) -> Result<()> {
    get::<T>(handle).map(count_up).map(drop)
}

pub(crate) fn release<T: Kind>(handle: Handle) -> Result<()> {
    let _outlives_the_lock = get::<T>(handle)?;
    let mut table = table();
    let entry = table.entries.get_mut(&handle.addr());
    let Some(entry) = entry.filter(|entry| entry.count > 0) else {
        let reason = format!("the {} has been released more often than retained", T::NAME);
        return Err(Error::new(T::INVALID, reason));
    };
    entry.count -= 1;
    if entry.count == 0 {
        (entry.held, entry.tracked) = (None, None);
        drop(table);
        crate::agents::released(handle);
    }
    Ok(())
}

/// Whether the program holds a reference.
pub(crate) fn is_held(handle: Handle) -> bool {
    (table().entries.get(&handle.addr())).is_some_and(|it| it.count > 0)
}

/// The answer of a `clGet*Info` function, whose query for the reference count is `counter`.
pub(crate) fn info<T: Kind>(handle: Handle, name: u32, counter: u32) -> Result<Info> {
    let object = get::<T>(handle)?;
    if name != counter {
        return object.info(name);
    }
    let count = table().entries.get(&handle.addr()).map_or(0, |it| it.count);
    Ok(Info::Uint(count.max(1)))
}
