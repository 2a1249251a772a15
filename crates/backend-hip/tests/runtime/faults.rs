//! A kernel that faults, and a library that is wrong.

use ironwave_backend_hip::HipBackend;
use ironwave_core::{Compare, Error, Runtime};
use libtest_mimic::Failed;

use crate::{kernel, open, our_library};

crate::tests! { "faults":
    a_fault_fails_all_that_is_pending,
    a_wrong_library_is_named,
}

fn a_fault_fails_all_that_is_pending() -> Result<(), Failed> {
    let context = open()?;
    let (queue, other, waiter) = (context.queue()?, context.queue()?, context.queue()?);
    let (data, flag) = (queue.zeros::<u8>(16 << 20)?, waiter.zeros::<u32>(1)?);
    let never = waiter.wait_value(&flag, 0, Compare::Equal, 1)?;
    let (store, gate) = (kernel(&context, "store")?, context.runtime().user_event());
    queue.wait_for(&gate.event())?;
    // SAFETY: nothing is mapped at this address, so the store faults and changes nothing.
    let launched = unsafe { queue.launch(&store, 1, (8_u64,)) }?;
    let dependent = other.wait_for(&launched)?;
    let staged = queue.download(&data)?;
    let called = queue.host_fn(|| panic!("it ran after the fault"))?;
    gate.complete();

    let failed = staged.wait().err().ok_or("the download succeeded")?;
    let error = failed.error;
    assert!(matches!(error, Error::DeviceLost(_)), "{error}");
    assert!(
        error.to_string().contains("invalid memory access"),
        "{error}"
    );
    assert_eq!(failed.value.map(|it| it.len()), Some(16 << 20));
    for event in [launched, dependent, called.event(), never] {
        assert_eq!(event.wait(), Err(error.clone()), "{event:?}");
    }
    assert_eq!(
        queue.fill(&data, 1).and_then(|it| it.wait()),
        Err(error.clone())
    );
    assert_eq!(queue.buffer::<u8>(1).err(), Some(error));
    Ok(())
}

fn a_wrong_library_is_named() -> Result<(), Failed> {
    // SAFETY: this process runs one test, which has started no thread.
    unsafe { std::env::set_var("IRONWAVE_BACKEND", "hip") };
    let ours = our_library();
    for (library, cause) in [
        ("/absent/libamdhip64.so".as_ref(), "cannot load /absent"),
        ("libm.so.6".as_ref(), "no function for hipInit"),
        (ours.as_path(), "would call itself"),
    ] {
        let error = Runtime::new(HipBackend::from_library(library)).unwrap_err();
        assert!(matches!(error, Error::Unavailable { .. }), "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
    Ok(())
}
