//! Launching kernels.

mod arguments;
pub(crate) mod attribute;
mod configuration;

use ironwave::{KernelInfo, Param};
use ironwave_api_hip::{
    DevicePtr, Dim3, ErrorCode, Event, Function, KernelNodeParams, MultiDeviceFlags, Result, Stream,
};

use self::arguments::arguments;
pub(crate) use self::arguments::{Pointers, size};
use self::attribute::{Config, DriverConfig, apply_all};
use self::configuration::{Configuration, pop, push};
use crate::abi::c_structs;
use crate::entry::entry_points;
use crate::fat_binary::{kernel, kernel_to_launch};
use crate::param::{CStream, In, Opt, Out, invalid, require};
use crate::process::hip;
use crate::{Abi, StructLayout};

c_structs! {
    LaunchParams = "hipLaunchParams" {
        func: DevicePtr,
        gridDim: Dim3,
        blockDim: Dim3,
        args: Pointers,
        sharedMem: usize,
        stream: CStream,
    }
    FunctionLaunchParams = "hipFunctionLaunchParams" {
        function: Function,
        gridDimX: Dim3,
        blockDimX: Dim3,
        sharedMemBytes: u32,
        hStream: CStream,
        kernelParams: Pointers,
    }
}

pub(crate) fn layouts(abi: Abi) -> Vec<StructLayout> {
    let newer = (abi > Abi::V5).then_some(FunctionLaunchParams::LAYOUT);
    let newest = attribute::LAYOUTS.iter().copied().filter(|_| abi > Abi::V6);
    [LaunchParams::LAYOUT]
        .into_iter()
        .chain(newer)
        .chain(newest)
        .collect()
}

pub(crate) fn describe(
    function: Function,
    (grid, block, shared): (Dim3, Dim3, usize),
    each: Pointers,
    extra: Pointers,
) -> Result<KernelNodeParams> {
    let mut params = KernelNodeParams::new(function, grid, block, &[]);
    let hip = hip()?;
    let args = hip.with_func_info(function, |info| arguments(info, each, extra));
    params.args =
        (args.flatten()).inspect_err(|error| hip.note_refused_launch(function, None, error))?;
    params.shared_mem_bytes = shared;
    Ok(params)
}

fn by_host(
    function: DevicePtr,
    shape: (Dim3, Dim3, usize),
    each: Pointers,
) -> Result<KernelNodeParams> {
    describe(kernel_to_launch(function)?, shape, each, Opt::null())
}

fn launch(params: KernelNodeParams, stream: Stream) -> Result {
    // SAFETY: HIP's contract is that a kernel keeps to its memory.
    unsafe { hip()?.launch_kernel_ex(params, stream) }
}

fn launch_between(params: KernelNodeParams, stream: Stream, start: Event, stop: Event) -> Result {
    let record = |event: Event| match event {
        Event::NULL => Ok(()),
        _ => hip()?.event_record(event, stream),
    };
    record(start)?;
    launch(params, stream)?;
    record(stop)
}

fn recode(result: Result, applies: bool, [from, to]: [ErrorCode; 2]) -> Result {
    result.map_err(|error| match applies && error.code() == from {
        true => to.because(error.reason().to_owned()),
        false => error,
    })
}

/// The module calls have another code for a grid that is not possible. From ROCm 7 that is so only
/// for an empty one.
fn as_driver(params: KernelNodeParams, launch: impl FnOnce(KernelNodeParams) -> Result) -> Result {
    let is_empty = [params.grid_dim, params.block_dim]
        .iter()
        .any(|it| [it.x, it.y, it.z].contains(&0));
    recode(launch(params), is_empty || !Abi::is_7(), AS_VALUE)
}

const AS_VALUE: [ErrorCode; 2] = [ErrorCode::InvalidConfiguration, ErrorCode::InvalidValue];

