//! Dynamic binary translation, for code that keeps using the neighbours of watched bytes.
//!
//! A fault for each such access would be too slow, and an open page would hide a load of the bytes
//! themselves. So the page is opened, and the thread runs a copy of its code in which each access
//! is checked first. The *run* ends before an access to watched bytes, a system call or an
//! instruction that is not listed, and after some milliseconds. Signals and the other
//! threads wait until then.

mod cache;
mod emit;
pub(super) mod instruction;

use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use libc::{REG_EFL, REG_RAX, REG_RCX, REG_RDI, REG_RIP, REG_RSI};

use self::cache::{Cache, Info};
use self::emit::Exit;
use self::instruction::Elements;
use super::fault::{DIRECTION_FLAG, REGISTERS};
use super::handler::Trap;
use super::protect::Why;
use super::reach::bytes;
use super::state::State;
use super::sys::{self, PAGE};
use super::table::Page;
use super::{signals, thread};
use crate::Scope;

/// The blocks of one run.
const FUEL: i64 = 100_000;
/// What the check of a string instruction costs, in blocks.
const STRING_FUEL: i64 = 100;
/// A run that ends early takes as long as a few faults. This many in a row take some seconds.
const MAX_FAILURES: u32 = 100_000;
/// The flags that `lahf` gives, and the bit of the overflow flag.
const LOW_FLAGS: u64 = 0xd5;
const OVERFLOW: u32 = 11;
/// The value of a slot's `cache` where none can be mapped.
const NO_CACHE: u64 = 1;

impl State {
    /// The scopes of the page's watches that now see a load, or a store.
    fn scopes(&mut self, page: &Page, is_store: bool) -> impl Iterator<Item = Scope> + use<> {
        let stands = page.owners().any(|id| self.book(id).is_standing);
        let all = [Scope::All, Scope::Stores, Scope::Standing];
        all.into_iter().filter(move |scope| match scope {
            Scope::All => true,
            Scope::Stores => is_store,
            Scope::Standing => stands,
        })
    }

    /// Whether loads from the page at `address` are watched, but only from a part of it.
    fn can_translate(&mut self, address: u64) -> bool {
        let Some(&mut page) = self.table.page(address) else {
            return false;
        };
        let is_covered = (self.scopes(&page, false)).any(|it| self.parts.is_covered(&page, it));
        page.has(Scope::All) && !page.lapses[0] && !is_covered
    }

    /// Whether the byte at `address` is on such a page, and no watch sees this access to it.
    pub fn is_neighbour(&mut self, address: u64, is_store: bool) -> bool {
        let Some(&mut page) = self.table.page(address) else {
            return false;
        };
        let has_byte = |part: Range<usize>| part.contains(&((address % PAGE) as usize));
        self.can_translate(address)
            && !self.scopes(&page, is_store).any(|scope| {
                self.parts.is_covered(&page, scope) || self.parts.of(&page, scope).any(has_byte)
            })
    }
}

