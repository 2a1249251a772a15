//! Dropping and forgetting handles while their work is in flight.

use std::sync::mpsc::{self, Sender};

use ironwave_core::{Error, Interests, MemoryKind, Notice, Result};

use super::agents::Recorder;
use crate::fixture::{Fixture, LEN, PATIENCE, advanced, assert_held, eventually, launch, noise};

cases! { Device;
    a_dropped_buffer_lives_until_its_commands_end,
    buffers_dropped_under_a_running_kernel_are_not_reused,
    a_dropped_read_keeps_its_destination,
    forgotten_futures_stop_nothing,
    a_forgotten_map_keeps_its_buffer_from_the_device,
    work_outlives_its_program_queue_and_context,
    a_dropped_queue_finishes_by_itself,
}

/// Host memory that sends its contents when it is dropped.
struct DropProbe(Vec<u32>, Sender<Vec<u32>>);

impl AsMut<[u32]> for DropProbe {
    fn as_mut(&mut self) -> &mut [u32] {
        &mut self.0
    }
}

impl Drop for DropProbe {
    fn drop(&mut self) {
        let _ = self.1.send(std::mem::take(&mut self.0));
    }
}

fn a_dropped_buffer_lives_until_its_commands_end(f: &Fixture) -> Result<()> {
    let (recorder, _) = Recorder::attach(f, Interests::MEMORY);
    let is_free = |it: &&Notice| matches!(it, Notice::MemoryFreed { .. });
    let frees = || recorder.notices().iter().filter(is_free).count();
    let data = noise::<u32>(1, LEN);
    for (earlier, kind) in f.kinds().into_iter().enumerate() {
        let buffer = f.filled(kind, &data)?;
        let gate = f.hold(&f.queue)?;
        f.run("advance", LEN, (&buffer, 1_u32))?;
        let download = f.queue.download(&buffer)?;
        drop(buffer);
        assert_held(&download.event());
        assert_eq!(frees(), earlier, "{kind:?}");
        gate.complete();
        assert_eq!(download.wait()?, advanced(&data, [1]), "{kind:?}");
        eventually("the buffer was freed", || frees() == earlier + 1);
    }
    Ok(())
}

fn buffers_dropped_under_a_running_kernel_are_not_reused(f: &Fixture) -> Result<()> {
    let (data, other) = (noise::<u32>(1, LEN), f.context.queue()?);
    for kind in f.kinds() {
        let (buffer, out) = (f.filled(kind, &data)?, f.queue.buffer(LEN)?);
        let expected = f.churn(&f.queue, &buffer, &data)?;
        f.queue.copy(&buffer, &out)?;
        f.queue.flush()?;
        drop(buffer);
        let successor = other.upload(&[5_u32; LEN])?;
        assert_eq!(f.read(&out)?, expected, "{kind:?}");
        assert_eq!(f.read(&successor)?, [5; LEN], "{kind:?}");
    }
    Ok(())
}

fn a_dropped_read_keeps_its_destination(f: &Fixture) -> Result<()> {
    let ((sender, receiver), data) = (mpsc::channel(), noise::<u32>(1, LEN));
    let buffer = f.resident(&data)?;
    let gate = f.hold(&f.queue)?;
    drop(f.queue.read(&buffer, DropProbe(vec![0; LEN], sender))?);
    assert_held(&f.queue.record()?);
    assert!(receiver.try_recv().is_err());
    gate.complete();
    f.queue.finish_blocking()?;
    assert_eq!(receiver.recv_timeout(PATIENCE), Ok(data));
    Ok(())
}

fn forgotten_futures_stop_nothing(f: &Fixture) -> Result<()> {
    let (data, buffer) = (noise::<u32>(1, LEN), f.queue.buffer::<u32>(LEN)?);
    let gate = f.hold(&f.queue)?;
    let mut write = f.queue.write(&buffer, data.clone())?;
    let mut cx = std::task::Context::from_waker(std::task::Waker::noop());
    assert!(std::pin::Pin::new(&mut write).poll(&mut cx).is_pending());
    std::mem::forget(write);
    std::mem::forget(f.run("advance", LEN, (&buffer, 1_u32))?);
    std::mem::forget(f.queue.download(&buffer)?);
    gate.complete();
    assert_eq!(f.read(&buffer)?, advanced(&data, [1]));
    Ok(())
}

fn a_forgotten_map_keeps_its_buffer_from_the_device(f: &Fixture) -> Result<()> {
    let buffer = f.filled(MemoryKind::Pinned, &[1_u32; LEN])?;
    drop(f.queue.map(&buffer)?);
    f.queue.fill(&buffer, 2)?;
    let leaked = Box::leak(Box::new(f.queue.map(&buffer)?.wait()?));
    assert_eq!(f.queue.fill(&buffer, 3).err(), Some(Error::Mapped));
    drop(buffer);
    f.queue.finish_blocking()?;
    assert_eq!(**leaked, [2; LEN]);
    Ok(())
}

fn work_outlives_its_program_queue_and_context(f: &Fixture) -> Result<()> {
    for is_held in [false, true] {
        let (own, data) = (f.sibling()?, noise::<u32>(1, LEN));
        let buffer = own.queue.upload(&data)?;
        let gate = is_held.then(|| own.hold(&own.queue)).transpose()?;
        let expected = own.churn(&own.queue, &buffer, &data)?;
        let download = own.queue.download(&buffer)?;
        drop((own, buffer));
        gate.into_iter().for_each(|gate| gate.complete());
        assert_eq!(download.wait()?, expected);
    }
    Ok(())
}

fn a_dropped_queue_finishes_by_itself(f: &Fixture) -> Result<()> {
    let ((sender, receiver), queue) = (mpsc::channel(), f.context.queue()?);
    let buffer = queue.zeros::<u32>(LEN)?;
    launch(&queue, &f.kernel("advance")?, LEN, (&buffer, 4_u32))?;
    queue.read(&buffer, DropProbe(vec![0; LEN], sender))?;
    queue.host_fn(|| ())?;
    drop((queue, buffer));
    assert_eq!(receiver.recv_timeout(PATIENCE), Ok(vec![4; LEN]));
    Ok(())
}
