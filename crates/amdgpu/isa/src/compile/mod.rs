//! Compiles runs of arithmetic instructions to the host's machine code.
//!
//! A run is a *piece* of a block. It takes the place of its instructions' steps, and leaves every
//! register that matters as they would, so the interpreter can take over at either end. Accesses, moves between
//! lanes and functions with a helper stay steps, and end a piece.

mod liveness;
mod recorder;
mod translate;

use std::ops::Range;

use ironwave_amdgpu_jit::{Program, Routine, Width};

use self::translate::Translation;
use crate::WaveSize;
use crate::micro::MicroOp;

/// A wave that is pre-empted inside a piece is interpreted up to the next, so they are short.
const MAX_INSTRUCTIONS: usize = 48;

/// Some instructions as machine code.
pub(crate) struct Piece {
    pub instructions: Range<usize>,
    /// For a wave whose lanes are all active, and for any.
    pub routines: [Routine; 2],
}

/// The pieces of a block whose instructions have these micro-ops, in order.
pub(crate) fn pieces(
    instructions: &[Vec<MicroOp>],
    wave_size: WaveSize,
    width: Width,
) -> Vec<Piece> {
    let dead = liveness::dead_after(instructions, wave_size);
    let (mut ranges, mut bodies, mut first) = (Vec::new(), Vec::new(), 0);
    while first < instructions.len() {
        let rest = &instructions[first..instructions.len().min(first + MAX_INSTRUCTIONS)];
        let (count, any) = Translation::new(wave_size, width, false).of(rest, &dead[first..]);
        let mut ops = rest[..count].iter().flatten();
        if ops.any(|op| matches!(op, MicroOp::Lanes(_) | MicroOp::Scalar(_))) {
            let (taken, full) =
                Translation::new(wave_size, width, true).of(&rest[..count], &dead[first..]);
            if taken == count {
                ranges.push(first..first + count);
                bodies.extend([full, any]);
            }
        }
        first += count.max(1);
    }
    if bodies.is_empty() {
        return Vec::new();
    }
    let routines = Program::compile(&bodies, width);
    let piece = |(instructions, [full, any]): (Range<usize>, &[Option<Routine>; 2])| {
        Some(Piece {
            instructions,
            routines: [full.clone()?, any.clone()?],
        })
    };
    ranges
        .into_iter()
        .zip(routines.as_chunks().0)
        .filter_map(piece)
        .collect()
}
