//! A program object, and what it holds for each of its devices.

mod build;
mod options;

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use ironwave_core::{self as core, Stage};

pub use self::build::LinkError;
use crate::consts::*;
use crate::error::{bail, ensure};
use crate::object::{holds, lock, object, position};
use crate::{Context, Device, Error, Header, Info, Result};

/// An OpenCL program object: source or binaries, and the result of their last build for each
/// device. [`Kernel`](crate::Kernel) has an example.
pub struct Program {
    header: Header,
    devices: Vec<Arc<Device>>,
    origin: Origin,
    /// One for each device.
    builds: Mutex<Vec<Build>>,
    kernels: AtomicUsize,
    context: Arc<Context>,
}

enum Origin {
    Source(Vec<u8>),
    /// One for each device.
    Binaries(Vec<(Stage, Arc<[u8]>)>),
    Link,
}

/// The result of the last build, compilation or link for one device.
#[derive(Clone)]
struct Build {
    status: i32,
    options: String,
    log: String,
    stage: Option<Stage>,
    /// A loaded program makes its binary only when that is asked for.
    binary: Option<Arc<[u8]>>,
    loaded: Option<Arc<core::Program>>,
}

impl Build {
    fn new(status: i32) -> Self {
        Self {
            status,
            options: String::new(),
            log: String::new(),
            stage: None,
            binary: None,
            loaded: None,
        }
    }
}

/// A kernel's hold on its program, which cannot be built again meanwhile.
pub(crate) struct Attachment(Arc<Program>);

impl Attachment {
    pub(crate) fn new(program: &Arc<Program>) -> Self {
        program.kernels.fetch_add(1, SeqCst);
        Self(program.clone())
    }

    pub(crate) fn get(&self) -> &Arc<Program> {
        &self.0
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.0.kernels.fetch_sub(1, SeqCst);
    }
}

object!(Program);

impl Program {
    /// `clCreateProgramWithSource`.
    pub fn with_source(context: &Arc<Context>, text: impl Into<Vec<u8>>) -> Arc<Self> {
        Self::new(
            context,
            context.devices().to_vec(),
            Origin::Source(text.into()),
        )
    }

    /// `clCreateProgramWithBinary`, given each device with its binary.
    ///
    /// # Errors
    /// `CL_INVALID_VALUE` for an empty list or binary, `CL_INVALID_DEVICE` for a device outside the
    /// context, and `CL_INVALID_BINARY` if one is corrupt or for another device.
    pub fn with_binaries(
        context: &Arc<Context>,
        binaries: &[(Arc<Device>, &[u8])],
    ) -> Result<Arc<Self>> {
        ensure!(
            !binaries.is_empty(),
            CL_INVALID_VALUE,
            "the device list is empty"
        );
        let (mut devices, mut files) = (Vec::new(), Vec::new());
        for (device, bytes) in binaries {
            let stage = Self::check_binary(context, device, bytes)?;
            if !holds(&devices, device) {
                devices.push(device.clone());
                files.push((stage, Arc::from(*bytes)));
            }
        }
        Ok(Self::new(context, devices, Origin::Binaries(files)))
    }

    /// The status that `clCreateProgramWithBinary` gives one binary, and what kind it is.
    #[doc(hidden)]
    pub fn check_binary(context: &Context, device: &Arc<Device>, bytes: &[u8]) -> Result<Stage> {
        ensure!(
            context.contains(device),
            CL_INVALID_DEVICE,
            "{} is not in the context",
            device.facts().name
        );
        ensure!(!bytes.is_empty(), CL_INVALID_VALUE, "the binary is empty");
        Ok(context.runtime().identify(device.core(), bytes)?)
    }

    fn new(context: &Arc<Context>, devices: Vec<Arc<Device>>, origin: Origin) -> Arc<Self> {
        let mut builds = vec![Build::new(CL_BUILD_NONE); devices.len()];
        if let Origin::Binaries(files) = &origin {
            for (build, (stage, bytes)) in builds.iter_mut().zip(files) {
                (build.stage, build.binary) = (Some(*stage), Some(bytes.clone()));
            }
        }
        Arc::new(Self {
            header: Header::default(),
            devices,
            origin,
            builds: Mutex::new(builds),
            kernels: AtomicUsize::new(0),
            context: context.clone(),
        })
    }

    /// Its context.
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// Its devices.
    pub fn devices(&self) -> &[Arc<Device>] {
        &self.devices
    }

