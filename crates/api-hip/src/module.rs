//! Modules, their functions and variables, and occupancy.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use ironwave_core::backend::observer::Call;
use ironwave_core::{self as core, Kernel, KernelInfo, Program, QueueOptions, Source};

use crate::attribute::{resident_threads, warp_size};
use crate::error::require;
use crate::memory::{Block, Origin};
use crate::{DevicePtr, ErrorCode, Function, Hip, Module, Result};

/// `hipFuncAttributes`
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FuncAttributes {
    /// The most threads in one of its blocks.
    pub max_threads_per_block: usize,
    /// The shared memory that it declares, in bytes.
    pub shared_size_bytes: usize,
    /// The shared memory that a launch may add, in bytes.
    pub max_dynamic_shared_size_bytes: usize,
    /// The private memory of a thread, in bytes.
    pub local_size_bytes: usize,
    /// The registers of a thread, or zero where the backend does not tell.
    pub num_regs: usize,
}

pub(crate) struct ModuleState {
    program: Program,
    functions: BTreeMap<String, Function>,
    /// By name and device.
    variables: BTreeMap<(String, usize), (DevicePtr, usize)>,
    /// The storage of its `__managed__` variables.
    managed: BTreeMap<String, Arc<Block>>,
}

pub(crate) struct FunctionState {
    pub kernel: Kernel,
    module: Module,
}

impl Hip {
    /// `hipModuleLoad`: a code object, an offload bundle, or a file of source.
    ///
    /// # Errors
    /// `FileNotFound` if it is no readable regular file, and those of [`Hip::module_load_data`].
    pub fn module_load(&self, path: impl AsRef<Path>) -> Result<Module> {
        let path = path.as_ref();
        // A device or a pipe may never end.
        if path.metadata().is_ok_and(|it| !it.is_file()) {
            let reason = format!("{} is not a regular file", path.display());
            return Err(ErrorCode::FileNotFound.because(reason));
        }
        self.module_load_data(&Source::from_file(path)?)
    }

    /// `hipModuleLoadData`: whatever the backend builds, loaded on every device.
    ///
    /// # Errors
    /// - `InvalidSource` if the compiler rejects it. The reason holds the log.
    /// - `NoBinaryForGpu` if a binary is for other devices, and `InvalidImage` if it is corrupt.
    /// - `NotSupported` with no compiler, or for a kind of source that the backend cannot run.
    pub fn module_load_data(&self, source: &Source) -> Result<Module> {
        let _call = Call::enter("hipModuleLoadData");
        let module = self.load_fat_binary(source)?;
        self.place_managed_variables(module)
            .inspect_err(|_| _ = self.module_unload(module))?;
        self.state().track("module", module.0, 0);
        Ok(module)
    }

    /// The compiler makes a `__managed__` variable `x` a pointer, and puts its first value in
    /// `x.managed`.
    fn place_managed_variables(&self, module: Module) -> Result {
        let program = self.state().modules.get(module)?.program.clone();
        for symbol in program.variable_symbols() {
            let Some(name) = symbol.strip_suffix(".managed") else {
                continue;
            };
            let first = program.variable::<u8>(&symbol, 0)?;
            let block = self.allocate_managed_variable(first.len())?;
            (self.state().modules.get_mut(module)?.managed).insert(name.into(), block.clone());
            let queue = self
                .context()
                .queue_with(QueueOptions::new().with_manual_order())?;
            queue.copy(&first, &block.buffer)?.wait()?;
            self.module_init_global(module, name, &block.base.0.to_le_bytes())?;
        }
        Ok(())
    }

    /// Loads a program's own code. Unloading it, and placing its managed variables, is the caller's.
    #[doc(hidden)]
    pub fn load_fat_binary(&self, source: &Source) -> Result<Module> {
        let _call = Call::enter("hipModuleLoadData");
        let module = ModuleState {
            program: self.context().build_blocking(source)?,
            functions: BTreeMap::new(),
            variables: BTreeMap::new(),
            managed: BTreeMap::new(),
        };
        let state = &mut *self.state();
        Ok(state.modules.add(&mut state.mint, module))
    }

