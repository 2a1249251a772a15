//! Entering a command's uses of memory, and reporting those that nothing orders.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ironwave_core::backend::observer::CommandId;
use ironwave_report::{Finding, Kind, Severity};

use super::Order;
use super::actor::{Actor, Habits, Use, is_hip, queue_name};
use super::bits::Piece;
use super::footprint::{Footprint, StridedRun, UseKind};
use super::history::Stage;
use super::memories::{Area, Name};
use super::plan::Touch;
use crate::Findings;

/// Two uses that nothing orders, the one that ran first before the other.
pub(super) struct Race {
    uses: [Arc<Use>; 2],
    area: Area,
    /// From the first to the last byte that they share.
    keys: Range<u64>,
}

impl Race {
    /// The kernel that reads plainly what the other updates atomically, if that is the race.
    fn reader(&self) -> Option<(&Actor, &Habits)> {
        let reader = match self.uses.each_ref().map(|it| it.kind) {
            [UseKind::Read, UseKind::Atomic] => &self.uses[0].actor,
            [UseKind::Atomic, UseKind::Read] => &self.uses[1].actor,
            _ => return None,
        };
        Some((reader, reader.habits.as_ref()?))
    }

    fn ids(&self) -> [CommandId; 2] {
        self.uses.each_ref().map(|it| it.actor.origin.id())
    }

    /// How plainly it is a bug.
    fn rank(&self) -> (bool, UseKind, UseKind) {
        let [a, b] = self.uses.each_ref().map(|it| it.kind);
        (
            a.min(b) != UseKind::Poll && self.reader().is_none(),
            a.max(b),
            a.min(b),
        )
    }
}

fn conflict(a: &Use, b: &Use) -> bool {
    match (a.kind, b.kind) {
        (UseKind::Poll, UseKind::Write) => b.actor.is_bulk,
        (UseKind::Write, UseKind::Poll) => a.actor.is_bulk,
        (UseKind::Poll, _) | (_, UseKind::Poll) => false,
        (UseKind::Read, UseKind::Read) | (UseKind::Atomic, UseKind::Atomic) => false,
        _ => true,
    }
}

impl Order {
    /// Enters what a command other than a kernel has done.
    pub(super) fn enter_touches(
        &mut self,
        id: CommandId,
        touches: &[Touch],
        findings: &mut Findings,
    ) {
        let Some(node) = self.history.node(id).filter(|_| !touches.is_empty()) else {
            return;
        };
        let is_bulk = touches.iter().any(Touch::is_bulk);
        let actor = Arc::new(Actor {
            is_bulk,
            ..Actor::new(node)
        });
        let mut races = Vec::new();
        for touch in touches {
            let by = self.new_use(&actor, &touch.area, touch.kind, Vec::new());
            self.enter(&by, &touch.area, touch.pieces(), &mut races, findings);
        }
        self.conclude(races, findings);
    }

    /// Enters what a kernel has done since the last call, and empties `footprint`.
    pub(super) fn enter_footprint(
        &mut self,
        id: CommandId,
        footprint: &mut Footprint,
        habits: Option<&Arc<Habits>>,
        findings: &mut Findings,
    ) {
        let Some(node) = self.history.node(id) else {
            return;
        };
        let actor = Arc::new(Actor {
            launches: footprint.launches.clone(),
            habits: habits.cloned(),
            ..Actor::new(node)
        });
        let mut races = Vec::new();
        for trail in &mut footprint.trails {
            for (layer, kind) in trail.layers.iter_mut().zip(UseKind::ALL) {
                if !layer.bits.is_empty() {
                    let layer = std::mem::take(layer);
                    let by = self.new_use(&actor, &trail.area, kind, layer.runs);
                    self.enter(&by, &trail.area, layer.bits.pieces(), &mut races, findings);
                }
            }
        }
        self.conclude(races, findings);
    }

    fn new_use(
        &self,
        actor: &Arc<Actor>,
        area: &Area,
        kind: UseKind,
        runs: Vec<StridedRun>,
    ) -> Arc<Use> {
        let life = self.memories.get(area.name);
        let life = life.and_then(|memory| memory.life(actor.serial));
        Arc::new(Use {
            actor: actor.clone(),
            kind,
            life: life.map_or(0, |life| life.birth.serial),
            runs,
        })
    }

