//! Agents under `ironwave run` and `ironwave check`.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Once;

use serde_json::Value;

use crate::{Fixture, assert_fails, text};

fn build(fixture: &Fixture) {
    static BUILT: Once = Once::new();
    BUILT.call_once(|| fixture.build("cc", "observed.c", &["-o", "observed", "-ldl", "-lOpenCL"]));
}

/// The API calls that enqueued the commands of each runtime, all of which must have ended.
fn calls(fixture: &Fixture, file: &str) -> Vec<String> {
    let trace: Value = serde_json::from_slice(&fs::read(fixture.path(file)).unwrap()).unwrap();
    let mut runtimes = BTreeMap::<_, (String, i32)>::new();
    for event in trace["traceEvents"].as_array().unwrap() {
        let (calls, open) = match event["cat"].as_str() {
            Some(_) => runtimes.entry(event["pid"].as_u64()).or_default(),
            None => continue,
        };
        if event["cat"] == "enqueue" {
            *calls += event["name"].as_str().unwrap();
            *open += 1;
        }
        *open -= i32::from(event["args"]["op"].is_string());
    }
    assert!(runtimes.values().all(|it| it.1 == 0), "{runtimes:?}");
    runtimes.into_values().map(|it| it.0).collect()
}

/// What a page's script is given.
fn page(fixture: &Fixture, file: &str) -> Value {
    let html = fs::read_to_string(fixture.path(file)).unwrap();
    let data = html.split_once("application/json\">").unwrap().1;
    serde_json::from_str(data.split_once("</script>").unwrap().0).unwrap()
}

pub fn a_trace_outlasts_children_both_libraries_and_a_crash(fixture: &Fixture) {
    build(fixture);
    let script = "cd / && $0 fork && $0 opencl crash";
    let program = fixture.path("observed").display().to_string();
    for file in ["one.json", "two.json"] {
        let output = fixture.run(&["--trace", file, "sh", "-c", script, &program]);
        assert!(!output.status.success(), "{output:?}");
    }
    let hip = "hipMemsetAsync";
    let expected = [hip, hip, hip, "clEnqueueWriteBuffer"];
    assert_eq!(calls(fixture, "one.json"), expected);
    let bytes = |file| fs::read(fixture.path(file)).unwrap();
    assert!(bytes("one.json") == bytes("two.json"));

    text(fixture.run(&["--trace", "one.json", "true"]));
    assert_eq!(calls(fixture, "one.json"), [""; 0]);
    let output = fixture.run(&["--trace", "absent/trace.json", "true"]);
    assert_fails(output, 1, "cannot write absent/trace.json");
}

pub fn the_summary_and_the_leaks_come_last(fixture: &Fixture) {
    build(fixture);
    let output = fixture.run(&["--summary", "--leaks", "./observed", "opencl"]);
    let errors = String::from_utf8_lossy(&output.stderr);
    for part in [
        "4.00 KiB on devices",
        "host to device\n",
        "1 object left alive\n  1 queue from hipStreamCreateWithFlags\n",
        "2 objects left alive\n  1 allocation of 4 B from clCreateBuffer\n",
    ] {
        assert!(errors.contains(part), "{errors}");
    }
}

pub fn a_c_agent_sees_a_hip_program(fixture: &Fixture) {
    build(fixture);
    let include = fixture.path("my préfix/include");
    let flags = [
        "-shared",
        "-fPIC",
        "-o",
        "logger.so",
        "-I",
        include.to_str().unwrap(),
    ];
    fixture.build(
        "cc",
        "../../../crates/capi/cl/tests/programs/logger.c",
        &flags,
    );
    let log = text(fixture.run(&["env", "CL_AGENT=./logger.so", "./observed"]));
    insta::assert_snapshot!("hip_callbacks", log);
}

pub fn a_run_and_a_check_give_a_page(fixture: &Fixture) {
    build(fixture);
    let output = fixture.run(&["--html", "run.html", "./observed", "crash"]);
    assert_eq!(output.status.code(), Some(137), "{output:?}");
    let run = page(fixture, "run.html");
    assert_eq!(run["ending"], "Died of SIGKILL");
    let ends = |page: &Value| {
        page["timelines"][0]["runtimes"][0]["ends"]
            .as_array()
            .cloned()
    };
    assert_eq!(ends(&run).unwrap().len(), 1);

    let args = [
        "check",
        "--schedules",
        "2",
        "--html",
        "check.html",
        "./observed",
        "race",
    ];
    let output = fixture.ironwave().args(args).output().unwrap();
    assert_fails(output, 1, "stream-race");
    let check = page(fixture, "check.html");
    let sides = check["report"]["findings"][0]["sides"].as_array().unwrap();
    assert_eq!((sides.len(), &check["shown_in"][0]), (2, &0.into()));
    for side in sides {
        let is_its = |end: &Value| end[0] == side["queue"] && end[1] == side["sequence"];
        assert!(ends(&check).unwrap().iter().any(is_its), "{side}");
    }
}
