//! Making images, and their queries. An image is a memory object whose bytes are its rows.

use std::sync::Arc;

use ironwave_core::backend::observer::Call;
use ironwave_core::command::Raw;
use ironwave_core::{
    self as core, ChannelOrder, ChannelType, Image, ImageAccess, ImageDesc, ImageFormat, ImageKind,
};

use super::{Mem, flags};
use crate::consts::*;
use crate::error::{bail, ensure};
use crate::{Context, Error, Info, Result};

/// The type, format, size and pitches of an image: `cl_image_format` and `cl_image_desc` in one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageShape {
    kind: u32,
    format: (u32, u32),
    size: [usize; 3],
    pitches: (usize, usize),
}

impl ImageShape {
    /// `kind` is a `CL_MEM_OBJECT_IMAGE` constant, and `format` a channel order and a channel type.
    /// `size` is the image as a region: its layers come last, and then 1 for each unused dimension.
    pub fn new(kind: u32, format: (u32, u32), size: [usize; 3]) -> Self {
        Self {
            kind,
            format,
            size,
            pitches: (0, 0),
        }
    }

    /// Sets the pitches of the host's memory, or of the buffer. Zero stands for no gap.
    #[must_use]
    pub fn with_pitches(self, row: usize, slice: usize) -> Self {
        Self {
            pitches: (row, slice),
            ..self
        }
    }

    /// The image in core's terms, once each fault has been given its own code.
    fn check(self, context: &Context, flags: u64) -> Result<ImageDesc> {
        let (order, channel) = self.format;
        let is_named = (CL_R..=CL_ABGR).contains(&order)
            && (CL_SNORM_INT8..=CL_UNORM_INT_101010_2).contains(&channel);
        let format = ChannelOrder::from_code(order).zip(ChannelType::from_code(channel));
        let format = format.map(|(order, channel)| ImageFormat::new(order, channel));
        ensure!(
            is_named && format.is_none_or(|it| it.pixel_size().is_some()),
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "the order {order:#x} and the type {channel:#x} make no format"
        );
        let Some(kind) = ImageKind::from_code(self.kind) else {
            bail!(
                CL_INVALID_IMAGE_DESCRIPTOR,
                "{:#x} is no type of image",
                self.kind
            );
        };
        let has_images = context.online().any(|it| it.has(core::Features::IMAGES));
        ensure!(
            has_images,
            CL_INVALID_OPERATION,
            "no device of the context has images"
        );
        let supported = formats(context.core()?, flags, kind);
        let Some(format) = format.filter(|it| supported.contains(it)) else {
            bail!(
                CL_IMAGE_FORMAT_NOT_SUPPORTED,
                "no {kind:?} image with the flags {flags:#x} has the order {order:#x} and the type {channel:#x}"
            );
        };
        let ((row, slice), packed) = (self.pitches, ImageDesc::new(kind, format, self.size));
        let desc = match kind {
            ImageKind::D1Array if slice != 0 => packed.with_pitches(slice, 0),
            ImageKind::D2Array | ImageKind::D3 => packed.with_pitches(row, slice),
            _ => packed.with_pitches(row, 0),
        };
        context
            .core()?
            .check_image(&desc)
            .map_err(|error| match error {
                core::Error::Pitch(_) => error.into(),
                _ => Error::new(CL_INVALID_IMAGE_SIZE, error.to_string()),
            })?;
        Ok(desc)
    }
}

/// The formats that an image with these flags can have.
fn formats(context: &core::Context, flags: u64, kind: ImageKind) -> Vec<ImageFormat> {
    let of = |access| context.image_formats(kind, access);
    if flags & CL_MEM_KERNEL_READ_AND_WRITE != 0 {
        of(ImageAccess::ReadWrite)
    } else if flags & CL_MEM_READ_ONLY != 0 {
        of(ImageAccess::Read)
    } else if flags & CL_MEM_WRITE_ONLY != 0 {
        of(ImageAccess::Write)
    } else {
        let (mut read, written) = (of(ImageAccess::Read), of(ImageAccess::Write));
        read.retain(|format| written.contains(format));
        read
    }
}

