//! What compiles, with which options, and how failures read.

use std::process::Command;

use ironwave_amdgpu::{DenormMode, Hidden};

use crate::*;

pub fn trials(tools: &Tools) -> Vec<Trial> {
    let opencl = trials!(tools.clang =>
        language_versions, code_object_versions, math_options_change_the_code, printf_survives_every_level,
        errors_and_warnings_name_the_file, an_undefined_function_is_a_build_error, bad_options_are_told_apart,
        sources_as_people_save_them, headers_are_found_in_order, output_has_no_temporary_path,
    );
    let hip = trials!(tools.hip => hip_with_and_without_its_header);
    let bundles = trials!(tools.bundler => bundles_from_clang_load);
    opencl.into_iter().chain(hip).chain(bundles).collect()
}

fn language_versions(fixture: Fixture) {
    let version =
        |text, options| load(&fixture.opencl(text, options).unwrap()).kernels()[0].language_version;
    let modern = "global atomic_int total; int get(int *p) { return *p; }
        kernel void k(global int *p) {
            atomic_fetch_add(&total, work_group_reduce_add(get(p)) + sub_group_reduce_max(p[1]));
        }";
    assert_eq!(version(EMPTY, ""), Some([1, 2]));
    assert_eq!(version(EMPTY, "-cl-std=CL1.1"), Some([1, 1]));
    assert_eq!(version(modern, "-cl-std=CL2.0"), Some([2, 0]));
    assert_eq!(version(modern, "-cl-std=CL3.0"), Some([3, 0]));
    assert_eq!(
        version(
            "inline int f() { return 1; } kernel void k(global int *p) { *p = f(); }",
            "-O0"
        ),
        Some([1, 2])
    );
    assert!(load(&fixture.opencl("", "").unwrap()).kernels().is_empty());
}

fn code_object_versions(fixture: Fixture) {
    let text = "kernel void k(global int *p) { *p = get_global_id(0); }";
    for (version, offset) in [(4, 8), (5, 48), (6, 48)] {
        let object = load(
            &fixture
                .opencl(text, &format!("-mcode-object-version={version}"))
                .unwrap(),
        );
        assert_eq!(object.version(), version);
        assert_eq!(
            object.kernels()[0]
                .hidden_arg(Hidden::GlobalOffset(0))
                .unwrap()
                .offset,
            offset
        );
    }
    let other = fixture.opencl(text, "-mcpu=gfx1030").unwrap().code_object;
    assert_eq!(
        CodeObject::parse(&other, &"gfx1030".parse().unwrap())
            .unwrap()
            .kernels()[0]
            .wave_size,
        32
    );
}

fn math_options_change_the_code(fixture: Fixture) {
    let build = |options| {
        load(
            &fixture
                .opencl(
                    "kernel void k(global float *p) { *p = sin(*p) / p[1]; }",
                    options,
                )
                .unwrap(),
        )
    };
    let size = |object: &CodeObject| {
        object
            .functions()
            .iter()
            .map(|function| function.size)
            .sum::<u64>()
    };
    let denormals = |object: &CodeObject| object.kernels()[0].descriptor.float_denorm_mode_32;
    let plain = build("");
    assert_eq!(denormals(&plain), DenormMode::Keep);
    assert_eq!(
        denormals(&build("-cl-denorms-are-zero")),
        DenormMode::FlushBoth
    );
    assert!(size(&build("-cl-fast-relaxed-math -cl-mad-enable")) < size(&plain));
    assert!(size(&build("-cl-fp32-correctly-rounded-divide-sqrt")) > size(&plain));
    assert!(size(&build("-cl-opt-disable")) > size(&plain));
}

