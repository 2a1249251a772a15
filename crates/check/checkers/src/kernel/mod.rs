//! The checks inside one launch: races, waits, bounds and barriers. `docs/checks-kernels.md` has the rules.

mod atomics;
mod barrier;
mod bounds;
mod clashes;
mod code;
mod edges;
mod failure;
mod fences;
mod group;
mod handoff;
mod items;
mod lanes;
mod local;
mod map;
mod pieces;
mod pipeline;
mod regions;
mod run;
mod scopes;
mod shadow;
mod skips;
mod spare;
mod sums;
mod verdict;
mod waits;
mod wording;

use std::ops::Range;

use ironwave_amdgpu_isa::{Access, Notice, Wave};

pub(crate) use self::atomics::ignored_atomic;
pub(crate) use self::bounds::refused;
use self::code::Facts;
pub(crate) use self::failure::failed;
pub(crate) use self::items::Items;
use self::map::Map;
use self::run::LaunchChecks;
use super::{Findings, Origin};
use ironwave_amdgpu_memory::{AddressSpace, Mapping, MemoryToken};
use ironwave_observe::LaunchInfo;
use ironwave_observe::WaveId;

/// What a launch's checks can see, and where they report.
pub(crate) struct CheckContext<'a> {
    pub dispatch: &'a LaunchInfo,
    pub origin: &'a Origin,
    pub findings: &'a mut Findings,
    pub token: &'a mut MemoryToken,
    pub space: &'a AddressSpace,
    /// The local memory of the work-group that is running.
    pub local: &'a [u8],
    /// The mapping that holds all of the access that is being made, if one does.
    pub mapping: Option<&'a Mapping>,
}

impl<'a> CheckContext<'a> {
    /// The mapping that holds all of `span`.
    #[inline]
    fn mapping_of(&self, span: &Range<u64>) -> Option<&'a Mapping> {
        let context = self.dispatch.entry.context;
        let resolved = self.mapping.filter(|it| it.covers(context, span));
        resolved.or_else(|| self.space.get(context, span))
    }
}

/// The launches that are running.
pub(crate) struct Kernels {
    /// A kernel can write a read-only argument through a cast. Watching all readers for that is
    /// slow, so only some seeds do.
    trusts_read_only: bool,
    pub views: Vec<Range<u64>>,
    /// By the tag of each one's subscription.
    runs: Vec<Option<LaunchChecks>>,
    /// The tables of the launch that ended last, so that starting one allocates nothing.
    spare: Option<run::Tables>,
    /// By the address of the kernel's first instruction.
    facts: Map<u64, Box<Facts>>,
}

impl Kernels {
    pub fn new(seed: u64) -> Self {
        Self {
            trusts_read_only: seed % 4 != 1,
            views: Vec::new(),
            runs: Vec::new(),
            spare: None,
            facts: Map::default(),
        }
    }

    /// Gives the tag by which it knows the launch again.
    pub fn begin(&mut self, dispatch: &LaunchInfo) -> usize {
        let facts = self.facts.remove(&address(dispatch));
        let facts = facts.filter(|facts| !facts.is_unloaded());
        let facts = facts.unwrap_or_else(|| Box::new(Facts::new(&dispatch.entry)));
        let mut tables = self.spare.take().unwrap_or_default();
        tables.regions.trusts_read_only = self.trusts_read_only;
        tables.regions.views.clone_from(&self.views);
        let run = LaunchChecks::new(dispatch, facts, tables);
        let free = self.runs.iter().position(Option::is_none);
        let slot = free.unwrap_or(self.runs.len());
        self.runs
            .resize_with(self.runs.len().max(slot + 1), || None);
        self.runs[slot] = Some(run);
        slot
    }

    #[inline]
    fn run(&mut self, dispatch: &LaunchInfo) -> Option<&mut LaunchChecks> {
        self.runs.get_mut(dispatch.subscription.tag)?.as_mut()
    }

    /// A wave has read its launch's arguments, which needs no check.
    #[inline]
    pub fn pass(&mut self, dispatch: &LaunchInfo, wave: WaveId, pc: u64) {
        if let Some(run) = self.run(dispatch) {
            run.pass(dispatch, wave, pc);
        }
    }

    /// Checks an access before any byte moves.
    #[inline]
    pub fn access(&mut self, cx: &mut CheckContext<'_>, wave: WaveId, access: &Access<'_>) {
        if let Some(run) = self.run(cx.dispatch) {
            run.access(cx, wave, access);
        }
    }

    /// A wave has done something that moves no byte.
    #[inline]
    pub fn notice(&mut self, cx: &mut CheckContext<'_>, wave: WaveId, notice: Notice) {
        match (self.run(cx.dispatch), notice) {
            (Some(run), Notice::Flow { end, to }) => run.flow(cx, wave, end, to),
            (Some(run), Notice::Underrun(it)) => bounds::underrun(cx, &mut run.facts, wave, it),
            _ => {}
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

    /// A wave has arrived at a split barrier, and goes on.
    pub fn signal(&mut self, dispatch: &LaunchInfo, wave: WaveId) {
        if let Some(run) = self.run(dispatch) {
            run.signal(dispatch, wave);
        }
    }

    /// Whether the access that is being made has had its report, as an atomic that may be widened.
    pub fn is_widened(&mut self, dispatch: &LaunchInfo) -> bool {
        self.run(dispatch).is_some_and(|run| run.is_widened)
    }

    /// The grid barrier has opened.
    pub fn meet_grid(&mut self, dispatch: &LaunchInfo) {
        if let Some(run) = self.run(dispatch) {
            run.forget_global();
        }
    }

    /// The launch has ended or failed.
    pub fn end(&mut self, cx: &mut CheckContext<'_>) {
        let slot = self.runs.get_mut(cx.dispatch.subscription.tag);
        let Some(run) = slot.and_then(Option::take) else {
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

fn address(dispatch: &LaunchInfo) -> u64 {
    dispatch.entry.base + dispatch.entry.kernel().entry_offset
}