impl Trap<'_> {
    fn cache(&self) -> Option<&'static mut Cache> {
        let start = self.slot.cache.load(Relaxed);
        // SAFETY: it is never unmapped, and only this thread's handler uses it, once at a time.
        (start > NO_CACHE).then(|| unsafe { &mut *(start as *mut Cache) })
    }

    /// Whether translation has failed this thread, so that only a lapse would keep it fast.
    pub fn has_given_up(&self) -> bool {
        let failures = self.cache().map_or(0, |cache| cache.failures);
        self.slot.cache.load(Relaxed) == NO_CACHE || failures > MAX_FAILURES
    }

    /// Goes on in translated code, if the access at `address` is worth that. Says whether so.
    pub fn begin_run(&mut self, address: u64, is_store: bool) -> bool {
        let (slot, pc) = (self.slot, self.get(REG_RIP));
        let is_busy = slot.is_translated.load(Relaxed) || slot.resume.load(Relaxed) != 0;
        if is_busy || self.is_stepping() || self.is_guest() {
            return false;
        }
        let mut state = self.lock();
        let hot_round = state.hot_round(address);
        let Some(round) = hot_round.filter(|_| state.is_neighbour(address, is_store)) else {
            return false;
        };
        if slot.cache.load(Relaxed) == 0 {
            slot.cache.store(Cache::map().unwrap_or(NO_CACHE), Relaxed);
        }
        let Some(cache) = self.cache() else {
            return false;
        };
        if std::mem::replace(&mut cache.round, round) != round {
            cache.failures = 0;
        }
        if std::mem::take(&mut cache.refused) == pc || cache.failures > MAX_FAILURES {
            return false;
        }
        drop(state);
        let Some(mut state) = self.await_turn() else {
            return false;
        };
        let Some(entry) = cache.block(&mut state, slot, pc) else {
            return false;
        };
        self.begin_turn(&state);
        cache.open(&mut state, slot, address / PAGE * PAGE);
        let (saved, flags) = (&mut cache.saved, self.get(REG_EFL));
        (saved.rax, saved.rcx) = (self.get(REG_RAX), self.get(REG_RCX));
        saved.flags = (flags & LOW_FLAGS) << 8 | flags >> OVERFLOW & 1;
        (saved.fuel, saved.thread_base) = (FUEL, thread::control_block());
        let mask = thread::mask_of(self.context);
        cache.mask = std::mem::replace(mask, *mask | signals::blocked() & !signals::FAULTS);
        slot.is_translated.store(true, Relaxed);
        self.set(REG_RIP, entry);
        true
    }

    /// Keeps a signal that was sent to translated code for the end of the run. Says whether so.
    pub fn defer(&self, signal: c_int, info: &Info) -> bool {
        let cache = self
            .cache()
            .filter(|_| self.slot.is_translated.load(Relaxed));
        let Some((cache, index)) = cache.zip(signals::index_of(signal)) else {
            return false;
        };
        // SAFETY: it is a reference.
        unsafe { sys::copy(info, &mut cache.deferred[index]) };
        true
    }

    fn is_string_hit(&self, cache: &Cache, elements: Elements) -> bool {
        let count = if elements.repeats { cache.saved.rcx } else { 1 };
        let len = count.saturating_mul(elements.width.into());
        let is_hit = |register, is_store| cache.is_hit(&bytes(self.get(register), len), is_store);
        self.get(REG_EFL) & DIRECTION_FLAG != 0
            || is_hit(REG_RDI, true)
            || (elements.is_move && is_hit(REG_RSI, false))
    }

    /// Deals with a fault in translated code, and says whether it was one. If the program's
    /// instruction has faulted, it does so again in place.
    pub fn interrupt_run(&mut self) -> bool {
        let Some(cache) = self.cache() else {
            return false;
        };
        let Some(mut mark) = cache.mark(self.get(REG_RIP)) else {
            return false;
        };
        match mark.exit {
            Exit::Dispatch if cache.saved.fuel < 0 => {
                (mark.pc, cache.failures) = (cache.saved.target, 0);
            }
            Exit::Dispatch => {
                mark.pc = cache.saved.target;
                if let Some(entry) = cache.block(&mut self.lock(), self.slot, mark.pc) {
                    self.set(REG_RIP, entry);
                    return true;
                }
            }
            Exit::String if !self.is_string_hit(cache, mark.elements) => {
                cache.saved.fuel -= STRING_FUEL;
                self.set(REG_RIP, self.get(REG_RIP) + 1);
                return true;
            }
            Exit::SystemCall => {}
            Exit::Copy | Exit::Transfer => cache.keep_pages(),
            Exit::InPlace | Exit::String => cache.refused = mark.pc,
            Exit::Stale => cache.forget_blocks(),
        }
        cache.failures += u32::from(!matches!(mark.exit, Exit::Dispatch | Exit::SystemCall));
        let saved = &cache.saved;
        if mark.exit != Exit::Copy {
            let flags = saved.flags >> 8 & LOW_FLAGS | (saved.flags & 1) << OVERFLOW;
            self.set(
                REG_EFL,
                self.get(REG_EFL) & !(LOW_FLAGS | 1 << OVERFLOW) | flags,
            );
            self.set(REG_RAX, saved.rax);
            self.set(REG_RCX, saved.rcx);
        } else if mark.spare != 0 {
            self.set(REGISTERS[usize::from(mark.spare)], saved.spare);
        }
        self.set(REG_RIP, mark.pc);
        *thread::mask_of(self.context) = cache.mask;
        self.slot.is_translated.store(false, Relaxed);
        self.lock().release(self.slot, Why::Entry);
        self.slot.end_turn();
        for (info, signal) in cache.deferred.iter_mut().zip(signals::SIGNALS) {
            if info[0] != 0 {
                // It comes when this handler has returned.
                sys::block(signals::bit(signal));
                sys::queue_signal(self.caller, info);
                info[0] = 0;
            }
        }
        true
    }
}
