//! Choosing targets, by the flag and by what a program has code for.

use ironwave_amdgpu::Model;
use ironwave_report::Kind;
use libtest_mimic::Trial;

use crate::fixture::{Fixture, HIPCC, is_met, trial};

const BOTH: &str = "--offload-arch=gfx90a --offload-arch=gfx1030";
const RADEON: &str = "gfx1030, waves of 32\n";

pub fn trials() -> Vec<Trial> {
    let hipcc = [(HIPCC, is_met(HIPCC))];
    vec![
        trial("targets::demo", &[], the_demo_runs_on_each_with_no_compiler),
        trial("targets::tools", &[], the_tools_describe_the_target),
        trial("targets::wrong", &[], a_wrong_target_is_named),
        trial(
            "targets::executable",
            &hipcc,
            a_program_gets_the_target_of_its_code,
        ),
        trial(
            "targets::library",
            &hipcc,
            a_library_chooses_and_is_checked_on_each,
        ),
        trial("targets::module", &hipcc, a_module_chooses_late),
    ]
}

fn hipcc(fixture: &Fixture, options: &str) {
    fixture.write("lanes.hip", include_str!("../programs/lanes.hip"));
    fixture
        .run(&format!("hipcc -w -g -O1 lanes.hip {options}"))
        .ends(0, &[]);
}

fn the_demo_runs_on_each_with_no_compiler(fixture: &Fixture) {
    for target in Model::DISTINCT
        .iter()
        .map(|it| it.processor)
        .chain(["gfx1102"])
    {
        let demo = fixture.run(&format!(
            "IRONWAVE_CLANG=/none ironwave demo --target {target}"
        ));
        let output = demo.ends(0, &[]).stdout;
        assert!(
            output.contains(target) && output.contains("All 4 results match"),
            "{output}"
        );
    }
}

fn the_tools_describe_the_target(fixture: &Fixture) {
    let script =
        "rocm_agent_enumerator; rocminfo; cat /sys/class/kfd/kfd/topology/nodes/1/properties";
    for (target, facts) in [
        (
            "gfx1100",
            "Compute Unit: 96|Wavefront Size: 32|simd_count 192|max_waves_per_simd 16|device_id 29772|gfx_target_version 110000",
        ),
        (
            "gfx950",
            "gfx950:sramecc+:xnack-|Compute Unit: 256|lds_size_in_kb 160|num_xcc 8|max_waves_per_simd 8",
        ),
    ] {
        let run = fixture.run(&format!(
            "IRONWAVE_TARGET={target} ironwave run -- sh -c '{script}'"
        ));
        let output =
            Vec::from_iter(run.ends(0, &[]).stdout.split_whitespace().map(String::from)).join(" ");
        assert!(output.starts_with(target), "{output}");
        facts
            .split('|')
            .for_each(|fact| assert!(output.contains(fact), "no `{fact}` in {output}"));
    }
}

fn a_wrong_target_is_named(fixture: &Fixture) {
    for (script, status, cause) in [
        (
            "ironwave run --target gfx908 true",
            2,
            "`gfx908` is not simulated",
        ),
        (
            "IRONWAVE_TARGET=gfx908 ironwave run true",
            1,
            "invalid IRONWAVE_TARGET",
        ),
        (
            "IRONWAVE_TARGET=gfx908 CHECK true",
            2,
            "invalid IRONWAVE_TARGET",
        ),
        (
            "ironwave demo --target all",
            1,
            "only `ironwave check` takes more than one",
        ),
        (
            "ironwave info --backend hip --target gfx942",
            1,
            "the backend is `hip`",
        ),
    ] {
        fixture.run(script).ends(status, &[cause]);
    }
}

/// Checks that both targets were checked, and that only the narrow waves race.
fn assert_races_on_radeon(fixture: &Fixture, flag: &str) {
    let checked = fixture.run(&format!("CHECK --schedules 2 --target {flag} ./app"));
    let checked = checked.ends(1, &["target: gfx1030", "4 schedules on "]);
    let mut targets = checked.report.targets.clone();
    targets.sort();
    assert_eq!(targets, ["gfx1030", "gfx90a"]);
    let findings = &checked.report.findings;
    assert!(
        findings.iter().all(|it| it.targets == ["gfx1030"]),
        "{}",
        checked.stderr
    );
    let race = findings
        .iter()
        .find(|it| it.kind == Kind::KernelRace)
        .unwrap();
    fixture
        .run(race.replay.as_ref().unwrap())
        .ends(1, &["[kernel-race]"]);
}

fn a_program_gets_the_target_of_its_code(fixture: &Fixture) {
    hipcc(fixture, "--offload-arch=gfx1030 -o app");
    for script in ["ironwave run ./app", "ironwave run -- sh -c ./app"] {
        assert_eq!(fixture.run(script).ends(0, &[]).stdout, RADEON);
    }
    hipcc(fixture, &format!("{BOTH} -o app"));
    let plain = fixture.run("CHECK --schedules 2 ./app").ends(0, &[]);
    assert!(plain.stdout.starts_with("gfx90a") && plain.report.targets.is_empty());
    assert_races_on_radeon(fixture, "all");
    assert_races_on_radeon(fixture, "gfx90a,gfx1030");
    fixture
        .run("CHECK --schedules 1 --target gfx90a,gfx942 ./app")
        .ends(1, &["target: gfx942", "[bad-launch]"]);
}

fn a_library_chooses_and_is_checked_on_each(fixture: &Fixture) {
    let library = "-DONLY_DEVICE -shared -fPIC -o liblanes.so";
    hipcc(fixture, &format!("--offload-arch=gfx1030 {library}"));
    hipcc(
        fixture,
        "--offload-arch=gfx90a -DONLY_HOST -o app -L. -Wl,--no-as-needed,-rpath,. -llanes",
    );
    assert_eq!(
        fixture.run("ironwave run ./app").ends(0, &[]).stdout,
        RADEON
    );
    hipcc(fixture, &format!("{BOTH} {library}"));
    assert_races_on_radeon(fixture, "all");
}

fn a_module_chooses_late(fixture: &Fixture) {
    hipcc(
        fixture,
        "--offload-arch=gfx1030 -DONLY_DEVICE --genco -o lanes.co",
    );
    hipcc(fixture, "--offload-arch=gfx90a -DONLY_HOST -o app");
    let late = fixture
        .run("ironwave run ./app")
        .ends(0, &["changes from gfx90a to that"]);
    assert!(late.stdout.starts_with("gfx90a"));
    assert_eq!(
        fixture
            .run("ironwave run ./app lanes.co")
            .ends(0, &[])
            .stdout,
        RADEON
    );
    fixture
        .run("ironwave run --target gfx90a ./app")
        .ends(3, &[]);
}
