//! Kernels that go wrong, and what happens to the commands around them.

use ironwave_backend_sim::Config;
use ironwave_core::{FaultKind, Grid, Local, MemoryKind, Null, Status};
use ironwave_report::Kind;
use libtest_mimic::Trial;

use crate::support::{Build, OPENCL, OPENCL_ABIS, Rig, assert_fault, for_builds, plain};

pub fn trials() -> Vec<Trial> {
    let mut trials = plain![
        a_failure_reaches_dependents_and_spares_the_rest,
        commands_behind_a_failure_fail_even_after_it_is_seen,
        messages_hold_no_address,
        the_checks_bear_an_index_before_a_null_pointer,
    ];
    trials.extend(for_builds![
        [OPENCL[0], OPENCL[1], OPENCL_ABIS[1]];
        bounds_are_exact_for_every_kind_of_memory,
        every_kind_of_access_is_checked,
        host_memory_is_out_of_reach,
        stale_and_foreign_pointers_are_named,
        other_memories_have_bounds,
        traps_name_their_work_item,
        an_illegal_instruction_is_named,
    ]);
    trials
}

fn bounds_are_exact_for_every_kind_of_memory(build: Build) {
    let rig = build.rig("faults.cl");
    let kinds = [MemoryKind::Device, MemoryKind::Pinned, MemoryKind::Managed];
    let mut buffers = kinds
        .map(|kind| rig.context.buffer_in::<u32>(kind, 0, 1024).unwrap())
        .to_vec();
    buffers.push(rig.context.register(vec![0u32; 1024]).unwrap());
    for (id, buffer) in (1..).zip(&buffers) {
        let place = format!("of mem{id} (argument `out`), which has 4096 bytes");
        let past = [
            "`store`",
            "work-item 1023 writes 4 bytes at offset 4096",
            &place,
            "_store_",
        ];
        assert_fault(
            rig.run("store", 1024, (buffer, 1i64)),
            FaultKind::Memory,
            &past,
        );
        let before = ["work-item 0 writes 4 bytes at offset -4", &place];
        assert_fault(
            rig.run("store", 1024, (buffer, -1i64)),
            FaultKind::Memory,
            &before,
        );
        rig.run("store", 1024, (buffer, 0i64)).unwrap();
        assert_eq!(rig.read(buffer), [1; 1024]);
    }
}

fn every_kind_of_access_is_checked(build: Build) {
    let rig = build.rig("faults.cl");
    let (short, out) = (rig.zeros::<u32>(63), rig.zeros::<u32>(64));
    let cases = [
        (
            rig.run("load", [8, 8], (&short, &out)),
            "work-item (7, 7) reads 4 bytes at offset 252",
        ),
        (
            rig.run("load_uniform", 1, (&short, &out, 63u32)),
            "reads 4 bytes at offset 252 of mem1",
        ),
        (
            rig.run("count", 1, (&short, 63u32)),
            "atomically updates 4 bytes at offset 252",
        ),
        (
            rig.run("store", 1, (Null, 3i64)),
            "at offset 12 from a null pointer",
        ),
        (
            rig.run("store_at", 1, (u64::MAX - 1,)),
            "near no allocation",
        ),
        (
            rig.run("store_constant", 1, (1u32, 0u64)),
            "constant data, which cannot be written",
        ),
    ];
    for (result, part) in cases {
        assert_fault(result, FaultKind::Memory, &[part]);
    }
}

fn the_checks_bear_an_index_before_a_null_pointer() {
    let config = Config::default().with_checks(true);
    let rig = Rig::new(config, Build::Committed.source("faults.cl"));
    // Kernels are compared with the host only while some memory is visible to both.
    let pinned = rig.context.buffer_in::<u32>(MemoryKind::Pinned, 0, 1);
    let _pinned = pinned.unwrap();
    let result = rig.run("store", Grid::new(64).with_group(64), (Null, -1i64));
    assert_fault(result, FaultKind::Memory, &["work-item 0 writes 4 bytes"]);
    let kinds = rig.sim.findings().into_iter().map(|finding| finding.kind);
    assert_eq!(Vec::from_iter(kinds), [Kind::OutOfBounds]);
}

fn host_memory_is_out_of_reach(build: Build) {
    let rig = build.rig("faults.cl");
    let private = Box::new(std::sync::atomic::AtomicU32::new(9));
    let result = rig.run("store_at", 1, (private.as_ptr() as u64,));
    assert_fault(
        result,
        FaultKind::Memory,
        &["host memory that is not registered"],
    );
    assert_eq!(private.into_inner(), 9);
}

