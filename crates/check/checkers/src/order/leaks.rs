//! The objects that the program has made and not released.
#![expect(clippy::mutable_key_type, reason = "a call site hashes by its address")]

use std::collections::{BTreeMap, BTreeSet};

use ironwave_callers::CallSite;
use ironwave_core::backend::observer::Object;
use ironwave_report::{Finding, Kind, Side};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Findings, side};

/// How many lines a finding shows.
const MAX_LINES: usize = 8;

struct Live {
    call: &'static str,
    noun: &'static str,
    bytes: u64,
    site: CallSite,
}

/// The objects that are alive, by their address.
#[derive(Default)]
pub(super) struct Leaks(FxHashMap<usize, Live>);

impl Leaks {
    pub fn add(&mut self, object: &Object) {
        let live = Live {
            call: object.call,
            noun: object.noun,
            bytes: object.bytes as u64,
            site: side::here(),
        };
        self.0.insert(std::ptr::from_ref(object).addr(), live);
    }

    pub fn remove(&mut self, object: &Object) {
        self.0.remove(&std::ptr::from_ref(object).addr());
    }

    /// Reports what is alive, and forgets it.
    pub fn report(&mut self, findings: &mut Findings) {
        let (mut groups, mut held) = (BTreeMap::<_, Vec<Live>>::new(), Vec::new());
        let mut libraries = FxHashMap::default();
        for live in std::mem::take(&mut self.0).into_values() {
            match (libraries.entry(live.site)).or_insert_with(|| live.site.library()) {
                Some(_) => held.push(live),
                None => groups.entry((live.call, live.noun)).or_default().push(live),
            }
        }
        for ((call, noun), all) in groups {
            let describe = || describe(call, noun, &all);
            findings.report(Kind::Leak, (call, noun), all.len() as u64, describe);
        }
        let names = Vec::from_iter(BTreeSet::from_iter(libraries.into_values().flatten()));
        if !held.is_empty() {
            // With no side it is one line.
            findings.report(Kind::Leak, "held", 1, || {
                let (count, size, names) = (held.len(), size(&held), names.join(", "));
                let plural = if count == 1 { "" } else { "s" };
                let message =
                    format!("libraries hold {count} object{plural}{size} until exit: {names}");
                Finding::new(Kind::Leak, message)
            });
        }
    }
}

fn size(all: &[Live]) -> String {
    match all.iter().map(|it| it.bytes).sum::<u64>() {
        0 => String::new(),
        bytes => format!(" ({bytes} bytes)"),
    }
}

fn describe(call: &str, noun: &str, all: &[Live]) -> Finding {
    let (count, size) = (all.len(), size(all));
    let (plural, verb) = if count == 1 {
        ("", "was")
    } else {
        ("s", "were")
    };
    let message = format!("{count} {noun}{plural} from {call}{size} {verb} never released");
    let mut finding = Finding::new(Kind::Leak, message);
    let sites = FxHashSet::from_iter(all.iter().map(|it| it.site));
    let mut lines = Vec::from_iter(sites.into_iter().map(side::line));
    lines.sort_by_cached_key(|line| line.clone().map(|it| (it.file, it.line, it.column)));
    lines.dedup();
    for line in lines.into_iter().take(MAX_LINES) {
        let mut side = Side::new(format!("makes the {noun}{plural}"));
        (side.call, side.caller) = (Some(call.into()), line);
        finding.sides.push(side);
    }
    finding.help = releaser(call, noun).map(|it| format!("release each with {it}"));
    finding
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
