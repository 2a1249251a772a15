//! Each watcher's log, and the budget that decides when a page lapses.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::Id;
use super::list::List;
use super::protect::Why;
use super::state::{State, global};
use super::sys::{self, PAGE};
use super::thread::Slot;
use crate::{Access, Action, Callers, Changed, Scope, Sight};

/// How many entries back a loop's earlier access is looked for.
const LOOP_BODY: usize = 12;
/// A trap takes some microseconds. A watcher may be this many in debt: on pages with bytes that are
/// known to be in use, and on those with only standing watches.
const CREDIT: [u64; 2] = [24_576, 2048];
/// The traps of one page in one round, with credit and without.
const MANY: u16 = 8192;
const FEW: u16 = 2;
/// The traps of one page in one round after which its neighbours are worth a translation.
const HOT: u16 = 128;
/// The repeats of one access that are trapped whatever the debt, so that a poll is known as one.
const POLL: u64 = 128;
/// Each scattered lapse splits a mapping, and a process may have only 65,530 of them.
const MAX_SCATTERED: u64 = 16_384;
/// More than one thread.
pub(super) const SEVERAL: u64 = u64::MAX;

/// What is kept for one watcher.
#[repr(C)]
pub(super) struct Book {
    pub is_taken: bool,
    pub is_standing: bool,
    pub has_overspent: bool,
    /// Changes with its watches. Each page's count of traps then starts again.
    pub round: u16,
    /// How many watches it has that are not standing.
    pub watches: u64,
    pub debts: [u64; 2],
    /// The thread whose pause has opened a page with a standing watch since those were turned on.
    pub keeper: u64,
    /// The chunks that were opened while they were off.
    pub dormant: List<u64>,
    log: List<Entry>,
    /// How many entries have been taken, and how many have no running lapse among them.
    taken: usize,
    ended: usize,
    scattered: u64,
    /// How often the log has been about to be taken.
    readings: u64,
    /// Pages as they were when they lapsed. At the end, the first words become the changes.
    snapshots: List<[u64; 512]>,
}

/// One access.
pub(super) struct Seen {
    pub action: Action,
    pub bytes: Range<u64>,
    pub meant: u64,
    pub pc: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Entry {
    thread: u64,
    action: Action,
    is_lapse: bool,
    is_delayed: bool,
    follows_gap: bool,
    /// One more than the index of its snapshot, or 0.
    snapshot: usize,
    start: u64,
    end: u64,
    meant: u64,
    width: u64,
    repeats: u64,
    serials: [u64; 2],
    callers: Callers,
}

impl Entry {
    pub fn access(self, changed: Option<Changed>) -> Access {
        Access {
            action: self.action,
            bytes: self.start..self.end,
            meant: self.meant,
            width: self.width,
            repeats: self.repeats,
            serials: self.serials,
            sight: match (self.is_lapse, changed) {
                (_, Some(changed)) => Sight::Changed(Arc::new(changed)),
                (true, None) => Sight::Unknown,
                (false, None) if self.is_delayed => Sight::Delayed,
                (false, None) => Sight::Exact,
            },
            thread: self.thread,
            follows_gap: self.follows_gap,
            callers: self.callers,
        }
    }
}

impl Book {
    /// Adds `seen` to an entry of the same loop, and gives that entry's repeats.
    fn merge(&mut self, thread: u64, seen: &Seen, serial: u64) -> Option<u64> {
        let key = (thread, seen.action, seen.pc as usize, false);
        let continues = |old: &&mut Entry| {
            (old.thread, old.action, old.callers.0[0], old.is_lapse) == key
                && ((old.start..old.end) == seen.bytes
                    || (old.end == seen.bytes.start && old.repeats == 0))
        };
        let recent = self.log[self.taken..].iter_mut().rev().take(LOOP_BODY);
        let old = { recent }.find(continues)?;
        old.repeats += u64::from(old.start == seen.bytes.start);
        (old.end, old.meant, old.serials[1]) = (seen.bytes.end, seen.meant, serial);
        Some(old.repeats)
    }
}

impl State {
    pub fn enrol(&mut self) -> Option<Id> {
        let id = (1..self.books.len()).find(|id| !self.books[*id].is_taken)?;
        let book = &mut self.books[id];
        (book.is_taken, book.is_standing, book.has_overspent) = (true, false, false);
        (book.debts, book.keeper, book.watches) = ([0; 2], 0, 0);
        Some(id as Id)
    }

