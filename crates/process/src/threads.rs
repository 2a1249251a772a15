//! The threads of the process as Linux tells of them: their numbers, and whether any can still act.

use std::fs;

use crate::outside::Outside;

/// The name of core's own threads. Linux has it with the thread's number after it.
pub const WORKER_NAME: &str = "ironwave";

/// The calling thread's number in `/proc`.
pub fn own() -> Option<u32> {
    let link = fs::read_link("/proc/thread-self").ok()?;
    link.file_name()?.to_str()?.parse().ok()
}

/// The numbers of the system calls `futex`, `nanosleep` and `clock_nanosleep`.
const CALLS: Option<[&str; 3]> = if cfg!(target_arch = "x86_64") {
    Some(["202", "35", "230"])
} else if cfg!(target_arch = "aarch64") {
    Some(["98", "101", "115"])
} else {
    None
};

/// Whether each thread is `stuck`, rests as one of the runtime's own, or waits with no time limit
/// for another thread. The runtime's threads that run the program's code are `busy`.
pub fn are_all_asleep(stuck: &[u32], busy: &[u32]) -> Option<bool> {
    let (calls, own, outside) = (CALLS?, own()?, Outside::default());
    for task in fs::read_dir("/proc/self/task").ok()? {
        let task = task.ok()?;
        let thread: u32 = task.file_name().to_str()?.parse().ok()?;
        if stuck.contains(&thread) {
            continue;
        }
        let name = fs::read_to_string(task.path().join("comm")).ok()?;
        let is_ours = name == format!("{WORKER_NAME}{thread}\n");
        let is_idle = is_ours && !busy.contains(&thread);
        let state = fs::read_to_string(task.path().join("syscall")).ok()?;
        let words: Vec<&str> = state.split_whitespace().collect();
        let is_asleep = match words[..] {
            _ if thread == own => is_idle,
            [call, ..] if is_idle => calls.contains(&call),
            [call, address, operation, _, "0x0", ..] if call == calls[0] => {
                let number = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
                !outside.can_wake(number(address)?, number(operation)?)
            }
            _ => false,
        };
        if !is_asleep {
            return Some(false);
        }
    }
    Some(true)
}
