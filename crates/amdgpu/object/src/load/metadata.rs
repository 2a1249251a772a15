//! The MessagePack metadata in a code object's notes.

use std::collections::BTreeSet;

use rmpv::ValueRef;

use super::msgpack::{self, Map, array, bytes, number, numbers, text};
use super::{LoadError, corrupt, within};
use crate::limits::{MAX_KERNARG_BYTES, MAX_METADATA_BYTES};
use crate::printf::Formats;
use crate::{
    Access, AddressSpace, Arg, ArgKind, Hidden, Kernel, KernelDescriptor, KernelKind, Target,
};

/// What the hardware allows a kernel that states no bound.
const MAX_WORK_GROUP_SIZE: u32 = 1024;

/// The metadata of a file: one map for each object that was linked into it.
#[derive(Default)]
pub(super) struct Metadata<'a> {
    notes: Vec<ValueRef<'a>>,
    bytes: u64,
    items: u64,
}

/// A descriptor's offset, its entry point's offset and its fields.
pub(super) type Located = (u64, u64, KernelDescriptor);

impl<'a> Metadata<'a> {
    pub fn add_note(&mut self, rest: &'a [u8]) -> Result<(), LoadError> {
        let bytes = self.bytes + rest.len() as u64;
        self.bytes = within("the metadata's size", bytes, MAX_METADATA_BYTES)?;
        self.notes.push(msgpack::parse(rest, &mut self.items)?);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.notes.is_empty()
    }

    pub fn target(&self) -> Result<Target, LoadError> {
        let note = self
            .notes
            .first()
            .ok_or_else(|| corrupt("it has no metadata"))?;
        Map::new(note)?
            .require("amdhsa.target", text)?
            .parse()
            .map_err(corrupt)
    }

    /// The kernels; `locate` finds a descriptor by its symbol.
    pub fn kernels(
        &self,
        locate: impl Fn(&str) -> Result<Located, LoadError>,
    ) -> Result<Vec<Kernel>, LoadError> {
        let (mut kernels, mut symbols) = (Vec::new(), BTreeSet::new());
        for note in &self.notes {
            for value in Map::new(note)?
                .get("amdhsa.kernels", array)?
                .unwrap_or_default()
            {
                let map = Map::new(value)?;
                let symbol = map.require(".symbol", text)?;
                let located = locate(&symbol)?;
                // Each object lists its copy of a template, and the linker keeps the first.
                if symbols.insert(symbol.clone()) {
                    kernels.push(kernel(map, &symbol, located)?);
                }
            }
        }
        Ok(kernels)
    }

    pub fn printf_formats(&self) -> Result<Formats, LoadError> {
        let mut formats = Formats::default();
        for note in &self.notes {
            for value in Map::new(note)?
                .get("amdhsa.printf", array)?
                .unwrap_or_default()
            {
                bytes(value)
                    .and_then(|entry| formats.add(entry))
                    .ok_or_else(|| corrupt("a printf format is malformed"))?;
            }
        }
        Ok(formats)
    }
}

/// Handwritten assembly leaves out what it likes, so the descriptor stands in for an absent entry.
fn kernel(map: Map<'_>, symbol: &str, located: Located) -> Result<Kernel, LoadError> {
    let (descriptor_offset, entry_offset, descriptor) = located;
    let args = map.get(".args", array)?.unwrap_or_default();
    let enqueue_symbol = map.get(".device_enqueue_symbol", text)?;
    let size = |key, default| Ok::<_, LoadError>(map.get(key, number)?.unwrap_or(default));
    let wave_size = map.get(".wavefront_size", |value| {
        number(value).filter(|size| matches!(size, 32 | 64))
    })?;
    let lanes = if descriptor.enable_wavefront_size32 {
        32
    } else {
        64
    };
    let name = map.get(".name", text)?;
    let mut kernel = Kernel {
        name: name.unwrap_or_else(|| symbol.trim_end_matches(".kd").into()),
        kind: match enqueue_symbol {
            Some(_) => KernelKind::Block,
            None => map.get(".kind", kernel_kind)?.unwrap_or(KernelKind::Normal),
        },
        enqueue_symbol,
        descriptor_offset,
        entry_offset,
        descriptor,
        args: args
            .iter()
            .map(|value| arg(Map::new(value)?))
            .collect::<Result<_, _>>()?,
        kernarg_size: size(".kernarg_segment_size", descriptor.kernarg_size)?,
        group_segment_size: size(
            ".group_segment_fixed_size",
            descriptor.group_segment_fixed_size,
        )?,
        private_segment_size: size(
            ".private_segment_fixed_size",
            descriptor.private_segment_fixed_size,
        )?,
        uses_dynamic_stack: map.flag(".uses_dynamic_stack")? || descriptor.uses_dynamic_stack,
        wave_size: wave_size.unwrap_or(lanes),
        max_work_group_size: size(".max_flat_workgroup_size", MAX_WORK_GROUP_SIZE)?,
        required_work_group_size: map
            .get(".reqd_workgroup_size", numbers)?
            .filter(|size| *size != [0; 3]),
        work_group_size_hint: map.remark(".workgroup_size_hint", numbers),
        vec_type_hint: map.remark(".vec_type_hint", text),
        uniform_work_group_size: map.flag(".uniform_work_group_size")?,
        vgpr_count: map.remark(".vgpr_count", number).unwrap_or(0),
        language: map.remark(".language", text),
        language_version: map.remark(".language_version", numbers),
    };
    // Nothing checks that an assembly kernel's stated size covers its arguments.
    let ends = (kernel.args.iter()).map(|arg| u64::from(arg.offset) + u64::from(arg.size));
    let end = ends.fold(kernel.kernarg_size.into(), u64::max);
    kernel.kernarg_size =
        within("the size of a kernel's arguments", end, MAX_KERNARG_BYTES)? as u32;
    Ok(kernel)
}

