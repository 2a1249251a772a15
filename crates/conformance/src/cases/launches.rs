//! Grids, local memory, barriers, atomics and doubles.

use ironwave_core::{Buffer, Error, Event, Features, Grid, Local, Result};

use crate::fixture::{DOUBLES, Fixture, LEN, advanced, assert_error, assert_same, launch, noise};

cases! { Device;
    a_line_with_an_offset,
    a_plane_with_offsets,
    a_volume_with_offsets,
    the_runtime_chooses_a_group_for_any_grid,
    partial_groups_run_or_are_refused,
    barriers_hold_up_to_the_largest_group,
    areas_of_local_memory_are_distinct,
    local_atomics_count_every_item,
    global_atomics_lose_no_update,
    doubles_round_correctly_or_are_refused,
    an_empty_grid_runs_nothing,
    impossible_launches_are_errors,
}

/// Checks what each work-item knows of itself. Unused axes have size 1 and offset 0.
fn describe(f: &Fixture, grid: Grid, dimensions: usize, axes: [[usize; 3]; 3]) -> Result<()> {
    let [size, group, offset] = axes;
    if f.in_hip && offset != [0; 3] {
        let launched = f.run("describe", grid, &f.queue.zeros::<u32>(1)?);
        assert_error!(launched, Error::Launch { .. }, "no grid offset");
        return describe(f, grid.with_offset(0), 3, [size, group, [0; 3]]);
    }
    let mut expected: Vec<u32> = Vec::new();
    for item in 0..size.iter().product() {
        let at = [
            item % size[0],
            item / size[0] % size[1],
            item / size[0] / size[1],
        ];
        expected.push(dimensions as u32);
        for axis in 0..3 {
            let (at, size, group, offset) = (at[axis], size[axis], group[axis], offset[axis]);
            let own_group = group.min(size - at / group * group);
            let facts = [at + offset, size, offset, at % group, own_group, at / group];
            expected.extend(facts.map(|fact| fact as u32));
            expected.push(size.div_ceil(group) as u32);
        }
    }
    let facts = f.queue.zeros::<u32>(expected.len())?;
    f.run("describe", grid, &facts)?;
    assert_same(&f.read(&facts)?, &expected, grid);
    Ok(())
}

fn a_line_with_an_offset(f: &Fixture) -> Result<()> {
    let grid = Grid::groups(3, 70).with_offset(1000);
    describe(f, grid, 1, [[210, 1, 1], [70, 1, 1], [1000, 0, 0]])
}

fn a_plane_with_offsets(f: &Fixture) -> Result<()> {
    let grid = Grid::new([12, 10]).with_group([4, 5]).with_offset([7, 90]);
    describe(f, grid, 2, [[12, 10, 1], [4, 5, 1], [7, 90, 0]])
}

fn a_volume_with_offsets(f: &Fixture) -> Result<()> {
    let (size, group, offset) = ([10, 12, 9], [5, 6, 3], [1, 20, 300]);
    let grid = Grid::new(size).with_group(group).with_offset(offset);
    describe(f, grid, 3, [size, group, offset])
}

fn the_runtime_chooses_a_group_for_any_grid(f: &Fixture) -> Result<()> {
    for len in [1, 1009, 3000] {
        let data = noise::<u32>(1, len + 1);
        let buffer = f.queue.upload(&data)?;
        f.run("advance", len, (&buffer, 1_u32))?;
        let expected = [&advanced(&data[..len], [1]), &data[len..]].concat();
        assert_same(&f.read(&buffer)?, &expected, len);
    }
    Ok(())
}

fn partial_groups_run_or_are_refused(f: &Fixture) -> Result<()> {
    let grid = Grid::new([10, 7]).with_group([4, 5]);
    let ran = describe(f, grid, 2, [[10, 7, 1], [4, 5, 1], [0; 3]]);
    if f.kernel("describe")?.info().partial_groups {
        return ran;
    }
    assert_error!(ran, Error::Launch { .. }, "`describe`", "does not divide");
    Ok(())
}

/// Launches `group_sums` with `len` words of local memory.
fn group_sums(
    f: &Fixture,
    grid: Grid,
    terms: &Buffer<u32>,
    sums: &Buffer<u32>,
    len: usize,
) -> Result<Event> {
    match f.in_hip {
        true => f.run("group_sums", grid.with_local_memory(4 * len), (terms, sums)),
        false => f.run("group_sums", grid, (terms, sums, Local::<u32>::new(len))),
    }
}

fn barriers_hold_up_to_the_largest_group(f: &Fixture) -> Result<()> {
    let largest = 1 << f.kernel("group_sums")?.info().max_group_size.ilog2();
    for group in [32, largest] {
        let terms = noise::<u32>(1, 3 * group);
        let sums = f.queue.buffer::<u32>(3)?;
        group_sums(
            f,
            Grid::groups(3, group),
            &f.queue.upload(&terms)?,
            &sums,
            group,
        )?;
        let sum = |terms: &[u32]| terms.iter().fold(0, |sum, x| x.wrapping_add(sum));
        let expected: Vec<u32> = terms.chunks(group).map(sum).collect();
        assert_eq!(f.read(&sums)?, expected, "in groups of {group}");
    }
    Ok(())
}

