//! The forms that findings are shown and stored in.

use std::path::Path;

use ironwave_report::journal::{self, Decision, Entry};
use ironwave_report::{Bytes, Determinism, Fault, Finding, Kind, Report, Schedule, Side};
use ironwave_report::{SourceLine, Suppressions, Turn};
use serde_json::Value;

const HOSTILE: &str = "k\"\\\x1b[2J\n\u{202e}é[a](b){0}";
const LINE: &str = "v1/seed=7/order=q3.0:1,h4.1:1/fail=allocation:2,device:1/odds=9/turns=0:3,s:2";

fn race(kernel: &str) -> Finding {
    let mut writer = Side::new("writes");
    (writer.device, writer.queue, writer.sequence) = (Some(0), Some(1), Some(2));
    (writer.call, writer.kernel) = (Some("hipLaunchKernel".into()), Some(kernel.into()));
    let mut line = SourceLine::new("/home/me/my app/k.hip", 12, 2);
    line.text = Some(format!("\tout[i] = {kernel};"));
    writer.source = Some(line);
    let mut reader = Side::new("reads");
    (reader.call, reader.queue) = (Some("hipMemcpyAsync".into()), Some(2));
    let mut finding = Finding::new(Kind::StreamRace, format!("a copy races with `{kernel}`"));
    finding.sides = vec![writer, reader];
    finding.bytes = Some(Bytes::new("mem1", Some(64), -4..16));
    (finding.notes, finding.help) = (vec![kernel.into()], Some("wait for an event".into()));
    (finding.seed, finding.count) = (u64::MAX, 3);
    finding.schedule = Some(LINE.parse().unwrap());
    finding.replay = Some("ironwave check --replay v1/seed=7 -- ./app".into());
    finding
}

fn report(kernel: &str) -> Report {
    let mut report = Report::default();
    report.findings = vec![race(kernel), Finding::new(Kind::Leak, "1 stream is alive")];
    (report.schedules, report.determinism) = (12, Determinism::CallOrder);
    report
}

#[test]
fn text_reads_like_rustc() {
    insta::assert_snapshot!("plain", report("scale"));
    insta::assert_snapshot!("snippets", report("scale").render(false));
    assert!(report("scale").render(true).contains('\x1b'));
}

#[test]
fn a_line_of_source_is_read_from_its_file_if_it_is_there() {
    let shown = |file: &str, line, column| {
        let mut report = report("k");
        report.findings[0].sides[0].source = Some(SourceLine::new(file, line, column));
        report.render(false)
    };
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    for column in [0, 1, 9, 999] {
        assert!(shown(manifest, 1, column).contains("1 | [package]"));
    }
    assert!(shown(manifest, 1, 2).contains("--> Cargo.toml:1:2"));
    for (file, line) in [
        ("Cargo.toml", 9999),
        ("Cargo.toml", 0),
        ("/dev/zero", 1),
        ("/", 1),
    ] {
        assert!(shown(file, line, 3).contains(&format!("--> {file}:{line}:3")));
    }
}

#[test]
fn names_stay_plain_text() {
    let (hostile, tame) = (report(HOSTILE), report("k"));
    for (text, tame) in [
        (hostile.to_string(), tame.to_string()),
        (hostile.render(false), tame.render(false)),
    ] {
        assert!(!text.contains(['\x1b', '\u{202e}']), "{text}");
        assert_eq!(text.lines().count(), tame.lines().count());
    }
    let sarif = hostile.to_sarif(Path::new("/"), "app");
    assert!(sarif.contains(r"\\[a\\](b){{0}}"), "{sarif}");
}

#[test]
fn json_parses_back() {
    let mut report = report(HOSTILE);
    Suppressions::new().with(Kind::Leak, "*").apply(&mut report);
    let stored = format!("\u{feff}{}", report.to_json());
    assert_eq!(Report::from_json(&stored), Ok(report));
}

