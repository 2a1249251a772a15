//! Contexts: their devices, properties, allocations, offline devices and command intercept.

use std::sync::Mutex;

use ironwave_api_cl::{Info, Object};

use crate::*;

cases! {
    Sim: knows_its_devices, svm_has_one_address_on_every_device, host_memory_can_have_atomics;
    Both: checks_its_properties, gives_its_properties_back, refuses_direct3d, host_memory_is_aligned,
        svm_flags_are_checked, intercepts_commands, destructors_wait_for_its_children;
    SimWithClang: builds_for_offline_devices, hears_of_a_fault;
}

fn with(fixture: &Fixture, properties: &[(isize, isize)]) -> Result<Arc<Context>> {
    Context::new(
        &fixture.devices,
        ContextOptions::new().with_properties(properties.to_vec()),
    )
}

fn knows_its_devices(fixture: &Fixture) {
    let [first, second] = &fixture.devices[..] else {
        panic!("the simulator has two devices")
    };
    let context = Context::new(&[second.clone(), second.clone()], ContextOptions::new()).unwrap();
    assert_eq!(
        context.info(CL_CONTEXT_NUM_DEVICES).unwrap().number(),
        Some(1)
    );
    assert!(context.contains(second) && !context.contains(first));
    assert_eq!(code(Queue::new(&context, first, 0)), CL_INVALID_DEVICE);
    let stranger = Fixture::new(simulator(0)).devices[0].clone();
    assert_eq!(
        code(Context::new(
            &[first.clone(), stranger],
            ContextOptions::new()
        )),
        CL_INVALID_DEVICE
    );
    let of_type = |types| {
        code(Context::from_type(
            &fixture.platform,
            types,
            ContextOptions::new(),
        ))
    };
    assert_eq!(
        [CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_CPU, 0].map(of_type),
        [CL_SUCCESS, CL_DEVICE_NOT_FOUND, CL_INVALID_DEVICE_TYPE]
    );
}

fn checks_its_properties(fixture: &Fixture) {
    let sync = (CL_CONTEXT_INTEROP_USER_SYNC, 1);
    assert_eq!(code(with(fixture, &[sync])), CL_SUCCESS);
    assert_eq!(code(with(fixture, &[sync, sync])), CL_INVALID_PROPERTY);
    assert_eq!(code(with(fixture, &[(0x7777, 1)])), CL_INVALID_PROPERTY);
    assert_eq!(
        code(with(fixture, &[(CL_CONTEXT_INTEROP_USER_SYNC, 2)])),
        CL_INVALID_PROPERTY
    );
    assert_eq!(
        code(with(fixture, &[(CL_CONTEXT_PLATFORM, 8)])),
        CL_INVALID_PLATFORM
    );
    assert_eq!(
        code(with(
            fixture,
            &[(CL_CONTEXT_COMMAND_INTERCEPT_CALLBACK_AMD, 0)]
        )),
        CL_INVALID_PROPERTY
    );
}

fn gives_its_properties_back(fixture: &Fixture) {
    let passed = |context: &Context| match context.info(CL_CONTEXT_PROPERTIES) {
        Ok(Info::Sizes(words)) => words,
        other => panic!("{other:?}"),
    };
    let platform = fixture.platform.handle();
    let list = [
        (CL_CONTEXT_INTEROP_USER_SYNC, 0),
        (CL_CONTEXT_PLATFORM, platform as isize),
    ];
    assert_eq!(
        passed(&with(fixture, &list).unwrap()),
        [0x1085, 0, 0x1084, platform, 0]
    );
    assert_eq!(passed(&with(fixture, &[]).unwrap()), [0]);
    assert!(passed(&fixture.context).is_empty());
}

fn refuses_direct3d(fixture: &Fixture) {
    let codes =
        [0x4014, 0x401D, 0x2025, 0x2026, 0x2027].map(|name| code(with(fixture, &[(name, 8)])));
    assert_eq!(codes, [-1002, -1006, -1010, -1010, -1010]);
}

