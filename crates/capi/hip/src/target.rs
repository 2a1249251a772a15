//! Chooses the simulated GPU by the fat binaries that are registered when the runtime starts.

use ironwave::{BackendKind, Options};
use ironwave_amdgpu::{CodeObject, Model};

use crate::param::In;
use crate::{fat_binary, image, kpack};

/// `options`, with a target that the program has code for unless its user has chosen one.
pub(crate) fn choose(options: Options) -> Options {
    if options.target().is_some() || options.backend() != Ok(BackendKind::Sim) {
        return options;
    }
    let targets = |wrapper: In<u8>| match image::is_kpack(wrapper) {
        true => kpack::targets(wrapper).ok(),
        false => CodeObject::targets(image::bytes(wrapper).ok()?).ok(),
    };
    match Model::for_program(one_for_each_file().into_iter().filter_map(targets)) {
        Some(model) => options.with_target(model.processor),
        None => options,
    }
}

/// The smallest fat binary of each file, since one that is compressed must be expanded to list its
/// targets. A file registers after its libraries, and comes before them here.
fn one_for_each_file() -> Vec<In<u8>> {
    let wrappers = fat_binary::wrappers();
    if wrappers.len() < 2 {
        return wrappers;
    }
    let mappings = ironwave_process::maps::mappings().unwrap_or_default();
    let file = |wrapper: &In<u8>| {
        let after = mappings.partition_point(|it| it.bytes.end <= wrapper.address().0);
        mappings.get(after).map(|it| &it.file)
    };
    let size = |wrapper: &In<u8>| image::bytes(*wrapper).map_or(usize::MAX, <[u8]>::len);
    let files = wrappers.chunk_by(|one, next| file(one) == file(next)).rev();
    Vec::from_iter(files.filter_map(|all| all.iter().copied().min_by_key(size)))
}
