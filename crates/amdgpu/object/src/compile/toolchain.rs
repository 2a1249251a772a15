//! One clang with its linker and libraries, and the arguments that it needs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::flags::Flags;
use super::request::Dialect;
use super::{CompileError, Language};
use crate::Model;

/// The first clang that links device libraries into bitcode, which OpenCL's `printf` needs, and
/// whose code object version 5 is final.
pub(super) const FULL_SUPPORT: u32 = 17;

/// The first clang that is asked to put the source's text into line tables.
const EMBEDS_SOURCE: u32 = 19;

/// The optional features of OpenCL C 3.0 that the device libraries implement.
const CL3_FEATURES: &str = "-cl-ext=+__opencl_c_generic_address_space,\
    +__opencl_c_device_enqueue,\
    +__opencl_c_program_scope_global_variables,+__opencl_c_atomic_order_acq_rel,\
    +__opencl_c_atomic_order_seq_cst,+__opencl_c_subgroups,+__opencl_c_read_write_images";

/// Further such features, which clang knows only as macros.
const CL3_MACROS: [&str; 3] = [
    "-D__opencl_c_atomic_scope_device=1",
    "-D__opencl_c_atomic_scope_all_devices=1",
    "-D__opencl_c_work_group_collective_functions=1",
];

/// Corrections of the device libraries. Their signed `abs_diff` overflows, which clang exploits.
/// The others load and store a fourth `half`, which the program need not own.
const CORRECTIONS: &str = "\
#define abs_diff(x, y) __extension__({ __auto_type __x = (x); __auto_type __y = (y); \
typedef __typeof__(abs_diff(__x, __y)) __u; \
(__u)(__builtin_astype(max(__x, __y), __u) - __builtin_astype(min(__x, __y), __u)); })
#define vloada_half3(i, p) vload_half3(0, (p) + 4 * (size_t)(i))
#define vstorea_half3(v, i, p) vstore_half3(v, 0, (p) + 4 * (size_t)(i))
#define vstorea_half3_rte(v, i, p) vstore_half3_rte(v, 0, (p) + 4 * (size_t)(i))
#define vstorea_half3_rtn(v, i, p) vstore_half3_rtn(v, 0, (p) + 4 * (size_t)(i))
#define vstorea_half3_rtp(v, i, p) vstore_half3_rtp(v, 0, (p) + 4 * (size_t)(i))
#define vstorea_half3_rtz(v, i, p) vstore_half3_rtz(v, 0, (p) + 4 * (size_t)(i))
";

const NO_PRINTF: &str =
    "#define printf(...) _Pragma(\"GCC error \\\"printf needs clang 17 or later\\\"\") 0\n";

#[derive(Clone, Debug)]
pub(super) struct Toolchain {
    pub clang: PathBuf,
    /// The directory of clang's own file, links followed.
    pub home: PathBuf,
    pub major: u32,
    pub linker: PathBuf,
    pub libraries: PathBuf,
    /// Present when it was found for HIP.
    pub hip: Option<Hip>,
}

#[derive(Clone, Debug)]
pub(super) struct Hip {
    pub root: PathBuf,
    pub version: String,
    /// The first two numbers of that.
    pub release: (u32, u32),
    /// `libhiprtc-builtins`, of the same release.
    pub built_in: Option<PathBuf>,
}

/// The arguments of the two runs of clang, without their inputs and outputs.
#[derive(Debug)]
pub(super) struct Plan {
    pub front: Vec<OsString>,
    pub back: Vec<OsString>,
    /// Those of a run between them, which optimises instrumented code.
    pub middle: Vec<OsString>,
    /// Text that goes before the source.
    pub prelude: String,
    /// The library whose header goes before that.
    pub built_in: Option<PathBuf>,
    /// The programs and libraries that the result depends on.
    pub inputs: Vec<PathBuf>,
}

fn joined(option: &str, path: &Path) -> OsString {
    let mut arg = OsString::from(option);
    arg.push(path);
    arg
}

