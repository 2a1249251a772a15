//! The GPU that a machine simulates: the one asked for, or else one that its first program runs on.

use std::sync::OnceLock;

use ironwave_amdgpu::{CodeObject, Model, Target};
use ironwave_amdgpu_isa as isa;
use ironwave_core::backend::Code;
use ironwave_core::{Error, Result, Source};
use ironwave_report::journal::Entry;

use crate::Config;
use crate::program::compile;
use crate::simulator::Shared;

/// A model, with the features that its code must suit.
#[derive(Clone)]
pub(crate) struct Gpu {
    pub model: &'static Model,
    pub isa: isa::Target,
    pub target: Target,
}

impl Gpu {
    fn new(target: Target) -> Option<Self> {
        let model = Model::of(&target)?;
        let isa = isa::Target::of(model.processor)?;
        Some(Self { model, isa, target })
    }

    /// Its target as HIP names it. A feature that is not chosen has the hardware's usual setting.
    pub fn target_id(&self) -> String {
        let (processor, sign) = (self.model.processor, |on| if on { '+' } else { '-' });
        let sramecc = sign(self.target.sramecc().unwrap_or(true));
        let xnack = sign(self.target.xnack().unwrap_or(false));
        match self.model.is_rdna() {
            true => processor.into(),
            false => format!("{processor}:sramecc{sramecc}:xnack{xnack}"),
        }
    }
}

/// The machine's GPU. Unless one was asked for, it can change until a program is built.
pub(crate) struct Selection {
    first: Gpu,
    settled: OnceLock<Option<Gpu>>,
}

impl Selection {
    pub fn new(config: &Config) -> Self {
        let asked = config.target.clone().and_then(|it| Gpu::new(it.ok()?));
        Self {
            settled: asked.as_ref().map_or_else(OnceLock::new, |_| None.into()),
            first: asked.unwrap_or_else(|| Gpu {
                model: Model::DEFAULT,
                isa: isa::Target::Gfx90a,
                target: Model::DEFAULT.target(),
            }),
        }
    }

    /// The one that has taken the place of the default.
    #[inline]
    pub fn adopted(&self) -> Option<&Gpu> {
        self.settled.get()?.as_ref()
    }

    /// Keeps the GPU that it has.
    pub fn settle(&self) {
        self.settled.get_or_init(|| None);
    }

    pub fn gpu(&self) -> &Gpu {
        self.adopted().unwrap_or(&self.first)
    }
}

impl Shared {
    /// The GPU that `source` is for. The first source that some model runs settles it.
    pub fn gpu_for(&self, source: &Source) -> &Gpu {
        match source.code() {
            Code::Binary(bytes) => return self.gpu_for_binary(bytes),
            _ => self.selection.settle(),
        }
        self.selection.gpu()
    }

    pub fn gpu_for_binary(&self, bytes: &[u8]) -> &Gpu {
        let Selection { first, settled } = &*self.selection;
        if settled.get().is_none()
            && let Some(model) = Model::for_program(CodeObject::targets(bytes))
            && let other = Gpu::new(model.target()).filter(|_| model != first.model)
            && settled.set(other).is_ok()
            && model != first.model
        {
            let (old, new) = (first.model.processor, model.processor);
            let warning = format!(
                "the program loads code for {new}, so the device changes from {old} to that; \
                 set the target to {new} if it asks about the device before"
            );
            self.machine.lock().world.output.warn_once(warning);
        }
        self.selection.gpu()
    }

    /// The code object of `source` for the machine's GPU, and the compiler's warnings.
    pub fn executable(&self, source: &Source) -> Result<(CodeObject, String)> {
        let (gpu, lines) = (self.gpu_for(source), self.config.checks);
        let built = match source.code() {
            Code::Binary(bytes) => compile::executable(source, &gpu.target, lines)
                .inspect_err(|error| self.note_refusal(bytes, error)),
            // With no feature set, the binary also runs on a device that has others.
            _ => compile::executable(source, &gpu.model.target(), lines),
        }?;
        self.recorder.note_load(names(built.0.bundled_targets()));
        Ok(match self.config.checks {
            true => (compile::for_checks(built.0, &gpu.target), built.1),
            false => built,
        })
    }

    /// Tells a check which targets a binary has code for, if the device is none of them.
    pub fn note_refusal(&self, bytes: &[u8], error: &Error) {
        if matches!(error, Error::WrongTarget(_)) && self.recorder.is_watched() {
            let targets = CodeObject::targets(bytes).unwrap_or_default();
            self.recorder.record(Entry::WrongTarget(names(&targets)));
        }
    }
}

fn names(targets: &[Target]) -> Vec<String> {
    targets.iter().map(Target::to_string).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_processor_has_one_model_and_one_instruction_set() {
        let processors = isa::Target::ALL.iter().flat_map(|it| it.processors());
        let mut processors = Vec::from_iter(processors.copied());
        let mut models = Vec::from_iter(Model::ALL.iter().map(|it| it.processor));
        processors.sort_unstable();
        models.sort_unstable();
        assert_eq!(models, processors);
        let is_distinct =
            |it: isa::Target| Model::DISTINCT.iter().any(|m| m.processor == it.name());
        assert!(isa::Target::ALL.into_iter().all(is_distinct));
    }
}
