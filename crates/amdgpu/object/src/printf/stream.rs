//! HIP's `printf`: a format and its arguments as a stream of 8-byte words.
//!
//! Each argument is one word, and a `float` has become a `double`. The text of a `%s`, like the
//! format, is in the stream, with its NUL and padded to whole words.

use std::collections::BTreeMap;

use super::conversion::Conversion;

const WORD: usize = 8;
/// In the first word of a buffered record: the format is given by its hash.
const HASHED: u32 = 2;

fn take_string<'a>(stream: &mut &'a [u8]) -> &'a [u8] {
    let length = stream.iter().take_while(|&&byte| byte != 0).count();
    let (text, padded) = (&stream[..length], (length + 1).next_multiple_of(WORD));
    *stream = stream.get(padded..).unwrap_or_default();
    text
}

/// Appends the text of a message of HIP's `printf`, the format and then its arguments, to `out`.
///
/// A conversion that is malformed or has no argument is printed as it stands.
pub fn render_message(mut message: &[u8], out: &mut Vec<u8>) {
    render(take_string(&mut message), message, out);
}

/// Renders the first of the records that `-mprintf-kind=buffered` writes, and gives its size.
pub(super) fn render_record(
    records: &[u8],
    formats: &BTreeMap<u64, Vec<u8>>,
    out: &mut Vec<u8>,
) -> Option<usize> {
    let control = u32::from_le_bytes(*records.first_chunk()?);
    let size = control as usize >> 2;
    let body = records.get(4..size)?;
    if control & HASHED == 0 {
        render_message(body, out);
    } else {
        let (hash, args) = body.split_first_chunk()?;
        render(formats.get(&u64::from_le_bytes(*hash))?, args, out);
    }
    Some(size)
}

fn render(mut format: &[u8], mut stream: &[u8], out: &mut Vec<u8>) {
    while let Some(percent) = format.iter().position(|&byte| byte == b'%') {
        out.extend_from_slice(&format[..percent]);
        format = &format[percent + 1..];
        match format.strip_prefix(b"%") {
            None if let Some(rest) = convert(format, &mut stream, out) => format = rest,
            escaped => {
                out.push(b'%');
                format = escaped.unwrap_or(format);
            }
        }
    }
    out.extend_from_slice(format);
}

/// Writes the conversion that starts `format`, and gives the rest of that.
fn convert<'a>(format: &'a [u8], stream: &mut &[u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    // The width and the precision can each be an argument.
    let words: Vec<&[u8]> = stream.chunks_exact(WORD).take(3).collect();
    let mut unused = &words[..];
    let (conversion, rest) = Conversion::parse(format, &mut unused)?;
    let word = unused.first()?;
    *stream = &stream[(words.len() - unused.len()) * WORD..];
    if conversion.is_string() {
        conversion.write(take_string(stream), out);
    } else {
        conversion.write_word(word, out);
        *stream = &stream[WORD..];
    }
    Some(rest)
}

#[cfg(test)]
mod tests {
    #[test]
    fn null_pointers_and_missing_arguments() {
        let mut out = Vec::new();
        let message = [*b"%6p|%s|%", *b"d|%\0\0\0\0\0", [0; 8], [0; 8]];
        super::render_message(message.as_flattened(), &mut out);
        assert_eq!(out, b" (nil)||%d|%");
    }
}
