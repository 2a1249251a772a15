//! Cuts the lanes of an access into the chunks that the shadow is kept in.

use ironwave_amdgpu_isa::{Access, Pattern};

use ironwave_observe::mask::{bits, ones};

/// The bytes of a chunk: one for each bit of a mask.
pub(super) const CHUNK: u64 = 64;

/// Some bytes of one chunk, touched by consecutive lanes at a constant distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Piece {
    /// The chunk's address, divided by its size.
    pub chunk: u64,
    pub bytes: u64,
    pub lanes: Lanes,
}

/// Tells which lane touched which byte of a chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Lanes {
    first: u8,
    /// The first lane's address, from the chunk's start.
    origin: i8,
    /// Zero if there is one lane.
    stride: i8,
    pub width: u8,
}

impl Lanes {
    /// The lane that touched `byte` of the chunk, and the place of that byte in the lane's value.
    pub fn at(self, byte: u32) -> (u32, u32) {
        let (from, stride) = (byte as i32 - i32::from(self.origin), i32::from(self.stride));
        let steps = from.checked_div_euclid(stride).unwrap_or(0);
        let lane = i32::from(self.first) + steps;
        (lane as u32 % 64, (from - steps * stride) as u32)
    }
}

/// Which lanes touch how many bytes each.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub lanes: u64,
    /// From 1 to 64.
    pub width: u32,
    pub pattern: Pattern,
    /// What is added to each lane's address.
    pub shift: u64,
}

impl Shape {
    /// The same for some of its lanes.
    #[inline]
    pub fn only(self, lanes: u64) -> Self {
        let pattern = match self.pattern {
            Pattern::Contiguous if lanes != self.lanes => Pattern::Scattered,
            pattern => pattern,
        };
        Self {
            lanes,
            pattern,
            ..self
        }
    }

    /// [`Shape::cut`] for lanes of `access`.
    #[inline]
    pub fn cut_access(self, access: &Access<'_>, mut emit: impl FnMut(Piece)) {
        if self.pattern != Pattern::Scattered
            || self.lanes != access.lanes
            || !access.is_in_eights()
        {
            return self.cut(|lane| access.address(lane), emit);
        }
        access.each_run(|first, count| {
            self.cut_run(
                first,
                access.address(first).wrapping_add(self.shift),
                count,
                &mut emit,
            );
        });
    }

    /// Gives pieces that together hold all the bytes touched. There must be a lane.
    #[inline]
    pub fn cut(self, address: impl Fn(u32) -> u64, mut emit: impl FnMut(Piece)) {
        let first = self.lanes.trailing_zeros();
        let address = |lane| address(lane).wrapping_add(self.shift);
        match self.pattern {
            Pattern::Scattered => self.cut_scattered(address, emit),
            Pattern::Uniform => self.cut_run(first, address(first), 1, &mut emit),
            Pattern::Contiguous => {
                self.cut_run(first, address(first), self.lanes.count_ones(), &mut emit);
            }
        }
    }

    #[inline]
    fn cut_run(self, first: u32, start: u64, count: u32, emit: &mut impl FnMut(Piece)) {
        let (mut done, total) = (0, count * self.width);
        while done < total {
            let at = start + u64::from(done);
            let len = (CHUNK - at % CHUNK).min((total - done).into());
            let passed = match self.width.is_power_of_two() {
                true => done >> self.width.trailing_zeros(),
                false => done / self.width,
            };
            emit(Piece {
                chunk: at / CHUNK,
                bytes: ones(len) << (at % CHUNK),
                lanes: Lanes {
                    first: (first + passed) as u8,
                    origin: (at % CHUNK) as i8 - (done - passed * self.width) as i8,
                    stride: self.width as i8,
                    width: self.width as u8,
                },
            });
            done += len as u32;
        }
    }

    #[inline]
    fn cut_scattered(self, address: impl Fn(u32) -> u64, mut emit: impl FnMut(Piece)) {
        let (width, value) = (self.width as i8, ones(self.width.into()));
        let single = |chunk, bytes, lane: u32, origin| Piece {
            chunk,
            bytes,
            lanes: Lanes {
                first: lane as u8,
                origin,
                stride: 0,
                width: width as u8,
            },
        };
        let (mut piece, mut last) = (single(u64::MAX, 0, 0, 0), (0, 0));
        for lane in bits(self.lanes) {
            let address = address(lane);
            let (chunk, at) = (address / CHUNK, (address % CHUNK) as i8);
            let (bytes, step) = (value << at, at - last.1);
            let follows = lane == last.0 + 1 && step.abs() >= width;
            if chunk == piece.chunk && follows && [0, step].contains(&piece.lanes.stride) {
                (piece.lanes.stride, last) = (step, (lane, at));
                piece.bytes |= bytes;
            } else if chunk != piece.chunk || bytes & !piece.bytes != 0 {
                if piece.bytes != 0 {
                    emit(piece);
                }
                (piece, last) = (single(chunk, bytes, lane, at), (lane, at));
            }
            if at - 64 + width > 0 {
                emit(piece);
                last = (lane, at - 64);
                piece = single(chunk + 1, value >> (64 - at), lane, last.1);
            }
        }
        emit(piece);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn pieces_hold_each_byte_and_name_a_lane_that_touched_it(
            lanes in prop_oneof![Just(u64::MAX), 1..u64::MAX],
            width in prop::sample::select(vec![1u32, 2, 4, 8, 12, 16]),
            stride in -40i64..40,
            start in 4096i64..4200,
            period in 1i64..100,
        ) {
            let address = |lane: u32| (start + i64::from(lane) % period * stride) as u64;
            let is_run = lanes == u64::MAX && period >= 64 && stride == i64::from(width);
            let pattern = if is_run { Pattern::Contiguous } else { Pattern::Scattered };
            let mut found = BTreeSet::new();
            Shape { lanes, width, pattern, shift: 0 }.cut(address, |piece| {
                for byte in bits(piece.bytes) {
                    let ((lane, offset), at) = (piece.lanes.at(byte), piece.chunk * CHUNK);
                    assert!(lanes >> lane & 1 == 1 && offset < width);
                    assert_eq!(address(lane) + u64::from(offset), at + u64::from(byte));
                    found.insert(at + u64::from(byte));
                }
            });
            let touched = bits(lanes).flat_map(|l| address(l)..address(l) + u64::from(width));
            prop_assert_eq!(found, touched.collect::<BTreeSet<_>>());
        }
    }
}
