//! Memory that is mapped at reserved addresses.

use ironwave::hip::{self, ALLOCATION_GRANULARITY as GRAIN, AllocationHandle, AllocationProp};
use ironwave::hip::{DevicePtr, Location, MemAccess};
use ironwave::report::Kind;
use ironwave::sim::{Config, Simulator};

use crate::rig::{BYTES, HipRig, N, Outcome, Rig, checked, sole};

impl HipRig {
    fn create(&self) -> hip::Result<AllocationHandle> {
        (self.hip).mem_create(GRAIN, AllocationProp::new(Location::Device(0)))
    }

    /// Maps each of `handles` after the one before, for device 0.
    fn map(&self, handles: &[AllocationHandle]) -> hip::Result<DevicePtr> {
        let size = handles.len() * GRAIN;
        let base = self.hip.mem_address_reserve(size, 0, DevicePtr::NULL)?;
        for (index, &handle) in handles.iter().enumerate() {
            (self.hip).mem_map(base.byte_add(index * GRAIN), GRAIN, handle)?;
        }
        (self.hip.mem_set_access(base, size, 0, MemAccess::ReadWrite)).map(|()| base)
    }
}

/// The findings of every kind but leaks.
fn errors(sim: Simulator, program: impl Fn(&HipRig) -> Outcome) -> Vec<ironwave::report::Finding> {
    let rig = HipRig::on(sim.clone());
    program(&rig).unwrap();
    let all = sim.finish().into_iter();
    all.filter(|finding| finding.kind != Kind::Leak).collect()
}

#[test]
fn two_addresses_of_the_same_bytes_race() {
    HipRig::pair(Kind::StreamRace, |rig, is_fixed| {
        let ([o], handle) = (rig.buffers(), rig.create()?);
        let (first, second) = (rig.map(&[handle])?, rig.map(&[handle])?);
        rig.launch("produce", &[&first], rig.a)?;
        if is_fixed {
            rig.order(rig.a, rig.b)?;
        }
        Ok(rig.launch("consume", &[&second, &o], rig.b)?)
    });
}

#[test]
fn work_items_race_through_two_addresses_of_the_same_bytes() {
    for (seed, is_fixed) in (0..4).flat_map(|seed| [(seed, false), (seed, true)]) {
        let found = errors(checked(seed), |rig| {
            let handle = rig.create()?;
            let other = if is_fixed { rig.create()? } else { handle };
            let (input, output) = (rig.map(&[handle])?, rig.map(&[other])?.byte_add(BYTES));
            rig.hip.memset(input, 0, GRAIN)?;
            rig.hip.device_synchronize()?;
            rig.launch_items("consume", 2 * N, &[&input, &output], rig.a)?;
            Ok(rig.hip.device_synchronize()?)
        });
        match is_fixed {
            true => assert_eq!(found, []),
            false => assert_eq!(
                sole(Kind::KernelRace, found).bytes.unwrap().size,
                Some(4096)
            ),
        }
    }
}

#[test]
fn a_race_is_found_in_the_second_of_two_adjacent_mappings() {
    HipRig::pair(Kind::StreamRace, |rig, is_fixed| {
        let ([o], base) = (rig.buffers(), rig.map(&[rig.create()?, rig.create()?])?);
        rig.launch("produce", &[&base.byte_add(GRAIN - BYTES / 2)], rig.a)?;
        let skipped = if is_fixed { BYTES / 2 } else { 0 };
        Ok(rig.copy(o, base.byte_add(GRAIN + skipped), rig.b)?)
    });
}

