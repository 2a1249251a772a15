//! The same checks for Rust closures.

use ironwave_backend_sim::closure::{Closures, Group, In, Item, Out, Shared};
use ironwave_core::{Grid, Local};
use ironwave_report::{Finding, Kind};
use libtest_mimic::Trial;

use super::{SEEDS, checked, findings, show};
use crate::support::plain;

pub fn trials() -> Vec<Trial> {
    plain![
        work_items_race_within_a_phase,
        updates_are_atomic_and_give_order,
        an_index_fault_is_a_finding,
    ]
}

fn kernels() -> Closures {
    Closures::new()
        .with(
            "reverse",
            |group: Group, out: Out<u32>, tile: Shared<u32>, phases: u32| {
                let fill = |item: Item| tile.set(item.local_id(0), item.global_id(0) as u32);
                let drain = |item: Item| out.set(item.global_id(0), tile.get(7 - item.local_id(0)));
                if phases == 2 {
                    group.for_each(fill);
                    group.for_each(drain);
                } else {
                    group.for_each(|item| [fill(item), drain(item)][0]);
                }
            },
        )
        .with(
            "last",
            |group: Group, parts: Out<u32>, count: Out<u32>, atomic: u32| {
                parts.set(group.id(0), 1);
                let before = match atomic {
                    1 => count.update(0, |old| old + 1),
                    _ => (count.get(0), count.set(0, count.get(0) + 1)).0,
                };
                if before as usize == group.count(0) - 1 {
                    count.set(1, (0..parts.len()).map(|i| parts.get(i)).sum());
                }
            },
        )
        .with("copy", |item: Item, from: In<u32>, to: Out<u32>| {
            to.set(item.global_id(0), from.get(item.global_id(0)));
        })
}

fn are_races(findings: &[Finding]) -> bool {
    let is_race = |it: &Finding| it.kind == Kind::KernelRace && it.is_error();
    !findings.is_empty() && findings.iter().all(is_race)
}

fn work_items_race_within_a_phase() {
    for seed in 0..SEEDS {
        let rig = checked(seed, kernels().into());
        let out = rig.zeros::<u32>(24);
        let run = |phases: u32| {
            let args = (&out, Local::<u32>::new(8), phases);
            rig.run("reverse", Grid::groups(3, 8), args).unwrap();
            findings(&rig)
        };
        assert_eq!(run(2), []);
        let found = run(1);
        assert!(are_races(&found) && found.len() == 1, "{}", show(&found));
        let lines = Vec::from_iter(found[0].sides.iter().flat_map(|it| &it.source));
        assert_eq!(lines[0].file, file!());
        assert_eq!(lines[1].line, lines[0].line + 1);
    }
}

fn updates_are_atomic_and_give_order() {
    for seed in 0..SEEDS {
        let rig = checked(seed, kernels().into());
        let run = |atomic: u32| {
            let (parts, count) = (rig.zeros::<u32>(50), rig.zeros::<u32>(2));
            rig.run("last", Grid::groups(50, 1), (&parts, &count, atomic))
                .unwrap();
            assert_eq!(rig.read(&count), [50, 50]);
            findings(&rig)
        };
        assert_eq!(run(1), []);
        assert!(are_races(&run(0)));
    }
}

fn an_index_fault_is_a_finding() {
    let rig = checked(0, kernels().into());
    let (from, to) = (rig.zeros::<u32>(7), rig.zeros::<u32>(8));
    rig.run("copy", 7, (&from, &to)).unwrap();
    assert_eq!(findings(&rig), []);
    rig.run("copy", 8, (&from, &to)).unwrap_err();
    insta::assert_snapshot!("index", show(&findings(&rig)));
}