fn host_memory_is_aligned(fixture: &Fixture) {
    for alignment in [1, 64, 1 << 16] {
        let block = fixture.context.host_alloc(12, alignment, false).unwrap();
        assert_eq!(block.bytes().cast::<u8>().addr().get() % alignment, 0);
        assert!(
            block.buffer().is_some(),
            "it is not the device's allocator's"
        );
        let mem = fixture.buffer(&[1, 2, 3]);
        // SAFETY: the block outlives the wait, and then has three words.
        let words = unsafe {
            let read = fixture.queue.enqueue_read_raw(&mem, 0, block.bytes(), &[]);
            read.unwrap().wait().unwrap();
            block.bytes().cast::<[u32; 3]>().read_unaligned()
        };
        assert_eq!(words, [1, 2, 3]);
    }
    assert_eq!(
        code(fixture.context.host_alloc(12, 3, false)),
        CL_INVALID_VALUE
    );
    let svm = fixture.devices[0]
        .info(CL_DEVICE_SVM_CAPABILITIES)
        .unwrap()
        .number()
        .unwrap() as u64;
    assert_eq!(
        fixture.context.host_alloc(4, 4, true).is_ok(),
        svm & CL_DEVICE_SVM_ATOMICS != 0
    );
}

fn host_memory_can_have_atomics(fixture: &Fixture) {
    let block = fixture.context.host_alloc(4, 4, true).unwrap();
    let word = block.buffer().unwrap().cast::<u32>().unwrap();
    let queue = fixture.context.core().unwrap().queue().unwrap();
    let wait = queue
        .wait_value(&word, 0, ironwave_core::Compare::Equal, 5)
        .unwrap();
    assert!(!wait.status().is_finished());
    // SAFETY: the block is aligned, and the device only polls it.
    unsafe { block.bytes().cast::<u32>().write_volatile(5) };
    wait.wait().unwrap();
}

fn svm_flags_are_checked(fixture: &Fixture) {
    let alloc = |flags, size, alignment| fixture.context.svm_alloc(flags, size, alignment);
    assert_eq!(code(alloc(CL_MEM_SVM_ATOMICS, 4, 0)), CL_INVALID_VALUE);
    assert_eq!(
        code(alloc(CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4, 0)),
        CL_INVALID_VALUE
    );
    assert_eq!(code(alloc(0, 4, 24)), CL_INVALID_VALUE);
    assert_eq!(code(alloc(0, 0, 0)), CL_INVALID_BUFFER_SIZE);
    let start = alloc(0, 4, 1 << 20).unwrap();
    assert_eq!(start.addr().get() % (1 << 20), 0);
    let free = || code(fixture.context.svm_free(start.as_ptr()));
    assert_eq!([free(), free()], [CL_SUCCESS, CL_INVALID_VALUE]);
}

fn svm_has_one_address_on_every_device(fixture: &Fixture) {
    let start = fixture
        .context
        .svm_alloc(CL_MEM_SVM_FINE_GRAIN_BUFFER, 2, 0)
        .unwrap();
    for (index, device) in fixture.devices.iter().enumerate() {
        let queue = Queue::new(&fixture.context, device, 0).unwrap();
        let byte = start.as_ptr().wrapping_add(index);
        queue
            .enqueue_svm_fill(byte, &[7 + index as u8], 1, &[])
            .unwrap();
        queue.finish().unwrap();
    }
    // SAFETY: it is fine-grained, and its commands have finished.
    assert_eq!(unsafe { start.cast::<[u8; 2]>().read() }, [7, 8]);
}

fn builds_for_offline_devices(fixture: &Fixture) {
    let options = || ContextOptions::new().with_properties([(CL_CONTEXT_OFFLINE_DEVICES_AMD, 1)]);
    let context = Context::from_type(&fixture.platform, CL_DEVICE_TYPE_GPU, options()).unwrap();
    let named = |it: &&Arc<Device>| it.info(CL_DEVICE_NAME).unwrap().text().unwrap() == "gfx1030";
    let offline = [context.devices().iter().find(named).unwrap().clone()];
    assert_eq!(
        offline[0].info(CL_DEVICE_AVAILABLE).unwrap().number(),
        Some(0)
    );
    assert_eq!(
        code(Queue::new(&context, &offline[0], 0)),
        CL_INVALID_DEVICE
    );
    assert_eq!(
        code(Context::new(&offline, ContextOptions::new())),
        CL_DEVICE_NOT_AVAILABLE
    );

    let alone = Context::new(&offline, options()).unwrap();
    assert!(alone.host_alloc(1, 1, false).unwrap().buffer().is_none());
    let program = Program::with_source(&alone, "kernel void k(global int *p) { *p = 1; }");
    program.build(&[], "").unwrap();
    let binary = program.binaries().unwrap().remove(0);
    // An ELF file's `e_flags` begin with the processor's number.
    assert_eq!((&binary[..4], binary[48]), (&b"\x7fELF"[..], 0x36));
    assert_eq!(
        code(Kernel::new(&program, "k")),
        CL_INVALID_PROGRAM_EXECUTABLE
    );
    assert_eq!(
        code(Program::with_binaries(
            &fixture.context,
            &[(fixture.devices[0].clone(), &binary)]
        )),
        CL_INVALID_BINARY
    );
}

