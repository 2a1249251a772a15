//! Whether anything can happen while every thread of the process sleeps.

use std::cell::OnceCell;
use std::fs;
use std::ops::Range;

/// The signals that programs have timers and other processes send them: `SIGUSR1`, `SIGUSR2`,
/// `SIGALRM`, `SIGIO` and the real-time ones. Bit 0 is signal 1.
const NOTIFICATIONS: u64 = 1 << 9 | 1 << 11 | 1 << 13 | 1 << 28 | u64::MAX << 33;
/// `SIGHUP`, `SIGINT`, `SIGQUIT`, `SIGTERM` and `SIGCHLD`, whose handlers often set a flag to stop.
const REQUESTS: u64 = 0b111 | 1 << 14 | 1 << 16;

/// Whether a signal handler could write the host's memory, or another process some that
/// `is_registered`.
pub fn can_write(is_registered: impl Fn(Range<u64>) -> bool) -> bool {
    let outside = Outside::default();
    outside.handles(NOTIFICATIONS | REQUESTS) || outside.shares(|it| is_registered(it.clone()))
}

/// One look at the process, which reads each fact at most once. What Linux does not say counts as
/// possible.
#[derive(Default)]
pub(crate) struct Outside {
    handled: OnceCell<Option<u64>>,
    shared: OnceCell<Option<Vec<Range<u64>>>>,
}

impl Outside {
    /// Whether a signal handler or another process could wake a thread that waits on the futex at
    /// `address` with `operation`.
    pub fn can_wake(&self, address: u64, operation: u64) -> bool {
        const PRIVATE: u64 = 128;
        self.handles(NOTIFICATIONS)
            || (operation & PRIVATE == 0 && self.shares(|bytes| bytes.contains(&address)))
    }

    fn handles(&self, signals: u64) -> bool {
        let handled = self.handled.get_or_init(|| {
            let status = fs::read_to_string("/proc/self/status").ok()?;
            let caught = status.lines().find_map(|it| it.strip_prefix("SigCgt:"))?;
            u64::from_str_radix(caught.trim(), 16).ok()
        });
        handled.is_none_or(|handled| handled & signals != 0)
    }

    fn shares(&self, matters: impl Fn(&Range<u64>) -> bool) -> bool {
        let shared = self.shared.get_or_init(|| {
            let all = crate::maps::mappings().ok()?.into_iter();
            Some(all.filter(|it| it.is_shared).map(|it| it.bytes).collect())
        });
        shared.as_ref().is_none_or(|all| all.iter().any(matters))
    }
}
