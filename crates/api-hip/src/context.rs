//! The `hipCtx` and primary-context calls.
//!
//! All contexts of a device share its memory and its streams, as they do in AMD's runtime.

use crate::device::check_flags;
use crate::error::invalid;
use crate::handle::c_enum;
use crate::state::State;
use crate::{Ctx, ErrorCode, Hip, Result};

/// The version of the context interface.
const API_VERSION: u32 = 4;

c_enum! {
    /// `hipFuncCache_t`
    FuncCache: "hipFuncCache" {
        PreferNone = 0,
        PreferShared = 1,
        PreferL1 = 2,
        PreferEqual = 3,
    }
}

c_enum! {
    /// `hipSharedMemConfig`
    SharedMemConfig: "hipSharedMemBankSize" {
        Default = 0,
        FourByte = 1,
        EightByte = 2,
    }
}

pub(crate) struct CtxState {
    pub device: usize,
    pub flags: u32,
    cache: FuncCache,
    banks: SharedMemConfig,
}

impl CtxState {
    pub fn new(device: usize, flags: u32) -> Self {
        Self {
            device,
            flags,
            cache: FuncCache::PreferNone,
            banks: SharedMemConfig::FourByte,
        }
    }
}

impl State {
    fn current_ctx(&mut self) -> Ctx {
        let thread = self.thread();
        let (top, device) = (thread.stack.last().copied(), thread.device);
        top.unwrap_or(self.devices[device].primary)
    }

    pub fn current_ctx_mut(&mut self) -> Result<&mut CtxState> {
        let ctx = self.current_ctx();
        self.contexts.get_mut(ctx)
    }

    /// The current device, which is now in use. Unless the thread has pushed the retained primary
    /// context, the runtime keeps that context active until a reset.
    pub fn activate(&mut self) -> usize {
        let (index, top) = (self.current(), self.thread().stack.last().copied());
        let device = &mut self.devices[index];
        device.is_held |= device.retains == 0 || top != Some(device.primary);
        device.was_reset = false;
        index
    }
}

impl Hip {
    /// `hipCtxCreate`: a new context, pushed on the thread's stack.
    ///
    /// # Errors
    /// `InvalidValue` if there is no such device, a flag is unknown, or two choose a schedule.
    pub fn ctx_create(&self, flags: u32, device: usize) -> Result<Ctx> {
        let ordinal = |error: crate::Error| invalid(error.reason().to_owned());
        self.info(device).map_err(ordinal)?;
        check_flags(flags)?;
        let state = &mut *self.state();
        let context = CtxState::new(device, flags);
        let ctx = state.contexts.add(&mut state.mint, context);
        state.thread().stack.push(ctx);
        Ok(ctx)
    }

    /// `hipCtxDestroy`: it leaves the stack of every thread.
    ///
    /// # Errors
    /// `InvalidContext` if the context is stale, or is a primary one.
    pub fn ctx_destroy(&self, ctx: Ctx) -> Result {
        let mut state = self.state();
        let is_primary = state.devices[state.contexts.get(ctx)?.device].primary == ctx;
        let cause = "a primary context is released, not destroyed";
        ErrorCode::InvalidContext.unless(!is_primary, cause)?;
        for thread in state.threads.values_mut() {
            thread.stack.retain(|&pushed| pushed != ctx);
        }
        state.contexts.remove(ctx).map(drop)
    }

    /// `hipCtxPushCurrent`
    ///
    /// # Errors
    /// `InvalidContext` if the context is stale.
    pub fn ctx_push_current(&self, ctx: Ctx) -> Result {
        let mut state = self.state();
        state.contexts.get(ctx)?;
        state.thread().stack.push(ctx);
        Ok(())
    }

    /// `hipCtxPopCurrent`: returns the popped context, and makes the one beneath current.
    ///
    /// # Errors
    /// `InvalidContext` if the thread's stack is empty.
    pub fn ctx_pop_current(&self) -> Result<Ctx> {
        let popped = self.state().thread().stack.pop();
        popped.ok_or_else(|| ErrorCode::InvalidContext.because("the context stack is empty"))
    }

    /// `hipCtxSetCurrent`: replaces the top of the stack. The null handle pops it.
    ///
    /// # Errors
    /// `InvalidContext` if the context is stale.
    pub fn ctx_set_current(&self, ctx: Ctx) -> Result {
        let mut state = self.state();
        let ctx = (ctx != Ctx::NULL).then_some(ctx);
        ctx.map(|ctx| state.contexts.get(ctx)).transpose()?;
        let stack = &mut state.thread().stack;
        stack.pop();
        stack.extend(ctx);
        Ok(())
    }

    /// `hipCtxGetCurrent`: with an empty stack, the primary context of the current device.
    pub fn ctx_get_current(&self) -> Ctx {
        self.state().current_ctx()
    }

