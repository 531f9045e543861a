//! Applies the rules to every backend and frontend.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::accepted::Filter;
use super::trial::Trial;
use super::{
    AllEvidence, BackendReport, Evidence, FrontendReport, Options, PodReport, ProbeSummary, Report,
    Unclaimed, asking, stages, stopped, trial,
};
use crate::clouds::unmodelled;
use crate::findings::cause::{Circumstances, causes};
use crate::k8s::{Event, Frontend, Name, Object, Owner, Pod, Refusal, Store, inference_pool};
use crate::lb::{
    Backend, Basis, Controller, Facts, Finding, Modelled, PodEvidence, PodProbe, Prediction,
    RecentFix, Target,
};
use crate::model::check::Check;
use crate::model::observation::RequestPath;
use crate::model::protocol::Protocol;
use crate::model::stages::Severity;
use crate::{clouds, findings};

pub fn evaluate(store: &Store, evidence: &AllEvidence, options: &Options) -> Report {
    let mut report = apply_rules(store, evidence, options, None);
    stopped::note(&mut report, options);
    trial::run(&mut report, store, options);
    report.share_frontend_findings();
    report
}

/// One round of the rules. In a trial it is for the backends that a fix affects, and only what the
/// objects show is found.
pub(super) fn apply_rules(
    store: &Store,
    evidence: &AllEvidence,
    options: &Options,
    trial: Option<&Trial>,
) -> Report {
    // Even the frontends that are not wanted show what a fix must leave alone.
    let topology = clouds::topology(store, options.namespace.as_deref());
    let is_judged = |backend: &Backend<'_>| {
        trial.map_or_else(|| options.takes(store, backend), |trial| trial.includes(backend))
    };
    let mut modelled = topology.model_around(is_judged);
    for (backend, modelled) in &mut modelled {
        let live = evidence.get(&backend.id).and_then(|evidence| evidence.live_check.as_ref());
        if let Some((model, live)) = modelled.model.as_mut().zip(live) {
            model.adopt(live);
        }
    }
    let checked_paths = checked_paths(&modelled);
    let modelled = Vec::from_iter(modelled.iter().filter(|(backend, _)| is_judged(backend)));
    let mut filter = Filter::new(&options.ignored);

    let in_use: HashSet<_> = modelled
        .iter()
        .flat_map(|(backend, _)| backend.frontends())
        .map(|one| one.object.key())
        .collect();
    let is_wanted = |frontend: &Object| {
        options.takes_whole(frontend)
            || (!options.destinations.is_empty() && in_use.contains(&frontend.key()))
    };
    let wanted = Vec::from_iter(
        topology.frontends.iter().copied().filter(|(frontend, _)| is_wanted(&frontend.object)),
    );
    let events = events(store, &wanted, modelled.iter().map(|(backend, _)| &backend.id.service));
    let mut of_groups = group_findings(store, &wanted);
    let partly_judged = Vec::from_iter(wanted.iter().filter_map(|&(frontend, controller)| {
        let backends =
            Some(unmodelled::backends(frontend, controller)).filter(|it| !it.is_empty())?;
        Some(Unclaimed { object: frontend.object.clone(), class: None, backends })
    }));
    let frontends = Vec::from_iter(wanted.into_iter().map(|(frontend, controller)| {
        let mut findings = controller.validate_frontend(store, frontend);
        findings.extend(of_groups.remove(&frontend.object.key()).unwrap_or_default());
        filter.apply(&mut findings, &[]);
        findings.sort_by_key(|finding| Reverse(finding.severity));
        frontend_report(store, frontend, controller, findings, &events)
    }));
    let is_critical = |frontend: &&FrontendReport| {
        frontend.findings.iter().any(|it| it.severity == Severity::Critical)
    };
    let faulty: HashSet<_> =
        frontends.iter().filter(is_critical).map(|frontend| frontend.object.key()).collect();

    let no_evidence = Evidence::default();
    let mut backends = Vec::with_capacity(modelled.len());
    for (backend, modelled) in modelled {
        let evidence = evidence.get(&backend.id).unwrap_or(&no_evidence);
        let mut facts = Facts::new(&topology, backend, modelled, evidence, &checked_paths);
        if let Some(trial) = trial {
            facts = facts.into_trial(trial.answers_of(&backend.id));
        }
        let mut findings = findings::of_backend(&facts);
        findings.retain(|finding| trial.is_none() || finding.basis == Basis::Objects);
        for finding in findings.iter_mut().filter(|it| options.warned.contains(&it.rule)) {
            finding.severity = finding.severity.max(Severity::Warning);
        }
        let accepted = filter.accepted_for(store, backend);
        let circumstances = Circumstances {
            pods_pass: facts.pods_answer_well(),
            has_frontend_fault: backend
                .frontends()
                .any(|frontend| faulty.contains(&frontend.object.key())),
            has_accepted_fault: filter.apply(&mut findings, &accepted),
        };
        backends.push(backend_report(
            &facts,
            causes(findings, circumstances),
            options,
            trial.is_some(),
        ));
    }

    let unclaimed =
        topology.unclaimed.iter().filter(|frontend| options.takes_whole(&frontend.object));
    let unclaimed = unclaimed.map(|frontend| unclaimed_report(store, frontend));
    let is_in_scope = |object: &&Object| {
        options.takes_whole(object)
            && options.namespace.as_ref().is_none_or(|it| *it == object.name.namespace)
    };
    let unmodelled = unmodelled::objects(store).filter(is_in_scope).map(|object| Unclaimed {
        object: object.clone(),
        class: None,
        backends: Vec::new(),
    });
    let mut gaps = store.coverage.gaps();
    gaps.retain(|gap| gap.refusal != Refusal::Skipped && topology.is_narrowed_by(gap));
    gaps.retain(|gap| options.namespace.as_deref().is_none_or(|namespace| gap.covers(namespace)));
    Report {
        frontends,
        backends,
        unclaimed: unclaimed.chain(partly_judged).chain(unmodelled).collect(),
        events,
        gaps,
        accepted: filter.accepted,
        unknown_codes: filter.unknown_codes,
        ..Report::default()
    }
}

