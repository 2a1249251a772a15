//! Finding a toolchain, passing over a broken one, and saying what is missing.

use std::os::unix::fs::symlink;

use crate::*;

pub fn trials(tools: &Tools) -> Vec<Trial> {
    let bare = trials!(tools.nothing => a_missing_compiler_says_what_to_install, an_unreadable_source_is_named);
    let installed = trials!(tools.clang =>
        missing_parts_say_what_to_install, a_broken_clang_is_passed_over, changed_libraries_are_in_the_key,
        each_part_that_is_too_old_is_named,
    );
    bare.into_iter().chain(installed).collect()
}

fn missing(result: Result<Compiled, CompileError>) -> CompileError {
    let error = result.unwrap_err();
    assert!(matches!(error, CompileError::MissingTool { .. }), "{error}");
    error
}

fn a_missing_compiler_says_what_to_install(mut fixture: Fixture) {
    for clang in [
        fixture.path("absent"),
        fixture.write("text", "not a program"),
    ] {
        fixture.set("IRONWAVE_CLANG", clang);
        assert_mentions(
            missing(fixture.opencl(EMPTY, "")),
            &["IRONWAVE_CLANG", "apt install clang-19"],
        );
    }
}

fn an_unreadable_source_is_named(fixture: Fixture) {
    let error = Source::file(Language::OpenCl, fixture.path("absent.cl")).unwrap_err();
    assert_mentions(error, &["cannot read", "absent.cl"]);
}

fn missing_parts_say_what_to_install(mut fixture: Fixture) {
    fixture.set("IRONWAVE_HIP_PATH", fixture.path("absent"));
    assert_mentions(
        missing(fixture.compile(&Source::text(Language::Hip, ""), "")),
        &["libamdhip64-dev"],
    );
    fixture.set("IRONWAVE_DEVICE_LIBS", fixture.path("libraries"));
    assert_mentions(
        missing(fixture.opencl(EMPTY, "")),
        &["ocml.bc", "rocm-device-libs"],
    );
    for name in ["opencl", "ocml", "ockl", "oclc_isa_version_90a"] {
        fixture.write(&format!("libraries/{name}.bc"), "not bitcode");
    }
    assert_mentions(
        missing(fixture.opencl(EMPTY, "")),
        &["cannot compile for gfx90a", "rocm-device-libs"],
    );
}

fn each_part_that_is_too_old_is_named(mut fixture: Fixture) {
    for name in ["opencl", "ocml", "ockl", "hip", "oclc_isa_version_90a"] {
        fixture.write(&format!("old/{name}.bc"), "");
    }
    let numbers = ["MAJOR 5", "MINOR 2", "PATCH 3"].map(|it| format!("#define HIP_VERSION_{it}\n"));
    fixture.write("old/include/hip/hip_version.h", numbers.concat());
    fixture.write("old/include/hip/hip_runtime.h", "");
    fixture.write("old/ld.lld", "");
    let clang = fixture.write("old/clang-17", "");
    fixture.set("IRONWAVE_CLANG", clang);
    fixture.set("IRONWAVE_DEVICE_LIBS", fixture.path("old"));
    fixture.set("IRONWAVE_HIP_PATH", fixture.path("old"));
    let hip = fixture.compile(&Source::text(Language::Hip, ""), "--offload-arch=gfx950");
    let parts = [
        "is clang 17",
        "clang-22",
        "lack oclc_isa_version_950.bc",
        "rocm-device-libs=6.4.3",
        "are HIP 5.2.3",
        "ROCm 6.4 or later",
    ];
    assert_mentions(missing(hip), &parts);
    let error = missing(fixture.opencl(EMPTY, "-mcpu=gfx942")).to_string();
    assert!(
        error.contains("rocm-device-libs=") && !error.contains("clang-22"),
        "{error}"
    );
}

/// A ROCm installation, which is preferred to any other, whose clang always fails.
fn a_broken_clang_is_passed_over(mut fixture: Fixture) {
    let broken = fixture.path("rocm/llvm/bin/clang-30");
    for name in ["opencl", "ocml", "ockl", "oclc_isa_version_90a"] {
        fixture.write(&format!("rocm/llvm/amdgcn/bitcode/{name}.bc"), "");
    }
    fs::create_dir_all(broken.parent().unwrap()).unwrap();
    // Copied by another process, so that no thread here holds it open for writing when it is run.
    assert!(
        std::process::Command::new("cp")
            .arg("/bin/false")
            .arg(&broken)
            .status()
            .unwrap()
            .success()
    );
    symlink(&broken, broken.with_file_name("clang")).unwrap();
    symlink(&broken, broken.with_file_name("ld.lld")).unwrap();
    let working = clang(Language::OpenCl).unwrap();
    fixture.set("ROCM_PATH", fixture.path("rocm"));
    fixture.set(
        "HIP_CLANG_PATH",
        fs::canonicalize(&working).unwrap().parent().unwrap(),
    );
    fixture.set("IRONWAVE_CLANG", "");
    assert_eq!(name(&fixture.opencl(EMPTY, "").unwrap()), "k");
    assert_mentions(
        fixture.opencl("nonsense", "").unwrap_err(),
        &["source.cl:1:1: error"],
    );
    fixture.set("IRONWAVE_CLANG", &broken);
    assert_mentions(
        missing(fixture.opencl(EMPTY, "")),
        &["clang-30 cannot compile"],
    );
}

/// Libraries with nothing in them suffice for a kernel that calls nothing.
fn changed_libraries_are_in_the_key(mut fixture: Fixture) {
    let build = |text: &str, library: &str| {
        let status = std::process::Command::new(clang(Language::OpenCl).unwrap())
            .args([
                "--target=amdgcn-amd-amdhsa",
                "-nogpulib",
                "-c",
                "-emit-llvm",
                "-o",
            ])
            .args([
                fixture.path(&format!("{library}.bc")),
                fixture.write("library.cl", text),
            ])
            .status();
        assert!(status.unwrap().success());
    };
    build("int answer() { return 1; }", "one");
    build("int answer() { return 2; }", "two");
    build("", "ocml");
    for name in ["ockl.bc", "oclc_isa_version_90a.bc"] {
        fs::copy(fixture.path("ocml.bc"), fixture.path(name)).unwrap();
    }
    fixture.set("IRONWAVE_DEVICE_LIBS", fixture.path(""));
    let [one, two] = ["one.bc", "two.bc"].map(|library| {
        fs::rename(fixture.path(library), fixture.path("opencl.bc")).unwrap();
        fixture
            .opencl(
                "int answer(); kernel void k(global int *p) { *p = answer(); }",
                "",
            )
            .unwrap()
    });
    assert!(!two.cached && one.code_object != two.code_object);
}
