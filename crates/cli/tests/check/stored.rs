//! What the first release wrote for `stored/race.c` still opens whole. Never rewrite those files.

use ironwave_report::{Kind, Report};
use libtest_mimic::Trial;
use serde_json::Value;

use crate::fixture::{Fixture, OPENCL, is_met, trial};

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored");
const REPORT: &str = include_str!("../stored/report.json");

pub fn trials() -> Vec<Trial> {
    let needs = [(OPENCL, is_met(OPENCL))];
    vec![
        trial("a_stored_report_opens_whole", &[], report),
        trial("a_stored_schedule_and_suppressions_apply", &needs, replay),
        trial("a_trace_has_all_that_a_stored_one_has", &needs, trace),
    ]
}

/// Whether `new` has every field and every item of `old`. Times may differ.
fn covers(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => old.iter().all(|(key, old)| {
            let is_time = matches!(&**key, "ts" | "dur");
            new.get(key).is_some_and(|new| is_time || covers(new, old))
        }),
        (Value::Array(new), Value::Array(old)) => {
            old.iter().all(|old| new.iter().any(|new| covers(new, old)))
        }
        _ => new == old,
    }
}

#[track_caller]
fn assert_covers(new: &str, old: &str) {
    let [parsed, stored] = [new, old].map(|text| serde_json::from_str(text).unwrap());
    assert!(covers(&parsed, &stored), "{new}\nlacks something of\n{old}");
}

fn report(_: &Fixture) {
    assert_covers(&Report::from_json(REPORT).unwrap().to_json(), REPORT);
}

fn replay(fixture: &Fixture) {
    let stored: Value = serde_json::from_str(REPORT).unwrap();
    let schedule = stored["findings"][0]["schedule"].as_str().unwrap();
    let checked = fixture.run(&format!(
        "cc {STORED}/race.c -o race -lOpenCL && \
         CHECK --replay {schedule} --suppressions {STORED}/suppressions.txt -- ./race"
    ));
    assert_eq!(
        checked.ends(1, &["`leak *` suppressed"]).kinds(),
        [Kind::StreamRace]
    );
}

fn trace(fixture: &Fixture) {
    let script =
        format!("cc {STORED}/race.c -o race -lOpenCL && ironwave run --trace trace.json -- ./race");
    fixture.run(&script).ends(0, &[]);
    assert_covers(
        &fixture.read("trace.json"),
        include_str!("../stored/trace.json"),
    );
}
