//! The commands of cl_amd_bus_addressable_memory.

use std::sync::Arc;

use ironwave_core::command::{HostFn, MakeResident, WaitSignal, WriteSignal};
use ironwave_core::{BusAddress, Command};

use super::{Queue, WaitList};
use crate::consts::*;
use crate::error::{bail, ensure};
use crate::{Event, Mem, Result};

impl Queue {
    /// `clEnqueueMakeBuffersResidentAMD`. `deliver` gets each buffer's address before the command
    /// completes.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` for no buffer, `CL_INVALID_MEM_OBJECT` if one is not bus-addressable.
    pub fn enqueue_make_resident(
        self: &Arc<Self>,
        mems: &[&Mem],
        deliver: impl FnOnce(&[BusAddress]) + Send + 'static,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        ensure!(
            !mems.is_empty(),
            CL_INVALID_VALUE,
            "the list of buffers is empty"
        );
        mems.iter().try_for_each(|mem| check_bus_addressable(mem))?;
        let buffers: Vec<_> = mems.iter().map(|mem| mem.buffer().clone()).collect();
        self.issue(
            CL_COMMAND_MAKE_BUFFERS_RESIDENT_AMD,
            wait,
            mems,
            |set, after| {
                let mut after = after.to_vec();
                for buffer in &buffers {
                    after = vec![set.enqueue_after(&after, MakeResident(buffer))?];
                }
                let report = move || {
                    let addresses = buffers
                        .iter()
                        .map(|it| it.bus_address().unwrap_or_default());
                    deliver(&addresses.collect::<Vec<_>>());
                };
                set.enqueue_after(&after, HostFn::new(report))
            },
        )
    }

    /// `clEnqueueWaitSignalAMD`: holds the queue until the buffer's marker is at least `value`.
    ///
    /// # Errors
    /// `CL_INVALID_MEM_OBJECT` if the buffer is not bus-addressable.
    pub fn enqueue_wait_signal(
        self: &Arc<Self>,
        mem: &Mem,
        value: u32,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        check_bus_addressable(mem)?;
        self.issue(CL_COMMAND_WAIT_SIGNAL_AMD, wait, &[mem], |set, after| {
            let signalled = set.enqueue_after(after, WaitSignal::new(mem.buffer(), value))?;
            set.hold_until(&signalled)?;
            Ok(signalled)
        })
    }

    /// `clEnqueueWriteSignalAMD`: writes `value` at the marker's address plus `offset`, after the
    /// queue's earlier commands.
    ///
    /// # Errors
    /// `CL_INVALID_MEM_OBJECT` if it is not external, `CL_INVALID_BUFFER_SIZE` for too large an
    /// offset.
    pub fn enqueue_write_signal(
        self: &Arc<Self>,
        mem: &Mem,
        value: u32,
        offset: u64,
        wait: WaitList<'_>,
    ) -> Result<Arc<Event>> {
        let is_external = mem.has(CL_MEM_EXTERNAL_PHYSICAL_AMD);
        ensure!(
            is_external,
            CL_INVALID_MEM_OBJECT,
            "the buffer is not external"
        );
        let write = WriteSignal::new(mem.buffer(), value)
            .with_offset(offset)
            .lower();
        if let Err(error) = write.op() {
            bail!(CL_INVALID_BUFFER_SIZE, "{error}");
        }
        self.issue(CL_COMMAND_WRITE_SIGNAL_AMD, wait, &[mem], |set, after| {
            set.enqueue_after(&[after, &set.earlier()].concat(), write)
        })
    }
}

fn check_bus_addressable(mem: &Mem) -> Result<()> {
    let is_on_bus = mem.has(CL_MEM_BUS_ADDRESSABLE_AMD);
    ensure!(
        is_on_bus,
        CL_INVALID_MEM_OBJECT,
        "the buffer is not bus-addressable"
    );
    Ok(())
}
