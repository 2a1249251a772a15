//! Tests that need a process of their own, since a process loads its OpenCL library once.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use ironwave_backend_opencl::OpenCl;
use ironwave_core::{Error, Null, Runtime, Source};
use tempfile::{TempDir, tempdir};

const ROLE: &str = "IRONWAVE_TEST_CHILD";

/// Plays the child, if this process is one.
pub fn serve() -> Option<ExitCode> {
    match std::env::var(ROLE).ok()?.as_str() {
        "open" => match Runtime::new(OpenCl::new()) {
            Err(Error::Unavailable { reason, .. }) => println!("{reason}"),
            other => panic!("{other:?}"),
        },
        "late address" => late_address(),
        role => fault(role == "fault, then block"),
    }
    Some(ExitCode::SUCCESS)
}

fn child(role: &str, variable: Option<(&str, &OsStr)>) -> String {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env_remove("OPENCL_DYLIB_PATH");
    if variable.is_some_and(|(name, _)| name == "OCL_ICD_VENDORS") {
        command.env_remove("OCL_ICD_FILENAMES");
    }
    let output = command.env(ROLE, role).envs(variable).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{}: {stderr}", output.status);
    String::from_utf8(output.stdout).unwrap()
}

fn shim(feature: &str) -> (TempDir, PathBuf) {
    let folder = tempdir().unwrap();
    let (source, library) = (folder.path().join("shim.c"), folder.path().join("shim.so"));
    std::fs::write(&source, include_str!("shim.c")).unwrap();
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-D", feature, "-o"])
        .args([&library, &source]);
    cc.args(["-Wl,--no-as-needed", "-l:libOpenCL.so.1", "-ldl"]);
    assert!(cc.status().unwrap().success());
    (folder, library)
}

pub fn a_broken_loader_says_what_to_install() {
    let folder = tempdir().unwrap();
    std::fs::write(folder.path().join("libOpenCL.so.1"), "not a library").unwrap();
    let reason = child("open", Some(("LD_LIBRARY_PATH", folder.path().as_ref())));
    assert!(
        reason.contains("cannot load") && reason.contains("ocl-icd-libopencl1"),
        "{reason}"
    );
}

pub fn a_library_that_is_no_loader_says_what_to_install() {
    let reason = child("open", Some(("OPENCL_DYLIB_PATH", "libc.so.6".as_ref())));
    assert!(reason.contains("ocl-icd-libopencl1"), "{reason}");
}

pub fn no_driver_says_what_to_install() {
    let folder = tempdir().unwrap();
    let reason = child("open", Some(("OCL_ICD_VENDORS", folder.path().as_ref())));
    assert!(reason.contains("pocl-opencl-icd"), "{reason}");
}

pub fn our_own_platform_is_never_entered() {
    let (_folder, shim) = shim("OWN_PLATFORM");
    let reason = child("open", Some(("OPENCL_DYLIB_PATH", shim.as_ref())));
    assert!(reason.starts_with("no OpenCL driver"), "{reason}");
}

pub fn a_command_that_ends_abnormally_fails_what_is_pending() {
    let (_folder, shim) = shim("FAULT");
    for role in ["fault, then block", "fault, then poll"] {
        let message = child(role, Some(("OPENCL_DYLIB_PATH", shim.as_ref())));
        assert!(message.contains("CL_OUT_OF_RESOURCES"), "{message}");
    }
}

pub fn a_real_fault_fails_what_is_pending() {
    for role in ["fault, then block", "fault, then poll"] {
        let message = child(role, None);
        assert!(message.contains("out of bounds"), "{message}");
    }
}

pub fn a_buffer_that_moves_to_svm_keeps_its_contents() {
    let (_folder, shim) = shim("NVIDIA");
    let platform = child("late address", Some(("OPENCL_DYLIB_PATH", shim.as_ref())));
    assert_eq!(platform, "NVIDIA CUDA\n");
}

/// Asks for a buffer's address while another thread launches on it.
fn late_address() {
    let queue = Runtime::new(OpenCl::new()).unwrap().queue().unwrap();
    let program = queue
        .context()
        .build_blocking(&Source::opencl(crate::ADD_ONE));
    let kernel = program.unwrap().kernel("add_one").unwrap();
    let buffer = queue.upload(&[5_i32; 64]).unwrap();
    // SAFETY: the grid is the buffer's length.
    let launch = |_| drop(unsafe { queue.launch(&kernel, 64, &buffer) }.unwrap());
    (0..100).for_each(launch);
    let address = std::thread::scope(|scope| {
        scope.spawn(|| (0..2000).for_each(launch));
        buffer.device_address().unwrap()
    });
    assert_eq!(queue.download(&buffer).unwrap().wait().unwrap(), [2105; 64]);
    assert_eq!(buffer.device_address(), Some(address));
    println!("{}", queue.device().info().platform);
}

/// Runs a kernel that stores through a null pointer, with work behind it on two queues.
fn fault(block: bool) {
    let is_lost = |error: &Error| matches!(error, Error::DeviceLost(_));
    let runtime = Runtime::new(OpenCl::new()).unwrap();
    let (queue, other) = (runtime.queue().unwrap(), runtime.queue().unwrap());
    let program = queue
        .context()
        .build_blocking(&Source::opencl(crate::ADD_ONE));
    let kernel = program.unwrap().kernel("add_one").unwrap();
    let buffer = queue.zeros::<i32>(4).unwrap();
    queue.finish_blocking().unwrap();

    let gate = runtime.user_event();
    queue.wait_for(&gate.event()).unwrap();
    // SAFETY: a GPU stops the kernel, and the shim never starts it.
    let launched = unsafe { queue.launch(&kernel, 1, (Null,)) }.unwrap();
    let write = queue.write(&buffer, vec![1; 4]).unwrap();
    let download = other.download(&buffer).unwrap();
    gate.complete();
    let error = match block {
        true => launched.wait(),
        false => launched.wait_timeout(Duration::from_secs(10)),
    };
    let error = error.unwrap_err();
    assert!(is_lost(&error), "{error}");
    let failed = write.wait().unwrap_err();
    assert_eq!((&failed.error, failed.value), (&error, Some(vec![1; 4])));
    assert_eq!(download.wait().unwrap_err().error, error);
    assert_eq!(queue.finish_blocking().unwrap_err(), error);
    assert_eq!(queue.buffer::<i32>(1).unwrap_err(), error);
    println!("{error}");
}
