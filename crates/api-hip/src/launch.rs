//! Launching kernels.

use ironwave_core::backend::observer::{Call, RuntimeEvent};
use ironwave_core::command::{Launch, Raw};
use ironwave_core::{self as core, Buffer, Command, Grid, Kernel, ParamKind, Pod, Queue};
use smallvec::SmallVec;

use crate::error::require;
use crate::order::enqueue;
use crate::{DevicePtr, ErrorCode, Function, Hip, LaunchHints, NodeParams, Result, Stream};

/// `dim3`. It converts from a number, or from an array of two or three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
#[expect(missing_docs, reason = "the fields are the axes")]
pub struct Dim3 {
    pub x: u32,
    pub y: u32,
    pub z: u32,
}

impl Dim3 {
    pub(crate) fn axes(self) -> [usize; 3] {
        [self.x, self.y, self.z].map(|len| len as usize)
    }

    fn count(self) -> usize {
        self.axes().into_iter().fold(1, usize::saturating_mul)
    }
}

impl From<u32> for Dim3 {
    fn from(x: u32) -> Self {
        [x, 1, 1].into()
    }
}

impl From<[u32; 2]> for Dim3 {
    fn from([x, y]: [u32; 2]) -> Self {
        [x, y, 1].into()
    }
}

impl From<[u32; 3]> for Dim3 {
    fn from([x, y, z]: [u32; 3]) -> Self {
        Self { x, y, z }
    }
}

/// An argument of a kernel: a [`DevicePtr`] for a pointer, and any [`Pod`] value of the
/// parameter's size otherwise. OpenCL C's `local T*` takes its size in bytes as a `usize`.
pub trait KernelArg {
    /// The value's bytes.
    fn bytes(&self) -> &[u8];
}

impl<T: Pod> KernelArg for T {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }
}

/// A copy of a launch's arguments. Collect it from the bytes of each.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelArgs {
    bytes: SmallVec<[u8; 128]>,
    ends: SmallVec<[usize; 12]>,
}

impl KernelArgs {
    /// The bytes of each argument.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let starts = std::iter::once(&0).chain(&self.ends);
        starts
            .zip(&self.ends)
            .map(|(&start, &end)| &self.bytes[start..end])
    }
}

impl<'a> FromIterator<&'a [u8]> for KernelArgs {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(values: I) -> Self {
        let mut args = Self::default();
        for value in values {
            args.bytes.extend_from_slice(value);
            args.ends.push(args.bytes.len());
        }
        args
    }
}

/// `hipKernelNodeParams`: the kernel, the grid and the arguments of a launch.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelNodeParams {
    /// The kernel.
    pub func: Function,
    /// The grid, in blocks.
    pub grid_dim: Dim3,
    /// The block, in threads.
    pub block_dim: Dim3,
    /// The arguments.
    pub args: KernelArgs,
    /// Dynamic shared memory, in bytes.
    pub shared_mem_bytes: usize,
    /// Whether all blocks run at once, so that the grid can synchronise.
    pub cooperative: bool,
    /// The grid in threads, as `hipExtModuleLaunchKernel` gives it. It replaces `grid_dim`.
    pub global_size: Option<Dim3>,
    /// Its attributes, other than `cooperative`.
    pub hints: LaunchHints,
    /// The arguments of [`Grid::with_multi_grid`], in a launch on several devices.
    pub(crate) among: Option<(u64, u8, u8)>,
}

impl KernelNodeParams {
    /// An ordinary launch with no dynamic shared memory.
    pub fn new(
        func: Function,
        grid: impl Into<Dim3>,
        block: impl Into<Dim3>,
        args: &[&dyn KernelArg],
    ) -> Self {
        Self {
            func,
            grid_dim: grid.into(),
            block_dim: block.into(),
            args: args.iter().map(|arg| arg.bytes()).collect(),
            shared_mem_bytes: 0,
            cooperative: false,
            global_size: None,
            hints: LaunchHints::default(),
            among: None,
        }
    }

    fn grid(&self) -> Grid {
        let block = self.block_dim.axes();
        let grid = match self.global_size {
            Some(size) => Grid::new(size.axes())
                .with_group(block)
                .with_clamped_group(),
            None => Grid::groups(self.grid_dim.axes(), block),
        };
        let grid = grid.with_local_memory(self.shared_mem_bytes);
        if let Some((launch, index, count)) = self.among {
            grid.with_multi_grid(launch, index, count)
        } else if self.cooperative {
            grid.with_cooperative()
        } else {
            grid
        }
    }
}

impl Hip {
    /// `hipLaunchKernel`, `hipModuleLaunchKernel` and `<<<>>>`.
    ///
    /// # Errors
    /// - `InvalidConfiguration` if a dimension is 0, or the grid or the block breaks a limit.
    /// - `InvalidValue` for the wrong number or size of arguments, or too much shared memory.
    /// - The [work errors](Self#work-errors).
    ///
    /// # Safety
    /// A kernel is foreign code. It must keep to memory that HIP allocated or that is registered.
    /// The simulator stops one that does not; hardware may not.
    pub unsafe fn launch_kernel(
        &self,
        function: Function,
        grid: impl Into<Dim3>,
        block: impl Into<Dim3>,
        args: &[&dyn KernelArg],
        shared_mem_bytes: usize,
        stream: Stream,
    ) -> Result {
        let mut params = KernelNodeParams::new(function, grid, block, args);
        params.shared_mem_bytes = shared_mem_bytes;
        // SAFETY: the caller's promise.
        unsafe { self.launch_kernel_ex(params, stream) }
    }

