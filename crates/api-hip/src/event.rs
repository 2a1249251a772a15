//! Events.

use ironwave_core::backend::observer::{Call, RuntimeEvent};
use ironwave_core::graph::NodeId;
use ironwave_core::{self as core};

use crate::error::require;
use crate::state::State;
use crate::{ErrorCode, Event, Graph, Hip, NodeParams, Result, Stream};

bitflags::bitflags! {
    /// The flags of an event. The empty set is `hipEventDefault`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct EventFlags: u32 {
        /// `hipEventBlockingSync`
        const BLOCKING_SYNC = 1;
        /// `hipEventDisableTiming`
        const DISABLE_TIMING = 2;
        /// `hipEventInterprocess`, which needs `DISABLE_TIMING`.
        const INTERPROCESS = 4;
        /// `hipEventDisableSystemFence`
        const DISABLE_SYSTEM_FENCE = 1 << 29;
        /// `hipEventReleaseToDevice`
        const RELEASE_TO_DEVICE = 1 << 30;
        /// `hipEventReleaseToSystem`
        const RELEASE_TO_SYSTEM = 1 << 31;
    }
}

pub(crate) struct EventState {
    pub device: usize,
    flags: EventFlags,
    pub record: Record,
}

/// An event's latest record.
#[derive(Clone)]
pub(crate) enum Record {
    Never,
    Live(core::Event),
    /// It stands for these nodes for as long as the capture with this id lasts.
    Captured(Graph, u64, Vec<NodeId>),
}

impl State {
    /// An event's device and the record that the host can wait for, if it has one.
    pub fn live_record(&mut self, event: Event) -> Result<(usize, Option<core::Event>)> {
        let EventState { device, record, .. } = self.events.get(event)?;
        match *record {
            Record::Live(ref live) => Ok((*device, Some(live.clone()))),
            Record::Captured(graph, id, _) if self.capture_id(graph) == Some(id) => {
                let cause = "the host asked about an event that was recorded in a capture";
                Err(self.spoil(graph, ErrorCode::CapturedEvent, cause))
            }
            _ => Ok((*device, None)),
        }
    }
}

impl Hip {
    /// `hipEventCreate`
    ///
    /// # Errors
    /// None: the default flags are valid.
    pub fn event_create(&self) -> Result<Event> {
        self.event_create_with_flags(EventFlags::empty())
    }

    /// `hipEventCreateWithFlags`
    ///
    /// # Errors
    /// `InvalidValue` for both release scopes, or for `INTERPROCESS` without `DISABLE_TIMING`.
    pub fn event_create_with_flags(&self, flags: EventFlags) -> Result<Event> {
        let _call = Call::enter("hipEventCreate");
        let scopes = EventFlags::RELEASE_TO_DEVICE | EventFlags::RELEASE_TO_SYSTEM;
        require(!flags.contains(scopes), "an event has one release scope")?;
        let is_timed = !flags.contains(EventFlags::DISABLE_TIMING);
        let is_shared = flags.contains(EventFlags::INTERPROCESS);
        require(
            !(is_shared && is_timed),
            "an interprocess event has no timing",
        )?;
        let state = &mut *self.state();
        let event = EventState {
            device: state.activate(),
            flags,
            record: Record::Never,
        };
        let event = state.events.add(&mut state.mint, event);
        state.track("event", event.0, 0);
        Ok(event)
    }

    /// `hipEventDestroy`. What waits for it still does.
    ///
    /// # Errors
    /// `InvalidHandle` if the event is stale.
    pub fn event_destroy(&self, event: Event) -> Result {
        let mut state = self.state();
        state.untrack("event", event.0);
        state.events.remove(event).map(drop)
    }

    /// `hipEventRecord`. The event and the stream are of one device.
    ///
    /// # Errors
    /// `InvalidHandle` if the two are of different devices, and the
    /// [work errors](Self#work-errors).
    pub fn event_record(&self, event: Event, stream: Stream) -> Result {
        let _call = Call::enter("hipEventRecord");
        let mut state = self.state();
        let is_same = state.events.get(event)?.device == state.stream(stream)?.device;
        let cause = "the event and the stream are of different devices";
        ErrorCode::InvalidHandle.unless(is_same, cause)?;
        let record = match state.captured_record(stream)? {
            Some(captured) => captured,
            None => {
                let route = state.route(stream)?;
                drop(state);
                let marker = route.mark()?;
                state = self.state();
                Record::Live(marker)
            }
        };
        state.events.get_mut(event)?.record = record;
        Ok(())
    }

