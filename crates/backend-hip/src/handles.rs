//! Native objects that are destroyed when they are dropped.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use crate::device::Gpu;
use crate::sys::table::{hipErrorNotReady, hipEventDisableTiming, hipStreamNonBlocking};
use crate::sys::{Api, Call, Raw, call};

macro_rules! handles {
    ($($name:ident: [$($destroy:tt)+],)*) => {$(
        pub(crate) struct $name {
            raw: Raw,
            pub gpu: Arc<Gpu>,
            pub is_owned: bool,
        }

        impl $name {
            /// # Safety
            /// `raw` must be such an object of `gpu`, and stay one for as long as this lives.
            pub unsafe fn wrap(gpu: &Arc<Gpu>, raw: *mut c_void, is_owned: bool) -> Self {
                let (raw, gpu) = (Raw(raw), gpu.clone());
                Self { raw, gpu, is_owned }
            }

            /// # Safety
            /// On success `make` must have stored a new such object.
            pub unsafe fn make(
                gpu: &Arc<Gpu>,
                make: impl FnOnce(&Api, *mut *mut c_void) -> Call,
            ) -> Call<Self> {
                let (_scope, mut raw) = (gpu.enter()?, null_mut());
                make(&gpu.api, &raw mut raw)?;
                // SAFETY: the caller's promise.
                Ok(unsafe { Self::wrap(gpu, raw, true) })
            }

            #[inline]
            pub fn raw(&self) -> *mut c_void {
                self.raw.0
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                if self.is_owned {
                    // SAFETY: the object is ours, and core drops nothing that the device needs.
                    self.gpu.release(|api| unsafe { call!(api, $($destroy)+ (self.raw())) });
                }
            }
        }
    )*};
}

handles! {
    Stream: [hipStreamDestroy],
    Event: [hipEventDestroy],
    Module: [hipModuleUnload],
    Graph: [hipGraphDestroy?],
    GraphExec: [hipGraphExecDestroy?],
}

impl Stream {
    /// A stream that an embedding program's null stream does not wait for.
    pub fn new(gpu: &Arc<Gpu>) -> Call<Self> {
        // SAFETY: it stores a new stream.
        unsafe {
            Self::make(gpu, |api, out| {
                call!(api, hipStreamCreateWithFlags(out, hipStreamNonBlocking))
            })
        }
    }

    /// The device must be current, as for the calls below.
    pub fn record(&self, event: &Event) -> Call {
        // SAFETY: both are alive.
        unsafe { call!(self.gpu.api, hipEventRecord(event.raw(), self.raw())) }
    }

    pub fn wait_for(&self, event: &Event) -> Call {
        // SAFETY: both are alive.
        unsafe { call!(self.gpu.api, hipStreamWaitEvent(self.raw(), event.raw(), 0)) }
    }

    pub fn synchronize(&self) -> Call {
        let _scope = self.gpu.enter()?;
        // SAFETY: it is alive.
        unsafe { call!(self.gpu.api, hipStreamSynchronize(self.raw())) }
    }
}

impl Event {
    pub fn new(gpu: &Arc<Gpu>, is_timed: bool) -> Call<Self> {
        let flags = if is_timed { 0 } else { hipEventDisableTiming };
        // SAFETY: it stores a new event.
        unsafe {
            Self::make(gpu, |api, out| {
                call!(api, hipEventCreateWithFlags(out, flags))
            })
        }
    }

    pub fn is_complete(&self) -> Call<bool> {
        let _scope = self.gpu.enter()?;
        // SAFETY: it is alive.
        match unsafe { call!(self.gpu.api, hipEventQuery(self.raw())) } {
            Err(refusal) if refusal.code == hipErrorNotReady => Ok(false),
            other => other.map(|()| true),
        }
    }

    pub fn synchronize(&self) -> Call {
        let _scope = self.gpu.enter()?;
        // SAFETY: it is alive.
        unsafe { call!(self.gpu.api, hipEventSynchronize(self.raw())) }
    }

    /// The nanoseconds from this complete, timed event to another.
    pub fn until(&self, later: &Self) -> Call<i64> {
        let (_scope, api, mut millis) = (self.gpu.enter()?, &self.gpu.api, 0.0);
        // SAFETY: both are alive.
        unsafe {
            call!(
                api,
                hipEventElapsedTime(&raw mut millis, self.raw(), later.raw())
            )
        }?;
        Ok((f64::from(millis) * 1e6).round() as i64)
    }
}
