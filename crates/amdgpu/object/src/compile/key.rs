//! The cache key of a compilation: everything that matters and is known before clang runs.

use std::ffi::OsStr;
use std::fs;
use std::time::UNIX_EPOCH;

use twox_hash::XxHash3_128;

use super::Source;
use super::environment::{Environment, SIGNIFICANT};
use super::flags::Flags;
use super::headers::is_volatile;
use super::toolchain::Plan;

/// Hashes fields with their lengths, so that no two lists of them run together.
struct Fields(XxHash3_128);

impl Fields {
    fn bytes(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.0.write(bytes);
    }

    fn count(&mut self, count: usize) {
        self.0.write(&(count as u64).to_le_bytes());
    }

    fn texts(&mut self, texts: &[impl AsRef<OsStr>]) {
        self.count(texts.len());
        for text in texts {
            self.bytes(text.as_ref().as_encoded_bytes());
        }
    }
}

/// The key for compiling with whichever of `plans` works first, unless the result cannot be kept.
pub(super) fn key<'a>(
    env: &Environment,
    source: &Source,
    flags: &Flags,
    plans: impl Iterator<Item = &'a Plan>,
) -> Option<u128> {
    let hides_inputs = |arg: &std::ffi::OsString| {
        is_volatile(arg.as_encoded_bytes()) || arg.to_string_lossy().contains("__has_include")
    };
    if flags.opaque || flags.front.iter().any(hides_inputs) {
        return None;
    }
    let mut fields = Fields(XxHash3_128::new());
    fields.texts(&[env!("CARGO_PKG_VERSION")]);
    fields.bytes(super::enqueue::SOURCE.as_bytes());
    fields.texts(&super::instrument::SOURCE[..if flags.is_instrumented { 2 } else { 0 }]);
    fields.bytes(&source.text);
    fields.texts(&[&source.name, &source.directory]);
    fields.count(source.headers.len());
    for (name, text) in &source.headers {
        fields.bytes(name.as_bytes());
        fields.bytes(text);
    }
    fields.texts(&flags.front);
    for name in SIGNIFICANT {
        fields.texts(env.get(name).as_slice());
    }
    // Debug information records the working directory.
    let directory = if flags.debug {
        Some(std::env::current_dir().ok()?)
    } else {
        None
    };
    fields.texts(directory.as_slice());
    for plan in plans {
        fields.0.write(plan.prelude.as_bytes());
        fields.texts(&plan.front);
        fields.texts(&plan.back);
        fields.texts(&plan.inputs);
        for input in &plan.inputs {
            let stamp = fs::metadata(input).ok().and_then(|file| {
                let modified = file.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
                Some([modified.as_nanos(), file.len().into()])
            });
            fields.bytes(
                stamp
                    .unwrap_or_default()
                    .map(u128::to_le_bytes)
                    .as_flattened(),
            );
        }
    }
    Some(fields.0.finish_128())
}
