//! Uploads, computes and downloads on three queues, which order themselves by the buffers they use.
//!
//! Its output is the same on every backend.

use std::time::Duration;

use ironwave::{Grid, Local, Options, Source};

const KERNELS: &str = "
kernel void scramble(global uint *data, uint rounds) {
    uint x = data[get_global_id(0)];
    for (uint i = 0; i < rounds; i++) x = rotate(x * 2654435761u, 13u) ^ i;
    data[get_global_id(0)] = x;
}

kernel void sum(global const uint *data, global uint *total, local uint *tile) {
    size_t me = get_local_id(0);
    tile[me] = data[get_global_id(0)];
    for (size_t step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < step) tile[me] += tile[me + step];
    }
    if (me == 0) atomic_add(total, tile[0]);
}";

const CHUNKS: usize = 4;
const CHUNK: usize = 1 << 14;
const GROUP: usize = 128;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = Options::new().open().await?.context()?;
    let program = context.build(&Source::opencl(KERNELS)).await?;
    let (scramble, sum) = (program.kernel("scramble")?, program.kernel("sum")?);
    let (upload, compute, download) = (context.queue()?, context.queue()?, context.queue()?);

    let mut totals = Vec::new();
    for chunk in 0..CHUNKS {
        let input: Vec<u32> = (0..CHUNK).map(|i| (chunk * CHUNK + i) as u32).collect();
        let (data, total) = (upload.upload(&input)?, compute.zeros::<u32>(1)?);
        let grid = Grid::new(CHUNK).with_group(GROUP);
        // SAFETY: each work-item touches its own element of `data` and of the tile.
        unsafe {
            compute.launch(&scramble, grid, (&data, 16u32))?;
            compute.launch(&sum, grid, (&data, &total, Local::<u32>::new(GROUP)))?;
        }
        totals.push(download.download(&total)?);
    }
    for (chunk, total) in totals.into_iter().enumerate() {
        let total = tokio::time::timeout(Duration::from_secs(60), total).await??;
        println!("chunk {chunk}: {}", total[0]);
    }
    Ok(())
}
