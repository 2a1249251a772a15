//! The hidden arguments of a kernel, sorted once so that a launch fills them quickly.

use ironwave_amdgpu::{ArgKind, Hidden, Kernel};
use ironwave_amdgpu_isa::abi;

use ironwave_amdgpu_memory::LAUNCH_ZONE;

use crate::Grid;
use crate::launch::{PRINTF, QUEUE, SEGMENT};

/// The hidden arguments that point at something that is not simulated. Each gets addresses of its
/// own with nothing behind them, so a kernel fails only if it really uses one.
const ABSENT: [(Hidden, &str); 2] = [
    (Hidden::DefaultQueue, FOREIGN_ENQUEUE),
    (Hidden::CompletionAction, FOREIGN_ENQUEUE),
];
const FOREIGN_ENQUEUE: &str = "AMD's layout of device-side queues (build it with Ironwave)";
const ABSENT_BASE: u64 = LAUNCH_ZONE.start + (4 << 32);

/// The feature that a kernel asked for by touching `address`, if it is one that is not simulated.
pub fn absent_feature(address: u64) -> Option<&'static str> {
    let index = address.checked_sub(ABSENT_BASE)? >> 32;
    Some(ABSENT.get(usize::try_from(index).ok()?)?.1)
}

/// Where a kernel wants its hidden arguments.
#[derive(Clone)]
pub struct HiddenArguments {
    fields: Vec<Field>,
    /// Whether any points at memory that the runtime lends while the kernel runs.
    pub need_services: bool,
}

#[derive(Clone)]
struct Field {
    offset: usize,
    size: usize,
    /// Its value is the sum of a constant and of one of a launch's values.
    constant: u64,
    value: usize,
}

/// The position of a launch's value that is always zero.
const ZERO: usize = 14;

impl HiddenArguments {
    /// Those of `kernel`.
    pub fn new(kernel: &Kernel) -> Self {
        let (mut fields, mut need_services) = (Vec::new(), false);
        for arg in &kernel.args {
            let ArgKind::Hidden(kind) = arg.kind else {
                continue;
            };
            let (value, constant) = match kind {
                Hidden::GlobalOffset(d) => (d, 0),
                Hidden::BlockCount(d) => (3 + d, 0),
                Hidden::GroupSize(d) => (6 + d, 0),
                Hidden::Remainder(d) => (9 + d, 0),
                Hidden::GridDims => (12, 0),
                Hidden::DynamicLdsSize => (13, 0),
                Hidden::PrintfBuffer => (ZERO, PRINTF),
                Hidden::PrivateBase => (ZERO, abi::PRIVATE_APERTURE >> 32),
                Hidden::SharedBase => (ZERO, abi::SHARED_APERTURE >> 32),
                Hidden::QueuePtr => (ZERO, SEGMENT + QUEUE as u64),
                Hidden::HostcallBuffer | Hidden::HeapV1 | Hidden::MultigridSyncArg => {
                    need_services = true;
                    continue;
                }
                _ => match ABSENT.iter().position(|(absent, _)| *absent == kind) {
                    Some(index) => (ZERO, ABSENT_BASE + ((index as u64) << 32)),
                    None => continue,
                },
            };
            fields.push(Field {
                offset: arg.offset as usize,
                size: arg.size.min(8) as usize,
                constant,
                value,
            });
        }
        Self {
            fields,
            need_services,
        }
    }

    /// Writes them among the kernel's `arguments`, which are zeros.
    #[inline]
    pub fn fill(&self, arguments: &mut [u8], grid: &Grid, dynamic_local_size: usize) {
        let mut values = [0; ZERO + 1];
        for d in 0..3 {
            let (size, group) = (grid.size[d], grid.group[d]);
            (values[d], values[6 + d]) = (grid.offset[d], group);
            (values[3 + d], values[9 + d]) = (size / group, size % group);
        }
        (values[12], values[13]) = (grid.dimensions, dynamic_local_size);
        for field in &self.fields {
            let value = field.constant + values[field.value] as u64;
            if value == 0 {
                continue;
            }
            let bytes = value.to_le_bytes();
            let place = &mut arguments[field.offset..][..field.size];
            // The common sizes are spared a call of `memcpy`.
            match field.size {
                2 => place.copy_from_slice(&bytes[..2]),
                4 => place.copy_from_slice(&bytes[..4]),
                8 => place.copy_from_slice(&bytes),
                size => place.copy_from_slice(&bytes[..size]),
            }
        }
    }
}
