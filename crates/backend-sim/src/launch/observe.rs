//! Shows each access of a wave to the checkers, before any byte moves.

use ironwave_amdgpu_isa::Access;

use super::access::View;
use crate::check::Step;

/// One wave of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct WaveId {
    pub group: [usize; 3],
    /// Its position in its work-group.
    pub index: usize,
}

impl View<'_> {
    #[inline(never)]
    pub(super) fn observe(&mut self, access: &Access<'_>) {
        let Some(checker) = self.checker.as_deref_mut() else {
            return;
        };
        checker.follow(Step {
            access,
            dispatch: self.dispatch,
            wave: self.wave,
            space: self.space,
            bus: self.bus,
        });
    }
}
