//! Texture and surface objects. Each is a descriptor in device memory, which kernels read.

use ironwave_core::backend::observer::Call;
use ironwave_core::{
    Addressing, Buffer, ChannelOrder, ChannelType, Filter, Image, ImageDesc, ImageFormat,
    ImageKind, QueueOptions, SamplerDesc,
};

use super::{ChannelFormatDesc, PITCH_ALIGNMENT};
use crate::error::{invalid, require};
use crate::handle::c_enum;
use crate::state::State;
use crate::{Array, DevicePtr, Hip, Result};

c_enum! {
    /// `hipTextureAddressMode`. With coordinates that count elements, `Wrap` and `Mirror` clamp.
    AddressMode: "hipAddressMode" {
        Wrap = 0,
        Clamp = 1,
        Mirror = 2,
        Border = 3,
    }
}

c_enum! {
    /// `hipTextureFilterMode`
    FilterMode: "hipFilterMode" {
        Point = 0,
        Linear = 1,
    }
}

c_enum! {
    /// `hipTextureReadMode`. Only integers of 8 and 16 bits can be normalised.
    ReadMode: "hipReadMode" {
        ElementType = 0,
        NormalizedFloat = 1,
    }
}

/// `hipResourceDesc`: the memory of a texture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResourceDesc {
    /// An array.
    Array(Array),
    /// Elements for `tex1Dfetch`.
    Linear {
        /// The first, at a multiple of the texture alignment.
        ptr: DevicePtr,
        /// Their format.
        desc: ChannelFormatDesc,
        /// Their bytes.
        size: usize,
    },
    /// Rows of elements.
    Pitch2D {
        /// The first, at a multiple of the texture alignment.
        ptr: DevicePtr,
        /// Their format.
        desc: ChannelFormatDesc,
        /// The elements of a row, and the rows.
        size: [usize; 2],
        /// Bytes from one row to the next: a multiple of the pitch alignment.
        pitch: usize,
    },
}

/// `hipTextureDesc`: how a texture is read. The border is always zero, as on AMD's GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TextureDesc {
    /// For x, y and z.
    pub address_mode: [AddressMode; 3],
    /// How elements are combined.
    pub filter_mode: FilterMode,
    /// What a kernel sees of an integer.
    pub read_mode: ReadMode,
    /// Whether four normalised bytes are in sRGB's curve.
    pub srgb: bool,
    /// Whether coordinates run from 0 to 1.
    pub normalized_coords: bool,
}

impl Default for TextureDesc {
    /// What a struct of zeros means in C.
    fn default() -> Self {
        Self {
            address_mode: [AddressMode::Wrap; 3],
            filter_mode: FilterMode::Point,
            read_mode: ReadMode::ElementType,
            srgb: false,
            normalized_coords: false,
        }
    }
}

impl TextureDesc {
    fn sampler(&self) -> SamplerDesc {
        let filter = match self.filter_mode {
            FilterMode::Point => Filter::Nearest,
            FilterMode::Linear => Filter::Linear,
        };
        let mut sampler = SamplerDesc::new(filter, Addressing::Edge);
        sampler.addressing = self.address_mode.map(|mode| match mode {
            AddressMode::Wrap if self.normalized_coords => Addressing::Repeat,
            AddressMode::Mirror if self.normalized_coords => Addressing::Mirror,
            AddressMode::Border => Addressing::Border,
            _ => Addressing::Edge,
        });
        sampler.with_normalized(self.normalized_coords)
    }

    /// The format in which a kernel reads elements that are stored as `stored`.
    fn format(&self, stored: ImageFormat) -> ImageFormat {
        let channel = match (self.read_mode, stored.channel) {
            (ReadMode::NormalizedFloat, ChannelType::I8) => ChannelType::Snorm8,
            (ReadMode::NormalizedFloat, ChannelType::I16) => ChannelType::Snorm16,
            (ReadMode::NormalizedFloat, ChannelType::U8) => ChannelType::Unorm8,
            (ReadMode::NormalizedFloat, ChannelType::U16) => ChannelType::Unorm16,
            (_, channel) => channel,
        };
        match (stored.order, channel) {
            (ChannelOrder::Rgba, ChannelType::Unorm8) if self.srgb => {
                ImageFormat::new(ChannelOrder::Srgba, channel)
            }
            _ => ImageFormat::new(stored.order, channel),
        }
    }
}

