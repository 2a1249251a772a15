//! The signal handler: it logs a trapped instruction or system call, and steps through it.
//!
//! It uses no thread-local storage and no heap, since either may lie on a protected page.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use libc::{REG_EFL, REG_ERR, REG_RAX, REG_RCX, REG_RDI, REG_RIP, REG_RSI, mcontext_t};

use super::decode::{Decoded, StringOp, decode};
use super::keys::{self, Traps};
use super::log::Seen;
use super::state::{self, GLOBAL, SHARED, State};
use super::sys::{self, PAGE};
use super::syscalls::{self, Effect};
use super::thread::{self, Slot};
use super::{death, signals};
use crate::Action;

const TRAP_FLAG: i64 = 1 << 8;
const DIRECTION_FLAG: i64 = 1 << 10;
/// Bits of a page fault's error code.
const FAULT_WRITE: u64 = 2;
const FAULT_FETCH: u64 = 16;
/// Values of `si_code`.
const SEGV_ACCERR: c_int = 2;
const SEGV_PKUERR: c_int = 4;
const TRAP_TRACE: c_int = 2;
const SYS_USER_DISPATCH: c_int = 2;
/// The index in a signal's frame of each register, in the order of the encoding.
const REGISTERS: [c_int; 16] = [13, 14, 12, 11, 15, 10, 9, 8, 0, 1, 2, 3, 4, 5, 6, 7];
/// How far before a string at the end of a page the C library may start to read.
const LOOK_BACK: u64 = 256;

/// The start of a `siginfo_t` for a fault.
#[repr(C)]
struct Info {
    _number_and_error: [c_int; 2],
    code: c_int,
    address: u64,
    _unused: u64,
    key: u32,
}

pub(super) unsafe extern "C" fn handle(
    signal: c_int,
    raw_info: *mut libc::siginfo_t,
    raw_context: *mut libc::ucontext_t,
    return_address: u64,
) {
    // SAFETY: the kernel made both, for this call alone.
    let (info, context) = unsafe { (&*raw_info.cast::<Info>(), &mut (*raw_context).uc_mcontext) };
    let id = sys::thread_id();
    let (mut action, mut dying) = (None, None);
    match state::lock(id) {
        Some(mut guard) => guard.on_own_stack(|state| {
            let slot = thread::slot(state, id);
            let is_ours = match slot {
                Some(slot) => Trap {
                    state,
                    slot,
                    context,
                    dying: &mut dying,
                }
                .take(signal, info),
                None => let_go(signal, info, context),
            };
            if !is_ours {
                // The program's handler runs with our signal blocked, and may never return.
                slot.inspect(|slot| slot.disarm());
                keys::set_in(context, Traps::Exclusive);
                if !keys::are_used() {
                    state.cut_groups(SHARED);
                }
                let is_direct = return_address == sys::restorer();
                action = Some(signals::programs(state, signal, is_direct));
            }
        }),
        None if let_go(signal, info, context) => {}
        None => action = Some(signals::Action::default()),
    }
    if let Some((watcher, stack)) = dying {
        // SAFETY: that is the interrupted stack.
        unsafe { death::speak(watcher, stack) };
    }
    if let Some(action) = action {
        // SAFETY: these are the handler's arguments.
        unsafe { signals::pass_on(action, signal, raw_info, raw_context) };
    }
}

/// Lets a fault through for good, where the tables cannot be used. Says whether it was ours.
fn let_go(signal: c_int, info: &Info, context: &mut mcontext_t) -> bool {
    match (signal, info.code) {
        (libc::SIGSEGV, SEGV_PKUERR) if keys::is_ours(info.key) => {
            keys::set_in(context, Traps::Nothing);
        }
        (libc::SIGSEGV, SEGV_ACCERR) if !keys::are_used() => {
            let page = info.address / PAGE * PAGE;
            state::unprotect(page..page + PAGE);
        }
        (libc::SIGTRAP, TRAP_TRACE) => context.gregs[REG_EFL as usize] &= !TRAP_FLAG,
        _ => return false,
    }
    true
}

struct Trap<'a> {
    state: &'a mut State,
    slot: &'static Slot,
    context: &'a mut mcontext_t,
    /// The watcher and the stack of a thread that is about to end the process.
    dying: &'a mut Option<(u64, u64)>,
}

