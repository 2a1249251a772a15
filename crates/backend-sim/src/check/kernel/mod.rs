//! The checks inside one launch: races, bounds and barriers. `docs/checks-kernels.md` has the rules.

mod barrier;
mod bounds;
mod code;
mod edges;
mod failure;
mod items;
mod lanes;
mod local;
mod map;
mod pieces;
mod regions;
mod run;
mod shadow;
mod verdict;
mod wording;

use ironwave_amdgpu_isa::{Access, Wave};

pub(crate) use self::bounds::{Refused, refused};
use self::code::Facts;
pub(crate) use self::failure::failed;
pub(crate) use self::items::{ArgumentMemory, Element, Items};
use self::map::Map;
pub(crate) use self::regions::Given;
use self::run::LaunchChecks;
pub(crate) use self::shadow::Mode;
use super::{Findings, Origin};
use crate::launch::{Dispatch, WaveId};
use crate::memory::{AddressSpace, Bus};

/// What a launch's checks can see, and where they report.
pub(crate) struct CheckContext<'a> {
    pub dispatch: &'a Dispatch,
    pub origin: &'a Origin,
    pub findings: &'a mut Findings,
    pub bus: &'a mut Bus,
    pub space: &'a mut AddressSpace,
    /// The local memory of the work-group that is running.
    pub local: &'a [u8],
}

/// The launches that are running.
#[derive(Default)]
pub(crate) struct Kernels {
    /// By [`Dispatch::watched`].
    runs: Vec<Option<LaunchChecks>>,
    /// The tables of the launch that ended last, so that starting one allocates nothing.
    spare: Option<run::Tables>,
    /// By the address of the kernel's first instruction.
    facts: Map<u64, Box<Facts>>,
}

impl Kernels {
    pub fn begin(&mut self, dispatch: &mut Dispatch) {
        let facts = self.facts.remove(&address(dispatch));
        let facts = facts.filter(|facts| !facts.is_unloaded());
        let facts = facts.unwrap_or_else(|| Box::new(Facts::new(&dispatch.entry)));
        let run = LaunchChecks::new(dispatch, facts, self.spare.take().unwrap_or_default());
        let free = self.runs.iter().position(Option::is_none);
        let slot = free.unwrap_or(self.runs.len());
        self.runs
            .resize_with(self.runs.len().max(slot + 1), || None);
        (self.runs[slot], dispatch.watched) = (Some(run), Some(slot));
    }

    #[inline]
    fn run(&mut self, dispatch: &Dispatch) -> Option<&mut LaunchChecks> {
        self.runs.get_mut(dispatch.watched?)?.as_mut()
    }

    /// Checks an access before any byte moves.
    #[inline]
    pub fn access(&mut self, cx: &mut CheckContext<'_>, wave: WaveId, access: &Access<'_>) {
        if let Some(run) = self.run(cx.dispatch) {
            run.access(cx, wave, access);
        }
    }

    /// No wave of `group` can run: `waiting` stand at a barrier, and the others have ended.
    pub fn meet<'a>(
        &mut self,
        cx: &mut CheckContext<'_>,
        group: [usize; 3],
        waiting: impl Iterator<Item = (usize, &'a Wave)>,
    ) {
        if let Some(run) = self.run(cx.dispatch) {
            run.meet(cx, group, waiting);
        }
    }

    /// The grid barrier has opened.
    pub fn meet_grid(&mut self, dispatch: &Dispatch) {
        if let Some(run) = self.run(dispatch) {
            run.forget_global();
        }
    }

    /// The launch has ended or failed.
    pub fn end(&mut self, cx: &mut CheckContext<'_>) {
        let slot = cx.dispatch.watched;
        let Some(run) = slot.and_then(|slot| self.runs.get_mut(slot)?.take()) else {
            return;
        };
        let (facts, tables) = run.end(cx);
        self.spare = Some(tables);
        if self.facts.len() == self.facts.capacity() {
            self.facts.retain(|_, facts| !facts.is_unloaded());
        }
        self.facts.insert(address(cx.dispatch), facts);
    }
}

fn address(dispatch: &Dispatch) -> u64 {
    dispatch.entry.base + dispatch.entry.kernel().entry_offset
}
