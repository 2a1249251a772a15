//! A value that is stored behind a magic number, a version and a checksum.
//!
//! | Bytes | Content |
//! |---|---|
//! | 8 | the magic number |
//! | 4 | the version, little-endian |
//! | 16 | XXH3-128 of the rest, little-endian |
//! | rest | the value in postcard's wire format |

use ironwave_core::{Error, Result};
use twox_hash::XxHash3_128;

/// `value` behind `magic`, `version` and a checksum.
pub fn seal(magic: &[u8], version: u32, value: &impl serde::Serialize) -> Result<Vec<u8>> {
    let body = postcard::to_allocvec(value).map_err(|it| Error::Binary(it.to_string()))?;
    let sum = XxHash3_128::oneshot(&body).to_le_bytes();
    Ok([magic, &version.to_le_bytes(), &sum, &body].concat())
}

/// Reads what follows the magic number in the output of [`seal`].
pub fn unseal<T: serde::de::DeserializeOwned>(rest: &[u8], known: u32) -> Result<T> {
    let damaged = || Error::Binary("it is truncated or corrupt".into());
    let (version, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
    let version = u32::from_le_bytes(*version);
    if version != known {
        return Err(Error::Binary(format!(
            "its format is version {version}, and this Ironwave reads version {known}"
        )));
    }
    let (sum, body) = rest.split_first_chunk().ok_or_else(damaged)?;
    if u128::from_le_bytes(*sum) != XxHash3_128::oneshot(body) {
        return Err(damaged());
    }
    postcard::from_bytes(body).map_err(|_| damaged())
}
