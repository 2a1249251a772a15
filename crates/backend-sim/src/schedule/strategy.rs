//! The four ways in which seeds schedule commands.

use smallvec::SmallVec;

/// The host, among the keys of queues.
const HOST: u64 = 0;

pub(crate) struct Strategy {
    seed: u64,
    style: Style,
    /// The choices so far.
    choices: u64,
    /// Those whose priority was lowered, lowest last.
    demoted: SmallVec<[u64; 2]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    /// Nothing runs before the host waits, and queues take slices at random.
    Lazy,
    /// All that can run does so before an enqueue returns.
    Eager,
    /// Probabilistic concurrency testing (Burckhardt et al., 2010): the host and each queue have a
    /// priority, the highest runs, and the winner of these choices drops to the lowest.
    Priorities([u64; 2]),
    /// After each enqueue a coin says whether another command runs first.
    Mixed,
}

impl Strategy {
    pub fn new(seed: u64) -> Self {
        // The run's length is unknown, so each seed guesses one.
        let length = 8 << (2 * (seed / 4 % 4));
        let style = match seed % 4 {
            _ if seed == 0 => Style::Lazy,
            1 => Style::Lazy,
            2 => Style::Eager,
            3 => Style::Priorities([1, 2].map(|which| mix(seed, 1, which) % length)),
            _ => Style::Mixed,
        };
        Self {
            seed,
            style,
            choices: 0,
            demoted: SmallVec::new(),
        }
    }

    /// Whether a query is answered before the devices advance: under every second lazy seed.
    pub fn answers_before_step(seed: u64) -> bool {
        seed % 8 == 5
    }

    pub fn is_lazy(&self) -> bool {
        self.style == Style::Lazy
    }

    /// Whether a command of one of `queues` runs before the host goes on.
    pub fn yields(&mut self, queues: &[u64]) -> bool {
        match self.style {
            Style::Lazy => false,
            Style::Eager => true,
            Style::Priorities(_) => {
                self.highest(queues.iter().copied().chain([HOST])) != Some(HOST)
            }
            Style::Mixed => {
                self.choices += 1;
                mix(self.seed, 2, self.choices).is_multiple_of(2)
            }
        }
    }

    /// The one of `rivals` with the highest priority, unless this strategy has no priorities.
    pub fn highest(&mut self, rivals: impl Iterator<Item = u64> + Clone) -> Option<u64> {
        let Style::Priorities(changes) = self.style else {
            return None;
        };
        let winner = |demoted: &[u64]| {
            let depth = |key| demoted.iter().rposition(|other| *other == key);
            let rank = |key: &u64| (depth(*key), mix(self.seed, 3, *key));
            rivals.clone().min_by_key(rank)
        };
        if changes.contains(&self.choices) {
            self.demoted.extend(winner(&self.demoted));
        }
        self.choices += 1;
        winner(&self.demoted)
    }
}

/// The `index`th number of one of a seed's streams. Stored seeds depend on it, so it cannot change.
#[doc(hidden)]
pub fn mix(seed: u64, stream: u64, index: u64) -> u64 {
    // SplitMix64's finaliser.
    let stir = |state: u64, input: u64| {
        let x = (state ^ input).wrapping_add(0x9e37_79b9_7f4a_7c15);
        let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        x ^ (x >> 31)
    };
    [seed, stream, index].into_iter().fold(0, stir)
}
