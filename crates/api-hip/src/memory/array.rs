//! Arrays: device memory with a shape and a format, for textures and surfaces.

use std::sync::Arc;

use ironwave_core::backend::observer::{Call, RuntimeEvent};
use ironwave_core::{
    ChannelOrder, ChannelType, Features, ImageDesc, ImageFormat, ImageKind, MemoryKind,
};

use super::{Block, Extent, Origin, PitchedPtr, Pos};
use crate::error::{invalid, require};
use crate::handle::c_enum;
use crate::{Array, ErrorCode, Hip, Result};

c_enum! {
    /// `hipChannelFormatKind`
    ChannelFormatKind: "hipChannelFormatKind" {
        Signed = 0,
        Unsigned = 1,
        Float = 2,
    }
}

/// `hipChannelFormatDesc`, whose channels all have one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChannelFormatDesc {
    /// How each channel is stored.
    pub kind: ChannelFormatKind,
    /// The bits of each: 8, 16 or 32.
    pub bits: u32,
    /// Their number: 1, 2 or 4.
    pub channels: u32,
}

impl ChannelFormatDesc {
    /// `hipCreateChannelDesc`
    pub fn new(kind: ChannelFormatKind, bits: u32, channels: u32) -> Self {
        Self {
            kind,
            bits,
            channels,
        }
    }

    /// The bytes of an element.
    pub fn element_size(self) -> usize {
        self.bits as usize / 8 * self.channels as usize
    }

    /// The format in which a kernel reads the elements as they are stored.
    pub(crate) fn format(self) -> Result<ImageFormat> {
        use ChannelFormatKind::*;
        let order = match self.channels {
            1 => ChannelOrder::R,
            2 => ChannelOrder::Rg,
            4 => ChannelOrder::Rgba,
            count => {
                return Err(invalid(format!(
                    "an element has 1, 2 or 4 channels, not {count}"
                )));
            }
        };
        let channel = match (self.kind, self.bits) {
            (Signed, 8) => ChannelType::I8,
            (Signed, 16) => ChannelType::I16,
            (Signed, 32) => ChannelType::I32,
            (Unsigned, 8) => ChannelType::U8,
            (Unsigned, 16) => ChannelType::U16,
            (Unsigned, 32) => ChannelType::U32,
            (Float, 16) => ChannelType::F16,
            (Float, 32) => ChannelType::F32,
            (kind, bits) => return Err(invalid(format!("no {kind:?} channel has {bits} bits"))),
        };
        Ok(ImageFormat::new(order, channel))
    }
}

bitflags::bitflags! {
    /// The flags of an array. Every array can be a surface, whatever they say.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct ArrayFlags: u32 {
        /// `hipArrayLayered`: the depth counts layers.
        const LAYERED = 1;
        /// `hipArraySurfaceLoadStore`
        const SURFACE_LOAD_STORE = 2;
        /// `hipArrayCubemap`, which is not supported.
        const CUBEMAP = 4;
        /// `hipArrayTextureGather`, which is not supported.
        const TEXTURE_GATHER = 8;
    }
}

/// The format, the size and the flags of an array, from `hipArrayGetInfo`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArrayInfo {
    /// Its elements.
    pub desc: ChannelFormatDesc,
    /// Its size in elements, and 0 in the dimensions that it lacks.
    pub extent: Extent,
    /// Its flags.
    pub flags: ArrayFlags,
}

impl ArrayInfo {
    pub(crate) fn image(&self) -> Result<ImageDesc> {
        let Extent {
            width,
            height,
            depth,
        } = self.extent;
        let (kind, size) = match (self.flags.contains(ArrayFlags::LAYERED), height, depth) {
            (false, 0, 0) => (ImageKind::D1, [width, 1, 1]),
            (false, _, 0) => (ImageKind::D2, [width, height, 1]),
            (false, ..) => (ImageKind::D3, [width, height, depth]),
            (true, 0, _) => (ImageKind::D1Array, [width, depth, 1]),
            (true, ..) => (ImageKind::D2Array, [width, height, depth]),
        };
        Ok(ImageDesc::new(kind, self.desc.format()?, size))
    }
}

