//! Reading a launch's arguments through C's pointers.

use ironwave::{KernelInfo, Param, ParamKind};
use ironwave_api_hip::{DevicePtr, ErrorCode, KernelArgs, Result};

use crate::param::{Opt, require};

/// An array of pointers: to each argument, or the `extra` list of `hipModuleLaunchKernel`.
pub(crate) type Pointers = Opt<Opt<u8>>;

const BUFFER_POINTER: u64 = 1;
const BUFFER_SIZE: u64 = 2;

pub(super) fn size(param: &Param) -> Result<usize> {
    match param.kind {
        ParamKind::Value { size: Some(size) } => Ok(size),
        ParamKind::Memory { .. } => Ok(size_of::<DevicePtr>()),
        _ => Err(ErrorCode::NotSupported.because(format!("a parameter `{param}` from C"))),
    }
}

/// The bytes of `param` in the buffer of an `extra` list.
fn packed<'call>(extra: Pointers, param: &Param) -> Result<&'call [u8]> {
    let (mut buffer, mut room) = (Opt::null(), usize::MAX);
    for at in [0, 2] {
        match extra.at(at).get()?.address().0 {
            BUFFER_POINTER => buffer = extra.at(at + 1).get()?,
            BUFFER_SIZE => room = extra.at(at + 1).get()?.cast().get()?,
            _ => break,
        }
    }
    require(!buffer.is_null(), "`extra` has no buffer")?;
    let size = size(param)?;
    if param.offset + size > room {
        let cause = format!("the {room} bytes in `extra` end before the parameter `{param}`");
        return Err(ErrorCode::InvalidValue.because(cause));
    }
    buffer.at(param.offset).bytes(size)
}

pub(super) fn arguments(info: &KernelInfo, each: Pointers, extra: Pointers) -> Result<KernelArgs> {
    require(
        each.is_null() || extra.is_null(),
        "the arguments are given twice",
    )?;
    let value = |(index, param): (usize, &Param)| match extra.is_null() {
        true => each.at(index).get()?.bytes(size(param)?),
        false => packed(extra, param),
    };
    info.params.iter().enumerate().map(value).collect()
}
