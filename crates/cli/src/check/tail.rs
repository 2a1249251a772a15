//! The end of a schedule's output. It is kept in memory, so that a full disk fails no write.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

/// How much of the end of a run's output is kept. The end says why it failed, and a run can print
/// without bound.
const KEPT: usize = 64 << 10;
/// A process that cannot be ended may hold the pipe open for ever.
const LAST_BYTES: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
struct Buffer(Arc<Mutex<(usize, VecDeque<u8>)>>);

impl Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (skipped, kept) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.extend(bytes);
        *skipped += kept.drain(..kept.len().saturating_sub(KEPT)).len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) struct Tail {
    buffer: Buffer,
    has_ended: mpsc::Receiver<io::Result<u64>>,
}

impl Tail {
    /// Takes the standard output and error of `command`.
    pub fn capture(command: &mut Command) -> io::Result<Self> {
        let (mut reader, writer) = io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        let (buffer, (sender, has_ended)) = (Buffer::default(), mpsc::channel());
        let mut theirs = buffer.clone();
        let copy = move || sender.send(io::copy(&mut reader, &mut theirs));
        std::thread::Builder::new().spawn(copy)?;
        Ok(Self { buffer, has_ended })
    }

    /// The output, once the program's processes have ended.
    pub fn finish(self) -> Vec<u8> {
        let _ = self.has_ended.recv_timeout(LAST_BYTES);
        let (skipped, kept) = &*self.buffer.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut bytes = match skipped {
            0 => Vec::new(),
            _ => format!("[{skipped} bytes left out]\n").into_bytes(),
        };
        bytes.extend(kept);
        bytes
    }
}
