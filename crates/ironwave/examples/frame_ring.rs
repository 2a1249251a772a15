//! A ring of video frames from one device to another, with signals in both directions.
//!
//! The camera writes each frame straight into the display's memory and signals it. The display
//! signals back when a slot is free again. The two share no context, and the host only enqueues.

use ironwave::{Buffer, Error, Queue, Result};

const FRAMES: u32 = 10;
const SLOTS: u32 = 3;
const PIXELS: usize = 64 * 48;

/// Lets `writer` write `buffer`, which belongs to `owner`.
fn share(owner: &Queue, buffer: &Buffer<u32>, writer: &Queue) -> Result<Buffer<u32>> {
    let address = owner.make_resident_blocking(buffer)?;
    // SAFETY: `main` keeps both bus buffers until both queues have finished.
    unsafe { writer.context().external_buffer(0, address, buffer.len()) }
}

fn slot(ring: &Buffer<u32>, frame: u32) -> Result<Buffer<u32>> {
    let start = (frame % SLOTS) as usize * PIXELS;
    ring.slice(start..start + PIXELS)
}

fn main() -> Result<()> {
    let runtime = ironwave::open()?;
    let [first, second, ..] = runtime.devices() else {
        return Err(Error::Unsupported("this example needs two devices".into()));
    };
    let queue_on = |device| {
        runtime
            .create_context(std::slice::from_ref(device))?
            .queue()
    };
    let (camera, display) = (queue_on(first)?, queue_on(second)?);

    // The ring's signal counts the frames written, and this one the frames shown.
    let ring = display.context().bus_buffer(0, SLOTS as usize * PIXELS)?;
    let shown = camera.context().bus_buffer(0, 1)?;
    let remote_ring = share(&display, &ring, &camera)?;
    let remote_shown = share(&camera, &shown, &display)?;

    for frame in 0..FRAMES {
        camera.wait_signal(&shown, (frame + 1).saturating_sub(SLOTS))?;
        camera.fill(&slot(&remote_ring, frame)?, 100 + frame)?;
        camera.write_signal(&remote_ring, frame + 1)?;
    }
    let mut pictures = Vec::new();
    for frame in 0..FRAMES {
        display.wait_signal(&ring, frame + 1)?;
        pictures.push(display.download(&slot(&ring, frame)?)?);
        display.write_signal(&remote_shown, frame + 1)?;
    }
    for (frame, picture) in pictures.into_iter().enumerate() {
        let mut colours = picture.wait()?;
        colours.dedup();
        println!("frame {frame}: {colours:?}");
    }
    display.finish_blocking()?;
    camera.finish_blocking()
}
