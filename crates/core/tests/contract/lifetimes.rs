//! When memory is freed and reused.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ironwave_core::{Agent, Error, Interests, Notice, Reuse, Stamp};

use crate::driver::{MEMORY, eventually, open};

#[test]
fn dropping_every_handle_frees_nothing_until_the_device_is_done() {
    let (driver, context) = open();
    let host: Arc<[u8]> = Arc::from([1; 16]);
    let queue = context.queue().unwrap();
    let (named, exposed) = (queue.buffer(16).unwrap(), queue.buffer::<u8>(32).unwrap());
    exposed.device_address().unwrap();
    drop(queue.buffer::<u8>(64).unwrap());
    drop(queue.write(&named, host.clone()).unwrap());
    drop((named, exposed, queue, context));
    std::thread::sleep(Duration::from_millis(20));
    assert_eq!(driver.with(|state| state.allocated), 48);
    assert_eq!(Arc::strong_count(&host), 2);
    driver.run();
    eventually("the frees", || driver.with(|state| state.allocated) == 0);
    eventually("the host's release", || Arc::strong_count(&host) == 1);
}

#[test]
fn an_allocation_that_does_not_fit_waits_for_pending_frees() {
    let (driver, context) = open();
    let queue = context.queue().unwrap();
    let first = queue.zeros::<u8>(MEMORY).unwrap();
    let full = Error::OutOfMemory { requested: 1 };
    assert_eq!(queue.buffer::<u8>(1).unwrap_err(), full);
    drop(first);
    std::thread::scope(|scope| {
        let second = scope.spawn(|| queue.buffer::<u8>(MEMORY));
        std::thread::sleep(Duration::from_millis(10));
        driver.run();
        second.join().unwrap().unwrap();
    });
}

#[test]
fn a_mapped_allocation_takes_no_command_even_if_the_map_is_forgotten() {
    let (driver, context) = open();
    driver.run();
    let queue = context.queue().unwrap();
    let data = context.register(vec![1u32, 2, 3]).unwrap();
    let view = queue
        .map(&data.slice(1..).unwrap())
        .unwrap()
        .wait()
        .unwrap();
    assert_eq!(*view, [2, 3]);
    assert_eq!(queue.map(&data).unwrap_err(), Error::Mapped);
    drop(view);
    queue.fill(&data, 0).unwrap();
    std::mem::forget(queue.map(&data).unwrap());
    assert_eq!(queue.fill(&data, 0).unwrap_err(), Error::Mapped);
}

#[test]
fn a_pool_reuses_a_block_where_the_order_allows() {
    let (driver, context) = open();
    let (a, b) = (context.queue().unwrap(), context.queue().unwrap());
    let pool = context.pool(0).unwrap();
    let first = pool.allocate::<u8>(&a, 100).unwrap();
    let address = first.device_address();
    a.fill(&first, 1).unwrap();
    drop(first);

    let elsewhere = pool.allocate::<u8>(&b, 100).unwrap();
    assert_ne!(elsewhere.device_address(), address);
    let again = pool.allocate::<u32>(&a, 25).unwrap();
    assert_eq!(again.device_address(), address);
    drop(again);
    driver.take_log();
    let taken = pool.allocate_with::<u8>(&b, 100, Reuse::ByWaiting).unwrap();
    assert_eq!(taken.device_address(), address);
    assert_eq!(driver.take_log(), ["q2: marker after q1"]);

    drop((taken, elsewhere));
    driver.run();
    assert_eq!((pool.usage().used, pool.usage().peak_used), (0, 200));
    pool.trim(50);
    assert_eq!(pool.usage().reserved, 256);
    let _all = pool.allocate::<u8>(&a, MEMORY).unwrap();
    assert_eq!(pool.usage().reserved, MEMORY);
}

