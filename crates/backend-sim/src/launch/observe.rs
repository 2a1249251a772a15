//! Shows the checkers what a launch does: each access before any byte moves, barriers and faults.

use ironwave_amdgpu_isa::{Access, Space};

use super::access::{Refusal, View};
use super::group::{Env, Group};
use super::hidden::absent_feature;
use super::{Dispatch, report};
use crate::check::Step;
use crate::check::kernel::{self, Kernels, Refused, Scene};
use crate::machine::World;
use crate::memory::{Bus, LAUNCH_ZONE};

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
        // It wraps around the last address, so it is about to be refused, and is reported then.
        if access.end == u64::MAX {
            return;
        }
        let running = checker.running.id();
        checker.host().wave_access(running, access);
        checker.follow(Step {
            access,
            dispatch: self.dispatch,
            wave: self.wave,
            space: self.space,
            bus: self.bus,
        });
        let mut scene = Scene {
            dispatch: self.dispatch,
            origin: &checker.running,
            findings: &mut checker.findings,
            bus: self.bus,
            space: self.space,
            local: self.local,
        };
        checker.kernels.access(&mut scene, self.wave, access);
    }
}

/// The checks inside kernels and what they see, if checks are on.
fn scene<'a>(
    dispatch: &'a Dispatch,
    bus: &'a mut Bus,
    world: &'a mut World,
) -> Option<(&'a mut Kernels, Scene<'a>)> {
    let checker = world.checker.as_deref_mut()?;
    let scene = Scene {
        dispatch,
        origin: &checker.running,
        findings: &mut checker.findings,
        bus,
        space: &mut world.space,
        local: &[],
    };
    Some((&mut checker.kernels, scene))
}

pub(super) fn begin(dispatch: &mut Dispatch, world: &mut World) {
    if let Some(checker) = &mut world.checker {
        checker.kernels.begin(dispatch);
    }
}

pub(super) fn end(dispatch: &mut Dispatch, bus: &mut Bus, world: &mut World) {
    if let Some((kernels, mut scene)) = scene(dispatch, bus, world) {
        kernels.end(&mut scene);
    }
    dispatch.watched = None;
}

/// No wave of `group` can run: each stands at a barrier or has ended.
#[inline]
pub(super) fn meeting(env: &mut Env<'_>, group: &Group) {
    if let Some((kernels, mut scene)) = scene(env.dispatch, env.bus, env.world) {
        let waves = group.slots.iter().map(|slot| &slot.wave).enumerate();
        let waiting = waves.filter(|(index, _)| group.waiting >> index & 1 == 1);
        kernels.meet(&mut scene, group.id, waiting);
    }
}

pub(super) fn grid_meeting(dispatch: &Dispatch, world: &mut World) {
    if let Some(checker) = &mut world.checker {
        checker.kernels.meet_grid(dispatch);
    }
}

pub(super) fn fault(env: &mut Env<'_>, group: &Group, index: usize, pc: u64, refusal: Refusal) {
    let Refusal { address, .. } = refusal;
    // The checks between commands have reported a freed buffer already, with the call that freed it.
    let is_stale = (env.world.checker.as_ref()).is_some_and(|it| it.order.is_stale(address));
    if is_stale || absent_feature(address).is_some() {
        return;
    }
    let Some((_, mut scene)) = scene(env.dispatch, env.bus, env.world) else {
        return;
    };
    let is_nowhere = address < report::NULL_PAGES || LAUNCH_ZONE.contains(&address);
    let refused = Refused {
        wave: WaveId {
            group: group.id,
            index,
        },
        lane: report::active_lane(group, index, refusal.lane),
        pc,
        kind: refusal.kind,
        space: refusal.space,
        span: (refusal.space != Space::Global || !is_nowhere)
            .then(|| address..address.wrapping_add(refusal.width.into())),
        count: refusal.strays.max(1).into(),
        deed: report::deed(scene.dispatch, scene.space, &refusal),
    };
    kernel::refused(&mut scene, refused);
}
