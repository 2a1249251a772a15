//! The flag that chooses whose HIP and OpenCL libraries a program gets.

use clap::ValueEnum;

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Runtime {
    /// Ironwave's libraries, which need no ROCm
    #[default]
    Ironwave,
    /// The installed ROCm's libraries, on top of Ironwave's HSA runtime
    Rocm,
}

#[derive(Clone, Copy, clap::Args)]
#[group(id = "libraries")]
pub(crate) struct Args {
    /// Whose HIP and OpenCL libraries the program gets
    #[arg(long, value_name = "R", value_enum, default_value_t)]
    pub runtime: Runtime,
}

impl Runtime {
    /// The flag that chooses it, after a space, unless it is the default.
    pub fn flag(self) -> &'static str {
        match self {
            Self::Ironwave => "",
            Self::Rocm => " --runtime rocm",
        }
    }
}