/// A launch whose grid counts threads.
fn by_threads(
    function: Function,
    (size, block, shared): (Dim3, Dim3, usize),
    each: Pointers,
    extra: Pointers,
) -> Result<KernelNodeParams> {
    let block = [
        block.x.min(size.x),
        block.y.min(size.y),
        block.z.min(size.z),
    ];
    let blocks = |threads: u32, axis: usize| threads.div_ceil(block[axis].max(1));
    let grid = [blocks(size.x, 0), blocks(size.y, 1), blocks(size.z, 2)];
    let mut params = describe(function, (grid.into(), block.into(), shared), each, extra)?;
    params.global_size = Some(size);
    Ok(params)
}

fn launch_together(
    launches: impl Iterator<Item = Result<(KernelNodeParams, Stream)>>,
    flags: u32,
) -> Result {
    let flags =
        MultiDeviceFlags::from_bits(flags).ok_or_else(|| invalid("the flags are unknown"))?;
    let launches: Vec<_> = launches.collect::<Result<_>>()?;
    let are_named = !Abi::is_7() || launches.iter().all(|it| it.1 > Stream::LEGACY);
    ErrorCode::InvalidHandle.unless(are_named, "a launch is on the null stream")?;
    // SAFETY: HIP's contract is that a kernel keeps to its memory.
    unsafe { hip()?.launch_cooperative_kernel_multi_device(launches, flags) }
}

