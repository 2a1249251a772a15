//! Gives the library the soname and the version nodes that programs ask for.

fn main() {
    let folder = env!("CARGO_MANIFEST_DIR");
    println!("cargo::rerun-if-changed=versions.map");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libamdhip64.so.7");
    println!("cargo::rustc-cdylib-link-arg=-Wl,--version-script={folder}/versions.map");
    // Its threads and its exit handler must outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
