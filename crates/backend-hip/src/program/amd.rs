//! Code objects for an AMD GPU, and their kernels.

use ironwave_amdgpu::{ArgKind, CodeObject, Hidden, KernelKind, Target};
use ironwave_core::backend::Code;
use ironwave_core::{Error, KernelInfo, Result, Source};
use ironwave_programs::{compile, signature};

use super::Layout;
use super::rtc::Job;
use crate::sys::Api;
use crate::sys::table::RtcTable;

/// The code object and the compiler's warnings. What hiprtc cannot do, the installed clang does.
pub(super) fn build(api: &Api, source: &Source, target: &Target) -> Result<(CodeObject, String)> {
    match source.code() {
        Code::Hip(text) if let Some(table) = api.rtc() => compile_hip(table, source, text, target),
        // OpenCL C's variables are hidden by default, and the runtime finds only exported ones.
        Code::OpenCl(_) => compile::executable(
            &source.clone().with_option("-fvisibility=protected"),
            target,
            false,
        ),
        _ => compile::executable(source, target, false),
    }
}

pub(super) fn compile_hip(
    table: &RtcTable,
    source: &Source,
    text: &[u8],
    target: &Target,
) -> Result<(CodeObject, String)> {
    // hiprtc includes HIP's declarations by itself, and has no file of that name.
    let job = Job::new(table, source, text, ("hip/hip_runtime.h", "\n"))?;
    // This is the one spelling that every version of hiprtc takes.
    let architecture = format!("--gpu-architecture={target}");
    let options = source.options().iter().map(String::as_str);
    let log = job.compile([&*architecture].into_iter().chain(options))?;
    let object = CodeObject::parse(&job.code()?, target);
    Ok((object.map_err(|it| Error::Binary(it.to_string()))?, log))
}

/// The symbols of the kernels that a program may launch.
pub(super) fn kernels(object: &CodeObject) -> Vec<&str> {
    let normal = (object.kernels().iter()).filter(|it| it.kind == KernelKind::Normal);
    normal.map(|kernel| &*kernel.name).collect()
}

/// The kernel `symbol`, with the arguments that [`explicit`](super::explicit) adds.
pub(super) fn describe(
    object: &CodeObject,
    symbol: &str,
    name: &str,
    is_hip: bool,
) -> Option<(KernelInfo, Layout)> {
    let index = object.kernels().iter().position(|it| it.name == symbol)?;
    let info = signature::describe(object, index, name, is_hip);
    let mut layout = Layout::default();
    for arg in &object.kernels()[index].args {
        let at = arg.offset as usize;
        match arg.kind {
            ArgKind::Hidden(Hidden::GlobalOffset(axis)) if info.grid_offsets => {
                *layout.grid_offsets.get_mut(axis)? = Some(at);
            }
            ArgKind::Hidden(Hidden::GridDims) if info.grid_offsets => layout.dimensions = Some(at),
            ArgKind::Hidden(Hidden::PrintfBuffer) if info.grid_offsets => {
                let formats = Some(object.printf_formats()).filter(|it| !it.is_empty());
                layout.printf = formats.map(|it| (at, it.clone()));
            }
            ArgKind::Hidden(_) => continue,
            _ => {}
        }
        layout.push(at, arg.size as usize);
    }
    Some((info, layout))
}
