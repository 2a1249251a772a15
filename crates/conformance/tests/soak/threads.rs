//! Sixty-four threads that start work, spoil some of it, and wait for it or walk away.

use std::pin::Pin;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Mutex, mpsc};
use std::task::{Poll, Waker};
use std::time::Duration;

use ironwave_backend_sim::Simulator;
use ironwave_core::{Completion, Context, Error, Kernel, Result, Source, UserEvent};
use ironwave_random::Random;
use ironwave_report::Fault;

use crate::{Subject, Test};

pub const TESTS: &[(&str, Test)] = &[
    ("threads_cancel_and_fail", |it| soak(it, false)),
    ("threads_cancel_and_fail_under_an_agent", |it| {
        it.census.count_commands(&it.runtime);
        soak(it, true)
    }),
];

const THREADS: u32 = 64;
const ROUNDS: u32 = 12;
const LEN: usize = 64;
const KERNEL: &str = "kernel void advance(global uint *data, uint addend) {
    data[get_global_id(0)] = data[get_global_id(0)] * 31 + addend;
}";

struct Fixture {
    context: Context,
    kernel: Kernel,
    simulator: Option<Simulator>,
    tokio: tokio::runtime::Runtime,
    /// User events for any thread to end, each with whether it is to succeed.
    gates: Mutex<Vec<(UserEvent, bool)>>,
    /// Rounds whose result was checked: right ones, and errors.
    seen: [AtomicU32; 2],
}

/// With `loses_device`, a simulated device stops working near the end.
fn soak(
    Subject {
        runtime, simulator, ..
    }: Subject,
    loses_device: bool,
) -> Result<()> {
    let context = runtime.context()?;
    let source = match simulator {
        Some(_) => Source::binary(include_bytes!("../../kernels/suite.hsaco")),
        None => Source::opencl(KERNEL),
    };
    let mut tokio = tokio::runtime::Builder::new_multi_thread();
    let fixture = Fixture {
        kernel: context.build_blocking(&source)?.kernel("advance")?,
        context,
        simulator,
        tokio: tokio.worker_threads(2).build().unwrap(),
        gates: Mutex::default(),
        seen: Default::default(),
    };
    let (rounds, (sender, called)) = (ROUNDS * crate::scale(), mpsc::channel());
    std::thread::scope(|scope| {
        for id in 0..THREADS {
            let (fixture, sender) = (&fixture, sender.clone());
            let work = move || {
                let mut random = Random::new(id.into());
                for round in 0..rounds {
                    if loses_device && id == 0 && round == rounds - 2 {
                        fixture.inject(Fault::Device);
                    }
                    fixture.round(&mut |below| random.below(below), &sender);
                }
                fixture.end_gates();
            };
            let thread = std::thread::Builder::new().stack_size(crate::STACK);
            thread.spawn_scoped(scope, work).unwrap();
        }
    });
    drop(sender);
    assert_eq!(called.iter().sum::<i32>(), 0, "callbacks that never came");
    let seen = fixture.seen.each_ref().map(|it| it.load(SeqCst));
    assert!(seen[0] > 0 && seen[1] > 0, "{seen:?}");
    Ok(())
}

type Choose<'a> = &'a mut dyn FnMut(u32) -> u32;

impl Fixture {
    fn inject(&self, fault: Fault) {
        self.simulator.iter().for_each(|it| it.fail_next(fault));
    }

    fn end_gates(&self) {
        let gates = std::mem::take(&mut *self.gates.lock().unwrap());
        let opened = gates.into_iter().filter(|(_, succeeds)| *succeeds);
        opened.for_each(|(gate, _)| gate.complete());
    }

    fn round(&self, choose: Choose<'_>, calls: &mpsc::Sender<i32>) {
        match choose(24) {
            0 => self.inject(Fault::Allocation),
            1 => self.inject(Fault::Launch),
            _ => {}
        }
        let (read, expected) = match self.start(choose) {
            Ok(started) => started,
            Err(error) => return self.judge(Err(error), None),
        };
        if choose(3) == 0 {
            let theirs = calls.clone();
            calls.send(1).unwrap();
            (read.event()).on_finish(move |_| theirs.send(-1).unwrap());
        }
        if let Some(result) = self.follow(read, choose) {
            self.judge(result, expected);
        }
    }

    /// Starts a computation on two queues and drops all but its end. Gives the value that each
    /// element must have, or `None` if it must fail.
    fn start(&self, choose: Choose<'_>) -> Result<(Completion<Vec<u32>>, Option<u32>)> {
        let (runtime, is_shared) = (self.context.runtime(), choose(8) > 0);
        let context = match is_shared {
            true => self.context.clone(),
            false => runtime.create_context(self.context.devices())?,
        };
        let (first, second, mut value) = (context.queue()?, context.queue()?, choose(1000));
        let (from, to) = (first.buffer::<u32>(LEN)?, first.buffer::<u32>(LEN)?);
        let spoiler = choose(12);
        if spoiler == 0 {
            first.host_fn(|| std::panic::resume_unwind(Box::new("spoilt")) as ())?;
        } else if spoiler < 6 {
            let gate = runtime.user_event();
            first.wait_for(&gate.event())?;
            self.gates.lock().unwrap().push((gate, spoiler > 1));
        }
        first.write(&from, vec![value; LEN])?;
        if is_shared {
            // SAFETY: each work-item keeps to its element.
            unsafe { first.launch(&self.kernel, LEN, (&from, 5u32)) }?;
            value = value * 31 + 5;
        }
        if choose(4) == 0 {
            first.host_fn(|| ())?;
        }
        second.copy(&from, &to)?;
        Ok((second.download(&to)?, (spoiler > 1).then_some(value)))
    }

    /// Waits in one of several ways, or gives up.
    fn follow(
        &self,
        mut read: Completion<Vec<u32>>,
        choose: Choose<'_>,
    ) -> Option<Result<Vec<u32>>> {
        let event = read.event();
        match choose(4) {
            0 => {
                let cx = &mut std::task::Context::from_waker(Waker::noop());
                if let Poll::Ready(result) = Pin::new(&mut read).poll(cx) {
                    return Some(result.map_err(Error::from));
                }
            }
            1 => _ = event.wait_timeout(Duration::from_micros(100)),
            2 => {
                let task = self.tokio.spawn(event.into_future());
                std::thread::yield_now();
                task.abort();
            }
            _ => {}
        }
        let way = choose(4);
        if way == 0 {
            return None;
        }
        self.end_gates();
        let result = match way {
            1 => read.wait(),
            2 => futures_executor::block_on(read),
            _ => futures_executor::block_on(self.tokio.spawn(read)).unwrap(),
        };
        Some(result.map_err(Error::from))
    }

    fn judge(&self, result: Result<Vec<u32>>, expected: Option<u32>) {
        self.seen[usize::from(result.is_err())].fetch_add(1, SeqCst);
        match result {
            Ok(values) => assert_eq!(Some(values), expected.map(|it| vec![it; LEN])),
            Err(Error::Panic(_) | Error::UserEvent(_)) if expected.is_none() => {}
            Err(Error::OutOfMemory { .. } | Error::Launch { .. } | Error::DeviceLost(_))
                if self.simulator.is_some() => {}
            Err(error) => panic!("{error}"),
        }
    }
}
