//! The three things that an access can do.

use ironwave_amdgpu_isa::AccessKind;

/// What an access does to its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    /// A load.
    Read,
    /// An atomic read-modify-write.
    Update,
    /// A store.
    Write,
}

impl Mode {
    /// That of an instruction.
    #[inline]
    pub fn of(kind: AccessKind) -> Self {
        match kind {
            AccessKind::Load | AccessKind::ScalarLoad => Self::Read,
            AccessKind::Store => Self::Write,
            AccessKind::Atomic(_) => Self::Update,
        }
    }

    /// What a message says that it does.
    pub fn verb(self) -> &'static str {
        ["reads", "atomically updates", "writes"][self as usize]
    }

    /// The union of those `masks`, one for each mode, that this mode conflicts with.
    #[inline]
    pub fn rivals(self, [read, update, write]: [u64; 3]) -> u64 {
        match self {
            Self::Read => update | write,
            Self::Update => read | write,
            Self::Write => read | update | write,
        }
    }
}
