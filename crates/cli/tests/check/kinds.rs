//! Unmodified HIP, OpenCL and Python programs: a broken and a fixed one for each kind of finding.

use std::process::Command;
use std::sync::OnceLock;

use ironwave_report::Kind;
use libtest_mimic::Trial;

use crate::fixture::{Fixture, HIPCC, Need, OPENCL, is_met, trial};

pub const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs");
pub const PYOPENCL: Need = (
    "pyopencl",
    "test -d /usr/lib/python3/dist-packages/pyopencl",
);

pub fn trials() -> Vec<Trial> {
    let [hipcc, opencl, python] = [HIPCC, OPENCL, PYOPENCL].map(|need| (need, is_met(need)));
    let mut trials = Vec::new();
    let omitted = [
        Kind::Deadlock,
        Kind::EscapedCapture,
        Kind::WaveSize,
        Kind::Misaligned,
        Kind::MissingWait,
        Kind::OrderDependent,
    ];
    for &kind in Kind::ALL.iter().filter(|kind| !omitted.contains(kind)) {
        let test = move |fixture: &Fixture| pair(fixture, &format!("{} {kind}", hip()), kind);
        trials.push(trial(format!("hip::{kind}"), &[hipcc], test));
    }
    for kind in [Kind::StreamRace, Kind::Deadlock] {
        let test = move |fixture: &Fixture| pair(fixture, &format!("{} {kind}", c()), kind);
        trials.push(trial(format!("opencl::{kind}"), &[opencl], test));
    }
    macro_rules! add {
        ($($test:ident: $needs:expr),*) => { $(trials.push(trial(stringify!($test), &$needs, $test));)* };
    }
    add! {
        python_is_checked: [python],
        one_process_can_use_both_libraries: [hipcc, opencl],
        no_finding_is_lost_however_the_program_ends: [hipcc],
        a_failure_shrinks_and_replays: [hipcc],
        a_program_for_another_gpu_does_not_pass: [hipcc],
        a_launch_that_an_injected_fault_refuses_is_no_finding: [hipcc],
        a_crash_on_an_error_path_is_found: [hipcc]
    }
    trials
}

pub fn build(name: &str, compiler: &str, source: &str, options: &[&str]) -> String {
    let program = format!("{}/check-{name}", env!("CARGO_TARGET_TMPDIR"));
    let mut command = Command::new(compiler);
    command.args([&format!("{PROGRAMS}/{source}"), "-o", &program]);
    let output = command.args(options).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    program
}

fn hip() -> &'static str {
    static BUILT: OnceLock<String> = OnceLock::new();
    let options = ["--offload-arch=gfx90a", "-O1", "-ldl"];
    BUILT.get_or_init(|| build("hip", "hipcc", "bugs.hip", &options))
}

pub fn c() -> &'static str {
    static BUILT: OnceLock<String> = OnceLock::new();
    BUILT.get_or_init(|| build("opencl", "cc", "bugs.c", &["-lOpenCL"]))
}

fn pair(fixture: &Fixture, program: &str, kind: Kind) {
    // All else must be found in the first schedule.
    let schedules = if kind == Kind::ProgramFailed { 12 } else { 1 };
    let broken = fixture.run(&format!("CHECK --schedules {schedules} {program} broken"));
    let broken = broken.ends(i32::from(kind != Kind::Leak), &[&format!("[{kind}]")]);
    assert_eq!(broken.kinds(), [kind], "{}", broken.stderr);
    if kind == Kind::Trap {
        broken.ends(1, &["assert(holds);"]);
    }
    let fixed = fixture.run(&format!("CHECK --schedules 5 {program} fixed"));
    assert_eq!(fixed.kinds(), [], "{}", fixed.stderr);
    fixed.ends(0, &["checked 5 schedules"]);
}

