//! Sub-group and work-group functions. AMD's device library builds them from cross-lane
//! instructions, so they test those against code that was written for the hardware.

use super::{GROUP, Settings, Suite};
use crate::program::Language;
use crate::types::Scalar::{Double, Float, Int, Long, Uint, Ulong};

type Operation = (&'static str, fn(f64, f64) -> f64);

/// Reductions, scans, broadcasts and votes.
pub fn collectives(settings: Settings) -> Suite {
    let mut suite = Suite::new(Language::OpenCl, settings);
    suite.declarations = "#pragma OPENCL EXTENSION cl_khr_subgroups : enable\n";
    for (scope, size) in [("sub_group", settings.gpu.lanes), ("work_group", GROUP)] {
        for t in [Int, Uint, Long, Ulong, Float, Double] {
            // Small whole numbers add exactly in any order.
            let inputs = [suite.small(t, suite.len, 1 << 15)];
            let at = |i: usize| t.real(inputs[0].values[i]);
            let operations: [Operation; 3] =
                [("add", |x, y| x + y), ("min", f64::min), ("max", f64::max)];
            for (name, operation) in operations {
                let fold = |i: usize, count: usize| {
                    (i - i % size..)
                        .take(count)
                        .map(at)
                        .reduce(operation)
                        .map_or(0, |x| t.encode(x))
                };
                suite.across(
                    &format!("r[i] = {scope}_reduce_{name}(a[i]);"),
                    &inputs,
                    t,
                    |i| fold(i, size),
                );
                suite.across(
                    &format!("r[i] = {scope}_scan_inclusive_{name}(a[i]);"),
                    &inputs,
                    t,
                    |i| fold(i, i % size + 1),
                );
                if name == "add" {
                    suite.across(
                        &format!("r[i] = {scope}_scan_exclusive_add(a[i]);"),
                        &inputs,
                        t,
                        |i| fold(i, i % size),
                    );
                }
            }
            suite.across(
                &format!("r[i] = {scope}_broadcast(a[i], {});", size - 27),
                &inputs,
                t,
                |i| inputs[0].values[i - i % size + size - 27],
            );
        }
        let inputs = [suite.small(Uint, suite.len, size as i32)];
        let any_zero = |i: usize| inputs[0].values[i - i % size..][..size].contains(&0);
        suite.across(
            &format!("r[i] = !!{scope}_any(a[i] == 0);"),
            &inputs,
            Int,
            |i| any_zero(i).into(),
        );
        suite.across(
            &format!("r[i] = !{scope}_all(a[i] != 0);"),
            &inputs,
            Int,
            |i| any_zero(i).into(),
        );
    }
    suite
}
