//! Random programs, judged again by brute force: a matrix of all paths, and a set of bytes.

use std::collections::BTreeSet;

use ironwave::hip::{Stream, StreamFlags};
use ironwave::report::Kind;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::rig::{HipRig, Outcome, Rig, checked};

/// The null stream, two blocking streams, and three others.
const STREAMS: usize = 6;
/// The words of the one allocation, which spans pages.
const WORDS: usize = 2400;

#[derive(Clone, Copy, Debug)]
enum Work {
    Fill {
        to: usize,
        len: usize,
    },
    Copy {
        from: usize,
        to: usize,
        len: usize,
    },
    Consume {
        from: usize,
        to: usize,
        len: usize,
    },
    Comb {
        to: usize,
        len: usize,
        stride: usize,
    },
}

impl Work {
    /// The words that it reads, and those that it writes.
    fn words(self) -> [BTreeSet<usize>; 2] {
        match self {
            Self::Fill { to, len } => [BTreeSet::new(), (to..to + len).collect()],
            Self::Copy { from, to, len } | Self::Consume { from, to, len } => {
                [(from..from + len).collect(), (to..to + len).collect()]
            }
            Self::Comb { to, len, stride } => [
                BTreeSet::new(),
                (0..len).map(|at| to + at * stride).collect(),
            ],
        }
    }

    fn conflicts(self, other: Self) -> bool {
        let ([reads, writes], [their_reads, their_writes]) = (self.words(), other.words());
        !(writes.is_disjoint(&their_reads)
            && writes.is_disjoint(&their_writes)
            && reads.is_disjoint(&their_writes))
    }
}

#[derive(Clone, Debug)]
struct Command {
    stream: usize,
    work: Work,
    /// Whether its edges go through the host, and not through its stream.
    by_host: bool,
}

/// From an earlier command to a later one.
type Edge = (usize, usize);

fn commands() -> impl Strategy<Value = Vec<Command>> {
    let numbers = (
        0..4,
        0..WORDS / 2 - 200,
        0..WORDS / 2 - 200,
        1..200usize,
        2..6usize,
        any::<bool>(),
    );
    let work = numbers.prop_map(|(kind, low, high, len, stride, is_upward)| {
        let (low, high) = (low, high + WORDS / 2);
        let (from, to) = if is_upward { (low, high) } else { (high, low) };
        match kind {
            0 => Work::Fill { to, len },
            1 => Work::Copy { from, to, len },
            2 => Work::Consume { from, to, len },
            _ => Work::Comb {
                to: low,
                len,
                stride,
            },
        }
    });
    let command = (0..STREAMS, work, prop::bool::weighted(0.2));
    let command = command.prop_map(|(stream, work, by_host)| Command {
        stream,
        work,
        by_host,
    });
    prop::collection::vec(command, 2..30)
}

/// Whether there is a path from each command to each other.
fn paths(commands: &[Command], edges: &[Edge]) -> Vec<Vec<bool>> {
    let count = commands.len();
    let mut path = vec![vec![false; count]; count];
    for (earlier, later) in (0..count).flat_map(|later| (0..later).map(move |it| (it, later))) {
        let (from, to) = (commands[earlier].stream, commands[later].stream);
        let is_implicit = from.min(to) == 0 && from.max(to) <= 2;
        let is_edge = |&(first, second): &Edge| {
            first == earlier && (second == later || (commands[second].by_host && second < later))
        };
        path[earlier][later] = from == to || is_implicit || edges.iter().any(is_edge);
    }
    for via in 0..count {
        for (from, to) in (0..count).flat_map(|from| (0..count).map(move |to| (from, to))) {
            path[from][to] |= path[from][via] && path[via][to];
        }
    }
    path
}

/// The conflicts with no path, those that end first and are shortest first.
fn races(commands: &[Command], edges: &[Edge]) -> Vec<Edge> {
    let path = paths(commands, edges);
    let pairs = (0..commands.len()).flat_map(|later| (0..later).rev().map(move |it| (it, later)));
    let is_race = |&(a, b): &Edge| !path[a][b] && commands[a].work.conflicts(commands[b].work);
    pairs.filter(is_race).collect()
}

fn run(rig: &HipRig, commands: &[Command], edges: &[Edge]) -> Outcome {
    let (hip, memory) = (&rig.hip, rig.zeros(WORDS * 4));
    let blocking = || hip.stream_create_with_flags(StreamFlags::empty());
    let streams = [
        Stream::NULL,
        blocking()?,
        blocking()?,
        rig.a,
        rig.b,
        rig.stream(),
    ];
    let (at, mut events) = (|word: usize| memory.byte_add(word * 4), Vec::new());
    for (index, command) in commands.iter().enumerate() {
        let stream = streams[command.stream];
        for &(earlier, _) in edges.iter().filter(|edge| edge.1 == index) {
            match command.by_host {
                true => hip.event_synchronize(events[earlier])?,
                false => hip.stream_wait_event(stream, events[earlier])?,
            }
        }
        match command.work {
            Work::Fill { to, len } => hip.memset_async(at(to), 1, len * 4, stream),
            Work::Copy { from, to, len } => {
                hip.memcpy_dtod_async(at(to), at(from), len * 4, stream)
            }
            Work::Consume { from, to, len } => {
                rig.launch_items("consume", len as u32, &[&at(from), &at(to)], stream)
            }
            Work::Comb { to, len, stride } => {
                rig.launch_items("comb", len as u32, &[&at(to), &(stride as u32)], stream)
            }
        }?;
        events.push(hip.event_create()?);
        hip.event_record(events[index], stream)?;
    }
    Ok(())
}

#[test]
fn ordered_programs_are_silent_and_each_needed_edge_is_missed() {
    let config = Config {
        cases: 50,
        failure_persistence: None,
        ..Config::default()
    };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let broken = std::cell::Cell::new(0);
    let result = runner.run(&(commands(), 0..1000u64), |(commands, seed)| {
        let mut edges = Vec::new();
        while let Some(&race) = races(&commands, &edges).first() {
            edges.push(race);
        }
        let found = |edges: &[Edge]| HipRig::run(checked(seed), |rig| run(rig, &commands, edges));
        prop_assert_eq!(found(&edges), []);
        for removed in 0..edges.len() {
            let mut fewer = edges.clone();
            fewer.remove(removed);
            let (is_racy, found) = (!races(&commands, &fewer).is_empty(), found(&fewer));
            prop_assert_eq!(!found.is_empty(), is_racy, "without {:?}", edges[removed]);
            prop_assert!(
                found
                    .iter()
                    .all(|it| it.kind == Kind::StreamRace && it.is_error())
            );
            broken.set(broken.get() + usize::from(is_racy));
        }
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(broken.get() > 50, "{broken:?}");
}
