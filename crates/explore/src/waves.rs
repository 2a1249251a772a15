//! Finds the kernels whose results differ between targets with different wave sizes.

use std::collections::{BTreeSet, HashMap};

use ironwave_report::journal::{Launch, Output};
use ironwave_report::{Finding, Kind, Report, Selection};

use crate::{Outcome, Plan};

/// How many runs on a target are compared, to tell which results are the same each time.
const RUNS: usize = 2;
/// The order of a sum may move a float by this share of the largest one beside it.
const TOLERANCE: f32 = 1.0 / 32.0;

/// A kernel, and how many launches of it came before.
type Key<'a> = (Option<&'a str>, usize);

/// What the first runs on one target have written.
#[derive(Debug, Default)]
pub struct Results(Vec<Vec<Launch>>);

impl Results {
    /// Whether another run should record its results.
    pub fn wants_more(&self) -> bool {
        self.0.len() < RUNS
    }

    /// Takes in a run.
    pub fn add(&mut self, outcome: &Outcome) {
        if self.wants_more() && outcome.injected().is_empty() {
            let launches = outcome.journals.iter().flat_map(|it| &it.launches);
            self.0.push(launches.cloned().collect());
        }
    }

    /// Adds to `report` a warning for each kernel of `selection` whose results follow the wave size.
    pub fn compare(
        targets: &[(String, Self)],
        plan: &Plan,
        selection: &Selection,
        report: &mut Report,
    ) {
        let mut found = Report::default();
        found.findings = differences(targets);
        let is_selected = |it: &Finding| it.sides[0].kernel.iter().all(|it| selection.has(it));
        found.findings.retain(is_selected);
        plan.suppressions.apply(&mut found);
        if let Some(baseline) = &plan.baseline {
            baseline.remove_from(&mut found.findings, |it| it);
        }
        (found.exhausted, found.determinism) = (report.exhausted, report.determinism);
        crate::join::add(report, found, u64::saturating_add);
    }
}

fn keyed(run: &[Launch]) -> impl Iterator<Item = (Key<'_>, &Launch)> {
    let mut counts = HashMap::<_, usize>::new();
    run.iter().map(move |launch| {
        let kernel = launch.side.kernel.as_deref();
        let count = counts.entry(kernel).or_default();
        ((kernel, std::mem::replace(count, *count + 1)), launch)
    })
}

fn differences(targets: &[(String, Results)]) -> Vec<Finding> {
    let runs = targets
        .iter()
        .flat_map(|(name, it)| it.0.iter().map(move |run| (name, run)));
    let indexed = runs
        .clone()
        .map(|(name, run)| (name, HashMap::<_, _>::from_iter(keyed(run))));
    let indexed = Vec::from_iter(indexed);
    // The allocations of the first run that differ already, and so excuse what is made of them.
    let (mut differing, mut findings) = (BTreeSet::new(), Vec::<Finding>::new());
    for (key, first) in runs.take(1).flat_map(|(_, run)| keyed(run)) {
        let all = indexed
            .iter()
            .filter_map(|(name, run)| Some((*name, *run.get(&key)?)));
        let (same, other): (Vec<_>, Vec<_>) = all.partition(|it| it.1.wave_size == first.wave_size);
        let is_excused = first.inputs.iter().any(|it| differing.contains(it));
        for (index, output) in first.outputs.iter().enumerate() {
            let twin = |(_, launch): &(&String, &'_ Launch)| {
                let is_alike =
                    launch.grid == first.grid && launch.outputs.len() == first.outputs.len();
                let twin = launch
                    .outputs
                    .get(index)
                    .filter(|it| is_alike && it.shape == output.shape);
                twin.cloned()
            };
            let is_equal = |it| twin(it).is_some_and(|it| it.digest == output.digest);
            if same.iter().chain(&other).all(is_equal) {
                differing.remove(&output.memory);
                continue;
            }
            differing.insert(output.memory);
            let agree = |group: &[(&String, &Launch)]| {
                let twins: Vec<Output> = group.iter().map(twin).collect::<Option<_>>()?;
                let first = twins.first()?;
                twins
                    .iter()
                    .all(|it| is_close(first, it))
                    .then(|| first.clone())
            };
            if !is_excused
                && agree(&same)
                    .zip(agree(&other))
                    .is_some_and(|(a, b)| !is_close(&a, &b))
                && findings
                    .iter()
                    .all(|it| it.sides[0].kernel != first.side.kernel)
            {
                findings.push(describe([&same, &other], output.memory));
            }
        }
    }
    findings
}

