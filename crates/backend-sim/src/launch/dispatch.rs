//! What a launch gives its waves: the dispatch packet, the arguments and the first registers.
//!
//! The layouts are those of LLVM's AMDGPUUsage document and the HSA system architecture.

use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use ironwave_amdgpu::printf;
use ironwave_amdgpu_isa::abi;
use ironwave_core::backend::{Arg, LaunchOp};
use ironwave_core::command::MultiGrid;
use ironwave_core::{Error, Result};
use smallvec::SmallVec;

use crate::Config;
use crate::output::Output;
use ironwave_amdgpu_memory::{Label, Mapping, MemoryToken, Pages, Site};
use ironwave_observe::Entry;
use ironwave_observe::Grid;
use ironwave_observe::launch::{KERNARG, PRINTF, QUEUE, SEGMENT};
use ironwave_observe::{BufferArgument, LaunchInfo, Subscription};

/// Compilers merge and widen loads of arguments, so zeros follow the last.
const KERNARG_PADDING: usize = 64;

/// A bit of the register that describes a wave's work-group.
const FIRST_WAVE: u32 = 1 << 31;

const PRINTF_SIZE: usize = 64 << 20;
/// A kernel drops a record that does not fit and leaves no sign, so this little room counts as full.
const PRINTF_SLACK: usize = 4 << 10;

pub(crate) struct Dispatch {
    /// The part that observers see.
    info: LaunchInfo,
    /// Whether the observer has been shown its start, and not yet its end.
    pub(super) is_shown: bool,
    compute_units: usize,
    /// Whether the waves of a group run in step.
    pub(super) is_lockstep: bool,
    pub(super) cooperative: bool,
    pub(super) multi_grid: Option<MultiGrid>,
    pub(super) packet: Option<super::packet::Packet>,
    pub(super) nested: Option<super::nested::Link>,
    /// Made when the kernel starts, so that a backlog of launches holds none.
    pub(super) printf: Option<Box<Mapping>>,
    pub(super) user_sgprs: SmallVec<[u32; 16]>,
}

impl Deref for Dispatch {
    type Target = LaunchInfo;

    #[inline]
    fn deref(&self) -> &LaunchInfo {
        &self.info
    }
}

impl DerefMut for Dispatch {
    #[inline]
    fn deref_mut(&mut self) -> &mut LaunchInfo {
        &mut self.info
    }
}

impl Dispatch {
    #[inline(always)]
    pub fn new(entry: Arc<Entry>, op: &LaunchOp, id: u64, config: &Config) -> Result<Box<Self>> {
        let mut dispatch = Self::bare(entry, Grid::new(op), op.local_memory(), config)?;
        (dispatch.cooperative, dispatch.multi_grid) = (op.cooperative, op.multi_grid);
        dispatch.packet = (op.kernarg).map(|kernarg| super::packet::Packet { kernarg, id });
        if op.cooperative
            && let (groups, capacity) = (dispatch.groups(), dispatch.capacity())
            && groups > capacity
        {
            return Err(Error::Launch {
                kernel: dispatch.entry.name.clone(),
                reason: format!(
                    "its cooperative grid has {groups} work-groups, and the device holds {capacity} at once"
                ),
            });
        }
        let unfit = || Error::Binary("a parameter lies outside its kernel's arguments".into());
        op.pack(&mut dispatch.segment[KERNARG..])
            .ok_or_else(unfit)?;
        crate::image::pass(op, dispatch.entry.target, &mut dispatch.segment).ok_or_else(unfit)?;
        for (index, arg) in op.args().iter().enumerate() {
            if let Arg::Memory { region, writes } = arg {
                dispatch.buffers.push(BufferArgument {
                    index,
                    allocation: region.allocation.id(),
                    range: region.offset as u64..(region.offset + region.len) as u64,
                    writes: *writes,
                });
            }
        }
        dispatch.set_user_sgprs(id);
        Ok(dispatch)
    }

    /// One work-item with no arguments, as constructors run.
    pub fn single(entry: Arc<Entry>, config: &Config) -> Result<Box<Self>> {
        let grid = Grid {
            dimensions: 1,
            size: [1; 3],
            group: [1; 3],
            offset: [0; 3],
        };
        let local_size = entry.kernel().group_segment_size as usize;
        let mut dispatch = Self::bare(entry, grid, local_size, config)?;
        dispatch.set_user_sgprs(0);
        Ok(dispatch)
    }

