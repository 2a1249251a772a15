//! The format of [`Program::binary`](ironwave_core::Program::binary) on this backend.
//!
//! A driver's own binary loses the kernels' parameters, and a damaged one can crash the driver.
//! So it is stored with the parameters, as a [`sealed`] [`Container`].

use ironwave_core::{DeviceInfo, Error, Result};
use ironwave_programs::sealed;
use serde::{Deserialize, Serialize};

use super::signature::Signature;

const MAGIC: &[u8] = b"IWOPENCL";
const VERSION: u32 = 1;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Container {
    pub executables: Vec<Executable>,
    pub signatures: Vec<Signature>,
    pub partial_groups: bool,
}

/// The driver's binary for one kind of device.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Executable {
    platform: String,
    device: String,
    bytes: Vec<u8>,
}

impl Executable {
    pub fn new(device: &DeviceInfo, bytes: Vec<u8>) -> Self {
        Self {
            platform: device.platform.clone(),
            device: device.name.clone(),
            bytes,
        }
    }
}

/// `value` behind `magic`, the version and a checksum.
pub(super) fn seal(magic: &[u8], value: &impl Serialize) -> Result<Vec<u8>> {
    sealed::seal(magic, VERSION, value)
}

/// Reads what follows the magic in the output of [`seal`].
pub(super) fn unseal<T: serde::de::DeserializeOwned>(rest: &[u8]) -> Result<T> {
    sealed::unseal(rest, VERSION)
}

impl Container {
    pub fn encode(&self) -> Result<Vec<u8>> {
        seal(MAGIC, self)
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let Some(rest) = bytes.strip_prefix(MAGIC) else {
            let reason = "it is neither the output of `Program::binary` on the OpenCL backend nor \
                          an AMD code object";
            return Err(Error::Binary(reason.into()));
        };
        unseal(rest)
    }

    /// The driver's binary for `device`.
    pub fn find(&self, device: &DeviceInfo) -> Result<&[u8]> {
        let fits = |it: &&Executable| it.platform == device.platform && it.device == device.name;
        let found = self.executables.iter().find(fits).ok_or_else(|| {
            let name = |it: &Executable| format!("`{}` of {}", it.device, it.platform);
            let names: Vec<String> = self.executables.iter().map(name).collect();
            Error::Binary(format!(
                "it was built for {}, not for `{}` of {}",
                names.join(" and "),
                device.name,
                device.platform
            ))
        })?;
        Ok(&found.bytes)
    }
}

#[cfg(test)]
mod tests {
    use twox_hash::XxHash3_128;

    use super::*;

    /// The body of a version 1 file: one executable, and `k` with a parameter of each kind.
    const BODY: &[u8] = b"\x01\x01P\x01D\x02\xab\xcd\x01\x01k\x04\
        \x01a\x04int*\x00\x01\x01\x01\x01b\x05long*\x01\x00\x00\
        \x01c\x01T\x02\x01\x18\x00\x00\x01d\x07queue_t\x03\x00\x00\x00\x01";

    fn file() -> Vec<u8> {
        let sum = XxHash3_128::oneshot(BODY).to_le_bytes();
        [b"IWOPENCL\x01\0\0\0", &sum[..], BODY].concat()
    }

    fn device(name: &str) -> DeviceInfo {
        let mut info = DeviceInfo::default();
        (info.platform, info.name) = ("P".into(), name.into());
        info
    }

    #[test]
    fn version_1_stays_readable() {
        use ironwave_core::ParamKind::{Local, Memory, Queue, Value};
        let container = Container::decode(&file()).unwrap();
        assert_eq!(container.find(&device("D")).unwrap(), [0xab, 0xcd]);
        let params = container.signatures[0].params();
        let kinds: Vec<_> = params.iter().map(|param| param.kind).collect();
        let (memory, value) = (Memory { read_only: true }, Value { size: Some(24) });
        assert_eq!(kinds, [memory, Local { align: 8 }, value, Queue]);
        assert!(container.partial_groups);
        assert_eq!(container.encode().unwrap(), file());
    }

    #[test]
    fn every_truncation_and_changed_byte_is_an_error() {
        for at in 0..file().len() {
            assert!(Container::decode(&file()[..at]).is_err());
            let mut changed = file();
            changed[at] ^= 0x10;
            assert!(Container::decode(&changed).is_err());
        }
    }

    #[test]
    fn another_device_is_named() {
        let container = Container::decode(&file()).unwrap();
        let error = container.find(&device("E")).unwrap_err().to_string();
        assert!(error.contains("`D` of P, not for `E` of P"), "{error}");
    }
}
