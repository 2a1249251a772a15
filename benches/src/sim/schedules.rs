//! A test of ten commands on a runtime of its own: under the harness, and on PoCL.

use std::time::Instant;

use anyhow::Result;
use ironwave::opencl::OpenCl;
use ironwave::testing::Check;
use ironwave::{Runtime, Source};

use crate::sim::engine::Engine;
use crate::sim::measure::median;

const SCHEDULES: u32 = 12;
const ITEMS: usize = 256;
const ADD: &str = "kernel void add(global const uint *a, global uint *b) {
    b[get_global_id(0)] += a[get_global_id(0)];
}";

/// The seconds of one run, with the program built from source or from the engine's own binary.
pub fn time(platform: &str, is_binary: bool) -> Result<f64> {
    let is_ours = platform == Engine::Ironwave.platform();
    let pocl = || Runtime::new(OpenCl::new().with_platform(platform));
    let mut source = Source::opencl(ADD);
    if is_binary {
        let runtime = if is_ours { ironwave::open()? } else { pocl()? };
        source = Source::binary(runtime.context()?.build_blocking(&source)?.binary()?);
    }
    median(|| {
        let (start, source) = (Instant::now(), source.clone());
        if is_ours {
            let check = Check::new().with_schedules(SCHEDULES.into());
            check.run(move |run| test(run.runtime(), &source));
        } else {
            (0..SCHEDULES).try_for_each(|_| Ok::<_, anyhow::Error>(test(&pocl()?, &source)?))?;
        }
        Ok(start.elapsed() / SCHEDULES)
    })
}

fn test(runtime: &Runtime, source: &Source) -> ironwave::Result<()> {
    let (first, second) = (runtime.queue()?, runtime.queue()?);
    let add = first.context().build_blocking(source)?.kernel("add")?;
    let (a, b) = (
        first.upload(&[1u32; ITEMS])?,
        second.upload(&[2u32; ITEMS])?,
    );
    let (c, d) = (first.buffer::<u32>(ITEMS)?, first.buffer::<u32>(ITEMS)?);
    second.fill(&c, 5)?;
    for (queue, arguments) in [(&first, (&a, &b)), (&second, (&b, &c)), (&first, (&a, &c))] {
        // SAFETY: the kernel touches one element of each buffer for each work-item.
        unsafe { queue.launch(&add, ITEMS, arguments) }?;
    }
    second.copy(&c, &d)?;
    first.fill(&c, 7)?;
    assert_eq!(second.download(&d)?.wait()?, [9; ITEMS]);
    assert_eq!(first.download(&c)?.wait()?, [7; ITEMS]);
    Ok(())
}
