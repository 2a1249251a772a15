//! Drafts the stretches of a sweep on several threads, and makes their writes.
//!
//! The threads live for one call, so an idle simulator has none, and a process can fork.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::thread;

use parking_lot::Mutex;

use super::Stretch;
use super::draft::{self, Desk, Draft, Scene};
use super::ledger::{Ledger, Mixed};
use crate::Config;
use crate::launch::Dispatch;
use crate::memory::{AddressSpace, Bus, Mapping};

/// The most threads that are used unasked.
const MAX_THREADS: usize = 8;
/// The bytes of lists at which no more drafts start.
const MAX_LISTED: usize = 64 << 20;
/// The bytes of lists that a desk keeps for the next sweep.
const MAX_KEPT: usize = 32 << 20;
/// Each attempt but the last learns of mappings that are mixed.
const ATTEMPTS: usize = 3;
/// The bytes of listed writes that are worth a thread. Tests have fewer, and must split them too.
const SHARE: usize = if cfg!(test) { 256 << 10 } else { 2 << 20 };

/// What the threads keep between sweeps.
#[derive(Default)]
pub(crate) struct Crew {
    desks: Vec<Desk>,
    ledger: Ledger,
    #[cfg(test)]
    pub groups_run: usize,
}

/// A draft, with the position of its stretch and of the desk that made it.
struct Filed {
    stretch: usize,
    desk: usize,
    draft: Draft,
}

impl Crew {
    /// Runs as many of the first `stretches` as it can, and gives the steps of each.
    pub(super) fn run(
        &mut self,
        stretches: &[Stretch<'_>],
        dispatch: &Dispatch,
        (bus, space): (&mut Bus, &AddressSpace),
        mixed: &mut Mixed,
        config: &Config,
    ) -> Vec<u64> {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| thread::available_parallelism().map_or(1, Into::into));
        let threads = match config.threads {
            0 => CORES.min(MAX_THREADS),
            threads => threads,
        };
        let (threads, mut steps) = (threads.min(stretches.len()), Vec::new());
        for _ in 0..if threads > 1 { ATTEMPTS } else { 0 } {
            let scene = Scene {
                dispatch,
                memory: bus.snapshot(),
                space,
                mixed,
            };
            let filed = self.draft(stretches, scene, threads);
            if self.ledger.is_sound() {
                steps.extend(filed.iter().map_while(|it| it.draft.steps));
                for mapping in self.ledger.written() {
                    commit(bus, mapping, &filed[..steps.len()], threads);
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
        for stretch in &stretches[..steps.len()] {
            self.groups_run += stretch.ids.len();
        }
        steps
    }

    /// Drafts stretches from the first on, until one fails. They come in order, with no gap.
    fn draft(&mut self, stretches: &[Stretch<'_>], scene: Scene<'_>, threads: usize) -> Vec<Filed> {
        let (next, listed) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let is_over = AtomicBool::new(false);
        let shared = Mutex::new((&mut self.ledger, Vec::new()));
        (self.desks).resize_with(threads.max(self.desks.len()), Desk::default);
        each_on_a_thread(
            self.desks[..threads].iter_mut().enumerate(),
            |(number, desk)| {
                while !is_over.load(Relaxed) && listed.load(Relaxed) < MAX_LISTED {
                    let index = next.fetch_add(1, Relaxed);
                    let Some(stretch) = stretches.get(index) else {
                        break;
                    };
                    let draft = desk.draft(stretch, scene);
                    listed.fetch_add(draft::size(&draft.areas), Relaxed);
                    let (ledger, filed) = &mut *shared.lock();
                    ledger.enter(&draft);
                    is_over.fetch_or(draft.steps.is_none() || !ledger.is_sound(), Relaxed);
                    filed.push(Filed {
                        stretch: index,
                        desk: number,
                        draft,
                    });
                }
            },
        );
        let (_, mut filed) = shared.into_inner();
        filed.sort_by_key(|it| it.stretch);
        filed
    }

    fn recycle(&mut self, filed: Vec<Filed>) {
        for Filed { desk, draft, .. } in filed {
            // A list serves best in the role that it had, and a desk takes them from the end.
            let lists = draft.areas.into_iter().map(|area| area.lists);
            self.desks[desk].spare.extend(lists.rev());
        }
        for desk in &mut self.desks {
            let mut kept = 0;
            desk.spare.retain(|lists| {
                kept += size_of_val(lists) + lists.writes.room() + lists.marks.room();
                kept <= MAX_KEPT
            });
        }
    }
}

/// Makes the writes to one mapping. Each thread takes some of its addresses, and all the drafts.
fn commit(bus: &mut Bus, mapping: &Arc<Mapping>, filed: &[Filed], threads: usize) {
    let areas = filed.iter().flat_map(|it| &it.draft.areas);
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
    let mut bytes = bus.bytes(&mapping.site, mapping.offset(all.start), len);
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
}

/// Does the jobs at once, one of them on this thread. So it does those whose thread cannot start.
fn each_on_a_thread<T: Send>(jobs: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
    let jobs = Mutex::new(jobs.collect::<Vec<T>>());
    let (count, take) = (jobs.lock().len(), || jobs.lock().pop());
    let serve = || std::iter::from_fn(take).for_each(&work);
    thread::scope(|scope| {
        for _ in 1..count {
            let builder = thread::Builder::new().name("ironwave-waves".into());
            if builder.spawn_scoped(scope, serve).is_err() {
                break;
            }
        }
        serve();
    });
}
