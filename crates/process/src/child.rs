//! Starting a program with no signal blocked.
//!
//! The runtime's threads block all signals. `Command` would pass that on, so that Ctrl-C left the
//! program running; and with `pre_exec` it would fork, which takes time by the caller's memory.

use std::ffi::{CString, OsStr, c_char, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

/// A program that was started. Its methods are those of [`std::process::Child`].
#[derive(Debug)]
pub struct Child {
    id: libc::pid_t,
    status: Option<ExitStatus>,
}

fn c_string(text: &OsStr) -> io::Result<CString> {
    Ok(CString::new(text.as_bytes())?)
}

fn pointers(texts: &[CString]) -> Vec<*mut c_char> {
    let all = texts.iter().map(|it| it.as_ptr().cast_mut());
    all.chain([std::ptr::null_mut()]).collect()
}

fn checked(error: c_int) -> io::Result<()> {
    match error {
        0 => Ok(()),
        _ => Err(io::Error::from_raw_os_error(error)),
    }
}

#[expect(clippy::missing_errors_doc, reason = "they are the system's")]
impl Child {
    /// Starts the file that `command` names, with its arguments, its directory and only the
    /// variables that it sets. It has no input, and writes both of its streams to `output`.
    pub fn spawn(command: &Command, output: BorrowedFd<'_>) -> io::Result<Self> {
        let words = [command.get_program()]
            .into_iter()
            .chain(command.get_args());
        let words = words.map(c_string).collect::<io::Result<Vec<_>>>()?;
        let variables = command
            .get_envs()
            .filter_map(|(name, value)| Some(c_string(&[name, value?].join(OsStr::new("=")))));
        let variables = variables.collect::<io::Result<Vec<_>>>()?;
        let directory = command.get_current_dir().map(|it| c_string(it.as_os_str()));
        let directory = directory.transpose()?;

        let (mut actions, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let (actions, attributes) = (actions.as_mut_ptr(), attributes.as_mut_ptr());
        let (argv, envp, mut id) = (pointers(&words), pointers(&variables), 0);
        // SAFETY: each structure is initialised first and destroyed last, which on Linux cannot
        // fail. The strings outlive the calls, and zeros are an empty set of signals.
        unsafe {
            libc::posix_spawn_file_actions_init(actions);
            libc::posix_spawnattr_init(attributes);
            libc::posix_spawnattr_setsigmask(attributes, &std::mem::zeroed());
            libc::posix_spawnattr_setflags(attributes, libc::POSIX_SPAWN_SETSIGMASK as _);
            let (file, null) = (output.as_raw_fd(), c"/dev/null".as_ptr());
            let errors = [
                libc::posix_spawn_file_actions_adddup2(actions, file, 1),
                libc::posix_spawn_file_actions_adddup2(actions, file, 2),
                libc::posix_spawn_file_actions_addopen(actions, 0, null, libc::O_RDONLY, 0),
                directory.as_ref().map_or(0, |it| {
                    libc::posix_spawn_file_actions_addchdir_np(actions, it.as_ptr())
                }),
            ];
            let started = errors.into_iter().try_for_each(checked).and_then(|()| {
                let (path, argv, envp) = (argv[0], argv.as_ptr(), envp.as_ptr());
                checked(libc::posix_spawnp(
                    &mut id, path, actions, attributes, argv, envp,
                ))
            });
            libc::posix_spawnattr_destroy(attributes);
            libc::posix_spawn_file_actions_destroy(actions);
            started.map(|()| Self { id, status: None })
        }
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.id.cast_unsigned()
    }

    /// Its status, if it has ended.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.reap(libc::WNOHANG)
    }

    /// Waits for its end.
    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        loop {
            match self.reap(0) {
                Ok(Some(status)) => return Ok(status),
                Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
    }

    /// Ends it, unless it has ended.
    pub fn kill(&mut self) -> io::Result<()> {
        // SAFETY: until it is reaped, no other process has its id.
        match self.status.is_none() && unsafe { libc::kill(self.id, libc::SIGKILL) } != 0 {
            true => Err(io::Error::last_os_error()),
            false => Ok(()),
        }
    }

    fn reap(&mut self, options: c_int) -> io::Result<Option<ExitStatus>> {
        if self.status.is_none() {
            let mut status = 0;
            // SAFETY: it writes the status.
            match unsafe { libc::waitpid(self.id, &mut status, options) } {
                -1 => return Err(io::Error::last_os_error()),
                0 => {}
                _ => self.status = Some(ExitStatus::from_raw(status)),
            }
        }
        Ok(self.status)
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use super::*;

    #[test]
    fn a_child_gets_its_settings_and_no_blocked_signal() {
        // SAFETY: zeros are a set, and only this test's thread blocks the signal.
        unsafe {
            let mut interrupt = std::mem::zeroed();
            libc::sigaddset(&mut interrupt, libc::SIGINT);
            libc::pthread_sigmask(libc::SIG_BLOCK, &interrupt, std::ptr::null_mut());
        }
        let mut command = Command::new("grep");
        command.args(["-ahoE", "SigBlk.*|A=b c", "status", "environ", "-"]);
        command.env("A", "b c").current_dir("/proc/self");
        let (reader, writer) = io::pipe().unwrap();
        let mut child = Child::spawn(&command, writer.as_fd()).unwrap();
        assert!(child.wait().unwrap().success());
        let absent = Child::spawn(&Command::new("/absent"), writer.as_fd());
        assert_eq!(absent.unwrap_err().kind(), io::ErrorKind::NotFound);
        drop(writer);
        let output = io::read_to_string(reader).unwrap();
        assert_eq!(output, "SigBlk:\t0000000000000000\nA=b c\n");
    }
}
