//! The same checks for Rust closures.

use ironwave_backend_sim::closure::{Closures, Group, In, Item, Out, Shared};
use ironwave_core::{Grid, Local};
use ironwave_report::{Finding, Kind};
use libtest_mimic::Trial;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::{SEEDS, checked, findings, show};
use crate::support::plain;

pub fn trials() -> Vec<Trial> {
    plain![
        work_items_race_within_a_phase,
        updates_are_atomic_and_give_order,
        an_index_fault_is_a_finding,
        races_are_those_of_a_brute_force_search,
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
        let source = Vec::from_iter(include_str!("closures.rs").lines());
        let texts = lines
            .iter()
            .map(|it| source[it.line as usize - 1])
            .collect::<String>();
        assert!(
            texts.contains("tile.set(") && texts.contains("tile.get("),
            "{texts}"
        );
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

/// An access of a generated kernel of three work-groups, each of three work-items in three phases.
#[derive(Clone, Copy, Debug)]
struct Step {
    group: usize,
    phase: usize,
    item: usize,
    is_local: bool,
    index: usize,
    writes: bool,
}

impl Step {
    fn races_with(&self, other: &Self) -> bool {
        let is_unordered = match self.group == other.group {
            true => self.phase == other.phase && self.item != other.item,
            false => !self.is_local,
        };
        let is_same = (self.is_local, self.index) == (other.is_local, other.index);
        is_same && is_unordered && (self.writes || other.writes)
    }
}

fn races_are_those_of_a_brute_force_search() {
    let place = || 0..3usize;
    let (is_local, writes) = (any::<bool>(), prop::bool::weighted(0.15));
    let step = (place(), place(), place(), is_local, 0..2usize, writes);
    let step = step.prop_map(|(group, phase, item, is_local, index, writes)| Step {
        group,
        phase,
        item,
        is_local,
        index,
        writes,
    });
    let mut runner = TestRunner::new(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 500,
        ..ProptestConfig::default()
    });
    let programs = (prop::collection::vec(step, 1..24), 0..100u64);
    let result = runner.run(&programs, |(steps, seed)| {
        let has_race = steps
            .iter()
            .any(|one| steps.iter().any(|it| one.races_with(it)));
        let kernel = move |group: Group, global: Out<u32>, local: Shared<u32>| {
            for phase in 0..3 {
                group.for_each(|item| {
                    let here = (group.id(0), phase, item.local_id(0));
                    for (value, step) in (1..).zip(&steps) {
                        match (step.is_local, step.writes) {
                            _ if (step.group, step.phase, step.item) != here => {}
                            (true, true) => local.set(step.index, value),
                            (true, false) => _ = local.get(step.index),
                            (false, true) => global.set(step.index, value),
                            (false, false) => _ = global.get(step.index),
                        }
                    }
                });
            }
        };
        let rig = checked(seed, Closures::new().with("generated", kernel).into());
        let args = (rig.zeros::<u32>(2), Local::<u32>::new(2));
        rig.run("generated", Grid::groups(3, 3), args).unwrap();
        let found = findings(&rig);
        prop_assert_eq!((are_races(&found), found.is_empty()), (has_race, !has_race));
        Ok(())
    });
    result.unwrap();
}
