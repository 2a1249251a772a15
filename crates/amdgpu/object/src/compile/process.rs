//! Runs one of the toolchain's programs within limits on its time, its memory and its output.

use std::io::{self, Read};
use std::path::PathBuf;
#[cfg(not(target_os = "linux"))]
use std::process::Child;
use std::process::{Command, ExitStatus};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

#[cfg(target_os = "linux")]
use ironwave_process::child::Child;

use super::CompileError;
use super::environment::Environment;
use crate::limits::{COMPILER_MIB, COMPILER_SECONDS, MAX_LOG_BYTES};

const TIMEOUT: &str = "IRONWAVE_COMPILE_TIMEOUT";
const MEMORY: &str = "IRONWAVE_COMPILE_MIB";
/// How much of an endless log is shown.
const EXCERPT_BYTES: usize = 4 << 10;

/// What a program may take. Zero stands for no limit.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    seconds: u64,
    mib: u64,
}

impl Limits {
    pub fn new(env: &Environment) -> Self {
        Self {
            seconds: env.number(TIMEOUT, COMPILER_SECONDS),
            mib: env.number(MEMORY, COMPILER_MIB),
        }
    }

    /// Runs `command` to its end, and gives what it wrote to both of its streams.
    pub fn run(self, command: &mut Command) -> Result<(ExitStatus, Vec<u8>), CompileError> {
        let program = PathBuf::from(command.get_program());
        let failed = |error| CompileError::io("run", &program)(error);
        let stopped = |why: String| CompileError::Limit {
            reason: format!("{} {why}", program.display()),
        };
        let late = || {
            let seconds = self.seconds;
            stopped(format!(
                "did not end in {seconds} s; {TIMEOUT} sets that limit"
            ))
        };
        let patience = Some(Duration::from_secs(self.seconds)).filter(|it| !it.is_zero());
        let deadline = patience.and_then(|patience| Instant::now().checked_add(patience));

        let (mut child, output) = Running::start(command).map_err(failed)?;
        self.restrict(&child.0);
        let output = output.recv_timeout(patience.unwrap_or(Duration::MAX));
        let output = output.map_err(|_| late())?.map_err(failed)?;
        if output.len() as u64 > MAX_LOG_BYTES {
            let (mib, start) = (MAX_LOG_BYTES >> 20, &output[..EXCERPT_BYTES]);
            let (start, _) = super::diagnostics::separate(start);
            return Err(stopped(format!("printed more than {mib} MiB:\n{start}")));
        }
        let status = child
            .wait(deadline)
            .or_else(|error| lost_status(error, &output));
        let status = status.map_err(failed)?.ok_or_else(late)?;
        if !status.success() && self.mib != 0 && super::diagnostics::lacks_memory(&output) {
            let mib = self.mib;
            return Err(stopped(format!(
                "ran out of memory; {MEMORY} lets it have {mib} MiB"
            )));
        }
        Ok((status, output))
    }

    /// The limit on processor time also ends a compiler that outlives this process.
    #[cfg(target_os = "linux")]
    fn restrict(self, child: &Child) {
        use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

        let Some(id) = Pid::from_raw(child.id().cast_signed()) else {
            return;
        };
        for (resource, most) in [
            (Resource::Cpu, self.seconds.saturating_mul(2)),
            (Resource::Data, self.mib.saturating_mul(1 << 20)),
        ] {
            if most != 0 && getrlimit(resource).current.is_none_or(|now| most < now) {
                let (current, maximum) = (Some(most), Some(most));
                let limit = Rlimit { current, maximum };
                // It may have ended already.
                let _ = prlimit(Some(id), resource, limit);
            }
        }
    }

    #[cfg(not(target_os = "linux"))]
    fn restrict(self, _: &Child) {}
}

/// A program that ignores `SIGCHLD`, or reaps every child, takes the status. Then the output tells.
fn lost_status(error: io::Error, output: &[u8]) -> io::Result<Option<ExitStatus>> {
    #[cfg(target_os = "linux")]
    if error.raw_os_error() == Some(rustix::io::Errno::CHILD.raw_os_error()) {
        let has_failed = String::from_utf8_lossy(output).contains("error: ");
        let raw = i32::from(has_failed) << 8;
        return Ok(Some(std::os::unix::process::ExitStatusExt::from_raw(raw)));
    }
    #[cfg(not(target_os = "linux"))]
    let _ = output;
    Err(error)
}

#[cfg(target_os = "linux")]
fn spawn(command: &mut Command, output: io::PipeWriter) -> io::Result<Child> {
    Child::spawn(command, std::os::fd::AsFd::as_fd(&output))
}

#[cfg(not(target_os = "linux"))]
fn spawn(command: &mut Command, output: io::PipeWriter) -> io::Result<Child> {
    use std::process::Stdio;

    let spawned = command.stdout(output.try_clone()?).stderr(output).spawn();
    // The command would keep the pipe open.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    spawned
}

/// A child that is killed when it is dropped.
struct Running(Child);

impl Running {
    /// The output arrives when it has ended, or has passed [`MAX_LOG_BYTES`].
    fn start(command: &mut Command) -> io::Result<(Self, mpsc::Receiver<io::Result<Vec<u8>>>)> {
        let (reader, writer) = io::pipe()?;
        let child = Self(spawn(command, writer)?);
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            let mut output = Vec::new();
            let read = reader.take(MAX_LOG_BYTES + 1).read_to_end(&mut output);
            drop(sender.send(read.map(|_| output)));
        })?;
        Ok((child, receiver))
    }

    /// Its streams are closed by now, so it is nearly always about to end.
    fn wait(&mut self, deadline: Option<Instant>) -> io::Result<Option<ExitStatus>> {
        let mut pause = Duration::from_micros(50);
        loop {
            let status = self.0.try_wait()?;
            if status.is_some() || deadline.is_some_and(|end| Instant::now() > end) {
                return Ok(status);
            }
            thread::sleep(pause);
            pause = Duration::from_millis(10).min(pause * 3 / 2);
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) && self.0.kill().is_ok() {
            drop(self.0.wait());
        }
    }
}
