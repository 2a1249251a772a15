//! AMD's own libraries, which need no GPU to say that there is none, or to compile.

use std::path::{Path, PathBuf};

use ironwave_backend_hip::HipBackend;
use ironwave_backend_sim::Simulator;
use ironwave_core::{Error, Runtime, Source};
use libtest_mimic::{Failed, Trial};

use crate::{add, alone, needs, our_library};

fn finds_no_device(library: &Path, major: u32) -> Result<(), Failed> {
    let error = Runtime::new(HipBackend::from_library(library)).unwrap_err();
    assert!(matches!(error, Error::Unavailable { .. }), "{error}");
    for part in [&*format!("ROCm {major}."), "finds no device", "/dev/kfd"] {
        assert!(error.to_string().contains(part), "{error}");
    }
    Ok(())
}

fn compiles_for_the_simulator(library: &Path, _: u32) -> Result<(), Failed> {
    let text = "#include <hip/hip_runtime.h>
        #include \"twice.h\"
        extern \"C\" __global__ void add(unsigned *data, unsigned addend) {
            data[threadIdx.x] += TWICE * addend + threadIdx.x * STEP;
        }";
    let (backend, source) = (HipBackend::from_library(library), Source::hip(text));
    let source = source.with_header("twice.h", "#define TWICE 2");
    let error = backend.compile(&source, "gfx90a").unwrap_err();
    assert!(
        matches!(&error, Error::Build { log } if log.contains("STEP")),
        "{error}"
    );

    let binary = backend.compile(&source.with_define("STEP", 100), "gfx90a")?;
    let queue = Runtime::new(Simulator::default())?.queue()?;
    let program = queue
        .context()
        .build_blocking(&Source::binary(binary.bytes))?;
    let data = queue.upload(&[1_u32, 2, 3])?;
    add(&queue, &program.kernel("add")?, &data, 5)?;
    assert_eq!(queue.download(&data)?.wait()?, [11, 112, 213]);
    Ok(())
}

/// Our library has AMD's name, and is loaded first, as it is in a program that links it.
fn is_found_behind_ours(library: &Path, _: u32) -> Result<(), Failed> {
    use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
    // SAFETY: the library's constructor only notes its version.
    let _ours = unsafe { Library::open(Some(our_library()), RTLD_NOW | RTLD_GLOBAL) }?;
    let error = Runtime::new(HipBackend::new()).unwrap_err().to_string();
    let expected = format!("({}) finds no device", library.display());
    assert!(error.contains(&expected), "{error}");
    Ok(())
}

pub fn trials() -> Vec<Trial> {
    type Test = fn(&Path, u32) -> Result<(), Failed>;
    const TESTS: [(&str, Test); 3] = [
        ("finds_no_device", finds_no_device),
        ("compiles_for_the_simulator", compiles_for_the_simulator),
        ("is_found_behind_ours", is_found_behind_ours),
    ];
    if crate::on_gpu() {
        return Vec::new();
    }
    let debian = PathBuf::from("/usr/lib/x86_64-linux-gnu");
    let six = std::env::var_os("IRONWAVE_TEST_ROCM6").unwrap_or("/opt/rocm".into());
    let mut trials = Vec::new();
    for (major, folder, what) in [
        (5, debian, "Debian's libamdhip64-5"),
        (
            6,
            Path::new(&six).join("lib"),
            "ROCm 6 in IRONWAVE_TEST_ROCM6",
        ),
    ] {
        for (name, test) in TESTS {
            let library = folder.join(format!("libamdhip64.so.{major}"));
            let variables = vec![
                ("ROCM_PATH", "".into()),
                ("LD_LIBRARY_PATH", folder.clone()),
                ("ROCR_VISIBLE_DEVICES", "-1".into()),
                ("CUDA_VISIBLE_DEVICES", "-1".into()),
            ];
            let (name, is_there) = (format!("rocm_{major}::{name}"), library.is_file());
            let trial = alone(&name, variables, move || test(&library, major));
            trials.push(needs(what, is_there, trial));
        }
    }
    trials
}
