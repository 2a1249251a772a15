//! Programs with many of something: nodes, streams, queues, threads or buffers.
//!
//! Each adds to a part of a buffer for each of them, and the sums are checked.

use anyhow::{Context, Result, ensure};
use ironwave::Source;
use ironwave::hip::{DevicePtr, Function, Hip, NodeParams, Stream};

use crate::process::{peak, processor_seconds, resident};
use crate::sim::kernels::SOURCE;
use crate::sim::opencl::{Host, Job};

/// The words of a part, which are the work-items of a launch.
const PART: usize = 64;
/// The launches of each host thread.
const ROUNDS: u32 = 100;

pub struct Case {
    pub name: &'static str,
    /// How many there are at scale 1.
    count: usize,
    work: Work,
}

enum Work {
    Hip(fn(&HipRig, usize) -> Result<()>),
    OpenCl(fn(&Host, &Job<'_>, usize) -> Result<()>),
}

const fn case(name: &'static str, count: usize, work: Work) -> Case {
    Case { name, count, work }
}

pub const CASES: [Case; 9] = [
    case("graph-nodes", 2000, Work::Hip(wide_graph)),
    case(
        "streams",
        2000,
        Work::Hip(|rig, count| streams(rig, count, false)),
    ),
    case(
        "streams-and-null",
        1000,
        Work::Hip(|rig, count| streams(rig, count, true)),
    ),
    case("host-threads", 10, Work::Hip(threads)),
    case("managed-buffers", 500, Work::Hip(managed)),
    case("queues", 2000, Work::OpenCl(queues)),
    case(
        "gated-commands",
        2000,
        Work::OpenCl(|host, job, count| gated(host, job, count, 1)),
    ),
    case(
        "user-events",
        2000,
        Work::OpenCl(|host, job, count| gated(host, job, count, count)),
    ),
    case("small-writes", 2000, Work::OpenCl(small_writes)),
];

impl Case {
    /// The processor seconds that it takes, and the bytes by which it raises the peak of memory.
    pub fn measure(&self, platform: &str, scale: usize) -> Result<(f64, u64)> {
        let count = self.count * scale;
        let cost = |work: &dyn Fn() -> Result<()>| {
            let (before, start) = (resident()?, processor_seconds());
            work()?;
            Ok((processor_seconds() - start, peak()? - before))
        };
        match self.work {
            Work::Hip(work) => {
                let rig = HipRig::open()?;
                cost(&|| work(&rig, count))
            }
            Work::OpenCl(work) => {
                let host = Host::open(platform, SOURCE)?;
                cost(&|| {
                    let job = host.job("tiny", &vec![0; count * PART])?;
                    job.clear()?;
                    work(&host, &job, count)?;
                    expect(&job.output()?, 1)
                })
            }
        }
    }
}

fn expect(words: &[u32], sum: u32) -> Result<()> {
    ensure!(words.iter().all(|it| *it == sum), "a sum is not {sum}");
    Ok(())
}

struct HipRig {
    hip: Hip,
    tiny: Function,
}

impl HipRig {
    fn open() -> Result<Self> {
        let hip = Hip::new(&ironwave::open()?)?;
        let module = hip.module_load_data(&Source::opencl(SOURCE))?;
        let tiny = hip.module_get_function(module, "tiny")?;
        Ok(Self { hip, tiny })
    }

    fn zeros(&self, parts: usize) -> Result<DevicePtr> {
        let data = self.hip.malloc(parts * PART * 4)?;
        self.hip.memset(data, 0, parts * PART * 4)?;
        self.hip.device_synchronize()?;
        Ok(data)
    }

    /// Adds 1 to a part of `data`.
    fn add(&self, data: DevicePtr, part: usize, stream: Stream) -> Result<()> {
        let (at, items) = (data.byte_add(part * PART * 4), PART as u32);
        // SAFETY: the kernel touches one word of the part for each work-item.
        Ok(unsafe {
            (self.hip).launch_kernel(self.tiny, 1, items, &[&at, &at, &items], 0, stream)
        }?)
    }

    fn read(&self, data: DevicePtr, parts: usize) -> Result<Vec<u32>> {
        let mut words = vec![0u32; parts * PART];
        self.hip.device_synchronize()?;
        self.hip.memcpy_dtoh(&mut words, data)?;
        Ok(words)
    }
}

fn wide_graph(rig: &HipRig, count: usize) -> Result<()> {
    let (hip, data) = (&rig.hip, rig.zeros(count)?);
    let graph = hip.graph_create();
    for part in 0..count {
        let (ptr, width, value) = (data.byte_add(part * PART * 4), 4, 1);
        // SAFETY: the node writes within the buffer, which outlives the launches.
        unsafe { hip.graph_add_node(graph, &[], NodeParams::WriteValue { ptr, width, value }) }?;
    }
    let (executable, stream) = (hip.graph_instantiate(graph)?, hip.stream_create()?);
    (0..3).try_for_each(|_| hip.graph_launch(executable, stream))?;
    let firsts = Vec::from_iter(rig.read(data, count)?.into_iter().step_by(PART));
    expect(&firsts, 1)
}

/// Blocking streams with a launch on each, and perhaps one on the null stream after each.
fn streams(rig: &HipRig, count: usize, uses_null: bool) -> Result<()> {
    let data = rig.zeros(count)?;
    let streams: Vec<_> = (0..count)
        .map(|_| rig.hip.stream_create())
        .collect::<Result<_, _>>()?;
    for (part, stream) in streams.iter().enumerate() {
        rig.add(data, part, *stream)?;
        if uses_null {
            rig.add(data, part, Stream::NULL)?;
        }
    }
    expect(&rig.read(data, count)?, 1 + u32::from(uses_null))?;
    Ok(streams
        .into_iter()
        .try_for_each(|it| rig.hip.stream_destroy(it))?)
}

fn threads(rig: &HipRig, count: usize) -> Result<()> {
    let data = rig.zeros(count)?;
    let work = |part: usize| {
        let stream = rig.hip.stream_create()?;
        (0..ROUNDS).try_for_each(|_| {
            rig.add(data, part, stream)?;
            anyhow::Ok(rig.hip.stream_synchronize(stream)?)
        })
    };
    std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..count).map(|part| scope.spawn(move || work(part))));
        (threads.into_iter()).try_for_each(|it| it.join().ok().context("a thread panicked")?)
    })?;
    expect(&rig.read(data, count)?, ROUNDS)
}

