//! The flags that size the simulated machine.

use anyhow::ensure;
use ironwave::{BackendKind, Dimension, Options};

#[derive(clap::Args)]
#[group(id = "size")]
pub(crate) struct Args {
    /// How many devices to simulate [env: IRONWAVE_DEVICES] [default: 2]
    #[arg(long, global = true, value_name = "N")]
    #[arg(value_parser = |text: &str| Dimension::Devices.parse(text))]
    devices: Option<u64>,
    /// The memory of each simulated device [env: IRONWAVE_MEMORY] [default: the target's]
    #[arg(long, global = true, value_name = "SIZE")]
    #[arg(value_parser = |text: &str| Dimension::Memory.parse(text))]
    memory: Option<u64>,
    /// The compute units of each simulated device [env: IRONWAVE_COMPUTE_UNITS] [default: the target's]
    #[arg(long, global = true, value_name = "N")]
    #[arg(value_parser = |text: &str| Dimension::ComputeUnits.parse(text))]
    compute_units: Option<u64>,
}

impl Args {
    pub fn apply(&self, mut options: Options) -> anyhow::Result<Options> {
        let values = [self.devices, self.memory, self.compute_units];
        for (dimension, value) in Dimension::ALL.into_iter().zip(values) {
            ensure!(
                value.is_none() || options.backend()? == BackendKind::Sim,
                "{} sizes the simulator, and the backend is `{}`",
                flag(dimension),
                options.backend()?
            );
            options = options.with_size(dimension, value);
        }
        Ok(options)
    }
}

fn flag(dimension: Dimension) -> &'static str {
    match dimension {
        Dimension::Devices => "--devices",
        Dimension::Memory => "--memory",
        Dimension::ComputeUnits => "--compute-units",
    }
}

/// The flags that give the machine of `options`, each after a space.
pub(crate) fn flags(options: &Options) -> anyhow::Result<String> {
    let spell = |(dimension, value): (Dimension, u64)| {
        let units = ["", "KiB", "MiB", "GiB", "TiB"];
        let power = match dimension {
            Dimension::Memory => value.trailing_zeros() as usize / 10,
            _ => 0,
        };
        let (count, unit) = (value >> (10 * power), units[power]);
        format!(" {} {count}{unit}", flag(dimension))
    };
    let target = options.target().map(|it| format!(" --target {it}"));
    Ok(target
        .into_iter()
        .chain(options.size()?.into_iter().map(spell))
        .collect())
}