/// The bytes of all rows of an image, the gap after the last included.
fn full_size(desc: &ImageDesc) -> usize {
    desc.slice_pitch.saturating_mul(desc.size[2])
}

impl Context {
    /// `clGetSupportedImageFormats`: each channel order with its channel type.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` for wrong flags, or a `kind` that is no type of image.
    pub fn image_formats(&self, flags: u64, kind: u32) -> Result<Vec<(u32, u32)>> {
        flags::of_image(flags & !CL_MEM_KERNEL_READ_AND_WRITE)?;
        let Some(kind) = ImageKind::from_code(kind) else {
            bail!(CL_INVALID_VALUE, "{kind:#x} is no type of image");
        };
        let all = self
            .core()
            .into_iter()
            .flat_map(|core| formats(core, flags, kind));
        Ok(all.map(|it| (it.order.code(), it.channel.code())).collect())
    }
}

impl Mem {
    /// `clCreateImage` with no host pointer and no buffer.
    ///
    /// # Errors
    /// - `CL_INVALID_IMAGE_FORMAT_DESCRIPTOR` for no format, and `CL_IMAGE_FORMAT_NOT_SUPPORTED`.
    /// - `CL_INVALID_IMAGE_DESCRIPTOR` for a wrong type or pitch, and `CL_INVALID_IMAGE_SIZE`.
    /// - `CL_INVALID_OPERATION` if no device has images, and those of [`Mem::new`].
    pub fn new_image(context: &Arc<Context>, flags: u64, shape: ImageShape) -> Result<Arc<Self>> {
        // SAFETY: there is no host memory.
        unsafe { Self::image_with_host_ptr(context, flags, shape, std::ptr::null_mut()) }
    }

    /// `clCreateImage` with no buffer.
    ///
    /// # Errors
    /// Those of [`Mem::new_image`] and of [`Mem::with_host_ptr`].
    ///
    /// # Safety
    /// As for [`Mem::with_host_ptr`], with the bytes from the image's first pixel to its last.
    pub unsafe fn image_with_host_ptr(
        context: &Arc<Context>,
        flags: u64,
        shape: ImageShape,
        host: *mut u8,
    ) -> Result<Arc<Self>> {
        let _call = Call::enter("clCreateImage");
        let flags = flags::of_image(flags)?;
        let desc = shape.check(context, flags)?;
        ensure!(
            desc.kind != ImageKind::D1Buffer,
            CL_INVALID_IMAGE_DESCRIPTOR,
            "an image of this type needs a buffer"
        );
        ensure!(
            !host.is_null() || shape.pitches == (0, 0),
            CL_INVALID_IMAGE_DESCRIPTOR,
            "pitches need a host pointer or a buffer"
        );
        let too_large = |error: Error| Error::new(CL_INVALID_IMAGE_SIZE, error.reason());
        context.check_size(desc.span()).map_err(too_large)?;
        // SAFETY: the caller's promise.
        let mut mem = unsafe { Self::create(context, flags, desc.span(), host) }?;
        mem.image = Some(Image::over(mem.buffer(), desc)?);
        Ok(Arc::new(mem))
    }

    /// `clCreateImage` of this object's memory: a buffer's as a buffer image or a 2D image, or a 2D
    /// image's with another channel order.
    ///
    /// # Errors
    /// Those of [`Mem::new_image`] for the shape, which must fit this object, and
    /// `CL_INVALID_VALUE` if the flags are wrong or allow more than its own.
    pub fn as_image(self: &Arc<Self>, flags: u64, mut shape: ImageShape) -> Result<Arc<Self>> {
        let (bad, flags) = (
            CL_INVALID_IMAGE_DESCRIPTOR,
            flags::of_sub_buffer(flags, self.flags)?,
        );
        ensure!(
            self.flags & flags::BUS == 0,
            bad,
            "a buffer on the bus cannot hold an image"
        );
        let former = self.image.as_ref().map(Image::desc);
        if let Some(former) = former.filter(|_| shape.pitches == (0, 0)) {
            shape.pitches.0 = former.row_pitch;
        }
        let desc = shape.check(&self.context, flags)?;
        if let Some(former) = former {
            let traits = |it: &ImageDesc| {
                (
                    it.kind,
                    it.size,
                    it.row_pitch,
                    it.format.channel,
                    it.pixel_size(),
                )
            };
            ensure!(
                desc.kind == ImageKind::D2 && traits(&desc) == traits(former),
                CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                "an image of an image is 2D, and differs from it only in the order of its channels"
            );
        } else {
            let is_flat = matches!(desc.kind, ImageKind::D1Buffer | ImageKind::D2);
            ensure!(
                is_flat,
                bad,
                "a {:?} image cannot be made of a buffer",
                desc.kind
            );
            let (needed, size) = (full_size(&desc), self.size());
            ensure!(
                needed <= size,
                CL_INVALID_IMAGE_SIZE,
                "it takes {needed} bytes, and the buffer has {size}"
            );
        }
        let image = Image::over(self.buffer(), desc)?;
        let mut mem = Self::over(&self.context, flags, image.bytes().clone());
        (mem.image, mem.parent) = (Some(image), Some((self.clone(), 0)));
        (mem.host_ptr, mem.uses_svm, mem.ready) =
            (self.host_ptr, self.uses_svm, self.ready.clone());
        Ok(Arc::new(mem))
    }

