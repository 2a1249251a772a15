//! Sampler descriptors: which texels a coordinate takes, and their weights.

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

/// The two texels around a coordinate in one dimension, and the weight of the second.
#[derive(Clone, Copy, Default)]
pub(super) struct Taps {
    pub texels: [u32; 2],
    pub weight: f32,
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

    /// Where `coordinate` lies along `axis`, which has `size` texels.
    pub fn taps(&self, axis: usize, coordinate: f32, size: u32, blends: bool) -> Taps {
        let scale = if self.normalized { size.into() } else { 1.0 };
        // Far beyond any texel, and small enough to be exact as an integer.
        let at = (f64::from(coordinate) * scale).clamp(-1e12, 1e12);
        let (first, weight) = if blends {
            let steps = ((at - 0.5) * STEPS).round_ties_even() as i64;
            (steps >> 8, (steps & 0xff) as f32 / STEPS as f32)
        } else {
            // The device library rounds down to a texel's edge and divides by the size again. The
            // slack undoes the error of that division.
            let error = at.abs() * f64::from(f32::EPSILON) * 2.0;
            let slack = if self.normalized { error.min(0.5) } else { 0.0 };
            let at = at + slack.max(0.5 / STEPS);
            (at as i64 - i64::from(at < at as i64 as f64), 0.0)
        };
        let size = i64::from(size);
        let texels = [first, first + 1].map(|texel| match self.clamps[axis] {
            Clamp::Repeat => texel.rem_euclid(size) as u32,
            Clamp::Mirror => {
                let within_pair = texel.rem_euclid(2 * size);
                within_pair.min(2 * size - 1 - within_pair) as u32
            }
            Clamp::Edge => texel.clamp(0, size - 1) as u32,
            Clamp::Border => u32::try_from(texel).unwrap_or(BORDER),
        });
        Taps { texels, weight }
    }
}

/// The layer of an array that a coordinate names.
pub(super) fn layer(coordinate: f32, layers: u32) -> Taps {
    Taps {
        texels: [(coordinate.round_ties_even() as u32).min(layers - 1); 2],
        weight: 0.0,
    }
}
