//! Measures what is wrong with a pod's checks. Each file gives a [`Sign`], which a rule in
//! `findings/` then names and puts into words.

mod failing;
mod path;
mod silence;
mod stopping;
mod unready;

use super::evidence::Series;
use super::judgement::Fault;
use super::situation::Situation;
use crate::model::observation::Outcome;
use crate::model::symptom::Sign;

/// Each is asked of every present check. `silence` stands apart, since it is about having none.
const MEASURES: [fn(&Series, &Situation<'_>) -> Option<Sign>; 6] =
    [failing::sign, flaps, path::sign, other_protocol, unready::sign, stopping::sign];

pub fn faults<'a>(situation: &Situation<'a>) -> Vec<Fault<'a>> {
    let mut faults = Vec::new();
    for &check in &situation.lb {
        let signs = MEASURES.iter().filter_map(|measure| measure(check, situation));
        faults.extend(signs.filter_map(|sign| Fault::new(check.prober, Some(check), sign)));
    }
    faults.extend(silence::faults(situation));
    faults
}

fn flaps(check: &Series, situation: &Situation<'_>) -> Option<Sign> {
    let (outcome, source) = check.last_failure?;
    check.is_flapping(situation.config.window).then_some(Sign::Flaps { outcome, source })
}

fn other_protocol(check: &Series, _: &Situation<'_>) -> Option<Sign> {
    let Outcome::Protocol(mismatch) = check.outcome else { return None };
    Some(Sign::of_mismatch(mismatch))
}
