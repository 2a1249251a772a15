//! Writes of one value, and waits for one.

use std::fmt;

use bytemuck::Pod;

use super::{Command, Lowered};
use crate::Buffer;
use crate::backend::{Op, WaitValueOp, WriteValueOp};

/// A type that can be a signal: `u32` or `u64`.
pub trait Word: Pod + Into<u64> + sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
    impl Sealed for u32 {}
    impl Sealed for u64 {}
}

impl Word for u32 {}
impl Word for u64 {}

/// The test that a [`WaitValue`] applies to the value in memory and the value that it was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compare {
    /// They are equal.
    Equal,
    /// They differ.
    NotEqual,
    /// The one in memory is greater or equal, unsigned.
    AtLeast,
    /// They share a set bit.
    AnyBit,
}

impl Compare {
    /// Whether `current`, the value in memory, passes the test against `value`.
    pub fn holds(self, current: u64, value: u64) -> bool {
        match self {
            Self::Equal => current == value,
            Self::NotEqual => current != value,
            Self::AtLeast => current >= value,
            Self::AnyBit => current & value != 0,
        }
    }
}

impl fmt::Display for Compare {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::AtLeast => ">=",
            Self::AnyBit => "has a bit of",
        })
    }
}

/// Stores one value, after the queue's earlier writes are visible.
#[derive(Debug)]
pub struct WriteValue<'a, T> {
    dst: &'a Buffer<T>,
    index: usize,
    value: T,
}

impl<'a, T: Word> WriteValue<'a, T> {
    /// Stores `value` in element `index` of `dst`.
    pub fn new(dst: &'a Buffer<T>, index: usize, value: T) -> Self {
        Self { dst, index, value }
    }
}

impl<T: Word> Command for WriteValue<'_, T> {
    type Output = ();

    fn lower(self) -> Lowered<()> {
        Lowered::unit(self.dst.slice(self.index..=self.index).map(|word| {
            let (dst, value) = (word.region, self.value.into());
            Op::WriteValue(WriteValueOp { dst, value })
        }))
    }
}

/// Holds a queue until a value in memory passes a test. Other queues go on.
///
/// The value is sampled, so one that passes only for a moment can be missed. Automatic order
/// follows the order of enqueueing: if the commands behind this wait use a buffer that the
/// signalling queue is yet to be told to write, give that queue
/// [manual order](crate::QueueOptions::with_manual_order).
///
/// # Examples
/// ```
/// use ironwave::Compare;
///
/// let runtime = ironwave::open()?;
/// let (waiter, signaller) = (runtime.queue()?, runtime.queue()?);
/// let flag = signaller.zeros::<u32>(1)?;
///
/// let passed = waiter.wait_value(&flag, 0, Compare::AtLeast, 1)?;
/// assert!(!passed.status().is_finished());
/// signaller.write_value(&flag, 0, 1)?;
/// passed.wait()?;
/// # Ok::<(), ironwave::Error>(())
/// ```
#[derive(Debug)]
pub struct WaitValue<'a, T> {
    src: &'a Buffer<T>,
    index: usize,
    compare: Compare,
    value: T,
    mask: u64,
}

impl<'a, T: Word> WaitValue<'a, T> {
    /// Waits until element `index` of `src` passes `compare` against `value`.
    pub fn new(src: &'a Buffer<T>, index: usize, compare: Compare, value: T) -> Self {
        Self {
            src,
            index,
            compare,
            value,
            mask: u64::MAX >> (64 - 8 * size_of::<T>()),
        }
    }

    /// Tests only these bits of the element.
    #[must_use]
    pub fn with_mask(self, mask: T) -> Self {
        let mask = mask.into();
        Self { mask, ..self }
    }
}

impl<T: Word> Command for WaitValue<'_, T> {
    type Output = ();

    fn lower(self) -> Lowered<()> {
        Lowered::unit(self.src.slice(self.index..=self.index).map(|word| {
            Op::WaitValue(WaitValueOp {
                src: word.region,
                compare: self.compare,
                value: self.value.into(),
                mask: self.mask,
            })
        }))
    }
}
