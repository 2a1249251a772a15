//! `ironwave run` from the archive of `cargo xtask dist`, unpacked at a path with a space and an accent.

mod agents;
mod host_races;
mod host_state;
mod hsa;
mod libraries;
mod machine;
mod tools;

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Arc;

use host_races::*;
use host_state::*;
use libraries::the_c_libraries_pass_memcheck;
use libtest_mimic::{Arguments, Trial};
use tempfile::TempDir;

use self::agents::*;
use self::hsa::*;
use self::machine::*;
use self::tools::*;

const SIMULATED: &str = "gfx90a";
const ROCM_5: &str = "/usr/lib/x86_64-linux-gnu/libamdhip64.so.5";

struct Fixture(TempDir);

fn main() -> std::process::ExitCode {
    let built = std::env::current_exe().unwrap();
    let built = built.ancestors().nth(2).unwrap();
    let fixture = Fixture(tempfile::tempdir().unwrap());
    let installed = built.join(ironwave_redirect::SMI).exists();
    if installed {
        xtask::dist::pack(built, &fixture.path("dist.tar")).unwrap();
        let tar = fixture
            .command("tar".as_ref())
            .args(["-xf", "dist.tar"])
            .output();
        text(tar.unwrap());
        fs::rename(
            fixture.path(&xtask::dist::name()),
            fixture.path("my préfix"),
        )
        .unwrap();
        fixture.build("cc", "probe.c", &["-o", "probe", "-ldl"]);
    }
    let succeeds = |command: &mut Command| command.output().is_ok_and(|it| it.status.success());
    let hipcc = succeeds(Command::new("sh").args(["-c", "command -v hipcc"]));
    let headers = succeeds(Command::new("sh").args(["-c", "echo '#include <CL/cl.h>' | cc -E -"]));
    let driver = succeeds(fixture.ironwave().args(["info", "--backend", "opencl"]));

    let valgrind = headers && succeeds(Command::new("valgrind").arg("--version"));
    let jemalloc = headers && Path::new(JEMALLOC).exists();
    let rocm = Path::new(ROCM_5).exists();
    let [has_avx2, has_avx512] = [" avx2 ", " avx512bw "]
        .map(|flag| fs::read_to_string("/proc/cpuinfo").is_ok_and(|it| it.contains(flag)));
    let hsa = succeeds(Command::new("sh").args(["-c", "echo '#include <hsa/hsa.h>' | cc -E -"]));
    let rocminfo = Path::new("/usr/bin/rocminfo").exists();
    let has_cxx = succeeds(Command::new("c++").arg("--version"));

    let fixture = Arc::new(fixture);
    let trial = |name: &str, need: &str, present: bool, test: fn(&Fixture)| {
        let fixture = fixture.clone();
        let trial = Trial::test(name, move || {
            test(&fixture);
            Ok(())
        });
        match (installed, present) {
            (true, true) => trial,
            (true, false) => trial.with_kind(need).with_ignored_flag(true),
            _ => trial
                .with_kind("needs `cargo build`")
                .with_ignored_flag(true),
        }
    };
    macro_rules! trials {
        ($($test:ident: $need:literal if $present:expr),*) => {
            vec![$(trial(stringify!($test), $need, $present, $test)),*]
        };
    }
    let trials = trials![
        status_signals_and_arguments_are_the_programs: "" if true,
        each_child_gets_the_version_that_it_was_linked_to: "" if true,
        dlopen_is_redirected: "" if true,
        what_is_missing_is_named: "" if true,
        a_child_with_a_new_environment_is_reached: "" if true,
        one_library_serves_under_many_names: "" if true,
        the_driver_shows_the_devices_asked_for: "" if true,
        the_smi_libraries_agree_with_hip: "" if true,
        a_program_that_links_to_the_profilers_runs_without_one: "" if true,
        the_tree_keeps_the_real_installation: "" if true,
        hipcc_builds_under_run: "needs hipcc" if hipcc,
        static_tls_of_any_size_loads: "" if true,
        jemalloc_serves_the_program: "needs jemalloc and OpenCL's headers" if jemalloc,
        sanitizers_find_only_the_programs_bugs: "needs OpenCL's headers" if headers,
        valgrind_finds_only_the_programs_bugs: "needs valgrind and OpenCL's headers" if valgrind,
        a_trace_outlasts_children_both_libraries_and_a_crash: "needs OpenCL's headers" if headers,
        the_summary_and_the_leaks_come_last: "needs OpenCL's headers" if headers,
        a_c_agent_sees_a_hip_program: "needs OpenCL's headers" if headers,
        a_run_and_a_check_give_a_page: "needs OpenCL's headers" if headers,
        nothing_links_rocm: "" if true,
        the_archive_has_licences_and_completions: "" if true,
        the_hip_backend_finds_amds_library_behind_ours: "needs ROCm 5" if rocm,
        a_hipcc_program_runs: "needs hipcc" if hipcc,
        hsa_packets_run_in_the_order_of_their_signals: "needs HSA's headers" if hsa,
        hsa_mistakes_give_its_errors: "needs HSA's headers" if hsa,
        hsa_programs_are_checked: "needs HSA's headers" if hsa,
        amds_own_programs_run_on_the_hsa_runtime: "needs hipcc, rocminfo and ROCm 5" if hipcc && rocminfo && rocm,
        hip_hosts_are_checked: "needs hipcc" if hipcc,
        opencl_hosts_are_checked: "needs OpenCL's headers" if headers,
        threaded_hosts_are_checked: "needs OpenCL's headers" if headers,
        long_loops_hide_no_race: "needs OpenCL's headers" if headers,
        gathers_are_checked_by_lane: "needs OpenCL's headers and AVX2" if headers && has_avx2,
        avx512_is_checked_by_lane: "excluded: needs a processor with AVX-512, and OpenCL's headers" if headers && has_avx512,
        a_thrown_fault_is_caught: "needs OpenCL's headers and c++" if headers && has_cxx,
        sleeping_calls_hide_no_race: "needs OpenCL's headers" if headers,
        new_processes_hide_no_race: "needs OpenCL's headers" if headers,
        an_unexpected_gap_fails_the_check: "needs OpenCL's headers" if headers,
        valgrind_leaves_a_note: "needs valgrind and OpenCL's headers" if valgrind,
        sanitized_hosts_are_checked: "needs OpenCL's headers" if headers,
        host_state_and_kernels_stay_apart: "needs OpenCL's headers" if headers,
        host_stack_may_be_small_for_hip: "needs hipcc" if hipcc,
        host_memory_that_must_be_zero_is_named: "needs OpenCL's headers" if headers,
        the_c_libraries_pass_memcheck: "needs valgrind and OpenCL's headers" if valgrind,
        opencl_sees_ironwave_and_ironwave_the_driver: "needs an OpenCL driver" if driver
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

impl Fixture {
    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn build(&self, compiler: &str, source: &str, args: &[&str]) {
        let source = xtask::root().join("xtask/tests/programs").join(source);
        let mut command = Command::new(compiler);
        text(
            command
                .arg(source)
                .args(args)
                .current_dir(&self.0)
                .output()
                .unwrap(),
        );
    }

    fn ironwave(&self) -> Command {
        self.command(&self.path("my préfix/bin/ironwave"))
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        for name in ["IRONWAVE_BACKEND", "IRONWAVE_SEED", "IRONWAVE_HIP_VERSION"] {
            command.env_remove(name);
        }
        command
            .env("ROCM_PATH", self.path("absent"))
            .current_dir(&self.0);
        command
    }

    fn run(&self, args: &[&str]) -> Output {
        self.ironwave().arg("run").args(args).output().unwrap()
    }
}

#[track_caller]
fn text(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_fails(output: Output, status: i32, part: &str) {
    assert_eq!(output.status.code(), Some(status), "{output:?}");
    assert!(
        String::from_utf8_lossy(&output.stderr).contains(part),
        "{output:?}"
    );
}

fn status_signals_and_arguments_are_the_programs(fixture: &Fixture) {
    assert_eq!(
        fixture.run(&["--", "sh", "-c", "exit 37"]).status.code(),
        Some(37)
    );
    assert_eq!(
        fixture
            .run(&["--", "sh", "-c", "kill -PIPE $$"])
            .status
            .signal(),
        Some(13)
    );
    let script = r#"echo "$IRONWAVE_BACKEND $IRONWAVE_SEED $0|$1|$2|$3""#;
    let args = [
        "--seed", "7", "sh", "-c", script, "compile", "-fast", "a  b", "--seed",
    ];
    assert_eq!(
        text(fixture.run(&args)),
        "sim 7 compile|-fast|a  b|--seed\n"
    );
    // Seed 0 is the first schedule of a check, and no seed is the hardware's order.
    let seed = ["sh", "-c", "echo ${IRONWAVE_SEED-none}"];
    assert_eq!(text(fixture.run(&seed)), "none\n");
    assert_eq!(
        text(fixture.run(&[&["--seed", "0"][..], &seed].concat())),
        "0\n"
    );
}

fn each_child_gets_the_version_that_it_was_linked_to(fixture: &Fixture) {
    for (major, tags) in [
        (5, "--disable-new-dtags"),
        (6, "--enable-new-dtags"),
        (7, "--disable-new-dtags"),
    ] {
        let library = format!("libamdhip64.so.{major}");
        let soname = format!("-Wl,-soname,{library}");
        fixture.build(
            "cc",
            "probe.c",
            &["-DDECOY", "-shared", "-fPIC", &soname, "-o", &library],
        );
        let (rpath, program) = (
            format!("-Wl,{tags},-rpath,$ORIGIN"),
            format!("linked{major}"),
        );
        fixture.build(
            "cc",
            "probe.c",
            &["-DLINKED", &library, &rpath, "-ldl", "-o", &program],
        );
    }
    assert_eq!(
        text(fixture.command(&fixture.path("linked5")).output().unwrap()),
        "linked 0\n"
    );
    fs::remove_file(fixture.path("libamdhip64.so.7")).unwrap();
    let output = text(fixture.run(&["sh", "-c", "./linked5; ./linked6; ./linked7 libamdhip64.so"]));
    assert!(
        output.starts_with("linked 5\nlinked 6\nlinked 7\nHIP 7: "),
        "{output}"
    );
}

fn dlopen_is_redirected(fixture: &Fixture) {
    fs::create_dir(fixture.path("rocm")).unwrap();
    fs::write(fixture.path("rocm/libamdhip64.so.5.2.1"), "not a library").unwrap();
    std::os::unix::fs::symlink("libamdhip64.so.5.2.1", fixture.path("rocm/libamdhip64.so"))
        .unwrap();
    for (name, major) in [
        ("libamdhip64.so.5", 5),
        ("libamdhip64.so", 7),
        ("rocm/libamdhip64.so", 7),
    ] {
        let output = text(fixture.run(&["./probe", name, "libhiprtc.so"]));
        assert!(output.starts_with(&format!("HIP {major}: ")), "{output}");
        assert!(
            output.contains(SIMULATED) && output.ends_with("hiprtc 9\n"),
            "{output}"
        );
    }
    let output = text(fixture.run(&["env", "IRONWAVE_HIP_VERSION=5", "./probe", "libamdhip64.so"]));
    assert!(output.starts_with("HIP 5: "), "{output}");
    assert_fails(
        fixture.run(&["./probe", "libamdhip64.so.4"]),
        1,
        "ROCm 5, 6 and 7, not 4",
    );
}

fn what_is_missing_is_named(fixture: &Fixture) {
    assert_fails(fixture.run(&[]), 2, "PROGRAM");
    assert_fails(
        fixture.run(&["./absent"]),
        127,
        "`./absent`: there is no such file",
    );
    assert_fails(fixture.run(&["probe"]), 127, "did you mean `./probe`?");
    assert_fails(fixture.run(&["./my préfix"]), 126, "`./my préfix`");

    // Each step leaves one thing less to complain about.
    let (ours, broken) = (fixture.path("my préfix"), fixture.path("broken"));
    for (file, complaint) in [
        (
            "bin/ironwave",
            "libironwave_redirect.so is missing; install",
        ),
        (
            "lib/ironwave/libironwave_redirect.so",
            "libironwave_preload.so is missing",
        ),
        (
            "lib/ironwave/libironwave_preload.so",
            "libironwave_cl.so is missing",
        ),
        (
            "lib/ironwave/libironwave_cl.so",
            "libamdhip64.so.5 is missing",
        ),
    ] {
        fs::create_dir_all(broken.join(file).parent().unwrap()).unwrap();
        fs::hard_link(ours.join(file), broken.join(file)).unwrap();
        let mut command = fixture.command(&broken.join("bin/ironwave"));
        assert_fails(
            command
                .args(["run", "./probe", "libamdhip64.so.5"])
                .output()
                .unwrap(),
            1,
            complaint,
        );
    }
    fs::rename(broken, fixture.path("a:b")).unwrap();
    let output = fixture
        .command(&fixture.path("a:b/bin/ironwave"))
        .args(["run", "true"])
        .output();
    assert_fails(output.unwrap(), 1, "has a colon");
}

fn the_archive_has_licences_and_completions(fixture: &Fixture) {
    for (file, part) in [
        ("doc/ironwave/LICENSE-MIT", "Permission is hereby granted"),
        ("doc/ironwave/docs/tutorial.md", "ironwave check"),
        ("bash-completion/completions/ironwave", "--schedules"),
        ("fish/vendor_completions.d/ironwave.fish", "-l schedules"),
        ("zsh/site-functions/_ironwave", "#compdef ironwave"),
    ] {
        let text = fs::read_to_string(fixture.path("my préfix/share").join(file));
        assert!(text.unwrap().contains(part), "{file}");
    }
}

fn nothing_links_rocm(fixture: &Fixture) {
    let libraries = fs::read_dir(fixture.path("my préfix/lib/ironwave")).unwrap();
    let libraries = libraries.map(|entry| entry.unwrap().path());
    for file in libraries.chain([fixture.path("my préfix/bin/ironwave")]) {
        let dynamic = text(
            Command::new("readelf")
                .arg("-d")
                .arg(&file)
                .output()
                .unwrap(),
        );
        let needed = Vec::from_iter(dynamic.lines().filter(|line| line.contains("(NEEDED)")));
        let is_clean = dynamic.contains("(SYMTAB)") && !needed.concat().contains("hip");
        assert!(is_clean, "{file:?}: {needed:?}");
    }
}

fn the_hip_backend_finds_amds_library_behind_ours(fixture: &Fixture) {
    let hidden = ["ROCR_VISIBLE_DEVICES=-1", "CUDA_VISIBLE_DEVICES=-1"];
    let settings = [
        "env",
        "IRONWAVE_BACKEND=hip",
        "LD_LIBRARY_PATH=/usr/lib/x86_64-linux-gnu",
    ];
    for library in ["libamdhip64.so.5", "libamdhip64.so.7"] {
        let output = fixture.run(&[&settings[..], &hidden, &["./probe", library]].concat());
        assert_fails(output, 4, &format!("({ROCM_5}) finds no device"));
    }
}

fn a_hipcc_program_runs(fixture: &Fixture) {
    fixture.build(
        "hipcc",
        "answer.hip",
        &["--offload-arch=gfx90a", "-o", "answer"],
    );
    let output = fixture.run(&["./answer"]);
    assert_eq!(output.status.code(), Some(42), "{output:?}");
    assert_eq!(output.stdout, b"before\ndevice\nafter\n");
}

fn opencl_sees_ironwave_and_ironwave_the_driver(fixture: &Fixture) {
    let simulated = text(fixture.run(&["./probe", "libOpenCL.so.1"]));
    assert!(
        simulated.starts_with("Ironwave: ") && simulated.contains(SIMULATED),
        "{simulated}"
    );

    let info = text(
        fixture
            .ironwave()
            .args(["info", "--backend", "opencl"])
            .output()
            .unwrap(),
    );
    let real = text(fixture.run(&[
        "--backend",
        "opencl",
        "./probe",
        "libOpenCL.so.1",
        "libamdhip64.so.6",
    ]));
    let devices = Vec::from_iter(real.lines().filter_map(|line| line.split_once(": ")));
    assert_eq!([devices[0].0, devices[1].0], ["Ironwave", "HIP 6"]);
    assert!(
        devices.iter().all(|(_, name)| info.contains(name)),
        "{real}{info}"
    );
}