#[test]
fn an_unmapped_address_is_stale_until_it_is_mapped_again() {
    for uses_kernel in [true, false] {
        let finding = HipRig::pair(Kind::UseAfterFree, |rig, is_fixed| {
            let base = rig.map(&[rig.create()?])?;
            rig.launch("produce", &[&base], rig.a)?;
            rig.hip.mem_unmap(base, GRAIN)?;
            if is_fixed {
                rig.hip.mem_map(base, GRAIN, rig.create()?)?;
                (rig.hip).mem_set_access(base, GRAIN, 0, MemAccess::ReadWrite)?;
            }
            let used = match uses_kernel {
                true => rig.launch("produce", &[&base], rig.b),
                false => rig.hip.memset_async(base, 0, BYTES, rig.b),
            };
            assert_eq!(used.is_ok(), is_fixed || uses_kernel);
            Ok(())
        });
        assert!(finding.message.contains("after hipMemUnmap"), "{finding:?}");
    }
}

#[test]
fn a_kernel_stays_within_what_is_mapped_and_allowed() {
    for (offset, access) in [
        (GRAIN - 4, MemAccess::ReadWrite),
        (0, MemAccess::Read),
        (0, MemAccess::None),
    ] {
        let found = errors(checked(0), |rig| {
            let (hip, handle) = (&rig.hip, rig.create()?);
            let base = hip.mem_address_reserve(2 * GRAIN, 0, DevicePtr::NULL)?;
            hip.mem_map(base, GRAIN, handle)?;
            hip.mem_unmap(base, GRAIN)?;
            hip.mem_map(base, GRAIN, handle)?;
            hip.mem_set_access(base, GRAIN, 0, access)?;
            Ok(rig.launch("produce", &[&base.byte_add(offset)], rig.a)?)
        });
        sole(Kind::OutOfBounds, found);
    }
}

#[test]
fn what_is_written_follows_the_allocation_and_not_the_address() {
    let program = |is_swapped: bool| {
        errors(checked(0), move |rig| {
            let ([o], mut handles) = (rig.buffers(), [rig.create()?, rig.create()?]);
            let middle = |base: DevicePtr| base.byte_add(GRAIN - BYTES / 2 - 2);
            rig.launch("produce", &[&middle(rig.map(&handles)?)], rig.a)?;
            handles.rotate_left(is_swapped.into());
            rig.launch("consume", &[&middle(rig.map(&handles)?), &o], rig.a)?;
            Ok((rig.hip).memcpy_dtoh_async(&mut [0u32; N as usize], o, rig.a)?)
        })
    };
    assert_eq!(program(false), []);
    let found = program(true);
    assert!(!found.is_empty() && found.iter().all(|it| it.kind == Kind::Uninitialized));
}

#[test]
fn each_device_needs_its_own_access() {
    let program = |access: MemAccess| {
        let config = Config::default().with_checks(true).with_devices(2);
        errors(Simulator::new(config), move |rig| {
            let base = rig.map(&[rig.create()?])?;
            rig.hip.mem_set_access(base, GRAIN, 1, access)?;
            rig.hip.set_device(1)?;
            Ok(rig.launch("produce", &[&base], rig.stream())?)
        })
    };
    assert_eq!(program(MemAccess::ReadWrite), []);
    sole(Kind::WrongDevice, program(MemAccess::Read));
    sole(Kind::WrongDevice, program(MemAccess::None));
}

#[test]
fn each_part_leaks_until_it_is_released() {
    let helps = |releases: bool| -> Vec<String> {
        let sim = checked(0);
        let rig = HipRig::on(sim.clone());
        let handle = rig.create().unwrap();
        let base = rig.map(&[handle]).unwrap();
        if releases {
            rig.hip.mem_release(handle).unwrap();
            rig.hip.mem_unmap(base, GRAIN).unwrap();
            rig.hip.mem_address_free(base, GRAIN).unwrap();
        }
        let all = sim.finish().into_iter().filter_map(|finding| finding.help);
        all.filter(|help| help.contains("hipMem")).collect()
    };
    assert_eq!(helps(true), [""; 0]);
    let calls = ["hipMemAddressFree", "hipMemRelease", "hipMemUnmap"];
    assert_eq!(
        helps(false),
        calls.map(|call| format!("release each with {call}"))
    );
}