    /// `hipModuleUnload`. Its launches that are in flight go on.
    ///
    /// # Errors
    /// `InvalidHandle` if the module is stale.
    pub fn module_unload(&self, module: Module) -> Result {
        let mut state = self.state();
        state.untrack("module", module.0);
        let module = state.modules.remove(module)?;
        for function in module.functions.values() {
            state.functions.0.remove(function);
        }
        for (ptr, _) in module.variables.values() {
            state.memory.remove(ptr.0);
        }
        for block in module.managed.values() {
            state.memory.remove(block.base.0);
        }
        Ok(())
    }

    /// `hipModuleGetFunction`
    ///
    /// # Errors
    /// `NotFound` if it has no such kernel, and `InvalidValue` if a C++ name fits several.
    pub fn module_get_function(&self, module: Module, name: &str) -> Result<Function> {
        let state = &mut *self.state();
        let loaded = state.modules.get_mut(module)?;
        if let Some(&known) = loaded.functions.get(name) {
            return Ok(known);
        }
        let kernel = loaded.program.kernel(name)?;
        let function = FunctionState { kernel, module };
        let function = state.functions.add(&mut state.mint, function);
        loaded.functions.insert(name.to_owned(), function);
        Ok(function)
    }

    /// `hipModuleGetFunctionCount`
    ///
    /// # Errors
    /// `InvalidHandle` if the module is stale.
    pub fn module_get_function_count(&self, module: Module) -> Result<usize> {
        Ok(self
            .state()
            .modules
            .get(module)?
            .program
            .kernel_names()
            .len())
    }

    /// `hipModuleEnumerateFunctions`
    ///
    /// # Errors
    /// `InvalidHandle` if the module is stale.
    pub fn module_enumerate_functions(&self, module: Module) -> Result<Vec<Function>> {
        let symbols = self.state().modules.get(module)?.program.kernel_symbols();
        let function = |symbol: &String| self.module_get_function(module, symbol);
        symbols.iter().map(function).collect()
    }

    /// `hipKernelGetLibrary`: the module that a function is of.
    ///
    /// # Errors
    /// `InvalidHandle` if the function is stale.
    pub fn func_get_module(&self, function: Function) -> Result<Module> {
        Ok(self.state().functions.get(function)?.module)
    }

    /// `hipLibraryGetManaged`: the address and size of a `__managed__` variable.
    ///
    /// # Errors
    /// `NotFound` if it has no such managed variable.
    pub fn module_get_managed(&self, module: Module, name: &str) -> Result<(DevicePtr, usize)> {
        let state = self.state();
        let found = state.modules.get(module)?.managed.get(name);
        let absent =
            || ErrorCode::NotFound.because(format!("the module has no managed variable `{name}`"));
        found.map(|it| (it.base, it.size())).ok_or_else(absent)
    }

    /// `hipModuleGetGlobal`: the address and size of a variable on the current device.
    ///
    /// # Errors
    /// `NotFound` if it has no such variable, and `NotSupported` if the backend cannot reach it.
    pub fn module_get_global(&self, module: Module, name: &str) -> Result<(DevicePtr, usize)> {
        let _call = Call::enter("hipModuleGetGlobal");
        if let Ok(managed) = self.module_get_managed(module, name) {
            return Ok(managed);
        }
        let mut state = self.state();
        let key = (name.to_owned(), state.activate());
        let loaded = state.modules.get(module)?;
        if let Some(&known) = loaded.variables.get(&key) {
            return Ok(known);
        }
        let buffer = loaded.program.variable::<u8>(name, key.1)?;
        let found = (
            DevicePtr(buffer.device_address().unwrap_or(0)),
            buffer.len(),
        );
        // One variable can have several names.
        if !buffer.is_empty() && state.find(found.0).is_err() {
            state.adopt(buffer, Origin::Variable, key.1, 0)?;
        }
        state.modules.get_mut(module)?.variables.insert(key, found);
        Ok(found)
    }

