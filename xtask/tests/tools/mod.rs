//! The hooks do not disturb allocators, sanitizers or valgrind.

use crate::{Scene, assert_fails, text};

pub fn static_tls_of_any_size_loads(scene: &Scene) {
    scene.build("cc", "tls.c", &["-pthread", "-o", "small"]);
    for size in [700, 3000, 900_000] {
        let (library, define) = (format!("./libtls{size}.so"), format!("-DSIZE={size}"));
        scene.build(
            "cc",
            "tls.c",
            &["-shared", "-fPIC", &define, "-o", &library],
        );
        let link = ["-pthread", "-Wl,--no-as-needed", &library, "-o", "tls"];
        scene.build("cc", "tls.c", &link);
        let script = "GLIBC_TUNABLES=glibc.malloc.check=0 ./tls 'two words'";
        let output = text(scene.run(&["sh", "-c", script]));
        assert_eq!(output, "once\n[two words] [glibc.malloc.check=0]\n");
    }
}

pub fn sanitizers_find_only_the_programs_bugs(scene: &Scene) {
    for sanitizer in ["address", "leak", "thread"] {
        let (option, program) = (format!("-fsanitize={sanitizer}"), format!("./{sanitizer}"));
        scene.build("cc", "squares.c", &[&option, "-lOpenCL", "-o", &program]);
        // gcc's TSan fails at random where the system has many bits of randomised addresses.
        let words = ["setarch", "-R", &program, "4"];
        assert!(text(scene.run(&words)).contains("0 1 4 9"), "{sanitizer}");
        let mut check = scene.ironwave();
        text(
            check
                .args(["check", "--schedules=1"])
                .args(words)
                .output()
                .unwrap(),
        );
    }
    scene.build("cc", "overrun.c", &["-fsanitize=address", "-o", "overrun"]);
    let replaced = ["env", "ASAN_OPTIONS=exitcode=7", "./overrun"];
    assert_fails(scene.run(&replaced), 7, "heap-buffer-overflow");
}

pub fn valgrind_finds_only_the_programs_bugs(scene: &Scene) {
    let tls = ["-shared", "-fPIC", "-DSIZE=3000", "-o", "libgrind.so"];
    scene.build("cc", "tls.c", &tls);
    scene.build("cc", "overrun.c", &["-o", "grind"]);
    let valgrind = |program| {
        let options = ["--quiet", "--error-exitcode=99", "--leak-check=full"];
        let preloaded = "LD_PRELOAD=$LD_PRELOAD:./libgrind.so exec valgrind \"$@\"";
        scene.run(&[&["sh", "-c", preloaded, "-"], &options[..], &[program]].concat())
    };
    let clean = valgrind("true");
    assert!(
        clean.status.success() && clean.stderr.is_empty(),
        "{clean:?}"
    );
    scene.build("cc", "squares.c", &["-lOpenCL", "-o", "ground"]);
    let threads = ["valgrind", "-q", "--error-exitcode=99", "--leak-check=full"];
    text(scene.run(&[&threads[..], &["--read-inline-info=no", "./ground", "4"]].concat()));
    assert_fails(valgrind("./grind"), 99, "Invalid write of size 1");
}
