//! What agents are told.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};

use ironwave_core::surface::lock;
use ironwave_core::{Agent, AgentId, Error, Interests, MemoryKind, Notice, Queue, Result, Stamp};

use crate::fixture::{Fixture, LEN, PATIENCE, eventually};

cases! { Device;
    commands_are_announced_in_order,
    a_failed_command_is_announced_with_its_error,
    every_object_is_announced_and_freed,
    a_command_ends_after_those_that_it_follows,
    commands_are_timed_on_the_clock_of_the_stamps,
    interests_change_while_the_runtime_runs,
    an_agent_may_enqueue_and_wait,
    an_agent_hears_its_interests_until_detached,
    an_agent_that_panics_is_detached,
}

pub(super) struct Recorder {
    interests: Interests,
    notices: Mutex<Vec<Notice>>,
}

impl Recorder {
    pub fn attach(f: &Fixture, interests: Interests) -> (Arc<Self>, AgentId) {
        let notices = Mutex::default();
        let recorder = Arc::new(Self { interests, notices });
        (recorder.clone(), f.runtime.attach(recorder))
    }

    pub fn notices(&self) -> Vec<Notice> {
        lock(&self.notices).clone()
    }

    /// The notices once `count` commands have ended.
    fn after_ends(&self, count: usize) -> Vec<Notice> {
        let is_end = |it: &&Notice| matches!(it, Notice::CommandFinished { .. });
        let ends = || self.notices().iter().filter(is_end).count();
        eventually("the commands ended", || ends() >= count);
        self.notices()
    }

    /// The first `count` notices. Another thread may still be delivering them.
    fn first(&self, count: usize) -> Vec<Notice> {
        eventually("the notices came", || self.notices().len() >= count);
        self.notices()
    }
}

impl Agent for Recorder {
    fn interests(&self) -> Interests {
        self.interests
    }

    fn notify(&self, notice: &Notice, _: Stamp) {
        let mut notices = lock(&self.notices);
        notices.push(notice.clone());
    }
}

fn variant(notice: &Notice) -> String {
    let text = format!("{notice:?}");
    text.split(' ').next().unwrap_or_default().to_owned()
}

fn commands_are_announced_in_order(f: &Fixture) -> Result<()> {
    let (recorder, id) = Recorder::attach(f, Interests::COMMANDS);
    let buffer = f.queue.zeros::<u32>(LEN)?;
    f.run("advance", LEN, (&buffer, 1_u32))?;
    assert_eq!(f.read(&buffer)?, [1; LEN]);
    recorder.after_ends(3);
    f.runtime.detach(id);
    let notices = recorder.notices();
    for sequence in 1..=3 {
        let is_its = |it: &&Notice| format!("{it:?}").contains(&format!("#{sequence}"));
        let states: Vec<String> = notices.iter().filter(is_its).map(variant).collect();
        let expected = "CommandEnqueued CommandSubmitted CommandStarted CommandFinished";
        assert_eq!(states[..4].join(" "), expected);
        assert!(states[4..].iter().all(|it| it == "CommandFreed") && states.len() <= 5);
    }
    let is_launch = |it: &Notice| matches!(it, Notice::CommandEnqueued { description, .. } if description.contains("advance"));
    assert!(notices.iter().any(is_launch), "{notices:?}");
    Ok(())
}

fn a_failed_command_is_announced_with_its_error(f: &Fixture) -> Result<()> {
    let (recorder, _) = Recorder::attach(f, Interests::COMMANDS);
    f.hold(&f.queue)?.fail("no");
    let mut notices = recorder.after_ends(1);
    // Another thread may retire the command, before or after this one drops the event.
    notices.retain(|notice| !matches!(notice, Notice::UserEventFreed { .. }));
    let states: Vec<String> = notices.iter().take(4).map(variant).collect();
    let expected = "UserEventCreated CommandEnqueued UserEventSet CommandFinished";
    assert_eq!(states.join(" "), expected);
    let Notice::CommandFinished { result, .. } = &notices[3] else {
        panic!("{notices:?}");
    };
    assert_eq!(*result, Err(Error::UserEvent("no".into())));
    Ok(())
}

fn every_object_is_announced_and_freed(f: &Fixture) -> Result<()> {
    let classes = Interests::all() - Interests::COMMANDS - Interests::WAITS;
    let (recorder, _) = Recorder::attach(f, classes);
    let own = f.sibling()?;
    let buffer = own.filled(MemoryKind::Pinned, &[0_u32; LEN])?;
    own.run("advance", LEN, (buffer, 1_u32))?.wait()?;
    drop(own);
    let notices = recorder.first(14);
    let mut variants: Vec<String> = notices.iter().map(variant).collect();
    variants[9..13].sort();
    let expected = "ContextCreated QueueCreated MemoryCreated MemoryAcquired ProgramCreated \
                    ProgramBuilt KernelCreated KernelArgumentSet KernelArgumentSet \
                    KernelFreed MemoryFreed ProgramFreed QueueFreed ContextFreed";
    assert_eq!(variants.join(" "), expected);
    let Notice::MemoryCreated { size, kind, .. } = notices[2] else {
        panic!("{notices:?}");
    };
    assert_eq!((size, kind), (4 * LEN, MemoryKind::Pinned));
    Ok(())
}

