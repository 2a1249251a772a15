//! Blocks that the program's own allocator carves from an allocation, which is then a pool.
//!
//! A command may use the blocks that its arguments pointed into when it was enqueued. That is judged
//! from its footprint, so an access costs nothing more. The pool stays one allocation for the other
//! checks, which therefore see the races between a block's owners.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ironwave_callers::CallSite;
use ironwave_core::backend::observer::{Call, GraphRole};
use ironwave_core::backend::{Arg, Op};
use ironwave_observe::LaunchView;
use ironwave_report::{Bytes, Finding, Kind, Severity, Side};
use rustc_hash::FxHashMap;

use super::Order;
use super::actor::Use;
use super::bits::{Piece, part_of};
use super::footprint::{Footprint, UseKind};
use super::memories::{Area, Memories, Name};
use super::plan::Touch;
use crate::host::Ranges;
use crate::{Findings, context, side};

#[derive(Clone)]
struct Block {
    /// Its offsets in the pool.
    bytes: Range<u64>,
    site: CallSite,
    free: Option<CallSite>,
    label: Option<Arc<str>>,
}

struct Pool {
    area: Area,
    /// By their start. A freed one stays until another takes its place.
    blocks: BTreeMap<u64, Block>,
}

#[derive(Default)]
pub(super) struct Pools {
    pools: FxHashMap<u64, Pool>,
    /// Their numbers, by address.
    by_address: BTreeMap<u64, u64>,
}

/// What a command was given of one pool.
struct Share {
    area: Area,
    blocks: Vec<Block>,
    /// Blocks that end where a given one starts, so that the argument may mean their end.
    ended: Vec<Range<u64>>,
    /// An argument points into it but into no block, so nothing is known of what it may use.
    is_unknown: bool,
}

/// What a command was given of all pools.
pub(super) struct Given {
    shares: Vec<Share>,
    /// Whether it is sure to have no other pointer into them.
    is_complete: AtomicBool,
    has_lost_track: AtomicBool,
}

impl Pools {
    pub fn declare(&mut self, memories: &Memories, memory: u64, bytes: &Range<u64>) {
        let Some(area) = memories.get(Name::Allocation(memory)).map(|it| it.area) else {
            return;
        };
        let blocks = BTreeMap::new();
        let pool = self.pools.entry(memory).or_insert(Pool { area, blocks });
        self.by_address.insert(area.address, memory);
        if bytes.is_empty() {
            pool.blocks.remove(&bytes.start);
            return;
        }
        while let Some((&start, last)) = pool.blocks.range(..bytes.end).next_back()
            && last.bytes.end > bytes.start
        {
            pool.blocks.remove(&start);
        }
        let block = Block {
            bytes: bytes.clone(),
            site: side::here(),
            free: None,
            label: None,
        };
        pool.blocks.insert(bytes.start, block);
    }

    fn block(&mut self, memory: u64, offset: u64) -> Option<&mut Block> {
        let block = self.pools.get_mut(&memory)?.blocks.get_mut(&offset);
        block.filter(|it| it.free.is_none())
    }

    pub fn free(&mut self, memory: u64, offset: u64) {
        (self.block(memory, offset).into_iter()).for_each(|it| it.free = Some(side::here()));
    }

    /// Labels the block that starts at `offset`, and says whether there is one.
    pub fn label(&mut self, memory: u64, offset: u64, label: &str) -> bool {
        let block = self.block(memory, offset);
        (block.map(|it| it.label = context::tidy(label).map(Arc::from))).is_some()
    }

    pub fn remove(&mut self, memory: u64) {
        if let Some(pool) = self.pools.remove(&memory) {
            self.by_address.remove(&pool.area.address);
        }
    }

    /// The blocks of a command that is being enqueued. A graph's pointers are older than its launch.
    pub fn given(&self, op: &Op, touches: &[Touch]) -> Option<Arc<Given>> {
        if self.pools.is_empty() || matches!(Call::role(), Some(GraphRole::Node(_))) {
            return None;
        }
        let mut shares = Vec::new();
        // An allocator may clear or copy a whole pool.
        for touch in touches.iter().filter(|it| it.len() < it.area.len) {
            self.give(
                touch.area.address + (touch.start - touch.area.key),
                &mut shares,
            );
        }
        let Op::Launch(launch) = op else {
            shares.iter_mut().for_each(|it| it.ended.clear());
            return Given::new(shares, true);
        };
        for arg in launch.args() {
            match arg {
                Arg::Memory { region, .. } => {
                    let start = region.allocation.device_address().unwrap_or_default();
                    self.give(start + region.offset as u64, &mut shares);
                }
                Arg::Value(bytes) => {
                    words(&launch.values()[bytes.clone()])
                        .for_each(|it| self.give(it, &mut shares));
                }
                &Arg::Address(address) => self.give(address, &mut shares),
                _ => {}
            }
        }
        Given::new(shares, false)
    }

