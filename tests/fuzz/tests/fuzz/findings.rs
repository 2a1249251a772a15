//! What the targets have found, each reduced to its cause and with the answer that is right.

use ironwave_amdgpu::{Compiler, Language, Target};
use ironwave_backend_sim::{Config, Simulator};
use ironwave_core::{Error, FaultKind, Runtime, Source};
use ironwave_fuzz::TARGETS;
use libtest_mimic::{Failed, Trial};

pub fn trials() -> Vec<Trial> {
    let is_skipped = Compiler::new()
        .find(Language::OpenCl, &Target::gfx90a())
        .is_err();
    let trial = Trial::test(
        "an_enormous_child_fails_at_once",
        an_enormous_child_fails_at_once,
    );
    let trial = trial.with_ignored_flag(is_skipped);
    vec![
        trial.with_kind(if is_skipped { "needs clang" } else { "" }),
        Trial::test("the_last_address_is_a_fault", the_last_address_is_a_fault),
    ]
}

fn an_enormous_child_fails_at_once() -> Result<(), Failed> {
    let text = "kernel void parent(ulong n) {
        size_t size[] = {n, n};
        enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_2D(size), ^{});
    }";
    let context = Runtime::new(Simulator::new(Config::default()))?.context()?;
    let program = context.build_blocking(&Source::opencl(text).with_option("-cl-std=CL2.0"))?;
    let (kernel, _default) = (
        program.kernel("parent")?,
        context.default_device_queue(0, None)?,
    );
    // SAFETY: the kernels touch no memory.
    let run = |n: u64| unsafe { context.queue()?.launch(&kernel, 1, (n,)) }?.wait();
    run(64)?;
    let error = run(1 << 31).unwrap_err();
    assert!(
        matches!(
            error,
            Error::Kernel {
                kind: FaultKind::Endless,
                ..
            }
        ),
        "{error}"
    );
    assert!(
        error
            .to_string()
            .contains("work-groups, over the step limit"),
        "{error}"
    );
    Ok(())
}

fn the_last_address_is_a_fault() -> Result<(), Failed> {
    let stream = TARGETS.iter().find(|it| it.name == "stream").unwrap();
    // `v_mov_b32 v10, -1`, `v_mov_b32 v11, -1` and `s_mov_b64 s[10:11], -1`.
    let addresses = [0x7e14_02c1_u32, 0x7e16_02c1, 0xbe8a_01c1];
    // `s_load_dwordx2 s[0:1], s[10:11], 0`, a global store of `v4` and a global atomic addition.
    for access in [
        [0xc006_0005, 0],
        [0xdc70_8000, 0x007f_040a],
        [0xdd08_8000, 0x007f_040a],
    ] {
        for checks in [0, 1] {
            let mut input = vec![0; 72];
            input[1] = checks;
            input.extend(
                addresses
                    .iter()
                    .chain(&access)
                    .flat_map(|it| it.to_le_bytes()),
            );
            let message = (stream.run)(&input).unwrap_err();
            assert!(
                message.contains("invalid memory access") && message.contains("[10:11]"),
                "{message}"
            );
        }
    }
    Ok(())
}
