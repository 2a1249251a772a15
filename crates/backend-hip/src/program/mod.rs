//! Programs: an image for each kind of device, loaded as a module on every device.

mod amd;
mod early;
mod explicit;
mod nvidia;
mod ptx;
mod rtc;

use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::Arc;

use ironwave_amdgpu::printf::Formats;
use ironwave_amdgpu::{CodeObject, Target};
use ironwave_core::backend::{Code, Kernel, LaunchOp, Memory, Program};
use ironwave_core::{Binary, Error, KernelInfo, Result, Source, Stage};
use ironwave_programs::{compile, signature};

use self::early::Early;
use self::nvidia::Cubin;
use crate::context::Shared;
use crate::device::{Gpu, Isa};
use crate::handles::Module;
use crate::memory::HipMemory;
use crate::sys::table::*;
use crate::sys::{Call, Origin, Raw, call, cuda};

/// The code for one instruction set.
enum Image {
    Amd { object: CodeObject, is_hip: bool },
    Nvidia(Cubin),
}

pub(crate) struct HipProgram {
    /// For each device of the context.
    loaded: Vec<Loaded>,
    log: String,
}

/// An image on one device.
struct Loaded {
    image: Arc<Image>,
    module: Module,
    /// The symbols of the kernels that may start [`early`].
    early: Vec<String>,
    /// What the module was loaded from. ROCm goes on reading it, so it is dropped later.
    _bytes: Vec<u8>,
}

pub(crate) struct HipKernel {
    pub info: KernelInfo,
    /// For each device of the context.
    pub entries: Vec<Entry>,
}

pub(crate) struct Entry {
    pub function: Raw,
    pub layout: Layout,
    /// It waits for the kernel before it by itself: see [`early`].
    pub may_start_early: bool,
}

/// The arguments as the runtime takes them.
#[derive(Default)]
pub(crate) struct Layout {
    /// Their bytes, up to the end of the last.
    pub len: usize,
    /// Where each begins.
    pub offsets: Vec<usize>,
    /// Where an OpenCL kernel takes its grid's offsets, and its number of dimensions.
    grid_offsets: [Option<usize>; 3],
    dimensions: Option<usize>,
    /// Where one that prints takes its buffer, and the formats of that.
    pub printf: Option<(usize, Formats)>,
}

impl Layout {
    fn push(&mut self, offset: usize, size: usize) {
        self.offsets.push(offset);
        self.len = self.len.max(offset + size);
    }

    /// Writes what OpenCL's runtime would, and HIP's does not know.
    #[inline]
    pub fn write_hidden(&self, op: &LaunchOp, printf: u64, segment: &mut [u8]) -> Option<()> {
        if let Some((at, _)) = self.printf {
            *segment.get_mut(at..)?.first_chunk_mut()? = printf.to_le_bytes();
        }
        for (slot, offset) in self.grid_offsets.iter().zip(op.offset) {
            if let Some(at) = *slot {
                *segment.get_mut(at..)?.first_chunk_mut()? = (offset as u64).to_le_bytes();
            }
        }
        if let Some(at) = self.dimensions {
            *segment.get_mut(at..)?.first_chunk_mut()? = (op.dimensions as u16).to_le_bytes();
        }
        Some(())
    }
}

impl Image {
    /// The image for `gpu`, and the compiler's warnings.
    fn build(gpu: &Gpu, source: &Source) -> Result<(Self, String)> {
        if let Code::Custom { description, .. } = source.code() {
            let reason = format!("a HIP runtime cannot run {description}");
            return Err(Error::Unsupported(reason));
        }
        match &gpu.isa {
            Isa::Amd(target) => {
                let (object, log) = amd::build(&gpu.api, source, target)?;
                let is_hip = matches!(source.code(), Code::Hip(_));
                Ok((Self::Amd { object, is_hip }, log))
            }
            Isa::Nvidia(capability) => {
                let (cubin, log) = Cubin::build(&gpu.api, source, *capability)?;
                Ok((Self::Nvidia(cubin), log))
            }
        }
    }

    fn stored(&self) -> Result<Vec<u8>> {
        match self {
            Self::Amd { object, .. } => Ok(object.elf().to_vec()),
            Self::Nvidia(cubin) => cubin.encode(),
        }
    }

    fn kernels(&self) -> Vec<&str> {
        match self {
            Self::Amd { object, .. } => amd::kernels(object),
            Self::Nvidia(cubin) => cubin.kernels.iter().map(|it| &*it.symbol).collect(),
        }
    }

    fn variables(&self) -> Vec<&str> {
        match self {
            Self::Amd { object, .. } => object.variables().iter().map(|it| &*it.name).collect(),
            Self::Nvidia(cubin) => cubin.variables.iter().map(String::as_str).collect(),
        }
    }

