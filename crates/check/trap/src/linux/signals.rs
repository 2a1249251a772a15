//! Installing the handler above the program's own, and passing on what is not ours.

use std::ffi::{c_int, c_void};

use super::state::State;
use super::sys;

pub(super) const SIGNALS: [c_int; 3] = [libc::SIGSEGV, libc::SIGTRAP, libc::SIGSYS];
/// The same as a set. If one of them is blocked when it is due, the process dies.
pub(super) const OURS: u64 = bit(SIGNALS[0]) | bit(SIGNALS[1]) | bit(SIGNALS[2]);
const SA_RESTORER: u64 = 0x0400_0000;
const DEFAULT: u64 = 0;
const IGNORE: u64 = 1;

const fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

/// The kernel's `struct sigaction`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Action {
    handler: u64,
    flags: u64,
    restorer: u64,
    mask: u64,
}

/// What the program wants done with one signal.
pub(super) struct Chain {
    latest: Action,
    /// What it means when it calls or restores the handler that `latest` replaced: ours.
    older: Action,
}

/// The program's handlers of signals that can come at any time.
#[derive(Clone, Copy, Default)]
pub(super) struct Survey {
    pub has_handlers: bool,
    /// One runs on the thread's ordinary stack.
    pub uses_stack: bool,
    pub blocks_ours: bool,
}

fn exchange(signal: c_int, new: Option<&Action>) -> Action {
    let mut old = Action::default();
    let new = new.map_or(0, |new| sys::address(new));
    let args = [signal as u64, new, sys::address(&raw mut old), 8];
    // SAFETY: both are actions, and a new one is ours or the default.
    unsafe { sys::call(libc::SYS_rt_sigaction, args) };
    old
}

/// Puts our handler on top, and looks at the program's.
pub(super) fn install(state: &mut State) -> Survey {
    let ours = Action {
        handler: sys::entry as *const () as u64,
        flags: (libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART) as u64 | SA_RESTORER,
        restorer: sys::restorer(),
        mask: u64::MAX,
    };
    for (signal, chain) in SIGNALS.into_iter().zip(&mut state.chains) {
        let found = exchange(signal, Some(&ours));
        if found.handler != ours.handler {
            if found.handler != chain.latest.handler {
                chain.older = chain.latest;
            }
            chain.latest = found;
        } else if found.restorer != ours.restorer {
            chain.latest = chain.older;
        }
    }
    let mut survey = Survey::default();
    // An abort is sent by a system call, and the C library keeps 32 and 33 for itself.
    let skipped = OURS | bit(libc::SIGABRT) | bit(libc::SIGBUS) | bit(32) | bit(33);
    for signal in (1..=64).filter(|signal| bit(*signal) & skipped == 0) {
        let action = exchange(signal, None);
        if action.handler > IGNORE {
            survey.has_handlers = true;
            survey.uses_stack |= action.flags & libc::SA_ONSTACK as u64 == 0;
            survey.blocks_ours |= action.mask & OURS != 0;
        }
    }
    state.has_handlers = survey.has_handlers;
    survey
}

/// Whether a fault would reach our handler before any other.
pub(super) fn is_on_top() -> bool {
    exchange(libc::SIGSEGV, None).handler == sys::entry as *const () as u64
}

/// Whether the calling thread blocks a signal of ours.
pub(super) fn are_blocked() -> bool {
    let mut mask = 0u64;
    let args = [0, 0, sys::address(&raw mut mask), 8];
    // SAFETY: it only reads the mask.
    unsafe { sys::call(libc::SYS_rt_sigprocmask, args) };
    mask & OURS != 0
}

/// The program's action for a signal that came from the kernel, or else from its own handler.
pub(super) fn programs(state: &mut State, signal: c_int, is_direct: bool) -> Action {
    let index = SIGNALS.iter().position(|it| *it == signal).unwrap_or(0);
    let chain = &mut state.chains[index];
    let action = match is_direct {
        true => &mut chain.latest,
        false => &mut chain.older,
    };
    match action.flags as c_int & libc::SA_RESETHAND {
        0 => *action,
        _ => std::mem::take(action),
    }
}

/// Does what the kernel would have done without our handler.
///
/// # Safety
/// The arguments must be those of a running handler.
pub(super) unsafe fn pass_on(
    action: Action,
    signal: c_int,
    info: *mut libc::siginfo_t,
    context: *mut libc::ucontext_t,
) {
    // SAFETY: the caller's promise. The program installed the handler for this signal, and one that
    // takes only the number ignores the other registers.
    unsafe {
        let was_sent = (*info).si_code <= 0;
        match action.handler {
            IGNORE if was_sent => {}
            DEFAULT | IGNORE => {
                exchange(signal, Some(&Action::default()));
                // A fault comes again by itself.
                if was_sent || signal != libc::SIGSEGV {
                    sys::call(libc::SYS_tkill, [sys::thread_id(), signal as u64]);
                }
            }
            handler => {
                let mut mask = *(&raw const (*context).uc_sigmask).cast::<u64>() | action.mask;
                if action.flags as c_int & libc::SA_NODEFER == 0 {
                    mask |= bit(signal);
                }
                let args = [libc::SIG_SETMASK as u64, sys::address(&mask), 0, 8];
                sys::call(libc::SYS_rt_sigprocmask, args);
                let handler: extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void) =
                    std::mem::transmute(handler);
                handler(signal, info, context.cast());
            }
        }
    }
}
