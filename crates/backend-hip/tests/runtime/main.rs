//! What only the HIP backend does. The tests that need a device run on Ironwave's own libamdhip64
//! over the simulator, or with `IRONWAVE_TEST_GPU` set, on this machine's GPU.

mod costs;
mod faults;
mod headers;
mod rocm;
mod sharing;

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use ironwave_backend_hip::HipBackend;
use ironwave_core::{Buffer, Context, Event, Features, Kernel, Queue, Result, Runtime, Source};
use libtest_mimic::{Arguments, Failed, Trial};

const IS_CHILD: &str = "IRONWAVE_TEST_CHILD";

type Test = fn() -> Result<(), Failed>;

fn on_gpu() -> bool {
    std::env::var_os("IRONWAVE_TEST_GPU").is_some()
}

/// Cargo builds it beside the tests, because it is a dev-dependency.
fn our_library() -> PathBuf {
    let program = std::env::current_exe().unwrap();
    program.with_file_name("libironwave_hip6.so")
}

fn open() -> Result<Context> {
    Runtime::new(match on_gpu() {
        true => HipBackend::new(),
        false => HipBackend::from_library(our_library()),
    })?
    .context()
}

/// The kernels of `kernels/tests.hip`, with no compiler where that is possible.
fn kernel(context: &Context, name: &str) -> Result<Kernel> {
    let info = context.devices()[0].info();
    let is_gfx90a = info.features.contains(Features::CODE_OBJECTS)
        && info
            .target
            .as_ref()
            .is_some_and(|it| it.starts_with("gfx90a"));
    let source = match is_gfx90a {
        true => Source::binary(include_bytes!("../../kernels/tests.hsaco")),
        false => Source::hip(include_str!("../../kernels/tests.hip")),
    };
    context.build_blocking(&source)?.kernel(name)
}

fn add(queue: &Queue, kernel: &Kernel, data: &Buffer<u32>, addend: u32) -> Result<Event> {
    let grid = ironwave_core::Grid::groups(1, data.len());
    // SAFETY: the grid is the buffer's length.
    unsafe { queue.launch(kernel, grid, (data, addend)) }
}

/// A test that runs in a process of its own, with these variables.
fn alone(
    name: &str,
    variables: Vec<(&'static str, PathBuf)>,
    test: impl FnOnce() -> Result<(), Failed> + Send + 'static,
) -> Trial {
    let theirs = name.to_owned();
    Trial::test(name, move || {
        if std::env::var_os(IS_CHILD).is_some() {
            return test();
        }
        let mut child = Command::new(std::env::current_exe()?);
        child.args(["--exact", &theirs]).env(IS_CHILD, "1");
        let output = child.envs(variables).output()?;
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        match output.status.success() && stdout.contains("1 passed") {
            true => Ok(()),
            false => Err(format!("{}\n{stdout}{stderr}", output.status).into()),
        }
    })
}

/// Shows `trial` as skipped unless `what` is there.
fn needs(what: &str, is_there: bool, trial: Trial) -> Trial {
    match is_there {
        true => trial,
        false => (trial.with_kind(format!("needs {what}"))).with_ignored_flag(true),
    }
}

fn main() -> ExitCode {
    let mut trials = vec![headers::trial()];
    trials.extend(rocm::trials());
    let shared = sharing::TESTS.iter();
    trials.extend(shared.map(|&(name, test)| Trial::test(name, test)));
    let apart = costs::TESTS
        .iter()
        .chain(faults::TESTS)
        .chain(sharing::ALONE);
    trials.extend(apart.map(|&(name, test)| alone(name, Vec::new(), test)));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

/// Lists a module's tests.
macro_rules! tests {
    ($module:literal: $($name:ident),* $(,)?) => {
        pub const TESTS: &[(&str, crate::Test)] =
            &[$((concat!($module, "::", stringify!($name)), $name)),*];
    };
}

use tests;
