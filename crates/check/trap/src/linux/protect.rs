//! The protection of pages: what their watches ask for, less what threads hold open.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::log::SEVERAL;
use super::state::{State, global};
use super::sys::{self, PAGE};
use super::table::{EVERYTHING, LEAF, Level, Page, pages_of};
use super::thread::Slot;
use super::{Id, signals};
use crate::{Scope, Watch};

/// The bytes that one fault opens, where only standing watches lie and those are off.
const CHUNK: u64 = 64 * PAGE;
const WHOLE: [u16; 2] = [0, PAGE as u16];
/// The traps that a watcher earns with a watch, with the first of a series, and with a launch.
const WAGE: u64 = 1;
const SERIES_WAGE: u64 = 64;
const STANDING_WAGE: u64 = 16;

/// For how long a thread holds pages open.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Why {
    /// While we use them, under the lock.
    Moment,
    /// For one instruction.
    Step,
    /// For a system call.
    Call,
    /// For the start of a call that may then sleep, or for a thread's turn. Other threads end these
    /// holds, and the call or the instruction is made again if that was too early.
    Entry,
    /// For the rest of a pause.
    Pause,
    /// The thread's control block and alternate stack, to which the kernel writes at any time.
    Control,
    Stack,
    /// While a child that cannot be armed shares the memory.
    Sharer,
    /// For good.
    Surrender,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Hold {
    start: u64,
    end: u64,
    thread: u64,
    why: Why,
}

impl Page {
    pub fn has(&self, scope: Scope) -> bool {
        self.watches[scope as usize] > 0
    }

    pub fn owners(&self) -> impl Iterator<Item = Id> + use<> {
        self.owners.into_iter().filter(|id| *id != 0)
    }

    fn wanted(&self, is_exposed: bool) -> Level {
        let stands = self.has(Scope::Standing) && !self.is_dormant && !is_exposed;
        let is_shared = self.has(Scope::Standing) || self.hull != WHOLE;
        let level = match () {
            () if !self.is_plain || self.lapses[1] || (is_exposed && is_shared) => Level::Open,
            () if stands || self.has(Scope::All) => Level::All,
            () if self.has(Scope::Stores) => Level::Stores,
            () => Level::Open,
        };
        level.min(if self.lapses[0] {
            Level::Stores
        } else {
            Level::All
        })
    }
}

/// The offsets of a watch's bytes on the page at `start`.
fn offsets(watch: &Watch, start: u64) -> [u16; 2] {
    [watch.start, watch.end].map(|it| (it.clamp(start, start + PAGE) - start) as u16)
}

/// Says whether it worked.
fn set_level(pages: &Range<u64>, level: Level) -> bool {
    let rights = match level {
        Level::Open => libc::PROT_READ | libc::PROT_WRITE,
        Level::Stores => libc::PROT_READ,
        Level::All => libc::PROT_NONE,
    };
    let args = [pages.start, pages.end - pages.start, rights as u64];
    // SAFETY: the pages were readable and writable, and the handler lets every access through.
    pages.is_empty() || unsafe { sys::call(libc::SYS_mprotect, args) } == 0
}

impl State {
    /// Gives the pages of `bytes` the protection that they should have.
    pub fn apply(&mut self, bytes: &Range<u64>) {
        let (holds, is_exposed, epoch) = (&self.holds, self.is_exposed, &mut self.epoch);
        let (mut run, mut level, mut has_worked) = (0..0, Level::Open, true);
        self.table.runs(bytes, false, |start, pages| {
            let (end, mut held) = (start + pages.len() as u64 * PAGE, [0u64; LEAF / 64]);
            for hold in holds.iter().filter(|it| it.start < end && start < it.end) {
                let index = |at: u64| ((at.clamp(start, end) - start) / PAGE) as usize;
                (index(hold.start)..index(hold.end)).for_each(|at| held[at / 64] |= 1 << (at % 64));
            }
            for (index, page) in pages.iter_mut().enumerate() {
                let at = start + index as u64 * PAGE;
                let wanted = match held[index / 64] >> (index % 64) & 1 {
                    0 => page.wanted(is_exposed),
                    _ => Level::Open,
                };
                if wanted == std::mem::replace(&mut page.level, wanted) {
                    continue;
                }
                if (run.end, level) != (at, wanted) {
                    has_worked &= set_level(&run, level);
                    (run.start, level) = (at, wanted);
                    *epoch += 1;
                }
                run.end = at + PAGE;
            }
        });
        if !(set_level(&run, level) && has_worked) {
            self.surrender();
        }
    }

