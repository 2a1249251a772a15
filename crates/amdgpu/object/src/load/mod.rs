//! Reads a file into a [`CodeObject`], trusting nothing in it.

mod bundle;
mod elf;
mod host;
mod image;
pub mod kpack;
mod metadata;
mod msgpack;

use std::borrow::Cow;

pub(crate) use host::targets_of_program;
pub(crate) use image::Image;

use crate::{CodeObject, Target};

/// Why a file cannot be loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// It is some other kind of file.
    #[error("not an AMD GPU code object or offload bundle: {found}")]
    NotACodeObject {
        /// What it seems to be.
        found: String,
    },
    /// It has not been linked.
    #[error(
        "the code object is relocatable, not linked: compile without -c and -fgpu-rdc, or link it with `ld.lld -shared`"
    )]
    Relocatable,
    /// Its version is not 3 to 6.
    #[error(
        "code object version {version} is not supported, only 3 to 6: compile it again with -mcode-object-version=5"
    )]
    UnsupportedVersion {
        /// The file's version.
        version: u32,
    },
    /// None of its code runs on the device.
    #[error("no code for {device}: the file has {}; compile with --offload-arch={device} (HIP) or -mcpu={device} (OpenCL C)", list(.found))]
    NoCodeForTarget {
        /// The device's target.
        device: Target,
        /// The targets that the file has code for.
        found: Vec<String>,
    },
    /// It refers to a symbol that it does not define.
    #[error("the code object uses `{name}` but does not define it")]
    UndefinedSymbol {
        /// The symbol.
        name: String,
    },
    /// It is damaged or cut short.
    #[error("corrupt code object: {reason}")]
    Corrupt {
        /// What is wrong.
        reason: String,
    },
    /// It is well formed, but uses something that this crate does not know.
    #[error("the code object uses {what}, which is not supported")]
    Unsupported {
        /// What it uses.
        what: String,
    },
    /// The archive that should hold it cannot be found or read.
    #[error("{reason}")]
    Archive {
        /// Which archive, and what is wrong.
        reason: String,
    },
    /// It exceeds one of the [`crate::limits`].
    #[error("the code object is corrupt or too large: {what} is {size}, and the limit is {limit}")]
    TooLarge {
        /// What is too large.
        what: &'static str,
        /// Its size.
        size: u64,
        /// The limit.
        limit: u64,
    },
}

fn list(targets: &[String]) -> String {
    match targets {
        [] => "no device code".into(),
        _ => format!("code for {}", targets.join(", ")),
    }
}

fn corrupt(reason: impl ToString) -> LoadError {
    LoadError::Corrupt {
        reason: reason.to_string(),
    }
}

fn within(what: &'static str, size: u64, limit: u64) -> Result<u64, LoadError> {
    match size <= limit {
        true => Ok(size),
        false => Err(LoadError::TooLarge { what, size, limit }),
    }
}

/// The `size` bytes at `offset`, if they are all there.
fn slice(bytes: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    bytes
        .get(usize::try_from(offset).ok()?..)?
        .get(..usize::try_from(size).ok()?)
}

pub(crate) fn recognises(bytes: &[u8]) -> bool {
    bundle::is_bundle(bytes) || elf::is_amdgpu(bytes)
}

/// A bundle's entry for `device` and the targets of all its entries, or any other file as it is.
pub(crate) fn unbundle<'a>(
    bytes: &'a [u8],
    device: &Target,
) -> Result<(Cow<'a, [u8]>, Vec<Target>), LoadError> {
    match bundle::is_bundle(bytes) {
        true => bundle::select(bytes, device),
        false => Ok((Cow::Borrowed(bytes), Vec::new())),
    }
}

pub(crate) fn targets(bytes: &[u8]) -> Result<Vec<Target>, LoadError> {
    match bundle::is_bundle(bytes) {
        true => bundle::targets(bytes),
        false => Ok(vec![elf::read(bytes)?.target]),
    }
}

pub(crate) fn load(bytes: &[u8], device: &Target) -> Result<CodeObject, LoadError> {
    let (code, bundled) = unbundle(bytes, device)?;
    let object = CodeObject {
        bundled,
        ..elf::read(&code)?
    };
    if !device.runs(&object.target) {
        let found = vec![object.target.to_string()];
        return Err(LoadError::NoCodeForTarget {
            device: device.clone(),
            found,
        });
    }
    Ok(object)
}
