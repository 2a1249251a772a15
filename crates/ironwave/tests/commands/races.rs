//! Races between HIP's streams.

use ironwave::hip::{Extent, KernelNodeParams, Memcpy3DParms, MemcpyKind, MemsetParams};
use ironwave::hip::{PitchedPtr, Stream, StreamCaptureMode};
use ironwave::report::Kind::StreamRace;

use crate::rig::{BYTES, HipRig, N, Rig, checked, text};

#[test]
fn a_download_does_not_wait_for_a_kernel() {
    let finding = HipRig::pair(StreamRace, |rig, is_fixed| {
        let [d] = rig.buffers();
        rig.launch("produce", &[&d], rig.a)?;
        if is_fixed {
            rig.order(rig.a, rig.b)?;
        }
        Ok(rig
            .hip
            .memcpy_dtoh_async(&mut [0u8; 16], d.byte_add(32), rig.b)?)
    });
    insta::assert_snapshot!(text(&finding));
}

#[test]
fn a_plain_copy_within_the_device_skips_non_blocking_streams() {
    let program = |rig: &HipRig, stream: Stream, copies_on_it: bool| {
        let [a, b, c] = rig.buffers();
        rig.launch("produce", &[&a], stream)?;
        match copies_on_it {
            true => rig.copy(b, a, stream)?,
            false => rig.hip.memcpy_dtod(b, a, BYTES)?,
        }
        Ok(rig.launch("consume", &[&b, &c], stream)?)
    };
    HipRig::silent(|rig| program(rig, rig.a, true));
    HipRig::silent(|rig| program(rig, rig.hip.stream_create()?, false));
    let found = HipRig::run(checked(0), |rig| program(rig, rig.a, false));
    let texts: Vec<_> = found.iter().map(text).collect();
    insta::assert_snapshot!(texts.join("\n\n"));
}

#[test]
fn the_event_was_never_recorded() {
    let finding = HipRig::pair(StreamRace, |rig, is_fixed| {
        let ([d, o], event) = (rig.buffers(), rig.hip.event_create()?);
        rig.hip.memcpy_htod_async(d, &[1u8; BYTES], rig.a)?;
        if is_fixed {
            rig.hip.event_record(event, rig.a)?;
        }
        rig.hip.stream_wait_event(rig.b, event)?;
        Ok(rig.launch("consume", &[&d, &o], rig.b)?)
    });
    insta::assert_snapshot!(text(&finding));
}

#[test]
fn a_write_does_not_wait_for_a_read() {
    HipRig::pair(StreamRace, |rig, is_fixed| {
        let [d, o] = rig.buffers();
        rig.launch("consume", &[&d, &o], rig.a)?;
        if is_fixed {
            rig.order(rig.a, rig.b)?;
        }
        Ok(rig.hip.memset_async(d, 1, BYTES, rig.b)?)
    });
}

#[test]
fn having_run_first_is_no_order() {
    HipRig::pair(StreamRace, |rig, is_fixed| {
        let ([d, o, other], busy) = (rig.buffers(), rig.stream());
        rig.launch("produce", &[&d], rig.a)?;
        for _ in 0..50 {
            rig.launch("produce", &[&other], busy)?;
        }
        rig.hip.stream_synchronize(busy)?;
        while is_fixed && !rig.hip.stream_query(rig.a)? {}
        Ok(rig.launch("consume", &[&d, &o], rig.b)?)
    });
}

#[test]
fn two_copies_meet_in_host_memory_across_devices() {
    HipRig::pair(StreamRace, |rig, is_fixed| {
        let ([d], staging) = (rig.buffers(), rig.pinned());
        rig.hip.set_device(1)?;
        let ([far], stream) = (rig.buffers(), rig.stream());
        rig.hip.set_device(0)?;
        rig.copy(staging, d, rig.a)?;
        if is_fixed {
            rig.order(rig.a, stream)?;
        }
        Ok(rig.copy(far, staging, stream)?)
    });
}

#[test]
fn boxes_race_by_their_rows() {
    let finding = HipRig::pair(StreamRace, |rig, is_fixed| {
        let (image, source) = (rig.zeros(1 << 16), rig.zeros(1 << 16));
        let left = PitchedPtr::new(image, 256, 256, 256);
        let fill = MemsetParams::new(left, 1, Extent::new(101 - usize::from(is_fixed), 256, 1));
        rig.hip.memset_3d_async(&fill, rig.a)?;
        let (right, kind) = (image.byte_add(100), MemcpyKind::DeviceToDevice);
        let copy = Memcpy3DParms::rows((right, 256), (source, 256), 156, 256, kind);
        // SAFETY: both sides are HIP's.
        Ok(unsafe { rig.hip.memcpy_3d_async(&copy, rig.b) }?)
    });
    assert_eq!(finding.bytes.unwrap().range, 100..255 * 256 + 101);
}