fn group_findings<'s>(
    store: &'s Store,
    frontends: &[(&'s Frontend, &dyn Controller)],
) -> HashMap<(&'s str, &'s Name), Vec<Finding>> {
    let mut by_controller = BTreeMap::new();
    for &(frontend, controller) in frontends {
        let (_, own) =
            by_controller.entry(controller.info().name).or_insert((controller, Vec::new()));
        own.push(frontend);
    }
    let mut findings: HashMap<_, Vec<_>> = HashMap::default();
    for (controller, own) in by_controller.into_values() {
        for (frontend, finding) in controller.validate_groups(store, &own) {
            findings.entry(frontend.object.key()).or_default().push(finding);
        }
    }
    findings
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
    facts: &Facts<'_, '_>,
    mut findings: Vec<Finding>,
    options: &Options,
    is_trial: bool,
) -> BackendReport {
    // A finding is large, and most backends have one or none.
    findings.shrink_to_fit();
    let Facts { backend, store, info, .. } = *facts;
    let service = store.services().get(&backend.id.service);
    let prediction = facts.prediction();
    let (kind, name) = inference_pool::identify(&backend.id.service);
    let is_unseen = service.is_none() && !store.coverage.is_complete(kind, &name.namespace);
    let frontends: BTreeMap<_, _> =
        backend.frontends().map(|one| (one.object.key(), &one.object)).collect();
    let endpoints =
        || backend.target.iter().flat_map(Target::endpoints).filter(|pod| !pod.is_template());
    let is_to_be_asked = options.asks_pods && facts.evidence.answers.is_empty();
    BackendReport {
        id: backend.id.clone(),
        folder: None,
        controller: info,
        frontends: frontends.into_values().cloned().collect(),
        service: service.map(|service| service.object.clone()),
        check: match prediction.filter(|prediction| prediction.is_created) {
            Some(prediction) => Some(prediction.check.clone()),
            None => is_unseen.then(|| Check::unknown(info.prober)),
        },
        mode: prediction.map(|prediction| prediction.mode),
        checked_port: prediction.filter(|it| it.checks_pods).and_then(Prediction::checked_port),
        readiness_probe: prediction.and_then(|prediction| prediction.readiness).map(probe_summary),
        readiness_paths: backend.pods().iter().flat_map(|pod| pod.readiness_paths()).collect(),
        workloads: backend.pods().iter().map(|pod| Owner::clone(&pod.owner)).collect(),
        endpoints: endpoints().map(|pod| pod.object.name.clone()).collect(),
        pods: facts.pods.iter().map(|pod| pod_report(store, pod)).collect(),
        reported: facts.reported.clone(),
        evidence: facts.evidence.clone(),
        stages: if is_trial { Vec::new() } else { stages::of(facts, options.asks_pods) },
        is_from_cluster: store.is_from_cluster,
        awaits_report: facts.recent_fix.as_ref().is_some_and(RecentFix::outdates_report),
        has_sync_error: false,
        to_ask: if is_to_be_asked && !is_trial {
            asking::pods_of(facts, options)
        } else {
            Vec::new()
        },
        proposals: if is_trial {
            Vec::from_iter(endpoints().last().and_then(|pod| facts.updated_check(pod)))
        } else {
            Vec::new()
        },
        traffic_protocol: prediction.map(|prediction| prediction.traffic_protocol),
        needs_idle_connection: facts.transcripts().any(|asked| asked.request_to_hold().is_some())
            && facts.reuse_seconds().is_some()
            && facts.sidecar().is_none()
            && !facts.keep_alive().is_seen(),
        request_log: match facts.model {
            Some(model) if store.is_from_cluster && facts.evidence.lb_log.is_none() => {
                model.request_log(&facts.reported)
            }
            _ => None,
        },
        frontend_findings: Vec::new(),
        passes: if facts.is_down() { Some(false) } else { facts.app_passes() },
        expects_checks_in_log: facts.expects_checks_in_log(),
        findings,
    }
}

fn probe_summary(probe: PodProbe<'_>) -> ProbeSummary {
    ProbeSummary {
        action: probe.spec.action,
        protocol: probe.http().map(|http| Protocol::over(http.is_tls)),
        path: probe.path(),
        port: probe.port(),
        owner: Owner::clone(&probe.pod.owner),
    }
}

fn pod_report(store: &Store, evidence: &PodEvidence<'_>) -> PodReport {
    PodReport {
        name: evidence.name.to_owned(),
        node: evidence.pod.map(|pod| pod.status.node.clone()).filter(|node| !node.is_empty()),
        zone: evidence.pod.and_then(|pod| store.zone_of(pod)).map(str::to_owned),
        passing: evidence.passes(),
        is_ready: evidence.pod.and_then(Pod::is_ready),
        workload: evidence.pod.map(|pod| pod.owner.clone()),
        results: evidence.results.clone(),
    }
}

fn frontend_report(
    store: &Store,
    frontend: &Frontend,
    controller: &dyn Controller,
    findings: Vec<Finding>,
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
        findings,
        status: controller.frontend_status(store, frontend),
        has_sync_error: errors.any(is_about_it)
            || events.iter().any(|event| controller.own_pod_reason() == Some(&event.reason)),
        has_backend: false,
        assumed_gateways: unseen.cloned().collect(),
    }
}