    /// Its pixels, or the error for a buffer where an image is needed.
    pub(crate) fn image(&self) -> Result<&Image> {
        let buffer = || Error::new(CL_INVALID_MEM_OBJECT, "it is a buffer, and not an image");
        self.image.as_ref().ok_or_else(buffer)
    }

    /// What a kernel receives of it.
    pub(crate) fn as_argument(&self) -> Raw<'_> {
        self.image
            .as_ref()
            .map_or(Raw::Memory(self.buffer()), Raw::Image)
    }

    /// `CL_MEM_TYPE` and `CL_MEM_SIZE`.
    pub(super) fn type_and_size(&self) -> (u32, usize) {
        match self.image.as_ref().map(Image::desc) {
            Some(desc) => (desc.kind.code(), full_size(desc)),
            None => (CL_MEM_OBJECT_BUFFER, self.size()),
        }
    }

    /// The row pitch and the slice pitch of an image, as OpenCL tells them.
    pub(crate) fn pitches(&self) -> Result<(usize, usize)> {
        let desc = self.image()?.desc();
        Ok(match desc.kind {
            ImageKind::D1Array => (desc.row_pitch, desc.row_pitch),
            ImageKind::D2Array | ImageKind::D3 => (desc.row_pitch, desc.slice_pitch),
            _ => (desc.row_pitch, 0),
        })
    }

    /// `clGetImageInfo`.
    ///
    /// # Errors
    /// `CL_INVALID_MEM_OBJECT` if it is no image, and `CL_INVALID_VALUE` for an unknown query.
    pub fn image_info(&self, name: u32) -> Result<Info> {
        use ImageKind::*;
        let desc = self.image()?.desc();
        let [width, rows, slices] = desc.size;
        Ok(match (name, desc.kind) {
            (CL_IMAGE_FORMAT, _) => {
                Info::Format(desc.format.order.code(), desc.format.channel.code())
            }
            (CL_IMAGE_ELEMENT_SIZE, _) => desc.pixel_size().into(),
            (CL_IMAGE_ROW_PITCH, _) => self.pitches()?.0.into(),
            (CL_IMAGE_SLICE_PITCH, _) => self.pitches()?.1.into(),
            (CL_IMAGE_WIDTH, _) => width.into(),
            (CL_IMAGE_HEIGHT, D2 | D2Array | D3) | (CL_IMAGE_ARRAY_SIZE, D1Array) => rows.into(),
            (CL_IMAGE_DEPTH, D3) | (CL_IMAGE_ARRAY_SIZE, D2Array) => slices.into(),
            (CL_IMAGE_HEIGHT | CL_IMAGE_DEPTH | CL_IMAGE_ARRAY_SIZE, _) => Info::Size(0),
            (CL_IMAGE_BUFFER, _) => Info::Object(self.parent.as_ref().map(|it| it.0.clone() as _)),
            (CL_IMAGE_NUM_MIP_LEVELS | CL_IMAGE_NUM_SAMPLES, _) => Info::Uint(0),
            _ => return Err(Error::unknown_query(name)),
        })
    }
}
