//! The suite on Oclgrind, an OpenCL 1.2 driver. It takes the loader's place, so it needs a process
//! of its own.

use std::process::ExitCode;

use ironwave_backend_opencl::OpenCl;
use ironwave_conformance::Suite;
use ironwave_core::Runtime;

/// Where Debian's package and a build from source put it.
const LIBRARIES: &str = "/usr/lib/oclgrind/liboclgrind-rt.so;liboclgrind-rt.so";

fn main() -> ExitCode {
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("OPENCL_DYLIB_PATH", LIBRARIES) };
    let open = || Runtime::new(OpenCl::new().with_platform("Oclgrind"));
    let mut trials = Suite::new("oclgrind", open)
        .with_driver("Oclgrind")
        .excluding(
            "images::blending_needs_no_addressing_mode",
            "Oclgrind blends to zero without one",
        )
        .excluding(
            "building::a_kernel_may_print",
            "Oclgrind gives printf no result",
        )
        .trials();
    // No installation of Oclgrind has a second device.
    trials.retain(|trial| !trial.name().starts_with("oclgrind::devices::"));
    ironwave_conformance::run(trials)
}
