//! What a program sees of a ROCm machine, beside the libraries: one directory of files.
//!
//! | In it | Holds | A program finds it through |
//! |---|---|---|
//! | `sys`, `dev` | the driver's topology | the hook in `LD_PRELOAD` |
//! | `tools` | the programs that list GPUs | `PATH` |
//! | `rocm` | the real installation, with its gaps filled | `ROCM_PATH` |
//! | `*.supp` | suppressions for TSan and valgrind | their options |

mod analysers;
mod rocm;
mod tools;
mod topology;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Context;
use ironwave::Options;
use ironwave::hip::{DeviceAttribute, DeviceProp, Hip};
use ironwave::sim::Simulator;
use ironwave_amdgpu::Model;

use self::rocm::Installation;
use crate::libraries::Libraries;
use crate::runtime::Runtime;
use crate::store::{self, Layout};

/// A simulated device, as HIP describes it.
struct Gpu {
    properties: DeviceProp,
    /// The processor alone, such as `gfx90a`.
    target: String,
    model: &'static Model,
    bus: u64,
    clock_mhz: u64,
    memory_clock_mhz: u64,
    memory_width: u64,
    resident_threads: u64,
}

impl Gpu {
    fn all(options: &Options) -> anyhow::Result<Vec<Self>> {
        let hip = Hip::new(&ironwave::Runtime::new(Simulator::new(
            options.sim_config()?,
        ))?)?;
        let describe = |device| {
            let number = |it| anyhow::Ok(hip.device_get_attribute(it, device)?.try_into()?);
            let megahertz = |it| number(it).map(|kilohertz: u64| kilohertz / 1000);
            let properties = hip.get_device_properties(device)?;
            let target = properties.gcn_arch_name.parse()?;
            Ok(Self {
                model: Model::of(&target).context("the device is of no known model")?,
                target: target.processor().into(),
                properties,
                bus: number(DeviceAttribute::PciBusId)?,
                clock_mhz: megahertz(DeviceAttribute::ClockRate)?,
                memory_clock_mhz: megahertz(DeviceAttribute::MemoryClockRate)?,
                memory_width: number(DeviceAttribute::MemoryBusWidth)?,
                resident_threads: number(DeviceAttribute::MaxThreadsPerMultiProcessor)?,
            })
        };
        (0..hip.get_device_count()).map(describe).collect()
    }

    /// The driver's compute units in each that HIP counts. On RDNA, that is a work-group processor.
    fn pairing(&self) -> u64 {
        1 + u64::from(self.model.is_rdna())
    }

    /// Its compute units, as the driver counts them.
    fn compute_units(&self) -> u64 {
        self.properties.multi_processor_count as u64 * self.pairing()
    }

    /// Sixteen hexadecimal digits.
    fn uuid(&self) -> String {
        String::from_utf8_lossy(&self.properties.uuid).into()
    }
}

/// Writes the machine's directory if it is new, and gives the variables that lead to it.
pub(crate) fn variables(
    options: &Options,
    libraries: &Libraries,
    runtime: Runtime,
) -> anyhow::Result<Vec<(&'static str, OsString)>> {
    let (gpus, real) = (Gpu::all(options)?, Installation::find());
    let mut layout = Layout::new();
    topology::add(&mut layout, &gpus)?;
    tools::add(
        &mut layout,
        &gpus,
        real.rocminfo().filter(|_| runtime == Runtime::Rocm),
    );
    real.add(&mut layout, libraries, runtime);
    analysers::add(&mut layout);
    let root = store::provide(store::hash(&layout), &layout)?;

    let path = env::var_os("PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
    let path = [root.join("tools")]
        .into_iter()
        .chain(env::split_paths(&path));
    let mut variables = vec![
        ("PATH", env::join_paths(path).context("cannot extend PATH")?),
        (ironwave_redirect::MACHINE.to_str()?, root.clone().into()),
    ];
    variables.extend(analysers::variables(&root));
    variables.extend(real.variables(root.join("rocm")));
    Ok(variables)
}

/// A variable that is set and not empty.
fn setting(name: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(name)?).ok()
}
