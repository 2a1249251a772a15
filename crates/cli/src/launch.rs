//! Starting a program with Ironwave as its HIP runtime and OpenCL platform, for `run` and `check`.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::process::Command;

use anyhow::Context;
use ironwave::Options;
use ironwave::report::Schedule;

use crate::runtime::Runtime;

/// The variables that give a program Ironwave.
#[derive(Default)]
pub(crate) struct Environment {
    set: Vec<(String, OsString)>,
    removed: Vec<&'static str>,
}

impl Environment {
    #[cfg(target_os = "linux")]
    pub fn new(options: &Options, runtime: Runtime) -> anyhow::Result<Self> {
        use ironwave_redirect::{AUDIT, ICD, PRELOAD_ALIAS, RUNTIME, SANITIZER_OPTIONS};

        let (libraries, backend) = (crate::libraries::Libraries::find()?, options.backend()?);
        let keeps_rocm = runtime == Runtime::Rocm;
        anyhow::ensure!(
            !keeps_rocm || backend == ironwave::BackendKind::Sim,
            "--runtime rocm puts ROCm on the simulator, and the backend is `{backend}`"
        );
        let (mut all, mut removed) = (Vec::new(), Vec::new());
        let mut set = |name: &str, value: OsString| all.push((name.to_owned(), value));
        set("IRONWAVE_BACKEND", backend.name().into());
        match keeps_rocm {
            true => set(RUNTIME, "rocm".into()),
            false => removed.push(RUNTIME),
        }
        for (dimension, value) in options.size()? {
            set(dimension.variable(), value.to_string().into());
        }
        if let Some(target) = options.target() {
            set(ironwave_amdgpu::Target::VARIABLE, target.into());
        }
        let (auditor, preload) = (libraries.path(AUDIT), Path::new(PRELOAD_ALIAS));
        let auditors = [auditor.clone()]
            .into_iter()
            .chain(others("LD_AUDIT", &auditor));
        set("LD_AUDIT", env::join_paths(auditors)?);
        // A sanitizer or an allocator that the user preloads must stay first.
        let preloads = others("LD_PRELOAD", preload)
            .into_iter()
            .chain([preload.into()]);
        set("LD_PRELOAD", env::join_paths(preloads)?);
        for name in ["ASAN_OPTIONS", "LSAN_OPTIONS"] {
            let mut value = OsString::from(format!("{}:", SANITIZER_OPTIONS.to_string_lossy()));
            value.extend(env::var_os(name));
            set(name, value);
        }
        // ocl-icd reads the first and Khronos's loader the second. The OpenCL backend finds the real
        // driver by what they were.
        for (name, saved) in [
            ("OCL_ICD_VENDORS", "IRONWAVE_OCL_ICD_VENDORS"),
            ("OCL_ICD_FILENAMES", "IRONWAVE_OCL_ICD_FILENAMES"),
        ] {
            let before = env::var_os(saved).or_else(|| env::var_os(name));
            match before.unwrap_or_default() {
                before if !keeps_rocm => {
                    set(saved, before);
                    set(name, libraries.path(ICD).into());
                }
                before if before.is_empty() => removed.extend([name, saved]),
                before => {
                    set(name, before);
                    removed.push(saved);
                }
            }
        }
        // Triton refuses a loaded HIP that is not the one which its own search finds.
        if !keeps_rocm {
            set(
                "TRITON_LIBHIP_PATH",
                libraries.path("libamdhip64.so").into(),
            );
        }
        if backend == ironwave::BackendKind::Sim {
            options.sim_config()?;
            match crate::machine::variables(options, &libraries, runtime) {
                Ok(variables) => variables
                    .into_iter()
                    .for_each(|(name, value)| set(name, value)),
                Err(error) => crate::output::diagnostic(&format!(
                    "warning: the program gets no ROCm tree and no driver's files: {error:#}\n"
                )),
            }
        }
        Ok(Self { set: all, removed })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn new(_: &Options, _: Runtime) -> anyhow::Result<Self> {
        anyhow::bail!("this needs Linux with glibc")
    }

    /// A program and its arguments, under a schedule.
    pub fn command(&self, words: &[OsString], schedule: &Schedule) -> anyhow::Result<Command> {
        let (program, rest) = words.split_first().context("name a program")?;
        let mut command = Command::new(program);
        command.args(rest).envs(self.set.iter().cloned());
        self.removed
            .iter()
            .for_each(|name| _ = command.env_remove(name));
        command.env("IRONWAVE_SEED", schedule.seed.to_string());
        match *schedule == Schedule::new(schedule.seed) {
            true => command.env_remove("IRONWAVE_REPLAY"),
            false => command.env("IRONWAVE_REPLAY", schedule.to_string()),
        };
        Ok(command)
    }
}

/// The libraries that a variable lists, without the `hook` of an outer `ironwave run`.
#[cfg(target_os = "linux")]
fn others(variable: &str, hook: &Path) -> Vec<std::path::PathBuf> {
    let listed = env::var_os(variable).unwrap_or_default();
    let mut paths: Vec<_> = env::split_paths(&listed).collect();
    paths.retain(|path| !path.as_os_str().is_empty() && path.file_name() != hook.file_name());
    paths
}

/// The status that a shell would give for a program that did not start, and the reason.
pub(crate) fn explain(program: &OsStr, error: &io::Error) -> (u8, String) {
    let path = Path::new(program);
    let is_bare = !program.as_encoded_bytes().contains(&b'/');
    let (status, reason) = match error.kind() {
        io::ErrorKind::NotFound if is_bare && path.is_file() => (
            127,
            format!("it is not in PATH; did you mean `./{}`?", path.display()),
        ),
        io::ErrorKind::NotFound if is_bare => (127, "it is not in PATH".into()),
        io::ErrorKind::NotFound if path.is_file() => (126, "its interpreter is missing".into()),
        io::ErrorKind::NotFound => (127, "there is no such file".into()),
        _ => (126, error.to_string()),
    };
    (status, format!("cannot run `{}`: {reason}", path.display()))
}

/// Runs `command` to its end, and returns its status as a shell gives it and in words.
#[cfg(target_os = "linux")]
pub(crate) fn wait(command: &mut Command) -> io::Result<(u8, String)> {
    use std::os::unix::process::ExitStatusExt;

    use rustix::process::{Pid, Signal, kill_process};
    use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    // An interrupted program gets its page too. A terminal sends its own signals to both of us.
    let mut signals =
        signal_hook::iterator::Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    let mut child = command.spawn()?;
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        let passed_on = signals.wait().filter(|it| [SIGHUP, SIGTERM].contains(it));
        for signal in passed_on.filter_map(Signal::from_named_raw) {
            let _ = kill_process(Pid::from_child(&child), signal);
        }
    };
    Ok(match (status.signal(), status.code().unwrap_or_default()) {
        (Some(signal), _) => {
            let name = signal_hook::low_level::signal_name(signal).unwrap_or("a signal");
            (128 + signal as u8, format!("Died of {name}"))
        }
        (None, code) => (code as u8, format!("Exit status {code}")),
    })
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn wait(_: &mut Command) -> io::Result<(u8, String)> {
    Err(io::Error::other("`ironwave run` needs Linux with glibc"))
}
