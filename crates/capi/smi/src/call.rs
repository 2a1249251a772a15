//! What the entry points of both interfaces share: statuses, results, and answers in one layout.

use std::ffi::{CStr, c_char};

use crate::gpu::Gpu;

/// A status other than success.
pub(crate) type Result<T = ()> = std::result::Result<T, u32>;

// Both interfaces give these the same numbers.
pub(crate) const INVALID: u32 = 1;
pub(crate) const NOT_SUPPORTED: u32 = 2;
pub(crate) const PCI_EXPRESS: u32 = 1;
/// Two devices reach each other through the host.
pub(crate) const HOPS: u64 = 2;

/// Exports functions whose bodies give a [`Result`].
macro_rules! entry_points {
    ($(fn $name:ident($($param:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($param: $type),*) -> u32 {
            fn body($($param: $type),*) -> $crate::call::Result $body
            body($($param),*).err().unwrap_or(0)
        }
    )*};
}
pub(crate) use entry_points;

/// Exports functions that give one answer whatever they are asked. The caller removes the
/// arguments in every C calling convention that Linux uses.
macro_rules! answer {
    ($type:ty = $value:expr; $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> $type {
            $value
        }
    )*};
}
pub(crate) use answer;

/// The caller's room for a result. Only C makes one, and promises that it is null or valid.
#[repr(transparent)]
pub(crate) struct Out<T>(*mut T);

impl<T: Copy> Out<T> {
    pub fn set(&self, value: T) -> Result {
        self.fill(1, [value])
    }

    fn get(&self) -> Result<T> {
        // SAFETY: the C caller's promise.
        (!self.0.is_null())
            .then(|| unsafe { self.0.read_unaligned() })
            .ok_or(INVALID)
    }

    /// Writes `values` to an array that the caller says has `room`.
    fn fill(&self, room: usize, values: impl IntoIterator<Item = T>) -> Result {
        if self.0.is_null() {
            return Err(INVALID);
        }
        for (index, value) in values.into_iter().take(room).enumerate() {
            // SAFETY: the C caller's promise.
            unsafe { self.0.add(index).write_unaligned(value) };
        }
        Ok(())
    }

    /// Gives the number of `values` alone if this is null. `count` says how many have room.
    pub fn list(&self, count: &Out<u32>, values: &[T]) -> Result {
        if self.0.is_null() {
            return count.set(values.len() as u32);
        }
        let room = values.len().min(count.get()? as usize);
        self.fill(room, values.iter().copied())?;
        count.set(room as u32)
    }
}

impl Out<u8> {
    /// Writes as much of `text` as fits, and fails with `too_small` unless that is all.
    pub fn text(&self, room: usize, text: &str, too_small: u32) -> Result {
        let most = room.checked_sub(1).ok_or(INVALID)?;
        self.fill(room, text.bytes().take(most).chain([0]))?;
        (text.len() <= most).then_some(()).ok_or(too_small)
    }

    /// The same, where `room` then takes the length with the terminator.
    pub fn counted_text(&self, room: &Out<u32>, text: &str, too_small: u32) -> Result {
        self.text(room.get()? as usize, text, too_small)?;
        room.set(text.len() as u32 + 1)
    }
}

/// `rsmi_version_t` and `amdsmi_version_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Version([u32; 4], *const c_char);

impl Version {
    pub fn new(major: u32, minor: u32) -> Self {
        Self([major, minor, 0, 0], c"Ironwave".as_ptr())
    }
}

/// `rsmi_frequencies_t` and `amdsmi_frequencies_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Frequencies {
    has_deep_sleep: bool,
    count: u32,
    current: u32,
    hertz: [u64; 33],
}

pub(crate) fn frequencies(gpu: &Gpu, clock: u32) -> Result<Frequencies> {
    let mut hertz = [0; 33];
    hertz[0] = gpu.clock(clock).ok_or(NOT_SUPPORTED)? * 1_000_000;
    Ok(Frequencies {
        has_deep_sleep: false,
        count: 1,
        current: 0,
        hertz,
    })
}

/// `gpu`, if `kind` is its own memory or the part of that which the host sees.
pub(crate) fn with_memory(gpu: &Gpu, kind: u32) -> Result<&Gpu> {
    (kind <= 1).then_some(gpu).ok_or(NOT_SUPPORTED)
}

pub(crate) fn link_weight(from: &Gpu, to: &Gpu) -> u64 {
    match from.index == to.index {
        true => 0,
        false => from.get("weight") + to.get("weight"),
    }
}

/// The words for a status, among those that an interface gives.
pub(crate) fn describe(status: u32, known: &[(u32, &'static CStr)]) -> *const c_char {
    let found = known.iter().find(|(it, _)| *it == status);
    found
        .map_or(c"an unknown status", |(_, text)| text)
        .as_ptr()
}
