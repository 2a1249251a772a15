//! The `ironwave` program, run as a user runs it.

mod page;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use ironwave::{BackendKind, Options};
use ironwave_amdgpu::{CodeObject, Compiler, Language, Target};
use libtest_mimic::{Arguments, Trial};
use tempfile::TempDir;

macro_rules! trials {
    ($present:expr, $need:expr => $($test:ident),+ $(,)?) => {
        [$(trial(stringify!($test), $present, $need, $test)),+].into_iter()
    };
}

fn trial(name: &str, present: bool, need: &str, test: fn(Fixture)) -> Trial {
    let trial = Trial::test(name, move || {
        test(Fixture(tempfile::tempdir()?));
        Ok(())
    });
    if present {
        trial
    } else {
        trial.with_kind(need).with_ignored_flag(true)
    }
}

fn main() {
    let compiles = |language| Compiler::new().find(language, &Target::gfx90a()).is_ok();
    let (clang, hip) = (compiles(Language::OpenCl), compiles(Language::Hip));
    let driver = Options::new()
        .with_backend(BackendKind::OpenCl)
        .open_blocking()
        .is_ok();
    let trials = trials!(true, "" =>
        the_demo_needs_no_compiler, a_flag_wins_over_its_variable, bad_settings_are_named, info_says_what_is_missing,
        a_missing_backend_is_never_replaced, a_closed_pipe_is_no_failure, compile_refuses_before_it_starts,
    )
    .chain(trials!(driver, "needs an OpenCL driver" => the_demo_runs_on_a_driver))
    .chain(trials!(clang, "needs clang" =>
        compile_passes_its_options_on, a_failure_keeps_the_old_output, the_cache_follows_the_working_directory,
    ))
    .chain(trials!(hip, "needs clang and HIP's headers" => compile_takes_hip));
    let trials = trials.chain(page::trials());
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit();
}

/// An empty working directory.
struct Fixture(TempDir);

/// Settings under which no compiler and no OpenCL driver is found.
const BARE: &[(&str, &str)] = &[
    ("IRONWAVE_HIP_LIBRARY", "/nonexistent"),
    ("IRONWAVE_CLANG", "./absent"),
    ("OCL_ICD_VENDORS", "./absent"),
    ("OCL_ICD_FILENAMES", ""),
];

struct Ran {
    status: i32,
    out: String,
    err: String,
}

impl Ran {
    #[track_caller]
    fn prints(&self, parts: &[&str]) {
        assert_eq!(self.status, 0, "{}", self.err);
        assert!(
            parts.iter().all(|part| self.out.contains(part)),
            "expected {parts:?} in: {}",
            self.out
        );
    }

    #[track_caller]
    fn fails(&self, status: i32, parts: &[&str]) {
        assert_eq!(self.status, status, "{}", self.err);
        assert!(
            parts.iter().all(|part| self.err.contains(part)),
            "expected {parts:?} in: {}",
            self.err
        );
    }
}

impl Fixture {
    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn command(&self, args: &str, variables: &[(&str, &str)]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ironwave"));
        for name in ["IRONWAVE_BACKEND", "IRONWAVE_SEED", "IRONWAVE_LOG"] {
            command.env_remove(name);
        }
        command
            .args(args.split_whitespace())
            .current_dir(self.0.path());
        command
            .env("IRONWAVE_CACHE_DIR", self.path("cache"))
            .envs(variables.iter().copied());
        command
    }

