//! Adapts the OpenCL C modules of clang 21 and later to a separate link, and to older libraries.

use std::fs;
use std::path::Path;

use memchr::memmem;

use super::CompileError;
use super::build::Run;
use super::environment::Environment;
use super::toolchain::Toolchain;

const FIRST_CLANG: u32 = 21;
/// The function that holds a kernel's body, so that another kernel can call it.
const BODY: &str = "void @__clang_ocl_kern_imp_";
/// How earlier clangs mangle the generic address space. Later ones leave it out.
const GENERIC: &str = "U3AS0";

/// Rewrites the module in the file `path`, as text.
pub(super) fn module(
    env: &Environment,
    toolchain: &Toolchain,
    path: &Path,
    run: &mut Run<'_>,
) -> Result<(), CompileError> {
    if toolchain.hip.is_some() || toolchain.major < FIRST_CLANG {
        return Ok(());
    }
    let read = |path: &Path| fs::read(path).map_err(CompileError::io("read", path));
    let mut text = read(path)?;
    if text.starts_with(b"BC") {
        let (mut command, output) = (env.command(&toolchain.clang), run.path("code.ll"));
        command.args([
            "--target=amdgcn-amd-amdhsa",
            "-nogpulib",
            "-S",
            "-emit-llvm",
        ]);
        command.args(["-Xclang", "-disable-llvm-passes", "-o"]);
        run.step(command.arg(&output).arg(path))?;
        text = read(&output)?;
    }
    let library = read(&toolchain.libraries.join("opencl.bc"))?;
    let text = adapted(&String::from_utf8_lossy(&text), &library);
    fs::write(path, text).map_err(CompileError::io("write", path))
}

fn adapted(text: &str, library: &[u8]) -> String {
    let internal = |line: &str| match line.find(BODY).filter(|_| line.starts_with("define ")) {
        // Otherwise it is compiled a second time, with a warning if it has local memory.
        Some(at) => format!("define internal {}", &line[at..]),
        None => line.into(),
    };
    let mut adapted: String = text.split_inclusive('\n').map(internal).collect();
    let declarations = text.lines().filter(|line| line.starts_with("declare "));
    let names = declarations.filter_map(|line| line.split_once(" @")?.1.split('(').next());
    for name in names.filter(|name| !super::enqueue::defines(name.as_bytes())) {
        if let Some(old) = old_name(name).filter(|old| old != name)
            && memmem::find(library, old.as_bytes()).is_some()
        {
            adapted = adapted.replace(&format!("@{name}("), &format!("@{old}("));
        }
    }
    adapted
}

/// The name that earlier clangs give a built-in function.
fn old_name(name: &str) -> Option<String> {
    let mangled = name.strip_prefix("_Z")?;
    let digits = mangled.find(|c: char| !c.is_ascii_digit())?;
    let (function, parameters) =
        name.split_at_checked(2 + digits + mangled[..digits].parse::<usize>().ok()?)?;
    // No type of a built-in has a `P` in its name, so each starts a pointer.
    let mut parts = parameters.split('P');
    let mut old = [function, parts.next()?].concat();
    for part in parts {
        old.extend([
            "P",
            if part.starts_with("U3AS") {
                ""
            } else {
                GENERIC
            },
            part,
        ]);
    }
    Some(old)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pairs are what clang 22 and clang 19 make of the same calls.
    #[test]
    fn generic_pointers_get_their_address_space() {
        for (new, old) in [
            ("_Z6vload4mPKf", "_Z6vload4mPU3AS0Kf"),
            ("_Z5fractDv4_fPS_", "_Z5fractDv4_fPU3AS0S_"),
            ("_Z5fractfPU3AS1f", "_Z5fractfPU3AS1f"),
            (
                "_Z37atomic_compare_exchange_weak_explicitPVU7_AtomiciPii12memory_orderS4_",
                "_Z37atomic_compare_exchange_weak_explicitPU3AS0VU7_AtomiciPU3AS0ii12memory_orderS4_",
            ),
        ] {
            assert_eq!(old_name(new).unwrap(), old);
        }
    }
}
