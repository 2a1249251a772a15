//! What a program can tell the checks about its buffers and queues. Without checks it does nothing.

use crate::backend::observer::{Labelled, RuntimeEvent};
use crate::{Buffer, Queue};

impl<T> Buffer<T> {
    /// Has findings call its allocation `label`. If it starts at a
    /// [declared block](Self::declare_block), the block gets the label.
    pub fn set_label(&self, label: &str) {
        let offset = self.region.offset as u64;
        self.emit(|memory| RuntimeEvent::Labelled(Labelled::Memory(memory, offset), label));
    }

    /// Tells the checks that the program's own allocator has handed out this slice of a larger
    /// buffer. A command that is given the slice must then keep within it.
    pub fn declare_block(&self) {
        let start = self.region.offset as u64;
        let bytes = start..start + self.region.len as u64;
        self.emit(|memory| RuntimeEvent::BlockDeclared { memory, bytes });
    }

    /// Tells the checks that the allocator has taken back the block that this starts at. Commands
    /// that are enqueued from now on must not use it, until it is declared again.
    pub fn free_block(&self) {
        let offset = self.region.offset as u64;
        self.emit(|memory| RuntimeEvent::BlockFreed { memory, offset });
    }
}

impl Queue {
    /// Has findings call it `label`.
    pub fn set_label(&self, label: &str) {
        let labelled = || RuntimeEvent::Labelled(Labelled::Queue(self.id()), label);
        self.context().runtime().emit(labelled);
    }
}
