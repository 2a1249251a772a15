//! Stopping, resuming and branching. Branch operands count words from the next instruction.

use ironwave_amdgpu_isa::*;

use crate::support::*;

fn started() -> Wave {
    let mut wave = wave();
    wave.set_pc(CODE);
    wave
}

pub fn stops() {
    let code = assemble(
        "s_barrier; s_sleep 2; s_mov_b32 m0, 9; s_sendmsg sendmsg(MSG_INTERRUPT); s_trap 2",
    );
    let (mut wave, mut machine) = (started(), Machine::new());
    for (executed, stop) in [
        (1, Stop::Barrier { pc: CODE }),
        (1, Stop::Sleep { cycles: 128 }),
        (
            2,
            Stop::Message {
                pc: CODE + 12,
                message: 1,
                payload: 9,
                halt: false,
            },
        ),
        (
            1,
            Stop::Trap {
                pc: CODE + 16,
                id: 2,
            },
        ),
        (1, Stop::End),
        (1, Stop::End),
    ] {
        assert_eq!(wave.run(&code, &mut machine, 100), Run { executed, stop });
    }
}

/// Each lane counts up to its own number.
pub fn any_budget() {
    let code = assemble(
        "v_mbcnt_lo_u32_b32 v1, -1, 0; v_mbcnt_hi_u32_b32 v1, -1, v1; v_add_u32 v0, 1, v0; s_waitcnt 0;
         v_cmp_gt_u32 vcc, v0, v1; s_andn2_b64 exec, exec, vcc; s_cbranch_execnz -5",
    );
    for budget in [1, 2, 3, 7, 100, u64::MAX] {
        let (mut wave, mut machine) = (started(), Machine::new());
        assert_eq!(
            wave.run(&code, &mut machine, 0),
            Run {
                executed: 0,
                stop: Stop::Budget
            }
        );
        let mut total = 0;
        loop {
            let run = wave.run(&code, &mut machine, budget);
            total += run.executed;
            if run.stop == Stop::End {
                break;
            }
            assert_eq!(
                run,
                Run {
                    executed: budget,
                    stop: Stop::Budget
                }
            );
        }
        assert_eq!(
            (total, wave.vgpr(0)),
            (2 + 64 * 5 + 1, &lanes(|lane| lane as u32 + 1))
        );
    }
}

pub fn calls() {
    let code = assemble(
        "s_getpc_b64 s[0:1]; s_add_u32 s0, s0, 16; s_swappc_b64 s[0:1], s[0:1]; s_call_b64 s[0:1], 1; s_endpgm;
         s_add_u32 s2, s2, 1; s_setpc_b64 s[0:1]",
    );
    for address in [CODE, 0x1000] {
        let mut wave = wave();
        wave.set_pc(address);
        assert_eq!(
            wave.run(&code.at(address), &mut Machine::new(), 100),
            Run {
                executed: 9,
                stop: Stop::End
            }
        );
        assert_eq!((wave.sgpr(2), scalar_pair(&wave, 0)), (2, address + 16));
    }
}

pub fn refusals() {
    let error = |code: &Code| match started().run(code, &mut Machine::new(), 100).stop {
        Stop::Error(error) => (error.pc(), error.to_string()),
        stop => panic!("stopped with {stop:?}"),
    };
    let image = assemble("s_nop 0; image_load_mip v0, v0, s[0:7] dmask:0x1");
    assert_eq!(
        error(&image),
        (
            CODE + 4,
            "the instruction image_load_mip is not supported: of the image instructions, only \
             plain loads, stores and samples are simulated"
                .into()
        )
    );
    assert_eq!(error(&assemble("s_mov_b32 s0, 2; s_setpc_b64 s[0:1]")).0, 2);
    let raw = |words: &[u32]| Code::new(TARGET, &bytes_of(words), CODE, Vectors::Detect);
    assert_eq!(
        error(&raw(&[0x7e00_1200])).1,
        "illegal instruction 0x7e001200 (VOP1 opcode 9 does not exist on gfx90a)"
    );
    assert_eq!(error(&raw(&[0xbf80_0000])).0, CODE + 4);
    let jumps_over_data = raw(&[0xbf82_0001, u32::MAX, 0xbf81_0000]);
    assert_eq!(
        started()
            .run(&jumps_over_data, &mut Machine::new(), 100)
            .stop,
        Stop::End
    );
}

pub fn spinning() {
    let mut machine = Machine::new();
    for (source, repeats) in [
        ("ds_read_b32 v1, v0; s_sleep 1; s_branch -4", true),
        ("v_add_u32 v1, 1, v1; s_sleep 1; s_branch -3", false),
    ] {
        let (code, mut wave) = (assemble(source), started());
        wave.run(&code, &mut machine, 100);
        let before = wave.clone();
        wave.run(&code, &mut machine, 100);
        assert_eq!(wave == before, repeats);
        wave.reset(CODE, WAVE, FloatMode::default());
        assert_eq!(wave, started());
    }
}
