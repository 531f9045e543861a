//! A backend that fails, where nothing else says why. That is never an all-clear.

use super::Context;
use crate::lb::gke::backend::Backend;
use crate::lb::gke::fixes::Remedy;
use crate::lb::gke::names::Health;
use crate::lb::gke::problem::{Problem, UNEXPLAINED};
use crate::model::findings::traffic::LB_FAILING;
use crate::model::text::shell_word;

pub fn problem(context: &Context<'_>, backend: &Backend<'_>) -> Option<Problem> {
    let endpoints = || backend.resolved.iter().flat_map(|resolved| resolved.endpoints());
    let has_no_ready_pod = endpoints().map(|pod| pod.is_ready).max() == Some(Some(false));
    let is_reported = backend.health() == Some(Health::Unhealthy);
    let sign = match backend.passes() {
        Some(false) if is_reported => "Google reports this backend UNHEALTHY",
        Some(false) if backend.seen_checks().next().is_none() => {
            "GKE's readiness gate gave up waiting for the check to pass"
        }
        None if has_no_ready_pod => "the check's result is not known",
        _ => return None,
    };
    let (frontend, reference) = backend.uses.first()?;
    let (object, line) = match &backend.resolved {
        Some(resolved) => (&resolved.service.object, resolved.port.line),
        None => (&frontend.object, reference.line),
    };
    let (cause, remedy) = match endpoints().last().filter(|_| has_no_ready_pod) {
        Some(pod) => {
            let describe =
                context.kubectl.command(object, &["describe", "pod", &pod.object.name.name]);
            let advice = "The app itself is starting or failing, so look there:";
            ("none of its pods is Ready", Remedy::say(advice).then_run(describe))
        }
        None => ("its configuration shows no cause", look_further(backend)),
    };
    // Only a cluster's annotation is of the present. A file and a gate are records of the past.
    let is_present = is_reported && context.inventory.is_from_cluster;
    let problem = Problem::new(&LB_FAILING, object, line, format!("{sign}, and {cause}"));
    Some(problem.reason(UNEXPLAINED).only_info_if(!is_present).fix(remedy))
}

fn look_further(backend: &Backend<'_>) -> Remedy {
    let mut remedy = Remedy::default();
    if let (Some(reported), None) = (&backend.reported, &backend.live_check) {
        let scope = if backend.is_regional() { "--region=REGION" } else { "--global" };
        let name = shell_word(&reported.name);
        remedy = Remedy::say(
            "The live check may be older than the probe. Save it, and run this again with \
             `--health-check check.json`:",
        )
        .then_run(format!(
            "gcloud compute health-checks describe {name} {scope} --format=json > check.json"
        ));
    }
    remedy.then_say(
        "`probelens probe URL` shows whether the checked path answers exactly 200. If it does, \
         suspect the firewall.",
    )
}
