//! Modules, the attributes of functions, and occupancy.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;

use ironwave_api_hip::{
    DeviceAttribute, DevicePtr, ErrorCode, FuncCache, Function, Module, Result, SharedMemConfig,
};
use ironwave_capi_common::PerProcess;

use crate::abi::c_structs;
use crate::entry::entry_points;
use crate::fat_binary::kernel;
use crate::param::{In, Opt, Out, Text, int, invalid, require};
use crate::process::{hip, lock};
use crate::{Abi, StructLayout, image};

c_structs! {
    Attributes = "hipFuncAttributes" {
        binaryVersion: i32,
        cacheModeCA: i32,
        constSizeBytes: usize,
        localSizeBytes: usize,
        maxDynamicSharedSizeBytes: i32,
        maxThreadsPerBlock: i32,
        numRegs: i32,
        preferredShmemCarveout: i32,
        ptxVersion: i32,
        sharedSizeBytes: usize,
    }
}

pub(crate) const LAYOUTS: &[StructLayout] = &[Attributes::LAYOUT];

/// `hipFuncAttribute`, which `hipFunction_attribute` numbers in the same way.
const MAX_DYNAMIC_SHARED: u32 = 8;
const CARVEOUT: u32 = 9;

/// The attributes that the program has set.
static SET: PerProcess<Mutex<BTreeMap<(Function, u32), i32>>> = PerProcess::new();

fn attributes(function: Function) -> Result<Attributes> {
    let (hip, known) = (hip()?, hip()?.func_get_attributes(function)?);
    let get = |attribute| hip.device_get_attribute(attribute, hip.get_device());
    let version = get(DeviceAttribute::ComputeCapabilityMajor)? * 10
        + get(DeviceAttribute::ComputeCapabilityMinor)?;
    let set = |which: u32| lock(&SET).get(&(function, which)).copied();
    Ok(Attributes {
        preferredShmemCarveout: set(CARVEOUT).unwrap_or(0),
        binaryVersion: version,
        ptxVersion: version,
        localSizeBytes: known.local_size_bytes,
        maxDynamicSharedSizeBytes: set(MAX_DYNAMIC_SHARED)
            .unwrap_or(int(known.max_dynamic_shared_size_bytes)),
        maxThreadsPerBlock: int(known.max_threads_per_block),
        numRegs: int(known.num_regs),
        sharedSizeBytes: known.shared_size_bytes,
        ..Attributes::default()
    })
}

pub(crate) fn attribute(function: Function, which: u32) -> Result<i32> {
    let all = attributes(function)?;
    Ok(match which {
        0 => all.maxThreadsPerBlock,
        1 => int(all.sharedSizeBytes),
        2 => int(all.constSizeBytes),
        3 => int(all.localSizeBytes),
        4 => all.numRegs,
        5 => all.ptxVersion,
        6 => all.binaryVersion,
        7 => all.cacheModeCA,
        MAX_DYNAMIC_SHARED => all.maxDynamicSharedSizeBytes,
        CARVEOUT => all.preferredShmemCarveout,
        // These are about clusters.
        10..=15 if Abi::is_7() => 0,
        _ => return Err(invalid("the attribute is unknown")),
    })
}

pub(crate) fn set_attribute(function: Function, which: u32, value: i32) -> Result {
    let room = hip()?
        .func_get_attributes(function)?
        .max_dynamic_shared_size_bytes;
    let allowed = match which {
        MAX_DYNAMIC_SHARED => 0..=int(room),
        CARVEOUT => -1..=100,
        _ => return Err(invalid("the attribute is unknown, or cannot be set")),
    };
    require(allowed.contains(&value), "the value is out of range")?;
    lock(&SET).insert((function, which), value);
    Ok(())
}

pub(crate) fn load_file(path: In<c_char>) -> Result<Module> {
    let path = Path::new(OsStr::from_bytes(path.c_str()?.to_bytes()));
    require(!path.as_os_str().is_empty(), "the path is empty")?;
    let is_empty = path
        .metadata()
        .is_ok_and(|it| it.is_file() && it.len() == 0);
    ErrorCode::InvalidImage.unless(!is_empty, "the file is empty")?;
    hip()?.module_load(path)
}

/// A kernel's name, which C may keep for ever.
pub(crate) fn name(function: Function) -> Result<Text> {
    static NAMES: PerProcess<Mutex<BTreeSet<&CStr>>> = PerProcess::new();
    let name = hip()?.with_func_info(function, |info| CString::new(&*info.name))?;
    let (name, mut names) = (name.unwrap_or_default(), lock(&NAMES));
    let known = names.get(&*name).copied();
    let name = known.unwrap_or_else(|| Box::leak(name.into_boxed_c_str()));
    names.insert(name);
    Ok(name.into())
}

