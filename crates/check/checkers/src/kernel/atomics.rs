//! Atomics that the hardware ignores.

use ironwave_amdgpu_memory::Label;
use ironwave_observe::{Mode, WaveId};
use ironwave_report::{Finding, Kind};

use super::CheckContext;
use crate::side::LaunchSide;

/// Reports a lane's floating-point atomic on the fine-grained `memory`.
pub(crate) fn ignored_atomic(
    cx: &mut CheckContext<'_>,
    lane: (WaveId, u32),
    pc: u64,
    memory: Label,
) {
    let (dispatch, origin) = (cx.dispatch, cx.origin);
    let (kernel, offset) = (&dispatch.entry.name, pc.wrapping_sub(dispatch.entry.base));
    cx.findings.report(Kind::IgnoredAtomic, (kernel, offset), 1, || {
        let message = format!(
            "kernel `{kernel}` uses a floating-point atomic on {memory}, which is fine-grained, so the GPU ignores it"
        );
        let mut finding = Finding::new(Kind::IgnoredAtomic, message);
        finding.sides.push(dispatch.side(origin, Mode::Update.verb(), pc, lane));
        finding.help = Some(crate::help::COARSE_GRAINED.into());
        finding
    });
}
