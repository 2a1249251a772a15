//! Races of Triton's spare waves.
//!
//! Triton gives a tensor that is smaller than its work-group to several waves. All of them load it,
//! and only the first stores it. So `store(p, load(p) + 1)` races in the machine code, but the spare
//! waves throw their values away. What a wave stores is known only when the launch ends.

use ironwave_amdgpu_isa::Space;
use ironwave_observe::Mode;

use super::map::Map;
use super::shadow::{Point, Touch};
use super::verdict::{Doubt, Race};

pub(super) struct SpareWaves {
    waves: usize,
    /// The bit of each instruction that writes. Those after the 64th share the last.
    bits: Map<u32, u64>,
    /// The instructions that each wave of the launch has written with.
    written: Vec<u64>,
    /// The first race of each site.
    deferred: Vec<(u64, Race, Hits)>,
}

/// By the wave that reads, and the bit of the instruction that writes.
type Hits = Map<(usize, u64), u64>;

impl SpareWaves {
    /// For work-groups of so many waves.
    pub fn new(waves: usize) -> Self {
        Self {
            waves,
            bits: Map::default(),
            written: Vec::new(),
            deferred: Vec::new(),
        }
    }

    fn wave(&self, point: Point) -> usize {
        point.group as usize * self.waves + point.wave as usize
    }

    fn bit(&mut self, site: u32) -> u64 {
        let next = 1 << self.bits.len().min(63);
        *self.bits.entry(site).or_insert(next)
    }

    pub fn note(&mut self, touch: &Touch) {
        if touch.mode != Mode::Read {
            let (wave, bit) = (self.wave(touch.point), self.bit(touch.site));
            self.written.resize(self.written.len().max(wave + 1), 0);
            self.written[wave] |= bit;
        }
    }

    /// Takes a race that may be a spare wave's, and says whether it has.
    pub fn defers(&mut self, site: u64, race: Race, hits: u64) -> bool {
        let (earlier, later) = (race.conflict.earlier, race.conflict.later);
        let in_group = earlier.point().group == later.point().group;
        // Each of the waves that share a value stores it to local memory.
        if in_group && race.doubt == Some(Doubt::SameValue) && race.space == Space::Local {
            return true;
        }
        let (read, write) = match (earlier.mode, later.mode) {
            (Mode::Read, _) => (earlier, later),
            (_, Mode::Read) => (later, earlier),
            _ => return false,
        };
        if race.space != Space::Global || !in_group {
            return false;
        }
        let key = (self.wave(read.point()), self.bit(write.site));
        let is_same = |it: &(u64, Race, _)| it.0 == site && it.1.doubt == race.doubt;
        let place = self.deferred.iter().position(is_same).unwrap_or_else(|| {
            self.deferred.push((site, race, Map::default()));
            self.deferred.len() - 1
        });
        *self.deferred[place].2.entry(key).or_default() += hits;
        true
    }

    /// The races that are left. A wave that has stored nothing has none, and one that has not made
    /// the store that it races with may be spare for that tensor alone.
    pub fn races(self) -> impl Iterator<Item = (u64, Race, u64)> {
        self.deferred
            .into_iter()
            .filter_map(move |(site, mut race, readers)| {
                let (mut hits, mut is_sure) = (0, false);
                for ((wave, bit), count) in readers {
                    let written = self.written.get(wave).copied().unwrap_or(0);
                    hits += if written == 0 { 0 } else { count };
                    is_sure |= written & bit != 0;
                }
                race.doubt = race.doubt.or((!is_sure).then_some(Doubt::Spare));
                (hits != 0).then_some((site, race, hits))
            })
    }
}
