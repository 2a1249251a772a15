//! Real code objects to start from.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ironwave_amdgpu::{CodeObject, CompileError, CompileOptions, Compiler, Language, LoadError};
use ironwave_amdgpu::{Source, Target};

/// Inlining, a header, and a kernel that enqueues others.
const SOURCE: &str = r#"#include "twice.h"
kernel void lines(global int *p, local int *all) {
    all[get_local_id(0)] = twice(p[get_global_id(0)]);
    p[twice(all[0])] = all[1];
}
kernel void parent(global int *p) {
    clk_event_t done;
    enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(2), 0, 0, &done,
                   ^{ p[get_global_id(0)] = 7; });
    enqueue_marker(get_default_queue(), 1, &done, 0);
    release_event(done);
}"#;

pub fn parse(bytes: &[u8]) -> Result<CodeObject, LoadError> {
    CodeObject::parse(bytes, &Target::gfx90a())
}

fn children(directory: &Path) -> Vec<PathBuf> {
    let items = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = items.map(|item| item.path()).collect();
    paths.sort();
    paths
}

/// Every code object that the workspace's crates keep for their tests.
pub fn committed() -> Vec<Vec<u8>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let crates = ["crates", "crates/amdgpu", "tests"].map(|group| children(&root.join(group)));
    let files = (crates.iter().flatten()).flat_map(|it| children(&it.join("kernels")));
    let objects = files.filter(|it| it.extension().is_some_and(|it| it == "hsaco"));
    objects.map(|it| fs::read(it).unwrap()).collect()
}

/// One with line tables and device-side enqueues, if a compiler is installed.
pub fn compiled() -> Vec<Vec<u8>> {
    static OBJECT: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
        let header = "static int twice(int n) { return n + n; }";
        let source = Source::text(Language::OpenCl, SOURCE).header("twice.h", header);
        let options = CompileOptions::new(Target::gfx90a()).args(["-cl-std=CL2.0"]);
        match Compiler::new().compile(&source, &options.line_tables()) {
            Err(CompileError::MissingTool { .. }) => Vec::new(),
            compiled => vec![compiled.unwrap().code_object],
        }
    });
    OBJECT.clone()
}

/// Texts as a corpus.
pub fn of(inputs: &[impl AsRef<[u8]>]) -> Vec<Vec<u8>> {
    inputs.iter().map(|it| it.as_ref().to_vec()).collect()
}
