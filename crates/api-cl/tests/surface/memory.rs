//! Buffers, sub-buffers, host pointers, maps, rectangles and shared virtual memory.

use std::ptr::NonNull;
use std::time::Duration;

use ironwave_api_cl::{Object, Rect};

use crate::*;

cases! {
    Both: bad_buffers_get_their_codes, sub_buffers_share_and_inherit, maps_of_each_kind_of_buffer,
        rectangles_take_any_origin, overlapping_copies_are_refused, destructors_wait_for_commands;
    BothWithClang: kernels_use_the_host_pointer, kernels_follow_svm_pointers;
}

fn bad_buffers_get_their_codes(fixture: &Fixture) {
    let new = |flags, size| code(Mem::new(&fixture.context, flags, size));
    assert_eq!([new(0, 0), new(0, usize::MAX)], [CL_INVALID_BUFFER_SIZE; 2]);
    assert_eq!(
        new(CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4),
        CL_INVALID_VALUE
    );
    assert_eq!(
        new(CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR, 4),
        CL_INVALID_VALUE
    );
    assert_eq!(new(CL_MEM_COPY_HOST_PTR, 4), CL_INVALID_HOST_PTR);
    let mem = Mem::new(&fixture.context, CL_MEM_HOST_WRITE_ONLY, 8).unwrap();
    assert_eq!(
        code(fixture.queue.read::<u8>(&mem, 0, 1, &[])),
        CL_INVALID_OPERATION
    );
    assert_eq!(
        code(fixture.queue.enqueue_write(&mem, usize::MAX, &[0_u16], &[])),
        CL_INVALID_VALUE
    );
    assert_eq!(
        code(fixture.queue.enqueue_fill(&mem, &[0; 3], 0, 6, &[])),
        CL_INVALID_VALUE
    );
    let other = Context::new(&fixture.devices, ContextOptions::new()).unwrap();
    let foreign = Mem::new(&other, 0, 4).unwrap();
    assert_eq!(
        code(fixture.queue.enqueue_migrate(&[&foreign], 0, &[])),
        CL_INVALID_CONTEXT
    );
}

fn sub_buffers_share_and_inherit(fixture: &Fixture) {
    let whole = Mem::with_data(&fixture.context, CL_MEM_READ_ONLY, &[1_u32; 64]).unwrap();
    assert_eq!(
        code(whole.sub_buffer(0, 4, 4)),
        CL_MISALIGNED_SUB_BUFFER_OFFSET
    );
    assert_eq!(
        code(whole.sub_buffer(CL_MEM_READ_WRITE, 0, 4)),
        CL_INVALID_VALUE
    );
    assert_eq!(code(whole.sub_buffer(0, 128, 129)), CL_INVALID_VALUE);
    let part = whole.sub_buffer(0, 128, 8).unwrap();
    assert_eq!(code(part.sub_buffer(0, 0, 4)), CL_INVALID_MEM_OBJECT);
    let flags = part.info(CL_MEM_FLAGS).unwrap().number();
    assert_eq!(
        flags,
        Some((CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR).into())
    );
    fixture
        .queue
        .enqueue_fill(&part, &[2, 0, 0, 0], 4, 4, &[])
        .unwrap();
    assert_eq!(fixture.read(&whole)[32..35], [1, 2, 1]);
}

fn maps_of_each_kind_of_buffer(fixture: &Fixture) {
    for flags in [0, CL_MEM_ALLOC_HOST_PTR] {
        let mem = Mem::with_data(&fixture.context, flags, &[1_u32, 2, 3]).unwrap();
        let map = |flags, offset| {
            let (bytes, event) = fixture
                .queue
                .enqueue_map(&mem, flags, offset, 4, &[])
                .unwrap();
            event.wait().unwrap();
            bytes.cast::<u32>()
        };
        let words = [
            map(CL_MAP_READ, 0),
            map(CL_MAP_WRITE, 4),
            map(CL_MAP_WRITE_INVALIDATE_REGION, 8),
        ];
        assert_eq!(mem.info(CL_MEM_MAP_COUNT).unwrap().number(), Some(3));
        // SAFETY: each word is mapped for this use.
        unsafe {
            words[2].write(words[0].read() + 10);
            words[1].write(words[1].read() + 20);
        }
        let unmap =
            |word: NonNull<u32>| code(fixture.queue.enqueue_unmap(&mem, word.as_ptr().cast(), &[]));
        assert_eq!(words.map(unmap), [CL_SUCCESS; 3]);
        assert_eq!(unmap(words[0]), CL_INVALID_VALUE);
        assert_eq!(fixture.read(&mem), [1, 22, 11]);
    }
}

