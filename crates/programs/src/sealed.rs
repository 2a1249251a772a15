//! A value that is stored [sealed], in postcard's wire format.

use ironwave_amdgpu::sealed;
use ironwave_core::{Error, Result};

/// `value` behind `magic`, `version` and a checksum.
pub fn seal(magic: &[u8], version: u32, value: &impl serde::Serialize) -> Result<Vec<u8>> {
    let body = postcard::to_allocvec(value).map_err(|it| Error::Binary(it.to_string()))?;
    Ok(sealed::seal(magic, version, &body))
}

/// Reads what follows the magic number in the output of [`seal`].
pub fn unseal<T: serde::de::DeserializeOwned>(rest: &[u8], known: u32) -> Result<T> {
    let body = sealed::unseal(rest, known).map_err(Error::Binary)?;
    postcard::from_bytes(body).map_err(|_| Error::Binary(sealed::DAMAGED.into()))
}
