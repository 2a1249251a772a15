//! Decides whether lanes that store different values to one place are an error.
//!
//! Where a whole wave stores to one word of local memory, that waits until the word is read.

use ironwave_amdgpu_isa::{Access, AccessKind, Pattern, Space};
use ironwave_observe::WaveId;
use ironwave_report::Kind;

use super::lanes::{Clash, Pair};
use super::run::LaunchChecks;
use super::verdict::Doubt;
use super::{CheckContext, wording};

/// How many of a work-group's can wait.
const MAX_WAITING: usize = 256;

impl Clash {
    /// Whether a lane of `access` has any of its bytes.
    fn meets(&self, access: &Access<'_>) -> bool {
        let (start, end) = (self.addresses[0], self.addresses[0] + u64::from(self.width));
        let overlaps = |(_, at): (u32, u64)| at < end && start < at + u64::from(access.width);
        access.start < end && start < access.end && access.addresses().any(overlaps)
    }
}

impl LaunchChecks {
    #[cold]
    pub(super) fn judge_clash(
        &mut self,
        cx: &mut CheckContext<'_>,
        wave: WaveId,
        access: &Access<'_>,
        pair: Pair,
    ) {
        if self.facts.site(&cx.dispatch.entry, access.pc).is_atomic == Some(true) {
            return;
        }
        let clash = Clash {
            pair,
            wave,
            pc: access.pc,
            space: access.space,
            addresses: pair.lanes.map(|lane| access.address(lane)),
            width: access.width,
        };
        let waiting = &mut self.tables.groups[self.place].clashes;
        let is_one_word = access.space == Space::Local && access.pattern == Pattern::Uniform;
        match is_one_word && waiting.len() < MAX_WAITING {
            true => waiting.push(clash),
            false => self.report_clash(cx, clash, None),
        }
    }

    /// Settles the waiting ones that an access to local memory meets. The load of a `+=` is no use.
    #[cold]
    pub(super) fn follow_clashes(&mut self, cx: &mut CheckContext<'_>, access: &Access<'_>) {
        if access.kind == AccessKind::Store {
            return self.drop_clashes(cx, |it| it.meets(access));
        }
        let mut line = |pc| self.facts.site(&cx.dispatch.entry, pc).line;
        let (waiting, own) = (&mut self.tables.groups[self.place].clashes, line(access.pc));
        let is_used = |it: &mut Clash| it.meets(access) && (own.is_none() || own != line(it.pc));
        for clash in Vec::from_iter(waiting.extract_if(.., is_used)) {
            self.report_clash(cx, clash, None);
        }
    }

    /// Warns of the waiting ones whose values are lost.
    pub(super) fn drop_clashes(
        &mut self,
        cx: &mut CheckContext<'_>,
        is_lost: impl FnMut(&mut Clash) -> bool,
    ) {
        let waiting = &mut self.tables.groups[self.place].clashes;
        for clash in Vec::from_iter(waiting.extract_if(.., is_lost)) {
            self.report_clash(cx, clash, Some(Doubt::Unread));
        }
    }

    fn report_clash(&mut self, cx: &mut CheckContext<'_>, clash: Clash, doubt: Option<Doubt>) {
        let line = self.facts.site(&cx.dispatch.entry, clash.pc).line;
        let argument = self.argument(cx, clash.space, clash.addresses[0]);
        let (dispatch, origin, space) = (cx.dispatch, cx.origin, cx.space);
        let site = (
            &dispatch.entry.name,
            line,
            clash.space,
            argument,
            doubt.is_some(),
        );
        let describe = || wording::clash(dispatch, origin, space, clash, doubt);
        (cx.findings).report(Kind::KernelRace, site, clash.pair.count, describe);
    }
}
