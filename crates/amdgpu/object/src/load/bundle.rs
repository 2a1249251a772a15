//! Clang's offload bundles, plain and compressed, which hold a code object for each target.

use std::borrow::Cow;

use ruzstd::decoding::errors::FrameDecoderError;
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::{LoadError, corrupt, slice, within};
use crate::Target;
use crate::limits::{FREE_EXPANSION_BYTES, MAX_BUNDLE_BYTES, MAX_BUNDLE_ENTRIES, MAX_EXPANSION};

const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";

pub(super) fn is_bundle(bytes: &[u8]) -> bool {
    bytes.starts_with(PLAIN) || bytes.starts_with(COMPRESSED)
}

/// The entry that suits `device` best, and the targets of all entries.
pub(super) fn select<'a>(
    bytes: &'a [u8],
    device: &Target,
) -> Result<(Cow<'a, [u8]>, Vec<Target>), LoadError> {
    let plain = expand(bytes)?;
    let entries = entries(&plain)?;
    let fit = |entry: &Entry| device.fit(entry.target.as_ref().ok()?);
    let best = entries.iter().rev().max_by_key(|entry| fit(entry));
    let Some(&Entry { offset, size, .. }) = best.filter(|entry| fit(entry).is_some()) else {
        let name = |entry: Entry| entry.target.map_or_else(|id| id, |it| it.to_string());
        return Err(LoadError::NoCodeForTarget {
            device: device.clone(),
            found: entries.into_iter().map(name).collect(),
        });
    };
    let code = match plain {
        Cow::Borrowed(plain) => slice(plain, offset, size).map(Cow::Borrowed),
        Cow::Owned(plain) => slice(&plain, offset, size).map(|code| code.to_vec().into()),
    };
    let truncated = || {
        corrupt(format!(
            "the bundle is truncated within its code for {device}"
        ))
    };
    Ok((code.ok_or_else(truncated)?, known(entries)))
}

/// The targets that a bundle has code for.
pub(super) fn targets(bytes: &[u8]) -> Result<Vec<Target>, LoadError> {
    Ok(known(entries(&expand(bytes)?)?))
}

fn expand(bytes: &[u8]) -> Result<Cow<'_, [u8]>, LoadError> {
    if !bytes.starts_with(COMPRESSED) {
        return Ok(bytes.into());
    }
    let plain = decompress(bytes)?;
    match plain.starts_with(PLAIN) {
        true => Ok(plain.into()),
        false => Err(corrupt("the compressed data is not an offload bundle")),
    }
}

/// Where a bundle has the code for one device.
struct Entry {
    /// Its target, or the name of what is no AMD GPU.
    target: Result<Target, String>,
    offset: u64,
    size: u64,
}

fn known(entries: Vec<Entry>) -> Vec<Target> {
    entries.into_iter().flat_map(|it| it.target).collect()
}

/// What is left of a bundle's header.
struct Header<'a>(&'a [u8]);

impl<'a> Header<'a> {
    fn bytes(&mut self, count: u64) -> Result<&'a [u8], LoadError> {
        let taken =
            slice(self.0, 0, count).ok_or_else(|| corrupt("the bundle's header is truncated"))?;
        self.0 = &self.0[taken.len()..];
        Ok(taken)
    }

    fn integer(&mut self, size: u64) -> Result<u64, LoadError> {
        self.bytes(size).map(little_endian)
    }
}

pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    (bytes.iter()).rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

fn entries(bytes: &[u8]) -> Result<Vec<Entry>, LoadError> {
    let mut header = Header(&bytes[PLAIN.len()..]);
    let count = within(
        "the number of bundle entries",
        header.integer(8)?,
        MAX_BUNDLE_ENTRIES,
    )?;
    let mut entries = Vec::new();
    for _ in 0..count {
        let (offset, size, id_size) = (header.integer(8)?, header.integer(8)?, header.integer(8)?);
        let id = String::from_utf8_lossy(header.bytes(id_size)?);
        // An id is the offload kind, a triple and a target id, joined by dashes.
        let (kind, triple) = id.split_once('-').unwrap_or(("", &id));
        if kind != "host" {
            let shown = |_| {
                triple
                    .chars()
                    .take(80)
                    .flat_map(char::escape_debug)
                    .collect()
            };
            let target = triple.parse().map_err(shown);
            entries.push(Entry {
                target,
                offset,
                size,
            });
        }
    }
    Ok(entries)
}

fn decompress(bytes: &[u8]) -> Result<Vec<u8>, LoadError> {
    let mut header = Header(&bytes[COMPRESSED.len()..]);
    let (version, method) = (header.integer(2)?, header.integer(2)?);
    let (total, size) = match version {
        1 => (bytes.len() as u64, header.integer(4)?),
        2 => (header.integer(4)?, header.integer(4)?),
        3 => (header.integer(8)?, header.integer(8)?),
        _ => {
            let what = format!("version {version} of the compressed bundle format");
            return Err(LoadError::Unsupported { what });
        }
    };
    let _hash = header.integer(8)?;
    let start = (bytes.len() - header.0.len()) as u64;
    let data = total
        .checked_sub(start)
        .and_then(|size| slice(bytes, start, size))
        .ok_or_else(|| corrupt("the compressed bundle is truncated"))?;
    let size = within("the bundle's uncompressed size", size, most_expanded(data))?;
    let too_many = usize::try_from(size + 1).unwrap_or(usize::MAX);
    // The output grows with what really decompresses, never from the size in the header.
    let plain = match method {
        0 => miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(data, too_many)
            .map_err(|error| error.to_string()),
        1 => unzstd(data, too_many).map_err(|error| error.to_string()),
        _ => {
            return Err(LoadError::Unsupported {
                what: format!("compression method {method}"),
            });
        }
    }
    .map_err(|reason| corrupt(format!("the bundle does not decompress: {reason}")))?;
    if plain.len() as u64 != size {
        return Err(corrupt(format!(
            "the bundle does not decompress to its stated {size} bytes"
        )));
    }
    Ok(plain)
}

/// The most bytes that compressed `data` may stand for.
pub(super) fn most_expanded(data: &[u8]) -> u64 {
    MAX_BUNDLE_BYTES.min(FREE_EXPANSION_BYTES + MAX_EXPANSION.saturating_mul(data.len() as u64))
}

/// Stops once it has `too_many` bytes. A streaming decoder would first fill the frame's window,
/// which can be far larger.
pub(super) fn unzstd(mut data: &[u8], too_many: usize) -> Result<Vec<u8>, FrameDecoderError> {
    let mut decoder = FrameDecoder::new();
    decoder.set_max_window_size(MAX_BUNDLE_BYTES);
    decoder.init(&mut data)?;
    let is_whole = decoder.decode_blocks(data, BlockDecodingStrategy::UptoBytes(too_many))?;
    Ok(decoder.collect().filter(|_| is_whole).unwrap_or_default())
}
