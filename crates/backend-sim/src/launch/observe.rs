//! Shows the observer what a launch does: each access before any byte moves, barriers and faults.

use ironwave_amdgpu_isa::{Access, Decision, ShadowMemory, Space, Taint};
use ironwave_amdgpu_memory::{AddressSpace, LAUNCH_ZONE, MemoryToken, Resolved};
use ironwave_core::Error;
use ironwave_observe::{
    Detail, LaunchView, Observer, Refusal, Stray, WaveId, WaveView, absent_feature,
};

use super::access::View;
use super::group::{Env, Group};
use super::{Dispatch, report};
use crate::machine::World;

impl View<'_> {
    #[inline(always)]
    pub(super) fn observed(&mut self) -> Option<(&mut dyn Observer, WaveView<'_>)> {
        let view = WaveView {
            launch: LaunchView {
                dispatch: self.dispatch,
                space: self.space,
                token: self.token,
            },
            wave: self.wave,
            local: self.local,
            group_state: self.group_state,
        };
        Some((self.observer.as_deref_mut()?, view))
    }

    /// Resolves an access and shows it. Gives the lanes that read undefined bits, and its mapping.
    #[inline(always)]
    pub(super) fn observe(&mut self, access: &Access<'_>) -> (u64, Option<Resolved>) {
        let is_mapped = access.space == Space::Global && !LAUNCH_ZONE.contains(&access.start);
        let (context, span) = (self.dispatch.entry.context, access.start..access.end);
        let resolved = is_mapped
            .then(|| self.space.resolve(context, &span))
            .flatten();
        let undefined = self.observed().map_or(0, |(observer, view)| {
            let space = view.launch.space;
            observer.on_access(view, access, resolved.map(|it| &space[it]))
        });
        (undefined, resolved)
    }

    /// Shows an access past an allocation, after which the launch goes on.
    pub(super) fn observe_overrun(&mut self, pc: u64, refusal: Refusal) {
        let dispatch = self.dispatch;
        if let Some((observer, view)) = self.observed() {
            let stray = Stray {
                refusal,
                wave: view.wave,
                pc,
                is_fatal: false,
                describe: &|space| report::describe_access(dispatch, space, &refusal),
            };
            observer.on_stray(view.launch, stray);
        }
    }
}

impl ShadowMemory for View<'_> {
    fn load(&mut self, access: &Access<'_>, lane: u32, dword: u32) -> Taint {
        let taint = self
            .observed()
            .map(|(it, view)| it.load_taint(view, access, lane, dword));
        taint.unwrap_or_default()
    }

    fn store(&mut self, access: &Access<'_>, lane: u32, dword: u32, taint: Taint) {
        if let Some((observer, view)) = self.observed() {
            observer.store_taint(view, access, lane, dword, taint);
        }
    }

    fn inactive(&mut self, pc: u64, lane: u32) -> Taint {
        let taint = self
            .observed()
            .map(|(it, view)| it.inactive_taint(view, pc, lane));
        taint.unwrap_or_default()
    }

    fn decide(&mut self, decision: Decision, pc: u64, lanes: u64, origin: u64) {
        if let Some((observer, view)) = self.observed() {
            observer.on_undefined_use(view, decision, pc, lanes, origin);
        }
    }
}

/// The observer, if there is one, and what it sees of a launch.
#[inline]
fn observed<'a>(
    dispatch: &'a Dispatch,
    token: &'a mut MemoryToken,
    world: &'a mut World,
) -> Option<(&'a mut dyn Observer, LaunchView<'a>)> {
    let (observer, space) = (world.observer.as_deref_mut()?, &world.space);
    Some((
        observer,
        LaunchView {
            dispatch,
            space,
            token,
        },
    ))
}

pub(super) fn begin(dispatch: &mut Dispatch, world: &mut World) {
    if let Some(observer) = &mut world.observer {
        dispatch.subscription = observer.on_launch_begin(dispatch);
        dispatch.is_shown = true;
    }
}

pub(super) fn end(dispatch: &mut Dispatch, token: &mut MemoryToken, world: &mut World) {
    if dispatch.is_shown
        && let Some((observer, launch)) = observed(dispatch, token, world)
    {
        observer.on_launch_end(launch);
    }
    dispatch.is_shown = false;
}

/// No wave of `group` can run: each stands at a barrier or has ended.
#[inline]
pub(super) fn meeting(env: &mut Env<'_>, group: &Group) {
    if env.dispatch.subscription.detail != Detail::Outcome
        && let Some((observer, launch)) = observed(env.dispatch, env.token, env.world)
    {
        let waves = group.slots.iter().map(|slot| &slot.wave).enumerate();
        let mut waiting = waves.filter(|(index, _)| group.waiting >> index & 1 == 1);
        observer.on_barrier(launch, group.id, &mut waiting);
    }
}

/// A wave has signalled a split barrier.
pub(super) fn signal(env: &mut Env<'_>, group: &Group, index: usize) {
    if env.dispatch.subscription.detail != Detail::Outcome
        && let Some(observer) = &mut env.world.observer
    {
        let group = group.id;
        observer.on_signal(env.dispatch, WaveId { group, index });
    }
}

pub(super) fn grid_meeting(dispatch: &Dispatch, world: &mut World) {
    if dispatch.subscription.detail != Detail::Outcome
        && let Some(observer) = &mut world.observer
    {
        observer.on_grid_barrier(dispatch);
    }
}

/// Shows the access at which a launch fails, unless that is for a feature that the simulator lacks.
pub(super) fn fault(env: &mut Env<'_>, group: &Group, index: usize, pc: u64, refusal: Refusal) {
    let dispatch = env.dispatch;
    if absent_feature(refusal.address).is_none()
        && let Some((observer, launch)) = observed(dispatch, env.token, env.world)
    {
        let lane = report::active_lane(group, index, refusal.lane);
        let stray = Stray {
            refusal: Refusal { lane, ..refusal },
            wave: WaveId {
                group: group.id,
                index,
            },
            pc,
            is_fatal: true,
            describe: &|space: &AddressSpace| report::describe_access(dispatch, space, &refusal),
        };
        observer.on_stray(launch, stray);
    }
}

/// Shows the `error` that ends a launch at `pc` for another reason, and returns it.
pub(super) fn failure(
    env: &mut Env<'_>,
    (group, index): (&Group, usize),
    pc: u64,
    error: Error,
) -> Error {
    if let Some(observer) = &mut env.world.observer {
        let wave = WaveId {
            group: group.id,
            index,
        };
        let lane = report::active_lane(group, index, 0);
        observer.on_abort(env.dispatch, (wave, lane), pc, &error);
    }
    error
}
