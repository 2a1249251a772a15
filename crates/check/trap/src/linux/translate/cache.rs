//! A thread's translated blocks, and the pages that are open for them.

use std::ops::Range;

use super::emit::{Emitter, Mark, Saved};
use super::instruction::{Instruction, decode};
use crate::Scope;
use crate::platform::protect::Why;
use crate::platform::signals::SIGNALS;
use crate::platform::state::State;
use crate::platform::sys::{self, PAGE};
use crate::platform::thread::Slot;

const CODE: usize = 4 << 20;
/// The most that is read for a block, and more than its translation can take.
const WINDOW: usize = 128;
const LONGEST_BLOCK: usize = 256 * WINDOW;
const KEYS: usize = 1 << 16;
const MAX_BLOCKS: usize = 16_384;
const MAX_PAGES: usize = 32;

/// For each byte of a page, how far it is to the next whose loads are watched; then for stores.
type Distances = [[u8; PAGE as usize]; 2];

/// A `siginfo_t`.
pub(crate) type Info = [u64; 16];

/// The code comes last, on pages of its own: a store near running code would slow it down.
#[repr(C, align(4096))]
struct Code([u8; CODE]);

/// Zeros are an empty one.
#[repr(C, align(4096))]
pub(super) struct Cache {
    blocks: [[u64; 2]; KEYS + MAX_BLOCKS],
    pages: [[u64; 2]; KEYS],
    distances: [Distances; MAX_PAGES],
    /// One for each byte of the code.
    marks: [Mark; CODE],
    pub saved: Saved,
    window: [u8; WINDOW],
    block_count: usize,
    used: usize,
    /// The pages of the last run, and how many of them the next should open too.
    open: [u64; MAX_PAGES],
    open_count: usize,
    pub kept: usize,
    /// The program's signal mask, while translated code runs.
    pub mask: u64,
    /// The signals that wait for the end of the run, since they cannot be blocked.
    pub deferred: [Info; SIGNALS.len()],
    /// The instruction that must next run in place.
    pub refused: u64,
    /// The runs in a row that have ended early, in this round of their watcher's.
    pub failures: u32,
    pub round: u16,
    code: Code,
}

fn key(page: u64) -> usize {
    (page / PAGE) as usize % KEYS
}

impl Cache {
    /// Maps a new one, unless the system allows no memory that is writable and executable.
    pub fn map() -> Option<u64> {
        let start = sys::map(size_of::<Self>() as u64)?;
        let code = start + std::mem::offset_of!(Self, code) as u64;
        let rights = (libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC) as u64;
        // SAFETY: the memory is new.
        unsafe {
            if sys::call(libc::SYS_mprotect, [code, CODE as u64, rights]) != 0 {
                sys::call(libc::SYS_munmap, [start, size_of::<Self>() as u64]);
                return None;
            }
        }
        Some(start)
    }

    /// What is known of the instruction at `pc`, if that is translated code.
    pub fn mark(&self, pc: u64) -> Option<Mark> {
        let offset = pc.wrapping_sub(sys::address(&self.code));
        self.marks.get(offset as usize).copied()
    }

    pub fn forget_blocks(&mut self) {
        let (start, len) = (sys::address(&self.blocks), size_of_val(&self.blocks) as u64);
        // SAFETY: the table is whole pages, which become zeros.
        unsafe { sys::call(libc::SYS_madvise, [start, len, libc::MADV_DONTNEED as u64]) };
        (self.block_count, self.used) = (0, 0);
    }

    /// The address of the translation of the block at `pc`, unless that cannot be read.
    pub fn block(&mut self, state: &mut State, slot: &Slot, pc: u64) -> Option<u64> {
        if self.block_count == MAX_BLOCKS || self.used + LONGEST_BLOCK > CODE {
            self.forget_blocks();
        }
        let mut probes = pc as usize % KEYS..self.blocks.len();
        let index = probes.find(|at| self.blocks[*at][0] == 0 || self.blocks[*at][0] == pc)?;
        if self.blocks[index][0] == 0 {
            let (start, to) = (pc & !7, sys::address(&raw mut self.window));
            let on_page = (PAGE - start % PAGE).min(WINDOW as u64);
            // SAFETY: the destination is the window.
            let mut read = |len| unsafe { state.copy(slot, start, to, len) }.then_some(len);
            let len = read(WINDOW as u64).or_else(|| read(on_page))?;
            self.blocks[index] = [pc, self.translate(state, slot, pc, len as usize)];
            self.block_count += 1;
        }
        Some(self.blocks[index][1])
    }