fn rectangles_take_any_origin(fixture: &Fixture) {
    let mem = Mem::with_data(&fixture.context, 0, &Vec::from_iter(0..32_u8)).unwrap();
    let src = Rect {
        origin: [7, 0, 0],
        row_pitch: 4,
        slice_pitch: 12,
    };
    let mut host = [0_u8; 8];
    let mut read = |src: Rect| {
        let dst = (NonNull::from(&mut host).cast(), Rect::default());
        // SAFETY: the box has eight bytes, and is waited for.
        unsafe {
            fixture
                .queue
                .enqueue_read_rect((&mem, src), dst, [2, 2, 2], &[])
        }?
        .wait()
    };
    assert_eq!(
        code(read(Rect {
            slice_pitch: 10,
            ..src
        })),
        CL_INVALID_VALUE
    );
    assert_eq!(
        code(read(Rect {
            origin: [15, 0, 0],
            ..src
        })),
        CL_INVALID_VALUE
    );
    read(src).unwrap();
    assert_eq!(host, [7, 8, 11, 12, 19, 20, 23, 24]);
}

fn overlapping_copies_are_refused(fixture: &Fixture) {
    let mem = fixture.buffer(&[1, 2, 3, 4]);
    let part = mem.sub_buffer(0, 0, 8).unwrap();
    assert_eq!(
        code(fixture.queue.enqueue_copy((&part, 0), (&mem, 4), 8, &[])),
        CL_MEM_COPY_OVERLAP
    );
    // The rows of these two boxes alternate.
    let [even, odd] = [0, 4].map(|x| {
        (
            &*mem,
            Rect {
                origin: [x, 0, 0],
                row_pitch: 8,
                slice_pitch: 0,
            },
        )
    });
    fixture
        .queue
        .enqueue_copy_rect(even, odd, [4, 2, 1], &[])
        .unwrap();
    assert_eq!(fixture.read(&mem), [1, 1, 3, 3]);
}

fn destructors_wait_for_commands(fixture: &Fixture) {
    let (mem, gate) = (fixture.buffer(&[0]), [Event::user(&fixture.context)]);
    let (sender, calls) = std::sync::mpsc::channel();
    mem.on_destroy(move || sender.send(()).unwrap());
    fixture.queue.enqueue_fill(&mem, &[1], 0, 4, &gate).unwrap();
    drop(mem);
    assert!(calls.try_recv().is_err());
    gate[0].set_status(CL_COMPLETE).unwrap();
    calls.recv_timeout(Duration::from_secs(60)).unwrap();
}

fn kernels_use_the_host_pointer(fixture: &Fixture) {
    let kernel = fixture.kernel(
        "kernel void k(global uchar *p) { p[get_global_id(0)] += 1; }",
        "",
    );
    // An odd address gets a copy on the device.
    for skip in [0, 1] {
        let mut host = [0x0101_0101_u32; 2];
        let start = host.as_mut_ptr().cast::<u8>().wrapping_add(skip);
        // SAFETY: `host` outlives the buffer's commands.
        let mem =
            unsafe { Mem::with_host_ptr(&fixture.context, CL_MEM_USE_HOST_PTR, 4, start) }.unwrap();
        fixture.launch(&kernel, &mem, NdRange::new(&[4])).unwrap();
        let (bytes, event) = fixture
            .queue
            .enqueue_map(&mem, CL_MAP_READ, 0, 4, &[])
            .unwrap();
        event.wait().unwrap();
        assert_eq!(bytes.cast().as_ptr(), start);
        // SAFETY: they are mapped.
        assert_eq!(unsafe { bytes.as_ref() }, [2; 4]);
    }
}

fn kernels_follow_svm_pointers(fixture: &Fixture) {
    let kernel = fixture.kernel(
        "kernel void k(global ulong *p) { *(global ulong *)*p += 1; }",
        "",
    );
    let queue = &fixture.queue;
    let [link, target] =
        [0, CL_MEM_SVM_FINE_GRAIN_BUFFER].map(|it| fixture.context.svm_alloc(it, 16, 0).unwrap());
    queue
        .enqueue_svm_map(CL_MAP_WRITE, link.as_ptr(), 16, &[])
        .unwrap()
        .wait()
        .unwrap();
    // SAFETY: the first is mapped and the second fine-grained, and the kernel stays within both.
    let sum = unsafe {
        link.cast::<u64>().add(1).write(target.addr().get() as u64);
        target.cast::<u64>().write(41);
        queue.enqueue_svm_unmap(link.as_ptr(), &[]).unwrap();
        kernel
            .set_arg(0, KernelArg::Svm(link.as_ptr().add(8)))
            .unwrap();
        kernel.set_svm_pointers(&[target.as_ptr()]).unwrap();
        queue.enqueue_task(&kernel, &[]).unwrap();
        queue.enqueue_svm_free(&[link.as_ptr()], &[]).unwrap();
        let mut sum = 0_u64;
        let copy = queue.enqueue_svm_copy(NonNull::from(&mut sum).cast(), target, 8, &[]);
        copy.unwrap().wait().unwrap();
        sum
    };
    assert_eq!(sum, 42);
}
