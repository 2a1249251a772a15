//! The mappings of this process, as Linux lists them.

use std::io;
use std::ops::Range;

/// A run of addresses with one protection and one source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mapping {
    /// Its addresses.
    pub bytes: Range<u64>,
    /// Whether it is readable, writable and not executable.
    pub is_plain: bool,
    /// Whether another process can have the same memory.
    pub is_shared: bool,
    /// The bytes of its file's absolute path, with links followed.
    pub file: Option<Vec<u8>>,
}

/// All mappings, in the order of their addresses.
///
/// # Errors
/// The system's, as when no file descriptor is left; or `InvalidData` for a line of another form.
pub fn mappings() -> io::Result<Vec<Mapping>> {
    // The process's own list is empty once its main thread has ended.
    let text = std::fs::read("/proc/thread-self/maps")?;
    let lines = text.split(|byte| *byte == b'\n');
    let all: Option<_> = lines.filter(|line| !line.is_empty()).map(parse).collect();
    all.ok_or_else(|| io::ErrorKind::InvalidData.into())
}

fn parse(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn(6, |byte| *byte == b' ');
    let (start, end) = str::from_utf8(fields.next()?).ok()?.split_once('-')?;
    let number = |text| u64::from_str_radix(text, 16).ok();
    let rights = fields.next()?;
    let name = fields.nth(3).unwrap_or_default().trim_ascii_start();
    Some(Mapping {
        bytes: number(start)?..number(end)?,
        is_plain: rights.starts_with(b"rw-"),
        is_shared: rights.ends_with(b"s"),
        file: (name.starts_with(b"/")).then(|| name.into()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_keeps_its_spaces_and_its_bytes() {
        let file = parse(b"1000-3000 r-xs 00000000 fe:00 77      /my pr\xe9fix/a  b.so").unwrap();
        assert_eq!(file.bytes, 0x1000..0x3000);
        assert!(file.is_shared && !file.is_plain);
        assert_eq!(file.file.unwrap(), b"/my pr\xe9fix/a  b.so");

        let named = parse(b"1000-2000 rw-p 00000000 00:00 0      [anon:a/b]").unwrap();
        assert!(named.is_plain && !named.is_shared && named.file.is_none());
        assert_eq!(parse(b"1000 rw-p"), None);
    }
}
