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

/// This program as such a child, in the scene's directory, after the shell's commands in `setup`.
fn child(scene: &Scene, setup: &str, line: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{setup}\nexec \"$0\"")]);
    command.arg(std::env::current_exe().unwrap());
    command.envs(scene.variables.clone()).env(CHILD, line);
    command.current_dir(scene.path(""));
    command
}

fn printed(mut command: Command) -> String {
    String::from_utf8(command.output().unwrap().stdout).unwrap()
}

fn own_temporaries(scene: &mut Scene) -> PathBuf {
    let directory = scene.path("tmp");
    fs::create_dir(&directory).unwrap();
    scene.set("TMPDIR", &directory);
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

fn an_endless_file_is_refused(_: Scene) {
    let error = Source::file(Language::OpenCl, "/dev/zero").unwrap_err();
    assert_mentions(error, &["/dev/zero", "more than 256 MiB"]);
}

/// Clang takes many seconds to print this much, so a script stands in for it.
fn an_endless_log_is_cut_off(mut scene: Scene) {
    let script = scene.write("script", "#!/bin/sh\nexec yes 'warning: once more'");
    let clang = scene.path("clang-30");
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
        scene.write(name, "");
    }
    scene.set("IRONWAVE_CLANG", clang);
    scene.set("IRONWAVE_DEVICE_LIBS", scene.path(""));
    assert_stopped(
        scene.opencl(EMPTY, ""),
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

fn an_endless_compilation_is_stopped(mut scene: Scene) {
    let temporaries = own_temporaries(&mut scene);
    scene.set("IRONWAVE_COMPILE_TIMEOUT", "1");
    let text = format!("#include \"{}\"", pipe(&scene).display());
    assert_stopped(
        scene.opencl(&text, ""),
        &["did not end in 1 s", "IRONWAVE_COMPILE_TIMEOUT"],
    );
    assert_eq!(count(&temporaries), 0);
}

fn a_greedy_compilation_is_stopped(mut scene: Scene) {
    scene.set("IRONWAVE_COMPILE_MIB", "100");
    let text = "constant char table[1ul << 32] = {[(1ul << 32) - 1] = 1};";
    assert_stopped(
        scene.opencl(text, ""),
        &["out of memory", "IRONWAVE_COMPILE_MIB"],
    );
}

/// A header that the compiler waits for.
fn pipe(scene: &Scene) -> PathBuf {
    let path = scene.path("pipe.h");
    assert!(
        Command::new("mkfifo")
            .arg(&path)
            .status()
            .unwrap()
            .success()
    );
    path
}

fn a_killed_build_is_cleared_away_and_a_running_one_is_not(mut scene: Scene) {
    let temporaries = own_temporaries(&mut scene);
    let pipe = pipe(&scene);
    scene.write("waits.cl", "#include \"pipe.h\"");
    scene.write("tmp/ironwave-build-notes/mine", "");
    let mut waiting = child(&scene, "", "waits.cl").spawn().unwrap();
    // This opens once the child's compiler reads.
    let writer = fs::File::create(pipe).unwrap();
    scene.opencl(EMPTY, "-Dk=a").unwrap();
    let while_running = count(&temporaries);
    waiting.kill().unwrap();
    waiting.wait().unwrap();
    assert_eq!((while_running, count(&temporaries)), (2, 2));
    scene.opencl(EMPTY, "-Dk=b").unwrap();
    assert_eq!(count(&temporaries), 1);
    assert!(scene.path("tmp/ironwave-build-notes/mine").exists());
    drop(writer);
}

/// The log makes the entry larger than any file of the build itself.
fn a_failed_write_never_poisons_the_cache(mut scene: Scene) {
    own_temporaries(&mut scene);
    let warning = format!("_Pragma(\"message \\\"{}\\\"\")", "x".repeat(2000));
    scene.write("k.cl", quadrupling(3, &warning) + EMPTY);
    let build = |setup| printed(child(&scene, setup, "k.cl"));
    let (full, killed) = ("trap '' XFSZ; ulimit -f 64", "ulimit -c 0; ulimit -f 64");
    assert_eq!([full, full, killed].map(build), ["k false", "k false", ""]);
    assert_eq!(["", ""].map(build), ["k false", "k true"]);

    scene.write("large.cl", "constant int table[1 << 16] = {1};");
    let error = printed(child(&scene, full, "large.cl"));
    assert_mentions(error, &["cannot write in", "tmp: File too large"]);
}

fn names_are_never_options(mut scene: Scene) {
    // This is what clang would read for `@inc`.
    scene.write("inc", "elsewhere -Dk=injected");
    scene.write("@inc/a.h", "");
    scene.write("-dir/b.h", "");
    scene.write("@c.h", "");
    scene.write(
        "@src/-o.cl",
        format!("#include <a.h>\n#include <b.h>\n{EMPTY}"),
    );
    fs::create_dir(scene.path("-tmp")).unwrap();
    scene.set("TMPDIR", "-tmp");
    for options in [
        "-I@inc -I-dir -include@c.h",
        "-isystem @inc -I -dir -imacros @c.h",
    ] {
        let line = format!("@src/-o.cl {options}");
        assert_eq!(printed(child(&scene, "", &line)), "k false");
    }
    let mut linker = ironwave_amdgpu::rtc::Linker::new();
    linker.add(b"BC\xc0\xde").unwrap();
    linker.llvm_option("@inc");
    assert_mentions(
        linker.link().unwrap_err(),
        &["`@inc` would be read as a file"],
    );
}
