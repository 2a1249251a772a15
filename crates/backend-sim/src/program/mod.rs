//! Programs of machine code, as core sees them.

mod executable;
mod image;

use std::sync::Arc;

use ironwave_amdgpu::{CodeObject, KernelKind};
use ironwave_core::backend::{self, Code, Stepper, Workers};
use ironwave_core::{Error, KernelInfo, Result, Source};
pub(crate) use ironwave_programs::compile;
use ironwave_programs::signature;
pub(crate) use ironwave_programs::signature::demangle;

pub use self::executable::Executable;
use self::image::Image;
use crate::closure::Closures;
use crate::context::{Backing, Context, Lease};
use ironwave_observe::Entry;

pub(crate) async fn build(
    context: &Context,
    source: &Source,
    workers: &Workers,
) -> Result<Box<dyn backend::Program>> {
    if let Code::Custom { description, body } = source.code() {
        if let Some(executable) = body.downcast_ref::<Executable>() {
            return Ok(Box::new(executable.load(context)?));
        }
        let closures = body.downcast_ref::<Closures>();
        let refuse = || Error::Unsupported(format!("the simulator cannot run {description}"));
        return Ok(Box::new(closures.ok_or_else(refuse)?.build()?));
    }
    let is_hip = matches!(source.code(), Code::Hip(_));
    let (object, log) = match source.code() {
        // Reading a small file takes less time than waking a thread.
        Code::Binary(bytes) if bytes.len() < 64 << 10 => context.shared.executable(source)?,
        _ => {
            let (shared, source) = (context.shared.clone(), source.clone());
            workers.run(move || shared.executable(&source)).await?
        }
    };
    let object = Arc::new(object);
    let (images, lease) = image::load(context, &object)?;
    let program = Program {
        object,
        log,
        is_hip,
        is_executable: false,
        images,
        lease: Arc::new(lease),
    };
    let constructors = program.constructors();
    if !constructors.is_empty() {
        if context.shared.is_inside_step() {
            let reason = "a kernel loads a program whose constructors must wait for that kernel";
            return Err(Error::Deadlock(reason.into()));
        }
        let (shared, lease) = (context.shared.clone(), program.lease.clone());
        let run = move || {
            let _mapped = lease;
            constructors
                .into_iter()
                .try_for_each(|entry| image::construct(&shared, entry))
        };
        workers.run(run).await?;
    }
    Ok(Box::new(program))
}

struct Program {
    object: Arc<CodeObject>,
    log: String,
    is_hip: bool,
    /// It is an [`Executable`], whose owner launches every kind of kernel.
    is_executable: bool,
    /// One for each device of the context.
    images: Vec<Image>,
    lease: Arc<Lease>,
}

impl Program {
    fn kernels(&self, kind: KernelKind) -> impl Iterator<Item = (usize, &str)> + Clone {
        let kernels = self.object.kernels().iter().enumerate();
        let kernels = kernels.filter(move |(_, kernel)| self.is_executable || kernel.kind == kind);
        kernels.map(|(index, kernel)| (index, &*kernel.name))
    }

    fn constructors(&self) -> Vec<Arc<Entry>> {
        let entries = |(index, name)| {
            self.images
                .iter()
                .map(move |image| image.entry(index, name))
        };
        self.kernels(KernelKind::Init).flat_map(entries).collect()
    }
}

impl backend::Program for Program {
    fn kernel_names(&self) -> Vec<String> {
        signature::shortest_names(self.kernels(KernelKind::Normal).map(|(_, name)| name))
    }

    fn kernel_symbols(&self) -> Vec<String> {
        let kernels = self.kernels(KernelKind::Normal);
        kernels.map(|(_, name)| name.to_owned()).collect()
    }

    fn variable_symbols(&self) -> Vec<String> {
        let variables = self.object.variables().iter();
        variables.map(|variable| variable.name.clone()).collect()
    }

    fn kernel(&self, name: &str) -> Result<Option<Box<dyn backend::Kernel>>> {
        let Some(index) = signature::find(self.kernels(KernelKind::Normal), name)? else {
            return Ok(None);
        };
        image::check(
            &self.object.kernels()[index],
            self.lease.shared.selection.gpu(),
        )?;
        let mut info = signature::describe(&self.object, index, name, self.is_hip);
        if self.is_executable {
            executable::relax(&mut info);
        }
        let entries = self.images.iter().map(|image| image.entry(index, name));
        Ok(Some(Box::new(Kernel {
            entries: entries.collect(),
            info,
            _lease: self.lease.clone(),
        })))
    }

    fn log(&self) -> String {
        self.log.clone()
    }

    fn binary(&self) -> Result<Vec<u8>> {
        Ok(self.object.elf().to_vec())
    }

    fn variable_bytes(&self) -> usize {
        let writable = self.object.variables().iter().filter(|it| it.writable);
        writable.map(|variable| variable.size as usize).sum()
    }

    fn variable(
        &self,
        name: &str,
        device: usize,
        _: u64,
    ) -> Result<(Box<dyn backend::Memory>, usize)> {
        let variables = self.object.variables();
        let names = variables.iter().map(|variable| &*variable.name);
        let found = signature::find(names.clone().enumerate(), name)?;
        let variable = &variables[found.ok_or_else(|| Error::NotFound {
            what: "variable",
            name: name.into(),
            known: signature::shortest_names(names),
        })?];
        let image = &self.images[device];
        // The hardware protects no constant, and programs give kernels such an address to fill.
        let shared = &self.lease.shared;
        if shared.config.is_lenient && !variable.writable && variable.size != 0 {
            let space = &mut shared.machine.lock().world.space;
            space.allow_writes(image.base + variable.offset);
        }
        let memory = Backing {
            role: None,
            _announced: None,
            site: image.site.clone().advanced(variable.offset as usize),
            address: image.base + variable.offset,
            host_visible: false,
            _lease: self.lease.clone(),
        };
        Ok((Box::new(memory), variable.size as usize))
    }
}

pub(crate) struct Kernel {
    /// One for each device of the context.
    pub entries: Vec<Arc<Entry>>,
    info: KernelInfo,
    _lease: Arc<Lease>,
}

impl backend::Kernel for Kernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }
}
