//! Copies, fills and maps that are refused for leaving their memory, while the program looks away.

use ironwave::cl::consts::*;
use ironwave::cl::{ImageShape, Mem};
use ironwave::hip::{ArrayFlags, ChannelFormatDesc, ChannelFormatKind, Extent, Pos};
use ironwave::report::{Finding, Kind};

use crate::rig::{BYTES, ClRig, HipRig, Rig, checked, sole, text};

/// The one finding of `program`, which is given how many bytes to go too far.
#[track_caller]
fn overrun<R: Rig>(program: impl Fn(&R, usize) -> bool) -> Finding {
    let errors = |excess: usize| {
        let sim = checked(0);
        assert_eq!(program(&R::on(sim.clone()), excess), excess == 0);
        Vec::from_iter(sim.finish().into_iter().filter(Finding::is_error))
    };
    assert_eq!(errors(0), []);
    sole(Kind::OutOfBounds, errors(4))
}

#[test]
fn a_hip_copy_names_its_call_and_its_bytes() {
    let finding = overrun(|rig: &HipRig, excess| {
        let [d] = rig.buffers();
        let data = vec![0u8; BYTES - 8 + excess];
        rig.hip.memcpy_htod(d.byte_add(8), &data).is_ok()
    });
    let memory = &finding.bytes.as_ref().unwrap().memory;
    let expected = format!(
        "out-of-bounds: hipMemcpy is refused: 252 bytes at offset 8 do not fit an allocation of 256
is refused: hipMemcpy
bytes 8..260 of {memory}
note: {memory} comes from hipMalloc
note: no byte moves, and only the call's result says so
help: compare its offset and its size with the memory's size"
    );
    assert_eq!(text(&finding), expected);
}

#[test]
fn hip_fills_arrays_and_pointers_past_the_end_count_too() {
    overrun(|rig: &HipRig, excess| rig.hip.memset(rig.zeros(BYTES), 0, BYTES + excess).is_ok());
    overrun(|rig: &HipRig, excess| {
        let last = rig.zeros(BYTES).byte_add(BYTES - 4 + excess);
        rig.hip.memcpy_htod(last, &[0u32]).is_ok()
    });
    overrun(|rig: &HipRig, excess| {
        let desc = ChannelFormatDesc::new(ChannelFormatKind::Unsigned, 8, 1);
        let array = (rig.hip).malloc_3d_array(desc, Extent::new(8, 0, 0), ArrayFlags::empty());
        let extent = Extent::new(8 + excess, 1, 1);
        (rig.hip.array_memory(array.unwrap(), Pos::default(), extent)).is_ok()
    });
}

#[test]
fn opencl_buffers_images_and_shared_memory_count_too() {
    let finding = overrun(|rig: &ClRig, excess| {
        let [whole] = rig.buffers();
        let part = whole.sub_buffer(0, 0, 64).unwrap();
        rig.queue(0).read::<u8>(&part, 0, 64 + excess, &[]).is_ok()
    });
    assert_eq!(finding.bytes.unwrap().range, 0..68);
    overrun(|rig: &ClRig, excess| {
        let start = rig.context.svm_alloc(0, 64, 0).unwrap().as_ptr();
        (rig.queue(0).enqueue_svm_fill(start, &[0], 64 + excess, &[])).is_ok()
    });
    overrun(|rig: &ClRig, excess| {
        let shape = ImageShape::new(CL_MEM_OBJECT_IMAGE1D, (CL_R, CL_UNSIGNED_INT8), [8, 1, 1]);
        let (image, region) = (Mem::new_image(&rig.context, 0, shape), [8 + excess, 1, 1]);
        let at = (&*image.unwrap(), [0; 3]);
        (rig.queue(0).enqueue_fill_image(at, [0; 4], region, &[])).is_ok()
    });
}
