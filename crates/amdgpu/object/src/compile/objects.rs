//! Separate compilation of OpenCL C: objects, libraries, and linking them.
//!
//! An object is LLVM bitcode that has not been optimised, because optimising numbers the `printf`
//! formats of a module. It is [sealed](crate::sealed) behind `IWAMDOBJ`, with this body:
//!
//! | Bytes | Content |
//! |---|---|
//! | 1 | 1 for a library, else 0 |
//! | 1 | a bit for each of [`MATH_OPTIONS`] |
//! | rest | the target's name, a NUL, and the bitcode |

use std::fs;

use super::build::{self, Run};
use super::flags::Flags;
use super::toolchain::FULL_SUPPORT;
use super::workspace::Workspace;
use super::{CompileError, CompileOptions, Compiled, Compiler, Language, Source, discover};
use crate::Target;
use crate::sealed::{DAMAGED, seal, unseal};

const MAGIC: &[u8] = b"IWAMDOBJ";
const VERSION: u32 = 1;

/// The options that choose among the device libraries, which only the link brings in.
const MATH_OPTIONS: [&str; 4] = [
    "-cl-denorms-are-zero",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-fp32-correctly-rounded-divide-sqrt",
];
/// The bit of the one option that asks for more precision, and not for less.
const EXACT: u8 = 1 << 3;

/// Compiled OpenCL C that may refer to other objects, or a library of such.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    target: Target,
    is_library: bool,
    math: u8,
    bitcode: Vec<u8>,
}

impl Object {
    /// Whether `bytes` begin like the output of [`Object::to_bytes`].
    pub fn recognises(bytes: &[u8]) -> bool {
        bytes.starts_with(MAGIC)
    }

    /// Reads the output of [`Object::to_bytes`] for `target`, or says what is wrong with it.
    pub fn parse(bytes: &[u8], target: &Target) -> Result<Self, String> {
        let rest = bytes.strip_prefix(MAGIC);
        let rest = rest.ok_or("it is not a compiled object or a library")?;
        let body = unseal(rest, VERSION)?;
        let (&[is_library, math], rest) = body.split_first_chunk().ok_or(DAMAGED)?;
        let end = memchr::memchr(0, rest).ok_or(DAMAGED)?;
        let built_for = String::from_utf8_lossy(&rest[..end]);
        if built_for != target.to_string() {
            return Err(format!("it was compiled for {built_for}, not for {target}"));
        }
        Ok(Self {
            target: target.clone(),
            is_library: is_library != 0,
            math,
            bitcode: rest[end + 1..].to_vec(),
        })
    }

    /// The stored form.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (head, target) = ([self.is_library.into(), self.math], self.target.to_string());
        let body = [&head, target.as_bytes(), b"\0", &self.bitcode].concat();
        seal(MAGIC, VERSION, &body)
    }

    /// Whether it came from [`Compiler::make_library`].
    pub fn is_library(&self) -> bool {
        self.is_library
    }
}

/// What all of `objects` allow, and the precision that any of them needs.
fn common_math(objects: &[Object]) -> u8 {
    let all = objects.iter().fold(!0, |all, object| all & object.math);
    let any = objects.iter().fold(0, |any, object| any | object.math);
    all | (any & EXACT)
}

impl Compiler {
    /// Compiles OpenCL C to an object. The text is the compiler's warnings.
    pub fn compile_object(
        &self,
        source: &Source,
        options: &CompileOptions,
    ) -> Result<(Object, String), CompileError> {
        if source.language != Language::OpenCl {
            return Err(CompileError::options("only OpenCL C compiles to objects"));
        }
        let mut options = options.clone();
        (options.relocatable, options.largest_groups) = (true, false);
        let flags = Flags::new(Language::OpenCl, &options)?;
        let math = [
            flags.flush_denormals,
            flags.unsafe_math,
            flags.finite_only,
            flags.correctly_rounded_sqrt,
        ];
        let compiled = self.compile(source, &options)?;
        let object = Object {
            target: flags.target,
            is_library: false,
            math: math.iter().rfold(0, |bits, &on| bits << 1 | u8::from(on)),
            bitcode: compiled.code_object,
        };
        Ok((object, compiled.log))
    }

