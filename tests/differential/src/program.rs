//! Kernels with their inputs and the layout of their outputs.

use crate::types::{Scalar, Type};

/// The language of a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// OpenCL C.
    OpenCl,
    /// HIP C++.
    Hip,
}

/// A simulated GPU, and how code is compiled for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// Its processor.
    pub target: &'static str,
    /// The lanes of its waves.
    pub lanes: usize,
    /// Whether a work-group keeps to one of RDNA's compute units.
    pub is_cu_mode: bool,
}

impl Gpu {
    /// `target`, with the compiler's defaults.
    pub fn new(target: &'static str) -> Self {
        let lanes = if target.starts_with("gfx9") { 64 } else { 32 };
        let is_cu_mode = false;
        Self {
            target,
            lanes,
            is_cu_mode,
        }
    }

    pub(crate) fn is_rdna(self) -> bool {
        !self.target.starts_with("gfx9")
    }

    /// What the compiler needs beside the target.
    pub fn options(self) -> impl Iterator<Item = &'static str> {
        let wave64 = (self.is_rdna() && self.lanes == 64).then_some("-mwavefrontsize64");
        wave64
            .into_iter()
            .chain(self.is_cu_mode.then_some("-mcumode"))
    }
}

/// Kernels that are compiled together. Each takes two byte pointers, `in` and `out`.
#[derive(Clone)]
pub struct Program {
    pub(crate) language: Language,
    pub(crate) seed: u64,
    pub(crate) gpu: Gpu,
    pub(crate) options: Vec<&'static str>,
    pub(crate) kernels: Vec<Kernel>,
}

pub(crate) const CORRECTLY_ROUNDED: &str = "-cl-fp32-correctly-rounded-divide-sqrt";

const OPENCL_PRELUDE: &str = "\
#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#ifdef __AMDGCN__
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif
";

const HIP_PRELUDE: &str = "\
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#include <hip/hip_bfloat16.h>
typedef unsigned char uchar;
template <class T, int N> using vec = T __attribute__((ext_vector_type(N)));
template <class T, class U> __device__ T as(U x) { T y; __builtin_memcpy((void *)&y, &x, sizeof y); return y; }
";

impl Program {
    /// The program with the first `from` in its source replaced, to plant a difference.
    /// It is `None` if there is no such text.
    pub fn edited(&self, from: &str, to: &str) -> Option<Self> {
        let mut edited = self.clone();
        let kernel = edited
            .kernels
            .iter_mut()
            .find(|kernel| kernel.text.contains(from))?;
        kernel.text = kernel.text.replacen(from, to, 1);
        Some(edited)
    }

    /// The same program, for another GPU.
    #[must_use]
    pub fn on(&self, gpu: Gpu) -> Self {
        Self {
            gpu,
            ..self.clone()
        }
    }

    pub(crate) fn prelude(&self) -> &'static str {
        match self.language {
            Language::OpenCl => OPENCL_PRELUDE,
            Language::Hip => HIP_PRELUDE,
        }
    }

    pub(crate) fn text(&self) -> String {
        let kernels = self.kernels.iter().map(|kernel| kernel.text.as_str());
        std::iter::once(self.prelude()).chain(kernels).collect()
    }
}

/// What every byte of the output holds before a kernel runs, so that a stray store shows.
pub(crate) const UNWRITTEN: u8 = 0xa5;

/// Arrays start at multiples of the largest type's size.
const ALIGNMENT: usize = 128;

#[derive(Clone, Default)]
pub(crate) struct Kernel {
    pub name: String,
    /// The kernel, after the types and functions that it alone uses.
    pub text: String,
    pub groups: usize,
    pub group_size: usize,
    pub input: Vec<u8>,
    pub outputs: Vec<Output>,
}

impl Kernel {
    /// Adds an array to the input, and gives its offset.
    pub fn add_input(&mut self, scalar: Scalar, values: &[u64]) -> usize {
        let offset = self.input.len();
        for value in values {
            self.input.extend(&value.to_le_bytes()[..scalar.bytes()]);
        }
        self.input
            .resize(self.input.len().next_multiple_of(ALIGNMENT), 0);
        offset
    }

    /// Adds an array of `count` values to the output, and gives its offset.
    pub fn add_output(&mut self, label: String, ty: Type, count: usize) -> usize {
        let (offset, len) = (self.output_size(), count * ty.width);
        self.outputs.push(Output {
            label,
            ty,
            offset,
            len,
        });
        offset
    }

    pub fn output_size(&self) -> usize {
        let end = |last: &Output| last.offset + last.len * last.ty.scalar.bytes();
        self.outputs
            .last()
            .map_or(0, end)
            .next_multiple_of(ALIGNMENT)
    }
}

/// An array that a kernel writes.
#[derive(Clone)]
pub(crate) struct Output {
    pub label: String,
    pub ty: Type,
    pub offset: usize,
    /// In scalars.
    pub len: usize,
}

impl Output {
    pub fn element(&self, output: &[u8], index: usize) -> u64 {
        let size = self.ty.scalar.bytes();
        let mut bytes = [0; 8];
        bytes[..size].copy_from_slice(&output[self.offset + index * size..][..size]);
        u64::from_le_bytes(bytes)
    }
}
