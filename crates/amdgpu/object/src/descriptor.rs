//! The 64-byte kernel descriptor, which tells the hardware how to start a kernel's waves.

use crate::Target;

/// Which denormals become zero; the discriminant is its encoding in the MODE register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DenormMode {
    /// Sources and results.
    FlushBoth = 0,
    /// Results only.
    FlushResults = 1,
    /// Sources only.
    FlushSources = 2,
    /// None.
    Keep = 3,
}

/// A kernel descriptor, with the field names of LLVM's AMDGPUUsage document.
///
/// The `enable_sgpr_*` fields are listed in the order of their registers. User SGPRs start at
/// `s0`; system SGPRs start at [`user_sgpr_count`](Self::user_sgpr_count).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelDescriptor {
    /// Bytes of local memory for a work-group, without what a launch adds.
    pub group_segment_fixed_size: u32,
    /// Bytes of scratch memory for a work-item, without a dynamic stack.
    pub private_segment_fixed_size: u32,
    /// Bytes of arguments. Some compilers leave it 0: prefer [`crate::Kernel::kernarg_size`].
    pub kernarg_size: u32,
    /// The distance from the descriptor to the first instruction.
    pub kernel_code_entry_byte_offset: i64,
    /// The raw `COMPUTE_PGM_RSRC1` word.
    pub compute_pgm_rsrc1: u32,
    /// Vector registers allocated to a lane, accumulation registers included where they share a file.
    pub allocated_vgprs: u32,
    /// The first accumulation register in the shared file (gfx90a, gfx942 and gfx950).
    pub accum_offset: Option<u32>,
    /// Denormals of `f32`.
    pub float_denorm_mode_32: DenormMode,
    /// Signalling NaNs are handled as IEEE 754 says.
    pub enable_ieee_mode: bool,
    /// The number of user SGPRs, which may exceed what the enable bits ask for.
    pub user_sgpr_count: u32,
    /// Four user SGPRs: the buffer resource of scratch memory.
    pub enable_sgpr_private_segment_buffer: bool,
    /// Two user SGPRs: the address of the dispatch packet.
    pub enable_sgpr_dispatch_ptr: bool,
    /// Two user SGPRs: the address of the queue.
    pub enable_sgpr_queue_ptr: bool,
    /// Two user SGPRs: the address of the arguments.
    pub enable_sgpr_kernarg_segment_ptr: bool,
    /// Two user SGPRs: the dispatch id.
    pub enable_sgpr_dispatch_id: bool,
    /// Two user SGPRs: what the kernel sets FLAT_SCRATCH from.
    pub enable_sgpr_flat_scratch_init: bool,
    /// One user SGPR: bytes of scratch memory for a work-item.
    pub enable_sgpr_private_segment_size: bool,
    /// How many dwords of arguments follow in user SGPRs.
    pub kernarg_preload_length: u32,
    /// The first preloaded dword of the arguments.
    pub kernarg_preload_offset: u32,
    /// One system SGPR for each dimension that is set: the work-group's id.
    pub enable_sgpr_workgroup_id: [bool; 3],
    /// One system SGPR: the first-wave flag and the number of waves in the work-group.
    pub enable_sgpr_workgroup_info: bool,
    /// Scratch memory is set up. Without architected flat scratch (gfx90a and gfx10), the last
    /// system SGPR holds the wave's offset into it.
    pub enable_private_segment: bool,
    /// The last dimension whose work-item id is set up in vector registers: 0, 1 or 2.
    pub enable_vgpr_workitem_id: u32,
    /// Waves have 32 lanes.
    pub enable_wavefront_size32: bool,
    /// On RDNA, a work-group may spread over both compute units of a work-group processor.
    pub enable_wgp_mode: bool,
    /// The stack's size is not known at compile time.
    pub uses_dynamic_stack: bool,
}

impl KernelDescriptor {
    /// The size of a descriptor in bytes.
    pub const SIZE: usize = 64;

    /// Decodes a descriptor of code compiled for `target`.
    pub fn parse(bytes: &[u8; Self::SIZE], target: &Target) -> Self {
        use DenormMode::{FlushBoth, FlushResults, FlushSources, Keep};

        let word = |at: usize| u32::from_le_bytes(bytes.as_chunks().0[at / 4]);
        let field = |word: u32, low: u32, width: u32| (word >> low) & ((1 << width) - 1);
        let bit = |word: u32, at: u32| field(word, at, 1) != 0;
        let (rsrc3, rsrc1, rsrc2, properties) = (word(44), word(48), word(52), word(56));
        let denorm =
            |low| [FlushBoth, FlushResults, FlushSources, Keep][field(rsrc1, low, 2) as usize];
        let shared_file = matches!(
            target.isa(),
            "90a" | "940" | "941" | "942" | "950" | "9-4-generic"
        );
        let wave32 = bit(properties, 10);
        let granule = if shared_file || wave32 { 8 } else { 4 };
        Self {
            group_segment_fixed_size: word(0),
            private_segment_fixed_size: word(4),
            kernarg_size: word(8),
            kernel_code_entry_byte_offset: i64::from_le_bytes(bytes.as_chunks().0[2]),
            compute_pgm_rsrc1: rsrc1,
            allocated_vgprs: (field(rsrc1, 0, 6) + 1) * granule,
            accum_offset: shared_file.then(|| (field(rsrc3, 0, 6) + 1) * 4),
            float_denorm_mode_32: denorm(16),
            enable_ieee_mode: bit(rsrc1, 23),
            user_sgpr_count: field(rsrc2, 1, 5),
            enable_sgpr_private_segment_buffer: bit(properties, 0),
            enable_sgpr_dispatch_ptr: bit(properties, 1),
            enable_sgpr_queue_ptr: bit(properties, 2),
            enable_sgpr_kernarg_segment_ptr: bit(properties, 3),
            enable_sgpr_dispatch_id: bit(properties, 4),
            enable_sgpr_flat_scratch_init: bit(properties, 5),
            enable_sgpr_private_segment_size: bit(properties, 6),
            kernarg_preload_length: field(properties, 16, 7),
            kernarg_preload_offset: field(properties, 23, 9),
            enable_sgpr_workgroup_id: [7, 8, 9].map(|at| bit(rsrc2, at)),
            enable_sgpr_workgroup_info: bit(rsrc2, 10),
            enable_private_segment: bit(rsrc2, 0),
            enable_vgpr_workitem_id: field(rsrc2, 11, 2).min(2),
            enable_wavefront_size32: wave32,
            enable_wgp_mode: bit(rsrc1, 29),
            uses_dynamic_stack: bit(properties, 11),
        }
    }
}
