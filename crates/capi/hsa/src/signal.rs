//! The entry points of signals. Every operation is sequentially consistent, whatever its name.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use crate::pointers::{Data, In, Out};
use crate::process::Hsa;
use crate::processor::{Handler, Job, Test};
use crate::status::{Result, Status, ensure, require};

fn create(hsa: &Hsa, value: u64, count: u32, consumers: In<u64>) -> Result<u64> {
    let consumers = hsa.agent_list(count, consumers)?;
    require((1..consumers.len()).all(|at| !consumers[..at].contains(&consumers[at])))?;
    hsa.processor().signals.create(hsa, value, None)
}

/// Changes a signal, and gives the value that it had.
fn modify(hsa: &'static Hsa, signal: u64, change: impl FnOnce(&AtomicU64) -> u64) -> Result<u64> {
    hsa.processor().modify(hsa, signal, change)
}

fn tests(count: usize, signals: &[u64], conditions: In<u32>, values: In<i64>) -> Result<Vec<Test>> {
    let rules = conditions.list(count)?.iter().zip(values.list(count)?);
    (signals.iter().zip(rules))
        .map(|(&signal, (&condition, &value))| Test::new(signal, condition, value))
        .collect()
}

entry_points! {
    fn hsa_signal_create(hsa, value: u64, count: u32, consumers: In<u64>, signal: Out<u64>) {
        signal.make(|| create(hsa, value, count, consumers))
    }

    fn hsa_amd_signal_create(hsa, value: u64, count: u32, consumers: In<u64>, _attributes: u64, signal: Out<u64>) {
        signal.make(|| create(hsa, value, count, consumers))
    }

    fn hsa_signal_destroy(hsa, signal: u64) {
        require(signal != 0)?;
        let signals = &mut hsa.processor().signals;
        ensure(signals.get(signal)?.rings.is_none(), Status::INVALID_SIGNAL)?;
        signals.destroy(hsa, signal);
        Ok(())
    }

    fn hsa_amd_signal_value_pointer(hsa, signal: u64, pointer: Out<*mut u64>) {
        pointer.set(hsa.processor().signals.get(signal)?.word().as_ptr())
    }

    fn hsa_signal_load_relaxed | hsa_signal_load_scacquire | hsa_signal_load_acquire(hsa, signal: u64) -> i64 {
        hsa.wait_for_one(Test::always(signal), Duration::ZERO)
    }

    fn hsa_signal_store_relaxed | hsa_signal_store_screlease | hsa_signal_store_release
        | hsa_signal_silent_store_relaxed | hsa_signal_silent_store_screlease(hsa, signal: u64, value: u64) -> ()
    {
        hsa.store(signal, value)
    }

    fn hsa_signal_wait_relaxed | hsa_signal_wait_scacquire | hsa_signal_wait_acquire(
        hsa, signal: u64, condition: u32, value: i64, timeout: u64, _manner: u32,
    ) -> i64 {
        hsa.wait_for_one(Test::new(signal, condition, value)?, Duration::from_nanos(timeout))
    }

    fn hsa_amd_signal_wait_any(
        hsa, count: u32, signals: In<u64>, conditions: In<u32>, values: In<i64>, timeout: u64, _manner: u32,
        seen: Out<i64>,
    ) -> u32 {
        let tests = tests(count as usize, signals.list(count as usize)?, conditions, values)?;
        let Some((index, value)) = hsa.wait_for_any(&tests, Duration::from_nanos(timeout))? else {
            return Ok(u32::MAX);
        };
        if !seen.is_null() {
            seen.set(value)?;
        }
        Ok(index as u32)
    }

    fn hsa_amd_signal_wait_all(
        hsa, count: u32, signals: In<u64>, conditions: In<u32>, values: In<i64>, timeout: u64, _manner: u32,
        seen: Out<i64>,
    ) -> u32 {
        let (start, mut all) = (std::time::Instant::now(), Vec::new());
        for test in tests(count as usize, signals.list(count as usize)?, conditions, values)? {
            match hsa.wait_for_any(&[test], Duration::from_nanos(timeout).saturating_sub(start.elapsed()))? {
                Some((_, value)) => all.push(value),
                None => return Ok(u32::MAX),
            }
        }
        if !seen.is_null() {
            seen.set_all(&all)?;
        }
        Ok(0)
    }

    fn hsa_signal_group_create(hsa, count: u32, signals: In<u64>, users: u32, consumers: In<u64>, group: Out<u64>) {
        require(count > 0 && !hsa.agent_list(users, consumers)?.is_empty())?;
        group.make(|| hsa.processor().signals.create_group(signals.list(count as usize)?))
    }

    fn hsa_signal_group_destroy(hsa, group: u64) {
        hsa.processor().signals.groups.remove(&group).map(drop).ok_or(Status::INVALID_SIGNAL_GROUP)
    }

    fn hsa_signal_group_wait_any_relaxed | hsa_signal_group_wait_any_scacquire(
        hsa, group: u64, conditions: In<u32>, values: In<i64>, _manner: u32, signal: Out<u64>, seen: Out<i64>,
    ) {
        let signals = hsa.processor().signals.groups.get(&group).cloned();
        let signals = signals.ok_or(Status::INVALID_SIGNAL_GROUP)?;
        let tests = tests(signals.len(), &signals, conditions, values)?;
        let (index, value) = hsa.wait_for_any(&tests, Duration::MAX)?.ok_or(Status::ERROR)?;
        signal.set(signals[index]).and(seen.set(value))
    }

    fn hsa_amd_signal_async_handler(
        hsa, signal: u64, condition: u32, value: i64, function: Option<extern "C" fn(i64, Data) -> bool>, data: Data,
    ) {
        let (test, function) = (Test::new(signal, condition, value)?, function.ok_or(Status::INVALID_ARGUMENT)?);
        hsa.processor().add_handler(hsa, Handler { test, function, data })
    }

    fn hsa_amd_async_function(hsa, function: Option<extern "C" fn(Data)>, data: Data) {
        hsa.processor().add_job(hsa, Job::Function(function.ok_or(Status::INVALID_ARGUMENT)?, data));
        Ok(())
    }

    fn hsa_amd_profiling_get_dispatch_time(hsa, agent: u64, signal: u64, times: Out<[u64; 2]>) {
        hsa.gpu(agent).and_then(|_| times.set(hsa.processor().signals.get(signal)?.times()))
    }

    fn hsa_amd_profiling_get_async_copy_time(hsa, signal: u64, times: Out<[u64; 2]>) {
        times.set(hsa.processor().signals.get(signal)?.times())
    }

    // Every packet and every copy is timed.
    fn hsa_amd_profiling_async_copy_enable(_, _is_on: bool) {
        Ok(())
    }

    fn hsa_signal_exchange_relaxed | hsa_signal_exchange_scacquire | hsa_signal_exchange_screlease
        | hsa_signal_exchange_scacq_screl | hsa_signal_exchange_acquire | hsa_signal_exchange_release
        | hsa_signal_exchange_acq_rel(hsa, signal: u64, value: u64) -> u64
    {
        modify(hsa, signal, |word| word.swap(value, SeqCst))
    }

    fn hsa_signal_cas_relaxed | hsa_signal_cas_scacquire | hsa_signal_cas_screlease
        | hsa_signal_cas_scacq_screl | hsa_signal_cas_acquire | hsa_signal_cas_release
        | hsa_signal_cas_acq_rel(hsa, signal: u64, expected: u64, value: u64) -> u64
    {
        modify(hsa, signal, |word| word.compare_exchange(expected, value, SeqCst, SeqCst).unwrap_or_else(|it| it))
    }

    fn hsa_signal_add_relaxed | hsa_signal_add_scacquire | hsa_signal_add_screlease
        | hsa_signal_add_scacq_screl | hsa_signal_add_acquire | hsa_signal_add_release
        | hsa_signal_add_acq_rel(hsa, signal: u64, value: u64) -> ()
    {
        modify(hsa, signal, |word| word.fetch_add(value, SeqCst)).map(drop)
    }

    fn hsa_signal_subtract_relaxed | hsa_signal_subtract_scacquire | hsa_signal_subtract_screlease
        | hsa_signal_subtract_scacq_screl | hsa_signal_subtract_acquire | hsa_signal_subtract_release
        | hsa_signal_subtract_acq_rel(hsa, signal: u64, value: u64) -> ()
    {
        modify(hsa, signal, |word| word.fetch_sub(value, SeqCst)).map(drop)
    }

    fn hsa_signal_and_relaxed | hsa_signal_and_scacquire | hsa_signal_and_screlease
        | hsa_signal_and_scacq_screl | hsa_signal_and_acquire | hsa_signal_and_release
        | hsa_signal_and_acq_rel(hsa, signal: u64, value: u64) -> ()
    {
        modify(hsa, signal, |word| word.fetch_and(value, SeqCst)).map(drop)
    }

    fn hsa_signal_or_relaxed | hsa_signal_or_scacquire | hsa_signal_or_screlease
        | hsa_signal_or_scacq_screl | hsa_signal_or_acquire | hsa_signal_or_release
        | hsa_signal_or_acq_rel(hsa, signal: u64, value: u64) -> ()
    {
        modify(hsa, signal, |word| word.fetch_or(value, SeqCst)).map(drop)
    }

    fn hsa_signal_xor_relaxed | hsa_signal_xor_scacquire | hsa_signal_xor_screlease
        | hsa_signal_xor_scacq_screl | hsa_signal_xor_acquire | hsa_signal_xor_release
        | hsa_signal_xor_acq_rel(hsa, signal: u64, value: u64) -> ()
    {
        modify(hsa, signal, |word| word.fetch_xor(value, SeqCst)).map(drop)
    }
}
