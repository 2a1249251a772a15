//! Telling a backend that checks programs which of the host's addresses a buffer's maps show.

use std::ops::Range;

use ironwave_core::backend::HostPtr;
use ironwave_core::backend::observer::RuntimeEvent;

use super::Mem;

fn bytes(start: HostPtr, size: usize) -> Range<u64> {
    let start = start.get().addr().get() as u64;
    start..start + size as u64
}

impl Mem {
    /// Has findings call it `label`. A sub-buffer shares its parent's.
    pub fn set_label(&self, label: &str) {
        self.buffer().set_label(label);
    }

    pub(crate) fn note_map(&self, start: HostPtr, size: usize) {
        (self.context.runtime()).emit(|| RuntimeEvent::Mapped(bytes(start, size)));
    }

    pub(crate) fn note_unmap(&self, start: HostPtr, size: usize) {
        self.context.runtime().emit(|| RuntimeEvent::Unmapped {
            bytes: bytes(start, size),
            is_gone: self.host_ptr.is_none() && self.image.is_none(),
        });
    }

    /// Memory that kernels use in place is the backend's own to forget.
    pub(super) fn note_release(&self) {
        let shadow = self.shadow.get().map(|it| HostPtr::new(it.bytes().cast()));
        let is_copied = self.in_place.is_none() && self.parent.is_none();
        if let Some(start) = shadow.or(self.host_ptr).filter(|_| is_copied) {
            (self.context.runtime()).emit(|| RuntimeEvent::Unmappable(bytes(start, self.size())));
        }
    }
}