fn areas_of_local_memory_are_distinct(f: &Fixture) -> Result<()> {
    let data: Vec<u64> = noise::<u16>(1, 384).into_iter().map(u64::from).collect();
    let buffer = f.queue.upload(&data)?;
    // The odd size leaves the next area to be aligned. The kernel names its own work-group.
    let args = (&buffer, Local::<u8>::new(131), Local::<u64>::new(128));
    match f.in_hip {
        true => f.run(
            "mirror",
            Grid::groups(3, 128).with_local_memory(9 * 128),
            &buffer,
        )?,
        false => f.run("mirror", data.len(), args)?,
    };
    let mirrored = data.chunks(128).flat_map(|group| group.iter().rev());
    let expected: Vec<u64> = mirrored.map(|x| (x << 32) + x * 3 + (x & 0xff)).collect();
    assert_same(&f.read(&buffer)?, &expected, "the mirror");
    Ok(())
}

fn local_atomics_count_every_item(f: &Fixture) -> Result<()> {
    let (samples, bins) = (noise::<u32>(1, 2048), f.queue.zeros::<u32>(16)?);
    let grid = Grid::new(samples.len()).with_group(128);
    f.run("histogram", grid, (f.queue.upload(&samples)?, &bins))?;
    let mut expected = [0; 16];
    samples.iter().for_each(|x| expected[*x as usize % 16] += 1);
    assert_eq!(f.read(&bins)?, expected);
    Ok(())
}

fn global_atomics_lose_no_update(f: &Fixture) -> Result<()> {
    let samples = noise::<u32>(1, 384);
    let (cells, tickets) = (f.queue.zeros::<u32>(4)?, f.queue.buffer::<u32>(384)?);
    let args = (f.queue.upload(&samples)?, &cells, &tickets);
    f.run("contend", Grid::groups(3, 128), args)?;
    let fold = |combine: fn(u32, u32) -> u32| samples.iter().copied().fold(0, combine);
    let expected = [
        384,
        fold(u32::max),
        fold(|a, b| a ^ b),
        fold(u32::wrapping_add),
    ];
    assert_eq!(f.read(&cells)?, expected);
    let mut tickets = f.read(&tickets)?;
    tickets.sort_unstable();
    assert_same(&tickets, &Vec::from_iter(0..384), "the tickets");
    Ok(())
}

fn doubles_round_correctly_or_are_refused(f: &Fixture) -> Result<()> {
    let program = f.context.build_blocking(&f.source(&DOUBLES));
    if !f.has(Features::DOUBLE) {
        assert_error!(program, Error::Build { .. }, "double");
        return Ok(());
    }
    // Positive and finite, over the whole range of exponents.
    let finite = |bits: u64| f64::from_bits(bits % f64::MAX.to_bits());
    let mut x: Vec<f64> = noise(1, LEN - 3).into_iter().map(finite).collect();
    x.extend([0.0, 3.0, f64::MIN_POSITIVE / 8.0]);
    let (y, out) = (1.0_f64 / 3.0, f.queue.buffer::<f64>(4 * LEN)?);
    let args = (f.queue.upload(&x)?, y, &out);
    launch(&f.queue, &program?.kernel("rounded")?, LEN, args)?;
    let results = |x: &f64| [x + y, x / y, x.sqrt(), x.mul_add(y, -1.0)];
    let expected: Vec<f64> = x.iter().flat_map(results).collect();
    assert_same(&f.read(&out)?, &expected, "sum, quotient, root and fma");
    Ok(())
}

fn an_empty_grid_runs_nothing(f: &Fixture) -> Result<()> {
    let buffer = f.queue.upload(&[1_u32; LEN])?;
    f.run("advance", 0, (&buffer, 1_u32))?.wait()?;
    f.run("advance", [LEN, 0], (&buffer, 1_u32))?.wait()?;
    assert_eq!(f.read(&buffer)?, [1; LEN]);
    Ok(())
}

fn impossible_launches_are_errors(f: &Fixture) -> Result<()> {
    let info = f.queue.device().info();
    let words = f.queue.zeros::<u32>(2 * info.max_group_size)?;
    for grid in [
        Grid::groups(1, 2 * info.max_group_size),
        Grid::new(LEN).with_group(0),
        Grid::new(LEN).with_group([8, 8]),
        Grid::new(LEN).with_offset(usize::MAX),
    ] {
        let launched = f.run("advance", grid, (&words, 1_u32));
        assert_error!(launched, Error::Launch { .. }, "`advance`");
    }
    assert_error!(
        group_sums(f, Grid::new(LEN), &words, &words, info.local_memory),
        Error::Launch { .. },
        "local memory"
    );
    let args = (
        words.cast::<u64>()?,
        Local::<u8>::new(128),
        Local::<u64>::new(128),
    );
    let launched = match f.in_hip {
        true => f.run("mirror", Grid::groups(1, 256), &args.0),
        false => f.run("mirror", Grid::groups(2, 64), args),
    };
    assert_error!(launched, Error::Launch { .. }, "128");
    assert!(f.read(&words)?.iter().all(|&x| x == 0));
    Ok(())
}
