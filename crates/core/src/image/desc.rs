//! The shape of an image, and its check against the limits of devices.

use super::ImageFormat;
use super::format::coded;
use crate::command::Dims;
use crate::{Error, Result};

coded! {
    /// The dimensions of an image, as its type in OpenCL C names them.
    ImageKind {
        /// `image2d_t`: a width and a height.
        D2 = 0x10F1,
        /// `image3d_t`: a width, a height and a depth.
        D3 = 0x10F2,
        /// `image2d_array_t`: a width, a height and layers.
        D2Array = 0x10F3,
        /// `image1d_t`: a width.
        D1 = 0x10F4,
        /// `image1d_array_t`: a width and layers.
        D1Array = 0x10F5,
        /// `image1d_buffer_t`: a width, which can be far larger. It cannot be sampled.
        D1Buffer = 0x10F6,
    }
}

impl ImageKind {
    /// How many numbers name a pixel, the layer included.
    pub fn dimensions(self) -> usize {
        match self {
            Self::D1 | Self::D1Buffer => 1,
            Self::D1Array | Self::D2 => 2,
            Self::D2Array | Self::D3 => 3,
        }
    }

    /// The kind of a type of OpenCL C. A typedef has none.
    #[doc(hidden)]
    pub fn parse(type_name: &str) -> Option<Self> {
        Some(match type_name {
            "image1d_t" => Self::D1,
            "image1d_buffer_t" => Self::D1Buffer,
            "image1d_array_t" => Self::D1Array,
            "image2d_t" | "image2d_depth_t" => Self::D2,
            "image2d_array_t" | "image2d_array_depth_t" => Self::D2Array,
            "image3d_t" => Self::D3,
            _ => return None,
        })
    }
}

/// The access qualifier of a kernel's image parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageAccess {
    /// `read_only`.
    Read,
    /// `write_only`.
    Write,
    /// `read_write`.
    ReadWrite,
}

/// A device's limits for images and samplers. All are zero if it has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ImageLimits {
    /// The largest width and height in one or two dimensions.
    pub size_2d: [usize; 2],
    /// The largest size in three.
    pub size_3d: [usize; 3],
    /// The most layers of an array.
    pub layers: usize,
    /// The most pixels of an [`ImageKind::D1Buffer`].
    pub buffer_pixels: usize,
    /// The most images that a kernel can take, for each [`ImageAccess`] in order.
    pub arguments: [u32; 3],
    /// The most samplers that a kernel can use.
    pub samplers: u32,
}

impl ImageLimits {
    fn largest(&self, kind: ImageKind) -> [usize; 3] {
        let [width, height] = self.size_2d;
        match kind {
            ImageKind::D1 => [width, 1, 1],
            ImageKind::D1Buffer => [self.buffer_pixels, 1, 1],
            ImageKind::D1Array => [width, self.layers, 1],
            ImageKind::D2 => [width, height, 1],
            ImageKind::D2Array => [width, height, self.layers],
            ImageKind::D3 => self.size_3d,
        }
    }
}

/// The kind, format and size of an image, and how its pixels lie in memory: row by row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct ImageDesc {
    /// Its dimensions.
    pub kind: ImageKind,
    /// Its pixels.
    pub format: ImageFormat,
    /// Its size in pixels, and 1 in the dimensions that it lacks. Layers come last, so those of a
    /// one-dimensional array are its rows.
    pub size: [usize; 3],
    /// Bytes from one row to the next: a whole number of pixels.
    pub row_pitch: usize,
    /// Bytes from one slice to the next: a whole number of rows.
    pub slice_pitch: usize,
}

impl ImageDesc {
    /// An image with no gap between its rows.
    pub fn new(kind: ImageKind, format: ImageFormat, size: impl Into<Dims>) -> Self {
        let packed = Self {
            kind,
            format,
            size: size.into().padded(1),
            row_pitch: 0,
            slice_pitch: 0,
        };
        packed.with_pitches(0, 0)
    }

    /// Sets the pitches. Zero stands for no gap.
    #[must_use]
    pub fn with_pitches(mut self, row: usize, slice: usize) -> Self {
        let or = |given: usize, packed: usize| if given == 0 { packed } else { given };
        self.row_pitch = or(row, self.extent()[0]);
        self.slice_pitch = or(slice, self.row_pitch.saturating_mul(self.size[1]));
        self
    }

    /// The bytes of a pixel, or 0 if the format is none.
    pub fn pixel_size(&self) -> usize {
        self.format.pixel_size().unwrap_or(0)
    }

    /// Its width in bytes, its rows and its slices.
    pub fn extent(&self) -> [usize; 3] {
        let [width, height, depth] = self.size;
        [width.saturating_mul(self.pixel_size()), height, depth]
    }

    /// The byte at which the pixel `[x, y, z]` starts.
    pub fn offset(&self, [x, y, z]: [usize; 3]) -> usize {
        let parts = [
            x.saturating_mul(self.pixel_size()),
            y.saturating_mul(self.row_pitch),
            z.saturating_mul(self.slice_pitch),
        ];
        parts.into_iter().fold(0, usize::saturating_add)
    }

    /// The bytes from its first to its last.
    pub fn span(&self) -> usize {
        let [width, height, depth] = self.size;
        self.offset([width, height.saturating_sub(1), depth.saturating_sub(1)])
    }

    pub(super) fn check(&self, limits: &ImageLimits) -> Result<()> {
        let Self {
            kind,
            format,
            size,
            row_pitch: row,
            slice_pitch: slice,
        } = *self;
        let Some(pixel) = format.pixel_size() else {
            let reason = format!(
                "{:?} cannot have {:?} channels",
                format.order, format.channel
            );
            return Err(Error::invalid("image format", reason));
        };
        let largest = limits.largest(kind);
        if size.contains(&0) || size.iter().zip(largest).any(|(&len, most)| len > most) {
            let reason = format!("{size:?} is not from 1 to {largest:?}, as {kind:?} images are");
            return Err(Error::invalid("image size", reason));
        }
        let [width, height, _] = self.extent();
        if row < width || !row.is_multiple_of(pixel) || u32::try_from(row).is_err() {
            return Err(Error::Pitch(format!(
                "rows of {width} bytes cannot lie {row} apart: it takes whole pixels of {pixel} \
                 bytes, and less than 4 GiB"
            )));
        }
        if slice / row < height || !slice.is_multiple_of(row) || u32::try_from(slice / row).is_err()
        {
            return Err(Error::Pitch(format!(
                "{slice} bytes are not {height} or more whole rows of {row}"
            )));
        }
        Ok(())
    }
}