    /// Translates from the first `len` bytes of the window.
    fn translate(&mut self, state: &mut State, slot: &Slot, start: u64, len: usize) -> u64 {
        self.saved.blocks = sys::address(&self.blocks);
        self.saved.pages = sys::address(&self.pages);
        let mut emitter = Emitter {
            code: &mut self.code.0,
            marks: &mut self.marks,
            saved: &self.saved,
            at: self.used,
        };
        if emitter.at == 0 {
            emitter.dispatcher();
        }
        let (body, window, mut at) = (emitter.at, &self.window[..len], start as usize % 8);
        loop {
            let (pc, rest) = ((start & !7) + at as u64, &window[at..]);
            let decoded = decode(pc, |at| rest.get(at as usize).copied().unwrap_or(0));
            match &decoded {
                Some(it)
                    if it.len as usize <= rest.len()
                        && it.can_be_checked()
                        && !state.may_restart(slot, pc, it) =>
                {
                    at += it.len as usize;
                    if emitter.instruction(pc, it, &rest[..it.len as usize]) {
                        continue;
                    }
                }
                _ if pc == start => emitter.give_up(pc),
                _ => emitter.fall_through(pc),
            }
            break;
        }
        let entry = emitter.entry(start, &window.as_chunks().0[..at.div_ceil(8)], body);
        self.used = emitter.at;
        sys::address(&self.code) + entry as u64
    }

    /// Opens `page` for a run, and those that are kept from the last.
    pub fn open(&mut self, state: &mut State, slot: &Slot, page: u64) {
        for old in &self.open[..self.open_count] {
            self.pages[key(*old)] = [0; 2];
        }
        let kept = self.kept % MAX_PAGES;
        (self.open[kept], self.open_count, self.kept) = (page, kept + 1, 0);
        for index in (0..self.open_count).rev() {
            let page = self.open[index];
            if self.pages[key(page)][0] == 0 && state.can_translate(page) {
                state.measure(page, &mut self.distances[index]);
                self.pages[key(page)] = [page, sys::address(&self.distances[index])];
                state.hold(slot, Why::Entry, &(page..page + PAGE));
            }
        }
    }

    /// Whether an access to `bytes` would reach a watched byte of an open page.
    pub fn is_hit(&self, bytes: &Range<u64>, is_store: bool) -> bool {
        let pages = self.open[..self.open_count].iter().zip(&self.distances);
        { pages }.any(|(&page, distances)| {
            let offset = |at: u64| (at.clamp(page, page + PAGE) - page) as usize;
            let distances =
                &distances[usize::from(is_store)][offset(bytes.start)..offset(bytes.end)];
            let is_open = self.pages[key(page)][0] == page;
            is_open && distances.iter().copied().min() == Some(0)
        })
    }

    pub fn keep_pages(&mut self) {
        self.kept = self.open_count;
    }
}

impl State {
    /// Whether the instruction at `pc` takes the address of the descriptor of a restartable sequence
    /// that follows it. The kernel would not know a copy of that sequence.
    fn may_restart(&mut self, slot: &Slot, pc: u64, instruction: &Instruction) -> bool {
        let taken = instruction
            .relative
            .filter(|_| instruction.operand.is_none());
        let descriptor = taken.filter(|it| it.address.is_multiple_of(32));
        let words = descriptor.and_then(|it| self.read(slot, it.address));
        words.is_some_and(|[version, start]| {
            version as u32 == 0 && start.wrapping_sub(pc) < WINDOW as u64
        })
    }

    fn measure(&mut self, address: u64, distances: &mut Distances) {
        let Some(&mut page) = self.table.page(address) else {
            return;
        };
        for (is_store, distances) in [false, true].into_iter().zip(distances) {
            let is_covered = is_store && self.parts.is_covered(&page, Scope::Stores);
            sys::fill(distances, if is_covered { 0 } else { u8::MAX });
            for scope in self.scopes(&page, is_store) {
                for part in self.parts.of(&page, scope) {
                    let before = distances[..part.start].iter_mut().rev();
                    (1..=64)
                        .zip(before)
                        .for_each(|(far, it)| *it = far.min(*it));
                    sys::fill(&mut distances[part], 0);
                }
            }
        }
    }
}
