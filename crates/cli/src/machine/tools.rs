//! The programs that builds and frameworks run to learn which GPUs a machine has.

use std::path::PathBuf;

use super::Gpu;
use crate::store::{Entry, Layout};

/// `real_rocminfo` is AMD's, which asks the HSA runtime, if the program is to have that one.
pub(super) fn add(layout: &mut Layout, gpus: &[Gpu], real_rocminfo: Option<PathBuf>) {
    let print = |line: fn(&Gpu) -> &String| {
        let words: Vec<_> = gpus.iter().map(|gpu| line(gpu).as_str()).collect();
        format!("printf '%s\\n' {}", words.join(" "))
    };
    let (targets, names) = (
        print(|it| &it.target),
        print(|it| &it.properties.gcn_arch_name),
    );
    let enumerator = format!("if [ \"$1\" = -name ]; then {names}; else {targets}; fi");
    let agents: String = gpus.iter().zip(1..).map(agent).collect();
    let rocminfo = format!("printf '%s' 'The devices that Ironwave simulates\n{agents}'");
    // Before ROCm 6, AMD's `rocminfo` looks for the driver in this list.
    let modules =
        "echo Module Size Used by; cut -d' ' -f1-4 /proc/modules 2>/dev/null; echo amdgpu 0 0";
    layout.insert(
        "tools/lsmod".into(),
        Entry::text(format!("#!/bin/sh\n{modules}\n")),
    );
    for (name, script) in [
        ("amdgpu-arch", &targets),
        ("offload-arch", &targets),
        ("rocm_agent_enumerator", &enumerator),
        ("rocminfo", &rocminfo),
    ] {
        for directory in ["tools", "rocm/bin"] {
            let script = Entry::text(format!("#!/bin/sh\n{script}\n"));
            let real = real_rocminfo.clone().filter(|_| name == "rocminfo");
            layout.insert(
                format!("{directory}/{name}").into(),
                real.map_or(script, Entry::Link),
            );
        }
    }
}

/// Scripts look for these keys, which are those of AMD's `rocminfo`.
fn agent((gpu, node): (&Gpu, u32)) -> String {
    let facts = &gpu.properties;
    let lines = [
        ("Name", gpu.target.clone()),
        ("Uuid", format!("GPU-{}", gpu.uuid())),
        ("Marketing Name", facts.name.clone()),
        ("Vendor Name", "AMD".into()),
        ("Node", node.to_string()),
        ("Device Type", "GPU".into()),
        ("Max Clock Freq. (MHz)", gpu.clock_mhz.to_string()),
        ("BDFID", (gpu.bus << 8).to_string()),
        ("Compute Unit", gpu.compute_units().to_string()),
        ("Wavefront Size", facts.warp_size.to_string()),
        (
            "Workgroup Max Size",
            facts.max_threads_per_block.to_string(),
        ),
    ];
    let lines = lines.map(|(key, value)| format!("  {:25}{value}\n", format!("{key}:")));
    let isa = format!(
        "      {:25}amdgcn-amd-amdhsa--{}",
        "Name:", facts.gcn_arch_name
    );
    let (number, lines) = (node + 1, lines.concat());
    format!("*******\nAgent {number}\n*******\n{lines}  ISA Info:\n    ISA 1\n{isa}\n")
}
