//! What a driver allows of images.

use ironwave_core::{ChannelOrder, ChannelType, ImageAccess, ImageFormat, ImageKind, ImageLimits};
use opencl_sys as cl;

use crate::context::Shared;
use crate::device::fact;
use crate::sys::{Raw, call};

/// More formats than OpenCL can name.
const ROOM: usize = 1024;

/// The limits of a device that has images.
pub(crate) fn limits(id: Raw) -> ImageLimits {
    let word = |what: u32| fact(id, what).value::<u32>().unwrap_or(0);
    let size = |what: u32| fact(id, what).value::<usize>().unwrap_or(0);
    let mut limits = ImageLimits::default();
    limits.size_2d = [
        cl::CL_DEVICE_IMAGE2D_MAX_WIDTH,
        cl::CL_DEVICE_IMAGE2D_MAX_HEIGHT,
    ]
    .map(size);
    limits.size_3d = [
        cl::CL_DEVICE_IMAGE3D_MAX_WIDTH,
        cl::CL_DEVICE_IMAGE3D_MAX_HEIGHT,
        cl::CL_DEVICE_IMAGE3D_MAX_DEPTH,
    ]
    .map(size);
    limits.layers = size(cl::CL_DEVICE_IMAGE_MAX_ARRAY_SIZE);
    limits.buffer_pixels = size(cl::CL_DEVICE_IMAGE_MAX_BUFFER_SIZE);
    limits.arguments = [
        cl::CL_DEVICE_MAX_READ_IMAGE_ARGS,
        cl::CL_DEVICE_MAX_WRITE_IMAGE_ARGS,
        cl::CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS,
    ]
    .map(word);
    limits.samplers = word(cl::CL_DEVICE_MAX_SAMPLERS);
    limits
}

/// The driver's formats that core has a name for.
pub(crate) fn formats(context: &Shared, kind: ImageKind, access: ImageAccess) -> Vec<ImageFormat> {
    let mut limits = context
        .devices
        .iter()
        .map(|device| &device.info.details.images);
    if limits.all(|limits| limits.arguments[access as usize] == 0) {
        return Vec::new();
    }
    let flags = match access {
        ImageAccess::Read => cl::CL_MEM_READ_ONLY,
        ImageAccess::Write => cl::CL_MEM_WRITE_ONLY,
        ImageAccess::ReadWrite => cl::CL_MEM_KERNEL_READ_AND_WRITE,
    };
    let (mut codes, mut count) = (vec![[0_u32; 2]; ROOM], 0);
    let (raw, out) = (context.raw(), codes.as_mut_ptr().cast());
    // SAFETY: a `cl_image_format` is two words, and the list has room for that many.
    let listed = unsafe {
        call!(clGetSupportedImageFormats(
            raw,
            flags,
            kind.code(),
            ROOM as u32,
            out,
            &raw mut count
        ))
    };
    codes.truncate(listed.map_or(0, |()| count as usize));
    let named = |[order, channel]: [u32; 2]| {
        let format = ImageFormat::new(
            ChannelOrder::from_code(order)?,
            ChannelType::from_code(channel)?,
        );
        format.pixel_size().map(|_| format)
    };
    codes.into_iter().filter_map(named).collect()
}
