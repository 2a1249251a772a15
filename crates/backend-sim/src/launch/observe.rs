//! Shows the checkers what a launch does: each access before any byte moves, barriers and faults.

use ironwave_amdgpu_isa::{Access, Space};
use ironwave_core::Error;

use super::access::{Refusal, View};
use super::group::{Env, Group};
use super::hidden::absent_feature;
use super::{Dispatch, report};
use crate::check::Step;
use crate::check::kernel::{self, CheckContext, Kernels, Refused};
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
        let mut cx = CheckContext {
            dispatch: self.dispatch,
            origin: &checker.running,
            findings: &mut checker.findings,
            bus: self.bus,
            space: self.space,
            local: self.local,
        };
        checker.kernels.access(&mut cx, self.wave, access);
    }

    /// Reports an access past an allocation, after which the launch goes on.
    pub(super) fn observe_overrun(&mut self, pc: u64, stray: Refusal) {
        let Some(checker) = self.checker.as_deref_mut() else {
            return;
        };
        let mut cx = CheckContext {
            dispatch: self.dispatch,
            origin: &checker.running,
            findings: &mut checker.findings,
            bus: self.bus,
            space: self.space,
            local: self.local,
        };
        report_stray(&mut cx, (self.wave, pc), stray, false);
    }
}

/// The checks inside kernels and what they see, if checks are on.
fn context<'a>(
    dispatch: &'a Dispatch,
    bus: &'a mut Bus,
    world: &'a mut World,
) -> Option<(&'a mut Kernels, CheckContext<'a>)> {
    let checker = world.checker.as_deref_mut()?;
    let cx = CheckContext {
        dispatch,
        origin: &checker.running,
        findings: &mut checker.findings,
        bus,
        space: &mut world.space,
        local: &[],
    };
    Some((&mut checker.kernels, cx))
}

pub(super) fn begin(dispatch: &mut Dispatch, world: &mut World) {
    if let Some(checker) = &mut world.checker {
        checker.kernels.begin(dispatch);
    }
}

pub(super) fn end(dispatch: &mut Dispatch, bus: &mut Bus, world: &mut World) {
    if let Some((kernels, mut cx)) = context(dispatch, bus, world) {
        kernels.end(&mut cx);
    }
    dispatch.watched = None;
}

/// No wave of `group` can run: each stands at a barrier or has ended.
#[inline]
pub(super) fn meeting(env: &mut Env<'_>, group: &Group) {
    if let Some((kernels, mut cx)) = context(env.dispatch, env.bus, env.world) {
        let waves = group.slots.iter().map(|slot| &slot.wave).enumerate();
        let waiting = waves.filter(|(index, _)| group.waiting >> index & 1 == 1);
        kernels.meet(&mut cx, group.id, waiting);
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
    let Some((_, mut cx)) = context(env.dispatch, env.bus, env.world) else {
        return;
    };
    let wave = WaveId {
        group: group.id,
        index,
    };
    let lane = report::active_lane(group, index, refusal.lane);
    report_stray(&mut cx, (wave, pc), Refusal { lane, ..refusal }, true);
}

fn report_stray(
    cx: &mut CheckContext<'_>,
    (wave, pc): (WaveId, u64),
    stray: Refusal,
    is_fatal: bool,
) {
    let Refusal { address, .. } = stray;
    let is_nowhere = address < report::NULL_PAGES || LAUNCH_ZONE.contains(&address);
    let refused = Refused {
        wave,
        lane: stray.lane,
        pc,
        kind: stray.kind,
        space: stray.space,
        span: (stray.space != Space::Global || !is_nowhere)
            .then(|| address..address.wrapping_add(stray.width.into())),
        count: stray.strays.max(1).into(),
        is_fatal,
    };
    let dispatch = cx.dispatch;
    kernel::refused(cx, refused, |space| {
        report::describe_access(dispatch, space, &stray)
    });
}

/// Reports the `error` that ends a launch at `pc`, if no other check knows its cause, and returns it.
pub(super) fn failure(
    env: &mut Env<'_>,
    (group, index): (&Group, usize),
    pc: u64,
    error: Error,
) -> Error {
    if let Some(checker) = env.world.checker.as_deref_mut() {
        let (dispatch, origin) = (env.dispatch, checker.running);
        let wave = WaveId {
            group: group.id,
            index,
        };
        let who = (wave, report::active_lane(group, index, 0));
        let side = |action: &str| dispatch.side(&origin, action, pc, who);
        let site = pc.wrapping_sub(dispatch.entry.base);
        kernel::failed(&mut checker.findings, &error, site, side);
    }
    error
}
