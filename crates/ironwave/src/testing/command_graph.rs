//! A generated program of fills and copies, with exactly the events that it needs.

use std::collections::BTreeSet;
use std::ops::Range;

use ironwave_core::command::{CopyBuffer, FillBuffer};
use ironwave_core::{Context, Event, QueueOptions, Result};

pub(super) const QUEUES: usize = 4;
pub(super) const BUFFERS: usize = 3;
pub(super) const LEN: usize = 16;

/// A program of fills and copies on several queues, over buffers of `u32`.
///
/// Each two commands that conflict are ordered, and no edge is spare: without any one of them the
/// program has a race.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandGraph {
    /// Each with its queue.
    commands: Vec<(usize, Action)>,
    edges: Vec<(usize, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Fill(Span, u32),
    Copy(Span, Span),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub buffer: usize,
    pub range: Range<usize>,
}

impl Span {
    fn overlaps(&self, other: &Self) -> bool {
        let (a, b) = (&self.range, &other.range);
        self.buffer == other.buffer && a.start < b.end && b.start < a.end
    }
}

impl Action {
    /// Whether it writes what `other` uses.
    fn disturbs(&self, other: &Self) -> bool {
        let (Self::Fill(written, _) | Self::Copy(_, written)) = self;
        match other {
            Self::Fill(to, _) => written.overlaps(to),
            Self::Copy(from, to) => written.overlaps(from) || written.overlaps(to),
        }
    }
}

impl CommandGraph {
    pub(super) fn new(commands: Vec<(usize, Action)>) -> Self {
        let (mut edges, mut pasts) = (Vec::new(), Vec::<BTreeSet<usize>>::new());
        for (index, (queue, action)) in commands.iter().enumerate() {
            let mut past = BTreeSet::from([index]);
            // Latest first, so that an edge which another implies is never added.
            for (earlier, (its_queue, other)) in commands[..index].iter().enumerate().rev() {
                let conflicts = action.disturbs(other) || other.disturbs(action);
                if !past.contains(&earlier) && (its_queue == queue || conflicts) {
                    edges.extend((its_queue != queue).then_some((earlier, index)));
                    past.extend(&pasts[earlier]);
                }
            }
            pasts.push(past);
        }
        Self { commands, edges }
    }

    /// The waits between queues: the second command of each pair waits for the first's event.
    pub fn edges(&self) -> &[(usize, usize)] {
        &self.edges
    }

    /// The same program with one of [`CommandGraph::edges`] missing.
    #[must_use]
    pub fn without(&self, edge: (usize, usize)) -> Self {
        let mut graph = self.clone();
        graph.edges.retain(|other| *other != edge);
        graph
    }

    /// What the buffers hold if the commands run one after another.
    pub fn expected(&self) -> Vec<Vec<u32>> {
        let mut buffers = vec![vec![0; LEN]; BUFFERS];
        for (_, action) in &self.commands {
            match action {
                Action::Fill(to, value) => buffers[to.buffer][to.range.clone()].fill(*value),
                Action::Copy(from, to) => {
                    let values = buffers[from.buffer][from.range.clone()].to_vec();
                    buffers[to.buffer][to.range.clone()].copy_from_slice(&values);
                }
            }
        }
        buffers
    }

    /// Runs it on queues that wait only where an edge says so, and returns what the buffers hold.
    ///
    /// # Errors
    /// Those of [`Context::buffer`] and [`Event::wait`], such as after an injected fault.
    pub fn run(&self, context: &Context) -> Result<Vec<Vec<u32>>> {
        let first = context.queue()?;
        let buffers = (0..BUFFERS).map(|_| first.zeros::<u32>(LEN));
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        first.finish_blocking()?;
        let queues = (0..QUEUES).map(|index| {
            let options = QueueOptions::new().with_device(index % context.devices().len());
            context.queue_with(options.with_manual_order())
        });
        let queues = queues.collect::<Result<Vec<_>>>()?;
        let part = |span: &Span| buffers[span.buffer].slice(span.range.clone());
        let mut events: Vec<Event> = Vec::new();
        for (index, (queue, action)) in self.commands.iter().enumerate() {
            let edges = self.edges.iter().filter(|edge| edge.1 == index);
            let after: Vec<_> = edges.map(|edge| events[edge.0].clone()).collect();
            let queue = &queues[*queue];
            let enqueued = match action {
                Action::Fill(to, value) => {
                    queue.enqueue_after(&after, FillBuffer::new(&part(to)?, *value))
                }
                Action::Copy(from, to) => {
                    queue.enqueue_after(&after, CopyBuffer::new(&part(from)?, &part(to)?))
                }
            };
            events.push(enqueued?.event());
        }
        queues.iter().try_for_each(|it| it.finish_blocking())?;
        let read = |buffer| Ok(first.download(buffer)?.wait()?);
        buffers.iter().map(read).collect()
    }
}
