//! The copy calls, and which of them wait.

use ironwave_core::Pod;
use ironwave_core::backend::observer::Call;

use super::transfer::Plan;
use super::{Memcpy3DParms, MemcpyKind};
use crate::backlog::Waiter;
use crate::error::require;
use crate::work::Work;
use crate::{DevicePtr, Hip, NodeParams, Result, Stream};

/// Stops a panic, in a tracing subscriber say, from ending a loan of the host's memory early.
struct Loan(ironwave_core::Event);

impl Drop for Loan {
    fn drop(&mut self) {
        if self.0.outcome().is_none() {
            std::process::abort();
        }
    }
}

/// Whether a call is one of the `Async` ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Sync,
    Async,
    /// Asynchronous, but a pageable source is read in the stream's order, so the call waits.
    InOrder,
}

impl Mode {
    fn enter(self) -> Call {
        Call::enter(match self {
            Self::Sync => "hipMemcpy",
            Self::Async | Self::InOrder => "hipMemcpyAsync",
        })
    }
}

impl Hip {
    /// `hipMemcpy`. A copy within one device returns before it is done.
    ///
    /// # Errors
    /// - `InvalidValue` if a pointer is null or no possible address, a side leaves its allocation
    ///   or lies in a mapping without access, or `kind` names a device and both sides are pageable.
    /// - The [work errors](Self#work-errors), and the [wait errors](Self#wait-errors) if it waits.
    ///
    /// # Safety
    /// A pointer that is into no HIP allocation must be valid for the host to copy through.
    pub unsafe fn memcpy(
        &self,
        dst: DevicePtr,
        src: DevicePtr,
        size: usize,
        kind: MemcpyKind,
    ) -> Result {
        // SAFETY: the caller's promise.
        unsafe { self.memcpy_3d(&Memcpy3DParms::linear(dst, src, size, kind)) }
    }

    /// `hipMemcpyAsync`. It is done with pageable memory when it returns.
    ///
    /// # Errors
    /// Those of [`Hip::memcpy`], and `OutOfMemory` if the host cannot stage a pageable source.
    ///
    /// # Safety
    /// As for [`Hip::memcpy`]. If the stream is capturing, that holds for each launch of the graph.
    pub unsafe fn memcpy_async(
        &self,
        dst: DevicePtr,
        src: DevicePtr,
        size: usize,
        kind: MemcpyKind,
        stream: Stream,
    ) -> Result {
        // SAFETY: the caller's promise.
        unsafe { self.memcpy_3d_async(&Memcpy3DParms::linear(dst, src, size, kind), stream) }
    }

    /// `hipMemcpy3D`, and with [`Memcpy3DParms::rows`] `hipMemcpy2D`.
    ///
    /// # Errors
    /// Those of [`Hip::memcpy`], `InvalidPitchValue` if a pitch is less than the width, and
    /// `InvalidValue` if the box leaves its rows or slices.
    ///
    /// # Safety
    /// As for [`Hip::memcpy`].
    pub unsafe fn memcpy_3d(&self, copy: &Memcpy3DParms) -> Result {
        // SAFETY: the caller's promise.
        unsafe { self.memcpy_with_stream(copy, Stream::NULL) }
    }

    /// `hipMemcpyWithStream`: [`Hip::memcpy_3d`] in the order of another stream.
    ///
    /// # Errors
    /// As for [`Hip::memcpy_3d`].
    ///
    /// # Safety
    /// As for [`Hip::memcpy_async`].
    pub unsafe fn memcpy_with_stream(&self, copy: &Memcpy3DParms, stream: Stream) -> Result {
        let _call = Mode::Sync.enter();
        self.copy(copy, self.check_copy(copy)?, stream, Mode::Sync)
    }

    /// `hipMemcpy3DAsync`, and with [`Memcpy3DParms::rows`] `hipMemcpy2DAsync`.
    ///
    /// # Errors
    /// Those of [`Hip::memcpy_3d`], and `OutOfMemory` if the host cannot stage a pageable source.
    ///
    /// # Safety
    /// As for [`Hip::memcpy_async`].
    pub unsafe fn memcpy_3d_async(&self, copy: &Memcpy3DParms, stream: Stream) -> Result {
        let _call = Mode::Async.enter();
        self.copy(copy, self.check_copy(copy)?, stream, Mode::Async)
    }

