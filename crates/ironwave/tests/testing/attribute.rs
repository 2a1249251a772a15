//! `#[ironwave::test]`, as `cargo test` runs it.

use std::process::{Command, Output};

use ironwave::sim::Config;
use ironwave::testing::{Check, Run};
use ironwave::{Result, cl};

use crate::{letters, queues};

/// Set for the copy of this program in which `as_a_user_wrote_it` has its bug.
const CHILD: &str = "IRONWAVE_TEST_CHILD";

#[ironwave::test]
fn open_gives_the_runs_runtime(run: Run) -> Result<()> {
    assert_eq!(ironwave::open()?.devices(), run.runtime().devices());
    Ok(())
}

#[ironwave::test(schedules = 2, seed = 40, config = Config::default().with_devices(3))]
async fn options_reach_the_simulator(run: Run) -> Result<()> {
    assert_eq!(run.runtime().devices().len(), 3);
    assert!([40, 41].contains(&run.seed()));
    let queue = run.runtime().queue()?;
    assert_eq!(queue.download(&queue.upload(&[7u8])?)?.await?, [7]);
    Ok(())
}

#[ironwave::test(schedules = 1, targets = ["gfx942", "gfx1201"])]
#[should_panic(expected = "target: gfx1201\n")]
fn a_failure_names_its_target(run: Run) {
    assert_eq!(run.runtime().devices()[0].info().wave_size, Some(64));
}

#[test]
fn each_target_gets_all_schedules() {
    let check = Check::new()
        .with_schedules(2)
        .with_targets(["all", "gfx1100"]);
    let report =
        check.report(|run| assert_ne!(run.runtime().devices()[0].info().local_memory, 160 << 10));
    assert_eq!((report.targets.len(), report.schedules), (7, 14));
    let replay = report.findings[0].replay.as_deref().unwrap();
    assert!(
        replay.starts_with("IRONWAVE_TARGET=gfx950 IRONWAVE_REPLAY="),
        "{replay}"
    );
    let unknown = Check::new().with_targets(["gfx908"]).report(|_| ());
    assert!(unknown.error.unwrap().contains("`gfx908` is not simulated"));
}

#[ironwave::test(exhaustive)]
#[should_panic(expected = "error[program-failed]: the program returns an error")]
fn an_error_fails_the_test() -> Result<()> {
    ironwave::open()?.queue()?.buffer::<u8>(1 << 60).map(drop)
}

#[ironwave::test(schedules = 4)]
fn both_surfaces_are_there(run: Run) {
    assert_eq!(run.hip().unwrap().get_device_count(), 2);
    let devices = run.opencl().devices(cl::consts::CL_DEVICE_TYPE_ALL);
    assert_eq!(devices.unwrap().len(), 2);
}

#[ironwave::test]
fn as_a_user_wrote_it(run: Run) -> Result<()> {
    println!("running on {}", run.runtime().backend());
    let [a, b] = queues(&run);
    let has_bug = std::env::var_os(CHILD).is_some_and(|it| it == "bug");
    assert_eq!(letters(&[&a, if has_bug { &b } else { &a }])?, "ab");
    Ok(())
}

fn child(variables: &[(&str, &str)]) -> (bool, String) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "attribute::as_a_user_wrote_it", "--nocapture"]);
    let output: Output = command.envs(variables.iter().copied()).output().unwrap();
    let text = [output.stdout, output.stderr].concat();
    (output.status.success(), String::from_utf8(text).unwrap())
}

#[test]
fn a_failure_prints_the_line_that_replays_it() {
    let (passed, text) = child(&[(CHILD, "bug")]);
    assert!(!passed && text.contains(r#"assert_eq!(letters("#), "{text}");
    assert_eq!(text.matches("panicked at").count(), 1, "{text}");
    let (_, rest) = text.split_once("= replay: IRONWAVE_REPLAY=").unwrap();
    let (schedule, command) = rest.lines().next().unwrap().split_once(' ').unwrap();
    assert_eq!(
        command,
        "cargo test -- --exact attribute::as_a_user_wrote_it"
    );

    let (passed, text) = child(&[(CHILD, "bug"), ("IRONWAVE_REPLAY", schedule)]);
    assert!(!passed && text.contains("checked 1 schedule "), "{text}");
    assert!(child(&[(CHILD, "bug"), ("IRONWAVE_REPLAY", "v1/seed=2")]).0);
    let (passed, text) = child(&[("IRONWAVE_REPLAY", "7")]);
    assert!(
        !passed && text.contains("invalid IRONWAVE_REPLAY"),
        "{text}"
    );
}

/// With no driver the test must fail, and never pass on the simulator in its place.
#[test]
fn a_real_backend_runs_the_body_once() {
    let has_driver = ironwave::Runtime::new(ironwave::opencl::OpenCl::new()).is_ok();
    let (passed, text) = child(&[("IRONWAVE_BACKEND", "opencl")]);
    let runs = text.matches("running on opencl").count();
    assert_eq!((passed, runs), (has_driver, has_driver.into()), "{text}");
    assert!(!text.contains("running on sim"), "{text}");
}

#[test]
fn findings_and_traces_are_snapshots() {
    let check = Check::new().with_config(Config::default().with_trace(true));
    let report = check.with_seed(0).with_shrinking(false).report(|run| {
        let [a, b] = queues(&run);
        let data = a.buffer::<u32>(4)?;
        a.fill(&data, 1)?;
        b.fill(&data.slice(2..)?, 2)?;
        [a, b].iter().try_for_each(|it| it.finish_blocking())?;
        if run.seed() == 0 {
            insta::assert_snapshot!("trace", run.simulator().unwrap().trace());
        }
        Result::<()>::Ok(())
    });
    insta::assert_snapshot!("race", report);
}
