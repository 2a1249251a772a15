//! The library behind the system's ICD loader, under C programs, clinfo and pyopencl.

mod agents;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use libtest_mimic::{Arguments, Trial};

/// Debian's, which sees the modules that Debian installs.
const PYTHON: &str = "/usr/bin/python3";

fn library() -> PathBuf {
    let test = std::env::current_exe().unwrap();
    test.ancestors().nth(2).unwrap().join("libironwave_cl.so")
}

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/programs")
        .join(name)
}

/// Runs `program` with our driver as the only one that the loader sees.
fn output(backend: &str, program: &[&Path]) -> Output {
    let mut command = Command::new("timeout");
    command
        .arg("300")
        .args(program)
        .env("PYOPENCL_NO_CACHE", "1");
    command
        .env("OCL_ICD_VENDORS", library())
        .env("IRONWAVE_BACKEND", backend);
    command.output().unwrap()
}

#[track_caller]
fn text(output: Output) -> String {
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn c_program(backend: &str, name: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let (program, mut cc) = (folder.path().join("program"), Command::new("cc"));
    cc.arg(source(name))
        .args(["-Wall", "-Werror", "-pthread", "-lOpenCL", "-o"]);
    text(cc.arg(&program).output().unwrap());
    let output = output(backend, &[&program]);
    let has_panicked = String::from_utf8_lossy(&output.stderr).contains("panicked");
    assert!(!has_panicked, "{output:?}");
    text(output)
}

fn opengl_reads_what_a_kernel_wrote(backend: &str) {
    let folder = tempfile::tempdir().unwrap();
    let (program, mut cc) = (folder.path().join("program"), Command::new("cc"));
    cc.arg(source("gl.c"))
        .args(["-Wall", "-Werror", "-lOpenCL", "-lEGL", "-lOpenGL", "-o"]);
    text(cc.arg(&program).output().unwrap());
    for [api, user_sync] in [["gl", "0"], ["gl", "1"], ["es", "0"]] {
        let line = [&*program, Path::new(api), Path::new(user_sync)];
        assert_eq!(text(output(backend, &line)), "done\n", "{api} {user_sync}");
    }
}

fn clinfo_is_clean(backend: &str) {
    let report = text(output(backend, &[Path::new("clinfo")]));
    // It shows a query that failed, or had the wrong size, in angle brackets.
    let failed: Vec<&str> = report.lines().filter(|line| line.contains('<')).collect();
    assert!(
        failed.is_empty() && report.contains("Ironwave") && report.contains("(kernel)"),
        "{report}"
    );
}

fn a_bad_setting_is_named(_: &str) {
    let output = output("cuda", &[Path::new("clinfo"), Path::new("--list")]);
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("IRONWAVE_BACKEND: `cuda`"),
        "{output:?}"
    );
    assert!(!text(output).contains("Device"));
}

/// With the real driver listed too, the loader starts both while it starts itself.
fn the_loader_can_see_both_drivers(backend: &str) {
    let vendors = tempfile::tempdir().unwrap();
    for file in std::fs::read_dir("/etc/OpenCL/vendors").unwrap().flatten() {
        std::fs::copy(file.path(), vendors.path().join(file.file_name())).unwrap();
    }
    std::fs::write(
        vendors.path().join("ironwave.icd"),
        library().as_os_str().as_encoded_bytes(),
    )
    .unwrap();
    let setting = format!("OCL_ICD_VENDORS={}", vendors.path().display());
    let list = text(output(
        backend,
        &["env", &setting, "clinfo", "--list"].map(Path::new),
    ));
    let ours = list
        .lines()
        .skip_while(|line| !line.ends_with("Ironwave"))
        .nth(1);
    assert!(
        list.contains("Platform #1") && ours.is_some_and(|line| line.contains("Device #0")),
        "{list}"
    );
}

