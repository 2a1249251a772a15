//! `ironwave demo`: real kernels, each checked against the same work done on the CPU.

mod hip;
mod histogram;
mod matmul;
mod pipeline;
mod reduce;

use std::fmt::Debug;
use std::time::Instant;

use anyhow::{Context, ensure};
use ironwave::{BackendKind, Features, Options, Program, Queue, Result, Source};
use ironwave_amdgpu::Target;

use crate::output::Output;

/// A computation whose program is built and whose inputs are ready.
trait Workload {
    /// Its size, in words.
    fn describe(&self) -> String;
    /// Sets the outputs to what they are before a run.
    fn reset(&mut self) -> Result<()>;
    /// Runs the kernels and waits for them.
    fn run(&mut self) -> Result<()>;
    /// The first difference from the CPU's result, if there is one.
    fn mismatch(&self) -> Result<Option<String>>;
}

/// One part of the demo.
struct Demo {
    /// The name of its file in `kernels/`.
    name: &'static str,
    source: &'static str,
    /// Each code object, with its target.
    code_objects: &'static [(&'static str, &'static [u8])],
    new: fn(Queue, &Program) -> Result<Box<dyn Workload>>,
}

macro_rules! demo {
    ($name:ident) => {
        demo!($name: "gfx9-4-generic", "gfx10-3-generic", "gfx11-generic", "gfx12-generic")
    };
    ($name:ident: $($target:literal),*) => {
        Demo {
            name: stringify!($name),
            source: include_str!(concat!("../../kernels/", stringify!($name), ".cl")),
            code_objects: &[
                ("gfx90a", include_bytes!(concat!("../../kernels/", stringify!($name), ".hsaco"))),
                $(($target, include_bytes!(
                    concat!("../../kernels/", stringify!($name), ".", $target, ".hsaco")
                )),)*
            ],
            new: $name::prepare,
        }
    };
}

/// Every part, in the order in which they run.
const DEMOS: &[Demo] = &[
    demo!(matmul),
    demo!(reduce),
    demo!(histogram),
    demo!(pipeline),
];

impl Demo {
    fn in_hip(&self) -> Source {
        Source::hip(hip::translate(self.source)).with_name(format!("{}.hip", self.name))
    }

    /// Builds the program and uploads the inputs. The simulator loads a committed code object,
    /// so needs no compiler; any other backend compiles the source.
    fn prepare(&self, queue: &Queue) -> Result<Box<dyn Workload>> {
        let is_simulated = queue.context().runtime().backend() == BackendKind::Sim.name();
        let device = queue
            .device()
            .info()
            .target
            .as_deref()
            .filter(|_| is_simulated);
        let parse = |text: &str| text.parse::<Target>().ok();
        let runs = |code| {
            device
                .and_then(parse)
                .zip(parse(code))
                .is_some_and(|(it, code)| it.runs(&code))
        };
        let features = queue.device().info().features;
        let source = match self.code_objects.iter().find(|(target, _)| runs(target)) {
            Some((_, code_object)) => Source::binary(*code_object),
            None if !features.contains(Features::OPENCL_SOURCE) => self.in_hip(),
            None => Source::opencl(self.source).with_name(format!("{}.cl", self.name)),
        };
        (self.new)(queue.clone(), &queue.context().build_blocking(&source)?)
    }
}

pub(crate) fn run(options: &Options, out: &mut Output) -> anyhow::Result<()> {
    let (backend, seed) = (options.backend()?, options.seed()?);
    let queue = options.open_blocking()?.queue()?;
    let seed = if backend == BackendKind::Sim {
        format!(", seed {seed}")
    } else {
        String::new()
    };
    out.line(format!(
        "Running on {} (backend {backend}{seed})\n",
        queue.device().info().name
    ))?;
    run_all(DEMOS, &queue, out)
}

