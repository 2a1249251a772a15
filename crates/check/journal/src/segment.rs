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
        // Linux still lets others map it.
        Self::create_at(libc::IPC_PRIVATE, size).inspect(Self::remove)
    }

    /// Zeros for this user alone, which stay under `key` until they are removed.
    pub fn create_at(key: i32, size: usize) -> io::Result<Self> {
        let flags = libc::IPC_CREAT | libc::IPC_EXCL | libc::SHM_NORESERVE | 0o600;
        let id = get(key, size, flags)?;
        Self::open(id).inspect_err(|_| remove(id))
    }

    pub fn find(key: i32) -> io::Result<Self> {
        Self::open(get(key, 0, 0)?)
    }

    pub fn remove(&self) {
        remove(self.id);
    }

    /// Whether it has a key, and has not been removed.
    pub fn has_key(&self) -> bool {
        status(self.id).is_ok_and(|status| status.shm_perm.__key != libc::IPC_PRIVATE)
    }

    /// The user who made it.
    pub fn creator(&self) -> Option<u32> {
        Some(status(self.id).ok()?.shm_perm.cuid)
    }

    /// Lets `user` map it, besides its creator.
    pub fn give_to(&self, user: u32) {
        if let Ok(mut status) = status(self.id) {
            status.shm_perm.uid = user;
            // SAFETY: the call reads the structure.
            unsafe { libc::shmctl(self.id, libc::IPC_SET, &raw mut status) };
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

fn get(key: i32, size: usize, flags: i32) -> io::Result<i32> {
    // SAFETY: the call takes no pointer.
    match unsafe { libc::shmget(key, size, flags) } {
        ..0 => Err(io::Error::last_os_error()),
        id => Ok(id),
    }
}

fn remove(id: i32) {
    // SAFETY: the call takes only a null pointer, and the mappings stay.
    unsafe { libc::shmctl(id, libc::IPC_RMID, null_mut()) };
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