impl Toolchain {
    pub fn plan(&self, language: Language, flags: &Flags) -> Result<Plan, CompileError> {
        let current = self.major >= FULL_SUPPORT;
        let usual = match flags.target.is_generic() {
            true => 6,
            false => 4 + u32::from(current),
        };
        let version = flags.code_object_version.unwrap_or(usual);
        let libraries = self.device_libraries(language, flags, version)?;
        let common = [
            "-c",
            "-nogpulib",
            "-Qunused-arguments",
            "-fno-color-diagnostics",
            "-fno-crash-diagnostics",
            &flags.optimisation,
            &format!("-mcode-object-version={version}"),
        ]
        .map(OsString::from);
        let device = [
            "--target=amdgcn-amd-amdhsa",
            &format!("-mcpu={}", flags.target),
        ]
        .map(OsString::from);
        let mut front = common.to_vec();
        let mut back = [&common[..], &device, &flags.back].concat();
        let mut middle = back.clone();
        if self.hip.is_some() {
            middle.extend(["-mllvm", "-amdgpu-internalize-symbols"].map(OsString::from));
        }
        match &self.hip {
            Some(hip) => front.extend(hip_args(hip, flags)),
            None => front.extend(device.into_iter().chain(opencl_args(flags))),
        }
        // Clang dropped this macro while HIP's headers still read it.
        if self.major >= 22 && self.hip.as_ref().is_some_and(|hip| hip.release.0 < 7) {
            let lanes = if flags.wave64 { 64 } else { 32 };
            for name in ["__AMDGCN_WAVEFRONT_SIZE", "__AMDGCN_WAVEFRONT_SIZE__"] {
                front.push(format!("-D{name}={lanes}").into());
            }
        }
        if flags.line_tables {
            front.extend(["-gline-tables-only", "-fdebug-compilation-dir=."].map(OsString::from));
            // Older versions drop all debug information if one file's text is missing.
            if self.major >= EMBEDS_SOURCE {
                front.extend(["-gdwarf-5", "-gembed-source"].map(OsString::from));
            }
        }
        if flags.flush_denormals {
            back.extend(
                [
                    "-Xclang",
                    "-fdenormal-fp-math-f32=preserve-sign,preserve-sign",
                ]
                .map(OsString::from),
            );
        }
        // Optimising OpenCL C turns `printf` into calls to the libraries, so they come after it.
        let link_late = language == Language::OpenCl && current;
        for library in &libraries {
            let step = if link_late { &mut back } else { &mut front };
            step.extend([
                "-Xclang".into(),
                "-mlink-builtin-bitcode".into(),
                "-Xclang".into(),
                library.into(),
            ]);
        }
        let prelude = match language {
            Language::OpenCl if link_late => CORRECTIONS.into(),
            Language::OpenCl => [CORRECTIONS, NO_PRINTF].concat(),
            _ => String::new(),
        };
        let mut inputs = vec![self.clang.clone(), self.linker.clone()];
        inputs.extend(["clang.cfg", "amdgcn-amd-amdhsa.cfg"].map(|name| self.home.join(name)));
        inputs.extend(libraries);
        let built_in = match flags.dialect {
            Dialect::RtcBuiltIn => {
                let library = self.hip.as_ref().and_then(|hip| hip.built_in.clone());
                let missing =
                    || CompileError::missing("libhiprtc-builtins was not found", "install ROCm");
                Some(library.ok_or_else(missing)?)
            }
            _ => None,
        };
        inputs.extend(built_in.clone());
        Ok(Plan {
            front,
            back,
            middle,
            prelude,
            built_in,
            inputs,
        })
    }

