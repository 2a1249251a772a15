//! Edges that commands make while they run, by polling memory that another has written.
//!
//! The poller follows all that the writer has done by the time of the poll. That is more than the
//! writer did before the flag, so a hand-off can hide a race and never invents one.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use ironwave_core::backend::observer::CommandId;

use super::Order;
use super::actor::Use;
use super::bits::Piece;
use super::clock::Clock;
use super::footprint::UseKind;
use super::kernels::Running;
use super::memories::{Area, Name};
use crate::Findings;
use ironwave_amdgpu_memory::is_host;

/// What a poll has seen the writes of.
#[derive(Default)]
pub(super) struct Sources {
    clock: Option<Clock>,
    has_bulk: bool,
    has_host: bool,
}

impl Sources {
    pub fn has_bulk(&self) -> bool {
        self.has_bulk
    }
}

impl Order {
    /// Adds the commands that wrote `keys` and that `id` does not follow. Unless it `is_poll`, only
    /// those count that synchronise by atomics themselves.
    pub(super) fn find_sources(
        &mut self,
        id: CommandId,
        keys: &Range<u64>,
        is_poll: bool,
        sources: &mut Sources,
        findings: &mut Findings,
    ) {
        sources.has_host |= is_host(keys.start);
        while let Some(at) = self
            .paused
            .iter()
            .position(|it| it.footprint.has_changed(keys))
        {
            let mut writer = self.paused.remove(at);
            self.end_epoch(&mut writer, findings);
            self.paused.insert(at, writer);
        }
        let Some(node) = self.history.node(id) else {
            return;
        };
        self.shadow.visit(keys, UseKind::Atomic, |by, _| {
            let actor = &by.actor;
            let has_atomics = || {
                actor
                    .habits
                    .as_ref()
                    .is_some_and(|it| it.has_atomics.load(Relaxed))
            };
            if !self.history.strands.precedes(actor.epoch, &node.clock)
                && (is_poll || by.kind == UseKind::Atomic || has_atomics())
            {
                sources.clock.get_or_insert_default().join(&actor.clock);
                sources.has_bulk |= actor.is_bulk;
            }
        });
    }

    /// Makes the rest of a command follow `sources`.
    pub(super) fn acquire(&mut self, id: CommandId, sources: Sources) {
        if sources.has_host {
            self.history.acquire_host(id);
        }
        if let (Some(clock), Some(node)) = (sources.clock, self.history.node_mut(id)) {
            node.clock.join(&clock);
        }
    }

    pub(super) fn acquire_in_kernel(
        &mut self,
        running: &mut Running,
        sources: Sources,
        findings: &mut Findings,
    ) {
        if sources.clock.is_some() {
            self.end_epoch(running, findings);
        }
        self.acquire(running.id, sources);
    }

    /// Enters what a kernel has done so far, and sets what it does next apart from that.
    fn end_epoch(&mut self, running: &mut Running, findings: &mut Findings) {
        self.enter_footprint(
            running.id,
            &mut running.footprint,
            Some(&running.habits),
            findings,
        );
        self.history.advance(running.id);
        let given = self
            .history
            .node(running.id)
            .and_then(|it| it.given.as_ref());
        given.inspect(|given| given.lose_track());
    }

    /// Notes a write that may be a flag for the host: a few bytes of host-visible memory. The host
    /// may poll it unseen, so commands that are enqueued from now on follow the writer.
    pub(super) fn note_beacon(&mut self, by: &Use, area: &Area, pieces: &[Piece]) {
        let is_small = || pieces.iter().map(|(it, _)| it.end - it.start).sum::<u64>() <= 64;
        let is_visible = matches!(area.name, Name::Allocation(_)) && is_host(area.address);
        if by.kind >= UseKind::Atomic && is_visible && !by.actor.is_bulk && is_small() {
            self.beacons.join(&by.actor.clock);
        }
    }

    /// Adds to the beacons the flags that running kernels have raised for the host.
    pub(super) fn catch_up_with_kernels(&mut self, findings: &mut Findings) {
        let mut paused = std::mem::take(&mut self.paused);
        for running in &mut paused {
            let mut trails = running.footprint.trails.iter();
            let has_written = trails.any(|trail| {
                let written = &trail.layers[UseKind::Atomic as usize..];
                is_host(trail.area.address) && written.iter().any(|it| !it.bits.is_empty())
            });
            if has_written {
                self.end_epoch(running, findings);
            }
        }
        self.paused = paused;
        let tick = self.history.strands.tick();
        self.history.strands.trim(&mut self.beacons, tick);
    }
}
