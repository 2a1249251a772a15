//! Making allocations, builds and launches fail, and losing devices.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use ironwave_core::backend::observer::Call;
use ironwave_core::backend::{MemoryDesc, Op};
use ironwave_core::{Error, Result};
use ironwave_report::journal::Entry;
use ironwave_report::{Fault, Schedule};
use smallvec::SmallVec;

use super::{Recorder, mix, yield_now};
use crate::Simulator;
use crate::simulator::Shared;

const INJECTED: &str = "the simulator was told to have this fault";

pub(crate) struct Faults {
    seed: u64,
    odds: u64,
    planned: BTreeSet<(Fault, u64)>,
    /// How many of each kind there have been.
    calls: SmallVec<[(Fault, u64); 4]>,
    /// The last allocation that was asked for, and whether it failed. Core may ask again.
    last_allocation: Option<(u64, bool)>,
    lost: BTreeSet<usize>,
    pub recorder: Arc<Recorder>,
}

impl Faults {
    pub fn new(schedule: &Schedule, recorder: Arc<Recorder>) -> Self {
        Self {
            seed: schedule.seed,
            odds: schedule.odds.into(),
            planned: schedule.faults.clone(),
            calls: SmallVec::new(),
            last_allocation: None,
            lost: BTreeSet::new(),
            recorder,
        }
    }

    /// The error of all work on `device`, if it is lost.
    pub fn loss(&self, device: usize) -> Option<Error> {
        let error = || Error::DeviceLost(format!("device {device} is lost: {INJECTED}"));
        self.lost.contains(&device).then(error)
    }

    #[inline]
    fn calls(&mut self, fault: Fault) -> &mut u64 {
        let known = self.calls.iter().position(|(kind, _)| *kind == fault);
        let index = known.unwrap_or_else(|| {
            self.calls.push((fault, 0));
            self.calls.len() - 1
        });
        &mut self.calls[index].1
    }

    /// Counts a call, and returns whether it fails.
    fn strikes(&mut self, fault: Fault) -> bool {
        let calls = self.calls(fault);
        *calls += 1;
        let nth = *calls;
        let odds = self.odds * if fault == Fault::Device { 10 } else { 1 };
        let strikes = self.planned.contains(&(fault, nth))
            || (odds > 0 && mix(self.seed, 16 + fault as u64, nth).is_multiple_of(odds));
        if self.recorder.is_detailed() {
            self.recorder.record(Entry::Fallible(fault));
        }
        if strikes {
            self.recorder.record(Entry::Injected(fault, nth));
        }
        strikes
    }
}

struct Sleeper(Thread);

impl Wake for Sleeper {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Shared {
    pub fn admit_allocation(&self, device: usize, desc: &MemoryDesc) -> Result<()> {
        let faults = &mut self.machine.lock().faults;
        faults.loss(device).map_or(Ok(()), Err)?;
        let fails = match faults.last_allocation {
            Some((id, failed)) if id == desc.id || Call::is_retry() => failed,
            _ => faults.strikes(Fault::Allocation),
        };
        faults.last_allocation = Some((desc.id, fails));
        let requested = desc.size;
        match fails {
            true => Err(Error::OutOfMemory { requested }),
            false => Ok(()),
        }
    }

    /// Hears that the system had no pages for an allocation. The program is not to blame for one
    /// that a real machine of this size would serve.
    pub fn on_host_out_of_memory(&self, device: usize, desc: &MemoryDesc) {
        let (size, used) = (desc.size as u64, self.machine.lock().used[device]);
        if size <= self.config.memory().saturating_sub(used) {
            self.recorder.inconclusive(format!(
                "Ironwave ran out of memory: the system has no {size} bytes for an allocation that \
                 the device has room for"
            ));
        }
    }

    /// Runs a build unless it is to fail. Under the harness no other task runs meanwhile, because
    /// when a build ends is up to the wall clock.
    pub async fn build<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        if self.machine.lock().faults.strikes(Fault::Build) {
            let log = INJECTED.into();
            return Err(Error::Build { log });
        }
        if !self.recorder.is_harness() {
            return work.await;
        }
        let (mut work, waker) = (
            pin!(work),
            Waker::from(Arc::new(Sleeper(thread::current()))),
        );
        let result = loop {
            match work.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(result) => break result,
                Poll::Pending => thread::park(),
            }
        };
        yield_now().await;
        result
    }

    /// Refuses a launch, or loses the device of the queue `key`, if it is time to.
    pub fn admit_command(&self, key: u64, op: &Op) -> Result<()> {
        let mut machine = self.machine.lock();
        if let Op::Launch(launch) = op
            && machine.faults.strikes(Fault::Launch)
        {
            return Err(Error::Launch {
                kernel: launch.kernel.name().into(),
                reason: INJECTED.into(),
            });
        }
        // Core adds markers of its own, and a program cannot count those.
        if !matches!(op, Op::Marker)
            && machine.faults.strikes(Fault::Device)
            && let Some(device) = machine.device_of(key)
        {
            machine.faults.lost.insert(device);
            machine.fail_lost_work();
        }
        Ok(())
    }
}

impl Simulator {
    /// Makes the next call of this kind fail. Each further request fails one more.
    pub fn fail_next(&self, fault: Fault) {
        let faults = &mut self.0.machine.lock().faults;
        let mut nth = *faults.calls(fault) + 1;
        while !faults.planned.insert((fault, nth)) {
            nth += 1;
        }
    }

    /// Loses a device for good. Its unfinished and later commands, and later allocations on it,
    /// fail with [`Error::DeviceLost`].
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is no such device.
    pub fn lose_device(&self, device: usize) -> Result<()> {
        let devices = self.0.config.devices;
        if device >= devices {
            let reason = format!("{device} is not below the simulator's {devices}");
            return Err(Error::invalid("device", reason));
        }
        let mut machine = self.0.machine.lock();
        machine.faults.lost.insert(device);
        machine.fail_lost_work();
        Ok(())
    }
}
