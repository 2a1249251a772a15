//! Proves that no speculative run of a batch has read what another has written.
//!
//! Then each speculative run read what it would have read in its turn, and making their writes in
//! order gives the memory of a run on one thread. Most mappings are only read or only written, and
//! need no more than that fact. One that is both is compared dword by dword, from the next attempt
//! on.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::marks::Marks;
use super::speculation::Speculation;
use ironwave_amdgpu_memory::Mapping;

/// The addresses of the mappings that a launch both reads and writes.
pub(super) type Mixed = BTreeSet<u64>;

/// The bytes of marks whose room is kept for the next batch.
const KEPT: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Ledger {
    /// Each mapping, and whether any speculative run has read it and written it.
    mappings: Vec<(Arc<Mapping>, [bool; 2])>,
    /// The same for the dwords of the mixed mappings.
    marks: Marks,
    /// The mappings that turned out to be mixed. The speculative runs prove nothing about them.
    pub surprises: Mixed,
    pub has_conflict: bool,
}

impl Ledger {
    pub fn clear(&mut self) {
        self.mappings.clear();
        match self.marks.room() {
            ..=KEPT => self.marks.clear(),
            _ => self.marks = Marks::default(),
        }
        self.surprises.clear();
        self.has_conflict = false;
    }

    pub fn is_sound(&self) -> bool {
        self.surprises.is_empty() && !self.has_conflict
    }

    pub fn enter(&mut self, speculation: &Speculation) {
        for area in &speculation.areas {
            let mapping = &area.mapping;
            let known = (self.mappings.iter()).position(|(it, _)| Arc::ptr_eq(it, mapping));
            let index = known.unwrap_or_else(|| {
                self.has_conflict |= self.mappings.iter().any(|(it, _)| it.aliases(mapping));
                self.mappings.push((mapping.clone(), [false; 2]));
                self.mappings.len() - 1
            });
            let (_, [is_read, is_written]) = &mut self.mappings[index];
            *is_read |= area.is_read;
            *is_written |= area.written.is_some();
            if *is_read && *is_written && !area.is_mixed {
                self.surprises.insert(mapping.range.start);
            }
            self.has_conflict |= self.marks.merge(&area.lists.marks);
        }
    }

    pub fn written(&self) -> impl Iterator<Item = &Arc<Mapping>> {
        let mappings = self.mappings.iter();
        mappings.filter_map(|(mapping, [_, is_written])| is_written.then_some(mapping))
    }
}
