//! Whether memory can change while every thread of the process sleeps.

use std::fs;

use crate::memory::AddressSpace;

/// The signals that programs have timers and other processes send them: `SIGUSR1`, `SIGUSR2`,
/// `SIGALRM`, `SIGIO` and the real-time ones. Bit 0 is signal 1.
const NOTIFICATIONS: u64 = 1 << 9 | 1 << 11 | 1 << 13 | 1 << 28 | u64::MAX << 33;

/// Whether a signal handler could write the host's memory, or another process some that is
/// registered in `space`. What Linux does not say counts as possible.
pub(crate) fn can_write(space: &AddressSpace) -> bool {
    handles_notifications() != Some(false) || shares_memory(space) != Some(false)
}

fn handles_notifications() -> Option<bool> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let caught = status.lines().find_map(|it| it.strip_prefix("SigCgt:"))?;
    Some(u64::from_str_radix(caught.trim(), 16).ok()? & NOTIFICATIONS != 0)
}

fn shares_memory(space: &AddressSpace) -> Option<bool> {
    let maps = fs::read("/proc/self/maps").ok()?;
    for line in String::from_utf8_lossy(&maps).lines() {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let [start, end] = [start, end].map(|it| u64::from_str_radix(it, 16).ok());
        if rest.get(3..4) == Some("s") && space.has_registration_in(start?..end?) {
            return Some(true);
        }
    }
    Some(false)
}
