//! Bugs that are found with the compiler's help: in source that a check compiles, and in a build
//! with the flags of `ironwave flags`.

use ironwave::report::Finding;
use ironwave::sim::{Config, Simulator};
use ironwave::{Grid, Runtime, Source};
use ironwave_amdgpu::{Compiler, Language, Target};
use ironwave_report::Kind;
use libtest_mimic::Trial;

use crate::fixture::{Fixture, HIPCC, is_met, trial};
use crate::kinds::PROGRAMS;

/// Each kernel, and a finding that its broken form must have, with a part of its message.
const CASES: [(&str, Option<(Kind, &str)>); 6] = [
    ("shared", Some((Kind::OutOfBounds, "in local memory"))),
    (
        "table",
        Some((Kind::OutOfBounds, "reads outside the variable `lookup`")),
    ),
    (
        "stack",
        Some((Kind::OutOfBounds, "outside an array in private memory")),
    ),
    (
        "vector",
        Some((
            Kind::Misaligned,
            "reads through a pointer that is not aligned to 16 bytes",
        )),
    ),
    ("unassigned", Some((Kind::Uninitialized, "private memory"))),
    ("correct", None),
];

pub fn trials() -> Vec<Trial> {
    let hipcc = [(HIPCC, is_met(HIPCC))];
    let mut trials = vec![trial("neighbours::own_build", &hipcc, own_build)];
    for name in ["gfx90a", "gfx942", "gfx1100", "gfx1201"] {
        let target: Target = name.parse().unwrap();
        let can_build = Compiler::new().find(Language::OpenCl, &target).is_ok();
        let need = [(("a compiler for the target", ""), can_build)];
        trials.push(trial(format!("neighbours::source_{name}"), &need, |_| {
            source(name)
        }));
    }
    trials
}

fn expect(mut run: impl FnMut(&str, bool) -> Vec<Finding>) {
    for (kernel, expected) in CASES {
        assert_eq!(run(kernel, false), [], "{kernel}");
        let Some((kind, part)) = expected else {
            continue;
        };
        let found = run(kernel, true);
        let is_it = |it: &&Finding| it.kind == kind && it.is_error() && it.message.contains(part);
        let finding = found.iter().find(is_it);
        let source = &finding
            .unwrap_or_else(|| panic!("{kernel}: {found:#?}"))
            .sides[0]
            .source;
        assert!(
            source
                .as_ref()
                .is_some_and(|it| it.file.contains("neighbours")),
            "{found:#?}"
        );
    }
}

fn own_build(fixture: &Fixture) {
    let build = format!(
        "hipcc --offload-arch=gfx90a -O2 $(ironwave flags) {PROGRAMS}/neighbours.hip -o app"
    );
    fixture.run(&build).ends(0, &[]);
    expect(|kernel, is_broken| {
        let form = if is_broken { "broken" } else { "fixed" };
        let checked = fixture.run(&format!("CHECK --schedules 1 ./app {kernel} {form}"));
        checked.ends(is_broken.into(), &[]).report.findings
    });
    let plain = fixture.run("IRONWAVE_INSTRUMENT=off CHECK --schedules 1 ./app vector broken");
    plain.ends(0, &["0 errors"]);
}

fn source(target: &str) {
    let text = include_str!("../programs/neighbours.cl");
    let run = |kernel: &str, is_broken: bool| -> ironwave::Result<Vec<Finding>> {
        let config = Config::default()
            .with_checks(true)
            .with_lenient_bounds(true);
        let sim = Simulator::new(config.with_target(target));
        let queue = Runtime::new(sim.clone())?.queue()?;
        let source = Source::opencl(text).with_name("neighbours.cl");
        let kernel = queue.context().build_blocking(&source)?.kernel(kernel)?;
        let (data, grid) = (queue.zeros::<f32>(64)?, Grid::new(8).with_group(8));
        // SAFETY: the simulator stops a kernel that leaves its memory.
        unsafe { queue.launch(&kernel, grid, (&data, i32::from(is_broken))) }?;
        queue.download(&data)?.wait()?;
        Ok(sim.findings())
    };
    expect(|kernel, is_broken| run(kernel, is_broken).unwrap());
}
