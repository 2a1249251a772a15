//! Metadata and binaries, which need no compiler.

use ironwave_core::backend::Code;
use ironwave_core::{Error, Features, ParamKind, Program, Result, Source};

use crate::fixture::{Fixture, LEN, SUITE, advanced, assert_error, launch};

cases! { Device;
    kernels_are_listed_and_found,
    parameters_are_described,
    limits_are_described,
    a_binary_runs_and_keeps_its_metadata,
    a_corrupt_binary_is_an_error,
    code_objects_load_or_are_refused,
    another_backends_code_is_refused,
    opencl_c_is_refused_only_where_it_is_not_offered,
}

fn kernels_are_listed_and_found(f: &Fixture) -> Result<()> {
    let mut names = f.program()?.kernel_names();
    let declarations = SUITE.text.split("void ").skip(1);
    let mut declared: Vec<&str> = declarations.filter_map(|it| it.split('(').next()).collect();
    names.sort();
    declared.sort_unstable();
    assert_eq!(names, declared);
    assert_eq!(f.kernel("churn")?.name(), "churn");
    assert_error!(f.kernel("chum"), Error::NotFound { .. }, "`chum`", "it has");
    assert_error!(f.kernel("churn\0"), Error::NotFound { .. });
    Ok(())
}

fn parameters_are_described(f: &Fixture) -> Result<()> {
    let shown = |name: &str| -> Result<Vec<String>> {
        let kernel = f.kernel(name)?;
        Ok(kernel
            .info()
            .params
            .iter()
            .map(|it| it.to_string())
            .collect())
    };
    let add = [
        "global const uint* a",
        "global const uint* b",
        "global uint* sum",
    ];
    if f.in_hip {
        assert_eq!(
            shown("add")?,
            add.map(|it| it.rsplit_once(' ').map_or(it, |it| it.0))
        );
        assert_eq!(shown("scalars")?[9..11], ["uint", "float4"]);
    } else {
        assert_eq!(shown("add")?, add);
        assert_eq!(shown("group_sums")?[2], "local uint* partial");
        assert_eq!(shown("scalars")?[9..11], ["uint i", "float4 j"]);
    }
    let kernel = f.kernel("transform")?;
    let affine = &kernel.info().params[1];
    assert_eq!(affine.type_name.as_deref(), Some("Affine"));
    assert!(matches!(
        affine.kind,
        ParamKind::Value {
            size: None | Some(24)
        }
    ));
    Ok(())
}

fn limits_are_described(f: &Fixture) -> Result<()> {
    let (mirror, advance) = (f.kernel("mirror")?, f.kernel("advance")?);
    let (mirror, advance) = (mirror.info(), advance.info());
    match f.in_hip {
        true => assert_eq!(mirror.max_group_size, 128),
        false => assert_eq!(mirror.required_group, Some([128, 1, 1])),
    }
    assert_eq!(advance.required_group, None);
    assert!((512..1024).contains(&mirror.local_memory), "{mirror:?}");
    assert!((128..=f.queue.device().info().max_group_size).contains(&advance.max_group_size));
    assert_eq!(advance.grid_offsets, !f.in_hip);
    Ok(())
}

/// Runs `advance` from `program`, and checks the result.
fn assert_runs(f: &Fixture, program: &Program) -> Result<()> {
    let buffer = f.queue.upload(&[2_u32; LEN])?;
    launch(&f.queue, &program.kernel("advance")?, LEN, (&buffer, 1_u32))?;
    assert_eq!(f.read(&buffer)?, advanced(&[2; LEN], [1]));
    Ok(())
}

fn a_binary_runs_and_keeps_its_metadata(f: &Fixture) -> Result<()> {
    let (original, other) = (f.program()?, f.sibling()?);
    let loaded = other
        .context
        .build_blocking(&Source::binary(original.binary()?))?;
    assert_eq!(loaded.kernel_names(), original.kernel_names());
    for name in original.kernel_names() {
        let (before, after) = (original.kernel(&name)?, loaded.kernel(&name)?);
        assert_eq!(after.info(), before.info());
    }
    assert_runs(&other, &loaded)?;
    assert_runs(
        f,
        &f.context
            .build_blocking(&Source::binary(loaded.binary()?))?,
    )
}

fn a_corrupt_binary_is_an_error(f: &Fixture) -> Result<()> {
    let good = f.program()?.binary()?;
    let mut scrambled = good.clone();
    scrambled[20..].reverse();
    let cuts = [0, 3, 30, good.len() / 2].map(|len| &good[..len]);
    for bad in cuts.into_iter().chain([&scrambled, SUITE.text.as_bytes()]) {
        assert_error!(
            f.context.build_blocking(&Source::binary(bad)),
            Error::Binary(_)
        );
    }
    assert_runs(f, f.program()?)
}

fn code_objects_load_or_are_refused(f: &Fixture) -> Result<()> {
    let loaded = f.context.build_blocking(&Source::binary(SUITE.code_object));
    if f.runs_gfx90a() {
        assert_runs(f, &loaded?)?;
    } else if f.has(Features::CODE_OBJECTS) {
        assert_error!(loaded, Error::WrongTarget(_), "gfx90a");
    } else {
        assert_error!(loaded, Error::Unsupported(_), "AMD");
    }
    Ok(())
}

fn another_backends_code_is_refused(f: &Fixture) -> Result<()> {
    let source = Source::from(Code::Custom {
        description: "a punched card",
        body: std::sync::Arc::new(()),
    });
    assert_error!(
        f.context.build_blocking(&source),
        Error::Unsupported(_),
        "a punched card"
    );
    Ok(())
}

fn opencl_c_is_refused_only_where_it_is_not_offered(f: &Fixture) -> Result<()> {
    let built = f.context.build_blocking(&Source::opencl(""));
    match f.has(Features::OPENCL_SOURCE) {
        true => assert!(
            matches!(built, Ok(_) | Err(Error::NoCompiler(_))),
            "{built:?}"
        ),
        false => assert_error!(built, Error::Unsupported(_), "OpenCL C"),
    }
    Ok(())
}
