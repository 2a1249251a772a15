//! Lists the manual's pages, so that a new one is checked with no further step.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=../../docs");
    let mut pages = Vec::from(["README.md", "ARCHITECTURE.md", "CHANGELOG.md"].map(String::from));
    for entry in fs::read_dir("../../docs")? {
        pages.push(format!("docs/{}", entry?.file_name().display()));
    }
    pages.retain(|page| page.ends_with(".md"));
    pages.sort();
    let mut code = format!("#[cfg(test)]\nconst PAGES: &[&str] = &{pages:?};\n");
    for page in pages {
        let path = format!("concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/../../{page}\")");
        let name = page.replace(['/', '-', '.'], "_").to_lowercase();
        code += &format!("#[cfg(doctest)]\n#[doc = include_str!({path})]\nmod {name} {{}}\n");
    }
    let out = env::var_os("OUT_DIR").unwrap_or_default();
    fs::write(Path::new(&out).join("pages.rs"), code)
}
