//! HIP source for an NVIDIA GPU, and the format in which its result is stored.

use ironwave_amdgpu::CodeObject;
use ironwave_core::backend::Code;
use ironwave_core::{Error, KernelInfo, Param, ParamKind, Result, Source};
use ironwave_programs::{sealed, signature};
use serde::{Deserialize, Serialize};

use super::early::Early;
use super::rtc::Job;
use super::{Layout, ptx};
use crate::sys::Api;
use crate::sys::table::RtcTable;

const MAGIC: &[u8] = b"IWNVIDIA";
const VERSION: u32 = 1;
const HEADER: (&str, &str) = ("hip/hip_runtime.h", include_str!("hip_on_nvidia.h"));
/// A kernel whose symbol spells out the type that it is given.
const PROBE: &str = "__ironwave_signature";

/// A compiled program. The driver tells nothing of a kernel's parameters, so they are kept with it.
#[derive(Serialize, Deserialize)]
pub(super) struct Cubin {
    capability: i32,
    /// A cubin, or PTX if NVRTC is older than the GPU.
    pub code: Vec<u8>,
    pub kernels: Vec<Entry>,
    pub variables: Vec<String>,
    /// What is loaded instead, if the driver can compile it.
    pub early: Option<Early>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub symbol: String,
    pub slots: Vec<Slot>,
    /// The C++ type of each slot, if they are known.
    pub types: Option<Vec<String>>,
}

/// One parameter, as PTX declares it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Slot {
    pub offset: usize,
    pub size: usize,
    /// The kernel uses it as an address.
    pub is_address: bool,
}

impl Cubin {
    /// The program for a GPU of `capability`, and the compiler's warnings.
    pub fn build(api: &Api, source: &Source, capability: i32) -> Result<(Self, String)> {
        let text = match source.code() {
            Code::Hip(text) => text,
            Code::Binary(bytes) => return Ok((Self::decode(bytes, capability)?, String::new())),
            _ => {
                let reason = "OpenCL C needs an AMD GPU on the HIP backend: on NVIDIA give it HIP \
                              source, or use the `opencl` backend";
                return Err(Error::Unsupported(reason.into()));
            }
        };
        let table = api.rtc().ok_or_else(|| {
            Error::NoCompiler(format!(
                "HIP source on NVIDIA needs NVRTC (libnvrtc.so.{}): install the CUDA toolkit, and \
                 set CUDA_PATH or LD_LIBRARY_PATH if it is not in /usr/local/cuda",
                api.version.0
            ))
        })?;
        let known = newest_known(table, capability);
        let kind = if known == capability { "sm" } else { "compute" };
        let job = Job::new(table, source, text, HEADER)?;
        let log = compile(&job, source, &format!("{kind}_{known}"))?;
        let assembly = job.ptx()?;
        let listing = String::from_utf8_lossy(&assembly);
        let (mut kernels, variables) = ptx::declarations(&listing)?;
        let early = Early::of(listing.trim_end_matches('\0'), known, source.options());
        find_types(table, source, text, known, &mut kernels);
        let code = match known == capability {
            true => job.code()?,
            false => assembly,
        };
        let cubin = Self {
            capability,
            code,
            kernels,
            variables,
            early,
        };
        Ok((cubin, log))
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        sealed::seal(MAGIC, VERSION, self)
    }

    pub fn decode(bytes: &[u8], capability: i32) -> Result<Self> {
        if CodeObject::recognises(bytes) {
            let reason = "an AMD code object on an NVIDIA GPU: build the HIP source instead";
            return Err(Error::Unsupported(reason.into()));
        }
        let foreign = "it is not the output of `Program::binary` on the HIP backend on NVIDIA";
        let rest = bytes.strip_prefix(MAGIC);
        let cubin: Self = sealed::unseal(rest.ok_or(Error::Binary(foreign.into()))?, VERSION)?;
        match cubin.capability {
            built if built == capability => Ok(cubin),
            built => Err(Error::Binary(format!(
                "it was built for sm_{built}, not for sm_{capability}"
            ))),
        }
    }

    /// The kernel `symbol`, less the limits that the driver knows.
    pub fn describe(&self, symbol: &str, name: &str) -> Option<(KernelInfo, Layout)> {
        let entry = self.kernels.iter().find(|it| it.symbol == symbol)?;
        let (mut info, mut layout) = (KernelInfo::default(), Layout::default());
        info.name = name.into();
        for (index, slot) in entry.slots.iter().enumerate() {
            let declared = entry.types.as_ref().and_then(|types| types.get(index));
            info.params.push(param(slot, declared.map(String::as_str)));
            layout.push(slot.offset, slot.size);
        }
        Some((info, layout))
    }
}

fn param(slot: &Slot, declared: Option<&str>) -> Param {
    let is_pointer = declared.map_or(slot.is_address, |name| name.ends_with(['*', '&']));
    let mut param = Param::new(match is_pointer && slot.size == 8 {
        true => ParamKind::Memory {
            read_only: declared.is_some_and(|name| name.ends_with(" const*")),
        },
        false => ParamKind::Value {
            size: Some(slot.size),
        },
    });
    // CUDA's vectors of three are not padded to four, as those of the same name in OpenCL C are.
    let spelling = |name: String| match name.trim_end_matches('*').ends_with('3') {
        true => format!("struct {name}"),
        false => name,
    };
    param.type_name = declared.map(signature::opencl_spelling).map(spelling);
    param.offset = slot.offset;
    param
}

