//! Atomics, and commands that meet through a flag.

use ironwave::hip::WaitValue;
use ironwave::report::Kind::StreamRace;

use crate::rig::{BYTES, HipRig, Rig, checked};

#[test]
fn atomics_do_not_race_with_atomics() {
    HipRig::silent(|rig| {
        let [counter, sum, left, right] = rig.buffers();
        for (stream, out) in [(rig.a, left), (rig.b, right)] {
            rig.launch("add_float", &[&sum], stream)?;
            rig.launch("count", &[&counter], stream)?;
            rig.launch("ticket", &[&counter, &out], stream)?;
        }
        Ok(())
    });
}

#[test]
fn clearing_a_counter_races_with_counting() {
    for kernel in ["count", "ticket", "add_float"] {
        for is_by_kernel in [false, true] {
            HipRig::pair(StreamRace, |rig, is_fixed| {
                let [counter, out] = rig.buffers();
                match is_by_kernel {
                    true => rig.launch_items("produce", 1, &[&counter], rig.a)?,
                    false => rig.hip.memset_async(counter, 0, 4, rig.a)?,
                }
                if is_fixed {
                    rig.order(rig.a, rig.b)?;
                }
                Ok(match kernel {
                    "ticket" => rig.launch(kernel, &[&counter, &out], rig.b),
                    _ => rig.launch(kernel, &[&counter], rig.b),
                }?)
            });
        }
    }
}

#[test]
fn reading_a_counter_races_with_counting() {
    HipRig::pair(StreamRace, |rig, is_fixed| {
        let [counter, out] = rig.buffers();
        rig.launch("count", &[&counter], rig.a)?;
        if is_fixed {
            rig.order(rig.a, rig.b)?;
        }
        Ok(rig.launch("consume", &[&counter, &out], rig.b)?)
    });
}

#[test]
fn kernels_hand_off_through_a_flag() {
    for receiver in ["receive", "receive_by_atomic"] {
        HipRig::silent(|rig| {
            let [data, flag] = rig.buffers();
            rig.launch(receiver, &[&flag, &data], rig.b)?;
            Ok(rig.launch("send", &[&data, &flag], rig.a)?)
        });
    }
}

#[test]
fn a_flag_does_not_cover_what_follows_it() {
    HipRig::pair(StreamRace, |rig, is_fixed| {
        let [data, flag] = rig.buffers();
        rig.launch("receive", &[&flag, &data], rig.b)?;
        rig.hip.stream_write_value32(rig.a, flag, 1)?;
        if is_fixed {
            rig.order(rig.b, rig.a)?;
        }
        Ok(rig.launch("produce", &[&data], rig.a)?)
    });
}

#[test]
fn kernels_share_a_lock() {
    HipRig::silent(|rig| {
        let [lock, data] = rig.buffers();
        rig.launch_items("under_lock", 1, &[&lock, &data], rig.a)?;
        Ok(rig.launch_items("under_lock", 1, &[&lock, &data], rig.b)?)
    });
}

#[test]
fn a_stream_waits_for_a_value_from_a_kernel_or_a_stream() {
    for is_by_kernel in [false, true] {
        HipRig::pair(StreamRace, |rig, is_fixed| {
            let [data, flag, out] = rig.buffers();
            if is_fixed {
                rig.hip
                    .stream_wait_value32(rig.b, flag, 1, WaitValue::Eq, u32::MAX)?;
            }
            rig.launch("consume", &[&data, &out], rig.b)?;
            if is_by_kernel {
                return Ok(rig.launch("send", &[&data, &flag], rig.a)?);
            }
            rig.launch("produce", &[&data], rig.a)?;
            Ok(rig.hip.stream_write_value32(rig.a, flag, 1)?)
        });
    }
}

#[test]
fn a_kernel_polls_a_flag_that_the_host_raises_after_a_wait() {
    HipRig::silent(|rig| {
        let ([data], flag) = (rig.buffers(), rig.pinned());
        rig.launch("receive", &[&flag, &data], rig.b)?;
        rig.launch("produce", &[&data], rig.a)?;
        rig.hip.stream_synchronize(rig.a)?;
        // SAFETY: the memory is pinned, and the kernel only polls it.
        unsafe { flag.as_ptr::<u32>().write_volatile(1) };
        Ok(rig.hip.stream_synchronize(rig.b)?)
    });
}

#[test]
fn the_host_polls_a_flag_that_a_kernel_raises() {
    HipRig::silent(|rig| {
        let ([data, out, other], flag) = (rig.buffers(), rig.pinned());
        rig.launch("send", &[&data, &flag], rig.a)?;
        // SAFETY: the memory is pinned.
        while unsafe { flag.as_ptr::<u32>().read_volatile() } == 0 {
            rig.launch("produce", &[&other], rig.b)?;
            rig.hip.stream_synchronize(rig.b)?;
        }
        Ok(rig.launch("consume", &[&data, &out], rig.b)?)
    });
}

#[test]
fn polling_the_bytes_of_a_large_transfer_is_a_warning() {
    let found = HipRig::run(checked(0), |rig| {
        let [data, flag] = rig.buffers();
        rig.hip.memset_async(flag, 1, BYTES, rig.a)?;
        Ok(rig.launch("receive", &[&flag, &data], rig.b)?)
    });
    let kinds: Vec<_> = found.iter().map(|it| (it.kind, it.is_error())).collect();
    assert_eq!(kinds, [(StreamRace, false)]);
}
