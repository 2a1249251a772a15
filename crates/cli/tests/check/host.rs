//! Bugs in the host's code, and what a report says to lead to their fix.

use std::sync::OnceLock;

use ironwave_report::{Finding, Kind, SourceLine};
use libtest_mimic::Trial;

use crate::fixture::{Checked, Fixture, HIPCC, Need, OPENCL, is_met, trial};
use crate::kinds::{PROGRAMS, build};

const INCLUDE: &str = concat!("-I", env!("CARGO_MANIFEST_DIR"), "/../capi/common/include");
const PYTHON: Need = ("Python", "test -x /usr/bin/python3");

/// A case of `host.hip`, its one finding, parts of its text, and the marks of the lines that it names.
type Case = (
    &'static str,
    Kind,
    &'static [&'static str],
    &'static [&'static str],
);

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("escaped_producer", Kind::EscapedCapture, &["its input has changed"], &["PRODUCER", "CONSUMER"]),
    ("escaped_consumer", Kind::EscapedCapture, &["writes what it read", "default stream"], &[]),
    ("escaped_clear", Kind::EscapedCapture, &["hipMemsetAsync", "updates what it wrote"], &[]),
    ("graph_heap", Kind::UseAfterFree, &["that the program has freed"], &["LENT", "FREED"]),
    ("graph_stack", Kind::UseAfterFree, &["a function that has returned"], &[]),
    ("refused_record", Kind::StreamRace, &["different devices", "help: correct that hipEventRecord"], &["REFUSED"]),
    ("managed_atomic", Kind::IgnoredAtomic, &["hipMemAdviseSetCoarseGrain"], &[]),
    ("no_dynamic_shared", Kind::OutOfBounds, &["help: the launch passes no dynamic shared memory"], &[]),
    ("short_dynamic_shared", Kind::OutOfBounds, &["help: the launch passes 16 bytes"], &[]),
    ("labels", Kind::StreamRace, &["on stream `upload` writes `weights`"], &["ALLOCATED", "FILLED", "LAUNCHED"]),
    ("block_overrun", Kind::OutOfBounds, &["offset 16 of `bias`, which has 8 bytes"], &["DECLARED"]),
    ("block_copy", Kind::OutOfBounds, &["hipMemset", "offset 8 of a block of mem1"], &[]),
    ("block_freed", Kind::UseAfterFree, &["after its allocator has freed it"], &[]),
    ("block_reused", Kind::StreamRace, &[], &[]),
];

pub fn trials() -> Vec<Trial> {
    let [hipcc, opencl, python] = [HIPCC, OPENCL, PYTHON].map(|need| (need, is_met(need)));
    let pair =
        |case: &'static Case| trial(format!("host::{}", case.0), &[hipcc], |it| pair(it, case));
    let mut trials = Vec::from_iter(CASES.iter().map(pair));
    macro_rules! add {
        ($($test:ident: $needs:expr),*) => {
            $(trials.push(trial(concat!("host::", stringify!($test)), &$needs, $test));)*
        };
    }
    add! {
        correct_work_beside_a_capture_or_through_pointers_is_silent: [hipcc],
        the_header_needs_no_ironwave: [opencl],
        only_the_named_kernels_are_checked: [hipcc],
        threads_share_a_kernel_only_in_order: [opencl],
        opencl_has_labels_and_lines: [opencl],
        results_are_compared_between_wave_sizes: [opencl],
        a_frameworks_pool_is_seen_through: [python],
        python_keeps_its_settings: [python]
    }
    trials
}

fn hip() -> &'static str {
    static BUILT: OnceLock<String> = OnceLock::new();
    let options = [
        "--offload-arch=gfx90a",
        "-O1",
        "-gline-tables-only",
        "-fno-optimize-sibling-calls",
        INCLUDE,
    ];
    BUILT.get_or_init(|| build("host-hip", "hipcc", "host.hip", &options))
}

fn c() -> &'static str {
    static BUILT: OnceLock<String> = OnceLock::new();
    let options = ["-g", "-pthread", INCLUDE, "-lOpenCL"];
    BUILT.get_or_init(|| build("host-opencl", "cc", "host.c", &options))
}

/// The number of the line of a program that ends with `mark`.
fn marked(file: &str, mark: &str) -> u32 {
    let text = std::fs::read_to_string(format!("{PROGRAMS}/{file}")).unwrap();
    text.lines().position(|it| it.ends_with(mark)).unwrap() as u32 + 1
}

/// The lines of a finding's calls, and then that of its allocation.
fn lines(finding: &Finding) -> Vec<Option<u32>> {
    let calls = finding.sides.iter().map(|it| &it.caller);
    let all = calls.chain(finding.bytes.iter().map(|it| &it.allocated_at));
    Vec::from_iter(all.map(|it| it.as_ref().map(|it: &SourceLine| it.line)))
}

#[track_caller]
fn is_silent(checked: Checked) {
    assert_eq!(checked.kinds(), [], "{}", checked.stderr);
    checked.ends(0, &[]);
}

fn pair(fixture: &Fixture, (case, kind, parts, marks): &Case) {
    let broken = fixture.run(&format!("CHECK --schedules 1 {} {case} broken", hip()));
    let broken = broken.ends(1, parts);
    assert!(
        broken.kinds().iter().all(|it| it == kind),
        "{}",
        broken.stderr
    );
    for mark in *marks {
        let place = format!("host.hip:{}", marked("host.hip", mark));
        assert!(
            broken.stderr.contains(&place),
            "no {mark} in {}",
            broken.stderr
        );
    }
    is_silent(fixture.run(&format!("CHECK --schedules 3 {} {case} fixed", hip())));
}

