//! The HIP runtime's C interface, for every ROCm version.
//!
//! This crate exports the functions of libamdhip64 and only handles pointers: the behaviour is
//! `ironwave-api-hip`'s. A `cdylib` becomes the library of one version with [`library!`].
//!
//! Every argument comes from a C caller who keeps HIP's contract: a pointer is null or valid for
//! what the function does with it. The types in `param` rest on that, and nothing else makes them.

#![allow(non_snake_case, reason = "the names are C's")]

mod abi;
mod annotate;
mod context;
mod device;
mod entry;
mod execution_ctx;
mod fat_binary;
mod graph;
mod image;
mod kpack;
mod launch;
mod library;
mod link;
mod memory;
mod module;
mod param;
mod process;
mod profile;
mod properties;
mod python;
mod stream;
mod target;
mod texture;
mod unsupported;
mod version;

pub use self::abi::{Abi, StructLayout};
pub use self::entry::{Function, Group};
pub use self::profile::{TracedCall, traced_calls};

/// Tells Ironwave's HIP backend that this library is not AMD's.
#[unsafe(no_mangle)]
extern "C" fn ironwave_hip_library() {}

/// Every exported function, by topic.
pub const GROUPS: &[Group] = &[
    version::GROUP,
    context::GROUP,
    device::GROUP,
    execution_ctx::GROUP,
    stream::GROUP,
    memory::allocate::GROUP,
    memory::pointer::GROUP,
    memory::copy::GROUP,
    memory::fill::GROUP,
    memory::pool::GROUP,
    memory::mapping::GROUP,
    memory::batch::GROUP,
    texture::array::GROUP,
    texture::copy::GROUP,
    texture::object::GROUP,
    texture::reference::GROUP,
    fat_binary::GROUP,
    module::GROUP,
    library::GROUP,
    link::GROUP,
    launch::GROUP,
    launch::attribute::GROUP,
    graph::capture::GROUP,
    graph::structure::GROUP,
    graph::nodes::GROUP,
    graph::resources::GROUP,
    profile::GROUP,
    annotate::GROUP,
    unsupported::GROUP,
];

/// The layouts of the structs that functions take, for checking against a version's headers.
pub fn layouts(abi: Abi) -> Vec<StructLayout> {
    let since = |first: Abi, layouts: &[StructLayout]| match abi >= first {
        true => layouts.to_vec(),
        false => Vec::new(),
    };
    let versioned = [
        memory::mapping::layout(abi),
        properties::layout(abi),
        memory::driver_copy::driver_layout(abi),
    ];
    let shared = [
        memory::pointer::layouts(abi),
        memory::copy::LAYOUTS.to_vec(),
        memory::pool::LAYOUTS.to_vec(),
        module::LAYOUTS.to_vec(),
        launch::layouts(abi),
        texture::layouts(abi),
        graph::params::layouts(abi),
        since(Abi::V6, memory::batch::LAYOUTS_6),
        since(Abi::V6, &[graph::structure::InstantiateParams::LAYOUT]),
        since(Abi::V7, memory::batch::LAYOUTS_7),
        since(Abi::V7, &[memory::copy::Peer3D::LAYOUT]),
    ];
    shared.into_iter().flatten().chain(versioned).collect()
}

/// The constants that this crate defines, by their names in C, for the same check.
pub fn constants(abi: Abi) -> Vec<(&'static str, u32)> {
    [
        &abi.constants(),
        launch::attribute::CONSTANTS,
        memory::batch::CONSTANTS,
    ]
    .concat()
}

/// Makes the calling `cdylib` the library of one ROCm version: `library!(V6);`.
#[macro_export]
macro_rules! library {
    ($version:ident) => {
        // The loader runs this before the constructors of anything that links the library.
        #[used]
        #[unsafe(link_section = ".init_array")]
        static CHOOSE_VERSION: extern "C" fn() = {
            extern "C" fn choose() {
                $crate::Abi::$version.choose();
            }
            choose
        };
    };
}
