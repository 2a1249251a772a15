//! Races and frees through the OpenCL surface.

use std::ptr::NonNull;

use ironwave::cl::consts::*;
use ironwave::cl::{Event, Kernel, KernelArg, Mem, Queue};
use ironwave::report::Kind::{StreamRace, UseAfterFree};

use crate::rig::{BYTES, ClRig, Rig, text};

const OUT_OF_ORDER: u64 = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;

#[test]
fn an_out_of_order_queue_needs_a_wait_list() {
    let finding = ClRig::pair(StreamRace, |rig, is_fixed| {
        let (queue, [a, b]) = (rig.queue(OUT_OF_ORDER), rig.buffers());
        let first = [rig.launch(&queue, "produce", &[&a], &[])?];
        rig.launch(&queue, "consume", &[&a, &b], &first[..is_fixed.into()])?;
        Ok(queue.finish()?)
    });
    insta::assert_snapshot!(text(&finding));
}

#[test]
fn sharing_a_lane_is_no_order_and_a_barrier_is() {
    for distance in 1..40 {
        ClRig::pair(StreamRace, |rig, is_fixed| {
            let (queue, [a, b]) = (rig.queue(OUT_OF_ORDER), rig.buffers());
            for at in 0..=distance {
                queue.enqueue_fill(&a, &[1], at, 1, &[])?;
            }
            if is_fixed {
                queue.enqueue_barrier(&[])?;
            }
            queue.enqueue_copy((&a, 0), (&b, 0), 1, &[])?;
            Ok(())
        });
    }
}

#[test]
fn a_wait_for_one_event_covers_no_other_command_and_a_finish_covers_all() {
    ClRig::pair(StreamRace, |rig, is_fixed| {
        let (queue, [a, b]) = (rig.queue(OUT_OF_ORDER), rig.buffers());
        let fill = |at| queue.enqueue_fill(&a, &[1], at, 1, &[]);
        let events = (0..40).map(fill).collect::<Result<Vec<_>, _>>()?;
        match is_fixed {
            true => queue.finish()?,
            false => Event::wait_all(&events[1..])?,
        }
        rig.queue(0).enqueue_copy((&a, 0), (&b, 0), 40, &[])?;
        Ok(())
    });
}

#[test]
fn a_user_event_carries_what_the_host_knew_when_it_was_set() {
    ClRig::pair(StreamRace, |rig, is_fixed| {
        let (first, second, [a, b]) = (rig.queue(0), rig.queue(0), rig.buffers());
        let user = [Event::user(&rig.context)];
        rig.launch(&second, "consume", &[&a, &b], &user)?;
        rig.launch(&first, "produce", &[&a], &[])?;
        if is_fixed {
            first.finish()?;
        }
        user[0].set_status(CL_COMPLETE)?;
        Ok(first.finish().and(second.finish())?)
    });
}

#[test]
fn a_callback_passes_the_order_on_to_another_device() {
    ClRig::silent(|rig| {
        let (first, [a, b]) = (rig.queue(0), rig.buffers());
        let (second, user) = (
            Queue::new(&rig.context, &rig.devices[1], 0)?,
            Event::user(&rig.context),
        );
        rig.launch(&second, "consume", &[&a, &b], std::slice::from_ref(&user))?;
        let produced = rig.launch(&first, "produce", &[&a], &[])?;
        produced.on_status(CL_COMPLETE, move |_, _| {
            user.set_status(CL_COMPLETE).unwrap()
        })?;
        Ok(first.flush().and(second.finish())?)
    });
}

#[test]
fn a_read_and_a_write_meet_in_pageable_memory() {
    let mut staging = [0u8; BYTES];
    let staging = NonNull::from(&mut staging[..]);
    ClRig::pair(StreamRace, |rig, is_fixed| {
        let (first, second, [a, b]) = (rig.queue(0), rig.queue(0), rig.buffers());
        // SAFETY: the array outlives both commands.
        let read = [unsafe { first.enqueue_read_raw(&a, 0, staging, &[]) }?];
        // SAFETY: as above.
        unsafe { second.enqueue_write_raw(&b, 0, staging, &read[..is_fixed.into()]) }?;
        Ok(first.finish().and(second.finish())?)
    });
}

#[test]
fn maps_race_with_kernels_and_not_with_each_other() {
    for flags in [0, CL_MEM_ALLOC_HOST_PTR] {
        ClRig::pair(StreamRace, |rig, is_fixed| {
            let (first, second) = (rig.queue(0), rig.queue(0));
            let mem = Mem::new(&rig.context, flags, BYTES)?;
            let produced = [rig.launch(&first, "produce", &[&mem], &[])?];
            for queue in [&first, &second] {
                let wait = &produced[..is_fixed.into()];
                let (bytes, _) = queue.enqueue_map(&mem, CL_MAP_READ, 0, BYTES, wait)?;
                queue.enqueue_unmap(&mem, bytes.as_ptr().cast(), &[])?;
            }
            Ok(first.finish().and(second.finish())?)
        });
    }
}

#[test]
fn shared_virtual_memory_is_freed_in_flight() {
    ClRig::pair(UseAfterFree, |rig, is_fixed| {
        let (queue, svm) = (rig.queue(0), rig.context.svm_alloc(0, BYTES, 0)?);
        let pointer = svm.as_ptr().cast_const();
        rig.launch_with(&queue, "produce", [KernelArg::Svm(pointer)], &[])?;
        match is_fixed {
            true => drop(queue.enqueue_svm_free(&[pointer], &[])?),
            false => rig.context.svm_free(pointer)?,
        }
        Ok(queue.finish()?)
    });
}

#[test]
fn a_kernel_does_not_retain_its_argument() {
    ClRig::pair(UseAfterFree, |rig, is_fixed| {
        let (kernel, [mem]) = (Kernel::new(&rig.program, "produce")?, rig.buffers());
        kernel.set_arg(0, KernelArg::Mem(Some(&mem)))?;
        let _kept = is_fixed.then_some(mem);
        // SAFETY: one work-item writes one element.
        let _ignored = unsafe { rig.queue(0).enqueue_task(&kernel, &[]) };
        Ok(())
    });
}

#[test]
fn a_buffer_may_be_released_in_flight() {
    ClRig::silent(|rig| {
        for queue in [rig.queue(0), rig.queue(0), rig.queue(OUT_OF_ORDER)] {
            let [a, b] = rig.buffers();
            rig.launch(&queue, "consume", &[&a, &b], &[])?;
        }
        Ok(())
    });
}
