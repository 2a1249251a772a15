//! Transfers between a GPU and pageable memory.
//!
//! A driver copies such memory through a pinned buffer of its own, on the caller's thread, once
//! the queue has reached the transfer. So core holds the command until then, which keeps an enqueue
//! from blocking, and carries out a large one itself: several threads each fill or empty two
//! pinned chunks in turn, while the device copies the others. A small blocking download goes
//! through one chunk, on the caller's thread.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, PoisonError};

use super::waiting::finish;
use super::{Request, Stream};
use crate::backend::{Allocation, CopyOp, Fence, HostPtr, Memory, MemoryDesc, Op, Place, Storage};
use crate::memory::uncached::stream_copy;
use crate::surface::AddressMap;
use crate::sync::{Condvar, Mutex, lock};
use crate::{DeviceKind, MemoryKind, Result};

/// The largest upload that drivers take with no wait for the queue.
const INLINE_UPLOAD: usize = 64 << 10;
/// Below this, waking threads costs more than they save.
const STAGED_FROM: usize = 12 << 20;
/// The largest download that ends sooner by way of a pinned chunk than by the driver's own.
const BOUNCED_UP_TO: usize = 512 << 10;
/// The most bytes that a thread moves at once. It has two chunks, so that it can fill one while the
/// device copies the other.
const CHUNK: usize = 2 << 20;
const SMALLEST_CHUNK: usize = 512 << 10;
/// The most threads of one transfer. One core copies far more slowly than the bus, and each thread
/// costs pinned memory.
const THREADS: usize = 12;

/// A context's pinned memory: where the host's is, and the chunks that wait for a transfer.
#[derive(Default)]
pub(crate) struct Staging {
    pinned: Mutex<AddressMap<()>>,
    /// Each holds two chunks.
    spare: Mutex<Vec<Box<dyn Memory>>>,
}

impl Staging {
    pub(crate) fn note_pinned(&self, start: NonNull<u8>, len: usize) {
        let _ = lock(&self.pinned).insert(start.addr().get() as u64, len as u64, ());
    }

    pub(crate) fn forget_pinned(&self, start: NonNull<u8>) {
        lock(&self.pinned).remove(start.addr().get() as u64);
    }

    fn is_pinned(&self, address: NonNull<u8>) -> bool {
        lock(&self.pinned)
            .find(address.addr().get() as u64)
            .is_some()
    }

    /// The chunks, to be freed.
    pub(crate) fn take_spare(&self) -> Vec<Box<dyn Memory>> {
        std::mem::take(&mut lock(&self.spare))
    }
}

/// The host's and the device's side of a copy, and whether it goes to the device.
fn sides(copy: &CopyOp) -> Option<(HostPtr, &Allocation, bool)> {
    match (&copy.src.storage, &copy.dst.storage) {
        (Storage::Host(host), Storage::Allocation(device)) => Some((*host, device, true)),
        (Storage::Allocation(device), Storage::Host(host)) => Some((*host, device, false)),
        _ => None,
    }
}

impl Stream {
    /// Whether `copy` must wait in core until the queue has drained.
    pub(super) fn holds_transfer(&self, request: &Request, copy: &CopyOp) -> bool {
        let Some((host, _, is_upload)) = sides(copy).filter(|_| self.is_discrete()) else {
            return false;
        };
        let len = copy.extent.iter().product::<usize>();
        let is_bounced = !is_upload && request.may_block && len <= BOUNCED_UP_TO;
        let is_quick = is_bounced || (is_upload && len <= INLINE_UPLOAD);
        let is_due = request.may_block && self.timeline.is_idle();
        let must_wait = !(is_quick || is_due) || self.stages(&request.op);
        must_wait && !self.context.staging.is_pinned(host.get())
    }

    pub(super) fn is_discrete(&self) -> bool {
        let info = self.context.devices[self.options.device].info();
        info.kind == DeviceKind::Gpu && !info.details.unified_memory
    }

