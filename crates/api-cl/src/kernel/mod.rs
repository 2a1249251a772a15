//! A kernel object, and the arguments that it holds between launches.

mod info;
mod objects;
mod sharing;

use std::sync::{Arc, Mutex, Weak};

use ironwave_core::command::Raw;
use ironwave_core::{self as core, Buffer, KernelInfo, Param, ParamKind};
use smallvec::SmallVec;

use self::sharing::Sharing;
use crate::consts::*;
use crate::error::{bail, ensure};
use crate::object::{lock, object, position};
use crate::program::Attachment;
use crate::{Device, Error, Header, Mem, Program, Result, Sampler};

/// An OpenCL kernel object: one entry point of a program, and the arguments of its next launch.
///
/// # Examples
/// Building source needs a compiler.
///
/// ```no_run
/// use ironwave::cl::consts::*;
/// use ironwave::cl::{Context, Kernel, KernelArg, Mem, NdRange, Platform, Program, Queue};
///
/// let devices = Platform::new(ironwave::open()?).devices(CL_DEVICE_TYPE_DEFAULT)?;
/// let context = Context::new(&devices, Default::default())?;
/// let queue = Queue::new(&context, &devices[0], 0)?;
///
/// let text = "kernel void twice(global int *p) { p[get_global_id(0)] *= 2; }";
/// let program = Program::with_source(&context, text);
/// program.build(&[], "")?;
/// let kernel = Kernel::new(&program, "twice")?;
///
/// let numbers = Mem::with_data(&context, CL_MEM_READ_WRITE, &[1, 2, 3])?;
/// kernel.set_arg(0, KernelArg::Mem(Some(&numbers)))?;
/// // SAFETY: the kernel stays within its buffer.
/// unsafe { queue.enqueue_nd_range(&kernel, NdRange::new(&[3]), &[]) }?;
/// assert_eq!(queue.read::<i32>(&numbers, 0, 3, &[])?, [2, 4, 6]);
/// # Ok::<(), ironwave::cl::Error>(())
/// ```
pub struct Kernel {
    header: Header,
    /// For each device of the program, if it is built for that.
    natives: Vec<Option<core::Kernel>>,
    /// One of them. They agree in their parameters.
    first: core::Kernel,
    args: Mutex<Vec<Option<Stored>>>,
    sharing: Option<Box<Sharing>>,
    program: Attachment,
}

/// What a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ArgKind {
    /// [`KernelArg::Mem`] or [`KernelArg::Svm`].
    Memory,
    /// [`KernelArg::Queue`].
    Queue,
    /// [`KernelArg::Local`].
    Local,
    /// [`KernelArg::Value`].
    Value,
    /// [`KernelArg::Mem`] with an image.
    Image,
    /// [`KernelArg::Sampler`].
    Sampler,
}

