//! Host threads that share an object which the API does not make thread-safe.

use ironwave_core::backend::observer::Call;
use ironwave_report::{Finding, Kind, Side};

use crate::Findings;

/// Reports that another thread has set the arguments of a kernel that this one launches.
pub(super) fn report_shared(kernel: &str, is_overlap: bool, findings: &mut Findings) {
    findings.report(Kind::HostRace, ("shared", kernel), 1, || {
        let message = format!(
            "two host threads set the arguments of one cl_kernel for `{kernel}` and launch it, with no lock"
        );
        let mut finding = Finding::new(Kind::HostRace, message);
        let mut launch = Side::new("is launched by one thread");
        (launch.call, launch.kernel) = (Call::current().map(String::from), Some(kernel.into()));
        let mut set = Side::new(match is_overlap {
            true => "is called by another thread during that launch",
            false => "is called by another thread, between the first one's own call and its launch",
        });
        set.call = Some("clSetKernelArg".into());
        finding.sides = vec![launch, set];
        let note = "a launch can run with the other thread's arguments";
        let help = "give each thread a kernel of its own, from clCreateKernel or clCloneKernel, or \
                    hold one lock from the first clSetKernelArg until the launch has returned";
        (finding.notes, finding.help) = (vec![note.into()], Some(help.into()));
        finding
    });
}
