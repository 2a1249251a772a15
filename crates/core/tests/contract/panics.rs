//! The user's code panicking where the runtime calls it.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use ironwave_core::{Error, Runtime};

use crate::driver::{Driver, open};

#[derive(Default)]
struct Angry(AtomicUsize);

impl Wake for Angry {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
        panic!("a waker");
    }
}

#[test]
fn each_stalled_task_is_woken_once_and_its_panic_reaches_no_other_call() {
    let driver = Driver::default();
    driver.with(|state| state.is_stepped = true);
    driver.run();
    let runtime = Runtime::new(driver).unwrap();
    let (queue, gate) = (runtime.queue().unwrap(), runtime.user_event());
    let data = queue.buffer::<u8>(1).unwrap();
    let tasks: [Arc<Angry>; 2] = Default::default();
    let mut wait = pin!(gate.event().into_future());
    for task in tasks.iter().cycle().take(4) {
        let waker = Waker::from(task.clone());
        let polled = wait.as_mut().poll(&mut Context::from_waker(&waker));
        assert!(polled.is_pending());
    }
    queue.write_blocking(&data, &[1]).unwrap();
    assert_eq!(tasks.map(|task| task.0.load(SeqCst)), [1, 1]);
}

#[test]
fn a_panic_whose_payload_panics_fails_its_host_function() {
    struct Payload;
    impl Drop for Payload {
        fn drop(&mut self) {
            std::panic::panic_any(Payload);
        }
    }
    let (driver, context) = open();
    driver.run();
    let queue = context.queue().unwrap();
    let call = queue.host_fn(|| -> u8 { std::panic::panic_any(Payload) });
    let result = call.unwrap().event().wait_timeout(Duration::from_secs(60));
    assert!(matches!(result, Err(Error::Panic(_))), "{result:?}");
    queue.finish_blocking().unwrap();
}
