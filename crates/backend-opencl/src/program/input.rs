//! Turns a [`Source`] into the text and the option string that a driver takes.
//!
//! Drivers split options at spaces, and do not agree on quoting. So macros become lines before
//! the text, and a folder whose path has such characters is reached through a link.

use std::ffi::{CStr, CString};
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use ironwave_core::{Error, Result, Source};
use tempfile::TempDir;

/// The first option, which makes the driver describe parameters.
const DESCRIBE: &str = "-cl-kernel-arg-info";
/// The file name in diagnostics of a source that has none.
const UNNAMED: &str = "source.cl";
/// NVIDIA's and Oclgrind's names for the text. Their diagnostics ignore `#line`.
const DRIVERS_NAMES: [&str; 2] = ["<kernel>", "input.cl"];
/// NVIDIA's compiler says this of every kernel.
const NVIDIA_NOISE: &str = "is a kernel, so overriding noinline attribute";

pub(super) struct Input {
    pub text: Vec<u8>,
    pub options: CString,
    /// Whether the options allow work-groups that do not divide the grid.
    pub partial_groups: bool,
    name: String,
    /// The number of lines before the caller's text.
    prelude_lines: usize,
    folders: Folders,
}

impl Input {
    pub fn new(source: &Source, text: &[u8]) -> Result<Self> {
        let mut folders = Folders::default();
        let mut options = vec![DESCRIBE.to_owned()];
        let mut prelude = String::new();
        if source.headers().next().is_some() {
            options.push(include(&folders.write_headers(source)?));
        }
        let mut given = source.options().iter();
        while let Some(option) = given.next() {
            let (flag, value) = match option.split_at_checked(2) {
                Some((flag @ ("-D" | "-U" | "-I"), "")) => {
                    let value = given.next().ok_or_else(|| bad(option, "lacks its value"))?;
                    (flag, value.as_str())
                }
                Some((flag @ ("-D" | "-U" | "-I"), value)) => (flag, value.trim_start()),
                _ => (option.as_str(), ""),
            };
            match flag {
                "-D" => {
                    let (name, body) = value.split_once('=').unwrap_or((value, "1"));
                    let body = body.replace(['\r', '\n'], " ");
                    prelude += &format!("#define {name} {body}\n\n");
                }
                "-U" => prelude += &format!("#undef {value}\n"),
                "-I" => options.push(include(&folders.reach(Path::new(value))?)),
                // OpenCL has two levels of optimisation.
                "-O0" => options.push("-cl-opt-disable".to_owned()),
                "-O" | "-O1" | "-O2" | "-O3" | "-Os" | "" => {}
                _ if flag.contains(char::is_whitespace) => {
                    return Err(bad(option, "has a space; pass each option by itself"));
                }
                _ => options.push(option.clone()),
            }
        }
        let name = source.name().unwrap_or(UNNAMED).to_owned();
        let quoted = name.replace('\\', "\\\\").replace('"', "\\\"");
        prelude += &format!("#line 1 \"{}\"\n", quoted.replace(char::is_control, "?"));

        let standard = options.iter().rev();
        let standard = standard.filter_map(|it| it.strip_prefix("-cl-std=")).next();
        let partial_groups = standard.is_some_and(|it| !it.to_uppercase().starts_with("CL1."))
            && !options.iter().any(|it| it == "-cl-uniform-work-group-size");
        let options = options.join(" ");
        Ok(Self {
            text: [prelude.as_bytes(), text, b"\n"].concat(),
            options: CString::new(&*options).map_err(|_| bad(&options, "has a NUL byte"))?,
            partial_groups,
            name,
            prelude_lines: prelude.lines().count(),
            folders,
        })
    }

    pub fn undescribed_options(&self) -> &CStr {
        &self.options.as_c_str()[DESCRIBE.len()..]
    }

    /// Rewrites a build log to speak of the caller's files and lines.
    pub fn restore_names(&self, log: &str) -> String {
        let lines = log.lines().filter(|line| !line.contains(NVIDIA_NOISE));
        let lines: Vec<String> = lines.map(|line| self.renumber(line)).collect();
        let mut log = lines.join("\n");
        for (ours, theirs) in &self.folders.stand_ins {
            log = log.replace(ours, theirs);
        }
        log.trim().to_owned()
    }

