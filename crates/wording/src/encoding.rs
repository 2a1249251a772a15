//! Text as editors and shells save it.

const MARK: &[u8] = "\u{feff}".as_bytes();

/// What stands for UTF-16 that was passed as a C string, which would compile as an empty program.
const CUT: &str =
    "#error \"the source is UTF-16, and ends at its first NUL byte: save it as UTF-8\"\n";

/// Whether `text` begins with a byte-order mark of UTF-16.
pub fn is_utf16(text: &[u8]) -> bool {
    matches!(text, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}

/// `text` in an encoding that extends ASCII, with no byte-order mark and no NUL at its end.
///
/// UTF-16 becomes UTF-8, and other bytes stay. A mark is dropped at the start of every line, which
/// is where joining files leaves one. A carriage return that ends a line alone becomes a line feed.
pub fn decode(text: &[u8]) -> Vec<u8> {
    let from_utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = text.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    let converted = match text {
        [0xff, 0xfe, ..] => Some(from_utf16(u16::from_le_bytes)),
        [0xfe, 0xff, ..] => Some(from_utf16(u16::from_be_bytes)),
        _ => None,
    };
    let mut text = converted.map_or_else(|| text.to_vec(), String::into_bytes);
    for at in 0..text.len() {
        if text[at] == b'\r' && text.get(at + 1) != Some(&b'\n') {
            text[at] = b'\n';
        }
    }
    let mut plain = Vec::with_capacity(text.len());
    for mut line in text.split_inclusive(|&byte| byte == b'\n') {
        while let Some(rest) = line.strip_prefix(MARK) {
            line = rest;
        }
        plain.extend_from_slice(line);
    }
    while plain.pop_if(|byte| *byte == 0).is_some() {}
    plain
}

/// [`decode`] for a kernel's source. UTF-16 with no whole character becomes an `#error`.
pub fn decode_source(text: &[u8]) -> Vec<u8> {
    match is_utf16(text) && text.len() < 4 {
        true => CUT.into(),
        false => decode(text),
    }
}

/// `text` as UTF-8 with each byte where it was, so that a compiler's columns still hold.
pub fn same_columns(text: &[u8]) -> String {
    let mut out = String::with_capacity(text.len());
    for chunk in text.utf8_chunks() {
        out += chunk.valid();
        out.extend(chunk.invalid().iter().map(|_| '?'));
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_and_terminators_go_and_the_rest_stays() {
        let saved = "\u{feff}é\r\n\u{feff}\"\u{feff}😀\"\0";
        let little = Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes));
        let big = Vec::from_iter(saved.encode_utf16().flat_map(u16::to_be_bytes));
        let counted_terminator = [&little[..], &[0]].concat();
        for text in [saved.as_bytes(), &little, &big, &counted_terminator] {
            assert_eq!(decode_source(text), "é\r\n\"\u{feff}😀\"".as_bytes());
        }
        assert_eq!(decode_source(b"// caf\xe9\n"), b"// caf\xe9\n");
        assert_eq!(decode_source(b"a\rb\r\nc\r"), b"a\nb\r\nc\n");
        assert_eq!(same_columns(b"\xe9\xe9 \xc3\xa9"), "?? é");
    }

    #[test]
    fn utf16_in_a_c_string_is_an_error() {
        for cut in [&b"\xff\xfek"[..], b"\xfe\xff"] {
            assert!(decode_source(cut).starts_with(b"#error"));
        }
    }
}
