//! Checks the user's options, and sorts them by the step that they belong to.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::headers::path_from_bytes;
use super::request::Dialect;
use super::{CompileError, CompileOptions, Language};
use crate::Target;

/// Options whose value may be the next argument.
const WITH_VALUE: &[&str] = &[
    "-D",
    "-U",
    "-I",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-include",
    "-imacros",
];

/// The families of options that are passed on, for clang to judge.
const PASSED_ON: &[&str] = &[
    "-cl-",
    "-f",
    "-g",
    "-m",
    "-W",
    "-R",
    "-std=",
    "--std=",
    "-pedantic",
    "--gpu-max-threads-per-block=",
    "-cuid=",
];

/// Members of those families that would change what kind of file is written, or where.
const REFUSED: &[&str] = &[
    "-Wl,",
    "-Wp,",
    "-Wa,",
    "-fsyntax-only",
    "-fgpu-rdc",
    "-flto",
    "-ftime-trace",
    "-gsplit-dwarf",
    "-gen-",
];

/// AMD's hiprtc hands every option to clang, and so does ours, but for these and [`REFUSED`].
const REFUSED_BY_RTC: &[&str] = &[
    "-o",
    "--output",
    "-E",
    "--preprocess",
    "-S",
    "--assemble",
    "-M",
    "-emit-",
    "--precompile",
    "-###",
    "--help",
    "-help",
    "--version",
    "-print-",
    "--print-",
    "-dump",
    "--config",
    "-x",
];

/// The options of one compilation, understood.
#[derive(Clone, Debug)]
pub(super) struct Flags {
    pub target: Target,
    pub code_object_version: Option<u32>,
    pub optimisation: String,
    /// The last `-cl-std` in lower case, such as `cl3.0`.
    pub cl_std: Option<String>,
    pub debug: bool,
    pub flush_denormals: bool,
    pub unsafe_math: bool,
    pub finite_only: bool,
    pub correctly_rounded_sqrt: bool,
    pub wave64: bool,
    pub relocatable: bool,
    pub largest_groups: bool,
    pub line_tables: bool,
    pub is_instrumented: bool,
    pub dialect: Dialect,
    /// For the step from source to bitcode.
    pub front: Vec<OsString>,
    /// For the step from bitcode to machine code.
    pub back: Vec<OsString>,
    /// An option may read a file that the cache would not know about.
    pub opaque: bool,
}

impl Flags {
    pub fn new(language: Language, options: &CompileOptions) -> Result<Self, CompileError> {
        let args = &options.args;
        if args.iter().any(|arg| arg.as_encoded_bytes().contains(&0)) {
            return Err(CompileError::options("an option contains a NUL character"));
        }
        let mut flags = Self {
            target: options.target.clone(),
            code_object_version: options.code_object_version,
            optimisation: "-O3".into(),
            cl_std: None,
            debug: false,
            flush_denormals: false,
            unsafe_math: false,
            finite_only: false,
            correctly_rounded_sqrt: language == Language::Hip,
            wave64: false,
            relocatable: options.relocatable,
            largest_groups: options.largest_groups && language == Language::OpenCl,
            line_tables: options.line_tables,
            is_instrumented: false,
            dialect: options.dialect,
            front: Vec::from_iter(options.relocatable.then(|| "-fgpu-rdc".into())),
            back: Vec::new(),
            opaque: false,
        };
        let mut args = args.iter().filter(|arg| !arg.is_empty()).cloned();
        while let Some(arg) = args.next() {
            let text = arg.to_string_lossy().into_owned();
            if WITH_VALUE.contains(&&*text) || text == "-mllvm" || text == "-Xclang" {
                let missing = || CompileError::options(format!("`{text}` needs a value"));
                flags.add_pair(&text, args.next().ok_or_else(missing)?)?;
            } else if language == Language::OpenCl
                && let Some(version) = text.strip_prefix("-std=").or(text.strip_prefix("--std="))
            {
                // Clang would let the `-cl-std` that every build has win over it.
                flags.add(&format!("-cl-std={version}"), arg)?;
            } else {
                flags.add(&text, arg)?;
            }
        }
        flags.wave64 |= flags.target.default_wave_size() == 64;
        match flags.code_object_version {
            None | Some(4..=6) => Ok(flags),
            Some(other) => Err(CompileError::options(format!(
                "the code object version is 4, 5 or 6, not {other}"
            ))),
        }
    }

    fn add_pair(&mut self, name: &str, mut value: OsString) -> Result<(), CompileError> {
        let is_path = !matches!(name, "-D" | "-U" | "-mllvm" | "-Xclang");
        if is_path && matches!(value.as_encoded_bytes(), [b'@' | b'-', ..]) {
            value = Path::new(".").join(value).into();
        }
        refuse_argument_file(&value)?;
        if name == "-mllvm" {
            self.back.extend([name.into(), value.clone()]);
        }
        self.opaque |=
            name == "-Xclang" || (name == "-mllvm" && names_a_file(&value.to_string_lossy()));
        self.front.extend([name.into(), value]);
        Ok(())
    }