pub(crate) struct ArrayState {
    pub block: Arc<Block>,
    pub info: ArrayInfo,
}

impl Hip {
    /// `hipMalloc3DArray`, and with a depth of 0 `hipMallocArray`. `extent` counts elements.
    ///
    /// # Errors
    /// `InvalidValue` for a wrong format or size, `NotSupported` for a cubemap, for gathering or on
    /// a device with no such images, and the [allocation errors](Self#allocation-errors).
    pub fn malloc_3d_array(
        &self,
        desc: ChannelFormatDesc,
        extent: Extent,
        flags: ArrayFlags,
    ) -> Result<Array> {
        let _call = Call::enter("hipMalloc3DArray");
        let has_images = self
            .info(self.get_device())?
            .features
            .contains(Features::IMAGES);
        ErrorCode::NotSupported.unless(has_images, "the device has no images, so no arrays")?;
        let info = ArrayInfo {
            desc,
            extent,
            flags,
        };
        let image = info.image()?;
        self.context().check_image(&image)?;
        let is_cube = flags.contains(ArrayFlags::CUBEMAP);
        let has_faces = extent.width == extent.height && extent.depth >= 6;
        require(!is_cube || has_faces, "a cubemap has six square faces")?;
        let is_plain = !is_cube && !flags.contains(ArrayFlags::TEXTURE_GATHER);
        ErrorCode::NotSupported.unless(is_plain, "arrays for cubemaps and for gathering")?;
        let base = self.allocate((MemoryKind::Device, Origin::Array), image.span(), 0)?;
        let state = &mut *self.state();
        let block = state.find(base)?.0.clone();
        Ok(state
            .arrays
            .add(&mut state.mint, ArrayState { block, info }))
    }

    /// `hipFreeArray`: waits for all streams of the array's device.
    ///
    /// # Errors
    /// `InvalidValue` for null, `StreamCaptureUnsupported` if a capture forbids it, and the
    /// [wait errors](Self#wait-errors).
    pub fn free_array(&self, array: Array) -> Result {
        let _call = Call::enter("hipFreeArray");
        require(array != Array::NULL, "the array is null")?;
        let mut state = self.state();
        let block = state.arrays.get(array)?.block.clone();
        state.refuse_while_capturing("an array was freed")?;
        drop(state);
        let released = self.release(&block);
        let mut state = self.state();
        if state.find(block.base).is_err() {
            state.arrays.0.remove(&array);
        }
        released
    }

    /// `hipArrayGetInfo`
    ///
    /// # Errors
    /// `ContextIsDestroyed` if the array is stale.
    pub fn array_get_info(&self, array: Array) -> Result<ArrayInfo> {
        Ok(self.state().arrays.get(array)?.info)
    }

    /// An array as one side of a [`Memcpy3DParms`](super::Memcpy3DParms), once it is checked that it
    /// holds a box of `extent` at `pos`. As in every copy, x and the width count bytes.
    ///
    /// # Errors
    /// `ContextIsDestroyed` if the array is stale, and `InvalidValue` if the box leaves it.
    pub fn array_memory(&self, array: Array, pos: Pos, extent: Extent) -> Result<PitchedPtr> {
        let state = self.state();
        let ArrayState { block, info } = state.arrays.get(array)?;
        let Extent {
            width,
            height,
            depth,
        } = info.extent;
        let whole = [
            width * info.desc.element_size(),
            height.max(1),
            depth.max(1),
        ];
        let ends = [pos.x, pos.y, pos.z].into_iter().zip(extent.axes());
        let fits = ends
            .zip(whole)
            .all(|((at, len), most)| at.saturating_add(len) <= most);
        let (bytes, reason) = (None, "the box leaves the array");
        require(fits, reason).inspect_err(|_| {
            (state.context.runtime()).emit(|| RuntimeEvent::RefusedTransfer { bytes, reason })
        })?;
        Ok(PitchedPtr::new(block.base, whole[0], whole[0], whole[1]))
    }
}