    /// Everything but the caller's arguments and the registers that can hold them.
    #[inline(always)]
    pub(super) fn bare(
        entry: Arc<Entry>,
        grid: Grid,
        local_size: usize,
        config: &Config,
    ) -> Result<Box<Self>> {
        let kernel = entry.kernel();
        if let most = entry.model.local_memory()
            && local_size > most
        {
            return Err(Error::Launch {
                kernel: entry.name.clone(),
                reason: format!("it needs {local_size} bytes of local memory, of {most}"),
            });
        }
        // A wave gets two of its work-group's ids in one register.
        if entry.target.generation() >= 12
            && let [_, y, z] = grid.groups()
            && y.max(z) > 1 << 16
        {
            let (count, processor) = (y.max(z), entry.model.processor);
            return Err(Error::Launch {
                kernel: entry.name.clone(),
                reason: format!(
                    "it has {count} work-groups in y or z, and {processor} counts 65536"
                ),
            });
        }
        let stack = if entry.has_dynamic_stack() {
            config.stack_size
        } else {
            0
        };
        let private_size =
            (u64::from(kernel.private_segment_size) + u64::from(stack)).next_multiple_of(16);
        let kernarg_size = (kernel.kernarg_size as usize).next_multiple_of(16);
        // `vec![0; _]` would call `calloc`, which has no cache for each thread.
        let len = KERNARG + kernarg_size + KERNARG_PADDING;
        let mut segment = Vec::with_capacity(len);
        segment.extend_from_slice(&header(&entry, &grid, [private_size, local_size as u64]));
        segment.resize(len, 0);
        let dynamic = local_size.saturating_sub(kernel.group_segment_size as usize);
        entry.hidden.fill(&mut segment[KERNARG..], &grid, dynamic);
        Ok(Box::new(Self {
            info: LaunchInfo {
                entry,
                grid,
                local_size,
                private_size,
                is_lenient: config.is_lenient,
                segment,
                buffers: SmallVec::new(),
                subscription: Subscription::default(),
            },
            is_shown: false,
            is_lockstep: config.follows_hardware(),
            compute_units: config.compute_units(),
            cooperative: false,
            multi_grid: None,
            packet: None,
            nested: None,
            printf: None,
            user_sgprs: SmallVec::new(),
        }))
    }

    /// The most work-groups that the real device would hold.
    pub(super) fn capacity(&self) -> usize {
        const WAVES_PER_UNIT: usize = 32;
        let (model, descriptor) = (self.entry.model, &self.entry.kernel().descriptor);
        // On RDNA, what programs count as a compute unit is two. They serve a group as one, or apart.
        let (joined, apart) = match (model.is_rdna(), descriptor.enable_wgp_mode) {
            (false, _) => (1, 1),
            (true, true) => (2, 1),
            (true, false) => (1, 2),
        };
        let by_memory = joined * model.local_memory() / self.local_size.max(1);
        let groups = by_memory.min(joined * WAVES_PER_UNIT / self.waves());
        self.compute_units * apart * groups.max(1)
    }

    #[inline]
    pub(super) fn put(&mut self, offset: usize, size: usize, value: u64) {
        self.segment[offset..offset + size].copy_from_slice(&value.to_le_bytes()[..size]);
    }

    pub(super) fn set_user_sgprs(&mut self, id: u64) {
        let (info, sgprs) = (&self.info, &mut self.user_sgprs);
        let descriptor = &info.entry.kernel().descriptor;
        if descriptor.enable_sgpr_private_segment_buffer {
            sgprs.extend_from_slice(&abi::scratch_descriptor(info.entry.wave_size));
        }
        let pairs = [
            (descriptor.enable_sgpr_dispatch_ptr, SEGMENT),
            (descriptor.enable_sgpr_queue_ptr, SEGMENT + QUEUE as u64),
            (
                descriptor.enable_sgpr_kernarg_segment_ptr,
                SEGMENT + KERNARG as u64,
            ),
            (descriptor.enable_sgpr_dispatch_id, id),
            (
                descriptor.enable_sgpr_flat_scratch_init,
                abi::FLAT_SCRATCH_INIT,
            ),
        ];
        for (_, value) in pairs.into_iter().filter(|(enabled, _)| *enabled) {
            sgprs.push(value as u32);
            sgprs.push((value >> 32) as u32);
        }
        if descriptor.enable_sgpr_private_segment_size {
            sgprs.push(info.private_size as u32);
        }
        let words = info.segment[KERNARG..].as_chunks().0.iter();
        let preloaded = words
            .skip(descriptor.kernarg_preload_offset as usize)
            .take(descriptor.kernarg_preload_length as usize);
        preloaded.for_each(|word| sgprs.push(u32::from_le_bytes(*word)));
        // The system registers follow the declared count, whatever the enable bits add up to.
        sgprs.resize(descriptor.user_sgpr_count as usize, 0);
    }

