//! Tells a checker's timing from chance.
//!
//! Several probers that share one interval make gaps that repeat: each gap equals the one that came
//! a round earlier. Users' requests do that only by luck, and the odds of that luck are known.

/// Google's probers, times the proxies of one load balancer.
pub const MAX_PHASES: usize = 20;

const SHORTEST_PERIOD: f64 = 0.5;
const LONGEST_PERIOD: f64 = 330.0;

/// How much a gap can differ from the round before, in seconds, when clocks count whole seconds.
const COARSE_JITTER: f64 = 1.0;

/// The latest sightings that keep one beat.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rhythm {
    pub length: usize,
    /// The sightings in each period.
    pub phases: usize,
    pub period: f64,
}

/// `times` are seconds, oldest first. Chance must give the rhythm less often than once in e^`proof`.
pub fn find(times: &[f64], max_phases: usize, proof: f64) -> Option<Rhythm> {
    let last = times.len().checked_sub(1)?;
    let is_coarse = times.iter().rev().take(4).all(|time| time.fract() == 0.0);
    let gap = |at: usize| times[at] - times[at - 1];
    (1..=max_phases.min(last / 2)).find_map(|phases| {
        let period = times[last] - times[last - phases];
        (SHORTEST_PERIOD..=LONGEST_PERIOD).contains(&period).then_some(())?;
        let jitter = if is_coarse { COARSE_JITTER } else { (period * 0.1).clamp(0.1, 1.0) };
        let rate = phases as f64 / period;
        let (mut matches, mut evidence) = (0, 0.0);
        for at in (phases + 1..=last).rev() {
            let error = (gap(at) - gap(at - phases)).abs();
            let drift = (times[at - 1] - times[at - 1 - phases] - period).abs();
            if error > 2.0 * jitter || drift > 2.0 * jitter {
                break;
            }
            // The chance that a random gap comes as close. Its surprise averages under 1.
            let reach = error + if is_coarse { 0.5 } else { 0.025 };
            let near = (-rate * (gap(at - phases) - reach).max(0.0)).exp();
            let chance = near - (-rate * (gap(at - phases) + reach)).exp();
            evidence += -chance.max(1e-3).ln() - if error == 0.0 { 0.6 } else { 1.0 };
            matches += 1;
        }
        (matches > phases && evidence >= proof).then_some(Rhythm {
            length: matches + phases + 1,
            phases,
            period,
        })
    })
}

/// How many of the latest sources take turns, if at least two do for three rounds. This is all the
/// rhythm that a log with no times can show.
pub fn turns<T: PartialEq>(sources: &[T]) -> Option<usize> {
    (2..=MAX_PHASES.min(sources.len() / 3)).find_map(|round| {
        let repeats =
            (round..sources.len()).rev().take_while(|&at| sources[at] == sources[at - round]);
        let length = repeats.count() + round;
        let last_round = &sources[sources.len() - round..];
        let is_varied = last_round.iter().any(|source| *source != last_round[0]);
        (length >= 3 * round && is_varied).then_some(length)
    })
}
