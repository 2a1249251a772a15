//! Bytes that are stored behind a magic number, a version and a checksum.
//!
//! | Bytes | Content |
//! |---|---|
//! | 8 | the magic number |
//! | 4 | the version, little-endian |
//! | 16 | XXH3-128 of the body, little-endian |
//! | rest | the body |

use twox_hash::XxHash3_128;

/// What is said of stored bytes that have changed.
pub const DAMAGED: &str = "it is truncated or corrupt";

/// The stored form of `body`.
pub fn seal(magic: &[u8], version: u32, body: &[u8]) -> Vec<u8> {
    let sum = XxHash3_128::oneshot(body).to_le_bytes();
    [magic, &version.to_le_bytes(), &sum, body].concat()
}

/// The body in what follows the magic number, or what is wrong with it.
pub fn unseal(rest: &[u8], known: u32) -> Result<&[u8], String> {
    let (version, rest) = rest.split_first_chunk().ok_or(DAMAGED)?;
    let version = u32::from_le_bytes(*version);
    if version != known {
        return Err(format!(
            "its format is version {version}, and this Ironwave reads version {known}"
        ));
    }
    let (sum, body) = rest.split_first_chunk().ok_or(DAMAGED)?;
    match u128::from_le_bytes(*sum) == XxHash3_128::oneshot(body) {
        true => Ok(body),
        false => Err(DAMAGED.into()),
    }
}
