//! The page at `/`. Maud escapes every value, so text from traffic stays text.

mod timeline;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::daemon::Snapshot;
use crate::model::findings::{Fix, Step};
use crate::model::probers::Role;
use crate::model::text::count_of;
use crate::render::traffic::{
    endpoint, finding, fixes, history_line, notes, request, seen, stories, summary,
};
use crate::verdict::{Assessment, CheckRow, Verdict};

pub fn render(snapshot: &Snapshot, nonce: &str) -> String {
    let (mood, headline) = headline(snapshot);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                noscript { meta http-equiv="refresh" content="5"; }
                link rel="icon" href="data:,";
                title { (headline) " · probelens" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                p #offline .trouble hidden { "probelens does not answer. This is the last state seen." }
                main {
                    header {
                        h1 class=(mood) { (headline) }
                        nav { b { "probelens" } a href="status" { "status" } a href="metrics" { "metrics" } }
                    }
                    @for error in snapshot.sources.iter().filter_map(|source| source.error.as_ref()) {
                        p .trouble { (error) }
                    }
                    @for pods in stories(&snapshot.targets) { (card(pods[0], &pods[1..])) }
                    @if snapshot.targets.is_empty() {
                        p .quiet { "A pod appears here once a load balancer checks it, or is expected to." }
                    }
                    footer .quiet { "Times are in UTC. This page refreshes itself." }
                }
                script nonce=(nonce) { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    page.into_string()
}

fn headline(snapshot: &Snapshot) -> (&'static str, String) {
    let pods = count_of(snapshot.targets.len() as u64, "pod");
    let among = |least| snapshot.targets.iter().filter(|pod| pod.verdict >= least).count();
    let Some(worst) = snapshot.targets.iter().map(|pod| pod.verdict).max() else {
        return (Verdict::Unknown.into(), "No load-balanced pod seen yet".to_owned());
    };
    let words = match worst {
        Verdict::Agree => format!("All is well on {pods}"),
        Verdict::Unknown => format!("Cannot tell for {} of {pods}", among(Verdict::Unknown)),
        Verdict::Failing | Verdict::Diverge => {
            format!("Trouble on {} of {pods}", among(Verdict::Failing))
        }
    };
    (worst.into(), words)
}

fn card(pod: &Assessment, twins: &[&Assessment]) -> Markup {
    let verdict: &str = pod.verdict.into();
    html! {
        article class=(verdict) {
            h2 {
                span .badge { (verdict) }
                (pod.name)
                @if let Some(workload) = &pod.workload { span .quiet { "of " (workload) } }
            }
            p .summary { (summary(pod)) }
            @if !twins.is_empty() {
                p .quiet {
                    "The same holds for "
                    (twins.iter().map(|twin| twin.name.pod()).collect::<Vec<_>>().join(", "))
                }
            }
            div .checkers {
                (checker(pod, Role::LoadBalancer, "Load balancer"))
                (checker(pod, Role::Kubelet, "Kubelet"))
            }
            (timeline::render(pod))
            @for finding in pod.findings.iter().map(|diagnosis| finding(pod, diagnosis)) {
                p .finding {
                    b class=(finding.severity) { (finding.severity) "[" (finding.kind.code) "]: " }
                    (finding.message)
                }
            }
            @for (label, text) in pod.resolved.iter().map(|earlier| history_line(earlier, pod.at)) {
                p .finding { b .resolved { (label) " " } (text) }
            }
            @for steps in fixes(pod) { (fix(&steps)) }
            @for note in &notes(pod) { p .quiet { (prose(note)) } }
        }
    }
}

fn checker(pod: &Assessment, role: Role, title: &str) -> Markup {
    let is_shown = |check: &&CheckRow| check.current && check.prober.role == role;
    let checks: Vec<_> = pod.checks.iter().filter(is_shown).collect();
    html! {
        section {
            h3 { (title) }
            @for check in &checks {
                @let result = match check.passing {
                    Some(true) => "passes",
                    Some(false) => "fails",
                    None => "unclear",
                };
                @let place = endpoint(check);
                div .check {
                    code { (request(check)) }
                    b class=(result) { (check.outcome) " · " (result) }
                    span .quiet {
                        (check.prober.label)
                        @if !place.is_empty() { " at " (place) }
                        " · " (seen(check, pod.at))
                    }
                }
            }
            @if checks.is_empty() { p .quiet { "Nothing seen lately" } }
        }
    }
}

fn fix(fix: &Fix) -> Markup {
    html! {
        section .fix {
            @for (index, step) in fix.0.iter().enumerate() {
                @match step {
                    Step::Say(text) => p { @if index == 0 { b { "Fix: " } } (prose(text)) },
                    Step::Yaml(text) | Step::Run(text) => div .paste {
                        pre { (text) }
                        button type="button" { "Copy" }
                    },
                }
            }
        }
    }
}

/// Sets `commands` as code. A path cannot hold a backtick.
fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}