#[test]
fn a_pool_serves_a_class_of_sizes_within_its_limit() {
    let (driver, context) = open();
    let (queue, pool) = (context.queue().unwrap(), context.pool(0).unwrap());
    let address = pool.allocate::<u8>(&queue, 9000).unwrap().device_address();
    let similar = pool.allocate::<u8>(&queue, 9216).unwrap();
    assert_eq!((similar.device_address(), similar.len()), (address, 9216));
    drop(pool.allocate::<u8>(&queue, 9217).unwrap());
    let usage = pool.usage();
    assert_eq!((usage.hits, usage.misses), (1, 2));
    assert_eq!((usage.used, usage.reserved), (9216, 9216 + 10240));

    pool.set_limit(Some(20_000));
    let smaller = pool.allocate::<u8>(&queue, 4096).unwrap();
    assert_eq!(driver.with(|state| state.allocated), 9216 + 4096);
    let refused = pool.allocate::<u8>(&queue, 8000).unwrap_err();
    assert_eq!(refused, Error::OutOfMemory { requested: 8000 });
    pool.set_limit(Some(0));
    drop((similar, smaller));
    assert_eq!(
        (pool.usage().reserved, driver.with(|s| s.allocated)),
        (0, 0)
    );
}

#[test]
fn any_allocation_empties_the_pools_before_it_fails() {
    let (driver, context) = open();
    driver.run();
    let (queue, pool) = (context.queue().unwrap(), context.pool(0).unwrap());
    let scratch = pool.allocate::<u8>(&queue, MEMORY).unwrap();
    queue.fill(&scratch, 1).unwrap();
    assert!(queue.buffer::<u8>(1).is_err());
    drop(scratch);
    assert_eq!(queue.buffer::<u8>(MEMORY).unwrap().len(), MEMORY);
    assert_eq!(pool.usage().reserved, 0);
}

struct Recorder(Mutex<Vec<String>>);

impl Agent for Recorder {
    fn interests(&self) -> Interests {
        Interests::all() - Interests::WAITS
    }

    fn notify(&self, notice: &Notice, _: Stamp) {
        self.0.lock().unwrap().push(format!("{notice:?}"));
    }
}

#[test]
fn agents_hear_of_each_object_in_causal_order() {
    let (driver, context) = open();
    driver.run();
    let (runtime, recorder) = (context.runtime(), Arc::new(Recorder(Mutex::default())));
    runtime.attach(recorder.clone());
    let second = runtime.create_context(runtime.devices()).unwrap();
    let queue = second.queue().unwrap();
    let data = queue.zeros::<u8>(2).unwrap();
    queue.last_event().wait().unwrap();
    let heard = || recorder.0.lock().unwrap().join("\n");
    eventually("the command's end", || heard().contains("Finished"));
    drop(data);
    eventually("the free", || heard().contains("MemoryFreed"));
    drop((queue, second));
    eventually("the context's end", || heard().contains("ContextFreed"));
    insta::assert_snapshot!(heard(), @r#"
    ContextCreated { context: 2 }
    QueueCreated { queue: 1, context: 2, device: 0 }
    MemoryCreated { memory: 1, size: 2, kind: Device }
    MemoryAcquired { memory: 1, device: 0 }
    CommandEnqueued { command: q1#1, device: 0, work: Fill { bytes: 2 }, description: "fill mem1[0..2] with 0x00", after: [] }
    CommandSubmitted { command: q1#1 }
    CommandStarted { command: q1#1 }
    CommandFinished { command: q1#1, result: Ok(()), times: None }
    CommandFreed { command: q1#1 }
    MemoryFreed { memory: 1 }
    QueueFreed { queue: 1 }
    ContextFreed { context: 2 }
    "#);
}

#[cfg(feature = "tokio")]
#[test]
fn host_functions_run_on_tokio_and_outlive_it() {
    let tokio = tokio::runtime::Builder::new_current_thread().build();
    let tokio = tokio.unwrap();
    let (driver, context) = tokio.block_on(async { open() });
    driver.run();
    let queue = context.queue().unwrap();
    let is_on_tokio = || {
        let call = queue.host_fn(|| tokio::runtime::Handle::try_current().is_ok());
        call.unwrap().wait().unwrap()
    };
    assert!(is_on_tokio());
    drop(tokio);
    assert!(!is_on_tokio());
}

#[test]
fn a_borrowed_slice_stays_lent_if_the_driver_refuses_markers() {
    let (driver, context) = open();
    let queue = context.queue().unwrap();
    let data = queue.buffer::<u8>(1).unwrap();
    driver.with(|state| state.refuses_markers = true);
    std::thread::scope(|scope| {
        let read = scope.spawn(|| queue.read_blocking(&data, &mut [0]));
        eventually("the read", || driver.with(|state| !state.log.is_empty()));
        driver.run();
        assert_eq!(read.join().unwrap(), Ok(()));
    });
    assert_eq!(driver.with(|state| state.fences), 1);
}
