//! What a program can tell the checks about its memory and its streams. HIP has no such calls.

use ironwave_core::Buffer;

use crate::error::require;
use crate::{DevicePtr, Hip, Result, Stream};

impl Hip {
    fn slice_at(&self, ptr: DevicePtr, size: usize) -> Result<Buffer<u8>> {
        let state = self.state();
        let (block, offset) = state.find(ptr)?;
        let fits = size <= block.size() - offset;
        require(fits, "the block leaves its allocation")?;
        Ok(block.buffer.slice(offset..offset + size)?)
    }

    /// Has findings call the allocation that `ptr` points into `label`, or else the declared block
    /// that starts there.
    ///
    /// # Errors
    /// `InvalidValue` if `ptr` is in no HIP allocation.
    pub fn set_memory_label(&self, ptr: DevicePtr, label: &str) -> Result {
        self.slice_at(ptr, 0).map(|it| it.set_label(label))
    }

    /// Has findings call `stream` `label`.
    ///
    /// # Errors
    /// `ContextIsDestroyed` if the stream is stale.
    pub fn set_stream_label(&self, stream: Stream, label: &str) -> Result {
        let queue = self.state().stream(stream)?.queue.clone();
        queue.set_label(label);
        Ok(())
    }

    /// [`Buffer::declare_block`], for the `size` bytes at `ptr`. A size of 0 withdraws the block
    /// that starts there, so that nothing is said of its bytes.
    ///
    /// # Errors
    /// `InvalidValue` if the bytes are not within one HIP allocation.
    pub fn declare_block(&self, ptr: DevicePtr, size: usize) -> Result {
        self.slice_at(ptr, size).map(|it| it.declare_block())
    }

    /// [`Buffer::free_block`], for the block that starts at `ptr`.
    ///
    /// # Errors
    /// `InvalidValue` if `ptr` is in no HIP allocation.
    pub fn free_block(&self, ptr: DevicePtr) -> Result {
        self.slice_at(ptr, 0).map(|it| it.free_block())
    }
}
