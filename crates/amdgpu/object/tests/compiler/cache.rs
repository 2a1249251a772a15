//! The disk cache never gives a stale or damaged result.

use std::os::unix::fs::PermissionsExt;

use crate::*;

pub fn trials(tools: &Tools) -> Vec<Trial> {
    trials!(tools.clang =>
        options_and_environment_are_in_the_key, a_changed_header_is_seen, a_shadowing_header_is_seen,
        a_header_that_is_only_asked_about_is_seen, the_time_is_never_cached, a_damaged_entry_is_replaced,
        an_unusable_cache_only_costs_time, the_cache_is_private, racing_compilers_agree,
    )
    .into()
}

const NAMED: &str = "#include <n.h>\nkernel void NAME() {}";

/// Compiles twice, expecting a miss and then a hit, and gives the kernel's name.
#[track_caller]
fn fresh(fixture: &Fixture, text: &str, options: &str) -> String {
    let [first, second] = [(); 2].map(|()| fixture.opencl(text, options).unwrap());
    assert_eq!((first.cached, second.cached), (false, true));
    assert!(first.code_object == second.code_object);
    name(&first)
}

fn children(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

fn directory(fixture: &Fixture) -> PathBuf {
    children(&fixture.path("cache")).remove(0)
}

fn options_and_environment_are_in_the_key(mut fixture: Fixture) {
    assert_eq!(fresh(&fixture, EMPTY, "-Dk=a"), "a");
    assert_eq!(fresh(&fixture, EMPTY, "-Dk=b"), "b");
    assert!(fixture.opencl(EMPTY, "-Dk=a").unwrap().cached);
    for dir in ["one", "two"] {
        fixture.write(&format!("{dir}/n.h"), format!("#define NAME {dir}"));
        fixture.set("CPATH", fixture.path(dir));
        assert_eq!(fresh(&fixture, NAMED, ""), dir);
    }
}

fn a_changed_header_is_seen(fixture: Fixture) {
    fixture.write("inc/n.h", "#include \"deep/m.h\"");
    let header = fixture.write("inc/deep/m.h", "#define NAME old");
    let stamp = fs::metadata(&header).unwrap().modified().unwrap();
    assert_eq!(fresh(&fixture, NAMED, &fixture.include("inc")), "old");
    // The same size and the same time.
    fixture.write("inc/deep/m.h", "#define NAME new");
    fs::File::open(&header)
        .unwrap()
        .set_modified(stamp)
        .unwrap();
    assert_eq!(fresh(&fixture, NAMED, &fixture.include("inc")), "new");
    fs::remove_file(header).unwrap();
    assert_mentions(
        fixture.opencl(NAMED, &fixture.include("inc")).unwrap_err(),
        &["deep/m.h"],
    );
}

fn a_shadowing_header_is_seen(fixture: Fixture) {
    let options = ["absent", "top", "low"]
        .map(|dir| fixture.include(dir))
        .concat();
    fixture.write("top/n.h", "#define INNER <sub/outer.h>\n#include INNER");
    fixture.write("top/sub/outer.h", "#include \"x/m.h\"");
    for (dir, expected) in [
        ("low", "low"),
        ("top", "top"),
        ("absent", "created"),
        ("top/sub", "beside"),
    ] {
        fixture.write(&format!("{dir}/x/m.h"), format!("#define NAME {expected}"));
        assert_eq!(fresh(&fixture, NAMED, &options), expected);
    }
    fixture.write("top/unrelated.h", "");
    assert!(fixture.opencl(NAMED, &options).unwrap().cached);
}

fn a_header_that_is_only_asked_about_is_seen(fixture: Fixture) {
    let text = "#if __has_include(<maybe.h>)\n#define k present\n#endif\nkernel void k() {}";
    assert_eq!(fresh(&fixture, text, &fixture.include("")), "k");
    let header = fixture.write("maybe.h", "");
    assert_eq!(fresh(&fixture, text, &fixture.include("")), "present");
    fs::remove_file(header).unwrap();
    assert_eq!(fresh(&fixture, text, &fixture.include("")), "k");
}

fn the_time_is_never_cached(fixture: Fixture) {
    for _ in 0..2 {
        assert!(
            !fixture
                .opencl("constant char when[] = __TIME__;", "")
                .unwrap()
                .cached
        );
    }
}

fn a_damaged_entry_is_replaced(fixture: Fixture) {
    fresh(&fixture, EMPTY, "");
    let entry = children(&directory(&fixture)).remove(0);
    let mut bytes = fs::read(&entry).unwrap();
    bytes[1000] ^= 1;
    for damaged in [&bytes[..], &[]] {
        fs::write(&entry, damaged).unwrap();
        assert_eq!(fresh(&fixture, EMPTY, ""), "k");
    }
}

fn an_unusable_cache_only_costs_time(fixture: Fixture) {
    fixture.write("cache", "a file, not a directory");
    for _ in 0..2 {
        assert!(!fixture.opencl(EMPTY, "").unwrap().cached);
    }
}

fn the_cache_is_private(fixture: Fixture) {
    fresh(&fixture, EMPTY, "");
    let directory = directory(&fixture);
    assert_eq!(
        fs::metadata(&directory).unwrap().permissions().mode() & 0o777,
        0o700
    );
    fs::set_permissions(&directory, fs::Permissions::from_mode(0o777)).unwrap();
    assert!(!fixture.opencl(EMPTY, "").unwrap().cached);
}

fn racing_compilers_agree(fixture: Fixture) {
    let results = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| fixture.opencl(EMPTY, "").unwrap().code_object))
            .map(|thread| thread.join().unwrap())
    });
    let after = fixture.opencl(EMPTY, "").unwrap();
    assert!(after.cached && results.iter().all(|code| *code == after.code_object));
    assert_eq!(children(&directory(&fixture)).len(), 1);
}
