//! A child kernel that has been enqueued: its range and its arguments.

use std::sync::Arc;

use ironwave_amdgpu::ArgKind;
use ironwave_core::Result;

use super::request::{Refusal, Words};
use crate::Config;
use crate::launch::Dispatch;
use ironwave_observe::Entry;
use ironwave_observe::Grid;
use ironwave_observe::launch::KERNARG;

pub(super) struct Job {
    entry: Arc<Entry>,
    grid: Grid,
    local_size: usize,
    /// The explicit arguments, laid out: the block, and the offset of each piece of local memory.
    arguments: Vec<u8>,
}

impl Job {
    /// Reads what follows the kernel's handle in a request.
    pub fn read(entry: Arc<Entry>, words: &mut Words) -> Result<Self, Refusal> {
        let (kernel, grid) = (entry.kernel(), range(&entry, words)?);
        let sizes = words.list()?;
        let mut sizes = sizes.into_iter();
        let block: Vec<u8> = words.rest().flat_map(u64::to_le_bytes).collect();
        let mut local_size = u64::from(kernel.group_segment_size);
        let mut arguments = Vec::new();
        for arg in kernel.explicit_args() {
            let start = arg.offset as usize;
            let slot = start..start + arg.size as usize;
            arguments.resize(arguments.len().max(slot.end), 0);
            let offset;
            let value = if arg.kind == ArgKind::DynamicSharedPointer {
                let size = sizes.next().filter(|size| *size > 0);
                // The block takes `local void *`, so any type must fit.
                let start = local_size.next_multiple_of(128);
                local_size = start.saturating_add(size.ok_or(Refusal::ArgumentSize)?);
                offset = start.to_le_bytes();
                &offset[..]
            } else {
                &block
            };
            if local_size > entry.model.local_memory() as u64 {
                return Err(Refusal::Resources);
            }
            let pairs = arguments[slot].iter_mut().zip(value);
            pairs.for_each(|(to, from)| *to = *from);
        }
        Ok(Self {
            grid,
            local_size: local_size as usize,
            arguments,
            entry,
        })
    }

    pub fn argument_bytes(&self) -> usize {
        self.arguments.len()
    }

    pub fn is_empty(&self) -> bool {
        self.grid.size.contains(&0)
    }

    pub fn dispatch(self, config: &Config) -> Result<Box<Dispatch>> {
        let mut dispatch = Dispatch::bare(self.entry, self.grid, self.local_size, config)?;
        dispatch.segment[KERNARG..][..self.arguments.len()].copy_from_slice(&self.arguments);
        dispatch.set_user_sgprs(0);
        Ok(dispatch)
    }
}

fn range(entry: &Entry, words: &mut Words) -> Result<Grid, Refusal> {
    let kernel = entry.kernel();
    let mut grid = Grid {
        dimensions: words.take()? as usize,
        size: [1; 3],
        group: [1; 3],
        offset: [0; 3],
    };
    for d in 0..3 {
        grid.offset[d] = words.take()? as usize;
        grid.size[d] = words.take()? as usize;
        grid.group[d] = words.take()? as usize;
    }
    let divides =
        |size: usize, group: usize| !kernel.uniform_work_group_size || size.is_multiple_of(group);
    if grid.group[0] == 0 {
        let mut widths = (1..=grid.size[0].min(entry.wave_size.lanes() as usize)).rev();
        let width = widths.find(|width| divides(grid.size[0], *width));
        grid.group = [width.unwrap_or(1), 1, 1];
    }
    let items = grid.group.into_iter().fold(1, usize::saturating_mul);
    let fits = |d: usize| {
        u32::try_from(grid.size[d]).is_ok()
            && grid.offset[d].checked_add(grid.size[d]).is_some()
            && divides(grid.size[d], grid.group[d])
    };
    let is_valid = (1..=3).contains(&grid.dimensions)
        && (1..=largest_group(entry)).contains(&items)
        && (0..3).all(fits);
    is_valid.then_some(grid).ok_or(Refusal::Range)
}

pub(super) fn largest_group(entry: &Entry) -> usize {
    (entry.kernel().max_work_group_size as usize).min(crate::device::MAX_GROUP_SIZE)
}
