//! The four kinds of memory, slices, maps and addresses.

use ironwave_core::{Buffer, Error, Event, Features, Grid, MemoryKind, Null, Result};

use crate::fixture::{Fixture, LEN, advanced, assert_error, assert_same, launch, noise};

cases! { Device;
    devices_state_their_limits,
    kernels_use_every_kind,
    managed_memory_works_or_is_refused,
    a_map_sees_and_feeds_kernels,
    a_map_of_a_slice_leaves_the_rest,
    a_mapped_buffer_refuses_commands,
    large_registered_memory_works,
    slices_at_any_offset_are_arguments,
    aligned_slices_are_arguments,
    aligned_slices_may_overlap,
    overlapping_slices_mix_with_partial_writes,
    one_parameter_takes_slices_buffers_and_null_in_turn,
    a_launch_takes_nothing_from_the_one_before,
    a_kernel_outlives_every_buffer_with_an_address,
    overlapping_arguments_alias,
    addresses_are_what_kernels_see,
    kernels_follow_stored_pointers,
    empty_buffers_do_nothing,
    an_allocation_that_cannot_fit_is_an_error,
    bad_ranges_and_casts_are_errors,
    objects_stay_in_their_context,
}

fn devices_state_their_limits(f: &Fixture) -> Result<()> {
    for (index, device) in f.runtime.devices().iter().enumerate() {
        let info = device.info();
        assert_eq!(device.index(), index);
        assert!(!info.name.is_empty() && !info.platform.is_empty());
        assert!(info.compute_units > 0 && info.local_memory >= 16 << 10);
        assert!((128..=info.max_group_size).contains(&info.max_group_dims[0]));
        assert!((1 << 20..=info.global_memory).contains(&info.max_allocation));
        assert!(info.max_grid_dims.iter().all(|&len| len >= 0xffff));
    }
    Ok(())
}

fn kernels_use_every_kind(f: &Fixture) -> Result<()> {
    let (a, b) = (noise::<u32>(1, LEN), noise::<u32>(2, LEN));
    let sum: Vec<u32> = a.iter().zip(&b).map(|(a, b)| a.wrapping_add(*b)).collect();
    for kind in f.kinds() {
        let out = f.filled(kind, &[0_u32; LEN])?;
        assert_eq!(out.kind(), kind);
        f.run("add", LEN, (f.filled(kind, &a)?, f.filled(kind, &b)?, &out))?;
        f.run("advance", LEN, (&out, 5_u32))?;
        assert_same(&f.read(&out)?, &advanced(&sum, [5]), kind);
    }
    Ok(())
}

fn managed_memory_works_or_is_refused(f: &Fixture) -> Result<()> {
    let managed = f.context.buffer_in::<u32>(MemoryKind::Managed, 0, LEN);
    if !f.has(Features::MANAGED_MEMORY) {
        assert_error!(managed, Error::Unsupported(_), "managed");
        return Ok(());
    }
    let managed = managed?;
    let mapped = f.queue.map(&managed)?.wait()?;
    assert_eq!(Some(mapped.as_ptr() as u64), managed.device_address());
    Ok(())
}

fn host_kinds(f: &Fixture) -> impl Iterator<Item = MemoryKind> {
    f.kinds().into_iter().filter(|&it| it != MemoryKind::Device)
}

fn a_map_sees_and_feeds_kernels(f: &Fixture) -> Result<()> {
    for kind in host_kinds(f) {
        let mut expected = noise::<u32>(1, LEN);
        let buffer = f.filled(kind, &expected)?;
        let address = buffer.host_ptr();
        for round in 0..3_u32 {
            f.run("advance", LEN, (&buffer, round))?;
            let mut mapped = f.queue.map(&buffer)?.wait()?;
            assert_same(&mapped, &advanced(&expected, [round]), (kind, round));
            assert_eq!(Some(mapped.as_mut_ptr()), address.map(|it| it.as_ptr()));
            mapped.reverse();
            expected = mapped.to_vec();
        }
        assert_same(&f.read(&buffer)?, &expected, kind);
    }
    Ok(())
}

fn a_map_of_a_slice_leaves_the_rest(f: &Fixture) -> Result<()> {
    for kind in host_kinds(f) {
        let data = noise::<u32>(1, LEN);
        let buffer = f.filled(kind, &data)?;
        f.run("advance", LEN, (&buffer, 1_u32))?;
        let mut expected = advanced(&data, [1]);
        let mut mapped = f.queue.map(&buffer.slice(7..18)?)?.wait()?;
        assert_same(&mapped, &expected[7..18], kind);
        mapped.fill(9);
        expected[7..18].fill(9);
        drop(mapped);
        f.run("advance", LEN, (&buffer, 2_u32))?;
        assert_same(&f.read(&buffer)?, &advanced(&expected, [2]), kind);
    }
    Ok(())
}

