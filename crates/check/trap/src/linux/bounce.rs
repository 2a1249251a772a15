//! Bounce buffers. A system call that may sleep gets copies of its buffers, so that the program's
//! own pages stay protected while it does.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::state::State;
use super::sys::{self, PAGE};
use super::table::Level;
use super::thread::Slot;

/// The bytes that a room keeps between calls, and the most that it has for one.
const USUAL: u64 = 128 << 10;
const MOST: u64 = 64 << 20;

/// What a call does with a buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    /// It reads all of it.
    In,
    /// It reads up to a NUL.
    Text,
    /// It writes as many items of this size as its result says, going on from the buffer before.
    Counted(u64),
    /// It reads it, and may change any part.
    Both,
}

/// The memory for one call's copies. A thread has a few, since signal handlers make calls too.
#[repr(C)]
pub(super) struct Room {
    /// The stack pointer of the call that has it, or 0; and the thread or child that made it.
    stack: AtomicU64,
    caller: AtomicU64,
    start: AtomicU64,
    size: AtomicU64,
}

/// A copy that goes back to the program. A room starts with the address of its first.
#[repr(C)]
struct Output {
    next: u64,
    copy: u64,
    original: u64,
    len: u64,
    /// The size of a counted item. Otherwise it is 0, and a snapshot follows the copy.
    unit: u64,
}

/// Why a call's buffers could not be copied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Failure {
    OutOfReach,
    TooSmall,
}

/// A room that is being filled.
pub(super) struct Bounce<'a> {
    room: &'a Room,
    used: u64,
    /// Where the address of the next output goes.
    link: u64,
    failure: Option<Failure>,
}

impl Slot {
    /// A room for the call at `stack`. One that has that address already was left by `longjmp`.
    pub fn take_room(&self, state: &mut State, stack: u64, caller: u64) -> Option<&Room> {
        let room = self.room(stack).or_else(|| self.room(0))?;
        room.leave(state);
        if room.start.load(Relaxed) == 0 && !room.resize(USUAL) {
            return None;
        }
        room.stack.store(stack, Relaxed);
        room.caller.store(caller, Relaxed);
        Some(room)
    }

    pub fn room(&self, stack: u64) -> Option<&Room> {
        self.rooms.iter().find(|it| it.stack.load(Relaxed) == stack)
    }

    /// Frees the rooms of calls that will not return, by their callers.
    pub fn leave_rooms(&self, state: &mut State, is_gone: impl Fn(u64) -> bool) {
        let rooms = self.rooms.iter();
        (rooms.filter(|it| is_gone(it.caller.load(Relaxed)))).for_each(|it| it.leave(state));
    }
}

impl Room {
    fn resize(&self, size: u64) -> bool {
        let start = (size != 0).then(|| sys::map(size)).flatten();
        let old = [
            self.start.swap(start.unwrap_or(0), Relaxed),
            self.size.swap(start.map_or(0, |_| size), Relaxed),
        ];
        if old[0] != 0 {
            // SAFETY: the mapping was this room's, and no call uses it.
            unsafe { sys::call(libc::SYS_munmap, old) };
        }
        start.is_some()
    }

    pub fn leave(&self, state: &mut State) {
        let (start, size) = (self.start.load(Relaxed), self.size.load(Relaxed));
        if self.stack.swap(0, Relaxed) != 0 {
            state.forget_waiters(&(start..start + size));
        }
        if size > USUAL {
            self.resize(0);
        }
    }

    fn outputs(&self) -> impl Iterator<Item = &Output> {
        // SAFETY: `Bounce` has linked them in the room, which is mapped while it is taken.
        let at = |address: u64| unsafe { (address as *const Output).as_ref() };
        // SAFETY: as above.
        let first = unsafe { *(self.start.load(Relaxed) as *const u64) };
        std::iter::successors(at(first), move |output| at(output.next))
    }

    /// Gives the program what a call with this `result` has written, and says whether it could.
    pub fn deliver(&self, state: &mut State, slot: &Slot, result: i64) -> bool {
        let (mut items, mut is_whole) = (result.max(0) as u64, true);
        for output in self.outputs() {
            let mut write = |from: u64, to: u64| {
                let (copy, original) = (output.copy + from, output.original + from);
                // SAFETY: the program has given the memory to this call.
                is_whole &= from == to || unsafe { state.copy(slot, copy, original, to - from) };
            };
            if let Some(room) = output.len.checked_div(output.unit) {
                write(0, items.min(room) * output.unit);
                items -= items.min(room);
                continue;
            }
            let differs = |at| byte(output.copy + at) != byte(output.copy + output.len + at);
            let mut at = 0;
            while let Some(from) = (at..output.len).find(|at| differs(*at)) {
                at = (from..output.len)
                    .find(|at| !differs(*at))
                    .unwrap_or(output.len);
                write(from, at);
            }
        }
        is_whole
    }
}

