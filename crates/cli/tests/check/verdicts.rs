//! Status 0 means that GPU work ran, was checked and was clean, and a killed check leaves nothing.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use ironwave_report::Kind;
use libtest_mimic::Trial;

use crate::contract;
use crate::fixture::{Checked, Fixture, HIPCC, Need, OPENCL, is_met, trial};
use crate::kinds::{self, build};

const ROOT: Need = ("root", "test $(id -u) = 0");

pub fn trials() -> Vec<Trial> {
    let [hipcc, opencl, root] = [HIPCC, OPENCL, ROOT].map(|need| (need, is_met(need)));
    macro_rules! trials {
        ($($test:ident: $needs:expr),*) => {
            vec![$(trial(concat!("verdicts::", stringify!($test)), &$needs, $test)),*]
        };
    }
    trials![
        findings_need_no_descriptor_and_no_disk: [hipcc],
        findings_survive_a_dropped_user: [hipcc, root],
        what_ironwave_lacks_is_named: [hipcc, opencl],
        ironwaves_lack_of_memory_is_not_the_programs: [hipcc],
        an_idle_program_passes_only_on_request: [hipcc],
        a_failed_build_excuses_only_its_own_launches: [hipcc],
        a_daemon_is_checked_to_its_end: [hipcc],
        a_replay_line_keeps_the_machine: [hipcc],
        a_report_is_replaced_whole_or_not_at_all: [],
        a_killed_check_leaves_nothing: []
    ]
}

fn program() -> &'static str {
    static BUILT: OnceLock<String> = OnceLock::new();
    let options = ["--offload-arch=gfx90a", "-O1", "-w"];
    BUILT.get_or_init(|| build("verdicts", "hipcc", "verdicts.hip", &options))
}

fn check(fixture: &Fixture, steps: &str) -> Checked {
    fixture.run(&format!("CHECK --schedules 2 {} {steps}", program()))
}

fn findings_need_no_descriptor_and_no_disk(fixture: &Fixture) {
    for steps in ["spend race", "open spend race", "work close race"] {
        check(fixture, steps).ends(1, &["[kernel-race]"]);
    }
    // The first run writes what the cache lacks. In the second no file can grow.
    let check = format!("ironwave check --schedules 2 {} race", program());
    let full = format!("{check} 2>&-; trap '' XFSZ; ulimit -f 0; TMPDIR=absent {check}");
    fixture
        .run(&full)
        .ends(1, &["[kernel-race]", "checked 2 sch"]);
}

fn findings_survive_a_dropped_user(fixture: &Fixture) {
    for steps in ["drop race", "work drop race"] {
        check(fixture, steps).ends(1, &["[kernel-race]"]);
    }
    let mode = "awk -v id=${IRONWAVE_JOURNAL#v2-} '$2 == id + 0 { print $3 }' /proc/sysvipc/shm";
    fixture.write("mode", mode);
    // The first digit says that it is removed with its last user.
    let checked = fixture.run("CHECK --allow-idle --schedules 1 sh mode");
    assert_eq!(checked.stdout, "1600\n");
    let other = "setpriv --reuid=65534 cat /sys/module/amdgpu/initstate";
    let cache = "chmod 755 .; umask 077; IRONWAVE_CACHE_DIR=$PWD/cache";
    let ran = fixture.run(&format!("{cache} ironwave run {other}"));
    assert_eq!((&*ran.stdout, &*ran.stderr), ("live\n", ""));
}

fn a_failed_build_excuses_only_its_own_launches(fixture: &Fixture) {
    let check = format!(
        "CHECK --allow-idle --schedules 1 --fail build:1 {}",
        program()
    );
    fixture.run(&format!("{check} work")).ends(0, &[]);
    let refused = fixture.run(&format!("{check} work no-kernel"));
    refused.ends(1, &["not a `__global__` function"]);
}

fn what_ironwave_lacks_is_named(fixture: &Fixture) {
    for (steps, cause) in [
        ("work instruction", "0xbfff0000"),
        ("work call", "hipDestroyExternalMemory"),
        ("work call fail", "hipDestroyExternalMemory"),
    ] {
        let checked = check(fixture, steps).ends(2, &["cannot be judged"]);
        assert!(checked.report.error.unwrap().contains(cause), "{steps}");
    }
    let both = check(fixture, "call race").ends(1, &["[kernel-race]"]);
    assert!(both.report.error.is_some());
    let pipe = fixture.run(&format!("CHECK --schedules 1 {} pipe fixed", kinds::c()));
    pipe.ends(2, &["clCreatePipe: pipes are not supported"]);
    let unbuilt = format!("IRONWAVE_CLANG=absent CHECK {} overrun fixed", kinds::c());
    fixture
        .run(&unbuilt)
        .ends(2, &["cannot be judged", "IRONWAVE_CLANG"]);
    fixture
        .run(&format!("ironwave run {} call", program()))
        .ends(0, &[]);
}

/// Runs out of memory: in its own allocation, or else in those of the checks.
pub fn greedy_program(is_own: bool) -> ironwave::Result<()> {
    use rustix::process::{Resource, Rlimit, setrlimit};

    let context = ironwave::open()?.context()?;
    let (queue, data) = (context.queue()?, context.buffer::<u32>(1 << 26)?);
    let source = "kernel void spread(global int *out) { out[get_global_id(0) * 16] = 1; }";
    let program = context.build_blocking(&ironwave::Source::opencl(source))?;
    let kernel = program.kernel("spread")?;
    // SAFETY: the buffer has 16 words for each work-item.
    let spread = |items: usize| unsafe { queue.launch(&kernel, items, (&data,)) }?.wait();
    spread(1)?;
    let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: u64 = pages.split(' ').next().unwrap().parse().unwrap();
    let current = Some(pages * 4096 + (16 << 20));
    let maximum = current;
    setrlimit(Resource::As, Rlimit { current, maximum }).unwrap();
    if is_own {
        std::hint::black_box(vec![1u8; 1 << 30]);
    }
    spread(1 << 22)
}

