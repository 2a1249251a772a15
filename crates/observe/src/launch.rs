//! A launch of machine code, and what an observer sees of its waves.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use ironwave_amdgpu_isa::{AccessKind, Space};
use ironwave_amdgpu_memory::{AddressSpace, LAUNCH_ZONE, Label, Mapping, MemoryToken};
use smallvec::SmallVec;

use crate::{Entry, Grid};

/// The address of [`LaunchInfo::segment`].
pub const SEGMENT: u64 = LAUNCH_ZONE.start + (1 << 32);
/// The offset of the queue in it, after the dispatch packet.
pub const QUEUE: usize = 64;
/// The offset of the arguments in it.
pub const KERNARG: usize = 192;
/// The address of a launch's printf buffer.
pub const PRINTF: u64 = LAUNCH_ZONE.start + (2 << 32);

/// Addresses below this are a null pointer plus an offset.
pub const NULL_PAGES: u64 = 1 << 20;

/// Whether an address of local memory is out of bounds on purpose. Tensile's kernels turn off a
/// lane's access by giving it one of these.
#[inline]
pub fn is_masked(address: u64) -> bool {
    (0xf0_0000..0x100_0000).contains(&address)
}

/// A launch of machine code.
pub struct LaunchInfo {
    /// Its kernel.
    pub entry: Arc<Entry>,
    /// Its work-items.
    pub grid: Grid,
    /// The bytes of local memory of a work-group.
    pub local_size: usize,
    /// The bytes of private memory of a work-item.
    pub private_size: u64,
    /// Whether it goes on after the stray accesses that the hardware lets pass.
    pub is_lenient: bool,
    /// The dispatch packet, the queue and the arguments.
    pub segment: Vec<u8>,
    /// Its arguments that are buffers.
    pub buffers: SmallVec<[BufferArgument; 3]>,
    /// What the observer has asked for, while it runs.
    pub subscription: Subscription,
}

/// An argument that is a buffer.
pub struct BufferArgument {
    /// Its position among the arguments.
    pub index: usize,
    /// The number of its allocation.
    pub allocation: u64,
    /// Its bytes of that.
    pub range: Range<u64>,
    /// Whether the kernel is declared to write it.
    pub writes: bool,
}

/// What an observer wants to see of one launch.
#[derive(Clone, Copy, Default)]
pub struct Subscription {
    /// How much.
    pub detail: Detail,
    /// A number of the observer's own, by which it knows the launch again.
    pub tag: usize,
}

/// How much of a launch is shown. What nobody asks for costs nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// Its end and its faults. Its work-groups may run on several threads.
    #[default]
    Outcome,
    /// Each access and each barrier too.
    Accesses,
    /// Those, and undefined bits are followed through its registers.
    Definedness,
}

impl LaunchInfo {
    /// How many work-groups it has.
    #[inline]
    pub fn groups(&self) -> usize {
        self.grid
            .groups()
            .into_iter()
            .fold(1, usize::saturating_mul)
    }

    /// The waves of a whole work-group.
    #[inline]
    pub fn waves(&self) -> usize {
        let items = self.grid.group.iter().product::<usize>();
        items.div_ceil(self.entry.wave_size.lanes() as usize)
    }

    /// The kernel's arguments, the hidden ones too.
    pub fn arguments(&self) -> &[u8] {
        &self.segment[KERNARG..]
    }

    /// What messages call an argument.
    pub fn argument(&self, index: usize) -> String {
        let param = self.entry.kernel().explicit_args().nth(index);
        match param.and_then(|param| param.name.as_deref()) {
            Some(name) => format!("argument `{name}`"),
            None => format!("argument {index}"),
        }
    }

    /// The first argument that points into the mapping with this label.
    pub fn buffer_in(&self, label: Label) -> Option<&BufferArgument> {
        self.buffers
            .iter()
            .find(|it| Label::Allocation(it.allocation) == label)
    }
}

/// One wave of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaveId {
    /// Its work-group.
    pub group: [usize; 3],
    /// Its position in its work-group.
    pub index: usize,
}

/// What an observer keeps about a work-group. The machine drops it when the group ends.
pub type GroupState = Option<Box<dyn Any + Send>>;

/// A launch and the memory that it runs in.
pub struct LaunchView<'a> {
    /// The launch.
    pub dispatch: &'a LaunchInfo,
    /// What lies at each address.
    pub space: &'a AddressSpace,
    /// The right to read those bytes. An observer writes none.
    pub token: &'a mut MemoryToken,
}

impl<'a> LaunchView<'a> {
    /// The mapping that holds all of `span`.
    #[inline]
    pub fn mapping(&self, span: &Range<u64>) -> Option<&'a Mapping> {
        self.space.get(self.dispatch.entry.context, span)
    }
}

/// A wave that is running.
pub struct WaveView<'a> {
    /// Its launch.
    pub launch: LaunchView<'a>,
    /// Which wave it is.
    pub wave: WaveId,
    /// Its work-group's local memory.
    pub local: &'a [u8],
    /// What the observer keeps about its work-group.
    pub group_state: &'a mut GroupState,
}

/// An access that leaves its memory.
#[derive(Clone, Copy)]
pub struct Refusal {
    /// The first lane that does.
    pub lane: u32,
    /// What the lane does.
    pub kind: AccessKind,
    /// The memory that it means.
    pub space: Space,
    /// Its address.
    pub address: u64,
    /// Its bytes.
    pub width: u32,
    /// How many lanes of its instruction do.
    pub strays: u32,
}

/// Such an access, where it is made.
pub struct Stray<'a> {
    /// The access.
    pub refusal: Refusal,
    /// Its wave.
    pub wave: WaveId,
    /// Its instruction.
    pub pc: u64,
    /// Whether the launch fails there.
    pub is_fatal: bool,
    /// Says what the lane does, as in `writes 4 bytes at offset 8 of mem1, which was freed`.
    pub describe: &'a dyn Fn(&AddressSpace) -> String,
}
