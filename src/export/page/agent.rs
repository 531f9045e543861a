//! The page of `run`: a row for each workload whose pods it sees.

use maud::{Markup, html};

use super::table::{RowState, TableRow};
use super::{EmptyText, Page, detail, timeline};
use crate::daemon::Snapshot;
use crate::model::intent::Intent;
use crate::model::phrases::count_of;
use crate::model::probers::{Provider, Role};
use crate::model::stages::Severity;
use crate::render::Block;
use crate::render::check::checkers::CheckerView;
use crate::render::traffic::{self, check_command, group_replicas};
use crate::verdict::{Assessment, CheckRow};

/// A workload's further pods are only counted.
const MAX_NAMED_PODS: usize = 6;

/// Pods whose reports read the same. It is never empty.
type Replicas<'a> = Vec<&'a Assessment>;

pub fn of_agent(snapshot: &Snapshot, nonce: &str) -> String {
    let pods = count_of(snapshot.targets.len() as u64, "pod");
    let page = Page {
        scope: match &snapshot.node {
            Some(node) => format!("{pods} on node {node}"),
            None => pods,
        },
        subject: "workload",
        columns: ["pods", "verdict"],
        rows: by_workload(&snapshot.targets).iter().map(|workload| row(workload)).collect(),
        gaps: snapshot.sources.iter().filter_map(|source| source.error.clone()).collect(),
        when_empty: EmptyText {
            headline: "No load-balanced pod seen yet",
            explanation: "A pod appears here once a load balancer checks it, or is expected to.",
        },
    };
    page.render(nonce)
}

/// Pods of no known workload share a row only if their reports read the same.
fn by_workload(pods: &[Assessment]) -> Vec<Vec<Replicas<'_>>> {
    let mut workloads: Vec<Vec<Replicas<'_>>> = Vec::new();
    for replicas in group_replicas(pods) {
        let pod = replicas[0];
        let is_same = |other: &Assessment| {
            pod.workload.is_some()
                && pod.workload == other.workload
                && pod.name.namespace() == other.name.namespace()
        };
        match workloads.iter_mut().find(|known| is_same(known[0][0])) {
            Some(workload) => workload.push(replicas),
            None => workloads.push(vec![replicas]),
        }
    }
    workloads
}

fn state_of(pod: &Assessment) -> RowState {
    RowState::of_pod(pod.verdict, pod.findings.first().map(|worst| worst.severity))
}

/// `workload` has the worst pods first, as the snapshot does.
fn row(workload: &[Replicas<'_>]) -> TableRow {
    let worst = workload[0][0];
    let pods = workload.concat();
    let state = state_of(worst);
    let total = count_of(pods.len() as u64, "pod");
    let affected = pods.iter().filter(|pod| state_of(pod) == state).count();
    let names = pods.iter().map(|pod| pod.name.pod());
    let namespace = worst.name.namespace();
    let name = worst.workload.as_deref().unwrap_or(worst.name.pod());
    TableRow {
        state,
        namespace: namespace.to_owned(),
        name: name.to_owned(),
        key: format!("{namespace}/{name}").trim_start_matches('/').to_owned(),
        context: if affected < pods.len() { format!("{affected} of {total}") } else { total },
        summary: summary(worst),
        keywords: names.map(str::to_owned).collect(),
        detail: html! { @for replicas in workload { (article(replicas, workload.len() > 1)) } },
    }
}

/// The worst finding says more than the verdict, and is as true of sixty pods as of one.
fn summary(pod: &Assessment) -> String {
    match pod.findings.first() {
        Some(worst) if worst.severity > Severity::Info => worst.describe().message,
        _ => traffic::summary(pod),
    }
}

fn article(replicas: &[&Assessment], has_siblings: bool) -> Markup {
    let pod = replicas[0];
    let named: Vec<_> = replicas.iter().take(MAX_NAMED_PODS).map(|pod| pod.name.pod()).collect();
    html! {
        article {
            h2 {
                @if has_siblings { (state_of(pod).badge()) " " }
                @if replicas.len() == 1 { "Pod " } @else { "Pods " }
                (named.join(", "))
                @if replicas.len() > named.len() { " and " (replicas.len() - named.len()) " more" }
            }
            @if has_siblings { p .cause { (traffic::summary(pod)) } }
            (detail::checkers(&columns(pod, Role::LoadBalancer), &columns(pod, Role::Kubelet)))
            (timeline::render(pod))
            @for finding in &pod.findings { (detail::finding(&traffic::finding_text(pod, finding))) }
            @for earlier in &pod.resolved {
                @let (label, text) = traffic::history_line(earlier, pod.at);
                (detail::labelled(RowState::Ok, &label, &text))
            }
            (detail::fix("Fix", &fix(pod), false))
            (detail::notes(&traffic::notes(pod)))
        }
    }
}

fn columns(pod: &Assessment, role: Role) -> Vec<CheckerView> {
    let column = |check: &CheckRow| {
        let place = match traffic::endpoint(check) {
            place if place.is_empty() => place,
            place => format!(" at {place}"),
        };
        CheckerView {
            request: check.path.is_some().then(|| traffic::request(check)),
            answer: Some(check.outcome.to_string()),
            passing: check.passing,
            basis: format!("{}{place} · {}", check.prober.label, traffic::seen(check, pod.at)),
        }
    };
    let shown = pod.checks.iter().filter(|check| check.current && check.prober.role == role);
    shown.map(column).collect()
}

/// Traffic shows neither the Service nor what is attached to it. A new BackendConfig would detach
/// the present one, with its Cloud Armor policy, so the change itself is left to `check`.
fn fix(pod: &Assessment) -> Vec<Block> {
    let mut steps = Vec::new();
    for finding in &pod.findings {
        // What would follow a colon is the command with placeholders.
        let sentences =
            Block::Say(format!("{}.", finding.describe().advice.trim_end_matches([':', '.'])));
        if !steps.contains(&sentences) {
            steps.push(sentences);
        }
    }
    let Some(worst) = pod.findings.first() else { return steps };
    let mut command = check_command(&pod.name, pod.workload.as_deref());
    let purpose = match worst.describe().intent {
        None => return steps,
        Some(Intent::ChangeApp | Intent::LookAtPod) => {
            "To ask the pods as both checkers do, and see their answers:"
        }
        Some(Intent::AdmitCheckers) => {
            if worst.symptom.checker().provider == Some(Provider::Gke) {
                command += " --cloud";
            }
            "To find what keeps the checks out:"
        }
        Some(_) => "To get the exact change, with the names of your Service and its settings:",
    };
    steps.extend([Block::Say(purpose.to_owned()), Block::Run(command)]);
    steps
}
