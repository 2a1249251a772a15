//! Programs and their kernels.

mod metadata;
mod source;
mod translate;

use std::any::{Any, type_name};
use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;
use tracing::Instrument;

pub use self::metadata::{KernelInfo, Param, ParamKind, Qualifiers};
pub use self::source::{Code, Source};
pub use self::translate::{Binary, Stage};
use crate::agent::{Farewell, Interests, Notice};
use crate::backend::{self, Allocation};
use crate::command::{Element, Limits};
use crate::context::ContextCore;
use crate::engine::Timeline;
use crate::{Buffer, Error, MemoryKind, Result};

/// A built program, loaded on every device of its context.
///
/// # Examples
/// ```
/// use ironwave::sim::Simulator;
/// use ironwave::sim::closure::{Closures, Item, Out};
/// use ironwave::Runtime;
///
/// let source = Closures::new().with("clear", |item: Item, data: Out<u32>| {
///     data.set(item.global_id(0), 0);
/// });
/// let context = Runtime::new(Simulator::default())?.context()?;
/// let program = context.build_blocking(&source.into())?;
///
/// assert_eq!(program.kernel("clear")?.info().params.len(), 1);
/// let error = program.kernel("clean").unwrap_err();
/// assert_eq!(error.to_string(), "the program has no kernel named `clean`; it has `clear`");
/// # Ok::<(), ironwave::Error>(())
/// ```
#[derive(Clone)]
pub struct Program(Arc<ProgramInner>);

/// Kernels and variables hold their program until they are freed, so it is never in use on drop.
struct ProgramInner {
    native: Box<dyn backend::Program>,
    id: u64,
    context: Arc<ContextCore>,
    _farewell: Farewell,
}

impl Program {
    pub(crate) async fn build(context: &Arc<ContextCore>, source: &Source) -> Result<Self> {
        let engine = &context.engine;
        let _attended = engine.slow_call();
        let span = tracing::info_span!("build", name = source.name(), code = ?source.code());
        let program = engine.ids.program.next();
        let notice = || Notice::ProgramCreated { program };
        engine.agents.notify(Interests::PROGRAMS, notice);
        let freed = Notice::ProgramFreed { program };
        let farewell = Farewell::new(context, Interests::PROGRAMS, freed);
        let native = context.native.build(source, &engine.workers);
        let native = native.instrument(span).await;
        let result = native.as_ref().map(drop).map_err(Clone::clone);
        let notice = || Notice::ProgramBuilt { program, result };
        engine.agents.notify(Interests::PROGRAMS, notice);
        let native = native?;
        Ok(Self(Arc::new(ProgramInner {
            native,
            id: program,
            context: context.clone(),
            _farewell: farewell,
        })))
    }

    /// The names of its kernels.
    pub fn kernel_names(&self) -> Vec<String> {
        self.0.native.kernel_names()
    }