    /// Gives a variable its first value on every device, in no stream's order. This is how a
    /// `__managed__` variable learns its address.
    #[doc(hidden)]
    pub fn module_init_global(&self, module: Module, name: &str, value: &[u8]) -> Result {
        let program = self.state().modules.get(module)?.program.clone();
        for device in 0..self.get_device_count() {
            let options = QueueOptions::new().with_device(device).with_manual_order();
            let queue = self.context().queue_with(options)?;
            queue.write_blocking(&program.variable(name, device)?, value)?;
        }
        Ok(())
    }

    pub(crate) fn kernel(&self, function: Function) -> Result<core::Kernel> {
        Ok(self.state().functions.get(function)?.kernel.clone())
    }

    /// Calls `read` with a function's name, parameters and limits.
    #[doc(hidden)]
    pub fn with_func_info<R>(
        &self,
        function: Function,
        read: impl FnOnce(&KernelInfo) -> R,
    ) -> Result<R> {
        Ok(read(self.kernel(function)?.info()))
    }

    /// `hipFuncGetAttributes`
    ///
    /// # Errors
    /// `InvalidHandle` if the function is stale.
    pub fn func_get_attributes(&self, function: Function) -> Result<FuncAttributes> {
        let room = self.info(self.get_device())?.local_memory;
        self.with_func_info(function, |info| FuncAttributes {
            max_threads_per_block: info.max_group_size,
            shared_size_bytes: info.local_memory,
            max_dynamic_shared_size_bytes: room.saturating_sub(info.local_memory),
            local_size_bytes: info.private_memory,
            num_regs: info.registers,
        })
    }

    /// `hipOccupancyMaxActiveBlocksPerMultiprocessor`, as threads and shared memory limit it.
    ///
    /// # Errors
    /// `InvalidValue` if `block_size` is 0.
    pub fn occupancy_max_active_blocks_per_multiprocessor(
        &self,
        function: Function,
        block_size: usize,
        dynamic_shared: usize,
    ) -> Result<usize> {
        require(block_size > 0, "the block size is zero")?;
        let device = self.info(self.get_device())?;
        let attributes = self.func_get_attributes(function)?;
        if block_size > attributes.max_threads_per_block {
            return Ok(0);
        }
        let by_threads = resident_threads(device) / block_size.next_multiple_of(warp_size(device));
        let shared = attributes.shared_size_bytes.saturating_add(dynamic_shared);
        Ok(by_threads.min(
            device
                .local_memory
                .checked_div(shared)
                .unwrap_or(usize::MAX),
        ))
    }

    /// `hipOccupancyAvailableDynamicSMemPerBlock`: the shared memory that each block may add if a
    /// compute unit is to hold `blocks` of them.
    ///
    /// # Errors
    /// `InvalidValue` if `blocks` or `block_size` is 0, or such a block does not fit.
    pub fn occupancy_available_dynamic_smem_per_block(
        &self,
        function: Function,
        blocks: usize,
        block_size: usize,
    ) -> Result<usize> {
        let most = self.occupancy_max_active_blocks_per_multiprocessor(function, block_size, 0)?;
        require(
            blocks > 0 && most > 0,
            "the number of blocks is zero, or the block does not fit",
        )?;
        let share = self.info(self.get_device())?.local_memory / blocks.min(most);
        Ok(share.saturating_sub(self.func_get_attributes(function)?.shared_size_bytes))
    }

    /// `hipOccupancyMaxPotentialBlockSize`: the grid that fills the device, and its block size.
    /// A `limit` of zero is none.
    ///
    /// # Errors
    /// `InvalidHandle` if the function is stale.
    pub fn occupancy_max_potential_block_size(
        &self,
        function: Function,
        dynamic_shared: usize,
        limit: usize,
    ) -> Result<(usize, usize)> {
        let device = self.info(self.get_device())?;
        let most = self.func_get_attributes(function)?.max_threads_per_block;
        let most = if limit == 0 { most } else { most.min(limit) };
        let mut best = (0, 0);
        for size in (0..most).step_by(warp_size(device)) {
            let size = most.min(size + warp_size(device));
            let blocks = self.occupancy_max_active_blocks_per_multiprocessor(
                function,
                size,
                dynamic_shared,
            )?;
            if blocks > 0 && blocks * size >= best.0 * best.1 {
                best = (blocks, size);
            }
        }
        Ok((best.0 * device.compute_units as usize, best.1))
    }
}
