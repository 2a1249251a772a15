//! Objects that are alive at the end.

use ironwave::Runtime;
use ironwave::hip::Stream;
use ironwave::report::Kind;
use ironwave::sim::Simulator;

use crate::rig::{BYTES, HipRig, Outcome, Rig, checked};

fn leaks(sim: &Simulator) -> Vec<String> {
    let found = sim.finish();
    assert!(
        found
            .iter()
            .all(|it| it.kind == Kind::Leak && !it.is_error())
    );
    found.into_iter().map(|it| it.message).collect()
}

fn hip_leaks(is_fixed: bool) -> Result<Vec<String>, Box<dyn std::error::Error>> {
    let sim = checked(0);
    let rig = HipRig::on(sim.clone());
    let (hip, [d, o], event) = (&rig.hip, rig.buffers(), rig.hip.event_create()?);
    rig.launch("produce", &[&d], Stream::PER_THREAD)?;
    hip.free_async(hip.malloc_async(BYTES, rig.a)?, rig.a)?;
    if is_fixed {
        hip.free(d).and(hip.free(o)).and(hip.event_destroy(event))?;
        hip.stream_destroy(rig.a).and(hip.stream_destroy(rig.b))?;
        hip.module_unload(rig.module)?;
    }
    Ok(leaks(&sim))
}

#[test]
fn hip_objects_are_grouped_by_their_call() -> Outcome {
    assert_eq!(hip_leaks(true)?, [""; 0]);
    insta::assert_snapshot!(hip_leaks(false)?.join("\n"));
    Ok(())
}

#[test]
fn a_buffer_leaks_only_while_it_has_a_handle() -> Outcome {
    let sim = checked(0);
    let queue = Runtime::new(sim.clone())?.queue()?;
    let _kept = queue.zeros::<u32>(4)?;
    queue.zeros::<u32>(100)?;
    assert_eq!(
        leaks(&sim),
        ["1 buffer from Context::buffer (16 bytes) was never released"]
    );
    Ok(())
}
