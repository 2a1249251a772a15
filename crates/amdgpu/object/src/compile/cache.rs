//! The disk cache of compiled code: a private directory with one checksummed file for each key.
//!
//! An entry appears by an atomic rename and is checked when read, so no locks are needed, and a
//! damaged entry is only a miss.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rmpv::ValueRef;
use twox_hash::XxHash3_128;

use super::environment::Environment;
use super::headers::{Headers, path_from_bytes};

/// The version of the entries' format. Each version has a directory of its own.
const FORMAT: u32 = 1;
const DEFAULT_MIB: u64 = 512;
/// Keeps the scan for old entries short.
const MAX_ENTRIES: usize = 8192;
/// A half-written file of this age was left by a killed process.
const ABANDONED: Duration = Duration::from_secs(3600);

pub(super) struct Cache {
    directory: PathBuf,
    max_bytes: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub code_object: Vec<u8>,
    pub log: String,
    pub headers: Headers,
}

/// The directory that Ironwave's caches lie in.
pub(super) fn root(env: &Environment) -> Option<PathBuf> {
    env.path("IRONWAVE_CACHE_DIR").or_else(|| {
        let caches = env.get("XDG_CACHE_HOME").map(PathBuf::from);
        let caches = caches.filter(|dir| dir.is_absolute());
        let caches = caches.or_else(|| Some(env.path("HOME")?.join(".cache")))?;
        Some(caches.join("ironwave"))
    })
}

impl Cache {
    /// The cache, unless it is switched off or cannot be used.
    pub fn open(env: &Environment) -> Option<Self> {
        let mib = env.number("IRONWAVE_CACHE_MIB", DEFAULT_MIB);
        if mib == 0 {
            return None;
        }
        let root = root(env)?;
        let directory = private_directory(&root)
            .inspect_err(|error| tracing::warn!(?root, %error, "the compile cache cannot be used"))
            .ok()?;
        Some(Self {
            directory,
            max_bytes: mib.saturating_mul(1 << 20),
        })
    }

    fn path(&self, key: u128) -> PathBuf {
        self.directory.join(format!("{key:032x}.entry"))
    }

    pub fn load(&self, key: u128) -> Option<Entry> {
        let path = self.path(key);
        fs::metadata(&path)
            .ok()
            .filter(|file| file.is_file() && file.len() <= self.max_bytes)?;
        let entry = Entry::decode(key, &fs::read(&path).ok()?)
            .filter(|entry| entry.headers.are_current())?;
        // The time of last use decides what is evicted; a read-only cache serves without it.
        let _ = File::open(&path).and_then(|file| file.set_modified(SystemTime::now()));
        Some(entry)
    }

    pub fn store(&self, key: u128, entry: &Entry) {
        let stored = entry.encode(key).and_then(|bytes| {
            let Some(room) = self.max_bytes.checked_sub(bytes.len() as u64) else {
                return Ok(());
            };
            self.evict(room)?;
            let mut file = tempfile::Builder::new()
                .suffix(".partial")
                .tempfile_in(&self.directory)?;
            file.write_all(&bytes)?;
            file.persist(self.path(key))?;
            Ok(())
        });
        if let Err(error) = stored {
            tracing::warn!(directory = ?self.directory, %error, "cannot write to the compile cache");
        }
    }

    /// Keeps the most recently used entries that fit in `room` bytes.
    fn evict(&self, room: u64) -> io::Result<()> {
        let mut entries = Vec::new();
        for item in fs::read_dir(&self.directory)?.flatten() {
            // Another process may have removed it since.
            let Ok(file) = item.metadata() else { continue };
            let (path, used) = (item.path(), file.modified()?);
            match path.extension().and_then(|extension| extension.to_str()) {
                Some("entry") => entries.push((used, file.len(), path)),
                Some("partial") if used.elapsed().is_ok_and(|age| age > ABANDONED) => {
                    drop(fs::remove_file(path))
                }
                _ => {}
            }
        }
        entries.sort();
        let mut total = 0u64;
        for (count, (_, size, path)) in entries.iter().rev().enumerate() {
            total = total.saturating_add(*size);
            if total > room || count + 1 >= MAX_ENTRIES {
                drop(fs::remove_file(path));
            }
        }
        Ok(())
    }
}

/// Entries are code that will be run, so nobody else may be able to write them.
#[cfg(unix)]
fn private_directory(root: &Path) -> io::Result<PathBuf> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};

    let user = rustix::process::geteuid().as_raw();
    let directory = root.join(format!("compile-v{FORMAT}-{user}"));
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&directory)?;
    let found = fs::symlink_metadata(&directory)?;
    if !found.is_dir() || found.uid() != user || found.mode() & 0o022 != 0 {
        return Err(io::Error::other(format!(
            "other users can write to {}",
            directory.display()
        )));
    }
    if found.mode() & 0o077 != 0 {
        fs::set_permissions(&directory, fs::Permissions::from_mode(0o700))?;
    }
    Ok(directory)
}

