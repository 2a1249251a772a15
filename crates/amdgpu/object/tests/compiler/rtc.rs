//! hiprtc's options, and its built-in header.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use ironwave_amdgpu::CompileError;
use ironwave_amdgpu::rtc::Program;
use libtest_mimic::Trial;

use crate::{Fixture, Need, Tools, trials};

pub fn trials(tools: &Tools) -> Vec<Trial> {
    let rocm6 = Need(
        "needs clang, HIP's headers and IRONWAVE_TEST_ROCM6",
        tools.hip.1 && built_ins().is_some(),
    );
    let mut all = Vec::from(trials![tools.hip =>
        hiprtc_leaves_options_to_clang,
        a_missing_header_of_hip_says_where_to_get_it,
    ]);
    all.extend(trials![rocm6 => hiprtc_declares_what_rocms_does_and_no_more]);
    all
}

fn built_ins() -> Option<PathBuf> {
    let root = PathBuf::from(std::env::var_os("IRONWAVE_TEST_ROCM6")?);
    Some(root.join("lib/libhiprtc-builtins.so.6")).filter(|path| path.is_file())
}

fn hiprtc_leaves_options_to_clang(mut fixture: Fixture) {
    fixture.set("HIPRTC_COMPILE_OPTIONS_APPEND", " -DB=2  -DC=3");
    let program = Program::new("static_assert(A + B + C == 6 && __FAST_MATH__);");
    let compile = |line: &str| program.compile_with(&fixture.compiler(), line.split(' '));
    let line = "-nocudainc -nocudalib -flegacy-pass-manager -x hip -Ofast --define-macro=A=1";
    assert_eq!(compile(line).unwrap().log, "");
    for option in ["--no-such-option", "-E", "-oelsewhere"] {
        let error = compile(option).unwrap_err();
        assert!(
            matches!(&error, CompileError::InvalidOptions { reason } if reason.contains(option)),
            "{error}"
        );
    }
}

fn a_missing_header_of_hip_says_where_to_get_it(fixture: Fixture) {
    let advice = |header: &str| {
        let program = Program::new(format!("#include <{header}>"));
        let error = program
            .compile_with(&fixture.compiler(), ["-O0"])
            .unwrap_err();
        error.to_string().contains("set IRONWAVE_HIP_PATH")
    };
    assert!(advice("hip/hip_fp3.h") && !advice("mine.h"));
}

/// The installation is laid out as from ROCm 7.14.
fn hiprtc_declares_what_rocms_does_and_no_more(mut fixture: Fixture) {
    let root = fixture.path("core-6.3");
    for dir in ["include/hip", "lib"] {
        fs::create_dir_all(root.join(dir)).unwrap();
    }
    let version =
        "#define HIP_VERSION_MAJOR 6\n#define HIP_VERSION_MINOR 3\n#define HIP_VERSION_PATCH 1";
    fs::write(root.join("include/hip/hip_version.h"), version).unwrap();
    fs::write(root.join("include/hip/hip_runtime.h"), "#error unasked").unwrap();
    symlink(
        built_ins().unwrap(),
        root.join("lib/libhiprtc-builtins.so.6"),
    )
    .unwrap();
    fixture.set("HIP_PATH", fixture.path(""));
    let compile = |text: &str| Program::new(text).compile_with(&fixture.compiler(), ["-Werror"]);
    let own_names = "namespace std { template <class T> struct numeric_limits {}; }
        typedef char uint8_t[2];
        static_assert(HIP_VERSION_MINOR == 3);
        __global__ void k(half *p, hip_bfloat16 *q, int *n) {
            cooperative_groups::this_thread_block().sync();
            *p = __shfl(float(*q), atomicAdd(n, 1));
        }";
    assert_eq!(compile(own_names).unwrap().log, "");
    let error = compile("__device__ int16_t x;").unwrap_err().to_string();
    assert!(
        error.contains("1:12: error: unknown type name 'int16_t'"),
        "{error}"
    );
}
