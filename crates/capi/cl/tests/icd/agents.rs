//! C agents, loaded from `CL_AGENT`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::{output, source, text};

fn compile(file: &Path, flags: &[&str], to: PathBuf) -> String {
    let include = Path::new(env!("CARGO_MANIFEST_DIR")).join("../common/include");
    let mut cc = Command::new("cc");
    cc.arg(file).args(["-Wall", "-Werror", "-pthread"]);
    cc.args(flags).arg("-I").arg(include).arg("-o").arg(&to);
    text(cc.output().unwrap());
    to.to_str().unwrap().into()
}

fn agent(folder: &Path, file: &Path, name: &str, status: i32) -> String {
    let defines = [format!("-DNAME=\"{name}\""), format!("-DSTATUS={status}")];
    let flags = ["-shared", "-fPIC", &defines[0], &defines[1]];
    compile(file, &flags, folder.join(format!("{name}.so")))
}

fn observed(backend: &str, folder: &Path, agents: &str) -> Output {
    let program = compile(&source("observed.c"), &["-lOpenCL"], folder.join("program"));
    let setting = format!("CL_AGENT={agents}");
    output(backend, &["env", &setting, &program].map(Path::new))
}

/// The callbacks of each object, in order. On hardware those of different objects interleave freely.
fn by_object(log: &str) -> BTreeMap<&str, Vec<&str>> {
    let mut objects = BTreeMap::<_, Vec<_>>::new();
    for line in log.lines() {
        let object = line.split(' ').nth(1).unwrap_or_default();
        objects.entry(object).or_default().push(line);
    }
    objects
}

pub fn an_agent_sees_every_callback(backend: &str) {
    let folder = tempfile::tempdir().unwrap();
    let logger = agent(folder.path(), &source("logger.c"), "logger", 0);
    let log = text(observed("sim", folder.path(), &logger));
    if backend == "sim" {
        insta::assert_snapshot!("callbacks", log);
    } else {
        let on_driver = text(observed(backend, folder.path(), &logger));
        assert_eq!(by_object(&on_driver), by_object(&log));
    }
}

pub fn a_bad_agent_is_dropped_and_the_rest_load(backend: &str) {
    let folder = tempfile::tempdir().unwrap();
    let named = |name, status| agent(folder.path(), &source("named.c"), name, status);
    let (first, failing, last) = (named("first", 0), named("failing", -5), named("last", 0));
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../common/examples/count.c");
    let example = agent(folder.path(), &example, "count", 0);
    let list = format!("{first}, ./missing.so,,{failing},libm.so.6,{first},{example},{last}");
    let output = observed(backend, folder.path(), &list);
    let errors = String::from_utf8_lossy(&output.stderr).into_owned();
    for reason in [
        "./missing.so of CL_AGENT: ./missing.so: cannot open",
        "failing.so of CL_AGENT: its OnLoad returned -5",
        "libm.so.6 of CL_AGENT: it has neither vdiAgent_OnLoad nor clAgent_OnLoad",
        "first.so of CL_AGENT: it is listed twice",
        "count: kernel set\ncount: 4 commands, 1 launches, 2 failures\n",
    ] {
        assert!(errors.contains(reason), "{errors}");
    }
    let expected = "last hears\nfirst hears\nlast leaves\nfirst leaves\n";
    assert_eq!(text(output), expected);
}
