//! Arming the threads that exist at the first watch. Later ones are armed as they start.
//!
//! Only a thread itself can have its system calls intercepted, so each gets one signal. If that
//! cuts a sleep short, the handler goes on with it, or has the call made again.

use std::collections::BTreeSet;
use std::ffi::{c_int, c_long};
use std::fs;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::time::{Duration, Instant};

use libc::{REG_R10, REG_RAX, REG_RCX, REG_RDX, REG_RIP, REG_RSP};

use super::handler::Trap;
use super::signals::{self, Action};
use super::state::global;
use super::{locked, sys, thread};
use crate::Gap;

/// The C library keeps this signal for `setuid`, and lets no thread block it.
pub(super) const SIGNAL: c_int = 33;
/// How long a thread may take to answer.
const PATIENCE: Duration = Duration::from_secs(20);
/// A signal makes these return with a part of their vectors done, so they are left to end.
const WRITES: [c_long; 2] = [libc::SYS_writev, libc::SYS_sendmsg];
const WRITE_PATIENCE: Duration = Duration::from_secs(2);

const BEGUN: u8 = 1;
const DONE: u8 = 2;
const FAILED: u8 = 3;
const UNSUPPORTED: u8 = 4;

/// Our `siginfo_t`: the call that the thread was in when the signal was sent.
#[derive(Default)]
#[repr(C)]
pub(super) struct Summons {
    signal: [c_int; 2],
    code: [c_int; 2],
    number: c_long,
    stack: u64,
    pc: u64,
    rest: [u64; 11],
}

/// Why not all threads are armed, if that has been tried.
pub(super) fn gap() -> Option<Gap> {
    match global().phase.load(SeqCst) {
        FAILED => Some(Gap::Limits),
        UNSUPPORTED => Some(Gap::System),
        _ => None,
    }
}

/// Has the next watch arm the threads, in a forked child.
pub(super) fn start_again() {
    global().phase.store(0, SeqCst);
}

/// Arms them if that is yet to be done, and says whether all are armed.
pub(super) fn all_threads() -> bool {
    let phase = &global().phase;
    loop {
        match phase.compare_exchange(0, BEGUN, SeqCst, SeqCst) {
            Ok(_) if !thread::can_intercept() => phase.store(UNSUPPORTED, SeqCst),
            Ok(_) => phase.store(enlist().map_or(FAILED, |()| DONE), SeqCst),
            Err(BEGUN) => std::thread::sleep(Duration::from_micros(200)),
            Err(ended) => return ended == DONE,
        }
    }
}

