//! A work-item at an instruction, as a party to a finding.

use ironwave_report::{Side, SourceLine};

use super::report::location;
use super::{Dispatch, WaveId};
use crate::check::Origin;
use crate::program::Entry;

impl Entry {
    /// The command `origin`, a launch of this kernel, at the instruction `pc`.
    pub(crate) fn side(&self, origin: &Origin, action: &str, pc: u64) -> Side {
        let mut side = origin.side(action);
        side.kernel = Some(self.name.clone());
        let module = self.module.at(pc);
        side.instruction = location(self, pc).map(|at| match module.code.disassemble(pc) {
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

impl Dispatch {
    /// The same for one lane of a wave.
    pub(crate) fn side(
        &self,
        origin: &Origin,
        action: &str,
        pc: u64,
        (wave, lane): (WaveId, u32),
    ) -> Side {
        let mut side = self.entry.side(origin, action, pc);
        let index = self.entry.item_index(wave.index, lane);
        side.work_item = Some(self.grid.name_item(wave.group, index));
        side
    }
}