    /// Makes the first wave's registers those of the others.
    pub(super) fn clear_first_wave(&self, sgprs: &mut Sgprs) {
        let descriptor = &self.entry.kernel().descriptor;
        if descriptor.enable_sgpr_workgroup_info {
            let ids = descriptor.enable_sgpr_workgroup_id.map(usize::from);
            sgprs[self.user_sgprs.len() + ids.iter().sum::<usize>()] &= !FIRST_WAVE;
        }
    }

    /// The user's registers and then the system's, for the first of the `waves` of a work-group.
    #[inline]
    pub(super) fn sgprs(&self, group: [usize; 3], waves: usize) -> Sgprs {
        let descriptor = &self.entry.kernel().descriptor;
        let [x, y, z] = descriptor.enable_sgpr_workgroup_id;
        let info = FIRST_WAVE | waves as u32;
        let candidates = [
            (x, group[0] as u32),
            (y, group[1] as u32),
            (z, group[2] as u32),
            (descriptor.enable_sgpr_workgroup_info, info),
            (descriptor.enable_private_segment, abi::SCRATCH_WAVE_OFFSET),
        ];
        let (mut values, mut count) = ([0; _], self.user_sgprs.len());
        values[..count].copy_from_slice(&self.user_sgprs);
        for (enabled, value) in candidates {
            values[count] = if enabled { value } else { 0 };
            count += usize::from(enabled);
        }
        values
    }

    /// The bytes of [`LaunchInfo::segment`] from the start of `span` on, if they hold all of it.
    #[inline]
    pub(super) fn read(&self, span: &Range<u64>) -> Option<&[u8]> {
        let start = usize::try_from(span.start.wrapping_sub(SEGMENT)).ok()?;
        let bytes = self.segment.get(start..)?;
        (span.end - span.start <= bytes.len() as u64).then_some(bytes)
    }

    /// Passes on what the kernel has printed.
    pub(super) fn print(&mut self, token: &mut MemoryToken, output: &mut Output) {
        let Some(buffer) = self.printf.take() else {
            return;
        };
        let used = token.update(&buffer.site, 0, 4, |_| None) as usize;
        let (mut text, name) = (Vec::new(), &self.entry.name);
        let formats = self.entry.object.printf_formats();
        if let Err(error) = formats.render(token.bytes(&buffer.site, 0, PRINTF_SIZE), &mut text) {
            text.extend(format!("\nironwave: kernel `{name}`: {error}\n").bytes());
        } else if used > PRINTF_SIZE - PRINTF_SLACK {
            let size = PRINTF_SIZE >> 20;
            let note = format!("filled its {size} MiB printf buffer; later calls returned -1");
            text.extend(format!("\nironwave: kernel `{name}` {note}\n").bytes());
        }
        if !text.is_empty() {
            output.write(&text);
        }
    }
}

/// A wave's first scalar registers. A descriptor asks for at most 31 of the user's.
type Sgprs = [u32; 36];

/// The dispatch packet and the queue. `sizes` are those of private and of local memory.
#[inline(always)]
fn header(entry: &Entry, grid: &Grid, sizes: [u64; 2]) -> [u8; KERNARG] {
    const KERNEL_DISPATCH: u64 = 2;
    let mut header = [0; KERNARG];
    let mut put = |offset: usize, size: usize, value: u64| {
        header[offset..offset + size].copy_from_slice(&value.to_le_bytes()[..size]);
    };
    put(0, 2, KERNEL_DISPATCH);
    put(2, 2, grid.dimensions as u64);
    for d in 0..3 {
        put(4 + 2 * d, 2, grid.group[d] as u64);
        put(12 + 4 * d, 4, grid.size[d] as u64);
    }
    put(24, 4, sizes[0]);
    put(28, 4, sizes[1]);
    put(32, 8, entry.base + entry.kernel().descriptor_offset);
    put(40, 8, SEGMENT + KERNARG as u64);
    put(QUEUE + 0x40, 4, abi::SHARED_APERTURE >> 32);
    put(QUEUE + 0x44, 4, abi::PRIVATE_APERTURE >> 32);
    header
}

pub(super) fn printf_buffer(entry: &Entry) -> Result<Option<Box<Mapping>>> {
    if entry.object.printf_formats().is_empty() {
        return Ok(None);
    }
    let requested = PRINTF_SIZE;
    let mut pages = Pages::private(requested).ok_or(Error::OutOfMemory { requested })?;
    pages.initialise(&printf::buffer_header(PRINTF_SIZE as u32));
    Ok(Some(Box::new(Mapping {
        range: PRINTF..PRINTF + PRINTF_SIZE as u64,
        site: Site::new(Arc::new(pages)),
        writable: true,
        context: entry.context,
        label: Label::Printf,
    })))
}
