//! Labels, declared blocks and the lines of calls, from Rust.

use ironwave::hip::Hip;
use ironwave::report::Kind;
use ironwave::{QueueOptions, Runtime};

use crate::rig::{Outcome, checked};

#[test]
fn a_race_has_labels_and_the_lines_of_its_calls() -> Outcome {
    let sim = checked(0);
    let context = Runtime::new(sim.clone())?.context()?;
    let options = QueueOptions::new().with_manual_order();
    let [a, b] = [context.queue_with(options)?, context.queue_with(options)?];
    let (data, first) = (a.buffer::<u32>(4)?, line!());
    a.fill(&data, 1)?;
    b.fill(&data, 2)?;
    data.set_label("weights");
    b.set_label("late");
    let race = sim.finish().remove(0);
    assert_eq!(
        race.message,
        "Queue::fill on queue 1 writes `weights` and Queue::fill on queue `late` writes it, with nothing to order them"
    );
    let calls = race.sides.iter().map(|it| it.caller.clone());
    let places = [race.bytes.clone().unwrap().allocated_at]
        .into_iter()
        .chain(calls);
    for (place, line) in places.zip(first..) {
        let place = place.unwrap();
        assert!(
            place.file.ends_with(file!()) && place.line == line,
            "{race}"
        );
    }
    Ok(())
}

#[test]
fn a_command_keeps_to_its_declared_block() -> Outcome {
    for (size, expected) in [(24, None), (25, Some(Kind::OutOfBounds))] {
        let sim = checked(0);
        let hip = Hip::new(&Runtime::new(sim.clone())?)?;
        let slab = hip.malloc(1024)?;
        hip.declare_block(slab, 24)?;
        assert!(hip.declare_block(slab.byte_add(1000), 25).is_err());
        hip.memset(slab, 0, size)?;
        hip.free_block(slab)?;
        hip.free(slab)?;
        assert_eq!(sim.finish().first().map(|it| it.kind), expected);
    }
    Ok(())
}