fn a_mapped_buffer_refuses_commands(f: &Fixture) -> Result<()> {
    let buffer = f.filled(MemoryKind::Pinned, &[1_u32; LEN])?;
    let mapped = f.queue.map(&buffer)?.wait()?;
    assert_error!(f.queue.fill(&buffer, 2), Error::Mapped);
    assert_error!(f.run("advance", LEN, (&buffer, 1_u32)), Error::Mapped);
    assert_error!(f.context.queue()?.map(&buffer), Error::Mapped);
    drop(mapped);
    assert_eq!(f.read(&buffer)?, [1; LEN]);
    let on_device = f.queue.buffer::<u32>(LEN)?;
    assert_error!(f.queue.map(&on_device), Error::Invalid { .. }, "device");
    Ok(())
}

fn large_registered_memory_works(f: &Fixture) -> Result<()> {
    let mut expected = noise::<u32>(1, (1 << 19) + 3);
    let (registered, on_device) = (
        f.context.register(expected.clone())?,
        f.queue.buffer(expected.len())?,
    );
    f.run("advance", LEN, (&registered, 1_u32))?;
    let head = advanced(&expected[..LEN], [1]);
    expected[..LEN].copy_from_slice(&head);
    f.queue.copy(&registered, &on_device)?;
    assert_same(&f.read(&on_device)?, &expected, "the copy");
    assert_same(&f.queue.map(&registered)?.wait()?, &expected, "the map");
    Ok(())
}

/// Whether a launch with an unaligned or overlapping slice was accepted. Only a backend with no
/// addresses may refuse it, with an error that has `name`.
fn accepted(f: &Fixture, launched: Result<Event>, name: &str) -> Result<bool> {
    if launched.is_err() && f.queue.buffer::<u8>(1)?.device_address().is_none() {
        assert_error!(launched, Error::Argument { .. }, name, "starts at byte");
        return Ok(false);
    }
    launched.map(|_| true)
}

fn slices_at_any_offset_are_arguments(f: &Fixture) -> Result<()> {
    for kind in f.kinds() {
        let mut expected = noise::<u8>(1, 700);
        let bytes = f.filled(kind, &expected)?;
        for start in [1, 2, 3, 63, 129, 700 - LEN] {
            let launched = f.run("invert", LEN, &bytes.slice(start..start + LEN)?);
            if accepted(f, launched, "`bytes`")? {
                expected[start..][..LEN].iter_mut().for_each(|x| *x = !*x);
            }
        }
        assert_same(&f.read(&bytes)?, &expected, kind);

        let mut expected = noise::<u32>(2, 4 * LEN);
        let words = f.filled(kind, &expected)?;
        let part = |start: usize| words.slice(start..start + LEN);
        let launched = f.run("add", LEN, (part(0)?, part(LEN + 1)?, part(2 * LEN + 3)?));
        if accepted(f, launched, "`b`")? {
            for i in 0..LEN {
                expected[2 * LEN + 3 + i] = expected[i].wrapping_add(expected[LEN + 1 + i]);
            }
        }
        assert_same(&f.read(&words)?, &expected, kind);
    }
    Ok(())
}

fn aligned_slices_are_arguments(f: &Fixture) -> Result<()> {
    for kind in f.kinds() {
        let mut expected = noise::<u32>(1, 3000);
        let buffer = f.filled(kind, &expected)?;
        for start in [1024, 0, 2048] {
            let slice = buffer.slice(start..)?.slice(..LEN)?;
            f.run("advance", LEN, (slice, 3_u32))?;
            let after = advanced(&expected[start..][..LEN], [3]);
            expected[start..][..LEN].copy_from_slice(&after);
        }
        assert_same(&f.read(&buffer)?, &expected, kind);
    }
    Ok(())
}

