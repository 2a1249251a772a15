//! The tables that the handler reads, and their lock.
//!
//! A process can hold several copies of this crate: one in the HIP library, one in OpenCL's. They
//! find one set of tables at a fixed address, and use the signal handler of the first.
//!
//! Whoever holds the lock must not fault. So it uses no heap, no static, no thread-local storage and
//! no ordinary stack, since each of those can share a page with watched bytes.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};
use std::time::Duration;

use super::futex::Waiter;
use super::list::List;
use super::log::Book;
use super::parts::Parts;
use super::protect::Hold;
use super::signals::{self, Action};
use super::table::Table;
use super::thread::{Slot, Slots};
use super::turns::Turns;
use super::{Id, handler, process, sys};

/// Just below where programs are loaded. Every sanitizer leaves that to the program.
const ADDRESS: u64 = 0x5520_6972_0000;
/// Raise the last byte when the meaning of the tables changes.
const MAGIC: u64 = u64::from_be_bytes(*b"ironwav\x03") ^ (size_of::<Global>() as u64) << 8;
const MAX_WATCHERS: usize = 4096;

#[repr(C)]
pub(super) struct State {
    pub table: Table,
    pub parts: Parts,
    pub holds: List<Hold>,
    pub waiters: List<Waiter>,
    pub books: [Book; MAX_WATCHERS],
    /// The number of the latest access.
    pub serial: u64,
    /// Counts the changes of protection.
    pub epoch: u64,
    /// Whether a thread has ended since the slots were last swept.
    pub has_exits: bool,
    /// Whether something reaches the process's memory outside its system calls.
    pub is_exposed: bool,
    /// Whether a child that cannot be armed may be using the process's memory.
    pub has_sharer: bool,
    /// Whether no page will be protected again, and whether a limit is the cause.
    pub is_open_for_good: bool,
    pub has_surrendered: bool,
    /// Whether a page has lapsed for accesses beside its watched bytes.
    pub is_blinded: bool,
    /// Whether the program's signal handlers have been moved to the alternate stacks.
    pub has_moved_handlers: bool,
    /// What the program wants done with our signals.
    pub actions: [Action; signals::SIGNALS.len()],
    pub system_code: [[u64; 2]; 8],
    pub copy_code: [u64; 2],
}

/// What is read of a watcher without the lock.
#[repr(C)]
pub(super) struct Flags {
    pub has_news: AtomicBool,
    /// How many devices may be writing its bytes.
    pub running: AtomicU32,
}

#[repr(C)]
pub(super) struct Global {
    magic: AtomicU64,
    pub gate: sys::Gate,
    pub handler: u64,
    pub process: AtomicU64,
    /// The latest child that took its first step with no slot.
    pub sharer: AtomicU64,
    /// The thread that holds the lock.
    owner: AtomicU64,
    /// How far the threads are enlisted.
    pub phase: AtomicU8,
    /// The signals that the program ignores, and those that it has stopped ignoring.
    pub ignored: AtomicU64,
    pub heeded: AtomicU64,
    /// Counts the system calls that changed a mapping.
    pub remaps: AtomicU64,
    /// For each copy of the crate, the function that says its watchers' last words.
    pub speakers: [AtomicU64; 8],
    pub flags: [Flags; MAX_WATCHERS],
    pub turns: Turns,
    pub slots: Slots,
    state: UnsafeCell<State>,
}

#[inline]
pub(super) fn global() -> &'static Global {
    // SAFETY: nothing gets here before `join` has succeeded, and the tables are never unmapped.
    unsafe { &*(ADDRESS as *const Global) }
}

