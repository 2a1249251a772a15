//! Awaiting on different executors, and giving up on a future.

use std::sync::Arc;

use ironwave_core::{Context, Result, Source};
use tokio::runtime::{Builder, Runtime};

use crate::fixture::{
    Fixture, LEN, MOMENT, SUITE, advanced, assert_same, eventually, launch, noise,
};

cases! { Device;
    a_whole_program_is_awaited_without_tokio,
    tasks_share_one_tokio_thread,
    tasks_move_between_tokio_threads,
    a_pending_await_leaves_its_thread_free,
    a_time_out_leaves_the_command_running,
    an_aborted_task_frees_nothing_early,
}

fn tokio(mut builder: Builder) -> Runtime {
    let runtime = builder.worker_threads(2).enable_time().build();
    runtime.expect("a tokio runtime")
}

/// Builds, uploads, launches and downloads, awaiting each in turn.
async fn whole_program(context: Context, source: Source, seed: u32) -> Result<()> {
    let (queue, kernel) = (
        context.queue()?,
        context.build(&source).await?.kernel("advance")?,
    );
    let buffer = queue.buffer::<u32>(LEN)?;
    let data = queue
        .write(&buffer, noise::<u32>(seed.into(), LEN))?
        .await?;
    for addend in seed..seed + 5 {
        launch(&queue, &kernel, LEN, (&buffer, addend))?.await?;
    }
    assert_eq!(queue.host_fn(move || seed)?.await?, seed);
    let expected = advanced(&data, seed..seed + 5);
    assert_same(&queue.download(&buffer)?.await?, &expected, seed);
    queue.finish().await
}

fn a_whole_program_is_awaited_without_tokio(f: &Fixture) -> Result<()> {
    futures_executor::block_on(whole_program(f.context.clone(), f.source(&SUITE), 1))
}

fn run_tasks(f: &Fixture, tokio: &Runtime) -> Result<()> {
    let start = |seed: u32| tokio.spawn(whole_program(f.context.clone(), f.source(&SUITE), seed));
    for task in [1, 2, 3].map(start) {
        tokio.block_on(task).expect("the task ends")?;
    }
    Ok(())
}

fn tasks_share_one_tokio_thread(f: &Fixture) -> Result<()> {
    run_tasks(f, &tokio(Builder::new_current_thread()))
}

fn tasks_move_between_tokio_threads(f: &Fixture) -> Result<()> {
    run_tasks(f, &tokio(Builder::new_multi_thread()))
}

fn a_pending_await_leaves_its_thread_free(f: &Fixture) -> Result<()> {
    let (gate, tokio) = (f.hold(&f.queue)?, tokio(Builder::new_current_thread()));
    let download = f.queue.download(&f.queue.upload(&[7_u8])?)?;
    tokio.spawn(async {
        tokio::time::sleep(MOMENT).await;
        gate.complete();
    });
    assert_eq!(tokio.block_on(download)?, [7]);
    Ok(())
}

fn a_time_out_leaves_the_command_running(f: &Fixture) -> Result<()> {
    let buffer = f.resident(&[0_u32; LEN])?;
    let gate = f.hold(&f.queue)?;
    let write = f.queue.write(&buffer, noise::<u32>(1, LEN))?;
    let limited = async { tokio::time::timeout(MOMENT, write).await };
    assert!(
        tokio(Builder::new_current_thread())
            .block_on(limited)
            .is_err()
    );
    // This would take the place of a source that was freed.
    let _decoy = vec![0xdd_u32; LEN];
    gate.complete();
    assert_eq!(f.read(&buffer)?, noise::<u32>(1, LEN));
    Ok(())
}

fn an_aborted_task_frees_nothing_early(f: &Fixture) -> Result<()> {
    let (buffer, tokio) = (
        f.resident(&[0_u32; LEN])?,
        tokio(Builder::new_multi_thread()),
    );
    let source: Arc<[u32]> = noise(1, LEN).into();
    let gate = f.hold(&f.queue)?;
    let task = tokio.spawn(f.queue.write(&buffer, source.clone())?);
    tokio.block_on(async { tokio::time::sleep(MOMENT).await });
    task.abort();
    assert!(tokio.block_on(task).is_err_and(|it| it.is_cancelled()));
    drop(tokio);
    assert_eq!(Arc::strong_count(&source), 2);
    gate.complete();
    assert_eq!(f.read(&buffer)?, *source);
    eventually("the source was released", || {
        Arc::strong_count(&source) == 1
    });
    Ok(())
}
