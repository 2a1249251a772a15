//! What differs between the versions of ROCm.

use std::sync::OnceLock;

use ironwave_api_hip::{DevicePtr, Event, Graph, MemoryType, NodeParams};

/// A major version of ROCm, and so of libamdhip64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Abi {
    /// With the headers of ROCm 5.2.
    V5,
    /// With the headers of ROCm 6.4.
    V6,
    /// With the headers of ROCm 7.2.
    V7,
}

static CHOSEN: OnceLock<Abi> = OnceLock::new();

impl Abi {
    #[doc(hidden)]
    pub fn choose(self) {
        CHOSEN.get_or_init(|| self);
    }

    pub(crate) fn get() -> Self {
        CHOSEN.get().copied().unwrap_or(Self::V7)
    }

    /// Whether the library has ROCm 7's changes of behaviour.
    pub(crate) fn is_7() -> bool {
        Self::get() >= Self::V7
    }

    /// `HIP_VERSION`
    pub(crate) fn version(self) -> i32 {
        match self {
            Self::V5 => 50_221_153,
            Self::V6 => 60_443_484,
            Self::V7 => 70_253_211,
        }
    }

    /// `hipMemoryType`. ROCm 5 calls managed memory the host's.
    pub(crate) fn memory_type(self, memory: MemoryType) -> u32 {
        match (self, memory) {
            (Self::V5, MemoryType::Device) => 1,
            (Self::V5, _) => 0,
            (_, MemoryType::Device) => 2,
            (_, MemoryType::Managed) => 3,
            _ => 1,
        }
    }

    /// The `hipMemoryType` values for the host and for arrays, and the others that a copy takes.
    pub(crate) fn copy_types(self) -> (u32, u32, [u32; 3]) {
        match self {
            Self::V5 => (0, 2, [1, 3, 4]),
            _ => (1, 10, [2, 11, 3]),
        }
    }

    /// The numbers that differ between versions, by their names in C.
    pub(crate) fn constants(self) -> Vec<(&'static str, u32)> {
        let (host, array, [device, unified, _]) = self.copy_types();
        let node = |params| self.node_type(&params);
        let mut constants = vec![
            ("hipMemoryTypeHost", host),
            ("hipMemoryTypeHost", self.memory_type(MemoryType::Host)),
            ("hipMemoryTypeDevice", device),
            ("hipMemoryTypeDevice", self.memory_type(MemoryType::Device)),
            ("hipMemoryTypeArray", array),
            ("hipMemoryTypeUnified", unified),
            ("hipGraphNodeTypeEmpty", node(NodeParams::Empty)),
            (
                "hipGraphNodeTypeGraph",
                node(NodeParams::Graph(Graph::NULL)),
            ),
            (
                "hipGraphNodeTypeWaitEvent",
                node(NodeParams::WaitEvent(Event::NULL)),
            ),
            (
                "hipGraphNodeTypeEventRecord",
                node(NodeParams::EventRecord(Event::NULL)),
            ),
        ];
        if self > Self::V5 {
            constants.extend([
                (
                    "hipMemoryTypeManaged",
                    self.memory_type(MemoryType::Managed),
                ),
                (
                    "hipGraphNodeTypeMemFree",
                    node(NodeParams::MemFree(DevicePtr::NULL)),
                ),
                (
                    "hipGraphNodeTypeBatchMemOp",
                    node(NodeParams::BatchMemOp(Vec::new())),
                ),
            ]);
        }
        constants
    }

    /// `hipGraphNodeType`
    pub(crate) fn node_type(self, params: &NodeParams) -> u32 {
        let from_zero = match params {
            NodeParams::Kernel(_) => 0,
            NodeParams::Memcpy(_) => 1,
            NodeParams::Memset(_) => 2,
            NodeParams::Host(_) => 3,
            NodeParams::Graph(_) => 4,
            NodeParams::WaitEvent(_) => 6,
            NodeParams::EventRecord(_) => 7,
            NodeParams::Empty => 5,
            // ROCm 5.2 has no name for the rest.
            _ if self == Self::V5 => 5,
            NodeParams::MemAlloc { .. } => 10,
            NodeParams::MemFree(_) => 11,
            _ => 14,
        };
        from_zero + u32::from(self == Self::V5)
    }
}

/// Where the fields of a C struct lie.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct StructLayout {
    /// Its name in C.
    pub name: &'static str,
    /// Its size in bytes.
    pub size: usize,
    /// The name and the offset of each field. A name may end in `_` to avoid a keyword, and one
    /// that starts with `_` is not C's.
    pub fields: &'static [(&'static str, usize)],
}

/// Defines structs that mirror C's, each with its `LAYOUT`. All zeros must be a valid value.
macro_rules! c_structs {
    ($($name:ident = $c_name:literal { $($field:ident: $type:ty,)* })*) => {$(
        #[doc = concat!("`", $c_name, "`")]
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub(crate) struct $name {
            $(pub $field: $type,)*
        }

        impl $name {
            pub const LAYOUT: crate::StructLayout = crate::StructLayout {
                name: $c_name,
                size: size_of::<Self>(),
                fields: &[$((stringify!($field), std::mem::offset_of!(Self, $field))),*],
            };
        }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: the fields are numbers, pointers and optional functions.
                unsafe { std::mem::zeroed() }
            }
        }
    )*};
}
pub(crate) use c_structs;