/// Queues retire in the order of their numbers, and here the first waits for the second.
fn a_command_ends_after_those_that_it_follows(f: &Fixture) -> Result<()> {
    let (recorder, _) = Recorder::attach(f, Interests::COMMANDS);
    let (other, buffer) = (f.context.queue()?, f.queue.buffer::<u32>(LEN)?);
    let mut order = Vec::new();
    // Enough for the simulator to run some with no turn in between.
    for round in 0..2500 {
        order.extend(other.fill(&buffer, round)?.command());
        order.extend(f.queue.fill(&buffer, round)?.command());
    }
    f.queue.last_event().wait()?;
    let ended = |notice: &Notice| match notice {
        Notice::CommandFinished { command, .. } => Some(*command),
        _ => None,
    };
    let notices = recorder.after_ends(order.len());
    assert!(notices.iter().filter_map(ended).eq(order));
    Ok(())
}

fn commands_are_timed_on_the_clock_of_the_stamps(f: &Fixture) -> Result<()> {
    #[derive(Default)]
    struct Times(Mutex<Vec<u64>>);
    impl Agent for Times {
        fn interests(&self) -> Interests {
            Interests::COMMANDS | Interests::TIMES
        }

        fn notify(&self, notice: &Notice, stamp: Stamp) {
            let mut list = lock(&self.0);
            match notice {
                Notice::CommandEnqueued { .. } => list.push(stamp.time),
                Notice::CommandFinished {
                    times: Some(times), ..
                } => list.extend([times.started, times.ended, stamp.time]),
                _ => {}
            }
        }
    }
    let times = Arc::new(Times::default());
    let id = f.runtime.attach(times.clone());
    let queue = f.context.queue()?;
    let fill = queue.fill(&queue.buffer::<u32>(1 << 20)?, 7)?;
    fill.wait()?;
    f.runtime.detach(id);
    let list = lock(&times.0);
    assert!(list.len() == 4 && list.is_sorted(), "{list:?}");
    assert!(fill.timestamps().is_err(), "the program asked for none");
    Ok(())
}

fn interests_change_while_the_runtime_runs(f: &Fixture) -> Result<()> {
    let (recorder, id) = Recorder::attach(f, Interests::empty());
    let _unheard = f.context.queue()?;
    let both = Interests::QUEUES | Interests::MEMORY;
    assert_eq!(f.runtime.add_interests(id, both), Some(both));
    let _heard = (f.context.queue()?, f.context.buffer::<u8>(1)?);
    let left = f.runtime.remove_interests(id, Interests::QUEUES);
    assert_eq!(left, Some(Interests::MEMORY));
    let _half = (f.context.queue()?, f.context.buffer::<u8>(1)?);
    f.runtime.detach(id);
    assert_eq!(f.runtime.add_interests(id, both), None);
    let variants: Vec<String> = recorder.notices().iter().map(variant).collect();
    assert_eq!(variants, ["QueueCreated", "MemoryCreated", "MemoryCreated"]);
    Ok(())
}

fn an_agent_may_enqueue_and_wait(f: &Fixture) -> Result<()> {
    struct Busy(Mutex<Option<Queue>>, Sender<Result<Vec<u32>>>);
    impl Agent for Busy {
        fn interests(&self) -> Interests {
            Interests::COMMANDS
        }

        fn notify(&self, notice: &Notice, _: Stamp) {
            let mut slot = lock(&self.0);
            if let Some(queue) = slot.take_if(|_| variant(notice) == "CommandFinished") {
                let work = || {
                    let buffer = queue.upload(&[1_u32, 2, 3])?;
                    queue.host_fn(|| ())?;
                    Ok(queue.download(&buffer)?.wait()?)
                };
                drop(self.1.send(work()));
            }
        }
    }
    let (sender, results) = mpsc::channel();
    let agent = Busy(Mutex::new(Some(f.context.queue()?)), sender);
    let id = f.runtime.attach(Arc::new(agent));
    f.queue.zeros::<u32>(1 << 20)?;
    f.queue.finish_blocking()?;
    assert_eq!(results.recv_timeout(PATIENCE), Ok(Ok(vec![1, 2, 3])));
    f.runtime.detach(id);
    Ok(())
}

fn an_agent_hears_its_interests_until_detached(f: &Fixture) -> Result<()> {
    let (recorder, id) = Recorder::attach(f, Interests::QUEUES);
    let queue = f.context.queue()?;
    queue.zeros::<u8>(1)?;
    queue.finish_blocking()?;
    f.runtime.detach(id);
    f.context.queue()?;
    let notices = recorder.notices();
    assert!(
        matches!(notices[..], [Notice::QueueCreated { .. }]),
        "{notices:?}"
    );
    Ok(())
}

fn an_agent_that_panics_is_detached(f: &Fixture) -> Result<()> {
    struct Panicky(Arc<Recorder>);
    impl Agent for Panicky {
        fn interests(&self) -> Interests {
            Interests::QUEUES
        }

        fn notify(&self, notice: &Notice, stamp: Stamp) {
            self.0.notify(notice, stamp);
            std::panic::resume_unwind(Box::new("on purpose"));
        }
    }
    let (calls, _) = Recorder::attach(f, Interests::empty());
    f.runtime.attach(Arc::new(Panicky(calls.clone())));
    let (survivor, _) = Recorder::attach(f, Interests::QUEUES);
    let _queues = (f.context.queue()?, f.context.queue()?);
    assert_eq!((calls.notices().len(), survivor.notices().len()), (1, 2));
    Ok(())
}
