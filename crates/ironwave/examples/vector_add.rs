//! Adds two vectors on whichever backend the environment names.

use ironwave::Source;

const ADD: &str = "kernel void add(global const float *a, global const float *b, global float *c) {
    size_t i = get_global_id(0);
    c[i] = a[i] + b[i];
}";

fn main() -> ironwave::Result<()> {
    let queue = ironwave::open()?.queue()?;
    let program = queue.context().build_blocking(&Source::opencl(ADD))?;
    let a = queue.upload(&[1.0f32, 2.0, 3.0, 4.0])?;
    let b = queue.upload(&[10.0f32, 20.0, 30.0, 40.0])?;
    let c = queue.buffer::<f32>(4)?;
    // SAFETY: the kernel touches one element of each buffer for each work-item.
    unsafe { queue.launch(&program.kernel("add")?, 4, (&a, &b, &c)) }?;
    println!("{:?}", queue.download(&c)?.wait()?);
    Ok(())
}
