//! Reads MessagePack within limits, and the typed entries of its maps.

use std::io::{self, Read};

use rmpv::ValueRef;
use rmpv::decode::value_ref::BorrowRead;

use super::{LoadError, corrupt, within};
use crate::limits::MAX_METADATA_ITEMS;

/// Real metadata nests five deep, and the decoder counts each level twice.
const MAX_DEPTH: usize = 32;

/// The value that `rest` starts with. `items` counts against the limit, across calls.
pub(super) fn parse<'a>(rest: &'a [u8], items: &mut u64) -> Result<ValueRef<'a>, LoadError> {
    let mut input = Counted {
        rest,
        items: *items,
    };
    let value = rmpv::decode::read_value_ref_with_max_depth(&mut input, MAX_DEPTH);
    *items = within("the metadata's item count", input.items, MAX_METADATA_ITEMS)?;
    value.map_err(|error| corrupt(format!("its metadata is not MessagePack ({error})")))
}

/// Counts the markers, lengths and numbers of a note, since a value takes far more room decoded.
struct Counted<'a> {
    rest: &'a [u8],
    items: u64,
}

impl Read for Counted<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.items += 1;
        match self.items > MAX_METADATA_ITEMS {
            true => Ok(0),
            false => self.rest.read(out),
        }
    }
}

impl<'a> BorrowRead<'a> for Counted<'a> {
    fn fill_buf(&self) -> &'a [u8] {
        self.rest
    }

    fn consume(&mut self, len: usize) {
        self.rest.consume(len);
    }
}

/// A MessagePack map with text keys.
#[derive(Clone, Copy)]
pub(super) struct Map<'a>(&'a [(ValueRef<'a>, ValueRef<'a>)]);

impl<'a> Map<'a> {
    pub fn new(value: &'a ValueRef<'a>) -> Result<Self, LoadError> {
        match value {
            ValueRef::Map(entries) => Ok(Self(entries)),
            _ => Err(corrupt(
                "its metadata has something else where a map belongs",
            )),
        }
    }

    pub fn get<T>(
        self,
        key: &str,
        convert: impl Fn(&'a ValueRef<'a>) -> Option<T>,
    ) -> Result<Option<T>, LoadError> {
        let entry = self
            .0
            .iter()
            .find(|(name, _)| bytes(name) == Some(key.as_bytes()));
        let invalid = || corrupt(format!("`{key}` in its metadata has an invalid value"));
        entry
            .map(|(_, value)| convert(value).ok_or_else(invalid))
            .transpose()
    }

    pub fn require<T>(
        self,
        key: &str,
        convert: impl Fn(&'a ValueRef<'a>) -> Option<T>,
    ) -> Result<T, LoadError> {
        self.get(key, convert)?
            .ok_or_else(|| corrupt(format!("its metadata lacks `{key}`")))
    }

    /// An entry that only describes. One of another type counts as absent: in YAML, an argument
    /// that is named `N` is a boolean.
    pub fn remark<T>(
        self,
        key: &str,
        convert: impl Fn(&'a ValueRef<'a>) -> Option<T>,
    ) -> Option<T> {
        self.get(key, convert).ok().flatten()
    }

    pub fn entries(self) -> &'a [(ValueRef<'a>, ValueRef<'a>)] {
        self.0
    }

    /// Some flags are written as booleans and some as integers.
    pub fn flag(self, key: &str) -> Result<bool, LoadError> {
        let flag = self.get(key, |value| match value {
            ValueRef::Boolean(flag) => Some(*flag),
            _ => number(value).map(|number| number != 0),
        })?;
        Ok(flag.unwrap_or(false))
    }
}

pub(super) fn bytes<'a>(value: &'a ValueRef<'_>) -> Option<&'a [u8]> {
    match value {
        ValueRef::String(string) => Some(string.as_bytes()),
        _ => None,
    }
}

pub(super) fn text(value: &ValueRef<'_>) -> Option<String> {
    bytes(value).map(|bytes| String::from_utf8_lossy(bytes).into_owned())
}

pub(super) fn array<'a>(value: &'a ValueRef<'a>) -> Option<&'a [ValueRef<'a>]> {
    value.as_array().map(Vec::as_slice)
}

pub(super) fn number(value: &ValueRef<'_>) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

pub(super) fn numbers<const N: usize>(value: &ValueRef<'_>) -> Option<[u32; N]> {
    let numbers: Option<Vec<u32>> = value.as_array()?.iter().map(number).collect();
    numbers?.try_into().ok()
}