    /// Joins objects into a library. The text is the linker's warnings.
    pub fn make_library(
        &self,
        objects: &[Object],
        options: &CompileOptions,
    ) -> Result<(Object, String), CompileError> {
        let mut options = options.clone();
        options.relocatable = true;
        let joined = self.join(objects, &options)?;
        let library = Object {
            target: options.target,
            is_library: true,
            math: common_math(objects),
            bitcode: joined.code_object,
        };
        Ok((library, joined.log))
    }

    /// Links objects and libraries into a code object.
    pub fn link_objects(
        &self,
        objects: &[Object],
        options: &CompileOptions,
    ) -> Result<Compiled, CompileError> {
        let math = common_math(objects);
        let inherited = MATH_OPTIONS.iter().enumerate();
        let inherited = inherited.filter(|(bit, _)| math >> bit & 1 != 0);
        self.join(objects, &options.clone().args(inherited.map(|it| it.1)))
    }

    fn join(&self, objects: &[Object], options: &CompileOptions) -> Result<Compiled, CompileError> {
        let flags = Flags::new(Language::OpenCl, options)?;
        let clang = self.find(Language::OpenCl, &flags.target)?;
        let mut candidates = self.candidates(Language::OpenCl, &flags)?.into_iter();
        let chosen = candidates.find(|(toolchain, _)| toolchain.clang == clang);
        let (toolchain, plan) = chosen.ok_or_else(discover::no_compiler)?;
        if toolchain.major < FULL_SUPPORT {
            return Err(CompileError::missing(
                format!("{} is too old to link OpenCL C", clang.display()),
                discover::INSTALL,
            ));
        }
        let workspace = Workspace::new(&self.env, &Source::text(Language::OpenCl, ""), "")?;
        let mut command = self.env.command(&clang);
        command.args(["-c", "-emit-llvm", "-nogpulib", "-Qunused-arguments", "-O3"]);
        command.args(["-fno-color-diagnostics", "--target=amdgcn-amd-amdhsa"]);
        command.arg(format!("-mcpu={}", flags.target));
        for (index, object) in objects.iter().enumerate() {
            let file = workspace.includes.join(format!("object{index}.bc"));
            fs::write(&file, &object.bitcode).map_err(CompileError::io("write", &file))?;
            if index > 0 {
                command.args(["-Xclang", "-mlink-bitcode-file", "-Xclang"]);
            }
            command.arg(file);
        }
        if flags.relocatable {
            command.args(["-Xclang", "-disable-llvm-passes"]);
        } else if flags.largest_groups {
            command.arg("-S");
        }
        let mut run = Run::new(&self.env, &workspace, "program".into());
        run.step(command.arg("-o").arg(workspace.root().join("code.bc")))?;
        let code_object = build::finish(&self.env, &toolchain, &plan, &flags, &mut run)?;
        Ok(Compiled {
            code_object,
            log: run.log,
            cached: false,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BODY: &[u8] = b"\x01\x09gfx90a\0BC";

    fn file() -> Vec<u8> {
        let sum = twox_hash::XxHash3_128::oneshot(BODY).to_le_bytes();
        [b"IWAMDOBJ\x01\0\0\0", &sum[..], BODY].concat()
    }

    #[test]
    fn version_1_stays_readable() {
        let object = Object::parse(&file(), &Target::gfx90a()).unwrap();
        assert!(object.is_library());
        assert_eq!((object.math, &object.bitcode[..]), (9, &b"BC"[..]));
        assert_eq!(object.to_bytes(), file());
    }

    #[test]
    fn damage_and_other_targets_are_refused() {
        for at in 0..file().len() {
            assert!(Object::parse(&file()[..at], &Target::gfx90a()).is_err());
            let mut changed = file();
            changed[at] ^= 0x10;
            assert!(Object::parse(&changed, &Target::gfx90a()).is_err());
        }
        let error = Object::parse(&file(), &"gfx908".parse().unwrap()).unwrap_err();
        assert_eq!(error, "it was compiled for gfx90a, not for gfx908");
    }
}
