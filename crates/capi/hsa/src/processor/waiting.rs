//! The host's side of signals. The simulator has no thread, so whoever waits for a packet steps it.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ironwave_capi_common::flush_c_output;

use super::{Processor, Test};
use crate::entry::say;
use crate::process::Hsa;
use crate::status::Result;

/// How long a thread sleeps before it looks again, at first and at most. A kernel or a plain store
/// changes a signal with no word.
const NAPS: [Duration; 2] = [Duration::from_micros(100), Duration::from_millis(10)];
/// How long a wait for a packet may see nothing run before the user is told.
const NOTICE: Duration = Duration::from_secs(5);
/// A runtime reads a queue's index this often for each packet, with no thought of waiting.
const CASUAL_POLLS: u32 = 4;

type Guard = MutexGuard<'static, Processor>;

impl Hsa {
    /// Steps the devices with the processor unlocked, and says whether they could advance.
    pub(super) fn step(&'static self, mut processor: Guard, is_prompted: bool) -> (Guard, bool) {
        processor.threads.steppers += 1;
        drop(processor);
        let has_moved = self.context.runtime().step(is_prompted);
        let mut processor = self.processor();
        processor.threads.steppers -= 1;
        let changes = processor.signals.changes;
        if !has_moved {
            processor.signals.poll();
        }
        processor.settle(self);
        if is_prompted {
            processor.attended = Some(Instant::now());
        }
        let has_changed = processor.signals.changes != changes;
        (processor, has_moved || has_changed)
    }

    pub fn store(&'static self, handle: u64, value: u64) -> Result {
        let mut processor = self.processor();
        let signal = processor.signals.get(handle)?;
        match signal.rings {
            Some(queue) => {
                // The program may hold the lock of its output while it waits for ours.
                drop(processor);
                flush_c_output();
                processor = self.processor();
                processor.on_doorbell(self, queue);
            }
            // Whoever sees the new value learns nothing of the commands that gave the old one.
            None => signal.writers.clear(),
        }
        processor
            .modify(self, handle, |word| word.swap(value, SeqCst))
            .map(drop)
    }

    /// The value that passes `test`, or else the one that the signal has after `timeout`.
    pub fn wait_for_one(&'static self, test: Test, timeout: Duration) -> Result<i64> {
        let mut processor = self.processor();
        // Loading a signal in a loop must get somewhere.
        if timeout.is_zero() && processor.signals.get(test.signal)?.owed > 0 {
            processor = self.step(processor, true).0;
        }
        if !timeout.is_zero() {
            drop(processor);
            if let Some((_, value)) = self.wait_for_any(&[test], timeout)? {
                return Ok(value);
            }
            processor = self.processor();
        }
        let signal = processor.signals.get(test.signal)?;
        signal.acquire();
        Ok(signal.value())
    }

    /// The first of `tests` to pass within `timeout`, and the value that does.
    pub fn wait_for_any(
        &'static self,
        tests: &[Test],
        timeout: Duration,
    ) -> Result<Option<(usize, i64)>> {
        let (start, mut processor) = (Instant::now(), self.processor());
        let (mut nap, mut last_move) = (NAPS[0], start);
        // Whether the last step got somewhere. There is none before the first look.
        let mut has_moved = None;
        loop {
            let mut is_owed = false;
            for (index, test) in tests.iter().enumerate() {
                let signal = processor.signals.get(test.signal)?;
                if let value = signal.value()
                    && test.passes(value)
                {
                    signal.acquire();
                    return Ok(Some((index, value)));
                }
                is_owed |= signal.owed > 0;
            }
            let left = timeout.saturating_sub(start.elapsed());
            if left.is_zero() && (has_moved.is_some() || !is_owed) {
                return Ok(None);
            }
            if is_owed && has_moved != Some(false) {
                let moved;
                (processor, moved) = self.step(processor, true);
                if moved {
                    (nap, last_move) = (NAPS[0], Instant::now());
                }
                has_moved = Some(moved);
                continue;
            }
            if is_owed && last_move.elapsed() >= NOTICE {
                say(format_args!(
                    "nothing has run for {NOTICE:?}, and the host waits for a packet that waits for a signal"
                ));
            }
            processor = self.sleep(processor, tests, nap.min(left));
            (nap, has_moved) = ((nap * 2).min(NAPS[1]), None);
        }
    }

    fn sleep(&'static self, mut processor: Guard, tests: &[Test], span: Duration) -> Guard {
        let count = |processor: &mut Processor, change: isize| {
            for test in tests {
                if let Ok(signal) = processor.signals.get(test.signal) {
                    signal.sleepers = signal.sleepers.saturating_add_signed(change);
                }
            }
        };
        count(&mut processor, 1);
        (processor, _) = self
            .signalled
            .wait_timeout(processor, span)
            .unwrap_or_else(PoisonError::into_inner);
        count(&mut processor, -1);
        processor
    }

    /// A queue's read index. A program that asks again and again waits for room.
    pub fn poll_read_index(&'static self, handle: u64) -> Result<u64> {
        let mut processor = self.processor();
        let queue = processor.queue(handle)?;
        let (read, write) = (queue.ring.read_index(), queue.ring.write_index());
        queue.polls = queue.polls.saturating_add(1);
        if queue.polls > CASUAL_POLLS && read.load(SeqCst) < write.load(SeqCst) {
            drop(self.step(processor, true));
        }
        Ok(read.load(SeqCst))
    }
}