/// An argument of a kernel.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum KernelArg<'a> {
    /// A buffer, an image or a null pointer. The kernel does not keep it alive.
    Mem(Option<&'a Arc<Mem>>),
    /// A pointer into shared virtual memory.
    Svm(*const u8),
    /// A device-side queue. The kernel does not keep it alive.
    Queue(&'a Arc<crate::DeviceQueue>),
    /// This many bytes of local memory.
    Local(usize),
    /// The bytes of a value.
    Value(&'a [u8]),
    /// A sampler.
    Sampler(&'a Sampler),
}

#[derive(Clone)]
enum Stored {
    Mem(Weak<Mem>),
    Address(usize),
    Queue(Weak<crate::DeviceQueue>),
    Local(usize),
    Value(SmallVec<[u8; 16]>),
    Sampler(core::Sampler),
}

/// An argument for the time of one enqueue.
pub(crate) enum Bound {
    Mem(Arc<Mem>),
    Svm(Buffer<u8>),
    Queue(Arc<crate::DeviceQueue>),
    Address(usize),
    Local(usize),
    Value(SmallVec<[u8; 16]>),
    Sampler(core::Sampler),
}

pub(crate) type Bounds = SmallVec<[Bound; 8]>;

impl Bound {
    pub(crate) fn raw(&self) -> Raw<'_> {
        match self {
            Self::Mem(mem) => mem.as_argument(),
            Self::Sampler(sampler) => Raw::Sampler(sampler),
            Self::Svm(buffer) => Raw::Memory(buffer),
            Self::Address(address) => Raw::Address(*address as u64),
            Self::Queue(queue) => Raw::Queue(queue.core()),
            Self::Local(size) => Raw::Local(*size),
            Self::Value(bytes) => Raw::Value(bytes),
        }
    }
}

object!(Kernel);

impl Kernel {
    /// `clCreateKernel`.
    ///
    /// # Errors
    /// `CL_INVALID_KERNEL_NAME` if there is none, `CL_INVALID_KERNEL_DEFINITION` if its parameters
    /// differ between devices, and those of [`Program::kernel_names`].
    pub fn new(program: &Arc<Program>, name: &str) -> Result<Arc<Self>> {
        program.load_unbuilt_binaries()?;
        let program = Attachment::new(program);
        let natives = program.get().kernels(name)?;
        let mut built = natives.iter().flatten();
        let Some(first) = built.next().cloned() else {
            bail!(
                CL_INVALID_PROGRAM_EXECUTABLE,
                "the program is built for no device that is present"
            );
        };
        let kinds = |it: &core::Kernel| -> Vec<_> {
            it.info()
                .params
                .iter()
                .map(|it| std::mem::discriminant(&it.kind))
                .collect()
        };
        let agree = built.all(|other| kinds(other) == kinds(&first));
        ensure!(
            agree,
            CL_INVALID_KERNEL_DEFINITION,
            "the parameters of `{name}` differ between devices"
        );
        Ok(Arc::new(Self {
            header: Header::default(),
            args: Mutex::new(vec![None; first.info().params.len()]),
            natives,
            first,
            sharing: Sharing::new(program.get().context().runtime()),
            program,
        }))
    }

    /// `clCloneKernel`: another object with the same arguments.
    pub fn duplicate(&self) -> Arc<Self> {
        Arc::new(Self {
            header: Header::default(),
            natives: self.natives.clone(),
            first: self.first.clone(),
            args: Mutex::new(lock(&self.args).clone()),
            sharing: Sharing::new(self.program().context().runtime()),
            program: Attachment::new(self.program()),
        })
    }

    /// Its program.
    pub fn program(&self) -> &Arc<Program> {
        self.program.get()
    }

    /// What the parameter at `index` takes. One that takes an object which cannot be made here
    /// gives the error for a bad object of that kind.
    #[doc(hidden)]
    pub fn arg_kind(&self, index: u32) -> Result<ArgKind> {
        let param = self.param(index)?;
        Ok(match (param.kind, param.type_name.as_deref()) {
            (ParamKind::Memory { .. }, _) => ArgKind::Memory,
            (ParamKind::Queue, _) => ArgKind::Queue,
            (ParamKind::Local { .. }, _) => ArgKind::Local,
            (ParamKind::Value { .. }, _) => ArgKind::Value,
            (ParamKind::Image { .. }, _) => ArgKind::Image,
            (ParamKind::Sampler, _) => ArgKind::Sampler,
            _ => bail!(CL_INVALID_MEM_OBJECT, "pipes are not supported"),
        })
    }

    /// `clSetKernelArg` and `clSetKernelArgSVMPointer`.
    ///
    /// # Errors
    /// - `CL_INVALID_ARG_INDEX`, and `CL_INVALID_ARG_SIZE` for a wrong size or a `Local` of 0.
    /// - `CL_INVALID_ARG_VALUE` for the wrong kind of argument, or an image that does not suit.
    /// - `CL_INVALID_MEM_OBJECT`, `CL_INVALID_SAMPLER` or `CL_INVALID_DEVICE_QUEUE` for an object
    ///   of another context. The first also for an image in a buffer's place, or the reverse.
    /// - `CL_INVALID_OPERATION` for a pointer, if no device has shared virtual memory.
    pub fn set_arg(&self, index: u32, arg: KernelArg<'_>) -> Result<()> {
        let param = self.param(index)?;
        let stored = match (self.arg_kind(index)?, arg) {
            (ArgKind::Memory, KernelArg::Mem(None)) => Stored::Address(0),
            (ArgKind::Memory, KernelArg::Mem(Some(mem))) => {
                let is_ours = Arc::ptr_eq(mem.context(), self.program().context());
                ensure!(
                    is_ours,
                    CL_INVALID_MEM_OBJECT,
                    "the buffer belongs to another context"
                );
                mem.check_buffer()?;
                Stored::Mem(Arc::downgrade(mem))
            }
            (ArgKind::Memory, KernelArg::Svm(pointer)) => {
                self.check_svm()?;
                Stored::Address(pointer.addr())
            }
            (ArgKind::Queue, KernelArg::Queue(queue)) => {
                ensure!(
                    Arc::ptr_eq(queue.context(), self.program().context()),
                    CL_INVALID_DEVICE_QUEUE,
                    "the queue belongs to another context"
                );
                Stored::Queue(Arc::downgrade(queue))
            }
            (ArgKind::Image, KernelArg::Mem(Some(mem))) => self.store_image(param, mem)?,
            (ArgKind::Sampler, KernelArg::Sampler(sampler)) => self.store_sampler(sampler)?,
            (ArgKind::Local, KernelArg::Local(size)) => {
                ensure!(
                    size > 0,
                    CL_INVALID_ARG_SIZE,
                    "`{param}` cannot have 0 bytes"
                );
                Stored::Local(size)
            }
            (ArgKind::Value, KernelArg::Value(bytes)) => {
                let given = bytes.len();
                let fits = match param.kind {
                    ParamKind::Value { size: Some(size) } => size == given,
                    // A driver does not tell the size of a struct.
                    _ => (self.program().devices().iter())
                        .any(|it| (1..=it.facts().details.max_argument_bytes).contains(&given)),
                };
                ensure!(
                    fits,
                    CL_INVALID_ARG_SIZE,
                    "`{param}` does not have {given} bytes"
                );
                Stored::Value(SmallVec::from_slice(bytes))
            }
            (kind, _) => bail!(
                CL_INVALID_ARG_VALUE,
                "`{param}` takes an argument of the kind {kind:?}"
            ),
        };
        (self.sharing.iter()).for_each(|it| it.on_set(index as usize));
        // Dropping a sampler calls agents, so the lock goes first.
        let _former = lock(&self.args)[index as usize].replace(stored);
        Ok(())
    }

    /// `clSetKernelExecInfo` with `CL_KERNEL_EXEC_INFO_SVM_PTRS`. A kernel reaches all shared
    /// virtual memory of its context anyway, so this only checks the pointers.
    ///
    /// # Errors
    /// `CL_INVALID_OPERATION` with no shared virtual memory, `CL_INVALID_VALUE` for a pointer
    /// outside it.
    pub fn set_svm_pointers(&self, pointers: &[*const u8]) -> Result<()> {
        self.check_svm()?;
        for pointer in pointers.iter().filter(|pointer| !pointer.is_null()) {
            let is_known = self.program().context().svm_from(pointer.addr()).is_some();
            ensure!(
                is_known,
                CL_INVALID_VALUE,
                "{pointer:?} is not shared virtual memory of this context"
            );
        }
        Ok(())
    }

    fn check_svm(&self) -> Result<()> {
        let has_svm = self
            .program()
            .context()
            .online()
            .any(|it| it.svm_capabilities() != 0);
        ensure!(
            has_svm,
            CL_INVALID_OPERATION,
            "no device has shared virtual memory"
        );
        Ok(())
    }

    /// Lets the checks see whether another thread sets its arguments around this launch.
    pub(crate) fn note_launch(&self) {
        if let Some(sharing) = &self.sharing {
            sharing.on_launch(self.program().context().runtime(), &self.signature().name);
        }
    }

    pub(crate) fn signature(&self) -> &KernelInfo {
        self.first.info()
    }

    fn param(&self, index: u32) -> Result<&Param> {
        let KernelInfo { name, params, .. } = self.signature();
        params.get(index as usize).ok_or_else(|| {
            let reason = format!(
                "kernel `{name}` has {} parameters, so none at {index}",
                params.len()
            );
            Error::new(CL_INVALID_ARG_INDEX, reason)
        })
    }

    pub(crate) fn on(&self, device: &Arc<Device>) -> Option<&core::Kernel> {
        self.natives[position(self.program().devices(), device)?].as_ref()
    }

    /// Adds its arguments, as they are now, to `bound`. Dropping one may run callbacks, so that is
    /// left to the caller, who holds no lock.
    pub(crate) fn bind(&self, bound: &mut Bounds) -> Result<()> {
        let KernelInfo { name, params, .. } = self.signature();
        for (arg, param) in lock(&self.args).iter().zip(params) {
            bound.push(match arg {
                None => bail!(
                    CL_INVALID_KERNEL_ARGS,
                    "`{param}` of kernel `{name}` has not been set"
                ),
                Some(Stored::Mem(mem)) => match mem.upgrade() {
                    Some(mem) => Bound::Mem(mem),
                    None => bail!(
                        CL_INVALID_MEM_OBJECT,
                        "the buffer for `{param}` of kernel `{name}` has been released"
                    ),
                },
                Some(Stored::Address(0)) => Bound::Address(0),
                &Some(Stored::Address(address)) => {
                    let svm = self.program().context().svm_from(address);
                    svm.map_or(Bound::Address(address), Bound::Svm)
                }
                Some(Stored::Queue(queue)) => match queue.upgrade() {
                    Some(queue) => Bound::Queue(queue),
                    None => bail!(
                        CL_INVALID_DEVICE_QUEUE,
                        "the queue for `{param}` of kernel `{name}` has been released"
                    ),
                },
                Some(Stored::Sampler(sampler)) => Bound::Sampler(sampler.clone()),
                Some(Stored::Local(size)) => Bound::Local(*size),
                Some(Stored::Value(bytes)) => Bound::Value(SmallVec::from_slice(bytes)),
            });
        }
        Ok(())
    }
}