fn intercepts_commands(fixture: &Fixture) {
    let flag = CL_QUEUE_COMMAND_INTERCEPT_ENABLE_AMD;
    assert_eq!(
        code(Queue::new(&fixture.context, &fixture.devices[0], flag)),
        CL_INVALID_QUEUE_PROPERTIES
    );
    let seen = Arc::new(Mutex::new(Vec::new()));
    let theirs = seen.clone();
    let options = ContextOptions::new().with_intercept(move |event| {
        let kind = event.info(CL_EVENT_COMMAND_TYPE).unwrap().number().unwrap() as u32;
        theirs.lock().unwrap().push((kind, event.status()));
        match kind {
            CL_COMMAND_FILL_BUFFER => Some(CL_COMPLETE),
            CL_COMMAND_MARKER => Some(-77),
            _ => None,
        }
    });
    let context = Context::new(&fixture.devices, options).unwrap();
    let [watched, plain] =
        [flag, 0].map(|it| Queue::new(&context, &fixture.devices[0], it).unwrap());
    let mem = Mem::new(&context, 0, 4).unwrap();
    watched.enqueue_write(&mem, 0, &[1_u32], &[]).unwrap();
    watched
        .enqueue_fill(&mem, &[9], 0, 4, &[])
        .unwrap()
        .wait()
        .unwrap();
    assert_eq!(code(watched.enqueue_marker(&[]).unwrap().wait()), -77);
    assert_eq!(plain.read::<u32>(&mem, 0, 1, &[]).unwrap(), [1]);
    let kinds = [
        CL_COMMAND_WRITE_BUFFER,
        CL_COMMAND_FILL_BUFFER,
        CL_COMMAND_MARKER,
    ];
    assert_eq!(*seen.lock().unwrap(), kinds.map(|kind| (kind, CL_QUEUED)));
}

fn destructors_wait_for_its_children(fixture: &Fixture) {
    let (context, (sender, calls)) = (with(fixture, &[]).unwrap(), std::sync::mpsc::channel());
    for (number, sender) in [(1, sender.clone()), (2, sender)] {
        context.on_destroy(move || sender.send(number).unwrap());
    }
    let child = Event::user(&context);
    drop(context);
    assert_eq!(calls.try_iter().count(), 0);
    drop(child);
    assert_eq!(calls.try_iter().collect::<Vec<_>>(), [2, 1]);
}

fn hears_of_a_fault(fixture: &Fixture) {
    let (sender, reports) = std::sync::mpsc::channel();
    let options =
        ContextOptions::new().with_notify(move |text| sender.send(text.to_owned()).unwrap());
    let context = Context::new(&fixture.devices, options).unwrap();
    let queue = Queue::new(&context, &fixture.devices[0], 0).unwrap();
    let fixture = Fixture {
        context,
        queue,
        platform: fixture.platform.clone(),
        devices: fixture.devices.clone(),
    };
    let kernel = fixture.kernel("kernel void k(global int *p) { p[1000] = 1; }", "");
    let mem = fixture.buffer(&[5]);
    let launch = fixture.launch(&kernel, &mem, NdRange::new(&[1])).unwrap();
    assert_eq!(code(fixture.queue.finish()), CL_OUT_OF_RESOURCES);
    assert_eq!(launch.status(), CL_OUT_OF_RESOURCES);
    let reports: Vec<String> = reports.try_iter().collect();
    assert!(
        matches!(&reports[..], [text] if text.contains("kernel `k`")),
        "{reports:?}"
    );
    assert_eq!(fixture.read(&mem), [5]);
}
