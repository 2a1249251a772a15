//! A last look at the log when the program aborts, as it does when stale data fails an assertion.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex};

use super::state::global;
use super::{IS_ON, Id, sys};

/// The seconds after which last words are cut short. The thread may hold the allocator's lock.
const PATIENCE: u64 = 20;

type LastWords = Arc<dyn Fn() + Send + Sync>;
/// Each with its process, since a forked child must not speak for its parent.
static LAST_WORDS: Mutex<BTreeMap<Id, (u32, LastWords)>> = Mutex::new(BTreeMap::new());

/// Has this copy of the crate heard when the process dies.
pub(super) fn register() {
    extern "C" fn speak_all() {
        let all = LAST_WORDS.try_lock().map(|all| all.clone());
        for (_, (process, last_words)) in all.iter().flatten() {
            if *process == std::process::id() {
                last_words();
            }
        }
    }
    let (mut speakers, own) = (global().speakers.iter(), speak_all as *const () as u64);
    speakers.any(|it| it.compare_exchange(0, own, SeqCst, SeqCst).is_ok());
}

pub(crate) fn on_death(watcher: Id, last_words: LastWords) {
    if IS_ON.load(Relaxed)
        && let Ok(mut all) = LAST_WORDS.lock()
    {
        all.insert(watcher, (std::process::id(), last_words));
    }
}

pub(super) fn forget(watcher: Id) {
    if IS_ON.load(Relaxed)
        && let Ok(mut all) = LAST_WORDS.lock()
    {
        all.remove(&watcher);
    }
}

/// Calls all last words below `stack`.
///
/// # Safety
/// `stack` must be the stack pointer of the code that the running handler interrupted, which is
/// not on the alternate stack. Nothing may fault or be intercepted meanwhile.
pub(super) unsafe fn speak(stack: u64) {
    let mut work = || {
        for speaker in global().speakers.iter().map(|it| it.load(SeqCst)) {
            // SAFETY: it is 0 or one of `register`'s functions, which stay loaded.
            let speaker: Option<extern "C" fn()> = unsafe { std::mem::transmute(speaker) };
            speaker.inspect(|speak| speak());
        }
    };
    let mask = sys::set_mask(!(super::signals::OURS | 1 << (libc::SIGALRM - 1)));
    // SAFETY: the caller's promise.
    unsafe {
        sys::call(libc::SYS_alarm, [PATIENCE]);
        sys::on_stack((stack - sys::RED_ZONE) & !15, &mut work);
        sys::call(libc::SYS_alarm, [0]);
    }
    sys::set_mask(mask);
}
