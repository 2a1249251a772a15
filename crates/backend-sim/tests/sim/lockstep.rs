//! Kernels that lack a barrier, and that work on hardware because its waves run nearly in step.

use ironwave_backend_sim::Config;
use ironwave_core::{Grid, Source};
use ironwave_report::Kind;
use libtest_mimic::Trial;

use crate::gpus::gpu;
use crate::support::{Build, OPENCL, Rig, for_builds};

pub fn trials() -> Vec<Trial> {
    Vec::from_iter(for_builds![
        OPENCL[2..];
        a_c_program_gets_the_hardwares_results,
        a_long_kernel_stays_in_step_while_it_is_probed,
        large_launches_stay_in_step_on_any_number_of_threads,
        named_seeds_and_rust_keep_their_order,
        the_checks_report_the_races,
        a_wave_can_still_wait_for_another,
        no_wave_loses_every_swap_or_lock,
    ])
}

const KERNELS: &str = "
#define ME get_local_id(0)
#define ID get_global_id(0)
#define SYNC barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
kernel void counter(global uint *data, uint rounds) {
    local volatile uint shared;
    uint sum = 0;
    if (ME == 0) shared = 0;
    for (uint i = 0; i < rounds; i++) {
        SYNC;
        uint seen = shared;
        if (ME == 0) shared = seen + 1;
        sum += seen;
    }
    data[ID] = sum;
}
kernel void mirror(global uint *data, uint rounds) {
    local volatile uint tile[256];
    uint value = data[ID];
    for (uint i = 0; i < rounds; i++) {
        SYNC;
        tile[ME] = value;
        value = tile[255 - ME] + 1;
    }
    data[ID] = value;
}
kernel void subtract(global uint *data, uint unused) { data[ID] -= data[ID - ME + 70]; }
kernel void reverse(global uint *data, uint unused) { data[ID] = data[ID ^ 255]; }
kernel void relay(global volatile uint *data, uint unused) {
    local volatile uint turn;
    if (ME == 0) turn = get_num_sub_groups() - 1;
    SYNC;
    uint wave = get_sub_group_id();
    while (turn != wave) {}
    for (uint i = 0; i < 20000; i++) data[ID] = data[ID ^ 1] + turn;
    turn = wave - 1;
}
#define CONTEND(name, WINS) kernel void name(global uint *data, uint rounds) { \\
    local volatile uint word, done; \\
    if (ME == 0) word = done = 0; \\
    SYNC; \\
    for (uint tries = 0; ME % 64 == 0 && done < 4 && tries < 100 * rounds; tries++) { \\
        uint seen; \\
        if (WINS && data[ID] < rounds && ++data[ID] == rounds) atomic_inc(&done); \\
    } \\
}
CONTEND(swap, (seen = word, atomic_cmpxchg(&word, seen, seen + 1) == seen))
CONTEND(lock, (!atomic_xchg(&word, 1) && (word = 0, true)))
";

const RACY: [&str; 4] = ["counter", "mirror", "subtract", "reverse"];

fn plain_run() -> Config {
    Config::default().for_driver().in_hardware_order()
}

fn rig(build: Build, config: Config) -> Rig {
    let Build::Compiled(_, options) = build else {
        unreachable!("the kernels are source");
    };
    let source = (options.split(' ')).fold(Source::opencl(KERNELS), Source::with_option);
    Rig::new(config, source)
}

/// Whether a kernel gives what it would with a barrier between each load and store. `rounds` is odd.
fn is_right(rig: &Rig, kernel: &str, groups: u32, rounds: u32) -> bool {
    let ids = 0..256 * groups;
    let data = rig.upload(&Vec::from_iter(ids.clone()));
    let grid = Grid::from(ids.len()).with_group(256);
    rig.run(kernel, grid, (&data, rounds)).unwrap();
    let expected = |id: u32| match kernel {
        "counter" => rounds * (rounds - 1) / 2,
        "mirror" => (id ^ 255) + rounds,
        "subtract" => (id % 256).wrapping_sub(70),
        _ => id ^ 255,
    };
    rig.read(&data).into_iter().eq(ids.map(expected))
}

fn a_c_program_gets_the_hardwares_results(build: Build) {
    let rig = rig(build, plain_run());
    for kernel in RACY {
        assert!(is_right(&rig, kernel, 5, 9), "{kernel}");
    }
}

/// The search for endless loops steps single waves.
fn a_long_kernel_stays_in_step_while_it_is_probed(build: Build) {
    let rig = rig(build, plain_run());
    for kernel in ["counter", "mirror"] {
        assert!(is_right(&rig, kernel, 3, 40_001), "{kernel}");
    }
}

fn large_launches_stay_in_step_on_any_number_of_threads(build: Build) {
    let end = |threads| {
        let rig = rig(build, plain_run().with_threads(threads));
        for kernel in RACY {
            assert!(is_right(&rig, kernel, 2000, 3), "{kernel} on {threads}");
        }
        rig.sim.now()
    };
    assert_eq!(end(1), end(3));
}

fn named_seeds_and_rust_keep_their_order(build: Build) {
    for config in [Config::default(), Config::default().for_driver()] {
        let rig = rig(build, config);
        for kernel in RACY {
            assert!(!is_right(&rig, kernel, 20, 9), "{kernel}");
        }
    }
}

fn the_checks_report_the_races(build: Build) {
    for kernel in RACY {
        let rig = rig(build, plain_run().with_checks(true));
        assert!(!is_right(&rig, kernel, 20, 9), "{kernel}");
        let mut kinds = rig.sim.findings().into_iter().map(|it| it.kind);
        assert!(kinds.any(|kind| kind == Kind::KernelRace), "{kernel}");
    }
}

fn a_wave_can_still_wait_for_another(build: Build) {
    let rig = rig(build, plain_run());
    let data = rig.zeros::<u32>(256);
    let grid = Grid::from(256).with_group(256);
    rig.run("relay", grid, (&data, 0u32)).unwrap();
    let expected = Vec::from_iter((0..256).map(|id| id / gpu().lanes() as u32 * 20_000));
    assert_eq!(rig.read(&data), expected);
}

/// Each wave goes on contending until all have won often enough.
fn no_wave_loses_every_swap_or_lock(build: Build) {
    let rig = rig(build, plain_run());
    for kernel in ["swap", "lock"] {
        let data = rig.zeros::<u32>(256);
        let grid = Grid::from(256).with_group(256);
        rig.run(kernel, grid, (&data, 300u32)).unwrap();
        let wins = Vec::from_iter(rig.read(&data).into_iter().step_by(64));
        assert_eq!(wins, [300; 4], "{kernel}");
    }
}