#[cfg(not(unix))]
fn private_directory(root: &Path) -> io::Result<PathBuf> {
    let directory = root.join(format!("compile-v{FORMAT}"));
    fs::create_dir_all(&directory).map(|()| directory)
}

/// Covers the key as well, so that an entry under the wrong name is a miss.
pub(super) fn checksum(key: u128, body: &[u8]) -> [u8; 16] {
    (XxHash3_128::oneshot(body) ^ key).to_le_bytes()
}

/// On disk: the checksum, then a MessagePack array of the code, the log, the paths read, their
/// hashes, and the absent paths.
impl Entry {
    pub fn encode(&self, key: u128) -> io::Result<Vec<u8>> {
        fn path(path: &Path) -> ValueRef<'_> {
            ValueRef::Binary(path.as_os_str().as_encoded_bytes())
        }
        let hashes: Vec<u8> = self
            .headers
            .read
            .iter()
            .flat_map(|(_, hash)| hash.to_le_bytes())
            .collect();
        let fields = ValueRef::Array(vec![
            ValueRef::Binary(&self.code_object),
            ValueRef::Binary(self.log.as_bytes()),
            ValueRef::Array(
                self.headers
                    .read
                    .iter()
                    .map(|(file, _)| path(file))
                    .collect(),
            ),
            ValueRef::Binary(&hashes),
            ValueRef::Array(self.headers.absent.iter().map(|file| path(file)).collect()),
        ]);
        let mut body = Vec::new();
        rmpv::encode::write_value_ref(&mut body, &fields)?;
        Ok([&checksum(key, &body)[..], &body].concat())
    }

    pub fn decode(key: u128, bytes: &[u8]) -> Option<Self> {
        use ValueRef::{Array, Binary};

        let (_, mut body) = bytes
            .split_first_chunk()
            .filter(|(sum, body)| **sum == checksum(key, body))?;
        let fields = rmpv::decode::read_value_ref(&mut body).ok()?;
        let [
            Binary(code),
            Binary(log),
            Array(read),
            Binary(hashes),
            Array(absent),
        ] = &fields.as_array()?[..]
        else {
            return None;
        };
        let paths = |values: &[ValueRef<'_>]| -> Option<Vec<PathBuf>> {
            let path = |value: &ValueRef<'_>| match value {
                Binary(bytes) => Some(path_from_bytes(bytes)),
                _ => None,
            };
            values.iter().map(path).collect()
        };
        let hashes = hashes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u128::from_le_bytes);
        Some(Self {
            code_object: code.to_vec(),
            log: String::from_utf8_lossy(log).into_owned(),
            headers: Headers {
                read: paths(read)?.into_iter().zip(hashes).collect(),
                absent: paths(absent)?,
            },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(size: usize) -> Entry {
        Entry {
            code_object: vec![7; size],
            log: "warning".into(),
            headers: Headers::default(),
        }
    }

    #[test]
    fn any_damage_to_an_entry_is_a_miss() {
        let mut entry = entry(40);
        entry.headers = Headers {
            read: vec![("a.h".into(), 1 << 100)],
            absent: vec!["b/a.h".into()],
        };
        let bytes = entry.encode(5).unwrap();
        assert_eq!(Entry::decode(5, &bytes), Some(entry));
        assert_eq!(Entry::decode(6, &bytes), None);
        for at in 0..bytes.len() {
            assert_eq!(Entry::decode(5, &bytes[..at]), None);
            let mut damaged = bytes.clone();
            damaged[at] ^= 1;
            assert_eq!(Entry::decode(5, &damaged), None);
        }
    }

    #[test]
    fn the_least_recently_used_entry_and_abandoned_files_go_first() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache {
            directory: dir.path().into(),
            max_bytes: 3500,
        };
        let age = |path: &Path, hours: u64| {
            let time = SystemTime::now() - Duration::from_secs(hours * 3600);
            File::open(path).unwrap().set_modified(time).unwrap();
        };
        for key in 1..=3 {
            cache.store(key, &entry(1000));
            age(&cache.path(key), 10 - key as u64);
        }
        for name in ["old.partial", "new.partial"] {
            fs::write(dir.path().join(name), "half").unwrap();
        }
        age(&dir.path().join("old.partial"), 2);
        assert!(cache.load(1).is_some());
        cache.store(4, &entry(1000));
        cache.store(5, &entry(4000));
        assert_eq!(
            [1, 2, 3, 4, 5].map(|key| cache.load(key).is_some()),
            [true, false, true, true, false]
        );
        assert!(!dir.path().join("old.partial").exists());
        assert!(dir.path().join("new.partial").exists());
    }
}