    pub fn forget(&mut self, id: Id, slot: &Slot) {
        self.end_lapses(id, slot);
        while self.pop(id).is_some() {}
        self.book(id).dormant.clear();
        self.book(id).is_taken = false;
    }

    /// Empties every watcher's log and books, in a forked child.
    pub fn forget_logs(&mut self) {
        let all = self.books.iter_mut().zip(&global().flags);
        for (book, flags) in all.filter(|(book, _)| book.is_taken) {
            (book.is_standing, book.watches, book.keeper) = (false, 0, 0);
            (book.taken, book.ended, book.scattered) = (0, 0, 0);
            book.log.clear();
            book.snapshots.clear();
            book.dormant.clear();
            flags.has_news.store(false, SeqCst);
        }
    }

    /// Merges an access into its watchers' logs. Gives those that need a new entry, and how often
    /// it has been repeated.
    pub fn merge(&mut self, slot: &Slot, seen: &Seen) -> ([Id; 4], u64) {
        let (books, mut owners, mut repeats) = (&self.books, [0; 4], 0);
        let meant = seen.bytes.start..seen.meant.min(seen.bytes.end);
        self.table.each(&meant, false, |at, page| {
            let [from, to] = page.hull.map(|offset| at + u64::from(offset));
            let is_store = seen.action != Action::Load;
            let counts = page.has(Scope::All) || (is_store && page.has(Scope::Stores));
            let stands = |id: Id| page.has(Scope::Standing) && books[usize::from(id)].is_standing;
            let meets = meant.start < to && from < meant.end;
            for id in page.owners().filter(|id| meets && (counts || stands(*id))) {
                let room = owners.iter_mut().find(|it| [0, id].contains(it));
                room.into_iter().for_each(|room| *room = id);
            }
        });
        self.serial += 1;
        if seen.action != Action::Store && owners[0] != 0 {
            let (id, width) = (owners[0], seen.bytes.end - seen.bytes.start);
            let load = [id.into(), self.book(id).readings, seen.bytes.start, width];
            (slot.load.iter().zip(load)).for_each(|(cell, word)| cell.store(word, Relaxed));
        }
        for id in owners.iter_mut().filter(|id| **id != 0) {
            if let Some(count) = self.books[usize::from(*id)].merge(slot.id(), seen, self.serial) {
                (*id, repeats) = (0, count);
            }
        }
        (owners, repeats)
    }

    pub fn append(
        &mut self,
        id: Id,
        slot: &Slot,
        seen: &Seen,
        callers: &Callers,
    ) -> Option<&mut Entry> {
        self.serial += 1;
        let book = &mut self.books[usize::from(id)];
        let entry = Entry {
            thread: slot.id(),
            action: seen.action,
            is_lapse: false,
            is_delayed: false,
            follows_gap: ![0, slot.id()].contains(&book.keeper),
            snapshot: 0,
            start: seen.bytes.start,
            end: seen.bytes.end,
            meant: seen.meant,
            width: seen.bytes.end - seen.bytes.start,
            repeats: 0,
            serials: [self.serial; 2],
            callers: *callers,
        };
        let is_logged = book.is_taken && book.log.push(entry);
        book.has_overspent |= !is_logged;
        global().flags[usize::from(id)]
            .has_news
            .fetch_or(is_logged, SeqCst);
        book.log.last_mut().filter(|_| is_logged)
    }

    /// Ends a step. If its load was judged before it was made, it may have seen a later flag.
    pub fn end_load(&mut self, slot: &Slot) {
        let [id, readings, start, width] = slot.load.each_ref().map(|it| it.load(Relaxed));
        slot.load[0].store(0, Relaxed);
        if id != 0 && width <= 8 && self.book(id as Id).readings != readings {
            let (action, bytes, meant, pc) = (Action::Load, start..start + width, start, 0);
            let entry = self.append(
                id as Id,
                slot,
                &Seen {
                    action,
                    bytes,
                    meant,
                    pc,
                },
                &Callers::default(),
            );
            entry.into_iter().for_each(|entry| entry.is_delayed = true);
        }
    }

