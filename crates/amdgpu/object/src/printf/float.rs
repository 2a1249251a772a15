//! The digits of C's `%f`, `%e`, `%g` and `%a`.

/// A value that is not negative, in lower case, without the `0x` of `%a`.
pub(super) fn magnitude(
    value: f64,
    letter: u8,
    precision: Option<usize>,
    alternate: bool,
) -> String {
    if !value.is_finite() {
        return if value.is_nan() { "nan" } else { "inf" }.into();
    }
    let places = precision.unwrap_or(6);
    let (mut digits, suffix) = match letter {
        b'a' => hexadecimal(value, precision),
        b'e' => scientific(value, places),
        b'f' => (format!("{value:.places$}"), String::new()),
        _ => general(value, places.max(1), alternate),
    };
    if alternate && !digits.contains('.') {
        digits.push('.');
    }
    digits + &suffix
}

fn decimal_parts(value: f64, places: usize) -> (String, i32) {
    let text = format!("{value:.places$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.into(), exponent.parse().unwrap_or(0))
}

fn scientific(value: f64, places: usize) -> (String, String) {
    let (digits, exponent) = decimal_parts(value, places);
    (digits, format!("e{exponent:+03}"))
}

fn general(value: f64, significant: usize, keep_zeros: bool) -> (String, String) {
    let (_, exponent) = decimal_parts(value, significant - 1);
    let (mut digits, suffix) = match usize::try_from(significant as i32 - 1 - exponent) {
        Ok(places) if exponent >= -4 => (format!("{value:.places$}"), String::new()),
        _ => scientific(value, significant - 1),
    };
    if !keep_zeros && digits.contains('.') {
        digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
    }
    (digits, suffix)
}

fn hexadecimal(value: f64, precision: Option<usize>) -> (String, String) {
    const PLACES: usize = 13;
    let (biased, fraction) = (
        (value.to_bits() >> 52) as i32,
        value.to_bits() & ((1 << 52) - 1),
    );
    let (mut significand, exponent) = match (biased, fraction) {
        (0, 0) => (0, 0),
        (0, _) => (fraction, -1022),
        _ => (fraction | 1 << 52, biased - 1023),
    };
    if let Some(places @ 0..PLACES) = precision {
        // Rounds to nearest, ties to even.
        let dropped = 4 * (PLACES - places);
        significand += (1 << (dropped - 1)) - 1 + (significand >> dropped & 1);
    }
    let all = format!("{significand:014x}");
    let (whole, fraction) = all.split_at(1);
    let fraction: String = match precision {
        None => fraction.trim_end_matches('0').into(),
        Some(places) => fraction
            .chars()
            .chain(std::iter::repeat('0'))
            .take(places)
            .collect(),
    };
    let point = if fraction.is_empty() { "" } else { "." };
    (
        format!("{whole}{point}{fraction}"),
        format!("p{exponent:+}"),
    )
}

/// The value of an IEEE 754 half.
pub(super) fn from_half(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023));
    let magnitude = match exponent {
        0 => fraction / f64::from(1 << 24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * f64::from(1 << exponent) / f64::from(1 << 25),
    };
    magnitude.copysign(if bits >> 15 == 0 { 1.0 } else { -1.0 })
}
