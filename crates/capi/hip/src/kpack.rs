//! Fat binaries whose code is in a kpack archive beside their library, as from ROCm 7.14.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};

use ironwave::Source;
use ironwave_amdgpu::kpack::{Archives, Reference};
use ironwave_amdgpu::{LoadError, Target};
use ironwave_api_hip::{ErrorCode, Result};

use crate::param::In;
use crate::process::{lock, process};

/// The magic number of such a wrapper. After it come a version, the address of a [`Reference`], and
/// the fat binary's number in its library.
pub(crate) const WRAPPER: &[u8] = b"HIPK";

/// The code object for the current device.
pub(crate) fn read(wrapper: In<u8>) -> Result<Source> {
    static ARCHIVES: LazyLock<Mutex<Archives>> = LazyLock::new(Mutex::default);
    let index: u64 = wrapper.at(16).cast().get()?;
    let (reference, library) = reference(wrapper)?;
    let hip = &process()?.hip;
    let name = hip.get_device_properties(hip.get_device())?.gcn_arch_name;
    let foreign =
        |_| ErrorCode::NoBinaryForGpu.because("a kpack archive has code for AMD GPUs only");
    let device: Target = name.parse().map_err(foreign)?;
    let code = lock(&ARCHIVES).code_object(&reference, &library, index, &device);
    Ok(Source::binary(code.map_err(invalid)?))
}

/// The targets that a wrapper's library has archives for.
pub(crate) fn targets(wrapper: In<u8>) -> Result<Vec<Target>> {
    let (reference, library) = reference(wrapper)?;
    Ok(reference.targets(&library))
}

fn invalid(error: LoadError) -> ironwave_api_hip::Error {
    ErrorCode::InvalidImage.because(error.to_string())
}

/// A wrapper's reference, and the library that it is in.
fn reference(wrapper: In<u8>) -> Result<(Reference, PathBuf)> {
    let reference: In<u8> = wrapper.at(8).cast().get()?;
    let unmapped = || ErrorCode::InvalidImage.because("the kpack reference is in no library");
    let (library, len) = mapped_file(reference.address().0).ok_or_else(unmapped)?;
    let reference = Reference::parse(reference.bytes(len.min(Reference::MAX_BYTES))?);
    Ok((reference.map_err(invalid)?, library))
}

/// The file that is mapped at `address`, and how many of its bytes follow there. Unlike `dladdr`,
/// this gives a path that is absolute and has its links followed.
fn mapped_file(address: u64) -> Option<(PathBuf, usize)> {
    let mut all = ironwave_process::maps::mappings().ok()?.into_iter();
    let mapping = all.find(|it| it.bytes.contains(&address))?;
    let len = (mapping.bytes.end - address) as usize;
    Some((OsStr::from_bytes(&mapping.file?).into(), len))
}