    /// Whether a neighbour of the page at `address` has lapsed, as when a loop runs over them.
    fn is_streaming(&mut self, address: u64) -> bool {
        let mut has_lapsed = |at| self.table.page(at).is_some_and(|it| it.lapses[0]);
        has_lapsed(address.wrapping_sub(PAGE)) || has_lapsed(address + PAGE)
    }

    /// The callers of the instruction at `pc`, if it has just run over the page before `address`.
    pub fn known_callers(&mut self, slot: &Slot, address: u64, pc: u64) -> Option<Callers> {
        let id = self.table.page(address)?.owners[0];
        let last = *self.book(id).log.last()?;
        let is_same = (last.thread, last.callers.0[0]) == (slot.id(), pc as usize);
        let is_near = (last.start / PAGE).abs_diff(address / PAGE) == 1;
        (is_same && is_near && last.is_lapse).then_some(last.callers)
    }

    /// The round of the page at `address`, if it has trapped often in that or may do so no more.
    pub fn hot_round(&mut self, address: u64) -> Option<u16> {
        let page = self.table.page(address)?;
        let book = &self.books[usize::from(page.owners[0])];
        let is_hot = page.round == book.round && page.traps >= HOT;
        (is_hot || book.debts[0] + 1 >= CREDIT[0]).then_some(book.round)
    }

    /// Counts a trap at `address`, and says whether its page is still worth trapping.
    pub fn charge(&mut self, address: u64, repeats: u64) -> bool {
        let is_streaming = self.is_streaming(address);
        let Some(page) = self.table.page(address) else {
            return true;
        };
        let book = &mut self.books[usize::from(page.owners[0])];
        let tier = usize::from(!page.has(Scope::All) && !page.has(Scope::Stores));
        if repeats > 0 && (repeats < POLL || tier == 1) {
            return repeats < POLL;
        }
        if std::mem::replace(&mut page.round, book.round) != book.round {
            page.traps = 0;
        }
        page.traps = page.traps.saturating_add(1);
        book.debts[tier] = (book.debts[tier] + 1).min(CREDIT[tier]);
        match book.debts[tier] < CREDIT[tier] {
            true => page.traps < MANY,
            false => page.traps < FEW && !is_streaming,
        }
    }

    /// Stops trapping accesses like this one to the page at `address`, until the log is next taken.
    pub fn lapse(&mut self, slot: &Slot, address: u64, action: Action, callers: &Callers) {
        let is_scattered = !self.is_streaming(address);
        let Some(page) = self
            .table
            .page(address)
            .filter(|it| it.is_plain && it.owners[0] != 0)
        else {
            return;
        };
        page.lapses = [true, page.lapses[1] || action != Action::Load];
        let (owners, start) = (page.owners(), address / PAGE * PAGE);
        let (bytes, meant, pc) = (start..start + PAGE, start + PAGE, 0);
        let seen = Seen {
            action,
            bytes,
            meant,
            pc,
        };
        self.apply(&seen.bytes);
        for id in owners {
            // With the news set first, a device that starts now ends this lapse before it writes.
            let flags = &global().flags[usize::from(id)];
            flags.has_news.store(true, SeqCst);
            let (book, mut snapshot) = (self.book(id), 0);
            if action == Action::Store
                && flags.running.load(SeqCst) == 0
                && let Some(room) = book.snapshots.grow()
            {
                // SAFETY: the page is plain memory, and open.
                unsafe { sys::copy(start as *const _, room) };
                snapshot = book.snapshots.len();
            }
            book.scattered += u64::from(is_scattered);
            if let Some(entry) = self.append(id, slot, &seen, callers) {
                (entry.is_lapse, entry.snapshot) = (true, snapshot);
            }
            if self.book(id).scattered > MAX_SCATTERED {
                self.lapse_around(id, slot, start, callers);
            }
        }
    }

