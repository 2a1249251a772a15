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
fn fresh(scene: &Scene, text: &str, options: &str) -> String {
    let [first, second] = [(); 2].map(|()| scene.opencl(text, options).unwrap());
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

fn directory(scene: &Scene) -> PathBuf {
    children(&scene.path("cache")).remove(0)
}

fn options_and_environment_are_in_the_key(mut scene: Scene) {
    assert_eq!(fresh(&scene, EMPTY, "-Dk=a"), "a");
    assert_eq!(fresh(&scene, EMPTY, "-Dk=b"), "b");
    assert!(scene.opencl(EMPTY, "-Dk=a").unwrap().cached);
    for dir in ["one", "two"] {
        scene.write(&format!("{dir}/n.h"), format!("#define NAME {dir}"));
        scene.set("CPATH", scene.path(dir));
        assert_eq!(fresh(&scene, NAMED, ""), dir);
    }
}

fn a_changed_header_is_seen(scene: Scene) {
    scene.write("inc/n.h", "#include \"deep/m.h\"");
    let header = scene.write("inc/deep/m.h", "#define NAME old");
    let stamp = fs::metadata(&header).unwrap().modified().unwrap();
    assert_eq!(fresh(&scene, NAMED, &scene.include("inc")), "old");
    // The same size and the same time.
    scene.write("inc/deep/m.h", "#define NAME new");
    fs::File::open(&header)
        .unwrap()
        .set_modified(stamp)
        .unwrap();
    assert_eq!(fresh(&scene, NAMED, &scene.include("inc")), "new");
    fs::remove_file(header).unwrap();
    assert_mentions(
        scene.opencl(NAMED, &scene.include("inc")).unwrap_err(),
        &["deep/m.h"],
    );
}

fn a_shadowing_header_is_seen(scene: Scene) {
    let options = ["absent", "top", "low"]
        .map(|dir| scene.include(dir))
        .concat();
    scene.write("top/n.h", "#define INNER <sub/outer.h>\n#include INNER");
    scene.write("top/sub/outer.h", "#include \"x/m.h\"");
    for (dir, expected) in [
        ("low", "low"),
        ("top", "top"),
        ("absent", "created"),
        ("top/sub", "beside"),
    ] {
        scene.write(&format!("{dir}/x/m.h"), format!("#define NAME {expected}"));
        assert_eq!(fresh(&scene, NAMED, &options), expected);
    }
    scene.write("top/unrelated.h", "");
    assert!(scene.opencl(NAMED, &options).unwrap().cached);
}

fn a_header_that_is_only_asked_about_is_seen(scene: Scene) {
    let text = "#if __has_include(<maybe.h>)\n#define k present\n#endif\nkernel void k() {}";
    assert_eq!(fresh(&scene, text, &scene.include("")), "k");
    let header = scene.write("maybe.h", "");
    assert_eq!(fresh(&scene, text, &scene.include("")), "present");
    fs::remove_file(header).unwrap();
    assert_eq!(fresh(&scene, text, &scene.include("")), "k");
}

fn the_time_is_never_cached(scene: Scene) {
    for _ in 0..2 {
        assert!(
            !scene
                .opencl("constant char when[] = __TIME__;", "")
                .unwrap()
                .cached
        );
    }
}

fn a_damaged_entry_is_replaced(scene: Scene) {
    fresh(&scene, EMPTY, "");
    let entry = children(&directory(&scene)).remove(0);
    let mut bytes = fs::read(&entry).unwrap();
    bytes[1000] ^= 1;
    for damaged in [&bytes[..], &[]] {
        fs::write(&entry, damaged).unwrap();
        assert_eq!(fresh(&scene, EMPTY, ""), "k");
    }
}

fn an_unusable_cache_only_costs_time(scene: Scene) {
    scene.write("cache", "a file, not a directory");
    for _ in 0..2 {
        assert!(!scene.opencl(EMPTY, "").unwrap().cached);
    }
}

fn the_cache_is_private(scene: Scene) {
    fresh(&scene, EMPTY, "");
    let directory = directory(&scene);
    assert_eq!(
        fs::metadata(&directory).unwrap().permissions().mode() & 0o777,
        0o700
    );
    fs::set_permissions(&directory, fs::Permissions::from_mode(0o777)).unwrap();
    assert!(!scene.opencl(EMPTY, "").unwrap().cached);
}

fn racing_compilers_agree(scene: Scene) {
    let results = std::thread::scope(|scope| {
        [(); 4]
            .map(|()| scope.spawn(|| scene.opencl(EMPTY, "").unwrap().code_object))
            .map(|thread| thread.join().unwrap())
    });
    let after = scene.opencl(EMPTY, "").unwrap();
    assert!(after.cached && results.iter().all(|code| *code == after.code_object));
    assert_eq!(children(&directory(&scene)).len(), 1);
}