fn managed(rig: &HipRig, count: usize) -> Result<()> {
    let allocate = |_| {
        let buffer = rig.hip.malloc_managed(PART * 4)?;
        // SAFETY: the buffer has these words, and no command uses it yet.
        unsafe { buffer.as_ptr::<u32>().write_bytes(0, PART) };
        anyhow::Ok(buffer)
    };
    let buffers: Vec<_> = (0..count).map(allocate).collect::<Result<_>>()?;
    for buffer in &buffers {
        rig.add(*buffer, 0, Stream::NULL)?;
        expect(&rig.read(*buffer, 1)?, 1)?;
    }
    Ok(buffers.into_iter().try_for_each(|it| rig.hip.free(it))?)
}

fn queues(host: &Host, job: &Job<'_>, count: usize) -> Result<()> {
    let queues: Vec<_> = (0..count)
        .map(|_| host.queue(true))
        .collect::<Result<_>>()?;
    for (part, queue) in queues.iter().enumerate() {
        job.launch(*queue, part * PART, PART, &[])?;
    }
    queues.into_iter().rev().try_for_each(|it| host.finish(it))
}

/// Launches on an out-of-order queue, each behind one of `gates` user events.
fn gated(host: &Host, job: &Job<'_>, count: usize, gates: usize) -> Result<()> {
    let queue = host.queue(false)?;
    let gates: Vec<_> = (0..gates)
        .map(|_| host.user_event())
        .collect::<Result<_>>()?;
    for (part, gate) in (0..count).zip(gates.iter().cycle()) {
        job.launch(queue, part * PART, PART, &[*gate])?;
    }
    gates.into_iter().try_for_each(|it| host.complete(it))?;
    host.finish(queue)
}

fn small_writes(_: &Host, job: &Job<'_>, count: usize) -> Result<()> {
    job.write_parts((0..count).map(|_| vec![1; PART]))
}
