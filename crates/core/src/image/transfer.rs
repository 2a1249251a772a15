//! Copies and fills of images. Each is a box of bytes, so no backend sees an image here.

use bytemuck::Pod;

use super::Image;
use crate::backend::{FillOp, Op, Place, Storage};
use crate::command::{CopyBuffer, Lowered, ReadBuffer, WriteBuffer};
use crate::queue::zeroed_vec;
use crate::{Buffer, Command, Completion, Error, Event, Layout, Queue, Result};

/// Copies one image to another.
#[derive(Debug)]
pub struct CopyImage<'a> {
    src: &'a Image,
    dst: &'a Image,
}

impl<'a> CopyImage<'a> {
    /// Copies `src` to `dst`, which has the same format and size and does not overlap it.
    pub fn new(src: &'a Image, dst: &'a Image) -> Self {
        Self { src, dst }
    }
}

impl Command for CopyImage<'_> {
    type Output = ();

    fn lower(self) -> Lowered<()> {
        let Self { src, dst } = self;
        if (src.desc.format, src.desc.size) != (dst.desc.format, dst.desc.size) {
            let reason = format!("{src:?} and {dst:?} differ in format or size");
            return Lowered::unit(Err(Error::invalid("copy", reason)));
        }
        let copy = CopyBuffer::new(&src.bytes, &dst.bytes);
        copy.with_rect(src.desc.extent(), src.layout(), dst.layout())
            .lower()
    }
}

/// Sets every pixel of an image.
#[derive(Debug)]
pub struct FillImage<'a> {
    dst: &'a Image,
    pixel: &'a [u8],
}

impl<'a> FillImage<'a> {
    /// Sets every pixel of `dst` to `pixel`: the bytes of one, as they are stored.
    pub fn new(dst: &'a Image, pixel: &'a [u8]) -> Self {
        Self { dst, pixel }
    }
}

impl Command for FillImage<'_> {
    type Output = ();

    fn lower(self) -> Lowered<()> {
        let (desc, region) = (&self.dst.desc, &self.dst.bytes.region);
        let (given, size) = (self.pixel.len(), desc.pixel_size());
        if given != size {
            let reason = format!("it has {given} bytes, and the image's pixels have {size}");
            return Lowered::unit(Err(Error::invalid("pixel", reason)));
        }
        Lowered::unit(Ok(Op::Fill(FillOp {
            dst: Place {
                storage: Storage::Allocation(region.allocation.clone()),
                offset: region.offset,
                row_pitch: desc.row_pitch,
                slice_pitch: desc.slice_pitch,
            },
            extent: desc.extent(),
            pattern: self.pixel.into(),
        })))
    }
}

impl Image {
    /// Its memory as whole pixels or channels `T`, and its extent and layout in those.
    fn elements<T: Pod>(&self) -> Result<(Buffer<T>, [usize; 3], Layout)> {
        let (size, pixel) = (Buffer::<T>::size_for(1)?, self.desc.pixel_size());
        if !pixel.is_multiple_of(size) {
            let name = std::any::type_name::<T>();
            let reason = format!("a pixel of {pixel} bytes is no whole number of `{name}`");
            return Err(Error::invalid("element type", reason));
        }
        let ([width, height, depth], row) = (self.desc.extent(), self.desc.row_pitch);
        let layout = Layout::new([row / size, self.desc.slice_pitch / row]);
        Ok((self.bytes.cast()?, [width / size, height, depth], layout))
    }
}

impl Queue {
    /// Writes a copy of `data` to `dst`: all its pixels, or their channels, row by row.
    ///
    /// # Errors
    /// [`Error::Invalid`] if a pixel is no whole number of `T` or `data` has another length than
    /// the image, [`Error::OutOfMemory`] if the host has no room for the copy, and
    /// [those of every enqueue](Queue#errors).
    pub fn upload_image<T: Pod + Send>(&self, dst: &Image, data: &[T]) -> Result<Event> {
        let (buffer, extent, layout) = dst.elements::<T>()?;
        let (given, len) = (data.len(), extent.iter().product());
        if given != len {
            let reason = format!("the source has {given} elements and the image {len}");
            return Err(Error::invalid("copy", reason));
        }
        let mut host = zeroed_vec(len)?;
        host.copy_from_slice(data);
        let write = WriteBuffer::new(&buffer, host).with_rect(extent, Layout::new(extent), layout);
        self.submit(write.lower().into_parts().0?, &[])
    }

    /// Reads all pixels of `src`, or their channels, into a new vector, row by row.
    ///
    /// # Errors
    /// [`Error::Invalid`] if a pixel is no whole number of `T`, [`Error::OutOfMemory`] if the host
    /// has no room for the vector, and [those of every enqueue](Queue#errors).
    pub fn download_image<T: Pod + Send>(&self, src: &Image) -> Result<Completion<Vec<T>>> {
        let (buffer, extent, layout) = src.elements::<T>()?;
        let read = ReadBuffer::new(&buffer, zeroed_vec(extent.iter().product())?);
        Ok(self.enqueue(read.with_rect(extent, layout, Layout::new(extent)))?)
    }

    /// Copies `src` to `dst`, which has the same format and size and does not overlap it.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the two differ in format or size, or overlap, and
    /// [those of every enqueue](Queue#errors).
    pub fn copy_image(&self, src: &Image, dst: &Image) -> Result<Event> {
        self.submit(CopyImage::new(src, dst).lower().into_parts().0?, &[])
    }

    /// Sets every pixel of `dst` to `pixel`, as it is stored.
    ///
    /// # Errors
    /// [`Error::Invalid`] if `T` has another size than a pixel, and
    /// [those of every enqueue](Queue#errors).
    pub fn fill_image<T: Pod>(&self, dst: &Image, pixel: T) -> Result<Event> {
        let fill = FillImage::new(dst, bytemuck::bytes_of(&pixel));
        self.submit(fill.lower().into_parts().0?, &[])
    }
}
