//! A kernel that is loaded on a device.

use std::sync::Arc;

use ironwave_amdgpu::{CodeObject, Kernel, Model};
use ironwave_amdgpu_isa::{Budget, Code, InstructionError, Memory, Run, Target, Wave, WaveSize};
use ironwave_programs::signature::demangle;

use crate::{HiddenArguments, Module};

/// A kernel of a loaded module.
#[derive(Clone)]
pub struct Entry {
    /// The name by which the program asked for it.
    pub name: String,
    /// Its module's file.
    pub object: Arc<CodeObject>,
    /// The context that has loaded it.
    pub context: u64,
    /// Its module's instructions.
    pub code: Code,
    /// Its module's address.
    pub base: u64,
    /// Its module.
    pub module: Arc<Module>,
    /// The arguments that the runtime adds.
    pub hidden: HiddenArguments,
    /// The GPU that it is loaded on.
    pub model: &'static Model,
    /// The instruction set of that.
    pub target: Target,
    /// The lanes of each wave.
    pub wave_size: WaveSize,
    index: usize,
}

impl Entry {
    /// The kernel of `module` with this index and this name.
    pub fn new(
        module: &Arc<Module>,
        (index, name): (usize, &str),
        context: u64,
        (model, target, wave_size): (&'static Model, Target, WaveSize),
    ) -> Self {
        Self {
            name: name.into(),
            object: module.object.clone(),
            context,
            code: module.code.clone(),
            base: module.base,
            module: module.clone(),
            hidden: HiddenArguments::new(&module.object.kernels()[index]),
            model,
            target,
            wave_size,
            index,
        }
    }

    /// An instruction's function and offset.
    pub fn location(&self, pc: u64) -> Option<String> {
        let module = self.module.at(pc);
        let offset = pc.checked_sub(module.base)?;
        let object = &module.object;
        Some(match object.function_at(offset) {
            Some(function) => {
                let name = demangle(&function.name).unwrap_or_else(|| function.name.clone());
                format!("{name}+{:#x}", offset - function.offset)
            }
            None if offset < object.image_size() => {
                format!("offset {offset:#x} of the code object")
            }
            None => return None,
        })
    }

    /// The number in its work-group of the work-item in a lane of a wave.
    #[inline]
    pub fn item_index(&self, wave: usize, lane: u32) -> usize {
        wave * self.wave_size.lanes() as usize + lane as usize
    }

    /// Its metadata and its descriptor.
    #[inline]
    pub fn kernel(&self) -> &Kernel {
        &self.object.kernels()[self.index]
    }

    /// Where its waves start.
    #[inline]
    pub fn first_pc(&self) -> u64 {
        // A kernel with preloaded arguments starts with 256 bytes for firmware that cannot do that.
        let kernel = self.kernel();
        let preloads = kernel.descriptor.kernarg_preload_length != 0;
        self.base + kernel.entry_offset + if preloads { 256 } else { 0 }
    }

    /// Runs a wave of this kernel in the module that it stands in. A jump to another module ends its
    /// turn with an error that [`Entry::has_jumped`] knows.
    #[inline(always)]
    pub fn run(&self, wave: &mut Wave, memory: &mut dyn Memory, budget: Budget) -> Run {
        match self.module.range().contains(&wave.pc()) {
            true => wave.run(&self.module.code, memory, budget),
            false => wave.run(&self.module.at(wave.pc()).code, memory, budget),
        }
    }

    /// Whether `error` only says that a wave which began its turn at `start` has reached another module.
    pub fn has_jumped(&self, start: u64, error: &InstructionError) -> bool {
        matches!(*error, InstructionError::OutsideCode { pc } if self.module.at(start).other_at(pc).is_some())
    }

    /// The instruction whose distance from `base` has these low bits. It may be in an earlier module.
    pub fn pc_of_site(&self, site: u32) -> u64 {
        self.base.wrapping_add_signed((site as i32).into())
    }

    /// The kernel of a block in the same image, by the address that `enqueue_kernel` has for it.
    pub fn block(&self, handle: u64) -> Option<Self> {
        let offset = handle.checked_sub(self.base)?;
        let mut variables = self.object.variables().iter();
        let symbol = &variables.find(|variable| variable.offset == offset)?.name;
        let mut kernels = self.object.kernels().iter().enumerate();
        let (index, kernel) = kernels.find(|(_, it)| it.enqueue_symbol.as_ref() == Some(symbol))?;
        let name = kernel.name.clone();
        Some(Self {
            name,
            hidden: HiddenArguments::new(kernel),
            index,
            ..self.clone()
        })
    }

    /// Whether the compiler could not bound its stack.
    pub fn has_dynamic_stack(&self) -> bool {
        self.kernel().uses_dynamic_stack || self.kernel().descriptor.uses_dynamic_stack
    }
}
