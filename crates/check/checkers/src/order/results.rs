//! What launches have written, for `ironwave check` to compare between wave sizes.

use std::hash::{Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;

use ironwave_observe::LaunchView;
use ironwave_programs::signature::demangle;
use ironwave_report::journal::{self, Entry, Launch, Output};
use rustc_hash::{FxHashMap, FxHasher};

use super::bits::runs;
use super::footprint::{Trail, UseKind};
use super::kernels::Running;
use super::memories::Name;
use crate::{Findings, Origin};

/// How many launches are recorded: in all, and of one kernel.
const MAX_LAUNCHES: usize = 2048;
const MAX_OF_KERNEL: usize = 16;
/// How many outputs of each are, and about how many words of each of those.
const MAX_OUTPUTS: usize = 8;
const SAMPLES: u64 = 128;

#[derive(Default)]
pub(super) struct Results {
    /// How many more launches are recorded.
    room: usize,
    launches: FxHashMap<String, usize>,
}

impl Results {
    pub fn from_env() -> Self {
        let is_wanted = std::env::var_os(journal::RESULTS).is_some();
        Self {
            room: if is_wanted { MAX_LAUNCHES } else { 0 },
            launches: FxHashMap::default(),
        }
    }

    pub fn record(
        &mut self,
        running: &Running,
        origin: &Origin,
        view: &mut LaunchView<'_>,
        findings: &Findings,
    ) {
        if self.room == 0 {
            return;
        }
        let (entry, grid) = (&view.dispatch.entry, &view.dispatch.grid);
        let count = self.launches.entry(entry.name.clone()).or_default();
        if *count == MAX_OF_KERNEL {
            return;
        }
        (*count, self.room) = (*count + 1, self.room - 1);
        let mut side = origin.side("writes");
        side.kernel = Some(demangle(&entry.name).unwrap_or_else(|| entry.name.clone()));
        let mut launch = Launch {
            side,
            wave_size: entry.wave_size.lanes(),
            grid: format!("{:?} in groups of {:?}", grid.size, grid.group),
            inputs: Vec::new(),
            outputs: Vec::new(),
        };
        let trails = running.footprint.trails.iter();
        let mut trails = Vec::from_iter(trails.filter_map(|trail| match trail.area.name {
            Name::Allocation(memory) => Some((memory, trail)),
            _ => None,
        }));
        trails.sort_by_key(|(memory, _)| *memory);
        for (memory, trail) in trails {
            let is_used = |kind: UseKind| !trail.layers[kind as usize].bits.is_empty();
            launch
                .inputs
                .extend(is_used(UseKind::Read).then_some(memory));
            if (is_used(UseKind::Write) || is_used(UseKind::Atomic))
                && launch.outputs.len() < MAX_OUTPUTS
            {
                let mut output = output(memory, trail, view);
                // An atomic may have chosen where each result goes.
                if is_used(UseKind::Write) && running.habits.has_returning_atomics.load(Relaxed) {
                    output.samples.clear();
                }
                launch.outputs.push(output);
            }
        }
        findings.record(Entry::Launched(Box::new(launch)));
    }
}

fn output(memory: u64, trail: &Trail, view: &mut LaunchView<'_>) -> Output {
    let layers = trail.layers[UseKind::Atomic as usize..].iter();
    let pieces = Vec::from_iter(layers.flat_map(|it| it.bits.pieces()));
    let written = || pieces.iter().flat_map(runs);
    let words: u64 = written().map(|it| (it.end - it.start).div_ceil(8)).sum();
    // An odd step meets each column of a matrix.
    let step = ((words / SAMPLES) | 1) as usize;
    let (mut shape, mut digest) = (FxHasher::default(), FxHasher::default());
    let (mut samples, mut skipped) = (Vec::new(), 0);
    for keys in written() {
        (keys.start - trail.area.key, keys.end - keys.start).hash(&mut shape);
        trail.read(&keys, view, |bytes| {
            digest.write(bytes);
            let words = bytes.chunks(8);
            samples.extend(words.clone().skip(skipped).step_by(step).map(|bytes| {
                // The last bytes stay the highest, where a number of any width has its exponent.
                (bytes.iter()).fold(0, |word: u64, byte| word >> 8 | u64::from(*byte) << 56)
            }));
            skipped = (skipped + step - words.len() % step) % step;
        });
    }
    Output {
        memory,
        shape: shape.finish(),
        digest: digest.finish(),
        samples,
    }
}