impl Trap<'_> {
    fn get(&self, register: c_int) -> u64 {
        self.context.gregs[register as usize] as u64
    }

    fn jump(&mut self, to: u64) {
        self.context.gregs[REG_RIP as usize] = to as i64;
    }

    /// Deals with a signal, and says whether it was ours.
    fn take(&mut self, signal: c_int, info: &Info) -> bool {
        let pc = self.get(REG_RIP);
        let stand_in = pc.wrapping_sub(sys::string_instructions as *const () as u64);
        match (signal, info.code) {
            (libc::SIGTRAP, TRAP_TRACE) => self.close(),
            (libc::SIGSYS, SYS_USER_DISPATCH) => self.system_call(),
            (libc::SIGSEGV, libc::SI_KERNEL) if pc == sys::knock as *const () as u64 => {
                self.jump(pc + 1);
                self.state.refresh();
            }
            (libc::SIGSEGV, libc::SI_KERNEL) if stand_in < 64 && stand_in % 8 == 3 => {
                self.jump(self.slot.resume.swap(0, Relaxed));
                self.close();
            }
            (libc::SIGSEGV, SEGV_PKUERR) if keys::is_ours(info.key) => self.fault(info.address, 0),
            (libc::SIGSEGV, SEGV_ACCERR) if !keys::are_used() => {
                let holds =
                    |span: &&super::plan::Span| (span.start..span.end).contains(&info.address);
                let group = self.state.spans.iter().find(holds).map(state::group_of);
                match group.filter(|_| self.get(REG_ERR) & FAULT_FETCH == 0) {
                    Some(group) if group & self.slot.paused.load(Relaxed) != 0 => {
                        self.slot.keep(group);
                        self.state.refresh();
                    }
                    Some(group) => self.fault(info.address, group),
                    // Another thread may have ended the watch since the fault.
                    None => {
                        let epoch = self.state.epoch;
                        return self.slot.retried.swap(epoch, Relaxed) != epoch;
                    }
                }
            }
            _ => return false,
        }
        true
    }

    /// Lets the interrupted code reach shared pages and those of `groups`.
    fn open(&mut self, groups: u64) {
        keys::set_in(self.context, Traps::Nothing);
        self.slot.opens.fetch_or(SHARED | groups, Relaxed);
        self.state.refresh();
    }

    fn step(&mut self) {
        self.context.gregs[REG_EFL as usize] |= TRAP_FLAG;
    }

    fn close(&mut self) {
        self.context.gregs[REG_EFL as usize] &= !TRAP_FLAG;
        let is_armed = self.slot.is_armed.load(Relaxed) && self.slot.paused.load(Relaxed) == 0;
        let traps = match is_armed {
            true => Traps::All,
            false => Traps::Exclusive,
        };
        keys::set_in(self.context, traps);
        self.slot.intercepts.store(is_armed.into(), Relaxed);
        self.slot.opens.store(self.slot.kept.load(Relaxed), Relaxed);
        self.state.refresh();
    }

    fn log(&mut self, action: Action, bytes: Range<u64>, meant: u64) {
        let pc = self.get(REG_RIP);
        let seen = Seen {
            action,
            meant: bytes.start.saturating_add(meant),
            bytes,
            pc,
        };
        // The unwinder may make system calls.
        let intercepts = self.slot.intercepts.swap(0, Relaxed);
        self.state.record(self.slot, &seen);
        self.slot.intercepts.store(intercepts, Relaxed);
    }

    /// Counts a trap, and says whether the budget allows more at `address`.
    fn charge(&self, address: u64) -> bool {
        let is_allowed = self.slot.charge(address);
        if !is_allowed {
            let group = state::group(self.slot.watcher.load(Relaxed));
            GLOBAL.overspent.fetch_or(group, Relaxed);
        }
        is_allowed
    }

    fn fault(&mut self, address: u64, group: u64) {
        self.open(group);
        let pc = self.get(REG_RIP);
        // SAFETY: the processor has fetched the instruction, and no byte beyond it is read.
        let byte = |at: u64| unsafe { *((pc + at) as *const u8) };
        let decoded = decode(byte, |number| self.get(REGISTERS[usize::from(number)]));
        let is_forward = self.get(REG_EFL) as i64 & DIRECTION_FLAG == 0;
        match &decoded.string {
            Some(string) if is_forward => self.string(string, decoded.width),
            _ => {
                self.plain(&decoded, address);
                self.step();
            }
        }
        if !self.charge(address) {
            self.slot.has_gap.store(true, Relaxed);
            self.state.cut(&(address..address + 1));
            if self.slot.is_overdrawn() {
                self.state.cut_span_after(address);
            }
        }
    }

    fn plain(&mut self, decoded: &Decoded, address: u64) {
        let action = match self.get(REG_ERR) & FAULT_WRITE {
            0 => Action::Load,
            _ if decoded.is_locked => Action::Update,
            _ => Action::Store,
        };
        // An access that starts on the page before faults at the first byte of this one.
        let may_straddle = address.is_multiple_of(PAGE)
            && decoded
                .address
                .map_or(decoded.width > 8, |it| it != address);
        let width = if may_straddle { 1 } else { decoded.width };
        let bytes = address..address + width;
        if decoded.is_masked {
            return;
        }
        let pc = self.get(REG_RIP);
        let is_exact = action != Action::Load || !decoded.is_vector;
        if is_exact || self.state.copy_code.contains(&pc) {
            return self.log(action, bytes, width);
        }
        if !self.state.system_code.iter().any(|it| it.contains(&pc)) {
            return self.log(action, bytes, if width < 16 { width } else { 1 });
        }
        // The C library scans strings by vectors that may lie wholly before or after them. Only
        // its AVX versions keep those apart from the others, by their addressing.
        let may_look_back = address % PAGE >= PAGE - LOOK_BACK && address.is_multiple_of(16);
        if decoded.is_avx && !(may_straddle || may_look_back || decoded.is_offset) {
            self.log(action, bytes, 1);
        }
    }

    fn string(&mut self, string: &StringOp, width: u64) {
        let count = if string.repeats { self.get(REG_RCX) } else { 1 };
        let len = count.saturating_mul(width);
        let from = |start: u64| start..start.saturating_add(len);
        if string.is_move {
            self.log(Action::Load, from(self.get(REG_RSI)), len);
        }
        self.log(Action::Store, from(self.get(REG_RDI)), len);
        if !string.repeats || self.slot.resume.load(Relaxed) != 0 {
            return self.step();
        }
        let sides = [REG_RSI, REG_RDI].map(|register| from(self.get(register)));
        self.open(self.state.groups_of(&sides[usize::from(!string.is_move)..]));
        self.context.gregs[REG_EFL as usize] &= !TRAP_FLAG;
        let after = self.get(REG_RIP) + string.len;
        self.slot.resume.store(after, Relaxed);
        let index = u64::from(width.ilog2()) + if string.is_move { 0 } else { 4 };
        self.jump(sys::string_instructions as *const () as u64 + 8 * index);
    }

    /// Has a system call made again, with only those pages open that it can reach: it may be a wait
    /// for a thread whose accesses have to be seen.
    fn system_call(&mut self) {
        self.slot.intercepts.store(0, Relaxed);
        let number = self.get(REG_RAX) as i64;
        let args = [7, 6, 2, 10, 8, 9].map(|number| self.get(REGISTERS[number]));
        // SAFETY: the thread was about to make this call.
        let effect = unsafe { syscalls::effect(number, args) };
        let own = state::group(self.slot.watcher.load(Relaxed));
        let reach = syscalls::reach(number, args, &effect);
        self.open(reach.map_or(own, |reach| own & self.state.groups_of(&reach)));
        let mut follows = self.charge(0);
        match effect {
            Effect::Other => {}
            Effect::Reads(bytes) => self.log(Action::Load, bytes.clone(), bytes.end - bytes.start),
            Effect::Fills(bytes) => self.log(Action::Store, bytes, 1),
            Effect::Unmaps(bytes) => {
                self.log(Action::Unmap, bytes.clone(), bytes.end - bytes.start);
                self.state.cut(&bytes);
            }
            Effect::Remaps(bytes) => self.state.cut(&bytes),
            Effect::Escapes => follows = false,
            Effect::Dies => {
                self.state.cut_groups(u64::MAX);
                let stack = self.get(libc::REG_RSP);
                let is_free = !self.slot.reserved().any(|it| it.contains(&stack));
                *self.dying = is_free.then_some((self.slot.watcher.load(Relaxed), stack));
                follows = false;
            }
            Effect::ChangesHandlers => {
                self.state.cut_groups(u64::MAX);
                follows = false;
            }
        }
        // The instruction has two bytes.
        self.jump(self.get(REG_RIP) - 2);
        if follows {
            return self.step();
        }
        self.slot.disarm();
        self.slot.has_gap.store(true, Relaxed);
        // A handler starts with no right to any key.
        if !keys::are_used() || self.state.has_handlers {
            self.state.cut_groups(SHARED);
        }
        self.close();
    }
}
