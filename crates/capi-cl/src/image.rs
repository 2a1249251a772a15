//! Images and samplers.

use ironwave::cl::{ImageShape, Pixels, Sampler};

use crate::prelude::*;
use crate::transfer::triple;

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

fn pixels(host: *const c_void, row_pitch: usize, slice_pitch: usize) -> Result<Pixels> {
    Ok(Pixels {
        start: pointer(host)?,
        row_pitch,
        slice_pitch,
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
        let (context, list) = (get(context)?, properties(list));
        if let Some((name, _)) = list.iter().flatten().next() {
            return Err(Error::new(
                CL_INVALID_PROPERTY,
                format!("{name:#x} is no property of an image"),
            ));
        }
        let image = create(&context, flags, format, desc, host)?;
        if list.is_some() {
            image.note_empty_properties();
        }
        Ok(hand_out(image))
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

    fn clEnqueueMapImage(
        queue: Handle,
        image: Handle,
        blocking: u32,
        flags: u64,
        origin: *const usize,
        region: *const usize,
        row_pitch: *mut usize,
        slice_pitch: *mut usize,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<Handle> {
        let (queue, image) = (get::<Queue>(queue)?, get::<Mem>(image)?);
        let has_slices = image.image_info(CL_IMAGE_SLICE_PITCH)?.number() != Some(0);
        if row_pitch.is_null() || (has_slices && slice_pitch.is_null()) {
            return invalid("there is no room for the pitches");
        }
        let mut start: Handle = std::ptr::null_mut();
        let mapped = Events(count, wait, event).enqueue(blocking, |wait| {
            let (pixels, event) =
                queue.enqueue_map_image((&image, triple(origin)?), flags, triple(region)?, wait)?;
            put(row_pitch, pixels.row_pitch);
            put(slice_pitch, pixels.slice_pitch);
            start = pixels.start.as_ptr().cast();
            Ok(event)
        });
        // The program gets no pointer with which to end a map whose wait failed.
        mapped
            .inspect_err(|_| image.forget_map(start.cast()))
            .map(|()| start)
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

    fn clEnqueueReadImage(
        queue: Handle,
        image: Handle,
        blocking: u32,
        origin: *const usize,
        region: *const usize,
        row_pitch: usize,
        slice_pitch: usize,
        host: *mut c_void,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, image) = (get::<Queue>(queue)?, get::<Mem>(image)?);
        let host = pixels(host, row_pitch, slice_pitch)?;
        Events(count, wait, event).enqueue(blocking, |wait| {
            queue.enqueue_read_image((&image, triple(origin)?), host, triple(region)?, wait)
        })
    }

    fn clEnqueueWriteImage(
        queue: Handle,
        image: Handle,
        blocking: u32,
        origin: *const usize,
        region: *const usize,
        row_pitch: usize,
        slice_pitch: usize,
        host: *const c_void,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, image) = (get::<Queue>(queue)?, get::<Mem>(image)?);
        let host = pixels(host, row_pitch, slice_pitch)?;
        Events(count, wait, event).enqueue(blocking, |wait| {
            queue.enqueue_write_image((&image, triple(origin)?), host, triple(region)?, wait)
        })
    }

    fn clEnqueueCopyImage(
        queue: Handle,
        src: Handle,
        dst: Handle,
        src_origin: *const usize,
        dst_origin: *const usize,
        region: *const usize,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, src, dst) = (get::<Queue>(queue)?, get::<Mem>(src)?, get::<Mem>(dst)?);
        let (src, dst) = ((&*src, triple(src_origin)?), (&*dst, triple(dst_origin)?));
        Events(count, wait, event).enqueue(CL_FALSE, |wait| {
            queue.enqueue_copy_image(src, dst, triple(region)?, wait)
        })
    }

    fn clEnqueueCopyImageToBuffer(
        queue: Handle,
        src: Handle,
        dst: Handle,
        origin: *const usize,
        region: *const usize,
        offset: usize,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, src, dst) = (get::<Queue>(queue)?, get::<Mem>(src)?, get::<Mem>(dst)?);
        let (src, region) = ((&*src, triple(origin)?), triple(region)?);
        Events(count, wait, event).enqueue(CL_FALSE, |wait| {
            queue.enqueue_copy_image_to_buffer(src, (&dst, offset), region, wait)
        })
    }

    fn clEnqueueCopyBufferToImage(
        queue: Handle,
        src: Handle,
        dst: Handle,
        offset: usize,
        origin: *const usize,
        region: *const usize,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, src, dst) = (get::<Queue>(queue)?, get::<Mem>(src)?, get::<Mem>(dst)?);
        let (dst, region) = ((&*dst, triple(origin)?), triple(region)?);
        Events(count, wait, event).enqueue(CL_FALSE, |wait| {
            queue.enqueue_copy_buffer_to_image((&src, offset), dst, region, wait)
        })
    }

    fn clEnqueueFillImage(
        queue: Handle,
        image: Handle,
        colour: *const c_void,
        origin: *const usize,
        region: *const usize,
        count: u32,
        wait: *const Handle,
        event: *mut Handle,
    ) -> Result<()> {
        let (queue, image) = (get::<Queue>(queue)?, get::<Mem>(image)?);
        let colour = match (image.image_info(CL_IMAGE_FORMAT)?, pointer(colour)?) {
            // The colour of a depth image is one float.
            (Info::Format(CL_DEPTH, _), colour) => [colour.cast().read_unaligned(); 4],
            (_, colour) => colour.cast().read_unaligned(),
        };
        Events(count, wait, event).enqueue(CL_FALSE, |wait| {
            queue.enqueue_fill_image((&image, triple(origin)?), colour, triple(region)?, wait)
        })
    }

    fn clRetainSampler(handle: Handle) -> Result<()> {
        retain::<Sampler>(handle)
    }

    fn clReleaseSampler(handle: Handle) -> Result<()> {
        release::<Sampler>(handle)
    }

    fn clGetSamplerInfo(
        handle: Handle,
        name: u32,
        size: usize,
        out: *mut c_void,
        needed: *mut usize,
    ) -> Result<()> {
        let info = crate::handle::info::<Sampler>(handle, name, CL_SAMPLER_REFERENCE_COUNT)?;
        answer(info, size, out, needed)
    }
);