/// The newest compute capability that NVRTC knows, up to that of the GPU.
fn newest_known(table: &RtcTable, capability: i32) -> i32 {
    let functions = (table.nvrtcGetNumSupportedArchs).zip(table.nvrtcGetSupportedArchs);
    // SAFETY: the list has room for the count.
    let known = functions.map(|(count, list)| unsafe {
        let mut len = 0;
        count(&raw mut len);
        let mut known = vec![0; len.max(0) as usize];
        list(known.as_mut_ptr());
        known
    });
    let known = known.into_iter().flatten();
    (known.filter(|it| (1..=capability).contains(it)).max()).unwrap_or(capability)
}

fn compile(job: &Job<'_>, source: &Source, architecture: &str) -> Result<String> {
    let own = [
        format!("--gpu-architecture={architecture}"),
        format!("--pre-include={}", HEADER.0),
    ];
    // NVRTC always optimises, and has these under other names.
    let given = source.options().iter().filter_map(|it| match it.as_str() {
        "-ffast-math" => Some("--use_fast_math"),
        "-g" => Some("--generate-line-info"),
        "-O0" | "-O1" | "-O2" | "-O3" | "-Os" => None,
        other => Some(other),
    });
    job.compile(own.iter().map(String::as_str).chain(given))
}

/// Gives each kernel its parameters' types. Those of a C++ kernel are in its symbol. For an
/// `extern "C"` one the source is compiled again, with a template that is given the kernel's type.
fn find_types(table: &RtcTable, source: &Source, text: &[u8], known: i32, kernels: &mut [Entry]) {
    let expression = |entry: &Entry| {
        let is_plain = !entry.symbol.starts_with("_Z") && !entry.slots.is_empty();
        is_plain.then(|| format!("{PROBE}<decltype({})>", entry.symbol))
    };
    let expressions: Vec<String> = kernels.iter().filter_map(expression).collect();
    let probed = || -> Result<Job<'_>> {
        let probe = format!("\ntemplate <class> __global__ void {PROBE}() {{}}\n");
        let job = Job::new(table, source, &[text, probe.as_bytes()].concat(), HEADER)?;
        expressions.iter().try_for_each(|it| job.ask(it))?;
        compile(&job, source, &format!("compute_{known}")).and(Ok(job))
    };
    // This fails for such a kernel inside a namespace, and PTX's word must then do.
    let job = (!expressions.is_empty()).then(|| probed().ok()).flatten();
    for entry in kernels {
        let types = match expression(entry) {
            Some(expression) => (job.as_ref())
                .and_then(|job| job.symbol(&expression))
                .and_then(|symbol| probed_types(&symbol)),
            None => signature::parameter_types(&entry.symbol),
        };
        entry.types = types.filter(|types| types.len() == entry.slots.len());
    }
}

fn probed_types(symbol: &str) -> Option<Vec<String>> {
    let name = signature::demangle(symbol)?;
    let list = name.split_once('(')?.1.rsplit_once(')')?.0;
    let types = signature::split_outside_brackets(list, ',').into_iter();
    Some(types.map(|name| name.trim().to_owned()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_spells_out_the_parameters() {
        let types = probed_types("_Z20__ironwave_signatureIFvPKjP4int3y4PairIicEEEvv").unwrap();
        let slot = Slot {
            offset: 0,
            size: 8,
            is_address: true,
        };
        let params = types.iter().map(|it| param(&slot, Some(it)).to_string());
        let expected = [
            "global const uint*",
            "global struct int3*",
            "ulong",
            "Pair<int, char>",
        ];
        assert_eq!(params.collect::<Vec<_>>(), expected);
    }

    #[test]
    fn version_1_stays_readable_and_names_its_gpu() {
        type Slots = Vec<(usize, usize, bool)>;
        let kernels: Vec<(&str, Slots, Option<Vec<&str>>)> = vec![("k", vec![(0, 8, true)], None)];
        let stored = (
            90,
            vec![1_u8, 2],
            kernels,
            vec!["v"],
            Some(("ptx", vec!["k"])),
        );
        let file = sealed::seal(b"IWNVIDIA", 1, &stored).unwrap();
        let cubin = Cubin::decode(&file, 90).unwrap();
        assert_eq!(cubin.early.as_ref().unwrap().kernels, ["k"]);
        assert_eq!((&cubin.code[..], &*cubin.variables[0]), (&[1, 2][..], "v"));
        let (info, layout) = cubin.describe("k", "k").unwrap();
        assert_eq!(
            (info.params[0].to_string(), layout.len),
            ("global void*".into(), 8)
        );
        let error = Cubin::decode(&file, 80).err().unwrap().to_string();
        assert!(error.contains("sm_90, not for sm_80"), "{error}");
    }
}
