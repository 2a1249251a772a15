//! Timing two ways of doing one thing, and printing how they compare.

use std::time::Instant;

use anyhow::Result;

/// Each side is timed this often, in turns, after one run to warm up.
pub const ROUNDS: usize = 15;

/// What Ironwave's time must be, against the other's.
#[derive(Clone, Copy)]
pub enum Goal {
    None,
    TimeAtMost(f64),
    SpeedAtLeast(f64),
}

/// What a time is shown as.
#[derive(Clone, Copy)]
pub enum Unit {
    /// Microseconds for each of this many operations.
    Each(usize),
    /// The rate at which this many bytes moved.
    Bytes(usize),
}

pub struct Table {
    is_met: bool,
}

/// The median seconds of each side.
pub fn race(
    mut raw: impl FnMut() -> Result<()>,
    mut ours: impl FnMut() -> Result<()>,
) -> Result<[f64; 2]> {
    type Work<'a> = &'a mut dyn FnMut() -> Result<()>;
    let mut sides: [(Work<'_>, Vec<f64>); 2] = [(&mut raw, Vec::new()), (&mut ours, Vec::new())];
    for round in 0..=ROUNDS {
        for (work, times) in &mut sides {
            let start = Instant::now();
            work()?;
            times.extend((round > 0).then(|| start.elapsed().as_secs_f64()));
        }
    }
    Ok(sides.map(|(_, mut times)| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    }))
}

impl Table {
    pub fn begin() -> Self {
        println!(
            "{:36} {:>13} {:>13}  ratio",
            "work", "raw driver", "Ironwave"
        );
        Self { is_met: true }
    }

    pub fn add(&mut self, work: &str, [raw, ours]: [f64; 2], unit: Unit, goal: Goal) {
        let show = |seconds: f64| match unit {
            Unit::Each(count) => format!("{:.3} us", seconds * 1e6 / count as f64),
            Unit::Bytes(bytes) => format!("{:.2} GB/s", bytes as f64 / seconds / 1e9),
        };
        let (time, speed) = (ours / raw, raw / ours);
        let (ratio, is_met) = match goal {
            Goal::None => (format!("{speed:.2} x speed"), true),
            Goal::TimeAtMost(most) => (format!("{time:.3} x time, at most {most}"), time <= most),
            Goal::SpeedAtLeast(least) => (
                format!("{speed:.2} x speed, at least {least}"),
                speed >= least,
            ),
        };
        self.note(
            work,
            &format!("{:>13} {:>13}  {ratio}", show(raw), show(ours)),
            is_met,
        );
    }

    pub fn note(&mut self, work: &str, text: &str, is_met: bool) {
        println!("{work:36} {text}{}", if is_met { "" } else { ": MISSED" });
        self.is_met &= is_met;
    }

    pub fn is_met(&self) -> bool {
        self.is_met
    }
}
