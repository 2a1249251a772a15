//! Finding the end of a program image, which C passes with no length.

use ironwave::Source;
use ironwave_api_hip::{ErrorCode, Result};

use crate::param::In;

/// The magic number of the wrapper that the compiler puts around a fat binary.
const WRAPPER: &[u8] = b"FPIH";
const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
const ELF: &[u8] = b"\x7fELF";
/// No real image comes near these. They stop a corrupt header from leading far afield.
const MOST_BYTES: u64 = 1 << 34;
const MOST_ENTRIES: u64 = 4096;
const CORRUPT: &str = "the image's header is corrupt";

#[derive(Clone, Copy)]
struct Image(In<u8>);

impl Image {
    /// Reads no further than the first byte that differs.
    fn starts_with(self, magic: &[u8]) -> bool {
        let mut bytes = magic.iter().enumerate();
        bytes.all(|(at, byte)| self.0.at(at).get() == Ok(*byte))
    }

    /// Bytes that the header points to, which may lead anywhere.
    fn bytes<'call>(self, at: u64, len: u64) -> Result<&'call [u8]> {
        let start = self.0.at(plausible(at, MOST_BYTES)? as usize);
        let len = plausible(len, MOST_BYTES)? as usize;
        ErrorCode::InvalidImage.unless(start.is_mapped(len), CORRUPT)?;
        start.bytes(len)
    }

    fn number(self, at: u64, size: u64) -> Result<u64> {
        let bytes = self.bytes(at, size)?;
        Ok(bytes
            .iter()
            .rfold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    fn bundle_len(self) -> Result<u64> {
        let mut at = BUNDLE.len() as u64 + 8;
        let mut end = at;
        for _ in 0..plausible(self.number(at - 8, 8)?, MOST_ENTRIES)? {
            end = end.max(self.number(at, 8)?.saturating_add(self.number(at + 8, 8)?));
            at += 24 + plausible(self.number(at + 16, 8)?, MOST_ENTRIES)?;
        }
        Ok(end.max(at))
    }

    fn compressed_len(self) -> Result<u64> {
        match self.number(4, 2)? {
            2 => self.number(8, 4),
            3 => self.number(8, 8),
            _ => {
                Err(ErrorCode::InvalidImage.because("this kind of compressed bundle has no length"))
            }
        }
    }

    fn elf_len(self) -> Result<u64> {
        const NO_BITS: u64 = 8;
        let is_amd = self.number(4, 1)? == 2 && self.number(18, 2)? == 224;
        ErrorCode::InvalidImage.unless(is_amd, "the ELF file is not for an AMD GPU")?;
        let (table, count) = (
            plausible(self.number(40, 8)?, MOST_BYTES)?,
            self.number(60, 2)?,
        );
        let mut end = table + count * 64;
        for section in (0..count).map(|index| table + index * 64) {
            if self.number(section + 4, 4)? != NO_BITS {
                let (start, size) = (self.number(section + 24, 8)?, self.number(section + 32, 8)?);
                end = end.max(start.saturating_add(size));
            }
        }
        Ok(end)
    }
}

fn plausible(number: u64, most: u64) -> Result<u64> {
    ErrorCode::InvalidImage.unless(number <= most, CORRUPT)?;
    Ok(number)
}

/// A copy of the code object, offload bundle or fat binary at `start`.
pub(crate) fn read(start: In<u8>) -> Result<Source> {
    match is_kpack(start) {
        true => crate::kpack::read(start),
        false => Ok(Source::binary(bytes(start)?)),
    }
}

pub(crate) fn is_kpack(start: In<u8>) -> bool {
    Image(start).starts_with(crate::kpack::WRAPPER)
}

/// The same in place, unless it is in a kpack archive.
pub(crate) fn bytes<'call>(start: In<u8>) -> Result<&'call [u8]> {
    let mut image = Image(start);
    if image.starts_with(WRAPPER) {
        image = Image(start.at(8).cast().get()?);
    }
    let len = if image.starts_with(BUNDLE) {
        image.bundle_len()?
    } else if image.starts_with(COMPRESSED) {
        image.compressed_len()?
    } else if image.starts_with(ELF) {
        image.elf_len()?
    } else {
        let cause = "the image is neither a code object nor an offload bundle";
        return Err(ErrorCode::InvalidImage.because(cause));
    };
    image.bytes(0, len)
}