    /// `hipStreamWaitEvent`: waits for the event's latest record, if it has one.
    ///
    /// # Errors
    /// `StreamCaptureMerge` for an event of another capture, `StreamCaptureIsolation` for one from
    /// outside the stream's capture, and the [work errors](Self#work-errors).
    pub fn stream_wait_event(&self, stream: Stream, event: Event) -> Result {
        let _call = Call::enter("hipStreamWaitEvent");
        let mut state = self.state();
        let record = state.events.get(event)?.record.clone();
        if state.wait_in_capture(stream, &record)? {
            return Ok(());
        }
        let mut route = state.route(stream)?;
        drop(state);
        if let Record::Live(live) = record {
            route.after.push(live);
            route.mark()?;
        } else {
            (self.context().runtime()).emit(|| RuntimeEvent::UnrecordedWait(route.queue.id()));
        }
        Ok(())
    }

    /// `hipEventRecordWithFlags` with `hipEventRecordExternal`. In a capture it adds a node, so that
    /// each launch of the graph records the event.
    ///
    /// # Errors
    /// As for [`Hip::event_record`]. In a capture a stale event gives `InvalidValue`.
    pub fn event_record_external(&self, event: Event, stream: Stream) -> Result {
        let is_capturing = self.state().is_capturing(stream)?;
        match is_capturing {
            true => self.submit_params(stream, NodeParams::EventRecord(event)),
            false => self.event_record(event, stream),
        }
    }

    /// `hipStreamWaitEvent` with `hipEventWaitExternal`. In a capture it adds a node, so that each
    /// launch of the graph waits for the record that the event has then.
    ///
    /// # Errors
    /// As for [`Hip::stream_wait_event`]. In a capture a stale event gives `InvalidValue`.
    pub fn stream_wait_event_external(&self, stream: Stream, event: Event) -> Result {
        let is_capturing = self.state().is_capturing(stream)?;
        match is_capturing {
            true => self.submit_params(stream, NodeParams::WaitEvent(event)),
            false => self.stream_wait_event(stream, event),
        }
    }

    /// `hipEventQuery`: `false` is `hipErrorNotReady`. An event never recorded is complete.
    ///
    /// # Errors
    /// `CapturedEvent` if a running capture recorded it, and the [fault](Self#faults) of its work.
    pub fn event_query(&self, event: Event) -> Result<bool> {
        let _call = Call::enter("hipEventQuery");
        let (device, record) = self.state().live_record(event)?;
        self.query(device, record.as_slice())
    }

    /// `hipEventSynchronize`
    ///
    /// # Errors
    /// `CapturedEvent` if a running capture recorded it, and the [wait errors](Self#wait-errors).
    pub fn event_synchronize(&self, event: Event) -> Result {
        let _call = Call::enter("hipEventSynchronize");
        let (device, record) = self.state().live_record(event)?;
        self.wait(device, record.as_slice())?;
        self.release_pools(device);
        Ok(())
    }

    /// `hipEventElapsedTime`, in milliseconds of the device's clock.
    ///
    /// # Errors
    /// `InvalidHandle` if either has no record or no timing, or their devices differ. `NotReady` if
    /// either is not complete, and those of [`Hip::event_query`].
    pub fn event_elapsed_time(&self, start: Event, stop: Event) -> Result<f32> {
        let timed = |event: Event| -> Result<(usize, core::Event)> {
            let mut state = self.state();
            let flags = state.events.get(event)?.flags;
            let (device, record) = state.live_record(event)?;
            let record = record.filter(|_| !flags.contains(EventFlags::DISABLE_TIMING));
            let cause = "the event was never recorded, or has no timing";
            Ok((
                device,
                record.ok_or(ErrorCode::InvalidHandle.because(cause))?,
            ))
        };
        let ((device, start), (other, stop)) = (timed(start)?, timed(stop)?);
        let cause = "the events are of different devices";
        ErrorCode::InvalidHandle.unless(device == other, cause)?;
        let both = [start, stop];
        ErrorCode::NotReady.unless(self.query(device, &both)?, "an event is not complete")?;
        let (start, stop) = (both[0].timestamps()?.ended, both[1].timestamps()?.ended);
        let milliseconds = || (stop.wrapping_sub(start).cast_signed() as f64 / 1e6) as f32;
        Ok(ironwave_isolation::with_default_floats(milliseconds))
    }
}