    fn give(&self, address: u64, shares: &mut Vec<Share>) {
        let nearest = self.by_address.range(..=address).next_back();
        let pool = nearest.and_then(|(_, memory)| self.pools.get(memory));
        let Some(Pool { area, blocks }) =
            pool.filter(|it| address - it.area.address <= it.area.len)
        else {
            return;
        };
        let known = shares.iter().position(|it| it.area.name == area.name);
        shares.extend(known.is_none().then(|| Share {
            area: *area,
            blocks: Vec::new(),
            ended: Vec::new(),
            is_unknown: false,
        }));
        let (index, offset) = (known.unwrap_or(shares.len() - 1), address - area.address);
        let share = &mut shares[index];
        let mut near = blocks.range(..=offset).rev().map(|(_, block)| block);
        match near.next().filter(|it| offset <= it.bytes.end) {
            Some(block) => share.blocks.push(block.clone()),
            None => share.is_unknown = true,
        }
        let before = near
            .next()
            .filter(|it| it.bytes.end == offset && it.free.is_none());
        share.ended.extend(before.map(|it| it.bytes.clone()));
    }
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes
        .as_chunks()
        .0
        .iter()
        .map(|word| u64::from_le_bytes(*word))
}

impl Share {
    /// The keys of the pool that lie in no live block of these, nor in `others`.
    fn outside(&self, kind: UseKind, others: &[Range<u64>]) -> Ranges {
        let (mut outside, key) = (Ranges::default(), self.area.key);
        outside.add(self.area.all_keys());
        let live = self.blocks.iter().filter(|it| it.free.is_none());
        for bytes in live.map(|it| &it.bytes).chain(others) {
            // A scalar load cannot be narrower than a dword.
            let unit = if kind <= UseKind::Read { 4 } else { 1 };
            let start = bytes.start / unit * unit;
            outside.remove(&(key + start..key + bytes.end.next_multiple_of(unit)));
        }
        outside
    }

    fn first_stray(
        &self,
        kind: UseKind,
        pieces: &[Piece],
        others: &[Range<u64>],
    ) -> Option<Range<u64>> {
        let outside = (!self.is_unknown).then(|| self.outside(kind, others))?;
        (pieces.iter())
            .find_map(|piece| outside.within(&piece.0).find_map(|it| part_of(piece, &it)))
    }

    /// Whether a word points into the pool, and into none of these blocks: as an address, or as the
    /// start of a buffer's or an image's descriptor.
    fn leads_elsewhere(&self, word: u64) -> bool {
        [word & ((1 << 48) - 1), (word & ((1 << 40) - 1)) << 8]
            .into_iter()
            .any(|address| {
                let offset = address.wrapping_sub(self.area.address);
                offset < self.area.len && !self.blocks.iter().any(|it| it.bytes.contains(&offset))
            })
    }
}

impl Given {
    fn new(shares: Vec<Share>, is_complete: bool) -> Option<Arc<Self>> {
        (!shares.is_empty()).then(|| {
            Arc::new(Self {
                shares,
                is_complete: is_complete.into(),
                has_lost_track: false.into(),
            })
        })
    }

    fn share(&self, area: &Area) -> Option<&Share> {
        self.shares.iter().find(|it| it.area.name == area.name)
    }

    /// Notes that a kernel's footprint no longer has all that it has read.
    pub fn lose_track(&self) {
        self.has_lost_track.store(true, Relaxed);
    }