    fn open_pages(&mut self) {
        let mut run = 0..0;
        self.table.each(&EVERYTHING, false, |at, page| {
            if page.is_plain && page.watches != [0; 3] || page.level != Level::Open {
                if run.end != at {
                    set_level(&std::mem::replace(&mut run, at..at), Level::Open);
                }
                (run.end, page.level) = (at + PAGE, Level::Open);
            }
        });
        set_level(&run, Level::Open);
        self.epoch += 1;
    }

    /// Ends every watch and every hold.
    pub fn forget_pages(&mut self) {
        self.open_pages();
        self.table.clear();
        self.parts.clear();
        self.holds.clear();
    }

    /// Gives up at a limit, as when the process may have no more separate mappings.
    pub fn surrender(&mut self) {
        self.has_surrendered = true;
        self.open_for_good();
    }

    pub fn open_for_good(&mut self) {
        self.open_pages();
        self.wake(|_| true);
        if std::mem::replace(&mut self.is_open_for_good, true) {
            return;
        }
        let why = Why::Surrender;
        let (Range { start, end }, thread) = (EVERYTHING, 0);
        self.holds.push(Hold {
            start,
            end,
            thread,
            why,
        });
    }

    pub fn hold(&mut self, slot: &Slot, why: Why, bytes: &Range<u64>) {
        let (Range { start, end }, thread) = (pages_of(bytes), slot.id());
        match start < end
            && !self.holds.push(Hold {
                start,
                end,
                thread,
                why,
            }) {
            true => self.surrender(),
            false => self.apply(bytes),
        }
    }

    /// Ends the holds that `ends` picks by their thread and reason.
    pub fn release_if(&mut self, ends: impl Fn(u64, Why) -> bool) {
        for index in (0..self.holds.len()).rev() {
            let Hold {
                start,
                end,
                thread,
                why,
            } = self.holds[index];
            if ends(thread, why) {
                self.holds.swap_remove(index);
                self.apply(&(start..end));
            }
        }
    }

    /// How many holds the thread has for a system call.
    pub fn count_holds(&self, slot: &Slot) -> usize {
        let own = self.holds.iter().filter(|it| it.thread == slot.id());
        own.filter(|it| matches!(it.why, Why::Call | Why::Entry))
            .count()
    }

    pub fn release(&mut self, slot: &Slot, why: Why) {
        if why == Why::Pause {
            slot.kept.store(0, Relaxed);
        }
        self.release_if(|thread, other| (thread, other) == (slot.id(), why));
    }

    /// Opens the page at `address` for the rest of a pause. The more faults, the more around it.
    pub fn keep(&mut self, slot: &Slot, address: u64) {
        let faults = slot.kept.fetch_add(1, Relaxed);
        let size = PAGE << (faults / 2).min(35);
        let start = address / size * size;
        self.hold(slot, Why::Pause, &(start..start + size));
        let page = self
            .table
            .page(address)
            .filter(|it| it.has(Scope::Standing));
        for id in page.map(|page| page.owners()).into_iter().flatten() {
            let keeper = &mut self.book(id).keeper;
            *keeper = if [0, slot.id()].contains(keeper) {
                slot.id()
            } else {
                SEVERAL
            };
        }
    }

    /// Starts a watch, and says whether some of its pages have yet to be [admitted](Self::admit).
    pub fn add(&mut self, id: Id, watch: Watch) -> bool {
        self.sweep_exits();
        self.has_surrendered |= self.is_shared();
        self.release_if(|_, why| why == Why::Entry);
        if !watch.private && !std::mem::replace(&mut self.has_moved_handlers, true) {
            signals::tame_all(self);
        }
        let (bytes, mut has_strangers, mut is_crowded) = (watch.start..watch.end, false, false);
        self.table.each(&bytes, true, |at, page| {
            let [from, to] = offsets(&watch, at);
            if [from, to] != WHOLE {
                self.parts.add(page, watch.scope, [from, to]);
            }
            page.hull = match page.watches {
                [0, 0, 0] => [from, to],
                _ => [page.hull[0].min(from), page.hull[1].max(to)],
            };
            page.watches[watch.scope as usize] += 1;
            page.is_dormant &= watch.scope != Scope::Standing;
            page.is_plain |= watch.private;
            has_strangers |= !page.is_plain;
            match page.owners.iter_mut().find(|it| [0, id].contains(it)) {
                Some(owner) => *owner = id,
                None => is_crowded = true,
            }
        });
        self.apply(&bytes);
        let book = &mut self.books[usize::from(id)];
        let wage = if book.watches == 0 { SERIES_WAGE } else { WAGE };
        book.watches += u64::from(watch.scope != Scope::Standing);
        book.debts[0] = book.debts[0].saturating_sub(wage);
        book.round = book.round.wrapping_add(1);
        book.has_overspent |= is_crowded || self.is_open_for_good;
        has_strangers
    }

