//! A private temporary directory, which a later build removes if its own process is killed.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use tempfile::TempDir;

const PREFIX: &str = "ironwave-build-";
/// The letters after it. They are many, so that no directory that a person named is taken for ours.
const RANDOM: usize = 16;
/// A directory is locked before it gets its first file, so a newer empty one may still be in use.
const EMPTY_GRACE: Duration = Duration::from_secs(60);

pub(super) struct Scratch {
    directory: TempDir,
    /// The system releases it however the process ends.
    _lock: Option<File>,
}

impl Scratch {
    pub fn new(parent: &Path) -> io::Result<Self> {
        sweep(parent);
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let directory = builder
            .prefix(PREFIX)
            .rand_bytes(RANDOM)
            .tempdir_in(parent)?;
        // Where directories cannot be locked, no sweep can lock and remove one either.
        let _lock = File::open(&directory).ok().filter(|it| it.lock().is_ok());
        Ok(Self { directory, _lock })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}

/// Removes this user's directories whose process has ended.
pub(super) fn sweep(parent: &Path) {
    for item in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = item.file_name();
        let suffix = name.as_encoded_bytes().strip_prefix(PREFIX.as_bytes());
        if suffix.is_some_and(|it| it.len() == RANDOM && it.iter().all(u8::is_ascii_alphanumeric)) {
            drop(remove_if_abandoned(&item.path()));
        }
    }
}

fn remove_if_abandoned(path: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(path)?;
    if !found.is_dir() || !is_private(&found) {
        return Ok(());
    }
    let is_old = found.modified()?.elapsed().is_ok_and(|it| it > EMPTY_GRACE);
    if is_old || fs::read_dir(path)?.next().is_some() {
        let lock = File::open(path)?;
        lock.try_lock()?;
        fs::remove_dir_all(path)?;
    }
    Ok(())
}

#[cfg(unix)]
fn is_private(found: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    found.uid() == rustix::process::geteuid().as_raw() && found.mode() & 0o777 == 0o700
}

#[cfg(not(unix))]
fn is_private(_: &fs::Metadata) -> bool {
    true
}
