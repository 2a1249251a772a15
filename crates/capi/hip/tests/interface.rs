//! The libraries as binaries: their symbols, layouts, constants and per-version meanings.

mod common;

use std::collections::BTreeSet;
use std::ffi::{CString, c_void};
use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::{fs, ptr};

use common::{has_tool, library, needs, run};
use ironwave_api_hip as hip;
use ironwave_capi_hip::{Abi, GROUPS, layouts};
use libtest_mimic::{Arguments, Failed, Trial};

const HEADER: &str = "/usr/include/hip/hip_runtime_api.h";
const AMD_LIBRARY: &str = "/usr/lib/x86_64-linux-gnu/libamdhip64.so.5";

fn headers_agree() -> Result<(), Failed> {
    let mut checks = String::from("#include <hip/hip_runtime_api.h>\n#include <cstddef>\n");
    let mut check =
        |left: String, right: usize| writeln!(checks, "static_assert({left} == {right});").unwrap();
    for layout in layouts(Abi::V5) {
        check(format!("sizeof({})", layout.name), layout.size);
        for (field, offset) in layout.fields {
            check(
                format!("offsetof({}, {})", layout.name, field.trim_matches('_')),
                *offset,
            );
        }
    }
    let mut constants: Vec<(String, usize)> = Vec::new();
    macro_rules! enums {
        ($($name:ident)*) => {
            $(constants.extend(hip::$name::ALL.iter().map(|&(value, name)| (name.into(), value as usize)));)*
        };
    }
    enums!(DeviceAttribute DeviceP2PAttr ExecUpdateResult FuncCache Limit MemAccess MemPoolAttr);
    enums!(MemcpyKind MemoryAdvise SharedMemConfig StreamCaptureMode WaitValue);
    enums!(AddressMode ChannelFormatKind FilterMode ReadMode);
    let codes = hip::ErrorCode::ALL.iter();
    constants.extend(codes.map(|&code| (code.name().to_string_lossy().into(), code as usize)));
    macro_rules! flags {
        ($($name:ident $prefix:literal)*) => {$(
            for (name, flag) in hip::$name::all().iter_names() {
                let words = name.split('_').map(|word| word[..1].to_owned() + &word[1..].to_lowercase());
                constants.push((format!("{}{}", $prefix, words.collect::<String>()), flag.bits() as usize));
            }
        )*};
    }
    flags!(StreamFlags "hipStream" EventFlags "hipEvent" HostMallocFlags "hipHostMalloc");
    flags!(ArrayFlags "hipArray");
    let newer = "VirtualMemoryManagementSupported HostRegisterSupported MemoryPoolSupportedHandleTypes \
                 HostNumaId WallClockRate NumberOfXccs MaxAvailableVgprsPerThread PciChipId \
                 LimitStackSize DisableSystemFence MallocUncached";
    for (name, value) in constants {
        if !newer.split(' ').any(|newer| name.ends_with(newer)) {
            check(name, value);
        }
    }
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hip-layouts.cpp");
    fs::write(&file, checks)?;
    let flags = [
        "-std=c++17",
        "-fsyntax-only",
        "-w",
        "-D__HIP_PLATFORM_AMD__",
    ];
    run(Command::new("c++").args(flags).arg(file)).map(drop)
}

/// The names that a library defines, with its version nodes.
fn symbols(library: &Path) -> Result<BTreeSet<String>, Failed> {
    let defined = run(Command::new("nm")
        .args(["-D", "--defined-only", "-j"])
        .arg(library))?
    .0;
    let versions = run(Command::new("readelf").arg("-V").arg(library))?.0;
    let nodes = versions
        .split_whitespace()
        .filter(|word| word.starts_with("hip_") || word.starts_with("libamd"));
    let names = defined.lines().filter_map(|line| line.split('@').next());
    Ok(names.chain(nodes).map(String::from).collect())
}

fn all_of_amds_symbols_are_there() -> Result<(), Failed> {
    let (theirs, ours) = (symbols(Path::new(AMD_LIBRARY))?, symbols(&library(5))?);
    assert!(theirs.contains("hip_4.2") && theirs.contains("hipMalloc"));
    assert_eq!(theirs.difference(&ours).collect::<Vec<_>>(), [""; 0]);
    Ok(())
}

/// Calls a function of an open library whose arguments are all integers or pointers.
fn call(library: *mut c_void, name: &str, [a, b, c]: [usize; 3]) -> i32 {
    let name = CString::new(name).unwrap();
    // SAFETY: the tests pass what each function takes, and surplus arguments are ignored.
    unsafe {
        let function = libc::dlsym(library, name.as_ptr());
        assert!(!function.is_null(), "{name:?}");
        std::mem::transmute::<*mut c_void, extern "C" fn(usize, usize, usize) -> i32>(function)(
            a, b, c,
        )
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
    let has_headers = Path::new(HEADER).exists() && has_tool("c++");
    let has_library = Path::new(AMD_LIBRARY).exists() && has_tool("nm") && has_tool("readelf");
    let symbols = Trial::test(
        "all_of_amds_symbols_are_there",
        all_of_amds_symbols_are_there,
    );
    let mut trials = vec![
        needs(
            "libamdhip64-dev",
            has_headers,
            Trial::test("headers_agree", headers_agree),
        ),
        needs("libamdhip64-dev", has_library, symbols),
        Trial::test("the_table_is_current", the_table_is_current),
    ];
    trials.extend([5, 6, 7].map(|version| {
        Trial::test(format!("rocm_{version}_has_its_own_meanings"), move || {
            has_its_own_meanings(version)
        })
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
