//! The `uninitialized` check, inside kernels.

use ironwave_amdgpu::Language;
use ironwave_backend_sim::Config;
use ironwave_core::{Buffer, Grid, Pod};
use ironwave_report::{Finding, Kind};
use libtest_mimic::Trial;

use crate::support::{Build, HIP, OPENCL, Rig, for_builds, plain};

pub fn trials() -> Vec<Trial> {
    let mut trials = plain![findings_name_both_sides, many_hits_are_one_finding];
    trials.extend(for_builds![
        OPENCL;
        unwritten_global_memory_is_found_at_each_use,
        unwritten_local_and_private_memory_is_found_at_each_use,
        the_type_tells_padding_from_a_fourth_element,
        copies_padding_and_discarded_values_are_silent,
    ]);
    let optimised = [Build::Compiled(Language::OpenCl, "-O3")];
    trials.extend(for_builds![optimised, on |gpu| gpu.lanes() == 64; modifiers_compute_and_carries_pass_low_fields_on]);
    let hip = [HIP[0], HIP[1], Build::Compiled(Language::Hip, "-O3")];
    trials.extend(
        for_builds![hip, on |gpu| !gpu.model().is_rdna(); values_are_followed_across_lanes],
    );
    trials
}

pub const WORDS: usize = 1024;

/// A checked simulator that has built `file`.
pub fn checked(build: Build, file: &str) -> Rig {
    Rig::new(Config::default().with_checks(true), build.source(file))
}

impl Rig {
    pub fn unwritten(&self) -> Buffer<u32> {
        self.context.buffer(WORDS).unwrap()
    }

    /// Runs one wave of a kernel.
    pub fn case(&self, kernel: &str, input: &Buffer<u32>, out: &Buffer<u32>, fixed: bool) {
        let args = (input, out, i32::from(fixed));
        self.run(kernel, Grid::groups(1, 64), args).unwrap();
    }

    /// The findings of this check that `body` makes or counts.
    pub fn undefined(&self, body: impl FnOnce()) -> Vec<Finding> {
        let before = self.sim.findings();
        body();
        let mut findings = self.sim.findings();
        findings.retain(|it| it.kind == Kind::Uninitialized && !before.contains(it));
        // The host's lines are those of the tests, which snapshots should not have to follow.
        for finding in &mut findings {
            finding.sides.iter_mut().for_each(|it| it.caller = None);
            (finding.bytes.iter_mut()).for_each(|it| it.allocated_at = None);
        }
        findings
    }

    /// Runs a kernel and downloads both of its buffers.
    fn outcome(&self, kernel: &str, input: Buffer<u32>, fixed: bool) -> Vec<Finding> {
        self.undefined(|| {
            let out = self.zeros(WORDS);
            self.case(kernel, &input, &out, fixed);
            self.read(&out);
            self.read(&input);
        })
    }
}

/// Checks that there is a finding, and that each has all of `parts` in its message.
#[track_caller]
pub fn assert_found(findings: &[Finding], case: &str, parts: &[&str]) {
    let says = |finding: &Finding| parts.iter().all(|part| finding.message.contains(part));
    assert!(!findings.is_empty(), "{case}: nothing was found");
    assert!(findings.iter().all(says), "{case}: {findings:#?}");
}

#[track_caller]
pub fn assert_silent(findings: &[Finding], case: &str) {
    assert!(findings.is_empty(), "{case}: {findings:#?}");
}

fn unwritten_global_memory_is_found_at_each_use(build: Build) {
    let rig = checked(build, "undefined.cl");
    let computing =
        "add twice flip uniform scale wide narrow halves pairs flags selects counts staged";
    for (kernels, part) in [
        (computing, "is downloaded"),
        ("gather scatter", "decides an address"),
        ("branch loop", "decides a branch"),
    ] {
        for kernel in kernels.split(' ') {
            let found = rig.outcome(kernel, rig.unwritten(), false);
            assert_found(&found, kernel, &["unwritten bytes of mem", part]);
            assert_silent(&rig.outcome(kernel, rig.zeros(WORDS), false), kernel);
        }
    }
}