    /// `hipCtxGetDevice`, for any context.
    ///
    /// # Errors
    /// `InvalidContext` if the context is stale.
    pub fn ctx_get_device(&self, ctx: Ctx) -> Result<usize> {
        Ok(self.state().contexts.get(ctx)?.device)
    }

    /// `hipCtxSynchronize`
    ///
    /// # Errors
    /// As for [`Hip::device_synchronize`].
    pub fn ctx_synchronize(&self) -> Result {
        self.device_synchronize()
    }

    /// `hipCtxGetFlags`, and `hipGetDeviceFlags`.
    ///
    /// # Errors
    /// None: a thread always has a current context.
    pub fn ctx_get_flags(&self) -> Result<u32> {
        Ok(self.state().current_ctx_mut()?.flags)
    }

    /// `hipCtxGetApiVersion`. The null handle is the current context.
    ///
    /// # Errors
    /// `InvalidContext` if the context is stale.
    pub fn ctx_get_api_version(&self, ctx: Ctx) -> Result<u32> {
        if ctx != Ctx::NULL {
            self.state().contexts.get(ctx)?;
        }
        Ok(API_VERSION)
    }

    /// `hipCtxGetCacheConfig`, and `hipDeviceGetCacheConfig`.
    ///
    /// # Errors
    /// None: a thread always has a current context.
    pub fn ctx_get_cache_config(&self) -> Result<FuncCache> {
        Ok(self.state().current_ctx_mut()?.cache)
    }

    /// `hipCtxSetCacheConfig`, and `hipDeviceSetCacheConfig`. It is a hint that no device takes.
    ///
    /// # Errors
    /// None: a thread always has a current context.
    pub fn ctx_set_cache_config(&self, config: FuncCache) -> Result {
        self.state().current_ctx_mut()?.cache = config;
        Ok(())
    }

    /// `hipCtxGetSharedMemConfig`, and `hipDeviceGetSharedMemConfig`.
    ///
    /// # Errors
    /// None: a thread always has a current context.
    pub fn ctx_get_shared_mem_config(&self) -> Result<SharedMemConfig> {
        Ok(self.state().current_ctx_mut()?.banks)
    }

    /// `hipCtxSetSharedMemConfig`, and `hipDeviceSetSharedMemConfig`. The default is four bytes.
    ///
    /// # Errors
    /// None: a thread always has a current context.
    pub fn ctx_set_shared_mem_config(&self, config: SharedMemConfig) -> Result {
        self.state().current_ctx_mut()?.banks = match config {
            SharedMemConfig::Default => SharedMemConfig::FourByte,
            chosen => chosen,
        };
        Ok(())
    }

    /// `hipDevicePrimaryCtxRetain`
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device.
    pub fn device_primary_ctx_retain(&self, device: usize) -> Result<Ctx> {
        self.info(device)?;
        let device = &mut self.state().devices[device];
        device.retains += 1;
        device.was_reset = false;
        Ok(device.primary)
    }

    /// `hipDevicePrimaryCtxRelease`: the last release resets the device, unless it was also used
    /// without this context pushed.
    ///
    /// # Errors
    /// `InvalidDevice`, `InvalidContext` if it is not retained, and those of [`Hip::device_reset`].
    pub fn device_primary_ctx_release(&self, device: usize) -> Result {
        self.info(device)?;
        let is_last = {
            let device = &mut self.state().devices[device];
            let cause = "the primary context is not retained";
            ErrorCode::InvalidContext.unless(device.retains > 0, cause)?;
            device.retains -= 1;
            device.retains == 0 && !device.is_held
        };
        if is_last {
            self.reset(device)?;
        }
        Ok(())
    }

    /// `hipDevicePrimaryCtxReset`: as [`Hip::device_reset`]. Retains stay to be released, and the
    /// context is inactive until it is used or retained again.
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device, and those of [`Hip::device_reset`].
    pub fn device_primary_ctx_reset(&self, device: usize) -> Result {
        self.info(device)?;
        self.reset(device)
    }

    /// `hipDevicePrimaryCtxGetState`: its flags, and whether it is active.
    ///
    /// # Errors
    /// `InvalidDevice` if there is no such device.
    pub fn device_primary_ctx_get_state(&self, device: usize) -> Result<(u32, bool)> {
        self.info(device)?;
        let state = self.state();
        let device = &state.devices[device];
        Ok((
            state.contexts.get(device.primary)?.flags,
            device.is_active(),
        ))
    }

    /// `hipDevicePrimaryCtxSetFlags`
    ///
    /// # Errors
    /// `InvalidDevice`, `InvalidValue` for wrong flags, and `ContextAlreadyInUse` if it is active.
    pub fn device_primary_ctx_set_flags(&self, device: usize, flags: u32) -> Result {
        self.info(device)?;
        check_flags(flags)?;
        let state = &mut *self.state();
        let device = &state.devices[device];
        let cause = "the primary context is active";
        ErrorCode::ContextAlreadyInUse.unless(!device.is_active(), cause)?;
        state.contexts.get_mut(device.primary)?.flags = flags;
        Ok(())
    }
}
