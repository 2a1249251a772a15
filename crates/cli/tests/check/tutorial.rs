//! Follows docs/tutorial.md: its program, its commands, their output and its fix.

use libtest_mimic::Trial;

use crate::fixture::{Fixture, HIPCC, is_met, trial};

const TUTORIAL: &str = include_str!("../../../../docs/tutorial.md");

pub fn trials() -> Vec<Trial> {
    let needs = [(HIPCC, is_met(HIPCC))];
    vec![trial("the_tutorial_is_true", &needs, the_tutorial_is_true)]
}

/// The lines without their machine instructions, which are the compiler's choice.
fn stable(text: &str) -> Vec<&str> {
    let lines = text.trim().lines();
    lines.flat_map(|it| it.split(", with `").next()).collect()
}

fn the_tutorial_is_true(fixture: &Fixture) {
    let mut commands = 0;
    for block in TUTORIAL.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("cpp", program) => fixture.write("scale.hip", program),
            ("diff", diff) => {
                let side = |sign| {
                    let lines = diff.lines().filter_map(|it| it.strip_prefix([' ', sign]));
                    lines.collect::<Vec<_>>().join("\n")
                };
                let program = fixture.read("scale.hip");
                assert!(program.contains(&side('-')), "{diff}");
                fixture.write("scale.hip", &program.replace(&side('-'), &side('+')));
            }
            ("console", session) => {
                for step in format!("\n{session}").split("\n$ ").skip(1) {
                    let (command, expected) = step.split_once('\n').unwrap_or((step, ""));
                    let output = fixture.run(&format!("{command} 2>&1")).stdout;
                    let output = output.replace(&format!("{}/", fixture.path().display()), "");
                    assert_eq!(stable(&output), stable(expected), "$ {command}\n{output}");
                    commands += 1;
                }
            }
            (other, _) => panic!("nothing checks a block of `{other}`"),
        }
    }
    assert!(commands >= 5);
}
