//! How the machine reaches its observer from outside a step, and core reaches it through the machine.

use std::sync::Arc;

use ironwave_amdgpu_memory::Pages;
use ironwave_core::backend::observer::{self as runtime, Cause, CommandId, RuntimeEvent, Verdict};
use ironwave_core::backend::{Memory as _, MemoryDesc};
use ironwave_observe::{Allocated, HostObserver, Observer};

use crate::context::Backing;
use crate::simulator::Shared;

/// Who is shown what a machine and its host do.
#[derive(Default)]
pub(crate) struct Observers {
    pub machine: Option<Box<dyn Observer>>,
    pub host: Option<Box<dyn HostObserver>>,
    /// Why they cannot work.
    pub refusal: Option<String>,
}

impl Shared {
    /// Locks the machine and calls `visit`, if there is an observer.
    pub(crate) fn observe<R>(&self, visit: impl FnOnce(&mut dyn Observer) -> R) -> Option<R> {
        self.is_observed.then_some(())?;
        ironwave_isolation::call(|| Some(visit(self.machine.lock().world.observer.as_deref_mut()?)))
    }

    /// Calls `work`, whose accesses to the host's memory are not the program's. With `is_step` it
    /// runs commands.
    #[inline]
    pub(crate) fn unobserved<R>(&self, is_step: bool, work: impl FnOnce() -> R) -> R {
        let Some(host) = &self.host_observer else {
            return work();
        };
        let (mut work, mut result) = (Some(work), None);
        host.unobserved(is_step, &mut || result = work.take().map(|work| work()));
        result.expect("an observer of the host calls the work")
    }

    /// The pages of new pinned or managed memory.
    pub(crate) fn host_pages(&self, len: usize) -> Option<Pages> {
        match &self.host_observer {
            Some(host) => host.host_pages(len),
            None => Pages::host_visible(len),
        }
    }

    /// Shows the observer a new allocation on `device`.
    pub(crate) fn announce(
        self: &Arc<Self>,
        desc: &MemoryDesc,
        memory: &Backing,
        device: usize,
    ) -> Option<Announced> {
        let allocated = Allocated {
            desc,
            device,
            address: memory.address,
            site: &memory.site,
            is_host_visible: memory.host_visible,
            alias_of: memory.alias().map(|alias| alias.origin),
            bus: memory.bus_address(),
        };
        self.observe(|it| it.on_allocate(&allocated))?;
        Some(Announced(self.clone(), desc.id))
    }
}

/// Tells the observer when an allocation is gone. Dropping it locks the machine.
pub(crate) struct Announced(Arc<Shared>, u64);

impl Drop for Announced {
    fn drop(&mut self) {
        self.0.observe(|it| it.on_release(self.1));
    }
}

impl runtime::Observer for Shared {
    fn on_event(&self, event: RuntimeEvent<'_>) {
        self.unobserved(false, || {
            self.observe(|it| it.on_event(&event));
            if matches!(event, RuntimeEvent::Set(_) | RuntimeEvent::JobEnded(_)) {
                self.machine.lock().on_host_progress();
            }
        });
    }

    fn is_known(&self, command: CommandId) -> bool {
        self.observe(|it| it.is_known(command)) != Some(false)
    }

    fn judge(&self, cause: &Cause) -> Option<Verdict> {
        self.machine.lock().judge(cause, &self.config)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    use ironwave_amdgpu_isa::{Access, AccessKind};
    use ironwave_amdgpu_memory::Mapping;
    use ironwave_core::{Runtime, Source};
    use ironwave_observe::{Detail, LaunchInfo, Subscription, WaveView};

    use super::*;
    use crate::{Config, Simulator};

    /// Counts the bytes that are stored to the second argument.
    struct Counter(Detail, Arc<AtomicU64>);

    impl Observer for Counter {
        fn on_launch_begin(&mut self, _: &LaunchInfo) -> Subscription {
            let detail = self.0;
            Subscription { detail, tag: 0 }
        }

        fn on_access(
            &mut self,
            view: WaveView<'_>,
            access: &Access<'_>,
            at: Option<&Mapping>,
        ) -> u64 {
            let buffer = at.and_then(|it| view.launch.dispatch.buffer_in(it.label));
            if access.kind == AccessKind::Store && buffer.is_some_and(|it| it.index == 1) {
                self.1
                    .fetch_add((access.lanes.count_ones() * access.width).into(), Relaxed);
            }
            0
        }
    }

    #[test]
    #[expect(unsafe_code, reason = "a launch of machine code")]
    fn an_observer_sees_the_resolved_accesses_that_it_asks_for() -> ironwave_core::Result<()> {
        for (detail, expected) in [(Detail::Accesses, 4 * 256), (Detail::Outcome, 0)] {
            let stored = Arc::<AtomicU64>::default();
            let observers = Observers {
                machine: Some(Box::new(Counter(detail, stored.clone()))),
                ..Observers::default()
            };
            let runtime = Runtime::new(Simulator::with_observers(
                Config::default(),
                false,
                observers,
            ))?;
            let context = runtime.create_context(runtime.devices())?;
            let source = Source::binary(include_bytes!("../kernels/batches.hsaco"));
            let (kernel, queue) = (
                context.build_blocking(&source)?.kernel("map")?,
                context.queue()?,
            );
            let (input, output) = (queue.upload(&[2u32; 256])?, queue.zeros::<u32>(256)?);
            // SAFETY: the simulator stops a kernel that leaves its memory.
            unsafe { queue.launch(&kernel, 256, (&input, &output)) }?;
            assert_eq!(queue.download(&output)?.wait()?, [6; 256]);
            assert_eq!(stored.load(Relaxed), expected, "{detail:?}");
        }
        Ok(())
    }
}
