//! Loading the libraries that `CL_AGENT` names, and unloading them.

use std::ffi::{OsStr, c_void};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use crate::interface::{Loaded, OpenCl};
use crate::lock;

type OnLoad = unsafe extern "C" fn(&Loaded) -> i32;
type OnUnload = unsafe extern "C" fn(&Loaded);

/// In the order of loading. An agent is never freed, since its threads may keep the pointer.
static AGENTS: LazyLock<Mutex<Arc<[&'static Loaded]>>> = LazyLock::new(Mutex::default);
static EXITS: Mutex<Vec<Exit>> = Mutex::new(Vec::new());

/// What undoes the loading of one agent.
struct Exit {
    agent: &'static Loaded,
    on_unload: Option<OnUnload>,
    /// Each entry of the dispatch table, and what it was before.
    entries: Vec<(&'static AtomicPtr<c_void>, AtomicPtr<c_void>)>,
}

pub(crate) fn agents() -> Arc<[&'static Loaded]> {
    lock(&AGENTS).clone()
}

fn names() -> Vec<Vec<u8>> {
    let list = std::env::var_os("CL_AGENT").unwrap_or_default();
    let names = list.as_bytes().split(|&byte| byte == b',');
    let names = names.map(<[u8]>::trim_ascii).filter(|it| !it.is_empty());
    names.map(Vec::from).collect()
}

/// Whether `CL_AGENT` names a library.
pub fn is_requested() -> bool {
    !names().is_empty()
}

/// Loads the agents, the first time that it is called. One that fails is reported and dropped.
pub fn load(opencl: Option<OpenCl>) {
    // An agent's OnLoad may call back into whatever called this.
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    if HAS_BEGUN.swap(true, SeqCst) {
        return;
    }
    let mut seen = Vec::new();
    for name in names() {
        let name = OsStr::from_bytes(&name);
        if let Err(reason) = load_one(name, opencl, &mut seen) {
            let name = name.display();
            let line = format!("ironwave: dropped the agent {name} of CL_AGENT: {reason}\n");
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
    }
}

fn load_one(name: &OsStr, opencl: Option<OpenCl>, seen: &mut Vec<usize>) -> Result<(), String> {
    // SAFETY: whoever set the variable vouches for the library. A missing symbol must fail here,
    // and not in a callback.
    let library = unsafe { Library::open(Some(name), RTLD_NOW | RTLD_LOCAL) };
    // Its code may have started a thread, or be in the dispatch table.
    let library = &*Box::leak(Box::new(library.map_err(|error| error.to_string())?));
    let find = |prefix: &&str| {
        let symbol = |suffix: &str| format!("{prefix}Agent_{suffix}").into_bytes();
        // SAFETY: the header gives the types of these names.
        unsafe {
            let on_load = *library.get::<OnLoad>(&symbol("OnLoad")).ok()?;
            let on_unload = library.get::<OnUnload>(&symbol("OnUnload"));
            Some((on_load, on_unload.ok().map(|it| *it)))
        }
    };
    let found = ["vdi", "cl"].iter().find_map(find);
    let (on_load, on_unload) = found.ok_or("it has neither vdiAgent_OnLoad nor clAgent_OnLoad")?;
    // It would take its own entries of the dispatch table for ours, and call them for ever.
    if seen.contains(&(on_load as usize)) {
        return Err("it is listed twice".into());
    }
    seen.push(on_load as usize);

    let agent = &*Box::leak(Box::new(Loaded::new(opencl)));
    let entries = opencl.iter().flat_map(|it| it.dispatch);
    let entries = entries.map(|it| (it, AtomicPtr::new(it.load(SeqCst))));
    let exit = Exit {
        agent,
        on_unload,
        entries: entries.collect(),
    };
    let listed = agents().iter().copied().chain([agent]).collect();
    *lock(&AGENTS) = listed;
    // SAFETY: as for the library.
    match unsafe { on_load(agent) } {
        0 => {
            lock(&EXITS).push(exit);
            Ok(())
        }
        status => {
            exit.silence();
            Err(format!("its OnLoad returned {status}"))
        }
    }
}

impl Exit {
    fn silence(&self) {
        let others = agents().to_vec().into_iter();
        *lock(&AGENTS) = others.filter(|it| !std::ptr::eq(*it, self.agent)).collect();
        for (entry, before) in &self.entries {
            entry.store(before.load(SeqCst), SeqCst);
        }
    }
}

/// Unloads the agents, the last loaded first.
pub fn unload() {
    let exits = std::mem::take(&mut *lock(&EXITS));
    for exit in exits.into_iter().rev() {
        exit.silence();
        if let Some(on_unload) = exit.on_unload {
            // SAFETY: as for the library.
            unsafe { on_unload(exit.agent) };
        }
    }
}
