//! Tells a checker's timing from chance.
//!
//! Several probers that share one interval make gaps that repeat: each gap equals the one that came
//! a round earlier. Users' requests do that only by luck, and the odds of that luck are known.

use std::f64::consts::PI;

/// A load balancer's probers, times its proxies.
pub const MAX_PHASES: usize = 20;

const SHORTEST_PERIOD: f64 = 0.5;
const LONGEST_PERIOD: f64 = 330.0;

/// How much a gap can differ from the round before, in seconds, when clocks count whole seconds.
const COARSE_JITTER: f64 = 1.0;

/// Evidence is the logarithm of odds. No single gap proves a rhythm, and a bad start ends the search.
const MOST_FROM_ONE_GAP: f64 = 6.0;
const HOPELESS: f64 = -6.0;

/// The latest requests that keep one rhythm.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pattern {
    pub length: usize,
    /// The requests in each period.
    pub phases: usize,
    pub period: f64,
}

/// `times` are seconds, oldest first. A checker must explain the rhythm e^`log_odds` times better than
/// chance does, so chance passes less often than once in that many tries.
pub fn find(times: &[f64], max_phases: usize, log_odds: f64) -> Option<Pattern> {
    let last = times.len().checked_sub(1)?;
    let is_coarse = times.iter().rev().take(4).all(|time| time.fract() == 0.0);
    let gap = |at: usize| times[at] - times[at - 1];
    (1..=max_phases.min(last / 2)).find_map(|phases| {
        let period = times[last] - times[last - phases];
        if !(SHORTEST_PERIOD..=LONGEST_PERIOD).contains(&period) {
            return None;
        }
        let jitter = if is_coarse { COARSE_JITTER } else { (period * 0.1).clamp(0.1, 1.0) };
        let kept = repeated_gaps(times, phases, period, 2.0 * jitter);
        if kept <= phases {
            return None;
        }
        let rate = (kept + phases) as f64 / (times[last] - times[last - kept - phases]);
        let odds = if is_coarse { odds_in_whole_seconds } else { odds };
        let mut evidence = 0.0;
        let mut best = None;
        // A steady checker repeats its gaps, and the odds are costly to work out.
        let mut known = (None, 0.0);
        for (matches, at) in (1..=kept).zip((0..=last).rev()) {
            let (error, gap) = ((gap(at) - gap(at - phases)).abs(), gap(at - phases).max(0.0));
            if known.0 != Some((error, gap)) {
                known = (Some((error, gap)), odds(error, gap, rate).ln().min(MOST_FROM_ONE_GAP));
            }
            evidence += known.1;
            if evidence < HOPELESS {
                break;
            }
            if matches > phases && evidence >= best.map_or(log_odds, |(most, _)| most) {
                best = Some((evidence, matches));
            }
        }
        best.map(|(_, matches)| Pattern { length: matches + phases + 1, phases, period })
    })
}

/// How many of the latest gaps equal the one a round earlier, in rounds that take `period`.
fn repeated_gaps(times: &[f64], phases: usize, period: f64, tolerance: f64) -> usize {
    let earlier = times[..times.len() - phases].windows(2);
    let mut count = 0;
    for (now, then) in times[phases..].windows(2).zip(earlier).rev() {
        let error = (now[1] - now[0]) - (then[1] - then[0]);
        let drift = now[0] - then[0] - period;
        if error.abs() > tolerance || drift.abs() > tolerance {
            break;
        }
        count += 1;
    }
    count
}

/// How much likelier a checker is to miss its gap by `error` than users at `rate` are to leave `gap`.
fn odds(error: f64, gap: f64, rate: f64) -> f64 {
    let spread = |scale: f64| scale / (PI * (scale * scale + error * error));
    // Lines are written when the answer is, and that takes a quick app or a slow one.
    (spread(0.01) + spread(0.2)) / 2.0 / (rate * (-rate * gap).exp())
}

fn odds_in_whole_seconds(error: f64, gap: f64, rate: f64) -> f64 {
    let checker = [0.7, 0.14].get(error as usize).unwrap_or(&0.01);
    let any_in_a_second = 1.0 - (-rate).exp();
    let users = if gap < 1.0 {
        1.0 - any_in_a_second / rate
    } else {
        any_in_a_second.powi(2) / rate * (-rate * (gap - 1.0)).exp()
    };
    checker / users
}

/// How many of the latest sources come once in each round. This is all the rhythm that a log with
/// no times can show. Probers that start together may swap places, which is weaker evidence.
pub fn turns<T: PartialEq>(sources: &[T], log_odds: f64) -> Option<usize> {
    let is_repeat = |round: &[T], at: usize| round[..at].contains(&round[at]);
    (2..=MAX_PHASES.min(sources.len() / 3)).find_map(|size| {
        let latest = sources.rchunks_exact(size).next()?;
        if (0..size).any(|at| is_repeat(latest, at)) {
            return None;
        }
        let earlier = || sources.rchunks_exact(size).skip(1);
        let in_order = earlier().take_while(|&round| round == latest).count();
        let in_any = earlier().take_while(|round| latest.iter().all(|s| round.contains(s))).count();
        let for_order = size as f64 * (size as f64).ln();
        let for_any = for_order - (2..=size).map(|n| (n as f64).ln()).sum::<f64>();
        let evidence = (in_order as f64 * for_order).max(in_any as f64 * for_any);
        (in_any >= 2 && evidence >= log_odds).then_some((in_any + 1) * size)
    })
}