    /// `CL_PROGRAM_BINARIES`: one for each device, which is empty if there is none.
    ///
    /// # Errors
    /// `CL_OUT_OF_RESOURCES`, `CL_INVALID_OPERATION` or `CL_INVALID_BINARY` if the backend gives
    /// none.
    pub fn binaries(&self) -> Result<Vec<Arc<[u8]>>> {
        let mut builds = lock(&self.builds);
        for build in builds.iter_mut() {
            if let (None, Some(loaded)) = (&build.binary, &build.loaded) {
                build.binary = Some(loaded.binary()?.into());
            }
        }
        Ok(builds
            .iter()
            .map(|it| it.binary.clone().unwrap_or_default())
            .collect())
    }

    /// The names of its kernels.
    ///
    /// # Errors
    /// `CL_INVALID_PROGRAM_EXECUTABLE` if it is built for no device that is present. Unbuilt
    /// executable binaries are built first, with the errors of [`Program::build`].
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        self.load_unbuilt_binaries()?;
        let loaded = lock(&self.builds).iter().find_map(|it| it.loaded.clone());
        match loaded {
            Some(loaded) => Ok(loaded.kernel_names()),
            None => bail!(
                CL_INVALID_PROGRAM_EXECUTABLE,
                "the program is built for no device that is present"
            ),
        }
    }

    /// `clGetProgramBuildInfo`.
    ///
    /// # Errors
    /// `CL_INVALID_DEVICE` if it is not the program's, and `CL_INVALID_VALUE` for an unknown query.
    pub fn build_info(&self, device: &Arc<Device>, name: u32) -> Result<Info> {
        let build = self.build_of(device)?;
        Ok(match name {
            CL_PROGRAM_BUILD_STATUS => build.status.into(),
            CL_PROGRAM_BUILD_OPTIONS => build.options.into(),
            CL_PROGRAM_BUILD_LOG => build.log.into(),
            CL_PROGRAM_BINARY_TYPE => Info::Uint(match build.stage {
                None => CL_PROGRAM_BINARY_TYPE_NONE,
                Some(Stage::Object) => CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT,
                Some(Stage::Library) => CL_PROGRAM_BINARY_TYPE_LIBRARY,
                Some(_) => CL_PROGRAM_BINARY_TYPE_EXECUTABLE,
            }),
            CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
                build.loaded.map_or(0, |it| it.variable_bytes()).into()
            }
            _ => return Err(Error::unknown_query(name)),
        })
    }

    fn index_of(&self, device: &Arc<Device>) -> Result<usize> {
        position(&self.devices, device).ok_or_else(|| {
            let reason = format!("{} is not one of the program's", device.facts().name);
            Error::new(CL_INVALID_DEVICE, reason)
        })
    }

    fn build_of(&self, device: &Arc<Device>) -> Result<Build> {
        Ok(lock(&self.builds)[self.index_of(device)?].clone())
    }

    /// The kernel `name` for each device that the program is loaded on.
    pub(crate) fn kernels(&self, name: &str) -> Result<Vec<Option<core::Kernel>>> {
        let loaded: Vec<_> = lock(&self.builds)
            .iter()
            .map(|it| it.loaded.clone())
            .collect();
        let mut kernels: Vec<Option<core::Kernel>> = Vec::new();
        for program in &loaded {
            let address = program.as_ref().map(Arc::as_ptr);
            let twin = loaded
                .iter()
                .position(|it| it.as_ref().map(Arc::as_ptr) == address);
            kernels.push(match twin.and_then(|index| kernels.get(index)) {
                Some(kernel) => kernel.clone(),
                None => program.as_ref().map(|it| it.kernel(name)).transpose()?,
            });
        }
        Ok(kernels)
    }

    fn query(&self, name: u32) -> Result<Info> {
        Ok(match name {
            CL_PROGRAM_CONTEXT => self.context().into(),
            CL_PROGRAM_NUM_DEVICES => (self.devices.len() as u32).into(),
            CL_PROGRAM_DEVICES => Info::list(&self.devices),
            CL_PROGRAM_SOURCE => match &self.origin {
                Origin::Source(text) => Info::Text(text.clone()),
                _ => "".into(),
            },
            CL_PROGRAM_IL => Info::Sizes(Vec::new()),
            CL_PROGRAM_BINARY_SIZES => {
                Info::Sizes(self.binaries()?.iter().map(|it| it.len()).collect())
            }
            CL_PROGRAM_NUM_KERNELS => self.kernel_names()?.len().into(),
            CL_PROGRAM_KERNEL_NAMES => self.kernel_names()?.join(";").into(),
            CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => {
                self.kernel_names().map(|_| false)?.into()
            }
            _ => return Err(Error::unknown_query(name)),
        })
    }
}