fn ironwaves_lack_of_memory_is_not_the_programs(fixture: &Fixture) {
    for steps in ["work no-pages", "work no-heap"] {
        let script = format!("RUST_BACKTRACE=1 CHECK {} {steps}", program());
        let checked = fixture
            .run(&script)
            .ends(2, &["Ironwave ran out of memory"]);
        assert!(!checked.stderr.contains("backtrace"), "{}", checked.stderr);
    }
    for backtrace in [0, 1] {
        let check = |form| {
            let program = contract::rust(form);
            fixture.run(&format!(
                "RUST_BACKTRACE={backtrace} CHECK --schedules 1 {program}"
            ))
        };
        check("no-heap").ends(2, &["Ironwave ran out of memory"]);
        check("too-large").ends(1, &["dies of SIGABRT"]);
    }
    let killed = format!("CHECK sh -c '{} work; kill -KILL $$'", program());
    fixture.run(&killed).ends(2, &["killed from outside"]);
    let own = check(fixture, "work too-large").ends(1, &["exits with status 3"]);
    assert_eq!(own.report.error, None);
}

fn an_idle_program_passes_only_on_request(fixture: &Fixture) {
    for (words, cause) in [
        ("true".to_owned(), "never opened"),
        (format!("{} open", program()), "no command reached a device"),
    ] {
        let checked = fixture.run(&format!("CHECK --schedules 2 {words}"));
        assert!(
            checked
                .ends(2, &["--allow-idle"])
                .report
                .error
                .unwrap()
                .contains(cause)
        );
        let allowed = fixture.run(&format!("CHECK --schedules 2 --allow-idle {words}"));
        allowed.ends(0, &[cause]);
        fixture.run(&format!("ironwave run {words}")).ends(0, &[]);
    }
    check(fixture, "work").ends(0, &["0 errors"]);
}

fn a_daemon_is_checked_to_its_end(fixture: &Fixture) {
    let daemon = format!("setsid --fork {} work sleep race", program());
    let checked = fixture.run(&format!("CHECK --schedules 1 {daemon}"));
    assert!(checked.ends(1, &[]).kinds().contains(&Kind::KernelRace));
}

fn a_replay_line_keeps_the_machine(fixture: &Fixture) {
    let words = format!("sh -c 'rocminfo | grep Compute; {} race'", program());
    let size = "--devices 3 --memory 2048M";
    let checked = fixture.run(&format!(
        "IRONWAVE_COMPUTE_UNITS=7 CHECK --schedules 1 {size} {words}"
    ));
    let replay = checked.report.findings[0].replay.clone().unwrap();
    assert!(
        replay.contains("--devices 3 --memory 2GiB --compute-units 7"),
        "{replay}"
    );
    assert_eq!(checked.stdout.matches(" 7\n").count(), 3);
    assert_eq!(fixture.run(&replay).ends(1, &[]).stdout, checked.stdout);
    for (script, status, cause) in [
        ("CHECK --devices 0 true", 2, "from 1 to 64"),
        (
            "IRONWAVE_MEMORY=lots CHECK true",
            2,
            "invalid IRONWAVE_MEMORY",
        ),
        (
            "IRONWAVE_COMPUTE_UNITS=x ironwave info",
            1,
            "IRONWAVE_COMPUTE_UNITS",
        ),
        (
            "ironwave run --backend hip --devices 1 true",
            1,
            "sizes the simulator",
        ),
        ("ironwave demo --memory 1K", 1, "out of memory"),
    ] {
        fixture.run(script).ends(status, &[cause]);
    }
}

fn a_report_is_replaced_whole_or_not_at_all(fixture: &Fixture) {
    fixture.write("old", "the last report");
    let check = "ironwave check --allow-idle --schedules 1 --json link true";
    let setup = "ln -s old link; chmod 640 old; ironwave run true";
    let full = fixture.run(&format!("{setup}; trap '' XFSZ; ulimit -f 0; {check}"));
    full.ends(2, &["cannot write link"]);
    assert_eq!(fixture.read("old"), "the last report");
    let written = fixture.run(&format!(
        "{check} && ls -A && readlink link && stat -c %a old"
    ));
    assert_eq!(written.ends(0, &[]).stdout, "link\nold\nold\n640\n");
    assert!(fixture.read("old").contains("\"version\": 1"));
}

fn a_killed_check_leaves_nothing(fixture: &Fixture) {
    let program = "trap '' TERM; env -i sleep 600 & echo $! $$ > pids
        build=tmp/ironwave-build-0123456789abcdef; mkdir -m 700 $build; : > $build/source
        setsid --fork sh -c 'echo $$ >> pids; kill -KILL $0; exec sleep 600' $PPID; wait";
    fixture.write("program", program);
    let check = "mkdir tmp; TMPDIR=tmp ironwave check --html page sh program >&- 2>&-";
    fixture.run(check);
    let pids = fixture.read("pids");
    assert_eq!(pids.split_whitespace().count(), 3);
    // A process that has ended and that nobody collects has no command line.
    let runs = |pid| std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|it| !it.is_empty());
    let has_files = || {
        fixture
            .path()
            .join("tmp")
            .read_dir()
            .unwrap()
            .next()
            .is_some()
    };
    let start = Instant::now();
    while pids.split_whitespace().any(runs) || has_files() {
        assert!(start.elapsed() < Duration::from_secs(120), "{pids}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
