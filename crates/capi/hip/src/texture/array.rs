//! Making, freeing and describing arrays.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;

use ironwave_api_hip::{
    Array, ArrayInfo, ChannelFormatDesc, DevicePtr, Extent, PitchedPtr, Pos, Result,
};
use ironwave_capi_common::PerProcess;

use super::format::{from_driver, to_driver};
use crate::abi::c_structs;
use crate::entry::entry_points;
use crate::memory::copy::ChannelDesc;
use crate::param::{In, Opt, Out, Param, flags};
use crate::process::{hip, lock};

c_structs! {
    Visible = "hipArray" {
        data: DevicePtr,
        desc: ChannelDesc,
        type_: u32,
        width: u32,
        height: u32,
        depth: u32,
        Format: u32,
        NumChannels: u32,
        isDrv: u8,
        textureType: u32,
    }

    Flat = "HIP_ARRAY_DESCRIPTOR" {
        Width: usize,
        Height: usize,
        Format: u32,
        NumChannels: u32,
    }

    Solid = "HIP_ARRAY3D_DESCRIPTOR" {
        Width: usize,
        Height: usize,
        Depth: usize,
        Format: u32,
        NumChannels: u32,
        Flags: u32,
    }
}

/// How many other arrays are freed before the address of one can be used again.
const QUARANTINE: usize = 4096;

/// `hipArray_t`: the address of a struct, whose fields programs of ROCm 5 read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(crate) struct CArray(pub usize);

impl Param for CArray {}

#[derive(Default)]
struct Arrays {
    live: BTreeMap<CArray, (Array, Box<Visible>)>,
    freed: VecDeque<Box<Visible>>,
}

static ARRAYS: PerProcess<Mutex<Arrays>> = PerProcess::new();

impl CArray {
    /// The array. For an address that is none, it is a handle that the runtime does not know.
    pub fn get(self) -> Array {
        let known = lock(&ARRAYS).live.get(&self).map(|it| it.0);
        known.unwrap_or(Array::from_raw(self.0.min(1)))
    }

    pub fn info(self) -> Result<ArrayInfo> {
        hip()?.array_get_info(self.get())
    }

    /// It as a side of a copy of a box, whose x and width count bytes.
    pub fn memory(self, pos: Pos, extent: Extent) -> Result<PitchedPtr> {
        hip()?.array_memory(self.get(), pos, extent)
    }

    /// The array that is this side of a copy.
    pub fn behind(memory: PitchedPtr) -> Option<Self> {
        let found = lock(&ARRAYS)
            .live
            .iter()
            .find(|(_, it)| it.1.data == memory.ptr)
            .map(|it| *it.0)?;
        (found.memory(Pos::default(), Extent::default()).ok()? == memory).then_some(found)
    }
}

fn create(out: Out<CArray>, desc: ChannelFormatDesc, extent: Extent, bits: u32) -> Result {
    let array = hip()?.malloc_3d_array(desc, extent, flags(bits)?)?;
    let mut visible = Box::new(Visible {
        data: hip()?
            .array_memory(array, Pos::default(), Extent::default())?
            .ptr,
        desc: ChannelDesc::encode(desc),
        type_: bits,
        width: extent.width as u32,
        height: extent.height as u32,
        depth: extent.depth as u32,
        Format: to_driver(desc),
        NumChannels: desc.channels,
        ..Visible::default()
    });
    let handle = CArray((&raw mut *visible).expose_provenance());
    lock(&ARRAYS).live.insert(handle, (array, visible));
    out.set(handle)
}

entry_points! {
    "Arrays";

    fn hipMallocArray(array: Out<CArray>, desc: In<ChannelDesc>, width: usize, height: usize, bits: u32) {
        create(array, desc.get()?.decode()?, Extent::new(width, height, 0), bits)
    }

    /// No cubemaps.
    fn hipMalloc3DArray(array: Out<CArray>, desc: In<ChannelDesc>, extent: Extent, bits: u32) {
        create(array, desc.get()?.decode()?, extent, bits)
    }

    fn hipArrayCreate(array: Out<CArray>, desc: In<Flat>) {
        let Flat { Width, Height, Format, NumChannels } = desc.get()?;
        create(array, from_driver(Format, NumChannels)?, Extent::new(Width, Height, 0), 0)
    }

    /// No cubemaps.
    fn hipArray3DCreate(array: Out<CArray>, desc: In<Solid>) {
        let Solid { Width, Height, Depth, Format, NumChannels, Flags } = desc.get()?;
        create(array, from_driver(Format, NumChannels)?, Extent::new(Width, Height, Depth), Flags)
    }

    fn hipFreeArray | hipArrayDestroy(array: CArray) {
        let freed = hip()?.free_array(array.get());
        if array.info().is_err() {
            let Arrays { live, freed } = &mut *lock(&ARRAYS);
            freed.extend(live.remove(&array).map(|it| it.1));
            freed.drain(..freed.len().saturating_sub(QUARANTINE));
        }
        freed
    }

    fn hipGetChannelDesc(desc: Out<ChannelDesc>, array: CArray) {
        desc.set(ChannelDesc::encode(array.info()?.desc))
    }

    fn hipArrayGetInfo(desc: Opt<ChannelDesc>, extent: Opt<Extent>, bits: Opt<u32>, array: CArray) {
        let info = array.info()?;
        desc.set(ChannelDesc::encode(info.desc))?;
        extent.set(info.extent).and(bits.set(info.flags.bits()))
    }

    fn hipArrayGetDescriptor(found: Out<Flat>, array: CArray) {
        let ArrayInfo { desc, extent, .. } = array.info()?;
        found.set(Flat {
            Width: extent.width,
            Height: extent.height,
            Format: to_driver(desc),
            NumChannels: desc.channels,
        })
    }

    fn hipArray3DGetDescriptor(found: Out<Solid>, array: CArray) {
        let ArrayInfo { desc, extent, flags, .. } = array.info()?;
        found.set(Solid {
            Width: extent.width,
            Height: extent.height,
            Depth: extent.depth,
            Format: to_driver(desc),
            NumChannels: desc.channels,
            Flags: flags.bits(),
        })
    }
}
