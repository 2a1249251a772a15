//! Holding the other threads while one uses the neighbours of watched bytes, by a step or in
//! translated code, since its pages are then open to all.
//!
//! A thread that is in the handler or in a system call is held when it would go back to the
//! program. Any other gets a *nudge*, a signal that brings it into the handler. Afterwards it runs
//! for as long as it was held, before the next turn begins.

use std::ffi::c_int;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64};

use super::handler::Trap;
use super::protect::Why;
use super::state::{self, Guard, global};
use super::sys;
use super::thread::{self, Slot};

/// Where a thread is: in a system call, a step or translated code, from which it enters the handler.
const AWAY: u8 = 0;
const HANDLING: u8 = 1;
const HELD: u8 = 2;
/// In the program's own code.
const LOOSE: u8 = 3;

/// What a nudge has for an address. It is a `SIGSEGV`: no thread blocks that, and a fault that
/// the kernel merges with it comes again.
const NUDGE: u64 = u64::from_be_bytes(*b"yourturn");
/// In nanoseconds: one wait, the longest that a thread is held, and that it waits for a turn.
const NAP: u64 = 20_000;
const LONGEST_HOLD: u64 = 20_000_000;
const LONGEST_QUEUE: u64 = 2_000_000_000;

#[repr(C)]
pub(super) struct Turns {
    /// The thread whose turn it is, or 0.
    runner: AtomicU64,
    /// Until when the threads that were held may run.
    rest_end: AtomicU64,
}

/// One thread's part in them.
#[repr(C)]
pub(super) struct Seat {
    place: AtomicU8,
    /// Since when it has waited for a turn, or 0.
    queued: AtomicU64,
}

fn now() -> u64 {
    let mut time = [0u64; 2];
    let args = [libc::CLOCK_MONOTONIC as u64, sys::address(&raw mut time)];
    // SAFETY: it is a `timespec`.
    unsafe { sys::call(libc::SYS_clock_gettime, args) };
    time[0] * 1_000_000_000 + time[1]
}

fn nap() {
    let time = [0, std::hint::black_box(NAP)];
    // SAFETY: it is a `timespec`.
    unsafe { sys::call(libc::SYS_nanosleep, [sys::address(&time)]) };
}

pub(super) fn is_nudge(signal: c_int, code: c_int, address: u64) -> bool {
    (signal, code, address) == (libc::SIGSEGV, libc::SI_QUEUE, NUDGE)
}

/// Holds the thread `id`, unless it has entered the handler since it was nudged.
pub(super) fn answer_nudge(id: u64) {
    let slot = thread::find(id).filter(|_| !state::is_locked_by(id));
    if let Some(slot) = slot.filter(|it| it.seat.place.load(Relaxed) == LOOSE) {
        slot.go_loose();
    }
}

impl Slot {
    /// Waits for the end of another thread's turn. If that takes long, its pages are closed.
    fn go_loose(&self) {
        let (Turns { runner, rest_end }, mut since) = (&global().turns, None);
        self.seat.place.store(LOOSE, SeqCst);
        while ![0, self.id()].contains(&runner.load(SeqCst)) {
            self.seat.place.store(HELD, SeqCst);
            let began = *since.get_or_insert_with(now);
            nap();
            let time = now();
            let is_overdue = time - began > LONGEST_HOLD;
            if is_overdue || runner.load(SeqCst) == 0 {
                rest_end.fetch_max(time + (time - began).min(LONGEST_HOLD), Relaxed);
            }
            if is_overdue {
                let mut state = state::lock(self.id());
                state.release_if(|_, why| why == Why::Entry);
                return self.seat.place.store(LOOSE, SeqCst);
            }
            self.seat.place.store(LOOSE, SeqCst);
        }
    }

    pub fn has_turn(&self) -> bool {
        global().turns.runner.load(SeqCst) == self.id()
    }

    /// Ends its turn, if it has one.
    pub fn end_turn(&self) {
        _ = (global().turns.runner).compare_exchange(self.id(), 0, SeqCst, Relaxed);
    }

    /// Leaves the turns, as a thread that is ending, or leaves the handler for a sleep.
    pub fn vacate(&self) {
        self.end_turn();
        self.seat.place.store(AWAY, SeqCst);
        self.seat.queued.store(0, Relaxed);
    }
}

impl Trap<'_> {
    /// Notes that the thread is in the handler, and says whether it has come from outside that.
    pub fn enter(&self) -> bool {
        let place = &self.slot.seat.place;
        !self.is_guest() && place.swap(HANDLING, SeqCst) != HANDLING
    }

    /// Lets the thread go on at `pc`. If that is a system call, the lock must have been taken since
    /// it entered, so that no nudge is on its way to cut the call short.
    pub fn leave(&self, pc: u64) {
        let slot = self.slot;
        // To hold it in a step would keep that step's pages open.
        let is_in_step = self.is_stepping() || slot.resume.load(Relaxed) != 0;
        let is_away =
            is_in_step || pc == sys::in_gate(sys::DETOUR) || slot.is_translated.load(Relaxed);
        match is_away || !slot.is_armed.load(Relaxed) {
            true => slot.seat.place.store(AWAY, SeqCst),
            false => slot.go_loose(),
        }
    }

    fn others(&self) -> impl Iterator<Item = &'static Slot> + use<> {
        let own = self.slot.id();
        thread::slots().filter(move |it| it.id() != own && it.is_armed.load(Relaxed))
    }

    /// Waits until the thread may begin a turn, for as long as it keeps the lock that this gives.
    pub fn await_turn(&self) -> Option<Guard> {
        if self.slot.has_turn() {
            return Some(self.lock());
        }
        let (Turns { runner, rest_end }, began) = (&global().turns, now());
        self.slot.seat.queued.store(began, Relaxed);
        let mut time = began;
        let state = loop {
            let comes_first = |other: &Slot| match other.seat.place.load(SeqCst) {
                HELD => true,
                LOOSE => time < rest_end.load(Relaxed),
                _ => (1..began).contains(&other.seat.queued.load(Relaxed)),
            };
            if runner.load(SeqCst) == 0 && !self.others().any(comes_first) {
                let state = self.lock();
                if runner.load(SeqCst) == 0 {
                    break Some(state);
                }
            }
            if time - began > LONGEST_QUEUE {
                break None;
            }
            nap();
            time = now();
        };
        self.slot.seat.queued.store(0, Relaxed);
        state
    }

    /// Stops the other threads. None runs an instruction of the program's once this has returned.
    pub fn begin_turn(&self, _: &Guard) {
        global().turns.runner.store(self.slot.id(), SeqCst);
        let mut has_nudged = false;
        for other in self.others() {
            if other.seat.place.load(SeqCst) == LOOSE {
                let info = [libc::SIGSEGV as u64, libc::SI_QUEUE as u32 as u64, NUDGE];
                sys::queue_signal(other.id(), &info);
                has_nudged = true;
            }
        }
        // SAFETY: it only interrupts the running threads, which then see their signals.
        let barrier = |command: c_int| unsafe { sys::call(libc::SYS_membarrier, [command as u64]) };
        if has_nudged && barrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0 {
            barrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
            barrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED);
        }
    }
}