fn aligned_slices_may_overlap(f: &Fixture) -> Result<()> {
    const PAGE: usize = 1024;
    let (kernel, out) = (f.kernel("add")?, f.queue.buffer::<u32>(LEN)?);
    for kind in f.kinds() {
        let mut terms = noise::<u32>(1, 5 * PAGE);
        let words = f.filled(kind, &terms)?;
        for [a, b] in [[1, 2], [2, 1], [3, 3], [0, 2], [2, 1]].map(|it| it.map(|n| n * PAGE)) {
            f.queue.fill(&words.slice(a + 1..a + 9)?, b as u32)?;
            terms[a + 1..a + 9].fill(b as u32);
            let args = (
                words.slice(a..a + 2 * PAGE)?,
                words.slice(b..b + 2 * PAGE)?,
                &out,
            );
            if !accepted(f, launch(&f.queue, &kernel, LEN, args), "`add`")? {
                continue;
            }
            let sum = |i: usize| terms[a + i].wrapping_add(terms[b + i]);
            assert_same(
                &f.read(&out)?,
                &Vec::from_iter((0..LEN).map(sum)),
                (kind, a, b),
            );
        }
    }
    Ok(())
}

fn overlapping_slices_mix_with_partial_writes(f: &Fixture) -> Result<()> {
    let kernel = f.kernel("add")?;
    for kind in f.kinds() {
        let mut expected = noise::<u32>(1, 5 * LEN);
        let words = f.filled(kind, &expected)?;
        let part = |start: usize| words.slice(start..start + LEN);
        for [a, b, sum, patch] in noise::<[u8; 4]>(2, 40)
            .into_iter()
            .map(|it| it.map(usize::from))
        {
            // The terms may overlap each other, and the patch anything.
            let (a, b, sum) = (a % LEN, 1 + b % (LEN - 1), 2 * LEN + sum % (2 * LEN));
            f.queue
                .write(&part(patch)?, noise::<u32>(patch as u64, LEN))?;
            expected[patch..][..LEN].copy_from_slice(&noise(patch as u64, LEN));
            let launched = launch(&f.queue, &kernel, LEN, (part(a)?, part(b)?, part(sum)?));
            if accepted(f, launched, "`add`")? {
                for i in 0..LEN {
                    expected[sum + i] = expected[a + i].wrapping_add(expected[b + i]);
                }
            }
        }
        assert_same(&f.read(&words)?, &expected, kind);
    }
    Ok(())
}

fn one_parameter_takes_slices_buffers_and_null_in_turn(f: &Fixture) -> Result<()> {
    let (kernel, out) = (f.kernel("or_else")?, f.queue.buffer::<u32>(1)?);
    for kind in f.kinds() {
        let buffer = f.filled(kind, &Vec::from_iter(0..2000_u32))?;
        for start in [1024, 3, 0, 1024, 5] {
            let launched = launch(&f.queue, &kernel, 1, (buffer.slice(start..)?, 7_u32, &out));
            if accepted(f, launched, "`maybe`")? {
                assert_eq!(f.read(&out)?, [start as u32], "{kind:?}");
            }
            launch(&f.queue, &kernel, 1, (Null, 7_u32, &out))?;
            assert_eq!(f.read(&out)?, [7], "null after {start} of {kind:?}");
        }
    }
    Ok(())
}

/// A backend may skip an argument that has not changed, and a driver may use a handle again.
fn a_launch_takes_nothing_from_the_one_before(f: &Fixture) -> Result<()> {
    let (kernel, out) = (f.kernel("or_else")?, f.queue.buffer::<u32>(1)?);
    for base in [0_u32, 5000, 10_000] {
        let buffer = f.queue.upload(&Vec::from_iter(base..base + 2000))?;
        for start in [0, 0, 1024, 0] {
            launch(&f.queue, &kernel, 1, (buffer.slice(start..)?, 7_u32, &out))?;
            assert_eq!(f.read(&out)?, [base + start as u32]);
        }
    }
    for value in [7_u32, 7, 7 << 24, 0, 7] {
        launch(&f.queue, &kernel, 1, (Null, value, &out))?;
        assert_eq!(f.read(&out)?, [value]);
    }
    Ok(())
}

fn overlapping_arguments_alias(f: &Fixture) -> Result<()> {
    for kind in f.kinds() {
        let buffer = f.filled(kind, &[1_u32, 2, 3])?;
        f.run("alias", 1, (buffer.slice(..1)?, &buffer))?;
        assert_eq!(f.read(&buffer)?, [77, 77, 3], "{kind:?}");
    }
    Ok(())
}

