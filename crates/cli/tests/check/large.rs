//! What a large project's CI needs: shards, merging, baselines and JUnit.

use ironwave_report::Kind;
use libtest_mimic::Trial;

use crate::contract::rust;
use crate::fixture::{Fixture, trial};

const MERGE: &str = "ironwave merge --json report.json";

pub fn trials() -> Vec<Trial> {
    vec![
        trial("large::shards", &[], shards_run_each_schedule_once),
        trial(
            "large::merge",
            &[],
            a_merge_has_each_bug_once_and_misses_no_shard,
        ),
        trial("large::baseline", &[], a_baseline_passes_only_what_it_knows),
        trial("large::junit", &[], junit_has_each_finding_as_text),
    ]
}

fn shards_run_each_schedule_once(fixture: &Fixture) {
    let check = "CHECK --allow-idle --seed 7 --schedules 3 --target gfx90a,gfx1100";
    let program = "sh -c 'echo $IRONWAVE_TARGET $IRONWAVE_SEED >> $0'";
    fixture
        .run(&format!("{check} {program} whole"))
        .ends(0, &[]);
    for shard in ["1/4", "2/4", "3/4", "4/4"] {
        fixture
            .run(&format!("{check} --shard {shard} {program} parts"))
            .ends(0, &[shard]);
    }
    assert_eq!(fixture.read("whole").lines().count(), 6);
    assert_eq!(fixture.read("parts"), fixture.read("whole"));
    for (options, cause) in [
        ("--shard 0/2", "counts from 1"),
        ("--shard 1/2 --schedules 1", "no schedule to run"),
        (
            "--shard 1/3 --schedules 1 --target gfx90a,gfx942",
            "no schedule to run",
        ),
        ("--shard 1/2 --faults each", "divides seeds"),
    ] {
        fixture
            .run(&format!("CHECK --allow-idle {options} true"))
            .ends(2, &[cause]);
    }
}

fn a_merge_has_each_bug_once_and_misses_no_shard(fixture: &Fixture) {
    for (form, status) in [("racy", 1), ("fixed", 0)] {
        for n in 1..=2 {
            let check = format!("ironwave check --schedules 4 --shard {n}/2 --json {form}{n}");
            fixture
                .run(&format!("{check} {}", rust(form)))
                .ends(status, &[]);
        }
    }
    let merged = fixture
        .run(&format!("{MERGE} racy1 racy2"))
        .ends(1, &["checked 4 schedules"]);
    assert_eq!(merged.kinds(), [Kind::StreamRace]);
    fixture
        .run(&format!(
            "iconv -t UTF-16 fixed2 > wide; {MERGE} fixed1 wide"
        ))
        .ends(0, &[]);
    fixture
        .run(&format!("{MERGE} fixed1 fixed1"))
        .ends(2, &["no report of shard 2/2"]);
    fixture
        .run(&format!("{MERGE} racy1 absent"))
        .ends(1, &["cannot read the report absent"]);
    fixture.write("empty", r#"{"version": 1}"#);
    fixture
        .run(&format!("{MERGE} empty"))
        .ends(2, &["tells of no check"]);
    fixture
        .run("ironwave merge racy1 racy2 --json racy1")
        .ends(2, &["named twice"]);
}

fn a_baseline_passes_only_what_it_knows(fixture: &Fixture) {
    let (racy, check) = (rust("racy"), "CHECK --schedules 2 --baseline");
    for (form, status) in [("racy", 1), ("fixed", 0)] {
        let script = format!(
            "ironwave check --schedules 2 --target gfx90a --json {form} {}",
            rust(form)
        );
        fixture.run(&script).ends(status, &[]);
    }
    fixture
        .run(&format!("{check} racy {racy}"))
        .ends(0, &["`--baseline racy` suppressed 1 finding"]);
    fixture
        .run(&format!("{check} fixed {racy}"))
        .ends(1, &["stream-race"]);
    fixture
        .run(&format!("{check} racy --target gfx942 {racy}"))
        .ends(1, &["stream-race"]);
    // A known bug does not explain a failure away.
    let failed = fixture
        .run(&format!("{check} racy sh -c '{racy}; exit 3'"))
        .ends(1, &[]);
    assert_eq!(failed.kinds(), [Kind::ProgramFailed]);
    fixture
        .run(&format!("{check} absent {racy}"))
        .ends(2, &["cannot read the report absent"]);
}

fn junit_has_each_finding_as_text(fixture: &Fixture) {
    let results = |program: &str| {
        fixture.run(&format!("CHECK --schedules 1 --junit out.xml {program}"));
        let text = fixture.read("out.xml");
        let document = roxmltree::Document::parse(&text).unwrap();
        let root = document.root_element();
        let counts = ["tests", "failures", "errors"].map(|it| root.attribute(it).unwrap());
        let bad = root.descendants().filter(|it| it.has_attribute("message"));
        (
            counts.join(" "),
            String::from_iter(bad.filter_map(|it| it.text())),
        )
    };
    assert_eq!(results(&rust("fixed")), ("1 0 0".into(), String::new()));
    let (counts, text) = results(&rust("racy"));
    assert!(
        counts == "2 1 0" && text.contains("error[stream-race]") && text.contains("replay"),
        "{text}"
    );
    let (counts, text) = results("\"$(printf './<a>&\\001]]>')\"");
    assert!(counts == "1 0 1" && text.contains("<a>&"), "{text}");
}
