//! The checkers. They watch what commands and waves do, and change no result and no choice.

pub(crate) mod defined;
mod findings;
pub(crate) mod host;
pub(crate) mod kernel;
mod order;

use ironwave_amdgpu_isa::{Access, AccessKind};
use ironwave_core::backend::observer::{CommandId, RuntimeEvent};
use ironwave_report::Side;

pub(crate) use self::findings::Findings;
pub(crate) use self::order::{
    Accessor, Area, Footprint, Launched, Order, Patience, Record, Ruling, Step, Trail, UseKind,
};

/// All that the checkers know. A simulator has one only while its checks are on.
pub(crate) struct Checker {
    pub findings: Findings,
    /// The command whose slice is running.
    pub running: Origin,
    pub order: Order,
    pub defined: defined::Defined,
    pub kernels: kernel::Kernels,
    pub host: host::Host,
}

impl Checker {
    pub fn new(seed: u64) -> Self {
        Self {
            findings: Findings::new(seed),
            running: Origin::default(),
            order: Order::default(),
            defined: defined::Defined::default(),
            kernels: kernel::Kernels::default(),
            host: host::Host::new(),
        }
    }

    /// Hears from core, on the program's thread. After this, `order.history` has the event.
    fn on_event(&mut self, event: &RuntimeEvent<'_>) {
        self.host().catch_up();
        self.order.on_event(event, &mut self.findings);
        self.follow_event(event);
        self.host().on_event(event);
    }
}

/// Which command something belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    pub device: usize,
    /// The queue's number in its runtime.
    pub queue: u64,
    pub sequence: u64,
    /// The API call that made it.
    pub call: &'static str,
}

impl Origin {
    pub fn id(&self) -> CommandId {
        let Self {
            queue, sequence, ..
        } = *self;
        CommandId { queue, sequence }
    }

    /// The command as a party to a finding.
    pub fn side(&self, action: impl Into<String>) -> Side {
        let mut side = Side::new(action);
        side.call = (!self.call.is_empty()).then(|| self.call.into());
        side.device = Some(self.device);
        side.queue = Some(self.queue);
        side.sequence = Some(self.sequence);
        side
    }
}

/// The bytes of a lane that the source surely asks for. The compiler rounds a scalar load up to a
/// power of two of dwords.
#[inline]
fn meant_width(access: &Access<'_>) -> u32 {
    match access.kind {
        AccessKind::ScalarLoad => access.width.min((access.width / 8 + 1) * 4),
        _ => access.width,
    }
}
