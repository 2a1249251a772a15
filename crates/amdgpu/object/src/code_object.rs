//! A checked code object: its loadable image, kernels, variables and symbols.

use std::fmt;
use std::ops::Range;

use crate::load::{self, Image};
use crate::printf::Formats;
use crate::{Kernel, LoadError, Target};

/// A linked code object of version 3 to 6.
///
/// Every offset is from the start of the loaded image and has been checked not to pass its end. An
/// offset is also the address that `llvm-objdump` and the debug information give.
#[derive(Clone)]
pub struct CodeObject {
    pub(crate) elf: Vec<u8>,
    pub(crate) version: u32,
    pub(crate) target: Target,
    pub(crate) bundled: Vec<Target>,
    pub(crate) image: Image,
    pub(crate) kernels: Vec<Kernel>,
    pub(crate) variables: Vec<Variable>,
    pub(crate) functions: Vec<Function>,
    pub(crate) printf: Formats,
}

/// A part of the image with one set of permissions. All of them can be read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Segment {
    /// Its offsets in the image.
    pub range: Range<u64>,
    /// Kernels may write to it.
    pub writable: bool,
    /// It holds instructions.
    pub executable: bool,
}

/// A program-scope variable (`global`, `constant`, `__device__` or `__constant__`).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Variable {
    /// Its symbol; mangled for C++.
    pub name: String,
    /// Its offset in the image.
    pub offset: u64,
    /// Its size in bytes.
    pub size: u64,
    /// It lies in a writable segment.
    pub writable: bool,
}

/// The code of a kernel or of a device function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Function {
    /// Its symbol; mangled for C++.
    pub name: String,
    /// Its first instruction's offset in the image.
    pub offset: u64,
    /// Its size in bytes.
    pub size: u64,
}

impl CodeObject {
    /// Reads the code for `device` from an ELF file, an offload bundle or a compressed bundle.
    ///
    /// Bytes after the end of the file are ignored. [`crate::limits`] states what is too large.
    pub fn parse(bytes: &[u8], device: &Target) -> Result<Self, LoadError> {
        load::load(bytes, device)
    }

    /// Whether `bytes` begin like a file that [`parse`](Self::parse) reads: an ELF file for an AMD
    /// GPU or a bundle.
    pub fn recognises(bytes: &[u8]) -> bool {
        load::recognises(bytes)
    }

    /// The targets that a file for [`parse`](Self::parse) has code for.
    pub fn targets(bytes: &[u8]) -> Result<Vec<Target>, LoadError> {
        load::targets(bytes)
    }

    /// The targets that a HIP executable has code for. Any other file has none.
    pub fn targets_of_program(file: std::fs::File) -> Vec<Target> {
        load::targets_of_program(file).unwrap_or_default()
    }

    /// The targets of the bundle that it was in, if any.
    pub fn bundled_targets(&self) -> &[Target] {
        &self.bundled
    }

    /// The bare ELF file, without any bundle around it.
    pub fn elf(&self) -> &[u8] {
        &self.elf
    }

    /// The code object version: 3 to 6.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// What it was compiled for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// Bytes of address space that the image takes, zero-initialised variables included.
    pub fn image_size(&self) -> u64 {
        self.image.size
    }

    /// What the base address must be a multiple of; a power of two.
    pub fn image_alignment(&self) -> u64 {
        self.image.alignment
    }

    /// The initialised part of the image, relocated for loading at the address `base`.
    ///
    /// It may be shorter than [`image_size`](Self::image_size): **the rest must be zeroed**. That
    /// part can be gigabytes, so it is left to a caller that may have sparse memory.
    pub fn relocate(&self, base: u64) -> Vec<u8> {
        self.image.relocate(&self.elf, base)
    }

    /// The segments in ascending order. They do not overlap, and there may be gaps between them.
    pub fn segments(&self) -> &[Segment] {
        &self.image.segments
    }

    /// The kernels in the order of the metadata, those that run at load and unload included.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The kernel with this name.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    /// The program-scope variables in ascending order.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The program-scope variable with this name.
    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().find(|variable| variable.name == name)
    }

    /// The functions, kernels included, in ascending order.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// The function that holds the instruction at `offset` in the image.
    pub fn function_at(&self, offset: u64) -> Option<&Function> {
        let after = self
            .functions
            .partition_point(|function| function.offset <= offset);
        self.functions[..after]
            .last()
            .filter(|function| offset - function.offset < function.size)
    }

    /// The formats of its OpenCL `printf` calls.
    pub fn printf_formats(&self) -> &Formats {
        &self.printf
    }
}

impl fmt::Debug for CodeObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernels: Vec<&str> = self.kernels.iter().map(|kernel| &*kernel.name).collect();
        f.debug_struct("CodeObject")
            .field("version", &self.version)
            .field("target", &self.target)
            .field("kernels", &kernels)
            .finish_non_exhaustive()
    }
}