fn a_program_for_another_gpu_does_not_pass(fixture: &Fixture) {
    let source =
        "#include <hip/hip_runtime.h>\n__global__ void k() {}\nint main() { k<<<1, 1>>>(); }";
    fixture.write("k.hip", source);
    let checked = fixture
        .run("hipcc --offload-arch=gfx1030 k.hip -o k && CHECK --target gfx90a --schedules 1 ./k");
    let checked = checked.ends(1, &["kernel `k`", "--offload-arch=gfx90a"]);
    assert_eq!(checked.kinds(), [Kind::BadLaunch]);
}

fn a_launch_that_an_injected_fault_refuses_is_no_finding(fixture: &Fixture) {
    let source = "#include <hip/hip_runtime.h>\n__global__ void k() {}\n\
        int main() { k<<<1, 1>>>(); return hipGetLastError() || hipDeviceSynchronize() ? 3 : 0; }";
    fixture.write("k.hip", source);
    let checked = fixture.run("hipcc --offload-arch=gfx90a k.hip -o k && CHECK --faults each ./k");
    assert_eq!(checked.ends(0, &["injected fault"]).kinds(), []);
}

fn python_is_checked(fixture: &Fixture) {
    let check = format!("CHECK --schedules 1 /usr/bin/python3 {PROGRAMS}/race.py");
    fixture
        .run(&format!("{check} broken"))
        .ends(1, &["[stream-race]"]);
    fixture
        .run(&format!("{check} fixed"))
        .ends(0, &["0 errors"]);
}

fn one_process_can_use_both_libraries(fixture: &Fixture) {
    let options = ["-shared", "-fPIC", "-lOpenCL"];
    let library = build("opencl.so", "cc", "bugs.c", &options);
    let check = format!("OPENCL_CASES={library} CHECK --schedules 2 {} both", hip());
    let broken = fixture.run(&format!("{check} broken"));
    broken.ends(1, &["[out-of-bounds]", "[stream-race]"]);
    fixture
        .run(&format!("{check} fixed"))
        .ends(0, &["0 warnings"]);
}

fn no_finding_is_lost_however_the_program_ends(fixture: &Fixture) {
    for ending in ["abort", "_exit", "kill", "hang", "fork"] {
        let limit = if ending == "hang" { 3 } else { 60 };
        let check = format!("CHECK --schedules 2 --timeout {limit} {}", hip());
        let checked = fixture.run(&format!("{check} {ending} broken"));
        let kinds = checked.ends(1, &[]).kinds();
        match ending {
            "hang" => assert_eq!(kinds, [Kind::StreamRace, Kind::ProgramFailed]),
            _ => assert_eq!(kinds, [Kind::StreamRace], "{ending}"),
        }
    }
}

fn a_failure_shrinks_and_replays(fixture: &Fixture) {
    let program = format!("{} program-failed broken", hip());
    let checked = fixture.run(&format!("CHECK --shrink -- {program}"));
    let checked = checked.ends(1, &["order ba", "needs 1 reordering, and no fewer"]);
    let finding = checked.report.errors().next().unwrap();
    let (seed, schedule) = (finding.seed, finding.schedule.as_ref().unwrap());
    for command in [
        finding.replay.clone().unwrap(),
        format!("ironwave run --seed {seed} -- {program}"),
        format!("IRONWAVE_REPLAY={schedule} ironwave run -- {program}"),
    ] {
        assert_eq!(fixture.run(&command).stdout, "order ba\n");
    }
}

fn a_crash_on_an_error_path_is_found(fixture: &Fixture) {
    let check =
        |options, form| fixture.run(&format!("CHECK {options} {} error-path {form}", hip()));
    let parts = ["dies of SIGSEGV after an injected", "fail=allocation:4"];
    check("--faults each", "broken").ends(1, &parts);
    check("--fail allocation:4 --schedules 1", "broken").ends(1, &parts);
    check("--faults seeded --schedules 40", "broken").ends(1, &["SIGSEGV", "odds=10"]);
    check("--faults each", "fixed").ends(0, &["4 schedules had an injected fault"]);
}
