//! Applies the rules to every backend and frontend.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::accepted::Filter;
use super::{
    BackendReport, Evidence, FrontendReport, Options, PodCounts, ProbeSummary, Report, Unclaimed,
};
use crate::k8s::resource::SERVICES;
use crate::k8s::{Event, Frontend, Name, Object, Store};
use crate::lb::{
    Backend, BackendId, Case, Check, Controller, Modelled, Observed, Probed, Problem, Subject,
    Topology, cloud, rules,
};
use crate::model::observation::RequestPath;
use crate::model::protocol::Protocol;

pub fn evaluate(store: &Store, evidence: &Evidence, options: &Options) -> Report {
    let mut report = judge(store, evidence, options, &|_| true);
    super::follow_up::complete(&mut report, store, evidence, options);
    super::stopped::note(&mut report, options);
    super::probing::verify(store, &mut report);
    report
}

/// One round of the rules, for those of the options' backends that are wanted.
pub(super) fn judge(
    store: &Store,
    evidence: &Evidence,
    options: &Options,
    is_wanted: &dyn Fn(&Backend<'_>) -> bool,
) -> Report {
    // Even the frontends that are not wanted show what a fix must leave alone.
    let topology = Topology::new(store, options.namespace.as_deref());
    let is_judged = |backend: &Backend<'_>| options.takes(backend) && is_wanted(backend);
    let modelled = topology.model_around(is_judged);
    let checked_paths = checked_paths(&modelled);
    let nothing_observed = Observed::default();
    let mut filter = Filter::new(&options.ignored);

    let mut backends = Vec::with_capacity(modelled.len());
    for (backend, Modelled { reported, model }) in &modelled {
        if !is_judged(backend) {
            continue;
        }
        let observed = evidence.get(&backend.id).unwrap_or(&nothing_observed);
        let reported = &cloud::refine(reported, observed.cloud.as_ref());
        let subject = Subject {
            topology: &topology,
            backend,
            reported,
            observed,
            checked_paths: &checked_paths,
        };
        let accepted = filter.accepted_for(store, backend);
        let problems = filter.apply(rules::problems(subject, model.as_deref()), &accepted);
        let case = model.as_deref().map(|model| Case::new(subject, model));
        backends.push(backend_report(&subject, case.as_ref(), problems));
    }

    let in_use = backends.iter().flat_map(|backend| &backend.frontends);
    let in_use: HashSet<_> = in_use.map(Object::key).collect();
    let wanted = topology.frontends.iter().filter(|(Frontend { object, .. }, _)| {
        options.takes_whole(object)
            || (!options.destinations.is_empty() && in_use.contains(&object.key()))
    });
    let wanted: Vec<_> = wanted.copied().collect();
    let events = events(store, &wanted, &backends);
    let frontends = wanted.into_iter().map(|(frontend, controller)| {
        let problems = filter.apply(controller.frontend_problems(store, frontend), &[]);
        frontend_report(store, frontend, controller, problems, &events)
    });
    let frontends = frontends.collect();
    let unclaimed =
        topology.unclaimed.iter().filter(|frontend| options.takes_whole(&frontend.object));
    let unclaimed = unclaimed.map(|frontend| unclaimed_report(store, frontend));
    let unmodelled = topology.unmodelled.iter().filter(|object| options.takes_whole(object));
    let unmodelled = unmodelled.map(|&object| Unclaimed { object: object.clone(), class: None });
    let mut gaps = store.coverage.gaps();
    gaps.retain(|gap| topology.is_narrowed_by(gap));
    gaps.retain(|gap| options.namespace.as_deref().is_none_or(|namespace| gap.covers(namespace)));

    Report {
        frontends,
        backends,
        unclaimed: unclaimed.chain(unmodelled).collect(),
        events,
        gaps,
        accepted: filter.accepted,
        in_baseline: 0,
        unknown_codes: filter.unknown_codes,
    }
}

/// For each backend, the places in `names` of those that the cloud could have given its check.
pub fn backends_with_check_named(store: &Store, names: &[&str]) -> BTreeMap<BackendId, Vec<usize>> {
    let topology = Topology::new(store, None);
    let mut found = BTreeMap::new();
    for (backend, modelled) in topology.model() {
        let fits = |&place: &usize| {
            backend.controller.names_check(backend, &modelled.reported, names[place])
        };
        found.insert(backend.id.clone(), (0..names.len()).filter(fits).collect());
    }
    found
}

fn checked_paths<'a>(
    modelled: &[(&Backend<'a>, Modelled<'a>)],
) -> HashMap<&'a Name, Vec<RequestPath>> {
    let mut paths: HashMap<_, Vec<_>> = HashMap::default();
    for model in modelled.iter().filter_map(|(_, modelled)| modelled.model.as_ref()) {
        let prediction = model.prediction();
        for pod in &prediction.target.pods {
            paths.entry(&pod.object.name).or_default().extend(prediction.check.path.clone());
        }
    }
    paths
}

