//! The rules that hold behind every load balancer, a file for each kind of mistake.

mod header;
mod missing;
mod moving;
mod path;
mod port;
mod protocol;
mod selector;
mod stale;
mod traffic;
mod unexplained;

use super::fixes::Remedy;
use super::{BackendModel, Case, Cause, Problem, Subject, asked, cloud, rollout};

/// Applies the shared rules and the controller's own. `model` is `None` if the Service or its port is
/// not there.
pub fn problems<'s, 'a>(
    subject: Subject<'s, 'a>,
    model: Option<&'s dyn BackendModel<'a>>,
) -> Vec<Problem> {
    let case = model.map(|model| Case::new(subject, model));
    let mut problems = match &case {
        Some(case) => of_known_backend(case),
        None => {
            let mut problems = missing::service_or_port(&subject);
            traffic::add_without_model(&mut problems, &subject);
            problems
        }
    };
    if !problems.iter().any(Problem::is_fault) {
        problems.extend(unexplained::problem(&subject, case.as_ref()));
    }
    problems.extend(case.iter().flat_map(rollout::problems));
    problems
}

fn of_known_backend(case: &Case<'_, '_>) -> Vec<Problem> {
    let mut problems = Vec::from_iter(missing::endpoints_of_external_name(case));
    problems.extend(case.model.setup_problems(case));
    problems.extend(missing::pods(case));
    problems.extend(invalid_settings(case));
    problems.extend(port::of_target(case));

    if case.prediction.can_be_judged && !case.model.checks_pods() {
        // kube-proxy answers such a check, so the pods' ports and paths do not bear on it.
        problems.extend(case.model.check_problems(case));
        problems.extend(case.model.network_problems(case));
    } else if case.prediction.can_be_judged {
        problems.extend(case.model.check_problems(case));
        let wrong_port = port::of_check(case);
        // What a check asks of the wrong port does not matter.
        if !wrong_port.as_ref().is_some_and(Problem::is_fault) {
            problems.extend(protocol::problem(case));
            problems.extend(path::problem(case));
            problems.extend(header::problem(case));
            problems.extend(case.model.network_problems(case));
        }
        problems.extend(wrong_port);
        problems.extend(stale::problem(case));
    }

    problems.extend(selector::problem(case));
    traffic::add(&mut problems, case);
    moving::settle(&mut problems, case);
    cloud::firewall::add(&mut problems, case);
    asked::rules::add(&mut problems, case);
    problems
}

fn invalid_settings(case: &Case<'_, '_>) -> Vec<Problem> {
    let Some(settings) = &case.prediction.settings else { return Vec::new() };
    let problems = settings.flaws.iter().map(|flaw| {
        Problem::new(Cause::InvalidSetting(flaw.clone()), &settings.object, flaw.line)
            .fix(Remedy::of_edit(&settings.object, flaw.repair.clone()))
    });
    problems.collect()
}
