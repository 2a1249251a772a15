//! What a runtime costs when it does nothing, and after it has done a great deal.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ironwave_core::{Compare, QueueOptions};

use crate::gpu::Fixture;
use crate::gpu::table::Table;
use crate::process::{processor_seconds, resident};

/// The share of one core that the process uses while this thread sleeps.
fn load() -> f64 {
    const SPAN: Duration = Duration::from_secs(1);
    // Background threads linger for less than this.
    sleep(SPAN);
    let before = processor_seconds();
    sleep(SPAN);
    (processor_seconds() - before) / SPAN.as_secs_f64()
}

pub fn idle(fixture: &Fixture, table: &mut Table) -> Result<()> {
    let mut report = |what: &str| {
        let percent = 100.0 * load();
        let text = format!("{percent:.2}% of a core, the driver's threads included");
        table.note(what, &text, percent < 0.5);
    };
    fixture.launch()?.wait()?;
    report("idle");
    let options = QueueOptions::new().with_manual_order();
    let waiter = fixture.queue.context().queue_with(options)?;
    let wait = waiter.wait_value(&fixture.count, 0, Compare::Equal, 2)?;
    report("idle, with a value wait unmet");
    fixture.launch()?;
    wait.wait()?;
    fixture.take_count().map(drop)
}

fn resident_kib() -> Result<i64> {
    Ok((resident()? >> 10) as i64)
}

pub fn soak(fixture: &Fixture, table: &mut Table) -> Result<()> {
    const LAUNCHES: usize = 10_000_000;
    const WARM_UP: usize = 100_000;
    let run = |count: usize| -> Result<i64> {
        (0..count).try_for_each(|_| fixture.launch().map(drop))?;
        let resident = resident_kib()?;
        ensure!(fixture.take_count()? == count, "a kernel did not run");
        Ok(resident)
    };
    let before = run(WARM_UP)?;
    let start = Instant::now();
    let (growth, seconds) = (run(LAUNCHES)? - before, start.elapsed().as_secs());
    let text = format!("resident memory grew by {growth} KiB in {seconds} s");
    table.note("ten million launches, with no wait", &text, growth < 4096);
    Ok(())
}