fn backend_report(
    subject: &Subject<'_, '_>,
    case: Option<&Case<'_, '_>>,
    mut problems: Vec<Problem>,
) -> BackendReport {
    // A problem is large, and most backends have one or none.
    problems.shrink_to_fit();
    let backend = subject.backend;
    let store = subject.topology.store;
    let service = store.services().get(&backend.id.service);
    let prediction = case.map(|case| case.prediction);
    let is_unseen =
        service.is_none() && !store.coverage.is_complete(&SERVICES, &backend.id.service.namespace);
    let created = prediction.filter(|prediction| prediction.is_created);
    let frontends = backend.frontends().map(|frontend| &frontend.object);
    let frontends: BTreeMap<_, _> = frontends.map(|one| (one.key(), one)).collect();
    let endpoints = backend.target.iter().flat_map(|target| target.endpoints());

    BackendReport {
        id: backend.id.clone(),
        folder: None,
        controller: subject.info(),
        frontends: frontends.into_values().cloned().collect(),
        service: service.map(|service| service.object.clone()),
        check: match created {
            Some(prediction) => Some(prediction.check.clone()),
            None => is_unseen.then(|| Check::unknown(subject.info().prober)),
        },
        mode: prediction.map(|prediction| prediction.mode),
        checked_port: case
            .filter(|it| it.model.checks_pods())
            .and_then(|it| it.prediction.checked_port()),
        readiness_probe: prediction.and_then(|prediction| prediction.readiness).map(probe_summary),
        readiness_paths: backend.pods().iter().flat_map(|pod| pod.readiness_paths()).collect(),
        workloads: backend.pods().iter().map(|pod| pod.owner.clone()).collect(),
        endpoints: endpoints
            .filter(|pod| !pod.is_template())
            .map(|pod| pod.object.name.clone())
            .collect(),
        pods: pod_counts(subject),
        reported: subject.reported.clone(),
        observed: subject.observed.clone(),
        passes: subject.passes(),
        expects_checks_in_log: case.is_some_and(Case::expects_checks_in_log),
        problems,
    }
}

fn probe_summary(probed: Probed<'_>) -> ProbeSummary {
    ProbeSummary {
        action: probed.probe.action,
        protocol: probed.http().map(|http| Protocol::over(http.is_tls)),
        path: probed.path(),
        port: probed.port(),
        owner: probed.pod.owner.clone(),
    }
}

fn pod_counts(subject: &Subject<'_, '_>) -> PodCounts {
    let mut counts = PodCounts::default();
    for pod in subject.backend.pods().iter().filter(|pod| !pod.is_gone()) {
        let Some(is_ready) = pod.is_ready() else { continue };
        counts.running += 1;
        counts.ready += usize::from(is_ready);
        if let Some(gate) = subject.info().gate_of(pod) {
            *counts.at_gate.entry(gate.reason.clone()).or_default() += 1;
        }
    }
    counts
}

fn frontend_report(
    store: &Store,
    frontend: &Frontend,
    controller: &dyn Controller,
    problems: Vec<Problem>,
    events: &[Event],
) -> FrontendReport {
    let object = &frontend.object;
    let is_about_it = |event: &Event| match event.kind.as_str() {
        "Gateway" => frontend.gateways.contains(&event.name),
        "Service" => frontend.backends.iter().any(|backend| backend.service == event.name),
        kind => kind == object.kind && event.name == object.name,
    };
    let info = controller.info();
    let mut errors =
        events.iter().filter(|event| info.error_reasons.contains(&event.reason.as_str()));
    let unseen = frontend.gateways.iter().filter(|gateway| store.gateway_class(gateway).is_none());
    FrontendReport {
        folder: None,
        object: object.clone(),
        controller: info,
        problems,
        status: controller.frontend_status(store, frontend),
        has_sync_error: errors.any(is_about_it),
        assumed_gateways: unseen.cloned().collect(),
    }
}

fn unclaimed_report(store: &Store, frontend: &Frontend) -> Unclaimed {
    let of_gateway = frontend.gateways.iter().find_map(|gateway| store.gateway_class(gateway));
    let class =
        frontend.annotated_class().or(frontend.class_name().or(of_gateway).map(str::to_owned));
    Unclaimed { object: frontend.object.clone(), class }
}

/// The newest of each reason for each object.
fn events(
    store: &Store,
    frontends: &[(&Frontend, &dyn Controller)],
    backends: &[BackendReport],
) -> Vec<Event> {
    if store.events().is_empty() {
        return Vec::new();
    }
    let mut judged = BTreeSet::new();
    for (frontend, _) in frontends {
        judged.insert(frontend.object.key());
        judged.extend(frontend.gateways.iter().map(|gateway| ("Gateway", gateway)));
    }
    judged.extend(backends.iter().map(|backend| ("Service", &backend.id.service)));

    let mut events: Vec<_> = store
        .events()
        .values()
        .filter(|event| judged.contains(&(event.kind.as_str(), &event.name)))
        .collect();
    events.sort_by_key(|event| Reverse(event.time));
    let mut seen = BTreeSet::new();
    events.retain(|&event| seen.insert((&event.kind, &event.name, &event.reason)));
    events.into_iter().cloned().collect()
}