#[test]
fn interleaved_elements_are_disjoint() {
    let finding = HipRig::pair(StreamRace, |rig, is_fixed| {
        let d = rig.zeros(4 * BYTES);
        rig.launch("comb", &[&d, &2u32], rig.a)?;
        let stride: u32 = if is_fixed { 2 } else { 3 };
        Ok(rig.launch("comb", &[&d.byte_add(4), &stride], rig.b)?)
    });
    let items: Vec<_> = finding
        .sides
        .iter()
        .flat_map(|it| it.work_item.as_deref())
        .collect();
    assert_eq!(items, ["work-item (2, 0, 0)", "work-item (1, 0, 0)"]);
}

#[test]
fn halves_of_one_allocation_and_concurrent_reads_are_silent() {
    HipRig::silent(|rig| {
        let ([input], halves) = (rig.buffers(), rig.zeros(2 * BYTES));
        rig.launch("consume", &[&input, &halves], rig.a)?;
        Ok(rig.launch("consume", &[&input, &halves.byte_add(BYTES)], rig.b)?)
    });
}

#[test]
fn one_event_serves_again_after_each_wait() {
    let finding = HipRig::pair(StreamRace, |rig, is_fixed| {
        let ([d, o], event) = (rig.buffers(), rig.hip.event_create()?);
        for _ in 0..10 {
            rig.launch("produce", &[&d], rig.a)?;
            rig.hip.event_record(event, rig.a)?;
            rig.hip.stream_wait_event(rig.b, event)?;
            rig.launch("consume", &[&d, &o], rig.b)?;
            if is_fixed {
                rig.hip.event_record(event, rig.b)?;
                rig.hip.stream_wait_event(rig.a, event)?;
            }
        }
        Ok(())
    });
    assert!(finding.count > 1);
}

#[test]
fn a_destroyed_blocking_stream_still_precedes_the_null_stream() {
    HipRig::silent(|rig| {
        let ([d, o, other], gone) = (rig.buffers(), rig.hip.stream_create()?);
        rig.launch("produce", &[&d], gone)?;
        (0..50).try_for_each(|_| rig.launch("produce", &[&other], rig.a))?;
        rig.hip.stream_synchronize(rig.a)?;
        rig.hip.stream_destroy(gone)?;
        Ok(rig.launch("consume", &[&d, &o], Stream::NULL)?)
    });
}

#[test]
fn a_host_function_can_tell_the_host() {
    HipRig::silent(|rig| {
        let ([d, o, other], (sender, receiver)) = (rig.buffers(), std::sync::mpsc::channel());
        rig.launch("produce", &[&d], rig.a)?;
        rig.hip
            .launch_host_func(rig.a, move || sender.send(()).unwrap())?;
        while receiver.try_recv().is_err() {
            rig.launch("produce", &[&other], rig.b)?;
            rig.hip.stream_synchronize(rig.b)?;
        }
        Ok(rig.launch("consume", &[&d, &o], rig.b)?)
    });
}

#[test]
fn a_graph_has_only_its_edges_even_where_nodes_share_a_queue() {
    HipRig::pair(StreamRace, |rig, is_fixed| {
        let (hip, graph) = (&rig.hip, rig.hip.graph_create());
        let function = hip.module_get_function(rig.module, "produce")?;
        let (buffers, mut nodes) = (rig.buffers::<8>(), Vec::new());
        for d in buffers.iter().chain(&buffers[..1]) {
            let after = nodes
                .first()
                .filter(|_| is_fixed && nodes.len() == 8)
                .copied();
            let params = KernelNodeParams::new(function, 1, N, &[d]);
            // SAFETY: the kernel keeps to its buffer.
            nodes.push(unsafe { hip.graph_add_kernel_node(graph, after.as_slice(), params) }?);
        }
        Ok(hip.graph_launch(hip.graph_instantiate(graph)?, rig.a)?)
    });
}

#[test]
fn a_captured_fork_and_join_is_silent_in_every_launch() {
    HipRig::silent(|rig| {
        let (hip, [d, left, right]) = (&rig.hip, rig.buffers());
        hip.stream_begin_capture(rig.a, StreamCaptureMode::Global)?;
        rig.launch("produce", &[&d], rig.a)?;
        rig.order(rig.a, rig.b)?;
        rig.launch("consume", &[&d, &left], rig.a)?;
        rig.launch("consume", &[&d, &right], rig.b)?;
        rig.order(rig.b, rig.a)?;
        let exec = hip.graph_instantiate(hip.stream_end_capture(rig.a)?)?;
        [rig.a, rig.b, rig.a]
            .into_iter()
            .try_for_each(|it| hip.graph_launch(exec, it))?;
        Ok(rig.copy(left, right, rig.a)?)
    });
}
