//! Speculatively runs the chunks of a batch on several threads, and makes their writes.
//!
//! The threads live for one call, so an idle simulator has none, and a process can fork.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::thread;

use parking_lot::Mutex;

use super::Chunk;
use super::ledger::{Ledger, Mixed};
use super::speculation::{self, BatchContext, Speculation, Worker};
use crate::Config;
use crate::launch::{Dispatch, Written};
use ironwave_amdgpu_memory::{AddressSpace, Mapping, MemoryToken};

/// The most threads that are used unasked.
const MAX_THREADS: usize = 8;
/// The bytes of lists at which no more speculative runs start.
const MAX_LISTED: usize = 64 << 20;
/// The bytes of lists that a worker keeps for the next batch.
const MAX_KEPT: usize = 32 << 20;
/// Each attempt but the last learns of mappings that are mixed.
const ATTEMPTS: usize = 3;
/// The bytes of listed writes that are worth a thread. Tests have fewer, and must split them too.
const SHARE: usize = if cfg!(test) { 256 << 10 } else { 2 << 20 };

/// What the threads keep between batches.
#[derive(Default)]
pub(crate) struct Workers {
    states: Vec<Worker>,
    ledger: Ledger,
    #[cfg(test)]
    pub groups_run: usize,
}

/// A speculative run, with the position of its chunk and of the worker that made it.
struct Filed {
    chunk: usize,
    worker: usize,
    speculation: Speculation,
}

impl Workers {
    /// Runs as many of the first `chunks` as it can, and gives the steps of each.
    pub(super) fn run(
        &mut self,
        chunks: &[Chunk<'_>],
        dispatch: &Dispatch,
        (token, space): (&mut MemoryToken, &AddressSpace),
        mixed: &mut Mixed,
        config: &Config,
    ) -> Vec<u64> {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, Into::into));
        let threads = match config.threads {
            0 => CORES.min(MAX_THREADS),
            threads => threads,
        };
        let (threads, mut steps) = (threads.min(chunks.len()), Vec::new());
        for _ in 0..if threads > 1 { ATTEMPTS } else { 0 } {
            let cx = BatchContext {
                dispatch,
                memory: token.snapshot(),
                space,
                mixed,
            };
            let filed = self.speculate(chunks, cx, threads);
            if self.ledger.is_sound() {
                steps.extend(filed.iter().map_while(|it| it.speculation.steps));
                for mapping in self.ledger.written() {
                    commit(token, mapping, &filed[..steps.len()], threads);
                }
            }
            let has_learnt = !self.ledger.surprises.is_empty() && !self.ledger.has_conflict;
            mixed.extend(&self.ledger.surprises);
            self.ledger.clear();
            self.recycle(filed);
            if !has_learnt {
                break;
            }
        }
        #[cfg(test)]
        for chunk in &chunks[..steps.len()] {
            self.groups_run += chunk.ids.len();
        }
        steps
    }

    /// Speculatively runs chunks from the first on, until one fails. They come in order, with no
    /// gap.
    fn speculate(
        &mut self,
        chunks: &[Chunk<'_>],
        cx: BatchContext<'_>,
        threads: usize,
    ) -> Vec<Filed> {
        let (next, listed) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let is_over = AtomicBool::new(false);
        let shared = Mutex::new((&mut self.ledger, Vec::new()));
        (self.states).resize_with(threads.max(self.states.len()), Worker::default);
        each_on_a_thread(
            self.states[..threads].iter_mut().enumerate(),
            |(number, worker)| {
                while !is_over.load(Relaxed) && listed.load(Relaxed) < MAX_LISTED {
                    let index = next.fetch_add(1, Relaxed);
                    let Some(chunk) = chunks.get(index) else {
                        break;
                    };
                    let speculation = worker.speculate(chunk, cx);
                    listed.fetch_add(speculation::size(&speculation.areas), Relaxed);
                    let (ledger, filed) = &mut *shared.lock();
                    ledger.enter(&speculation);
                    is_over.fetch_or(speculation.steps.is_none() || !ledger.is_sound(), Relaxed);
                    filed.push(Filed {
                        chunk: index,
                        worker: number,
                        speculation,
                    });
                }
            },
        );
        let (_, mut filed) = shared.into_inner();
        filed.sort_by_key(|it| it.chunk);
        filed
    }

    fn recycle(&mut self, filed: Vec<Filed>) {
        for Filed {
            worker,
            speculation,
            ..
        } in filed
        {
            // A list serves best in the role that it had, and a worker takes them from the end.
            let lists = speculation.areas.into_iter().map(|area| area.lists);
            self.states[worker].spare.extend(lists.rev());
        }
        for worker in &mut self.states {
            let mut kept = 0;
            worker.spare.retain(|lists| {
                kept += size_of_val(lists) + lists.writes.room() + lists.marks.room();
                kept <= MAX_KEPT
            });
        }
    }
}

/// Makes the writes to one mapping. Each thread takes some of its addresses, and all the
/// speculative runs.
fn commit(token: &mut MemoryToken, mapping: &Arc<Mapping>, filed: &[Filed], threads: usize) {
    let areas = filed.iter().flat_map(|it| &it.speculation.areas);
    let areas = areas.filter(|area| Arc::ptr_eq(&area.mapping, mapping));
    let lists: Vec<_> = areas
        .filter_map(|area| Some((area.written.clone()?, &area.lists.writes)))
        .collect();
    let spans = lists.iter().map(|(span, _)| span.clone());
    let Some(all) = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) else {
        return;
    };
    let listed: usize = lists.iter().map(|(_, writes)| writes.size()).sum();
    let len = (all.end - all.start) as usize;
    let mut bytes = token.bytes(&mapping.site, mapping.offset(all.start), len);
    let part = len.div_ceil(threads.min(1 + listed.min(len) / SHARE)) as u64;
    let mut origin = all.start;
    let windows = std::iter::from_fn(|| {
        let end = (origin + part).next_multiple_of(64).min(all.end);
        let window = bytes.split_off_mut(..(end - origin) as usize)?;
        (!window.is_empty()).then(|| (window, std::mem::replace(&mut origin, end)..end))
    });
    each_on_a_thread(windows, |(window, range)| {
        for (span, writes) in &lists {
            if span.start < range.end && range.start < span.end {
                writes.apply(window, range.start);
            }
        }
    });
    let mut written = Written::default();
    written.note(mapping, &all, listed as u64);
    written.release_zeros(token);
}

/// Does the jobs at once, one of them on this thread. So it does those whose thread cannot start.
fn each_on_a_thread<T: Send>(jobs: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
    let jobs = Mutex::new(jobs.collect::<Vec<T>>());
    let (count, take) = (jobs.lock().len(), || jobs.lock().pop());
    let serve = || std::iter::from_fn(take).for_each(&work);
    thread::scope(|scope| {
        for _ in 1..count {
            let builder = thread::Builder::new().name("ironwave-waves".into());
            if ironwave_core::surface::without_signals(|| builder.spawn_scoped(scope, serve))
                .is_err()
            {
                break;
            }
        }
        serve();
    });
}
