//! A code object loaded on a device.

use std::sync::Arc;

use ironwave_amdgpu::{CodeObject, Kernel, KernelKind};
use ironwave_amdgpu_isa::{Code, InstructionError, Memory, Run, Stop, Wave, WaveSize};
use ironwave_core::{Error, Result};

use super::modules::Module;
use crate::choices::Choices;
use crate::context::{Context, Lease};
use crate::device::{DEFAULT_WAVE_SIZE, TARGET};
use crate::launch::{Dispatch, HiddenArguments, Launch};
use crate::memory::{Label, Mapping, Pages, Site, Zone};
use crate::simulator::Shared;

/// The most private memory that a gfx9 work-item can have.
const MAX_PRIVATE_SIZE: u32 = 128 << 10;

/// One device's copy of a program, so also of its variables.
pub(super) struct Image {
    module: Arc<Module>,
    context: u64,
    pub base: u64,
    pub site: Site,
}

/// A kernel in an image.
#[derive(Clone)]
pub(crate) struct Entry {
    /// The name by which the program asked for it.
    pub name: String,
    pub object: Arc<CodeObject>,
    pub context: u64,
    pub code: Code,
    pub base: u64,
    pub module: Arc<Module>,
    pub hidden: HiddenArguments,
    pub wave_size: WaveSize,
    index: usize,
}

impl Image {
    pub fn entry(&self, index: usize, name: &str) -> Arc<Entry> {
        let kernel = &self.module.object.kernels()[index];
        Arc::new(Entry {
            name: name.into(),
            object: self.module.object.clone(),
            context: self.context,
            code: self.module.code.clone(),
            module: self.module.clone(),
            base: self.base,
            hidden: HiddenArguments::new(kernel),
            wave_size: wave_size(kernel).unwrap_or(DEFAULT_WAVE_SIZE),
            index,
        })
    }
}

impl Entry {
    /// The number in its work-group of the work-item in a lane of a wave.
    #[inline]
    pub fn item_index(&self, wave: usize, lane: u32) -> usize {
        wave * self.wave_size.lanes() as usize + lane as usize
    }

    #[inline]
    pub fn kernel(&self) -> &Kernel {
        &self.object.kernels()[self.index]
    }

    /// Runs a wave of this kernel in the module that it stands in. A jump to another module ends its
    /// turn.
    #[inline]
    pub fn run(&self, wave: &mut Wave, memory: &mut dyn Memory, budget: u64) -> Run {
        let other = self.module.other_at(wave.pc());
        let module = other.as_ref().unwrap_or(&self.module);
        let mut run = wave.run(&module.code, memory, budget);
        if let Stop::Error(InstructionError::OutsideCode { pc }) = run.stop
            && module.other_at(pc).is_some()
        {
            run.stop = Stop::Budget;
        }
        run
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

    pub fn has_dynamic_stack(&self) -> bool {
        self.kernel().uses_dynamic_stack || self.kernel().descriptor.uses_dynamic_stack
    }
}

/// Loads `object` on every device of `context`.
pub(super) fn load(context: &Context, object: &Arc<CodeObject>) -> Result<(Vec<Image>, Lease)> {
    // The others are checked when they are asked for, so that one of them does not cost the rest.
    let unnamed = |kernel: &&Kernel| kernel.kind != KernelKind::Normal;
    object
        .kernels()
        .iter()
        .filter(unnamed)
        .try_for_each(check)?;
    let mut lease = Lease {
        shared: context.shared.clone(),
        keys: Vec::new(),
        charge: None,
    };
    let size = object.image_size().max(1);
    let requested = usize::try_from(size).unwrap_or(usize::MAX);
    let full = || Error::OutOfMemory { requested };
    let text = object
        .segments()
        .iter()
        .filter(|segment| segment.executable);
    let text = text.map(|segment| segment.range.clone());
    let text = text.reduce(|all, next| all.start..next.end).unwrap_or(0..0);

    let mut images: Vec<Image> = Vec::new();
    for _ in &context.devices {
        let space = || context.shared.machine.lock();
        let base = space()
            .world
            .space
            .reserve(Zone::Programs, size, object.image_alignment());
        let base = base.ok_or_else(full)?;
        let bytes = object.relocate(base);
        let mut pages = Pages::private(requested).ok_or_else(full)?;
        pages.initialise(&bytes);
        let site = Site::new(Arc::new(pages));
        for segment in object
            .segments()
            .iter()
            .filter(|segment| !segment.range.is_empty())
        {
            lease.keys.push(space().world.space.map(Mapping {
                range: base + segment.range.start..base + segment.range.end,
                site: site.clone().advanced(segment.range.start as usize),
                writable: segment.writable,
                context: context.id,
                label: match (segment.executable, segment.writable) {
                    (true, _) => Label::Code,
                    (_, true) => Label::Variables,
                    _ => Label::Constants,
                },
            }));
        }
        // Machine code is position-independent, so the devices share what has been decoded.
        let code = match images.first() {
            Some(first) => first.module.code.at(base + text.start),
            None => {
                let clip = |offset: u64| bytes.len().min(offset as usize);
                let bytes = &bytes[clip(text.start)..clip(text.end)];
                let new = match object.target().sramecc() {
                    Some(false) => Code::without_sram_ecc,
                    _ => Code::new,
                };
                new(
                    TARGET,
                    bytes,
                    base + text.start,
                    context.shared.config.vectors,
                )
            }
        };
        images.push(Image {
            module: context.modules.add(object.clone(), code, base),
            context: context.id,
            base,
            site,
        });
    }
    Ok((images, lease))
}

/// The size of a kernel's waves, if the device has it.
fn wave_size(kernel: &Kernel) -> Option<WaveSize> {
    let mut sizes = TARGET.wave_sizes().iter().copied();
    sizes.find(|size| size.lanes() == kernel.wave_size)
}

/// Refuses a kernel that the device could not start.
pub(super) fn check(kernel: &Kernel) -> Result<()> {
    let (lanes, private) = (kernel.wave_size, kernel.private_segment_size);
    let problem = if wave_size(kernel).is_none() {
        format!(
            "waves of {lanes} lanes, and the device's have {}",
            DEFAULT_WAVE_SIZE.lanes()
        )
    } else if private > MAX_PRIVATE_SIZE {
        format!("{private} bytes of private memory, and a work-item has {MAX_PRIVATE_SIZE}")
    } else {
        return Ok(());
    };
    Err(Error::Binary(format!(
        "kernel `{}` needs {problem}",
        kernel.name
    )))
}

/// Runs a constructor kernel to its end, outside every queue.
pub(super) fn construct(shared: &Shared, entry: Arc<Entry>) -> Result<()> {
    let mut launch = Launch::new(Dispatch::single(entry, &shared.config)?);
    let mut bus = shared.bus.lock();
    let world = &mut shared.machine.lock().world;
    // When a build ends is up to the host, so it must move neither the clock nor the choices.
    let saved = (
        world.now,
        std::mem::replace(&mut world.choices, Choices::new(0)),
    );
    let result = loop {
        if !launch.is_ready(&mut bus, &mut world.space) {
            launch.end(&mut bus, world);
            break Err(launch.spin_error(&world.space, None));
        }
        match ironwave_isolation::as_device(|| launch.advance(&mut bus, world, &shared.config)) {
            Ok(false) => {}
            ended => break ended.map(drop),
        }
    };
    (world.now, world.choices) = saved;
    result
}
