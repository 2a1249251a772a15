//! The entry points of queues.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::SeqCst;

use crate::agent::Agent;
use crate::pointers::{Data, In, Out};
use crate::processor::{ErrorCallback, EventCallback, Ring};
use crate::status::{Status, ensure, require};

/// The queues of a GPU, and the packets of a queue.
pub(crate) const MOST: u32 = 128;
pub(crate) const SIZES: RangeInclusive<u32> = 64..=128 << 10;

entry_points! {
    fn hsa_queue_create(
        hsa, agent: u64, size: u32, kind: u32, callback: Option<ErrorCallback>, data: Data,
        _private_size: u32, _group_size: u32, queue: Out<u64>,
    ) {
        require(size.is_power_of_two() && size <= *SIZES.end() && kind <= Ring::COOPERATIVE)?;
        let gpu = hsa.agent(agent)?.gpu().ok_or(Status::INVALID_QUEUE_CREATION)?;
        let (size, on_error) = (size.max(*SIZES.start()), callback.map(|it| (it, data)));
        queue.make(|| hsa.processor().create_queue(hsa, gpu, (kind, size), on_error))
    }

    fn hsa_queue_destroy(hsa, queue: u64) {
        require(queue != 0).and_then(|()| hsa.processor().destroy_queue(hsa, queue))
    }

    fn hsa_queue_inactivate(hsa, queue: u64) {
        require(queue != 0).and_then(|()| hsa.processor().inactivate_queue(queue))
    }

    fn hsa_queue_load_read_index_relaxed | hsa_queue_load_read_index_scacquire
        | hsa_queue_load_read_index_acquire(hsa, queue: u64) -> u64
    {
        hsa.poll_read_index(queue)
    }

    fn hsa_queue_store_read_index_relaxed | hsa_queue_store_read_index_screlease
        | hsa_queue_store_read_index_release(hsa, queue: u64, value: u64) -> ()
    {
        hsa.processor().queue(queue).map(|it| it.ring.read_index().store(value, SeqCst))
    }

    fn hsa_queue_load_write_index_relaxed | hsa_queue_load_write_index_scacquire
        | hsa_queue_load_write_index_acquire(hsa, queue: u64) -> u64
    {
        Ok(hsa.processor().queue(queue)?.ring.write_index().load(SeqCst))
    }

    fn hsa_queue_store_write_index_relaxed | hsa_queue_store_write_index_screlease
        | hsa_queue_store_write_index_release(hsa, queue: u64, value: u64) -> ()
    {
        hsa.processor().queue(queue).map(|it| it.ring.write_index().store(value, SeqCst))
    }

    fn hsa_queue_add_write_index_relaxed | hsa_queue_add_write_index_scacquire
        | hsa_queue_add_write_index_screlease | hsa_queue_add_write_index_scacq_screl
        | hsa_queue_add_write_index_acquire | hsa_queue_add_write_index_release
        | hsa_queue_add_write_index_acq_rel(hsa, queue: u64, count: u64) -> u64
    {
        Ok(hsa.processor().queue(queue)?.ring.write_index().fetch_add(count, SeqCst))
    }

    fn hsa_queue_cas_write_index_relaxed | hsa_queue_cas_write_index_scacquire
        | hsa_queue_cas_write_index_screlease | hsa_queue_cas_write_index_scacq_screl
        | hsa_queue_cas_write_index_acquire | hsa_queue_cas_write_index_release
        | hsa_queue_cas_write_index_acq_rel(hsa, queue: u64, expected: u64, value: u64) -> u64
    {
        let index = hsa.processor().queue(queue)?.ring.write_index();
        Ok(index.compare_exchange(expected, value, SeqCst, SeqCst).unwrap_or_else(|it| it))
    }

    fn hsa_amd_queue_get_info(hsa, queue: u64, attribute: u32, value: Out<u64>) {
        let mut processor = hsa.processor();
        let queue = processor.queue(queue)?;
        match attribute {
            0 => value.set(Agent::Gpu(queue.gpu).handle()),
            1 => value.set(queue.doorbell),
            _ => Err(Status::INVALID_ARGUMENT),
        }
    }

    // Neither a priority nor a mask changes what a correct program computes.
    fn hsa_amd_queue_set_priority(hsa, queue: u64, priority: u32) {
        hsa.processor().queue(queue).and(require(priority <= 2))
    }

    fn hsa_amd_queue_cu_set_mask(hsa, queue: u64, bits: u32, mask: In<u32>) {
        require(bits.is_multiple_of(32))?;
        hsa.processor().queue(queue)?.unit_mask = mask.list(bits as usize / 32)?.to_vec();
        Ok(())
    }

    fn hsa_amd_queue_cu_get_mask(hsa, queue: u64, bits: u32, mask: Out<u32>) {
        require(bits > 0 && bits.is_multiple_of(32) && bits <= 1 << 16)?;
        let asked = hsa.processor().queue(queue)?.unit_mask.clone();
        let word = |index: u32| {
            let present = (1u64 << hsa.compute_units().saturating_sub(32 * index).min(32)) - 1;
            present as u32 & asked.get(index as usize).map_or(if asked.is_empty() { !0 } else { 0 }, |it| *it)
        };
        mask.set_all(&Vec::from_iter((0..bits / 32).map(word)))
    }

    fn hsa_amd_profiling_set_profiler_enabled(hsa, queue: u64, _is_on: i32) {
        hsa.processor().queue(queue).map(drop)
    }

    fn hsa_amd_register_system_event_handler(hsa, callback: Option<EventCallback>, data: Data) {
        ensure(callback.is_some(), Status::INVALID_ARGUMENT)?;
        hsa.processor().event_handlers.extend(callback.map(|it| (it, data)));
        Ok(())
    }
}
