//! Simulated logs whose truth is known, and the rate at which `analyze` gets them wrong.
//!
//! Each family is one kind of set-up, healthy or broken, with random timing. The seeds are fixed.
//! `SIMULATION_RUNS=100 cargo test --release simulation -- --nocapture` runs more, and prints the rates.

mod families;
mod lb_log;
mod traffic;

use std::thread;

use crate::support::command::probelens_with_input;
use families::{FAMILIES, Family, Truth};
use traffic::Log;

const QUICK_RUNS: u64 = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Score {
    Right,
    /// The verdict is unknown, and the log cannot settle it.
    Unknown,
    Wrong,
}

#[allow(clippy::print_stdout, reason = "a wrong verdict is shown with the failing test")]
fn score(family: &Family, seed: u64) -> Score {
    let mut log = Log::new(family.name, seed);
    (family.write)(&mut log);
    let args = [&["analyze"], &log.flags[..]].concat();
    let report = probelens_with_input(&args, log.text());
    match (report.code, family.truth) {
        (0, Truth::Healthy | Truth::HealthyOrUnknown) => Score::Right,
        (1, Truth::Broken | Truth::BrokenOrUnknown) => Score::Right,
        (3, Truth::HealthyOrUnknown | Truth::BrokenOrUnknown) => Score::Unknown,
        _ => {
            println!("{}, seed {seed}:\n{}{}", family.name, report.stdout, report.stderr);
            Score::Wrong
        }
    }
}

#[test]
fn at_most_one_verdict_in_200_is_wrong() {
    let runs = std::env::var("SIMULATION_RUNS").map_or(QUICK_RUNS, |runs| runs.parse().unwrap());
    let scores_of = |family| Vec::from_iter((0..runs).map(|seed| score(family, seed)));
    let scores: Vec<Vec<Score>> = thread::scope(|scope| {
        let halves = FAMILIES.chunks(FAMILIES.len().div_ceil(2));
        let workers = Vec::from_iter(
            halves.map(|half| scope.spawn(|| Vec::from_iter(half.iter().map(scores_of)))),
        );
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });

    let count = |scores: &[Score], wanted| scores.iter().filter(|&&it| it == wanted).count();
    let mut worst = 0;
    for (family, scores) in FAMILIES.iter().zip(&scores) {
        let wrong_seeds =
            Vec::from_iter((0..scores.len()).filter(|&it| scores[it] == Score::Wrong));
        worst = worst.max(wrong_seeds.len());
        let unknown = count(scores, Score::Unknown);
        println!("{}: {unknown} unknown, wrong on seeds {wrong_seeds:?}", family.name);
    }
    let all = scores.concat();
    let wrong = count(&all, Score::Wrong);
    println!("{} logs: {} unknown, {wrong} wrong", all.len(), count(&all, Score::Unknown));
    assert!(wrong * 200 <= all.len(), "over 0.5% are wrong");
    assert!(worst as u64 * 20 <= runs, "over 5% of one family are wrong");
}
