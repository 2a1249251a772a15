//! What a check reads and stores.

use std::path::Path;

use ironwave_backend_sim::Config;
use ironwave_explore::{Journal, Plan, Request, Search, Subject};
use ironwave_report::journal::{Decision, Entry};
use ironwave_report::{Bytes, Fault, Finding, Kind, Report, Schedule, Side, SourceLine};
use ironwave_report::{Determinism, Suppressions, Turn};

use super::refusal;
use super::rig::Rig;
use crate::{Outcome, corpus};

const LINE: &str = "v1/seed=7/order=q3.0:1,h1.0:1/fail=launch:2,device:9/odds=900";

fn finding() -> Finding {
    let mut side = Side::new("writes");
    (side.kernel, side.queue) = (Some("void math::scale<float>(float*)".into()), Some(1));
    let mut line = SourceLine::new("k.hip", 12, 2);
    line.text = Some("\tout[i] = \"é\";".into());
    side.source = Some(line);
    let mut finding = Finding::new(Kind::StreamRace, "a copy races");
    finding.sides = vec![side.clone(), side];
    finding.bytes = Some(Bytes::new("mem1", Some(64), -4..16));
    (finding.notes, finding.schedule) = (vec!["a note".into()], LINE.parse().ok());
    finding
}

/// The rules that a report lists are the same rules.
pub fn suppressions(bytes: &[u8]) -> Outcome {
    let text = ironwave_wording::decode(bytes);
    let rules: Suppressions = text.parse().map_err(refusal)?;
    let mut report = Report::default();
    report.findings.push(finding());
    rules.apply(&mut report);
    assert_eq!(report.findings.is_empty(), rules.hides(&finding()));
    let listed: String = report
        .suppressed
        .iter()
        .map(|it| format!("\n{}", it.rule))
        .collect();
    assert_eq!(format!("version 1{listed}").parse(), Ok(rules));
    Ok(())
}

pub fn suppression_files() -> Vec<Vec<u8>> {
    corpus::of(&["version 1\r\n# why\nkernel-race k\n* math::*<f*t>\nleak\n"])
}

/// A line that parses prints as the same schedule, and the simulator can follow it.
pub fn replay_line(bytes: &[u8]) -> Outcome {
    let schedule: Schedule = String::from_utf8_lossy(bytes).parse().map_err(refusal)?;
    assert_eq!(schedule.to_string().parse().as_ref(), Ok(&schedule));
    let rig = Rig::new(Config::default().with_schedule(schedule));
    let copy = || {
        let (from, other) = (rig.queue.upload(&[7u8; 4])?, rig.context.queue()?);
        let to = other.zeros(4)?;
        rig.queue.copy(&from, &to)?;
        other
            .download(&to)?
            .wait()
            .map_err(ironwave_core::Error::from)
    };
    assert_eq!(copy().map_err(refusal)?, [7; 4]);
    Ok(())
}

pub fn replay_lines() -> Vec<Vec<u8>> {
    corpus::of(&[LINE, "v1/seed=2/turns=0:3,s:2"])
}

/// A program whose every run leaves the same journal.
struct Recorded(Vec<Entry>);

impl Subject for Recorded {
    fn run(&self, _: &Schedule, _: Request) -> Result<ironwave_explore::Outcome, String> {
        let mut journal = Journal::default();
        self.0.iter().for_each(|entry| journal.add(entry.clone()));
        let mut outcome = ironwave_explore::Outcome::default();
        outcome.journals.push(journal);
        Ok(outcome)
    }

    fn replay_command(&self, schedule: &Schedule) -> String {
        schedule.to_string()
    }
}

/// Entries are written as they were read, and every search ends within its limit.
pub fn journal(bytes: &[u8]) -> Outcome {
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let entries: Result<Vec<Entry>, _> = lines.map(Entry::from_line).collect();
    let subject = Recorded(entries.map_err(refusal)?);
    for entry in &subject.0 {
        assert_eq!(
            Entry::from_line(entry.to_line().as_bytes()).as_ref(),
            Ok(entry)
        );
    }
    for search in [Search::Seeds, Search::Exhaustive, Search::EachFault] {
        let plan = Plan {
            search,
            limit: Some(3),
            shrink: true,
            ..Plan::default()
        };
        let report = ironwave_explore::explore(&subject, &plan).report;
        assert!((1..=3).contains(&report.schedules));
    }
    Ok(())
}

pub fn journals() -> Vec<Vec<u8>> {
    let decision = Entry::Decided(Decision {
        point: "q3.1".parse().unwrap(),
        options: 3,
        taken: 0,
        is_minor: false,
        effect: Some("a copy runs".into()),
    });
    let (found, step) = (
        Entry::Found(Box::new(finding())),
        Entry::Took(Turn::Step, 2),
    );
    let journals = [
        vec![
            Entry::Opened(ironwave_report::journal::VERSION, "app".into()),
            Entry::Worked,
            Entry::Inconclusive("a call".into()),
            decision,
            Entry::Fallible(Fault::Build),
        ],
        vec![
            Entry::Tier(Determinism::CallOrder),
            step.clone(),
            step,
            Entry::Took(Turn::Thread(9), 1),
        ],
        vec![found.clone(), found, Entry::Injected(Fault::Device, 4)],
    ];
    let text = |entries: Vec<Entry>| String::from_iter(entries.iter().map(Entry::to_line));
    corpus::of(&journals.map(text))
}

/// A report is stored as it was read, and shows no control character in any form.
pub fn report(bytes: &[u8]) -> Outcome {
    let mut report = Report::from_json(&String::from_utf8_lossy(bytes)).map_err(refusal)?;
    assert_eq!(Report::from_json(&report.to_json()).as_ref(), Ok(&report));
    // A line with no text would be read from whatever file the input names.
    for side in report.findings.iter_mut().flat_map(|it| &mut it.sides) {
        side.source
            .iter_mut()
            .for_each(|it| _ = it.text.get_or_insert_default());
    }
    for text in [
        report.to_string(),
        report.render(false),
        report.to_sarif(Path::new("/"), "app"),
    ] {
        assert!(!text.contains(['\x1b', '\r', '\0']), "{text}");
    }
    Ok(())
}

pub fn reports() -> Vec<Vec<u8>> {
    let mut report = Report::default();
    (report.findings, report.schedules) = (vec![finding()], 12);
    Suppressions::new().with(Kind::Leak, "k").apply(&mut report);
    let json = report.to_json();
    corpus::of(&[String::from_iter(json.lines().map(str::trim))])
}
