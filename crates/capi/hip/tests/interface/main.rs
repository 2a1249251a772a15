//! The libraries as binaries: their symbols, layouts, constants and per-version meanings.

#[path = "../common/mod.rs"]
mod common;
mod headers;
mod profilers;
mod rocm7;

use std::collections::BTreeSet;
use std::ffi::{CString, c_void};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, ptr};

use common::{has_tool, library, needs, run};
use ironwave_capi_hip::{Abi, GROUPS};
use libtest_mimic::{Arguments, Failed, Trial};

const AMD_LIBRARY: &str = "/usr/lib/x86_64-linux-gnu/libamdhip64.so.5";

/// The names that a library defines, with its version nodes.
fn symbols(library: &Path) -> Result<BTreeSet<String>, Failed> {
    let defined = run(Command::new("nm")
        .args(["-D", "--defined-only", "-j"])
        .arg(library))?
    .0;
    let versions = run(Command::new("readelf").arg("-V").arg(library))?.0;
    let nodes = versions
        .split_whitespace()
        .filter(|word| word.starts_with("hip_") || word.starts_with("libamdhip"));
    let names = defined.lines().filter_map(|line| line.split('@').next());
    Ok(names.chain(nodes).map(String::from).collect())
}

fn all_of_amds_symbols_are_there(amds: &Path, version: u32) -> Result<(), Failed> {
    let (theirs, ours) = (symbols(amds)?, symbols(&library(version))?);
    assert!(theirs.contains("hip_4.2") && theirs.contains("hipMalloc"));
    assert_eq!(theirs.difference(&ours).collect::<Vec<_>>(), [""; 0]);
    Ok(())
}

/// A program that names a version node which the library lacks does not load.
fn the_newest_version_nodes_are_there() -> Result<(), Failed> {
    let ours = symbols(&library(7))?;
    for node in "7.0 7.1 7.2 7.14 7.15 7.16 7.17 7.18 profiler_ext".split(' ') {
        assert!(ours.contains(&format!("hip_{node}")), "{node}");
    }
    Ok(())
}

/// Calls a function of an open library whose arguments are all integers or pointers.
fn call<const N: usize>(library: *mut c_void, name: &str, args: [usize; N]) -> i32 {
    type Function = extern "C" fn(usize, usize, usize, usize, usize) -> i32;
    let name = CString::new(name).unwrap();
    let [a, b, c, d, e] = std::array::from_fn(|at| args.get(at).copied().unwrap_or(0));
    // SAFETY: the tests pass what each function takes, and surplus arguments are ignored.
    unsafe {
        let function = libc::dlsym(library, name.as_ptr());
        assert!(!function.is_null(), "{name:?}");
        std::mem::transmute::<*mut c_void, Function>(function)(a, b, c, d, e)
    }
}

fn at<T>(value: &mut T) -> usize {
    ptr::from_mut(value).expose_provenance()
}

fn has_its_own_meanings(version: u32) -> Result<(), Failed> {
    let path = CString::new(library(version).into_os_string().into_encoded_bytes())?;
    // SAFETY: the library's constructor only notes its version.
    let open = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_DEEPBIND) };
    assert!(!open.is_null());
    let ok = |name: &str, args| assert_eq!(call(open, name, args), 0, "{name}");
    let (mut number, mut pointer, mut attributes) = (0u32, 0usize, [0u32; 8]);

    ok("hipRuntimeGetVersion", [at(&mut number), 0, 0]);
    assert_eq!(number / 10_000_000, version);

    assert_eq!(call(open, "hipSetDevice", [99, 0, 0]), 101);
    ok("hipSetDevice", [0; 3]);
    ok("hipExtGetLastError", [0; 3]);
    assert_eq!(
        call(open, "hipGetLastError", [0; 3]),
        if version >= 7 { 101 } else { 0 }
    );
    ok("hipGetLastError", [0; 3]);

    ok("hipMalloc", [at(&mut pointer), 4, 0]);
    ok("hipPointerGetAttributes", [at(&mut attributes), pointer, 0]);
    assert_eq!(attributes[0], if version >= 6 { 2 } else { 1 });
    let pageable = call(
        open,
        "hipPointerGetAttributes",
        [at(&mut attributes), at(&mut number), 0],
    );
    assert_eq!(
        (pageable, attributes[0]),
        if version >= 6 { (0, 0) } else { (1, 1) }
    );

    let mut properties = [u32::MAX; 369];
    ok("hipGetDevicePropertiesR0600", [at(&mut properties), 0, 0]);
    let (warp_size, arch_name) = (properties[308 / 4], properties[1160 / 4].to_le_bytes());
    assert_eq!(
        (warp_size, &arch_name, properties[368]),
        (64, b"gfx9", u32::MAX)
    );

    rocm7::changes_apply_from_7(open, version >= 7);
    if version == 7 {
        profilers::a_tracer_sees_calls_and_commands(open);
    }

    let names = GROUPS
        .iter()
        .flat_map(|group| group.functions)
        .flat_map(|function| function.names);
    for name in names.map(|name| CString::new(*name).unwrap()) {
        // SAFETY: the library is open, and the name is terminated.
        let function = unsafe { libc::dlsym(open, name.as_ptr()) };
        assert!(!function.is_null(), "{name:?}");
    }
    Ok(())
}

