//! What a decoded instruction says about itself: its registers, its waits and its scope.

use ironwave_amdgpu_isa::inst::*;
use ironwave_amdgpu_isa::micro::MicroOp;
use ironwave_amdgpu_isa::register::{RegisterSet, Sreg};
use ironwave_amdgpu_isa::{FloatMode, Variant};

use crate::support::*;

fn inst(source: &str) -> Inst {
    assemble(source).decode(CODE, WAVE).unwrap()
}

fn ops(source: &str) -> Vec<MicroOp> {
    let variant = Variant::new(WAVE, FloatMode::default(), 0);
    inst(source).lower(CODE, variant).unwrap()
}

pub fn effects() {
    use Operand::{Exec, Sgpr, Vcc, Vgpr};
    let set = |tuples: &[(Operand, u16)]| -> RegisterSet {
        let tuples = tuples
            .iter()
            .map(|&(first, dwords)| Tuple { first, dwords });
        tuples.flat_map(Tuple::registers).collect()
    };
    let scc = RegisterSet::from_iter([Sreg::SCC.into()]);
    let has = |source: &str, reads: RegisterSet, writes: RegisterSet| {
        assert_eq!(
            Effects::of(&ops(source), WAVE),
            Effects { reads, writes },
            "{source}"
        );
    };
    for name in ["s_min_u32", "s_nand_b32", "s_absdiff_i32"] {
        has(
            &format!("{name} s0, s1, s2"),
            set(&[(Sgpr(1), 2)]),
            set(&[(Sgpr(0), 1)]).union(scc),
        );
    }
    has(
        "s_cselect_b32 s0, 1, s2",
        set(&[(Sgpr(2), 1)]).union(scc),
        set(&[(Sgpr(0), 1)]),
    );
    has(
        "s_and_saveexec_b64 s[0:1], vcc",
        set(&[(Vcc(0), 2), (Exec(0), 2)]),
        set(&[(Sgpr(0), 2), (Exec(0), 2)]).union(scc),
    );
    has(
        "v_fmac_f32 v0, s3, v1",
        set(&[(Vgpr(0), 2), (Sgpr(3), 1)]),
        set(&[(Vgpr(0), 1)]),
    );
    has(
        "v_cmpx_lt_f64 vcc, -1.0, v[2:3]",
        set(&[(Vgpr(2), 2)]),
        set(&[(Vcc(0), 2), (Exec(0), 2)]),
    );
    has(
        "v_mov_b32_dpp v0, v1 row_shr:1",
        set(&[(Vgpr(0), 2)]),
        set(&[(Vgpr(0), 1)]),
    );
    has(
        "global_atomic_add v1, v2, s[4:5]",
        set(&[(Vgpr(1), 2), (Sgpr(4), 2)]),
        set(&[]),
    );
    has(
        "ds_read2_b64 v[4:7], v0 offset1:1",
        set(&[(Vgpr(0), 1)]),
        set(&[(Vgpr(4), 4)]),
    );
}

pub fn waits() {
    use Counter::{Export, LocalAndScalar, VectorMemory};
    let [MicroOp::Wait(wait)] = ops("s_waitcnt vmcnt(17) lgkmcnt(0)")[..] else {
        panic!("a wait is one micro-op");
    };
    assert_eq!(
        [VectorMemory, Export, LocalAndScalar].map(|it| wait.limit(it)),
        [Some(17), None, Some(0)]
    );
    assert_eq!(ops("s_nop 6"), [MicroOp::Idle(7)]);
    assert_eq!(
        inst("global_load_dword v0, v[0:1], off").counters,
        [VectorMemory]
    );
    assert_eq!(
        inst("flat_store_dword v[0:1], v2").counters,
        [VectorMemory, LocalAndScalar]
    );
    assert_eq!(
        inst("s_load_dword s0, s[0:1], 0").counters,
        [LocalAndScalar]
    );
    assert_eq!(inst("v_mov_b32 v0, 0").counters, []);
}

pub fn scopes() {
    let scope = |source: &str| inst(source).cache.scope;
    assert_eq!(
        scope("global_load_dword v0, v[0:1], off"),
        Some(Scope::WorkGroup)
    );
    assert_eq!(
        scope("global_load_dword v0, v[0:1], off glc"),
        Some(Scope::Agent)
    );
    assert_eq!(scope("global_atomic_add v0, v[0:1], v2, off glc"), None);
    let invalidates = CacheControl::Invalidate(Cache::Vector(Scope::Agent));
    assert_eq!(ops("buffer_wbinvl1_vol"), [MicroOp::Cache(invalidates)]);
    let writes_back = CacheControl::WriteBack(Cache::Vector(Scope::System));
    assert_eq!(ops("buffer_wbl2"), [MicroOp::Cache(writes_back)]);
}
