//! References for the maths built-ins that `libm` lacks, with the special cases of the OpenCL C
//! specification.

use std::f64::consts::PI;

pub(super) fn sinpi(x: f64) -> f64 {
    // The reduction is exact, and leaves at most a quarter of a turn.
    let turn = x.abs() % 2.0;
    let (half_turn, sign) = if turn > 1.0 {
        (turn - 1.0, -1.0)
    } else {
        (turn, 1.0)
    };
    let angle = if half_turn > 0.5 {
        1.0 - half_turn
    } else {
        half_turn
    };
    match angle == 0.0 {
        true => 0f64.copysign(x),
        false => libm::sin(PI * angle) * sign * x.signum(),
    }
}

pub(super) fn cospi(x: f64) -> f64 {
    let turn = x.abs() % 2.0;
    let angle = if turn > 1.0 { 2.0 - turn } else { turn };
    if angle < 0.25 {
        libm::cos(PI * angle)
    } else {
        libm::sin(PI * (0.5 - angle))
    }
}

pub(super) fn tanpi(x: f64) -> f64 {
    sinpi(x) / cospi(x)
}

pub(super) fn powr(x: f64, y: f64) -> f64 {
    let undefined = x < 0.0
        || x.is_nan()
        || y.is_nan()
        || (y == 0.0 && (x == 0.0 || x.is_infinite()))
        || (x == 1.0 && y.is_infinite());
    if undefined {
        f64::NAN
    } else {
        libm::pow(x.abs(), y)
    }
}

pub(super) fn rootn(x: f64, n: f64) -> f64 {
    let odd = n % 2.0 != 0.0;
    if n == 0.0 || (x < 0.0 && !odd) {
        return f64::NAN;
    }
    let (size, power) = (x.abs(), 1.0 / n);
    let mut root = libm::pow(size, power);
    if root.is_normal() {
        // Puts back what rounding took from the exponent.
        root += root * (power.mul_add(-n, 1.0) / n * libm::log(size));
    }
    if odd { root.copysign(x) } else { root }
}

pub(super) fn logb(x: f64) -> f64 {
    match x {
        0.0 => f64::NEG_INFINITY,
        _ if x.is_finite() => libm::ilogb(x).into(),
        _ => x.abs(),
    }
}

pub(super) fn maxmag(x: f64, y: f64) -> f64 {
    match x.abs().partial_cmp(&y.abs()) {
        Some(std::cmp::Ordering::Greater) => x,
        Some(std::cmp::Ordering::Less) => y,
        _ => x.max(y),
    }
}

pub(super) fn sign(x: f64) -> f64 {
    match x {
        0.0 => x,
        _ if x.is_nan() => 0.0,
        _ => x.signum(),
    }
}
