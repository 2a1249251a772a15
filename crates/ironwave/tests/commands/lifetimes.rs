//! Memory that is freed, not yet allocated, or another device's.

use ironwave::hip::{MemAccess, StreamCaptureMode};
use ironwave::report::Kind::{UseAfterFree, WrongDevice};

use crate::rig::{BYTES, HipRig, Rig, text};

#[test]
fn an_asynchronous_free_does_not_wait_for_another_stream() {
    let finding = HipRig::pair(UseAfterFree, |rig, is_fixed| {
        let ([o], d) = (rig.buffers(), rig.hip.malloc_async(BYTES, rig.a)?);
        rig.launch("produce", &[&d], rig.a)?;
        rig.order(rig.a, rig.b)?;
        rig.launch("consume", &[&d, &o], rig.b)?;
        if is_fixed {
            rig.order(rig.b, rig.a)?;
        }
        rig.hip.free_async(d, rig.a)?;
        let next = rig.hip.malloc_async(BYTES, rig.a)?;
        Ok(rig.launch("produce", &[&next], rig.a)?)
    });
    insta::assert_snapshot!(text(&finding));
}

#[test]
fn a_use_does_not_wait_for_its_allocation() {
    HipRig::pair(UseAfterFree, |rig, is_fixed| {
        let d = rig.hip.malloc_async(BYTES, rig.a)?;
        if is_fixed {
            rig.hip.stream_synchronize(rig.a)?;
        }
        Ok(rig.launch("produce", &[&d], rig.b)?)
    });
}

#[test]
fn a_kernel_follows_the_free_on_its_own_stream() {
    HipRig::pair(UseAfterFree, |rig, is_fixed| {
        let d = rig.hip.malloc_async(BYTES, rig.a)?;
        rig.launch("produce", &[&d], rig.a)?;
        rig.hip.free_async(d, rig.a)?;
        if !is_fixed {
            rig.launch("produce", &[&d], rig.a)?;
        }
        Ok(())
    });
}

#[test]
fn streams_take_turns_with_one_block() {
    HipRig::silent(|rig| {
        let [other] = rig.buffers();
        let third = rig.stream();
        for stream in [rig.a, rig.b, rig.b, rig.a, rig.b] {
            let d = rig.hip.malloc_async(BYTES, stream)?;
            rig.launch("produce", &[&d], stream)?;
            rig.hip.free_async(d, stream)?;
            (0..20).try_for_each(|_| rig.launch("produce", &[&other], third))?;
            while !rig.hip.stream_query(third)? {}
        }
        Ok(())
    });
}

#[test]
fn a_graph_allocates_and_frees_in_each_launch() {
    HipRig::silent(|rig| {
        let (hip, [o]) = (&rig.hip, rig.buffers());
        hip.stream_begin_capture(rig.a, StreamCaptureMode::Global)?;
        let d = hip.malloc_async(BYTES, rig.a)?;
        rig.launch("produce", &[&d], rig.a)?;
        rig.copy(o, d, rig.a)?;
        hip.free_async(d, rig.a)?;
        let exec = hip.graph_instantiate(hip.stream_end_capture(rig.a)?)?;
        Ok((0..3).try_for_each(|_| hip.graph_launch(exec, rig.a))?)
    });
}

#[test]
fn a_stale_pointer_reaches_a_kernel_a_copy_a_fill_or_a_free() {
    for (usage, is_pinned) in (0..4).flat_map(|usage| [(usage, false), (usage, true)]) {
        let finding = HipRig::pair(UseAfterFree, |rig, is_fixed| {
            let [device, o] = rig.buffers();
            let d = if is_pinned { rig.pinned() } else { device };
            if !is_fixed {
                rig.hip.free(d)?;
            }
            let _ignored = match usage {
                0 => rig.launch("produce", &[&d], rig.a),
                // SAFETY: the simulator keeps freed pinned memory while it checks.
                1 => unsafe {
                    rig.hip
                        .memcpy(o, d, BYTES, ironwave::hip::MemcpyKind::Default)
                },
                2 => rig.hip.memset(d, 0, BYTES),
                _ => rig.hip.free(d),
            };
            Ok(())
        });
        assert!(
            finding.message.ends_with("after hipFree has freed it"),
            "{finding:?}"
        );
    }
}