    /// `hipMemcpyHtoD`
    ///
    /// # Errors
    /// Those of [`Hip::memcpy`], and `InvalidValue` if `dst` is in no HIP allocation.
    pub fn memcpy_htod<T: Pod>(&self, dst: DevicePtr, src: &[T]) -> Result {
        self.upload(dst, src, Stream::NULL, Mode::Sync)
    }

    /// `hipMemcpyHtoDAsync`: takes a copy of `src`, and does not wait. It cannot be captured.
    ///
    /// # Errors
    /// Those of [`Hip::memcpy_async`], and `InvalidValue` if `dst` is in no HIP allocation.
    pub fn memcpy_htod_async<T: Pod>(&self, dst: DevicePtr, src: &[T], stream: Stream) -> Result {
        self.upload(dst, src, stream, Mode::Async)
    }

    fn upload<T: Pod>(&self, dst: DevicePtr, src: &[T], stream: Stream, mode: Mode) -> Result {
        let (size, kind) = (size_of_val(src), MemcpyKind::HostToDevice);
        let copy = Memcpy3DParms::linear(dst, src.as_ptr().into(), size, kind);
        self.copy_now(&copy, [true, false], stream, mode)
    }

    /// `hipMemcpyDtoH`
    ///
    /// # Errors
    /// Those of [`Hip::memcpy`], and `InvalidValue` if `src` is in no HIP allocation.
    pub fn memcpy_dtoh<T: Pod>(&self, dst: &mut [T], src: DevicePtr) -> Result {
        self.memcpy_dtoh_async(dst, src, Stream::NULL)
    }

    /// `hipMemcpyDtoHAsync`: as with all pageable memory, `dst` is filled when it returns.
    /// It cannot be captured.
    ///
    /// # Errors
    /// Those of [`Hip::memcpy`], and `InvalidValue` if `src` is in no HIP allocation.
    pub fn memcpy_dtoh_async<T: Pod>(
        &self,
        dst: &mut [T],
        src: DevicePtr,
        stream: Stream,
    ) -> Result {
        let _call = Call::enter(match stream {
            Stream::NULL => "hipMemcpyDtoH",
            _ => "hipMemcpyDtoHAsync",
        });
        let (size, kind) = (size_of_val(dst), MemcpyKind::DeviceToHost);
        let copy = Memcpy3DParms::linear(dst.as_mut_ptr().into(), src, size, kind);
        self.copy_now(&copy, [false, true], stream, Mode::Sync)
    }

    /// `hipMemcpyDtoD` and `hipMemcpyPeer`, between any two HIP allocations.
    ///
    /// # Errors
    /// Those of [`Hip::memcpy`], and `InvalidValue` if a side is in no HIP allocation.
    pub fn memcpy_dtod(&self, dst: DevicePtr, src: DevicePtr, size: usize) -> Result {
        let copy = Memcpy3DParms::linear(dst, src, size, MemcpyKind::DeviceToDevice);
        self.copy(&copy, [false; 2], Stream::NULL, Mode::Sync)
    }

    /// `hipMemcpyDtoDAsync` and `hipMemcpyPeerAsync`, between any two HIP allocations.
    ///
    /// # Errors
    /// Those of [`Hip::memcpy`], and `InvalidValue` if a side is in no HIP allocation.
    pub fn memcpy_dtod_async(
        &self,
        dst: DevicePtr,
        src: DevicePtr,
        size: usize,
        stream: Stream,
    ) -> Result {
        let copy = Memcpy3DParms::linear(dst, src, size, MemcpyKind::DeviceToDevice);
        self.copy(&copy, [false; 2], stream, Mode::Async)
    }

    /// Checks a copy, and says whether its source and its destination are pageable.
    pub(crate) fn check_copy(&self, copy: &Memcpy3DParms) -> Result<[bool; 2]> {
        let state = self.state();
        let pageable = [copy.src_ptr, copy.dst_ptr].map(|side| state.find(side.ptr).is_err());
        if state.plan_copy(copy, pageable)?.is_some() && pageable == [true; 2] {
            let is_meant = matches!(copy.kind, MemcpyKind::HostToHost | MemcpyKind::Default);
            require(is_meant, "neither pointer is into a live HIP allocation")?;
        }
        Ok(pageable)
    }

