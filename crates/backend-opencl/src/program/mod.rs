//! Programs and their kernels.

mod container;
mod input;
mod kernel;
mod native;
mod objects;
mod ptx;
mod signature;

use std::sync::{Arc, Mutex};

use ironwave_amdgpu::{CodeObject, Target};
use ironwave_core::backend::{Code, Kernel, Program};
use ironwave_core::{Error, Features, KernelInfo, Result, Source};
use opencl_sys as cl;

use self::container::{Container, Executable};
use self::input::Input;
use self::kernel::Natives;
pub(crate) use self::kernel::{ClKernel, Held, Native};
use self::native::Built;
pub(crate) use self::objects::{identify, translate};
use self::signature::Signature;
use crate::context::Shared;
use crate::device::{ClDevice, Driver};
use crate::sys::{self, query};

pub(crate) struct ClProgram {
    built: Built,
    signatures: Vec<Signature>,
    /// Whether it was compiled for work-groups that do not divide the grid.
    partial_groups: bool,
    context: Arc<Shared>,
}

impl ClProgram {
    pub fn new(context: Arc<Shared>, source: &Source) -> Result<Self> {
        let platform = &context.devices[0].info.platform;
        match source.code() {
            Code::OpenCl(text) => Self::compile(context, source, text),
            Code::Binary(bytes) if CodeObject::recognises(bytes) => Self::load_amd(context, bytes),
            Code::Binary(bytes) => Self::load(context, bytes),
            Code::Hip(_) => Err(Error::Unsupported(format!(
                "`{platform}` is an OpenCL driver, which compiles OpenCL C and not HIP source; \
                 use the simulator"
            ))),
            other => Err(Error::Unsupported(format!(
                "an OpenCL driver runs OpenCL C and its own binaries, and this is {other:?}"
            ))),
        }
    }

    fn compile(context: Arc<Shared>, source: &Source, text: &[u8]) -> Result<Self> {
        if let Some(device) = lacking(&context, Features::OPENCL_SOURCE) {
            return Err(Error::NoCompiler(format!(
                "the OpenCL driver of `{}` has no compiler: install its full version",
                device.info.name
            )));
        }
        let input = Input::new(source, text)?;
        let built = Built::from_source(&context, &input, "")?;
        let mut signatures = Signature::read_all(&built)?;
        signature::measure(&context, &input, &mut signatures);
        Ok(Self {
            built,
            signatures,
            partial_groups: input.partial_groups,
            context,
        })
    }

    fn load(context: Arc<Shared>, bytes: &[u8]) -> Result<Self> {
        let container = Container::decode(bytes)?;
        let executables = context.devices.iter().map(|it| container.find(&it.info));
        let executables: Vec<&[u8]> = executables.collect::<Result<_>>()?;
        Ok(Self {
            built: Built::from_binaries(&context, &executables)?,
            signatures: container.signatures,
            partial_groups: container.partial_groups,
            context,
        })
    }

    fn load_amd(context: Arc<Shared>, bytes: &[u8]) -> Result<Self> {
        if let Some(device) = lacking(&context, Features::CODE_OBJECTS) {
            return Err(Error::Unsupported(format!(
                "this is an AMD code object, which runs on the simulator and on AMD's GPU driver, \
                 not on `{}`; build from OpenCL C source",
                device.info.name
            )));
        }
        // Reading it first finds the device's part of a bundle, and keeps a corrupt file out.
        let read = |device: &ClDevice| -> Result<CodeObject> {
            let target = device.info.name.parse::<Target>();
            let target = target.map_err(|error| Error::Binary(error.to_string()))?;
            CodeObject::parse(bytes, &target)
                .map_err(|error| ironwave_programs::compile::refusal(&error, None))
        };
        let objects: Vec<CodeObject> = context.devices.iter().map(read).collect::<Result<_>>()?;
        let files: Vec<&[u8]> = objects.iter().map(CodeObject::elf).collect();
        let built = Built::from_binaries(&context, &files)?;
        Ok(Self {
            signatures: Signature::read_all(&built)?,
            built,
            partial_groups: false,
            context,
        })
    }

    fn describe(&self, kernel: &sys::Kernel, signature: &Signature) -> Result<KernelInfo> {
        let mut info = KernelInfo::default();
        info.name.clone_from(&signature.name);
        info.params = signature.params();
        info.attributes.clone_from(&signature.attributes);
        info.max_group_size = usize::MAX;
        info.partial_groups = self.partial_groups;
        info.grid_offsets = true;
        for device in &self.context.devices {
            let (kernel, id) = (kernel.raw(), device.id.0);
            // SAFETY: the kernel is alive, and was built for this device.
            let fact = |what: u32| unsafe { query!(clGetKernelWorkGroupInfo(kernel, id, what)) };
            let bytes = |what: u32| fact(what).value::<u64>().map(|bytes| bytes as usize);
            let max_group_size = match device.driver {
                // It answers 256 for kernels that it runs in larger groups, and refuses a group
                // that is really too large at the launch.
                Driver::Nvidia => device.info.max_group_size,
                _ => fact(cl::CL_KERNEL_WORK_GROUP_SIZE).value()?,
            };
            let required: [usize; 3] = fact(cl::CL_KERNEL_COMPILE_WORK_GROUP_SIZE).value()?;
            let local = bytes(cl::CL_KERNEL_LOCAL_MEM_SIZE)?;
            let private = bytes(cl::CL_KERNEL_PRIVATE_MEM_SIZE)?;
            info.max_group_size = info.max_group_size.min(max_group_size);
            info.required_group = (!required.contains(&0)).then_some(required);
            info.partial_groups &= device.partial_groups;
            info.local_memory = info.local_memory.max(local);
            info.private_memory = info.private_memory.max(private);
        }
        Ok(info)
    }
}

fn lacking(context: &Shared, feature: Features) -> Option<&ClDevice> {
    let mut devices = context.devices.iter();
    devices.find(|device| !device.info.features.contains(feature))
}

impl Program for ClProgram {
    fn kernel_names(&self) -> Vec<String> {
        self.signatures.iter().map(|it| it.name.clone()).collect()
    }

    fn kernel(&self, name: &str) -> Result<Option<Box<dyn Kernel>>> {
        let Some(signature) = self.signatures.iter().find(|it| it.name == name) else {
            return Ok(None);
        };
        let kernel = self.built.kernel(name)?;
        Ok(Some(Box::new(ClKernel {
            info: self.describe(&kernel, signature)?,
            natives: Mutex::new(Natives::new(kernel)),
            _context: self.context.clone(),
        })))
    }

    fn log(&self) -> String {
        self.built.log.clone()
    }

    fn variable_bytes(&self) -> usize {
        self.built.variable_bytes(self.context.devices[0].id)
    }

    fn binary(&self) -> Result<Vec<u8>> {
        let executables = self.built.binaries()?.into_iter();
        let executables = executables.filter_map(|(id, bytes)| {
            let device = self.context.devices.iter().find(|it| it.id == id)?;
            Some(Executable::new(&device.info, bytes))
        });
        let container = Container {
            executables: executables.collect(),
            signatures: self.signatures.clone(),
            partial_groups: self.partial_groups,
        };
        container.encode()
    }
}
