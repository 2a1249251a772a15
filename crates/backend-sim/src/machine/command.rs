//! A submitted command, holding none of core's handles.

use std::sync::Arc;

use ironwave_core::backend::WaitValueOp;
use ironwave_core::{Compare, Error};

use super::{Fence, Transfer, World};
use crate::closure::Call;
use crate::launch::{Launch, NestedLaunch};
use ironwave_amdgpu_memory::{MemoryToken, Site, is_host};
use ironwave_observe::Observer;

pub(crate) struct Command {
    pub work: Work,
    /// It does nothing that its place among other queues' commands could change.
    pub is_marker: bool,
    /// The commands of other queues that it has not yet seen end.
    after: Vec<Arc<Fence>>,
    /// The error of the first that has failed.
    inherited: Option<Box<Error>>,
    pub(super) fence: Arc<Fence>,
    pub(super) sequence: u64,
    /// Its place among all commands of the machine.
    pub(super) arrival: u64,
    pub(super) traced: bool,
    /// What the trace calls it, until it starts.
    pub(super) text: Option<String>,
    /// The host's bytes that it keeps alive.
    pub(super) host_bytes: usize,
    /// The failure that its queue had when core recovered it.
    pub(super) doom: Option<Box<Error>>,
}

impl Command {
    pub fn new(
        work: Work,
        after: Vec<Arc<Fence>>,
        fence: Arc<Fence>,
        sequence: u64,
        text: Option<String>,
    ) -> Self {
        let host_bytes = match &work {
            Work::Transfer(transfer) => transfer.host_bytes(),
            _ => 0,
        };
        Self {
            work,
            is_marker: false,
            after,
            inherited: None,
            fence,
            sequence,
            arrival: 0,
            traced: text.is_some(),
            text,
            host_bytes,
            doom: None,
        }
    }

    /// A command of another queue that it still waits for.
    pub(super) fn blocker(&mut self) -> Option<&Arc<Fence>> {
        while let Some(fence) = self.after.pop_if(|fence| fence.result().is_some()) {
            if let Some(Err(error)) = fence.result() {
                self.inherited = Some(Box::new(error.clone()));
            }
        }
        self.after.last()
    }

    /// The error of an earlier command that this one must fail with, once it has no blocker.
    pub(super) fn inherited_error(&self) -> Option<&Error> {
        self.doom.as_deref().or(self.inherited.as_deref())
    }
}

pub(crate) enum Work {
    Nothing,
    /// It fails when its turn comes.
    Fault(Box<Error>),
    Transfer(Box<Transfer>),
    Write {
        site: Site,
        width: usize,
        value: u64,
    },
    Wait(Wait),
    Launch(Box<Launch>),
    NestedLaunch(Box<NestedLaunch>),
    Closure(Box<Call>),
}

impl Work {
    pub fn fault(error: Error) -> Self {
        Self::Fault(Box::new(error))
    }

    /// Shows all that a command other than machine code is about to write.
    pub(super) fn show_writes(&self, observer: &mut dyn Observer, token: &mut MemoryToken) {
        match self {
            Self::Write { site, width, .. } => observer.on_write((site, 0), *width),
            Self::Closure(call) => {
                (call.outputs()).for_each(|(site, len)| observer.on_write((site, 0), len));
            }
            Self::Transfer(transfer) => {
                for (from, to, len) in transfer.rows() {
                    match from {
                        Some(from) => observer.on_copy(from, to, len, token),
                        None => observer.on_write(to, len),
                    }
                }
            }
            _ => {}
        }
    }

    /// Whether it can advance with memory as it is.
    pub(super) fn is_ready(&mut self, token: &mut MemoryToken, world: &mut World) -> bool {
        match self {
            Self::Wait(wait) => wait.is_met(token),
            Self::Launch(launch) => launch.is_ready(token, &mut world.space),
            Self::NestedLaunch(nested) => nested.is_ready(token, &mut world.space),
            _ => true,
        }
    }

    /// Whether a plain store of the host's could make it ready.
    pub(super) fn watches_host(&self) -> bool {
        match self {
            Self::Wait(wait) => wait.host_visible,
            Self::Launch(launch) => launch.watches_host(),
            Self::NestedLaunch(nested) => nested.watches_host(),
            _ => false,
        }
    }
}

/// A wait for a value.
pub(crate) struct Wait {
    site: Site,
    width: usize,
    host_visible: bool,
    compare: Compare,
    value: u64,
    mask: u64,
}

impl Wait {
    pub fn new(site: Site, op: &WaitValueOp) -> Self {
        Self {
            site,
            width: op.src.len,
            host_visible: op.src.allocation.device_address().is_some_and(is_host),
            compare: op.compare,
            value: op.value,
            mask: op.mask,
        }
    }

    /// A wait for a marker, which the host can write as a device on the bus.
    pub fn for_signal(site: Site, value: u32) -> Self {
        Self {
            site,
            width: 4,
            host_visible: true,
            compare: Compare::AtLeast,
            value: value.into(),
            mask: u64::MAX,
        }
    }

    fn is_met(&self, token: &mut MemoryToken) -> bool {
        let current = token.update(&self.site, 0, self.width, |_| None);
        self.compare.holds(current & self.mask, self.value)
    }
}