fn size(number: i32) -> Result<usize> {
    usize::try_from(number).map_err(|_| invalid("a size is negative"))
}

fn active_blocks(blocks: Out<i32>, function: DevicePtr, threads: i32, shared: usize) -> Result {
    let (function, threads) = (kernel(function)?, size(threads)?);
    blocks.set(int(hip()?.occupancy_max_active_blocks_per_multiprocessor(
        function, threads, shared,
    )?))
}

fn best_block(
    grid: Out<i32>,
    block: Out<i32>,
    function: DevicePtr,
    shared: usize,
    limit: i32,
) -> Result {
    let best =
        hip()?.occupancy_max_potential_block_size(kernel(function)?, shared, size(limit)?)?;
    grid.set(int(best.0)).and(block.set(int(best.1)))
}

entry_points! {
    "Modules, functions and occupancy";

    fn hipModuleLoad(module: Out<Module>, path: In<c_char>) {
        module.set(load_file(path)?)
    }

    /// Options are ignored, as they are by AMD's runtime.
    fn hipModuleLoadData | hipModuleLoadDataEx | hipModuleLoadFatBinary(
        module: Out<Module>, data: In<u8>,
    ) {
        module.set(hip()?.module_load_data(&image::read(data)?)?)
    }

    fn hipModuleUnload | hipLibraryUnload(module: Module) {
        hip()?.module_unload(module)
    }

    fn hipModuleGetFunction(function: Out<Function>, module: Module, name: In<c_char>) {
        function.set(hip()?.module_get_function(module, &name.text()?)?)
    }

    fn hipModuleGetFunctionCount(count: Out<i32>, module: Module) {
        count.set(int(hip()?.module_get_function_count(module)?))
    }

    fn hipModuleEnumerateFunctions | hipLibraryEnumerateKernels(
        list: Out<Function>, room: u32, module: Module,
    ) {
        list.set_all(hip()?.module_enumerate_functions(module)?.into_iter().take(room as usize))
    }

    fn hipModuleGetGlobal(ptr: Opt<DevicePtr>, size: Opt<usize>, module: Module, name: In<c_char>) {
        let found = hip()?.module_get_global(module, &name.text()?)?;
        ptr.set(found.0).and(size.set(found.1))
    }

    fn hipGetFuncBySymbol(function: Out<Function>, host: DevicePtr) {
        function.set(kernel(host)?)
    }

    fn hipKernelNameRef | hipKernelNameRefByPtr(function: DevicePtr) -> Text {
        name(kernel(function)?)
    }

    fn hipFuncGetAttributes(all: Out<Attributes>, function: DevicePtr) {
        all.set(attributes(kernel(function)?)?)
    }

    fn hipFuncGetAttribute(value: Out<i32>, which: u32, function: Function) {
        value.set(attribute(function, which)?)
    }

    /// Kept and read back; a launch may always use all shared memory.
    fn hipFuncSetAttribute(function: DevicePtr, which: u32, value: i32) {
        set_attribute(kernel(function)?, which, value)
    }

    /// Checked; a hint that no device takes.
    fn hipFuncSetCacheConfig | hipKernelSetCacheConfig(function: DevicePtr, config: u32) {
        kernel(function).and(FuncCache::try_from(config)).map(drop)
    }

    /// Checked; a hint that no device takes.
    fn hipFuncSetSharedMemConfig(function: DevicePtr, config: u32) {
        kernel(function).and(SharedMemConfig::try_from(config)).map(drop)
    }

    /// Threads and shared memory limit it; registers do not.
    fn hipOccupancyMaxActiveBlocksPerMultiprocessor
        | hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
        | hipModuleOccupancyMaxActiveBlocksPerMultiprocessor
        | hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks: Out<i32>, function: DevicePtr, threads: i32, shared: usize,
    ) {
        active_blocks(blocks, function, threads, shared)
    }

    fn hipOccupancyAvailableDynamicSMemPerBlock(
        bytes: Out<usize>, function: DevicePtr, blocks: i32, threads: i32,
    ) {
        let (function, blocks, threads) = (kernel(function)?, size(blocks)?, size(threads)?);
        bytes.set(hip()?.occupancy_available_dynamic_smem_per_block(function, blocks, threads)?)
    }

    fn hipOccupancyMaxPotentialBlockSize
        | hipModuleOccupancyMaxPotentialBlockSize
        | hipModuleOccupancyMaxPotentialBlockSizeWithFlags(
        grid: Out<i32>, block: Out<i32>, function: DevicePtr, shared: usize, limit: i32,
    ) {
        best_block(grid, block, function, shared, limit)
    }
}
