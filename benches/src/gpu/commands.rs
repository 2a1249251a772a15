//! The cost of one command: launches, waits, allocations and graphs.

use anyhow::{Result, ensure};
use tokio::runtime::Builder;

use crate::gpu::table::{Goal, ROUNDS, Table, Unit, race};
use crate::gpu::{Fixture, GROUP, bump};

const LAUNCHES: usize = 10_000;
const WAITS: usize = 1000;
const NODES: usize = 1000;

/// Checks that `each` launches of Ironwave's ran in every round.
fn check_count(fixture: &Fixture, each: usize) -> Result<()> {
    let (count, expected) = (fixture.take_count()?, each * (ROUNDS + 1));
    ensure!(count == expected, "{count} kernels ran, and not {expected}");
    Ok(())
}

fn raw_launches(fixture: &Fixture, count: usize) -> Result<()> {
    (0..count).try_for_each(|_| fixture.raw.launch())?;
    fixture.raw.finish()
}

pub fn launch(fixture: &Fixture, table: &mut Table) -> Result<()> {
    for (name, kernel) in [
        ("launch, back to back", Some(&fixture.kernel)),
        ("launch, no early start", fixture.ordinary.as_ref()),
    ] {
        let Some(kernel) = kernel else { continue };
        let ours = || {
            (0..LAUNCHES)
                .try_for_each(|_| bump(&fixture.queue, kernel, &fixture.count).map(drop))?;
            Ok(fixture.queue.finish_blocking()?)
        };
        let times = race(|| raw_launches(fixture, LAUNCHES), ours)?;
        table.add(name, times, Unit::Each(LAUNCHES), Goal::TimeAtMost(1.05));
        check_count(fixture, LAUNCHES)?;
    }
    Ok(())
}

pub fn wait(fixture: &Fixture, table: &mut Table) -> Result<()> {
    let (unit, goal) = (Unit::Each(WAITS), Goal::TimeAtMost(1.5));
    let raw = || (0..WAITS).try_for_each(|_| raw_launches(fixture, 1));
    let blocking = || (0..WAITS).try_for_each(|_| Ok(fixture.launch()?.wait()?));
    table.add("launch, then block", race(raw, blocking)?, unit, goal);
    check_count(fixture, WAITS)?;
    for (name, mut builder) in [
        (
            "launch, then .await (one thread)",
            Builder::new_current_thread(),
        ),
        (
            "launch, then .await (four threads)",
            Builder::new_multi_thread(),
        ),
    ] {
        let tokio = builder.worker_threads(4).build()?;
        let ours = || {
            let (queue, kernel, count) = (
                fixture.queue.clone(),
                fixture.kernel.clone(),
                fixture.count.clone(),
            );
            tokio.block_on(tokio.spawn(async move {
                for _ in 0..WAITS {
                    bump(&queue, &kernel, &count)?.await?;
                }
                Ok(())
            }))?
        };
        table.add(name, race(raw, ours)?, unit, goal);
        check_count(fixture, WAITS)?;
    }
    Ok(())
}

pub fn pool(fixture: &Fixture, table: &mut Table) -> Result<()> {
    const SIZE: usize = 4 << 20;
    const PAIRS: usize = 200;
    // An OpenCL driver allocates at a buffer's first use, so there is nothing to compare with.
    if fixture.queue.context().runtime().backend() != "hip" {
        return Ok(());
    }
    let pool = fixture.queue.context().pool(0)?;
    let raw = || (0..PAIRS).try_for_each(|_| fixture.raw.allocate_and_free(SIZE));
    let ours =
        || (0..PAIRS).try_for_each(|_| Ok(pool.allocate::<u8>(&fixture.queue, SIZE).map(drop)?));
    let goal = Goal::SpeedAtLeast(100.0);
    table.add(
        "allocate and free 4 MiB",
        race(raw, ours)?,
        Unit::Each(PAIRS),
        goal,
    );
    Ok(())
}

pub fn graph(fixture: &Fixture, table: &mut Table) -> Result<()> {
    const REPEATS: usize = 10;
    let queue = &fixture.queue;
    let goal = match queue.context().runtime().backend() {
        "hip" => Goal::SpeedAtLeast(5.0),
        _ => Goal::None,
    };
    // A graph's time is the GPU's, so it matters what the kernel does. A launch's is the host's.
    for (name, kernel, counts) in [
        ("graph of counting kernels", Some(&fixture.kernel), true),
        ("graph of empty kernels", Some(&fixture.nothing), false),
        ("graph, no early start", fixture.ordinary.as_ref(), true),
    ] {
        let Some(kernel) = kernel else { continue };
        queue.begin_capture()?;
        for _ in 0..NODES {
            match counts {
                true => bump(queue, kernel, &fixture.count)?,
                // SAFETY: it touches no memory.
                false => unsafe { queue.launch(kernel, GROUP, ()) }?,
            };
        }
        let mut graph = queue.end_capture()?.instantiate()?;
        let raw = || (0..REPEATS).try_for_each(|_| raw_launches(fixture, NODES));
        let ours = || (0..REPEATS).try_for_each(|_| Ok(graph.launch(queue)?.wait()?));
        table.add(name, race(raw, ours)?, Unit::Each(REPEATS * NODES), goal);
        check_count(fixture, usize::from(counts) * REPEATS * NODES)?;
    }
    Ok(())
}
