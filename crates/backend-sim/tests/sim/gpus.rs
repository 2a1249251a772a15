//! The GPUs that the tests of machine code run on.

use std::cell::Cell;
use std::fmt;

use ironwave_amdgpu::{Model, Target};

/// A target, and an option for the compiler.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gpu(pub &'static str, pub Option<&'static str>);

pub const DEFAULT: Gpu = Gpu("gfx90a", None);
/// Most builds run on these too.
pub const MAIN: [Gpu; 3] = [
    Gpu("gfx942", None),
    Gpu("gfx1100", None),
    Gpu("gfx1201", None),
];
/// One build of each test runs on these.
pub const SAMPLED: [Gpu; 4] = [
    Gpu("gfx950", None),
    Gpu("gfx1030", None),
    Gpu("gfx1100", WAVE64),
    Gpu("gfx1201", Some("-mcumode")),
];
const WAVE64: Option<&str> = Some("-mwavefrontsize64");

thread_local!(static CURRENT: Cell<Gpu> = const { Cell::new(DEFAULT) });

/// The GPU of the test that this thread runs.
pub fn gpu() -> Gpu {
    CURRENT.get()
}

impl Gpu {
    /// Runs a test on it.
    pub fn enter(self, test: impl FnOnce()) {
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                CURRENT.set(DEFAULT);
            }
        }
        CURRENT.set(self);
        let _leave = Leave;
        test();
    }

    pub fn target(self) -> Target {
        self.0.parse().unwrap()
    }

    pub fn model(self) -> &'static Model {
        Model::of(&self.target()).unwrap()
    }

    /// HIP has no waves of 64 on RDNA, and takes long to compile for CU mode, which adds little.
    pub fn has_hip(self) -> bool {
        self.1.is_none()
    }

    /// Whether the grid's barrier is an instruction. Otherwise the device library counts in memory.
    pub fn has_grid_barrier(self) -> bool {
        ["gfx90a", "gfx1030"].contains(&self.0)
    }

    /// The lanes of its waves.
    pub fn lanes(self) -> usize {
        match self.1 == WAVE64 {
            true => 64,
            false => self.target().default_wave_size() as usize,
        }
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)?;
        self.1.iter().try_for_each(|option| write!(f, " {option}"))
    }
}
