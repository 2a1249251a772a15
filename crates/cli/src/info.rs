//! `ironwave info`: the backends, their devices, and the compilers for the simulator.

use ironwave::{BackendKind, Device, Error, Options};
use ironwave_amdgpu::{Compiler, Language, Model, Target};

use crate::output::Output;

/// Describes every backend, or `only` one, whose absence is then an error.
pub(crate) fn run(
    options: &Options,
    only: Option<BackendKind>,
    out: &mut Output,
) -> anyhow::Result<()> {
    let (selected, seed) = (options.backend()?, options.seed()?);
    options.sim_config()?;
    out.line(format!("Ironwave {}", env!("CARGO_PKG_VERSION")))?;
    for &backend in BackendKind::ALL {
        if only.is_some_and(|only| only != backend) {
            continue;
        }
        let title = format!(
            "\n{backend}{}",
            if backend == selected {
                " (selected)"
            } else {
                ""
            }
        );
        let runtime = match options.clone().with_backend(backend).open_blocking() {
            Ok(runtime) => runtime,
            Err(error) if only.is_some() => return Err(error.into()),
            Err(error) => {
                let reason = match error {
                    Error::Unavailable { reason, .. } => reason,
                    other => other.to_string(),
                };
                out.line(format!("{title}: not available\n  {reason}"))?;
                continue;
            }
        };
        let count = runtime.devices().len();
        out.line(format!(
            "{title}: {count} device{}",
            if count == 1 { "" } else { "s" }
        ))?;
        for device in runtime.devices() {
            describe(device, out)?;
        }
        if backend == BackendKind::Sim {
            out.line(format!("  seed: {seed}"))?;
            let target = runtime.devices()[0].info().target.as_deref();
            compilers(&target.unwrap_or_default().parse()?, out)?;
            let names = Vec::from_iter(Model::ALL.iter().map(|it| it.processor));
            out.line(format!("  targets: {}", names.join(" ")))?;
        }
    }
    Ok(())
}

fn describe(device: &Device, out: &mut Output) -> anyhow::Result<()> {
    let info = device.info();
    let mut facts: Vec<String> = info.target.iter().cloned().collect();
    facts.push(format!("{} compute units", info.compute_units));
    facts.extend(info.wave_size.map(|lanes| format!("waves of {lanes}")));
    facts.push(format!("work-groups up to {}", info.max_group_size));
    let (global, local) = (size(info.global_memory), size(info.local_memory as u64));
    let features: Vec<String> = info
        .features
        .iter_names()
        .map(|(name, _)| name.to_lowercase())
        .collect();
    out.line(format!("  {}: {}", device.index(), info.name))?;
    out.line(format!("     {}, driver {}", info.platform, info.driver))?;
    out.line(format!("     {}", facts.join(", ")))?;
    out.line(format!(
        "     {global} of memory, {local} local to a work-group"
    ))?;
    out.line(format!("     features: {}", features.join(" ")))
}

fn compilers(target: &Target, out: &mut Output) -> anyhow::Result<()> {
    let compiler = Compiler::new();
    for (name, language) in [("OpenCL C", Language::OpenCl), ("HIP", Language::Hip)] {
        out.line(match compiler.find(language, target) {
            Ok(clang) => format!("  {name} compiler: {}", clang.display()),
            Err(error) => format!("  {name} compiler: none; {error}"),
        })?;
    }
    Ok(())
}

fn size(bytes: u64) -> String {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    let (unit, name) = units
        .into_iter()
        .find(|(unit, _)| bytes >= *unit)
        .unwrap_or((1u64, "B"));
    format!(
        "{} {name}",
        (bytes as f64 / unit as f64 * 10.0).round() / 10.0
    )
}
