//! Nothing is freed early, and everything in the end. The machine checks both.

use std::sync::Arc;

use shuttle::sync::atomic::{AtomicBool, Ordering::SeqCst};
use shuttle::sync::mpsc;
use shuttle::thread::spawn;

use super::machine::MEMORY;
use super::{check, queues, read};
use crate::{Agent, Interests, Notice, Reuse, Source, Stamp};

#[test]
fn a_buffer_outlives_its_uses_on_two_threads() {
    check(|context| {
        let ([a, b], data) = (queues(&context), context.buffer::<u8>(2)?);
        let (left, right) = (data.slice(..1)?, data.slice(1..)?);
        spawn(move || b.fill(&right, 2).unwrap());
        a.fill(&left, 1).map(drop)
    });
}

#[test]
fn a_kernel_outlives_its_held_launch() {
    check(|context| {
        let (queue, gate) = (context.queue()?, context.runtime().user_event());
        let kernel = context.build_blocking(&Source::opencl(""))?.kernel("k")?;
        queue.wait_for(&gate.event())?;
        spawn(|| gate.complete());
        // SAFETY: the machine's kernel does nothing.
        unsafe { queue.launch(&kernel, 1, ()) }.map(drop)
    });
}

#[test]
fn exposed_memory_outlives_commands_that_do_not_name_it() {
    /// Says whether the command had ended by the time that the memory was freed.
    struct Probe(crate::Event, mpsc::Sender<bool>);
    impl Agent for Probe {
        fn interests(&self) -> Interests {
            Interests::MEMORY
        }

        fn notify(&self, notice: &Notice, _: Stamp) {
            if let Notice::MemoryFreed { .. } = notice {
                self.1.send(self.0.outcome().is_some()).unwrap();
            }
        }
    }
    check(|context| {
        let (runtime, data) = (context.runtime(), context.buffer::<u8>(1)?);
        data.device_address().unwrap();
        // The last of many queues is parked until its own gate opens.
        let gates = [(); 3].map(|()| runtime.user_event());
        let (all, (sender, heard)) = (queues::<3>(&context), mpsc::channel());
        for (queue, gate) in all.iter().zip(&gates) {
            queue.wait_for(&gate.event())?;
        }
        runtime.attach(Arc::new(Probe(all[2].last_event(), sender)));
        spawn(|| drop(data));
        let [first, second, last] = gates;
        drop((first, second));
        assert!(all[..2].iter().all(|it| it.finish_blocking().is_err()));
        last.complete();
        all[2].finish_blocking()?;
        assert!(heard.recv().unwrap());
        runtime.detach_all();
        Ok(())
    });
}

#[test]
fn an_abandoned_read_keeps_its_destination() {
    /// Gives its bytes away when it is dropped, so that a late write is no wild one.
    struct Lent(Vec<u8>, mpsc::Sender<(u8, Vec<u8>)>);
    impl AsMut<[u8]> for Lent {
        fn as_mut(&mut self) -> &mut [u8] {
            &mut self.0
        }
    }
    impl Drop for Lent {
        fn drop(&mut self) {
            let _ = self.1.send((self.0[0], std::mem::take(&mut self.0)));
        }
    }
    check(|context| {
        let ([a, b], (sender, dropped)) = (queues(&context), mpsc::channel());
        let data = a.upload(&[7])?;
        let read = b.read(&data, Lent(vec![0], sender))?;
        spawn(|| drop((read, a)));
        drop((b, data, context));
        assert_eq!(dropped.recv().unwrap().0, 7);
        Ok(())
    });
}

#[test]
fn an_allocation_waits_for_a_free_that_is_on_its_way() {
    check(|context| {
        let [a, b] = queues(&context);
        let mut all = context.buffer::<u8>(MEMORY)?.slice(..1)?;
        let filled = a.fill(&all, 1)?;
        spawn(move || filled.wait());
        drop(all);
        all = b.zeros(1)?;
        assert_eq!(read(&b, &all)?, [0]);
        Ok(())
    });
}

#[test]
fn a_pool_hands_a_block_on_behind_its_last_use() {
    check(|context| {
        let ([a, b], pool) = (queues(&context), context.pool(0)?);
        let (theirs, first) = (a.clone(), pool.allocate::<u8>(&a, 1)?);
        spawn(move || theirs.fill(&first, 1).unwrap());
        let second = pool.allocate_with::<u8>(&b, 1, Reuse::ByWaiting)?;
        b.fill(&second, 2)?;
        a.finish_blocking()?;
        assert_eq!(read(&b, &second)?, [2]);
        Ok(())
    });
}

#[test]
fn an_agent_hears_nothing_once_it_has_finished() {
    #[derive(Default)]
    struct Strict {
        has_finished: AtomicBool,
        heard_late: AtomicBool,
    }
    impl Agent for Strict {
        fn interests(&self) -> Interests {
            Interests::QUEUES
        }

        fn notify(&self, _: &Notice, _: Stamp) {
            shuttle::thread::yield_now();
            let is_late = self.has_finished.load(SeqCst);
            self.heard_late.fetch_or(is_late, SeqCst);
        }

        fn finish(&self) {
            self.has_finished.store(true, SeqCst);
        }
    }
    check(|context| {
        let (runtime, agent) = (context.runtime().clone(), Arc::new(Strict::default()));
        let id = runtime.attach(agent.clone());
        let user = spawn(move || context.queue().map(drop));
        runtime.detach(id);
        user.join().unwrap()?;
        assert!(agent.has_finished.load(SeqCst) && !agent.heard_late.load(SeqCst));
        Ok(())
    });
}
