//! Backend memory that the host holds as a slice.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use bytemuck::Pod;

use super::Buffer;
#[cfg(doc)]
use crate::Error;
use crate::backend::Op;
use crate::{Completion, Queue, Result};

/// A slice that nothing else touches, in memory that the buffer keeps alive.
struct Exclusive<T> {
    slice: NonNull<[T]>,
    buffer: Buffer<T>,
}

// SAFETY: it is a unique borrow of the slice, like `&mut [T]`.
unsafe impl<T: Send> Send for Exclusive<T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Exclusive<T> {}

/// Pinned memory that the host owns, from [`Context::host_buffer`](crate::Context::host_buffer).
///
/// It is a slice. Pass it to [`Queue::write`] or [`Queue::read`] in place of a `Vec`, and the
/// device copies at full speed.
///
/// # Examples
/// ```
/// let queue = ironwave::open()?.queue()?;
/// let mut pinned = queue.context().host_buffer::<u32>(3)?;
/// pinned[0] = 7;
///
/// let buffer = queue.buffer::<u32>(3)?;
/// queue.write(&buffer, pinned)?;
/// assert_eq!(queue.download(&buffer)?.wait()?, [7, 0, 0]);
/// # Ok::<(), ironwave::Error>(())
/// ```
pub struct HostBuffer<T>(Exclusive<T>);

impl<T: Pod> HostBuffer<T> {
    /// `buffer` must be pinned, and have no other handle.
    pub(crate) fn new(buffer: Buffer<T>) -> Result<Self> {
        let slice = buffer.host_slice()?;
        // SAFETY: the memory is live and ours alone, and zero is a valid `Pod`.
        unsafe { slice.cast::<T>().write_bytes(0, slice.len()) };
        Ok(Self(Exclusive { slice, buffer }))
    }
}

/// A buffer that the host holds as a slice, from [`Queue::map`].
///
/// While it lives, a command that names any part of the same allocation is refused with
/// [`Error::Mapped`](crate::Error::Mapped). Dropping it hands the memory back to the devices.
pub struct Mapped<T> {
    view: Exclusive<T>,
    queue: Queue,
}

impl<T: Pod> Mapped<T> {
    pub(crate) fn enqueue(queue: &Queue, buffer: &Buffer<T>) -> Result<Completion<Self>> {
        let slice = buffer.host_slice()?;
        let event = queue.enqueue_op(match buffer.is_empty() {
            true => Op::Marker,
            false => Op::Map(buffer.region.clone()),
        })?;
        let (buffer, queue) = (buffer.clone(), queue.clone());
        let view = Exclusive { slice, buffer };
        Ok(Completion::on_success(event, Self { view, queue }))
    }
}

impl<T> Drop for Mapped<T> {
    fn drop(&mut self) {
        let region = &self.view.buffer.region;
        if region.len > 0
            && let Err(error) = self.queue.enqueue_op(Op::Unmap(region.clone()))
        {
            tracing::error!(%error, %region, "cannot unmap");
        }
    }
}

macro_rules! act_as_slice {
    ($name:ident, $field:tt) => {
        impl<T> Deref for $name<T> {
            type Target = [T];

            fn deref(&self) -> &[T] {
                // SAFETY: `host_slice` checked the pointer, and no command uses the memory: a host
                // buffer has no `Buffer` outside, and a map follows every use and refuses new ones.
                unsafe { self.$field.slice.as_ref() }
            }
        }

        impl<T> DerefMut for $name<T> {
            fn deref_mut(&mut self) -> &mut [T] {
                // SAFETY: as for `deref`, and this is the only view.
                unsafe { self.$field.slice.as_mut() }
            }
        }

        impl<T> AsRef<[T]> for $name<T> {
            fn as_ref(&self) -> &[T] {
                self
            }
        }

        impl<T> AsMut<[T]> for $name<T> {
            fn as_mut(&mut self) -> &mut [T] {
                self
            }
        }

        impl<T: fmt::Debug> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&&**self).finish()
            }
        }
    };
}

act_as_slice!(HostBuffer, 0);
act_as_slice!(Mapped, view);
