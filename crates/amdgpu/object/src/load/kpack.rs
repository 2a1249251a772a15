//! ROCm's kpack archives, which hold the code objects that were taken out of its libraries.
//!
//! Such a library has a [`Reference`] in place of its fat binaries. An archive is `KPAK`, a 32-bit
//! version, the 64-bit offset of a MessagePack table of contents, the code, and that table.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use rmpv::ValueRef;

use super::msgpack::{self, Map, array, text};
use super::{LoadError, bundle, corrupt, within};
use crate::limits::{MAX_BUNDLE_BYTES, MAX_METADATA_BYTES};
use crate::{Model, Target};

/// What a search path has in place of the target.
const PLACEHOLDER: &str = "@GFXARCH@";

/// Says under which name, and in which archives, a library's code objects are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    name: String,
    paths: Vec<String>,
}

impl Reference {
    /// The most bytes that a reference takes.
    pub const MAX_BYTES: usize = 64 << 10;

    /// Reads the reference that `bytes` start with.
    pub fn parse(bytes: &[u8]) -> Result<Self, LoadError> {
        let value = msgpack::parse(bytes, &mut 0)?;
        let map = Map::new(&value)?;
        let paths = map.require("kpack_search_paths", array)?;
        Ok(Self {
            name: map.require("kernel_name", text)?,
            paths: paths.iter().filter_map(text).collect(),
        })
    }

    /// The simulated processors that have an archive, for a reference in the file `library`.
    pub fn targets(&self, library: &Path) -> Vec<Target> {
        let has = |device: &Target| self.archives(library, device).iter().any(|it| it.is_file());
        Model::ALL.iter().map(Model::target).filter(has).collect()
    }

    /// The archives that could have code for `device`, for a reference in the file `library`.
    ///
    /// As in ROCm, `ROCM_KPACK_PATH` replaces the list, and `ROCM_KPACK_PATH_PREFIX` goes before it.
    fn archives(&self, library: &Path, device: &Target) -> Vec<PathBuf> {
        let listed = |name| -> Option<Vec<PathBuf>> {
            let list = std::env::var_os(name).filter(|list| !list.is_empty())?;
            Some(std::env::split_paths(&list).collect())
        };
        listed("ROCM_KPACK_PATH").unwrap_or_else(|| {
            let mut archives = listed("ROCM_KPACK_PATH_PREFIX").unwrap_or_default();
            let directory = library.parent().unwrap_or(library);
            for path in &self.paths {
                let named = |target: &Target| path.replace(PLACEHOLDER, &target.to_string());
                archives.extend(
                    device
                        .compatible()
                        .iter()
                        .map(|it| directory.join(named(it))),
                );
            }
            archives.dedup();
            archives
        })
    }
}

/// The archives that have been opened, so that each table of contents is read once.
#[derive(Debug, Default)]
pub struct Archives(HashMap<PathBuf, Archive>);

impl Archives {
    /// The code object that suits `device` best, of fat binary number `index` in the file `library`.
    pub fn code_object(
        &mut self,
        reference: &Reference,
        library: &Path,
        index: u64,
        device: &Target,
    ) -> Result<Vec<u8>, LoadError> {
        let key = format!("{}#{index}", reference.name);
        let (mut best, mut damaged) = (None, None);
        for path in reference.archives(library, device) {
            let archive = match self.0.entry(path.clone()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(_) if !path.is_file() => continue,
                Entry::Vacant(new) => match Archive::open(&path) {
                    Ok(archive) => new.insert(archive),
                    Err(error) => {
                        damaged = damaged.or(Some(in_archive(&path, &error)));
                        continue;
                    }
                },
            };
            for (target, place) in archive.contents.get(&key).into_iter().flatten() {
                let fit = device.fit(target);
                if fit > best.as_ref().map(|(fit, _, _)| *fit) {
                    best = fit.map(|fit| (fit, path.clone(), *place));
                }
            }
        }
        match best {
            Some((_, path, place)) => place.load(&path).map_err(|error| in_archive(&path, &error)),
            None => Err(damaged.unwrap_or_else(|| LoadError::Archive {
                reason: format!(
                    "no code for {device}: {} keeps its code in kpack archives ({}), and none has \
                     `{key}`; install its device package for {}",
                    library.display(),
                    reference.paths.join(", "),
                    device.processor()
                ),
            })),
        }
    }
}

