//! What reaches a kernel, and what is refused on the way.

use bytemuck::{Pod, Zeroable};
use ironwave_core::{Error, Local, Null, Result};

use crate::fixture::{Fixture, LEN, advanced, assert_error, launch, noise};

cases! { Device;
    scalars_and_vectors_arrive,
    a_struct_arrives,
    null_follows_a_buffer_and_back,
    arguments_are_copied_at_the_enqueue,
    a_wrong_count_shows_the_signature,
    a_wrong_kind_names_the_argument,
    a_wrong_type_names_the_argument,
    a_struct_of_the_wrong_size_names_the_argument,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Affine {
    offset: i64,
    scale: i32,
    table: [i16; 6],
}

fn scalars_and_vectors_arrive(f: &Fixture) -> Result<()> {
    let out = f.queue.buffer::<i64>(13)?;
    let args = (
        &out,
        -3_i8,
        1_u64 << 40,
        200_u8,
        -300_i16,
        1.5_f32,
        60_000_u16,
        -70_000_i32,
        i64::MIN,
        u32::MAX,
        [1.0_f32, 0.0, 0.0, 2.0],
        [3_u8, 4],
        [5_i32, 0, 6, 0],
        std::array::from_fn::<i64, 16, _>(|lane| lane as i64 + 1),
    );
    f.run("scalars", 1, args)?;
    let got = f.read(&out)?;
    assert_eq!(got[..5], [-3, 1 << 40, 200, -300, 0x3fc0_0000]);
    assert_eq!(got[5..9], [60_000, -70_000, i64::MIN, 0xffff_ffff]);
    assert_eq!(got[9..], [21, 43, 65, 161]);
    Ok(())
}

fn a_struct_arrives(f: &Fixture) -> Result<()> {
    let affine = Affine {
        offset: 1 << 40,
        scale: -3,
        table: [1, -2, 3, -4, 5, -6],
    };
    let buffer = f.queue.upload(&Vec::from_iter(0..LEN as i64))?;
    f.run("transform", LEN, (&buffer, affine))?;
    let image = |x: usize| x as i64 * -3 + affine.offset + i64::from(affine.table[x % 6]);
    assert_eq!(f.read(&buffer)?, Vec::from_iter((0..LEN).map(image)));
    Ok(())
}

fn null_follows_a_buffer_and_back(f: &Fixture) -> Result<()> {
    let (kernel, out) = (f.kernel("or_else")?, f.queue.buffer::<u32>(1)?);
    for kind in f.kinds() {
        let some = f.filled(kind, &[5_u32])?;
        launch(&f.queue, &kernel, 1, (&some, 1_u32, &out))?;
        assert_eq!(f.read(&out)?, [5], "{kind:?}");
        launch(&f.queue, &kernel, 1, (Null, 2_u32, &out))?;
        assert_eq!(f.read(&out)?, [2], "null after {kind:?}");
        launch(&f.queue, &kernel, 1, (some.slice(1..)?, 3_u32, &out))?;
        assert_eq!(f.read(&out)?, [3], "an empty slice of {kind:?}");
    }
    Ok(())
}

fn arguments_are_copied_at_the_enqueue(f: &Fixture) -> Result<()> {
    let (kernel, data) = (f.kernel("advance")?, noise::<u32>(1, LEN));
    let (held, free) = (f.resident(&data)?, f.resident(&data)?);
    let (gate, other) = (f.hold(&f.queue)?, f.context.queue()?);
    for addend in 0..4_u32 {
        launch(&f.queue, &kernel, LEN, (&held, addend))?;
        launch(&other, &kernel, LEN, (&free, addend + 10))?;
    }
    gate.complete();
    assert_eq!(f.read(&held)?, advanced(&data, 0..4));
    assert_eq!(f.read(&free)?, advanced(&data, 10..14));
    Ok(())
}

fn a_wrong_count_shows_the_signature(f: &Fixture) -> Result<()> {
    let data = f.queue.zeros::<u32>(LEN)?;
    assert_error!(
        f.run("advance", LEN, &data),
        Error::ArgumentCount {
            expected: 2,
            given: 1,
            ..
        },
        match f.in_hip {
            true => "advance(global uint*, uint)",
            false => "advance(global uint* data, uint addend)",
        }
    );
    let launched = f.run("advance", LEN, (&data, 1_u32, 2_u32));
    assert_error!(launched, Error::ArgumentCount { given: 3, .. });
    Ok(())
}

fn a_wrong_kind_names_the_argument(f: &Fixture) -> Result<()> {
    let data = f.queue.zeros::<u32>(LEN)?;
    let launched = f.run("advance", LEN, (7_u64, 1_u32));
    assert_error!(
        launched,
        Error::Argument { index: 0, .. },
        &f.label(0, "data"),
        "`advance`"
    );
    let launched = f.run("advance", LEN, (&data, &data));
    assert_error!(
        launched,
        Error::Argument { index: 1, .. },
        &f.label(1, "addend")
    );
    let launched = f.run("advance", LEN, (Local::<u32>::new(LEN), 1_u32));
    assert_error!(
        launched,
        Error::Argument { index: 0, .. },
        &f.label(0, "data")
    );
    if !f.in_hip {
        let launched = f.run("group_sums", LEN, (&data, &data, &data));
        assert_error!(launched, Error::Argument { index: 2, .. }, "`partial`");
    }
    Ok(())
}

fn a_wrong_type_names_the_argument(f: &Fixture) -> Result<()> {
    let data = f.queue.zeros::<u32>(LEN)?;
    let launched = f.run("advance", LEN, (data.cast::<f32>()?, 1_u32));
    assert_error!(
        launched,
        Error::Argument { index: 0, .. },
        &f.label(0, "data"),
        "f32"
    );
    for launched in [
        f.run("advance", LEN, (&data, 1_u64)),
        f.run("advance", LEN, (&data, 1.0_f32)),
        f.run("advance", LEN, (&data, -1_i32)),
    ] {
        assert_error!(
            launched,
            Error::Argument { index: 1, .. },
            &f.label(1, "addend")
        );
    }
    assert_eq!(f.read(&data)?, [0; LEN]);
    Ok(())
}

fn a_struct_of_the_wrong_size_names_the_argument(f: &Fixture) -> Result<()> {
    let data = f.queue.zeros::<i64>(LEN)?;
    for launched in [
        f.run("transform", LEN, (&data, [1_u8; 20])),
        f.run("transform", LEN, (&data, [1_u8; 32])),
    ] {
        assert_error!(
            launched,
            Error::Argument { index: 1, .. },
            &f.label(1, "affine")
        );
    }
    assert_eq!(f.read(&data)?, [0; LEN]);
    Ok(())
}