    /// A node is held to more than a call: its kind must be true, and its sides apart.
    pub(crate) fn check_copy_node(&self, copy: &Memcpy3DParms) -> Result {
        let pageable = self.check_copy(copy)?;
        let is_true = match copy.kind {
            MemcpyKind::HostToDevice => !pageable[1],
            MemcpyKind::DeviceToHost => !pageable[0],
            MemcpyKind::DeviceToDevice => pageable == [false; 2],
            _ => true,
        };
        require(is_true, "the device's side of the copy is pageable memory")?;
        let plan = self.state().plan_copy(copy, pageable)?;
        let overlaps = plan.is_some_and(|plan| plan.is_one_overlapping_row());
        require(!overlaps, "the source and the destination overlap")
    }

    pub(super) fn copy(
        &self,
        copy: &Memcpy3DParms,
        pageable: [bool; 2],
        stream: Stream,
        mode: Mode,
    ) -> Result {
        let mut state = self.state();
        let names_stream = mode != Mode::Sync || stream > Stream::PER_THREAD;
        if names_stream && state.is_capturing(stream)? {
            state.plan_copy(copy, pageable)?;
            let work = Work::from(NodeParams::Memcpy(*copy));
            return state.capture(stream, Work { pageable, ..work });
        }
        drop(state);
        self.copy_now(copy, pageable, stream, mode)
    }

    /// Runs a copy, and is done with its pageable sides on return.
    pub(super) fn copy_now(
        &self,
        copy: &Memcpy3DParms,
        pageable: [bool; 2],
        stream: Stream,
        mode: Mode,
    ) -> Result {
        let _call = mode.enter();
        let mut state = self.state();
        let mut route = state.route(stream)?;
        let Some(plan) = state.plan_copy(copy, pageable)? else {
            return Ok(());
        };
        let is_within_device = plan.devices() == [Some(route.device); 2];
        let is_forced =
            state.has_sync_memops(copy.src_ptr.ptr) || state.has_sync_memops(copy.dst_ptr.ptr);
        if mode == Mode::Sync && stream <= Stream::LEGACY {
            if let [Some(owner), Some(other)] = plan.devices()
                && owner == other
                && !is_within_device
            {
                // It runs on its own device's null stream, and takes a place in the current one's.
                let home = state.null_stream(owner)?;
                let mut home = state.route(home)?;
                drop(state);
                home.after.push(route.mark()?);
                route
                    .after
                    .push(home.follow(|queue, after| plan.enqueue(queue, after))?);
                let end = route.mark()?;
                return self.wait(owner, is_forced.then_some(end).as_slice());
            }
            // It is also in the null stream's order on the devices that own the memory.
            for owner in plan.devices().into_iter().flatten() {
                if owner != route.device {
                    route.after.extend(state.tails(owner, Waiter::NullStream).0);
                    let null = state.devices[owner].null_stream;
                    let null = null.and_then(|null| state.streams.0.get(&null));
                    route.after.extend(null.map(|null| null.queue.last_event()));
                }
            }
        }
        drop(state);
        let is_staged = mode == Mode::Async && pageable == [true, false];
        if is_staged {
            return route
                .follow(|queue, after| plan.enqueue_staged(queue, after))
                .map(drop);
        }
        if pageable == [true; 2] {
            self.wait_for_route(&route)?;
            plan.copy_on_host();
            return Ok(());
        }
        let waits = match mode {
            Mode::Sync => !is_within_device || is_forced || stream > Stream::PER_THREAD,
            Mode::Async => pageable[1],
            Mode::InOrder => pageable != [false; 2],
        };
        self.finish_copy(&plan, waits, &route)
    }

    fn finish_copy(&self, plan: &Plan, waits: bool, route: &crate::order::Route) -> Result {
        if waits {
            // The wait must not be refused once the host's memory is lent.
            let cause = "a host function waits for a copy that is waiting for that function";
            self.state()
                .refuse_wait_unless(route.queue.may_wait(), cause)?;
            self.state().check_wait(&route.after)?;
        }
        let event = route.follow(|queue, after| plan.enqueue(queue, after))?;
        match waits {
            true => self.wait(route.device, std::slice::from_ref(&Loan(event).0)),
            false => Ok(()),
        }
    }
}
