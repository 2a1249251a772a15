//! The objects that the program has made and not released.

use std::collections::BTreeMap;

use ironwave_report::{Finding, Kind, Side};

use crate::Findings;

/// How many objects and bytes are alive, by the call that made them and what they are.
#[derive(Default)]
pub(super) struct Leaks(BTreeMap<(&'static str, &'static str), (u64, u64)>);

impl Leaks {
    pub fn add(&mut self, call: &'static str, noun: &'static str, bytes: usize) {
        let (count, total) = self.0.entry((call, noun)).or_default();
        (*count, *total) = (*count + 1, *total + bytes as u64);
    }

    pub fn remove(&mut self, call: &'static str, noun: &'static str, bytes: usize) {
        if let Some((count, total)) = self.0.get_mut(&(call, noun)) {
            (*count, *total) = (count.saturating_sub(1), total.saturating_sub(bytes as u64));
        }
    }

    /// Reports what is alive, and forgets it.
    pub fn report(&mut self, findings: &mut Findings) {
        let groups = std::mem::take(&mut self.0).into_iter();
        for ((call, noun), (count, bytes)) in groups.filter(|(_, (count, _))| *count > 0) {
            findings.report(Kind::Leak, (call, noun), count, || {
                let (plural, verb) = if count == 1 {
                    ("", "was")
                } else {
                    ("s", "were")
                };
                let size = (bytes > 0).then(|| format!(" ({bytes} bytes)"));
                let size = size.unwrap_or_default();
                let message =
                    format!("{count} {noun}{plural} from {call}{size} {verb} never released");
                let mut finding = Finding::new(Kind::Leak, message);
                let mut side = Side::new(format!("makes the {noun}{plural}"));
                side.call = Some(call.into());
                finding.sides.push(side);
                finding.help = releaser(call, noun).map(|it| format!("release each with {it}"));
                finding
            });
        }
    }
}

fn releaser(call: &str, noun: &str) -> Option<&'static str> {
    Some(match (call.starts_with("hip"), noun) {
        (true, "allocation") if call.contains("Host") => "hipHostFree",
        (true, "allocation") => "hipFree",
        (true, "registration") => "hipHostUnregister",
        (true, "stream") => "hipStreamDestroy",
        (true, "event") => "hipEventDestroy",
        (true, "module") if call.starts_with("hipLibrary") => "hipLibraryUnload",
        (true, "module") => "hipModuleUnload",
        (true, "graph") => "hipGraphDestroy",
        (true, "executable graph") => "hipGraphExecDestroy",
        (true, "address range") => "hipMemAddressFree",
        (true, "allocation handle") => "hipMemRelease",
        (true, "mapping") => "hipMemUnmap",
        (true, "user object") => "hipUserObjectRelease",
        (true, "green context") => "hipExecutionCtxDestroy",
        (true, "memory pool") => "hipMemPoolDestroy",
        (false, "allocation") => "clSVMFree",
        (false, "context") => "clReleaseContext",
        (false, "command queue") => "clReleaseCommandQueue",
        (false, "memory object") => "clReleaseMemObject",
        (false, "program") => "clReleaseProgram",
        (false, "kernel") => "clReleaseKernel",
        (false, "event") => "clReleaseEvent",
        _ => return None,
    })
}
