//! The statuses of events, from core's notices.
//!
//! Core announces a command before its OpenCL event exists, so what is announced is kept until then.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;

use ironwave::{Agent, CommandId, Interests, Notice, Stamp};
use ironwave_capi_common::{Callback, PerProcess, fire, lock, now};

use super::objects;
use crate::prelude::*;

static STATE: PerProcess<Mutex<State>> = PerProcess::new();

#[derive(Default)]
struct State {
    commands: BTreeMap<CommandId, Command>,
    outbox: VecDeque<(Arc<Event>, Change)>,
    is_draining: bool,
    /// The calls that may yet put a change before those that are posted meanwhile.
    holds: usize,
}

#[derive(Default)]
struct Command {
    announced: Vec<Change>,
    events: Vec<Arc<Event>>,
}

#[derive(Clone)]
struct Change {
    status: ironwave::Result<i32>,
    time: i64,
}

impl Change {
    fn new(status: ironwave::Result<i32>) -> Self {
        let time = now();
        Self { status, time }
    }

    fn is_final(&self) -> bool {
        !matches!(self.status, Ok(CL_QUEUED | CL_SUBMITTED | CL_RUNNING))
    }
}

/// The agent of core's that listens for the C agents.
pub(super) struct Listener;

impl Agent for Listener {
    fn interests(&self) -> Interests {
        Interests::COMMANDS
    }

    fn notify(&self, notice: &Notice, _: Stamp) {
        let (command, status) = match notice {
            Notice::CommandEnqueued { command, .. } => (command, Ok(CL_QUEUED)),
            Notice::CommandSubmitted { command, .. } => (command, Ok(CL_SUBMITTED)),
            Notice::CommandStarted { command, .. } => (command, Ok(CL_RUNNING)),
            Notice::CommandFinished {
                command, result, ..
            } => (command, result.clone().map(|()| CL_COMPLETE)),
            Notice::CommandFreed { command, .. } => {
                let _forgotten = lock(&STATE).commands.remove(command);
                return;
            }
            _ => return,
        };
        let change = Change::new(status);
        let mut state = lock(&STATE);
        let command = state.commands.entry(*command).or_default();
        let events = match change.is_final() {
            true => std::mem::take(&mut command.events),
            false => command.events.clone(),
        };
        command.announced.push(change.clone());
        let changes = events.into_iter().map(|event| (event, change.clone()));
        state.outbox.extend(changes);
        drop(state);
        drain();
    }
}

/// Announces the event of a command that uses `mems` on `device`, and what it has been through.
pub(super) fn enqueued(event: &Arc<Event>, device: &Arc<Device>, mems: &[&Mem]) {
    objects::announce(event);
    let command = event.info(CL_EVENT_COMMAND_TYPE).ok();
    if command.and_then(|it| it.number()) != Some(CL_COMMAND_MIGRATE_MEM_OBJECTS.into()) {
        for mem in mems {
            objects::acquire(mem.handle(), Some(device), false);
        }
    }
    let Ok(core) = event.core() else { return };
    let mut state = lock(&STATE);
    let announced = match (core.command(), core.outcome()) {
        (Some(id), outcome) if outcome.is_none() || state.commands.contains_key(&id) => {
            let command = state.commands.entry(id).or_default();
            if !command.announced.last().is_some_and(Change::is_final) {
                command.events.push(event.clone());
            }
            command.announced.clone()
        }
        // It had nothing to do, and shares the end of a command that is long gone.
        (_, Some(Err(error))) => [Ok(CL_QUEUED), Err(error)].map(Change::new).into(),
        _ => [CL_QUEUED, CL_SUBMITTED, CL_RUNNING, CL_COMPLETE]
            .map(|status| Change::new(Ok(status)))
            .into(),
    };
    let changes = announced.into_iter().map(|change| (event.clone(), change));
    state.outbox.extend(changes);
    drop(state);
    drain();
}

pub(super) fn user_event_made(event: Arc<Event>) {
    let change = Change::new(Ok(CL_SUBMITTED));
    lock(&STATE).outbox.push_back((event, change));
    drain();
}

/// Has `set` give a user event `status`, and tells of that before the changes that it causes.
pub(super) fn set_user_event(event: Arc<Event>, status: i32, set: impl FnOnce() -> i32) -> i32 {
    let mut state = lock(&STATE);
    state.holds += 1;
    let (place, change) = (state.outbox.len(), Change::new(Ok(status)));
    drop(state);
    let result = set();
    let mut state = lock(&STATE);
    state.holds -= 1;
    if result == CL_SUCCESS {
        state.outbox.insert(place, (event.clone(), change));
    }
    drop(state);
    drain();
    result
}

/// Fires the changes in order, unless another call is doing so.
fn drain() {
    let mut state = lock(&STATE);
    if std::mem::replace(&mut state.is_draining, true) {
        return;
    }
    while state.holds == 0
        && let Some((event, change)) = state.outbox.pop_front()
    {
        drop(state);
        let (handle, is_final) = (expose(event.clone()), change.is_final());
        let status = change
            .status
            .unwrap_or_else(|error| event.status_for(error));
        fire(handle, Callback::StatusChanged(status, change.time));
        drop(event);
        if is_final {
            objects::settled(handle);
        }
        state = lock(&STATE);
    }
    state.is_draining = false;
}
