//! A code object loaded on a device.

use std::sync::Arc;

use ironwave_amdgpu::{Arg, ArgKind, CodeObject, Kernel, KernelKind};
use ironwave_amdgpu_isa::{Code, WaveSize};
use ironwave_core::{Error, Result};
use ironwave_observe::{Entry, Module};

use crate::choices::Choices;
use crate::context::{Context, Lease};
use crate::launch::{Dispatch, Launch};
use crate::simulator::Shared;
use crate::target::Gpu;
use ironwave_amdgpu_memory::{Label, Mapping, Pages, Site, Zone};

/// One device's copy of a program, so also of its variables.
#[derive(Clone)]
pub(super) struct Image {
    module: Arc<Module>,
    context: u64,
    gpu: Gpu,
    pub base: u64,
    pub site: Site,
}

impl Image {
    pub fn entry(&self, index: usize, name: &str) -> Arc<Entry> {
        let kernel = &self.module.object.kernels()[index];
        let wave_size = wave_size(kernel, &self.gpu).unwrap_or(self.gpu.isa.wave_sizes()[0]);
        Arc::new(Entry::new(
            &self.module,
            (index, name),
            self.context,
            (self.gpu.model, self.gpu.isa, wave_size),
        ))
    }
}

/// Loads `object` on every device of `context`.
pub(super) fn load(context: &Context, object: &Arc<CodeObject>) -> Result<(Vec<Image>, Lease)> {
    let gpu = context.shared.selection.gpu();
    // The others are checked when they are asked for, so that one of them does not cost the rest.
    let unnamed = |kernel: &&Kernel| kernel.kind != KernelKind::Normal;
    object
        .kernels()
        .iter()
        .filter(unnamed)
        .try_for_each(|kernel| check(kernel, gpu))?;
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
                    gpu.isa,
                    bytes,
                    base + text.start,
                    context.shared.config.vectors(),
                )
            }
        };
        images.push(Image {
            module: context.modules.add(object.clone(), code, base),
            context: context.id,
            gpu: gpu.clone(),
            base,
            site,
        });
    }
    Ok((images, lease))
}

/// The size of a kernel's waves, if the device has it.
fn wave_size(kernel: &Kernel, gpu: &Gpu) -> Option<WaveSize> {
    let mut sizes = gpu.isa.wave_sizes().iter().copied();
    sizes.find(|size| size.lanes() == kernel.wave_size)
}

/// Refuses a kernel that the device could not start.
pub(super) fn check(kernel: &Kernel, gpu: &Gpu) -> Result<()> {
    let (lanes, private) = (kernel.wave_size, kernel.private_segment_size);
    let wave_scratch: u32 = if gpu.isa.generation() < 12 {
        8 << 20
    } else {
        64 << 20
    };
    let is_image = |arg: &Arg| arg.kind == ArgKind::Image;
    let problem = if wave_size(kernel, gpu).is_none() {
        let usual = gpu.isa.wave_sizes()[0].lanes();
        format!("waves of {lanes} lanes, and the device's have {usual}")
    } else if let most = wave_scratch / lanes
        && private > most
    {
        format!("{private} bytes of private memory, and a work-item has {most}")
    } else if !gpu.model.has_images() && kernel.args.iter().any(is_image) {
        format!(
            "an image, and {} has no image instructions",
            gpu.model.processor
        )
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
    let mut token = shared.token.lock();
    let world = &mut shared.machine.lock().world;
    // When a build ends is up to the host, so it must move neither the clock nor the choices.
    let saved = (
        world.now,
        std::mem::replace(&mut world.choices, Choices::new(0)),
    );
    let result = loop {
        if !launch.is_ready(&mut token, &mut world.space) {
            launch.end(&mut token, world);
            break Err(launch.spin_error(&world.space, None));
        }
        match ironwave_isolation::as_device(|| launch.advance(&mut token, world, &shared.config)) {
            Ok(false) => {}
            ended => break ended.map(drop),
        }
    };
    (world.now, world.choices) = saved;
    result
}
