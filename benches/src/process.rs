//! What this process has used.

use anyhow::{Context, Result};

/// The processor seconds of all its threads.
pub fn processor_seconds() -> f64 {
    let mut time = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: it only writes the time.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// Its resident bytes.
pub fn resident() -> Result<u64> {
    memory("VmRSS:")
}

/// The most resident bytes that it has had.
pub fn peak() -> Result<u64> {
    memory("VmHWM:")
}

fn memory(field: &str) -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    let kibibytes = line.and_then(|line| line.split_whitespace().next());
    let kibibytes: u64 = kibibytes.context("the memory in use is unknown")?.parse()?;
    Ok(kibibytes << 10)
}