#[test]
fn a_new_thread_allocates_on_device_0() {
    let program = |rig: &HipRig, sets_device: bool| {
        let hip = &rig.hip;
        hip.set_device(1)?;
        let stream = rig.stream();
        let work = || {
            if sets_device {
                hip.set_device(1)?;
            }
            rig.launch("produce", &[&hip.malloc(BYTES)?], stream)
        };
        Ok(std::thread::scope(|scope| {
            scope.spawn(work).join().unwrap()
        })?)
    };
    insta::assert_snapshot!(text(&HipRig::pair(WrongDevice, program)));
}

#[test]
fn peer_access_has_a_direction() {
    HipRig::pair(WrongDevice, |rig, is_fixed| {
        let [near] = rig.buffers();
        rig.hip.device_enable_peer_access(1)?;
        rig.hip.set_device(1)?;
        if is_fixed {
            rig.hip.device_enable_peer_access(0)?;
        }
        Ok(rig.launch("produce", &[&near], rig.stream())?)
    });
}

#[test]
fn access_to_a_pool_can_be_taken_back() {
    HipRig::pair(WrongDevice, |rig, is_fixed| {
        let (pool, pooled) = (
            rig.hip.device_get_mem_pool(0)?,
            rig.hip.malloc_async(BYTES, rig.a)?,
        );
        rig.hip.mem_pool_set_access(pool, 1, MemAccess::ReadWrite)?;
        if !is_fixed {
            rig.hip.mem_pool_set_access(pool, 1, MemAccess::None)?;
        }
        rig.hip.stream_synchronize(rig.a)?;
        rig.hip.set_device(1)?;
        Ok(rig.launch("produce", &[&pooled], rig.stream())?)
    });
}

#[test]
fn access_to_one_pool_opens_no_other() {
    HipRig::pair(WrongDevice, |rig, is_fixed| {
        let hip = &rig.hip;
        let (open, closed) = (hip.mem_pool_create(0)?, hip.mem_pool_create(0)?);
        hip.mem_pool_set_access(open, 1, MemAccess::ReadWrite)?;
        let pool = if is_fixed { open } else { closed };
        let pooled = hip.malloc_from_pool_async(BYTES, pool, rig.a)?;
        hip.stream_synchronize(rig.a)?;
        hip.set_device(1)?;
        rig.launch("produce", &[&pooled], rig.stream())?;
        // The launch keeps the access that it was enqueued with.
        hip.mem_pool_set_access(open, 1, MemAccess::None)?;
        Ok([open, closed]
            .into_iter()
            .try_for_each(|it| hip.mem_pool_destroy(it))?)
    });
}

#[test]
fn a_captured_allocation_has_the_access_of_its_pool() {
    HipRig::pair(WrongDevice, |rig, is_fixed| {
        let hip = &rig.hip;
        if is_fixed {
            hip.mem_pool_set_access(hip.device_get_mem_pool(0)?, 1, MemAccess::ReadWrite)?;
        }
        hip.stream_begin_capture(rig.a, StreamCaptureMode::Global)?;
        let pooled = hip.malloc_async(BYTES, rig.a)?;
        let exec = hip.graph_instantiate(hip.stream_end_capture(rig.a)?)?;
        hip.graph_launch(exec, rig.a)?;
        hip.stream_synchronize(rig.a)?;
        hip.set_device(1)?;
        Ok(rig.launch("produce", &[&pooled], rig.stream())?)
    });
}

#[test]
fn copies_and_shared_memory_need_no_peer_access() {
    HipRig::silent(|rig| {
        let (hip, [near], pinned) = (&rig.hip, rig.buffers(), rig.pinned());
        let (managed, pooled) = (hip.malloc_managed(BYTES)?, hip.malloc_async(BYTES, rig.a)?);
        hip.mem_pool_set_access(hip.device_get_mem_pool(0)?, 1, MemAccess::ReadWrite)?;
        hip.stream_synchronize(rig.a)?;
        hip.set_device(1)?;
        let ([far], stream) = (rig.buffers(), rig.stream());
        rig.copy(far, near, stream)?;
        let mut shared = [pinned, managed, pooled].into_iter();
        Ok(shared.try_for_each(|it| rig.launch("consume", &[&far, &it], stream))?)
    });
}
