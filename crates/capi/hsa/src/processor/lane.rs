//! One of core's queues, and the signals that its commands will lower.

use std::collections::VecDeque;

use ironwave::{Error, Event, QueueOptions};

use super::Signals;
use crate::process::Hsa;
use crate::status::Result;
use crate::system::now;

pub(super) struct Lane {
    pub queue: ironwave::Queue,
    flights: VecDeque<Flight>,
    last_end: u64,
}

struct Flight {
    /// A packet that could not run has none.
    event: Option<Event>,
    signal: u64,
    since: u64,
}

impl Lane {
    pub fn new(hsa: &Hsa, gpu: usize) -> Result<Self> {
        let options = QueueOptions::new().with_device(gpu).with_manual_order();
        Ok(Self {
            queue: hsa.context.queue_with(options)?,
            flights: VecDeque::new(),
            last_end: 0,
        })
    }

    pub fn is_idle(&self) -> bool {
        self.flights.is_empty()
    }

    pub fn add(&mut self, event: Option<Event>, signal: u64) {
        self.flights.push_back(Flight {
            event,
            signal,
            since: now(),
        });
    }

    /// How the oldest command has ended, if it has.
    pub fn outcome(&self) -> Option<Result<(), Error>> {
        self.flights
            .front()?
            .event
            .as_ref()
            .map_or(Some(Ok(())), Event::outcome)
    }

    /// Lowers the oldest command's signal. Its times are the host's, from when it could start.
    pub fn retire(&mut self, hsa: &Hsa, signals: &mut Signals) {
        if let Some(Flight {
            event,
            signal,
            since,
        }) = self.flights.pop_front()
        {
            let start = since.max(self.last_end);
            self.last_end = now().max(start + 1);
            signals.lower(hsa, signal, event, [start, self.last_end]);
        }
    }

    /// Forgets its commands, and gives their signals.
    pub fn abandon(&mut self) -> impl Iterator<Item = u64> {
        self.flights.drain(..).map(|it| it.signal)
    }
}
