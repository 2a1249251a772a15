//! Kernels that enqueue kernels.

use ironwave_core::{Error, Result, Source};

use crate::fixture::{Fixture, assert_error, launch};

cases! { Compiler;
    a_parent_completes_after_its_children_or_queues_are_refused,
}

const PARENT: &str = "
    kernel void parent(global uint *out, queue_t queue) {
        uint row = get_global_id(0);
        enqueue_kernel(row % 2 ? queue : get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL,
                       ndrange_1D(8), ^{ out[row * 8 + get_global_id(0)] = row; });
    }";

fn a_parent_completes_after_its_children_or_queues_are_refused(f: &Fixture) -> Result<()> {
    let details = &f.queue.device().info().details;
    let default = f.context.default_device_queue(0, None);
    if details.device_queues.is_none() {
        assert_error!(default, Error::Unsupported(_), "device-side");
        return Ok(());
    }
    let default = default?;
    assert!(default.is_default() && f.context.device_queue_count(0) == 1);
    let options = match details.opencl_c.versions.contains(&(2, 0)) {
        true => "-cl-std=CL2.0",
        false => "-cl-std=CL3.0",
    };
    let source = Source::opencl(PARENT).with_option(options);
    let kernel = f.context.build_blocking(&source)?.kernel("parent")?;
    let out = f.queue.buffer::<u32>(32)?;
    launch(&f.queue, &kernel, 4, (&out, &default))?;
    assert_eq!(f.read(&out)?, Vec::from_iter((0..32).map(|at| at / 8)));
    drop(default);
    assert_eq!(f.context.device_queue_count(0), 0);
    Ok(())
}
