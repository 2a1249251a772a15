//! Making images and samplers, and asking about images.

use ironwave::cl::binding::{cl_image_desc, cl_image_format};
use ironwave::cl::{ImageShape, Sampler};

use crate::memory::with_properties;
use crate::prelude::*;

/// # Safety
/// `format` must be null, or point to a format.
unsafe fn shape(format: *const cl_image_format, kind: u32, size: [usize; 3]) -> Result<ImageShape> {
    if format.is_null() {
        return Err(Error::new(
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "the format is null",
        ));
    }
    // SAFETY: the caller's promise.
    let format = unsafe { format.read_unaligned() };
    Ok(ImageShape::new(
        kind,
        (format.image_channel_order, format.image_channel_data_type),
        size,
    ))
}

/// `clCreateImage`.
///
/// # Safety
/// The pointers must be as the specification asks.
unsafe fn create(
    context: &Arc<Context>,
    flags: u64,
    format: *const cl_image_format,
    desc: *const cl_image_desc,
    host: *mut c_void,
) -> Result<Arc<Mem>> {
    let bad = |reason: &str| Error::new(CL_INVALID_IMAGE_DESCRIPTOR, reason);
    if desc.is_null() {
        // SAFETY: the caller's promise.
        return unsafe { shape(format, 0, [0; 3]) }.and(Err(bad("the descriptor is null")));
    }
    // SAFETY: the caller's promise.
    let desc = unsafe { desc.read_unaligned() };
    let (width, height, layers) = (desc.image_width, desc.image_height, desc.image_array_size);
    let size = match desc.image_type {
        CL_MEM_OBJECT_IMAGE1D_ARRAY => [width, layers, 1],
        CL_MEM_OBJECT_IMAGE2D => [width, height, 1],
        CL_MEM_OBJECT_IMAGE2D_ARRAY => [width, height, layers],
        CL_MEM_OBJECT_IMAGE3D => [width, height, desc.image_depth],
        _ => [width, 1, 1],
    };
    // SAFETY: the caller's promise.
    let shape = unsafe { shape(format, desc.image_type, size) }?;
    let shape = shape.with_pitches(desc.image_row_pitch, desc.image_slice_pitch);
    if desc.num_mip_levels != 0 || desc.num_samples != 0 {
        return Err(bad("mipmaps and multisampling are not supported"));
    }
    if desc.buffer.is_null() {
        // SAFETY: the caller's promise.
        return unsafe { Mem::image_with_host_ptr(context, flags, shape, host.cast()) };
    }
    let parent = get::<Mem>(desc.buffer).map_err(|error| bad(error.reason()))?;
    if !Arc::ptr_eq(parent.context(), context) {
        return Err(bad("the buffer belongs to another context"));
    } else if !host.is_null() {
        return Err(Error::new(
            CL_INVALID_HOST_PTR,
            "an image of a buffer takes no host pointer",
        ));
    }
    parent.as_image(flags, shape)
}

/// OpenCL 1.1 has no descriptor, so it blames a bad pitch on the size.
///
/// # Safety
/// As for [`Mem::image_with_host_ptr`].
unsafe fn create_old(
    context: &Arc<Context>,
    flags: u64,
    shape: ImageShape,
    host: *mut c_void,
) -> Result<Handle> {
    // SAFETY: the caller's promise.
    let image = unsafe { Mem::image_with_host_ptr(context, flags, shape, host.cast()) };
    image.map(hand_out).map_err(|error| match error.code() {
        CL_INVALID_IMAGE_DESCRIPTOR => Error::new(CL_INVALID_IMAGE_SIZE, error.reason()),
        _ => error,
    })
}

creates!(
    fn clCreateImage(
        context: Handle,
        flags: u64,
        format: *const cl_image_format,
        desc: *const cl_image_desc,
        host: *mut c_void,
    ) -> Result<Handle> {
        create(&get(context)?, flags, format, desc, host).map(hand_out)
    }

    fn clCreateImageWithProperties(
        context: Handle,
        list: *const u64,
        flags: u64,
        format: *const cl_image_format,
        desc: *const cl_image_desc,
        host: *mut c_void,
    ) -> Result<Handle> {
        let context = get(context)?;
        with_properties(list, || create(&context, flags, format, desc, host))
    }

    fn clCreateImage2D(
        context: Handle,
        flags: u64,
        format: *const cl_image_format,
        width: usize,
        height: usize,
        row_pitch: usize,
        host: *mut c_void,
    ) -> Result<Handle> {
        let context = get(context)?;
        let shape = shape(format, CL_MEM_OBJECT_IMAGE2D, [width, height, 1])?;
        create_old(&context, flags, shape.with_pitches(row_pitch, 0), host)
    }

    fn clCreateImage3D(
        context: Handle,
        flags: u64,
        format: *const cl_image_format,
        width: usize,
        height: usize,
        depth: usize,
        row_pitch: usize,
        slice_pitch: usize,
        host: *mut c_void,
    ) -> Result<Handle> {
        let context = get(context)?;
        let shape = shape(format, CL_MEM_OBJECT_IMAGE3D, [width, height, depth])?;
        create_old(
            &context,
            flags,
            shape.with_pitches(row_pitch, slice_pitch),
            host,
        )
    }

    fn clCreateSampler(
        context: Handle,
        normalized: u32,
        addressing: u32,
        filter: u32,
    ) -> Result<Handle> {
        Sampler::new(&get(context)?, normalized != CL_FALSE, addressing, filter).map(hand_out)
    }

    fn clCreateSamplerWithProperties(context: Handle, list: *const u64) -> Result<Handle> {
        Sampler::with_properties(&get(context)?, properties(list).as_deref()).map(hand_out)
    }
);

returns_status!(
    fn clGetSupportedImageFormats(
        context: Handle,
        flags: u64,
        kind: u32,
        room: u32,
        out: *mut cl_image_format,
        count: *mut u32,
    ) -> Result<()> {
        let formats = get::<Context>(context)?.image_formats(flags, kind)?;
        if !out.is_null() {
            if room == 0 {
                return invalid("there is no room for an answer");
            }
            for (index, &(order, channel)) in formats.iter().take(room as usize).enumerate() {
                put(out.add(index).cast(), [order, channel]);
            }
        }
        put(count, formats.len() as u32);
        Ok(())
    }

    fn clGetImageInfo(
        image: Handle,
        name: u32,
        size: usize,
        out: *mut c_void,
        needed: *mut usize,
    ) -> Result<()> {
        answer(get::<Mem>(image)?.image_info(name)?, size, out, needed)
    }
);
