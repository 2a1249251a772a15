//! Other systems than Linux have no `ironwave check`, and so no shared memory for it.

use std::io;
use std::sync::atomic::AtomicU8;

use crate::log::Header;

pub(crate) enum Segment {}

impl Segment {
    pub fn create(_: usize) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn open(_: i32) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn create_at(_: i32, size: usize) -> io::Result<Self> {
        Self::create(size)
    }

    pub fn find(key: i32) -> io::Result<Self> {
        Self::open(key)
    }

    pub fn remove(&self) {}

    pub fn has_key(&self) -> bool {
        match *self {}
    }

    pub fn creator(&self) -> Option<u32> {
        match *self {}
    }

    pub fn give_to(&self, _: u32) {}

    pub fn id(&self) -> i32 {
        match *self {}
    }

    pub fn users(&self) -> usize {
        match *self {}
    }

    pub fn header(&self) -> &Header {
        match *self {}
    }

    pub fn bytes(&self) -> &[AtomicU8] {
        match *self {}
    }
}
