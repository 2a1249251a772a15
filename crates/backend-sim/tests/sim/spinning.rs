//! Kernels that wait for somebody else, and kernels that never end.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use ironwave_backend_sim::Config;
use ironwave_core::{Buffer, FaultKind, Grid, MemoryKind};
use libtest_mimic::Trial;

use crate::gpus::gpu;
use crate::support::{Build, OPENCL, Rig, assert_fault, for_builds, plain};

pub fn trials() -> Vec<Trial> {
    let mut trials = plain![
        a_busy_loop_meets_the_step_limit_whatever_the_grid,
        the_step_limit_is_for_one_group,
        a_grid_larger_than_the_device_cannot_meet,
        clocks_advance,
        a_long_backlog_does_not_hurry_a_waiting_kernel,
    ];
    trials.extend(for_builds![
        OPENCL[..2];
        waves_wait_for_each_other,
        resident_groups_wait_for_each_other,
        groups_wait_for_earlier_ones_in_any_grid,
        a_lock_excludes,
        queues_wait_for_each_other,
        a_kernel_and_the_host_wait_for_each_other,
        a_closed_loop_is_endless_at_once,
        a_spin_that_nobody_ends_is_endless,
    ]);
    trials
}

fn rig(build: Build, config: Config) -> Rig {
    Rig::new(config, build.source("spin.cl"))
}

fn seeds(build: Build) -> impl Iterator<Item = Rig> {
    (0..4).map(move |seed| rig(build, Config::default().with_seed(seed)))
}

fn waves_wait_for_each_other(build: Build) {
    for rig in seeds(build) {
        let order = rig.zeros::<u32>(4);
        rig.run("relay_waves", Grid::groups(1, 4 * gpu().lanes()), &order)
            .unwrap();
        assert_eq!(rig.read(&order), [3, 2, 1, 0]);
    }
}

fn resident_groups_wait_for_each_other(build: Build) {
    // A compute unit holds 32 waves.
    let units = gpu().model().compute_units.min(104) as usize;
    let four_waves = 4 * gpu().lanes();
    for (counts, each, size) in [(0u32, 8, four_waves), (0, 32, 1), (1, 1, 128)] {
        let groups = each * units;
        let rig = rig(build, Config::default());
        let (arrived, tries) = (rig.zeros::<u32>(1), rig.zeros::<u32>(groups));
        rig.run(
            "meet",
            Grid::groups(groups, size),
            (&arrived, &tries, counts),
        )
        .unwrap();
        assert!(rig.read(&tries).iter().all(|tried| *tried > 0));
        assert!(rig.sim.is_replayable());
    }
}

fn a_grid_larger_than_the_device_cannot_meet() {
    let rig = rig(
        Build::Committed,
        Config::default().with_host_timeout(Duration::ZERO),
    );
    let args = (rig.zeros::<u32>(1), rig.zeros::<u32>(833), 0u32);
    let parts = ["(argument `arrived`)", "holds 832 of these work-groups"];
    assert_fault(
        rig.run("meet", Grid::groups(833, 256), args),
        FaultKind::Endless,
        &parts,
    );
}

fn groups_wait_for_earlier_ones_in_any_grid(build: Build) {
    let rig = rig(build, Config::default());
    let sums = rig.zeros::<u32>(4000);
    rig.run("chain", Grid::groups(4000, 64), &sums).unwrap();
    assert_eq!(rig.read(&sums), Vec::from_iter((1..=4000).map(|n| 2 * n)));
}

fn a_lock_excludes(build: Build) {
    for rig in seeds(build) {
        let (lock, sum) = (rig.zeros::<u32>(1), rig.zeros::<u32>(1));
        rig.run("locked_add", Grid::groups(50, 256), (&lock, &sum))
            .unwrap();
        assert_eq!(rig.read(&sum), [200]);
    }
}

fn queues_wait_for_each_other(build: Build) {
    for rig in seeds(build) {
        let flags = rig.zeros::<u32>(3);
        let events = [(0, 0u32, 1u32), (1, 1, 0)].map(|(device, raise, awaited)| {
            rig.launch_on(
                &rig.manual_queue(device),
                "handshake",
                1,
                (&flags, raise, awaited),
            )
        });
        events
            .into_iter()
            .for_each(|event| event.unwrap().wait().unwrap());
        assert_eq!(rig.read(&flags), [5; 3]);
        assert!(rig.sim.is_replayable());
    }
}

