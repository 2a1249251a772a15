//! Text as editors and shells save it.

use std::borrow::Cow;

/// What stands for UTF-16 that was passed as a C string, which would compile as an empty program.
const CUT: &str =
    "#error \"the source is UTF-16, and ends at its first NUL byte: save it as UTF-8\"\n";

/// UTF-8, or UTF-16 with a byte-order mark. Bytes that are neither become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// A kernel's source. It ends at a NUL, since programs count the terminator of a C string, and it
/// loses the marks that joining files leaves.
pub fn decode_source(bytes: &[u8]) -> String {
    if let [0xff, 0xfe, _] | [0xfe, 0xff] = bytes {
        return CUT.into();
    }
    let text = decode(bytes);
    let text = text.split('\0').next().unwrap_or_default();
    text.replace("\n\u{feff}", "\n")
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
            assert_eq!(decode_source(text), "é\r\n\"\u{feff}😀\"");
        }
        assert_eq!(decode_source(b"// caf\xe9\n"), "// caf\u{fffd}\n");
    }

    #[test]
    fn utf16_in_a_c_string_is_an_error() {
        for cut in [&b"\xff\xfek"[..], b"\xfe\xff"] {
            assert!(decode_source(cut).starts_with("#error"));
        }
    }
}
