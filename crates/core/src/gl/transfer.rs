//! Acquire and release: a host function that calls OpenGL, and a copy, in the order of a queue.

use std::ptr::NonNull;
use std::sync::Arc;

use super::Object;
use crate::command::{HostFn, Marker, RawTransfer};
use crate::engine::Request;
use crate::surface::{HostBlock, QueueSet};
use crate::sync::lock;
use crate::{Buffer, Command, Error, Event, Queue, Result, UserEvent};

/// Which way the bytes go.
#[derive(Clone, Copy)]
enum Way {
    Acquire,
    Release,
}

impl Queue {
    /// Enqueues a copy of `object` into `buffer`, which has its size. For a texture that is
    /// [`Image::bytes`](crate::Image::bytes). OpenGL's commands on it must have finished by then.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the sizes differ, [`Error::OutOfMemory`] if the host has no room for
    /// the copy, and [those of every enqueue](Queue#errors). If the object has been deleted or
    /// resized, the wait gives [`Error::Gl`].
    pub fn acquire_gl(&self, object: &Object, buffer: &Buffer<u8>) -> Result<Event> {
        self.transfer_gl(Way::Acquire, object, buffer)
    }

    /// Enqueues the copy back. OpenGL may use `object` again once the event has finished.
    ///
    /// # Errors
    /// As for [`Queue::acquire_gl`].
    pub fn release_gl(&self, object: &Object, buffer: &Buffer<u8>) -> Result<Event> {
        self.transfer_gl(Way::Release, object, buffer)
    }

    /// Automatic order covers `object` as it does a buffer.
    fn transfer_gl(&self, way: Way, object: &Object, buffer: &Buffer<u8>) -> Result<Event> {
        let submit = |request: Request, after: &[Event]| self.submit(request, after);
        if !self.options().automatic_order {
            return enqueue(way, object, buffer, &[], submit);
        }
        let engine = &buffer.region.allocation.context().engine;
        let is_due =
            |it: &Event| Arc::ptr_eq(&it.point().timeline.engine, engine) && it.outcome().is_none();
        let last = lock(&object.last).clone().filter(is_due);
        let done = enqueue(way, object, buffer, last.as_slice(), submit)?;
        *lock(&object.last) = Some(done.clone());
        Ok(done)
    }
}

impl QueueSet {
    /// [`Queue::acquire_gl`], after `events`.
    ///
    /// # Errors
    /// As for [`Queue::acquire_gl`].
    pub fn acquire_gl(&self, events: &[Event], object: &Object, to: &Buffer<u8>) -> Result<Event> {
        enqueue(Way::Acquire, object, to, events, |r, after| {
            self.submit(r, after)
        })
    }

    /// [`Queue::release_gl`], after `events`.
    ///
    /// # Errors
    /// As for [`Queue::acquire_gl`].
    pub fn release_gl(
        &self,
        events: &[Event],
        object: &Object,
        from: &Buffer<u8>,
    ) -> Result<Event> {
        enqueue(Way::Release, object, from, events, |r, after| {
            self.submit(r, after)
        })
    }
}

fn enqueue(
    way: Way,
    object: &Object,
    buffer: &Buffer<u8>,
    after: &[Event],
    submit: impl Fn(Request, &[Event]) -> Result<Event>,
) -> Result<Event> {
    let (size, len) = (object.size(), buffer.len());
    if size != len {
        let reason = format!("it has {len} bytes, and the OpenGL object has {size}");
        return Err(Error::invalid("buffer", reason));
    }
    let block = Arc::new(HostBlock::pageable(size, 64)?);
    // SAFETY: the request owns the block, and the host function is ordered with it below.
    let mut copy = request(unsafe {
        match way {
            Way::Acquire => RawTransfer::write(buffer, block.bytes()).lower(),
            Way::Release => RawTransfer::read(buffer, block.bytes()).lower(),
        }
    })?;
    copy.keep = Some(block.clone());

    // A host function has no error of its own, so an event carries OpenGL's.
    let verdict = UserEvent::new(buffer.region.allocation.context().engine.clone());
    let (object, succeeded) = (object.clone(), verdict.event());
    let call = request(HostFn::new(move || {
        let host: NonNull<u8> = block.bytes().cast();
        // SAFETY: the block has the object's size, and the copy is not running.
        let result = unsafe {
            match way {
                Way::Acquire => object.read(host),
                Way::Release => object.write(host),
            }
        };
        match result {
            Ok(()) => verdict.complete(),
            Err(error) => verdict.fail_with(error),
        }
    }))?;
    match way {
        Way::Acquire => submit(copy, &[submit(call, after)?, succeeded]),
        Way::Release => {
            let called = submit(call, &[submit(copy, after)?])?;
            submit(request(Marker)?, &[called, succeeded])
        }
    }
}

fn request(command: impl Command) -> Result<Request> {
    command.lower().into_parts().0
}
