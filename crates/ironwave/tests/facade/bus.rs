//! Bus-addressable memory.

use std::time::Duration;

use ironwave::command::WriteSignal;
use ironwave::sim::Simulator;
use ironwave::{BackendKind, Buffer, BusAddress, Error, Features, Options, Queue, Runtime, Source};
use libtest_mimic::Trial;

use crate::examples::missing;
use crate::trial;

pub fn trials() -> Vec<Trial> {
    let (clang, driver) = (missing(BackendKind::Sim), missing(BackendKind::OpenCl));
    vec![
        trial("bus::a_test_plays_a_capture_card", None, capture_card),
        trial("bus::stray_writes_fault", None, stray_writes),
        trial("bus::misuse_is_refused", None, misuse),
        trial("bus::a_kernel_writes_another_context", clang, kernel),
        trial("bus::a_driver_says_whether_it_has_it", driver, on_opencl),
    ]
}

struct Pair {
    simulator: Simulator,
    owner: Queue,
    writer: Queue,
    target: Buffer<u32>,
    address: BusAddress,
}

impl Pair {
    fn new() -> Self {
        let simulator = Simulator::default();
        let runtime = Runtime::new(simulator.clone()).unwrap();
        let [owner, writer] = [0, 1].map(|index| {
            let context = runtime.create_context(&runtime.devices()[index..=index]);
            context.unwrap().queue().unwrap()
        });
        let target = owner.context().bus_buffer(0, 4).unwrap();
        let address = owner.make_resident_blocking(&target).unwrap();
        Self {
            simulator,
            owner,
            writer,
            target,
            address,
        }
    }

    fn view(&self, address: BusAddress, len: usize) -> ironwave::Result<Buffer<u32>> {
        // SAFETY: the simulator reports stray writes.
        unsafe { self.writer.context().external_buffer(0, address, len) }
    }
}

fn capture_card() {
    let pair = Pair::new();
    let BusAddress { surface, marker } = pair.address;
    let write = |at, value: u32| pair.simulator.write_bus(at, &value.to_le_bytes());
    pair.owner.wait_signal(&pair.target, 2).unwrap();
    let frame = pair.owner.download(&pair.target).unwrap();
    write(marker, 1).unwrap();
    let early = frame.event().wait_timeout(Duration::from_millis(20));
    assert!(matches!(early, Err(Error::Timeout(_))));
    write(surface + 12, 7).unwrap();
    write(marker, 3).unwrap();
    assert_eq!(frame.wait().unwrap()[3], 7);
    assert!(matches!(write(surface + 13, 0), Err(Error::BusFault(_))));
}

fn stray_writes() {
    let pair = Pair::new();
    let (writer, too_long) = (pair.writer.clone(), pair.view(pair.address, 5).unwrap());
    let faults = |event: ironwave::Event| matches!(event.wait(), Err(Error::BusFault(_)));
    let signal_at = |offset| {
        let signal = WriteSignal::new(&too_long, 9).with_offset(offset);
        writer.enqueue(signal).unwrap().event()
    };
    let fitting = too_long.slice(..4).unwrap();
    writer.fill(&fitting, 1).unwrap();
    signal_at(4096 + 12).wait().unwrap();
    let seen = pair.owner.download(&pair.target).unwrap().wait().unwrap();
    assert_eq!(seen, [1, 1, 1, 9]);
    assert!(faults(writer.fill(&too_long, 2).unwrap()));
    assert!(faults(signal_at(4096 + 16)));

    let (surface, marker) = (8192, 4096);
    let nowhere = pair.view(BusAddress { surface, marker }, 1).unwrap();
    assert!(faults(writer.write_value(&nowhere, 0, 1).unwrap()));
    drop(pair);
    assert!(faults(writer.fill(&fitting, 3).unwrap()));
    assert!(faults(signal_at(0)));
}

fn misuse() {
    let pair = Pair::new();
    let (writer, view) = (&pair.writer, pair.view(pair.address, 4).unwrap());
    let (surface, marker) = (pair.address.surface + 4, pair.address.marker);
    let far = WriteSignal::new(&view, 1).with_offset(4096 + 13);
    let refusals = [
        (
            pair.view(BusAddress { surface, marker }, 1).err(),
            "aligned",
        ),
        (writer.download(&view).err(), "cannot be read"),
        (writer.wait_signal(&view, 1).err(), "must be BusAddressable"),
        (pair.owner.write_signal(&pair.target, 1).err(), "External"),
        (writer.wait_signal(&pair.target, 1).err(), "another context"),
        (writer.enqueue(far).err().map(Error::from), "offset"),
    ];
    for (error, cause) in refusals {
        let text = error.expect(cause).to_string();
        assert!(text.contains(cause), "{text}");
    }
}

fn kernel() {
    let pair = Pair::new();
    let source = "kernel void k(global uint *out) { out[get_global_id(0)] = get_global_id(0); }";
    let program = pair
        .writer
        .context()
        .build_blocking(&Source::opencl(source));
    let kernel = program.unwrap().kernel("k").unwrap();
    let view = pair.view(pair.address, 4).unwrap();
    pair.owner.wait_signal(&pair.target, 1).unwrap();
    let seen = pair.owner.download(&pair.target).unwrap();
    // SAFETY: four work-items write four elements.
    unsafe { pair.writer.launch(&kernel, 4, &view) }.unwrap();
    pair.writer.write_signal(&view, 1).unwrap();
    assert_eq!(seen.wait().unwrap(), [0, 1, 2, 3]);
}

fn on_opencl() {
    let options = Options::new().with_backend(BackendKind::OpenCl);
    let context = options.open_blocking().unwrap().context().unwrap();
    let features = context.devices()[0].info().features;
    let refused = matches!(context.bus_buffer::<u32>(0, 4), Err(Error::Unsupported(_)));
    assert_eq!(refused, !features.contains(Features::BUS_ADDRESSABLE));
}