entry_points! {
    "Launches";

    fn __hipPushCallConfiguration | hipConfigureCall(
        grid: Dim3, block: Dim3, shared: usize, stream: CStream,
    ) {
        push(Configuration { grid, block, shared, stream: stream.0, buffer: Vec::new() });
        Ok(())
    }

    fn __hipPopCallConfiguration(
        grid: Out<Dim3>, block: Out<Dim3>, shared: Out<usize>, stream: Out<Stream>,
    ) {
        let popped = pop()?;
        grid.set(popped.grid).and(block.set(popped.block))?;
        shared.set(popped.shared).and(stream.set(popped.stream))
    }

    fn hipSetupArgument(value: In<u8>, size: usize, offset: usize) {
        require(offset.saturating_add(size) <= 1 << 20, "the argument lies too far out")?;
        let (value, mut top) = (value.bytes(size)?, pop()?);
        top.buffer.resize(top.buffer.len().max(offset + size), 0);
        top.buffer[offset..offset + size].copy_from_slice(value);
        push(top);
        Ok(())
    }

    fn hipLaunchByPtr(function: DevicePtr) {
        let (top, function) = (pop()?, kernel(function)?);
        let value = |param: &Param| {
            let bytes = top.buffer.get(param.offset..param.offset + size(param)?);
            bytes.ok_or_else(|| invalid("an argument was not set up"))
        };
        let mut params = KernelNodeParams::new(function, top.grid, top.block, &[]);
        let all = |info: &KernelInfo| info.params.iter().map(value).collect::<Result<_>>();
        params.args = hip()?.with_func_info(function, all)??;
        params.shared_mem_bytes = top.shared;
        launch(params, top.stream)
    }

    fn hipLaunchKernel | hipLaunchKernel_spt(
        function: DevicePtr, grid: Dim3, block: Dim3, args: Pointers, shared: usize,
        stream: CStream,
    ) {
        launch(by_host(function, (grid, block, shared), args)?, stream.get())
    }

    fn hipExtLaunchKernel(
        function: DevicePtr, grid: Dim3, block: Dim3, args: Pointers, shared: usize,
        stream: CStream,
        start: Event, stop: Event,
    ) {
        launch_between(by_host(function, (grid, block, shared), args)?, stream.get(), start, stop)
    }

    fn hipLaunchCooperativeKernel | hipLaunchCooperativeKernel_spt(
        function: DevicePtr, grid: Dim3, block: Dim3, args: Pointers, shared: u32, stream: CStream,
    ) {
        let mut params = by_host(function, (grid, block, shared as usize), args)?;
        params.cooperative = true;
        let codes = [ErrorCode::ContextIsDestroyed, ErrorCode::InvalidHandle];
        recode(launch(params, stream.get()), Abi::is_7(), codes)
    }

    /// A cluster has one block.
    fn hipLaunchKernelExC(config: In<Config>, function: DevicePtr, args: Pointers) {
        let it = config.get()?;
        let mut params = by_host(function, (it.gridDim, it.blockDim, it.dynamicSmemBytes), args)?;
        apply_all(&mut params, it.attrs, it.numAttrs)?;
        launch(params, it.stream.get())
    }

    /// A cluster has one block.
    fn hipDrvLaunchKernelEx(
        config: In<DriverConfig>, function: Function, args: Pointers, extra: Pointers,
    ) {
        let it = config.get()?;
        let shape = (it.gridDimX, it.blockDimX, it.sharedMemBytes as usize);
        let mut params = describe(function, shape, args, extra)?;
        apply_all(&mut params, it.attrs, it.numAttrs)?;
        as_driver(params, |params| launch(params, it.hStream.get()))
    }

    /// The launch that old headers make of `hipLaunchKernelGGL`.
    fn _ZN8hip_impl22hipLaunchKernelGGLImplEmRK4dim3S2_jP12ihipStream_tPPv(
        function: DevicePtr, grid: In<Dim3>, block: In<Dim3>, shared: u32, stream: CStream,
        extra: Pointers,
    ) {
        let shape = (grid.get()?, block.get()?, shared as usize);
        launch(describe(kernel_to_launch(function)?, shape, Opt::null(), extra)?, stream.get())
    }

    fn hipLaunchCooperativeKernelMultiDevice(list: In<LaunchParams>, count: i32, flags: u32) {
        require(count as usize <= hip()?.get_device_count(), "there are not that many devices")?;
        let launches = list.list(count as usize)?.into_iter().map(|one| {
            let shape = (one.gridDim, one.blockDim, one.sharedMem);
            Ok((by_host(one.func, shape, one.args)?, one.stream.get()))
        });
        launch_together(launches, flags)
    }

    fn hipModuleLaunchCooperativeKernelMultiDevice(
        list: In<FunctionLaunchParams>, count: u32, flags: u32,
    ) {
        require(count as usize <= hip()?.get_device_count(), "there are not that many devices")?;
        let launches = list.list(count as usize)?.into_iter().map(|one| {
            let shape = (one.gridDimX, one.blockDimX, one.sharedMemBytes as usize);
            Ok((describe(one.function, shape, one.kernelParams, Opt::null())?, one.hStream.get()))
        });
        recode(launch_together(launches, flags), !Abi::is_7(), AS_VALUE)
    }

    /// The launches do not wait for each other's streams.
    fn hipExtLaunchMultiKernelMultiDevice(list: In<LaunchParams>, count: i32, flags: u32) {
        let is_possible = (1..=hip()?.get_device_count()).contains(&(count as usize));
        require(is_possible && flags < 4, "the count or the flags are wrong")?;
        list.list(count as usize)?.into_iter().try_for_each(|one| {
            let params = by_host(one.func, (one.gridDim, one.blockDim, one.sharedMem), one.args)?;
            launch(params, one.stream.get())
        })
    }

    fn hipModuleLaunchKernel(
        function: Function, x: u32, y: u32, z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared: u32, stream: CStream, args: Pointers, extra: Pointers,
    ) {
        let shape = ([x, y, z].into(), [block_x, block_y, block_z].into(), shared as usize);
        as_driver(describe(function, shape, args, extra)?, |params| launch(params, stream.get()))
    }

    fn hipModuleLaunchCooperativeKernel(
        function: Function, x: u32, y: u32, z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared: u32, stream: CStream, args: Pointers,
    ) {
        let shape = ([x, y, z].into(), [block_x, block_y, block_z].into(), shared as usize);
        let mut params = describe(function, shape, args, Opt::null())?;
        params.cooperative = true;
        as_driver(params, |params| launch(params, stream.get()))
    }

    /// The block must divide the grid, unless the kernel was built for partial blocks.
    fn hipExtModuleLaunchKernel
        | hipHccModuleLaunchKernel
        | _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j
        | _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_(
        function: Function, x: u32, y: u32, z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared: usize, stream: CStream, args: Pointers, extra: Pointers, start: Event, stop: Event,
    ) {
        let shape = ([x, y, z].into(), [block_x, block_y, block_z].into(), shared);
        let params = by_threads(function, shape, args, extra)?;
        as_driver(params, |params| launch_between(params, stream.get(), start, stop))
    }
}
