//! The cost of one command: launches, waits, allocations and graphs.

use anyhow::{Result, ensure};
use tokio::runtime::Builder;

use crate::gpu::table::{Goal, ROUNDS, Table, Unit, race};
use crate::gpu::{GROUP, Scene, bump};

const LAUNCHES: usize = 10_000;
const WAITS: usize = 1000;
const NODES: usize = 1000;

/// Checks that `each` launches of Ironwave's ran in every round.
fn check_count(scene: &Scene, each: usize) -> Result<()> {
    let (count, expected) = (scene.take_count()?, each * (ROUNDS + 1));
    ensure!(count == expected, "{count} kernels ran, and not {expected}");
    Ok(())
}

fn raw_launches(scene: &Scene, count: usize) -> Result<()> {
    (0..count).try_for_each(|_| scene.raw.launch())?;
    scene.raw.finish()
}

pub fn launch(scene: &Scene, table: &mut Table) -> Result<()> {
    for (name, kernel) in [
        ("launch, back to back", Some(&scene.kernel)),
        ("launch, no early start", scene.ordinary.as_ref()),
    ] {
        let Some(kernel) = kernel else { continue };
        let ours = || {
            (0..LAUNCHES).try_for_each(|_| bump(&scene.queue, kernel, &scene.count).map(drop))?;
            Ok(scene.queue.finish_blocking()?)
        };
        let times = race(|| raw_launches(scene, LAUNCHES), ours)?;
        table.add(name, times, Unit::Each(LAUNCHES), Goal::TimeAtMost(1.05));
        check_count(scene, LAUNCHES)?;
    }
    Ok(())
}

pub fn wait(scene: &Scene, table: &mut Table) -> Result<()> {
    let (unit, goal) = (Unit::Each(WAITS), Goal::TimeAtMost(1.5));
    let raw = || (0..WAITS).try_for_each(|_| raw_launches(scene, 1));
    let blocking = || (0..WAITS).try_for_each(|_| Ok(scene.launch()?.wait()?));
    table.add("launch, then block", race(raw, blocking)?, unit, goal);
    check_count(scene, WAITS)?;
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
                scene.queue.clone(),
                scene.kernel.clone(),
                scene.count.clone(),
            );
            tokio.block_on(tokio.spawn(async move {
                for _ in 0..WAITS {
                    bump(&queue, &kernel, &count)?.await?;
                }
                Ok(())
            }))?
        };
        table.add(name, race(raw, ours)?, unit, goal);
        check_count(scene, WAITS)?;
    }
    Ok(())
}

pub fn pool(scene: &Scene, table: &mut Table) -> Result<()> {
    const SIZE: usize = 4 << 20;
    const PAIRS: usize = 200;
    // An OpenCL driver allocates at a buffer's first use, so there is nothing to compare with.
    if scene.queue.context().runtime().backend() != "hip" {
        return Ok(());
    }
    let pool = scene.queue.context().pool(0)?;
    let raw = || (0..PAIRS).try_for_each(|_| scene.raw.allocate_and_free(SIZE));
    let ours =
        || (0..PAIRS).try_for_each(|_| Ok(pool.allocate::<u8>(&scene.queue, SIZE).map(drop)?));
    let goal = Goal::SpeedAtLeast(100.0);
    table.add(
        "allocate and free 4 MiB",
        race(raw, ours)?,
        Unit::Each(PAIRS),
        goal,
    );
    Ok(())
}

pub fn graph(scene: &Scene, table: &mut Table) -> Result<()> {
    const REPEATS: usize = 10;
    let queue = &scene.queue;
    let goal = match queue.context().runtime().backend() {
        "hip" => Goal::SpeedAtLeast(5.0),
        _ => Goal::None,
    };
    // A graph's time is the GPU's, so it matters what the kernel does. A launch's is the host's.
    for (name, kernel, counts) in [
        ("graph of counting kernels", Some(&scene.kernel), true),
        ("graph of empty kernels", Some(&scene.nothing), false),
        ("graph, no early start", scene.ordinary.as_ref(), true),
    ] {
        let Some(kernel) = kernel else { continue };
        queue.begin_capture()?;
        for _ in 0..NODES {
            match counts {
                true => bump(queue, kernel, &scene.count)?,
                // SAFETY: it touches no memory.
                false => unsafe { queue.launch(kernel, GROUP, ()) }?,
            };
        }
        let mut graph = queue.end_capture()?.instantiate()?;
        let raw = || (0..REPEATS).try_for_each(|_| raw_launches(scene, NODES));
        let ours = || (0..REPEATS).try_for_each(|_| Ok(graph.launch(queue)?.wait()?));
        table.add(name, race(raw, ours)?, Unit::Each(REPEATS * NODES), goal);
        check_count(scene, usize::from(counts) * REPEATS * NODES)?;
    }
    Ok(())
}