fn run_all(demos: &[Demo], queue: &Queue, out: &mut Output) -> anyhow::Result<()> {
    let mut wrong = 0;
    for demo in demos {
        let attempt = || -> Result<_> {
            let mut workload = demo.prepare(queue)?;
            workload.reset()?;
            let start = Instant::now();
            workload.run()?;
            Ok((
                start.elapsed().as_secs_f64() * 1e3,
                workload.describe(),
                workload.mismatch()?,
            ))
        };
        let (millis, size, mismatch) =
            attempt().with_context(|| format!("{} failed", demo.name))?;
        wrong += usize::from(mismatch.is_some());
        let verdict = mismatch.map_or("ok".into(), |difference| format!("WRONG: {difference}"));
        out.line(format!(
            "{:<10} {size:<52} {millis:>7.1} ms  {verdict}",
            demo.name
        ))?;
    }
    ensure!(
        wrong == 0,
        "{wrong} of {} results differ from the CPU's",
        demos.len()
    );
    out.line(format!("\nAll {} results match the CPU's.", demos.len()))
}

/// Inputs that look random and are the same in every run.
fn noise(stream: u32, count: usize) -> impl Iterator<Item = u32> {
    let next = |state: &u64| {
        Some(
            state
                .wrapping_mul(6364136223846793005)
                .wrapping_add(1442695040888963407),
        )
    };
    std::iter::successors(Some(u64::from(stream)), next)
        .skip(2)
        .take(count)
        .map(|state| (state >> 32) as u32)
}

fn first_difference<T: PartialEq + Debug>(actual: &[T], expected: &[T]) -> Option<String> {
    if actual.len() != expected.len() {
        return Some(format!("{} elements, not {}", actual.len(), expected.len()));
    }
    let index = actual
        .iter()
        .zip(expected)
        .position(|(actual, expected)| actual != expected)?;
    Some(format!(
        "element {index} is {:?}, not {:?}",
        actual[index], expected[index]
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queue() -> Queue {
        Options::new()
            .with_backend(BackendKind::Sim)
            .with_seed(1)
            .open_blocking()
            .unwrap()
            .queue()
            .unwrap()
    }

    #[test]
    fn each_check_fails_until_its_kernels_have_run() {
        for demo in DEMOS {
            let mut workload = demo.prepare(&queue()).unwrap();
            workload.reset().unwrap();
            workload.run().unwrap();
            assert_eq!(workload.mismatch().unwrap(), None, "{}", demo.name);
            workload.reset().unwrap();
            assert!(workload.mismatch().unwrap().is_some(), "{}", demo.name);
        }
    }

    #[test]
    fn the_kernels_give_the_same_results_as_hip() {
        for demo in DEMOS {
            let queue = queue();
            let program = queue.context().build_blocking(&demo.in_hip()).unwrap();
            let mut workload = (demo.new)(queue, &program).unwrap();
            workload.reset().unwrap();
            workload.run().unwrap();
            assert_eq!(workload.mismatch().unwrap(), None, "{}", demo.name);
        }
    }

    #[test]
    fn each_model_has_a_code_object() {
        for model in ironwave_amdgpu::Model::ALL {
            let runs = |(_, code): &(_, &[u8])| {
                ironwave_amdgpu::CodeObject::parse(code, &model.target()).is_ok()
            };
            let has_one = |demo: &Demo| demo.code_objects.iter().any(runs);
            assert!(DEMOS.iter().all(has_one), "{}", model.processor);
        }
    }

    #[test]
    fn a_mismatch_fails_the_demo() {
        struct Wrong;
        impl Workload for Wrong {
            fn describe(&self) -> String {
                String::new()
            }
            fn reset(&mut self) -> Result<()> {
                Ok(())
            }
            fn run(&mut self) -> Result<()> {
                Ok(())
            }
            fn mismatch(&self) -> Result<Option<String>> {
                Ok(first_difference(&[1, 2], &[1, 3]))
            }
        }
        let demos = [
            Demo {
                new: |_, _| Ok(Box::new(Wrong)),
                ..demo!(reduce)
            },
            demo!(reduce),
        ];
        let error = run_all(&demos, &queue(), &mut Output::new(std::io::sink())).unwrap_err();
        assert_eq!(error.to_string(), "1 of 2 results differ from the CPU's");
    }
}
