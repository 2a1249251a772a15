//! Images: pixels in a buffer, which kernels read through samplers and format conversions.

mod desc;
mod format;
mod sampler;
mod transfer;

use std::fmt;

pub use self::desc::{ImageAccess, ImageDesc, ImageKind, ImageLimits};
pub use self::format::{ChannelOrder, ChannelType, ImageFormat};
pub use self::sampler::{Addressing, Filter, Sampler, SamplerDesc};
pub use self::transfer::{CopyImage, FillImage};
use crate::command::Dims;
use crate::context::ContextCore;
use crate::{Buffer, Context, Error, Features, Layout, MemoryKind, Result};

/// Pixels that a kernel takes as an `image2d_t` or another image type. They lie in a [`Buffer`].
///
/// It is a handle, and shares its memory with its clones, its [views](Image::view) and its buffer.
/// Queues order uses of it as they do those of the buffer.
///
/// # Examples
/// ```
/// use ironwave::{ChannelOrder, ChannelType, ImageDesc, ImageFormat, ImageKind};
///
/// let queue = ironwave::open()?.queue()?;
/// let grey = ImageFormat::new(ChannelOrder::R, ChannelType::U8);
/// let image = queue.context().image(ImageDesc::new(ImageKind::D2, grey, [3, 2]))?;
///
/// queue.upload_image(&image, &[1u8, 2, 3, 4, 5, 6])?;
/// let last_column = image.view([2, 0], [1, 2])?;
/// queue.fill_image(&last_column, 0u8)?;
/// assert_eq!(queue.download_image::<u8>(&image)?.wait()?, [1, 2, 0, 4, 5, 0]);
/// # Ok::<(), ironwave::Error>(())
/// ```
#[derive(Clone)]
pub struct Image {
    /// From its first byte to its last.
    bytes: Buffer<u8>,
    desc: ImageDesc,
}

impl Image {
    /// An image whose first pixel is the start of `buffer`.
    ///
    /// # Errors
    /// Those of [`Context::check_image`], and [`Error::Invalid`] if the buffer is too small or
    /// external.
    pub fn over(buffer: &Buffer<u8>, desc: ImageDesc) -> Result<Self> {
        check(buffer.region.allocation.context(), &desc)?;
        let (needed, len) = (desc.span(), buffer.len());
        if needed > len {
            let reason = format!("it takes {needed} bytes, and the buffer has {len}");
            return Err(Error::invalid("image size", reason));
        }
        if buffer.kind() == MemoryKind::External {
            return Err(Error::invalid(
                "buffer",
                "another device's memory cannot hold an image",
            ));
        }
        let bytes = buffer.slice(..needed)?;
        Ok(Self { bytes, desc })
    }

    /// Its kind, format, size and pitches.
    pub fn desc(&self) -> &ImageDesc {
        &self.desc
    }

    /// Its memory, from its first byte to its last.
    pub fn bytes(&self) -> &Buffer<u8> {
        &self.bytes
    }

    /// How it lies in [`Image::bytes`], for a transfer of the box [`ImageDesc::extent`].
    pub fn layout(&self) -> Layout {
        let ImageDesc {
            row_pitch,
            slice_pitch,
            ..
        } = self.desc;
        Layout::new([row_pitch, slice_pitch / row_pitch])
    }

    /// The `size` pixels from `origin` on, as an image that shares their memory.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the box is empty, or leaves the image.
    pub fn view(&self, origin: impl Into<Dims>, size: impl Into<Dims>) -> Result<Self> {
        let (origin, size, whole) = (
            origin.into().padded(0),
            size.into().padded(1),
            self.desc.size,
        );
        let fits =
            |axis: usize| (1..=whole[axis].saturating_sub(origin[axis])).contains(&size[axis]);
        if !(0..3).all(fits) {
            let reason = format!("{size:?} at {origin:?} is no part of an image of {whole:?}");
            return Err(Error::invalid("region", reason));
        }
        let (desc, start) = (ImageDesc { size, ..self.desc }, self.desc.offset(origin));
        let bytes = self.bytes.slice(start..start + desc.span())?;
        Ok(Self { bytes, desc })
    }

    /// What a HIP texture or surface object of this image points at. Kernels then reach the image
    /// by its address, as [`Buffer::device_address`] describes.
    #[doc(hidden)]
    pub fn texture_object(&self, sampler: &Sampler) -> Result<Vec<u32>> {
        let none = || Error::Unsupported("this backend's images have no address".into());
        let address = self.bytes.device_address().ok_or_else(none)?;
        let context = self.bytes.region.allocation.context();
        context
            .native
            .texture_object(address, &self.desc, sampler.desc())
    }
}

impl Context {
    /// A new image on the first device. Its contents are unspecified.
    ///
    /// # Errors
    /// Those of [`Context::check_image`] and of [`Context::buffer`].
    pub fn image(&self, desc: ImageDesc) -> Result<Image> {
        self.check_image(&desc)?;
        Image::over(&self.buffer(desc.span())?, desc)
    }

    /// Checks that its devices can have such an image, without making one.
    ///
    /// # Errors
    /// - [`Error::Unsupported`] if no device has images, or kernels can neither read nor write this
    ///   kind of image in this format.
    /// - [`Error::Invalid`] if the channel order cannot have the channel type, or a size is 0 or
    ///   above a device's [limit](ImageLimits).
    /// - [`Error::Pitch`] if a pitch is too small, too large, or no whole number of pixels or rows.
    pub fn check_image(&self, desc: &ImageDesc) -> Result<()> {
        check(&self.core, desc)
    }

    /// The formats in which kernels can use images of `kind` in this way.
    pub fn image_formats(&self, kind: ImageKind, access: ImageAccess) -> Vec<ImageFormat> {
        self.core.native.image_formats(kind, access)
    }
}

/// The limits of those devices that have images. There is at least one.
fn limits(context: &ContextCore) -> Result<Vec<&ImageLimits>> {
    let infos = context.devices.iter().map(|device| device.info());
    let able = infos.filter(|info| info.features.contains(Features::IMAGES));
    let limits: Vec<_> = able.map(|info| &info.details.images).collect();
    match limits.is_empty() {
        true => Err(Error::Unsupported(
            "no device of the context has images and samplers".into(),
        )),
        false => Ok(limits),
    }
}

fn check(context: &ContextCore, desc: &ImageDesc) -> Result<()> {
    limits(context)?
        .into_iter()
        .try_for_each(|limits| desc.check(limits))?;
    let ImageDesc { kind, format, .. } = *desc;
    let allows = |access| context.native.image_formats(kind, access).contains(&format);
    if !allows(ImageAccess::Read) && !allows(ImageAccess::Write) {
        let ImageFormat { order, channel } = format;
        let reason = format!("{kind:?} images of {order:?} {channel:?} pixels on this device");
        return Err(Error::Unsupported(reason));
    }
    Ok(())
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ImageDesc {
            kind, format, size, ..
        } = self.desc;
        let (size, region) = (&size[..kind.dimensions()], &self.bytes.region);
        write!(
            f,
            "Image({kind:?} {size:?} of {:?} {:?} in {region})",
            format.order, format.channel
        )
    }
}
