use crate::lb::{Basis, Facts, Finding, Fix, Rule};
use crate::model::observation::Outcome;
use crate::model::requests::Purpose;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "host-refused",
    stage: Stage::Traffic,
    severity: Severity::Warning,
    summary: "the app refuses the route's host, and accepts another",
    explanation: "The check sends an IP address as its Host, so it can pass while users get 400 \
        or 421. A 403 is only `info`, since a login can answer so.",
    fix: "Add the route's host to the app's allowed hosts, such as Django's ALLOWED_HOSTS.",
    conditions: &[is_refused],
    on_pod: None,
};

fn is_refused(facts: &Facts<'_, '_>) -> Option<Finding> {
    let (host, outcome) = facts.transcripts().find_map(|asked| {
        let host = asked.plan.traffic.as_ref()?.host.as_ref()?;
        let refusal = asked.answer(Purpose::Traffic)?.outcome;
        let other = asked.answer(Purpose::OtherHost)?.outcome;
        let is_accepted =
            matches!(other, Outcome::Status(status @ ..500) if ![400, 421].contains(&status));
        (other != refusal && is_accepted).then_some((host, refusal))
    })?;
    let message =
        format!("the app answers requests for {host} with {outcome}, and accepts another Host");
    let fix = Fix::saying(format!(
        "Add {host} to the app's list of allowed hosts, such as Django's ALLOWED_HOSTS."
    ));
    Some(
        RULE.finding(facts.at_port(), message)
            .basis(Basis::Seen)
            .only_info_if(outcome == Outcome::Status(403))
            .fix(fix),
    )
}
