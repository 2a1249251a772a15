//! One random program gives the same bytes through the HIP surface, the OpenCL surface and a model.

use ironwave_api_hip::{Hip, StreamFlags};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use crate::*;

cases! {
    SimWithClang: agree_on_random_programs;
}

const BUFFERS: usize = 3;
const WORDS: usize = 96;
const LANES: usize = 3;
const MIX: &str = "kernel void k(global uint *dst, global const uint *src, uint factor) {
    size_t i = get_global_id(0);
    dst[i] = dst[i] * factor + src[i] + i;
}";

/// A command on the words `start..start + len` of `dst`. It reads `src` from its first word on.
#[derive(Clone, Debug)]
struct Step {
    kind: Kind,
    lane: usize,
    dst: usize,
    src: usize,
    start: usize,
    len: usize,
    value: u32,
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Write,
    Fill,
    Copy,
    Mix,
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let kinds = proptest::sample::select(&[Kind::Write, Kind::Fill, Kind::Copy, Kind::Mix][..]);
    let parts = (
        kinds,
        0..LANES,
        0..BUFFERS,
        1..BUFFERS,
        0..WORDS,
        0..WORDS,
        any::<u32>(),
    );
    let step = parts.prop_map(|(kind, lane, dst, other, start, len, value)| {
        // A kernel gets a sub-buffer, which starts at a multiple of 128 bytes.
        let start = if matches!(kind, Kind::Mix) {
            start / 32 * 32
        } else {
            start
        };
        let (src, len) = ((dst + other) % BUFFERS, 1 + len % (WORDS - start));
        Step {
            kind,
            lane,
            dst,
            src,
            start,
            len,
            value,
        }
    });
    proptest::collection::vec(step, 1..24)
}

impl Step {
    fn data(&self) -> Vec<u32> {
        (0..self.len as u32)
            .map(|index| self.value ^ index)
            .collect()
    }

    /// Whether it must come after `earlier`.
    fn follows(&self, earlier: &Self) -> bool {
        let reads =
            |step: &Self, buffer| matches!(step.kind, Kind::Copy | Kind::Mix) && step.src == buffer;
        self.dst == earlier.dst || reads(self, earlier.dst) || reads(earlier, self.dst)
    }
}

/// The events of the earlier steps that step `events.len()` must follow.
fn needed<E: Clone>(steps: &[Step], events: &[E]) -> Vec<E> {
    let earlier = steps
        .iter()
        .zip(events)
        .filter(|(it, _)| steps[events.len()].follows(it));
    earlier.map(|(_, event)| event.clone()).collect()
}

fn model(steps: &[Step]) -> Vec<Vec<u32>> {
    let mut buffers = vec![vec![1_u32; WORDS]; BUFFERS];
    for step in steps {
        let (src, data) = (buffers[step.src].clone(), step.data());
        for (index, word) in buffers[step.dst][step.start..][..step.len]
            .iter_mut()
            .enumerate()
        {
            *word = match step.kind {
                Kind::Write => data[index],
                Kind::Fill => u32::from_ne_bytes([step.value as u8; 4]),
                Kind::Copy => src[index],
                Kind::Mix => word
                    .wrapping_mul(step.value)
                    .wrapping_add(src[index])
                    .wrapping_add(index as u32),
            };
        }
    }
    buffers
}

