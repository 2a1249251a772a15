//! Standing in for the program's handlers of our signals, and making its other handlers safe.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;

use super::state::{Global, State, global};
use super::{sys, thread};

/// Ours, and then the other signals that an instruction can raise. We take those only if the
/// program has a handler, which must not see translated code.
pub(super) const SIGNALS: [c_int; 6] = [
    libc::SIGSEGV,
    libc::SIGTRAP,
    libc::SIGSYS,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
];
/// Ours as a set. If one of them is blocked when it is due, the process dies.
pub(super) const OURS: u64 = bit(SIGNALS[0]) | bit(SIGNALS[1]) | bit(SIGNALS[2]);
pub(super) const FAULTS: u64 = bit(SIGNALS[3]) | bit(SIGNALS[4]) | bit(SIGNALS[5]);
/// The C library's signal for `pthread_cancel`.
const SIGCANCEL: c_int = 32;
const SA_RESTORER: u64 = 0x0400_0000;
const DEFAULT: u64 = 0;
const IGNORE: u64 = 1;

pub(super) const fn bit(signal: c_int) -> u64 {
    1 << (signal - 1)
}

/// The signals that wait while our code runs. One that the program ignores is not among them: the
/// kernel would then not drop it, and would cut another thread's sleep short for it.
pub(super) fn blocked() -> u64 {
    !(OURS | global().ignored.load(Relaxed))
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

impl Action {
    pub fn from_words([handler, flags, restorer, mask]: [u64; 4]) -> Self {
        Self {
            handler,
            flags,
            restorer,
            mask,
        }
    }

    pub fn words(self) -> [u64; 4] {
        [self.handler, self.flags, self.restorer, self.mask]
    }

    /// One with our handler, which may fault and make system calls.
    pub fn ours(flags: c_int) -> Self {
        Self {
            handler: global().handler,
            flags: (libc::SA_SIGINFO | libc::SA_RESTART | flags) as u64 | SA_RESTORER,
            restorer: sys::in_gate(sys::RESTORER),
            mask: blocked(),
        }
    }

    /// What the kernel gets in place of this action of the program's, for one of `SIGNALS`.
    fn stand_in(self, signal: c_int) -> Self {
        let mut ours = Self::ours(libc::SA_ONSTACK | libc::SA_NODEFER);
        if bit(signal) & FAULTS != 0 {
            if self.handler <= IGNORE {
                return self;
            }
            ours.flags &= self.flags | !(libc::SA_RESTART as u64);
        }
        ours
    }

    fn ignores(self, signal: c_int) -> bool {
        let is_harmless = matches!(
            signal,
            libc::SIGCHLD | libc::SIGCONT | libc::SIGURG | libc::SIGWINCH
        );
        // The summons stays blocked, though it is ignored once all threads are armed.
        (self.handler == IGNORE || (self.handler == DEFAULT && is_harmless))
            && signal != super::enlist::SIGNAL
    }

    pub fn or_ignored(mut self) -> Self {
        self.handler = self.handler.max(IGNORE);
        self
    }

    /// The same, changed so that its handler can fault, and can start whatever is protected.
    fn tamed(mut self, signal: c_int, state: &State) -> Self {
        if self.handler > IGNORE {
            self.mask &= !OURS;
            self.flags |= libc::SA_ONSTACK as u64 * u64::from(state.has_moved_handlers);
        }
        // From glibc 2.41, a call that was not made by its own code is cancelled only on `EINTR`.
        if signal == SIGCANCEL {
            self.flags &= !(libc::SA_RESTART as u64);
        }
        self
    }
}

/// Makes the system call, and gives the old action or the negative error.
pub(super) fn exchange(signal: c_int, new: Option<&Action>) -> Result<Action, i64> {
    let mut old = Action::default();
    let new = new.map_or(0, |new| sys::address(new));
    let args = [signal as u64, new, sys::address(&raw mut old), 8];
    // SAFETY: both are actions, and a new one is ours, the program's or the default.
    match unsafe { sys::call(libc::SYS_rt_sigaction, args) } {
        0 => Ok(old),
        error => Err(error),
    }
}

pub(super) fn index_of(signal: c_int) -> Option<usize> {
    SIGNALS.iter().position(|it| *it == signal)
}

/// Puts our handler in place of the program's, and tames the others.
pub(super) fn install(state: &mut State) {
    for signal in (1..=64).filter(|signal| bit(*signal) & OURS == 0) {
        _ = exchange(signal, None).map(|action| note(signal, action));
    }
    install_ours(state);
    tame_all(state);
}

/// Notes whether the program ignores `signal`, and says whether that has changed.
fn note(signal: c_int, action: Action) -> bool {
    let Global {
        ignored, heeded, ..
    } = global();
    let (bit, is_ignored) = (bit(signal), action.ignores(signal));
    if is_ignored == (ignored.load(Relaxed) & bit != 0) {
        return false;
    }
    ignored.fetch_xor(bit, Relaxed);
    if is_ignored {
        heeded.fetch_and(!bit, Relaxed);
    } else {
        heeded.fetch_or(bit, Relaxed);
        sys::block(bit);
    }
    true
}

fn install_ours(state: &mut State) {
    for (signal, theirs) in SIGNALS.into_iter().zip(&mut state.actions) {
        match exchange(signal, None) {
            Ok(found) if found.handler != global().handler => *theirs = found,
            _ => {}
        }
        _ = exchange(signal, Some(&theirs.stand_in(signal)));
    }
}

/// Gives the program its handlers back.
pub(super) fn uninstall(state: &State) {
    global().ignored.store(0, Relaxed);
    global().heeded.store(0, Relaxed);
    for (signal, theirs) in SIGNALS.into_iter().zip(&state.actions) {
        if exchange(signal, None).is_ok_and(|found| found.handler == global().handler) {
            _ = exchange(signal, Some(theirs));
        }
    }
}

pub(super) fn tame_all(state: &State) {
    for signal in (1..=64).filter(|signal| bit(*signal) & OURS == 0) {
        if let Ok(action) = exchange(signal, None)
            && action.handler > IGNORE
        {
            _ = exchange(signal, Some(&action.tamed(signal, state)));
        }
    }
}

/// Does what the program means by `rt_sigaction`. A guest has handlers of its own, but keeps ours
/// until it starts its program.
pub(super) fn change(
    state: &mut State,
    signal: c_int,
    new: Option<Action>,
    is_guest: bool,
) -> Result<Action, i64> {
    let lasting = new.filter(|_| !is_guest);
    let can_change = (1..=64).contains(&signal)
        && ![libc::SIGKILL, libc::SIGSTOP].contains(&signal)
        && bit(signal) & OURS == 0;
    if lasting.is_some_and(|new| can_change && note(signal, new)) {
        install_ours(state);
    }
    let Some(index) = index_of(signal) else {
        return exchange(signal, new.map(|it| it.tamed(signal, state)).as_ref());
    };
    if let Some(new) = new.filter(|_| can_change) {
        exchange(signal, Some(&new.stand_in(signal)))?;
    }
    let old = state.actions[index];
    state.actions[index] = lasting.unwrap_or(old);
    Ok(old)
}

/// The program's action for a signal of ours that is about to be passed on.
pub(super) fn take(actions: &mut [Action; SIGNALS.len()], signal: c_int) -> Action {
    let action = &mut actions[index_of(signal).unwrap_or(0)];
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
                _ = exchange(signal, Some(&Action::default()));
                // A fault comes again by itself.
                if was_sent || signal != libc::SIGSEGV {
                    sys::call(libc::SYS_tkill, [sys::thread_id(), signal as u64]);
                }
            }
            handler => {
                let own = bit(signal) * u64::from(action.flags as c_int & libc::SA_NODEFER == 0);
                sys::set_mask((*thread::mask_of(&mut *context) | action.mask | own) & !OURS);
                let handler: extern "C-unwind" fn(c_int, *mut libc::siginfo_t, *mut c_void) =
                    std::mem::transmute(handler);
                handler(signal, info, context.cast());
                *thread::mask_of(&mut *context) &= !OURS;
            }
        }
    }
}
