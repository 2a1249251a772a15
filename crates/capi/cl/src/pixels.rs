//! Reads, writes, copies, fills and maps of images.

use ironwave::cl::Pixels;

use crate::prelude::*;
use crate::transfer::triple;

fn pixels(host: *const c_void, row_pitch: usize, slice_pitch: usize) -> Result<Pixels> {
    Ok(Pixels {
        start: pointer(host)?,
        row_pitch,
        slice_pitch,
    })
}

creates!(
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
        Events(count, wait, event).map(&image, blocking, |wait| {
            let (pixels, event) =
                queue.enqueue_map_image((&image, triple(origin)?), flags, triple(region)?, wait)?;
            put(row_pitch, pixels.row_pitch);
            put(slice_pitch, pixels.slice_pitch);
            Ok((pixels.start, event))
        })
    }
);

returns_status!(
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
);
