//! Compiling source text: options, headers and diagnostics.

use std::fs;
use std::path::Path;

use ironwave_core::{Error, Features, Result, Source};

use crate::fixture::{Fixture, assert_error, launch};

cases! { Compiler;
    macros_may_hold_spaces_and_quotes,
    headers_come_from_memory,
    headers_come_from_folders_with_spaces,
    an_error_names_its_file_and_line,
    a_warning_is_in_the_log,
    a_bad_option_is_a_build_error,
    text_need_not_be_utf_8,
    a_program_may_have_no_kernel,
    a_kernel_may_have_no_parameter,
    samplers_and_images_take_nothing_else,
    variables_are_reached_or_refused,
    a_kernel_may_print,
}

const ANSWER: &str = "kernel void answer(global int *out) { *out = ANSWER; }\n";

/// What the kernel `answer` of `source` writes.
pub(super) fn answer(f: &Fixture, source: &Source) -> Result<i32> {
    let (program, out) = (f.context.build_blocking(source)?, f.queue.zeros::<i32>(1)?);
    launch(&f.queue, &program.kernel("answer")?, 1, &out)?;
    Ok(f.read(&out)?[0])
}

fn macros_may_hold_spaces_and_quotes(f: &Fixture) -> Result<()> {
    let source = Source::opencl(ANSWER)
        .with_define("ANSWER", "(sizeof(\"a  b\") + ' ' + TWICE(FLAG))")
        .with_define("TWICE(x)", "2 * x")
        .with_option("-DFLAG")
        .with_option("-O0");
    assert_eq!(answer(f, &source)?, 5 + 32 + 2);
    Ok(())
}

fn headers_come_from_memory(f: &Fixture) -> Result<()> {
    for value in [1, 2] {
        let source = Source::opencl(format!("#include \"lib/outer.h\"\n{ANSWER}"))
            .with_header(
                "lib/outer.h",
                "#include \"inner.h\"\n#define ANSWER (INNER + 10)",
            )
            .with_header("inner.h", format!("#define INNER {value}"));
        assert_eq!(answer(f, &source)?, value + 10);
    }
    Ok(())
}

fn put(path: &Path, text: &str) {
    let written = fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(path, text));
    assert!(written.is_ok(), "{}: {written:?}", path.display());
}

fn headers_come_from_folders_with_spaces(f: &Fixture) -> Result<()> {
    let root = tempfile::tempdir().expect("a temporary folder");
    let (main, plain) = (
        root.path().join("my kernels/main.cl"),
        root.path().join("plain"),
    );
    put(
        &main,
        &format!("#include \"near.h\"\n#include \"far.h\"\n{ANSWER}"),
    );
    put(&main.with_file_name("near.h"), "#define ANSWER (FAR + 10)");
    put(&plain.join("far.h"), "#define FAR 1");
    assert_eq!(
        answer(f, &Source::from_file(&main)?.with_include_dir(&plain))?,
        11
    );
    // No cache may outlive a change to a header.
    let source = Source::opencl(format!("#include \"far.h\"\n{ANSWER}"));
    let source = source.with_include_dir(&plain).with_define("ANSWER", "FAR");
    assert_eq!(answer(f, &source)?, 1);
    put(&plain.join("far.h"), "#define FAR 2");
    assert_eq!(answer(f, &source)?, 2);
    Ok(())
}

fn an_error_names_its_file_and_line(f: &Fixture) -> Result<()> {
    let source = Source::opencl(format!("\n\n{ANSWER}")).with_name("broken.cl");
    let built = f
        .context
        .build_blocking(&source.clone().with_define("OTHER", 1));
    assert_error!(built, Error::Build { .. }, "broken.cl:3:", "ANSWER");
    assert_eq!(answer(f, &source.with_define("ANSWER", 4))?, 4);
    Ok(())
}

fn a_warning_is_in_the_log(f: &Fixture) -> Result<()> {
    // A driver that finds the text in its cache may have no log for it.
    let now = std::time::SystemTime::now();
    let source = Source::opencl(format!("#warning mind the gap\n{ANSWER}// {now:?}"));
    let log = f
        .context
        .build_blocking(&source.with_define("ANSWER", 1))?
        .log();
    assert!(log.contains("mind the gap"), "{log:?}");
    Ok(())
}