fn addresses_are_what_kernels_see(f: &Fixture) -> Result<()> {
    let seen = f.queue.buffer::<u64>(1)?;
    for kind in f.kinds() {
        let buffer = f.filled(kind, &[0_u32; LEN])?;
        let slice = buffer.slice(5..)?;
        let Some(address) = buffer.device_address() else {
            assert_eq!(slice.device_address(), None, "{kind:?}");
            continue;
        };
        assert_eq!(slice.device_address(), Some(address + 20));
        for (argument, expected) in [(&buffer, address), (&slice, address + 20)] {
            drop(f.queue.zeros::<u8>(1 << 16)?);
            f.run("address_of", 1, (argument, &seen))?;
            assert_eq!(f.read(&seen)?, [expected], "{kind:?}");
        }
    }
    Ok(())
}

fn kernels_follow_stored_pointers(f: &Fixture) -> Result<()> {
    let kernel = f.kernel("through_table")?;
    // The second round's buffers did not exist when the kernel first ran.
    for _ in 0..2 {
        let (mut targets, mut table) = (Vec::<Buffer<u32>>::new(), Vec::<u64>::new());
        for kind in f.kinds() {
            let target = f.filled(kind, &[10_u32, 20, 30])?;
            if let Some(address) = target.slice(1..)?.device_address() {
                table.push(address);
                targets.push(target);
            }
        }
        // Managed memory has an address by definition.
        assert!(!table.is_empty() || !f.has(Features::MANAGED_MEMORY));
        let grid = Grid::groups(table.len(), 1);
        launch(&f.queue, &kernel, grid, &f.queue.upload(&table)?)?;
        for (added, target) in (1..).zip(&targets) {
            assert_eq!(f.read(target)?, [10, 20 + added, 30], "{:?}", target.kind());
        }
    }
    Ok(())
}

fn empty_buffers_do_nothing(f: &Fixture) -> Result<()> {
    let full = f.queue.upload(&[1_u32, 2])?;
    for kind in f.kinds() {
        let empty = f.filled::<u32>(kind, &[])?;
        f.queue.fill(&empty, 7)?;
        f.queue.copy(&empty, &full.slice(1..1)?)?;
        assert_eq!(f.read(&empty)?, []);
        assert_eq!(empty.device_address(), None);
    }
    assert_eq!(f.read(&full)?, [1, 2]);
    Ok(())
}

fn an_allocation_that_cannot_fit_is_an_error(f: &Fixture) -> Result<()> {
    let too_much = f.queue.device().info().max_allocation as usize + 1;
    let refusal = f.queue.buffer::<u8>(too_much).err();
    assert_eq!(
        refusal,
        Some(Error::OutOfMemory {
            requested: too_much
        })
    );
    assert_error!(f.queue.buffer::<u64>(usize::MAX), Error::Invalid { .. });
    assert_eq!(f.read(&f.queue.zeros::<u8>(3)?)?, [0; 3]);
    Ok(())
}

fn bad_ranges_and_casts_are_errors(f: &Fixture) -> Result<()> {
    let bytes = f.queue.upload(&[1_u8, 0, 0, 0, 2, 0, 0, 0, 3])?;
    assert_error!(bytes.slice(4..10), Error::Invalid { .. }, "4..10");
    assert_error!(bytes.cast::<u32>(), Error::Invalid { .. }, "9 bytes");
    assert_error!(
        bytes.slice(1..)?.cast::<u32>(),
        Error::Invalid { .. },
        "aligned"
    );
    assert_eq!(f.read(&bytes.slice(..8)?.cast::<u32>()?)?, [1, 2]);
    Ok(())
}

fn objects_stay_in_their_context(f: &Fixture) -> Result<()> {
    let other = f.sibling()?;
    let theirs = other.queue.upload(&[1_u32; LEN])?;
    assert_error!(f.queue.fill(&theirs, 2), Error::Invalid { .. }, "context");
    let launched = f.run("advance", LEN, (&theirs, 1_u32));
    assert_error!(
        launched,
        Error::Argument { .. },
        &f.label(0, "data"),
        "context"
    );
    assert_eq!(other.read(&theirs)?, [1; LEN]);
    Ok(())
}

fn a_kernel_outlives_every_buffer_with_an_address(f: &Fixture) -> Result<()> {
    let (kernel, data) = (f.kernel("advance")?, f.resident(&[0_u32; LEN])?);
    let exposed = f.resident(&[0_u32; LEN])?;
    let _ = exposed.device_address();
    launch(&f.queue, &kernel, LEN, (&data, 1_u32))?.wait()?;
    drop(exposed);
    launch(&f.queue, &kernel, LEN, (&data, 2_u32))?;
    assert_eq!(f.read(&data)?, advanced(&[0; LEN], [1, 2]));
    Ok(())
}
