//! Mutators. Each keeps most of an input sound, so that it gets past the first check.

pub mod code;
pub mod elf;
mod metadata;

use crate::Random;
use crate::random::Edges;

/// What text is seldom tested with.
const ODD: &[&str] = &[
    "\u{feff}", "é", "\u{202e}", "😀", "\u{301}", "\0", "\r", "\n", "\t", " ", "\\", "\"", "'",
    "*", "%", "@", "-", "=", "\\u001b", "\\n", "\\t",
];

/// Sets a little-endian number in `bytes`, at a multiple of its size.
pub fn number(random: &mut Random, bytes: &mut [u8]) {
    let size = random.pick(&[1, 1, 2, 4, 4, 8]);
    let at = random.below(bytes.len() / size) * size;
    if let Some(field) = bytes.get_mut(at..at + size) {
        let mut old = [0; 8];
        old[..size].copy_from_slice(field);
        field.copy_from_slice(&random.edge(u64::from_le_bytes(old)).to_le_bytes()[..size]);
    }
}

/// For a binary format whose fields are not known here. It favours the header.
pub fn binary(random: &mut Random, input: &mut Vec<u8>, other: &[u8]) {
    let at = random.below(input.len());
    let end = input.len().min(at + 1 + random.below(16));
    match random.below(10) {
        0 => drop(input.drain(at..end)),
        1 => {
            let piece = other.iter().skip(random.below(other.len()));
            input.splice(at..at, piece.take(1 + random.below(32)).copied());
        }
        2 if random.below(4) == 0 => input.truncate(at),
        2..6 => {
            let header = input.len().min(160);
            number(random, &mut input[..header]);
        }
        _ => number(random, input),
    }
}

/// Runs of digits, runs of letters, and single other bytes.
fn tokens(text: &[u8]) -> Vec<&[u8]> {
    let joins = |a: &u8, b: &u8| {
        (a.is_ascii_digit() && b.is_ascii_digit())
            || (a.is_ascii_alphabetic() && b.is_ascii_alphabetic())
            || (0x80..0xc0).contains(b)
    };
    text.chunk_by(joins).collect()
}

/// For text: changes numbers, and moves, repeats and inserts tokens.
pub fn text(random: &mut Random, input: &mut Vec<u8>, other: &[u8]) {
    let (mut own, other) = (tokens(input), tokens(other));
    let at = random.below(own.len());
    let end = own.len().min(at + 1 + random.below(6));
    let from = random.below(other.len());
    let borrowed = other.iter().skip(from).take(1 + random.below(8)).copied();
    let number = match random.edge(1) {
        n if random.below(8) == 0 => (n as i64).to_string(),
        n => n.to_string(),
    };
    match random.below(9) {
        0 => drop(own.drain(at..end)),
        1 => drop(own.splice(at..end, borrowed)),
        2 => drop(own.splice(at..at, borrowed)),
        3 => {
            let repeated = own[at..end].repeat(random.pick(&[1, 1, 2, 5, 200]));
            own.splice(at..at, repeated);
        }
        4 | 5 => own.insert(at, random.pick(ODD).as_bytes()),
        6 if random.below(4) == 0 => own.insert(at, b"\xe9"),
        _ => match own[at..].iter_mut().find(|it| it[0].is_ascii_digit()) {
            Some(token) => *token = number.as_bytes(),
            None => own.truncate(at),
        },
    }
    *input = own.concat();
    input.truncate(16 << 10);
}

/// For text that is followed by binary data.
pub fn mixed(random: &mut Random, input: &mut Vec<u8>, other: &[u8]) {
    random.pick(&[text, text, binary])(random, input, other);
}
