//! The checks of a closure's launch, which runs while the machine is unlocked.

use ironwave_amdgpu_memory::is_host;
use ironwave_core::backend::{Arg, LaunchOp};
use ironwave_observe::{ClosureObserver, Element, Grid};

use crate::host::{Manner, Ranges};
use crate::kernel::Items;
use crate::order::{Accessor, Footprint, Launched, Memories, Trail};
use crate::{Checker, UseKind};

/// The manner of each [`Mode`](ironwave_observe::Mode).
const MANNERS: [Manner; 3] = [Manner::Read, Manner::Update, Manner::Write];

pub(crate) struct ClosureChecks {
    items: Items,
    launched: Launched,
    /// For each argument that is a buffer, its trail and its first byte's address.
    buffers: Vec<Option<(usize, u64)>>,
    /// What the current slice has done, for the checks between commands.
    trails: Vec<Trail>,
    /// The host's bytes that it has used, by mode.
    host_bytes: [Ranges; 3],
    /// The linear indices of the work-group and of the work-item that are running.
    group: u64,
    item: usize,
}

impl ClosureChecks {
    pub fn new(op: &LaunchOp, memories: &Memories) -> Self {
        let mut trails = Vec::new();
        let buffer = |arg: &Arg| {
            let Arg::Memory { region, .. } = arg else {
                return None;
            };
            let area = memories.area_of(&region.allocation);
            trails.push(Trail::new(area));
            Some((trails.len() - 1, area.address + region.offset as u64))
        };
        Self {
            items: Items::new(op),
            launched: Launched {
                name: op.kernel.name().into(),
                entry: None,
                grid: Grid::new(op),
            },
            buffers: op.args().iter().map(buffer).collect(),
            trails,
            host_bytes: Default::default(),
            group: 0,
            item: 0,
        }
    }

    /// Passes on what the last slice has done.
    pub fn report(&mut self, checker: &mut Checker) {
        let id = checker.running.id();
        let mut judge = checker.host();
        judge.catch_up();
        for (manner, ranges) in MANNERS
            .into_iter()
            .zip(std::mem::take(&mut self.host_bytes))
        {
            ranges.iter().for_each(|it| judge.touch(id, manner, it));
        }
        let fresh = self.trails.iter().map(|it| Trail::new(it.area)).collect();
        let footprint = Footprint {
            trails: std::mem::replace(&mut self.trails, fresh),
            launches: vec![self.launched.clone()],
        };
        (checker.order).enter_closure(id, footprint, &mut checker.findings);
        self.items.report(&checker.running, &mut checker.findings);
    }
}

impl ClosureObserver for ClosureChecks {
    fn on_group(&mut self, id: [usize; 3]) {
        (self.group, self.item) = (self.launched.grid.flatten(id), 0);
        self.items.start_group(id);
    }

    fn on_item(&mut self, item: Option<usize>) {
        self.item = item.unwrap_or(0);
        self.items.run(item);
    }

    fn on_barrier(&mut self) {
        self.items.barrier();
    }

    fn on_access(&mut self, element: &Element, is_same: bool) {
        self.items.access(element, is_same);
        let Some((trail, first)) = self.buffers[element.argument].filter(|_| element.width > 0)
        else {
            return;
        };
        let (start, len) = (
            first + (element.index * element.width) as u64,
            element.width as u64,
        );
        let accessor = Accessor {
            group: self.group,
            ..Accessor::default()
        };
        let Trail { area, layers } = &mut self.trails[trail];
        layers[UseKind::from(element.mode) as usize].add(
            area.keys(start, len),
            accessor,
            self.item,
        );
        if is_host(start) {
            self.host_bytes[element.mode as usize].add(start..start + len);
        }
    }

    fn on_stray(&mut self, element: &Element, len: usize) {
        self.items.stray(element, len);
    }
}
