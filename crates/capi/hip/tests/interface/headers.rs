//! Our layouts and constants, as assertions that a C++ compiler checks against AMD's headers.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use ironwave_api_hip as hip;
use ironwave_capi_hip::{Abi, constants, layouts};
use libtest_mimic::Failed;

use crate::common::run;

/// The ends of the names that came after ROCm 7.2.
const NEWEST: &str = "DmaBufSupported WithHipVMMSupported FabricSupported GPUDirectRDMASupported \
    FlushWritesOptions WritesOrdering ExpertSchedMode PrefetchRegions InvalidResourceType \
    InvalidResourceConfiguration StreamDetached InvalidClusterSize";

fn all_constants(abi: Abi) -> Vec<(String, u64)> {
    let own = constants(abi).into_iter();
    let mut all: Vec<(String, u64)> = own.map(|(name, it)| (name.into(), it.into())).collect();
    macro_rules! enums {
        ($($name:ident)*) => {
            $(all.extend(hip::$name::ALL.iter().map(|&(value, name)| (name.into(), value as u64)));)*
        };
    }
    enums!(DeviceAttribute DeviceP2PAttr ExecUpdateResult FuncCache Limit MemAccess MemPoolAttr);
    enums!(MemcpyKind MemoryAdvise SharedMemConfig StreamCaptureMode WaitValue);
    enums!(AddressMode ChannelFormatKind FilterMode ReadMode);
    enums!(GraphMemAttribute SrcAccessOrder SyncPolicy);
    let codes = hip::ErrorCode::ALL.iter();
    all.extend(codes.map(|&code| (code.name().to_string_lossy().into(), code as u64)));
    macro_rules! flags {
        ($($name:ident $prefix:literal)*) => {$(
            for (name, flag) in hip::$name::all().iter_names() {
                let words = name.split('_').map(|word| word[..1].to_owned() + &word[1..].to_lowercase());
                all.push((format!("{}{}", $prefix, words.collect::<String>()), flag.bits().into()));
            }
        )*};
    }
    flags!(StreamFlags "hipStream" EventFlags "hipEvent" HostMallocFlags "hipHostMalloc");
    flags!(ArrayFlags "hipArray" InstantiateFlags "hipGraphInstantiateFlag");
    all
}

pub fn agree(abi: Abi, include: &Path) -> Result<(), Failed> {
    let compiler = |file: &Path, mode: &[&str]| {
        let flags = ["-std=c++17", "-w", "-D__HIP_PLATFORM_AMD__", "-I"];
        run(Command::new("c++")
            .args(flags)
            .arg(include)
            .args(mode)
            .arg(file))
    };
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("hip-layouts-{abi:?}.cpp"));
    let mut checks = String::from("#include <hip/hip_runtime_api.h>\n#include <cstddef>\n");
    fs::write(&file, &checks)?;
    let declared = compiler(&file, &["-E", "-dD"])?.0;
    let words = declared.split(|it: char| !it.is_alphanumeric() && it != '_');
    let declared: BTreeSet<&str> = words.collect();
    // Older headers lack some names. A name that is misspelt fails with the newest.
    let is_known = |name: &str| match abi {
        Abi::V7 => !NEWEST.split_whitespace().any(|end| name.ends_with(end)),
        _ => declared.contains(name),
    };
    let mut check =
        |left: &str, right: u64| checks += &format!("static_assert({left} == {right});\n");
    let major = [Abi::V5, Abi::V6, Abi::V7]
        .into_iter()
        .zip(5..)
        .find(|it| it.0 == abi);
    check(
        "HIP_VERSION_MAJOR",
        major.ok_or("the version is unknown")?.1,
    );
    for layout in layouts(abi) {
        check(&format!("sizeof({})", layout.name), layout.size as u64);
        for &(field, offset) in layout.fields.iter().filter(|it| !it.0.starts_with('_')) {
            let field = field.trim_end_matches('_');
            if is_known(field) {
                check(
                    &format!("offsetof({}, {field})", layout.name),
                    offset as u64,
                );
            }
        }
    }
    for (name, value) in all_constants(abi).into_iter().filter(|it| is_known(&it.0)) {
        check(&name, value);
    }
    if abi >= Abi::V6 {
        checks += &crate::profilers::assertions(abi, include)?;
    }
    fs::write(&file, checks)?;
    compiler(&file, &["-fsyntax-only"]).map(drop)
}
