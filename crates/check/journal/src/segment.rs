//! System V shared memory: the one kind that a process can map with no descriptor and no path.

use std::io;
use std::ptr::null_mut;
use std::sync::atomic::AtomicU8;

use crate::log::Header;

pub(crate) struct Segment {
    id: i32,
    start: *mut Header,
    size: usize,
}

// SAFETY: all of the memory is reached through atomics.
unsafe impl Send for Segment {}
// SAFETY: as above.
unsafe impl Sync for Segment {}

impl Segment {
    /// Zeros, which the system frees when no process has them mapped.
    pub fn create(size: usize) -> io::Result<Self> {
        // SAFETY: the calls take no pointer but a null one.
        unsafe {
            // Root's programs can become any user, and their findings must still arrive.
            let mode = if libc::geteuid() == 0 { 0o666 } else { 0o600 };
            let id = libc::shmget(libc::IPC_PRIVATE, size, libc::SHM_NORESERVE | mode);
            if id < 0 {
                return Err(io::Error::last_os_error());
            }
            let segment = Self::open(id);
            // Linux still lets others map it.
            libc::shmctl(id, libc::IPC_RMID, null_mut());
            segment
        }
    }

    pub fn open(id: i32) -> io::Result<Self> {
        let size = status(id)?.shm_segsz;
        if size < size_of::<Header>() {
            return Err(io::ErrorKind::NotFound.into());
        }
        // SAFETY: the system chooses an address that is free.
        match unsafe { libc::shmat(id, null_mut(), 0) }.cast::<Header>() {
            start if start.addr() == usize::MAX => Err(io::Error::last_os_error()),
            start => Ok(Self { id, start, size }),
        }
    }

    pub fn id(&self) -> i32 {
        self.id
    }

    /// How many mappings it has, in all processes.
    pub fn users(&self) -> usize {
        status(self.id).map_or(0, |status| status.shm_nattch as usize)
    }

    pub fn header(&self) -> &Header {
        // SAFETY: the mapping starts a page and has room for a header, of which any bytes are valid.
        unsafe { &*self.start }
    }

    /// What follows the header.
    pub fn bytes(&self) -> &[AtomicU8] {
        let length = self.size - size_of::<Header>();
        // SAFETY: they are mapped for as long as `self` lives.
        unsafe { std::slice::from_raw_parts(self.start.add(1).cast(), length) }
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: every reference into the mapping borrows `self`.
        unsafe { libc::shmdt(self.start.cast()) };
    }
}

fn status(id: i32) -> io::Result<libc::shmid_ds> {
    // SAFETY: zeros are a `shmid_ds`, which the call fills.
    unsafe {
        let mut status = std::mem::zeroed();
        match libc::shmctl(id, libc::IPC_STAT, &raw mut status) {
            0 => Ok(status),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