fn through_hip(
    steps: &[Step],
    binary: &[u8],
    seed: u64,
) -> ironwave_api_hip::Result<Vec<Vec<u32>>> {
    let hip = Hip::new(&simulator(seed))?;
    let mix = hip.module_get_function(hip.module_load_data(&Source::binary(binary))?, "k")?;
    let streams = [(); LANES].map(|()| {
        hip.stream_create_with_flags(StreamFlags::NON_BLOCKING)
            .unwrap()
    });
    let buffers = [(); BUFFERS].map(|()| hip.malloc(4 * WORDS).unwrap());
    buffers
        .iter()
        .try_for_each(|&buffer| hip.memcpy_htod(buffer, &[1_u32; WORDS]))?;
    hip.device_synchronize()?;
    let mut events = Vec::new();
    for step in steps {
        let (stream, size) = (streams[step.lane], 4 * step.len);
        let (dst, src) = (
            buffers[step.dst].byte_add(4 * step.start),
            buffers[step.src],
        );
        needed(steps, &events)
            .into_iter()
            .try_for_each(|event| hip.stream_wait_event(stream, event))?;
        match step.kind {
            Kind::Write => hip.memcpy_htod_async(dst, &step.data(), stream)?,
            Kind::Fill => hip.memset_async(dst, step.value as u8, size, stream)?,
            Kind::Copy => hip.memcpy_dtod_async(dst, src, size, stream)?,
            // SAFETY: the kernel stays within `len` words of each buffer.
            Kind::Mix => unsafe {
                hip.launch_kernel(
                    mix,
                    1,
                    step.len as u32,
                    &[&dst, &src, &step.value],
                    0,
                    stream,
                )
            }?,
        }
        let event = hip.event_create()?;
        hip.event_record(event, stream)?;
        events.push(event);
    }
    hip.device_synchronize()?;
    let read = |&buffer: &_| {
        let mut words = vec![0; WORDS];
        hip.memcpy_dtoh(&mut words, buffer).map(|()| words)
    };
    buffers.iter().map(read).collect()
}

fn through_opencl(steps: &[Step], binary: &[u8], seed: u64) -> Result<Vec<Vec<u32>>> {
    let fixture = Fixture::new(simulator(seed));
    let program =
        Program::with_binaries(&fixture.context, &[(fixture.devices[0].clone(), binary)])?;
    program.build(&[], "")?;
    let mix = Kernel::new(&program, "k")?;
    let queues = [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0].map(|it| fixture.queue_with(it));
    let buffers = [(); BUFFERS].map(|()| fixture.buffer(&[1; WORDS]));
    let mut events = Vec::new();
    for step in steps {
        let (queue, wait) = (&queues[step.lane], needed(steps, &events));
        let (dst, src, offset, size) = (
            &buffers[step.dst],
            &buffers[step.src],
            4 * step.start,
            4 * step.len,
        );
        events.push(match step.kind {
            Kind::Write => queue.enqueue_write(dst, offset, &step.data(), &wait)?,
            Kind::Fill => queue.enqueue_fill(dst, &[step.value as u8], offset, size, &wait)?,
            Kind::Copy => queue.enqueue_copy((src, 0), (dst, offset), size, &wait)?,
            Kind::Mix => {
                let part = dst.sub_buffer(0, offset, size)?;
                mix.set_arg(0, KernelArg::Mem(Some(&part)))?;
                mix.set_arg(1, KernelArg::Mem(Some(src)))?;
                mix.set_arg(2, KernelArg::Value(&step.value.to_ne_bytes()))?;
                // SAFETY: the kernel stays within `len` words of each buffer.
                unsafe { queue.enqueue_nd_range(&mix, NdRange::new(&[step.len]), &wait) }?
            }
        });
    }
    queues.iter().try_for_each(|queue| queue.finish())?;
    Ok(buffers.iter().map(|buffer| fixture.read(buffer)).collect())
}

fn agree_on_random_programs(fixture: &Fixture) {
    let binary = fixture
        .kernel(MIX, "")
        .program()
        .binaries()
        .unwrap()
        .remove(0);
    let mut runner = TestRunner::new(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    });
    let result = runner.run(&(steps(), any::<u64>()), |(steps, seed)| {
        let expected = model(&steps);
        prop_assert_eq!(&through_hip(&steps, &binary, seed).unwrap(), &expected);
        prop_assert_eq!(&through_opencl(&steps, &binary, seed).unwrap(), &expected);
        Ok(())
    });
    result.unwrap();
}
