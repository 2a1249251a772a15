//! The libraries inside the program, which the loader can only take from files.
//!
//! Each build has a directory of its own, named by a hash, so a file there is right if it is whole.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{bail, ensure};
use ironwave_amdgpu::Compiler;
use rustix::fs::StatVfsMountFlags;

type Files<'a> = &'a [(&'a str, &'a [u8])];

static EMBEDDED: (u64, Files<'_>) = ironwave_embed::cdylibs!(
    ironwave_redirect,
    ironwave_cl,
    ironwave_hip5,
    ironwave_hip6,
    ironwave_hip7,
    ironwave_hiprtc5,
    ironwave_hiprtc6,
    ironwave_hiprtc7,
);

/// Another build's libraries are removed once they have not been used for this long.
const UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

/// The directory that has the libraries now, or nothing if this build carries none.
pub(super) fn unpack() -> anyhow::Result<Option<PathBuf>> {
    let (hash, files) = EMBEDDED;
    if files.is_empty() {
        return Ok(None);
    }
    let build = format!("{}-{hash:016x}", env!("CARGO_PKG_VERSION"));
    let name = format!("libraries-{}", rustix::process::geteuid().as_raw());
    let temporary = std::env::temp_dir().join(format!("ironwave-{name}"));
    let cache = Compiler::new().cache_root();
    let stores = [cache.map(|cache| cache.join(name)), Some(temporary)];
    unpack_in_first(stores.into_iter().flatten(), &build, files).map(Some)
}

fn unpack_in_first(
    stores: impl IntoIterator<Item = PathBuf>,
    build: &str,
    files: Files<'_>,
) -> anyhow::Result<PathBuf> {
    let mut reasons = String::new();
    for store in stores {
        match unpack_in(&store, build, files) {
            Ok(directory) => return Ok(directory),
            Err(error) => reasons += &format!("\n  {}: {error:#}", store.display()),
        }
    }
    bail!("cannot unpack Ironwave's libraries; name another place in IRONWAVE_CACHE_DIR{reasons}")
}

fn unpack_in(store: &Path, build: &str, files: Files<'_>) -> anyhow::Result<PathBuf> {
    // The program may change its working directory.
    let store = std::path::absolute(store)?;
    let directory = store.join(build);
    super::ensure_loadable(&directory)?;
    make_private(&store)?;
    // This records the use. A read-only cache serves without it.
    let _ = File::open(&directory).and_then(|it| it.set_modified(SystemTime::now()));
    let is_missing = |(name, bytes): &&(&str, &[u8])| {
        !fs::metadata(directory.join(name)).is_ok_and(|file| file.len() == bytes.len() as u64)
    };
    if files.iter().any(|file| is_missing(&file)) {
        let lock = File::create(store.join("lock"))?;
        lock.lock()?;
        fs::create_dir_all(&directory)?;
        remove_unused(&store);
        // Under the lock one name serves, so a process that is killed leaves one file at most.
        let partial = store.join("partial");
        for (name, bytes) in files.iter().filter(is_missing) {
            let written = write(&partial, bytes);
            let placed = written.and_then(|()| fs::rename(&partial, directory.join(name)));
            placed.inspect_err(|_| drop(fs::remove_file(&partial)))?;
        }
    }
    Ok(directory)
}

/// What is in `store` will be run, so nobody else may be able to change it.
fn make_private(store: &Path) -> anyhow::Result<()> {
    const OTHERS_WRITE: u32 = 0o002;
    const STICKY: u32 = 0o1000;
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(store)?;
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

fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::create(path)?;
    file.write_all(bytes)?;
    file.sync_all()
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

    const FILES: Files<'_> = &[("small.so", b"small"), ("large.so", &[7; 1 << 20])];

    fn assert_whole(directory: &Path) {
        for (name, bytes) in FILES {
            assert!(fs::read(directory.join(name)).unwrap() == *bytes, "{name}");
        }
    }

    #[test]
    fn many_at_once_all_see_whole_files() {
        let scratch = tempfile::tempdir().unwrap();
        let store = scratch.path().join("a caché/store");
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| assert_whole(&unpack_in(&store, "1", FILES).unwrap()));
            }
        });
        assert_eq!(fs::metadata(&store).unwrap().mode() & 0o777, 0o700);
    }

    #[test]
    fn only_what_is_damaged_is_written_again() {
        let store = tempfile::tempdir().unwrap();
        let store = store.path().join("store");
        let directory = unpack_in(&store, "1", FILES).unwrap();
        let inode = || fs::metadata(directory.join("small.so")).unwrap().ino();
        let before = inode();
        fs::write(directory.join("large.so"), "cut short").unwrap();
        fs::write(store.join("partial"), vec![0; 2 << 20]).unwrap();
        assert_whole(&unpack_in(&store, "1", FILES).unwrap());
        assert_eq!(inode(), before);
        assert!(!store.join("partial").exists());
    }

    #[test]
    fn a_new_build_removes_only_those_long_unused() {
        let store = tempfile::tempdir().unwrap();
        let store = store.path().join("store");
        let unpack = |build| unpack_in(&store, build, FILES).unwrap();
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
            let error = unpack_in_first([path(name)], "1", FILES).unwrap_err();
            assert!(error.to_string().contains(reason), "{error}");
            let found = unpack_in_first([path(name), path("good")], "1", FILES);
            assert_eq!(found.unwrap(), path("good/1"));
        }
    }
}
