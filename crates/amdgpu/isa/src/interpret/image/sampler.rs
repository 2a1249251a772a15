//! Sampler descriptors: which texels a coordinate takes, and their weights.

use super::super::registers::Row;

/// Hardware holds a coordinate in fixed point, with this many steps from one texel to the next.
const STEPS: f64 = 256.0;
/// The index of a texel of the border, which lies outside every image.
const BORDER: u32 = u32::MAX;

#[derive(Clone, Copy)]
enum Clamp {
    Repeat,
    Mirror,
    Edge,
    Border,
}

pub(super) struct Sampler {
    clamps: [Clamp; 3],
    normalized: bool,
    pub is_linear: bool,
}

/// For each lane, the two texels around its coordinate in one dimension, and the weight of the second.
pub(super) struct Taps {
    pub texels: [Row; 2],
    pub weights: [f32; 64],
}

impl Taps {
    pub const ZERO: Self = Self {
        texels: [Row::ZERO; 2],
        weights: [0.0; 64],
    };
}

/// What `texel` makes of each index and of the next. All are whole numbers, which doubles hold exactly.
#[inline(always)]
fn place(taps: &mut Taps, firsts: &[f64; 64], texel: impl Fn(f64) -> f64) {
    /// A whole number that is added to it is then in the low bits.
    const BASE: f64 = (1_u64 << 52) as f64;
    for (row, next) in taps.texels.iter_mut().zip([0.0, 1.0]) {
        for (to, first) in row.0.iter_mut().zip(firsts) {
            *to = (texel(first + next) + BASE).to_bits() as u32;
        }
    }
}

impl Sampler {
    /// `None` for a clamp mode or a border colour that is not simulated.
    pub fn new(words: [u32; 4], unnormalized: bool) -> Option<Self> {
        let clamp = |first: u32| match words[0] >> first & 7 {
            0 => Some(Clamp::Repeat),
            1 => Some(Clamp::Mirror),
            2 => Some(Clamp::Edge),
            // OpenCL's border is of type 0, or of type 1 in the device library's samplers for RDNA.
            6 if words[3] >> 30 < 2 => Some(Clamp::Border),
            _ => None,
        };
        Some(Self {
            clamps: [clamp(0)?, clamp(3)?, clamp(6)?],
            normalized: !unnormalized && words[0] >> 15 & 1 == 0,
            is_linear: words[2] >> 20 & 1 == 1,
        })
    }

    /// Finds where `coordinates` lie along `axis`, which has `size` texels.
    #[inline(always)]
    pub fn taps(
        &self,
        (axis, size): (usize, u32),
        coordinates: &Row,
        blends: bool,
        taps: &mut Taps,
    ) {
        let (size, mut firsts) = (f64::from(size), [0.0; 64]);
        let (scale, most_slack) = if self.normalized {
            (size, 0.5)
        } else {
            (1.0, 0.0)
        };
        for (lane, &bits) in coordinates.0.iter().enumerate() {
            // Far beyond any texel, and small enough to be exact as an integer.
            let at = (f64::from(f32::from_bits(bits)) * scale).clamp(-1e12, 1e12);
            let place = if blends {
                ((at - 0.5) * STEPS).round_ties_even() / STEPS
            } else {
                // The device library rounds down to a texel's edge and divides by the size again. The
                // slack undoes the error of that division.
                let error = at.abs() * f64::from(f32::EPSILON) * 2.0;
                (at + error.min(most_slack).max(0.5 / STEPS)).floor()
            };
            let place = if place.is_nan() { 0.0 } else { place };
            (firsts[lane], taps.weights[lane]) = (place.floor(), (place - place.floor()) as f32);
        }
        let border = f64::from(BORDER);
        match self.clamps[axis] {
            Clamp::Repeat => place(
                taps,
                &firsts,
                #[inline(always)]
                |it| it - (it / size).floor() * size,
            ),
            Clamp::Mirror => place(
                taps,
                &firsts,
                #[inline(always)]
                |it| {
                    let within_pair = it - (it / (2.0 * size)).floor() * 2.0 * size;
                    within_pair.min(2.0 * size - 1.0 - within_pair)
                },
            ),
            Clamp::Edge => place(
                taps,
                &firsts,
                #[inline(always)]
                |it| it.min(size - 1.0).max(0.0),
            ),
            Clamp::Border => place(
                taps,
                &firsts,
                #[inline(always)]
                |it| if it < 0.0 { border } else { it.min(border) },
            ),
        }
    }
}

/// Finds the layers of an array that `coordinates` name.
#[inline(always)]
pub(super) fn layers(coordinates: &Row, count: u32, taps: &mut Taps) {
    for (lane, &bits) in coordinates.0.iter().enumerate() {
        taps.texels[0].0[lane] = (f32::from_bits(bits).round_ties_even() as u32).min(count - 1);
    }
}