    fn renumber(&self, line: &str) -> String {
        let renumbered = DRIVERS_NAMES.iter().find_map(|&name| {
            let (before, after) = line.split_once(name)?;
            if name == self.name || !(before.is_empty() || before.ends_with(' ')) {
                return None;
            }
            let (number, rest) = after.strip_prefix(':')?.split_once(':')?;
            let number = number.parse::<usize>().ok()?;
            let number = number.checked_sub(self.prelude_lines)?;
            Some(format!("{before}{}:{number}:{rest}", self.name))
        });
        renumbered.unwrap_or_else(|| line.to_owned())
    }
}

fn bad(option: &str, problem: &str) -> Error {
    let log = format!("error: the option {option:?} {problem}");
    Error::Build { log }
}

/// Whether every driver reads this path from an option as it is.
fn is_plain(path: &Path) -> bool {
    let special = |c: char| c.is_whitespace() || "\"'#".contains(c) || (cfg!(unix) && c == '\\');
    path.to_str().is_some_and(|path| !path.contains(special))
}

fn include(folder: &Path) -> String {
    let quote = if is_plain(folder) { "" } else { "\"" };
    format!("-I {quote}{}{quote}", folder.display())
}

/// The temporary files of one build.
#[derive(Default)]
struct Folders {
    root: Option<TempDir>,
    /// Each temporary path, and what a log should say in its place.
    stand_ins: Vec<(String, String)>,
}

impl Folders {
    /// A path for a new folder, which logs show as `shown`.
    fn next(&mut self, shown: &Path) -> Result<PathBuf> {
        let root = match &self.root {
            Some(root) => root,
            None => {
                let mut parent = std::env::temp_dir();
                if cfg!(unix) && !is_plain(&parent) {
                    parent = "/tmp".into();
                }
                let root = TempDir::with_prefix_in("ironwave-", &parent);
                self.root.insert(root.map_err(unwritable(&parent))?)
            }
        };
        let path = root.path().join(self.stand_ins.len().to_string());
        let prefix = |folder: &Path| folder.join("").display().to_string();
        self.stand_ins.push((prefix(&path), prefix(shown)));
        Ok(path)
    }

    fn write_headers(&mut self, source: &Source) -> Result<PathBuf> {
        let folder = self.next(Path::new(""))?;
        for (name, text) in source.headers() {
            let inside =
                |part: Component<'_>| matches!(part, Component::Normal(_) | Component::CurDir);
            if name.is_empty() || !Path::new(name).components().all(inside) {
                let reason = format!("`{name}` must be a relative path without `..`");
                return Err(Error::invalid("header name", reason));
            }
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap_or(&folder))
                .and_then(|()| fs::write(&path, text))
                .map_err(unwritable(&path))?;
        }
        Ok(folder)
    }

    /// A path to `folder` that fits in an option, where the system has links.
    fn reach(&mut self, folder: &Path) -> Result<PathBuf> {
        #[cfg(unix)]
        if !is_plain(folder) {
            let link = self.next(folder)?;
            std::path::absolute(folder)
                .and_then(|target| std::os::unix::fs::symlink(target, &link))
                .map_err(unwritable(&link))?;
            return Ok(link);
        }
        Ok(folder.to_owned())
    }
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::Build {
        log: format!("error: cannot write to {}: {error}", path.display()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(options: &[&str]) -> Result<Input> {
        let source = Source::opencl("").with_name("a.cl");
        let source = options.iter().fold(source, |it, &o| it.with_option(o));
        Input::new(&source, b"")
    }

    #[test]
    fn partial_groups_need_opencl_c_2() {
        let partial = |options| input(options).unwrap().partial_groups;
        assert!(!partial(&[]));
        assert!(!partial(&["-cl-std=CL2.0", "-cl-std=CL1.2"]));
        assert!(partial(&["-cl-std=CL2.0"]));
        assert!(!partial(&["-cl-std=CL3.0", "-cl-uniform-work-group-size"]));
    }

    #[test]
    fn nvidias_log_gets_the_callers_name_and_lines() {
        let input = input(&["-D", "A=1 + 2"]).unwrap();
        let log = "<kernel>:5:2: warning: hello\n(): Warning: Function k is a kernel, so \
                   overriding noinline attribute. The function may be inlined when called.";
        assert_eq!(input.restore_names(log), "a.cl:2:2: warning: hello");
    }

    #[test]
    fn a_malformed_option_is_named() {
        for option in ["-D", "-w -Werror", "-w\0"] {
            let error = input(&[option]).err().unwrap();
            assert!(error.to_string().contains(&option[..2]), "{error}");
        }
    }
}
