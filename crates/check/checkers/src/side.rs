//! The parties to a finding: a work-item at an instruction, and the host at a call.

use ironwave_callers::CallSite;
use ironwave_report::{Side, SourceLine};

use ironwave_observe::{Entry, LaunchInfo, WaveId};

use crate::Origin;

/// Where the calling thread is in the program.
pub(crate) fn here() -> CallSite {
    let _paused = ironwave_trap::pause();
    CallSite::here()
}

/// The program's line at `site`, if it has debug information.
pub(crate) fn line(site: CallSite) -> Option<SourceLine> {
    let _paused = ironwave_trap::pause();
    let (file, line, column) = site.line()?;
    Some(SourceLine::new(file, line, column))
}

pub(crate) trait KernelSide {
    /// The command `origin`, a launch of this kernel, at the instruction `pc`.
    fn side(&self, origin: &Origin, action: &str, pc: u64) -> Side;
}

pub(crate) trait LaunchSide {
    /// The same for one lane of a wave.
    fn side(&self, origin: &Origin, action: &str, pc: u64, lane: (WaveId, u32)) -> Side;
}

impl KernelSide for Entry {
    fn side(&self, origin: &Origin, action: &str, pc: u64) -> Side {
        let mut side = origin.side(action);
        side.kernel = Some(self.name.clone());
        let module = self.module.at(pc);
        side.instruction =
            self.location(pc)
                .map(|at| match module.code.disassemble_for(pc, self.wave_size) {
                    Ok(instruction) => format!("`{}` at {at}", instruction.text),
                    Err(_) => at,
                });
        let place = module.object.source_place(pc.wrapping_sub(module.base));
        side.source = place.map(|place| {
            let mut source = SourceLine::new(place.file, place.line, place.column);
            source.text = place.text;
            source
        });
        side
    }
}

impl LaunchSide for LaunchInfo {
    fn side(&self, origin: &Origin, action: &str, pc: u64, (wave, lane): (WaveId, u32)) -> Side {
        let mut side = self.entry.side(origin, action, pc);
        let index = self.entry.item_index(wave.index, lane);
        side.work_item = Some(self.grid.name_item(wave.group, index));
        side
    }
}