    /// `hipLaunchCooperativeKernel`
    ///
    /// # Errors
    /// Those of [`Hip::launch_kernel`], and `CooperativeLaunchTooLarge` if the blocks do not all
    /// fit.
    ///
    /// # Safety
    /// As for [`Hip::launch_kernel`].
    pub unsafe fn launch_cooperative_kernel(
        &self,
        function: Function,
        grid: impl Into<Dim3>,
        block: impl Into<Dim3>,
        args: &[&dyn KernelArg],
        shared_mem_bytes: usize,
        stream: Stream,
    ) -> Result {
        let mut params = KernelNodeParams::new(function, grid, block, args);
        (params.shared_mem_bytes, params.cooperative) = (shared_mem_bytes, true);
        // SAFETY: the caller's promise.
        unsafe { self.launch_kernel_ex(params, stream) }
    }

    /// `hipLaunchKernelEx`
    ///
    /// # Errors
    /// Those of [`Hip::launch_cooperative_kernel`], and `InvalidValue` for a wrong access policy.
    ///
    /// # Safety
    /// As for [`Hip::launch_kernel`].
    pub unsafe fn launch_kernel_ex(&self, params: KernelNodeParams, stream: Stream) -> Result {
        let _call = Call::enter("hipLaunchKernel");
        let function = params.func;
        let result = self.submit_params(stream, NodeParams::Kernel(params));
        result.inspect_err(|error| {
            if error.code() == ErrorCode::ContextIsDestroyed {
                self.note_refused_launch(function, None, error);
            }
        })
    }

    /// Tells the checks that a launch of `function` is refused. Core tells of its own refusals.
    /// `symbol` names a kernel that could not be loaded.
    #[doc(hidden)]
    pub fn note_refused_launch(
        &self,
        function: Function,
        symbol: Option<&str>,
        error: &crate::Error,
    ) {
        let kernel = self.kernel(function);
        let name = kernel.as_ref().ok().map(Kernel::name).or(symbol);
        let (kernel, reason) = (name.unwrap_or("?"), error.reason());
        (self.context().runtime()).emit(|| RuntimeEvent::RefusedLaunch { kernel, reason });
    }

    pub(crate) fn check_launch(&self, params: &KernelNodeParams) -> Result {
        (self.check_shape(params))
            .inspect_err(|error| self.note_refused_launch(params.func, None, error))
    }

    fn check_shape(&self, params: &KernelNodeParams) -> Result {
        params.hints.check()?;
        let blocks = params.global_size.unwrap_or(params.grid_dim).count();
        let threads = params.block_dim.count();
        let cause = "a dimension of the grid or the block is zero";
        ErrorCode::InvalidConfiguration.unless(blocks > 0 && threads > 0, cause)?;
        let shared = params.shared_mem_bytes;
        let room = self
            .func_get_attributes(params.func)?
            .max_dynamic_shared_size_bytes;
        require(
            shared <= room,
            "the launch asks for more shared memory than is left",
        )?;
        if params.cooperative {
            let units = self.info(self.get_device())?.compute_units as usize;
            let fit =
                self.occupancy_max_active_blocks_per_multiprocessor(params.func, threads, shared)?;
            let cause = "the grid has more blocks than the device holds at once";
            ErrorCode::CooperativeLaunchTooLarge
                .unless(fit == 0 || blocks <= fit * units, cause)?;
        }
        Ok(())
    }

    /// Makes the checks that core would make when the launch runs.
    pub(crate) fn rehearse(&self, params: &KernelNodeParams) -> Result {
        self.with_launch(params, |launch| {
            launch.lower().op().map(drop).map_err(Clone::clone)
        })
    }

    pub(crate) fn run_kernel(
        &self,
        params: &KernelNodeParams,
        queue: &Queue,
        after: &[core::Event],
    ) -> Result<core::Event> {
        self.with_launch(params, |launch| enqueue(queue, after, launch))
    }

    fn with_launch<R>(
        &self,
        params: &KernelNodeParams,
        take: impl FnOnce(Launch<'_, &[Raw<'_>]>) -> core::Result<R>,
    ) -> Result<R> {
        let state = self.state();
        let kernel: Kernel = state.functions.get(params.func)?.kernel.clone();
        let kind = |index: usize| kernel.info().params.get(index).map(|param| param.kind);
        let word = |bytes: &[u8]| bytes.try_into().ok().map(u64::from_ne_bytes);
        let memory = |(index, bytes): (usize, &[u8])| {
            let address =
                word(bytes).filter(|_| matches!(kind(index), Some(ParamKind::Memory { .. })));
            let (block, offset) = state.find(DevicePtr(address?)).ok()?;
            block.buffer.slice(offset..).ok()
        };
        let buffers: SmallVec<[Option<Buffer<u8>>; 12]> =
            params.args.iter().enumerate().map(memory).collect();
        drop(state);
        let args = params.args.iter().zip(&buffers).enumerate();
        let args = args.map(
            |(index, (bytes, buffer))| match (buffer, kind(index), word(bytes)) {
                (Some(buffer), ..) => Raw::Memory(buffer),
                (_, Some(ParamKind::Memory { .. }), Some(address)) => Raw::Address(address),
                (_, Some(ParamKind::Local { .. }), Some(size)) => Raw::Local(size as usize),
                _ => Raw::Value(bytes),
            },
        );
        let args: SmallVec<[Raw<'_>; 12]> = args.collect();
        // SAFETY: every call that takes a launch's parameters is unsafe, and asks for this.
        Ok(take(unsafe {
            Launch::new(&kernel, params.grid(), &args[..])
        })?)
    }
}
