//! The hooks do not disturb allocators, sanitizers or valgrind.

use crate::{Fixture, assert_fails, text};

pub const JEMALLOC: &str = "/usr/lib/x86_64-linux-gnu/libjemalloc.so.2";

pub fn static_tls_of_any_size_loads(fixture: &Fixture) {
    fixture.build("cc", "tls.c", &["-pthread", "-o", "small"]);
    for size in [700, 3000, 900_000] {
        let (library, define) = (format!("./libtls{size}.so"), format!("-DSIZE={size}"));
        fixture.build(
            "cc",
            "tls.c",
            &["-shared", "-fPIC", &define, "-o", &library],
        );
        let link = ["-pthread", "-Wl,--no-as-needed", &library, "-o", "tls"];
        fixture.build("cc", "tls.c", &link);
        let script = "GLIBC_TUNABLES=glibc.malloc.check=0 ./tls 'two words'";
        let output = text(fixture.run(&["sh", "-c", script]));
        assert_eq!(output, "once\n[two words] [glibc.malloc.check=0]\n");
    }
}

pub fn jemalloc_serves_the_program(fixture: &Fixture) {
    let options = ["-Wl,--no-as-needed", JEMALLOC, "-lOpenCL", "-o", "jemalloc"];
    fixture.build("cc", "squares.c", &options);
    for tool in ["run", "check"] {
        let words = [tool, "env", "MALLOC_CONF=stats_print:true", "./jemalloc"];
        let output = fixture.ironwave().args(words).output().unwrap();
        assert_eq!(output.stdout, b"0 1 4 9\n");
        assert_fails(output, 0, "End jemalloc statistics");
    }
}

pub fn sanitizers_find_only_the_programs_bugs(fixture: &Fixture) {
    for sanitizer in ["address", "leak", "thread"] {
        let (option, program) = (format!("-fsanitize={sanitizer}"), format!("./{sanitizer}"));
        fixture.build("cc", "squares.c", &[&option, "-lOpenCL", "-o", &program]);
        // gcc's TSan fails at random where the system has many bits of randomised addresses.
        let words = ["setarch", "-R", &program, "4"];
        assert!(text(fixture.run(&words)).contains("0 1 4 9"), "{sanitizer}");
        let mut check = fixture.ironwave();
        text(
            check
                .args(["check", "--schedules=1"])
                .args(words)
                .output()
                .unwrap(),
        );
    }
    fixture.build("cc", "overrun.c", &["-fsanitize=address", "-o", "overrun"]);
    let replaced = ["env", "ASAN_OPTIONS=exitcode=7", "./overrun"];
    assert_fails(fixture.run(&replaced), 7, "heap-buffer-overflow");
}

pub fn valgrind_finds_only_the_programs_bugs(fixture: &Fixture) {
    let tls = ["-shared", "-fPIC", "-DSIZE=3000", "-o", "libgrind.so"];
    fixture.build("cc", "tls.c", &tls);
    fixture.build("cc", "overrun.c", &["-o", "grind"]);
    let valgrind = |program| {
        let options = ["--quiet", "--error-exitcode=99", "--leak-check=full"];
        let preloaded = "LD_PRELOAD=$LD_PRELOAD:./libgrind.so exec valgrind \"$@\"";
        fixture.run(&[&["sh", "-c", preloaded, "-"], &options[..], &[program]].concat())
    };
    let clean = valgrind("true");
    assert!(
        clean.status.success() && clean.stderr.is_empty(),
        "{clean:?}"
    );
    fixture.build("cc", "squares.c", &["-lOpenCL", "-o", "ground"]);
    let threads = ["valgrind", "-q", "--error-exitcode=99", "--leak-check=full"];
    text(fixture.run(&[&threads[..], &["--read-inline-info=no", "./ground", "4"]].concat()));
    assert_fails(valgrind("./grind"), 99, "Invalid write of size 1");
}
