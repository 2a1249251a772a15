//! A report as JUnit XML, which CI services show as test results.

use std::io;

use ironwave_report::Report;
use ironwave_wording::plain;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

/// One test: its class and name, and the element and the text that it holds.
struct Case {
    class: String,
    name: String,
    element: &'static str,
    text: String,
}

/// XML has no way to write these two characters.
fn legal(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// A test for the check itself, and one for each finding. A warning's passes.
pub(crate) fn write(report: &Report, program: &str) -> io::Result<Vec<u8>> {
    let program = legal(&plain(program));
    let mut cases = vec![Case {
        class: "ironwave".into(),
        name: format!("{program} is checked"),
        element: if report.error.is_some() {
            "error"
        } else {
            "system-out"
        },
        text: plain(
            &report
                .error
                .clone()
                .unwrap_or_else(|| report.notes.join("; ")),
        ),
    }];
    cases.extend(report.findings.iter().map(|finding| Case {
        class: format!("ironwave.{}", finding.kind),
        name: legal(&plain(&finding.message)),
        element: if finding.is_error() {
            "failure"
        } else {
            "system-out"
        },
        text: format!("{finding:#}"),
    }));
    let count = |element| {
        cases
            .iter()
            .filter(|it| it.element == element)
            .count()
            .to_string()
    };
    let counts = [
        ("tests", cases.len().to_string()),
        ("failures", count("failure")),
        ("errors", count("error")),
    ];
    let counts = || counts.iter().map(|(name, count)| (*name, count.as_str()));

    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites")
        .with_attributes(counts())
        .write_inner_content(|xml| {
            let suite = xml
                .create_element("testsuite")
                .with_attribute(("name", &*program));
            suite
                .with_attributes(counts())
                .write_inner_content(|xml| cases.iter().try_for_each(|it| it.write(xml)))
                .map(drop)
        })?;
    Ok([xml.into_inner(), b"\n".into()].concat())
}

impl Case {
    fn write(&self, xml: &mut Writer<Vec<u8>>) -> io::Result<()> {
        let (text, case) = (legal(&self.text), xml.create_element("testcase"));
        let case = case.with_attributes([("classname", &*self.class), ("name", &*self.name)]);
        case.write_inner_content(|xml| {
            let message = text.lines().next().filter(|_| self.element != "system-out");
            let element = xml
                .create_element(self.element)
                .with_attributes(message.map(|it| ("message", it)));
            element.write_text_content(BytesText::new(&text)).map(drop)
        })
        .map(drop)
    }
}
