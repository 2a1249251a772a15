//! Checks a program on each of several targets, for one report.

use std::collections::BTreeSet;

use anyhow::{Context, anyhow, ensure};
use ironwave::Options;
use ironwave_amdgpu::{Compiler, Language, Model, Target};
use ironwave_explore::{Explored, Plan, Results, add_target, explore};
use ironwave_report::Report;

use super::Args;
use super::program::Program;
use super::traces::Traces;
use crate::target;

const NO_SHARE: &str = "this shard has no schedule to run; use fewer shards or more --schedules";

pub(super) fn check(
    args: &Args,
    options: &Options,
    plan: &Plan,
    traces: Option<&Traces>,
) -> anyhow::Result<Explored> {
    let mut program = Program::new(args, traces)?;
    let share = |place| match args.shard {
        Some(shard) => plan.share(shard, place),
        None => Some(plan.clone()),
    };
    let Some(list) = options.target() else {
        let plan = share((0, 1)).context(NO_SHARE)?;
        program.start(&target::for_command(options, &args.command), false)?;
        let mut explored = explore(&program, &plan);
        explored.report.error = explored.report.error.or(program.unchecked());
        return Ok(explored);
    };
    let is_all = list.eq_ignore_ascii_case("all");
    let own = target::of_program(&args.command);
    // Only a run can tell what the libraries, the children and the sources of a program are for.
    let is_search = is_all && own.is_empty();
    let mut targets = match is_all && !is_search {
        true => simulated(own.iter().map(Target::to_string))
            .into_iter()
            .collect(),
        false => {
            Model::devices(&list).map_err(|it| anyhow!("invalid {}: {it}", Target::VARIABLE))?
        }
    };
    let (mut all, mut exhibit) = (Report::default(), None);
    let mut seen = BTreeSet::from_iter(own.iter().map(Target::to_string));
    let (mut next, mut results) = (0, Vec::new());
    program.compares = is_search || targets.len() > 1;
    while let Some(target) = targets.get(next).cloned() {
        // While the targets are still being found, every shard has a part of each.
        let own = share(if is_search {
            (0, 1)
        } else {
            (next, targets.len())
        });
        next += 1;
        let (name, Some(mut plan)) = (target.to_string(), own) else {
            continue;
        };
        plan.baseline = plan.baseline.map(|it| it.on(&name));
        program.start(&options.clone().with_target(&name), is_search)?;
        let explored = explore(&program, &plan);
        let run = program.finish();
        if is_search {
            let is_new = |it: &Target| !targets.iter().any(|old| old.processor() == it.processor());
            targets.extend(Vec::from_iter(
                simulated(run.targets.iter().cloned())
                    .into_iter()
                    .filter(is_new),
            ));
            seen.extend(run.targets);
            if run.has_wrong_target {
                all.notes.push(format!(
                    "{name} is not checked: the program has no code for it"
                ));
                continue;
            }
            if let Some(reason) = cannot_build(&explored.report, &target) {
                all.notes.push(format!("{name} is not checked: {reason}"));
                continue;
            }
        }
        let first = (!explored.report.is_clean()).then(|| (plan.start.clone(), run.output));
        exhibit = exhibit
            .or(explored.exhibit)
            .or(first.filter(|it| !it.1.is_empty()));
        add_target(&mut all, &name, explored.report);
        results.push((name, run.results));
        if program.is_interrupted() {
            break;
        }
    }
    Results::compare(&results, plan, &args.selection(), &mut all);
    all.error = all.error.or(program.unchecked());
    for name in seen
        .iter()
        .filter(|it| is_all && Model::device(it).is_err())
    {
        all.notes
            .push(format!("{name} is not checked: it is not simulated"));
    }
    ensure!(
        !all.targets.is_empty() || !all.notes.is_empty() || args.shard.is_none(),
        NO_SHARE
    );
    ensure!(
        !all.targets.is_empty(),
        "the program runs on no simulated target: {}",
        all.notes.join("; ")
    );
    Ok(Explored {
        report: all,
        exhibit,
    })
}

/// The devices that run the code for these targets, each once.
fn simulated(targets: impl Iterator<Item = String>) -> Vec<Target> {
    let known = Vec::from_iter(targets.filter(|it| Model::device(it).is_ok()));
    Model::devices(&known.join(",")).unwrap_or_default()
}

/// What to install, if a check has found nothing because its source cannot be compiled for `target`.
fn cannot_build(report: &Report, target: &Target) -> Option<String> {
    let error = report
        .error
        .as_ref()
        .filter(|_| report.errors().next().is_none())?;
    let missing = |language| Some(Compiler::new().find(language, target).err()?.to_string());
    let mut reasons = [Language::OpenCl, Language::Hip]
        .into_iter()
        .filter_map(missing);
    reasons.find(|reason| error.contains(reason))
}