fn unclaimed_report(store: &Store, frontend: &Frontend) -> Unclaimed {
    let of_gateway = frontend.gateways.iter().find_map(|gateway| store.gateway_class(gateway));
    let class =
        frontend.annotated_class().or(frontend.class_name().or(of_gateway).map(str::to_owned));
    Unclaimed { object: frontend.object.clone(), class, backends: Vec::new() }
}

/// The newest of each reason for each object.
fn events<'a>(
    store: &Store,
    frontends: &[(&'a Frontend, &dyn Controller)],
    services: impl Iterator<Item = &'a Name>,
) -> Vec<Event> {
    if store.events().is_empty() {
        return Vec::new();
    }
    let mut judged = BTreeSet::new();
    for (frontend, _) in frontends {
        judged.insert(frontend.object.key());
        judged.extend(frontend.gateways.iter().map(|gateway| ("Gateway", gateway)));
    }
    judged.extend(services.map(|service| ("Service", service)));

    let of_own_pods =
        BTreeSet::from_iter(frontends.iter().filter_map(|(_, it)| it.own_pod_reason()));
    let mut events: Vec<_> = store
        .events()
        .values()
        .filter(|event| {
            judged.contains(&(event.kind.as_str(), &event.name))
                || of_own_pods.contains(event.reason.as_str())
        })
        .collect();
    events.sort_by_key(|event| Reverse(event.time));
    let mut seen = BTreeSet::new();
    events.retain(|&event| seen.insert((&event.kind, &event.name, &event.reason)));
    events.into_iter().cloned().collect()
}
