//! The rules that find faults. Each says when it holds, and gives a cause and an intended fix.

mod failing;
mod flapping;
mod path;
mod protocol;
mod silence;
mod unready;

use super::evidence::Series;
use super::judgement::Fault;
use super::situation::Situation;

type Rule = for<'a> fn(&'a Series, &Situation<'a>) -> Option<Fault<'a>>;

/// Each is asked of every present check. `silence` stands apart, since it is about having none.
const RULES: [Rule; 5] =
    [failing::fault, flapping::fault, path::fault, protocol::fault, unready::fault];

pub fn faults<'a>(situation: &Situation<'a>) -> Vec<Fault<'a>> {
    let mut faults = Vec::new();
    for check in &situation.lb {
        faults.extend(RULES.iter().filter_map(|rule| rule(check, situation)));
    }
    faults.extend(silence::faults(situation));
    faults
}
