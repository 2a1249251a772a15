//! Cutting a copy or a fill where its memory passes from one mapping into the next.

use smallvec::SmallVec;

use super::transfer::Span;
use crate::state::State;

/// A box on each of `N` sides, and its extent in bytes, rows and slices.
pub(super) type Piece<const N: usize> = ([Span; N], [usize; 3]);

/// The two halves of a piece, cut across `axis` at `at`.
fn cut<const N: usize>((spans, extent): Piece<N>, axis: usize, at: usize) -> [Piece<N>; 2] {
    let (mut first, mut second, mut origin) = (extent, extent, [0; 3]);
    (first[axis], second[axis], origin[axis]) = (at, extent[axis] - at, at);
    [([0; 3], first), (origin, second)]
        .map(|(origin, extent)| (spans.map(|span| span.part(origin, extent)), extent))
}

impl State {
    /// The pieces of a box, in ascending order, in which no side crosses between two mappings. A row
    /// that runs into unmapped addresses is left whole, to be refused as any overrun is.
    pub(super) fn split<const N: usize>(&self, whole: Piece<N>) -> SmallVec<[Piece<N>; 1]> {
        let (mut pieces, mut left) = (SmallVec::new(), SmallVec::<[Piece<N>; 1]>::from([whole]));
        while let Some(piece @ (spans, [_, height, depth])) = left.pop() {
            let crossing = |span: &Span| self.mapping_rest(span.start).filter(|it| it.0 < span.len);
            let halves = match spans.iter().filter_map(crossing).min() {
                Some(_) if depth > 1 => cut(piece, 2, depth / 2),
                Some(_) if height > 1 => cut(piece, 1, height / 2),
                Some((rest, true)) => cut(piece, 0, rest),
                _ => {
                    pieces.push(piece);
                    continue;
                }
            };
            left.extend(halves.into_iter().rev());
        }
        pieces
    }
}