    fn load(self: Arc<Self>, gpu: &Arc<Gpu>) -> Result<Loaded> {
        let load = |bytes: Vec<u8>, early: &[String]| {
            // SAFETY: the image has been parsed, or was sealed as the compiler gave it.
            let module = unsafe {
                Module::make(gpu, |api, out| {
                    call!(api, hipModuleLoadData(out, bytes.as_ptr().cast()))
                })
            };
            Ok(Loaded {
                image: self.clone(),
                module: module.map_err(|it| Error::Binary(Error::from(it).to_string()))?,
                early: early.to_vec(),
                _bytes: bytes,
            })
        };
        match &*self {
            Self::Amd { object, is_hip } => load(explicit::rewrite(object, *is_hip)?, &[]),
            Self::Nvidia(cubin) => {
                let has_call = gpu.api.cuda.is_some_and(|it| it.cuLaunchKernelEx.is_some());
                let is_usable = has_call && gpu.api.version >= early::FIRST_VERSION;
                // A driver cannot compile the PTX of a newer NVRTC.
                let early = cubin.early.as_ref().filter(|_| is_usable);
                let text = |early: &Early| [early.ptx.as_bytes(), b"\0"].concat();
                let loaded = early.and_then(|early| load(text(early), &early.kernels).ok());
                loaded.map_or_else(|| load(cubin.code.clone(), &[]), Ok)
            }
        }
    }
}

/// The symbol among `symbols` that `name` stands for.
fn symbol<'a>(symbols: &[&'a str], name: &str) -> Result<Option<&'a str>> {
    let found = signature::find(symbols.iter().copied().enumerate(), name)?;
    Ok(found.map(|index| symbols[index]))
}

fn c_string(symbol: &str) -> Result<CString> {
    CString::new(symbol).map_err(|_| Error::Binary("a symbol has a zero byte".into()))
}

impl HipProgram {
    pub fn new(context: &Shared, source: &Source) -> Result<Self> {
        let (mut loaded, mut log) = (Vec::<Loaded>::new(), String::new());
        for device in &context.devices {
            let alike = loaded.iter().find(|it| it.module.gpu.isa == device.gpu.isa);
            let image = match alike {
                Some(alike) => alike.image.clone(),
                None => {
                    let (image, warnings) = Image::build(&device.gpu, source)?;
                    log += &warnings;
                    Arc::new(image)
                }
            };
            loaded.push(image.load(&device.gpu)?);
        }
        Ok(Self { loaded, log })
    }

    fn image(&self) -> &Image {
        &self.loaded[0].image
    }
}