    fn device_libraries(
        &self,
        language: Language,
        flags: &Flags,
        version: u32,
    ) -> Result<Vec<PathBuf>, CompileError> {
        let path = |name: &str| self.libraries.join(format!("{name}.bc"));
        let require = |name: &str, purpose: &str| {
            Some(path(name)).filter(|path| path.is_file()).ok_or_else(|| {
                CompileError::missing(
                    format!("the device libraries in {} lack {name}.bc, so do not support {purpose}", self.libraries.display()),
                    "check the target's name, or install a newer ROCm or rocm-device-libs",
                )
            })
        };
        let mut libraries = match language {
            Language::OpenCl => vec![require("opencl", "OpenCL C")?],
            Language::Hip => vec![require("hip", "HIP")?],
        };
        // Older libraries have the allocator of the printf buffer only in OpenCL's.
        if flags
            .front
            .iter()
            .any(|arg| arg == "-mprintf-kind=buffered")
        {
            libraries.extend(Some(path("opencl")).filter(|path| path.is_file()));
        }
        libraries.push(require("ocml", "mathematics")?);
        libraries.push(require("ockl", "kernels")?);
        libraries.push(require(
            &format!("oclc_isa_version_{}", flags.target.isa()),
            flags.target.processor(),
        )?);
        // Each release of the libraries has only the switches that it reads.
        let switches = [
            ("daz_opt", flags.flush_denormals),
            ("unsafe_math", flags.unsafe_math),
            ("finite_only", flags.finite_only),
            ("correctly_rounded_sqrt", flags.correctly_rounded_sqrt),
            ("wavefrontsize64", flags.wave64),
        ];
        let switches = switches
            .map(|(name, on)| path(&format!("oclc_{name}_{}", if on { "on" } else { "off" })));
        libraries.extend(switches.into_iter().filter(|path| path.is_file()));
        // Version 6 has the hidden arguments of version 5, so older libraries serve it too.
        let abi = |version: u32| path(&format!("oclc_abi_version_{version}00"));
        libraries.extend(
            [abi(version), abi(version.min(5))]
                .into_iter()
                .find(|path| path.is_file()),
        );
        Ok(libraries)
    }
}

fn opencl_args(flags: &Flags) -> Vec<OsString> {
    let standard = flags.cl_std.as_deref().unwrap_or("cl1.2");
    let standard_arg = format!("-cl-std={}", standard.to_ascii_uppercase());
    let mut args = vec![
        "-xcl",
        &standard_arg,
        "-cl-kernel-arg-info",
        "-D__OPENCL_VERSION__=300",
    ];
    if Model::of(&flags.target).is_none_or(Model::has_images) {
        args.extend([
            "-D__IMAGE_SUPPORT__=1",
            "-Dcl_khr_depth_images=1",
            "-Dcl_khr_image2d_from_buffer=1",
        ]);
    }
    if flags.largest_groups {
        args.push("-S");
    }
    if flags.relocatable {
        args.extend(["-Xclang", "-disable-llvm-passes"]);
    } else if !standard.starts_with("clc++") {
        // Programs expect a plain `inline` function to be defined even where it is not inlined.
        args.push("-fgnu89-inline");
    }
    if matches!(standard, "cl3.0" | "clc++2021") {
        args.extend(["-Xclang", CL3_FEATURES]);
        args.extend(CL3_MACROS);
    }
    args.into_iter().map(OsString::from).collect()
}

fn hip_args(hip: &Hip, flags: &Flags) -> Vec<OsString> {
    let mut args: Vec<OsString> = [
        "-xhip",
        "-std=c++17",
        "--cuda-device-only",
        "--no-gpu-bundle-output",
        // The default id is a hash of the temporary file's name.
        "-fuse-cuid=none",
        &format!("--offload-arch={}", flags.target),
        &format!("--hip-version={}", hip.version),
    ]
    .map(OsString::from)
    .into();
    args.push(joined("--rocm-path=", &hip.root));
    // The system's own directory has to stay after the C++ library's.
    if hip.root != Path::new("/usr") {
        args.push(joined("-isystem", &hip.root.join("include")));
    }
    if flags.dialect == Dialect::RtcBuiltIn {
        let parts = ["MAJOR", "MINOR", "PATCH"]
            .iter()
            .zip(hip.version.split('.'));
        args.extend(parts.map(|(name, value)| format!("-DHIP_VERSION_{name}={value}").into()));
        let quiet = ["-Wno-gnu-line-marker", "-Wno-missing-prototypes"];
        args.extend(
            ["-D__HIPCC_RTC__", "-nogpuinc"]
                .iter()
                .chain(&quiet)
                .map(OsString::from),
        );
    } else {
        let runtime = hip.root.join("include/hip/hip_runtime.h");
        args.extend(["-include".into(), runtime.into()]);
    }
    args
}
