//! The checks of a launch, and what their errors say.

use ironwave_core::backend::Op;
use ironwave_core::command::{Launch, Raw};
use ironwave_core::{Arguments, Command, Grid, Kernel, Local, Null};

use crate::driver::{kernel, open};

fn lowered(kernel: &Kernel, grid: impl Into<Grid>, args: impl Arguments) -> String {
    // SAFETY: the command is never enqueued.
    let lowered = unsafe { Launch::new(kernel, grid, args) }.lower();
    lowered.op().map_or_else(|e| e.to_string(), Op::to_string)
}

#[test]
fn an_error_names_the_argument() {
    let (_, context) = open();
    let k = kernel(&context, "const float4* x, local int* t, uint n");
    let x = context.buffer::<f32>(12).unwrap();
    let t = Local::<i32>::new(4);
    let raw = [Raw::Address(8), Raw::Local(4), Raw::Value(&[1, 0, 0, 0])];
    let lines = [
        lowered(&k, 1, (&x, t, 7)),
        lowered(&k, 1, (x.cast::<[f32; 4]>().unwrap(), t, 7u32)),
        lowered(&k, 1, (Null, t, 7)),
        lowered(&k, 1, &raw[..]),
        lowered(&k, 1, (&x, t)),
        lowered(&k, 1, (x.cast::<i32>().unwrap(), t, 7)),
        lowered(&k, 1, (x.cast::<[f32; 3]>().unwrap(), t, 7)),
        lowered(&k, 1, (1u64, t, 7)),
        lowered(&k, 1, (&x, &x, 7)),
        lowered(&k, 1, (&x, Local::<f32>::new(4), 7)),
        lowered(&k, 1, (&x, Local::<i32>::new(usize::MAX), 7)),
        lowered(&k, 1, (&x, t, 7usize)),
        lowered(&k, 1, (&x, t, 7.0f32)),
        lowered(&k, 1, (&x, t, -7)),
    ];
    insta::assert_snapshot!(lines.join("\n"));
}

#[test]
fn a_grid_is_settled_or_refused_with_the_reason() {
    let (_, context) = open();
    let k = kernel(&context, "");
    let grids = [
        Grid::new(1000),
        Grid::new(1009),
        Grid::new([48, 20, 3]),
        Grid::new([1, 1, 256]),
        Grid::new([5, 0]),
        Grid::groups([2, 3], 64),
        Grid::new(1000).with_group(64),
        Grid::new(1024).with_group(512),
        Grid::groups(1, 0),
        Grid::new(64).with_group([8, 8]),
        Grid::groups(1, [1, 1, 128]),
        Grid::groups(usize::MAX, 2),
        Grid::new(64).with_offset(1),
        Grid::new(64).with_local_memory(1025),
        Grid::new(64).with_cooperative(),
    ];
    insta::assert_snapshot!(grids.map(|grid| lowered(&k, grid, ())).join("\n"));
}
