//! The libraries inside the program, which the loader can only take from files.

use std::path::PathBuf;

use crate::store::{self, Entry};

static EMBEDDED: (u64, &[(&str, &[u8])]) = ironwave_embed::cdylibs!(
    ironwave_cl,
    ironwave_hip5,
    ironwave_hip6,
    ironwave_hip7,
    ironwave_hiprtc5,
    ironwave_hiprtc6,
    ironwave_hiprtc7,
    ironwave_hsa,
    ironwave_smi,
);

/// The directory that has the libraries now, or nothing if this build carries none.
pub(super) fn unpack() -> anyhow::Result<Option<PathBuf>> {
    let (hash, files) = EMBEDDED;
    if files.is_empty() {
        return Ok(None);
    }
    let mut layout = super::layout(PathBuf::new());
    let hash = store::hash((hash, &layout));
    // Where a file has its installed name already, it replaces the link.
    let file = |&(name, bytes): &(&str, &'static [u8])| (name.into(), Entry::File(bytes.into()));
    layout.extend(files.iter().map(file));
    store::provide(hash, &layout).map(Some)
}
