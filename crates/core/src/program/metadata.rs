//! What a program records about a kernel: its parameters and its limits.

use std::fmt;

/// A kernel's parameters and limits.
///
/// A backend starts from [`KernelInfo::default`] and sets every field.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The kernel's name.
    pub name: String,
    /// The parameters that the caller passes, in order.
    pub params: Vec<Param>,
    /// The most work-items in one work-group.
    pub max_group_size: usize,
    /// The only work-group that it accepts, if it declares one.
    pub required_group: Option<[usize; 3]>,
    /// Whether the last work-group of a dimension may be smaller than the others.
    pub partial_groups: bool,
    /// Whether it takes the grid's offset into account. HIP kernels do not.
    pub grid_offsets: bool,
    /// Local memory that it declares, in bytes for a work-group.
    pub local_memory: usize,
    /// Private memory that it uses, in bytes for a work-item.
    pub private_memory: usize,
    /// The vector registers of a work-item, or zero where the backend cannot tell.
    pub registers: usize,
    /// The work-items of each of its waves, where the backend can tell.
    pub wave_size: Option<usize>,
    /// Its attributes as the source spells them, such as `vec_type_hint(float4)`.
    pub attributes: String,
}

/// One parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Param {
    /// What it takes.
    pub kind: ParamKind,
    /// Its name in the source, where the program records it.
    pub name: Option<String>,
    /// Its type in the source, such as `float4*`, where the program records it.
    pub type_name: Option<String>,
    /// Its offset in the argument segment, on backends that have one.
    pub offset: usize,
    /// What the source declares of it, where the program records that.
    pub qualifiers: Qualifiers,
}

bitflags::bitflags! {
    /// The qualifiers of a pointer parameter.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Qualifiers: u32 {
        /// It points at `const` data.
        const CONST = 1 << 0;
        /// It is `restrict`.
        const RESTRICT = 1 << 1;
        /// It points at `volatile` data.
        const VOLATILE = 1 << 2;
        /// It points into the constant address space.
        const CONSTANT_SPACE = 1 << 3;
    }
}

impl Param {
    /// A parameter with no name, no type and offset 0.
    pub fn new(kind: ParamKind) -> Self {
        Self {
            kind,
            name: None,
            type_name: None,
            offset: 0,
            qualifiers: Qualifiers::empty(),
        }
    }

    /// The parameter's name, or `arg<index>` where it has none.
    pub fn label(&self, index: usize) -> String {
        self.name.clone().unwrap_or_else(|| format!("arg{index}"))
    }
}

impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (qualifier, unnamed) = match self.kind {
            ParamKind::Memory { read_only: true } => ("global const ", "void*"),
            ParamKind::Memory { read_only: false } => ("global ", "void*"),
            ParamKind::Queue => ("", "queue_t"),
            ParamKind::Local { .. } => ("local ", "void*"),
            ParamKind::Value { .. } => ("", "value"),
            ParamKind::Image { .. } => ("", "image"),
            ParamKind::Sampler => ("", "sampler_t"),
            ParamKind::Opaque => ("", "object"),
        };
        let type_name = self.type_name.as_deref().unwrap_or(unnamed);
        write!(f, "{qualifier}{type_name}")?;
        self.name.iter().try_for_each(|name| write!(f, " {name}"))
    }
}

/// The kind of argument that a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParamKind {
    /// A pointer to global or constant memory.
    Memory {
        /// Whether the kernel promises not to write through it.
        read_only: bool,
    },
    /// A pointer to local memory, whose size the launch gives.
    Local {
        /// The alignment that it needs, in bytes.
        align: usize,
    },
    /// A device-side queue.
    Queue,
    /// A value.
    Value {
        /// Its size in bytes. If this is `None`, core works it out from a built-in type's name,
        /// and otherwise leaves the check to the backend.
        size: Option<usize>,
    },
    /// An image.
    Image {
        /// What the kernel does with it.
        access: crate::ImageAccess,
    },
    /// A sampler.
    Sampler,
    /// A pipe, or another object that the backend cannot pass.
    Opaque,
}