    /// Fills `host` by calling `read`, which waits for its command, on it or on a pinned stand-in.
    ///
    /// # Safety
    /// `host` must be valid for writes.
    pub(crate) unsafe fn read_through_chunk<T>(
        &self,
        host: NonNull<[T]>,
        read: impl FnOnce(NonNull<[T]>) -> Result<()>,
    ) -> Result<()> {
        let (engine, staging) = (self.engine(), &self.context.staging);
        let is_small = (1..=BOUNCED_UP_TO).contains(&(host.len() * size_of::<T>()));
        let is_hardware = engine.stepping.is_none() && self.is_discrete();
        if !is_small || !is_hardware || staging.is_pinned(host.cast()) {
            return read(host);
        }
        // A driver may wait for the whole device before it pins memory.
        let spare = lock(&staging.spare).pop();
        let pin = || (!engine.is_device_busy()).then(|| self.pin_chunks())?;
        let Some(chunks) = spare.or_else(pin) else {
            return read(host);
        };
        let start = chunks.host_address().map(NonNull::cast::<T>);
        let result = match start.filter(|start| start.is_aligned()) {
            Some(start) => read(NonNull::slice_from_raw_parts(start, host.len())).map(|()| {
                // SAFETY: the caller's promise. The chunks are larger, and the device has done.
                unsafe { start.copy_to_nonoverlapping(host.cast(), host.len()) }
            }),
            None => read(host),
        };
        self.put_back(chunks);
        result
    }

    fn pin_chunks(&self) -> Option<Box<dyn Memory>> {
        let desc = MemoryDesc::new(MemoryKind::Pinned, self.options.device, 2 * CHUNK);
        // SAFETY: there is no host memory.
        unsafe { self.context.native.allocate(&desc) }.ok()
    }

    fn put_back(&self, chunks: Box<dyn Memory>) {
        let mut spare = lock(&self.context.staging.spare);
        if spare.len() < THREADS {
            spare.push(chunks);
        } else {
            drop(spare);
            self.engine().dispose(Box::new(chunks), Vec::new());
        }
    }

    /// Whether core carries out a held transfer itself. Only the driver can time one.
    pub(super) fn stages(&self, op: &Op) -> bool {
        let Op::Copy(copy) = op else {
            return false;
        };
        matches!(copy.extent, [len, 1, 1] if len >= STAGED_FROM)
            && sides(copy).is_some_and(|(_, device, _)| device.kind() == MemoryKind::Device)
            && !self.options.times(op)
    }

    /// Carries out `copy`, which is the command `sequence` and the first that has not finished.
    pub(super) fn stage(self: Arc<Self>, copy: CopyOp, sequence: u64) -> Result<()> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let (len, threads) = (copy.extent[0], THREADS.min(cores));
        let chunk = (len / 16).next_power_of_two();
        let transfer = Arc::new(Transfer {
            stream: self,
            copy,
            previous: sequence - 1,
            chunk: chunk.clamp(SMALLEST_CHUNK, CHUNK),
            next: AtomicUsize::new(0),
            workers: Mutex::new((0, Ok(()))),
            left: Condvar::new(),
        });
        for _ in 1..threads.min(len / transfer.chunk / 2) {
            // A helper that wakes after the end must not keep the memory alive.
            let theirs = Arc::downgrade(&transfer);
            let help = move || theirs.upgrade().map_or((), |transfer| transfer.join());
            let workers = &transfer.stream.engine().workers;
            workers.spawn_detached(Box::new(help));
        }
        transfer.join();
        // With no pinned memory to be had, the driver moves what is left.
        let rest = transfer.next.swap(len, SeqCst);
        let moved = match rest < len {
            true => finish(&*transfer.submit(rest..len, transfer.host(rest))),
            false => Ok(()),
        };
        let workers = transfer
            .left
            .wait_while(lock(&transfer.workers), |it| it.0 > 0);
        let workers = workers.unwrap_or_else(PoisonError::into_inner);
        workers.1.clone().and(moved)
    }
}

type Bytes = std::ops::Range<usize>;