    /// Finds out whether a kernel that has left its blocks may have loaded a pointer to another.
    pub fn trace(&self, footprint: &Footprint, launch: &mut LaunchView<'_>) {
        let has_strayed = footprint.trails.iter().any(|trail| {
            let mut layers = trail.layers.iter().zip(UseKind::ALL);
            let share = self.share(&trail.area);
            share.is_some_and(|share| {
                layers.any(|(it, kind)| share.first_stray(kind, &it.bits.pieces(), &[]).is_some())
            })
        });
        let mut has_pointer = false;
        for trail in footprint.trails.iter().filter(|_| has_strayed) {
            // What it found outside its blocks is no excuse for going there.
            let own = self.share(&trail.area).filter(|it| !it.is_unknown);
            let outside = own
                .map(|it| it.outside(UseKind::Read, &[]))
                .unwrap_or_default();
            let mut read = Ranges::default();
            let layers = trail.layers[..UseKind::Write as usize].iter();
            layers
                .flat_map(|it| it.bits.pieces())
                .for_each(|it| read.add(it.0));
            outside.iter().for_each(|it| read.remove(&it));
            for keys in read.iter() {
                let keys = keys.start.next_multiple_of(8)..keys.end;
                trail.read(&keys, launch, |bytes| {
                    let leads = |word| self.shares.iter().any(|it| it.leads_elsewhere(word));
                    has_pointer = has_pointer || words(bytes).any(leads);
                });
            }
        }
        let is_complete = has_strayed && !has_pointer && !self.has_lost_track.load(Relaxed);
        self.is_complete.store(is_complete, Relaxed);
    }
}

impl Order {
    /// Reports a use of a pool outside the blocks that its command was given.
    pub(super) fn check_blocks(
        &self,
        by: &Use,
        area: &Area,
        pieces: &[Piece],
        findings: &mut Findings,
    ) {
        let given = by
            .actor
            .given
            .as_ref()
            .filter(|it| it.is_complete.load(Relaxed));
        let Some(share) = given.and_then(|it| it.share(area)) else {
            return;
        };
        let sure = share.first_stray(by.kind, pieces, &share.ended);
        let Some(keys) = (sure.clone()).or_else(|| share.first_stray(by.kind, pieces, &[])) else {
            return;
        };
        let offset = keys.start - area.key;
        let distance = |it: &&Block| {
            (it.bytes.start.saturating_sub(offset)).max((offset + 1).saturating_sub(it.bytes.end))
        };
        let Some(block) = share.blocks.iter().min_by_key(distance) else {
            return;
        };
        let free = block.free.filter(|_| block.bytes.contains(&offset));
        let kind = free.map_or(Kind::OutOfBounds, |_| Kind::UseAfterFree);
        let site = ("block", by.actor.site(), by.kind.verb(), sure.is_some());
        findings.report(kind, site, 1, || {
            let mut finding = describe(by, area, block, (kind, &keys));
            if let Some(site) = free {
                let mut side = Side::new("frees the block");
                side.caller = side::line(site);
                finding.sides.insert(0, side);
            } else if sure.is_none() {
                finding.severity = Severity::Warning;
                let note = "this is correct if the argument points to the end of the block before";
                finding.notes.push(note.into());
            }
            finding
        });
    }
}

fn describe(by: &Use, area: &Area, block: &Block, (kind, keys): (Kind, &Range<u64>)) -> Finding {
    let Range { start, end } = block.bytes;
    let offset = |key: u64| key.wrapping_sub(area.key + start) as i64;
    let name = format!("a block of {}", area.title());
    let mut bytes = Bytes::new(
        &name,
        Some(end - start),
        offset(keys.start)..offset(keys.end),
    );
    bytes.label = block.label.as_deref().map(String::from);
    bytes.allocated_at = side::line(block.site);
    let name = bytes
        .label
        .as_ref()
        .map_or(name, |label| format!("`{label}`"));
    let (who, verb) = (by.actor.name(), by.kind.verb());
    let (message, help) = match kind {
        Kind::UseAfterFree => (
            format!("{who} {verb} {name} after its allocator has freed it"),
            "free the block after its last use is enqueued",
        ),
        _ => (
            format!(
                "{who} {verb} at offset {} of {name}, which has {} bytes",
                bytes.range.start,
                end - start
            ),
            "guard the access by the block's size: the bytes beside it are the pool's, or another block's",
        ),
    };
    let mut finding = Finding::new(kind, message);
    finding.sides.push(by.side(keys.start));
    (finding.notes).push(format!(
        "the block is bytes {start}..{end} of {}",
        area.title()
    ));
    (finding.bytes, finding.help) = (Some(bytes), Some(help.into()));
    finding
}