    fn run(&self, args: &str, variables: &[(&str, &str)]) -> Ran {
        let output = self.command(args, variables).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran {
            status: output.status.code().unwrap(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    fn object(&self, name: &str) -> CodeObject {
        CodeObject::parse(&fs::read(self.path(name)).unwrap(), &Target::gfx90a()).unwrap()
    }
}

fn the_demo_needs_no_compiler(fixture: Fixture) {
    let ran = fixture.run("demo", BARE);
    ran.prints(&[
        "backend sim, seed 0",
        "matmul",
        "reduce",
        "histogram",
        "pipeline",
        "All 4 results match",
    ]);
    assert_eq!(
        (ran.out.matches(" ok\n").count(), ran.err.as_str()),
        (4, "")
    );
}

fn the_demo_runs_on_a_driver(fixture: Fixture) {
    fixture
        .run("demo", &[("IRONWAVE_BACKEND", "OpenCL")])
        .prints(&["backend opencl", "All 4 results match"]);
}

fn a_flag_wins_over_its_variable(fixture: Fixture) {
    fixture
        .run("demo", &[("IRONWAVE_SEED", "5"), ("IRONWAVE_BACKEND", "")])
        .prints(&["seed 5"]);
    let variables = [("IRONWAVE_SEED", "5"), ("IRONWAVE_BACKEND", "hip")];
    fixture
        .run("--seed 9 demo --backend SIM", &variables)
        .prints(&["backend sim, seed 9"]);
}

fn bad_settings_are_named(fixture: Fixture) {
    fixture
        .run("demo --backend cuda", &[])
        .fails(2, &["cuda", "sim, hip and opencl"]);
    fixture.run("demo --seed x", &[]).fails(2, &["--seed"]);
    fixture.run("", &[]).fails(2, &["Usage"]);
    for (name, value) in [
        ("IRONWAVE_SEED", "-1"),
        ("IRONWAVE_BACKEND", "cuda"),
        ("IRONWAVE_LOG", "a=loud"),
        ("IRONWAVE_LOG", "warning"),
    ] {
        fixture
            .run("info", &[(name, value)])
            .fails(1, &[name, value]);
    }
    let threads = [("IRONWAVE_THREADS", "all")];
    fixture
        .run("demo", &threads)
        .fails(1, &["IRONWAVE_THREADS", "all"]);
}

fn info_says_what_is_missing(fixture: Fixture) {
    fixture.run("info", BARE).prints(&[
        "sim (selected): 2 devices",
        "gfx90a",
        "OpenCL C compiler: none",
        "apt install",
        "hip: not available",
        "opencl: not available",
    ]);
}

fn a_missing_backend_is_never_replaced(fixture: Fixture) {
    for command in ["demo", "info"] {
        fixture
            .run(&format!("{command} --backend hip"), BARE)
            .fails(1, &["hip backend is not available"]);
        fixture
            .run(&format!("{command} --backend opencl"), BARE)
            .fails(1, &["opencl backend is not available"]);
    }
}

fn a_closed_pipe_is_no_failure(fixture: Fixture) {
    for (args, status) in [
        ("info", 0),
        ("demo", 0),
        ("--help", 0),
        ("completions zsh", 0),
        ("demo --backend hip", 1),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = fixture.command(args, BARE);
        command
            .env("IRONWAVE_LOG", "trace")
            .stdout(writer.try_clone().unwrap())
            .stderr(writer);
        assert_eq!(command.status().unwrap().code(), Some(status), "{args}");
    }
}

fn compile_refuses_before_it_starts(fixture: Fixture) {
    let text = "kernel void k() {}";
    for name in ["k.cl", "k.txt", "k.h"] {
        fixture.write(name, text);
    }
    std::os::unix::fs::symlink("k.txt", fixture.path("link")).unwrap();
    for (args, message) in [
        ("k.cl -o ./k.cl", "is the source file"),
        ("-x cl k.txt -o link", "is the source file"),
        ("k.cl -o k.h", "looks like a source file"),
        ("k.txt -o out", "-x opencl"),
        ("absent.cl -o out", "cannot read absent.cl"),
        ("k.cl -o out -- -E", "`-E`"),
        ("k.cl -o out", "apt install clang-19"),
    ] {
        fixture
            .run(&format!("compile {args}"), BARE)
            .fails(1, &[message]);
    }
    assert!(
        ["k.cl", "k.txt", "k.h"]
            .iter()
            .all(|name| fs::read_to_string(fixture.path(name)).unwrap() == text)
    );
    assert!(!fixture.path("out").exists());
}

fn compile_passes_its_options_on(fixture: Fixture) {
    fixture.write(
        "src/k.cl",
        "#include <n.h>\n#warning noted\nkernel void NAME() {}",
    );
    fixture.write("inc/n.h", "#define NAME CHOICE");
    let ran = fixture.run(
        "compile src/k.cl -UCHOICE -DCHOICE=mine -isystem inc -O0 -g -std=CL2.0 --code-object-version 4 -o out",
        &[],
    );
    ran.prints(&[]);
    assert!(
        ran.err.starts_with("src/k.cl:2:2: warning: noted"),
        "{}",
        ran.err
    );
    let object = fixture.object("out");
    assert_eq!(
        (
            object.version(),
            object.kernel("mine").unwrap().language_version
        ),
        (4, Some([2, 0]))
    );
    assert!(
        object
            .elf()
            .windows(11)
            .any(|bytes| bytes == b".debug_line")
    );
}

fn a_failure_keeps_the_old_output(fixture: Fixture) {
    fixture.write("bad.cl", "kernel void k() { oops }");
    fixture.write("good.cl", "kernel void k() {}");
    fixture.write("dir/out", "old");
    fixture
        .run("compile bad.cl -o dir/out", &[])
        .fails(1, &["bad.cl:1:19: error"]);
    assert_eq!(fs::read_to_string(fixture.path("dir/out")).unwrap(), "old");
    fixture
        .run("compile good.cl -o absent/out", &[])
        .fails(1, &["cannot write absent/out"]);
    fixture.run("compile good.cl -o dir/out", &[]).prints(&[]);
    assert!(fixture.object("dir/out").kernel("k").is_some());
    assert_eq!(fs::read_dir(fixture.path("dir")).unwrap().count(), 1);
}

fn the_cache_follows_the_working_directory(fixture: Fixture) {
    for dir in ["one", "two"] {
        fixture.write(
            &format!("{dir}/k.cl"),
            "#include <n.h>\nkernel void NAME() {}",
        );
        fixture.write(&format!("{dir}/inc/n.h"), &format!("#define NAME {dir}"));
    }
    for (dir, cached) in [("one", false), ("one", true), ("two", false)] {
        let mut command =
            fixture.command("compile k.cl -Iinc -o ../out", &[("IRONWAVE_LOG", "debug")]);
        let log = command
            .current_dir(fixture.path(dir))
            .output()
            .unwrap()
            .stderr;
        assert_eq!(
            String::from_utf8_lossy(&log).contains("found in the cache"),
            cached
        );
        assert!(fixture.object("out").kernel(dir).is_some());
    }
}

fn compile_takes_hip(fixture: Fixture) {
    fixture.write(
        "k.txt",
        "extern \"C\" __global__ void k(int *p) { *p = threadIdx.x; }",
    );
    fixture
        .run("compile -x hip k.txt -std=c++14 -o out", &[])
        .prints(&[]);
    assert!(fixture.object("out").kernel("k").is_some());
}