    /// Notes that `bytes` are plain memory.
    pub fn admit(&mut self, bytes: Range<u64>) {
        self.table
            .each(&bytes, false, |_, page| page.is_plain = true);
        self.apply(&bytes);
    }

    /// Leaves `bytes` alone, since the program is about to unmap them or change their protection.
    pub fn expel(&mut self, bytes: &Range<u64>) {
        global().remaps.fetch_add(1, SeqCst);
        self.table
            .each(bytes, false, |_, page| page.is_plain = false);
        self.apply(bytes);
    }

    pub fn remove(&mut self, id: Id, watch: Watch) {
        let bytes = watch.start..watch.end;
        self.table.each(&bytes, false, |at, page| {
            if offsets(&watch, at) != WHOLE {
                self.parts.remove(page, watch.scope, offsets(&watch, at));
            }
            let count = &mut page.watches[watch.scope as usize];
            *count = count.saturating_sub(1);
            if page.watches == [0; 3] {
                (page.owners, page.traps, page.is_dormant) = ([0; 3], 0, false);
            }
        });
        self.apply(&bytes);
        let watches = &mut self.book(id).watches;
        *watches = watches.saturating_sub(u64::from(watch.scope != Scope::Standing));
    }

    /// Standing watches that are off keep their pages protected until the program touches them. So
    /// turning them on again takes time only by what it touched.
    pub fn set_standing(&mut self, id: Id, is_on: bool) {
        let book = self.book(id);
        if !std::mem::replace(&mut book.is_standing, is_on) {
            book.keeper = 0;
        }
        if !is_on {
            return;
        }
        book.debts[1] = book.debts[1].saturating_sub(STANDING_WAGE);
        book.round = book.round.wrapping_add(1);
        self.has_surrendered |= self.is_shared();
        self.release_if(|_, why| why == Why::Entry);
        for index in 0..self.book(id).dormant.len() {
            let start = self.book(id).dormant[index];
            let chunk = start..start + CHUNK;
            self.table.each(&chunk, false, |_, page| {
                page.is_dormant &= !page.owners.contains(&id);
            });
            self.apply(&chunk);
        }
        self.book(id).dormant.clear();
    }

    /// Opens the pages around `address` if it has standing watches that are off. Says whether so.
    pub fn make_dormant(&mut self, address: u64) -> bool {
        let Some(&mut page) = self.table.page(address) else {
            return false;
        };
        let is_on = page.owners().any(|id| self.book(id).is_standing);
        if is_on || page.is_dormant || !page.has(Scope::Standing) {
            return false;
        }
        let chunk = address / CHUNK * CHUNK..(address / CHUNK + 1) * CHUNK;
        self.table.each(&chunk, false, |_, other| {
            other.is_dormant |= other.owners == page.owners;
        });
        for book in page.owners().map(usize::from) {
            self.books[book].has_overspent |= !self.books[book].dormant.push(chunk.start);
        }
        self.apply(&chunk);
        true
    }

    /// Copies bytes whatever their protection, and says whether both sides are mapped.
    ///
    /// # Safety
    /// The destination must be the caller's to write.
    pub unsafe fn copy(&mut self, slot: &Slot, from: u64, to: u64, len: u64) -> bool {
        let (source, target) = ([from, len], [to, len]);
        let [source, target] = [&source, &target].map(|it| sys::address(it));
        let args = [sys::thread_id(), target, 1, source, 1];
        // SAFETY: the caller's promise. The kernel checks both sides.
        let copy = || unsafe { sys::call(libc::SYS_process_vm_readv, args) } == len as i64;
        if copy() {
            return true;
        }
        for start in [from, to] {
            self.hold(slot, Why::Moment, &(start..start.saturating_add(len)));
        }
        let is_copied = copy();
        self.release(slot, Why::Moment);
        is_copied
    }

    /// Reads the program's memory.
    pub fn read<const N: usize>(&mut self, slot: &Slot, from: u64) -> Option<[u64; N]> {
        let mut words = [0; N];
        let to = sys::address(&raw mut words);
        // SAFETY: the destination is the array.
        unsafe { self.copy(slot, from, to, 8 * N as u64) }.then_some(words)
    }
}
