//! The files of one compilation.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use super::environment::Environment;
use super::scratch::Scratch;
use super::{CompileError, Source};

/// The source lies this deep, so that `#include "../x.h"` cannot find a stranger's file in `/tmp`.
const DEPTH: usize = 16;

pub(super) struct Workspace {
    root: Scratch,
    /// Holds the source and the headers that were given in memory.
    pub includes: PathBuf,
    pub main: PathBuf,
    /// When the source was written, by the clock that stamps files.
    pub started: SystemTime,
}

impl Workspace {
    pub fn new(env: &Environment, source: &Source, prelude: &str) -> Result<Self, CompileError> {
        let parent = env.path("TMPDIR").unwrap_or_else(std::env::temp_dir);
        let root = Scratch::new(&parent)
            .map_err(CompileError::io("make a temporary directory in", &parent))?;
        let includes = root.path().join(["_"; DEPTH].join("/"));
        for (name, text) in source.headers.iter().rev() {
            let parts = || Path::new(name).components();
            let inside =
                parts().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
            if !inside || parts().all(|part| part == Component::CurDir) {
                let reason =
                    format!("the header name `{name}` is not a relative path without `..`");
                return Err(CompileError::options(reason));
            }
            write(&includes.join(name), text)?;
        }
        let main = includes.join("ironwave-source");
        let start = format!(
            "{prelude}#line 1 \"{}\"\n",
            escape(&source.name.to_string_lossy())
        );
        write(&main, &[start.as_bytes(), &source.text].concat())?;
        let started = fs::metadata(&main)
            .and_then(|file| file.modified())
            .map_err(CompileError::io("read", &main))?;
        Ok(Self {
            root,
            includes,
            main,
            started,
        })
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// Puts the names that the user knows in place of the temporary ones.
    pub fn scrub(&self, log: &str, name: &str) -> String {
        let file = |path: &Path| path.to_string_lossy().into_owned();
        log.replace(&file(&self.main), name)
            .replace(&file(&self.includes.join("")), "")
            .replace(&file(&self.root().join("code.o")), name)
            .replace(&file(&self.root().join("code.bc")), name)
    }
}

fn write(path: &Path, bytes: &[u8]) -> Result<(), CompileError> {
    (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| fs::write(path, bytes))
        .map_err(CompileError::io("write", path))
}

/// A file name as the inside of a C string literal.
fn escape(name: &str) -> String {
    let name = name.replace(char::is_control, " ");
    name.replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('?', "\\?")
}