    /// Lets the neighbours of a page lapse too, for all accesses, so that their mappings stay one.
    fn lapse_around(&mut self, id: Id, slot: &Slot, address: u64, callers: &Callers) {
        const SIZE: u64 = 16 << 20;
        let bytes = address / SIZE * SIZE..(address / SIZE + 1) * SIZE;
        self.table
            .each(&bytes, false, |_, page| page.lapses = [true; 2]);
        self.apply(&bytes);
        let (action, meant, pc) = (Action::Store, bytes.end, 0);
        let entry = self.append(
            id,
            slot,
            &Seen {
                action,
                bytes,
                meant,
                pc,
            },
            callers,
        );
        entry.into_iter().for_each(|entry| entry.is_lapse = true);
    }

    /// Protects a watcher's lapsed pages again and notes their changes. Gives the length of its log.
    pub fn end_lapses(&mut self, id: Id, slot: &Slot) -> usize {
        self.serial += 1;
        let (book, ended) = (usize::from(id), self.book(id).ended);
        let (mut run, mut first) = (0..0, ended);
        for index in ended..self.book(id).log.len() {
            let entry = &self.books[book].log[index];
            let pages = entry.start..entry.end;
            if entry.is_lapse {
                if pages.start != run.end {
                    self.end_run(id, slot, &run, first..index);
                    (run.start, first) = (pages.start, index);
                }
                run.end = pages.end;
            }
        }
        let len = self.book(id).log.len();
        self.end_run(id, slot, &run, first..len);
        let book = self.book(id);
        (book.ended, book.scattered) = (len, 0);
        book.readings += 1;
        len - book.taken
    }

    /// Ends the lapses of consecutive `pages`, which are among these `entries`.
    fn end_run(&mut self, id: Id, slot: &Slot, pages: &Range<u64>, entries: Range<usize>) {
        self.hold(slot, Why::Moment, pages);
        let book = &mut self.books[usize::from(id)];
        for entry in book.log[entries].iter_mut().filter(|it| it.is_lapse) {
            entry.serials[1] = self.serial;
            let is_there = self.table.page(entry.start).is_some_and(|it| it.is_plain);
            match entry.snapshot.checked_sub(1).filter(|_| is_there) {
                // SAFETY: the page is plain memory, and held open.
                Some(index) => unsafe { compare(entry.start, &mut book.snapshots[index]) },
                None => entry.snapshot = 0,
            }
        }
        self.table.each(pages, false, |_, page| {
            (page.lapses, page.traps) = ([false; 2], 0)
        });
        self.release(slot, Why::Moment);
    }

    /// Takes the oldest entry, unless a lapse may be running.
    pub fn pop(&mut self, id: Id) -> Option<(Entry, Option<Changed>)> {
        let book = self.book(id);
        let entry = *book.log[..book.ended].get(book.taken)?;
        let snapshot = entry.snapshot.checked_sub(1).map(|at| &book.snapshots[at]);
        let changed = snapshot.and_then(|it| it.first_chunk().copied().map(Changed));
        book.taken += 1;
        if book.taken == book.log.len() {
            (book.taken, book.ended) = (0, 0);
            book.log.clear();
            book.snapshots.clear();
            global().flags[usize::from(id)]
                .has_news
                .store(false, SeqCst);
        }
        Some((entry, changed))
    }
}

/// Replaces the first words of a snapshot by one bit for each byte that differs from the page's.
///
/// # Safety
/// The page must be readable.
unsafe fn compare(page: u64, snapshot: &mut [u64; 512]) {
    use std::arch::x86_64::{__m128i, _mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8};
    for line in 0..64 {
        let (old, new) = (snapshot.as_ptr().cast::<__m128i>(), page as *const __m128i);
        // SAFETY: the caller's promise, and both have 256 vectors.
        let same = |at: usize| unsafe {
            _mm_movemask_epi8(_mm_cmpeq_epi8(
                _mm_loadu_si128(old.add(at)),
                new.add(at).read_volatile(),
            ))
        };
        snapshot[line] = !(0..4).fold(0, |all, part| {
            all | (same(4 * line + part) as u64) << (16 * part)
        });
    }
}
