//! One conversion of a printf format, such as `%-8.3v4hlf`.

use super::float;
use crate::limits::MAX_PRINTF_FIELD;

#[derive(Default)]
pub(super) struct Conversion {
    left: bool,
    plus: bool,
    space: bool,
    alternate: bool,
    zero: bool,
    width: usize,
    precision: Option<usize>,
    lanes: Option<usize>,
    /// The bytes of the type that the length modifier names.
    length: Option<usize>,
    letter: u8,
}

fn eat(text: &mut &[u8], prefix: &[u8]) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

fn number(text: &mut &[u8]) -> usize {
    let (digits, rest) =
        text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    *text = rest;
    digits.iter().fold(0, |value, digit| {
        (value * 10 + usize::from(digit - b'0')).min(MAX_PRINTF_FIELD)
    })
}

/// A width or precision, from the format or, for `*`, from an argument.
fn field(text: &mut &[u8], args: &mut &[&[u8]]) -> Option<i64> {
    if !eat(text, b"*") {
        return Some(number(text) as i64);
    }
    let limit = MAX_PRINTF_FIELD as i64;
    Some(i64::from(little_endian(args.split_off_first()?) as i32).clamp(-limit, limit))
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .take(8)
        .rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

impl Conversion {
    /// Parses what follows a `%`, and gives the rest of the format.
    pub fn parse<'a>(mut text: &'a [u8], args: &mut &[&[u8]]) -> Option<(Self, &'a [u8])> {
        let mut this = Self::default();
        loop {
            match text.first()? {
                b'-' => this.left = true,
                b'+' => this.plus = true,
                b' ' => this.space = true,
                b'#' => this.alternate = true,
                b'0' => this.zero = true,
                _ => break,
            }
            text = &text[1..];
        }
        let width = field(&mut text, args)?;
        this.left |= width < 0;
        this.width = width.unsigned_abs() as usize;
        if eat(&mut text, b".") {
            this.precision = field(&mut text, args)?.try_into().ok();
        }
        if eat(&mut text, b"v") {
            this.lanes =
                Some(Some(number(&mut text)).filter(|lanes| matches!(lanes, 2 | 3 | 4 | 8 | 16))?);
        }
        let lengths = [
            ("hh", 1),
            ("hl", 4),
            ("h", 2),
            ("ll", 8),
            ("l", 8),
            ("z", 8),
            ("j", 8),
            ("t", 8),
        ];
        this.length = lengths
            .iter()
            .find(|(name, _)| eat(&mut text, name.as_bytes()))
            .map(|(_, size)| *size);
        this.letter = *text
            .split_off_first()
            .filter(|letter| b"diouxXfFeEgGaAcsp".contains(letter))?;
        Some((this, text))
    }

    pub fn is_string(&self) -> bool {
        self.letter == b's'
    }

    /// Writes one word as glibc does, through which AMD's runtime prints for HIP.
    pub fn write_word(&self, word: &[u8], out: &mut Vec<u8>) {
        match (self.letter, little_endian(word)) {
            (b'p', 0) => self.pad("", b"(nil)", false, out),
            _ => self.write(word, out),
        }
    }

    pub fn write(&self, arg: &[u8], out: &mut Vec<u8>) {
        let Some(lanes) = self.lanes else {
            return self.write_scalar(arg, out);
        };
        // Three elements take the room of four, and the compiler widens those of a `char2`.
        let size = arg.len() / lanes.next_power_of_two();
        for lane in 0..lanes {
            if lane != 0 {
                out.push(b',');
            }
            self.write_scalar(&arg[lane * size..][..size], out);
        }
    }

    fn write_scalar(&self, arg: &[u8], out: &mut Vec<u8>) {
        let bits = little_endian(arg);
        match self.letter {
            b'c' => self.pad("", &[bits as u8], false, out),
            b's' => {
                let length = arg.iter().take_while(|&&byte| byte != 0).count();
                self.pad(
                    "",
                    &arg[..length.min(self.precision.unwrap_or(length))],
                    false,
                    out,
                );
            }
            b'p' => self.pad("0x", format!("{bits:x}").as_bytes(), false, out),
            b'd' | b'i' | b'o' | b'u' | b'x' | b'X' => self.write_integer(bits, arg.len(), out),
            // The compiler stores a `float` as it is, without promoting it.
            _ => match arg.len() {
                2 => self.write_float(float::from_half(bits as u16), out),
                4 => self.write_float(f32::from_bits(bits as u32).into(), out),
                _ => self.write_float(f64::from_bits(bits), out),
            },
        }
    }

    fn write_integer(&self, bits: u64, stored: usize, out: &mut Vec<u8>) {
        let size = self
            .length
            .unwrap_or(if self.lanes.is_some() { stored } else { 4 });
        let unused = 64 - 8 * size.min(stored).clamp(1, 8);
        let (signed, unsigned) = ((bits << unused) as i64 >> unused, bits << unused >> unused);
        let marked = |mark| {
            if self.alternate && unsigned != 0 {
                mark
            } else {
                ""
            }
        };
        let (prefix, mut digits) = match self.letter {
            b'o' => ("", format!("{unsigned:o}")),
            b'u' => ("", unsigned.to_string()),
            b'x' => (marked("0x"), format!("{unsigned:x}")),
            b'X' => (marked("0X"), format!("{unsigned:X}")),
            _ => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
        };
        if unsigned == 0 {
            digits.clear();
        }
        let leading_zero = self.letter == b'o' && self.alternate;
        let zeros = self
            .precision
            .unwrap_or(1)
            .saturating_sub(digits.len())
            .max(leading_zero.into());
        digits.insert_str(0, &"0".repeat(zeros));
        self.pad(prefix, digits.as_bytes(), self.precision.is_none(), out);
    }

    fn write_float(&self, value: f64, out: &mut Vec<u8>) {
        let letter = self.letter.to_ascii_lowercase();
        let mut prefix = self.sign(value.is_sign_negative()).to_owned();
        if letter == b'a' && value.is_finite() {
            prefix.push_str("0x");
        }
        let mut digits = float::magnitude(value.abs(), letter, self.precision, self.alternate);
        if self.letter.is_ascii_uppercase() {
            prefix.make_ascii_uppercase();
            digits.make_ascii_uppercase();
        }
        self.pad(&prefix, digits.as_bytes(), value.is_finite(), out);
    }

    fn sign(&self, negative: bool) -> &'static str {
        match (negative, self.plus, self.space) {
            (true, _, _) => "-",
            (_, true, _) => "+",
            (_, _, true) => " ",
            _ => "",
        }
    }

    fn pad(&self, prefix: &str, body: &[u8], zeros_allowed: bool, out: &mut Vec<u8>) {
        let fill = self.width.saturating_sub(prefix.len() + body.len());
        let (before, zeros, after) = match (self.left, self.zero && zeros_allowed) {
            (true, _) => (0, 0, fill),
            (false, true) => (0, fill, 0),
            (false, false) => (fill, 0, 0),
        };
        out.resize(out.len() + before, b' ');
        out.extend_from_slice(prefix.as_bytes());
        out.resize(out.len() + zeros, b'0');
        out.extend_from_slice(body);
        out.resize(out.len() + after, b' ');
    }
}
