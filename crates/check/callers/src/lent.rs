//! Notices when the program gives up memory of its own that it has lent to a graph.
//!
//! For the heap, the hook that `ironwave check` preloads tells of each `free`. For the stack, the
//! frame that holds the bytes is gone once its return address is.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::CallSite;
use crate::stack::{self, Return};
use crate::system;

/// How many addresses on the heap are watched at once. Each `free` looks at all that are.
const MAX_WATCHED: usize = 1024;
const MAX_CALLS: usize = 16;

/// It has no lock and does not allocate, because `free` uses it.
struct Slot {
    /// 0 while the slot is vacant.
    address: AtomicUsize,
    is_freed: AtomicBool,
    /// The calls that led to the free.
    calls: [AtomicUsize; MAX_CALLS],
}

static SLOTS: [Slot; MAX_WATCHED] = [const {
    Slot {
        address: AtomicUsize::new(0),
        is_freed: AtomicBool::new(false),
        calls: [const { AtomicUsize::new(0) }; MAX_CALLS],
    }
}; MAX_WATCHED];
/// How many slots have ever been used.
static USED: AtomicUsize = AtomicUsize::new(0);

type Listener = extern "C" fn(usize, usize);
/// Gives the preloaded hook a listener.
static LISTEN: OnceLock<extern "C" fn(Listener)> = OnceLock::new();

pub(crate) fn prepare() {
    let symbol = system::symbol(c"ironwave_on_free");
    // SAFETY: it is null, or the hook's function.
    if let Some(listen) = unsafe { std::mem::transmute::<*mut _, Option<_>>(symbol) } {
        let _ = LISTEN.set(listen);
    }
}

extern "C" fn on_free(start: usize, size: usize) {
    for slot in &SLOTS[..USED.load(Acquire)] {
        if slot.address.load(Acquire).wrapping_sub(start) < size
            && !slot.is_freed.swap(true, AcqRel)
        {
            let mut calls = slot.calls.iter();
            stack::unwind(|call| calls.next().map(|it| it.store(call.to, Release)).is_some());
        }
    }
}

/// How lent memory came to an end.
pub enum Ending {
    /// It was freed here.
    Freed(CallSite),
    /// It was a variable of a function that has returned.
    Returned,
}

enum Watch {
    Heap(&'static Slot),
    /// The return of the function that owns it.
    Stack(Return),
}

/// A watch on the lifetime of one of the host's addresses.
pub struct Lent(Watch);

impl Lent {
    /// Starts a watch, unless nothing would tell of the memory's end.
    pub fn new(address: usize, read: impl Fn(usize) -> Option<usize>) -> Option<Self> {
        if stack::holds(address) {
            let mut owner = None;
            stack::unwind(|call| {
                owner = Some(call).filter(|it| it.slot > address);
                owner.is_none()
            });
            let owner = owner.filter(|it| read(it.slot) == Some(it.to))?;
            return Some(Self(Watch::Stack(owner)));
        }
        let listen = LISTEN.get()?;
        let take = |slot: &Slot| (slot.address.compare_exchange(0, 1, AcqRel, Relaxed)).is_ok();
        let index = SLOTS.iter().position(take)?;
        let slot = &SLOTS[index];
        slot.calls.iter().for_each(|call| call.store(0, Relaxed));
        slot.is_freed.store(false, Relaxed);
        slot.address.store(address, Release);
        USED.fetch_max(index + 1, Release);
        listen(on_free);
        Some(Self(Watch::Heap(slot)))
    }

    /// How it has ended, if it has. `read` gives the word at an address, if that is still mapped.
    pub fn ending(&self, read: impl Fn(usize) -> Option<usize>) -> Option<Ending> {
        match self.0 {
            Watch::Heap(slot) => slot.is_freed.load(Acquire).then(|| {
                let calls = slot.calls.iter().map(|call| call.load(Acquire));
                let calls = Vec::from_iter(calls.take_while(|call| *call != 0));
                Ending::Freed(CallSite::new(&calls, None))
            }),
            Watch::Stack(owner) => (read(owner.slot) != Some(owner.to)).then_some(Ending::Returned),
        }
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        if let Watch::Heap(slot) = self.0 {
            slot.address.store(0, Release);
        }
    }
}
