//! Every conversion between number types, with every rounding mode, with and without saturation.

use std::cmp::Ordering;

use super::{Settings, Suite};
use crate::compare::Expected;
use crate::program::Language;
use crate::types::Scalar;

pub(super) const ROUNDINGS: [&str; 5] = ["", "_rte", "_rtz", "_rtp", "_rtn"];

/// The `convert_` built-ins on all pairs of types, `half` included.
pub fn conversions(settings: Settings) -> Suite {
    let mut suite = Suite::new(Language::OpenCl, settings);
    let scalars = || Scalar::PORTABLE.into_iter().chain([Scalar::Half]);
    for (from, to) in scalars().flat_map(|from| scalars().map(move |to| (from, to))) {
        // A rounding mode means nothing between integers.
        let roundings = if from.is_float() || to.is_float() {
            &ROUNDINGS[..]
        } else {
            &ROUNDINGS[..1]
        };
        let saturations = if to.is_float() {
            &[""][..]
        } else {
            &["", "_sat"][..]
        };
        for &rounding in roundings {
            for &saturation in saturations {
                let ty = to.times(suite.random.pick(&[1, 1, 1, 2]));
                let expression = format!("convert_{ty}{saturation}{rounding}(x)");
                suite.each(&expression, &[from], ty, |x| match to.is_float() {
                    true => Expected::Bits(to_float(from, x[0], to, rounding)),
                    false => to_integer(from, x[0], to, rounding, !saturation.is_empty()),
                });
            }
        }
    }
    suite
}

fn to_integer(from: Scalar, bits: u64, to: Scalar, rounding: &str, saturate: bool) -> Expected {
    let real = from.real(bits);
    let value = match rounding {
        _ if !from.is_float() => from.whole(bits),
        "_rte" => real.round_ties_even() as i128,
        "_rtp" => real.ceil() as i128,
        "_rtn" => real.floor() as i128,
        _ => real as i128,
    };
    let (least, most) = to.range();
    let clamped = value.clamp(least, most);
    match saturate {
        true => Expected::Bits(clamped as u64 & to.mask()),
        false if from.is_float() && (clamped != value || real.is_nan()) => Expected::Unspecified,
        false => Expected::Bits(value as u64 & to.mask()),
    }
}

/// Takes the nearest value, and steps to its neighbour if it lies on the wrong side.
pub(super) fn to_float(from: Scalar, bits: u64, to: Scalar, rounding: &str) -> u64 {
    let (real, whole) = (from.real(bits), from.whole(bits));
    let nearest = match (from.is_float(), to) {
        (false, Scalar::Float) => (whole as f32).to_bits().into(),
        _ => to.encode(real),
    };
    let size = match from.is_float() {
        true => to.real(nearest).abs().partial_cmp(&real.abs()),
        false => Some((to.real(nearest).abs() as i128).cmp(&whole.abs())),
    };
    let away_from_zero = match rounding {
        "_rtz" => false,
        "_rtp" => real > 0.0,
        "_rtn" => real < 0.0,
        _ => return nearest,
    };
    match (size, away_from_zero) {
        (Some(Ordering::Less), true) => nearest + 1,
        (Some(Ordering::Greater), false) => nearest - 1,
        _ => nearest,
    }
}
