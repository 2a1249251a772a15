//! Cooperative launches.

use ironwave_backend_sim::Config;
use ironwave_core::{FaultKind, Grid};
use libtest_mimic::Trial;

use crate::gpus::{Gpu, gpu};
use crate::support::{Build, HIP, Rig, assert_fault, assert_says, for_builds};

pub fn trials() -> Vec<Trial> {
    Vec::from_iter(for_builds![
        [HIP[0], HIP[1], HIP[3]], on Gpu::has_hip;
        the_grid_synchronises,
        grids_on_two_devices_synchronise,
        a_kernel_knows_how_it_was_launched,
        misuse_is_an_error,
    ])
}

fn the_grid_synchronises(build: Build) {
    for (seed, groups, size) in [(0, 1, 64), (1, 5, 200), (2, 104, 65)] {
        let rig = Rig::new(
            Config::default().with_seed(seed),
            build.source("cooperative.hip"),
        );
        let mut expected = Vec::from_iter(0..(groups * size) as i32);
        let data = rig.upload(&expected);
        rig.run(
            "rotate",
            Grid::groups(groups, size).with_cooperative(),
            (&data, 3),
        )
        .unwrap();
        expected.rotate_left(3 % groups * size);
        assert_eq!(rig.read(&data), expected);
    }
}

fn grids_on_two_devices_synchronise(build: Build) {
    let rig = build.rig("cooperative.hip");
    let mut expected = Vec::from_iter(0..600);
    let data = rig.upload(&expected);
    rig.queue.finish_blocking().unwrap();
    let queues = [0, 1].map(|device| rig.manual_queue(device));
    for _ in 0..2 {
        let events = [0, 1].map(|index| {
            let grid = Grid::groups(3, 100).with_multi_grid(7, index, 2);
            rig.launch_on(&queues[index as usize], "rotate_across", grid, (&data, 2))
        });
        for event in events {
            event.unwrap().wait().unwrap();
        }
    }
    expected.rotate_left(400);
    assert_eq!(rig.read(&data), expected);
}

fn a_kernel_knows_how_it_was_launched(build: Build) {
    let rig = build.rig("cooperative.hip");
    let (out, grid) = (rig.zeros::<u32>(3), Grid::groups(3, 10));
    rig.run("describe", grid, &out).unwrap();
    assert_eq!(rig.read(&out), [0; 3]);
    rig.run("describe", grid.with_cooperative(), &out).unwrap();
    assert_eq!(rig.read(&out), [1, 1, 30]);
}

fn misuse_is_an_error(build: Build) {
    let rig = build.rig("cooperative.hip");
    let most = 2 * gpu().model().compute_units as usize;
    let error = rig
        .run(
            "desert",
            Grid::groups(most + 1, 1024).with_cooperative(),
            (),
        )
        .unwrap_err();
    assert_says(
        &error,
        &[
            &format!("{} work-groups", most + 1),
            &format!("holds {most}"),
        ],
    );
    if !gpu().has_grid_barrier() {
        let result = rig.run("desert", Grid::groups(3, 64).with_cooperative(), ());
        return assert_fault(result, FaultKind::Endless, &["spins on"]);
    }
    let result = rig.run("desert", Grid::groups(3, 64), ());
    assert_fault(result, FaultKind::Endless, &["needs a cooperative launch"]);
    let result = rig.run("desert", Grid::groups(3, 64).with_cooperative(), ());
    assert_fault(result, FaultKind::Endless, &["2 of its 3 work-groups"]);
}
