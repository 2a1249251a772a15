//! What a `tracing` subscriber gets.

use std::io::Seek;
use std::sync::Arc;

use ironwave::agents::Tracing;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;

pub fn each_command_is_a_span() {
    let mut file = Arc::new(tempfile::tempfile().unwrap());
    let lines = tracing_subscriber::fmt::layer().with_writer(file.clone());
    let lines = lines.without_time().with_target(false);
    let subscriber = tracing_subscriber::registry()
        .with(lines.with_span_events(FmtSpan::CLOSE))
        .with(Targets::new().with_target("ironwave::agent", LevelFilter::DEBUG));
    let guard = subscriber.set_default();
    let runtime = super::open(0);
    let queue = runtime.queue().unwrap();
    runtime.attach(Arc::new(Tracing::new()));
    queue.record().unwrap().wait().unwrap();
    let gate = runtime.user_event();
    queue.wait_for(&gate.event()).unwrap();
    gate.fail("no");
    runtime.detach_all();
    drop(guard);
    file.rewind().unwrap();
    insta::assert_snapshot!("spans", std::io::read_to_string(file).unwrap());
}
