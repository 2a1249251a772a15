//! Writing Chrome's trace events, one on a line.

use std::fmt::Write;

use ironwave_core::CommandId;

/// Events on their way to the file.
#[derive(Default)]
pub(super) struct Events {
    pub(super) text: String,
    /// The `pid` of each.
    pub(super) runtime: u64,
}

/// An event that is being written. Dropping it closes it.
pub(super) struct Event<'a> {
    out: &'a mut String,
    has_args: bool,
}

impl Events {
    /// Begins an event of the phase `ph` on the track `tid`.
    pub(super) fn add(&mut self, ph: &str, tid: u64, name: &str) -> Event<'_> {
        let out = &mut self.text;
        out.extend([",\n{\"ph\":\"", ph, "\""]);
        let mut event = Event {
            out,
            has_args: false,
        };
        event.number("pid", self.runtime).number("tid", tid);
        event.text("name", name);
        event
    }

    /// Begins an event that lasts from `start` to `end`.
    pub(super) fn slice(
        &mut self,
        tid: u64,
        (category, name): (&str, &str),
        (start, end): (u64, u64),
    ) -> Event<'_> {
        let mut event = self.add("X", tid, name);
        event.text("cat", category).time("ts", start);
        event.time("dur", end.saturating_sub(start));
        event
    }
}

impl Event<'_> {
    fn key(&mut self, key: &str) -> &mut String {
        if !self.out.ends_with('{') {
            self.out.push(',');
        }
        self.out.extend(["\"", key, "\":"]);
        self.out
    }

    /// Puts the fields that follow into `args`.
    pub(super) fn args(&mut self) -> &mut Self {
        self.key("args").push('{');
        self.has_args = true;
        self
    }

    pub(super) fn number(&mut self, key: &str, value: u64) -> &mut Self {
        let _ = write!(self.key(key), "{value}");
        self
    }

    /// The format's unit is the microsecond.
    pub(super) fn time(&mut self, key: &str, nanos: u64) -> &mut Self {
        let _ = write!(self.key(key), "{}.{:03}", nanos / 1000, nanos % 1000);
        self
    }

    pub(super) fn text(&mut self, key: &str, value: &str) -> &mut Self {
        let out = self.key(key);
        out.push('"');
        for c in value.chars() {
            if c.is_control() || matches!(c, '"' | '\\' | '\u{2028}' | '\u{2029}') {
                let _ = write!(out, "\\u{:04x}", c as u32);
            } else {
                out.push(c);
            }
        }
        out.push('"');
        self
    }

    pub(super) fn command(&mut self, command: CommandId) -> &mut Self {
        self.number("queue", command.queue);
        self.number("sequence", command.sequence)
    }

    /// A list of pairs of queue and sequence, unless it is empty.
    pub(super) fn commands(&mut self, key: &str, commands: &[CommandId]) -> &mut Self {
        if !commands.is_empty() {
            let pairs: Vec<_> = commands.iter().map(|it| [it.queue, it.sequence]).collect();
            let _ = write!(self.key(key), "{pairs:?}");
        }
        self
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        self.out.push_str(if self.has_args { "}}" } else { "}" });
    }
}
