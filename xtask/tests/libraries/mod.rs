//! What the C libraries do to the memory of the process that loads them.

use std::path::PathBuf;
use std::sync::Once;

use crate::{Fixture, text};

/// Builds the program, and gives the folder of the libraries.
fn build(fixture: &Fixture) -> PathBuf {
    static BUILT: Once = Once::new();
    let options = ["-g", "-o", "objects", "-ldl", "-lOpenCL"];
    BUILT.call_once(|| fixture.build("cc", "objects.c", &options));
    let program = PathBuf::from(fixture.ironwave().get_program());
    program.ancestors().nth(2).unwrap().join("lib/ironwave")
}

pub fn the_c_libraries_pass_memcheck(fixture: &Fixture) {
    let libraries = build(fixture);
    let memcheck = |cases: &[&str]| {
        let mut valgrind = fixture.command("valgrind".as_ref());
        valgrind.env("LD_LIBRARY_PATH", &libraries);
        valgrind.env("OCL_ICD_VENDORS", libraries.join("libironwave_cl.so"));
        valgrind.args(["--quiet", "--error-exitcode=99", "--fair-sched=try"]);
        valgrind.args(["--leak-check=full", "--read-inline-info=no"]);
        valgrind.args([
            "--show-leak-kinds=definite",
            "--errors-for-leak-kinds=definite",
        ]);
        valgrind.arg("./objects").args(cases).output().unwrap()
    };
    assert_eq!(text(memcheck(&["hip", "opencl", "abandon"])), "done\n");
    assert_eq!(memcheck(&["leak"]).status.code(), Some(99));
}