/// Reports that users have stored must open in every later release: do not edit this text.
#[test]
fn json_of_version_1_opens() {
    let stored = r#"{"version": 1, "schedules": 2, "determinism": "wall-clock", "findings": [{
        "kind": "out-of-bounds", "severity": "warning", "message": "m", "seed": 3, "count": 1,
        "sides": [{"action": "reads", "source": {"file": "f", "line": 1, "column": 0}}],
        "bytes": {"memory": "mem1", "range": {"start": 0, "end": 4}}, "notes": [],
        "schedule": "v1/seed=3", "added-later": true}]}"#;
    let report = Report::from_json(stored).unwrap();
    let text =
        "warning[out-of-bounds]: m\n --> f:1\n  = where: the host reads\n  = bytes: 0..4 of mem1";
    assert_eq!(report.findings[0].to_string(), text);
    assert_eq!(report.findings[0].schedule, Some(Schedule::new(3)));
    assert_eq!(report.determinism, Determinism::WallClock);

    let error = |text| Report::from_json(text).unwrap_err().to_string();
    assert!(error(r#"{"version": 2, "findings": 0}"#).contains("has version 2"));
    assert!(error("{}").contains("missing field `version`"));
}

#[test]
fn sarif_gives_every_result_a_rule_and_a_place() {
    let sarif = report("k").to_sarif(Path::new("/home/me"), "./build/app");
    let sarif: Value = serde_json::from_str(&sarif).unwrap();
    let run = &sarif["runs"][0];
    assert_eq!(sarif["version"], "2.1.0");
    let expected = [
        ("stream-race", "error", "my%20app/k.hip", 12),
        ("leak", "warning", "build/app", 1),
    ];
    for (index, (rule, level, uri, line)) in expected.into_iter().enumerate() {
        let result = &run["results"][index];
        let place = &result["locations"][0]["physicalLocation"];
        assert_eq!(run["tool"]["driver"]["rules"][index]["id"], rule);
        assert_eq!(result["ruleId"], rule);
        assert_eq!(result["level"], level);
        assert_eq!(place["artifactLocation"]["uri"], uri);
        assert_eq!(place["region"]["startLine"], line);
    }
}

#[test]
fn sarif_counts_columns_in_characters() {
    let (mut report, text) = (report("k"), "/* é日 */ p[0] = 1;");
    let source = report.findings[0].sides[0].source.as_mut().unwrap();
    (source.column, source.text) = (text.find('p').unwrap() as u32 + 1, Some(text.into()));
    let sarif: Value = serde_json::from_str(&report.to_sarif(Path::new("/"), "app")).unwrap();
    let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert_eq!(place["region"]["startColumn"], 10);
}

#[test]
fn journal_entries_parse_back() {
    let decision = Decision {
        point: "q3.1".parse().unwrap(),
        options: 3,
        taken: 2,
        is_minor: true,
        effect: Some(HOSTILE.into()),
    };
    for entry in [
        Entry::Opened(journal::VERSION, HOSTILE.into()),
        Entry::Found(Box::new(race(HOSTILE))),
        Entry::Ended(report(HOSTILE).findings),
        Entry::Tier(Determinism::CallOrder),
        Entry::Tier(Determinism::WallClock),
        Entry::Decided(decision),
        Entry::Overflowed,
        Entry::Waiting(Some(Box::new(race(HOSTILE)))),
        Entry::Waiting(None),
        Entry::Noted(HOSTILE.into()),
        Entry::Lapsed(HOSTILE.into()),
        Entry::Inconclusive(HOSTILE.into()),
        Entry::Worked,
        Entry::Poisoned,
        Entry::Fallible(Fault::Build),
        Entry::Injected(Fault::Device, 4),
        Entry::Took(Turn::Step, 2),
        Entry::Took(Turn::Thread(9), 1),
    ] {
        let line = entry.to_line();
        assert_eq!(line.lines().count(), 1);
        assert_eq!(Entry::from_line(line.as_bytes()), Ok(entry));
    }
    let newer = Entry::Opened(journal::VERSION + 1, "app".into()).to_line();
    let newer = Entry::from_line(newer.as_bytes());
    assert!(newer.unwrap_err().to_string().contains("another release"));
}

#[test]
fn schedules_print_as_they_parse() {
    for line in [LINE, "v1/seed=0", "v1/seed=18446744073709551615/order="] {
        assert_eq!(line.parse::<Schedule>().unwrap().to_string(), line);
    }
    let built = Schedule::new(1).with_fault(Fault::Launch, 2);
    assert_eq!("\u{feff} v1/seed=1/fail=Launch:2\r\n".parse(), Ok(built));
    for (line, cause) in [
        ("7", "one looks like `v1/seed=7`"),
        ("v2/seed=1", "has version 2"),
        ("v1", "no seed"),
        ("v1/seed=-1", "`-1` is not a whole number"),
        ("v1/seed=1/seed=2", "twice"),
        ("v1/seed=1/fast", "`fast` is no part"),
        ("v1/seed=1/order=é:1", "`é` is no point"),
        ("v1/seed=1/fail=launch", "lacks its `:NUMBER`"),
        ("v1/seed=1/fail=copy:1", "`copy` is not one of"),
    ] {
        let error = line.parse::<Schedule>().unwrap_err().to_string();
        assert!(error.contains(cause), "{line}: {error}");
    }
}

#[test]
fn suppressions_match_kind_and_kernel() {
    let finding = race("void math::scale<float>(float*, int)");
    for (rule, hides) in [
        ("stream-race", true),
        ("stream-race math::scale", true),
        ("*\tmath::scale<float>", true),
        ("* math::scale<float>(float*, int)", true),
        ("* math::*", true),
        ("* *sc*le", true),
        ("* scale", false),
        ("* math::scale<int>", false),
        ("* math*math*", false),
        ("kernel-race math::scale", false),
    ] {
        let rules: Suppressions = format!("version 1\n{rule}").parse().unwrap();
        assert_eq!(rules.hides(&finding), hides, "{rule}");
    }
}

#[test]
fn suppressions_count_what_they_hide() {
    let file = "\u{feff}# ours\r\nversion 1\r\n\r\nleak scale\r\n* scale\r\n";
    let mut report = report("scale");
    file.parse::<Suppressions>().unwrap().apply(&mut report);
    assert!(report.is_clean() && report.findings.len() == 1);
    let counts = "note: `leak scale` suppressed 0 findings\nnote: `* scale` suppressed 1 finding\n";
    assert!(report.to_string().contains(counts), "{report}");
}

#[test]
fn bad_suppressions_are_explained() {
    for (file, cause) in [
        ("", "first line must be `version 1`"),
        ("leak", "first line must be `version 1`"),
        ("version 2\nleak", "has version 2"),
        ("version 1\n\nrace k", "line 3: `race` is no kind"),
        ("version 1\nleak k # why", "line 2: a comment needs"),
    ] {
        let error = file.parse::<Suppressions>().unwrap_err().to_string();
        assert!(error.contains(cause), "{file}: {error}");
    }
    let missing = Suppressions::read("absent.txt").unwrap_err().to_string();
    assert!(missing.contains("absent.txt: No such file"), "{missing}");
}

fn utf16(text: &str) -> Vec<u8> {
    let units = [0xfeff].into_iter().chain(text.encode_utf16());
    units.flat_map(u16::to_le_bytes).collect()
}

#[test]
fn files_as_people_save_them() {
    let file = tempfile::Builder::new()
        .prefix("-caf\u{e9} ")
        .tempfile()
        .unwrap();
    let read = |bytes: &[u8]| {
        std::fs::write(&file, bytes).unwrap();
        Suppressions::read(&file).map_err(|error| error.to_string())
    };
    let expected = Suppressions::new().with(Kind::Leak, "k");
    for saved in [
        &utf16("version 1\r\nleak k\r\n")[..],
        b"# caf\xe9\nversion 1\nleak k",
        b"version 1\r# why\rleak k\r",
        b"Version 1\n\xef\xbb\xbfLEAK\tk \n",
    ] {
        assert_eq!(read(saved).as_ref(), Ok(&expected));
    }
    let error = read(b"version 1\r\nleak caf\xe9").unwrap_err();
    assert!(error.contains("line 2: the kernel's name is not UTF-8"));
    let endless = Suppressions::read("/dev/zero").unwrap_err().to_string();
    assert!(endless.contains("more than 16 MiB"), "{endless}");

    std::fs::write(&file, utf16("one\r\ntwo\r\n")).unwrap();
    let (mut report, name) = (report("k"), file.path().to_str().unwrap());
    report.findings[0].sides[0].source = Some(SourceLine::new(name, 2, 1));
    assert!(report.render(false).contains("2 | two\n"));
}

#[test]
fn a_snapshot_has_only_what_the_source_decides() {
    let compiled = |instruction: &str, file: &str, line, column| {
        let mut finding = race("k");
        finding.message += instruction;
        (finding.count, finding.seed) = (column as u64, column as u64);
        finding.bytes = Some(Bytes::new("mem1", Some(64), 0..column as i64));
        let side = &mut finding.sides[0];
        side.instruction = Some(instruction.into());
        side.work_item = Some(format!("work-item {column}"));
        side.source = Some(SourceLine::new(file, line, column));
        finding
    };
    let snapshot = |findings: Vec<Finding>| {
        let mut report = Report::default();
        report.findings = findings;
        report.snapshot()
    };
    let leak = Finding::new(Kind::Leak, "1 stream is alive");
    let old = compiled("`global_store_dword` at k+0x14", "/a/k.hip", 12, 4);
    let mut unrolled = [8, 16].map(|it| compiled(&format!("at k+{it}"), "/b/k.hip", 12, it));
    unrolled[1].sides.reverse();
    let expected = "error[stream-race] in mem1\n  hipMemcpyAsync reads\n  \
                    kernel `k` writes at k.hip:12\nwarning[leak]: 1 stream is alive";
    assert_eq!(snapshot(vec![old, leak.clone()]), expected);
    assert_eq!(snapshot([&[leak], &unrolled[..]].concat()), expected);
    assert!(snapshot(vec![compiled("", "k.hip", 13, 4)]).ends_with("k.hip:13"));
    assert_eq!(snapshot(Vec::new()), "no findings");
}