fn main() {
    let works = |script: &str| {
        Command::new("sh")
            .args(["-c", script])
            .output()
            .is_ok_and(|it| it.status.success())
    };
    let opens = |options: ironwave::Options| {
        let probe = ironwave::Source::opencl("kernel void probe(void) {}");
        options
            .open_blocking()
            .and_then(|it| it.context()?.build_blocking(&probe))
            .is_ok()
    };
    let on = |kind| opens(ironwave::Options::new().with_backend(kind));
    let backends = [
        ("sim", ("clang", on(ironwave::BackendKind::Sim))),
        (
            "opencl",
            ("an OpenCL driver", on(ironwave::BackendKind::OpenCl)),
        ),
    ];
    let built = ("`cargo build`", library().exists());
    let headers = (
        "OpenCL's headers",
        works("echo '#include <CL/cl.h>' | cc -E -"),
    );
    let mesa = (
        "Mesa and the headers of OpenCL, EGL and OpenGL",
        headers.1
            && Path::new("/usr/share/glvnd/egl_vendor.d/50_mesa.json").exists()
            && works("cc -E -include EGL/egl.h -include GL/glcorearb.h - </dev/null"),
    );
    let clinfo = ("clinfo", works("command -v clinfo"));
    let pyopencl = ("pyopencl", works(&format!("{PYTHON} -c 'import pyopencl'")));

    let (both, sim, driver) = (&backends[..], &backends[..1], &backends[1..]);
    let cases: [(_, _, _, fn(&str)); _] = [
        (
            "an_agent_sees_every_callback",
            both,
            headers,
            agents::an_agent_sees_every_callback,
        ),
        (
            "a_bad_agent_is_dropped_and_the_rest_load",
            sim,
            headers,
            agents::a_bad_agent_is_dropped_and_the_rest_load,
        ),
        ("bad_handles_are_refused", both, headers, |on| {
            assert_eq!(c_program(on, "handles.c"), "done\n")
        }),
        ("wrong_arguments_are_refused", both, headers, |on| {
            assert_eq!(c_program(on, "abuse.c"), "done\n")
        }),
        (
            "callbacks_forks_and_exit_handlers_can_call",
            both,
            headers,
            |on| assert_eq!(c_program(on, "process.c"), "done\n"),
        ),
        ("an_old_style_program_runs", both, headers, |on| {
            assert_eq!(c_program(on, "kernels.c"), "n is 10\n30 30 70 70\n")
        }),
        ("images_work", both, headers, |on| {
            assert_eq!(c_program(on, "images.c"), "done\n")
        }),
        (
            "opengl_reads_what_a_kernel_wrote",
            both,
            mesa,
            opengl_reads_what_a_kernel_wrote,
        ),
        ("amd_extensions_work", sim, headers, |on| {
            assert_eq!(c_program(on, "amd.c"), "42\n")
        }),
        ("clinfo_is_clean", both, clinfo, clinfo_is_clean),
        (
            "a_bad_setting_is_named",
            sim,
            clinfo,
            a_bad_setting_is_named,
        ),
        (
            "the_loader_can_see_both_drivers",
            driver,
            clinfo,
            the_loader_can_see_both_drivers,
        ),
        ("pyopencl_runs", both, pyopencl, |on| {
            let printed = text(output(on, &[Path::new(PYTHON), &source("arrays.py")]));
            assert_eq!(printed, "Ironwave 332833500 998001\n");
        }),
    ];
    let mut trials = Vec::new();
    for (name, backends, tool, test) in cases {
        for &(backend, present) in backends {
            let missing = [built, present, tool]
                .into_iter()
                .find(|(_, is_there)| !is_there);
            let trial = Trial::test(format!("{backend}::{name}"), move || {
                test(backend);
                Ok(())
            });
            let kind = missing.map(|(what, _)| format!("needs {what}"));
            trials.push(
                trial
                    .with_ignored_flag(kind.is_some())
                    .with_kind(kind.unwrap_or_default()),
            );
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
