//! Exit statuses, output, input, time limits and signals, with shell scripts as the programs.

use std::collections::BTreeSet;
use std::process::Stdio;

use ironwave::QueueOptions;
use ironwave_report::Kind;
use libtest_mimic::Trial;
use serde_json::Value;

use crate::fixture::{Fixture, trial};

/// Makes this test program a Rust program with a race, unless its value is `fixed`.
pub const RUST_CHILD: &str = "IRONWAVE_TEST_RUST_CHILD";

pub fn trials() -> Vec<Trial> {
    macro_rules! trials {
        ($($test:ident),*) => { vec![$(trial(stringify!($test), &[], $test)),*] };
    }
    trials![
        only_the_first_schedules_output_passes_through,
        a_failure_under_some_schedules_is_shown_and_replays,
        what_cannot_run_gives_status_2,
        an_output_destroys_nothing_and_may_be_a_pipe,
        every_schedule_gets_the_same_input,
        input_that_never_ends_holds_nothing_up,
        a_hang_is_ended_with_its_children,
        an_interrupt_keeps_what_was_found,
        a_rust_program_is_checked,
        children_that_outlive_the_program_are_checked,
        suppressions_and_sarif_are_applied,
        the_report_does_not_depend_on_the_jobs,
        settings_and_paths_work_as_people_type_them,
        the_programs_words_are_its_own,
        the_json_report_has_the_fields_promised,
        bash_completes_commands_and_flags
    ]
}

/// It never waits, so its work runs at exit.
pub fn rust_program(is_fixed: bool) -> ironwave::Result<()> {
    let context = ironwave::open()?.context()?;
    let queue = || context.queue_with(QueueOptions::new().with_manual_order());
    let (a, b, data) = (queue()?, queue()?, context.buffer::<u32>(4)?);
    let first = a.fill(&data, 1)?;
    if is_fixed {
        b.wait_for(&first)?;
    }
    b.fill(&data, 2).map(drop)
}

pub fn rust(form: &str) -> String {
    let program = std::env::current_exe().unwrap();
    format!("env {RUST_CHILD}={form} {}", program.display())
}

fn only_the_first_schedules_output_passes_through(fixture: &Fixture) {
    let program = "sh -c 'echo out $IRONWAVE_SEED; echo err >&2; echo $IRONWAVE_SEED >> seeds'";
    let checked = fixture.run(&format!(
        "IRONWAVE_SEED=5 CHECK --allow-idle --schedules 3 -- {program}"
    ));
    let checked = checked.ends(0, &["never opened Ironwave's simulator", "checked 3 sch"]);
    assert_eq!(checked.stdout, "out 5\n");
    assert_eq!(checked.stderr.matches("err\n").count(), 1);
    assert!(!checked.stderr.contains('\x1b'));
    let closed =
        fixture.run("CHECK --allow-idle --schedules 2 --fail build:1 seq 999999 | head -n 1");
    closed.ends(0, &["output was closed", "0 schedules had an", "0 errors"]);
    let replayed = fixture.run("IRONWAVE_REPLAY=v1/seed=3 CHECK --allow-idle --schedules 4 true");
    replayed.ends(0, &["checked 1 schedule "]);
    let last = u64::MAX;
    fixture.run(&format!("CHECK --seed {last} --schedules 2 {program}"));
    assert_eq!(fixture.read("seeds"), format!("5\n6\n7\n{last}\n0\n"));
}

fn a_failure_under_some_schedules_is_shown_and_replays(fixture: &Fixture) {
    let script = "echo seed $IRONWAVE_SEED; exit $((IRONWAVE_SEED % 4 / 3))";
    let program = format!("sh -c '{}; {script}'", rust("fixed"));
    let checked = fixture.run(&format!("CHECK -- {program}"));
    let checked = checked.ends(1, &["seed 3\n", "exits with status 1 under 3 of 12"]);
    assert_eq!(checked.kinds(), [Kind::ProgramFailed]);
    let finding = &checked.report.findings[0];
    assert_eq!(finding.seed, 3);
    let again = fixture.run(finding.replay.as_ref().unwrap());
    assert_eq!(again.ends(1, &["program-failed"]).stdout, "seed 3\n");
    let always = fixture.run(&format!("CHECK sh -c '{}; exit 5'", rust("fixed")));
    always.ends(
        1,
        &["status 5 under 12 of 12 schedules, and passes under none"],
    );
}

