//! Uses of mapped memory by a device that was not given that access.

use std::ops::Range;

use ironwave_report::Kind;

use super::Order;
use super::actor::Use;
use super::footprint::UseKind;
use super::memories::Area;
use crate::Findings;

impl Order {
    /// A use that no device may make faults, and is reported then.
    pub(super) fn check_grant(
        &self,
        [readers, writers]: [u64; 2],
        by: &Use,
        area: &Area,
        keys: impl FnOnce() -> Range<u64>,
        findings: &mut Findings,
    ) {
        let (actor, device) = (&by.actor, by.actor.origin.device);
        let (allowed, access) = match by.kind >= UseKind::Atomic {
            true => (writers, "write"),
            false => (readers, "read"),
        };
        // A graph's nodes all run on its stream's device, whichever they were made for.
        if allowed == 0
            || allowed >> device & 1 == 1
            || actor.kernel().is_none()
            || !actor.is_in_order
        {
            return;
        }
        findings.report(Kind::WrongDevice, (actor.site(), device, access), 1, || {
            let rest = format!(" from device {device}, which has no {access} access to it");
            let mut finding = self.finding(Kind::WrongDevice, rest, by, area, &keys());
            finding.help = Some(format!("give device {device} access with hipMemSetAccess"));
            finding
        });
    }
}
