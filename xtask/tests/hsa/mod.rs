//! Programs on the HSA runtime: one of our own, and AMD's.

use std::os::unix::process::ExitStatusExt;
use std::process::Output;
use std::sync::Once;

use crate::{Fixture, assert_fails, text};

/// The correct cases. The number is of launches, which go round their ring several times.
const CORRECT: [&str; 4] = ["chain", "200", "late-arguments", "unprompted"];

fn ironwave(fixture: &Fixture, words: &str, cases: &[&str]) -> Output {
    static BUILT: Once = Once::new();
    BUILT.call_once(|| {
        fixture.build("cc", "hsa.c", &["-o", "hsa", "-lhsa-runtime64", "-pthread"]);
        let kernels = xtask::root().join("xtask/tests/programs/hsa.cl");
        let mut compile = fixture.ironwave();
        compile
            .args(["compile", "-cl-std=CL2.0", "-o", "hsa.hsaco"])
            .arg(kernels);
        text(compile.output().unwrap());
    });
    fixture
        .ironwave()
        .args(words.split(' '))
        .args(cases)
        .output()
        .unwrap()
}

pub fn hsa_packets_run_in_the_order_of_their_signals(fixture: &Fixture) {
    let described = ironwave(
        fixture,
        "run --devices=3 --memory=1GiB --compute-units=10 ./hsa",
        &["describe"],
    );
    assert_eq!(text(described), "3 of gfx90a, 10 units, 1024 MiB\ndone\n");
    for words in ["run ./hsa", "run --seed=5 ./hsa"] {
        assert_eq!(text(ironwave(fixture, words, &CORRECT)), "done\n");
    }
}

pub fn hsa_mistakes_give_its_errors(fixture: &Fixture) {
    assert_eq!(
        text(ironwave(fixture, "run ./hsa", &["mistakes"])),
        "done\n"
    );
    let unhandled = ironwave(fixture, "run ./hsa", &["unhandled"]);
    let said = String::from_utf8_lossy(&unhandled.stderr);
    assert_eq!(unhandled.status.signal(), Some(6), "{said}");
    assert!(
        said.contains("kernel `advance` made an invalid memory access"),
        "{said}"
    );
}

pub fn hsa_programs_are_checked(fixture: &Fixture) {
    let check = |cases| ironwave(fixture, "check --schedules=3 --timeout=600 ./hsa", cases);
    let clean = check(&CORRECT);
    let said = String::from_utf8_lossy(&clean.stderr);
    assert!(
        clean.status.success() && said.contains("0 errors, 0 warnings"),
        "{said}"
    );
    assert_fails(check(&["no-barrier-bit"]), 1, "stream-race");
    assert_fails(check(&["no-signal"]), 1, "stream-race");
    assert_fails(check(&["collide"]), 1, "kernel-race");
    let leak = check(&["leak"]).stderr;
    assert!(
        String::from_utf8_lossy(&leak).contains("3 allocations from hsa_amd_memory_pool_allocate")
    );
}

pub fn amds_own_programs_run_on_the_hsa_runtime(fixture: &Fixture) {
    fixture.build(
        "hipcc",
        "answer.hip",
        &["--offload-arch=gfx90a", "-o", "amds-answer"],
    );
    let on_rocm = |script: &str| {
        let mut command = fixture.ironwave();
        command
            .env_remove("ROCM_PATH")
            .args(["run", "--runtime=rocm", "sh", "-ec", script]);
        command.output().unwrap()
    };
    let names = on_rocm("rocminfo | awk '/^  Name:/ { print $2 }'");
    assert_eq!(text(names), "Host\ngfx90a\ngfx90a\n");
    // Only AMD's library writes this log.
    let logged = on_rocm("AMD_LOG_LEVEL=3 ./amds-answer");
    assert!(
        String::from_utf8_lossy(&logged.stderr).contains("rocvirtual.cpp"),
        "{logged:?}"
    );
    let answered = on_rocm("./amds-answer");
    assert_eq!(
        (answered.status.code(), &answered.stdout[..]),
        (Some(42), &b"before\ndevice\nafter\n"[..])
    );
}