fn unwritten_local_and_private_memory_is_found_at_each_use(build: Build) {
    let rig = checked(build, "undefined.cl");
    for (kernel, parts) in [
        ("local_sum", ["local memory", "is downloaded"]),
        ("local_counts", ["local memory", "is downloaded"]),
        ("local_address", ["local memory", "an address"]),
        ("local_branch", ["local memory", "a branch"]),
        ("private_sum", ["private memory", "is downloaded"]),
        ("private_address", ["private memory", "an address"]),
        ("private_branch", ["private memory", "a branch"]),
    ] {
        // The fixed form goes first: what it writes must not outlast its work-group.
        assert_silent(&rig.outcome(kernel, rig.unwritten(), true), kernel);
        assert_found(&rig.outcome(kernel, rig.unwritten(), false), kernel, &parts);
    }
}

fn copies_padding_and_discarded_values_are_silent(build: Build) {
    let rig = checked(build, "undefined.cl");
    let kernels = "copy copy_bytes copy_shorts copy_widened discarded masked_off overwritten \
                   exchanged idle_lanes widened padding float_triples int_triples double_triples \
                   half_triples short_triples";
    let run = |kernel| rig.outcome(kernel, rig.unwritten(), false);
    assert_silent(&Vec::from_iter(kernels.split(' ').flat_map(run)), "all");
}

fn the_type_tells_padding_from_a_fourth_element(build: Build) {
    fn run<T: Pod + Send>(rig: &Rig, kernel: &str, three: T) -> Vec<Finding> {
        let [input, out] = [(); 2].map(|()| rig.context.buffer::<T>(4).unwrap());
        rig.queue.fill(&input.slice(..3).unwrap(), three).unwrap();
        rig.run(kernel, 1, (&input, &out)).unwrap();
        rig.undefined(|| drop(rig.read(&out)))
    }
    let rig = checked(build, "undefined.cl");
    assert_silent(&run(&rig, "char_triples", 1u8), "char_triples");
    assert_found(
        &run(&rig, "quadruples", 1f32),
        "quadruples",
        &["downloaded"],
    );
}

fn modifiers_compute_and_carries_pass_low_fields_on(build: Build) {
    let rig = checked(build, "undefined_folded.cl");
    for kernel in ["count_up", "count_down"] {
        assert_silent(&rig.outcome(kernel, rig.unwritten(), false), kernel);
    }
    for kernel in ["chosen_magnitude", "greatest"] {
        let found = rig.outcome(kernel, rig.unwritten(), false);
        assert_found(&found, kernel, &["is downloaded"]);
    }
}

fn values_are_followed_across_lanes(build: Build) {
    let rig = checked(build, "undefined_lanes.hip");
    let correct =
        "other_rows shuffled_past shifted_past ballot_past variables bit_fields out_of_range";
    for kernel in correct.split(' ') {
        assert_silent(&rig.outcome(kernel, rig.unwritten(), false), kernel);
    }
    for kernel in "shuffled shifted swizzled read_lane ballot through_variable matrix".split(' ') {
        assert_silent(&rig.outcome(kernel, rig.unwritten(), true), kernel);
        let found = rig.outcome(kernel, rig.unwritten(), false);
        assert_found(&found, kernel, &["is downloaded"]);
        assert_eq!(found[0].bytes.as_ref().unwrap().range, 20..24, "{kernel}");
    }
}

fn findings_name_both_sides() {
    let rig = checked(Build::Committed, "undefined.cl");
    let run = |kernel| rig.outcome(kernel, rig.unwritten(), false);
    let kernels = ["add", "local_address", "private_branch"];
    insta::assert_debug_snapshot!(Vec::from_iter(kernels.into_iter().flat_map(run)));
}

fn many_hits_are_one_finding() {
    let rig = checked(Build::Committed, "undefined.cl");
    let found = rig.undefined(|| {
        for _ in 0..300 {
            rig.case("branch", &rig.unwritten(), &rig.unwritten(), false);
        }
    });
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.count)), [300 * 64]);
}