fn printf_survives_every_level(fixture: Fixture) {
    for options in ["-O0", "-O3", "-cl-std=CL2.0 -g"] {
        let object = load(
            &fixture
                .opencl(r#"kernel void k(int n) { printf("n: %d\n", n); }"#, options)
                .unwrap(),
        );
        let mut text = Vec::new();
        let buffer = [8u32, 16, 1, 5].map(u32::to_le_bytes).concat();
        object.printf_formats().render(&buffer, &mut text).unwrap();
        assert_eq!(text, b"n: 5\n", "{options}");
        assert!(
            object.kernels()[0]
                .hidden_arg(Hidden::PrintfBuffer)
                .is_some()
        );
    }
}

fn errors_and_warnings_name_the_file(fixture: Fixture) {
    let path = fixture.write("my kernel.cl", "\nkernel void k() { nonsense; }");
    let error = fixture.compile(&file(&path), "").unwrap_err();
    assert!(matches!(error, CompileError::Build { .. }));
    assert_mentions(
        error,
        &[&format!("{}:2:19: error", path.display()), "nonsense"],
    );
    let source = Source::text(Language::OpenCl, "#include <a/h.h>\n")
        .named("main.cl")
        .header("a/h.h", "#warning careful");
    for cached in [false, true] {
        let compiled = fixture.compile(&source, "").unwrap();
        assert_eq!(compiled.cached, cached);
        assert_mentions(
            &compiled.log,
            &["from main.cl:1", "\na/h.h:1:2: warning: careful"],
        );
    }
    assert!(matches!(
        fixture.compile(&source, "-Werror"),
        Err(CompileError::Build { .. })
    ));
    assert_eq!(fixture.compile(&source, "-w").unwrap().log, "");
}

fn an_undefined_function_is_a_build_error(fixture: Fixture) {
    let error = fixture
        .opencl(
            "int absent(int); kernel void k(global int *p) { *p = absent(1); }",
            "",
        )
        .unwrap_err();
    assert!(
        matches!(&error, CompileError::Build { log, .. } if log.contains("undefined") && log.contains("absent"))
    );
}

fn bad_options_are_told_apart(fixture: Fixture) {
    for option in ["-cl-no-such-option", "-fno-such-option", "--help"] {
        let error = fixture.opencl(EMPTY, option).unwrap_err();
        assert!(
            matches!(&error, CompileError::InvalidOptions { reason } if reason.contains(option)),
            "{error}"
        );
    }
    let source = Source::text(Language::OpenCl, EMPTY).header("../out.h", "");
    assert_mentions(fixture.compile(&source, "").unwrap_err(), &["../out.h"]);
    assert_mentions(
        fixture.opencl(EMPTY, "-mcpu=gfx999").unwrap_err(),
        &["gfx999"],
    );
    // A shell would expand the value.
    let compiled = fixture.opencl(
        "kernel void k() { _Static_assert(sizeof(S) == 10, \"\"); }",
        r#"-D 'S="$(true) *"'"#,
    );
    assert_eq!(name(&compiled.unwrap()), "k");
}

fn sources_as_people_save_them(fixture: Fixture) {
    let clean = "#define ONE \\\n 1\nkernel void k(global int *p) { *p = ONE + __LINE__; }\n";
    let expected = fixture.opencl(clean, "").unwrap().code_object;
    let utf16 = [0xfeff]
        .into_iter()
        .chain(clean.encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect();
    for text in [
        [b"\xef\xbb\xbf", clean.replace('\n', "\r\n").as_bytes()].concat(),
        [b"/* caf\xe9 */", clean.as_bytes(), b"// \xa9\0"].concat(),
        clean.replace("\nkernel", "\n\u{feff}kernel").into(),
        utf16,
    ] {
        let compiled = fixture
            .compile(&file(&fixture.write("-\u{fc}ber \"x\".CL", text)), "")
            .unwrap();
        assert_eq!(
            (compiled.log, compiled.code_object == expected),
            (String::new(), true)
        );
    }
}

fn headers_are_found_in_order(fixture: Fixture) {
    let path = fixture.write(
        "src/k.cl",
        "#include \"n.h\"\n#include \"../up.h\"\nkernel void NAME() {}",
    );
    fixture.write("up.h", "");
    fixture.write("include/n.h", "#define NAME searched");
    let options = fixture.include("include");
    assert_eq!(
        name(&fixture.compile(&file(&path), &options).unwrap()),
        "searched"
    );
    fixture.write("src/n.h", "#define NAME beside");
    assert_eq!(
        name(&fixture.compile(&file(&path), &options).unwrap()),
        "beside"
    );
    let source = file(&path)
        .header("n.h", "#define NAME first")
        .header("n.h", "#define NAME second");
    assert_eq!(name(&fixture.compile(&source, &options).unwrap()), "first");
}

fn output_has_no_temporary_path(mut fixture: Fixture) {
    fixture.set("IRONWAVE_CACHE_MIB", "0");
    let source = Source::text(Language::OpenCl, "#include \"h.h\"").header(
        "h.h",
        "constant char where[] = __FILE__; kernel void k() {}",
    );
    let [first, second] = [(); 2].map(|()| fixture.compile(&source, "-g").unwrap());
    assert!(!second.cached && first.code_object == second.code_object);
    assert_eq!(
        load(&first).variable("where").unwrap().size,
        "h.h\0".len() as u64
    );
}

fn hip_with_and_without_its_header(fixture: Fixture) {
    let body =
        "template <int N> __global__ void k(float *p) { printf(\"%f\", sinf(p[threadIdx.x + N])); }
        template __global__ void k<3>(float *);";
    let bare = Source::text(Language::Hip, body);
    let compiled = fixture.compile(&bare, "").unwrap();
    assert_eq!(
        (name(&compiled), compiled.log.as_str()),
        ("_Z1kILi3EEvPf".into(), "")
    );
    assert!(
        load(&compiled).kernels()[0]
            .hidden_arg(Hidden::HostcallBuffer)
            .is_some()
    );
    assert!(fixture.compile(&bare, "").unwrap().cached);
    let whole =
        format!("#include <hip/hip_runtime.h>\n{body}\nint main() {{ k<3><<<1, 1>>>(nullptr); }}");
    assert_eq!(
        name(
            &fixture
                .compile(&file(&fixture.write("k.hip", whole)), "-O1")
                .unwrap()
        ),
        "_Z1kILi3EEvPf"
    );
}

fn bundles_from_clang_load(fixture: Fixture) {
    let code = fixture.opencl(EMPTY, "").unwrap().code_object;
    let inputs = [fixture.write("host", ""), fixture.write("device", &code)];
    for compress in [None, Some("--compress")] {
        let status = Command::new(beside_clang("clang-offload-bundler").unwrap())
            .args([
                "--type=o",
                "--targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx90a",
            ])
            .args(
                inputs
                    .iter()
                    .flat_map(|input| ["--input".as_ref(), input.as_os_str()]),
            )
            .args(compress)
            .arg("--output")
            .arg(fixture.path("bundle"))
            .status();
        assert!(status.unwrap().success());
        let bundle = fs::read(fixture.path("bundle")).unwrap();
        assert_eq!(bundle.starts_with(b"CCOB"), compress.is_some());
        assert_eq!(
            CodeObject::parse(&bundle, &Target::gfx90a()).unwrap().elf(),
            code
        );
    }
}