/// Whether two outputs differ by no more than rounding, as floats of some width.
fn is_close(a: &Output, b: &Output) -> bool {
    // Two 16-bit floats read as a single that is near the second. An integer reads as a subnormal.
    let singles = |it: &Output| {
        let halves = it
            .samples
            .iter()
            .flat_map(|word| [*word as u32, (word >> 32) as u32]);
        Vec::from_iter(halves.map(f32::from_bits))
    };
    let (left, right) = (singles(a), singles(b));
    let numbers = left.iter().chain(&right).filter(|it| it.is_normal());
    let bound = TOLERANCE * numbers.fold(0.0, |most: f32, it| most.max(it.abs()));
    let is_near = |(a, b): (&f32, &f32)| {
        let are_numbers = [a, b].iter().all(|it| it.is_normal() || **it == 0.0);
        a.to_bits() == b.to_bits() || are_numbers && (a - b).abs() <= bound
    };
    // The low half of a double is noise as a single, so doubles are held to their last bits.
    let is_near_double = |(a, b): (&u64, &u64)| {
        a == b || (1e-30..1e30).contains(&f64::from_bits(*a).abs()) && a.abs_diff(*b) < 1 << 20
    };
    left.iter().zip(&right).all(is_near) || a.samples.iter().zip(&b.samples).all(is_near_double)
}

fn describe(groups: [&[(&String, &Launch)]; 2], memory: u64) -> Finding {
    let names = groups
        .map(|group| Vec::from_iter(BTreeSet::from_iter(group.iter().map(|it| it.0.clone()))));
    let [first, second] = groups.map(|group| group[0].1);
    let message = format!(
        "kernel `{}` writes other results to mem{memory} with waves of {} lanes than with waves of {}",
        first.side.kernel.as_deref().unwrap_or_default(),
        second.wave_size,
        first.wave_size,
    );
    let mut finding = Finding::new(Kind::WaveSize, message);
    finding.sides.push(first.side.clone());
    for (launch, names) in [first, second].iter().zip(&names) {
        (finding.notes).push(format!(
            "waves have {} lanes on {}",
            launch.wave_size,
            names.join(", ")
        ));
    }
    finding.targets = names.concat();
    let help = "use `warpSize` in place of 32 or 64, in shuffles, masks and the numbering of warps; \
                this is correct if the results are meant to be per wave";
    finding.help = Some(help.into());
    finding
}

#[cfg(test)]
mod tests {
    use super::*;

    fn output(samples: &[u64]) -> Output {
        let samples = samples.into();
        Output {
            memory: 1,
            shape: 0,
            digest: 0,
            samples,
        }
    }

    #[test]
    fn rounding_is_no_difference_but_any_integer_is() {
        let singles =
            |a: f32, b: f32| output(&[u64::from(a.to_bits()) | u64::from(b.to_bits()) << 32]);
        assert!(is_close(&singles(1000.0, 1e-5), &singles(1000.001, -1e-5)));
        assert!(!is_close(&singles(1000.0, 3.0), &singles(500.0, 3.0)));
        let double = |it: f64| output(&[it.to_bits()]);
        assert!(is_close(&double(0.1 + 0.2), &double(0.3)));
        assert!(!is_close(&double(0.3), &double(0.6)));
        assert!(!is_close(&output(&[32640 << 32]), &output(&[32641 << 32])));
        assert!(!is_close(&output(&[64]), &output(&[32])));
    }
}