/// A texture or surface object. It does not keep its resource alive.
pub(crate) struct TextureState {
    pub device: usize,
    _descriptor: Buffer<u32>,
}

impl State {
    /// The memory of a resource, and its shape.
    fn resource(&self, resource: &ResourceDesc) -> Result<(Buffer<u8>, ImageDesc)> {
        let (ptr, image) = match *resource {
            ResourceDesc::Array(array) => {
                let array = self
                    .arrays
                    .get(array)
                    .map_err(|error| invalid(error.reason().to_owned()))?;
                return Ok((array.block.buffer.clone(), array.info.image()?));
            }
            ResourceDesc::Linear { ptr, desc, size } => (
                ptr,
                ImageDesc::new(
                    ImageKind::D1Buffer,
                    desc.format()?,
                    size / desc.element_size(),
                ),
            ),
            ResourceDesc::Pitch2D {
                ptr,
                desc,
                size,
                pitch,
            } => {
                let is_aligned = pitch > 0 && pitch.is_multiple_of(PITCH_ALIGNMENT);
                require(
                    is_aligned,
                    "the pitch is no multiple of the texture pitch alignment",
                )?;
                (
                    ptr,
                    ImageDesc::new(ImageKind::D2, desc.format()?, size).with_pitches(pitch, 0),
                )
            }
        };
        // Every allocation counts as aligned, as AMD's are.
        let (block, offset) = self.find_used(ptr)?;
        let is_aligned =
            offset.is_multiple_of(PITCH_ALIGNMENT) || ptr.0.is_multiple_of(PITCH_ALIGNMENT as u64);
        require(
            is_aligned,
            "the pointer is no multiple of the texture alignment",
        )?;
        Ok((block.buffer.slice(offset..)?, image))
    }
}

impl Hip {
    /// `hipCreateTextureObject`. The result is the kernel's `hipTextureObject_t`.
    ///
    /// # Errors
    /// `InvalidValue` if the resource is stale, misaligned, too large for its memory or of a wrong
    /// format, `NotSupported` if the backend has no such textures, and `OutOfMemory`.
    pub fn create_texture_object(
        &self,
        resource: &ResourceDesc,
        how: &TextureDesc,
    ) -> Result<DevicePtr> {
        let _call = Call::enter("hipCreateTextureObject");
        let (memory, mut desc) = self.state().resource(resource)?;
        desc.format = how.format(desc.format);
        let (context, device) = (self.context(), self.state().activate());
        let words = Image::over(&memory, desc)?.texture_object(&context.sampler(how.sampler())?)?;
        let queue =
            context.queue_with(QueueOptions::new().with_device(device).with_manual_order())?;
        let _descriptor = queue.buffer(words.len())?;
        queue.write_blocking(&_descriptor, &words)?;
        let object = DevicePtr(_descriptor.device_address().unwrap_or_default());
        let mut state = self.state();
        state.track("texture object", object.0 as usize, 0);
        state.textures.insert(
            object,
            TextureState {
                device,
                _descriptor,
            },
        );
        Ok(object)
    }

    /// `hipCreateSurfaceObject`. The result is the kernel's `hipSurfaceObject_t`.
    ///
    /// # Errors
    /// As for [`Hip::create_texture_object`].
    pub fn create_surface_object(&self, array: Array) -> Result<DevicePtr> {
        self.create_texture_object(&ResourceDesc::Array(array), &TextureDesc::default())
    }

    /// `hipDestroyTextureObject` and `hipDestroySurfaceObject`. Launches in flight go on using it.
    ///
    /// # Errors
    /// `InvalidValue` if it is neither null nor a live object.
    pub fn destroy_texture_object(&self, object: DevicePtr) -> Result {
        self.state().untrack("texture object", object.0 as usize);
        let removed = self.state().textures.remove(&object);
        require(
            removed.is_some() || object.is_null(),
            "the object is destroyed, or never was one",
        )
    }
}
