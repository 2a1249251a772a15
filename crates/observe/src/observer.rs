//! The calls that the machine makes to its observer.

use std::any::Any;
use std::time::Duration;

use ironwave_amdgpu_isa::{Access, Decision, Notice, Taint, Wave};
use ironwave_amdgpu_memory::{Key, Label, Mapping, MemoryToken, Pages, Site};
use ironwave_core::backend::observer::{Cause, CommandId, RuntimeEvent};
use ironwave_core::backend::{LaunchOp, MemoryDesc};
use ironwave_core::{BusAddress, Error, Result};
use ironwave_report::Finding;

use crate::waiting::{Patience, Ruling};
use crate::{ClosureObserver, LaunchInfo, LaunchView, Stray, Subscription, WaveId, WaveView};

/// A site, and an offset from it.
pub type Position<'a> = (&'a Site, usize);

/// A new allocation.
pub struct Allocated<'a> {
    /// What was asked for.
    pub desc: &'a MemoryDesc,
    /// The machine's index of its device.
    pub device: usize,
    /// Its address for kernels.
    pub address: u64,
    /// Its first byte.
    pub site: &'a Site,
    /// Whether the host can reach it at that address.
    pub is_host_visible: bool,
    /// If it shows the bytes of another allocation, their address there.
    pub alias_of: Option<u64>,
    /// Its address for other devices on the bus.
    pub bus: Option<BusAddress>,
}

/// Sees what a machine does, and changes no byte and no choice. Every call has a default that
/// wants nothing.
///
/// The machine is locked during each call, so an observer must not use the runtime.
#[expect(unused_variables, reason = "the names document the calls")]
pub trait Observer: Any + Send {
    // The program's calls.

