//! Counting what a runtime makes and frees.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex};

use ironwave_core::{Agent, AgentId, Interests, Notice, Runtime, Stamp};

#[derive(Clone, Default)]
pub struct Census(Arc<(Mutex<Counts>, Condvar)>);

#[derive(Default)]
struct Counts {
    id: Option<AgentId>,
    open: BTreeMap<&'static str, i64>,
    is_runtime_gone: bool,
}

impl Census {
    pub fn attach(runtime: &Runtime) -> Self {
        let census = Self::default();
        let id = runtime.attach(Arc::new(census.clone()));
        census.0.0.lock().unwrap().id = Some(id);
        census
    }

    /// Counts commands too. That has hardware watched at all times, which can hide a lost wake-up.
    pub fn count_commands(&self, runtime: &Runtime) {
        let id = self.0.0.lock().unwrap().id.unwrap();
        runtime.add_interests(id, Interests::COMMANDS);
    }

    pub fn assert_balanced(&self) {
        let (counts, changed) = &*self.0;
        let is_alive = |counts: &mut Counts| !counts.is_runtime_gone;
        let waited =
            changed.wait_timeout_while(counts.lock().unwrap(), crate::patience(), is_alive);
        let (counts, waited) = waited.unwrap();
        let is_balanced = !counts.open.is_empty() && counts.open.values().all(|it| *it == 0);
        assert!(
            is_balanced && !waited.timed_out(),
            "left: {:?}",
            counts.open
        );
    }
}

impl Agent for Census {
    fn interests(&self) -> Interests {
        use Interests as I;
        I::CONTEXTS | I::QUEUES | I::MEMORY | I::PROGRAMS | I::KERNELS
    }

    fn notify(&self, notice: &Notice, _: Stamp) {
        let (kind, change) = match notice {
            Notice::ContextCreated { .. } => ("contexts", 1),
            Notice::ContextFreed { .. } => ("contexts", -1),
            Notice::QueueCreated { .. } => ("queues", 1),
            Notice::QueueFreed { .. } => ("queues", -1),
            Notice::MemoryCreated { .. } => ("allocations", 1),
            Notice::MemoryFreed { .. } => ("allocations", -1),
            Notice::ProgramCreated { .. } => ("programs", 1),
            Notice::ProgramFreed { .. } => ("programs", -1),
            Notice::KernelCreated { .. } => ("kernels", 1),
            Notice::KernelFreed { .. } => ("kernels", -1),
            Notice::CommandEnqueued { .. } => ("commands", 1),
            Notice::CommandFinished { .. } => ("commands", -1),
            _ => return,
        };
        *self.0.0.lock().unwrap().open.entry(kind).or_default() += change;
    }

    fn finish(&self) {
        self.0.0.lock().unwrap().is_runtime_gone = true;
        self.0.1.notify_all();
    }
}
