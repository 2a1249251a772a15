//! The directories that `run` and `check` write for the programs that they start.
//!
//! Each is named by a hash of what it holds, so a file there is right if it is whole, and nobody has
//! to remove it when the program ends.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{bail, ensure};
use ironwave_amdgpu::Compiler;
use rustix::fs::StatVfsMountFlags;

/// A directory is removed once it has not been used for this long.
const UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

/// What a directory holds, by relative path.
pub(crate) type Layout = BTreeMap<PathBuf, Entry>;

#[derive(Hash)]
pub(crate) enum Entry {
    /// It can be executed if it is a script.
    File(Cow<'static, [u8]>),
    Link(PathBuf),
}

impl Entry {
    pub fn text(text: impl Into<String>) -> Self {
        Self::File(text.into().into_bytes().into())
    }

    fn is_at(&self, path: &Path) -> bool {
        fs::symlink_metadata(path).is_ok_and(|found| match self {
            Self::File(bytes) => found.len() == bytes.len() as u64,
            Self::Link(_) => true,
        })
    }

    fn write(&self, path: &Path) -> io::Result<()> {
        match self {
            Self::File(bytes) => {
                let mode = if bytes.starts_with(b"#!") {
                    0o755
                } else {
                    0o644
                };
                let mut file = File::create_new(path)?;
                file.set_permissions(fs::Permissions::from_mode(mode))?;
                file.write_all(bytes)?;
                // A crash must not leave a library of the right size and the wrong bytes.
                if bytes.starts_with(b"\x7fELF") {
                    file.sync_all()?;
                }
                Ok(())
            }
            Self::Link(target) => std::os::unix::fs::symlink(target, path),
        }
    }
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// The directory that has `layout` now. `hash` must stand for all of it.
pub(crate) fn provide(hash: u64, layout: &Layout) -> anyhow::Result<PathBuf> {
    let build = format!("{}-{hash:016x}", env!("CARGO_PKG_VERSION"));
    let name = format!("libraries-{}", rustix::process::geteuid().as_raw());
    let temporary = std::env::temp_dir().join(format!("ironwave-{name}"));
    let cache = Compiler::new().cache_root();
    // A program of root's may become another user, who cannot enter root's home.
    let is_closed = cache
        .as_ref()
        .is_some_and(|it| it.starts_with("/root/.cache"));
    let system = is_closed.then(|| Path::new("/var/cache/ironwave").join(&name));
    let stores = [system, cache.map(|cache| cache.join(name)), Some(temporary)];
    unpack_in_first(stores.into_iter().flatten(), &build, layout)
}

fn unpack_in_first(
    stores: impl IntoIterator<Item = PathBuf>,
    build: &str,
    layout: &Layout,
) -> anyhow::Result<PathBuf> {
    let mut reasons = String::new();
    for store in stores {
        match unpack_in(&store, build, layout) {
            Ok(directory) => return Ok(directory),
            Err(error) => reasons += &format!("\n  {}: {error:#}", store.display()),
        }
    }
    bail!("cannot unpack Ironwave's files; name another place in IRONWAVE_CACHE_DIR{reasons}")
}

fn unpack_in(store: &Path, build: &str, layout: &Layout) -> anyhow::Result<PathBuf> {
    // The program may change its working directory.
    let store = std::path::absolute(store)?;
    let directory = store.join(build);
    crate::libraries::ensure_loadable(&directory)?;
    make_private(&store)?;
    // This records the use. A read-only cache serves without it.
    let _ = File::open(&directory).and_then(|it| it.set_modified(SystemTime::now()));
    let is_missing = |(name, entry): &(&PathBuf, &Entry)| !entry.is_at(&directory.join(name));
    if layout.iter().any(|it| is_missing(&it)) {
        let lock = File::create(store.join("lock"))?;
        lock.lock()?;
        remove_unused(&store);
        // Under the lock one name serves, so a process that is killed leaves one file at most.
        let partial = store.join("partial");
        let _ = fs::remove_file(&partial);
        for (name, entry) in layout.iter().filter(is_missing) {
            let path = directory.join(name);
            create_directories(&path.with_file_name(""), 0o755)?;
            let placed = entry
                .write(&partial)
                .and_then(|()| fs::rename(&partial, path));
            placed.inspect_err(|_| drop(fs::remove_file(&partial)))?;
        }
    }
    Ok(directory)
}

/// Gives the new directories of `path` their `mode` whatever the umask is, since a program of root's
/// may become another user.
fn create_directories(path: &Path, mode: u32) -> io::Result<()> {
    let new = Vec::from_iter(path.ancestors().take_while(|it| !it.exists()));
    DirBuilder::new().recursive(true).mode(mode).create(path)?;
    (new.into_iter()).try_for_each(|it| fs::set_permissions(it, fs::Permissions::from_mode(mode)))
}

/// What is in `store` will be run, so nobody else may be able to change it.
fn make_private(store: &Path) -> anyhow::Result<()> {
    const OTHERS_WRITE: u32 = 0o002;
    const STICKY: u32 = 0o1000;
    let is_root = rustix::process::geteuid().is_root();
    create_directories(store, if is_root { 0o755 } else { 0o700 })?;
    let own = fs::symlink_metadata(store)?;
    ensure!(own.is_dir(), "it is a link");
    let is_ours = own.uid() == rustix::process::geteuid().as_raw();
    ensure!(is_ours, "it belongs to another user");
    ensure!(own.mode() & 0o022 == 0, "other users can write to it");
    let above = fs::metadata(store.join(".."))?.permissions().mode();
    let is_exposed = above & (OTHERS_WRITE | STICKY) == OTHERS_WRITE;
    ensure!(!is_exposed, "other users can replace it");
    let mount = rustix::fs::statvfs(store)?.f_flag;
    let runs_nothing = mount.contains(StatVfsMountFlags::NOEXEC);
    ensure!(!runs_nothing, "its file system is mounted `noexec`");
    Ok(())
}

fn remove_unused(store: &Path) {
    for entry in fs::read_dir(store).into_iter().flatten().flatten() {
        let used = entry.metadata().and_then(|it| it.modified());
        if used.is_ok_and(|used| used.elapsed().is_ok_and(|age| age > UNUSED)) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONTENTS: [(&str, &[u8]); 2] = [("small.so", b"small"), ("large.so", &[7; 1 << 20])];

    fn layout() -> Layout {
        Layout::from(CONTENTS.map(|(name, bytes)| (name.into(), Entry::File(bytes.into()))))
    }

    fn assert_whole(directory: &Path) {
        for (name, bytes) in CONTENTS {
            assert!(fs::read(directory.join(name)).unwrap() == *bytes, "{name}");
        }
    }

    #[test]
    fn many_at_once_all_see_whole_files() {
        let scratch = tempfile::tempdir().unwrap();
        let store = scratch.path().join("a caché/store");
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert_whole(&unpack_in(&store, "1", &layout()).unwrap()));
            }
        });
        assert_eq!(fs::metadata(&store).unwrap().mode() & 0o722, 0o700);
    }

    #[test]
    fn only_what_is_damaged_is_written_again() {
        let store = tempfile::tempdir().unwrap();
        let store = store.path().join("store");
        let directory = unpack_in(&store, "1", &layout()).unwrap();
        let inode = || fs::metadata(directory.join("small.so")).unwrap().ino();
        let before = inode();
        fs::write(directory.join("large.so"), "cut short").unwrap();
        fs::write(store.join("partial"), vec![0; 2 << 20]).unwrap();
        assert_whole(&unpack_in(&store, "1", &layout()).unwrap());
        assert_eq!(inode(), before);
        assert!(!store.join("partial").exists());
    }

    #[test]
    fn a_new_build_removes_only_those_long_unused() {
        let store = tempfile::tempdir().unwrap();
        let store = store.path().join("store");
        let unpack = |build| unpack_in(&store, build, &layout()).unwrap();
        let [unused, used] = ["1", "2"].map(unpack);
        for directory in [&unused, &used] {
            let long_ago = SystemTime::now() - 2 * UNUSED;
            File::open(directory)
                .unwrap()
                .set_modified(long_ago)
                .unwrap();
        }
        unpack("2");
        unpack("3");
        assert!(!unused.exists());
        assert_whole(&used);
    }

    #[test]
    fn an_unsafe_or_unusable_place_is_passed_over() {
        let scratch = tempfile::tempdir().unwrap();
        let path = |name: &str| scratch.path().join(name);
        fs::create_dir(path("open")).unwrap();
        fs::set_permissions(path("open"), fs::Permissions::from_mode(0o777)).unwrap();
        std::os::unix::fs::symlink(scratch.path(), path("link")).unwrap();
        fs::write(path("file"), "").unwrap();
        let long = "x".repeat(250);
        for (name, reason) in [
            ("open", "can write to it"),
            ("open/store", "can replace it"),
            ("link", "is a link"),
            ("file/store", "Not a directory"),
            ("a:b", "has a colon"),
            (&long, "is so long"),
        ] {
            let error = unpack_in_first([path(name)], "1", &layout()).unwrap_err();
            assert!(error.to_string().contains(reason), "{error}");
            let found = unpack_in_first([path(name), path("good")], "1", &layout());
            assert_eq!(found.unwrap(), path("good/1"));
        }
    }
}