fn stale_and_foreign_pointers_are_named(build: Build) {
    let rig = build.rig("faults.cl");
    let buffer = rig.zeros::<u32>(4);
    let address = buffer.device_address().unwrap() + 8;
    rig.run("store_at", 1, (address,)).unwrap();
    drop(buffer);
    let _next = rig.zeros::<u32>(4);
    let result = rig.run("store_at", 1, (address,));
    assert_fault(
        result,
        FaultKind::Memory,
        &["at offset 8 of mem1, which was freed"],
    );

    let runtime = rig.context.runtime();
    let other = runtime.create_context(&runtime.devices()[..1]).unwrap();
    let foreign = other.buffer::<u32>(1).unwrap();
    let result = rig.run("store_at", 1, (foreign.device_address().unwrap(),));
    assert_fault(result, FaultKind::Memory, &["belongs to another context"]);
}

fn other_memories_have_bounds(build: Build) {
    let rig = build.rig("faults.cl");
    let result = rig.run(
        "store_local",
        Grid::groups(1, 100),
        (Local::<u32>::new(99),),
    );
    let part = "work-item 99 writes 4 bytes at offset 396 of local memory, which has 396 bytes";
    assert_fault(result, FaultKind::Memory, &[part]);
    let result = rig.run("store_private", 1, (rig.zeros::<u32>(1), 10_000u32));
    assert_fault(result, FaultKind::Memory, &["of its private memory"]);
}

fn traps_name_their_work_item(build: Build) {
    let rig = build.rig("faults.cl");
    let result = rig.run("abort_at", 512, (333u32,));
    assert_fault(
        result,
        FaultKind::Trap,
        &["work-item 333 ", "s_trap 2", "abort_at+0x"],
    );
    rig.run("abort_at", 512, (512u32,)).unwrap();
    assert_fault(
        rig.run("interrupt", 1, ()),
        FaultKind::Trap,
        &["s_sendmsghalt"],
    );
    let out = rig.zeros::<u32>(1);
    rig.run("debug_trap", 1, &out).unwrap();
    assert_eq!(rig.read(&out), [1]);
}

fn an_illegal_instruction_is_named(build: Build) {
    let result = build.rig("faults.cl").run("illegal", 1, ());
    assert_fault(
        result,
        FaultKind::Instruction,
        &["`illegal`", "0xffffffff", "illegal+0x"],
    );
}

fn a_failure_reaches_dependents_and_spares_the_rest() {
    let rig = Build::Committed.rig("faults.cl");
    let [skipped, spared] = [(); 2].map(|()| rig.zeros::<u32>(1));
    let [failing, dependent, independent] = [0, 1, 0].map(|device| rig.manual_queue(device));
    let trap = rig.launch_on(&failing, "abort_at", 1, (0u32,)).unwrap();
    dependent.wait_for(&trap).unwrap();
    let behind = dependent.fill(&skipped, 1).unwrap();
    independent.fill(&spared, 2).unwrap().wait().unwrap();
    assert_fault(behind.wait(), FaultKind::Trap, &["`abort_at`"]);
    assert_eq!(behind.wait(), trap.wait());
    assert_eq!([rig.read(&skipped), rig.read(&spared)], [[0], [2]]);
    for (queue, value) in [(failing, 3), (dependent, 4)] {
        queue.fill(&skipped, value).unwrap().wait().unwrap();
        assert_eq!(rig.read(&skipped), [value]);
    }
}

fn commands_behind_a_failure_fail_even_after_it_is_seen() {
    let rig = Build::Committed.rig("faults.cl");
    let out = rig.zeros::<u32>(2);
    let trap = rig.launch_on(&rig.queue, "abort_at", 1, (0u32,)).unwrap();
    let before = rig.queue.fill(&out.slice(..1).unwrap(), 1).unwrap();
    let error = trap.wait().unwrap_err();
    rig.queue.fill(&out.slice(1..).unwrap(), 2).unwrap();
    assert_eq!(rig.read(&out), [0, 2]);
    assert_eq!(before.status(), Status::Failed(error));
}

fn messages_hold_no_address() {
    let rig = Build::Committed.rig("faults.cl");
    let pinned = rig
        .context
        .buffer_in::<u32>(MemoryKind::Pinned, 0, 100)
        .unwrap();
    let results = [
        rig.run("store", 100, (&pinned, 1i64)),
        rig.run("store", 1, (rig.zeros::<u32>(1), 1i64 << 30)),
        rig.run("store_at", 1, (&raw const rig as u64,)),
        rig.run("abort_at", 1, (0u32,)),
    ];
    let messages = results.map(|result| result.unwrap_err().to_string());
    insta::assert_snapshot!("messages", messages.join("\n"));
}