fn table() -> String {
    let count = |is_implemented: bool| -> usize {
        let groups = GROUPS
            .iter()
            .filter(|group| group.is_implemented == is_implemented);
        groups
            .flat_map(|group| group.functions)
            .map(|function| function.names.len())
            .sum()
    };
    let mut text = format!(
        "# HIP functions\n\n\
         <!-- Generated: IRONWAVE_BLESS=1 cargo test -p ironwave-capi-hip --test interface -->\n\n\
         Each version of libamdhip64 exports all of these: {} that work, and {} that return\n\
         `hipErrorNotSupported` and say so once on standard error. [hip.md](hip.md) has the rules.\n",
        count(true),
        count(false),
    );
    for group in GROUPS {
        let state = if group.is_implemented {
            "implemented"
        } else {
            "not supported"
        };
        write!(
            text,
            "\n## {}\n\n| Function | State | Note |\n|---|---|---|\n",
            group.title
        )
        .unwrap();
        for function in group.functions {
            for name in function.names {
                writeln!(text, "| `{name}` | {state} | {} |", function.note.trim()).unwrap();
            }
        }
    }
    text
}

fn the_table_is_current() -> Result<(), Failed> {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../../docs/hip-functions.md"
    );
    if std::env::var_os("IRONWAVE_BLESS").is_some() {
        fs::write(path, table())?;
    }
    match fs::read_to_string(path)? == table() {
        true => Ok(()),
        false => Err("docs/hip-functions.md is stale: run this test with IRONWAVE_BLESS=1".into()),
    }
}

fn main() {
    let folder = |variable: &str| PathBuf::from(std::env::var_os(variable).unwrap_or_default());
    let mut trials = vec![Trial::test("the_table_is_current", the_table_is_current)];
    for (abi, version, what, include) in [
        (Abi::V5, 5, "libamdhip64-dev", "/usr/include".into()),
        (
            Abi::V6,
            6,
            "IRONWAVE_TEST_HIP6_INCLUDE",
            folder("IRONWAVE_TEST_HIP6_INCLUDE"),
        ),
        (
            Abi::V7,
            7,
            "IRONWAVE_TEST_HIP7_INCLUDE",
            folder("IRONWAVE_TEST_HIP7_INCLUDE"),
        ),
    ] {
        let is_there = include.join("hip/hip_runtime_api.h").exists() && has_tool("c++");
        let name = format!("rocm_{version}_headers_agree");
        trials.push(needs(
            what,
            is_there,
            Trial::test(name, move || headers::agree(abi, &include)),
        ));
    }
    for (version, what, amds) in [
        (5, "libamdhip64-dev", AMD_LIBRARY.into()),
        (
            6,
            "IRONWAVE_TEST_ROCM6",
            folder("IRONWAVE_TEST_ROCM6").join("lib/libamdhip64.so.6"),
        ),
    ] {
        let is_there = amds.exists() && has_tool("nm") && has_tool("readelf");
        let name = format!("all_of_rocm_{version}s_symbols_are_there");
        let check = move || all_of_amds_symbols_are_there(&amds, version);
        trials.push(needs(what, is_there, Trial::test(name, check)));
    }
    let nodes = Trial::test(
        "the_newest_version_nodes_are_there",
        the_newest_version_nodes_are_there,
    );
    trials.push(needs(
        "binutils",
        has_tool("nm") && has_tool("readelf"),
        nodes,
    ));
    trials.extend([5, 6, 7].map(|version| {
        Trial::test(format!("rocm_{version}_has_its_own_meanings"), move || {
            has_its_own_meanings(version)
        })
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