/// Makes the tables or finds them, and says whether they can be used.
pub(super) fn join() -> bool {
    let (code, copy_code) = (process::system_code(), process::copy_code());
    let (rights, len) = (libc::PROT_READ | libc::PROT_WRITE, size_of::<Global>());
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
    // SAFETY: the mapping replaces nothing.
    let made = unsafe { libc::mmap(ADDRESS as *mut _, len, rights, flags, -1, 0) };
    if made as u64 == ADDRESS {
        let global = made.cast::<Global>();
        // SAFETY: no other copy looks before the magic number is there. Zeros are the other fields.
        let global = unsafe {
            (&raw mut (*global).gate).write(sys::gate);
            &mut *global
        };
        global.handler = handler::handle as *const () as u64;
        global.process = u64::from(std::process::id()).into();
        let state = global.state.get_mut();
        for (room, code) in state.system_code.iter_mut().zip(code) {
            *room = [code.start, code.end];
        }
        state.copy_code = [copy_code.start, copy_code.end];
        state.is_exposed = process::is_read_by_mpi();
        global.magic.store(MAGIC, Release);
    }
    for _ in 0..1000 {
        let mut magic = [0; 8];
        if !crate::watcher::read(ADDRESS, &mut magic) || magic != [0; 8] {
            return magic == MAGIC.to_ne_bytes();
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    false
}

pub(super) struct Guard(());

/// Takes the lock for `thread`, in a handler. The signals of `signals::blocked` must be.
pub(super) fn lock(thread: u64) -> Guard {
    loop {
        // The handler may have begun while the program still ignored them.
        let heeded = global().heeded.load(Relaxed);
        if heeded != 0 {
            sys::block(heeded);
        }
        if (global().owner.compare_exchange(0, thread, Acquire, Relaxed)).is_ok() {
            return Guard(());
        }
        // SAFETY: it only yields.
        unsafe { sys::call(libc::SYS_sched_yield, []) };
    }
}

/// Frees the lock of a holder that is gone.
pub(super) fn break_lock() {
    global().owner.store(0, Release);
}

pub(super) fn is_locked_by(thread: u64) -> bool {
    global().owner.load(Relaxed) == thread
}

/// Runs `work` with the lock, outside a handler. `slot` is the calling thread's.
pub(super) fn locked<T: Copy>(slot: &Slot, work: impl FnOnce(&mut State, &Slot) -> T + Copy) -> T {
    #[inline(never)]
    fn run<T>(slot: &Slot, work: impl FnOnce(&mut State, &Slot) -> T + Copy) -> T {
        // The argument may be a pointer into the ordinary stack, and so may the result.
        // SAFETY: it is a value that can be copied.
        let work = unsafe { (&raw const work).read_volatile() };
        let mask = sys::block(signals::blocked());
        let mut result = std::mem::MaybeUninit::new(work(&mut lock(slot.id()), slot));
        sys::set_mask(mask);
        // SAFETY: it was just written, and is read once.
        unsafe { result.as_mut_ptr().read_volatile() }
    }
    let mut result = None;
    // SAFETY: only this function uses that stack, and it does not nest.
    unsafe { sys::on_stack(slot.work_stack(), &mut || result = Some(run(slot, work))) };
    result.expect("the work has run")
}

/// The program's actions for our signals, where the lock cannot be taken.
pub(super) fn actions_unlocked() -> [Action; signals::SIGNALS.len()] {
    // SAFETY: they are plain numbers.
    unsafe { (&raw const (*global().state.get()).actions).read_volatile() }
}

impl State {
    pub fn book(&mut self, id: Id) -> &mut Book {
        &mut self.books[usize::from(id)]
    }
}

pub(super) fn range([start, end]: [u64; 2]) -> Range<u64> {
    start..end
}

impl Deref for Guard {
    type Target = State;

    fn deref(&self) -> &State {
        // SAFETY: the lock is held.
        unsafe { &*global().state.get() }
    }
}

impl DerefMut for Guard {
    fn deref_mut(&mut self) -> &mut State {
        // SAFETY: the lock is held.
        unsafe { &mut *global().state.get() }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        global().owner.store(0, Release);
    }
}