impl State {
    /// Whether the program may write a buffer, as far as its last page and those of a usual room tell.
    fn is_writable(&mut self, start: u64, len: u64) -> bool {
        let offsets = (0..len.min(USUAL)).step_by(PAGE as usize).chain([len - 1]);
        offsets.map(|at| start.wrapping_add(at)).all(|address| {
            let page = self.table.page(address);
            page.is_some_and(|it| it.level != Level::Open) || sys::is_writable(address)
        })
    }
}

/// A byte of a room. The compiler cannot turn a loop of these into a call of the C library.
fn byte(address: u64) -> u8 {
    // SAFETY: the callers stay inside a room.
    unsafe { (address as *const u8).read_volatile() }
}

impl<'a> Bounce<'a> {
    pub fn new(room: &'a Room) -> Self {
        let link = room.start.load(Relaxed);
        // SAFETY: a room that is taken is mapped.
        unsafe { *(link as *mut u64) = 0 };
        Self {
            room,
            used: 8,
            link,
            failure: None,
        }
    }

    fn reserve(&mut self, len: u64, alignment: u64) -> Option<u64> {
        let offset = self.used.min(MOST).next_multiple_of(alignment);
        self.used = offset.saturating_add(len);
        if self.used > self.room.size.load(Relaxed) {
            self.failure.get_or_insert(Failure::TooSmall);
        }
        (self.failure.is_none()).then(|| self.room.start.load(Relaxed) + offset)
    }

    fn fill(&mut self, state: &mut State, slot: &Slot, from: u64, to: u64, len: u64) -> Option<()> {
        // SAFETY: the destination is in the room.
        if !unsafe { state.copy(slot, from, to, len) } {
            self.failure = Some(Failure::OutOfReach);
        }
        self.failure.is_none().then_some(())
    }

    /// The address of a copy of the program's buffer.
    pub fn copy(
        &mut self,
        state: &mut State,
        slot: &Slot,
        (original, len, way): (u64, u64, Way),
    ) -> Option<u64> {
        if way == Way::Text {
            return self.copy_text(state, slot, original);
        }
        // Direct I/O needs the original's alignment.
        let alignment = 1 << original.trailing_zeros().clamp(3, PAGE.ilog2());
        let snapshot = if way == Way::Both { len } else { 0 };
        let copy = self.reserve(len.saturating_add(snapshot), alignment)?;
        let unit = match way {
            Way::Counted(unit) if state.is_writable(original, len) => unit,
            // Only the kernel knows how much data such a call takes.
            Way::Counted(_) => {
                self.failure = Some(Failure::OutOfReach);
                return None;
            }
            _ => self.fill(state, slot, original, copy, len).map(|()| 0)?,
        };
        if way != Way::In {
            let at = self.reserve(size_of::<Output>() as u64, 8)?;
            let output = Output {
                next: 0,
                copy,
                original,
                len,
                unit,
            };
            // SAFETY: both are in the room, and `next` comes first in an output.
            unsafe {
                (at as *mut Output).write(output);
                *(std::mem::replace(&mut self.link, at) as *mut u64) = at;
            }
        }
        Some(copy)
    }

    fn copy_text(&mut self, state: &mut State, slot: &Slot, mut from: u64) -> Option<u64> {
        let start = self.reserve(0, 1)?;
        loop {
            let len = PAGE - from % PAGE;
            let part = self.reserve(len, 1)?;
            self.fill(state, slot, from, part, len)?;
            if let Some(end) = (0..len).find(|at| byte(part + at) == 0) {
                self.used -= len - end - 1;
                return Some(start);
            }
            from += len;
        }
    }

    /// Stores `word` at `address`, which lies in a copy.
    pub fn patch(&mut self, address: u64, word: u64) {
        if self.failure.is_none() {
            // SAFETY: with no failure, each copy is whole and aligned.
            unsafe { *(address as *mut u64) = word };
        }
    }

    /// Takes the snapshots by which the call's changes are known, unless a copy has failed.
    pub fn seal(&mut self, state: &mut State, slot: &Slot) -> Option<Failure> {
        for it in self.room.outputs().filter(|it| it.unit == 0) {
            if self.failure.is_none() {
                self.fill(state, slot, it.copy, it.copy + it.len, it.len);
            }
        }
        self.failure
    }

    /// Makes the room larger for another try, and says whether it could.
    pub fn grow(self) -> bool {
        self.used <= MOST / 2 && self.room.resize((2 * self.used).next_multiple_of(PAGE))
    }
}