    /// The kernel of this name. Look it up once, and launch it often.
    ///
    /// # Errors
    /// [`Error::NotFound`] if there is none, with the names that there are. [`Error::Invalid`] if a
    /// C++ name fits several kernels.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let native = self.0.native.kernel(name)?.ok_or_else(|| Error::NotFound {
            what: "kernel",
            name: name.to_owned(),
            known: self.kernel_names(),
        })?;
        let context = &self.0.context;
        let kernel = context.engine.ids.kernel.next();
        let notice = || Notice::KernelCreated {
            kernel,
            program: self.0.id,
            name: name.to_owned(),
        };
        context.engine.agents.notify(Interests::KERNELS, notice);
        let element = |param: &Param| Element::parse(param.type_name.as_deref()?);
        let freed = Notice::KernelFreed { kernel };
        Ok(Kernel(Arc::new(KernelInner {
            id: kernel,
            info: native.info().clone(),
            limits: Limits::of(&context.devices),
            elements: native.info().params.iter().map(element).collect(),
            parts: Arc::new(KernelParts {
                native,
                _farewell: Farewell::new(context, Interests::KERNELS, freed),
                program: self.clone(),
            }),
        })))
    }

    /// The compiler's warnings.
    pub fn log(&self) -> String {
        self.0.native.log()
    }

    /// Bytes that [`Source::binary`] loads on the same kind of device, with no compiler.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the program has no binary, as Rust closures have none.
    pub fn binary(&self) -> Result<Vec<u8>> {
        self.0.native.binary()
    }

    /// The names of its kernels as the linker knows them.
    #[doc(hidden)]
    pub fn kernel_symbols(&self) -> Vec<String> {
        self.0.native.kernel_symbols()
    }

    /// The symbols of its program-scope variables, where the backend can list them.
    #[doc(hidden)]
    pub fn variable_symbols(&self) -> Vec<String> {
        self.0.native.variable_symbols()
    }

    /// The bytes of its writable program-scope variables.
    pub fn variable_bytes(&self) -> usize {
        self.0.native.variable_bytes()
    }

    /// A program-scope variable on the context's `device`, as a buffer.
    ///
    /// Kernels use the variable without naming this buffer, so commands on it are ordered against
    /// them only within one queue, or by events.
    ///
    /// # Errors
    /// - [`Error::NotFound`] if the program has no variable of this name.
    /// - [`Error::Invalid`] if there is no such device, or the variable is no whole number of `T`.
    /// - [`Error::Unsupported`] if the backend or the kind of program gives the host no access to
    ///   variables.
    pub fn variable<T: Pod>(&self, name: &str, device: usize) -> Result<Buffer<T>> {
        let context = &self.0.context;
        context.device(device)?;
        let id = context.engine.ids.memory.next();
        let (native, size) = self.0.native.variable(name, device, id)?;
        if !size.is_multiple_of(Buffer::<T>::size_for(1)?) {
            let element = type_name::<T>();
            let reason = format!("`{name}` has {size} bytes, no whole number of `{element}`");
            return Err(Error::invalid("element type", reason));
        }
        let (kind, owner) = (MemoryKind::Device, Box::new(self.clone()));
        let allocation = Allocation::adopt(context, id, kind, size, Some(native), Some(owner));
        Ok(Buffer::whole(allocation))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "program {} {:?}", self.0.id, self.kernel_names())
    }
}

/// One entry point of a [`Program`], for [`Queue::launch`](crate::Queue::launch). It holds no
/// arguments, so threads can share it freely.
#[derive(Clone)]
pub struct Kernel(Arc<KernelInner>);

struct KernelInner {
    id: u64,
    /// The backend's, copied to spare a launch the virtual calls.
    info: KernelInfo,
    limits: Limits,
    parts: Arc<KernelParts>,
    /// Each parameter's type, where it is a built-in one or a pointer to one.
    elements: Vec<Option<Element>>,
}

/// What is freed, in this order, once the device is done.
struct KernelParts {
    native: Box<dyn backend::Kernel>,
    _farewell: Farewell,
    program: Program,
}

impl Kernel {
    /// Its name in the program.
    pub fn name(&self) -> &str {
        &self.info().name
    }

    /// Its parameters and limits.
    pub fn info(&self) -> &KernelInfo {
        &self.0.info
    }

    /// The backend's object, if it is a `T`.
    pub fn native<T: backend::Kernel>(&self) -> Option<&T> {
        (&*self.0.parts.native as &dyn Any).downcast_ref()
    }

    pub(crate) fn context(&self) -> &Arc<ContextCore> {
        &self.0.parts.program.0.context
    }

    pub(crate) fn id(&self) -> u64 {
        self.0.id
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.0.limits
    }

    pub(crate) fn element(&self, index: usize) -> Option<Element> {
        self.0.elements[index]
    }
}

impl Drop for KernelInner {
    fn drop(&mut self) {
        // A held launch has a handle of its own, so only submitted ones can still need this.
        let engine = &self.parts.program.0.context.engine;
        let users = engine.tails(Timeline::submitted);
        engine.dispose(Box::new(self.parts.clone()), users);
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel `{}`", self.name())
    }
}
