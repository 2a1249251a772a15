//! Going on after a kernel's fault with all memory and handles, as the next test of a process must.

use ironwave_core::command::Marker;
use ironwave_core::{Event, Status};

use crate::Hip;
use crate::backlog::Waiter;
use crate::order::enqueue;

fn has_failed(event: &Event) -> bool {
    matches!(event.status(), Status::Failed(_))
}

impl Hip {
    /// Makes each device that has faulted usable again. Unlike a reset, it frees nothing.
    #[doc(hidden)]
    pub fn forget_faults(&self) {
        for device in 0..self.get_device_count() {
            let mut state = self.state();
            let (tails, _) = state.tails(device, Waiter::Host);
            if state.devices[device].fault.take().is_none() && !tails.iter().any(has_failed) {
                continue;
            }
            state.devices[device].backlog = Default::default();
            let streams = state.streams.0.values().filter(|it| it.device == device);
            let queues = Vec::from_iter(streams.map(|it| it.queue.clone()));
            drop(state);
            for queue in queues.iter().filter(|it| has_failed(&it.last_event())) {
                // The wait clears the failure. A later one is for the stream's last command.
                let _ = queue.last_event().wait();
                let _ = enqueue(queue, &[], Marker);
            }
        }
    }
}