fn a_long_backlog_does_not_hurry_a_waiting_kernel() {
    let config = Config::default().with_host_timeout(Duration::ZERO);
    let rig = rig(Build::Committed, config);
    let (flags, other) = (rig.zeros::<u32>(3), rig.zeros::<u32>(1));
    let fill = |times| (0..times).for_each(|value| drop(rig.queue.fill(&other, value).unwrap()));
    fill(5000);
    let waiting = rig.launch_on(&rig.queue, "handshake", 1, (&flags, 0u32, 1u32));
    fill(100);
    rig.manual_queue(0).write_value(&flags, 1, 7).unwrap();
    waiting.unwrap().wait().unwrap();
}

fn pinned_flags(rig: &Rig) -> Buffer<u32> {
    let flags = rig.context.buffer_in(MemoryKind::Pinned, 0, 3).unwrap();
    rig.queue.fill(&flags, 0).unwrap().wait().unwrap();
    flags
}

fn a_kernel_and_the_host_wait_for_each_other(build: Build) {
    let rig = rig(build, Config::default());
    let flags = pinned_flags(&rig);
    // SAFETY: the buffer outlives these, and the host reaches it only through them.
    let words =
        [0, 1].map(|i| unsafe { AtomicU32::from_ptr(flags.host_ptr().unwrap().add(i).as_ptr()) });
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while words[0].load(SeqCst) == 0 {
                std::thread::sleep(Duration::from_millis(1));
            }
            // Longer than a spin on device memory is given.
            std::thread::sleep(Duration::from_millis(1300));
            words[1].store(8, SeqCst);
        });
        rig.run("handshake", 1, (&flags, 0u32, 1u32)).unwrap();
    });
    assert_eq!(rig.read(&flags), [5, 8, 8]);
    assert!(!rig.sim.is_replayable());
}

fn a_closed_loop_is_endless_at_once(build: Build) {
    let config = Config::default()
        .with_step_limit(u64::MAX)
        .with_host_timeout(Duration::MAX);
    let rig = rig(build, config);
    for kernel in ["forever", "forever_with_barrier"] {
        let result = rig.run(kernel, Grid::groups(1 << 20, 256), ());
        assert_fault(result, FaultKind::Endless, &[kernel, "nothing can end"]);
    }
    assert!(rig.sim.is_replayable());
}

fn a_spin_that_nobody_ends_is_endless(build: Build) {
    let config = Config::default().with_step_limit(u64::MAX);
    let rig = rig(build, config.with_host_timeout(Duration::from_millis(100)));
    for (flags, waited) in [
        (rig.zeros(3), "within 10ms"),
        (pinned_flags(&rig), "within 100ms"),
    ] {
        let result = rig.run("handshake", Grid::groups(2, 128), (&flags, 0u32, 1u32));
        let parts = [
            "spins on the value at offset 4",
            "`flags`), which has 12 bytes",
            waited,
            "with_host_timeout",
        ];
        assert_fault(result, FaultKind::Endless, &parts);
        assert_eq!(rig.read(&flags), [5, 0, 0]);
    }
}

fn a_busy_loop_meets_the_step_limit_whatever_the_grid() {
    const LIMIT: u64 = 5_000_000;
    for (groups, victim) in [(1, 1u32), (1 << 20, 1), (1 << 20, 1000)] {
        let rig = rig(Build::Committed, Config::default().with_step_limit(LIMIT));
        let result = rig.run(
            "busy",
            Grid::groups(groups, 256),
            (rig.zeros::<u32>(256), victim),
        );
        assert_fault(
            result,
            FaultKind::Endless,
            &["5000000 steps", "with_step_limit"],
        );
        // A step takes a virtual nanosecond.
        assert!(
            rig.sim.now() < Duration::from_nanos(2 * LIMIT),
            "{:?}",
            rig.sim.now()
        );
    }
}

fn the_step_limit_is_for_one_group() {
    let rig = rig(Build::Committed, Config::default().with_step_limit(500_000));
    let out = rig.zeros::<u32>(640);
    rig.run("iterate", Grid::groups(10, 64), (&out, 50_000u32))
        .unwrap();
    assert!(rig.sim.now() > Duration::from_nanos(1_000_000));
    let round = |x: u32, _| {
        (x ^ (x >> 7))
            .wrapping_mul(1_664_525)
            .wrapping_add(1_013_904_223)
    };
    assert_eq!(rig.read(&out)[639], (0..50_000).fold(639, round));
}

fn clocks_advance() {
    let rig = rig(Build::Committed, Config::default());
    rig.run("pause", 1, (10_000_000u64,)).unwrap();
    assert_eq!(rig.sim.now().as_millis(), 100);
}
