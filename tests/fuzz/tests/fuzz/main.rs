//! Runs each target on seeded mutations of its corpus, and on the inputs that once broke it.
//!
//! An input that is refused in a new way joins the corpus, which leads the search past each check.

mod findings;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use ironwave_fuzz::{Outcome, Random, TARGETS, Target};
use libtest_mimic::{Arguments, Failed, Trial};

const MAX_CORPUS: usize = 2000;

fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    Some(
        text.parse()
            .unwrap_or_else(|_| panic!("{name} is no whole number")),
    )
}

/// A message without its numbers and quotations.
fn class(outcome: &Outcome) -> String {
    let message = outcome.as_ref().err().map_or("", String::as_str);
    let (start, rest) = message.split_once(['`', '"']).unwrap_or((message, ""));
    let end = rest.rsplit(['`', '"']).next().unwrap_or_default();
    let is_word = |word: &&str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_lowercase());
    let words = [start, end].map(|part| part.split([' ', ',', ':']).filter(is_word).take(16));
    words.into_iter().flatten().collect()
}

fn campaign(target: &Target, mut corpus: Vec<Vec<u8>>) -> Result<(), Failed> {
    let seed = setting("IRONWAVE_FUZZ_SEED").unwrap_or(0);
    let duration = setting("IRONWAVE_FUZZ_SECONDS").map(Duration::from_secs);
    let stem = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzz-{}-{seed}", target.name));
    // This is left behind if the process dies.
    let mut current = File::create(&stem)?;
    let (mut random, sound, start) = (Random::new(seed), corpus.len(), Instant::now());
    let (mut classes, mut failures) = (BTreeSet::new(), BTreeMap::new());
    let (mut inputs, mut accepted) = (0, 0);
    while duration.map_or(inputs < target.quick, |it| start.elapsed() < it) {
        let [own, other] = [(); 2].map(|()| {
            let among = [sound, corpus.len()][random.below(2)];
            random.below(among)
        });
        let mut input = corpus[own].clone();
        let outcome = watch::watched(|| {
            for _ in 0..[1, 1, 2, 4][random.below(4)] {
                (target.mutate)(&mut random, &mut input, &corpus[other]);
            }
            current.rewind().unwrap();
            current.write_all(&input).unwrap();
            current.set_len(input.len() as u64).unwrap();
            (target.run)(&input)
        });
        inputs += 1;
        match outcome {
            Ok(outcome) => {
                accepted += u64::from(outcome.is_ok());
                if classes.insert(class(&outcome)) && corpus.len() < MAX_CORPUS {
                    corpus.push(input);
                }
            }
            Err((place, message)) if !failures.contains_key(&place) => {
                let file = stem.with_extension(failures.len().to_string());
                fs::write(&file, input)?;
                let line = format!("{place}: {message}\n  input: {}\n", file.display());
                failures.insert(place, line);
            }
            Err(_) => {}
        }
    }
    fs::remove_file(stem)?;
    let summary = format!(
        "{inputs} inputs, {accepted} accepted, {} outcomes",
        classes.len()
    );
    if duration.is_some() {
        print!("{summary} ");
    }
    if !failures.is_empty() {
        return Err(String::from_iter(failures.into_values()).into());
    }
    match accepted > inputs / 100 && accepted < inputs {
        true => Ok(()),
        false => Err(format!("the mutations miss their target: {summary}").into()),
    }
}

fn trial(target: &'static Target) -> Trial {
    if let Some(file) = std::env::var_os("IRONWAVE_FUZZ_INPUT") {
        return Trial::test(target.name, move || {
            print!("{:?} ", (target.run)(&fs::read(file)?));
            Ok(())
        });
    }
    let corpus = (target.corpus)();
    let is_skipped = corpus.is_empty();
    let trial = Trial::test(target.name, move || campaign(target, corpus));
    let trial = trial.with_ignored_flag(is_skipped);
    trial.with_kind(if is_skipped { "needs clang" } else { "" })
}

fn main() {
    watch::start();
    let mut arguments = Arguments::from_args();
    // A panic on a worker thread must have one input to blame.
    arguments.test_threads = Some(1);
    let trials = TARGETS.iter().map(trial).chain(findings::trials());
    libtest_mimic::run(&arguments, trials.collect()).exit();
}
