//! Contexts.

use ironwave_api_hip::Ctx;

use crate::entry::entry_points;
use crate::param::{Dev, Opt, Out, int, require};
use crate::process::{hip, hip_outside_capture};

entry_points! {
    "Contexts";

    fn hipCtxCreate(ctx: Out<Ctx>, flags: u32, device: Dev) {
        ctx.set(hip()?.ctx_create(flags, device.get())?)
    }

    fn hipCtxDestroy(ctx: Ctx) {
        require(ctx != Ctx::NULL, "the context is null")?;
        hip()?.ctx_destroy(ctx)
    }

    fn hipCtxPushCurrent(ctx: Ctx) {
        hip()?.ctx_push_current(ctx)
    }

    fn hipCtxPopCurrent(ctx: Opt<Ctx>) {
        ctx.set(hip()?.ctx_pop_current()?)
    }

    fn hipCtxSetCurrent(ctx: Ctx) {
        hip()?.ctx_set_current(ctx)
    }

    fn hipCtxGetCurrent(ctx: Out<Ctx>) {
        ctx.set(hip()?.ctx_get_current())
    }

    fn hipCtxGetDevice(device: Out<i32>) {
        device.set(int(hip()?.get_device()))
    }

    fn hipCtxSynchronize() {
        hip()?.ctx_synchronize()
    }

    fn hipCtxGetFlags | hipGetDeviceFlags(flags: Out<u32>) {
        flags.set(hip()?.ctx_get_flags()?)
    }

    fn hipCtxGetApiVersion(ctx: Ctx, version: Out<u32>) {
        version.set(hip()?.ctx_get_api_version(ctx)?)
    }

    fn hipCtxGetCacheConfig | hipDeviceGetCacheConfig(config: Out<u32>) {
        config.set(hip()?.ctx_get_cache_config()? as u32)
    }

    fn hipCtxSetCacheConfig | hipDeviceSetCacheConfig(config: u32) {
        hip_outside_capture()?.ctx_set_cache_config(config.try_into()?)
    }

    fn hipCtxGetSharedMemConfig | hipDeviceGetSharedMemConfig(config: Out<u32>) {
        config.set(hip()?.ctx_get_shared_mem_config()? as u32)
    }

    fn hipCtxSetSharedMemConfig | hipDeviceSetSharedMemConfig(config: u32) {
        hip_outside_capture()?.ctx_set_shared_mem_config(config.try_into()?)
    }

    fn hipCtxEnablePeerAccess(peer: Ctx, flags: u32) {
        require(flags == 0, "the flags are not zero")?;
        hip()?.device_enable_peer_access(hip()?.ctx_get_device(peer)?)
    }

    fn hipCtxDisablePeerAccess(peer: Ctx) {
        hip()?.device_disable_peer_access(hip()?.ctx_get_device(peer)?)
    }

    fn hipDevicePrimaryCtxRetain(ctx: Out<Ctx>, device: Dev) {
        ctx.set(hip()?.device_primary_ctx_retain(device.get())?)
    }

    fn hipDevicePrimaryCtxRelease(device: Dev) {
        hip()?.device_primary_ctx_release(device.get())
    }

    fn hipDevicePrimaryCtxReset(device: Dev) {
        hip()?.device_primary_ctx_reset(device.get())
    }

    fn hipDevicePrimaryCtxGetState(device: Dev, flags: Out<u32>, active: Out<i32>) {
        let state = hip()?.device_primary_ctx_get_state(device.get())?;
        flags.set(state.0).and(active.set(state.1.into()))
    }

    fn hipDevicePrimaryCtxSetFlags(device: Dev, flags: u32) {
        hip()?.device_primary_ctx_set_flags(device.get(), flags)
    }
}
