//! The MessagePack metadata in a code object's notes.

use std::collections::BTreeSet;
use std::io::{self, Read};

use rmpv::ValueRef;
use rmpv::decode::value_ref::BorrowRead;

use super::{LoadError, corrupt, within};
use crate::limits::{MAX_KERNARG_BYTES, MAX_METADATA_BYTES, MAX_METADATA_ITEMS};
use crate::printf::Formats;
use crate::{
    Access, AddressSpace, Arg, ArgKind, Hidden, Kernel, KernelDescriptor, KernelKind, Target,
};

/// Real metadata nests five deep, and the decoder counts each level twice.
const MAX_DEPTH: usize = 32;

/// The metadata of a file: one map for each object that was linked into it.
#[derive(Default)]
pub(super) struct Metadata<'a> {
    notes: Vec<ValueRef<'a>>,
    bytes: u64,
    items: u64,
}

/// Counts the markers, lengths and numbers of a note, since a value takes far more room decoded.
struct Counted<'a> {
    rest: &'a [u8],
    items: u64,
}

impl Read for Counted<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.items += 1;
        match self.items > MAX_METADATA_ITEMS {
            true => Ok(0),
            false => self.rest.read(out),
        }
    }
}

impl<'a> BorrowRead<'a> for Counted<'a> {
    fn fill_buf(&self) -> &'a [u8] {
        self.rest
    }

    fn consume(&mut self, len: usize) {
        self.rest.consume(len);
    }
}

/// A descriptor's offset, its entry point's offset and its fields.
pub(super) type Located = (u64, u64, KernelDescriptor);

impl<'a> Metadata<'a> {
    pub fn add_note(&mut self, rest: &'a [u8]) -> Result<(), LoadError> {
        let (bytes, items) = (self.bytes + rest.len() as u64, self.items);
        self.bytes = within("the metadata's size", bytes, MAX_METADATA_BYTES)?;
        let mut note = Counted { rest, items };
        let value = rmpv::decode::read_value_ref_with_max_depth(&mut note, MAX_DEPTH);
        self.items = within("the metadata's item count", note.items, MAX_METADATA_ITEMS)?;
        let value =
            value.map_err(|error| corrupt(format!("its metadata is not MessagePack ({error})")))?;
        self.notes.push(value);
        Ok(())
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
                if symbols.insert(symbol) {
                    kernels.push(kernel(map, located)?);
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

fn kernel(map: Map<'_>, located: Located) -> Result<Kernel, LoadError> {
    let (descriptor_offset, entry_offset, descriptor) = located;
    let args = map.get(".args", array)?.unwrap_or_default();
    let enqueue_symbol = map.get(".device_enqueue_symbol", text)?;
    let kernel = Kernel {
        name: map.require(".name", text)?,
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
        kernarg_size: map.require(".kernarg_segment_size", number)?,
        group_segment_size: map.require(".group_segment_fixed_size", number)?,
        private_segment_size: map.require(".private_segment_fixed_size", number)?,
        uses_dynamic_stack: map.flag(".uses_dynamic_stack")? || descriptor.uses_dynamic_stack,
        wave_size: map.require(".wavefront_size", |value| {
            number(value).filter(|size| matches!(size, 32 | 64))
        })?,
        max_work_group_size: map.require(".max_flat_workgroup_size", number)?,
        required_work_group_size: map
            .get(".reqd_workgroup_size", numbers)?
            .filter(|size| *size != [0; 3]),
        work_group_size_hint: map.get(".workgroup_size_hint", numbers)?,
        vec_type_hint: map.get(".vec_type_hint", text)?,
        uniform_work_group_size: map.flag(".uniform_work_group_size")?,
        vgpr_count: map.get(".vgpr_count", number)?.unwrap_or(0),
        language: map.get(".language", text)?,
        language_version: map.get(".language_version", numbers)?,
    };
    let size = within(
        "the size of a kernel's arguments",
        kernel.kernarg_size.into(),
        MAX_KERNARG_BYTES,
    )?;
    if kernel
        .args
        .iter()
        .any(|arg| u64::from(arg.offset) + u64::from(arg.size) > size)
    {
        return Err(corrupt(format!(
            "an argument of `{}` lies outside its {size} bytes",
            kernel.name
        )));
    }
    Ok(kernel)
}

fn arg(map: Map<'_>) -> Result<Arg, LoadError> {
    let kind = map.require(".value_kind", text)?;
    Ok(Arg {
        name: map.get(".name", text)?,
        type_name: map.get(".type_name", text)?,
        kind: arg_kind(&kind).ok_or_else(|| LoadError::Unsupported {
            what: format!("an argument of kind {kind:?}"),
        })?,
        offset: map.require(".offset", number)?,
        size: map.require(".size", number)?,
        address_space: map.get(".address_space", address_space)?,
        pointee_align: map.get(".pointee_align", alignment)?,
        access: map.get(".access", access)?,
        actual_access: map.get(".actual_access", access)?,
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

/// A MessagePack map with text keys.
#[derive(Clone, Copy)]
struct Map<'a>(&'a [(ValueRef<'a>, ValueRef<'a>)]);

impl<'a> Map<'a> {
    fn new(value: &'a ValueRef<'a>) -> Result<Self, LoadError> {
        match value {
            ValueRef::Map(entries) => Ok(Self(entries)),
            _ => Err(corrupt(
                "its metadata has something else where a map belongs",
            )),
        }
    }

    fn get<T>(
        self,
        key: &str,
        convert: impl Fn(&'a ValueRef<'a>) -> Option<T>,
    ) -> Result<Option<T>, LoadError> {
        let entry = self
            .0
            .iter()
            .find(|(name, _)| bytes(name) == Some(key.as_bytes()));
        let invalid = || corrupt(format!("`{key}` in its metadata has an invalid value"));
        entry
            .map(|(_, value)| convert(value).ok_or_else(invalid))
            .transpose()
    }

    fn require<T>(
        self,
        key: &str,
        convert: impl Fn(&'a ValueRef<'a>) -> Option<T>,
    ) -> Result<T, LoadError> {
        self.get(key, convert)?
            .ok_or_else(|| corrupt(format!("its metadata lacks `{key}`")))
    }

    /// Some flags are written as booleans and some as integers.
    fn flag(self, key: &str) -> Result<bool, LoadError> {
        let flag = self.get(key, |value| match value {
            ValueRef::Boolean(flag) => Some(*flag),
            _ => number(value).map(|number| number != 0),
        })?;
        Ok(flag.unwrap_or(false))
    }
}

fn bytes<'a>(value: &'a ValueRef<'_>) -> Option<&'a [u8]> {
    match value {
        ValueRef::String(string) => Some(string.as_bytes()),
        _ => None,
    }
}

fn text(value: &ValueRef<'_>) -> Option<String> {
    bytes(value).map(|bytes| String::from_utf8_lossy(bytes).into_owned())
}

fn array<'a>(value: &'a ValueRef<'a>) -> Option<&'a [ValueRef<'a>]> {
    value.as_array().map(Vec::as_slice)
}

fn number(value: &ValueRef<'_>) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn numbers<const N: usize>(value: &ValueRef<'_>) -> Option<[u32; N]> {
    let numbers: Option<Vec<u32>> = value.as_array()?.iter().map(number).collect();
    numbers?.try_into().ok()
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
