//! Overlaps pinned copies with kernels on two queues, writes a trace, and measures the overlap in it.
//!
//! `IRONWAVE_BACKEND=opencl cargo run --release -p ironwave --all-features --example overlap -- FILE`

use std::error::Error;
use std::sync::Arc;

use ironwave::agents::{Summary, Trace};
use ironwave::{DeviceKind, Grid, Runtime, Source};

const BODY: &str = "unsigned x = data[i];
    for (unsigned round = 0; round < rounds; round++) x = (x ^ (x >> 13)) * 2654435761u + round;
    data[i] = x;";
const CHUNKS: usize = 8;

fn scramble(x: u32, rounds: u32) -> u32 {
    let round = |x: u32, i| (x ^ (x >> 13)).wrapping_mul(2_654_435_761).wrapping_add(i);
    (0..rounds).fold(x, round)
}

fn source(runtime: &Runtime) -> Source {
    match runtime.backend() {
        "hip" => Source::hip(format!(
            "extern \"C\" __global__ void scramble(unsigned *data, unsigned rounds) {{
            unsigned i = blockIdx.x * blockDim.x + threadIdx.x; {BODY} }}"
        )),
        _ => Source::opencl(format!(
            "kernel void scramble(global unsigned *data, unsigned rounds) {{
            size_t i = get_global_id(0); {BODY} }}"
        )),
    }
}

fn run(runtime: &Runtime) -> Result<(), Box<dyn Error>> {
    // Sized so that a kernel takes about as long as its two copies.
    let (len, rounds): (usize, u32) = match (runtime.backend(), runtime.devices()[0].info().kind) {
        ("sim", _) => (1 << 16, 1),
        (_, DeviceKind::Gpu) => (1 << 23, 2000),
        _ => (1 << 20, 8),
    };
    let context = runtime.context()?;
    let program = context.build_blocking(&source(runtime))?;
    let kernel = program.kernel("scramble")?;
    let (copies, compute) = (context.queue()?, context.queue()?);
    let mut chunks = Vec::new();
    for chunk in 0..CHUNKS {
        let mut host = context.host_buffer::<u32>(len)?;
        host.fill(chunk as u32);
        chunks.push((host, context.buffer::<u32>(len)?));
    }

    // Each kernel waits for its upload, and each download for its kernel, by the buffer they share.
    let mut uploads = Vec::new();
    for (host, data) in chunks {
        uploads.push((copies.write(&data, host)?, data.clone()));
        // SAFETY: each work-item touches its own element.
        unsafe { compute.launch(&kernel, Grid::new(len).with_group(256), (&data, rounds)) }?;
    }
    let mut downloads = Vec::new();
    for (upload, data) in uploads {
        downloads.push((copies.read(&data, upload.wait()?)?, data));
    }
    copies.finish_blocking()?;
    for (chunk, (download, _)) in downloads.into_iter().enumerate() {
        let expected = scramble(chunk as u32, rounds);
        if download.wait()?.iter().any(|&x| x != expected) {
            return Err(format!("chunk {chunk} is wrong").into());
        }
    }
    Ok(())
}

/// The start and the end of each slice of `category`, in milliseconds.
fn slices(trace: &serde_json::Value, category: &str) -> Vec<(f64, f64)> {
    let events = trace["traceEvents"].as_array().into_iter().flatten();
    let span = |event: &serde_json::Value| {
        let (start, length) = (event["ts"].as_f64()?, event["dur"].as_f64()?);
        Some((start / 1000.0, (start + length) / 1000.0))
    };
    let chosen = events.filter(|event| event["cat"] == category);
    chosen.filter_map(span).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).unwrap_or("overlap.json".into());
    let runtime = ironwave::open()?;
    let summary = Arc::new(Summary::new(&runtime));
    runtime.attach(Arc::new(Trace::create(&path, &runtime)?));
    runtime.attach(summary.clone());
    run(&runtime)?;
    runtime.detach_all();

    let trace = serde_json::from_slice(&std::fs::read(&path)?)?;
    let (copies, kernels) = (slices(&trace, "copy"), slices(&trace, "kernel"));
    let shared = |copy: &(f64, f64)| -> f64 {
        let with = |kernel: &(f64, f64)| (copy.1.min(kernel.1) - copy.0.max(kernel.0)).max(0.0);
        kernels.iter().map(with).sum()
    };
    let overlap: f64 = copies.iter().map(shared).sum();
    let copying: f64 = copies.iter().map(|(start, end)| end - start).sum();
    println!("{}: {summary}", runtime.devices()[0].info().name);
    println!(
        "{} of {} copies overlap one of {} kernels, for {overlap:.3} ms of their {copying:.3} ms",
        copies.iter().filter(|copy| shared(copy) > 0.0).count(),
        copies.len(),
        kernels.len(),
    );
    Ok(())
}
