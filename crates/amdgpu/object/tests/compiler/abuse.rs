//! Runaway sources, killed builds, a full disk, and names that look like options.

use std::process::Command;

use crate::*;

const CHILD: &str = "IRONWAVE_TEST_COMPILE";

pub fn trials(tools: &Tools) -> Vec<Trial> {
    let bare = trials!(tools.nothing => an_endless_file_is_refused, an_endless_log_is_cut_off);
    let installed = trials!(tools.clang =>
        an_endless_compilation_is_stopped, a_greedy_compilation_is_stopped,
        a_killed_build_is_cleared_away_and_a_running_one_is_not, a_failed_write_never_poisons_the_cache,
        names_are_never_options,
    );
    bare.into_iter().chain(installed).collect()
}

/// In a child: compiles the file and the options in [`CHILD`], and prints the kernel or the error.
pub fn act_as_child() {
    let Ok(line) = std::env::var(CHILD) else {
        return;
    };
    let mut words = line.split(' ');
    let source = file(words.next().unwrap().as_ref());
    match Compiler::new().compile(&source, &CompileOptions::new(Target::gfx90a()).args(words)) {
        Ok(compiled) => print!("{} {}", name(&compiled), compiled.cached),
        Err(error) => print!("{error}"),
    }
    std::process::exit(0);
}

/// This program as such a child, in the fixture's directory, after the shell's commands in `setup`.
fn child(fixture: &Fixture, setup: &str, line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{setup}\nexec \"$0\"")]);
    command.arg(std::env::current_exe().unwrap());
    command.envs(fixture.variables.clone()).env(CHILD, line);
    command.current_dir(fixture.path(""));
    command
}

fn printed(mut command: Command) -> String {
    String::from_utf8(command.output().unwrap().stdout).unwrap()
}

fn own_temporaries(fixture: &mut Fixture) -> PathBuf {
    let directory = fixture.path("tmp");
    fs::create_dir(&directory).unwrap();
    fixture.set("TMPDIR", &directory);
    directory
}

fn count(directory: &Path) -> usize {
    fs::read_dir(directory).unwrap().count()
}

#[track_caller]
fn assert_stopped(result: Result<Compiled, CompileError>, parts: &[&str]) {
    let error = result.unwrap_err();
    assert!(matches!(error, CompileError::Limit { .. }), "{error}");
    assert_mentions(error, parts);
}

fn an_endless_file_is_refused(_: Fixture) {
    let error = Source::file(Language::OpenCl, "/dev/zero").unwrap_err();
    assert_mentions(error, &["/dev/zero", "more than 256 MiB"]);
}

/// Clang takes many seconds to print this much, so a script stands in for it.
fn an_endless_log_is_cut_off(mut fixture: Fixture) {
    let script = fixture.write("script", "#!/bin/sh\nexec yes 'warning: once more'");
    let clang = fixture.path("clang-30");
    // Copied by another process, so that no thread here holds it open for writing when it is run.
    let copied = Command::new("install").arg(script).arg(&clang).status();
    assert!(copied.unwrap().success());
    for name in [
        "ld.lld",
        "opencl.bc",
        "ocml.bc",
        "ockl.bc",
        "oclc_isa_version_90a.bc",
    ] {
        fixture.write(name, "");
    }
    fixture.set("IRONWAVE_CLANG", clang);
    fixture.set("IRONWAVE_DEVICE_LIBS", fixture.path(""));
    assert_stopped(
        fixture.opencl(EMPTY, ""),
        &["more than 16 MiB:\nwarning: once more"],
    );
}

/// A macro whose every level is four of the level below.
fn quadrupling(levels: usize, leaf: &str) -> String {
    let level = |n: usize| format!("#define M{} M{n} M{n} M{n} M{n}\n", n + 1);
    format!(
        "#define M0 {leaf}\n{}M{levels}\n",
        String::from_iter((0..levels).map(level))
    )
}