fn enlist() -> Option<()> {
    unarmed()?;
    locked(|state, _| signals::install(state))?;
    let theirs = signals::exchange(SIGNAL, Some(&Action::ours(0))).ok()?;
    let (began, mut summoned) = (Instant::now(), BTreeSet::new());
    // A thread may start another just before it is armed, so the list must come out empty twice.
    let mut clean_looks = 0;
    while clean_looks < 2 && began.elapsed() < PATIENCE {
        let threads = unarmed().unwrap_or_else(|| vec![0]);
        clean_looks = if threads.is_empty() {
            clean_looks + 1
        } else {
            0
        };
        for &id in &threads {
            let Some(summons) = (!summoned.contains(&id)).then(|| summons(id)) else {
                continue;
            };
            if !WRITES.contains(&summons.number) || began.elapsed() > WRITE_PATIENCE {
                let process = global().process.load(Relaxed);
                let args = [process, id, SIGNAL as u64, sys::address(&summons)];
                // SAFETY: the handler is installed.
                let sent = unsafe { sys::call(libc::SYS_rt_tgsigqueueinfo, args) };
                summoned.extend((sent == 0).then_some(id));
            }
        }
        if threads.iter().any(|id| !is_armed(*id)) {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
    // A signal that is still pending must not kill the process. The C library's handler ignores it.
    _ = signals::exchange(SIGNAL, Some(&theirs.or_ignored()));
    locked(|state, _| signals::install(state));
    (clean_looks == 2).then_some(())
}

fn is_armed(id: u64) -> bool {
    thread::find(id).is_some_and(|slot| slot.is_armed.load(Acquire))
}

/// The threads that run the program's code and are not armed.
fn unarmed() -> Option<Vec<u64>> {
    let mut threads = Vec::new();
    for task in super::process::heed(fs::read_dir("/proc/self/task"))? {
        let task = task.ok()?;
        let id = task.file_name().to_str()?.parse().ok()?;
        let status =
            (!is_armed(id)).then(|| super::process::heed(fs::read(task.path().join("status"))));
        let Some(status) = status.flatten() else {
            continue;
        };
        let status = String::from_utf8_lossy(&status);
        // The kernel does the work of io_uring on threads of the process.
        if status.starts_with("Name:\tiou-") {
            locked(|state, _| state.is_exposed = true);
        } else if !status.contains("\nState:\tZ") {
            threads.push(id);
        }
    }
    Some(threads)
}

fn summons(id: u64) -> Summons {
    let text = fs::read_to_string(format!("/proc/self/task/{id}/syscall")).unwrap_or_default();
    let words: Vec<&str> = text.split_whitespace().collect();
    let hex = |at: usize| u64::from_str_radix(words.get(at)?.strip_prefix("0x")?, 16).ok();
    Summons {
        signal: [SIGNAL, 0],
        code: [libc::SI_QUEUE, 0],
        number: words.first().and_then(|it| it.parse().ok()).unwrap_or(-1),
        stack: hex(7).unwrap_or(0),
        pc: hex(8).unwrap_or(0),
        ..Summons::default()
    }
}

impl Trap<'_> {
    /// Arms the thread, and makes good a system call that the summons has made fail.
    pub fn answer(&mut self, summons: &Summons) {
        let interrupted = (self.interrupted_call(summons)).or_else(|| self.cut_transfer(summons));
        if !self.slot.is_armed.load(Relaxed) {
            self.arm();
            interrupted.inspect(|number| self.resume_sleep(*number));
        }
        if let Some(number) = interrupted.filter(|it| *it != libc::SYS_restart_syscall) {
            self.set(REG_RAX, number as u64);
            self.set(REG_RIP, self.get(REG_RIP) - 2);
        }
    }

    /// A call that has moved only some of its bytes, for which the rest is to be made.
    fn cut_transfer(&self, summons: &Summons) -> Option<c_long> {
        let (pc, stack, done) = (self.get(REG_RIP), self.get(REG_RSP), self.get(REG_RAX));
        let wants_all = match summons.number {
            libc::SYS_write | libc::SYS_sendto => true,
            libc::SYS_recvfrom => {
                self.get(REG_R10) as c_int & (libc::MSG_WAITALL | libc::MSG_PEEK)
                    == libc::MSG_WAITALL
            }
            _ => false,
        };
        let is_same = (summons.pc, summons.stack) == (pc, stack) && self.get(REG_RCX) == pc;
        (wants_all && is_same && (1..self.get(REG_RDX)).contains(&done)).then(|| {
            self.slot.transfer[0].store(stack, Relaxed);
            self.slot.transfer[1].store(done, Relaxed);
            summons.number
        })
    }

    fn interrupted_call(&self, summons: &Summons) -> Option<c_long> {
        let pc = self.get(REG_RIP);
        if self.get(REG_RAX) as i64 != -i64::from(libc::EINTR) || self.get(REG_RCX) != pc {
            return None;
        }
        // The kernel does not pass on the call's number. If the thread has moved since it was
        // looked at, the instruction before the call usually tells.
        let [code] = self.lock().read(self.slot, pc - 8)?;
        match code.to_le_bytes() {
            [.., 0x0f, 0x05] if (summons.pc, summons.stack) == (pc, self.get(REG_RSP)) => {
                Some(summons.number)
            }
            [_, 0xb8, low, high, 0, 0, 0x0f, 0x05] => Some(u16::from_le_bytes([low, high]).into()),
            _ => None,
        }
    }
}
