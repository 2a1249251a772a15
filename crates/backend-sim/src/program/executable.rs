//! A code object that is loaded as HSA's loader does it: once, and with no constructor run. Packets
//! launch its kernels, so only the limits of the hardware apply to them.

use std::sync::{Arc, OnceLock};

use ironwave_amdgpu::CodeObject;
use ironwave_core::backend::Code;
use ironwave_core::{KernelInfo, Param, ParamKind, Result, Source};

use super::{Program, image};
use crate::context::Context;
use crate::device::MAX_GROUP_SIZE;

/// A code object to load for HSA.
#[derive(Debug)]
pub struct Executable {
    object: Arc<CodeObject>,
    base: OnceLock<u64>,
}

impl Executable {
    /// One that is not yet loaded. `object` must be for the simulator's target.
    pub fn new(object: Arc<CodeObject>) -> Arc<Self> {
        let base = OnceLock::new();
        Arc::new(Self { object, base })
    }

    /// What to build, once.
    pub fn source(self: &Arc<Self>) -> Source {
        Source::from(Code::Custom {
            description: "an HSA executable, which only the simulator loads",
            body: self.clone(),
        })
    }

    /// The address of its image, once it is built.
    pub fn base(&self) -> Option<u64> {
        self.base.get().copied()
    }

    pub(super) fn load(&self, context: &Context) -> Result<Program> {
        let mut one = context.clone();
        one.devices.truncate(1);
        let (images, lease) = image::load(&one, &self.object)?;
        self.base.get_or_init(|| images[0].base);
        context.shared.recorder.note_load(Vec::new());
        Ok(Program {
            object: self.object.clone(),
            log: String::new(),
            is_hip: false,
            is_executable: true,
            images: vec![images[0].clone(); context.devices.len()],
            lease: Arc::new(lease),
        })
    }
}

/// Takes from `info` what only a language's runtime enforces. All but pointers become plain bytes.
pub(super) fn relax(info: &mut KernelInfo) {
    (info.max_group_size, info.required_group) = (MAX_GROUP_SIZE, None);
    (info.partial_groups, info.grid_offsets) = (true, true);
    for Param {
        kind, type_name, ..
    } in &mut info.params
    {
        if !matches!(kind, ParamKind::Memory { .. } | ParamKind::Value { .. }) {
            (*kind, *type_name) = (ParamKind::Value { size: None }, None);
        }
    }
}
