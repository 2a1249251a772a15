//! What a code object says about each of its kernels.

use crate::KernelDescriptor;

/// A kernel: where it is in the image, and its metadata.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// The name by which the host asks for it; mangled for a C++ kernel.
    pub name: String,
    /// Whether the runtime itself runs it, at load or unload.
    pub kind: KernelKind,
    /// For the kernel of a block, the variable whose address stands for it in `enqueue_kernel`.
    pub enqueue_symbol: Option<String>,
    /// The descriptor's offset in the image.
    pub descriptor_offset: u64,
    /// The first instruction's offset in the image; it lies in an executable segment.
    pub entry_offset: u64,
    /// How its waves start.
    pub descriptor: KernelDescriptor,
    /// Its arguments in order, the hidden ones last. Each lies within `kernarg_size`.
    pub args: Vec<Arg>,
    /// Bytes of arguments, hidden ones included.
    pub kernarg_size: u32,
    /// Bytes of local memory for a work-group, without what a launch adds.
    pub group_segment_size: u32,
    /// Bytes of scratch memory for a work-item, without a dynamic stack.
    pub private_segment_size: u32,
    /// It recurses, calls through a pointer or uses `alloca`, so needs more scratch memory than
    /// `private_segment_size`. Compilers before LLVM 15 do not set it and pad that size instead.
    pub uses_dynamic_stack: bool,
    /// Lanes in a wave: 32 or 64.
    pub wave_size: u32,
    /// The most work-items in a work-group.
    pub max_work_group_size: u32,
    /// The only work-group size that it may be launched with (`reqd_work_group_size`).
    pub required_work_group_size: Option<[u32; 3]>,
    /// Its `work_group_size_hint`.
    pub work_group_size_hint: Option<[u32; 3]>,
    /// Its `vec_type_hint`.
    pub vec_type_hint: Option<String>,
    /// It assumes that the work-group size divides the grid. Recorded from version 5 on.
    pub uniform_work_group_size: bool,
    /// Vector registers that it uses.
    pub vgpr_count: u32,
    /// The source language, such as `OpenCL C`. Some compilers record that for HIP as well.
    pub language: Option<String>,
    /// The major and minor version of the source language.
    pub language_version: Option<[u32; 2]>,
}

impl Kernel {
    /// The arguments that the caller passes.
    pub fn explicit_args(&self) -> impl Iterator<Item = &Arg> {
        self.args
            .iter()
            .filter(|arg| !matches!(arg.kind, ArgKind::Hidden(_)))
    }

    /// The hidden argument of this kind, if the kernel takes it.
    pub fn hidden_arg(&self, kind: Hidden) -> Option<&Arg> {
        self.args
            .iter()
            .find(|arg| arg.kind == ArgKind::Hidden(kind))
    }
}

/// When a kernel runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KernelKind {
    /// When the program launches it.
    Normal,
    /// When another kernel enqueues it.
    Block,
    /// Once after loading, with one work-item, before any other kernel: constructors.
    Init,
    /// Once before unloading, with one work-item: destructors.
    Fini,
}

/// One argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Arg {
    /// Its name in the source, where the compiler kept it.
    pub name: Option<String>,
    /// Its type in the source, such as `float4*`; recorded for OpenCL C only.
    pub type_name: Option<String>,
    /// What is passed.
    pub kind: ArgKind,
    /// Its offset in the kernel's arguments.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// For a pointer, what it points into.
    pub address_space: Option<AddressSpace>,
    /// For a pointer to local memory, the alignment of what it points at; a power of two.
    pub pointee_align: Option<u32>,
    /// The access qualifier of an image or pipe.
    pub access: Option<Access>,
    /// How the compiler found the kernel to use the memory, where it could tell.
    pub actual_access: Option<Access>,
    /// It points at `const` data.
    pub is_const: bool,
    /// It is a `restrict` pointer.
    pub is_restrict: bool,
    /// It points at `volatile` data.
    pub is_volatile: bool,
}

/// What is passed for an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ArgKind {
    /// The value's own bytes.
    ByValue,
    /// The address of global or constant memory.
    GlobalBuffer,
    /// The offset of local memory whose size the launch gives.
    DynamicSharedPointer,
    /// The address of a sampler's descriptor.
    Sampler,
    /// The address of an image's descriptor.
    Image,
    /// The address of a pipe.
    Pipe,
    /// The address of a device-side queue.
    Queue,
    /// Something that the runtime fills in.
    Hidden(Hidden),
}

/// An argument that the runtime fills in. A `usize` is a dimension: 0, 1 or 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hidden {
    /// The grid's offset.
    GlobalOffset(usize),
    /// The number of whole work-groups.
    BlockCount(usize),
    /// The size of a whole work-group.
    GroupSize(usize),
    /// The size of the last, partial work-group, or 0.
    Remainder(usize),
    /// The number of dimensions of the grid.
    GridDims,
    /// The address of the buffer described in [`crate::printf`].
    PrintfBuffer,
    /// The address of the hostcall buffer (HIP's printf, assert and malloc).
    HostcallBuffer,
    /// The address of the default device-side queue.
    DefaultQueue,
    /// The address that links a device-side launch to its parent.
    CompletionAction,
    /// The address of the state of a cooperative launch.
    MultigridSyncArg,
    /// The address of the heap for device-side `malloc`.
    HeapV1,
    /// Bytes of local memory that the launch adds.
    DynamicLdsSize,
    /// The high half of the flat address of scratch memory.
    PrivateBase,
    /// The high half of the flat address of local memory.
    SharedBase,
    /// The address of the queue.
    QueuePtr,
    /// Padding.
    None,
    /// A kind newer than this crate.
    Unknown,
}

/// What a pointer points into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AddressSpace {
    /// A work-item's scratch memory.
    Private,
    /// Device memory.
    Global,
    /// Device memory that kernels only read.
    Constant,
    /// A work-group's local memory.
    Local,
    /// Any of private, global and local.
    Generic,
    /// The global data share.
    Region,
}

/// How memory is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Only read.
    ReadOnly,
    /// Only written.
    WriteOnly,
    /// Read and written.
    ReadWrite,
}
