//! Events.

use crate::prelude::*;

type Notify = Option<unsafe extern "C" fn(Handle, i32, *mut c_void)>;

creates!(
    fn clCreateUserEvent(context: Handle) -> Result<Handle> {
        Ok(hand_out(Event::user(&get(context)?)))
    }
);

returns_status!(
    fn clGetEventProfilingInfo(
        event: Handle,
        name: u32,
        size: usize,
        out: *mut c_void,
        needed: *mut usize,
    ) -> Result<()> {
        let time = get::<Event>(event)?.profiling_info(name)?;
        answer(time.into(), size, out, needed)
    }

    fn clWaitForEvents(count: u32, events: *const Handle) -> Result<()> {
        Event::wait_all(&objects(count, events)?)
    }

    fn clSetUserEventStatus(event: Handle, status: i32) -> Result<()> {
        get::<Event>(event)?.set_status(status)
    }

    fn clSetEventCallback(
        event: Handle,
        status: i32,
        notify: Notify,
        data: *mut c_void,
    ) -> Result<()> {
        let (event, notify, data) = (get::<Event>(event)?, required(notify)?, UserData::new(data));
        event.on_status(status, move |event, status| {
            notify(expose(event.clone()), status, data.get())
        })
    }
);