fn what_cannot_run_gives_status_2(fixture: &Fixture) {
    fixture.write("rules", "leak");
    for (script, cause) in [
        ("CHECK -- ./absent", "no such file"),
        ("CHECK -- false", "never opened a GPU"),
        ("CHECK --timeout 1 sleep 99", "--timeout sets that"),
        ("CHECK -- sh -c 'kill -TTOU 0'", "asked for the terminal"),
        ("CHECK --backend opencl -- true", "only the simulator"),
        ("IRONWAVE_BACKEND=hip CHECK true", "only the simulator"),
        ("IRONWAVE_SEED=x CHECK true", "invalid IRONWAVE_SEED"),
        ("CHECK --suppressions rules true", "`version 1`"),
        ("CHECK --seed 1 --replay v1/seed=2 true", "seed of its own"),
    ] {
        let report = fixture.run(script).ends(2, &[cause]).report;
        assert!(report.error.unwrap().contains(cause));
    }
    for (script, cause) in [
        ("CHECK", "PROGRAM"),
        ("CHECK --schedules 0 true", "--schedules"),
        ("CHECK --replay v9/seed=1 true", "has version 9"),
        ("CHECK --fail launch:0 true", "count from 1"),
        ("ironwave check --json no/dir touch ran", "cannot write"),
    ] {
        fixture.run(script).ends(2, &[cause]);
    }
    assert!(!fixture.path().join("ran").exists());
}

fn an_output_destroys_nothing_and_may_be_a_pipe(fixture: &Fixture) {
    let files = [
        ("app", "#!/bin/sh\n"),
        ("k.HIP", "// k\n"),
        ("rules", "version 1\n"),
    ];
    files
        .iter()
        .for_each(|(name, text)| fixture.write(name, text));
    for (words, status, cause) in [
        ("check --json ./app 100", 2, "looks like a program"),
        ("run --trace k.HIP true", 1, "or its source"),
        ("check --suppressions rules --html ./rules true", 2, "twice"),
        ("check --json out --sarif out true", 2, "twice"),
        ("check --json - true", 2, "/dev/stdout"),
        ("run --html out ./absent", 127, "no such file"),
    ] {
        fixture
            .run(&format!("ironwave {words}"))
            .ends(status, &[cause]);
    }
    assert!(files.iter().all(|(name, text)| fixture.read(name) == *text));
    assert!(!fixture.path().join("out").exists());
    let piped =
        fixture.run("mkfifo pipe; cat pipe & ironwave check --allow-idle --json pipe true && wait");
    assert!(piped.ends(0, &[]).stdout.contains("\"version\": 1"));
    let mistyped = fixture.run(&format!("IRONWAVE_HOST_TRAPS=0 CHECK -- {}", rust("fixed")));
    mistyped.ends(2, &["IRONWAVE_HOST_TRAPS", "on or off"]);
}

fn every_schedule_gets_the_same_input(fixture: &Fixture) {
    let check = "CHECK --allow-idle --schedules 3 -j 2 -- sh -c 'cksum >> sums'";
    let file = format!("seq 0 99999 > file; (read skipped; {check}) < file");
    fixture.run(&format!("seq 99999 | {check}")).ends(0, &[]);
    fixture.run(&file).ends(0, &[]);
    assert_eq!(
        fixture.read("sums"),
        fixture.run("seq 99999 | cksum").stdout.repeat(6)
    );
}

