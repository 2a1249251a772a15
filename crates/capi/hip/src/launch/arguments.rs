//! Reading a launch's arguments through C's pointers.

use std::borrow::Cow;
use std::sync::Once;

use ironwave::{KernelInfo, Param, ParamKind};
use ironwave_api_hip::{DevicePtr, ErrorCode, KernelArgs, Result};

use crate::entry::say;
use crate::param::{Opt, require};

/// An array of pointers: to each argument, or the `extra` list of `hipModuleLaunchKernel`.
pub(crate) type Pointers = Opt<Opt<u8>>;

const BUFFER_POINTER: u64 = 1;
const BUFFER_SIZE: u64 = 2;

pub(crate) fn size(param: &Param) -> Result<usize> {
    match param.kind {
        ParamKind::Value { size: Some(size) } => Ok(size),
        ParamKind::Memory { .. } => Ok(size_of::<DevicePtr>()),
        _ => Err(ErrorCode::NotSupported.because(format!("a parameter `{param}` from C"))),
    }
}

/// The arguments in the buffer of an `extra` list. As in AMD's runtime, zeros follow a short one.
fn packed(info: &KernelInfo, extra: Pointers) -> Result<KernelArgs> {
    static WARNING: Once = Once::new();
    let (mut buffer, mut room) = (Opt::<u8>::null(), usize::MAX);
    for at in [0, 2] {
        match extra.at(at).get()?.address().0 {
            BUFFER_POINTER => buffer = extra.at(at + 1).get()?,
            BUFFER_SIZE => room = extra.at(at + 1).get()?.cast().get()?,
            _ => break,
        }
    }
    require(!buffer.is_null(), "`extra` has no buffer")?;
    let places = info
        .params
        .iter()
        .map(|it| Ok(it.offset..it.offset + size(it)?));
    let places = places.collect::<Result<Vec<_>>>()?;
    let needed = places.iter().map(|place| place.end).max().unwrap_or(0);
    let mut bytes = Cow::from(buffer.bytes(room.min(needed))?);
    if room < needed {
        bytes.to_mut().resize(needed, 0);
        let name = &info.name;
        WARNING.call_once(|| say(format_args!(
            "warning: `extra` has {room} bytes and kernel `{name}` takes {needed}, so the rest is zero"
        )));
    }
    Ok(places.into_iter().map(|place| &bytes[place]).collect())
}

pub(super) fn arguments(info: &KernelInfo, each: Pointers, extra: Pointers) -> Result<KernelArgs> {
    require(
        each.is_null() || extra.is_null(),
        "the arguments are given twice",
    )?;
    if !extra.is_null() && !info.params.is_empty() {
        return packed(info, extra);
    }
    let value = |(index, param): (usize, &Param)| each.at(index).get()?.bytes(size(param)?);
    info.params.iter().enumerate().map(value).collect()
}
