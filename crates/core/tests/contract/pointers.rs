//! Core's unsafe code, on a device that follows its pointers. `cargo xtask miri` runs these.

use std::sync::Arc;

use ironwave_core::command::{FillBuffer, ReadBuffer};
use ironwave_core::surface::HostBlock;
use ironwave_core::{Compare, Context, Layout, MemoryKind, Result};

use crate::machine::{FAULT, Machine, Pace, REFUSAL};

fn on_both(program: fn(Context) -> Result<()>) {
    Machine::run(Pace::Threaded, program);
    Machine::run(Pace::Stepped, program);
}

#[test]
fn each_kind_of_owner_is_lent_and_comes_back() {
    on_both(|context| {
        let (queue, data) = (context.queue()?, context.buffer::<u32>(2)?);
        queue.write(&data, [1, 2])?;
        assert_eq!(queue.read(&data, [0; 2])?.wait()?, [1, 2]);
        queue.write(&data, Arc::<[u32]>::from([3, 4]))?;
        let boxed = Box::<[u32]>::from([0; 2]);
        assert_eq!(*queue.read(&data, boxed)?.wait()?, [3, 4]);
        let mut pinned = context.host_buffer::<u32>(2)?;
        pinned[1] = 5;
        let pinned = queue.write(&data, pinned)?.wait()?;
        assert_eq!(queue.download(&data)?.wait()?, [0, 5]);
        queue.fill(&data, 6)?;
        assert_eq!(*queue.read(&data, pinned)?.wait()?, [6, 6]);
        Ok(())
    });
}

#[test]
fn a_borrow_ends_with_its_call() {
    on_both(|context| {
        let (queue, data) = (context.queue()?, context.buffer::<u16>(3)?);
        let mut host = vec![1, 2, 3];
        queue.write_blocking(&data, &host)?;
        host.fill(0);
        queue.read_blocking(&data.slice(1..)?, &mut host[..2])?;
        assert_eq!(host, [2, 3, 0]);
        Ok(())
    });
}

#[test]
fn abandoned_transfers_keep_their_memory() {
    on_both(|context| {
        let (queue, gate) = (context.queue()?, context.runtime().user_event());
        queue.wait_for(&gate.event())?;
        let (from, to) = (context.register(vec![7u8; 3])?, context.buffer(3)?);
        drop((queue.download(&from)?, queue.copy(&from, &to)?, from));
        let last = queue.download(&to)?;
        drop((queue.read(&to, [0; 3])?, to, queue, context));
        gate.complete();
        assert_eq!(last.wait()?, [7; 3]);
        Ok(())
    });
}

#[test]
fn a_failed_read_hands_its_memory_back() {
    on_both(|context| {
        let (queue, data) = (context.queue()?, context.buffer::<u8>(1)?);
        assert!(queue.fill(&data, REFUSAL).is_err());
        queue.fill(&data, FAULT)?;
        let failed = queue.read(&data, vec![3])?.wait().unwrap_err();
        assert_eq!(failed.value, Some(vec![3]));
        Ok(())
    });
}

#[test]
fn a_map_is_a_slice_between_commands() {
    on_both(|context| {
        let queue = context.queue()?;
        let pinned = context.buffer_in(MemoryKind::Pinned, 0, 3)?;
        for data in [pinned, context.register(vec![0u64; 3])?] {
            queue.fill(&data, 1)?;
            queue.map(&data.slice(1..)?)?.wait()?[1] += 1;
            assert_eq!(queue.download(&data)?.wait()?, [1, 1, 2]);
            assert!(queue.map(&data.slice(3..)?)?.wait()?.is_empty());
        }
        Ok(())
    });
}

#[test]
fn a_box_stays_within_both_sides() {
    on_both(|context| {
        let queue = context.queue()?;
        let (data, corner) = (queue.zeros::<u16>(9)?, Layout::new([3, 3]).at([1, 1]));
        queue.enqueue(FillBuffer::new(&data, 5).with_rect([2, 2], corner))?;
        let read = ReadBuffer::new(&data, vec![1; 9]).with_rect([2, 2], corner, corner);
        assert_eq!(queue.enqueue(read)?.wait()?, [1, 1, 1, 1, 5, 5, 1, 5, 5]);
        Ok(())
    });
}

#[test]
fn a_value_wait_reads_into_its_own_cell() {
    on_both(|context| {
        let (waiter, writer) = (context.queue()?, context.queue()?);
        let flag = waiter.zeros::<u64>(2)?;
        let passed = waiter.wait_value(&flag, 1, Compare::Equal, u64::MAX)?;
        assert!(!passed.status().is_finished());
        writer.write_value(&flag, 1, u64::MAX)?;
        passed.wait()
    });
}

#[test]
fn a_host_block_is_aligned_and_whole() {
    on_both(|context| {
        let pinned = context.host_block(5, 256, false)?;
        for block in [HostBlock::pageable(5, 256)?, pinned] {
            assert_eq!(block.bytes().addr().get() % 256, 0);
            // SAFETY: the block is alive, and nothing else uses it.
            unsafe { block.bytes().as_mut() }.copy_from_slice(b"whole");
        }
        Ok(())
    });
}

#[test]
#[cfg_attr(miri, ignore = "Miri lacks the stores that pass the cache")]
fn a_large_transfer_is_staged_in_chunks() {
    Machine::run(Pace::Threaded, |context| {
        let (queue, bytes) = (context.queue()?, Vec::from_iter(0..251u8).repeat(50_200));
        let data = queue.upload(&bytes)?;
        let mut back = vec![0; bytes.len()];
        queue.read_blocking(&data.slice(3..)?, &mut back[3..])?;
        assert!(back[3..] == bytes[3..] && back[..3] == [0; 3]);
        Ok(())
    });
}

#[test]
#[cfg_attr(miri, ignore = "it has too many queues")]
fn a_blocking_transfer_does_not_pass_the_commands_of_a_sleeping_queue() {
    Machine::run(Pace::Threaded, |context| {
        let gate = context.runtime().user_event();
        let queues = Vec::from_iter((0..200).flat_map(|_| context.queue()));
        let (data, other) = (queues[0].upload(&[5u8; 4])?, context.buffer::<u8>(4)?);
        queues[0].finish_blocking()?;
        for queue in &queues {
            queue.wait_for(&gate.event())?;
        }
        let read = queues[0].read(&data, vec![0; 4])?;
        let pause = || std::thread::sleep(std::time::Duration::from_millis(50));
        pause();
        std::thread::scope(|scope| {
            let writer = scope.spawn(|| queues[0].write_blocking(&other, &[1; 4]));
            pause();
            assert!(!writer.is_finished());
            gate.complete();
            writer.join().unwrap()
        })?;
        assert_eq!(read.wait()?, [5; 4]);
        Ok(())
    });
}
