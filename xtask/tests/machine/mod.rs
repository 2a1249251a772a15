//! A program that looks for a ROCm machine finds the simulated one.

use std::fs;

use crate::{Fixture, text};

const SIZE: [&str; 3] = ["--devices=3", "--memory=1.5GiB", "--compute-units=10"];

fn sized(fixture: &Fixture, script: &str) -> String {
    text(fixture.run(&[&SIZE[..], &["sh", "-ec", script]].concat()))
}

pub fn the_driver_shows_the_devices_asked_for(fixture: &Fixture) {
    let script = "test -e /dev/kfd; cat /sys/module/amdgpu/initstate
        cd /sys/devices/virtual/kfd/kfd/topology; echo nodes/*
        grep -h -e simd_count -e gfx_ -e size_in_bytes /sys/class/kfd/kfd/topology/nodes/3/properties \
            nodes/3/mem_banks/0/properties";
    assert_eq!(
        sized(fixture, script),
        "live\nnodes/0 nodes/1 nodes/2 nodes/3\nsimd_count 40\ngfx_target_version 90010\n\
         size_in_bytes 1610612736\n"
    );
    for tool in [
        "rocm_agent_enumerator",
        "offload-arch",
        "\"$ROCM_PATH/llvm/bin/amdgpu-arch\"",
        "rocminfo | awk '/^  Name:/ { print $2 }'",
    ] {
        assert_eq!(sized(fixture, tool), "gfx90a\n".repeat(3), "{tool}");
    }
    let elsewhere =
        "IRONWAVE_BACKEND=hip grep -s Simulated /sys/class/kfd/kfd/topology/nodes/1/name";
    assert_eq!(
        sized(fixture, &format!("{elsewhere} || echo hidden")),
        "hidden\n"
    );
}

pub fn the_smi_libraries_agree_with_hip(fixture: &Fixture) {
    fixture.build("cc", "smi.c", &["-o", "smi", "-ldl"]);
    assert_eq!(
        sized(fixture, "./smi"),
        "rocm 3 amd 3\nhip 0000:03:00.0 10 units 1536 MiB\nrocm bus 3, 3 of 1536 MiB\n\
         amd Simulated gfx90a, gfx90a, 10 units\nfirmware 177, 1 of block 7 at 177\n\
         errors 1 1 1 2 2 11 Sim\n"
    );
}

pub fn a_program_that_links_to_the_profilers_runs_without_one(fixture: &Fixture) {
    let versions = "ROCTRACER_4.1 { roctracer_open_pool; };";
    fs::write(fixture.path("versions.map"), versions).unwrap();
    let libraries = ["libroctracer64.so.4", "librocprofiler-sdk.so.1"];
    for name in libraries {
        let link = format!("-Wl,-soname={name},--version-script=versions.map");
        let flags = ["-DLIBRARY", "-shared", &link, "-o", name];
        fixture.build("cc", "profiled.c", &flags);
    }
    let flags = [
        "-Wl,--no-as-needed",
        libraries[0],
        libraries[1],
        "-o",
        "profiled",
    ];
    fixture.build("cc", "profiled.c", &flags);
    assert_eq!(
        sized(fixture, "./profiled 2>&1"),
        "-8 17 Ironwave's simulated devices have no profiler\n"
    );
}

pub fn the_tree_keeps_the_real_installation(fixture: &Fixture) {
    let files = [
        "include/real.h",
        "lib/librocblas.so",
        "lib/llvm/bin/ld.lld",
        "bin/hipcc",
    ];
    for file in files.map(|file| fixture.path("real rocm").join(file)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "real\n").unwrap();
    }
    let script = r#"./probe "$ROCM_PATH/lib/libamdhip64.so" "$TRITON_LIBHIP_PATH"; cd "$ROCM_PATH"
        test -f lib/libamdhip64.so -a -f lib/libamd_smi.so -a ! -e lib/libhipblas.so
        cat include/real.h lib/librocblas.so llvm/bin/ld.lld bin/hipcc"#;
    let mut command = fixture.ironwave();
    command.env("ROCM_PATH", fixture.path("real rocm"));
    // One run inside another starts from the same installation.
    command.arg("run").arg(fixture.ironwave().get_program());
    let output = text(command.args(["run", "sh", "-ec", script]).output().unwrap());
    assert_eq!(
        output,
        "HIP 7: Simulated gfx90a\n".repeat(2) + &"real\n".repeat(4)
    );
}

pub fn hipcc_builds_under_run(fixture: &Fixture) {
    let source = xtask::root().join("xtask/tests/programs/answer.hip");
    fs::copy(source, fixture.path("native.hip")).unwrap();
    let script =
        "\"$ROCM_PATH/llvm/bin/ld.lld\" --version && hipcc native.hip -o native && ./native";
    let mut command = fixture.ironwave();
    command
        .env_remove("ROCM_PATH")
        .args(["run", "sh", "-c", script]);
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(42), "{output:?}");
}

/// Python's wheels each bring the library under a name of their own, with its symbol versions.
pub fn one_library_serves_under_many_names(fixture: &Fixture) {
    fs::write(
        fixture.path("hip.map"),
        "hip_4.2 { hipRuntimeGetVersion; };",
    )
    .unwrap();
    let names = ["libamdhip64-aa.so.7", "libamdhip64-bb.so.7"];
    for name in names {
        let options = format!("-Wl,-soname,{name},--version-script,hip.map");
        let shared = ["-shared", "-fPIC", "-o"];
        fixture.build(
            "cc",
            "probe.c",
            &[&shared[..], &[name, "-DDECOY", &options]].concat(),
        );
        let user = format!("./user-{name}");
        fixture.build(
            "cc",
            "probe.c",
            &[&shared[..], &[&user, "-DLINKED", name]].concat(),
        );
    }
    let users = names.map(|name| format!("./user-{name}"));
    let output = text(fixture.run(&["./probe", &users[0], &users[1]]));
    assert_eq!(output, "HIP 7: Simulated gfx90a\n".repeat(2));
}

pub fn a_child_with_a_new_environment_is_reached(fixture: &Fixture) {
    let script =
        "echo $A; ./probe libamdhip64.so.6; cat /sys/class/kfd/kfd/topology/nodes/3/gpu_id";
    assert_eq!(
        sized(fixture, &format!("env -i A=kept /bin/sh -c '{script}'")),
        "kept\nHIP 6: Simulated gfx90a\n1003\n"
    );
    fixture.build("cc", "children.c", &["-o", "children"]);
    for how in ["execl", "execlp", "execle", "many", "system", "popen"] {
        let script = "echo $A $6; ./probe libamdhip64.so.6";
        let last = if how.ends_with(['m', 'n']) { "" } else { " 6" };
        assert_eq!(
            text(fixture.run(&["./children", how, script])),
            format!("kept{last}\nHIP 6: Simulated gfx90a\n")
        );
    }
}
