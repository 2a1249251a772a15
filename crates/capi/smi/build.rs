//! Gives the library the soname and the version node that programs ask for.

fn main() {
    let folder = std::env::var("CARGO_MANIFEST_DIR").unwrap_or_default();
    println!("cargo::rerun-if-changed=versions.map");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libamd_smi.so.27");
    println!("cargo::rustc-cdylib-link-arg=-Wl,--version-script={folder}/versions.map");
    // The loader's hook adds names to it, which must not be freed.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
