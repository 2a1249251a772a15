//! Notices as `tracing` spans and events.

use std::collections::HashMap;
use std::sync::Mutex;

use ironwave_core::{Agent, CommandId, Interests, Notice, Stamp};
use tracing::Span;

use crate::lock;

const TARGET: &str = "ironwave::agent";

/// Gives each command a span named `command`, from its enqueue to its end, that follows from those
/// of the commands that it waits for. Every notice is an event, in its command's span if it has
/// one. A failure is a warning, and the rest is at the debug level. The target is `ironwave::agent`.
#[derive(Debug, Default)]
pub struct Tracing(Mutex<HashMap<CommandId, Span>>);

impl Tracing {
    /// An agent to attach to a runtime.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Agent for Tracing {
    fn interests(&self) -> Interests {
        Interests::all()
    }

    fn notify(&self, notice: &Notice, stamp: Stamp) {
        let Stamp {
            time, thread, call, ..
        } = stamp;
        let mut open = lock(&self.0);
        let span = match notice {
            Notice::CommandEnqueued {
                command,
                description,
                after,
                ..
            } => {
                let (queue, sequence) = (command.queue, command.sequence);
                let span = tracing::debug_span!(target: TARGET, parent: None, "command", queue, sequence, description);
                for cause in after.iter().filter_map(|it| open.get(it)) {
                    span.follows_from(cause);
                }
                open.insert(*command, span.clone());
                Some(span)
            }
            Notice::CommandSubmitted { command, .. } | Notice::CommandStarted { command, .. } => {
                open.get(command).cloned()
            }
            Notice::CommandFinished { command, .. } => open.remove(command),
            _ => None,
        };
        let parent = span.as_ref().and_then(Span::id);
        match notice {
            Notice::CommandFinished { result: Err(_), .. }
            | Notice::ProgramBuilt { result: Err(_), .. } => {
                tracing::warn!(target: TARGET, parent: parent, time, "{notice:?}");
            }
            _ => tracing::debug!(target: TARGET, parent: parent, time, thread, call, "{notice:?}"),
        }
    }
}