    fn add(&mut self, text: &str, arg: OsString) -> Result<(), CompileError> {
        let invalid = |why: &str| CompileError::options(format!("`{text}` {why}"));
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
        let for_rtc = self.dialect != Dialect::Plain && starts(&["-"]) && !starts(REFUSED_BY_RTC);
        match text.split_once('=').unwrap_or((text, "")) {
            (level @ ("-O0" | "-O1" | "-O2" | "-O3" | "-Os" | "-Oz" | "-Og"), "") => {
                self.optimisation = level.into()
            }
            ("-O4", "") => self.optimisation = "-O3".into(),
            ("-Ofast", "") => {
                self.optimisation = "-O3".into();
                self.add("-ffast-math", "-ffast-math".into())?;
            }
            ("-O", "") => self.optimisation = "-O1".into(),
            ("-cl-opt-disable", "") => self.optimisation = "-O0".into(),
            // A hint of OpenCL 2.1 that clang does not know.
            ("-cl-no-subgroup-ifp", "") => {}
            ("-mcpu" | "--offload-arch" | "--gpu-architecture" | "--amdgpu-target", id) => {
                self.target = id
                    .parse()
                    .map_err(|error| CompileError::options(format!("{error}")))?;
            }
            ("-mcode-object-version", version) => {
                self.code_object_version =
                    Some(version.parse().map_err(|_| invalid("needs 4, 5 or 6"))?);
            }
            ("-cl-std", version) => {
                let version = version.to_ascii_lowercase();
                let known = [
                    "cl1.0",
                    "cl1.1",
                    "cl1.2",
                    "cl2.0",
                    "cl3.0",
                    "clc++",
                    "clc++1.0",
                    "clc++2021",
                ];
                if !known.contains(&&*version) {
                    return Err(invalid(
                        "is not one of CL1.0, CL1.1, CL1.2, CL2.0 and CL3.0",
                    ));
                }
                self.cl_std = Some(version);
            }
            _ if let Some(name) = WITH_VALUE.iter().find(|name| text.starts_with(*name)) => {
                let value = path_from_bytes(&arg.as_encoded_bytes()[name.len()..]);
                self.add_pair(name, value.into())?;
            }
            _ if text == "-w" || ((starts(PASSED_ON) || for_rtc) && !starts(REFUSED)) => {
                // Clang makes an argument of its own of some options' values.
                for value in text.split(['=', ',']).skip(1) {
                    refuse_argument_file(value.as_ref())?;
                }
                self.note(text);
                if starts(&["-m", "-w", "-R"]) {
                    self.back.push(arg.clone());
                }
                self.opaque |= names_a_file(text);
                self.front.push(arg);
            }
            _ if text.starts_with('-') => return Err(invalid("is not a supported option")),
            _ => {
                return Err(invalid(
                    "is not an option; put quotes around a value that has spaces",
                ));
            }
        }
        Ok(())
    }

    /// Follows the options that decide which device libraries are linked.
    fn note(&mut self, option: &str) {
        let on = !option.starts_with("-fno-") && !option.starts_with("-mno-");
        match option
            .replacen("-fno-", "-f", 1)
            .replacen("-mno-", "-m", 1)
            .as_str()
        {
            "-cl-denorms-are-zero"
            | "-fgpu-flush-denormals-to-zero"
            | "-fcuda-flush-denormals-to-zero" => {
                self.flush_denormals = on;
            }
            "-cl-fast-relaxed-math" | "-ffast-math" => {
                (self.unsafe_math, self.finite_only) = (on, on)
            }
            "-cl-unsafe-math-optimizations" | "-funsafe-math-optimizations" => {
                self.unsafe_math = on
            }
            "-cl-finite-math-only" | "-ffinite-math-only" => self.finite_only = on,
            "-cl-fp32-correctly-rounded-divide-sqrt"
            | "-fhip-fp32-correctly-rounded-divide-sqrt" => {
                self.correctly_rounded_sqrt = on;
            }
            "-mwavefrontsize64" => self.wave64 = on,
            other => self.debug |= other.starts_with("-g"),
        }
    }
}

fn names_a_file(option: &str) -> bool {
    option
        .split_once('=')
        .is_some_and(|(_, value)| Path::new(value).exists())
}

/// Clang and lld read an argument that starts with `@` as a file of further arguments, even where
/// it is an option's value.
pub(super) fn refuse_argument_file(value: &OsStr) -> Result<(), CompileError> {
    match value.as_encoded_bytes() {
        [b'@', ..] => Err(CompileError::options(format!(
            "the value `{}` would be read as a file of options",
            value.display()
        ))),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(line: &str) -> Result<Flags, CompileError> {
        Flags::new(
            Language::OpenCl,
            &CompileOptions::new(Target::gfx90a()).args(line.split(' ')),
        )
    }

    #[test]
    fn math_options_choose_libraries() {
        let relaxed = flags("-cl-fast-relaxed-math").unwrap();
        assert!(relaxed.unsafe_math && relaxed.finite_only && !relaxed.flush_denormals);
        let undone = flags("-ffast-math -fno-finite-math-only -cl-denorms-are-zero").unwrap();
        assert!(undone.unsafe_math && !undone.finite_only && undone.flush_denormals);
    }

    #[test]
    fn what_is_not_a_build_option_is_named() {
        for (line, culprit) in [
            ("-o x", "-o"),
            ("-E", "-E"),
            ("@more", "@more"),
            ("-I my dir", "dir"),
            ("-D", "-D"),
            ("-D@more", "@more"),
            ("-Xclang @more", "@more"),
            ("-mllvm @more", "@more"),
            ("-ferror-limit=@more", "@more"),
            ("-cl-std=CL9.9", "CL9.9"),
            ("-Wl,-o,x", "-Wl"),
            ("-mcode-object-version=3", "not 3"),
        ] {
            let message = flags(line).unwrap_err().to_string();
            assert!(message.contains(culprit), "{line}: {message}");
        }
    }
}
