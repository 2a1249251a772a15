//! What agents are told.

use std::sync::{Arc, Mutex, PoisonError};

use ironwave_core::{Agent, AgentId, Error, Interests, MemoryKind, Notice, Result};

use crate::fixture::{Fixture, LEN, eventually};

cases! { Device;
    commands_are_announced_in_order,
    a_failed_command_is_announced_with_its_error,
    every_object_is_announced_and_freed,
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
        self.notices
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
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

    fn notify(&self, notice: &Notice) {
        let mut notices = self.notices.lock().unwrap_or_else(PoisonError::into_inner);
        notices.push(notice.clone());
    }
}

fn commands_are_announced_in_order(f: &Fixture) -> Result<()> {
    let (recorder, _) = Recorder::attach(f, Interests::COMMANDS);
    let buffer = f.queue.zeros::<u32>(LEN)?;
    f.run("advance", LEN, (&buffer, 1_u32))?;
    assert_eq!(f.read(&buffer)?, [1; LEN]);
    let (mut descriptions, mut finished) = (Vec::new(), 0);
    for notice in recorder.first(6) {
        match notice {
            Notice::CommandEnqueued {
                sequence,
                description,
                ..
            } => {
                descriptions.push(description);
                assert_eq!(sequence, descriptions.len() as u64);
            }
            Notice::CommandFinished {
                sequence, result, ..
            } => {
                finished += 1;
                assert!(sequence <= descriptions.len() as u64);
                assert_eq!((sequence, result), (finished, Ok(())));
            }
            other => panic!("{other:?} is not about a command"),
        }
    }
    assert_eq!(finished, 3);
    assert!(descriptions[1].contains("advance"), "{descriptions:?}");
    Ok(())
}

fn a_failed_command_is_announced_with_its_error(f: &Fixture) -> Result<()> {
    let (recorder, _) = Recorder::attach(f, Interests::COMMANDS);
    f.hold(&f.queue)?.fail("no");
    let Notice::CommandFinished { result, .. } = &recorder.first(2)[1] else {
        panic!("{:?}", recorder.notices());
    };
    assert_eq!(*result, Err(Error::UserEvent("no".into())));
    Ok(())
}

fn every_object_is_announced_and_freed(f: &Fixture) -> Result<()> {
    let (recorder, _) = Recorder::attach(f, Interests::all() - Interests::COMMANDS);
    let own = f.sibling()?;
    let buffer = own.filled(MemoryKind::Pinned, &[0_u32; LEN])?;
    own.run("advance", LEN, (buffer, 1_u32))?.wait()?;
    drop(own);
    let notices = recorder.first(10);
    let variant = |it: &Notice| format!("{it:?}").split(' ').next().map(str::to_owned);
    let mut variants: Vec<String> = notices.iter().filter_map(variant).collect();
    variants[5..9].sort();
    let expected = "ContextCreated QueueCreated MemoryCreated ProgramBuilt KernelCreated \
                    KernelFreed MemoryFreed ProgramFreed QueueFreed ContextFreed";
    assert_eq!(variants.join(" "), expected);
    let Notice::MemoryCreated { size, kind, .. } = notices[2] else {
        panic!("{notices:?}");
    };
    assert_eq!((size, kind), (4 * LEN, MemoryKind::Pinned));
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

        fn notify(&self, notice: &Notice) {
            self.0.notify(notice);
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