fn arg(map: Map<'_>) -> Result<Arg, LoadError> {
    let kind = map.require(".value_kind", text)?;
    Ok(Arg {
        name: map.remark(".name", text),
        type_name: map.remark(".type_name", text),
        kind: arg_kind(&kind).ok_or_else(|| LoadError::Unsupported {
            what: format!("an argument of kind {kind:?}"),
        })?,
        offset: map.require(".offset", number)?,
        size: map.require(".size", number)?,
        address_space: map.get(".address_space", address_space)?,
        pointee_align: map.get(".pointee_align", alignment)?,
        access: map.remark(".access", access),
        actual_access: map.remark(".actual_access", access),
        is_const: map.flag(".is_const")?,
        is_restrict: map.flag(".is_restrict")?,
        is_volatile: map.flag(".is_volatile")?,
    })
}

fn arg_kind(name: &str) -> Option<ArgKind> {
    Some(match name {
        "by_value" => ArgKind::ByValue,
        "global_buffer" => ArgKind::GlobalBuffer,
        "dynamic_shared_pointer" => ArgKind::DynamicSharedPointer,
        "sampler" => ArgKind::Sampler,
        "image" => ArgKind::Image,
        "pipe" => ArgKind::Pipe,
        "queue" => ArgKind::Queue,
        _ => ArgKind::Hidden(hidden(name.strip_prefix("hidden_")?)),
    })
}

fn hidden(name: &str) -> Hidden {
    let by_dimension = (["_x", "_y", "_z"].iter().enumerate())
        .find_map(|(dimension, suffix)| Some((name.strip_suffix(suffix)?, dimension)));
    match by_dimension.unwrap_or((name, 0)) {
        ("global_offset", dimension) => Hidden::GlobalOffset(dimension),
        ("block_count", dimension) => Hidden::BlockCount(dimension),
        ("group_size", dimension) => Hidden::GroupSize(dimension),
        ("remainder", dimension) => Hidden::Remainder(dimension),
        ("grid_dims", _) => Hidden::GridDims,
        ("printf_buffer", _) => Hidden::PrintfBuffer,
        ("hostcall_buffer", _) => Hidden::HostcallBuffer,
        ("default_queue", _) => Hidden::DefaultQueue,
        ("completion_action", _) => Hidden::CompletionAction,
        ("multigrid_sync_arg", _) => Hidden::MultigridSyncArg,
        ("heap_v1", _) => Hidden::HeapV1,
        ("dynamic_lds_size", _) => Hidden::DynamicLdsSize,
        ("private_base", _) => Hidden::PrivateBase,
        ("shared_base", _) => Hidden::SharedBase,
        ("queue_ptr", _) => Hidden::QueuePtr,
        ("none", _) => Hidden::None,
        _ => Hidden::Unknown,
    }
}

fn alignment(value: &ValueRef<'_>) -> Option<u32> {
    number(value).filter(|align| align.is_power_of_two() && u64::from(*align) <= MAX_KERNARG_BYTES)
}

fn kernel_kind(value: &ValueRef<'_>) -> Option<KernelKind> {
    Some(match bytes(value)? {
        b"normal" => KernelKind::Normal,
        b"init" => KernelKind::Init,
        b"fini" => KernelKind::Fini,
        _ => return None,
    })
}

fn address_space(value: &ValueRef<'_>) -> Option<AddressSpace> {
    Some(match bytes(value)? {
        b"private" => AddressSpace::Private,
        b"global" => AddressSpace::Global,
        b"constant" => AddressSpace::Constant,
        b"local" => AddressSpace::Local,
        b"generic" => AddressSpace::Generic,
        b"region" => AddressSpace::Region,
        _ => return None,
    })
}

fn access(value: &ValueRef<'_>) -> Option<Access> {
    Some(match bytes(value)? {
        b"read_only" => Access::ReadOnly,
        b"write_only" => Access::WriteOnly,
        b"read_write" => Access::ReadWrite,
        _ => return None,
    })
}
