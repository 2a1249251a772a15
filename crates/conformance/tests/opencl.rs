//! The suite on the preferred OpenCL platform, with and without shared virtual memory.

use std::process::ExitCode;

use ironwave_backend_opencl::OpenCl;
use ironwave_conformance::Suite;
use ironwave_core::Runtime;

fn main() -> ExitCode {
    if std::env::var_os("POCL_DEVICES").is_none() {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var("POCL_DEVICES", "pthread pthread") };
    }
    let trials = [("opencl", true), ("opencl_no_svm", false)].map(|(name, svm)| {
        let suite = Suite::new(name, move || Runtime::new(OpenCl::new().with_svm(svm)));
        suite.with_driver("an OpenCL driver").trials()
    });
    ironwave_conformance::run(trials.into_iter().flatten().collect())
}
