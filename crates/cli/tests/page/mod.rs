//! The HTML page, as Chromium shows it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use ironwave::agents::Trace;
use ironwave::sim::Simulator;
use ironwave::sim::closure::{Closures, Item, Out};
use ironwave::{QueueOptions, Runtime};
use ironwave_cli::page::{Page, Timeline};
use ironwave_report::{Bytes, Finding, Kind, Report, Side};
use libtest_mimic::Trial;

const HOSTILE: &str = "</script><!--<img src=x onerror=\"alert('1')\">&amp;\\\n\0/*DATA*/";
/// The same as a text node, when the document is written out.
const AS_TEXT: &str =
    "&lt;/script&gt;&lt;!--&lt;img src=x onerror=\"alert('1')\"&gt;&amp;amp;\\␊␀/*DATA*/";

pub fn trials() -> Vec<Trial> {
    let is_missing = Command::new("chromium").arg("--version").output().is_err();
    let trial = Trial::test(
        "page::names_stay_text_and_a_finding_joins_its_commands",
        || {
            names_stay_text_and_a_finding_joins_its_commands();
            Ok(())
        },
    );
    let kind = if is_missing { "needs chromium" } else { "" };
    vec![trial.with_kind(kind).with_ignored_flag(is_missing)]
}

/// The document once its script has run.
fn shown(folder: &Path, page: &Path) -> String {
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
    ]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
    ]);
    chromium.args(["--disable-sync", "--dump-dom"]);
    chromium.arg(format!(
        "--user-data-dir={}",
        folder.join("profile").display()
    ));
    if folder.metadata().unwrap().uid() == 0 {
        chromium.arg("--no-sandbox");
    }
    let output = chromium.arg(page).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn write_trace(path: &Path) {
    let runtime = Runtime::new(Simulator::default()).unwrap();
    runtime.attach(Arc::new(Trace::create(path, &runtime).unwrap()));
    let context = runtime.context().unwrap();
    let source = Closures::new().with(HOSTILE, |_: Item, data: Out<u32>| data.set(0, 1));
    let program = context.build_blocking(&source.into()).unwrap();
    let queue = || context.queue_with(QueueOptions::new().with_manual_order());
    let (first, second) = (queue().unwrap(), queue().unwrap());
    let data = first.zeros::<u32>(1).unwrap();
    // SAFETY: a closure's accesses are checked.
    let launch = unsafe { second.launch(&program.kernel(HOSTILE).unwrap(), 1, (&data,)) };
    launch.unwrap().wait().unwrap();
    first.finish_blocking().unwrap();
    // This one never ends.
    let gate = runtime.user_event();
    first.wait_for(&gate.event()).unwrap();
    runtime.detach_all();
}

fn names_stay_text_and_a_finding_joins_its_commands() {
    let folder = tempfile::tempdir().unwrap();
    let [trace, html] = ["trace.json", "page.html"].map(|name| folder.path().join(name));
    write_trace(&trace);
    let side = |queue, sequence| {
        let mut side = Side::new("writes");
        (side.queue, side.sequence) = (Some(queue), Some(sequence));
        side.kernel = Some(HOSTILE.into());
        side
    };
    let mut race = Finding::new(Kind::StreamRace, HOSTILE);
    race.sides = vec![side(1, 1), side(2, 1)];
    race.bytes = Some(Bytes::new(HOSTILE, Some(4), 0..4));
    let mut deadlock = Finding::new(Kind::Deadlock, "it waits");
    deadlock.sides = vec![Side::new("waits"), side(1, 3)];
    let mut report = Report::default();
    report.findings = vec![race, deadlock];

    let mut page = Page::new(&[HOSTILE.into()]);
    (page.report, page.shown_in) = (Some(&report), vec![Some(0); 2]);
    page.timelines
        .push(Timeline::read(&trace, "one".into()).unwrap());
    page.write(&html).unwrap();
    let document = shown(folder.path(), &html);
    let body = &document[document.find("<body").unwrap()..document.find("<script>").unwrap()];
    let drawn = "Timeline of 4 commands; finding 1 at q1#1 and q2#1; finding 2 at q1#3";
    assert!(body.contains(drawn), "{body}");
    // The program, the message, three sides, the memory, and the kernel's row of the totals.
    assert_eq!(body.matches(AS_TEXT).count(), 7, "{body}");
    assert!(!document.contains("<img"));
}
