//! The lines of source that findings give.

use ironwave_amdgpu::{CodeObject, CompileOptions, Compiler, Language, Target};
use ironwave_core::{Grid, Source};
use libtest_mimic::Trial;

use super::{BUILDS, OPTIMISED, checked, findings};
use crate::support::{Build, for_builds};

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::from_iter(for_builds![
        [OPTIMISED, BUILDS[2]];
        a_finding_has_the_programs_own_line,
    ]);
    trials.extend(for_builds![[OPTIMISED]; damaged_line_tables_cause_no_panic]);
    trials
}

const OPENCL: &str = "#define KERNEL kernel void count(global int *total)
KERNEL {
    if (get_group_id(0) == 0) *total = 5;
    atomic_add(total, 1);
}";
const HIP: &str = r#"// `atomicAdd` is inlined from a header.
extern "C" __global__ void count(int *total) {
    if (blockIdx.x == 0) *total = 5;
    atomicAdd(total, 1);
}"#;

fn a_finding_has_the_programs_own_line(build: Build) {
    let (source, text, file) = match build {
        Build::Compiled(Language::Hip, _) => (Source::hip(HIP), HIP, "source.hip"),
        _ => (Source::opencl(OPENCL), OPENCL, "source.cl"),
    };
    let rig = checked(0, source);
    rig.run("count", Grid::groups(2, 1), &rig.zeros::<i32>(1))
        .unwrap();
    let found = findings(&rig);
    let mut lines = Vec::from_iter(found[0].sides.iter().flat_map(|side| &side.source));
    lines.sort_by_key(|source| source.line);
    let lines = lines
        .iter()
        .map(|it| (&*it.file, it.line, it.text.as_deref()));
    let expected = [3, 4].map(|line| (file, line, text.lines().nth(line as usize - 1)));
    assert_eq!(Vec::from_iter(lines), expected);
}

fn damaged_line_tables_cause_no_panic(_: Build) {
    let source = ironwave_amdgpu::Source::text(Language::OpenCl, OPENCL);
    let options = CompileOptions::new(Target::gfx90a()).line_tables();
    let compiled = Compiler::new().compile(&source, &options).unwrap();
    let elf = compiled.code_object;
    let place = |elf: &[u8]| {
        let object = CodeObject::parse(elf, &Target::gfx90a()).ok()?;
        Some(object.source_place(object.kernels().first()?.entry_offset))
    };
    let whole = place(&elf).unwrap();
    // The text of the compiler's headers lies between the tables and the symbols.
    let places = (0..elf.len().min(6000)).chain(elf.len().saturating_sub(2000)..elf.len());
    let changed = places.step_by(5).filter(|at| {
        let mut damaged = elf.clone();
        damaged[*at] ^= 0xff;
        place(&damaged).is_some_and(|place| place != whole)
    });
    assert!(changed.count() > 0);
}