    fn enter(
        &mut self,
        by: &Arc<Use>,
        area: &Area,
        pieces: Vec<Piece>,
        races: &mut Vec<Race>,
        findings: &mut Findings,
    ) {
        self.check_ownership(by, area, &pieces, findings);
        self.check_blocks(by, area, &pieces, findings);
        self.check_escapes(by, area, &pieces, findings);
        self.note_beacon(by, area, &pieces);
        let (strands, floor) = (&self.history.strands, self.history.floor());
        let mut meet = |old: &Arc<Use>, keys: Range<u64>| {
            let stands_for = by.kind == UseKind::Write || by.kind == old.kind;
            // A block's next owner has nothing to do with the last one's commands.
            if old.life != by.life || strands.precedes(old.actor.epoch, &by.actor.clock) {
                return stands_for;
            }
            if area.name == Name::Heap || !conflict(old, by) {
                return false;
            }
            let (uses, area) = ([old.clone(), by.clone()], *area);
            let race = Race { uses, area, keys };
            match races.iter_mut().rev().find(|it| it.ids() == race.ids()) {
                Some(it)
                    if it
                        .uses
                        .iter()
                        .zip(&race.uses)
                        .all(|(a, b)| Arc::ptr_eq(a, b)) =>
                {
                    it.keys = it.keys.start.min(race.keys.start)..it.keys.end.max(race.keys.end);
                }
                Some(it) if it.rank() < race.rank() => *it = race,
                Some(_) => {}
                None => races.push(race),
            }
            stands_for
        };
        for piece in pieces {
            self.shadow.enter(piece, by, &mut meet);
        }
        let is_spent = |it: &Use| strands.is_known_at(it.actor.epoch, floor);
        self.shadow.prune(by.runs.len() / 4, is_spent);
    }

    /// Reports `races`, but holds back those that a compare-and-swap could yet explain.
    pub(super) fn conclude(&mut self, races: Vec<Race>, findings: &mut Findings) {
        for race in races {
            if let Some((reader, habits)) = race.reader() {
                if habits.swaps.load(Relaxed) {
                    continue;
                }
                let node = self.history.node(reader.origin.id());
                if node.is_some_and(|node| node.stage == Stage::Running) {
                    if self.doubts.iter().all(|it| it.ids() != race.ids()) {
                        self.doubts.push(race);
                    }
                    continue;
                }
            }
            let is_poll = race.uses.iter().any(|it| it.kind == UseKind::Poll);
            let mut sites = race.uses.each_ref().map(|it| it.actor.site());
            sites.sort_unstable();
            findings.report(Kind::StreamRace, (sites, is_poll), 1, || {
                self.describe(&race, is_poll)
            });
        }
    }

    fn describe(&self, Race { uses, area, keys }: &Race, is_poll: bool) -> Finding {
        let mut uses = uses.each_ref();
        uses.sort_by_key(|it| it.actor.serial);
        let [first, second] = uses.map(|it| &*it.actor);
        let message = format!(
            "{} {} {} and {} {} it, with nothing to order them",
            first.name(),
            uses[0].kind.verb(),
            area.title(),
            second.name(),
            uses[1].kind.verb(),
        );
        let mut finding = Finding::new(Kind::StreamRace, message);
        finding.sides = uses.iter().map(|it| it.side(keys.start)).collect();
        self.memories
            .describe(&mut finding, area, keys, second.serial);
        if is_poll {
            finding.severity = Severity::Warning;
            let note = "a volatile or atomic read may be meant to see this transfer's bytes arrive";
            finding.notes.push(note.into());
        }
        for actor in [first, second] {
            let call = actor.origin.call;
            if actor.missed_record {
                let queue = queue_name(&actor.origin);
                finding.notes.push(format!(
                    "{queue} waited for an event that was never recorded before the wait, and such a wait does nothing"
                ));
            }
            if (call.starts_with("hipMemcpy") || call.starts_with("hipMemset"))
                && !call.contains("Async")
                && !call.contains("Stream")
            {
                finding.notes.push(format!(
                    "{call} uses the null stream, which has no order with non-blocking streams, and within a device it returns before it is done"
                ));
            }
        }
        finding.notes.dedup();
        finding.help = Some(missing_edge(first, second));
        finding
    }
}

/// How to make `second` follow `first`, in the words of the API.
fn missing_edge(first: &Actor, second: &Actor) -> String {
    let (from, to) = (queue_name(&first.origin), queue_name(&second.origin));
    let is_loose = !first.is_in_order && !second.is_in_order;
    match (second.origin.call, is_loose) {
        (call, _) if call.starts_with("hsa_") || call.ends_with(" packet") => {
            "make the second wait for the first one's completion signal, or on one queue set its barrier bit; \
             above AMD's runtimes, make the second stream or queue wait for an event of the first".into()
        }
        (call, true) if call.starts_with("cl") => {
            "put the first command's event in the second's wait list, or enqueue a barrier between them: \
             an out-of-order queue orders nothing else".into()
        }
        (call, false) if call.starts_with("cl") => format!(
            "put the event of the command on {from} in the wait list of the one on {to}, or finish {from} first"
        ),
        (call, true) if is_hip(call) => {
            "add an edge between the two nodes of the graph, or order the launches of their graphs".into()
        }
        (call, false) if is_hip(call) && second.missed_record => {
            format!("record the event on {from}, after the first command and before {to} waits for it")
        }
        (call, false) if is_hip(call) => format!(
            "record an event on {from} after the first command, and make {to} wait for it with hipStreamWaitEvent before the second"
        ),
        _ if second.is_automatic => format!(
            "pass the buffer as an argument that the kernel may write, or make {to} wait for the first command's event"
        ),
        _ => format!("make {to} wait for the event of the command on {from}, with `Queue::wait_for`"),
    }
}
