//! cl_amd_bus_addressable_memory.

use ironwave_api_cl::Object;

use crate::*;

cases! {
    Sim: one_context_writes_and_signals_another, flags_and_addresses_are_checked, commands_are_checked;
    Both: it_works_exactly_where_it_is_listed;
}

/// A resident buffer of two words, and its addresses.
fn resident(fixture: &Fixture) -> (Arc<Mem>, [u64; 2]) {
    let mem = Mem::new(&fixture.context, CL_MEM_BUS_ADDRESSABLE_AMD, 8).unwrap();
    let (sender, addresses) = std::sync::mpsc::channel();
    let made =
        fixture
            .queue
            .enqueue_make_resident(&[&mem], move |all| sender.send(all[0]).unwrap(), &[]);
    made.unwrap().wait().unwrap();
    let address = addresses.try_recv().unwrap();
    (mem, [address.surface, address.marker])
}

fn external(context: &Arc<Context>, flags: u64, mut address: [u64; 2]) -> Result<Arc<Mem>> {
    // SAFETY: the simulator reports stray writes.
    unsafe {
        Mem::with_host_ptr(
            context,
            CL_MEM_EXTERNAL_PHYSICAL_AMD | flags,
            8,
            address.as_mut_ptr().cast(),
        )
    }
}

fn one_context_writes_and_signals_another(fixture: &Fixture) {
    for order in [0, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE] {
        let (target, address) = resident(fixture);
        let (reader, copy) = (fixture.queue_with(order), fixture.buffer(&[0, 0]));
        reader.enqueue_wait_signal(&target, 2, &[]).unwrap();
        let copied = reader
            .enqueue_copy((&target, 0), (&copy, 0), 8, &[])
            .unwrap();

        let other = Context::new(&fixture.devices[1..], ContextOptions::new()).unwrap();
        let (writer, gate) = (
            Queue::new(&other, &fixture.devices[1], order).unwrap(),
            [Event::user(&other)],
        );
        let view = external(&other, 0, address).unwrap();
        writer
            .enqueue_write_signal(&view, 1, 0, &[])
            .unwrap()
            .wait()
            .unwrap();
        writer.enqueue_write(&view, 0, &[4_u32, 5], &gate).unwrap();
        writer.enqueue_write_signal(&view, 3, 0, &[]).unwrap();
        assert!((0..20).all(|_| copied.status() > CL_COMPLETE));
        gate[0].set_status(CL_COMPLETE).unwrap();
        copied.wait().unwrap();
        assert_eq!(fixture.read(&copy), [4, 5]);
    }
}

fn flags_and_addresses_are_checked(fixture: &Fixture) {
    let (target, address @ [surface, marker]) = resident(fixture);
    let view = |flags, address| external(&fixture.context, flags, address);
    let pinned = Mem::new(
        &fixture.context,
        CL_MEM_BUS_ADDRESSABLE_AMD | CL_MEM_ALLOC_HOST_PTR,
        8,
    );
    assert_eq!(
        [
            code(pinned),
            code(view(CL_MEM_READ_ONLY, address)),
            code(view(CL_MEM_USE_HOST_PTR, address))
        ],
        [CL_INVALID_VALUE; 3]
    );
    assert_eq!(
        [[0, marker], [surface, marker + 4]].map(|it| code(view(0, it))),
        [CL_INVALID_HOST_PTR; 2]
    );
    let sign_extended = view(u64::MAX << 31, address).unwrap();
    assert_eq!(
        [&target, &sign_extended].map(|it| code(it.sub_buffer(0, 0, 4))),
        [CL_INVALID_MEM_OBJECT; 2]
    );
    assert_eq!(
        code(fixture.queue.read::<u8>(&sign_extended, 0, 1, &[])),
        CL_INVALID_OPERATION
    );
}

fn commands_are_checked(fixture: &Fixture) {
    let ((target, address), queue) = (resident(fixture), &fixture.queue);
    let view = external(&fixture.context, 0, address).unwrap();
    let wrong_kind = [
        queue.enqueue_make_resident(&[&view], |_| (), &[]),
        queue.enqueue_wait_signal(&view, 0, &[]),
        queue.enqueue_write_signal(&target, 0, 0, &[]),
    ];
    assert_eq!(wrong_kind.map(code), [CL_INVALID_MEM_OBJECT; 3]);
    assert_eq!(
        code(queue.enqueue_make_resident(&[], |_| (), &[])),
        CL_INVALID_VALUE
    );
    let signal = |offset| queue.enqueue_write_signal(&view, 1, offset, &[]);
    assert_eq!(
        [4101, u64::MAX].map(|it| code(signal(it))),
        [CL_INVALID_BUFFER_SIZE; 2]
    );
    signal(4100).unwrap();
    let astray = external(&fixture.context, 0, address.map(|it| it + (1 << 32))).unwrap();
    let stray = queue.enqueue_write_signal(&astray, 1, 0, &[]).unwrap();
    assert_eq!(code(stray.wait()), CL_OUT_OF_RESOURCES);
    let other = Context::new(&fixture.devices, ContextOptions::new()).unwrap();
    let stranger = Queue::new(&other, &fixture.devices[0], 0).unwrap();
    assert_eq!(
        code(stranger.enqueue_wait_signal(&target, 0, &[])),
        CL_INVALID_CONTEXT
    );
}

fn it_works_exactly_where_it_is_listed(fixture: &Fixture) {
    let extensions = fixture.devices[0]
        .info(CL_DEVICE_EXTENSIONS)
        .unwrap()
        .text()
        .unwrap();
    let expected = if extensions.contains("cl_amd_bus_addressable_memory") {
        CL_SUCCESS
    } else {
        CL_INVALID_VALUE
    };
    assert_eq!(
        code(Mem::new(&fixture.context, CL_MEM_BUS_ADDRESSABLE_AMD, 8)),
        expected
    );
}