struct Transfer {
    stream: Arc<Stream>,
    copy: CopyOp,
    /// The number of the command before it.
    previous: u64,
    chunk: usize,
    /// The first byte that no thread has claimed.
    next: AtomicUsize,
    /// The threads at work, and the first failure.
    workers: Mutex<(usize, Result<()>)>,
    left: Condvar,
}

impl Transfer {
    /// Moves chunks until none is left.
    fn join(&self) {
        lock(&self.workers).0 += 1;
        let stream = &self.stream;
        let has_work = self.next.load(SeqCst) < self.copy.extent[0];
        let spare = || lock(&stream.context.staging.spare).pop();
        let mut result = Ok(());
        if has_work && let Some(chunks) = spare().or_else(|| stream.pin_chunks()) {
            if let Some(start) = chunks.host_address() {
                result = self.pump(start.as_ptr());
            }
            stream.put_back(chunks);
        }
        let mut workers = lock(&self.workers);
        *workers = (workers.0 - 1, workers.1.clone().and(result));
        self.left.notify_all();
    }

    fn claim(&self) -> Option<Bytes> {
        let (start, len) = (self.next.fetch_add(self.chunk, SeqCst), self.copy.extent[0]);
        (start < len).then(|| start..len.min(start + self.chunk))
    }

    fn is_upload(&self) -> bool {
        matches!(self.copy.src.storage, Storage::Host(_))
    }

    /// The address of the transfer's byte `at` in pageable memory.
    fn host(&self, at: usize) -> *mut u8 {
        let CopyOp { src, dst, .. } = &self.copy;
        let offset = if self.is_upload() { src } else { dst }.offset;
        let start = sides(&self.copy).map(|(host, ..)| host.get().as_ptr());
        start.unwrap_or_default().wrapping_add(offset + at)
    }

    /// Works through the two chunks at `pinned`, and returns once the device is done with both.
    fn pump(&self, pinned: *mut u8) -> Result<()> {
        let mut flights: [Option<(Bytes, Arc<dyn Fence>)>; 2] = [None, None];
        let mut result = Ok(());
        for half in [0, 1].into_iter().cycle() {
            let chunk = pinned.wrapping_add(half * self.chunk);
            if let Some((bytes, fence)) = flights[half].take() {
                result = result.and(finish(&*fence));
                if result.is_ok() && !self.is_upload() {
                    // SAFETY: the command owns its destination, these bytes of which are this
                    // thread's alone, and the device is done with the chunk.
                    unsafe { stream_copy(chunk, self.host(bytes.start), bytes.len()) };
                }
            }
            match self.claim().filter(|_| result.is_ok()) {
                Some(bytes) => {
                    if self.is_upload() {
                        // The C library's copy is the faster one for whole chunks.
                        let copy = match self.chunk {
                            CHUNK => std::ptr::copy_nonoverlapping::<u8>,
                            _ => stream_copy as unsafe fn(*const u8, *mut u8, usize),
                        };
                        // SAFETY: the command owns its source, and the chunk is free.
                        unsafe { copy(self.host(bytes.start), chunk, bytes.len()) };
                    }
                    flights[half] = Some((bytes.clone(), self.submit(bytes, chunk)));
                }
                None if flights.iter().all(Option::is_none) => break,
                None => {}
            }
        }
        result
    }

    /// Has the device move `bytes` of the transfer, with `host` as their place on the host.
    fn submit(&self, bytes: Bytes, host: *mut u8) -> Arc<dyn Fence> {
        let len = bytes.len();
        let part = |place: &Place| match (&place.storage, NonNull::new(host)) {
            (Storage::Host(_), Some(at)) => Place::linear(Storage::Host(HostPtr::new(at)), 0, len),
            (storage, _) => Place::linear(storage.clone(), place.offset + bytes.start, len),
        };
        let op = Op::Copy(CopyOp {
            src: part(&self.copy.src),
            dst: part(&self.copy.dst),
            extent: [len, 1, 1],
        });
        let mut state = lock(&self.stream.state);
        let fence = state.submit_own(&op, self.previous);
        // A queue that cannot flush has failed, and its fence says so.
        let _ = state.flush();
        fence
    }
}
