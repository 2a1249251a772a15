//! Operations on the bytes of dwords, by looking them up in tables of sixteen.

use crate::graph::{Graph, Table, Value};
use crate::x86::*;

/// An index with this bit finds zero.
const NONE: u8 = 0x80;
/// Where each byte's dword starts among sixteen bytes.
const STARTS: [u8; 16] = [0, 0, 0, 0, 4, 4, 4, 4, 8, 8, 8, 8, 12, 12, 12, 12];

/// What a byte of a [`Graph::permute`] becomes.
#[derive(Clone, Copy)]
pub enum Pick {
    /// This one of eight bytes.
    Byte(u8),
    /// Eight copies of its top bit.
    Sign(u8),
    /// These bits.
    Constant(u8),
}

/// What each selector does. All from 15 on are alike.
pub struct Picks {
    /// The byte that it needs of the low dword, and of the high one.
    indices: [[u8; 16]; 2],
    /// The bits that it takes of that byte, and of its sign. The bits that it sets.
    kept: [u8; 16],
    signed: [u8; 16],
    set: [u8; 16],
}

impl Picks {
    /// From the pick of each selector.
    pub const fn new(picks: [Pick; 16]) -> Self {
        let (mut indices, mut n) = ([[NONE; 16]; 2], 0);
        let [mut kept, mut signed, mut set] = [[0; 16]; 3];
        while n < picks.len() {
            if let Pick::Byte(byte) | Pick::Sign(byte) = picks[n] {
                indices[byte as usize / 4][n] = byte % 4;
            }
            match picks[n] {
                Pick::Byte(_) => kept[n] = u8::MAX,
                Pick::Sign(_) => signed[n] = u8::MAX,
                Pick::Constant(bits) => set[n] = bits,
            }
            n += 1;
        }
        Self {
            indices,
            kept,
            signed,
            set,
        }
    }
}

impl Graph {
    fn look_up(&mut self, table: &'static [u8; 16], indices: Value) -> Value {
        let table = self.table(Table::Bytes(table));
        self.apply(VPSHUFB, &[table, indices])
    }

    /// For each byte of `selectors`, what it picks from the low and the high dword.
    pub fn permute(
        &mut self,
        dwords: [Value; 2],
        selectors: Value,
        picks: &'static Picks,
    ) -> Value {
        let (last, starts) = (
            self.constant(0x0f0f_0f0f),
            self.table(Table::Bytes(&STARTS)),
        );
        let selectors = self.apply(VPMINUB, &[selectors, last]);
        let [low, high] = [0, 1].map(|n| {
            let indices = self.look_up(&picks.indices[n], selectors);
            let indices = self.or(indices, starts);
            self.apply(VPSHUFB, &[dwords[n], indices])
        });
        let bytes = self.or(low, high);
        let [kept, signed, set] =
            [&picks.kept, &picks.signed, &picks.set].map(|it| self.look_up(it, selectors));
        let positive = self.look_up(&[u8::MAX; 16], bytes);
        let (bytes, signs) = (
            self.and(bytes, kept),
            self.apply(VPANDN, &[positive, signed]),
        );
        let both = self.or(bytes, signs);
        self.or(both, set)
    }

    /// The number of bits that are set.
    pub fn count_ones(&mut self, a: Value) -> Value {
        if let Some(bits) = self.bits(a) {
            return self.constant(bits.count_ones());
        }
        let [low, high] = [a, self.right_by(a, 4)].map(|nibbles| {
            let nibbles = self.masked(nibbles, 0x0f0f_0f0f);
            self.look_up(&[0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4], nibbles)
        });
        let (counts, ones) = (self.add(low, high), self.constant(0x0101_0101));
        let sums = self.mul(counts, ones);
        self.right_by(sums, 24)
    }
}
