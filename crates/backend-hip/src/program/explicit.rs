//! Makes an OpenCL kernel fit HIP's launch call.
//!
//! That call has no grid offset, always counts three dimensions, and cannot size a `local` pointer.
//! Nor can the runtime print OpenCL's records. The kernel reads all four from its arguments, so the
//! copy of the metadata that the runtime sees declares them as plain values, and a launch fills them in.
//! The code is not touched.

use ironwave_amdgpu::CodeObject;
use ironwave_core::{Error, Result};
use ironwave_programs::signature;
use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, ProgramHeader};
use rmpv::Value;

const NT_AMDGPU_METADATA: u32 = 32;
/// MessagePack's nil, which fills the room that the shorter metadata leaves.
const NIL: u8 = 0xc0;
const KINDS: [&str; 6] = [
    "dynamic_shared_pointer",
    "hidden_global_offset_x",
    "hidden_global_offset_y",
    "hidden_global_offset_z",
    "hidden_grid_dims",
    "hidden_printf_buffer",
];

/// The ELF file for the runtime to load.
pub(super) fn rewrite(object: &CodeObject, is_hip: bool) -> Result<Vec<u8>> {
    let is_opencl = |index: &usize| signature::describe(object, *index, "", is_hip).grid_offsets;
    let opencl = (0..object.kernels().len()).filter(is_opencl);
    let names: Vec<&str> = opencl.map(|it| &*object.kernels()[it].name).collect();
    let mut file = object.elf().to_vec();
    if !names.is_empty() {
        let failed = || Error::Binary("its metadata cannot be rewritten for HIP".into());
        rewrite_notes(object.elf(), &mut file, &names).ok_or_else(failed)?;
    }
    Ok(file)
}

fn rewrite_notes(original: &[u8], file: &mut [u8], kernels: &[&str]) -> Option<()> {
    let header = FileHeader64::<LE>::parse(original).ok()?;
    for segment in header.program_headers(LE, original).ok()? {
        let Some(mut notes) = segment.notes(LE, original).ok()? else {
            continue;
        };
        while let Some(note) = notes.next().ok()? {
            if note.name() == b"AMDGPU" && note.n_type(LE) == NT_AMDGPU_METADATA {
                let mut metadata = rmpv::decode::read_value(&mut note.desc()).ok()?;
                rewrite_kernels(&mut metadata, kernels);
                let start = note.desc().as_ptr().addr() - original.as_ptr().addr();
                let mut room = &mut file[start..][..note.desc().len()];
                room.fill(NIL);
                rmpv::encode::write_value(&mut room, &metadata).ok()?;
            }
        }
    }
    Some(())
}

/// The elements of the list under `key` in a map.
fn list<'a>(map: &'a mut Value, key: &str) -> &'a mut [Value] {
    let Value::Map(fields) = map else {
        return &mut [];
    };
    match fields.iter_mut().find(|(it, _)| it.as_str() == Some(key)) {
        Some((_, Value::Array(elements))) => elements,
        _ => &mut [],
    }
}

fn rewrite_kernels(metadata: &mut Value, names: &[&str]) {
    if list(metadata, "amdhsa.kernels").len() == names.len()
        && let Value::Map(fields) = metadata
    {
        fields.retain(|(key, _)| key.as_str() != Some("amdhsa.printf"));
    }
    for kernel in list(metadata, "amdhsa.kernels") {
        if !(kernel[".name"].as_str()).is_some_and(|name| names.contains(&name)) {
            continue;
        }
        for arg in list(kernel, ".args") {
            if (arg[".value_kind"].as_str()).is_some_and(|kind| KINDS.contains(&kind)) {
                let kept = [".offset", ".size"].map(|key| (key.into(), arg[key].clone()));
                let kind = (".value_kind".into(), "by_value".into());
                *arg = Value::Map(kept.into_iter().chain([kind]).collect());
            }
        }
    }
}
