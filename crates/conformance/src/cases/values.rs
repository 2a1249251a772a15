//! Writes of a value, and waits for one.

use ironwave_core::command::WaitValue;
use ironwave_core::{Compare, Error, Result};

use crate::fixture::{Fixture, LEN, advanced, assert_error, assert_held, launch, noise, read};

cases! { Device;
    values_are_written_to_every_kind,
    a_wait_ends_after_the_writers_earlier_work,
    each_comparison_holds_until_it_is_met,
    a_mask_hides_bits,
    a_kernel_can_signal,
    two_queues_play_ping_pong,
}

fn values_are_written_to_every_kind(f: &Fixture) -> Result<()> {
    for kind in f.kinds() {
        let (narrow, wide) = (f.filled(kind, &[1_u32; 3])?, f.filled(kind, &[1_u64; 3])?);
        f.queue.write_value(&narrow, 1, 0xdead_beef)?;
        f.queue.write_value(&wide, 2, 0x0102_0304_0506_0708)?;
        assert_eq!(f.read(&narrow)?, [1, 0xdead_beef, 1], "{kind:?}");
        assert_eq!(f.read(&wide)?, [1, 1, 0x0102_0304_0506_0708], "{kind:?}");
        assert_error!(f.queue.write_value(&narrow, 3, 0), Error::Invalid { .. });
    }
    Ok(())
}

fn a_wait_ends_after_the_writers_earlier_work(f: &Fixture) -> Result<()> {
    let (writer, reader) = (f.manual_queue()?, f.manual_queue()?);
    let data = noise::<u32>(1, LEN);
    for kind in f.kinds() {
        let (buffer, flags) = (f.resident(&data)?, f.filled(kind, &[1_u32, 0])?);
        reader.wait_value(&flags, 1, Compare::Equal, 1)?;
        let download = reader.download(&buffer)?;
        assert_held(&download.event());
        let expected = f.churn(&writer, &buffer, &data)?;
        writer.write_value(&flags, 1, 1)?;
        assert_eq!(download.wait()?, expected, "{kind:?}");
    }
    Ok(())
}

fn each_comparison_holds_until_it_is_met(f: &Fixture) -> Result<()> {
    const HIGH: u64 = 1 << 63;
    let (writer, waiter) = (f.manual_queue()?, f.manual_queue()?);
    for (compare, operand, unmet, met) in [
        (Compare::Equal, 5, HIGH + 5, 5),
        (Compare::NotEqual, 5, 5, HIGH + 5),
        (Compare::AtLeast, 5, 4, 5),
        (Compare::AtLeast, 5, 4, HIGH),
        (Compare::AnyBit, HIGH + 2, 5, HIGH),
    ] {
        let flag = f.resident(&[unmet])?;
        let wait = waiter.wait_value(&flag, 0, compare, operand)?;
        assert_held(&wait);
        writer.write_value(&flag, 0, met)?;
        wait.wait()?;
        waiter.wait_value(&flag, 0, compare, operand)?.wait()?;
    }
    Ok(())
}

fn a_mask_hides_bits(f: &Fixture) -> Result<()> {
    let (flag, waiter) = (f.resident(&[0x13_u32])?, f.manual_queue()?);
    let wait = waiter.enqueue(WaitValue::new(&flag, 0, Compare::Equal, 2).with_mask(0xf))?;
    assert_held(&wait.event());
    f.queue.write_value(&flag, 0, 0xf2)?;
    Ok(wait.wait()?)
}

fn a_kernel_can_signal(f: &Fixture) -> Result<()> {
    let (flag, waiter) = (f.resident(&[0_u32])?, f.context.queue()?);
    let wait = waiter.wait_value(&flag, 0, Compare::Equal, 9)?;
    assert_held(&wait);
    f.run("advance", 1, (&flag, 9_u32))?;
    wait.wait()
}

fn two_queues_play_ping_pong(f: &Fixture) -> Result<()> {
    let (kernel, data) = (f.kernel("advance")?, noise::<u32>(1, LEN));
    let (buffer, turn) = (f.resident(&data)?, f.resident(&[0_u32])?);
    let players = [f.manual_queue()?, f.manual_queue()?];
    // One player's whole game is enqueued before the other's.
    for (first, player) in [(1, &players[1]), (0, &players[0])] {
        for stroke in (first..10_u32).step_by(2) {
            player.wait_value(&turn, 0, Compare::AtLeast, stroke)?;
            launch(player, &kernel, LEN, (&buffer, stroke))?;
            player.write_value(&turn, 0, stroke + 1)?;
        }
    }
    assert_eq!(read(&players[1], &buffer)?, advanced(&data, 0..10));
    Ok(())
}