    /// The program has done something, on this thread.
    fn on_event(&mut self, event: &RuntimeEvent<'_>) {}

    /// Whether the host has learnt that the command has finished, so that no event need name it.
    fn is_known(&self, command: CommandId) -> bool {
        true
    }

    // Memory.

    /// The bytes of a new allocation have got their addresses.
    fn on_map(&mut self, key: Key, mapping: &Mapping, desc: &MemoryDesc) {}

    /// A mapping is about to go.
    fn on_unmap(&mut self, key: Key) {}

    /// An allocation is ready for the program.
    fn on_allocate(&mut self, allocated: &Allocated<'_>) {}

    /// The allocation with this number is gone.
    fn on_release(&mut self, allocation: u64) {}

    /// A kernel has allocated a block.
    fn on_malloc(&mut self, block: &Mapping) {}

    /// Something other than a wave writes `len` bytes: a fill, a closure or the runtime.
    fn on_write(&mut self, to: Position<'_>, len: usize) {}

    /// A copy moves a row. All rows of a command are shown before its first byte moves.
    fn on_copy(
        &mut self,
        from: Position<'_>,
        to: Position<'_>,
        len: usize,
        token: &mut MemoryToken,
    ) {
    }

    // Commands. The machine runs them in slices, one at a time.

    /// A slice of a command is about to run.
    fn on_slice_begin(&mut self, command: CommandId) {}

    /// It has run, unless it is a closure's.
    fn on_slice_end(&mut self, token: &mut MemoryToken) {}

    /// A command has ended.
    fn on_command_end(&mut self, command: CommandId, result: &Result<()>) {}

    // Machine code.

    /// A launch is about to run. The answer says how much of it is shown.
    fn on_launch_begin(&mut self, launch: &LaunchInfo) -> Subscription {
        Subscription::default()
    }

    /// It has ended or failed.
    fn on_launch_end(&mut self, launch: LaunchView<'_>) {}

    /// A wave makes an access, and no byte has moved yet. `mapping` holds all of it, unless it is
    /// not global, is split between mappings or is out of bounds.
    ///
    /// With [`Detail::Definedness`](crate::Detail), a store defines its bytes, and the answer is
    /// the lanes that read undefined bits.
    fn on_access(
        &mut self,
        wave: WaveView<'_>,
        access: &Access<'_>,
        mapping: Option<&Mapping>,
    ) -> u64 {
        0
    }

    /// The taint of a dword that a lane has loaded.
    fn load_taint(
        &mut self,
        wave: WaveView<'_>,
        access: &Access<'_>,
        lane: u32,
        dword: u32,
    ) -> Taint {
        Taint::default()
    }

    /// A lane has stored a dword with this taint.
    fn store_taint(
        &mut self,
        wave: WaveView<'_>,
        access: &Access<'_>,
        lane: u32,
        dword: u32,
        taint: Taint,
    ) {
    }

    /// The taint of what `lane` gets from an inactive one, through the shuffle at `pc`.
    fn inactive_taint(&mut self, wave: WaveView<'_>, pc: u64, lane: u32) -> Taint {
        Taint::default()
    }

    /// With [`Detail::Definedness`](crate::Detail): a wave jumps or stops, or a buffer turns its lanes
    /// off. Its jumps give every instruction that it runs.
    fn on_notice(&mut self, wave: WaveView<'_>, notice: Notice) {}

    /// The instruction at `pc` lets an undefined value from `origin` decide something, in `lanes`.
    fn on_undefined_use(
        &mut self,
        wave: WaveView<'_>,
        decision: Decision,
        pc: u64,
        lanes: u64,
        origin: u64,
    ) {
    }

    /// A wave has arrived at a split barrier, and goes on. What it does until it waits there is not
    /// ordered before what the others do next.
    fn on_signal(&mut self, launch: &LaunchInfo, wave: WaveId) {}

    /// A barrier of `group` opens: `waiting` stand at it, and the others have ended or signalled it.
    fn on_barrier(
        &mut self,
        launch: LaunchView<'_>,
        group: [usize; 3],
        waiting: &mut dyn Iterator<Item = (usize, &Wave)>,
    ) {
    }

    /// The barrier of a whole grid has opened.
    fn on_grid_barrier(&mut self, launch: &LaunchInfo) {}

    /// An access leaves its memory.
    fn on_stray(&mut self, launch: LaunchView<'_>, stray: Stray<'_>) {}

    /// A lane's floating-point atomic does nothing, as on hardware, because `memory` is fine-grained.
    fn on_ignored_atomic(&mut self, wave: WaveView<'_>, pc: u64, lane: u32, memory: Label) {}

    /// A lane ends its launch at `pc` for another reason, such as a trap.
    fn on_abort(&mut self, launch: &LaunchInfo, lane: (WaveId, u32), pc: u64, error: &Error) {}

    /// The running kernel is about to fail at the step limit, so it may only be slow.
    fn on_step_limit(&mut self) {}

    // Closures.

    /// A closure is launched. The answer sees it run.
    fn on_closure(&mut self, op: &LaunchOp) -> Option<Box<dyn ClosureObserver>> {
        None
    }

    /// A slice of it has run.
    fn on_closure_slice_end(&mut self, closure: &mut dyn ClosureObserver, error: Option<&Error>) {}

    // What the API allows a driver to put off, and waits that may never end.

    /// Whether a command is held back until its queue is flushed.
    fn is_unflushed(&self, command: CommandId) -> bool {
        false
    }

    /// Calls `flushed` with each queue that has stopped being held back since the last call.
    fn take_flushed(&mut self, flushed: &mut dyn FnMut(u64)) {}

    /// Every queue is flushed, as when a driver's buffers are full.
    fn on_flush_all(&mut self) {}

    /// No command can advance, and no kernel spins. The answer is whether some now can.
    fn on_idle(&mut self, patience: Duration) -> bool {
        false
    }

    /// Only a spinning kernel is left. The answer, if it knows, is whether nobody can help that.
    fn on_spin(&mut self) -> Option<bool> {
        None
    }

    /// The host waits for `cause`, which has not ended. The answer says what becomes of the wait.
    fn on_wait(&mut self, cause: &Cause, patience: Patience) -> Option<Ruling> {
        None
    }

    /// What to report of a running kernel if a time limit ends the program. `spin` is the error
    /// that it would fail with, if it is known to spin.
    fn describe_overdue(&self, kernel: CommandId, spin: Option<&Error>) -> Option<Finding> {
        None
    }
}

/// The part of an observer that sees the host's own loads and stores. It is called with no lock.
pub trait HostObserver: Any + Send + Sync {
    /// The pages of new pinned or managed memory, unless there is no room.
    fn host_pages(&self, len: usize) -> Option<Pages>;

    /// Calls `work`, whose accesses are the simulator's own. With `is_step` it runs commands.
    fn unobserved(&self, is_step: bool, work: &mut dyn FnMut());
}