/// The kernel `symbol` of one device's module, under `name`.
fn entry(loaded: &Loaded, symbol: &str, name: &str) -> Result<(Entry, KernelInfo)> {
    let (image, module) = (&*loaded.image, &loaded.module);
    let (gpu, text, mut function) = (&module.gpu, c_string(symbol)?, null_mut());
    let (_scope, api, out) = (gpu.enter()?, &gpu.api, &raw mut function);
    // SAFETY: the module is alive, and this only writes the handle.
    unsafe { call!(api, hipModuleGetFunction(out, module.raw(), text.as_ptr())) }?;
    let attribute = |which: i32| -> Call<usize> {
        let mut value = 0;
        // SAFETY: it only writes the value.
        unsafe { call!(api, hipFuncGetAttribute(&raw mut value, which, function)) }?;
        Ok(value.unsigned_abs() as usize)
    };
    let described = match image {
        Image::Amd { object, is_hip } => amd::describe(object, symbol, name, *is_hip),
        Image::Nvidia(cubin) => cubin.describe(symbol, name),
    };
    let absent = || Error::Binary(format!("the code for {} lacks `{name}`", gpu.info.name));
    let (mut info, layout) = described.ok_or_else(absent)?;
    info.partial_groups &= gpu.info.details.partial_groups;
    if let Some(driver) = api.cuda {
        info.max_group_size = attribute(HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        info.local_memory = attribute(HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        info.private_memory = attribute(HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?;
        info.registers = attribute(HIP_FUNC_ATTRIBUTE_NUM_REGS)?;
        // On AMD a launch may have all local memory unasked.
        let room = gpu.info.local_memory.saturating_sub(info.local_memory) as i32;
        // SAFETY: the function is alive.
        let code = unsafe { (driver.cuFuncSetAttribute)(function, cuda::MAX_DYNAMIC_SHARED, room) };
        api.check("cuFuncSetAttribute", code)?;
    }
    let entry = Entry {
        function: Raw(function),
        layout,
        may_start_early: loaded.early.iter().any(|it| it == symbol),
    };
    Ok((entry, info))
}

impl Program for HipProgram {
    fn kernel_names(&self) -> Vec<String> {
        signature::shortest_names(self.image().kernels().into_iter())
    }

    fn kernel(&self, name: &str) -> Result<Option<Box<dyn Kernel>>> {
        let Some(symbol) = symbol(&self.image().kernels(), name)? else {
            return Ok(None);
        };
        let (mut entries, mut common) = (Vec::new(), None::<KernelInfo>);
        for loaded in &self.loaded {
            let (entry, info) = entry(loaded, symbol, name)?;
            let common = common.get_or_insert_with(|| info.clone());
            if (&info.params, info.local_memory) != (&common.params, common.local_memory) {
                return Err(Error::Unsupported(format!(
                    "`{name}` has other parameters or local memory on {}: use a context for each \
                     kind of GPU",
                    loaded.module.gpu.info.name
                )));
            }
            common.max_group_size = common.max_group_size.min(info.max_group_size);
            entries.push(entry);
        }
        Ok(common.map(|info| Box::new(HipKernel { info, entries }) as _))
    }

    fn log(&self) -> String {
        self.log.clone()
    }

    fn binary(&self) -> Result<Vec<u8>> {
        if (self.loaded.iter()).any(|it| !Arc::ptr_eq(&it.image, &self.loaded[0].image)) {
            let reason = "one binary for several kinds of GPU: use `Runtime::translate` for each";
            return Err(Error::Unsupported(reason.into()));
        }
        self.image().stored()
    }

    fn variable_bytes(&self) -> usize {
        let Image::Amd { object, .. } = self.image() else {
            return 0;
        };
        let writable = object.variables().iter().filter(|it| it.writable);
        writable.map(|variable| variable.size as usize).sum()
    }

    fn variable(&self, name: &str, device: usize, _: u64) -> Result<(Box<dyn Memory>, usize)> {
        let Loaded { image, module, .. } = &self.loaded[device];
        let (known, gpu) = (image.variables(), &module.gpu);
        let text = c_string(symbol(&known, name)?.ok_or_else(|| Error::NotFound {
            what: "variable",
            name: name.into(),
            known: signature::shortest_names(known.iter().copied()),
        })?)?;
        let (_scope, mut address, mut size) = (gpu.enter()?, null_mut(), 0);
        let out = (&raw mut address, &raw mut size);
        // SAFETY: the module is alive, and this only writes the address and the size.
        unsafe {
            call!(
                gpu.api,
                hipModuleGetGlobal(out.0, out.1, module.raw(), text.as_ptr())
            )
        }?;
        Ok((
            Box::new(HipMemory::foreign(gpu, device, address, false)),
            size,
        ))
    }
}

impl HipKernel {
    #[inline]
    pub fn of(kernel: &ironwave_core::Kernel) -> Result<&Self> {
        let foreign = || Error::invalid("kernel", "it belongs to another backend");
        kernel.native().ok_or_else(foreign)
    }
}

impl Kernel for HipKernel {
    fn info(&self) -> &KernelInfo {
        &self.info
    }
}

pub(crate) fn translate(gpu: &Gpu, source: &Source, stage: Stage) -> Result<Binary> {
    match (&gpu.isa, stage) {
        (_, Stage::Executable) => {
            let (image, log) = Image::build(gpu, source)?;
            Ok(Binary::new(image.stored()?, log))
        }
        (Isa::Amd(target), _) => compile::translate(source, target, stage, false),
        (Isa::Nvidia(_), _) => Err(Error::Unsupported("objects to link, on NVIDIA".into())),
    }
}

pub(crate) fn identify(gpu: &Gpu, bytes: &[u8]) -> Result<Stage> {
    match &gpu.isa {
        Isa::Amd(target) => compile::identify(bytes, target),
        Isa::Nvidia(capability) => Cubin::decode(bytes, *capability).and(Ok(Stage::Executable)),
    }
}

/// See [`HipBackend::compile`](crate::HipBackend::compile).
pub(crate) fn compile_offline(origin: &Origin, source: &Source, target: &str) -> Result<Binary> {
    let target = target.parse::<Target>();
    let target = target.map_err(|error| Error::invalid("target", error.to_string()))?;
    let Code::Hip(text) = source.code() else {
        return Err(Error::Unsupported("hiprtc compiles only HIP source".into()));
    };
    let api = origin.candidates().next().unwrap_or(Err(String::new()));
    let api = api.map_err(Error::NoCompiler)?;
    let absent = || Error::NoCompiler(format!("{} has no hiprtc", api.file.display()));
    let table = api.rtc().filter(|_| api.cuda.is_none());
    let (object, log) = amd::compile_hip(table.ok_or_else(absent)?, source, text, &target)?;
    Ok(Binary::new(object.elf().to_vec(), log))
}