fn an_endless_compilation_is_stopped(mut fixture: Fixture) {
    let temporaries = own_temporaries(&mut fixture);
    fixture.set("IRONWAVE_COMPILE_TIMEOUT", "1");
    let text = format!("#include \"{}\"", pipe(&fixture).display());
    assert_stopped(
        fixture.opencl(&text, ""),
        &["did not end in 1 s", "IRONWAVE_COMPILE_TIMEOUT"],
    );
    assert_eq!(count(&temporaries), 0);
}

fn a_greedy_compilation_is_stopped(mut fixture: Fixture) {
    fixture.set("IRONWAVE_COMPILE_MIB", "100");
    let text = "constant char table[1ul << 32] = {[(1ul << 32) - 1] = 1};";
    assert_stopped(
        fixture.opencl(text, ""),
        &["out of memory", "IRONWAVE_COMPILE_MIB"],
    );
}

/// A header that the compiler waits for.
fn pipe(fixture: &Fixture) -> PathBuf {
    let path = fixture.path("pipe.h");
    assert!(
        Command::new("mkfifo")
            .arg(&path)
            .status()
            .unwrap()
            .success()
    );
    path
}

fn a_killed_build_is_cleared_away_and_a_running_one_is_not(mut fixture: Fixture) {
    let temporaries = own_temporaries(&mut fixture);
    let pipe = pipe(&fixture);
    fixture.write("waits.cl", "#include \"pipe.h\"");
    fixture.write("tmp/ironwave-build-notes/mine", "");
    let mut waiting = child(&fixture, "", "waits.cl").spawn().unwrap();
    // This opens once the child's compiler reads.
    let writer = fs::File::create(pipe).unwrap();
    fixture.opencl(EMPTY, "-Dk=a").unwrap();
    let while_running = count(&temporaries);
    waiting.kill().unwrap();
    waiting.wait().unwrap();
    assert_eq!((while_running, count(&temporaries)), (2, 2));
    fixture.opencl(EMPTY, "-Dk=b").unwrap();
    assert_eq!(count(&temporaries), 1);
    assert!(fixture.path("tmp/ironwave-build-notes/mine").exists());
    drop(writer);
}

/// The log makes the entry larger than any file of the build itself.
fn a_failed_write_never_poisons_the_cache(mut fixture: Fixture) {
    own_temporaries(&mut fixture);
    let warning = format!("_Pragma(\"message \\\"{}\\\"\")", "x".repeat(2000));
    fixture.write("k.cl", quadrupling(3, &warning) + EMPTY);
    let build = |setup| printed(child(&fixture, setup, "k.cl"));
    let (full, killed) = ("trap '' XFSZ; ulimit -f 64", "ulimit -c 0; ulimit -f 64");
    assert_eq!([full, full, killed].map(build), ["k false", "k false", ""]);
    assert_eq!(["", ""].map(build), ["k false", "k true"]);

    fixture.write("large.cl", "constant int table[1 << 16] = {1};");
    let error = printed(child(&fixture, full, "large.cl"));
    assert_mentions(error, &["cannot write in", "tmp: File too large"]);
}

fn names_are_never_options(mut fixture: Fixture) {
    // This is what clang would read for `@inc`.
    fixture.write("inc", "elsewhere -Dk=injected");
    fixture.write("@inc/a.h", "");
    fixture.write("-dir/b.h", "");
    fixture.write("@c.h", "");
    fixture.write(
        "@src/-o.cl",
        format!("#include <a.h>\n#include <b.h>\n{EMPTY}"),
    );
    fs::create_dir(fixture.path("-tmp")).unwrap();
    fixture.set("TMPDIR", "-tmp");
    for options in [
        "-I@inc -I-dir -include@c.h",
        "-isystem @inc -I -dir -imacros @c.h",
    ] {
        let line = format!("@src/-o.cl {options}");
        assert_eq!(printed(child(&fixture, "", &line)), "k false");
    }
    let mut linker = ironwave_amdgpu::rtc::Linker::new();
    linker.add(b"BC\xc0\xde").unwrap();
    linker.llvm_option("@inc");
    assert_mentions(
        linker.link().unwrap_err(),
        &["`@inc` would be read as a file"],
    );
}
