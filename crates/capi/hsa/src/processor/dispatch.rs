//! Turning a kernel dispatch packet into a launch.

use ironwave::command::{Marker, Raw};
use ironwave::{Error, Event, Grid, ParamKind};
use ironwave_amdgpu::{Arg, Hidden};

use super::packet::Dispatch;
use super::queues::Failure;
use crate::process::Hsa;
use crate::status::Status;

/// The kernel by which AMD's runtimes prepare the barrier of a cooperative launch.
const BARRIER_SETUP: &str = "__amd_rocclr_gwsInit";

impl Dispatch {
    fn grid(&self, offset: [usize; 3]) -> Grid {
        let Self { size, group, .. } = *self;
        match self.dimensions {
            1 if size[1..] == [1, 1] => Grid::new(size[0])
                .with_group(group[0])
                .with_offset(offset[0]),
            2 if size[2] == 1 => {
                let [size, group, offset] = [size, group, offset].map(|[x, y, _]| [x, y]);
                Grid::new(size).with_group(group).with_offset(offset)
            }
            _ => Grid::new(size).with_group(group).with_offset(offset),
        }
    }

    /// Its arguments as they are now, by which findings and traces name buffers. The kernel gets
    /// them as they are when it starts. Those in a device's memory are shown as zeros.
    fn arguments(&self, hsa: &Hsa, size: usize) -> Vec<u8> {
        let mut bytes = vec![0; size];
        if let Some(buffer) = hsa.memory().find(self.kernarg)
            && let Some(start) = buffer.host_ptr()
        {
            // SAFETY: the buffer has that many bytes, and is held.
            unsafe {
                start
                    .as_ptr()
                    .copy_to(bytes.as_mut_ptr(), size.min(buffer.len()))
            };
        }
        bytes
    }

    pub(super) fn launch(
        &self,
        hsa: &Hsa,
        queue: &ironwave::Queue,
        is_cooperative: bool,
        after: Option<&[Event]>,
    ) -> Result<Event, Failure> {
        let loaded = hsa.loader().at(self.kernel);
        let unknown = || {
            (
                Status::INVALID_CODE_OBJECT,
                "a packet's kernel_object is no loaded kernel".into(),
            )
        };
        let refused = |error: Error| (Status::of(&error), error.to_string());
        let found = loaded
            .as_ref()
            .and_then(|it| it.kernel(self.kernel))
            .ok_or_else(unknown)?;
        let (kernel, metadata) = found.map_err(refused)?;
        // A wave at a grid barrier tells the simulator how many must arrive, so that needs no setup.
        if metadata.name == BARRIER_SETUP {
            return queue.enqueue_packet(Marker, after).map_err(refused);
        }
        let (own, most) = (kernel.info().local_memory, hsa.model.local_memory());
        if !(own..=most).contains(&self.local_memory) {
            let (name, given) = (kernel.name(), self.local_memory);
            let reason = format!(
                "a packet gives kernel `{name}` {given} bytes of local memory, and not {own} to {most}"
            );
            return Err((Status::INVALID_ALLOCATION, reason));
        }

        let segment = self.arguments(hsa, metadata.kernarg_size as usize);
        let bytes = |arg: &Arg| &segment[arg.offset as usize..][..arg.size as usize];
        let word = |arg: &Arg| bytes(arg).try_into().map_or(0, u64::from_le_bytes);
        let params = || kernel.info().params.iter().zip(metadata.explicit_args());
        let is_pointer = |kind| matches!(kind, ParamKind::Memory { .. });
        let buffers = Vec::from_iter(params().map(|(param, arg)| {
            is_pointer(param.kind)
                .then(|| hsa.memory().find(word(arg)))
                .flatten()
        }));
        let args = Vec::from_iter(params().zip(&buffers).map(
            |((param, arg), buffer)| match buffer {
                Some(buffer) => Raw::Memory(buffer),
                None if is_pointer(param.kind) => Raw::Address(word(arg)),
                None => Raw::Value(bytes(arg)),
            },
        ));
        // Only findings use the offset. Where a program leaves it unwritten, it is no address.
        let offset = |axis| metadata.hidden_arg(Hidden::GlobalOffset(axis)).map(word);
        let offset =
            [0, 1, 2].map(|axis| offset(axis).filter(|it| *it < 1 << 48).unwrap_or(0) as usize);
        let mut grid = self.grid(offset).with_local_memory(self.local_memory - own);
        if is_cooperative {
            grid = grid.with_cooperative();
        }
        // SAFETY: the simulator checks each access, and the program answers for its own memory.
        unsafe { queue.launch_packet(kernel, &grid, (self.kernarg, &args), after) }.map_err(refused)
    }
}
