//! Finds stores and atomics whose scope is too narrow for the work-groups that use their bytes.
//!
//! Only some targets encode that: gfx942 and gfx950 in a store, and gfx12 in an atomic too.

use ironwave_amdgpu_isa::inst::Scope;
use ironwave_amdgpu_isa::{Access, Target};
use ironwave_observe::Mode;

use super::CheckContext;
use super::pieces::Shape;
use super::run::LaunchChecks;
use super::shadow::Touch;

impl LaunchChecks {
    /// A load that bypasses the cache races with a narrow store of another work-group's.
    #[inline]
    pub(super) fn check_polled_scope(
        &mut self,
        cx: &mut CheckContext<'_>,
        touch: &mut Touch,
        (access, shape): (&Access<'_>, Shape),
    ) {
        let entry = &cx.dispatch.entry;
        if !matches!(
            entry.target,
            Target::Gfx942 | Target::Gfx950 | Target::Gfx1201
        ) {
            return;
        }
        let (global, conflicts) = (&mut self.tables.global, &mut self.tables.conflicts);
        shape.cut(
            |lane| access.address(lane),
            |piece| global.writes(touch, piece, conflicts),
        );
        conflicts.retain(|it| {
            it.earlier.point().group != touch.point.group
                && self.facts.is_narrow(entry.pc_of_site(it.earlier.site))
        });
        self.settle(cx, touch, (access, shape));
    }

    /// The atomics of two work-groups race if either is narrow. Their own shadow takes a narrow one
    /// for a write, and any other for a read.
    #[inline]
    pub(super) fn check_atomic_scope(
        &mut self,
        cx: &mut CheckContext<'_>,
        touch: &mut Touch,
        (access, shape): (&Access<'_>, Shape),
    ) {
        let is_narrow = access.scope == Some(Scope::WorkGroup) && self.facts.is_narrow(access.pc);
        let (atomics, conflicts) = (&mut self.tables.atomics, &mut self.tables.conflicts);
        if !is_narrow && atomics.is_empty() {
            return;
        }
        let mode = if is_narrow { Mode::Write } else { Mode::Read };
        let entered = Touch { mode, ..*touch };
        shape.cut(
            |lane| access.address(lane),
            |piece| atomics.enter(&entered, piece, conflicts),
        );
        conflicts.retain_mut(|it| {
            (it.earlier.mode, it.later.mode) = (Mode::Update, Mode::Update);
            it.earlier.point().group != touch.point.group
        });
        self.settle(cx, touch, (access, shape));
    }
}
