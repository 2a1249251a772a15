//! How each generation adds finite products, in integers.

use crate::formats::*;

/// A product, and the sum of its factors' exponents.
#[derive(Clone, Copy)]
pub struct Term {
    pub value: f64,
    pub exponent: i32,
}

/// So many of a power of two.
#[derive(Clone, Copy)]
struct Fixed {
    units: i128,
    place: i32,
}

impl Fixed {
    fn down(value: f64, place: i32) -> Self {
        let units = (value * two_to(-place)).floor() as i128;
        Self { units, place }
    }

    /// The sum of terms that are each rounded 24 places below the highest exponent.
    fn group<'a>(terms: impl Iterator<Item = &'a Term> + Clone, round: fn(f64) -> f64) -> Self {
        let nonzero = terms.filter(|term| term.value != 0.0);
        let place = nonzero.clone().map(|it| it.exponent).max().unwrap_or(-400) - 24;
        let units = nonzero
            .map(|it| round(it.value * two_to(-place)) as i128)
            .sum();
        Self { units, place }
    }

    /// Its units at another place, rounded down.
    fn at(self, place: i32) -> i128 {
        match self.place - place {
            up @ 0.. => self.units << up,
            down => self.units >> (-down).min(127),
        }
    }

    fn value(self) -> f64 {
        self.units as f64 * two_to(self.place)
    }
}

fn exponent(x: f64, format: Format) -> i32 {
    (((x.abs().to_bits() >> 52) as i32) - 1023).max(1 - format.bias)
}

pub fn flush(x: f32) -> f32 {
    if x.is_subnormal() {
        0f32.copysign(x)
    } else {
        x
    }
}

pub fn cdna2(terms: &[Term], c: f64) -> f64 {
    fn tree(terms: &[Term]) -> f32 {
        let (low, high) = terms.split_at(terms.len() / 2);
        flush(match terms {
            [term] => term.value as f32 + 0.0,
            _ => tree(low) + tree(high),
        })
    }
    flush(flush(c as f32) + tree(terms)).into()
}

pub fn cdna3(terms: &[Term], c: f64) -> f64 {
    let mut products = Fixed::group(terms.iter(), f64::trunc);
    if terms.len() == 16 {
        let groups = [0, 1].map(|n| Fixed::group(terms[n..].iter().step_by(2), f64::trunc));
        products.units = groups.iter().map(|it| it.at(products.place)).sum();
    }
    let top = (products.place + 24).max(exponent(c, SINGLE));
    let is_dropped = terms.len() == 16 && exponent(c, SINGLE) < top - 25;
    let (c, place) = (if is_dropped { 0.0 } else { c }, top - 32);
    let units = products.at(place) + Fixed::down(c, top - 24).at(place);
    let total = Fixed { units, place }.value();
    (Fixed::down(total, exponent(total, SINGLE) - 31).value() as f32).into()
}

/// How RDNA rounds a sum.
fn stored(total: f64, format: Format) -> f64 {
    let single = (total as f32 + 0.0).to_bits();
    match format {
        HALF => HALF.value(HALF.nearest(total.abs())).copysign(total) + 0.0,
        BFLOAT => BFLOAT.value((single >> 16).into()),
        _ => SINGLE.value(single.into()),
    }
}

pub fn rdna3(terms: &[Term], c: f64, format: Format) -> f64 {
    let c = f64::from(flush(c as f32));
    let mut place = Fixed::group(terms.iter(), f64::trunc).place;
    if c != 0.0 || format == HALF {
        place = place.max(exponent(c, format) - 26);
    }
    let units = |x: f64| {
        let magnitude = Fixed::down(x.abs(), place).units;
        match x.is_sign_negative() == c.is_sign_negative() {
            true => magnitude,
            false => !magnitude,
        }
    };
    let units = terms.iter().map(|it| units(it.value)).sum::<i128>() + units(c);
    let total = Fixed { units, place }.value() * 1f64.copysign(c);
    let is_tiny = ((total * two_to(126)) as f32).abs() < 1.0;
    stored(if is_tiny { 0.0 } else { total }, format)
}

pub fn rdna4(terms: &[Term], c: f64, format: Format) -> f64 {
    let (low, high) = terms.split_at(terms.len() / 2);
    let [low, high] = [low, high].map(|group| Fixed::group(group.iter(), f64::floor));
    let place = low.place.max(high.place).max(exponent(c, format) - 26);
    let is_dropped = c.abs() < two_to(place) && (format != HALF || place > -14);
    let c = Fixed::down(if is_dropped { 0.0 } else { c }, place);
    let units = low.at(place) + high.at(place) + c.units;
    stored(Fixed { units, place }.value(), format)
}

pub fn product([a, b]: &[Term; 2]) -> Term {
    Term {
        value: a.value * b.value,
        exponent: a.exponent + b.exponent,
    }
}