fn input_that_never_ends_holds_nothing_up(fixture: &Fixture) {
    let checked = fixture
        .run("yes | CHECK --allow-idle -- head -n 2")
        .ends(0, &[]);
    assert_eq!(checked.stdout, "y\ny\n");
    let mut command = fixture.shell("exec ironwave check --allow-idle -- true");
    command.stdin(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    let _open = child.stdin.take();
    assert!(child.wait().unwrap().success());
}

fn is_running(fixture: &Fixture, pid_file: &str) -> bool {
    let pid: u32 = fixture.read(pid_file).trim().parse().unwrap();
    std::path::Path::new(&format!("/proc/{pid}")).exists()
}

fn a_hang_is_ended_with_its_children(fixture: &Fixture) {
    let program = "sh -c '[ $IRONWAVE_SEED != 2 ] || { sleep 9999 & echo $! > pid; wait; }'";
    // The limit grows until the program has had the time to reach its hang.
    let mut tries = (0..10).map(|n| fixture.run(&format!("CHECK --timeout {} {program}", 1 << n)));
    let checked = tries.find(|_| fixture.read("pid").ends_with('\n')).unwrap();
    checked.ends(1, &["does not end under 1 of 3 schedules"]);
    assert!(!is_running(fixture, "pid"));
}

fn an_interrupt_keeps_what_was_found(fixture: &Fixture) {
    for (form, status) in [("broken", 1), ("fixed", 2)] {
        let script = "echo $$ > pid; kill -INT $PPID; exec sleep 99";
        let checked = fixture.run(&format!("CHECK -- sh -c '{}; {script}'", rust(form)));
        let checked = checked.ends(status, &["was interrupted", "checked 1 schedule "]);
        assert_eq!(checked.kinds().contains(&Kind::StreamRace), status == 1);
        assert!(!is_running(fixture, "pid"));
    }
}

fn a_rust_program_is_checked(fixture: &Fixture) {
    let checked = fixture.run(&format!("CHECK -- {}", rust("broken")));
    assert_eq!(checked.ends(1, &[]).kinds(), [Kind::StreamRace]);
    let checked = fixture.run(&format!("CHECK --exhaustive -- {}", rust("fixed")));
    assert_eq!(checked.ends(0, &["every order"]).kinds(), []);
}

fn children_that_outlive_the_program_are_checked(fixture: &Fixture) {
    let program = format!("sh -c '(sleep 0.2; {0}; {0}) &'", rust("broken"));
    let checked = fixture.run(&format!("CHECK --schedules 1 -- {program}"));
    let checked = checked.ends(1, &["met 2 times"]);
    assert_eq!(checked.kinds(), [Kind::StreamRace]);
}

fn suppressions_and_sarif_are_applied(fixture: &Fixture) {
    let check = |rule: &str| {
        fixture.write("rules", &format!("version 1\n{rule}"));
        let options = "--schedules 2 --suppressions rules --sarif out";
        fixture.run(&format!("CHECK {options} -- {}", rust("broken")))
    };
    check("stream-race").ends(0, &["`stream-race *` suppressed 1 finding"]);
    assert!(fixture.read("out").contains(r#""results": []"#));
    check("leak").ends(1, &["`leak *` suppressed 0 findings"]);
    assert!(fixture.read("out").contains(r#""ruleId": "stream-race""#));
}

fn the_report_does_not_depend_on_the_jobs(fixture: &Fixture) {
    let program = format!("sh -c '{}; exit $((IRONWAVE_SEED % 3))'", rust("broken"));
    for search in ["", "--exhaustive", "--faults each"] {
        let check = |jobs| fixture.run(&format!("CHECK {search} -j {jobs} {program}"));
        let alone = check(1).ends(1, &["stream-race"]);
        assert!(alone.report.schedules > 3);
        assert_eq!(alone.report, check(5).report);
    }
}

fn settings_and_paths_work_as_people_type_them(fixture: &Fixture) {
    let script = format!("#!/bin/sh\nexec {}", rust("broken"));
    fixture.write("mon été", &script);
    fixture.write("règles 1.txt", "\u{feff}version 1\r\nleak\r\n");
    let check = "chmod +x mon*; mkdir 'tmp é'; TMPDIR='tmp é' IRONWAVE_SEED=' 3' IRONWAVE_LOG=WARN \
        CHECK --backend SIM --faults Seeded --schedules 1 --fail 'Build: 9' \
        --suppressions 'règles 1.txt' --sarif 'résumé 1' -- './mon été'";
    let checked = fixture.run(check).ends(1, &["`leak *` suppressed 0"]);
    assert!(fixture.read("résumé 1").contains("stream-race"));
    let finding = &checked.report.findings[0];
    assert_eq!((finding.kind, finding.seed), (Kind::StreamRace, 3));
    let again = fixture.run(finding.replay.as_ref().unwrap());
    again.ends(1, &["stream-race"]);
}

fn the_programs_words_are_its_own(fixture: &Fixture) {
    let checked = fixture.run("CHECK --allow-idle --schedules 1 echo compile -fast");
    assert_eq!(checked.ends(0, &[]).stdout, "compile -fast\n");
}

/// Scripts depend on every line: the snapshot may gain lines, and never lose one.
fn the_json_report_has_the_fields_promised(fixture: &Fixture) {
    fn fields(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
        let kind = match value {
            Value::Object(map) => {
                let inner = |(name, value)| fields(&format!("{path}.{name}"), value, lines);
                return map.iter().for_each(inner);
            }
            Value::Array(items) => {
                (items.iter()).for_each(|item| fields(&format!("{path}[]"), item, lines));
                "array"
            }
            Value::Null => return,
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
        };
        lines.insert(format!("{path}: {kind}"));
    }
    fixture.write("rules", "version 1\nleak");
    let check = format!("CHECK --suppressions rules -- {}", rust("broken"));
    let mut report = fixture.run(&check).ends(1, &[]).report;
    // What only a kernel's finding has, and a check that stops early.
    let side = r#"{"action": "", "kernel": "", "work_item": "", "instruction": "", "queue_label": "",
        "source": {"file": "", "line": 1, "column": 1, "text": ""}}"#;
    let finding = &mut report.findings[0];
    finding.sides.push(serde_json::from_str(side).unwrap());
    finding.bytes.as_mut().unwrap().label = Some(String::new());
    report.error = Some(String::new());
    let json: Value = serde_json::from_str(&report.to_json()).unwrap();
    assert_eq!(json["version"], 1);
    let mut lines = BTreeSet::from_iter(Kind::ALL.iter().map(|kind| {
        let name = serde_json::to_string(kind).unwrap();
        format!("kind {name}")
    }));
    fields("", &json, &mut lines);
    insta::assert_snapshot!("json_fields", Vec::from_iter(lines).join("\n"));
}

fn bash_completes_commands_and_flags(fixture: &Fixture) {
    let script = r#"source <(ironwave completions Bash)
        ask() {
            COMP_WORDS=(ironwave "$@") COMP_CWORD=$#
            _ironwave ironwave "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
            echo "${COMPREPLY[@]}"
        }
        ask ch; ask check --sched; ask check --faults e"#;
    fixture.write("ask", script);
    let answers = fixture.run("bash ask").ends(0, &[]).stdout;
    assert_eq!(answers, "check\n--schedules\neach\n");
}
