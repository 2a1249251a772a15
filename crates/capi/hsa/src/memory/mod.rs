//! What lies at the addresses that a program names.

mod allocate;
mod copy;
mod pool;
mod reserved;
mod shadow;
mod slots;

use std::collections::BTreeMap;

use ironwave::Buffer;
use ironwave::backend::observer::Tracked;
use ironwave_core::surface::AddressMap;

pub(crate) use self::copy::{Pitched, Transfer};
use self::pool::Pool;
use self::reserved::Reserved;
use self::shadow::Shadow;
pub(crate) use self::shadow::needs_shadows;
pub(crate) use self::slots::{Slot, Slots};

#[derive(Default)]
pub(crate) struct Memory {
    blocks: AddressMap<Block>,
    /// The host's own memory that is locked, by its start. The ranges may overlap.
    locks: BTreeMap<u64, Vec<Block>>,
    /// How far before an address a lock that holds it can start.
    longest_lock: u64,
    reserved: Reserved,
    pub slots: Slots,
}

struct Block {
    buffer: Buffer<u8>,
    origin: Origin,
    pool: Pool,
    /// The GPUs that have been allowed to use it, besides its owner.
    guests: u64,
    user_data: u64,
    _tracked: Option<Tracked>,
    _shadow: Option<Shadow>,
}

/// Where a block comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Allocated,
    Variable,
    Locked,
    Mapped,
}

impl Block {
    fn new(buffer: Buffer<u8>, origin: Origin, pool: Pool) -> Self {
        Self {
            buffer,
            origin,
            pool,
            guests: 0,
            user_data: 0,
            _tracked: None,
            _shadow: None,
        }
    }
}

impl Memory {
    /// The start of the lock that reaches furthest beyond `address`, and its place among those there.
    fn lock_at(&self, address: u64) -> Option<(u64, usize)> {
        let near = self
            .locks
            .range(address.saturating_sub(self.longest_lock)..=address);
        let ends = near.flat_map(|(&start, locks)| {
            (locks.iter().enumerate())
                .map(move |(index, it)| (start + it.buffer.len() as u64, start, index))
        });
        let (end, start, index) = ends.max()?;
        (address < end).then_some((start, index))
    }

    /// The block that holds `address`, and the offset in it.
    fn block(&mut self, address: u64) -> Option<(&mut Block, u64)> {
        if let Some((_, offset)) = self.blocks.find(address) {
            return Some((self.blocks.find_mut(address)?, offset));
        }
        let (start, index) = self.lock_at(address)?;
        Some((&mut self.locks.get_mut(&start)?[index], address - start))
    }

    /// The bytes from `address` to the end of the allocation, variable or mapping that holds it.
    pub fn find(&self, address: u64) -> Option<Buffer<u8>> {
        let (block, offset) = self.blocks.find(address)?;
        block.buffer.slice(offset as usize..).ok()
    }

    /// Lets copies reach a program's variable on the GPU at `position`.
    pub fn add_variable(&mut self, address: u64, buffer: Buffer<u8>, position: usize) {
        let len = buffer.len() as u64;
        let block = Block::new(buffer, Origin::Variable, Pool::coarse(position));
        // An alias of a variable that is known already needs no entry.
        let _ = self.blocks.insert(address, len, block);
    }

    pub fn remove_variable(&mut self, address: u64) {
        self.blocks.remove(address);
    }

    /// Releases all but the slots, which a late use of a signal must still find mapped.
    pub fn shut_down(&mut self) {
        let slots = std::mem::take(&mut self.slots);
        *self = Self {
            slots,
            ..Self::default()
        };
    }
}
