//! The suite on the preferred OpenCL platform, with and without shared virtual memory.

use std::process::ExitCode;

use ironwave_backend_opencl::OpenCl;
use ironwave_conformance::Suite;
use ironwave_core::Runtime;

/// The cases that PoCL 3.1 fails by itself.
const POCL_DEFECTS: &[(&str, &str)] = &[
    (
        "images::the_other_formats_are_converted",
        "PoCL gets single halves wrong, and the alpha of single integers",
    ),
    (
        "images::a_layer_is_never_normalised",
        "PoCL scales the layer of an array",
    ),
];

/// Those that AMD's driver cannot run on Ironwave's HSA runtime.
const BENEATH_ROCM: &[(&str, &str)] = &[(
    "device_queues::a_parent_completes_after_its_children_or_queues_are_refused",
    "the simulated GPU takes no packets that a kernel writes",
)];

fn main() -> ExitCode {
    if std::env::var_os("POCL_DEVICES").is_none() {
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var("POCL_DEVICES", "pthread pthread") };
    }
    let queue = Runtime::new(OpenCl::new()).and_then(|runtime| runtime.queue());
    let is_pocl =
        queue.is_ok_and(|it| it.device().info().platform == "Portable Computing Language");
    let is_beneath_rocm = !is_pocl && std::env::var_os("IRONWAVE_RUNTIME").is_some();
    let trials = [("opencl", true), ("opencl_no_svm", false)].map(|(name, svm)| {
        let suite = Suite::new(name, move || Runtime::new(OpenCl::new().with_svm(svm)));
        let defects = POCL_DEFECTS.iter().filter(|_| is_pocl);
        let defects = defects.chain(BENEATH_ROCM.iter().filter(|_| is_beneath_rocm));
        let suite = defects.fold(suite, |suite, &(case, why)| suite.excluding(case, why));
        suite.with_driver("an OpenCL driver").trials()
    });
    ironwave_conformance::run(trials.into_iter().flatten().collect())
}
