//! Tying other things to the last use of a buffer.

use crate::Buffer;
use crate::engine::SyncGuard;
use crate::sync::lock;

impl<T> Buffer<T> {
    /// Drops this handle, and then `owner` once the commands enqueued so far that use the buffer's
    /// bytes have finished. That is at once if there is none. No lock of the runtime is held.
    ///
    /// `is_awaited` says that the host may wait for that moment by its own means.
    #[doc(hidden)]
    pub fn drop_before(self, owner: impl Send + Sync + 'static, is_awaited: bool) {
        let allocation = &self.region.allocation;
        let engine = allocation.context().engine.clone();
        let users = lock(&engine.hazards).users(allocation.slot(), &self.region.range());
        let synchronizes = is_awaited && engine.observer.is_some();
        let all = synchronizes
            .then(|| lock(&engine.hazards).all_users(allocation.slot(), &self.region.range()));
        // The guard is dropped first, here or with the owner.
        let owner = (SyncGuard(all.unwrap_or_default()), owner);
        drop(self);
        if !users.is_empty() {
            engine.dispose(Box::new(owner), users);
            if is_awaited {
                engine.expect_unprompted_progress();
                engine.request_turn();
            }
        }
    }
}