fn in_archive(path: &Path, error: &LoadError) -> LoadError {
    let reason = format!("in the kpack archive {}: {error}", path.display());
    LoadError::Archive { reason }
}

#[derive(Debug)]
struct Archive {
    /// By a library's name, `#`, and the number of its fat binary.
    contents: HashMap<String, Vec<(Target, Place)>>,
}

/// Where a code object is in its archive.
#[derive(Clone, Copy, Debug)]
struct Place {
    offset: u64,
    size: u64,
    is_compressed: bool,
}

impl Archive {
    fn open(path: &Path) -> Result<Self, LoadError> {
        let file = &File::open(path).map_err(corrupt)?;
        if read(file, 0, 4)? != b"KPAK" {
            return Err(corrupt("it does not begin with KPAK"));
        }
        let (version, start) = (integer(file, 4, 4)?, integer(file, 8, 8)?);
        if version != 1 {
            let what = format!("version {version} of the kpack format");
            return Err(LoadError::Unsupported { what });
        }
        let size = (file.metadata().map_err(corrupt)?.len()).saturating_sub(start);
        let size = within("the table of contents' size", size, MAX_METADATA_BYTES)?;
        let table = read(file, start, size)?;
        let table = msgpack::parse(&table, &mut 0)?;
        let table = Map::new(&table)?;
        let places = places(file, table)?;
        let mut contents = HashMap::new();
        for (key, targets) in Map::new(table.require("toc", Some)?)?.entries() {
            let mut found = Vec::new();
            for (target, entry) in Map::new(targets)?.entries() {
                let place = |ordinal: &ValueRef<'_>| places.get(msgpack::number(ordinal)? as usize);
                let place = *Map::new(entry)?.require("ordinal", place)?;
                found.extend(text(target).and_then(|id| Some((id.parse().ok()?, place))));
            }
            contents.extend(text(key).map(|key| (key, found)));
        }
        Ok(Self { contents })
    }
}

/// The code objects of an archive, by their ordinals.
fn places(file: &File, table: Map<'_>) -> Result<Vec<Place>, LoadError> {
    let mut places = Vec::new();
    match table.get("compression_scheme", text)?.as_deref() {
        None | Some("none") => {
            for blob in table.require("blobs", array)? {
                let field = |key| Map::new(blob)?.require(key, ValueRef::as_u64);
                places.push(Place {
                    offset: field("offset")?,
                    size: field("size")?,
                    is_compressed: false,
                });
            }
        }
        // A count, and then each frame after its size.
        Some("zstd-per-kernel") => {
            let start = table.require("zstd_offset", ValueRef::as_u64)?;
            let count = within("the number of frames", integer(file, start, 4)?, 1 << 20)?;
            let mut next = start + 4;
            for _ in 0..count {
                let (size, offset) = (integer(file, next, 4)?, next + 4);
                places.push(Place {
                    offset,
                    size,
                    is_compressed: true,
                });
                next = offset + size;
            }
        }
        Some(scheme) => {
            let what = format!("the compression scheme {scheme:?}");
            return Err(LoadError::Unsupported { what });
        }
    }
    Ok(places)
}

impl Place {
    fn load(self, path: &Path) -> Result<Vec<u8>, LoadError> {
        let size = within("its size", self.size, MAX_BUNDLE_BYTES)?;
        let stored = read(&File::open(path).map_err(corrupt)?, self.offset, size)?;
        if !self.is_compressed {
            return Ok(stored);
        }
        let most = usize::try_from(bundle::most_expanded(&stored)).unwrap_or(usize::MAX);
        match bundle::unzstd(&stored, most) {
            Ok(plain) if plain.is_empty() => {
                Err(corrupt("it decompresses to nothing, or too much"))
            }
            plain => plain.map_err(|error| corrupt(format!("it does not decompress: {error}"))),
        }
    }
}

fn read(mut file: &File, offset: u64, size: u64) -> Result<Vec<u8>, LoadError> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset)).map_err(corrupt)?;
    match file.take(size).read_to_end(&mut bytes).map_err(corrupt)? as u64 == size {
        true => Ok(bytes),
        false => Err(corrupt("the file is truncated")),
    }
}

fn integer(file: &File, offset: u64, size: u64) -> Result<u64, LoadError> {
    Ok(bundle::little_endian(&read(file, offset, size)?))
}
