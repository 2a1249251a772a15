//! Whether anything can happen while every thread of the process sleeps.

use std::fs;
use std::ops::Range;

/// The signals that programs have timers and other processes send them: `SIGUSR1`, `SIGUSR2`,
/// `SIGALRM`, `SIGIO` and the real-time ones. Bit 0 is signal 1.
const NOTIFICATIONS: u64 = 1 << 9 | 1 << 11 | 1 << 13 | 1 << 28 | u64::MAX << 33;
/// `SIGHUP`, `SIGINT`, `SIGQUIT`, `SIGTERM` and `SIGCHLD`, whose handlers often set a flag to stop.
const REQUESTS: u64 = 0b111 | 1 << 14 | 1 << 16;

/// Whether a signal handler could write the host's memory, or another process some that
/// `is_registered`. What Linux does not say counts as possible.
pub fn can_write(is_registered: impl Fn(Range<u64>) -> bool) -> bool {
    handles(NOTIFICATIONS | REQUESTS) != Some(false) || shares(is_registered) != Some(false)
}

/// Whether a signal handler or another process could wake a thread that waits on the futex at
/// `address` with `operation`.
pub(crate) fn can_wake(address: u64, operation: u64) -> bool {
    const PRIVATE: u64 = 128;
    handles(NOTIFICATIONS) != Some(false)
        || (operation & PRIVATE == 0 && shares(|bytes| bytes.contains(&address)) != Some(false))
}

fn handles(signals: u64) -> Option<bool> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let caught = status.lines().find_map(|it| it.strip_prefix("SigCgt:"))?;
    Some(u64::from_str_radix(caught.trim(), 16).ok()? & signals != 0)
}

fn shares(matters: impl Fn(Range<u64>) -> bool) -> Option<bool> {
    let maps = fs::read("/proc/self/maps").ok()?;
    for line in String::from_utf8_lossy(&maps).lines() {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let [start, end] = [start, end].map(|it| u64::from_str_radix(it, 16).ok());
        if rest.get(3..4) == Some("s") && matters(start?..end?) {
            return Some(true);
        }
    }
    Some(false)
}