fn correct_work_beside_a_capture_or_through_pointers_is_silent(fixture: &Fixture) {
    for case in ["beside_capture", "block_table"] {
        is_silent(fixture.run(&format!("CHECK --schedules 3 {} {case} fixed", hip())));
    }
}

fn the_header_needs_no_ironwave(fixture: &Fixture) {
    let source = "#include <ironwave/ironwave.h>\n\
        int main(void) { int x = 0; ironwave_declare_block(&x, 4); ironwave_free_block(&x); return x; }\n";
    fixture.write("a.c", source);
    let flags = format!("-Wall -Wextra -Werror -pedantic '{INCLUDE}'");
    let script =
        format!("cc -std=c99 {flags} a.c -ldl && ./a.out && c++ -xc++ {flags} a.c -ldl && ./a.out");
    fixture.run(&script).ends(0, &[]);
}

fn only_the_named_kernels_are_checked(fixture: &Fixture) {
    let check = |flags: &str| {
        fixture.run(&format!(
            "CHECK --schedules 1 {flags} {} two_kernels broken",
            hip()
        ))
    };
    let short = "verbose<pair_of_arguments<pair_of_arguments<...>, pair_of_arguments<...> > >";
    let all = check("").ends(1, &["2 errors", &format!("kernel `{short}` writes")]);
    let whole = all.report.findings[0].sides[0].kernel.clone().unwrap();
    assert!(
        whole.len() > 300 && !all.stderr.contains(&whole),
        "{}",
        all.stderr
    );
    check("--kernel 'st*'").ends(1, &["1 error", "`store`", "--kernel 'st*' --replay"]);
    check(&format!("--kernel '{short}'")).ends(1, &["1 error", "`verbose<"]);
    is_silent(check("--kernel successor"));
    check("--kernel sucessor").ends(2, &["no kernel that ran has the name `sucessor`"]);
}

fn threads_share_a_kernel_only_in_order(fixture: &Fixture) {
    let check = |case| fixture.run(&format!("CHECK --schedules 1 {} {case}", c()));
    for case in ["unlocked", "crossed"] {
        check(case).ends(1, &["[host-race]: two host threads", "clCloneKernel"]);
    }
    ["own", "locked", "joined"]
        .map(check)
        .into_iter()
        .for_each(is_silent);
}

fn opencl_has_labels_and_lines(fixture: &Fixture) {
    let checked = fixture.run(&format!("CHECK --schedules 1 {} labels", c()));
    let checked = checked.ends(1, &["on queue `loose` writes `marks`", "1 memory object"]);
    let line = |mark| Some(marked("host.c", mark));
    let of = |kind| {
        lines(
            checked
                .report
                .findings
                .iter()
                .find(|it| it.kind == kind)
                .unwrap(),
        )
    };
    assert_eq!(
        of(Kind::StreamRace),
        ["LAUNCHED", "READ", "ALLOCATED"].map(line)
    );
    assert_eq!(of(Kind::Leak), [line("ALLOCATED")]);
}

fn results_are_compared_between_wave_sizes(fixture: &Fixture) {
    let check = |case| {
        fixture.run(&format!(
            "CHECK --schedules 2 --target gfx90a,gfx1030 {} {case}",
            c()
        ))
    };
    let broken = check("assumed").ends(
        0,
        &[
            "kernel `assumed` writes other results",
            "32 lanes on gfx1030",
        ],
    );
    assert_eq!(broken.kinds(), [Kind::WaveSize], "{}", broken.stderr);
    is_silent(check("asked"));
}

fn a_frameworks_pool_is_seen_through(fixture: &Fixture) {
    let program = format!("/usr/bin/python3 -B {PROGRAMS}/framework/arrays.py");
    let check = |flags, form| fixture.run(&format!("CHECK --schedules 2 {flags} {program} {form}"));
    let leak = "warning[leak]: libraries hold 2 objects (1048576 bytes) until exit: cupy\n\n";
    let broken = check("", "broken").ends(1, &["offset 512 of a block of mem1", leak]);
    let expected = ["CLEARED", "ALLOCATED"].map(|mark| Some(marked("framework/arrays.py", mark)));
    assert_eq!(lines(&broken.report.findings[0]), expected);
    assert_eq!(check("", "fixed").ends(0, &[leak]).kinds(), [Kind::Leak]);
    check("--keep-pools", "broken").ends(0, &[]);
}

fn python_keeps_its_settings(fixture: &Fixture) {
    fixture.write("sitecustomize.py", "import os; os.environ['OWN'] = 'own'");
    let names = "OWN XLA_PYTHON_CLIENT_ALLOCATOR PYTORCH_CUDA_ALLOC_CONF NO_MEMORY_PLANNER";
    fixture.write(
        "show.py",
        &format!("import os; print(*map(os.getenv, '{names}'.split()))"),
    );
    let show = |before: &str, seed: u64| {
        let check =
            format!("CHECK --allow-idle --schedules 1 --seed {seed} /usr/bin/python3 -B show.py");
        fixture
            .run(&format!("PYTHONPATH=$PWD {before} {check}"))
            .ends(0, &[])
            .stdout
    };
    assert_eq!(show("", 0), "own platform backend:cudaMallocAsync 1\n");
    assert_eq!(
        show("PYTORCH_HIP_ALLOC_CONF=backend:native", 0),
        "own platform None 1\n"
    );
    assert_eq!(show("", 1), "own None None None\n");
}
