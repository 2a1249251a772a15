//! The state of one command, readable with no lock.

use std::sync::OnceLock;

use ironwave_core::{Result, Status, Timestamps, backend};

pub(crate) struct Fence {
    submitted: u64,
    profiling: bool,
    started: OnceLock<u64>,
    ended: OnceLock<(u64, Result<()>)>,
}

impl Fence {
    pub fn new(now: u64, profiling: bool) -> Self {
        Self {
            submitted: now,
            profiling,
            started: OnceLock::new(),
            ended: OnceLock::new(),
        }
    }

    pub(super) fn start(&self, now: u64) {
        self.started.get_or_init(|| now);
    }

    pub(super) fn finish(&self, now: u64, result: Result<()>) {
        self.ended.get_or_init(|| (now, result));
    }

    pub(super) fn has_started(&self) -> bool {
        self.started.get().is_some()
    }

    pub(super) fn result(&self) -> Option<&Result<()>> {
        self.ended.get().map(|(_, result)| result)
    }
}

impl backend::Fence for Fence {
    fn status(&self) -> Status {
        match self.result() {
            Some(Ok(())) => Status::Complete,
            Some(Err(error)) => Status::Failed(error.clone()),
            None if self.has_started() => Status::Running,
            None => Status::Submitted,
        }
    }

    fn timestamps(&self) -> Option<Timestamps> {
        let (started, (ended, result)) = (self.started.get()?, self.ended.get()?);
        let times = Timestamps::new(self.submitted, *started, *ended);
        (self.profiling && result.is_ok()).then_some(times)
    }
}
