//! Logging an instruction that faulted on a watched page, and letting it through.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use libc::{REG_EFL, REG_ERR, REG_RCX, REG_RDI, REG_RIP, REG_RSI};

use super::decode::{Decoded, StringOp, decode};
use super::handler::Trap;
use super::log::Seen;
use super::protect::Why;
use super::state::range;
use super::sys::{self, PAGE};
use super::table::Level;
use crate::{Action, Callers};

pub(super) const DIRECTION_FLAG: u64 = 1 << 10;
/// Bits of a page fault's error code.
const FAULT_WRITE: u64 = 2;
const FAULT_FETCH: u64 = 16;
/// The index in a signal's frame of each register, in the order of the encoding.
pub(super) const REGISTERS: [c_int; 16] = [13, 14, 12, 11, 15, 10, 9, 8, 0, 1, 2, 3, 4, 5, 6, 7];
/// How far before a string at the end of a page the C library may start to read.
const LOOK_BACK: u64 = 256;

/// What logging an access has found out.
#[derive(Default)]
pub(super) struct Logged {
    pub repeats: u64,
    /// All zeros if they were not needed. Moving an `Option` of them would call `memcpy`, which a
    /// sanitizer takes over, and cannot run on a thread that is ending.
    callers: Callers,
}

impl Trap<'_> {
    /// Deals with a fault at `address`, and says whether it was ours.
    pub fn fault(&mut self, address: u64) -> bool {
        let (pc, error) = (self.get(REG_RIP), self.get(REG_ERR));
        let least = if error & FAULT_WRITE == 0 {
            Level::All
        } else {
            Level::Stores
        };
        self.slot.load[0].store(0, Relaxed);
        let mut state = self.lock();
        let page = state.table.page(address);
        if error & FAULT_FETCH != 0 || page.is_none_or(|page| page.level < least) {
            // Another thread may have opened the page since the fault.
            return self.slot.retried.swap(state.epoch, Relaxed) != state.epoch;
        }
        if state.make_dormant(address) {
            return true;
        }
        if self.slot.is_paused() {
            state.keep(self.slot, address);
            return true;
        }
        drop(state);
        let is_store = error & FAULT_WRITE != 0;
        if self.begin_run(address, is_store) {
            return true;
        }

        // SAFETY: the processor has fetched the instruction, and no byte beyond it is read.
        let byte = |at: u64| unsafe { *((pc + at) as *const u8) };
        let decoded = decode(byte, |number| self.get(REGISTERS[usize::from(number)]));
        let action = match error & FAULT_WRITE {
            0 => Action::Load,
            _ if decoded.is_locked => Action::Update,
            _ => Action::Store,
        };
        let logged = match &decoded.string {
            Some(string) if self.get(REG_EFL) & DIRECTION_FLAG == 0 => {
                if self.string(string, decoded.width) {
                    return true;
                }
                Logged::default()
            }
            _ => self.plain(&decoded, (byte, action), address),
        };
        let mut state = self.lock();
        let is_affordable = state.charge(address, logged.repeats);
        // Nothing that is logged would stand for the accesses which this lapse can hide.
        let would_blind = !is_affordable && state.is_neighbour(address, is_store);
        if is_affordable || (would_blind && !self.has_given_up()) {
            // It may be preempted with the page open. A neighbour's access can be made twice, so
            // its step is a turn, whose page another thread may close.
            let is_plain = decoded.string.is_none() && !decoded.is_gather && !self.is_guest();
            let is_beside = (0..decoded.width).all(|at| state.is_neighbour(address + at, is_store));
            let mut why = Why::Step;
            if is_plain && is_beside {
                drop(state);
                state = self.await_turn().map_or_else(
                    || self.lock(),
                    |state| {
                        self.begin_turn(&state);
                        why = Why::Entry;
                        state
                    },
                );
            }
            state.hold(self.slot, why, &(address..address + 1));
            self.step();
        } else {
            state.is_blinded |= would_blind;
            drop(state);
            let callers = match logged.callers.0[0] {
                0 => self.callers(address),
                _ => logged.callers,
            };
            self.lock().lapse(self.slot, address, action, &callers);
        }
        true
    }

    /// Logs an access of which the first `meant` bytes were surely meant.
    pub fn log(&mut self, action: Action, bytes: Range<u64>, meant: u64) -> Logged {
        if self.slot.is_paused() {
            return Logged::default();
        }
        let (meant, pc) = (bytes.start.saturating_add(meant), self.get(REG_RIP));
        let seen = Seen {
            action,
            bytes,
            meant,
            pc,
        };
        let (owners, repeats) = self.lock().merge(self.slot, &seen);
        let mut callers = Callers::default();
        for id in owners.into_iter().filter(|id| *id != 0) {
            if callers.0[0] == 0 {
                callers = self.callers(seen.bytes.start);
            }
            self.lock().append(id, self.slot, &seen, &callers);
        }
        Logged { repeats, callers }
    }

    /// The callers of the instruction that uses `address`.
    fn callers(&self, address: u64) -> Callers {
        let (slot, pc) = (self.slot, self.get(REG_RIP));
        if let Some(known) = self.lock().known_callers(slot, address, pc) {
            return known;
        }
        // The unwinder reads the stack and the heap, which may be protected.
        slot.pauses.fetch_add(1, Relaxed);
        let callers = callers(pc as usize);
        slot.pauses.fetch_sub(1, Relaxed);
        if slot.kept.load(Relaxed) != 0 {
            self.lock().release(slot, Why::Pause);
        }
        callers
    }

    fn plain(
        &mut self,
        decoded: &Decoded,
        (byte, action): (impl Fn(u64) -> u8, Action),
        address: u64,
    ) -> Logged {
        // An access that starts on the page before faults at the first byte of this one.
        let may_straddle = address.is_multiple_of(PAGE)
            && decoded
                .address
                .map_or(decoded.width > 8, |it| it != address);
        let width = if may_straddle { 1 } else { decoded.width };
        let (bytes, pc, state) = (address..address + width, self.get(REG_RIP), self.lock());
        let is_copy = range(state.copy_code).contains(&pc);
        let is_system = state.system_code.iter().any(|it| range(*it).contains(&pc));
        drop(state);
        // The C library's masks can take in more than a string has.
        let (is_exact, mut logged) = (
            !is_system || is_copy || action != Action::Load,
            Logged::default(),
        );
        if decoded.mask.is_some()
            && is_exact
            && self
                .log_lanes((pc, byte), action, address, &mut logged)
                .is_some()
        {
            return logged;
        }
        // The C library scans strings by vectors that may lie wholly before or after them. Only
        // its AVX versions keep those apart from the others, by their addressing.
        let may_look_back = address % PAGE >= PAGE - LOOK_BACK && address.is_multiple_of(16);
        let is_first_vector =
            decoded.is_avx && !(may_straddle || may_look_back || decoded.is_offset);
        // Its older versions load a whole word for the last few bytes, from either side.
        if is_system && !is_copy && action == Action::Load && !decoded.is_vector {
            let start = if decoded.is_backward {
                bytes.end - 1
            } else {
                bytes.start
            };
            return self.log(action, start..bytes.end, 1);
        }
        let meant = match () {
            () if decoded.is_unsure => 0,
            () if let Some(mask) = decoded.mask => {
                (self.is_chosen(mask, 0, 4) && (!is_system || is_first_vector)).into()
            }
            () if action != Action::Load || !decoded.is_vector || is_copy => width,
            () if is_system => is_first_vector.into(),
            () if width < 16 => width,
            () => 1,
        };
        self.log(action, bytes, meant)
    }

    /// Logs a string instruction, and says whether a stand-in runs all of it.
    fn string(&mut self, string: &StringOp, width: u64) -> bool {
        let (pc, stand_ins) = (
            self.get(REG_RIP),
            sys::string_instructions as *const () as u64,
        );
        let count = if string.repeats { self.get(REG_RCX) } else { 1 };
        let len = count.saturating_mul(width);
        let sides = [(REG_RDI, Action::Store), (REG_RSI, Action::Load)]
            .map(|(register, action)| (self.get(register), action))
            .map(|(start, action)| (start..start.saturating_add(len), action));
        let sides = &sides[..1 + usize::from(string.is_move)];
        // A signal handler has closed the pages of a running stand-in.
        let is_standing_in = pc.wrapping_sub(stand_ins) < 64;
        for (bytes, action) in sides.iter().rev().filter(|_| !is_standing_in) {
            self.log(*action, bytes.clone(), len);
        }
        if !is_standing_in {
            if !string.repeats || self.slot.resume.load(Relaxed) != 0 {
                return false;
            }
            self.slot.resume.store(pc + string.len, Relaxed);
            let index = u64::from(width.ilog2()) + if string.is_move { 0 } else { 4 };
            self.set(REG_RIP, stand_ins + 8 * index);
        }
        self.cancel_step();
        let mut state = self.lock();
        (sides.iter()).for_each(|(bytes, _)| state.hold(self.slot, Why::Step, bytes));
        true
    }
}

/// The instruction at `pc`, and the calls that led to it if they can be named.
pub(super) fn callers(pc: usize) -> Callers {
    let mut callers = Callers::default();
    callers.0[0] = pc;
    #[cfg(feature = "symbols")]
    unwind(pc, &mut callers);
    callers
}

/// Unwinds through the signal's frame to the instruction at `pc`, and on from there.
#[cfg(feature = "symbols")]
fn unwind(pc: usize, callers: &mut Callers) {
    /// The handler's own frames are fewer than this.
    const MAX_SKIPPED: usize = 32;
    let (mut found, mut skipped) = (0, 0);
    let visit = |frame: &backtrace::Frame| {
        let address = frame.ip() as usize;
        if found > 0 {
            callers.0[found] = address.saturating_sub(1);
            found += 1;
        } else if address == pc {
            found = 1;
        } else {
            skipped += 1;
        }
        found < callers.0.len() && skipped < MAX_SKIPPED
    };
    // SAFETY: the system's unwinder needs no lock of the caller's.
    unsafe { backtrace::trace_unsynchronized(visit) };
}
