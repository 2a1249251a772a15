//! The table against AMD's headers: the C++ compiler checks every signature, size and constant.

#[allow(dead_code, reason = "only its lists are read")]
#[path = "../../src/sys/table.rs"]
mod table;

use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::{Failed, Trial};

/// The functions that some version lacks, and the first version that has each.
const NEWER: [(&str, u32); 2] = [
    ("hipGetDevicePropertiesR0600", 600),
    ("hipModuleLaunchCooperativeKernel", 505),
];

const PRELUDE: &str = "
#include <cstddef>
#include <cstdint>
#include <hip/hip_runtime_api.h>
// ROCm 5's hip_ext.h uses this, and declares it only for clang.
template <size_t, class... Any> void pArgs(Any...);
#include <hip/hip_ext.h>
#include <hip/hiprtc.h>
typedef unsigned int uint;
typedef unsigned long long ulonglong;
typedef char c_char;
typedef void c_void;
#define VERSION (HIP_VERSION_MAJOR * 100 + HIP_VERSION_MINOR)
";

fn in_c(rust: &str) -> String {
    let rust = rust.trim();
    match rust.strip_prefix('*').map(str::trim) {
        Some(rest) if let Some(pointee) = rest.strip_prefix("mut") => in_c(pointee) + "*",
        Some(rest) => in_c(rest.trim_start_matches("const")) + " const*",
        None => rust.into(),
    }
}

fn checks() -> String {
    let mut lines = Vec::new();
    for (name, size) in table::TYPES {
        lines.push(format!("static_assert(sizeof({name}) == {size});"));
    }
    for (name, value) in table::CONSTANTS {
        // The launch parameters are pointers, which no constant expression can compare.
        lines.push(format!(
            "if ((uint64_t){name} != {value}) return printf(\"{name}\");"
        ));
    }
    let signatures = [table::Table::SIGNATURES, table::RtcTable::SIGNATURES].concat();
    for (name, output, params) in signatures.iter().filter(|it| it.0.starts_with("hip")) {
        let since = NEWER.iter().find(|it| it.0 == *name).map_or(0, |it| it.1);
        let params: Vec<String> = params.iter().map(|it| in_c(it)).collect();
        let (output, mut params) = (in_c(output), params.join(", "));
        lines.push(format!("#if VERSION >= {since}"));
        if params.contains("c_char const**") && *name != "hiprtcGetLoweredName" {
            // ROCm 7 made these lists const, which changes nothing for a caller.
            lines.push(format!(
                "#if VERSION < 700\nsizeof(({output} (*)({params})){{&{name}}});\n#else"
            ));
            params = params.replace("const**", "const* const*");
        } else {
            lines.push("#if 1".into());
        }
        lines.push(format!(
            "sizeof(({output} (*)({params})){{&{name}}});\n#endif\n#endif"
        ));
    }
    for (test, (size, offset)) in [("<", table::PROPERTIES_5), (">=", table::PROPERTIES_6)] {
        lines.push(format!(
            "static_assert(!(VERSION {test} 600) || (sizeof(hipDeviceProp_t) == {size} \
             && offsetof(hipDeviceProp_t, gcnArchName) == {offset}));"
        ));
    }
    format!(
        "#include <cstdio>\n{PRELUDE}int main() {{\n{}\n}}\n",
        lines.join("\n")
    )
}

fn agree(include: &Path) -> Result<(), Failed> {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hip-table");
    let source = program.with_extension("cpp");
    std::fs::write(&source, checks())?;
    let mut compile = Command::new("c++");
    compile.args(["-std=c++17", "-w", "-D__HIP_PLATFORM_AMD__", "-I"]);
    compile.arg(include).arg(source).arg("-o").arg(&program);
    for command in [&mut compile, &mut Command::new(&program)] {
        let output = command.output()?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into());
        }
    }
    Ok(())
}

pub fn trial() -> Trial {
    let roots = std::env::var_os("ROCM_PATH").map(PathBuf::from).into_iter();
    let mut folders =
        (roots.chain(["/opt/rocm", "/usr"].map(PathBuf::from))).map(|it| it.join("include"));
    let include = folders.find(|it| it.join("hip/hip_runtime_api.h").is_file());
    let is_there = include.is_some() && Command::new("c++").arg("--version").output().is_ok();
    let test = move || agree(&include.unwrap_or_default());
    let trial = Trial::test("headers::the_table_agrees_with_them", test);
    crate::needs("HIP's headers and a C++ compiler", is_there, trial)
}
