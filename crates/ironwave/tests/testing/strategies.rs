//! The public proptest strategies.

use std::cell::Cell;

use ironwave::report::Kind;
use ironwave::testing::Check;
use ironwave::testing::strategy::{CommandGraph, command_graphs, devices, faults, seeds};
use ironwave::{Error, Result};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config as Cases, RngSeed, TestRunner};

fn runner() -> TestRunner {
    TestRunner::new(Cases {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Cases::default()
    })
}

fn agrees(graph: &CommandGraph) -> Result<()> {
    assert_eq!(graph.run(&ironwave::open()?.context()?)?, graph.expected());
    Ok(())
}

#[test]
fn a_graph_is_clean_and_needs_each_of_its_edges() {
    let broken = Cell::new(0);
    let inputs = (command_graphs(12), devices(), any::<Index>());
    let result = runner().run(&inputs, |(graph, config, pick)| {
        let check = Check::new().with_config(config).with_schedules(4);
        let whole = graph.clone();
        let report = check.report(move |_| agrees(&whole));
        prop_assert!(report.findings.is_empty(), "{report}");
        if !graph.edges().is_empty() {
            let graph = graph.without(*pick.get(graph.edges()));
            let check = check.with_schedules(1).with_shrinking(false);
            let report = check.report(move |run| graph.run(&run.runtime().context()?).map(drop));
            prop_assert!(report.errors().any(|it| it.kind == Kind::StreamRace));
            broken.set(broken.get() + 1);
        }
        Ok(())
    });
    result.unwrap();
    assert!(broken.get() > 32);
}

#[test]
fn a_fault_gives_an_error_and_never_wrong_data() {
    let (errors, theirs) = crate::Seen::<Error>::new();
    let result = runner().run(&(command_graphs(8), seeds(), faults(6)), |inputs| {
        let (graph, seed, (fault, nth)) = inputs;
        let config = ironwave::sim::Config::default().with_fault(fault, nth);
        let check = Check::new().with_config(config).with_seed(seed);
        let theirs = theirs.clone();
        let body = move |_| agrees(&graph).inspect_err(|error| theirs.push(error.clone()));
        let report = check.with_schedules(1).report(body);
        prop_assert!(report.is_clean(), "{report}");
        Ok(())
    });
    result.unwrap();
    assert!(errors.take().len() > 8);
}
