//! Recording the bytes that a closure touches, for the checks between commands.

use std::cell::{Cell, RefCell};

use ironwave_core::backend::{Arg, LaunchOp};

use crate::check::{Accessor, Area, Footprint, Launched, Trail, UseKind};
use crate::grid::Grid;

/// For each argument that is a buffer, its allocation and its first byte's address.
pub(super) struct Places(Vec<Option<(Area, u64)>>);

impl Places {
    pub fn new(op: &LaunchOp) -> Self {
        let place = |arg: &Arg| match arg {
            Arg::Memory { region, .. } => {
                let area = Area::of(&region.allocation);
                Some((area, area.address + region.offset as u64))
            }
            _ => None,
        };
        Self(op.args().iter().map(place).collect())
    }
}

/// The footprint of some work-groups.
pub(super) struct Recorder<'a> {
    footprint: RefCell<Footprint>,
    /// For each argument that is a buffer, its trail and its first byte's address.
    trails: Vec<Option<(usize, u64)>>,
    pub group: Cell<u64>,
    item: &'a Cell<Option<usize>>,
}

impl<'a> Recorder<'a> {
    pub fn new(places: &Places, name: &str, grid: &Grid, item: &'a Cell<Option<usize>>) -> Self {
        let mut footprint = Footprint::default();
        footprint.launches.push(Launched {
            name: name.into(),
            entry: None,
            grid: grid.clone(),
        });
        let add = |place: &Option<(Area, u64)>| {
            let (area, start) = (*place)?;
            footprint.trails.push(Trail::new(area));
            Some((footprint.trails.len() - 1, start))
        };
        Self {
            trails: places.0.iter().map(add).collect(),
            footprint: footprint.into(),
            group: Cell::new(0),
            item,
        }
    }

    /// Notes a use of `len` bytes at `offset` of an argument, which are in bounds.
    #[inline(never)]
    pub fn note(&self, argument: usize, kind: UseKind, offset: usize, len: usize) {
        if let Some((trail, start)) = self.trails[argument].filter(|_| len > 0) {
            let Trail { area, layers } = &mut self.footprint.borrow_mut().trails[trail];
            let accessor = Accessor {
                group: self.group.get(),
                ..Accessor::default()
            };
            let keys = area.keys(start + offset as u64, len as u64);
            layers[kind as usize].add(keys, accessor, self.item.get().unwrap_or(0));
        }
    }

    /// Where the program finds the first byte of an argument.
    pub fn address(&self, argument: usize) -> Option<u64> {
        self.trails[argument].map(|(_, start)| start)
    }

    pub fn take(&self) -> Footprint {
        self.footprint.take()
    }
}