fn a_bad_option_is_a_build_error(f: &Fixture) -> Result<()> {
    let source = Source::opencl(ANSWER).with_define("ANSWER", 1);
    let built = f
        .context
        .build_blocking(&source.with_option("-cl-no-such-option"));
    assert_error!(built, Error::Build { .. }, "-cl-no-such-option");
    Ok(())
}

fn text_need_not_be_utf_8(f: &Fixture) -> Result<()> {
    let text = [
        b"\xef\xbb\xbf// caf\xe9\r\n#define ANSWER 8\r\n",
        ANSWER.as_bytes(),
    ];
    assert_eq!(answer(f, &Source::opencl(text.concat()))?, 8);
    Ok(())
}

fn a_program_may_have_no_kernel(f: &Fixture) -> Result<()> {
    let program = f.context.build_blocking(&Source::opencl(""))?;
    assert_eq!(program.kernel_names(), [""; 0]);
    assert_error!(program.kernel("answer"), Error::NotFound { .. });
    Ok(())
}

fn a_kernel_may_have_no_parameter(f: &Fixture) -> Result<()> {
    let text = format!("kernel void before() {{}}\n{ANSWER}kernel void after(void) {{}}");
    let built = f
        .context
        .build_blocking(&Source::opencl(text).with_define("ANSWER", 3))?;
    let alone = f
        .context
        .build_blocking(&Source::opencl("kernel void alone() {}"))?;
    launch(&f.queue, &alone.kernel("alone")?, 1, ())?;
    assert!(!built.log().contains("fatal"), "{}", built.log());
    let loaded = f.context.build_blocking(&Source::binary(built.binary()?))?;
    for program in [built, loaded] {
        let (answer, out) = (program.kernel("answer")?, f.queue.zeros::<i32>(1)?);
        launch(&f.queue, &program.kernel("before")?, 1, ())?;
        launch(&f.queue, &answer, 1, &out)?;
        launch(&f.queue, &program.kernel("after")?, 1, ())?;
        assert_eq!(f.read(&out)?, [3]);
        assert_error!(
            launch(&f.queue, &answer, 1, (1_u64,)),
            Error::Argument { .. },
            "`out`"
        );
    }
    Ok(())
}

fn samplers_and_images_take_nothing_else(f: &Fixture) -> Result<()> {
    let text = "kernel void a(sampler_t how) {} kernel void b(read_only image2d_t picture) {}";
    let program = f.context.build_blocking(&Source::opencl(text))?;
    let launched = launch(&f.queue, &program.kernel("a")?, 1, (1_u64,));
    assert_error!(launched, Error::Argument { .. }, "`how`", "sampler_t");
    let takes_image = program.kernel("b");
    if takes_image.is_err() && !f.has(Features::IMAGES) {
        assert_error!(takes_image, Error::Binary(_), "an image");
        return Ok(());
    }
    let launched = launch(&f.queue, &takes_image?, 1, &f.queue.zeros::<u8>(4)?);
    assert_error!(launched, Error::Argument { .. }, "`picture`", "image2d_t");
    Ok(())
}

fn variables_are_reached_or_refused(f: &Fixture) -> Result<()> {
    if !f.has(Features::PROGRAM_VARIABLES) {
        let variable = f.program()?.variable::<i32>("total", 0);
        assert_error!(variable, Error::Unsupported(_), "`total`");
        return Ok(());
    }
    let source = Source::opencl(format!("global int total = 40;\n{ANSWER}"));
    let source = source
        .with_option("-cl-std=CL2.0")
        .with_define("ANSWER", "++total");
    let (program, out) = (f.context.build_blocking(&source)?, f.queue.zeros::<i32>(1)?);
    let total = program.variable::<i32>("total", 0)?;
    assert_eq!(f.read(&total)?, [40]);
    f.queue.fill(&total, 7)?;
    launch(&f.queue, &program.kernel("answer")?, 1, &out)?;
    assert_eq!((f.read(&out)?, f.read(&total)?), (vec![8], vec![8]));
    assert_error!(program.variable::<i32>("sum", 0), Error::NotFound { .. });
    Ok(())
}

/// The text goes to the process's output, so only `printf`'s result is compared. It is negative
/// on failure. NVIDIA's driver gives the number of arguments otherwise, in place of zero.
fn a_kernel_may_print(f: &Fixture) -> Result<()> {
    let text = r#"kernel void answer(global int *out) {
        *out = 7 + min(0, printf("%s printed %d and %.1f\n", "one kernel", *out + 42, 0.5f));
    }"#;
    assert_eq!(answer(f, &Source::opencl(text))?, 7);
    Ok(())
}
