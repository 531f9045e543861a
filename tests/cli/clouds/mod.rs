//! `check` behind the load balancers of AWS and Azure, and GKE's for Services.

pub mod cases;
mod given;
mod logs;

use serde_json::Value;

use cases::{Case, faults};

use crate::support::check::{check, with_health_path};
use crate::support::unwrapped;

/// What is wrong with the answers on one set-up, before and after its fix.
fn mistakes(case: &Case) -> Vec<String> {
    let manifests = case.manifests().to_string();
    let run = |manifests: &str, more: &[&str]| check(manifests, &case.flags_and(more));
    let text = run(&manifests, &[]);
    let report: Value = run(&manifests, &["--format=json"]).json();
    let words = unwrapped(&text.stdout);

    let mut mistakes = Vec::new();
    if faults(&report) != case.faults {
        mistakes.push(format!("found {:?}", faults(&report)));
    }
    if text.code != case.exit.unwrap_or(i32::from(!case.faults.is_empty())) {
        mistakes.push(format!("exit {}", text.code));
    }
    let lacking = case.says.iter().filter(|phrase| !words.contains(*phrase));
    mistakes.extend(lacking.map(|phrase| format!("lacks {phrase:?}")));
    for (key, wanted) in case.check.as_object().into_iter().flatten() {
        let found = &report["backends"][0]["lb_check"][key];
        if found != wanted {
            mistakes.push(format!("the check's {key} is {found}"));
        }
    }
    let is_gke =
        report["backends"][0]["controller"].as_str().is_none_or(|name| name.starts_with("gke"));
    if !is_gke
        && ["GKE", "Google", "gcloud", "NEG", "BackendConfig"]
            .iter()
            .any(|word| words.contains(word))
    {
        mistakes.push("speaks of Google".to_owned());
    }

    if !case.faults.is_empty() && !case.has_only_advice {
        let fix = with_health_path(&run(&manifests, &["--print-fix"]).stdout, "/ready");
        let fixed = format!("{manifests}\n---\n{fix}");
        let left = faults(&run(&fixed, &["--format=json"]).json());
        if !left.is_empty() {
            mistakes.push(format!("the fix leaves {left:?}:\n{fix}"));
        }
    }
    mistakes.iter().map(|mistake| format!("== {}: {mistake}\n{}", case.name, text.stdout)).collect()
}

fn assert_right(file: &str) {
    let cases = cases::read(file);
    assert!(cases.len() > 3);
    let mistakes: Vec<_> = cases.iter().flat_map(mistakes).collect();
    assert!(mistakes.is_empty(), "{}", mistakes.join("\n"));
}

#[test]
fn aws_set_ups_are_judged_and_their_fixes_work() {
    assert_right("aws");
}

#[test]
fn an_alb_is_judged_as_a_whole() {
    assert_right("aws-groups");
}

#[test]
fn aws_services_and_bindings_are_judged_and_their_fixes_work() {
    assert_right("aws-services");
}

#[test]
fn aws_gateways_are_judged_and_their_fixes_work() {
    assert_right("aws-gateways");
}

#[test]
fn gke_gateways_are_judged_and_their_fixes_work() {
    assert_right("gke-gateways");
}

#[test]
fn azure_set_ups_are_judged_and_their_fixes_work() {
    assert_right("azure");
}

#[test]
fn gke_services_are_judged_and_their_fixes_work() {
    assert_right("gke");
}

#[test]
fn aws_agrees_with_its_controllers_source() {
    assert_right("source-aws");
}

#[test]
fn azure_agrees_with_its_controllers_source() {
    assert_right("source-azure");
}

#[test]
fn gke_agrees_with_its_controllers_source() {
    assert_right("source-gke");
}

#[test]
fn rollouts_are_judged_and_their_fixes_work() {
    assert_right("rollouts");
}

#[test]
fn the_cloud_is_never_guessed_and_what_is_not_judged_is_named() {
    assert_right("claims");
}
