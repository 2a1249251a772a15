//! A last look at the log when the program aborts, as it does when stale data fails an assertion.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use super::{IS_ON, sys};

/// The seconds after which last words are cut short. The thread may hold the allocator's lock.
const PATIENCE: u64 = 20;
/// What a function may use below its stack pointer.
const RED_ZONE: u64 = 128;

type LastWords = Arc<dyn Fn() + Send + Sync>;
static LAST_WORDS: Mutex<BTreeMap<u64, LastWords>> = Mutex::new(BTreeMap::new());

pub(crate) fn on_death(watcher: u64, last_words: LastWords) {
    if IS_ON.load(Relaxed)
        && let Ok(mut all) = LAST_WORDS.lock()
    {
        all.insert(watcher, last_words);
    }
}

pub(super) fn forget(watcher: u64) {
    if IS_ON.load(Relaxed)
        && let Ok(mut all) = LAST_WORDS.lock()
    {
        all.remove(&watcher);
    }
}

/// Calls the watcher's last words below `stack`.
///
/// # Safety
/// `stack` must be the stack pointer of the code that the running handler interrupted, which is
/// not on the alternate stack.
pub(super) unsafe fn speak(watcher: u64, stack: u64) {
    let alarm = 1u64 << (libc::SIGALRM - 1);
    let unblock = [libc::SIG_UNBLOCK as u64, sys::address(&alarm), 0, 8];
    let mut work = || {
        let all = LAST_WORDS.try_lock().ok();
        if let Some(last_words) = all.and_then(|all| all.get(&watcher).cloned()) {
            last_words();
        }
    };
    // SAFETY: the caller's promise. The mask is restored when the handler returns.
    unsafe {
        sys::call(libc::SYS_rt_sigprocmask, unblock);
        sys::call(libc::SYS_alarm, [PATIENCE]);
        sys::on_stack((stack - RED_ZONE) & !15, &mut work);
        sys::call(libc::SYS_alarm, [0]);
    }
}
